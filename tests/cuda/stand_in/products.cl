/* The stand-in runs none of these. It only shows what they are given. */
#ifndef COLUMNS
#define COLUMNS 64
#endif
#define GROUP __attribute__((reqd_work_group_size(128, 1, 1)))

kernel GROUP void product(global half *c, const global half *a, const global half *b) {
    float sum[2][COLUMNS / 4] = {0};
    quoin_matmul(sum, quoin_window(a, get_group_id(1), 0, 0), quoin_window(b, 0, 0), 256);
    quoin_store(quoin_window(c, 0, 0), sum);
}

/* Only a variant knows whether this writes a. */
kernel GROUP void may_write(global half *c, global half *a, const global half *b) {
    float sum[2][COLUMNS / 4] = {0};
    quoin_matmul(sum, quoin_window(a, 0, 0), quoin_window(b, 0, 0), 256);
    quoin_store(quoin_window(c, 0, 0), sum);
    if (get_global_offset(0))
        a[0] = 0;
}

/* Only the description unrolls the outer loop, and so sees that a is never read. A variant knows
 * the group's size, and spends its allowance on the inner one. */
kernel void may_read(global half *c, const global half *a, const global half *b) {
    quoin_group_prefetch(a, 64);
#pragma unroll
    for (int k = 0; k < 64; k++) {
        if (k * k == 2)
            c[1] = a[0];
#pragma unroll
        for (int i = 0; i < get_local_size(0); i++)
            c[i] = c[i] * b[k] + b[i];
    }
}
