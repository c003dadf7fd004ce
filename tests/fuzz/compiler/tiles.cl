kernel void k(global bfloat *a, global float *c, int n) {
    quoin_tile_c t[2] = {quoin_tile_fill(0)};
    for (int i = 0; i < n; i++)
        t[1] = quoin_tile_mad(quoin_tile_load_a(a, 16), quoin_tile_load_b(a + i, 16), t[1]);
    quoin_tile_store(c, quoin_stride(c, 0) + quoin_len(a), t[1]);
}
