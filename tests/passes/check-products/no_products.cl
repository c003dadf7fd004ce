// The mark on a work-group reduction's result is removed from every kernel.
// target: cuda
// group: 32 1
kernel void k(global int *out) { out[0] = work_group_reduce_add(1); }
