kernel void sgemm(global float *c, global const float *a, global const float *b, int n) {
    local float a_tile[16][16], b_tile[16][16];
    INDEX x = get_local_id(0), y = get_local_id(1);
    INDEX column = get_global_id(0), row = get_global_id(1);
    float sum = 0;
    for (INDEX start = 0; start < n; start += 16) {
        a_tile[y][x] = a[row * n + start + x];
        b_tile[y][x] = b[(start + y) * n + column];
        barrier(CLK_LOCAL_MEM_FENCE);
        UNROLL for (INDEX k = 0; k < 16; k++)
            sum += a_tile[y][k] * b_tile[k][x];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    c[row * n + column] = sum;
}
