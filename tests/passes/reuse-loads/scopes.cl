// x[i] is read once. z[i] is read twice, since the first read is in a branch, and so is y[i].
// proved
// target: cuda
// after only
kernel void k(global float *y, global const float *x, global const float *z, int n) {
    int i = get_global_id(0);
    y[0] = x[i] + y[i];
    if (n)
        y[1] = x[i] + z[i];
    y[2] = z[i] + y[i];
}
