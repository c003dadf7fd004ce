// The sums get a twin for the first loop. It is copied into the array for the last, which is long.
kernel void k(global float *out, int n) {
    float sums[2];
    sums[0] = 0, sums[1] = 1;
    for (int i = 0; i < n; i++)
        sums[0] += sums[1], sums[1] += sums[0];
    for (int i = 0; i < 2; i++)
        sums[i] *= out[i] + out[i + 2] + out[i + 4] + out[i + 6], out[i] = sums[i];
    out[9] = sums[1];
}
