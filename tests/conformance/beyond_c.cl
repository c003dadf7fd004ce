/* What the kernel language adds to C, and the preprocessor. Each case gives an expression in the
 * kernel language and then its value in plain C. */

/* clang-format off */
#define BUILTIN_CASES(X) \
    X((uint)a << (uint)b, (uint)a << (b & 31)) \
    X((long)a >> b, (long)a >> (b & 63)) \
    X(abs((int)a), llabs((int)a)) \
    X(abs_diff((short)a, (short)b), abs((short)a - (short)b)) \
    X(min((int)a, (int)b), (int)a < (int)b ? (int)a : (int)b) \
    X(max(a, b), a > b ? a : b) \
    X(clamp((int)a, -100, 1000), limited((int)a, -100, 1000)) \
    X(add_sat((uchar)a, (uchar)b), limited((uchar)a + (uchar)b, 0, 255)) \
    X(sub_sat((int)a, (int)b), limited((long)(int)a - (int)b, INT32_MIN, INT32_MAX)) \
    X(hadd((uint)a, (uint)b), ((ulong)(uint)a + (uint)b) >> 1) \
    X(mul_hi((int)a, (int)b), (long)(int)a * (int)b >> 32) \
    X(mad24((uint)a & 0xfff, (uint)b & 0xfff, 5u), (a & 0xfff) * (b & 0xfff) + 5) \
    X(rotate((uint)a, (uint)b), (uint)((uint)a * 0x100000001UL << (b & 31) >> 32)) \
    X(popcount(a), __builtin_popcountl(a)) \
    X(clz((uint)a), (uint)a ? __builtin_clz((uint)a) : 32) \
    X(upsample((ushort)a, (ushort)b), (a & 0xffff) << 16 | (b & 0xffff)) \
    X(bitselect(a, b, 0xff00ff00ff00ff00), (a & 0x00ff00ff00ff00ff) | (b & 0xff00ff00ff00ff00)) \
    X(convert_short_sat((int)a), limited((int)a, -32768, 32767)) \
    X(as_uint((float)(int)a), float_bits((float)(int)a)) \
    X(as_uint((float)a), float_bits((float)a)) \
    X((int)((short)a * 0.375f), (int)((short)a * 0.375)) \
    X((long)((short)a * 0x1p40f), (short)a * (1L << 40)) \
    X(convert_int_rte((short)a * 0.25f), lrint((short)a * 0.25)) \
    X(convert_uchar_sat((short)a * 0.5f), limited((short)a / 2, 0, 255)) \
    X(as_float((uint)a) < (short)b + 0.5f, bits_float(a) < (short)b + 0.5f) \
    X(as_float((uint)a) != as_float((uint)a), isnan(bits_float(a)) != 0) \
    X(TWICE(TWICE(PASTE(1, 0))) + FROM_OPTIONS + CHOSEN, 40 + 7 + 2) \
    X(COUNT(a, (b, a), 3) + 10 * sizeof TEXT(a  +  "\n"), 3 + 10 * 9) \
    X(CALL(TWICE)(EMPTY 4) + SELF, 8 + 5)

#define VECTOR_CASES(X) \
    X(as_uint(as_uchar4((uint)a).wzyx), __builtin_bswap32((uint)a)) \
    X(as_ulong(as_uchar8(a).s76543210), __builtin_bswap64(a)) \
    X(as_uint(as_ushort4(a).odd), (a >> 16 & 0xffff) | (a >> 48 << 16)) \
    X(as_ushort(as_uchar8(a).hi.even), (a >> 32 & 0xff) | (a >> 48 & 0xff) << 8) \
    X(((uchar16)(as_uchar8(a), as_uchar4((uint)b), 1, 2, (uchar2)(3))).sB, b >> 24 & 0xff) \
    X(swizzled_stores((uint)a), (a & 0xff) << 24 | 9 << 16 | (uchar)((a >> 8) + 1) << 8 | (a >> 24 & 0xff)) \
    X(as_ulong(as_int2(a) < as_int2(b)), \
      ((int)a < (int)b ? 0xffffffff : 0) | ((int)(a >> 32) < (int)(b >> 32) ? ~0UL << 32 : 0)) \
    X((as_int2(a) ? (int2)(1, 2) : (int2)(3, 4)).y, a >> 63 ? 2 : 4) \
    X(select((uint2)(1), (uint2)(2), as_int2(a)).x, a >> 31 & 1 ? 2 : 1) \
    X((as_short4(a) && as_short4(b)).x, (short)a && (short)b ? -1 : 0) \
    X((!as_char8(a)).s0, (uchar)a ? 0 : -1) \
    X(any(as_int2(a)) + 2 * all(as_int2(a)), \
      ((a >> 31 | a >> 63) & 1) + 2 * (a >> 31 & a >> 63 & 1)) \
    X((as_uchar4((uint)a) << (uchar4)((uchar)b)).x, (uchar)((uchar)a << (b & 7))) \
    X(shuffle(as_uchar8(a), as_uchar2((ushort)b)).y, a >> (b >> 8 & 7) * 8 & 0xff) \
    X((int)(convert_float4(as_char4((uint)a)) * 2.0f).z, 2 * (signed char)(a >> 16)) \
    X(sizeof(float3) + 32 * sizeof(short16) + 4096 * vec_step(char3), 16 + 32 * 32 + 4096 * 4)
/* clang-format on */

#ifdef __OPENCL_VERSION__
#include "cases.cl"

#define EMPTY
#define TWICE(x) (2 * (x))
#define PASTE(x, y) x##y
#define TEXT(x) #x
#define CALL(f) f
#define FOURTH(p, q, r, s, ...) s
#define COUNT(...) FOURTH(__VA_ARGS__, 3, 2, 1, 0)
enum { SELF = 4 };
#define SELF (SELF + 1)
#if !defined FROM_OPTIONS || (1 ? -1 : 0u) < 0
#error the option is missing, or the condition was not converted to unsigned
#elif defined(TWICE) && TWICE(FROM_OPTIONS) == 14 && NOT_DEFINED == 0
#define CHOSEN 2
#else
#define CHOSEN 3
#endif

uint swizzled_stores(uint a) {
    uchar4 v = as_uchar4(a);
    v.xw = v.wx;
    v.lo.y += (uchar)1;
    v.s2 = 9;
    return as_uint(v);
}

CASES_KERNEL(builtins, BUILTIN_CASES, STORE_FIRST)
CASES_KERNEL(vectors, VECTOR_CASES, STORE_FIRST)
#endif
