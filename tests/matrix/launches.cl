/* COLUMNS is 64, and so is the depth. */
#include "common.cl"

/* A layer of c for each group from `first` on, from the layers of a in turn. Both kinds of product
 * take part, and a copy is left over, so that a group inherits all it can from the one before. */
KERNEL product(global T *c, const global T *a, const global T *b, uint first) {
    local T QUOIN_PANEL left[ROWS][64], right[64][COLUMNS];
    uint group = get_group_id(1) * get_num_groups(0) + get_group_id(0);
    if (group < first)
        return;
    uint layer = (group - first) % max((uint)quoin_shape(a, 0), 1u);
    quoin_fetch(left, quoin_window(a, layer, 0, 48));
    quoin_fetch(right, quoin_window(b, 48, 0));
    float sum[R][C] = {0};
    quoin_matmul(sum, quoin_window(a, layer, 0, 0), quoin_window(b, 0, 0), 48);
    quoin_multiply_add(sum, left, right);
    quoin_fetch(right, quoin_window(b, 0, 0));
    quoin_store(quoin_window(c, group - first, 0, 0), sum);
}

KERNEL endless(global float *c, const global T *a, const global T *b, ulong own_trips,
               ulong panel_trips, ulong matmul_trips) {
    local T QUOIN_PANEL panels[2][16][COLUMNS];
    float sum[R][C] = {0}, left[R][4] = {0};
    quoin_fetch(panels[0], quoin_window(b, 0, 0));
    for (ulong i = 0; i < (get_local_id(0) == 37 ? own_trips : 0); i++)
        left[0][0] = left[0][0] * 0.5f + 1;
    for (ulong i = 0; i < panel_trips; i++) {
        quoin_fetch(panels[(i + 1) % 2], quoin_window(b, 0, 0));
        quoin_multiply_add(sum, left, panels[i % 2]);
    }
    for (ulong i = 0; i < matmul_trips; i++)
        quoin_matmul(sum, quoin_window(a, 0, 0), quoin_window(b, 0, 0), quoin_shape(b, 0));
    quoin_store(quoin_window(c, get_group_id(0), 0, 0), sum);
}
