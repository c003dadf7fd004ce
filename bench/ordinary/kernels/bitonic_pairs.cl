// Each group sorts twice its size in local memory, with a work-item for each comparison.
__kernel void bitonic_pairs(__global float *out, __global const float *in, __local float *keys) {
    int lid = get_local_id(0), size = get_local_size(0);
    int base = get_group_id(0) * 2 * size;
    keys[lid] = in[base + lid];
    keys[lid + size] = in[base + lid + size];
    for (int run = 2; run <= 2 * size; run *= 2) {
        bool descending = (lid & (run / 2)) != 0;
        for (int stride = run / 2; stride > 0; stride /= 2) {
            barrier(CLK_LOCAL_MEM_FENCE);
            int low = 2 * lid - (lid & (stride - 1));
            float a = keys[low], b = keys[low + stride];
            if ((a > b) != descending) {
                keys[low] = b;
                keys[low + stride] = a;
            }
        }
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    out[base + lid] = keys[lid];
    out[base + lid + size] = keys[lid + size];
}
