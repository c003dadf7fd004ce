// A pragma keeps the loop.
// after only
kernel void k(global int *out) {
#pragma unroll 1
    for (int i = 0; i < 3; i++)
        out[i] = i;
}
