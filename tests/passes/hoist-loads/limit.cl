// The end of the row is read once.
kernel void k(global float *y, global const int *start, global const float *x) {
    int row = get_global_id(0);
    for (int i = start[row]; i < start[row + 1]; i++)
        y[i] = x[row];
}
