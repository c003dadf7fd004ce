// Operands that may need 64 bits are tested at run time.
// target: metal
// after only
kernel void k(global ulong *out, ulong a, ulong b) { out[0] = a / b; }
