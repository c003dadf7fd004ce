// Only the first loop may still be unrolled.
// target: cuda
// after only
kernel void k(global uint *out, int first, int limit) {
    uint h = 1;
    for (int i = first; i < limit; i += 3)
        h *= 3;
    for (int i = first; i < limit; i += 1 << 24)
        h *= 5;
    do
        h *= 7;
    while ((first += 3) < limit);
    *out = h;
}
