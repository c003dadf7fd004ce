// A loop that steps by the size of the grid gets a barrier.
kernel void k(global int *out, uint n) {
    for (uint i = get_global_id(0); i < n; i += get_global_size(0))
        out[i] = 0;
}
