/* The C within the kernel language. The host's compiler builds this same file into the test, and
 * its answers are the expected ones, so nothing here may have undefined behaviour in C. */

/* NOLINTBEGIN: the narrowing and the odd constructs are what is under test. */

typedef signed char schar;

/* ---- Integers ---- */

/* clang-format off */
#define INTEGER_CASES(X) \
    X(a + b) X(a - b) X(a * b) X(a / (b | 1)) X(a % (b | 1)) X(-a) X(~a ^ (a & b)) \
    X((long)a / (long)((b >> 1) | 2)) X((long)a % -(long)((b >> 40) | 2)) \
    X(a << (b & 63)) X(a >> (b & 63)) X((long)a >> (b & 63)) \
    X((uint)a + (uint)b) X((uint)a * (uint)b) X((uint)a / ((uint)b | 1)) \
    X((uint)a % ((uint)b | 1)) X((int)a / ((int)b & ~1 ? (int)b & ~1 : 3)) \
    X((int)a / 7) X((int)a % -7) X((int)a / 16) X((int)a % 16) X((uint)a / 10u) X((uint)a % 641u) \
    X((uint)a << (b & 31)) X((uint)a >> (b & 31)) X((int)a >> (b & 31)) \
    X((schar)a + (schar)b) X((uchar)a - (uchar)b) X((schar)((schar)a * (uchar)b)) \
    X((short)a * (short)b) X((ushort)((ushort)a + (ushort)b)) X((short)a >> (b & 15)) \
    X(~(uchar)a) X(-(ushort)a) X((uint)(schar)a) X((long)(int)a + (uint)b) \
    X((a < b) + 2 * ((long)a < (long)b) + 4 * ((int)a <= (int)b) + 8 * ((uint)a > (uint)b)) \
    X(((schar)a < (uchar)b) + 2 * ((short)a >= (short)b) + 4 * (a == b) + 8 * !a) \
    X((bool)(a & 0xff00000000) + (bool)(uchar)b) X(a & 1 ? (schar)b : (ushort)b) \
    X(compound_assignments(a, b)) \
    X(sizeof(long) + 16 * sizeof(short) + 256 * sizeof(1 ? 'a' : 1u) + 4096 * sizeof 0x100000000) \
    X(0xffffffff + 1) X(4294967295 + 1) X(017 + '\n' + '\x7f' + '\101' + 10UL)
/* clang-format on */

static ulong compound_assignments(ulong a, ulong b) {
    uchar c = (uchar)a;
    short s = (short)b;
    uint u = (uint)a;
    c += 200;
    c <<= 1;
    c++;
    s *= 3;
    s >>= 2;
    s -= c--;
    u ^= ++c;
    u %= 1000003;
    u |= 0x80000000u;
    u /= 3;
    u &= ~4u;
    return (ulong)c << 48 | (ulong)(ushort)s << 32 | u;
}

/* ---- Control flow: neighbouring work-items take different paths through all of it ---- */

/* clang-format off */
#define CONTROL_CASES(X) \
    X(collatz_steps((uint)a % 200 + 1)) X(nested_loops((uint)a, (uint)b)) \
    X(switches((uint)a, (uint)b)) X(first_factor((uint)b % 500)) \
    X(short_circuits((uint)a, (uint)b)) X(swapping_loop((uint)a, (uint)b)) \
    X(scopes((uint)a))
/* clang-format on */

static uint collatz_steps(uint n) {
    uint steps = 0;
    while (n != 1) {
        n = n & 1 ? 3 * n + 1 : n / 2;
        steps++;
    }
    return steps;
}

static uint nested_loops(uint a, uint b) {
    uint sum = 0, i;
    for (i = 0; i < a % 9; i++) {
        if (i == b % 5)
            continue;
        uint j = 0;
        do {
            if ((j + b) % 3 == 0)
                continue;
            if (j > i)
                break;
            sum = sum * 31 + i * j;
        } while (++j < b % 7);
        if (sum % 11 == 3)
            break;
        sum += j;
    }
    return sum * 16 + i;
}

static uint switches(uint a, uint b) {
    uint sum = 1;
    for (uint i = 0; i < 4; i++, a >>= 3) {
        switch (a & 7) {
        case 0: sum += 3; /* fall through */
        case 1: sum *= 5; break;
        default: sum ^= 0x55; /* fall through */
        case 2:
        case 2 + 1:
            if (b & 1)
                continue;
            switch (b >> 1 & 3) {
            case 1: sum += 100; break;
            case 2: return sum + 7777;
            }
            sum += i;
            break;
        case 6:
            while (sum % 4)
                if (++sum % 3 == 0)
                    break;
        }
        sum = sum * 3 + 1;
    }
    return sum;
}

static uint first_factor(uint n) {
    if (n < 2)
        return 0;
    for (uint factor = 2;; factor++) {
        if (factor * factor > n)
            return n;
        else if (n % factor == 0)
            return factor;
    }
}

static bool noted(uint *trail, uint mark, uint value) {
    *trail = *trail * 10 + mark;
    return value & 1;
}

static uint short_circuits(uint a, uint b) {
    uint trail = 0;
    bool both = noted(&trail, 1, a) && noted(&trail, 2, b);
    bool either =
        noted(&trail, 3, a >> 1) || (noted(&trail, 4, b >> 1) && !noted(&trail, 5, a >> 2));
    bool chosen = b & 4 ? noted(&trail, 6, a) : (noted(&trail, 7, a), noted(&trail, 8, b));
    return trail * 8 + both * 4 + either * 2 + chosen;
}

/* The counter is the same in every work-item until each leaves with its own value of it. */
static uint swapping_loop(uint a, uint b) {
    uint count = 0, limit = a % 13;
    for (; count < 10; count++) {
        uint held = a;
        a = b;
        b = held + count;
        if (count == limit)
            break;
    }
    return a * 3 + b + count * 1000;
}

static uint scopes(uint a) {
    uint sum = 0;
    for (int round = 0; round < 3; round++) {
        uint fresh[3] = {1};
        fresh[(a + round) % 3] += 10;
        typedef uint word;
        word total = fresh[0] + 3 * fresh[1] + 9 * fresh[2];
        sum = sum * 128 + total;
    }
    return sum;
}

/* ---- Structs, unions, enums, arrays and private pointers ---- */

/* clang-format off */
#define DATA_CASES(X) \
    X(structs_by_value(a, b)) X(unions(a, (uint)b)) X(sorted((uint)a, (uint)b)) \
    X(matrices((uint)a, (uint)b)) X(pointers((uint)a, (uint)b)) X(linked_list((uint)a)) \
    X(initializers((uint)a)) X(RED + 10 * GREEN + 100 * BLUE + (colour)(a % 2 ? RED : BLUE)) \
    X(sizeof(record) + 256 * sizeof(overlay) + 65536 * sizeof(point[3]))
/* clang-format on */

typedef enum colour { RED = 1, GREEN = RED << 2, BLUE } colour;
typedef struct point {
    short x, y;
} point;
typedef struct record {
    uchar tag;
    point corners[2];
    ulong weight;
    schar last;
} record;
typedef union overlay {
    ulong whole;
    uint words[2];
    uchar bytes[8];
    point halves;
    float real;
} overlay;

static record moved(record r, point by) {
    r.corners[r.tag & 1].x ^= by.x;
    r.corners[1].y = by.y;
    r.weight += r.last;
    return r;
}

static ulong structs_by_value(ulong a, ulong b) {
    record first = {(uchar)a, {{1, 2}, {3, 4}}, b, -5};
    record second = moved(first, (point){(short)b, (short)(a >> 8)});
    record chosen = b & 2 ? first : second;
    return chosen.weight + first.corners[0].x + 7 * second.corners[0].x + 11 * second.corners[1].x +
           13 * chosen.corners[1].y + moved(second, first.corners[0]).last;
}

static ulong unions(ulong a, uint b) {
    overlay u = {a}, v;
    u.bytes[b & 7] = 0xa5;
    u.halves.y ^= 0x0f0f;
    v.real = (float)(b & 0xffff);
    return u.whole + u.words[b >> 3 & 1] + v.words[0];
}

static void exchange(uint *p, uint *q) {
    uint held = *p;
    *p = *q;
    *q = held;
}

static uint sorted(uint a, uint b) {
    uint values[7], count = 2 + b % 6, hash = 0;
    for (uint i = 0; i < count; i++)
        values[i] = (a = a * 1664525u + 1013904223u) >> 24;
    for (uint i = 1; i < count; i++)
        for (uint *p = values + i; p > values && p[-1] > *p; p--)
            exchange(p, p - 1);
    for (const uint *p = values; p != values + count;)
        hash = hash * 257 + *p++;
    return hash;
}

static uint row_sum(uint (*row)[4]) {
    return (*row)[0] + (*row)[1] + row[0][2] + *(*row + 3);
}

static uint matrices(uint a, uint b) {
    uint m[3][4] = {{1, 2}, {a}, {b, 4, 5, 6}};
    m[a % 3][b % 4] += 100;
    return row_sum(&m[b % 3]) * 3 + row_sum(m + 1) + (a % 4)[m[2]];
}

static uint *larger(uint *p, uint *q) {
    return *p > *q ? p : q;
}

static uint pointers(uint a, uint b) {
    uint left[3] = {a & 0xff, 2, 3}, right[2] = {b & 0xff, 5}, lone = 6;
    uint *table[3] = {left + 1, right + 1, &lone};
    uint **slot = &table[a % 3];
    **slot += 1000;
    *larger(left, right) += 50000;
    uint *maybe = b & 0x100 ? &left[2] : 0;
    if (maybe)
        *maybe += (uint)(maybe - left);
    ((uchar *)right)[b >> 9 & 7] ^= 1;
    return left[0] + 3 * left[1] + 5 * left[2] + 7 * right[0] + 11 * right[1] + 13 * lone;
}

struct node {
    struct node *next;
    uint value;
};

static uint linked_list(uint a) {
    struct node nodes[4], *head = 0;
    for (uint i = 0; i < 4; i++) {
        if (a >> i & 1) {
            nodes[i] = (struct node){head, i + 1};
            head = &nodes[i];
        }
    }
    uint digits = 0;
    for (; head; head = head->next)
        digits = digits * 10 + head->value;
    return digits;
}

static uint initializers(uint a) {
    int sparse[] = {[4] = 9, 8, [1] = 7};
    record r = {.corners[1] = {.y = 3}, .last = 2};
    char text[6] = "a\t" "z";
    return sparse[a % 6] + 10 * (uint)(sizeof sparse / sizeof *sparse) +
           100 * r.corners[a & 1].y + 1000 * (r.last + r.tag) + 10000 * text[a % 6];
}

/* NOLINTEND */

#ifdef __OPENCL_VERSION__
#include "cases.cl"
CASES_KERNEL(integers, INTEGER_CASES, STORE_WHOLE)
CASES_KERNEL(control, CONTROL_CASES, STORE_WHOLE)
CASES_KERNEL(data, DATA_CASES, STORE_WHOLE)
#endif
