// The condition proves the first read of the table in bounds. The second keeps a check.
constant int table[4] = {2, 3, 5, 7};
kernel void k(global int *out, uint n) {
    if (n < 4)
        *out = table[n] + table[n + 1];
}
