// y = A x, with a group for each row.
__kernel void matvec(__global float *y, __global const float *a, __global const float *x,
                     int cols, __local float *partial) {
    int row = get_group_id(0), lid = get_local_id(0), size = get_local_size(0);
    float sum = 0.0f;
    for (int i = lid; i < cols; i += size)
        sum += a[(size_t)row * cols + i] * x[i];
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
