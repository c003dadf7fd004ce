/* What the front end must know at compile time. A false claim makes an array's length negative. */
#define CLAIM(claim) typedef char holds[(claim) ? 1 : -1]
#define CLAIM_TYPE(value, type) \
    extern constant __typeof__(value) of_##type; \
    extern constant type of_##type

/* Literals take the first type that holds them. */
CLAIM_TYPE(2147483647, int);
CLAIM_TYPE(2147483648, long);
CLAIM_TYPE(0x80000000, uint);
CLAIM_TYPE(0x8000000000000000, ulong);
CLAIM_TYPE(4294967296u, ulong);
CLAIM_TYPE('a', int);
CLAIM_TYPE(1.0, double);
CLAIM_TYPE(1.0h, half);
CLAIM(017 == 15 && 0b101 == 5 && 0XfUL == 15 && '\377' == -1 && '\n' == 10);
CLAIM(0x1.8p1f == 3 && .5e1 == 5 && 1.e-1f == 0.1f && 0.1f != 0.1 && 1e-45f > 0);
CLAIM(sizeof "ab" "c" == 4 && "abc"[1] == 'b');
void named(void) { CLAIM(sizeof __func__ == 6 && __func__[4] == 'd'); }

/* Promotions and the usual conversions. */
CLAIM_TYPE((char)1 + (uchar)1, int);
CLAIM_TYPE(1u + 1L, long);
CLAIM_TYPE(1 << 1L, int);
CLAIM_TYPE(1L + 1.0f, float);
CLAIM_TYPE(1.0h + 1, half);
CLAIM_TYPE(1.0h + (bfloat)1, float);
CLAIM_TYPE(1 ? 1 : 1u, uint);
CLAIM(-1 > 1u && -1L < 1u && (char)200 == -56 && (uchar)-1 == 255 && (bool)0.5f == 1);
CLAIM(-7 / 2 == -3 && -7 % 2 == -1 && -8 >> 1 == -4 && 1 << 33 == 2 && 1L << 33 == 8589934592);
CLAIM((int)-2.9f == -2 && (ulong)1e19 == 10000000000000000000u && (float)16777217 == 16777216);
CLAIM((0 && 1 / 0) == 0 && (2 || 0) == 1 && !0.0f && !!NAN && NAN != NAN && 1 + 2 * 3 == 7);

/* half and bfloat round to nearest even, once. */
CLAIM(as_ushort(1.0h) == 0x3c00 && as_ushort(-65504.0h) == 0xfbff && (half)65520 == INFINITY);
CLAIM((half)2049 == 2048.0f && (half)2051 == 2052.0f && as_ushort((half)0x1.8p-24) == 2);
CLAIM(as_ushort((half)0x1p-25) == 0 && as_ushort((half)0x1.0000000001p-25) == 1);
CLAIM((bfloat)257 == 256.0f && (bfloat)0x4040000000000001 == 0x1.02p62f);
CLAIM(2048.0h + 1.0h == 2048.0f && !-0.0h);

/* Vectors. */
CLAIM_TYPE((char4)1 + 1, char4);
CLAIM_TYPE((double2)1 < 2, long2);
CLAIM_TYPE(!(uchar8)1, char8);
CLAIM_TYPE((float3)(1).hi, float2);
CLAIM(sizeof(float3) == 16 && vec_step(float3) == 4 && vec_step(1) == 1);
CLAIM((int4)((int2)(1, 2), 3, 4).wzyx.lo.y == 3 && (int8)(0, 1, 2, 3, 4, 5, 6, 7).odd.s2 == 5);
CLAIM(((int2)(1, 2) == 2).y == -1 && ((int2)(1, 0) && 5).x == -1 && ((int2)true).x == -1);
CLAIM(((char2)100 + (char2)100).x == -56 && ((uchar2)1 << 9).x == 2 && (-(uchar2)1).y == 255);
CLAIM(((int2)(1, -1) ? 10 : 20).x == 20 && ((int2)(1, -1) ? 10 : 20).y == 10);
CLAIM(as_int(1.0f) == 0x3f800000 && as_char4(0x80030201).w == -128 && as_int2(1L << 32).y == 1);
CLAIM(as_ulong((short4)(-1, 0, 2, -2)) == 0xfffe00020000ffff);

/* Layout. */
#define OFFSET(type, member) ((size_t) & ((type *)0)->member)
typedef struct { char a; float3 b; short c; } padded;
typedef struct __attribute__((packed)) { char a; long b; } tight;
typedef struct { char a; int b __attribute__((aligned(32))); } spaced;
typedef struct { char a; union { int b; struct { short c, d; }; }; } unnamed;
enum level { LOW = -1, MIDDLE, HIGH = MIDDLE + 5, };
CLAIM(sizeof(padded) == 48 && OFFSET(padded, b) == 16 && __alignof__(padded) == 16);
CLAIM(sizeof(tight) == 9 && OFFSET(tight, b) == 1 && sizeof(spaced) == 64);
CLAIM(OFFSET(unnamed, d) == 6 && sizeof(enum level) == 4 && HIGH == 5);
#define PAIR 2
#define pack(x) ignored
#pragma pack(push, PAIR)
typedef struct { char a; float4 b; char c __attribute__((aligned(8))); } paired;
_Pragma("pack(push)") _Pragma("pack(1)") typedef struct { char a; int b; } single;
#pragma pack(pop)
typedef struct { char a; int b; } paired_again;
#pragma pack()
typedef struct { char a; int b; } loose;
CLAIM(sizeof(paired) == 20 && OFFSET(paired, b) == 2 && __alignof__(paired) == 2);
CLAIM(sizeof(single) == 5 && sizeof(paired_again) == 6 && sizeof(loose) == 8);
CLAIM(sizeof(int (*)[4]) == 8 && sizeof(int *[4]) == 32 && sizeof(*(int (*)[3][4])0) == 48);

/* Initializers. */
typedef struct { int a[2]; struct { char b, c; } inner; } nested;
constant int sparse[] = {1, [4] = 5, 6, [1] = 2};
constant nested elided[] = {1, 2, 3, 4, 5, [2].inner.b = 7, 8, {{9}, {.c = 10}}};
constant nested replaced = {.a = {1, 2}, .a = {3}};
constant nested copied = elided[2];
constant unnamed through = {.c = 1, 2};
constant char words[][4] = {"ab", {"cdef"}, {'g'}};
constant float4 lanes = {1, (float2)(2, 3)};
constant int splat_count = sizeof sparse / sizeof *sparse;
CLAIM(splat_count == 6 && sparse[1] == 2 && sparse[2] == 0 && sparse[5] == 6);
CLAIM(sizeof elided == 4 * sizeof(nested) && elided[0].inner.c == 4 && elided[1].a[0] == 5);
CLAIM(elided[2].inner.c == 8 && elided[3].a[0] == 9 && elided[3].inner.c == 10);
CLAIM(replaced.a[0] == 3 && replaced.a[1] == 0 && copied.inner.b == 7 && through.b == 0x20001);
CLAIM(sizeof words == 12 && words[0][2] == 0 && words[1][3] == 'f' && words[2][0] == 'g');
CLAIM(lanes.z == 3 && lanes.w == 0 && *(sparse + 4) == 5);

/* Overloads. */
float mix(int only);
CLAIM_TYPE(max(1, 2), int);
CLAIM_TYPE(max((size_t)1, 2), ulong);
CLAIM_TYPE(abs((char4)1), uchar4);
CLAIM_TYPE(pow(1.0f, 2), float);
CLAIM_TYPE(clamp((float4)1, 0.0, 1), float4);
CLAIM_TYPE(isnan((double2)1), long2);
CLAIM_TYPE(isnan(1.0), int);
CLAIM_TYPE(mix(1), float);
CLAIM_TYPE(mix(1.0, 2.0, 0.5), double);

void scopes(void) {
    const int width = 4;
    int row[width * 2], uint = 0;
    CLAIM(sizeof row == 32 && sizeof uint == 4);
    {
        typedef long row;
        struct level_pair { row a, b; };
        CLAIM(sizeof(struct level_pair) == 16);
    }
}
