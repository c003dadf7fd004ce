// y = A x for a matrix in compressed rows, with a work-item for each row.
__kernel void spmv_csr(__global float *y, __global const int *row_start, __global const int *column,
                       __global const float *value, __global const float *x, int rows) {
    int row = get_global_id(0);
    if (row < rows) {
        float sum = 0.0f;
        for (int i = row_start[row]; i < row_start[row + 1]; i++)
            sum += value[i] * x[column[i]];
        y[row] = sum;
    }
}
