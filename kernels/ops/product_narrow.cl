/* product_narrow.cl: products of at most ROWS rows, whose time is that of reading b once.
 *
 * Work-items leave their sums in local memory, and then one finishes each result. It has loaded the
 * addend before the loop, so that a short kernel waits for memory only once. */
#include "product.cl"

/* b may begin at any byte, as in a mapped file. Its packs then have one element. */
#ifdef MISALIGNED
typedef struct __attribute__((packed)) {
    T value;
} weight;
#define FETCH_WEIGHTS(p, i) (p)[i].value
#else
typedef T weight;
#define FETCH_WEIGHTS(p, i) FETCH(T, p, i)
#endif

/* A group's results are ROWS by SPREAD, and each has LAYERS sums. */
#ifdef ACROSS
#define DOWN (ITEMS / ACROSS)
#define SPREAD (ACROSS * COLUMNS * WIDTH)
#define LAYERS (ITEMS / (ACROSS > LANES ? ACROSS : LANES))
#else
#define SPREAD (ITEMS / TEAM * COLUMNS)
#define LAYERS ((TEAM + LANES - 1) / LANES)
#endif
#define RESULTS ((ROWS * SPREAD + ITEMS - 1) / ITEMS) /* that a work-item finishes */

typedef struct {
    size_t matrix;
    INDEX left;
} place;

place place_of_group(product p) {
    uint bands = (p.n + SPREAD - 1) / SPREAD, group = get_group_id(0);
    return (place){group / bands, (INDEX)(group % bands) * SPREAD};
}

#define EACH_RESULT(...)                                                     \
    EACH(i, RESULTS) {                                                       \
        uint result = i * ITEMS + (uint)get_local_id(0);                     \
        uint row = SPREAD % ITEMS ? result / SPREAD : i / (SPREAD / ITEMS);  \
        uint across = SPREAD % ITEMS ? result % SPREAD : result - row * SPREAD; \
        INDEX column = left + across;                                        \
        if (row < ROWS && row < p.m && column < p.n)                         \
            __VA_ARGS__;                                                     \
    }

void load_addends(ACC addends[RESULTS], const global OUT *c, const global BIAS *bias, product p,
                  INDEX left) {
    EACH_RESULT(addends[i] = addend(c, bias, p, row, column))
}

void finish(global OUT *c, product p, INDEX left, ACC addends[RESULTS],
            local ACC sums[LAYERS][ROWS][SPREAD]) {
    barrier(CLK_LOCAL_MEM_FENCE);
    EACH_RESULT({
        ACC sum = sums[0][row][across];
        EACH(layer, LAYERS - 1) sum += sums[layer + 1][row][across];
        c[row * p.c_row + column * p.c_column] = (OUT)epilogue(sum + addends[i]);
    })
}

#if defined ACROSS && defined __QUOIN_CPU__
/* b's rows run along memory. A processor prefetches only a few long runs, so the lanes sweep along
 * one row of each of TURNS stretches of the depth, and keep their sums in the cache. */
OP_KERNEL void multiply_rows(global OUT *c, const global T *a, const global weight *b,
                             const global BIAS *bias, axes batch, product p) {
    local ACC sums[ROWS][SPREAD];
    place own = place_of_group(p);
    c += locate(batch, own.matrix, C) + get_group_id(1) * p.c_part;
    a += locate(batch, own.matrix, A);
    b += locate(batch, own.matrix, B) + own.left;
    bias += locate(batch, own.matrix, OFFSETS);
    uint lane = get_local_id(0), wide = min(p.n - own.left, (ulong)SPREAD);
    for (uint i = 0; i < wide; i += ITEMS)
        EACH(r, ROWS) sums[r][i + lane] = 0;

    INDEX begin = get_group_id(1) * p.span, end = min(begin + (INDEX)p.span, (INDEX)p.k);
    INDEX stretch = (end - begin + TURNS - 1) / TURNS;
    for (INDEX first = begin; first < begin + stretch; first++) {
        ACC factors[TURNS][ROWS] = {};
        EACH(t, TURNS) if (first + t * stretch < end) EACH(r, ROWS)
            factors[t][r] = a[min((ulong)r, p.m - 1) * p.a_row + (first + t * stretch) * p.a_depth];
        for (uint i = 0; i < wide; i += ITEMS) {
            ACC loaded[TURNS] = {};
            EACH(t, TURNS) if (first + t * stretch < end && i + lane < wide)
                loaded[t] = FETCH_WEIGHTS(b + (first + t * stretch) * p.b_depth, i + lane);
            EACH(r, ROWS) {
                ACC sum = sums[r][i + lane];
                EACH(t, TURNS) sum += factors[t][r] * loaded[t];
                sums[r][i + lane] = sum;
            }
        }
    }
    for (uint row = 0; row < min(p.m, (ulong)ROWS); row++)
        for (uint i = 0; i < wide; i += ITEMS)
            if (i + lane < wide) {
                INDEX column = own.left + i + lane;
                c[row * p.c_row + column * p.c_column] =
                    (OUT)epilogue(sums[row][i + lane] + addend(c, bias, p, row, column));
            }
}
#else
#ifdef ACROSS
#define MULTIPLY multiply_rows

/* b's rows run along memory. ACROSS work-items lie side by side, each with COLUMNS packs. */
void sum_layers(local ACC layers[LAYERS][ROWS][SPREAD], const global T *a, const global weight *b,
                product p, INDEX left) {
    ACC sums[ROWS][COLUMNS][WIDTH] = {};
    uint across = get_local_id(0) % ACROSS, down = get_local_id(0) / ACROSS;
    INDEX packs = p.n / WIDTH, pack = left / WIDTH + across;
    INDEX begin = get_group_id(1) * p.span, end = min(begin + (INDEX)p.span, (INDEX)p.k);
    for (INDEX first = begin + down; first < end; first += DOWN * TURNS) {
        HELD(T) weights[TURNS][COLUMNS] = {};
        T factors[TURNS][ROWS] = {};
        const global weight *row = b + first * p.b_depth;
        const global T *column = a + first * p.a_depth;
        EACH(t, TURNS) if (first + t * DOWN < end) {
            EACH(j, COLUMNS) weights[t][j] =
                FETCH_WEIGHTS(row + t * DOWN * p.b_depth, min(pack + j * ACROSS, packs - 1));
            EACH(r, ROWS) factors[t][r] = column[min((ulong)r, p.m - 1) * p.a_row + t * DOWN * p.a_depth];
        }
        EACH(t, TURNS) EACH(r, ROWS) EACH(j, COLUMNS) EACH(w, WIDTH)
            sums[r][j][w] += (ACC)factors[t][r] * (ACC)UNPACKED(T, weights[t][j], w);
    }
    EACH(r, ROWS) EACH(j, COLUMNS) EACH(w, WIDTH) {
        COMBINE_LANES(sums[r][j][w], ADD, sub_group_shuffle_xor, ACROSS, LANES);
        if (down % (DOWN / LAYERS) == 0)
            layers[down / (DOWN / LAYERS)][r][(j * ACROSS + across) * WIDTH + w] = sums[r][j][w];
    }
}
#else
#define MULTIPLY multiply_columns

/* b's columns run along memory, as a's rows do. A team takes COLUMNS of them. The depth counts packs. */
void sum_layers(local ACC layers[LAYERS][ROWS][SPREAD], const global T *a, const global weight *b,
                product p, INDEX left) {
    ACC sums[ROWS][COLUMNS] = {};
    uint member = get_local_id(0) % TEAM, across = get_local_id(0) / TEAM * COLUMNS;
    INDEX begin = get_group_id(1) * p.span, end = min(begin + (INDEX)p.span, (INDEX)p.k);
    for (INDEX first = begin + member; first < end; first += TEAM * TURNS) {
        HELD(T) weights[TURNS][COLUMNS] = {}, factors[TURNS][ROWS] = {};
        EACH(t, TURNS) if (first + t * TEAM < end) {
            EACH(j, COLUMNS) weights[t][j] = FETCH_WEIGHTS(
                b + min((ulong)(left + across + j), p.n - 1) * p.b_column, first + t * TEAM);
            EACH(r, ROWS)
                factors[t][r] = FETCH(T, a + min((ulong)r, p.m - 1) * p.a_row, first + t * TEAM);
        }
        EACH(t, TURNS) EACH(w, WIDTH) EACH(r, ROWS) EACH(j, COLUMNS)
            sums[r][j] += (ACC)UNPACKED(T, factors[t][r], w) * (ACC)UNPACKED(T, weights[t][j], w);
    }
    EACH(r, ROWS) EACH(j, COLUMNS) {
        COMBINE_LANES(sums[r][j], ADD, sub_group_shuffle_xor, 1, TEAM);
        if (member % LANES == 0)
            layers[member / LANES][r][across + j] = sums[r][j];
    }
}
#endif

OP_KERNEL void MULTIPLY(global OUT *c, const global T *a, const global weight *b,
                        const global BIAS *bias, axes batch, product p) {
    local ACC layers[LAYERS][ROWS][SPREAD];
    place own = place_of_group(p);
    c += locate(batch, own.matrix, C) + get_group_id(1) * p.c_part;
    a += locate(batch, own.matrix, A);
    b += locate(batch, own.matrix, B);
    ACC addends[RESULTS] = {};
    load_addends(addends, c, bias + locate(batch, own.matrix, OFFSETS), p, own.left);
    sum_layers(layers, a, b, p, own.left);
    finish(c, p, own.left, addends, layers);
}
#endif
