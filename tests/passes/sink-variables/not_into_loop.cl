// The counter moves down past the store, but stays outside the loop that carries it.
kernel void k(global int *out, int n) {
    int i = 0;
    *out = 1;
    do
        i++;
    while (i < n);
}
