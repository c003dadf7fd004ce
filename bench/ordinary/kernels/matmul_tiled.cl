// C = A B for square matrices, through tiles in local memory.
#define TILE 16

__kernel void matmul_tiled(__global float *c, __global const float *a, __global const float *b,
                           uint n) {
    __local float tile_a[TILE][TILE];
    __local float tile_b[TILE][TILE];
    uint x = get_local_id(0), y = get_local_id(1);
    uint col = get_group_id(0) * TILE + x, row = get_group_id(1) * TILE + y;
    float sum = 0.0f;
    for (uint base = 0; base < n; base += TILE) {
        tile_a[y][x] = row < n && base + x < n ? a[row * n + base + x] : 0.0f;
        tile_b[y][x] = col < n && base + y < n ? b[(base + y) * n + col] : 0.0f;
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int i = 0; i < TILE; i++)
            sum += tile_a[y][i] * tile_b[i][x];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (row < n && col < n)
        c[row * n + col] = sum;
}
