// A branch that only assigns cheap values becomes a select.
kernel void k(global int *out, int n) {
    int x = 1;
    if (n > 0)
        x = n + 2;
    *out = x;
}
