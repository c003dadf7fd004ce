#include "common.cl"

/* Counts who holds each element, and gives each its row's greatest element and sum. */
KERNEL rows(global uint *holders, global float *greatest, global float *sums,
            const global float *in) {
    float x[R][C];
    EACH x[r][j] = in[quoin_row(r) * COLUMNS + quoin_column(j)];
    for (uint r = 0; r < R; r++) {
        float high = -INFINITY, sum = 0;
        for (uint j = 0; j < C; j++) {
            high = fmax(high, x[r][j]);
            sum += x[r][j];
        }
        high = quoin_row_max(high);
        sum = quoin_row_sum(sum);
        for (uint j = 0; j < C; j++) {
            uint at = quoin_row(r) * COLUMNS + quoin_column(j);
            atomic_inc(&holders[at]);
            greatest[at] = high;
            sums[at] = sum;
        }
    }
}

/* The first group writes all of its shares, and the others one element. Work-items whose ids have
 * any of the `absent` bits leave out the row's sum. */
KERNEL partly(global float *out, uint absent) {
    float x[R][C];
    if (get_group_id(0) == 0)
        EACH x[r][j] = 7;
    if (!(get_local_id(0) & absent))
        x[0][0] = quoin_row_sum(1.0f);
    quoin_store(quoin_window(out, get_group_id(0), 0, 0), x);
}
