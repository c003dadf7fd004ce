// A global id is divided in 32 bits, by an unsigned or a signed divisor. So are two extended ints.
// target: metal
// after only
kernel void k(global ulong *out, uint w, int h, int x) {
    out[0] = get_global_id(0) / w % h;
    out[1] = (long)x / h;
}
