// Only the load in the loop that stores is cached.
// proved
// target: cuda
// after only
kernel void k(global float *y, global const float *x, int n) {
    float sum = 0;
    for (int i = 0; i < n; i++)
        sum += x[i];
    for (int i = 0; i < n; i++)
        y[i] = x[i] / sum;
}
