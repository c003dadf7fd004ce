/* Accesses at addresses that their types do not allow. See test_misaligned.c. */

typedef struct {
    uint a;
    ushort b[2];
    ulong c;
} record;

typedef struct __attribute__((packed, aligned(2))) {
    ushort tag;
    uint v[2];
} packed;

/* Each builtin or copy moves 16 bytes, to or from byte s + 17 * i of a region of its own. */
kernel void moves(global uchar *to, global const uchar *from, int s) {
    int at = s + 17 * (int)get_global_id(0), region = 17 * (int)get_global_size(0) + 8;
    global const uchar *in = from + at;
    global uchar *out = to + at;

    vstore4(vload4(0, (global const uint *)in), 0, (global uint *)out);
    out += region;
    vstore_half8(vload_half8(0, (global const half *)in), 0, (global half *)out);
    out += region;
    vstorea_half8(vloada_half8(0, (global const half *)in), 0, (global half *)out);
    out += region;
    *(global record *)out = *(global const record *)in;
    out += region;
    global const packed *p = (global const packed *)in;
    global packed *q = (global packed *)out;
    q->tag = p->tag;
    vstore2(vload2(0, p->v), 0, q->v);
    vstore3(vload3(0, (global const short *)(p + 1)), 0, (global short *)(q + 1));
}

#define TIMES4(x) x x x x
#define STIR h = (h ^ h >> 7) * 0x9e3779b1u + 1;

/* So long, and called so often, that it stays a call. */
uint step_through(uchar *own, global uchar *shared, int at, uint h) {
    h += *(uint *)(own + at) + *(global uint *)(shared + at);
    TIMES4(TIMES4(TIMES4(STIR STIR)))
    *(uint *)(own + at + 2) = h;
    *(global ushort *)(shared + at + 1) = h;
    return h;
}

kernel void calls(global uchar *bytes, global uint *hashes, int s) {
    int i = get_global_id(0);
    uchar own[16];
    for (int j = 0; j < 16; j++)
        own[j] = i + j;
    uint h = 0;
    TIMES4(TIMES4(h = step_through(own, bytes + 16 * i, s, h);
                  h = step_through(own, bytes + 16 * i, h % 10, h);))
    hashes[i] = h;
}

/* With `alike`, all work-items have one address. */
kernel void counts(global uchar *bytes, int s, int alike) {
    local uint cells[64];
    int i = get_local_id(0);
    if (alike == 1)
        atomic_inc((global uint *)(bytes + s));
    else if (alike == 0)
        atomic_inc((global uint *)(bytes + 4 * i + (i == 5 ? s : 0)));
    else
        bytes[i] = atomic_xchg((local uint *)((local uchar *)cells + s), 1);
}

/* The CPU reads the first loop's rows through a window, and runs the second one lane at a time. */
kernel void walks(global uint *sums, global const uchar *bytes, global const int *starts) {
    int i = get_global_id(0);
    global const uint *row = (global const uint *)(bytes + starts[i]);
    uint sum = 0;
    for (int k = 0; k < starts[0] + 9; k++)
        sum = sum * 3 + row[k];

    uchar own[16];
    for (int j = 0; j < 16; j++)
        own[j] = i + j;
    for (int k = starts[i]; k < starts[i + 1]; k++) {
        uint2 pair = *(uint2 *)(own + (k & 7));
        sum = sum * 3 + pair.x + pair.y + *(global const uint *)(bytes + bytes[k]);
        *(uint *)(own + (k & 7)) = sum;
    }
    sums[i] = sum + own[i & 15];
}

/* Each element is a valid index, but the halves of two neighbours make 0x100. */
constant ushort steps[] = {1, 1, 1, 1};

kernel void looks_up(global uchar *to, global const uchar *from, int s) {
    int i = get_global_id(0);
    ushort step = *(constant ushort *)((constant uchar *)steps + s + (i & 2));
    to[i] = from[step];
    to[get_global_size(0) + step] = 7;
}

typedef struct {
    ulong count;
    global const uint *first, *second;
} holder;

/* Each store could leave a pointer with the bounds of the other buffer. */
kernel void repoints(global uint *got, global const uint *a, global const uint *b,
                     global const int *at) {
    holder h = {0, a, a};
    uchar *bytes = (uchar *)&h;

    /* Partly out of bounds, and then wholly. */
    *(global const uint **)(bytes + at[0]) = b;
    got[0] = *h.second;
    *(global const uint **)(bytes + at[1]) = b;
    got[1] = *h.second;

    /* The high half of a misaligned store replaces the low half of a pointer. */
    *(ulong *)(bytes + at[2]) = (ulong)b << 32;
    got[2] = (ulong)h.first == (ulong)b ? *h.first : *b;
}
