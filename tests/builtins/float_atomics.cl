/* Kernels for test_float_atomics.c. The options define T, which is float or double. */

/* Each work-item has four cells to itself, which hold the same value. */
kernel void pairs(global T *cells, const global T *operands, global T *old) {
    local T own[2][16];
    size_t i = get_global_id(0), l = get_local_id(0);
    T x = operands[i];
    own[0][l] = cells[4 * i + 2];
    own[1][l] = cells[4 * i + 3];
    barrier(CLK_LOCAL_MEM_FENCE);
    old[4 * i] = atomic_min(&cells[4 * i], x);
    old[4 * i + 1] = atom_max(&cells[4 * i + 1], x);
    old[4 * i + 2] = atom_min(&own[0][l], x);
    old[4 * i + 3] = atomic_max(&own[1][l], x);
    barrier(CLK_LOCAL_MEM_FENCE);
    cells[4 * i + 2] = own[0][l];
    cells[4 * i + 3] = own[1][l];
}

/* All work-items meet at cell 0, and a third of them at each of the next three. The result of the
 * other calls is not used. Cell 5 gets the least value by way of local memory. */
kernel void contend(global T *cells, const global T *operands, global T *old) {
    local T least;
    size_t i = get_global_id(0);
    T x = operands[i];
    if (get_local_id(0) == 0)
        least = -NAN;
    barrier(CLK_LOCAL_MEM_FENCE);
    old[i] = atomic_max(cells, x);
    atomic_min(&cells[1 + i % 3], x);
    if (x < 0)
        atomic_max(&cells[4], x);
    atomic_min(&least, x);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_local_id(0) == 0)
        atomic_min(&cells[5], least);
}

/* Work-item i brings (i + 1) * step. Every value that is exchanged ends in cell 3 or cell 4. */
kernel void sums(global T *cells, global T *old, T step) {
    local T own[3];
    size_t i = get_global_id(0);
    T x = (i + 1) * step;
    if (get_local_id(0) < 3)
        own[get_local_id(0)] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    old[i] = atomic_add(&cells[0], step);
    atom_sub(&cells[1], x);
    atom_add(&own[0], 3 * x);
    atomic_sub(&own[1], x);
    atomic_add(&cells[4], atomic_xchg(&cells[3], x) + atom_xchg(&own[2], x));
    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_local_id(0) == 0) {
        atomic_add(&cells[2], own[0] + own[1]);
        atomic_add(&cells[4], own[2]);
    }
}
