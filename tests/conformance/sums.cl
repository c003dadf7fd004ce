/* Sums of 64 bits, of narrow products and a term that is near the end of 32 bits. */
kernel void sums(global long *out, global const short *s, global const uchar *b,
                 global const long *wide, uint u, int i) {
    out[0] = 3L * s[0] + 5L * s[1] + u;
    out[1] = (long)(s[2] * (char)b[0] + s[3] * (char)b[1]) + i;
    out[2] = 3 * (wide[0] >> 56) + 5 * (wide[1] >> 48) + (u + 1);
    long total = u + 2;
    for (int k = 0; k < 4; k++)
        total += (long)b[k + 2] * b[k + 6];
    out[3] = total;
    int dot = 0;
    for (int k = 0; k < 4; k++)
        dot += b[k + 10] * b[k + 14];
    out[4] = (ulong)(uint)dot + (u + 3);
}

/* The same, where only a vendor's optimiser sees products of narrow numbers. */
kernel void disguised(global long *out, global const uint *x, global const uchar *b,
                      global int *scratch, uint u) {
    out[0] = 3L * (x[0] >> 8 >> 8) + 5L * (x[1] >> 8 >> 8) + u;
    out[1] = 3 * ((ulong)x[2] >> 24) + 5 * ((ulong)x[3] >> 24) + (u + 1);
    long p = b[0], q = b[1];
    out[2] = ((p << 2) - p) + ((q << 3) - q) + (u + 2);
    scratch[0] = b[2];
    scratch[1] = b[3];
    out[3] = 3L * scratch[0] + 5L * scratch[1] + (u + 3);
    long total = u - 1;
    int first = b[4], second = b[5];
    for (int k = 0; k < 100; k++)
        total += first;
    for (int k = 0; k < 200; k++)
        total += second;
    out[4] = total;
    out[5] = 3L * as_ushort((half)(float)x[4]) + 5L * as_ushort((half)(float)x[5]) + (u - 2);
}
