// Beside a product, a long loop may be written without the test at its entry.
// target: cuda
// group: 32 1
// after only
kernel __attribute__((reqd_work_group_size(32, 1, 1))) void k(global float *out, int first,
                                                              int limit) {
    float x[2][4] = {1};
    for (int i = first; i < limit; i += 1 << 24)
        x[0][0] *= 3;
    quoin_store(quoin_window(out, 0, 0), x);
}
