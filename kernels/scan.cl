/* The inclusive prefix sum of x, in waves of pieces of 4,096 elements. ops/scan.cl explains them. */
#include "floats.cl"

#define HOW SUM
#define IDENTITY 0
#define EXCLUSIVE 0
#include "ops/scan.cl"

KERNEL void scan_begin(global float *totals, const global floats *x, ulong n) {
    local float parts[SUB_GROUPS];
    begin_waves(totals, FROM(x), n / WIDTH, parts);
}

KERNEL void scan(global floats *y, global float *next_totals, const global floats *x,
                 const global float *totals, ulong n, uint first_piece) {
    local float parts[3][SUB_GROUPS];
    scan_wave(TO(y), next_totals, FROM(x), totals, n / WIDTH, first_piece, parts);
}
