// A group that provably stays whole gets no vote. The marks on its barrier and its result go.
// target: cuda
// group: 32 1
kernel void k(global int *out, uint rows) {
    if (get_global_id(1) >= rows)
        return;
    out[0] = work_group_reduce_add(1);
}
