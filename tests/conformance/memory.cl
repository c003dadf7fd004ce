/* Address spaces, pointers into memory, the layout of data, arguments and atomics. */

typedef struct particle {
    char kind;
    float3 position;
    ushort history[3];
    long id;
} particle;

typedef struct settings {
    uchar shift;
    int bias[2];
    float scale;
} settings;

constant int primes[] = {2, 3, 5, 7, 11};
constant settings presets[2] = {{1, {10, 20}, 0.5f}, {.bias = {[1] = 40}}};

kernel void layouts(global particle *particles, constant short *table, settings s, char c,
                    ushort u, long l, float f, int4 v) {
    size_t i = get_global_id(0);
    particle p = particles[i];
    p.kind += c;
    p.position = p.position.zxy * s.scale + f;
    p.history[i % 3] = u >> s.shift;
    p.id += l + s.bias[i & 1] + table[i % 4] * primes[i % 5] + presets[i & 1].bias[1] + v.w;
    particles[i] = p;
    particles[i].position.y = v.x;
}

/* Each width has a row of 16 elements for each work-item; 3 leaves its fourth element alone. */
#define WIDE(type, width, row)                                                      \
    {                                                                               \
        global type *at = type##s + ((row)*get_global_size(0) + i) * 16;            \
        type##width v = *(global type##width *)at;                                  \
        vstore##width(v * (type)3 + vload##width(0, at) / (type##width)(2), 0, at); \
    }

kernel void widths(global uchar *uchars, global short *shorts, global float *floats,
                   global long *longs) {
    size_t i = get_global_id(0);
    WIDE(uchar, 16, 0)
    WIDE(short, 3, 0)
    WIDE(short, 8, 1)
    WIDE(float, 3, 0)
    WIDE(float, 4, 1)
    WIDE(long, 2, 0)
}

global int *pick(global int *p, global int *q, int which) {
    if (which & 1)
        return p;
    return q;
}

typedef struct cursor {
    global const int *at;
    int step;
} cursor;

/* Pointers whose buffer is known only at run time, and differs between work-items. */
kernel void pointers(global int *even, global int *odd, global const int *in, global uchar *bytes,
                     global const int *absent) {
    int i = get_global_id(0), n = get_global_size(0);
    pick(odd, even, i)[i] = in[n - 1 - i];

    global int *from = even + n, *to = odd + n;
    for (int round = 0; round < i % 4; round++) {
        to[i] = from[i] + 1;
        global int *held = from;
        from = to;
        to = held;
    }

    cursor cursors[2] = {{in, 2}, {in + n - 1, -1}};
    cursor *c = &cursors[i & 1];
    int sum = absent ? absent[i] : 1000;
    for (int k = 0; k < i % 5; k++, c->at += c->step)
        sum += *c->at;
    even[2 * n + i] = sum;
    odd[2 * n + i] = (c->at - in) + 1000 * (from == even + n);
    bytes[i] = ((global const uchar *)in)[4 * i + i % 2];
}

kernel void atomics(global int *totals, global uint *bits, global int *tickets,
                    global int *histogram) {
    local int bins[8];
    int i = get_global_id(0), lane = get_local_id(0);
    if (lane < 8)
        bins[lane] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_inc(&bins[i * i % 8]);
    atomic_add(totals, i);
    atomic_sub(totals + 1, 2);
    atomic_min(totals + 2, 50 - i);
    atomic_max(totals + 3, i - 50);
    if (i % 3 == 0)
        atomic_dec(totals + 4);
    for (int seen = 0, found; (found = atomic_cmpxchg(totals + 5, seen, seen + 3)) != seen;)
        seen = found;
    atomic_add(totals + 7, atomic_xchg(totals + 6, i));
    atomic_or(bits, 1u << i % 20);
    atomic_and(bits + 1, ~(1u << i % 20));
    atomic_xor(bits + 2, i * 0x9e3779b9u);
    atomic_max(bits + 3, i * 0x9e3779b9u);
    tickets[atomic_inc(totals + 8)] = i;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (lane < 8)
        atomic_add(histogram + lane, bins[lane]);
}
