// The call is inlined, its constant condition is decided, and the store gets its root.
int pick(int x, int wants_double) {
    if (wants_double)
        return 2 * x;
    return x;
}
kernel void k(global int *out, int n) { *out = pick(n, 1); }
