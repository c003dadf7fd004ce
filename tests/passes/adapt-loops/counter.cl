// Lanes leave at different times, so the loop counts in a copy, which stays uniform.
kernel void k(global int *out) {
    uint i = 0;
    while (i < (uint)get_local_id(0))
        i++;
    *out = i;
}
