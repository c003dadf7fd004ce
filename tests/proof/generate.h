/* generate.h: random kernels with affine and guarded indices, and random launches of them. */
#ifndef QUOIN_TESTS_PROOF_GENERATE_H
#define QUOIN_TESTS_PROOF_GENERATE_H

#include "base/text.h"

/* Each kernel is "k", and has these parameters, in this order:
 * - `out`, to which each work-item writes a hash of all that it has read;
 * - `data`, whose DATA_WORDS are always in bounds;
 * - the arrays: some that it reads, one in global and one in local memory that it adds to;
 * - the scalars: int n, int m, uint u, long q. */
enum { READ_ARRAYS = 4, ARRAYS = READ_ARRAYS + 2, LOCAL_ARRAY = ARRAYS - 1 };
enum { FIRST_ARRAY = 2, FIRST_SCALAR = FIRST_ARRAY + ARRAYS, SCALARS = 4 };
enum { DATA_WORDS = 8, MAX_ITEMS = 64, MAX_ARRAY_BYTES = 8192 };

typedef struct random_kernel {
    quoin_text source;
    bool uses_local, has_origin, contains; /* the last: it is built with QUOIN_BOUNDS_CONTAIN */
    uint32_t group_size[2];
} random_kernel;

typedef struct random_launch {
    uint32_t items[2], origin[2];
    int64_t scalars[SCALARS];
    int32_t data[DATA_WORDS];
    uint32_t sizes[ARRAYS];  /* in bytes; the caller sets them */
    uint32_t shifts[ARRAYS]; /* from an address that is well aligned */
} random_launch;

/* The caller releases the source. */
random_kernel generate_kernel(uint64_t seed);
/* A kernel of the same form, whose statements are given. They fold what they read into `h`. */
random_kernel kernel_with_body(const char *body);
/* With `wraps`, some scalars and data are near the ends of their types. */
random_launch generate_launch(const random_kernel *kernel, uint64_t seed, bool wraps);

/* What every array holds at first. */
static inline uint32_t array_word(size_t index) {
    return (uint32_t)(index * 7 % 11);
}

#endif
