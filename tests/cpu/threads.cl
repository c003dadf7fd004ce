/* Sets flags[1], and runs until the host sets flags[0]. */
kernel void hold(global uint *count, volatile global uint *flags) {
    flags[1] = 1;
    while (!flags[0]) {
    }
    ++*count;
}

kernel void bump(global uint *count) {
    ++*count;
}

/* A group of 64 needs 4 MiB of scratch memory. */
kernel void deep(global uint *data) {
    uint own[16384];
    size_t x = get_global_id(0);
    for (uint i = 0; i < 16384; i++)
        own[i] = i + data[x];
    barrier(CLK_GLOBAL_MEM_FENCE);
    data[x] = own[(data[x] + 1) & 16383];
}
