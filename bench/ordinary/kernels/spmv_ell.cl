// y = A x for a matrix in ELLPACK form. A column of -1 is padding.
__kernel void spmv_ell(__global float *y, __global const int *column, __global const float *value,
                       __global const float *x, uint rows, uint width) {
    size_t row = get_global_id(0);
    if (row >= rows)
        return;
    float sum = 0.0f;
    for (uint slot = 0; slot < width; slot++) {
        int col = column[slot * rows + row];
        if (col >= 0)
            sum += value[slot * rows + row] * x[col];
    }
    y[row] = sum;
}
