// A pointer variable becomes a tag, which stays constant, and an offset.
kernel void k(global int *p) {
    while (*p)
        p++;
}
