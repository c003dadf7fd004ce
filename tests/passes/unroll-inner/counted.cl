// A short loop with a constant trip count is unrolled in full.
kernel void k(global int *out) {
    for (int i = 0; i < 3; i++)
        out[i] = i;
}
