/* product_tiles.cl: a group computes a tile of ROWS by COLUMNS on the device's matrix unit.
 *
 * The tensors are passed as they are stored: TURN_A, TURN_B and TURN_C say which are transposed.
 * The batch's strides for a and b count layers. */
#include "product.cl"

#define SHARE_ROWS (ROWS * 4 / ITEMS)
#define SHARE_COLUMNS (COLUMNS / 4)
#define BAND 12 /* rows of tiles. Groups that run together take a band, and so share a cache */

#define WINDOW_0(p, layer, row, column) quoin_window(p, layer, row, column)
#define WINDOW_1(p, layer, row, column) quoin_transposed(quoin_window(p, layer, column, row))
#define WINDOW(turned, ...) JOIN(WINDOW_, turned)(__VA_ARGS__)

OP_KERNEL void multiply_tiles(global OUT *c, const global T *a, const global T *b,
                              const global BIAS *bias, axes batch, product p) {
    uint m = p.m, n = p.n, down = (m + ROWS - 1) / ROWS, across = (n + COLUMNS - 1) / COLUMNS;
    uint matrix = (uint)get_group_id(0) / (down * across);
    uint tile = (uint)get_group_id(0) % (down * across), first = tile / (BAND * across) * BAND;
    uint rest = tile - first * across, high = min(down - first, (uint)BAND);
    uint top = (first + rest % high) * ROWS, left = rest / high * COLUMNS;
    uint part = get_group_id(1), begin = part * (uint)p.span;

    float sum[SHARE_ROWS][SHARE_COLUMNS] = {0};
    quoin_matmul(sum, WINDOW(TURN_A, a, (uint)locate(batch, matrix, A), top, begin),
                 WINDOW(TURN_B, b, (uint)locate(batch, matrix, B), begin, left),
                 min((uint)p.span, (uint)p.k - begin));
    EACH(j, SHARE_COLUMNS) EACH(r, SHARE_ROWS) {
        uint row = min(top + quoin_row(r), m - 1), column = min(left + quoin_column(j), n - 1);
        sum[r][j] = epilogue(sum[r][j] + addend(c + locate(batch, matrix, C),
                                                bias + locate(batch, matrix, OFFSETS), p, row, column));
    }
    if (ACCUMULATES)
        barrier(CLK_GLOBAL_MEM_FENCE);
    quoin_store(WINDOW(TURN_C, c, part * (uint)p.c_part + matrix, top, left), sum);
}
