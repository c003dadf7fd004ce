// The first loop is tested as it begins, and the second cannot be miscounted. The others could be.
// target: cuda
// after only
kernel void k(global uint *out, int first, int limit, int other) {
    uint h = 1;
    for (int i = first; i < limit; i += 1 << 24)
        h *= 3;
    for (int i = first & 63; i < min(limit, 200); i += 3)
        h *= 5;
    int j = first & 63;
    do {
        if (other == 1)
            break;
        h *= 7;
    } while ((j += 3) < min(limit, 200));
    for (int i = first, k = 0; k < other && i < limit; k++, i += 1 << 24)
        h *= 9;
    *out = h;
}
