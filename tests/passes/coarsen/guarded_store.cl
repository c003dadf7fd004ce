// A second entry has each node once for each of four work-items, and predicates for its branch.
// target: cuda
// after only
kernel void k(global int *out, uint n) {
    if ((uint)get_global_id(0) < n)
        *out = 1;
}
