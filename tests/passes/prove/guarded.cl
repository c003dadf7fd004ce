// The launch can bound the row's elements and the result, but not the gathered element.
// proved
kernel void k(global float *y, global const int *columns, global const float *x, int n, int width) {
    int row = get_global_id(0);
    if (row >= n)
        return;
    float sum = 0;
    for (int i = 0; i < width; i++)
        sum += x[columns[row * width + i]];
    y[row] = sum;
}
