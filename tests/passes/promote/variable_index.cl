// An array with an index that is not constant stays in memory.
// after only
kernel void k(global int *out, int n) {
    int a[4];
    a[0] = 7;
    *out = a[n];
}
