// A sub-group operation needs bundles of 32.
// after only
kernel void k(global int *out, int x) { *out = sub_group_reduce_add(x); }
