// Each work-item sums one column of a tall matrix.
__kernel void column_sum(__global float *sums, __global const float *matrix, int rows, int cols) {
    int col = get_global_id(0);
    if (col >= cols)
        return;
    float sum = 0.0f;
    for (int row = 0; row < rows; row++)
        sum += matrix[row * cols + col];
    sums[col] = sum;
}
