/* common.cl: ragged edges and group-wide reductions, for the kernels beside it. */

#define GROUP_ITEMS 256
#define SUB_GROUP_ITEMS 32
#define SUB_GROUPS (GROUP_ITEMS / SUB_GROUP_ITEMS)
#define KERNEL kernel __attribute__((reqd_work_group_size(GROUP_ITEMS, 1, 1)))

/* Elements i to i + 3. Those at or past the end read as filler. */
float4 load4(const global float *p, size_t i, size_t end, float filler) {
    if (i + 4 <= end)
        return vload4(0, p + i);
    return (float4)(i < end ? p[i] : filler, i + 1 < end ? p[i + 1] : filler,
                    i + 2 < end ? p[i + 2] : filler, filler);
}

void store4(global float *p, size_t i, size_t end, float4 v) {
    if (i + 4 <= end) {
        vstore4(v, 0, p + i);
    } else {
        if (i < end)
            p[i] = v.x;
        if (i + 1 < end)
            p[i + 1] = v.y;
        if (i + 2 < end)
            p[i + 2] = v.z;
    }
}

/* Where this work-item's four elements lie, when the group takes its turn-th run of them. */
size_t turn_start(size_t turn) {
    return (turn * GROUP_ITEMS + get_local_id(0)) * 4;
}

float sum4(float4 v) {
    return (v.x + v.y) + (v.z + v.w);
}

float max4(float4 v) {
    return fmax(fmax(v.x, v.y), fmax(v.z, v.w));
}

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
