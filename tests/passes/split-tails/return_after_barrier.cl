// The return after the last barrier leaves a new block, which holds no barrier.
kernel void k(global int *out) {
    barrier(CLK_GLOBAL_MEM_FENCE);
    if (out[0]) {
        if (out[1])
            return;
        out[2] = 1;
    }
    out[3] = 1;
}
