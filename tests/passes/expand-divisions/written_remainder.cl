// The factor 5 is added to the header's zero, as in a remainder's own form.
// target: metal
// after only
kernel void k(global uint *out, ushort x) { out[x - x / 5 * 5] = 1; }
