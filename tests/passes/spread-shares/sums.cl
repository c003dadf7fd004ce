// A product takes a share's elements as values, and gives new ones, in place of its address.
// target: cuda
// group: 32 1
kernel __attribute__((reqd_work_group_size(32, 1, 1))) void k(const global half *a) {
    float sum[2][4];
    sum[0][0] = 1;
    quoin_matmul(sum, quoin_window(a, 0, 0), quoin_window(a, 0, 0), 16);
}
