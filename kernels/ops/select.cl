/* select.cl: keeps the elements whose flags are set. Each sub-group has a stretch of TURNS * 32.
 * One launch counts each stretch's flags, a scan turns the counts into places, and a last launch
 * moves the elements.
 *
 *   T, FLAG, COUNT  the types of the elements, the flags and the count */
#include "base.cl"

uint place_of(uint turn) {
    return ((uint)get_global_id(0) / LANES * TURNS + turn) * LANES + (uint)get_local_id(0) % LANES;
}

OP_KERNEL void count_flags(global uint *counts, const global FLAG *flags, uint n) {
    uint count = 0;
    EACH(t, TURNS) if (place_of(t) < n) count += flags[place_of(t)] != 0;
    count = sub_group_reduce_add(count);
    if (get_local_id(0) % LANES == 0)
        counts[get_global_id(0) / LANES] = count;
}

OP_KERNEL void move_flagged(global T *y, global COUNT *count, const global T *x,
                            const global FLAG *flags, const global uint *starts, uint n,
                            uint length_of_y) {
    FLAG flag[TURNS] = {};
    T loaded[TURNS] = {};
    EACH(t, TURNS) if (place_of(t) < n) {
        flag[t] = flags[place_of(t)];
        loaded[t] = x[place_of(t)];
    }
    uint selected = starts[get_global_id(0) / LANES];
    uint earlier_lanes = (1u << get_local_id(0) % LANES) - 1;
    EACH(t, TURNS) {
        uint set = sub_group_ballot(flag[t] != 0).x, to = selected + popcount(set & earlier_lanes);
        if (flag[t] && to < length_of_y)
            y[to] = loaded[t];
        selected += popcount(set);
    }
    if (get_global_id(0) == get_global_size(0) - 1) {
        assert(selected <= length_of_y);
        *count = selected;
    }
}
