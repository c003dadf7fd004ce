/* floats.cl: builds the algorithms in ops/ for packed floats, and groups of 256 that take 4,096 at a
 * time. It is for the kernels beside it. */
#include "common.cl"

#define FUNCTIONS_ONLY
#define T float
#define OUT float
#define ACC float
#define PARAMETER float
#define INDEX index
#define ITEMS GROUP_ITEMS
#define TEAM GROUP_ITEMS
#ifdef WIDE
#define WIDTH 4
#else
#define WIDTH 1
#endif
#define TURNS (16 / WIDTH)

#define TO(p) ((global float *)(p))
#define FROM(p) ((const global float *)(p))
