/* fours.cl: loads and stores of four REALs at the edge of an array. Built with -D WIDE, each is one
 * access. That needs aligned buffers, lengths that are multiples of 4, and indices of 31 bits. */
#pragma once

#ifndef REAL
#define REAL float
#define REAL4 float4
#endif

#ifdef WIDE
typedef REAL4 floats;
typedef uint index;

/* Elements i to i + 3. Those at or past the end read as filler. */
REAL4 load4(const global floats *p, index i, index end, REAL filler) {
    return i < end ? p[i / 4] : (REAL4)filler;
}

void store4(global floats *p, index i, index end, REAL4 v) {
    if (i < end)
        p[i / 4] = v;
}
#else
typedef REAL floats;
typedef size_t index;

REAL4 load4(const global floats *p, index i, index end, REAL filler) {
    return (REAL4)(i < end ? p[i] : filler, i + 1 < end ? p[i + 1] : filler,
                    i + 2 < end ? p[i + 2] : filler, i + 3 < end ? p[i + 3] : filler);
}

void store4(global floats *p, index i, index end, REAL4 v) {
    if (i < end)
        p[i] = v.x;
    if (i + 1 < end)
        p[i + 1] = v.y;
    if (i + 2 < end)
        p[i + 2] = v.z;
    if (i + 3 < end)
        p[i + 3] = v.w;
}
#endif

/* The same for a row-major matrix. Elements outside it read as 0. */
REAL4 load_matrix4(const global floats *p, uint rows, uint columns, index row, index column) {
    index start = row * columns;
    return load4(p, start + column, min(start + columns, (index)rows * columns), 0);
}

void store_matrix4(global floats *p, uint rows, uint columns, index row, index column, REAL4 v) {
    index start = row * columns;
    store4(p, start + column, min(start + columns, (index)rows * columns), v);
}
