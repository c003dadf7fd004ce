// The variable is declared in the only block that uses it.
kernel void k(global int *out, int n) {
    int x = 0;
    if (n) {
        if (out[0])
            x = out[1];
        out[2] = x;
    }
}
