kernel __attribute__((reqd_work_group_size(128, 1, 1))) void
mixed(global float *y, const global half *a, read_only image2d_t gains, sampler_t sampler) {
    float sum[2][16] = {0};
    quoin_matmul(sum, quoin_window(a, 0, 0), quoin_window(a, 0, 0), 64);
    sum[0][0] *= read_imagef(gains, sampler, (float2)(1, 1)).x;
    quoin_store(quoin_window(y, 0, 0), sum);
}
