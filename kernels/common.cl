/* common.cl: partial vectors and group-wide reductions, for the kernels beside it. */
#include "ops/fours.cl"

#define GROUP_ITEMS 256
#define SUB_GROUP_ITEMS 32
#define SUB_GROUPS (GROUP_ITEMS / SUB_GROUP_ITEMS)
#define KERNEL kernel __attribute__((reqd_work_group_size(GROUP_ITEMS, 1, 1)))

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

/* Every work-item gets the result. Each is also a barrier. */
float group_sum(float value, local float *parts) {
    return work_group_reduce_add(value);
}

float group_max(float value, local float *parts) {
    return work_group_reduce_max(value);
}
