// Only the copy to local memory loses its branches.
// proved
// target: cuda
// after only
kernel void k(global float *y, global const float *x) {
    local float edge;
    int i = get_global_id(0);
    if (get_local_id(0) == 0)
        edge = i ? x[i - 1] : 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (i & 1)
        y[i] = x[i] + edge;
}
