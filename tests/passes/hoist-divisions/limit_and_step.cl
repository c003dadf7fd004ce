// The divisions in the limit and the step leave the loop. The one of the counter stays.
// target: metal
kernel void k(global uint *out, uint n) {
    for (uint i = 0; i < n / 3; i += n % 7)
        out[0] += i / 5;
}
