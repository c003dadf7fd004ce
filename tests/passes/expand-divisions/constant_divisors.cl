// No division is left. The range of x >> 16 lets it use the low half of a product.
// target: metal
kernel void k(global uint *out, uint x, int y) {
    out[0] = x / 65536 % 6;
    out[1] = x / 7;
    out[2] = y / -3 + y % 8;
}
