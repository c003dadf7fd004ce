/* Products among other code. COLUMNS is 64, and each group has a layer of c to itself. */
#include "common.cl"

#define GROUP get_group_id(0)
#define OWN(x) quoin_window(x, GROUP, 0, 0)

/* Local memory of every kind is in use across two calls of quoin_matmul. */
KERNEL mixed(global float *c, const global T *a, const global T *b, local float *given) {
    local float before[ROWS];
    local T QUOIN_PANEL panel[16][COLUMNS];
    local uchar after[COLUMNS + 1];
    for (uint i = get_local_id(0); i < ROWS; i += ITEMS)
        before[i] = i, given[i] = 3 * i;
    for (uint i = get_local_id(0); i < COLUMNS; i += ITEMS)
        after[i + 1] = 2 * i;
    quoin_fetch(panel, quoin_window(b, 32, 0));
    float x[R][C] = {0}, y[R][C] = {0}, left[R][4];
    quoin_matmul(x, quoin_window(a, 0, 0), quoin_window(b, 0, 0), 330);
    quoin_matmul(y, quoin_window(a, 0, 64), quoin_transposed(quoin_window(a, 8, 0)), 70);
    EACH_OF(16) left[r][j] = numbered(r, j);
    quoin_multiply_add(x, left, panel);
    barrier(CLK_LOCAL_MEM_FENCE);
    EACH x[r][j] += 2 * y[r][j] + before[quoin_row(r)] + given[ROWS - 1 - quoin_row(r)] +
                    after[quoin_column(j) + 1];
    quoin_store(OWN(c), x);
}

void add_part(float (*sum)[R][C], const global T *a, const global T *b, uint first, uint depth) {
    quoin_matmul(*sum, quoin_window(a, 0, first), quoin_window(b, first, 0), depth);
}

/* Each trip leaves a pipeline at another stage. Some groups return at once. */
KERNEL looped(global float *c, const global T *a, const global T *b, uint trips) {
    if (GROUP % 3 == 1)
        return;
    float sum[R][C] = {0};
    for (uint i = 0; i < trips; i++) {
        add_part(&sum, a, b, 8 * i, 56 * i);
        quoin_store(quoin_window(c, GROUP, 0, i * COLUMNS), sum);
        EACH sum[r][j] = -sum[r][j];
    }
}

/* Products of other shapes and types take turns with whatever memory they share. */
KERNEL alternating(global float *c, const global T *a, const global T *b, const global float *f) {
    float wide[R][C] = {0}, narrow[R][4] = {0};
#pragma nounroll
    for (uint i = 0; i < 3; i++) {
        quoin_matmul(narrow, quoin_window(a, 0, 8 * i), quoin_window(b, 0, 16), 150);
        quoin_matmul(wide, quoin_window(a, 0, 0), quoin_window(b, 8 * i, 0), 200);
        quoin_matmul(wide, quoin_window(f, 0, 0), quoin_transposed(quoin_window(f, i, 0)), 40);
    }
    EACH_OF(16) wide[r][j] += narrow[r][j];
    quoin_store(OWN(c), wide);
}

#ifdef PANELS
KERNEL most_panels(global float *c, const global T *a, const global T *b) {
    local T QUOIN_PANEL panels[PANELS][16][COLUMNS];
    float sum[R][C] = {0}, left[R][4];
    for (uint i = 0; i < 2 * PANELS; i++)
        quoin_fetch(panels[i % PANELS], quoin_window(b, 5 * i, 0));
    for (uint i = PANELS; i-- > 0;) {
        EACH_OF(16) left[r][j] = (quoin_row(r) + i) % 16 == quoin_column(j);
        quoin_multiply_add(sum, left, panels[i]);
    }
    quoin_store(OWN(c), sum);
}
#endif

KERNEL onto_itself(global float *c, const global T *a, const global T *b) {
    local T QUOIN_PANEL panel[COLUMNS][COLUMNS];
    quoin_fetch(panel, quoin_window(b, 0, 0));
    float x[R][C] = {0};
    quoin_matmul(x, quoin_window(a, 0, 0), quoin_window(b, 0, 0), 16);
    quoin_multiply(x, x, panel);
    quoin_multiply_add(x, x, quoin_transposed(panel));
    quoin_store(OWN(c), x);
}

/* What decides the trips and the windows comes from other work-items, and from written memory. */
KERNEL steered(global float *c, const global T *a, const global T *b, global uint *wishes) {
    local uint depth;
    uint id = get_local_id(0), wish = wishes[id];
    float sum[R][C] = {0};
    for (uint i = 0, trips = work_group_reduce_max(wish); i < trips; i++) {
        if (id == ITEMS - 1)
            depth = 20 + i;
        barrier(CLK_LOCAL_MEM_FENCE);
        add_part(&sum, a, b, work_group_broadcast(id * 8, i + 1), depth);
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    quoin_store(OWN(c), sum);
}

/* x is dense. `same` is x again, or else a parameter that is bound to the same tensor. */
#ifndef SAME
#define SAME x
#endif
KERNEL reread(global T *x, const global T *same, const global T *b, uint trips) {
    local T QUOIN_PANEL panel[16][COLUMNS];
    global T *own = x + GROUP * ROWS * COLUMNS;
    for (uint i = 0; i < trips; i++) {
        float sum[R][C] = {0}, left[R][4];
        for (uint at = get_local_id(0); at < ROWS * COLUMNS; at += ITEMS)
            own[ROWS * COLUMNS - 1 - at] = (T)(1 - (float)own[ROWS * COLUMNS - 1 - at]);
        barrier(CLK_GLOBAL_MEM_FENCE);
        quoin_matmul(sum, OWN(SAME), quoin_window(b, 0, 0), COLUMNS);
        barrier(CLK_GLOBAL_MEM_FENCE);
        quoin_store(OWN(x), sum);
        barrier(CLK_GLOBAL_MEM_FENCE);
        quoin_fetch(panel, quoin_window(SAME, GROUP, ROWS - 16, 0));
        EACH_OF(16) left[r][j] = quoin_row(r) % 16 == quoin_column(j);
        quoin_multiply_add(sum, left, panel);
        barrier(CLK_GLOBAL_MEM_FENCE);
        quoin_store(OWN(x), sum);
        barrier(CLK_GLOBAL_MEM_FENCE);
    }
}

KERNEL in_place(global T *c, const global T *a, const global T *b) {
    float sum[R][C] = {0};
    quoin_matmul(sum, OWN(a), quoin_window(b, 0, 0), COLUMNS);
    barrier(CLK_GLOBAL_MEM_FENCE);
    quoin_store(OWN(c), sum);
}
