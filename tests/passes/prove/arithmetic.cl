// CUDA learns which sums never wrap, and a 64-bit index needs no confining.
// proved
// target: cuda
kernel void k(global float *y, global const float *x, uint n, ulong stride) {
    uint i = get_global_id(0);
    y[i * stride] = x[i * n + 3];
}
