/* The library is parsed only where it is used, so this uses all of it: every function, for every
 * type and width, must compile without a warning and have the type that OpenCL gives it. */
#include <stdio.h>

#include "columns.h"
#include "compiler/compiler.h"

/* In a call, v, u and n are vectors: of the type, its unsigned counterpart and int. s is a scalar,
 * and g, l, k and p point to scalars in the four address spaces. SAME checks a result's type. */
static const char declarations[] =
    "#define JOIN_(a, b, c) a##b##c\n"
    "#define JOIN(a, b, c) JOIN_(a, b, c)\n"
    "#define SAME(like, call) { char size[sizeof(call) == sizeof(like) ? 1 : -1]; like = call; }\n"
    "#define V(call) SAME(v, call)\n"
    "#define F1(a, b, c, d) V(a(v)) V(b(v)) V(c(v)) V(d(v))\n"
    "#define F2(a, b, c) V(a(v, v)) V(b(v, v)) V(c(v, v))\n"
    "#define F3(a, b) V(a(v, v, v)) V(b(v, v, v))\n"
    "#define R1(f) SAME(r, f(v))\n"
    "#define R2(f) SAME(r, f(v, v))\n"
    "#define MODES(F, x) F(x, ) F(x, _rte) F(x, _rtz) F(x, _rtp) F(x, _rtn)\n"
    "#define CONVERT(to, mode) JOIN(convert_##to, N, mode)(v);\n"
    "#define WHOLE(to, mode) CONVERT(to, mode) CONVERT(to, _sat##mode)\n"
    "#define STORE(name, mode) JOIN(name, N, mode)(v, 0, (global half *)g);\n"
    "#define COMBINE(f) SAME(s, f##_add(s)) SAME(s, f##_min(s)) SAME(s, f##_max(s))\n"
    "#define ATOMICS(f, p) SAME(s, f##_add(p, s) + f##_sub(p, s) + f##_xchg(p, s) + f##_inc(p) + "
    "f##_dec(p) + f##_min(p, s) + f##_max(p, s) + f##_and(p, s) + f##_or(p, s) + f##_xor(p, s) + "
    "f##_cmpxchg(p, s, s))\n";

static const char calls[] =
    "F2(min, max, max) F3(clamp, bitselect) V(min(v, s)) V(clamp(v, s, s)) V(select(v, v, u))\n"
    "MODES(WHOLE, char) MODES(WHOLE, uchar) MODES(WHOLE, short) MODES(WHOLE, ushort)\n"
    "MODES(WHOLE, int) MODES(WHOLE, uint) MODES(WHOLE, long) MODES(WHOLE, ulong)\n"
    "MODES(CONVERT, half) MODES(CONVERT, bfloat) MODES(CONVERT, float)\n"
    "#ifdef cl_khr_fp64\nMODES(CONVERT, double)\n#endif\n"
    "event_t e = async_work_group_copy((local TN *)l, (global TN *)g, 1, 0);\n"
    "async_work_group_copy((global TN *)g, (local TN *)l, 1, e); prefetch((global TN *)g, 1);\n"
    "V(sub_group_broadcast(v, 0)) V(sub_group_shuffle(v, 1)) V(sub_group_shuffle_xor(v, 1))\n"
    "V(sub_group_shuffle_up(v, 1)) V(sub_group_shuffle_down(v, 1))\n"
    "V(sub_group_broadcast_first(v))\n"
    "#if LANES == 1\n"
    "COMBINE(sub_group_reduce) COMBINE(sub_group_scan_inclusive)\n"
    "COMBINE(sub_group_scan_exclusive) sub_group_non_uniform_all_equal(s);\n"
    "#if SIZE >= 4 || IS_FLOAT\n"
    "COMBINE(work_group_reduce) COMBINE(work_group_scan_inclusive)\n"
    "COMBINE(work_group_scan_exclusive) SAME(s, work_group_broadcast(s, 0))\n"
    "SAME(s, work_group_broadcast(s, 0, 0)) SAME(s, work_group_broadcast(s, 0, 0, 0))\n#endif\n"
    "#else\n"
    "V(JOIN(vload, N, )(0, g) + JOIN(vload, N, )(0, l) + JOIN(vload, N, )(0, k))\n"
    "JOIN(vstore, N, )(v, 0, g); JOIN(vstore, N, )(v, 0, l); JOIN(vstore, N, )(v, 0, p);\n"
    "#endif\n"
    "#if LANES != 1 && LANES != 3\n"
    "V(shuffle((JOIN(T, 16, ))(s), u)) V(shuffle2(v, v, u))\n"
    "#endif\n"

    "#if !IS_FLOAT\n"
    "F1(clz, ctz, popcount, clz) F2(add_sat, sub_sat, hadd) F2(rhadd, mul_hi, rotate)\n"
    "F3(mad_hi, mad_sat) SAME(u, abs(v)) SAME(u, abs_diff(v, v))\n"
    "#if SIZE < 8\nupsample(v, u);\n#endif\n"
    "#if SIZE == 4\nV(mul24(v, v)) V(mad24(v, v, v))\n#endif\n"
    "#if IS_SIGNED\nint all_or_any = all(v) + any(v);\n#endif\n"
    "#if SIZE == 4 || (SIZE == 8 && defined cl_khr_int64_base_atomics)\n"
    "ATOMICS(atomic, g) ATOMICS(atomic, l) ATOMICS(atom, g) ATOMICS(atom, l)\n#endif\n"

    "#else\n"
    "F1(acos, acosh, acospi, asin) F1(asinh, asinpi, atan, atanh) F1(atanpi, cbrt, ceil, cos)\n"
    "F1(cosh, cospi, erf, erfc) F1(exp, exp2, exp10, expm1) F1(fabs, floor, lgamma, log)\n"
    "F1(log2, log10, log1p, logb) F1(rint, round, rsqrt, sin) F1(sinh, sinpi, sqrt, tan)\n"
    "F1(tanh, tanpi, tgamma, trunc) F1(degrees, radians, sign, sign)\n"
    "F2(atan2, atan2pi, copysign) F2(fdim, fmax, fmin) F2(fmod, hypot, maxmag)\n"
    "F2(minmag, nextafter, pow) F2(powr, remainder, step) F3(fma, mad) F3(mix, smoothstep)\n"
    "V(fmax(v, s)) V(mix(v, v, s)) V(step(s, v)) V(smoothstep(s, s, v))\n"
    "V(ldexp(v, n)) V(ldexp(v, 1)) V(pown(v, n)) V(rootn(v, n)) SAME(n, ilogb(v))\n"
    "V(fract(v, &v)) V(modf(v, (global TN *)g)) V(sincos(v, (local TN *)l))\n"
    "V(frexp(v, &n)) V(lgamma_r(v, &n)) V(remquo(v, v, &n))\n"
    "R1(isfinite) R1(isinf) R1(isnan) R1(isnormal) R1(signbit) R2(isequal) R2(isnotequal)\n"
    "R2(isgreater) R2(isgreaterequal) R2(isless) R2(islessequal) R2(islessgreater)\n"
    "R2(isordered) R2(isunordered)\n"
    "#if LANES <= 4\n"
    "SAME(s, dot(v, v)) SAME(s, length(v)) SAME(s, distance(v, v)) V(normalize(v))\n#endif\n"
    "#if LANES == 3 || LANES == 4\nV(cross(v, v))\n#endif\n"
    "#if SIZE > 2\nV(nan(u)) MODES(STORE, vstore_half) MODES(STORE, vstorea_half)\n#endif\n"
    "#if SIZE == 4\n"
    "V(JOIN(vload_half, N, )(0, (constant half *)k) + JOIN(vloada_half, N, )(0, (half *)p))\n"
    "#define RELAXED(f) F1(f##_sin, f##_cos, f##_tan, f##_exp) F1(f##_exp2, f##_exp10, f##_log, "
    "f##_log2) F1(f##_log10, f##_sqrt, f##_rsqrt, f##_recip) F2(f##_divide, f##_powr, f##_powr)\n"
    "RELAXED(native) RELAXED(half)\n"
    "#endif\n"
    "#endif\n";

static void expect_to_compile(quoin_target target, const format *f, int lanes) {
    static const char *const integers[] = {[1] = "char", [2] = "short", [4] = "int", [8] = "long"};
    char width[16] = "", options[256];
    if (lanes > 1)
        snprintf(width, sizeof width, "%d", lanes);
    snprintf(options, sizeof options,
             "-Werror -DT=%s -DN=%s -DTN=%s%s -DLANES=%d -DSIZE=%d -DIS_FLOAT=%d -DIS_SIGNED=%d",
             f->name, width, f->name, width, lanes, f->size, f->precision != 0, f->is_signed);
    quoin_text source = {0};
    quoin_text_format(&source,
                      "%skernel void calls(global T *g, local T *l, constant T *k, TN v) {\n"
                      "T s = *k, p[16]; u%s%s u = 0; int%s n = 0; %s%s r;\n%s}\n",
                      declarations, integers[f->size], width, width,
                      lanes > 1 ? integers[f->size] : "int", width, calls);
    quoin_unit *unit = NULL;
    quoin_error *error = quoin_unit_create(
        &(quoin_unit_desc){.source = source.data, .options = options, .target = target}, &unit);
    quoin_text_release(&source);
    if (error)
        print_error("with %s:\n", options);
    expect_success(error);
    quoin_unit_destroy(unit);
}

static void every_overload_compiles(void **state) {
    (void)state;
    static const int widths[] = {1, 2, 3, 4, 8, 16};
    const quoin_target full = {.kind = QUOIN_TARGET_KIND_CPU,
                               .features = QUOIN_TARGET_DOUBLE | QUOIN_TARGET_ATOMIC64 |
                                           QUOIN_TARGET_SUB_GROUPS | QUOIN_TARGET_FMA,
                               .sub_group_size = 32};
    for (size_t type = 0; type < FORMATS; type++)
        for (size_t i = 0; i < QUOIN_COUNT(widths); i++)
            expect_to_compile(full, &formats[type], widths[i]);
}

static void no_other_type_needs_double(void **state) {
    (void)state;
    const quoin_target metal = {.kind = QUOIN_TARGET_KIND_METAL,
                                .version = 320,
                                .features = QUOIN_TARGET_SUB_GROUPS,
                                .sub_group_size = 32};
    for (size_t type = 0; type < DOUBLE; type++)
        expect_to_compile(metal, &formats[type], 4);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_overload_compiles),
        cmocka_unit_test(no_other_type_needs_double),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
