// The product learns from its operands' loads that they hold bfloat: its immediate becomes 1.
// target: cuda
kernel void k(global float *c, global const bfloat *a, global const bfloat *b) {
    quoin_tile_c sum = quoin_tile_fill(0.0f);
    quoin_tile_store(c, 16, quoin_tile_mad(quoin_tile_load_a(a, 16), quoin_tile_load_b(b, 16), sum));
}
