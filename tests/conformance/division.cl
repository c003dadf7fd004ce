/* Divisions in the places where their forms need care. test_division.c includes this as C too. */

/* Large enough, and called often enough, to stay a function. So does the one that it calls. */
#define MIX(x) x = (x ^ x >> 7) * 9u + (x << 3 | 5u);
#define MIX_OFTEN(x) MIX(x) MIX(x) MIX(x) MIX(x) MIX(x) MIX(x) MIX(x) MIX(x) MIX(x) MIX(x)

static uint inner(uint x, uint d) {
    MIX_OFTEN(x)
    return x % d + x / 65536u % 6u;
}

static uint outer(uint x) {
    MIX_OFTEN(x)
    return inner(x, 3) + inner(x + 1, 5) + inner(x + 2, 7) + inner(x + 3, 9) + inner(x + 4, 11) +
           inner(x + 5, 13) + inner(x + 6, 15) + inner(x + 7, 17) + inner(x + 8, 19) +
           inner(x + 9, 21) + inner(x + 10, 23) + inner(x + 11, x | 1);
}

static uint in_calls(uint x) {
    return outer(outer(outer(x)));
}

static uint in_loop_bounds(int n, int w, long far) {
    uint sum = 0;
    for (int i = 0; i < n / 7; i += w / 2)
        sum = sum * 3 + (uint)i;
    for (long i = 0; i < far / (long)(w | 1); i++)
        sum = sum * 5 + 1;
    for (int i = 0; i < n / 11; i++)
        for (int j = n % 5; j < n / 13 + 1; j += (int)((uint)w % 2))
            sum += (uint)(j ^ i * 7);
    for (int rest = n; rest > 0; rest /= 10)
        sum = sum * 11 + (uint)(rest - rest / 10 * 10);
    return sum;
}

/* Each condition narrows the dividend's range. */
static uint under_conditions(long x) {
    uint sum = 0;
    if (x >= 0 && x <= 65535)
        sum += (uint)(x % 7);
    if (x >= -6 && x <= 6)
        sum += (uint)(x % 7 + x / 7);
    if (x >= -2147483648L && x <= 2147483647L)
        sum += (uint)(x / -3 >> 1);
    return sum;
}

#ifdef __OPENCL_VERSION__
kernel void places(global uint *out, global const long *xs, int w, uint h) {
    size_t i = get_global_id(0);
    long x = xs[i];
    int n = ((int)x & 255) * w; /* without a known range, so that the loops are long ones */
    uchar2 bytes = (uchar2)((uchar)x, (uchar)(x >> 8)) / (uchar2)(7, (uchar)w);
    out[5 * i] = in_calls((uint)x);
    out[5 * i + 1] = in_loop_bounds(n, w, (x >> 56) * w);
    out[5 * i + 2] = under_conditions(x);
    out[5 * i + 3] = (uint)(i / w % h);
    out[5 * i + 4] = bytes.x << 8 | bytes.y;
}

/* The shapes that Apple's compiler is reported to get wrong. */
kernel void unravel(global uint4 *out, uint w, uint h) {
    size_t id = get_global_id(0);
    uint u = id;
    int i = id;
    out[id] = (uint4)(u / 65536u % 7u + u / 3u % 5u, (uint)(i / (int)w % (int)h + i / 65536 % 6),
                      (uint)(id / w % h), 4294967294u % w);
}
#endif
