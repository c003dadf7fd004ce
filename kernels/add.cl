/* y = a + b. Each work-item takes four elements. */
#include "common.cl"

KERNEL void add(global floats *y, const global floats *a, const global floats *b, ulong n) {
    index i = get_global_id(0) * 4;
    store4(y, i, n, load4(a, i, n, 0) + load4(b, i, n, 0));
}
