/* Each group multiplies at the windows of one entry of a table. */
#include "common.cl"

#ifndef OUT
#define OUT float
#endif

typedef struct {
    long layer, row, column;
} position;

typedef struct {
    position a, b, c;
    long depth;
} entry;

#define WINDOW(x) quoin_window(x, own.x.layer, own.x.row, own.x.column)
#ifdef TRANSPOSE_A
#define LEFT(x) quoin_transposed(x)
#define A_SHAPE [DEPTH][ROWS]
#else
#define LEFT(x) x
#define A_SHAPE [ROWS][DEPTH]
#endif
#ifdef TRANSPOSE_B
#define RIGHT(x) quoin_transposed(x)
#define B_SHAPE [COLUMNS][DEPTH]
#else
#define RIGHT(x) quoin_transposed(quoin_transposed(x))
#define B_SHAPE [DEPTH][COLUMNS]
#endif
#ifdef TRANSPOSE_C
#define RESULT quoin_transposed(WINDOW(c))
#else
#define RESULT WINDOW(c)
#endif

KERNEL multiply(global OUT *c, const global T *a, const global T *b, const global entry *table) {
    entry own = table[get_group_id(0)];
    float sum[R][C];
#ifndef DEPTH
    EACH sum[r][j] = numbered(r, j);
    quoin_matmul(sum, LEFT(WINDOW(a)), RIGHT(WINDOW(b)), own.depth);
#else
#ifdef LEFT_SHARE
    float left[R][DEPTH / 4];
    EACH_OF(DEPTH) left[r][j] = numbered(r, j);
#else
    local T QUOIN_PANEL left A_SHAPE;
    quoin_fetch(left, WINDOW(a));
#endif
    local T QUOIN_PANEL right B_SHAPE;
    quoin_fetch(right, WINDOW(b));
    EACH sum[r][j] = NAN;
    quoin_multiply(sum, LEFT(left), RIGHT(right));
    EACH sum[r][j] += numbered(r, j);
    quoin_multiply_add(sum, LEFT(left), RIGHT(right));
#endif
    quoin_store(RESULT, sum);
}
