/* Kernels that would never end if their fault did not stop them. `haystack` holds only zeros. */

kernel void search(global int *out, global const int *haystack) {
    ulong i = 0;
    while (haystack[i] != 1)
        i++;
    out[get_global_id(0)] = i;
}

kernel void search_apart(global int *out, global const int *haystack) {
    uint id = get_global_id(0), i = id;
    while (id % 3 == 1 && haystack[i] != 1)
        i += id;
    out[id] = i;
}

kernel void search_in_rows(global int *out, global const int *haystack) {
    int found = 0;
    for (uint row = 0; !found; row++)
        for (uint column = 0; column < 40; column++)
            found |= haystack[40 * row + column];
    out[get_global_id(0)] = found;
}

/* Only the last work-item of a group reads, and the others wait for it. */
kernel void search_with_barriers(global int *out, global const int *haystack) {
    local int found;
    for (uint i = 0;; i++) {
        if (get_local_id(0) == get_local_size(0) - 1)
            found = haystack[i];
        barrier(CLK_LOCAL_MEM_FENCE);
        if (found)
            break;
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    out[get_global_id(0)] = found;
}

#ifdef cl_khr_subgroups
kernel void search_by_sub_group(global int *out, global const int *haystack) {
    uint i = 0;
    while (!sub_group_any(get_sub_group_local_id() == 5 && haystack[i]))
        i++;
    out[get_global_id(0)] = i;
}
#endif

/* The fault comes before the loop, which then touches no memory. */
kernel void count_by_zero(global int *out, global const int *haystack) {
    uint step = haystack[1000 + get_global_id(0)], hash = 1;
    for (uint i = 0; i < 10; i += step)
        hash = hash * 31 + i;
    out[get_global_id(0)] = hash;
}

kernel void search_with_assertion(global int *out, global const int *haystack) {
    uint i = 0;
    for (; haystack[i % 8] != 1; i++)
        assert(i < 8);
    out[get_global_id(0)] = i;
}

/* The first work-item fails to raise the flag that another sub-group waits for. */
kernel void wait_for_flag(volatile global int *flag, global const int *haystack) {
    if (get_global_id(0) == 0)
        atomic_xchg(flag, haystack[1000]);
    if (get_global_id(0) >= 32)
        while (!atomic_or(flag, 0)) {
        }
}

/* Counts to `far`, past the end of the haystack, and then ends by itself. */
kernel void count_zeros(global int *out, global const int *haystack, int far) {
    int i = 0;
    while (i < far && haystack[i] == 0)
        i++;
    out[get_global_id(0)] = i;
}

/* One work-item faults, in the way that `form` chooses. */
kernel void culprit(global int *out, ulong x, ulong y, ulong z, int form) {
    bool is_it = get_global_id(0) == x && get_global_id(1) == y && get_global_id(2) == z;
    int far = 1 << 20, column = get_global_id(0) - get_global_offset(0);
#ifdef BARRIER
    barrier(CLK_GLOBAL_MEM_FENCE);
#endif
    if (form == 0)
        assert(!is_it);
    else if (form == 1 && is_it)
        out[far] = 1;
    else if (form == 2 && is_it)
        out[far + column] = 1;
    else if (form == 3 && out[is_it ? far : 0])
        out[1] = 1;
    else if (form == 4)
        atomic_inc(&out[is_it ? far : 1]);
}
