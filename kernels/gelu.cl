/* The exact GELU, x * P(X <= x) for a standard normal X. Each work-item takes eight elements. */
#include "common.cl"

float4 gelu4(float4 x) {
    return 0.5f * x * (1.0f + erf(x * M_SQRT1_2_F));
}

KERNEL void gelu(global floats *y, const global floats *x, ulong n) {
    index i = turn_start(2 * get_group_id(0)), j = turn_start(2 * get_group_id(0) + 1);
    float4 first = load4(x, i, n, 0), second = load4(x, j, n, 0);
    store4(y, i, n, gelu4(first));
    store4(y, j, n, gelu4(second));
}
