// A partial sum for each group: a loop over the grid, and then a tree.
__kernel void reduce(__global float *partial, __global const float *in, uint count,
                     __local float *sums) {
    uint lid = get_local_id(0);
    float sum = 0.0f;
    for (size_t i = get_global_id(0); i < count; i += get_global_size(0))
        sum += in[i];
    sums[lid] = sum;
    for (uint step = get_local_size(0) / 2; step > 0; step /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (lid < step)
            sums[lid] += sums[lid + step];
    }
    if (lid == 0)
        partial[get_group_id(0)] = sums[0];
}
