// Four bytes are loaded as one word, and cut out of it.
kernel void k(global int *out, global uchar4 *in) {
    uchar4 v = *in;
    *out = v.y + v.w;
}
