/* convert.cl: copies elements of type T to type OUT, between any strides.
 *
 *   SATURATES  1 from a real type to an integer type
 *   DENSE      1 if the rows of both tensors run along memory */
#include "base.cl"

OUT converted(T x) {
#if SATURATES
    return JOIN(JOIN(convert_, OUT), _sat)(x);
#else
    return (OUT)x;
#endif
}

#define SIDE 64
#define ACROSS (SIDE / WIDTH) /* work-items along a row of the square */
#define STEP (ITEMS / ACROSS) /* rows that are moved at once */

/* The square passes through local memory in bands of rows. Metal takes several, since its shader
 * validation leaves a kernel 16 KiB. */
#ifdef __QUOIN_METAL__
#define BAND (sizeof(OUT) > 4 ? SIDE / 4 : SIDE / 2)
#else
#define BAND SIDE
#endif

typedef OUT band_of_rows[BAND][SIDE + 1]; /* padded, so that a column spreads over the banks */

/* A group transposes one square of x in local memory, so that it reads and writes along rows. x has
 * rows and columns of whole packs. The steps lead from one row to the next. */
void transpose_square(global OUT *y, const global T *x, size_t y_step, size_t x_step, INDEX rows,
                      INDEX columns, INDEX square, local band_of_rows staged) {
    INDEX squares_down = (rows + SIDE - 1) / SIDE;
    INDEX top = square % squares_down * SIDE, left = square / squares_down * SIDE;
    uint item = get_local_id(0), i = item / ACROSS, j = item % ACROSS;

    HELD(T) loaded[SIDE / STEP] = {};
    EACH(t, SIDE / STEP) {
        INDEX row = top + i + t * STEP, pack = left / WIDTH + j;
        if (row < rows && pack < columns / WIDTH)
            loaded[t] = FETCH(T, x + row * x_step, pack);
    }
    EACH(band, SIDE / BAND) {
        if (band > 0)
            barrier(CLK_LOCAL_MEM_FENCE);
        EACH(t, BAND / STEP) EACH(w, WIDTH)
            staged[i + t * STEP][j * WIDTH + w] = converted(UNPACKED(T, loaded[band * (BAND / STEP) + t], w));
        barrier(CLK_LOCAL_MEM_FENCE);

        uint down = item % (BAND / WIDTH);
        EACH(t, BAND / STEP) {
            uint k = (item + t * ITEMS) / (BAND / WIDTH);
            INDEX column = left + k, pack = (top + band * BAND) / WIDTH + down;
            PACK(OUT) turned;
            EACH(w, WIDTH) ELEMENT(turned, w) = staged[down * WIDTH + w][k];
            if (column < columns && pack < rows / WIDTH)
                STORE(OUT, y + column * y_step, pack) = turned;
        }
    }
}

#ifndef FUNCTIONS_ONLY
enum { Y, X };

/* For tensors that run along memory on different axes. */
OP_KERNEL void convert_squares(global OUT *y, const global T *x, axes others, ulong y_step,
                               ulong x_step, INDEX rows, INDEX columns, uint squares) {
    local band_of_rows staged;
    uint group = get_group_id(0), matrix = group / squares;
    transpose_square(y + locate(others, matrix, Y), x + locate(others, matrix, X), y_step, x_step,
                     rows, columns, group % squares, staged);
}

#ifdef TEAM
/* A team takes one piece of a row of n packs. The steps lead from one pack to the next. */
OP_KERNEL void convert_rows(global OUT *y, const global T *x, axes others, ulong rows, INDEX n,
                            ulong y_step, ulong x_step) {
    size_t own = get_global_id(0) / TEAM, pieces = (n + TEAM * TURNS - 1) / (TEAM * TURNS);
    size_t row = own / pieces;
    INDEX first = own % pieces * (TEAM * TURNS) + get_local_id(0) % TEAM;
    if (row >= rows)
        return;
    x += locate(others, row, X);
    y += locate(others, row, Y);
    HELD(T) loaded[TURNS] = {};
    EACH(t, TURNS) if (first + t * TEAM < n)
        loaded[t] = FETCH(T, x + (first + t * TEAM) * (DENSE ? WIDTH : x_step), 0);
    EACH(t, TURNS) if (first + t * TEAM < n) {
        PACK(OUT) pack;
        EACH(w, WIDTH) ELEMENT(pack, w) = converted(UNPACKED(T, loaded[t], w));
        STORE(OUT, y + (first + t * TEAM) * (DENSE ? WIDTH : y_step), 0) = pack;
    }
}
#endif
#endif
