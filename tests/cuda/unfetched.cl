/* A product with no window at all. */
kernel __attribute__((reqd_work_group_size(128, 1, 1))) void unfetched(global float *out) {
    local half QUOIN_PANEL panel[64][64];
    float x[2][16];
    quoin_multiply(x, panel, panel);
    out[get_local_id(0)] = x[0][0];
}
