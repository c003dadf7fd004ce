// A pointer that a loop moves by a 64-bit step is confined. One with a 32-bit step is not.
kernel void long_steps(global int *p, global int *q, int n, int near, long far) {
    for (int i = 0; i < n; i++, p += near, q += far)
        *p = *q;
}
