// The group votes before it may split, and the barrier becomes a fault if it has.
// target: cuda
// group: 32 1
// after only
kernel void k(global int *out, uint n) {
    if (get_local_id(0) >= n)
        return;
    out[0] = work_group_reduce_add(1);
}
