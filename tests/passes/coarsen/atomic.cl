// A kernel with an atomic is not coarsened.
// target: cuda
// after only
kernel void k(global int *out) { atomic_inc(out); }
