// The inclusive prefix sums of each group's values, and each group's total.
__kernel void scan(__global int *out, __global int *totals, __global const int *in, uint count,
                   __local int *sums) {
    size_t i = get_global_id(0), lid = get_local_id(0), size = get_local_size(0);
    sums[lid] = i < count ? in[i] : 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (size_t offset = 1; offset < size; offset *= 2) {
        int before = lid >= offset ? sums[lid - offset] : 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        sums[lid] += before;
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (i < count)
        out[i] = sums[lid];
    if (lid == size - 1)
        totals[get_group_id(0)] = sums[lid];
}
