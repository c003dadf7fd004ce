/* c (m x n, float) = a (m x k) times b (k x n), all row-major, on the matrix units. The inputs are
 * half, or bfloat with -D INPUT=bfloat.
 *
 * A group of four sub-groups computes a square of c, part by part. Each sub-group takes a quarter of
 * the part, and walks along k in slices. While the group multiplies one pair of slices out of local
 * memory, the next pair is being loaded. */

#ifndef INPUT
#define INPUT half
#endif
#if defined(ROOMY) && defined(__QUOIN_CUDA__) /* a GPU with 74 KiB of local memory */
#define DEPTH 64 /* of a slice */
#else
#define DEPTH 16
#endif
#define SIDE 128
#ifdef __QUOIN_METAL__
#define PART 64 /* 32 sums in a thread, which has 128 registers, and under 16 KiB of local memory */
#else
#define PART SIDE
#endif
#define ITEMS 128
#define TILE 16
#define TILES (PART / 2 / TILE)          /* along a quarter's side */
#define LOADS (PART * DEPTH / 8 / ITEMS) /* of eight inputs, per work-item and slice */
#define A_STRIDE (DEPTH + 8)             /* padded, so that a tile's rows spread over the banks */
#define B_STRIDE (PART + 8)
#define A_STEP (ITEMS * 8 / DEPTH) /* rows between a work-item's loads */
#define B_STEP (ITEMS * 8 / PART)

/* The bits of eight inputs along a row of a matrix, or 0 outside it. Built with -D WIDE, that
 * is one access, which needs buffers aligned to 16 bytes, rows of a multiple of 8, and indices that
 * fit in 31 bits. */
#ifdef WIDE
typedef uint4 inputs;

uint4 load8(const global inputs *p, uint rows, uint columns, uint row, uint column) {
    return row < rows && column < columns ? p[row * (columns / 8) + column / 8] : (uint4)0;
}
#else
typedef ushort inputs;

uint4 load8(const global inputs *p, uint rows, uint columns, uint row, uint column) {
    uint4 bits = 0;
#pragma unroll 1
    for (uint at = row < rows ? min(column + 8, columns) : 0; at > column; at--)
        bits = bits << 16 | (uint4)(p[(size_t)row * columns + at - 1], bits.xyz >> 16);
    return bits;
}
#endif

/* A tile that crosses the edge of c goes through local memory. */
void store_tile(global float *c, uint m, uint n, size_t top, size_t left, quoin_tile_c tile,
                local float *edge) {
    if (top + TILE <= m && left + TILE <= n) {
        quoin_tile_store(c + top * n + left, n, tile);
        return;
    }
    quoin_tile_store(edge, TILE, tile);
    sub_group_barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll 1
    for (uint e = get_sub_group_local_id(); e < TILE * TILE; e += 32)
        if (top + e / TILE < m && left + e % TILE < n)
            c[(top + e / TILE) * n + left + e % TILE] = edge[e];
    sub_group_barrier(CLK_LOCAL_MEM_FENCE);
}

typedef INPUT a_slice[PART][A_STRIDE];
typedef INPUT b_slice[DEPTH][B_STRIDE];

void multiply_part(global float *c, const global inputs *a, const global inputs *b, uint m, uint n,
                   uint k, uint top, uint left, uint item, local a_slice *a_slices,
                   local b_slice *b_slices, local float (*edges)[TILE * TILE]) {
    uint quarter = get_sub_group_id(), i = quarter / 2 * (PART / 2), j = quarter % 2 * (PART / 2);
    uint a_row = item / (DEPTH / 8), a_column = item % (DEPTH / 8) * 8;
    uint b_row = item / (PART / 8), b_column = item % (PART / 8) * 8;

    quoin_tile_c sums[TILES][TILES];
#pragma unroll
    for (uint t = 0; t < TILES * TILES; t++)
        sums[t / TILES][t % TILES] = quoin_tile_fill(0);

    uint4 next_a[LOADS] = {0}, next_b[LOADS] = {0};
    for (uint at = 0, stage = 0; at < k + DEPTH; at += DEPTH, stage ^= 1) {
#pragma unroll
        for (uint t = 0; t < LOADS; t++) {
            *(local uint4 *)&a_slices[stage][a_row + t * A_STEP][a_column] = next_a[t];
            *(local uint4 *)&b_slices[stage][b_row + t * B_STEP][b_column] = next_b[t];
        }
        barrier(CLK_LOCAL_MEM_FENCE);

#ifdef WIDE
        /* No branches before the last slice: rows past m and columns past n are never stored. */
        if (at + DEPTH <= k) {
#pragma unroll
            for (uint t = 0; t < LOADS; t++) {
                uint row = min(top + a_row + t * A_STEP, m - 1), column = min(left + b_column, n - 8);
                next_a[t] = a[row * (k / 8) + a_column / 8 + at / 8];
                next_b[t] = b[(at + b_row + t * B_STEP) * (n / 8) + column / 8];
            }
        } else
#endif
        {
#pragma unroll
            for (uint t = 0; t < LOADS; t++) {
                next_a[t] = load8(a, m, k, top + a_row + t * A_STEP, at + a_column);
                next_b[t] = load8(b, k, n, at + b_row + t * B_STEP, left + b_column);
            }
        }
        if (at == 0)
            continue;

#pragma unroll
        for (uint d = 0; d < DEPTH; d += TILE) {
            quoin_tile_b row[TILES];
#pragma unroll
            for (uint x = 0; x < TILES; x++)
                row[x] = quoin_tile_load_b(&b_slices[stage][d][j + x * TILE], B_STRIDE);
#pragma unroll
            for (uint y = 0; y < TILES; y++) {
                quoin_tile_a tile = quoin_tile_load_a(&a_slices[stage][i + y * TILE][d], A_STRIDE);
#pragma unroll
                for (uint x = 0; x < TILES; x++)
                    sums[y][x] = quoin_tile_mad(tile, row[x], sums[y][x]);
            }
        }
    }

#pragma unroll
    for (uint t = 0; t < TILES * TILES; t++)
        store_tile(c, m, n, top + i + t / TILES * TILE, left + j + t % TILES * TILE,
                   sums[t / TILES][t % TILES], edges[quarter]);
}

kernel __attribute__((reqd_work_group_size(ITEMS, 1, 1))) void
tile_matmul(global float *c, const global inputs *a, const global inputs *b, uint m, uint n, uint k) {
    local a_slice a_slices[2];
    local b_slice b_slices[2];
    local float edges[4][TILE * TILE];
    uint squares_across = (n - 1) / SIDE + 1, group = get_group_id(0), item = get_local_id(0);
    uint top = group / squares_across * SIDE, left = group % squares_across * SIDE;
#if PART == SIDE
    multiply_part(c, a, b, m, n, k, top, left, item, a_slices, b_slices, edges);
#else
#pragma unroll 1
    for (uint part = 0; part < 4; part++) {
        uint row = top + part / 2 * PART, column = left + part % 2 * PART;
        if (row < m && column < n)
            multiply_part(c, a, b, m, n, k, row, column, item, a_slices, b_slices, edges);
        barrier(CLK_LOCAL_MEM_FENCE); /* before the next part overwrites the last slices */
    }
#endif
}
