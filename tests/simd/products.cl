/* The kernels of test_products.c. Each computes c = a b for one tile of ROWS by COLUMNS, from the
 * windows that `at` places: a's row and column, b's, c's, and then the depth. */
#define ROWS (R * ITEMS / 4)
#define C (COLUMNS / 4)
#define EACH(i, n) for (uint i = 0; i < (n); i++)
#define KERNEL(name)                                                                             \
    kernel __attribute__((reqd_work_group_size(ITEMS, 1, 1))) void name(                         \
        global T *c, const global T *a, const global T *b, global int *at)
#define A quoin_window(a, at[0], at[1])
#define B quoin_window(b, at[2], at[3])
#define RESULT quoin_window(c, at[4], at[5])

KERNEL(whole) {
    float x[R][C] = {0};
    quoin_matmul(x, A, B, at[6]);
    quoin_store(RESULT, x);
}

/* The double gives the struct's memory a granule of 8 bytes, and the share starts inside one. */
KERNEL(beside_a_double) {
    struct {
        double wide;
        float before, x[R][C], after;
    } s = {at[6], 1};
    s.after = 2;
    quoin_matmul(s.x, A, B, at[6]);
    EACH(r, R) EACH(j, C) s.x[r][j] += (float)(s.wide - at[6]) + s.after - 2 * s.before;
    quoin_store(RESULT, s.x);
}

/* The compiler cannot tell that the whole group takes the same path, since the kernel writes at. */
KERNEL(steered_by_memory) {
    float x[R][C] = {0};
    for (int k = 0; k < at[6]; k += 100) {
        if (at[7])
            return;
        quoin_matmul(x, quoin_window(a, at[0], (long)at[1] + k),
                     quoin_window(b, (long)at[2] + k, at[3]), min(at[6] - k, 100));
    }
    if (!at[7])
        quoin_store(RESULT, x);
    else
        at[7] = get_local_id(0);
}

KERNEL(chosen_in_a_loop) {
    float x[R][C] = {0}, y[R][C] = {0};
#pragma unroll
    EACH(i, 2) quoin_matmul(*(i ? &x : &y), A, B, at[6]);
    quoin_store(RESULT, x);
}

/* These have a depth of COLUMNS. */
#if COLUMNS % 64 == 0 && COLUMNS <= 256
/* The right panel is kept in two forms. The product with its transpose is taken away again. */
KERNEL(panels) {
    local T QUOIN_PANEL left[ROWS][COLUMNS], right[2][COLUMNS][COLUMNS];
    float x[R][C], y[R][C];
    quoin_fetch(left, A);
    quoin_fetch(right[at[0] & 1], B);
    quoin_multiply(x, left, quoin_transposed(right[at[0] & 1]));
    quoin_multiply(y, left, quoin_transposed(right[at[0] & 1]));
    quoin_multiply_add(x, left, right[at[0] & 1]);
    EACH(r, R) EACH(j, C) x[r][j] -= y[r][j];
    quoin_store(RESULT, x);
}

/* The second of two shares is multiplied in place. */
KERNEL(in_place) {
    local T QUOIN_PANEL right[COLUMNS][COLUMNS];
    float x[2][R][C];
    EACH(r, R) EACH(j, C) {
        long row = (long)at[0] + quoin_row(r), column = (long)at[1] + quoin_column(j);
        bool is_inside = row >= 0 && row < quoin_shape(a, 0) && column >= 0 &&
                         column < quoin_shape(a, 1);
        x[1][r][j] = is_inside ? a[row * quoin_stride(a, 0) + column * quoin_stride(a, 1)] : 0.0f;
    }
    quoin_fetch(right, B);
    quoin_multiply(x[1], x[1], right);
    quoin_store(RESULT, x[1]);
}
#endif

/* Would take minutes. */
kernel __attribute__((reqd_work_group_size(ITEMS, 1, 1))) void
deepest(global T *c, const global T *a) {
    float x[R][C] = {0};
    quoin_matmul(x, quoin_window(a, 0, 0), quoin_transposed(quoin_window(a, 0, 0)), 1 << 30);
    quoin_store(quoin_window(c, 0, 0), x);
}

/* Stores the floats by a product's conversion, and by the language's. */
kernel __attribute__((reqd_work_group_size(32, 1, 1))) void
narrow(global T *stored, global T *cast, const global float *floats) {
    float x[2][4];
    uint top = get_group_id(0) * 16;
    EACH(r, 2) EACH(j, 4) {
        uint i = (top + quoin_row(r)) * 16 + quoin_column(j);
        cast[i] = x[r][j] = floats[i];
    }
    quoin_store(quoin_window(stored, top, 0), x);
}
