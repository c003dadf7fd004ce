/* Grids, local memory, barriers and sub-groups. */

kernel void ids(global uint *out) {
    size_t i = (get_global_id(2) * get_global_size(1) + get_global_id(1)) * get_global_size(0) +
               get_global_id(0);
    global uint *mine = out + 14 * i;
    for (uint axis = 0; axis < 3; axis++) {
        *mine++ = get_global_id(axis);
        *mine++ = get_local_id(axis);
        *mine++ = get_group_id(axis);
        *mine++ = get_num_groups(axis);
    }
    mine[0] = get_work_dim();
    mine[1] += 1;
}

/* An inclusive scan, with barriers in a loop in a helper. */
int scan(local int *cells, int value) {
    int lane = get_local_id(0), size = get_local_size(0);
    cells[lane] = value;
    for (int step = 1; step < size; step *= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        int before = lane >= step ? cells[lane - step] : 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        cells[lane] += before;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    return cells[lane];
}

kernel void barriers(global int *out, global const int *in, local int *first, local int *second) {
    local int rounds;
    int i = get_global_id(0), lane = get_local_id(0), size = get_local_size(0);
    int group = get_group_id(0);
    if (group == 3)
        return;
    int kept[3] = {in[i], i, lane};
    int value = scan(first, in[i]);
    if (lane == size - 1)
        rounds = group + 1;
    if (group & 1) {
        second[size - 1 - lane] = value;
        barrier(CLK_LOCAL_MEM_FENCE);
        value = second[lane];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    /* Every work-item leaves together, on a condition that comes from memory. */
    for (int round = 0;; round++) {
        if (round == rounds)
            break;
        out[i] = value;
        barrier(CLK_GLOBAL_MEM_FENCE);
        value = out[group * size + (lane + 1) % size] + 1;
        barrier(CLK_GLOBAL_MEM_FENCE);
    }
    out[i] = value + kept[lane % 3];
}

/* Rows of a group are shorter than a sub-group, and the edges are guarded. */
kernel __attribute__((reqd_work_group_size(12, 12, 1))) void
matmul(global float *c, global const float *a, global const float *b, int rows, int columns,
       int depth) {
    local float left[12][13], right[12][12];
    int x = get_local_id(0), y = get_local_id(1);
    int column = get_global_id(0), row = get_global_id(1);
    float sum = 0;
    for (int base = 0; base < depth; base += 12) {
        left[y][x] = row < rows && base + x < depth ? a[row * depth + base + x] : 0;
        right[y][x] = column < columns && base + y < depth ? b[(base + y) * columns + column] : 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int k = 0; k < 12; k++)
            sum += left[y][k] * right[k][x];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (row < rows && column < columns)
        c[row * columns + column] = sum;
}

#ifdef cl_khr_subgroups
kernel void sub_groups(global int *out, global const int *in) {
    int i = get_global_id(0), value = in[i];
    uint lane = get_sub_group_local_id(), size = get_sub_group_size();
    global int *mine = out + 16 * i;
    *mine++ = lane;
    *mine++ = size;
    *mine++ = get_sub_group_id();
    *mine++ = get_num_sub_groups();
    *mine++ = sub_group_reduce_add(value);
    *mine++ = sub_group_reduce_min(value);
    *mine++ = sub_group_reduce_max((float)value);
    *mine++ = sub_group_reduce_add((long)value * 0x10000000) / 0x10000000;
    *mine++ = sub_group_scan_inclusive_add(value);
    *mine++ = sub_group_scan_exclusive_add((float)value);
    *mine++ = sub_group_scan_inclusive_max(value);
    *mine++ = sub_group_broadcast(value, 3);
    *mine++ = sub_group_shuffle(value, (lane * 7 + 1) % size);
    *mine++ = sub_group_shuffle_xor(value, 5);
    *mine++ = sub_group_any(value > 90) + 2 * sub_group_all(value > -90);
    *mine = -1;
    if (lane % 3)
        *mine = sub_group_ballot(value > 0).x;
}
#endif
