/* product_blocks.cl: c (m x n) = a (m x k) times b (k x n), all packed, by plain multiply-adds. It
 * serves what the matrix builtins cannot take: double, and buffers that are not tensors.
 *
 * A group computes a square of c, and walks along k in slices. While it multiplies one pair of
 * slices out of local memory, the next pair is being loaded from global memory. */
#include "fours.cl"

#define SIDE 128

#ifdef __QUOIN_CPU__
/* A CPU wants neighbouring work-items on neighbouring floats, so each takes one column of the
 * square. Its private arrays then fill whole registers, and a's elements are broadcast. */
#define DEPTH SIDE
#define ROWS 2 /* at a time: enough sums in flight to keep the multipliers busy */
#define BLOCK_ITEMS SIDE

typedef REAL element;
typedef struct {
    REAL a[SIDE][DEPTH];
} slices;

void multiply_square(global element *c, const global element *a, const global element *b, uint m,
                     uint n, uint k, uint group, local slices *staged) {
    uint squares_across = (n - 1) / SIDE + 1, item = get_local_id(0);
    index top = group / squares_across * SIDE, column = group % squares_across * SIDE + (index)item;
    int pairs = (min((uint)(m - top), (uint)SIDE) + ROWS - 1) / ROWS;

    REAL sums[SIDE], b_slice[DEPTH];
    for (int r = 0; r < SIDE; r++)
        sums[r] = 0;
    for (index at = 0; at < k; at += DEPTH) {
        for (int r = 0; r < pairs * ROWS; r++)
            staged->a[r][item] = top + r < m && at + item < k ? a[(top + r) * k + at + item] : 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int d = 0; d < DEPTH; d++)
            b_slice[d] = at + d < k && column < n ? b[(at + d) * n + column] : 0;
        for (int r = 0; r < pairs; r++) {
            REAL some[ROWS];
            for (int i = 0; i < ROWS; i++)
                some[i] = sums[r * ROWS + i];
            for (int d = 0; d < DEPTH; d++)
                for (int i = 0; i < ROWS; i++)
                    some[i] += staged->a[r * ROWS + i][d] * b_slice[d];
            for (int i = 0; i < ROWS; i++)
                sums[r * ROWS + i] = some[i];
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    for (int r = 0; r < SIDE; r++)
        if (top + r < m && column < n)
            c[(top + r) * n + column] = sums[r];
}
#else
/* The square is computed part by part. On Apple's GPUs a thread has 128 registers, so a part is a
 * quarter, and a work-item holds 32 sums. So it is for double, whose sums take two registers each. */
#if defined(IN_QUARTERS) || defined(__QUOIN_METAL__) && !defined(DEPTH) && !defined(ITEMS)
#define PART 64
#else
#define PART SIDE
#endif
#ifndef DEPTH
#define DEPTH 8 /* of a slice */
#endif
#ifndef ITEMS
#define ITEMS 128
#endif
#define A_FOURS (DEPTH / 4) /* in a row of a slice */
#define B_FOURS (PART / 4)
#define LOADS (PART * DEPTH / 4 / ITEMS) /* of four floats, per work-item and slice */
#define DOWN (ITEMS / 16)                /* the work-items form DOWN rows of 16 */
#define BANDS (PART / 4 / DOWN)          /* each has this many bands of four rows, */
#define STRIPES (PART / 4 / 16)          /* by this many stripes of four columns */

typedef REAL4 a_slice[DEPTH][PART / 4 + 1]; /* transposed, and padded against conflicts */
typedef REAL4 b_slice[DEPTH][PART / 4];

void multiply_part(global floats *c, const global floats *a, const global floats *b, uint m, uint n,
                   uint k, uint top, uint left, uint item, local a_slice *a_slices,
                   local b_slice *b_slices) {
    /* A sub-group forms 4 rows of 8, so that its reads of local memory overlap the most. */
    uint i = item / 64 * 4 + item % 32 / 8, j = item / 32 % 2 * 8 + item % 8;

    REAL4 sums[BANDS * 4][STRIPES] = {0};
    for (uint at = 0, stage = 0; at < k + DEPTH; at += DEPTH, stage ^= 1) {
        REAL4 next_a[LOADS], next_b[LOADS];
#pragma unroll
        for (uint t = 0; t < LOADS; t++) {
            uint place = item + t * ITEMS;
            next_a[t] = load_matrix4(a, m, k, top + place / A_FOURS, at + place % A_FOURS * 4);
            next_b[t] = load_matrix4(b, k, n, at + place / B_FOURS, left + place % B_FOURS * 4);
        }

        if (at > 0) {
#pragma unroll
            for (uint d = 0; d < DEPTH; d++) {
                REAL4 row[STRIPES];
#pragma unroll
                for (uint s = 0; s < STRIPES; s++)
                    row[s] = b_slices[stage ^ 1][d][j + s * 16];
#pragma unroll
                for (uint band = 0; band < BANDS; band++) {
                    REAL4 four = a_slices[stage ^ 1][d][i + band * DOWN];
                    REAL column[4] = {four.x, four.y, four.z, four.w};
#pragma unroll
                    for (uint r = 0; r < 4; r++)
#pragma unroll
                        for (uint s = 0; s < STRIPES; s++)
                            sums[band * 4 + r][s] += column[r] * row[s];
                }
            }
        }

#pragma unroll
        for (uint t = 0; t < LOADS; t++) {
            uint place = item + t * ITEMS, row = place / A_FOURS, d = place % A_FOURS * 4;
            ((local REAL *)a_slices[stage][d])[row] = next_a[t].x;
            ((local REAL *)a_slices[stage][d + 1])[row] = next_a[t].y;
            ((local REAL *)a_slices[stage][d + 2])[row] = next_a[t].z;
            ((local REAL *)a_slices[stage][d + 3])[row] = next_a[t].w;
            b_slices[stage][place / B_FOURS][place % B_FOURS] = next_b[t];
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }

#pragma unroll
    for (uint r = 0; r < BANDS * 4; r++) {
        index row = top + (i + r / 4 * DOWN) * 4 + r % 4;
#pragma unroll
        for (uint s = 0; s < STRIPES; s++)
            store_matrix4(c, m, n, row, left + j * 4 + s * 64, sums[r][s]);
    }
}

#define BLOCK_ITEMS ITEMS

typedef floats element;
typedef struct {
    a_slice a[2];
    b_slice b[2];
} slices;

void multiply_square(global element *c, const global element *a, const global element *b, uint m,
                     uint n, uint k, uint group, local slices *staged) {
    uint squares_across = (n - 1) / SIDE + 1, item = get_local_id(0);
    uint top = group / squares_across * SIDE, left = group % squares_across * SIDE;
#if PART == SIDE
    multiply_part(c, a, b, m, n, k, top, left, item, staged->a, staged->b);
#else
#pragma unroll 1
    for (uint part = 0; part < 4; part++) {
        uint row = top + part / 2 * PART, column = left + part % 2 * PART;
        if (row < m && column < n)
            multiply_part(c, a, b, m, n, k, row, column, item, staged->a, staged->b);
    }
#endif
}
#endif

#ifndef FUNCTIONS_ONLY
#include "base.cl"

enum { C, A, B };

kernel __attribute__((reqd_work_group_size(BLOCK_ITEMS, 1, 1))) void
multiply_blocks(global element *c, const global element *a, const global element *b, axes batch,
                uint m, uint n, uint k, uint squares) {
    local slices staged;
    uint group = get_group_id(0), matrix = group / squares;
    multiply_square(c + locate(batch, matrix, C), a + locate(batch, matrix, A),
                    b + locate(batch, matrix, B), m, n, k, group % squares, &staged);
}
#endif
