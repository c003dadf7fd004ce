// Work-items could read different rows from memory that the kernel writes, so the first passes its
// value on.
// target: cuda
// group: 32 1
// after only
kernel __attribute__((reqd_work_group_size(32, 1, 1))) void
k(const global half *a, global int *row) {
    local half QUOIN_PANEL panel[16][64];
    quoin_fetch(panel, quoin_window(a, row[0], 0));
    row[1] = 0;
}
