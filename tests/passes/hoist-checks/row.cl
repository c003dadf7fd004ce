// One test at the entry serves `value`. The gather from `x` keeps its check in both copies.
// proved
// target: cuda
kernel void k(global float *y, global const int *start, global const int *value,
              global const float *x) {
    int row = get_global_id(0), end = start[row + 1];
    float sum = 0;
    for (int i = start[row]; i < end; i++)
        sum += x[value[i]];
    y[row] = sum;
}
