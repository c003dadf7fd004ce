// A divisor of 0 is replaced, and a shift count is masked.
kernel void k(global uint *out, uint a, uint b) { *out = a / b << b; }
