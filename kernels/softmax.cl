/* The softmax of each row, one group to a row. The first 4,096 columns stay in registers, so they
 * are read once; any others are read three times. */
#include "common.cl"

#define KEPT 4 /* turns */

KERNEL void softmax(global floats *y, const global floats *x, uint columns) {
    local float maxima[SUB_GROUPS], sums[SUB_GROUPS];
    index row = get_group_id(0) * columns, end = row + columns;

    float4 kept[KEPT];
    for (int t = 0; t < KEPT; t++)
        kept[t] = load4(x, row + turn_start(t), end, -INFINITY);
    float4 largest = -INFINITY;
    for (int t = 0; t < KEPT; t++)
        largest = fmax(largest, kept[t]);
#pragma unroll 1
    for (index t = KEPT; turn_start(t) < columns; t++)
        largest = fmax(largest, load4(x, row + turn_start(t), end, -INFINITY));
    float shift = group_max(max4(largest), maxima);

    float4 total = 0;
    for (int t = 0; t < KEPT; t++) {
        kept[t] = exp(kept[t] - shift);
        total += kept[t];
    }
#pragma unroll 1
    for (index t = KEPT; turn_start(t) < columns; t++)
        total += exp(load4(x, row + turn_start(t), end, -INFINITY) - shift);
    float scale = 1.0f / group_sum(sum4(total), sums);

    for (int t = 0; t < KEPT; t++)
        store4(y, row + turn_start(t), end, kept[t] * scale);
#pragma unroll 1
    for (index t = KEPT; turn_start(t) < columns; t++)
        store4(y, row + turn_start(t), end,
               exp(load4(x, row + turn_start(t), end, 0) - shift) * scale);
}
