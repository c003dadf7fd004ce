// Each factor is added to the header's zero, as in a remainder's own form.
// target: metal
// after only
kernel void k(global uint *out, ushort x, ulong wide) {
    uint q = x / 5;
    out[x - q * 5] = 1;
    out[wide - q * 7] = 2;
    out[x + q * -5] = 3;
}
