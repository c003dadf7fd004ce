/* The corners of lowering, computed from a 1 that the compiler cannot see. */
#include "claims.cl"

void swizzles(int *report, int one, global int *memory) {
    global int4 *stored = (global int4 *)memory;
    *stored = (int4)(1, 2, 3, 4) * one;
    stored->wx = stored->xw;
    stored->even.y += 10;
    (*stored)[one] *= 3;
    CLAIM(all(*stored == (int4)(4, 6, 13, 1)) && all(stored->zzy == (int3)(13, 13, 6)));
    ((global int3 *)memory)->hi = 7;
    *(global int3 *)memory += 1;
    CLAIM(all(*stored == (int4)(5, 7, 8, 1)));

    char8 v = (char)one;
    v[one + 2] = 127;
    v.hi.odd = (char2)(5, 6);
    v += (char8)1;
    CLAIM(v[3 * one] == -128 && v.s5 == 6 && v.s7 == 7 && v.s0 == 2 && v.lo[one + 1] == 2);
}

void narrow_floats(int *report, int one) {
    half h = 2048 * one, tenth = 0.1f * one;
    bfloat b = 256 * one;
    h++;
    b += 3;
    CLAIM(h == 2048 && h + 3 == 2052 && as_ushort(-tenth) == 0xae66 && b == 260);
    CLAIM(h + b == 2308.0f && (int)(tenth * 30) == 3 && !(h - h) && isinf(h * h));
    CLAIM((bfloat)(0x4040000000000001 * one) == 0x1.02p62f);
    half2 pair = (half2)(tenth, h) * 2;
    CLAIM(as_uint(pair) == 0x6c003266 && (pair > 1).y == -1);
}

typedef struct {
    int head;
    short cells[300];
    int *link;
} large;

typedef struct __attribute__((packed)) {
    char tag;
    long value;
    bool flag;
} tight;

large shifted(large from, int by) {
    from.cells[by] = from.cells[299];
    return from;
}

void aggregates(int *report, int one, global int *memory) {
    large a = {one, {[299] = 9}, &one}, b = shifted(a, one);
    CLAIM(a.cells[one] == 0 && b.cells[one] == 9 && *b.link == 1 && b.cells[2 * one] == 0);

    global tight *packed = (global tight *)memory;
    packed[one] = (tight){'t', -2L * one, 0.5f * one};
    CLAIM(packed[1].value == -2 && ((global char *)memory)[19] == 1 && packed[1].flag);

    int *row = one > 0 ? (int[]){4, 5 * one} : NULL;
    const short table[] = {7, -8, [5] = 9};
    CLAIM(row[one] == 5 && table[one] == -8 && table[one + 1] == 0 && sizeof table == 12);
}

constant int numbers[] = {10, 20, 30};
constant struct {
    constant char *name;
    constant int *number;
} entries[] = {{"one", numbers}, {"two", &numbers[2] - 1}};

int chain(int n) {
#define STEP(k) if (n == k) result = 2 * k; else
    int result = -1;
    STEP(0) STEP(1) STEP(2) STEP(3) STEP(4) STEP(5) STEP(6) STEP(7) STEP(8) STEP(9)
    if (n >= 9 && n < 20) result += 100;
    else result = 7;
    return result;
}

int sections(int n) {
    int sum = 0;
    for (int i = 0; i < 2; i++) {
        switch (n + i) {
            int hidden;
        case 0: hidden = 5; sum += hidden;
        default: sum += 1; {
        case 1: sum += 10; }
            if (i) break;
        case 2: hidden = 100; sum += hidden; continue;
        }
        sum += 1000;
    }
    return sum;
}

__attribute__((overloadable)) int kind(int x) { return 1; }
__attribute__((overloadable)) int kind(float x) { return 2; }
int rotate(int x) { return -x; }

kernel void increment(global int *p) { ++*p; }

kernel void corners(global int *reports, global int *scratch, int one) {
    int report[1] = {0};
    global int *memory = scratch + 8 * get_global_id(0);
    swizzles(report, one, memory);
    narrow_floats(report, one);
    aggregates(report, one, memory);
    CLAIM(entries[one].name[one] == 'w' && *entries[one].number == 20);
    CLAIM(chain(3 * one) == 6 && chain(9 * one) == 18 && chain(15 * one) == 99 && chain(-one) == 7);
    CLAIM(sections(one - 1) == 1126 && sections(one) == 210 && sections(5 * one) == 1122);
    CLAIM(kind((char)one) == 1 && kind(1.0h) == 2 && rotate(one) == -1 && rotate(one, 4) == 16);
    CLAIM(7 / (one - 1) == 7 && INT_MIN / -one == INT_MIN && INT_MAX + one < 0);
    *memory = 4;
    increment(memory);
    CLAIM(*memory == 5 && *(global int *)((size_t)memory + one - 1) == 5);
    reports[get_global_id(0)] = *report;
}
