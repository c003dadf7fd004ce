/* y (columns x rows) is the transpose of x (rows x columns). Each group transposes a square in
 * local memory, so that it both reads and writes along rows. */
#include "common.cl"

#define SIDE 64
#define ACROSS (SIDE / 4)            /* work-items along a row of the square */
#define STEP (GROUP_ITEMS / ACROSS) /* rows moved at once */

/* The square passes through local memory in bands of rows. Metal takes two, since its shader
 * validation leaves a kernel 16 KiB. */
#ifdef __QUOIN_METAL__
#define BAND (SIDE / 2)
#else
#define BAND SIDE
#endif

KERNEL void transpose(global floats *y, const global floats *x, uint rows, uint columns) {
    local float square[BAND][SIDE + 1]; /* padded, so that a column spreads over the banks */
    uint squares_down = (rows - 1) / SIDE + 1, group = get_group_id(0);
    index top = group % squares_down * SIDE, left = group / squares_down * SIDE;
    uint i = get_local_id(0) / ACROSS, j = get_local_id(0) % ACROSS * 4;

    float4 v[SIDE / STEP];
    for (int t = 0; t < SIDE / STEP; t++)
        v[t] = load_matrix4(x, rows, columns, top + i + t * STEP, left + j);

#pragma unroll
    for (int band = 0; band < SIDE / BAND; band++) {
        if (band > 0)
            barrier(CLK_LOCAL_MEM_FENCE);
        for (int t = 0; t < BAND / STEP; t++)
            vstore4(v[band * (BAND / STEP) + t], 0, &square[i + t * STEP][j]);
        barrier(CLK_LOCAL_MEM_FENCE);

        uint first = get_local_id(0) / (BAND / 4), r = get_local_id(0) % (BAND / 4) * 4;
#pragma unroll
        for (int t = 0; t < BAND / STEP; t++) {
            uint k = first + t * (GROUP_ITEMS * 4 / BAND);
            float4 column =
                (float4)(square[r][k], square[r + 1][k], square[r + 2][k], square[r + 3][k]);
            store_matrix4(y, columns, rows, left + k, top + band * BAND + r, column);
        }
    }
}
