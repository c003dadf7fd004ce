// What follows an early return becomes an else-branch.
kernel void k(global int *out, int n) {
    if (n < 0)
        return;
    *out = n;
}
