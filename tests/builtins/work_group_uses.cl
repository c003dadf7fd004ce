/* More kernels for test_work_groups.c. */

uint share_of_total(uint x) { return work_group_scan_exclusive_add(x) ^ work_group_reduce_add(x); }

/* The data decide how many trips there are, and how many calls each makes. Types of two sizes pass
 * through the same memory. */
kernel void rounds(global uint *values, global uint *trips) {
    uint x = values[get_global_id(0)], count = 0;
    while (work_group_any(x % 128 == 0) && count < 20) {
        x = share_of_total(x) + count;
        if (work_group_broadcast(x, count) & 1)
            x += work_group_reduce_max((ulong)x << 20) >> 24;
        count++;
    }
    values[get_global_id(0)] = x;
    trips[get_group_id(0)] = count;
}

kernel void floats(const global float *in, global float4 *out) {
    float x = in[get_global_id(0)];
    out[get_global_id(0)] = (float4)(work_group_reduce_add(x), work_group_scan_inclusive_add(x),
                                     work_group_reduce_min(x), work_group_scan_inclusive_max(x));
}

kernel void chosen(global int *out, ulong x, ulong y) {
    out[get_local_linear_id()] = work_group_broadcast((int)get_local_linear_id(), x, y);
}

/* Each of these splits the group before a call if its argument lies inside the group. */
kernel void split(global uint *out, uint returns, uint branches, uint skips, uint breaks,
                  uint nested, uint sources, uint wanted) {
    uint id = get_local_id(0), sum = 0;
    if (id >= returns)
        return;
    sum += work_group_reduce_add(1u);
    if (id < branches)
        sum += work_group_scan_inclusive_max(1u);
    else
        sum += work_group_scan_inclusive_min(1u);
    for (uint i = 0; i < wanted; i++) {
        if (id >= skips && i == 1)
            continue;
        sum += work_group_any(1);
        if (id >= breaks)
            break;
    }
    /* The group splits here in any case, but that alone is no fault. */
    if (id % 2) {
        if (id >= nested)
            return;
        if (wanted > 1000)
            sum += work_group_reduce_add(1u);
    }
    out[get_global_id(0)] = sum + work_group_broadcast(id, 5 + (id >= sources));
}
