// The division in the loop has no branch. The one after it stays.
// target: cuda
// after only
kernel void k(global float *y, global const int *link, global const float *x, int n) {
    float sum = 0;
    for (int i = 0; i < n; i++)
        sum += 1 / x[link[i]];
    y[0] = sum / n;
}
