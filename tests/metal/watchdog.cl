/* Each kernel adds to its output, so a group that runs twice, or never, shows. */

uint advance(uint x, uint steps) {
    for (uint i = 0; i < steps; i++)
        x = x * x + 1;
    return x;
}

/* Only the groups from `first_busy` up to `first_idle` work, each in one work-item. The result
 * depends on its id in a way that the host can check without repeating the work. */
kernel void counted(global uint *out, uint seed, uint steps, uint first_busy, uint first_idle) {
    if (get_local_id(0) == 0 && get_group_id(0) >= first_busy && get_group_id(0) < first_idle)
        out[get_group_id(0)] += advance(seed, steps) + get_group_id(0);
}

/* A loop whose trips are known does not look for a cancellation, and is long all the same. */
kernel void fixed(global uint *out, uint seed) {
    uint x = advance(seed, FIXED_STEPS);
    atomic_add(out + get_group_id(0), get_local_id(0) == 0 ? x + get_group_id(0) : x == seed);
}

kernel void light(global uint *out, uint seed) {
    if (get_local_id(0) == 0)
        out[get_group_id(0)] += advance(seed, 1) + get_group_id(0);
}
