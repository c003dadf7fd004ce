/* The last group goes wrong where the arguments say, with products still ahead of it. */
#include "common.cl"

KERNEL faulty(global float *c, const global T *a, const global T *b, const global float *bias,
              long fetched, long multiplied, uint in_local, uint in_global, uint late,
              uint trips) {
    local T QUOIN_PANEL panels[2][16][COLUMNS];
    local float scales[ITEMS];
    bool is_last = get_group_id(0) == get_num_groups(0) - 1, is_one = get_local_id(0) == 37;
    float sum[R][C] = {0}, left[R][4] = {0};
    scales[get_local_id(0)] = 0;
    quoin_fetch(panels[0], quoin_window(b, 0, 0));
    for (uint i = 0; i < trips; i++) {
        quoin_fetch(panels[is_last ? fetched : 1], quoin_window(b, 16, 0));
        left[0][0] = scales[get_local_id(0) + (is_last && is_one ? in_local : 0)];
        left[0][1] = bias[is_last && is_one ? in_global : 0];
        quoin_multiply_add(sum, left, panels[is_last ? multiplied : 0]);
        quoin_matmul(sum, quoin_window(a, 0, 0), quoin_window(b, 0, 0), 32);
    }
    EACH sum[r][j] += bias[quoin_column(j) + (is_last ? late : 0)];
    quoin_store(quoin_window(c, get_group_id(0), 0, 0), sum);
}
