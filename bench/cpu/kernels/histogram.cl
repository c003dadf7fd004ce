kernel void histogram(global uint *bins, global const uchar *bytes, int n) {
    local uint counts[256];
    INDEX own = get_local_id(0);
    counts[own] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (INDEX i = get_global_id(0); i < n; i += get_global_size(0))
        atomic_inc(&counts[bytes[i]]);
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_add(&bins[own], counts[own]);
}
