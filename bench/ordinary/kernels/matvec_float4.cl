// y = A x, with a group for each row, and 16 bytes in each load.
__kernel void matvec_float4(__global float *y, __global const float4 *a, __global const float4 *x,
                            int cols, __local float *partial) {
    int row = get_group_id(0), lid = get_local_id(0), size = get_local_size(0);
    int quads = cols / 4;
    __global const float4 *line = a + (size_t)row * quads;
    float sum = 0.0f;
    for (int i = lid; i < quads; i += size)
        sum += dot(line[i], x[i]);
    partial[lid] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int step = size / 2; step > 0; step >>= 1) {
        if (lid < step)
            partial[lid] += partial[lid + step];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (lid == 0)
        y[row] = partial[0];
}
