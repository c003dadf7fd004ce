/* Helpers that stay calls. The first part is plain C too, so that the host can run it.
 *
 * Only a large helper that is called often stays a call. LARGE and OFTEN make one seem so, with
 * code that the compiler drops once it knows the launch. With INLINED, each helper names its
 * sub-group instead, which makes the compiler inline it. */
#ifndef __OPENCL_VERSION__
#define LARGE (void)0
#define OFTEN(call) (void)0
#elif defined INLINED
#define LARGE (void)get_sub_group_id()
#define OFTEN(call)
#else
#define TIMES4(x) x x x x
#define LARGE \
    for (uint z = get_global_offset(2); z;) { TIMES4(TIMES4(TIMES4(z = (z ^ z >> 7) * z + (z >> 3);))) }
#define OFTEN(call) \
    { uint never = 0; if (never) { TIMES4(TIMES4(call; call; call;)) } }
#endif

static constant uint primes[8] = {2, 3, 5, 7, 11, 13, 17, 19};
static constant uint squares[5] = {0, 1, 4, 9, 16};

typedef struct { uint state[4], block[4], used; } hasher;
typedef struct { uint salt; hasher inner, outer; } keyed;

static void compress(hasher *h) {
    LARGE;
    for (uint i = 0; i < 4; i++)
        h->state[i] = (h->state[i] ^ h->block[i]) * primes[h->state[(i + 1) % 4] % 8] + i;
    h->used = 0;
}

static void update(hasher *h, const uint *data, uint n) {
    LARGE;
    OFTEN(compress(h));
    for (uint i = 0; i < n; i++) {
        h->block[h->used++] = data[i];
        if (h->used == 4)
            compress(h);
    }
}

/* Several roots of several sizes, at offsets, through two levels, in divergent loops. */
static uint hashes(uint id, global const uint *in) {
    hasher plain = {{1, 2, 3, id}, {0}, 0};
    keyed key = {id, {{4, 5, 6, 7}, {0}, 0}, {{8, 9, in[id], 11}, {0}, 0}};
    uint words[9] = {id, 1, in[1], 3, 4, 5, 6, id * id, 8};
    OFTEN(update(&plain, words, 1));
    update(&plain, words + id % 3, id % 7);
    for (uint i = 0; i < id % 4; i++)
        update(&key.inner, words, 5);
    if (id & 8)
        update(&key.outer, key.inner.state, 4);
    else
        update(&key.outer, plain.state + 1, 7);
    compress(&plain);
    return plain.state[0] ^ key.outer.state[1] ^ key.inner.state[2] ^ (key.salt + key.outer.used);
}

static void blend(uint *to, const uint *from, uint *count) {
    LARGE;
    to[0] += from[1];
    to[1] ^= from[0] * 3;
    to[2] = from[1] + (to == from) + 2 * (((size_t)from & 3) != 0);
    if (count)
        ++*count;
}

/* Arguments that overlap, are null, or differ between work-items. */
static uint aliases(uint id, global const uint *in) {
    uint a[4] = {id, 2, 3, 4}, b[3] = {in[id], 6, 7}, count = 0, *p = a, *q = b;
    OFTEN(blend(a, b, 0));
    blend(a, a, 0);
    blend(a + 1, a, &count);
    for (uint i = 0; i < id % 5; i++) {
        uint *t = p;
        p = q;
        q = t;
        blend(p, id & 1 ? q : b, id & 2 ? &count : 0);
    }
    return a[0] + 3 * a[1] + 5 * a[2] + 7 * a[3] + 11 * b[0] + 13 * b[1] + 17 * b[2] + (count << 20);
}

typedef struct { ulong sum; uchar bytes[6]; ushort count; } tally;

static tally add_byte(tally t, const uchar *byte) {
    LARGE;
    t.bytes[t.count++ % 6] = *byte;
    t.sum = t.sum * 0x100000001b3ul + *byte;
    return t;
}

static ulong widen(const uint *word, ulong by) {
    LARGE;
    if (*word & 1)
        return by;
    return by * *word;
}

/* Structs by value, and roots that are accessed in several widths. */
static uint widths(uint id, global const uint *in) {
    uint words[3] = {id * 0x01020304u, in[id], 77}, one = id;
    tally t = {1, {0}, 0}, u = t;
    OFTEN(add_byte(t, 0));
    OFTEN(widen(words, 0));
    for (uint i = 0; i < id % 9; i++)
        t = add_byte(t, (const uchar *)words + i + id % 4);
    u = add_byte(add_byte(u, t.bytes + id % 6), (const uchar *)&one);
    return (uint)((widen(words + id % 3, t.sum) + widen(&one, u.sum)) >> 16) + t.bytes[1] + u.count;
}

/* On the CPU, narrow elements share the lanes of a root's widest. in[0] is the same in all
 * work-items, and the id is not. */
#define STIR(array, count) \
    array[in[0] % count] += id; \
    if (id & 4) \
        array[(in[0] + 1) % count] ^= array[id % count]; \
    array[id / 2 % count] += array[(in[0] + 3) % count];

static uint parts(uint id, global const uint *in) {
    union { ulong l[2]; uint i[4]; ushort s[8]; uchar c[16]; } a = {{in[id] * 0x123456789ul, 77}};
    union { uint i[3]; ushort s[6]; uchar c[12]; } b = {{in[id], 1, id}};
    union { ushort s[3]; uchar c[6]; } c = {{(ushort)in[id], 1, 2}};
    STIR(a.l, 2) STIR(a.i, 4) STIR(a.s, 8) STIR(a.c, 16)
    STIR(b.i, 3) STIR(b.s, 6) STIR(b.c, 12)
    STIR(c.s, 3) STIR(c.c, 6)
    return (uint)((a.l[0] + 3 * a.l[1]) % 0xfffffffbu) + b.i[0] + 3 * b.i[1] + 5 * b.i[2] +
           c.s[0] + 7 * c.s[1] + 9 * c.s[2];
}

static bool exceeds(const uint *word, bool strictly) {
    LARGE;
    return strictly ? *word > 40 : *word >= 40;
}

static uint look_up(constant uint *table, uint size, uint x) {
    LARGE;
    return table[x % size] + primes[x % 8];
}

static uint sum_two(global const uint *p) {
    LARGE;
    return p ? p[0] + 2 * p[1] : 99;
}

static uint tables(uint id, global const uint *in) {
    OFTEN(look_up(primes, 8, 0));
    OFTEN(sum_two(in));
    OFTEN(exceeds(&id, true));
    return 1000000 * exceeds(&id, id & 1) + 2000000 * exceeds(&id, true) +
           look_up(primes, 8, id) + 100 * look_up(squares + 1, 4, in[id]) +
           10000 * look_up(id & 4 ? primes : squares, 5, id) + sum_two(in + id) +
           sum_two(id % 3 ? in : 0);
}

typedef struct { uint *at; uint step; } cursor;

static void advance(cursor *c) {
    LARGE;
    *c->at++ += c->step;
}

static uint *larger(uint *a, uint *b) {
    LARGE;
    return *a > *b ? a : b;
}

static void bump(uint *p) {
    LARGE;
    *p = *p * 2 + 1;
}

/* Calls that must be inlined after all, among those that need not. */
static uint stored_pointers(uint id, global const uint *in) {
    uint a[4] = {id, 1, 2, 3}, b = in[id];
    cursor c = {a, id};
    OFTEN(advance(&c));
    OFTEN(larger(a, a));
    OFTEN(bump(a));
    advance(&c);
    bump(&c.step);
    advance(&c);
    bump(larger(a, &b));
    bump(c.at + id % 2);
    return a[0] + 3 * a[1] + 5 * a[2] + 7 * a[3] + 11 * b;
}

typedef struct { uint key[2]; constant uint *table; uint state[3]; uchar tail[3]; } cipher;

static void encrypt(uint *state, const uint *key, uchar *tail, constant uint *table) {
    LARGE;
    state[1] = state[0] ^ key[1];
    state[0] = state[1] * table[key[0] % 5] + tail[state[1] % 2]++;
}

/* A struct that holds a pointer is not lent, but its other members can be copied. The last call's
 * arguments overlap, so it is inlined. */
static uint members(uint id, global const uint *in) {
    cipher c = {{id, in[id]}, id & 1 ? primes : squares, {1, id, 3}, {4, 5, 6}};
    OFTEN(encrypt(c.state, c.key, c.tail, c.table));
    encrypt(c.state, c.key, c.tail + 1, c.table);
    for (uint i = 0; i < id % 3; i++)
        encrypt(c.key, c.state + 1, c.tail, c.table);
    encrypt(c.state + 1, c.state, c.tail, c.table);
    return c.key[0] + 3 * c.key[1] + 5 * c.state[0] + 7 * c.state[1] + 11 * c.state[2] +
           c.tail[0] + 13 * c.tail[1] + 17 * c.tail[2];
}

#ifdef __OPENCL_VERSION__

#define SCENARIO(name) \
    kernel void run_##name(global uint *out, global const uint *in) { \
        out[get_global_id(0)] = name(get_global_id(0), in); \
    }
SCENARIO(hashes)
SCENARIO(aliases)
SCENARIO(widths)
SCENARIO(parts)
SCENARIO(tables)
SCENARIO(stored_pointers)
SCENARIO(members)

float4 turn(float4 v, float *sum, uint d) {
    LARGE;
    *sum += v.x + get_global_id(0) / d;
    return v.yzwx * 2;
}

kernel void run_vectors(global uint *out, global const uint *in) {
    float sum = 0;
    OFTEN(turn(0, &sum, 1));
    float4 v = turn(turn((float4)(1, 2, 3, get_global_id(0)), &sum, 3), &sum, in[0]);
    out[get_global_id(0)] = v.x + 10 * v.y + 100 * v.z + 1000 * sum;
}

void publish(local uint *to, uint *value, global uint *total) {
    LARGE;
    to[get_local_id(0)] = (*value)++ + get_group_id(0);
    atomic_add(total, 1);
}

/* The word after the work-items' counts the calls. */
kernel void run_groups(global uint *out, local uint *given) {
    local uint own[64];
    uint values[2] = {get_global_id(0), 7}, other = 63 - get_local_id(0);
    global uint *total = out + get_global_size(0);
    OFTEN(publish(own, values, total));
    publish(own, values, total);
    barrier(CLK_LOCAL_MEM_FENCE);
    values[1] += own[other];
    publish(given, values + 1, total);
    barrier(CLK_LOCAL_MEM_FENCE);
    out[get_global_id(0)] = given[other] + 1000 * values[0] + 1000000 * (values[1] - own[other]);
}

void put(global uint *to, uint value) {
    LARGE;
    to[get_global_id(0)] = value;
}

/* More buffers than `put` is worth versions. */
kernel void run_buffers(global uint *a, global uint *b, global uint *c, global const uint *d) {
    OFTEN(put(a, 0));
    put(a, sum_two(d));
    put(b, 2);
    put(get_global_id(0) & 1 ? b : c, 3);
}

/* ---- Writes that never run. Each kernel only reads `in`. ---- */

uint take(global uint *p, bool clears) {
    LARGE;
    uint value = p[get_global_id(0)];
    if (clears)
        p[get_global_id(0)] = 0;
    return value;
}

kernel void off_by_argument(global uint *out, global uint *in) {
    OFTEN(take(out, true));
    uint sum = take(in, false) + take(out, true);
    out[get_global_id(0)] = sum;
}

uint take_if(global uint *p, const uint *clears) {
    LARGE;
    uint value = p[get_global_id(0)];
    if (*clears)
        p[get_global_id(0)] = 0;
    return value;
}

kernel void off_by_memory(global uint *out, global uint *in) {
    uint clears = 0;
    OFTEN(take_if(in, &clears));
    out[get_global_id(0)] = take_if(in, &clears);
}

/* Nor does it use its local memory, so it needs no whole groups. */
kernel void off_by_result(global uint *out, global uint *in) {
    local uint shared[64];
    uint word = 3;
    OFTEN(exceeds(&word, true));
    if (exceeds(&word, true))
        in[0] = shared[get_local_id(0)]++;
    out[get_global_id(0)] = in[get_global_id(0)];
}

/* The CPU would leave this loop rolled. */
kernel void off_by_counter(global uint *out, global uint *in) {
    size_t id = get_global_id(0);
#pragma unroll
    for (uint i = 0; i < 24; i++) {
        global uint *to = i < 24 - 1 || i % 2 ? out : in;
        to[id] = in[id];
    }
}

/* ---- Faults ---- */

uint peek(const uint *p, int i) {
    LARGE;
    return p[i]; /* PEEK */
}

uint relay(const uint *p, int i) {
    LARGE;
    OFTEN(peek(p, i));
    return peek(p + 1, i - 1);
}

void poke_pair(uint *p) {
    LARGE;
    p[0] = 1;
    p[1] = 2; /* POKE */
}

uint fetch(global const uint *p, constant uint *table, int i, int j) {
    LARGE;
    return p[i] + table[j]; /* FETCH */
}

/* Only the culprit uses the index, in the way that `form` says. */
kernel void stray(global uint *out, global const uint *in, uint culprit, int form, int index) {
    uint small[3] = {1, 2, 3}, large[10] = {0}, sum = 0;
    uchar bytes[16] __attribute__((aligned(4))) = {0};
    cipher c = {{0}, squares};
    OFTEN(relay(small, 0));
    OFTEN(poke_pair(small));
    OFTEN(fetch(in, primes, 0, 0));
    int i = get_global_id(0) == culprit ? index : 0;
    switch (form) {
    case 0: sum = relay(small, i); break;
    case 1: sum = relay(large + 4, i); break;
    case 2: sum = peek(i ? large : small, i); break;
    case 3: sum = peek(i ? 0 : small, i); break;
    case 4: sum = peek((const uint *)(bytes + i), 0); break;
    case 5: poke_pair(large + i); break;
    case 6: poke_pair(large + 8); if (i) poke_pair(small + 2); break;
    case 7: sum = fetch(in, primes, i, 0); break;
    case 8: sum = fetch(out, squares, 0, i); break;
    case 9: poke_pair(c.key); sum = c.table[i + c.key[0]]; if (i < 0) poke_pair(c.state + 4); break;
    }
    out[get_global_id(0)] = sum + small[2];
}

uint find(global const uint *haystack, const uint *needle) {
    LARGE;
    uint i = 0;
    while (haystack[i] != *needle) /* FIND */
        i++;
    return i;
}

uint find_both(global const uint *haystack, uint *needles) {
    LARGE;
    OFTEN(find(haystack, needles));
    return find(haystack, needles) + find(haystack, needles + 1);
}

kernel void search(global uint *out, global const uint *in) {
    uint needles[2] = {in[0], 0xdead};
    OFTEN(find_both(in, needles));
    out[get_global_id(0)] = find_both(in, needles);
}

void spin(uint *state, uint goal) {
    LARGE;
    while (*state != goal)
        *state = *state * 6 + 2;
}

/* The goal is odd, unless it is read out of bounds. */
kernel void spin_until_stopped(global uint *out, global const uint *in, uint at) {
    uint state = 2;
    OFTEN(spin(&state, 0));
    spin(&state, in[at] | 1);
    spin(&state, 3);
    out[get_global_id(0)] = state;
}

/* 2^40 calls, and no loop. */
#define DOUBLE(name, half) void name(uint *p) { half(p); half(p + 1); }
#define DOUBLE4(n, half) DOUBLE(n##a, half) DOUBLE(n##b, n##a) DOUBLE(n##c, n##b) DOUBLE(n, n##c)
void leaf(uint *p) { *p = *p * 3 + 1; }
DOUBLE4(tree4, leaf) DOUBLE4(tree8, tree4) DOUBLE4(tree12, tree8) DOUBLE4(tree16, tree12)
DOUBLE4(tree20, tree16) DOUBLE4(tree24, tree20) DOUBLE4(tree28, tree24) DOUBLE4(tree32, tree28)
DOUBLE4(tree36, tree32) DOUBLE4(tree40, tree36)

#ifdef TREE
kernel void run_tree(global uint *out) {
    uint words[41] = {get_global_id(0)}, sum = 0;
    TREE(words);
    for (int i = 0; i < 41; i++)
        sum = sum * 5 + words[i];
    out[get_global_id(0)] = sum;
}
#endif

#endif
