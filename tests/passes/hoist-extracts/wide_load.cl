// Each extract ends up directly after its load.
kernel void k(global int *out, global uchar8 *in) {
    uchar8 v = *in;
    barrier(CLK_GLOBAL_MEM_FENCE);
    *out = v.s0 + v.s7;
}
