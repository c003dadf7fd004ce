// Products of narrow data are opaque where they reach 64 bits. Those of ids and wide data are not.
// A 64-bit sum of data has an opaque term, unless it is only an offset.
// proved
// target: cuda
// after only
kernel void k(global long *out, global const uchar *bytes, global const int *words) {
    int dot = 0;
    for (int i = 0; i < words[0]; i++)
        dot += bytes[i] * bytes[0];
    out[get_global_id(0) * 3] = dot + 5L * bytes[1] + 7L * words[1];
}
