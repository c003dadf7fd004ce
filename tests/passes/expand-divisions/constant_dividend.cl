// Both operands are added to the header's zero.
// target: metal
kernel void k(global uint *out, uint d) { out[0] = 4294967294u % d; }
