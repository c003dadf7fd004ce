/* A sparse matrix times a vector. Rows have 9 to 16 entries; entry k of every row lies together. */
kernel void sparse(global float *y, global const float *values, global const uint *columns,
                   global const float *x, int n) {
    INDEX row = get_global_id(0);
    int length = 9 + (columns[row] >> 29);
    float sum = 0;
    for (INDEX k = 0; k < length; k++)
        sum += values[k * n + row] * x[columns[k * n + row] & (n - 1)];
    y[row] = sum;
}
