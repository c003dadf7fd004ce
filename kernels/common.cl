/* common.cl: partial vectors and group-wide reductions, for the kernels beside it. */

#define GROUP_ITEMS 256
#define SUB_GROUP_ITEMS 32
#define SUB_GROUPS (GROUP_ITEMS / SUB_GROUP_ITEMS)
#define KERNEL kernel __attribute__((reqd_work_group_size(GROUP_ITEMS, 1, 1)))

/* The kernels work on four floats at a time. Built with -D WIDE, they move them in one access,
 * which needs buffers aligned to 16 bytes, lengths that are multiples of 4, and indices that fit
 * in 31 bits. */
#ifdef WIDE
typedef float4 floats;
typedef uint index;

/* Elements i to i + 3. Those at or past the end read as filler. */
float4 load4(const global floats *p, index i, index end, float filler) {
    return i < end ? p[i / 4] : (float4)filler;
}

void store4(global floats *p, index i, index end, float4 v) {
    if (i < end)
        p[i / 4] = v;
}
#else
typedef float floats;
typedef size_t index;

float4 load4(const global floats *p, index i, index end, float filler) {
    return (float4)(i < end ? p[i] : filler, i + 1 < end ? p[i + 1] : filler,
                    i + 2 < end ? p[i + 2] : filler, i + 3 < end ? p[i + 3] : filler);
}

void store4(global floats *p, index i, index end, float4 v) {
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
float4 load_matrix4(const global floats *p, uint rows, uint columns, index row, index column) {
    index start = row * columns;
    return load4(p, start + column, min(start + columns, (index)rows * columns), 0);
}

void store_matrix4(global floats *p, uint rows, uint columns, index row, index column, float4 v) {
    index start = row * columns;
    store4(p, start + column, min(start + columns, (index)rows * columns), v);
}

/* The index of this work-item's four elements. A group covers 1,024 elements in each turn. */
index turn_start(index turn) {
    return (turn * GROUP_ITEMS + get_local_id(0)) * 4;
}

float sum4(float4 v) {
    return (v.x + v.y) + (v.z + v.w);
}

float max4(float4 v) {
    return fmax(fmax(v.x, v.y), fmax(v.z, v.w));
}

#ifdef cl_khr_subgroups

/* Every work-item gets the result. Each call needs its own SUB_GROUPS floats. */
float group_sum(float value, local float *parts) {
    value = sub_group_reduce_add(value);
    if (get_sub_group_local_id() == 0)
        parts[get_sub_group_id()] = value;
    barrier(CLK_LOCAL_MEM_FENCE);
    return sum4(vload4(0, parts) + vload4(1, parts));
}

float group_max(float value, local float *parts) {
    value = sub_group_reduce_max(value);
    if (get_sub_group_local_id() == 0)
        parts[get_sub_group_id()] = value;
    barrier(CLK_LOCAL_MEM_FENCE);
    return max4(fmax(vload4(0, parts), vload4(1, parts)));
}

#endif
