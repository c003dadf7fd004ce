// A short loop, a counted one that data may end early, and one that only data ends.
// after only
kernel void k(global int *a, int n) {
    for (int s = 32; s > 0; s >>= 1)
        barrier(CLK_GLOBAL_MEM_FENCE);
    int i = 0;
    while (i < n) {
        if (a[i] == 7)
            break;
        i++;
    }
    while (a[i])
        i++;
    a[0] = i;
}
