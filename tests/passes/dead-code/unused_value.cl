// A load and a product that nothing needs are removed, and so are forwarded variables.
kernel void k(global int *out, global int *in) {
    int unused = *in * 3;
    *out = 1;
}
