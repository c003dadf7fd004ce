/* work_groups.cl: OpenCL C 2.0's reductions, scans, votes and broadcasts over a work-group.
 *
 * A group is cut into at most 32 runs of consecutive work-items. A run is a sub-group, where the
 * device has them. Each run leaves its total in a slot of local memory, and after a barrier every
 * work-item combines the slots that it needs. The order depends on the group's size alone, so
 * results repeat exactly.
 *
 * There are two sets of slots, which calls use in turn. A work-item may still be reading one set
 * while another writes the second, but nothing writes the first again until all have reached the
 * next call's barrier. So with sub-groups a call needs just one barrier.
 */

local ulong __work_group_slots[2][32];

/* A barrier that fails the launch unless the whole group reaches it. */
void __meet(void) { __quoin_barrier(CLK_LOCAL_MEM_FENCE, 0u); }

/* The caller writes these, passes a barrier, and from then on only reads them. */
local void *__next_slots(void) { return __work_group_slots[__quoin_alternate() & 1]; }

/* No device has groups of over 1,024. The limits here and below show the passes that loops are
 * short and indices in bounds, even before the group's size is known. */
uint __run_length(void) {
    if (__has_sub_groups)
        return __sub_group_size;
    return clamp((__group_items() + 31) / 32, 1u, 32u);
}

uint __run_count(void) { return min((__group_items() - 1) / __run_length() + 1, 32u); }

uint __run_id(void) {
    if (__has_sub_groups)
        return __quoin_sub_group_id() & 31;
    return (uint)get_local_linear_id() / __run_length() & 31;
}

uint __id_in_run(void) {
    if (__has_sub_groups)
        return __quoin_lane();
    return (uint)get_local_linear_id() % __run_length();
}

__for(F: add min max, T: int uint long ulong float double) __lanewise
T __combine_$F(T a, T b) {
    if (F == 0)
        return a + b;
    if (__is_float(T))
        return F == 1 ? fmin(a, b) : fmax(a, b);
    return F == 1 ? min(a, b) : max(a, b);
}

/* Without sub-groups, a run's work-items take turns at its slot. Gives what the slot held before,
 * which means nothing in a run's first work-item. */
__for(F: add min max, T: int uint long ulong float double)
T __fill_slots_$F(local T *slots, T x) {
    T before = x;
    if (__id_in_run() == 0)
        slots[__run_id()] = x;
    __meet();
#pragma nounroll
    for (uint turn = 1; turn < __run_length(); turn++) {
        if (__id_in_run() == turn) {
            before = slots[__run_id()];
            slots[__run_id()] = __combine_$F(before, x);
        }
        __meet();
    }
    return before;
}

/* Combines the first `count` slots. The result means nothing if that is 0. Many slots are worth a
 * second reduction, if every sub-group has a lane for each. A lane that has no slot adds -0, which
 * changes no sum, or else repeats the first slot. */
__for(F: add min max, T: int uint long ulong float double)
T __combine_slots_$F(const local T *slots, uint count) {
    if (__has_sub_groups) {
        if (__run_count() > 8 && __group_items() % __sub_group_size == 0) {
            uint lane = __quoin_lane();
            T slot = slots[lane < __run_count() ? lane & 31 : 0];
            return __reduce_$F(lane < count ? slot : F == 0 ? -(T)0 : slots[0]);
        }
    }
    T total = slots[0];
#pragma unroll
    for (uint i = 1; i < __run_count(); i++) {
        T more = __combine_$F(total, slots[i & 31]);
        total = i < count ? more : total;
    }
    return total;
}

/* ---- Reductions and votes ---- */

/* Combines all the slots. Four or eight go as a tree, which is shorter than a chain. */
__for(F: add min max, T: int uint long ulong float double)
T __combine_all_slots_$F(const local T *slots) {
    if (__run_count() != 4 && __run_count() != 8)
        return __combine_slots_$F(slots, __run_count());
    $T4 v = vload4(0, slots);
    if (__run_count() == 8)
        v = __combine_$F(v, vload4(1, slots));
    return __combine_$F(__combine_$F(v.x, v.y), __combine_$F(v.z, v.w));
}

/* Each lane passes its sub-group's total. */
__for(F: add min max, T: int uint long ulong float double) __needs(sub_groups)
T __combine_sub_groups_$F(T total) {
    local T *slots = __next_slots();
    if (__run_count() > 1 && __quoin_lane() == 0)
        slots[__run_id()] = total;
    __meet();
    return __quoin_uniform(__run_count() > 1 ? __combine_all_slots_$F(slots) : total);
}

__for(F: add min max, T: int uint long ulong float double) __yields
T work_group_reduce_$F(T x) {
    if (__has_sub_groups)
        return __combine_sub_groups_$F(__reduce_$F(x));
    local T *slots = __next_slots();
    __fill_slots_$F(slots, x);
    return __combine_all_slots_$F(slots);
}

__yields
int work_group_any(int x) {
    if (__has_sub_groups)
        return __combine_sub_groups_max(sub_group_any(x));
    return work_group_reduce_max((int)(x != 0));
}

__yields
int work_group_all(int x) { return !work_group_any(x == 0); }

/* ---- Scans ---- */

__for(K: inclusive exclusive, F: add min max, T: int uint long ulong float double) __yields
T work_group_scan_$K_$F(T x) {
    local T *slots = __next_slots();
    T before, through; /* within the run: without this work-item, and with it */
    if (__has_sub_groups) {
        through = __scan_$F(x);
        before = F == 0 && !__is_float(T) ? through - x : sub_group_shuffle_up(through, 1u);
        if (__quoin_lane() == get_sub_group_size() - 1)
            slots[__run_id()] = through;
        __meet();
    } else {
        before = __fill_slots_$F(slots, x);
        through = __id_in_run() > 0 ? __combine_$F(before, x) : x;
    }

    T earlier = __combine_slots_$F(slots, __run_id());
    if (K == 0)
        return __run_id() > 0 ? __combine_$F(earlier, through) : through;
    T identity = 0;
    if (F > 0 && __is_float(T))
        identity = F == 1 ? INFINITY : -INFINITY;
    else if (F > 0)
        identity = F == 1 ? __max_of(T) : __min_of(T);
    T first = __run_id() > 0 ? earlier : identity;
    T later = __run_id() > 0 ? __combine_$F(earlier, before) : before;
    return __id_in_run() > 0 ? later : first;
}

__for(K: reduce scan_inclusive scan_exclusive, F: add min max, T: half bfloat) __yields
T work_group_$K_$F(T x) { return work_group_$K_$F((float)x); }

/* ---- Broadcasts ---- */

__for(T: int uint long ulong floats) __yields
T work_group_broadcast(T x, size_t local_id) {
    bool local_id_is_in_the_group = local_id < __group_items();
    assert(local_id_is_in_the_group);
    local T *slots = __next_slots();
    if ((uint)get_local_linear_id() == (uint)local_id)
        slots[0] = x;
    __quoin_barrier(CLK_LOCAL_MEM_FENCE, (uint)local_id);
    return slots[0];
}

__for(T: int uint long ulong floats) __yields
T work_group_broadcast(T x, size_t id_x, size_t id_y) {
    return work_group_broadcast(x, id_x, id_y, 0ul);
}

__for(T: int uint long ulong floats) __yields
T work_group_broadcast(T x, size_t id_x, size_t id_y, size_t id_z) {
    size_t width = __quoin_group_size(0), height = __quoin_group_size(1);
    bool is_inside = id_x < width & id_y < height & id_z < __quoin_group_size(2);
    return work_group_broadcast(x, is_inside ? (id_z * height + id_y) * width + id_x : ULONG_MAX);
}
