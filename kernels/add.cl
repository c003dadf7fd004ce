/* y = a + b. Each work-item takes four elements. */
#include "common.cl"

KERNEL void add(global float *y, const global float *a, const global float *b, ulong n) {
    size_t i = get_global_id(0) * 4;
    store4(y, i, n, load4(a, i, n, 0) + load4(b, i, n, 0));
}
