/* What Clang accepts beyond OpenCL C, in statements, expressions and initializers. */
#include "claims.cl"

#define LARGER(a, b) ({ __typeof__(a) x = (a); __typeof__(b) y = (b); x > y ? x : y; })
#define KIND(x) _Generic(x, default: 0, int: 1, float: 2, const int *: 3, int *: 4, int2: 5)

typedef struct {
    char tag;
    struct { int low, high; } spans[3];
} shape;

enum big { LOW = 1, HIGH = 0xF000000000000001UL };
constant sampler_t unused = CLK_ADDRESS_CLAMP | CLK_FILTER_NEAREST;

#if !__has_builtin(__builtin_clzll) || __has_builtin(__builtin_clzf) || __has_builtin(__builtin_of_a_vendor)
#error "__has_builtin disagrees with the builtins"
#endif

int grade(int n) {
    switch (n) {
    case -2 ... 2: return 1;
    case 3 ... 5:
    case 9: return 2;
    default: return 3;
    }
}

int halved(int n) { return ({ if (n & 1) return -1; n / 2; }); }

void expressions(int *report, int one) {
    int count = 0, cells[2] = {0};
    CLAIM(LARGER(one, 3) == 3 && sizeof(LARGER(one, 2L)) == 8 && ({ count++; count;; }) == 1);
    CLAIM(halved(one) == -1 && halved(4 * one) == 2 && ({ shape s = {7}; s; }).tag == 7);
    for (int i = 0; i < 9; i++)
        count += one && ({ if (i == one) continue; if (i > 3) break; 1; });
    CLAIM(count == 4 && (count++ ?: 9) == 4 && (one - 1 ?: 2.5f) == 2.5f && count == 5);
    CLAIM(grade(-3 * one) == 3 && grade(-one) == 1 && grade(2 * one) == 1 && grade(5 * one) == 2);
    CLAIM(KIND(count++) == 1 && KIND(1.0f) == 2 && KIND(cells) == 4 && KIND((char)1) == 0);
    CLAIM(KIND((const int *)cells) == 3 && KIND((int2)1) == 5 && count == 5);
    __builtin_choose_expr(sizeof one == 4, cells[1], 0) = _Generic(one, int: abs, float: fabs)(-one);
    CLAIM(cells[1] == 1 && (min)(one, 0) == 0 && __FUNCTION__[one] == 'x');
    __asm__ volatile("" : "+r"(count) : : "memory");
    __builtin_assume(count++);
    CLAIM(count == 5 && __builtin_constant_p(2 + 3) && !__builtin_constant_p(count));
}

constant short ramp[] = {[0 ... 5] = 7, [2 ... 3] = 8, 9};
constant char names[3][6] = {[0 ... 2] = "none", [1] = "x", {'y'}};

void initializers(int *report, int one) {
    int count = one, same[3] = {[0 ... 2] = count++};
    CLAIM(same[0] == 1 && same[2] == 1 && count == 2);
    CLAIM(sizeof ramp == 12 && ramp[one] == 7 && ramp[2 * one] == 8 && ramp[3 + one] == 9);
    shape s[2] = {[0].spans[0].high = 5, [0 ... 1].spans[0 ... 1] = {one}, {2, 3}};
    CLAIM(s[0].spans[0].low == 1 && s[0].spans[0].high == 0 && s[1].spans[1].low == 1);
    CLAIM(s[0].spans[2].high == 0 && s[1].spans[2].high == 3);
    struct { int a, b; } pairs[3] = {[0 ... 2] = {1, 2}, [1] = {5}, {6}};
    CLAIM(pairs[2].b == 0 && pairs[0].b == 2 && !names[1][one] && !names[2][one] && names[0][one]);
    int two[2] = {1, 2, count++, {4}}, single = {{one}, 2};
    char cut[2] = "abc";
    CLAIM(two[one] == 2 && count == 2 && single == 1 && cut[one] == 'b');
    struct { int a, b, c; union { int d; }; } old = {b: one, 2, d: 3, a: one ? 4 : 5};
    CLAIM(old.a == 4 && old.b == 1 && old.c == 2 && old.d == 3);
    typedef union { int whole; float real; shape nested; } any;
    CLAIM(((any)(one * 1.0f)).whole == 0x3f800000 && ((any)(any)s[1]).nested.spans[2].high == 3);
}

void builtins(int *report, int one, global int *memory) {
    uint bits = 0x00123480 * one;
    CLAIM(__builtin_clz(bits) == 11 && __builtin_clzll(bits) == 43 && __builtin_ctz(bits) == 7);
    CLAIM(__builtin_popcount(-one) == 32 && __builtin_ffs(bits) == 8 && __builtin_parity(7 * one));
    CLAIM(__builtin_bswap16(bits) == 0x8034 && __builtin_bswap64(bits) == 0x8034120000000000);
    CLAIM(__builtin_bitreverse32(bits) == 0x012c4800 && __builtin_rotateright8(one, 1) == 128);
    CLAIM(__builtin_abs(-one) - 2 < 0 && __builtin_fmaxf(one, 0.5f) == 1 && __builtin_isinf(__builtin_inff()));
    CLAIM(__builtin_offsetof(shape, spans[1].high) == 16 && __builtin_offsetof(shape, spans[one]) == 12);

    char small;
    ulong large;
    CLAIM(__builtin_add_overflow(127, one, &small) && small == -128 &&
          !__builtin_sub_overflow(0u, 128u * one, &small) && small == -128);
    CLAIM(__builtin_mul_overflow(-one, 1, &large) && __builtin_add_overflow(~0UL, one, &large) &&
          !__builtin_mul_overflow(LONG_MIN, -one, &large) && large == 1UL << 63);

    int4 v = __builtin_convertvector((float4)(1.5f, 2, 3, 4) * one, int4);
    CLAIM(all(__builtin_shufflevector(v, -v, 5, 0) == (int2)(-2, 1)) &&
          __builtin_astype(one * 1.0f, uint) == 0x3f800000);

    __builtin_memset(memory, 1, 12);
    __builtin_memcpy(memory, &bits, sizeof bits);
    __builtin_memmove((global char *)memory + 1, memory, 4 + one);
    __builtin_nontemporal_store(__builtin_nontemporal_load(memory + 2) + 1, memory + 2);
    CLAIM(memory[0] == 0x12348080 && memory[1] == 0x01010100 && memory[2] == 0x01010102);
    CLAIM(__builtin_expect(one, 0) << 33 == 1L << 33 && sizeof __builtin_unpredictable(one) == 8);

    uint exponent;
    uint2 quotients;
    remquo((float2)(7, 9), (float2)3 * one, &quotients);
    CLAIM(frexp(8.0f * one, &exponent) == 0.5f && exponent == 4 && quotients.y == 3);
    __sync_lock_release(memory);
    CLAIM(__sync_fetch_and_add(memory, 7) == 0 && __sync_sub_and_fetch(memory, one) == 6 &&
          __sync_xor_and_fetch(memory, 3) == 5 && __sync_lock_test_and_set(memory, 9) == 5);
    CLAIM(!__sync_bool_compare_and_swap(memory, 1, 2) && __sync_val_compare_and_swap(memory, 9, 4) == 9 &&
          *memory == 4);
    if (one < 0)
        __builtin_unreachable();
}

kernel void extensions(global int *reports, global int *scratch, int one) {
    int report[1] = {0};
    expressions(report, one);
    initializers(report, one);
    builtins(report, one, scratch + 8 * get_global_id(0));
    CLAIM(__builtin_types_compatible_p(const uint, unsigned) && !__builtin_types_compatible_p(int, uint));
    enum big chosen = one ? HIGH : LOW;
    CLAIM((chosen & LONG_MAX) == 0x7000000000000001 && chosen > 0 && sizeof chosen == 8);
    reports[get_global_id(0)] = *report;
}
