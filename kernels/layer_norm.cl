/* (x - mean) / deviation * weight + bias for each row, one group to a row. The first 4,096 columns
 * stay in registers; any others are read three times. The variance is computed from x - mean, so it
 * stays accurate when the mean is large. */
#include "common.cl"

#define KEPT 4 /* turns */

/* v - mean, and 0 past the end of the row. */
float4 centre(float4 v, float mean, index i, uint columns) {
    return select((float4)0, v - mean, (uint4)(0, 1, 2, 3) < (uint)sub_sat((index)columns, i));
}

void finish(global floats *y, const global floats *weight, const global floats *bias, index row,
            index i, uint columns, float4 normal) {
    store4(y, row + i, row + columns,
           normal * load4(weight, i, columns, 0) + load4(bias, i, columns, 0));
}

KERNEL void layer_norm(global floats *y, const global floats *x, const global floats *weight,
                       const global floats *bias, uint columns, float epsilon) {
    local float sums[SUB_GROUPS], squares[SUB_GROUPS];
    index row = get_group_id(0) * columns, end = row + columns;

    float4 kept[KEPT];
    for (int t = 0; t < KEPT; t++)
        kept[t] = load4(x, row + turn_start(t), end, 0);
    float4 total = 0;
    for (int t = 0; t < KEPT; t++)
        total += kept[t];
#pragma unroll 1
    for (index t = KEPT; turn_start(t) < columns; t++)
        total += load4(x, row + turn_start(t), end, 0);
    float mean = group_sum(sum4(total), sums) / columns;

    total = 0;
    for (int t = 0; t < KEPT; t++) {
        kept[t] = centre(kept[t], mean, turn_start(t), columns);
        total += kept[t] * kept[t];
    }
#pragma unroll 1
    for (index t = KEPT; turn_start(t) < columns; t++) {
        float4 v = load4(x, row + turn_start(t), end, mean) - mean;
        total += v * v;
    }
    float scale = rsqrt(group_sum(sum4(total), squares) / columns + epsilon);

    for (int t = 0; t < KEPT; t++)
        finish(y, weight, bias, row, turn_start(t), columns, kept[t] * scale);
#pragma unroll 1
    for (index t = KEPT; turn_start(t) < columns; t++)
        finish(y, weight, bias, row, turn_start(t), columns,
               (load4(x, row + turn_start(t), end, 0) - mean) * scale);
}
