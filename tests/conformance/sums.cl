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
