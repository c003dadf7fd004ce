// The variable holds a distance that all lanes share, and the loop's test no longer needs the start.
kernel void k(global int *data, int n) {
    global int *p = data + (int)get_global_id(0) * n, *end = p + n;
    for (; p < end; p++)
        *p = 1;
}
