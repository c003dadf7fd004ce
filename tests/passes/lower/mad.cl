// A multiply-add is fused on a target where that is fast.
// target: cuda
kernel void k(global float *out, float a, float b) { *out = a * b + 1; }
