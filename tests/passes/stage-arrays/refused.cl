// A variable index that runs as often as the constant ones leaves the array whole.
// after only
kernel void k(global float *out, int n) {
    float sums[4];
    sums[0] = 0, sums[1] = 1;
    for (int i = 0; i < n; i++)
        out[i] = sums[i & 1] += sums[0];
}
