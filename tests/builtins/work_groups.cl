/* Kernels for test_work_groups.c. The options define T, and W, a type that holds any T. */

size_t place(void) { return get_group_id(0) * ITEMS + get_local_linear_id(); }

#define THREE(f, at) \
    out[at] = f##_add(x), out[at + 1] = f##_min(x), out[at + 2] = f##_max(x)

/* Each call follows the last with no barrier between. */
kernel void everything(const global W *in, global W *results, uint chosen) {
    global W *out = results + place() * 14;
    T x = in[place()];
    THREE(work_group_reduce, 0);
    THREE(work_group_scan_inclusive, 3);
    THREE(work_group_scan_exclusive, 6);
    uint width = get_local_size(0), height = get_local_size(1), row = chosen / width;
    out[9] = work_group_broadcast(x, chosen);
    out[10] = work_group_broadcast(x, chosen % width, row % height);
    out[11] = work_group_broadcast(x, chosen % width, row % height, row / height);
    /* In the first group one work-item differs from the rest. In the others none does. */
    int vote = get_group_id(0) == 0 ? get_local_linear_id() == chosen : get_group_id(0) == 1;
    out[12] = work_group_any(vote * -256);
    out[13] = work_group_all(!vote * 2);
}
