// -quoin-tf32 -quoin-products=best
kernel __attribute__((reqd_work_group_size(32, 1, 1))) void
k(global float *c, const global half *a, global int *n) {
    local half QUOIN_PANEL p[2][16][64];
    float x[2][16] = {0}, y[2][4];
    quoin_matmul(x, quoin_window(a, n[0], 1, -8), quoin_transposed(quoin_window(a, 0, 0)), n[1]);
    for (int i = 0; i < work_group_reduce_max(n[quoin_row(0)]); i++) {
        quoin_fetch(p[i % 2], quoin_window(a, i * 16, 0));
        quoin_multiply(y, x, quoin_transposed(p[i % 2]));
        y[1][3] = quoin_row_max(y[0][0]) + quoin_row_sum(quoin_column(2));
        quoin_multiply_add(x, y, p[0]);
    }
    n[2] = 0;
    quoin_store(quoin_window(c, get_group_id(0), 0), x);
}
