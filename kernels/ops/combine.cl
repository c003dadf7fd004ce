/* combine.cl: the operator of a reduction or a scan.
 *
 *   T, OUT    the types of the input and the output
 *   ACC       the type in which values are combined
 *   HOW       SUM, PRODUCT, MIN or MAX
 *   IDENTITY  the ACC that changes nothing */
#pragma once
#include "base.cl"

#define SUM 1
#define PRODUCT 2
#define MIN 3
#define MAX 4

#if HOW == MIN
#define BEATS(a, b) ((a) < (b))
#elif HOW == MAX
#define BEATS(a, b) ((a) > (b))
#endif

/* A NaN beats every number. */
ACC combine(ACC a, ACC b) {
#if HOW == SUM
    return a + b;
#elif HOW == PRODUCT
    return a * b;
#else
    return BEATS(b, a) | (b != b) ? b : a;
#endif
}
