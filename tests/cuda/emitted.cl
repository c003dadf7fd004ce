/* Kernels that exercise code paths that only the GPU emitters have. */

/* Indices that a 32-bit check could wrap back inside. */
kernel void far_index(global int *out, global const int *in, uint index, int form) {
    if (form == 0)
        *out = (in + 3)[index];
    else if (form == 1)
        *out = (in + 3)[(int)index];
    else if (form == 2)
        *out = (in - 3)[index];
    else if (form == 3)
        *out = (in - 3)[(int)index];
    else
        *out = ((global const uchar *)in - 3)[(int)index];
}

/* Vectors at every alignment. */
kernel void shifted_vectors(global uchar *out, global const uchar *in, uint shift) {
    vstore16(vload16(0, in + shift), 0, out + 15 - shift);
    vstore8(vload8(0, (global const ushort *)in + shift), 0, (global ushort *)out + 31 - shift);
    vstore3(vload3(0, (global const uint *)in + shift), 0, (global uint *)out + 47 - shift);
    vstore4(vload4(0, (global const ulong *)in + shift), 0, (global ulong *)out + 47 - shift);
}

#ifdef cl_khr_subgroups
/* Lanes leave a loop at different times and depths, while those that stay keep working together. */
kernel void early_exits(global uint *out) {
    uint id = get_global_id(0), total = 0;
    for (uint round = 0; round < 6; round++) {
        if (id % 2 == 0) {
            if (id % 7 == round)
                break;
            total += sub_group_reduce_add(id);
        } else if (id % 5 == round) {
            continue;
        }
        total += sub_group_scan_inclusive_add(round + 1);
    }
    out[id] = total + sub_group_reduce_max(id);
}
#endif

#ifdef __QUOIN_TILES__
/* c = a b + c, with all three stored transposed, from global and from local memory. */
kernel __attribute__((reqd_work_group_size(32, 1, 1))) void
flipped_tiles(global float *c, global const float *values, global half *scratch, uint stride) {
    local half near[2 * 16 * 24];
    for (uint i = get_local_id(0); i < 2 * 16 * stride; i += 32)
        scratch[i] = near[i] = values[i];
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    quoin_tile_c sum = quoin_tile_load_c_transposed(c, stride);
    sum = quoin_tile_mad(quoin_tile_load_a_transposed(near, stride),
                         quoin_tile_load_b_transposed(near + 16 * stride, stride), sum);
    sum = quoin_tile_mad(quoin_tile_load_a_transposed(scratch, stride),
                         quoin_tile_load_b_transposed(scratch + 16 * stride, stride), sum);
    quoin_tile_store_transposed(c, stride, sum);
}
#endif

/* Short enough for CUDA to run several groups in one block. */
kernel void short_branches(global int *out, global const int *in, int shift) {
    int x = get_global_id(0), i = get_global_id(1) * get_global_size(0) + x, value = 7;
    if (x % 3 == 0)
        return;
    if (x % 2 == 0)
        value = in[x + shift];
    else if (x > 40)
        value = get_group_id(0) * 100 + get_num_groups(0);
    out[i] += value;
}

/* Changes the counts that launched it. */
kernel void count_groups(global uint *counts) {
    if (get_local_id(0) == 0) {
        counts[0] = 0;
        atomic_inc(&counts[3]);
    }
}

kernel void step_up(global uint *y, global const uint *x, uint add) {
    size_t i = get_global_id(0);
    y[i] = x[(i + 300) % quoin_len(x)] * 3 + add;
}

kernel void step_down(global uint *y, global const uint *x, uint add) {
    size_t i = get_global_id(0);
    y[i] = x[(i + 300) % quoin_len(x)] * 5 - add;
}

/* Each loop's bound names a load that repeats an earlier one. */
kernel void bounds_read_twice(global int *out, global const int *limits, global const int *steps,
                              global const int *firsts) {
    int i = get_global_id(0), hash = 0;
    out[i] = limits[i] + steps[i] + firsts[i];
    int limit = limits[i], step = steps[i], first = firsts[i];
    for (int j = 0; j < limit; j += step)
        hash = hash * 31 + j;
    for (int j = 0; j < limit; j++)
        for (int k = first; k < limit; k++)
            hash = hash * 31 + k;
    out[i] += hash;
}

/* In each loop, the distance to the limit, a few steps, or a step back may not fit in an int.
 * `nine` is 9, so the tests of it are exits that the compiler can hoist. */
#define TRIP count = count * 3 + (count >> 5 ^ (uint)i)
kernel void far_limits(global uint *out, int first, int limit, int nine, int top, int bottom) {
    uint count = 1;
    int i = first;
    do
        TRIP;
    while ((i += 3) < limit);
    out[0] = count;

    count = 1;
    i = first;
    do {
        if (nine == 1)
            break;
        TRIP;
    } while ((i += 3) < limit);
    out[1] = count;

    count = 1;
    for (i = limit; i < first / 2; i += 1 << 24)
        TRIP;
    out[2] = count;

    count = 1;
    for (i = limit; i < first / 2 && nine != 1; i += 1 << 24)
        TRIP;
    out[3] = count;

    count = 1;
    if (nine == 9)
        for (i = limit; i < first / 2; i += nine << 20)
            TRIP;
    out[4] = count;

    count = 1;
    for (i = first; i < limit && nine != 1; i += 1 << 30)
        TRIP;
    out[5] = count;

    count = 1;
    if (nine == 9)
        for (i = top; TRIP, i > bottom; i -= (nine & 3) + 1) {
        }
    out[6] = count;
}
