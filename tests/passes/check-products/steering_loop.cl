// A loop that finds a window's position gets a barrier, so that the group leaves it together.
// target: cuda
// group: 32 1
// after only
kernel __attribute__((reqd_work_group_size(32, 1, 1))) void k(const global half *a, uint n) {
    local half QUOIN_PANEL panel[16][64];
    uint row = 1;
    while (row < n)
        row *= 3;
    quoin_fetch(panel, quoin_window(a, row, 0));
}
