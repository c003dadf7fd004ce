enum { FIELDS = 12 };

/* Adds to its output, so a group that runs twice shows. The loop makes it fear a watchdog. */
kernel void describe(global uint *out, uint axes) {
    size_t at = 0;
    for (int axis = 2; axis >= 0; axis--)
        at = at * get_global_size(axis) + get_global_id(axis) - get_global_offset(axis);
    for (uint axis = 0; axis < axes; axis++) {
        global uint *fields = out + at * FIELDS + 4 * axis;
        fields[0] += get_global_id(axis);
        fields[1] += get_group_id(axis);
        fields[2] += get_num_groups(axis);
        fields[3] += get_global_size(axis);
    }
}

kernel void mark_groups(global uint *out, uint bad_group) {
    uint group = get_group_id(0) +
                 get_num_groups(0) * (get_group_id(1) + get_num_groups(1) * get_group_id(2));
    assert(group != bad_group);
    out[group] += group + get_num_groups(1) + get_num_groups(2);
}

kernel void announce(void) {
    printf("%u,", (uint)get_group_id(1));
}

/* Its guard lets even an indirect launch be proved in bounds. */
kernel void add_within(global uint *out, global const uint *in, uint n) {
    size_t i = get_global_id(0);
    if (i < n)
        out[i] += in[i];
}
