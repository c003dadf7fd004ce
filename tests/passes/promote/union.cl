// A float that is also read as two shorts becomes two 16-bit pieces.
kernel void k(global int *out, float x) {
    union { float f; ushort halves[2]; } u;
    u.f = x;
    *out = u.halves[1];
}
