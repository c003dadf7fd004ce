// The return crosses a loop, so it sets a flag that is tested after that loop.
// target: metal
kernel void k(global int *out) {
    while (out[0])
        if (atomic_dec(out + 1))
            return;
    out[2] = 1;
}
