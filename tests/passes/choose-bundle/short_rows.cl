// The rows of the group are too short for a register, so a bundle spans several.
// group: 2 8
// after only
kernel void k(global int *out) { out[get_local_id(1)] = 0; }
