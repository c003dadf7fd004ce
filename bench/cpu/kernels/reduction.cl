kernel void reduction(global float *sums, global const float *x, int n) {
    local float partial[256];
    INDEX i = get_global_id(0), own = get_local_id(0);
    partial[own] = i < n ? x[i] : 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    UNROLL for (INDEX step = 128; step > 0; step /= 2) {
        if (own < step)
            partial[own] += partial[own + step];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (own == 0)
        sums[get_group_id(0)] = partial[0];
}
