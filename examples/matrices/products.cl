/* products.cl: a matrix product and a linear layer, for every device. docs/matrices.md explains
 * them. Launch one group for each tile of ROWS by COLUMNS of the result, along x.
 *
 * -D T=half, bfloat or float chooses the type. -D TRANSPOSE_A and -D TRANSPOSE_B say that matmul's
 * operands are stored transposed. */
#ifndef T
#define T half
#endif

#if defined ITEMS
#elif defined __QUOIN_CPU__
#define ITEMS 256
#define ROWS 128
#define COLUMNS 128
#elif defined __QUOIN_METAL__
#define ITEMS 128
#define ROWS 64
#define COLUMNS 64
#elif defined __QUOIN_WARP_GROUPS__
#define ITEMS 256
#define ROWS 128
#define COLUMNS 256
#else
#define ITEMS (64 * (uint)sizeof(T))
#define ROWS 128
#define COLUMNS 128
#endif

#define R (ROWS * 4 / ITEMS)
#define C (COLUMNS / 4)

/* The group's tile of c. Groups that run together take a band of tiles, and so share a cache. */
uint2 find_tile(const global T *c) {
    const uint band = 12;
    uint down = (quoin_shape(c, 0) + ROWS - 1) / ROWS;
    uint across = (quoin_shape(c, 1) + COLUMNS - 1) / COLUMNS;
    uint group = get_group_id(0), first = group / (band * across) * band;
    uint rest = group - first * across, high = min(down - first, band);
    return (uint2)((first + rest % high) * ROWS, rest / high * COLUMNS);
}

#ifdef TRANSPOSE_A
#define A(top) quoin_transposed(quoin_window(a, 0, top))
#define DEPTH quoin_shape(a, 0)
#else
#define A(top) quoin_window(a, top, 0)
#define DEPTH quoin_shape(a, 1)
#endif
#ifdef TRANSPOSE_B
#define B(left) quoin_transposed(quoin_window(b, left, 0))
#else
#define B(left) quoin_window(b, 0, left)
#endif

/* c = a b */
kernel __attribute__((reqd_work_group_size(ITEMS, 1, 1))) void
matmul(global T *c, const global T *a, const global T *b) {
    uint2 tile = find_tile(c);
    float sum[R][C] = {0};
    quoin_matmul(sum, A(tile.x), B(tile.y), DEPTH);
    quoin_store(quoin_window(c, tile.x, tile.y), sum);
}

/* The form with tanh, as x / (1 + e^-2u). */
float gelu(float x) {
    float power = x * (-2.3022082f - 0.10294324f * x * x);
    return x * native_recip(1 + native_exp2(power));
}

/* y = gelu(x w^T + bias) */
kernel __attribute__((reqd_work_group_size(ITEMS, 1, 1))) void
linear(global T *y, const global T *x, const global T *w, const global float *bias) {
    uint2 tile = find_tile(y);
    uint last = quoin_shape(y, 1) - 1;
    float sum[R][C] = {0};
    quoin_matmul(sum, quoin_window(x, tile.x, 0), quoin_transposed(quoin_window(w, tile.y, 0)),
                 quoin_shape(x, 1));
    for (uint j = 0; j < C; j++) {
        float offset = bias[min(tile.y + quoin_column(j), last)];
        for (uint r = 0; r < R; r++)
            sum[r][j] = gelu(sum[r][j] + offset);
    }
    quoin_store(quoin_window(y, tile.x, tile.y), sum);
}
