// The inner loop's limit is the same in every trip of the outer loop, so its division leaves both.
// target: metal
// after only
kernel void k(global uint *out, uint n) {
    for (uint i = 0; i < n; i++)
        for (uint j = 0; j < n / 3 + 1; j++)
            out[0] += j;
}
