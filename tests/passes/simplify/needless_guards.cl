// The guards that lowering added fold away where intervals show that they are not needed.
kernel void k(global uint *out, uint a, uint b) { *out = a / ((b & 7) + 1) << (b & 3); }
