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
