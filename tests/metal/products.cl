/* Kernels for test_products.c. -D T chooses the type. */
#define KERNEL kernel __attribute__((reqd_work_group_size(64, 1, 1))) void

/* c = (x + a b) b, for an x of 32 by 16. Both products use the stage, one after the other. */
KERNEL twice(global float *c, const global T *a, const global T *b, uint depth) {
    local T QUOIN_PANEL near_b[16][64];
    float x[2][4], y[2][16] = {0};
    for (uint r = 0; r < 2; r++)
        for (uint j = 0; j < 4; j++)
            x[r][j] = quoin_row(r) + 2 * quoin_column(j);
    quoin_fetch(near_b, quoin_window(b, 0, 0));
    quoin_matmul(x, quoin_window(a, 0, 0), quoin_window(b, 0, 0), depth);
    quoin_multiply_add(y, x, near_b);
    quoin_store(quoin_window(c, 0, 0), y);
}

/* Its panels take exactly 32 KiB before they are padded. */
KERNEL padded(global float *c, const global half *a) {
    local half QUOIN_PANEL left[32][256], right[32][256];
    float x[2][8];
    quoin_fetch(left, quoin_window(a, 0, 0));
    quoin_fetch(right, quoin_window(a, 0, 0));
    quoin_multiply(x, left, quoin_transposed(right));
    quoin_store(quoin_window(c, 0, 0), x);
}

/* It declares no local memory, and its stage takes 512 * 80 + 16 * 80 bytes. */
kernel __attribute__((reqd_work_group_size(1024, 1, 1))) void staged(global float *c,
                                                                     const global float *a) {
    float x[2][4] = {0};
    quoin_matmul(x, quoin_window(a, 0, 0), quoin_window(a, 0, 0), 16);
    quoin_store(quoin_window(c, 0, 0), x);
}
