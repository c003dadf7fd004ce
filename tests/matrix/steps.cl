/* Fetches and products in any order: that of SCRIPT, or else that of the group's row of a table. */
#include "common.cl"

enum { FETCH_LEFT, FETCH_RIGHT, MULTIPLY, MATMUL, BARRIER, RETURN };

#define STEP(action, x, y)                                                            \
    if (action == FETCH_LEFT) {                                                       \
        quoin_fetch(lefts[x], quoin_window(a, y, 0));                                 \
    } else if (action == FETCH_RIGHT) {                                               \
        quoin_fetch(rights[x], quoin_window(b, y, y % 16 == 1));                      \
    } else if (action == MULTIPLY) {                                                  \
        quoin_multiply_add(sum, quoin_transposed(lefts[x]), rights[y]);               \
    } else if (action == MATMUL) {                                                    \
        quoin_matmul(sum, quoin_transposed(quoin_window(a, x, 0)), quoin_window(b, x, 0), y); \
    } else if (action == BARRIER) {                                                   \
        barrier(CLK_LOCAL_MEM_FENCE);                                                 \
    } else {                                                                          \
        quoin_store(quoin_window(c, get_group_id(0), 0, 0), sum);                     \
        return;                                                                       \
    }

KERNEL steps(global float *c, const global T *a, const global T *b, const global int *table,
             uint length) {
    local T QUOIN_PANEL lefts[2][DEPTH][ROWS], rights[2][DEPTH][COLUMNS];
    float sum[R][C] = {0};
#ifdef SCRIPT
    SCRIPT
#else
    for (uint i = 0; i < length; i++) {
        int3 step = vload3(get_group_id(0) * length + i, table);
        STEP(step.x, step.y, step.z)
    }
#endif
}
