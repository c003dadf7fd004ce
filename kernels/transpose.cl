/* y (columns x rows) is the transpose of x (rows x columns). Each group transposes a square in
 * local memory, so that it both reads and writes along rows. */
#include "common.cl"

#define SIDE 64
#define ACROSS (SIDE / 4)            /* work-items along a row of the square */
#define STEP (GROUP_ITEMS / ACROSS) /* rows moved at once */

KERNEL void transpose(global floats *y, const global floats *x, uint rows, uint columns) {
    local float square[SIDE][SIDE + 1]; /* padded, so that a column spreads over the banks */
    uint squares_down = (rows - 1) / SIDE + 1, group = get_group_id(0);
    index top = group % squares_down * SIDE, left = group / squares_down * SIDE;
    uint i = get_local_id(0) / ACROSS, j = get_local_id(0) % ACROSS * 4;

    float4 v[SIDE / STEP];
    for (int t = 0; t < SIDE / STEP; t++)
        v[t] = load_matrix4(x, rows, columns, top + i + t * STEP, left + j);
    for (int t = 0; t < SIDE / STEP; t++)
        vstore4(v[t], 0, &square[i + t * STEP][j]);
    barrier(CLK_LOCAL_MEM_FENCE);

#pragma unroll
    for (int t = 0; t < SIDE / STEP; t++) {
        uint k = i + t * STEP;
        float4 column = (float4)(square[j][k], square[j + 1][k], square[j + 2][k], square[j + 3][k]);
        store_matrix4(y, columns, rows, left + k, top + j, column);
    }
}
