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

/* One work-item goes wrong in a long loop, whose result decides how often the group meets. With
 * OWN_TRIPS, or under HIDDEN, the compiler cannot prove that the group runs that loop alike. */
KERNEL divided(global float *c, const global T *a, const global uint *zeros, uint wrong, uint n) {
    local uint counts[ITEMS];
    uint id = get_local_id(0), passes = 0, first = 0;
    float sum[R][C] = {0};
#ifdef OWN_TRIPS
    first = id % 2;
#endif
#ifdef HIDDEN
    if (!zeros[id])
#endif
    {
        for (uint i = first; i < n; i++)
            passes += zeros[id == 37 ? wrong : 0] + (i % 1024 == 1023);
#ifdef IN_MEMORY
        counts[id] = passes;
        passes = counts[id];
#endif
        for (uint p = 0; p < passes; p++)
            sum[0][0] += work_group_reduce_add(1.0f);
    }
    EACH sum[r][j] = sum[0][0];
    quoin_matmul(sum, quoin_window(a, ROWS, 0), quoin_window(a, 0, 0), 32); /* adds zeros */
    quoin_store(quoin_window(c, 0, 0), sum);
}
