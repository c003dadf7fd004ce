/* Floating point. Each case gives the error allowed in units of the last place, an expression in
 * the kernel language, and its value on the host. x is in [-8, 8], and y in [0.25, 8]. */

/* clang-format off */
#define EVERYDAY_CASES(X) \
    X(0.5, x + y, x + y) X(0.5, x - y, x - y) X(0.5, x * y, x * y) X(2.5, x / y, x / y) \
    X(0.5, fma(x, y, -x), fmal(x, y, -x)) X(3, sqrt(y), sqrtl(y)) X(2, rsqrt(y), 1 / sqrtl(y)) \
    X(0, floor(x), floorl(x)) X(0, ceil(x), ceill(x)) X(0, trunc(x), truncl(x)) \
    X(0, round(x), roundl(x)) X(0, rint(x), rintl(x)) X(0, copysign(y, x), copysignl(y, x)) \
    X(0, fmin(fabs(x), y), fminl(fabsl(x), y)) X(0, fmax(x, x * NAN), x) \
    X(3, exp(x), expl(x)) X(3, log(y), logl(y)) X(4, sin(x), sinl(x))

#define FLOAT_CASES(X) \
    EVERYDAY_CASES(X) \
    X(4, cos(x), cosl(x)) X(3, exp2(x), exp2l(x)) X(3, log2(y), log2l(y)) \
    X(16, pow(y, x), powl(y, x)) X(6, atan2(x, y), atan2l(x, y)) X(5, tanh(x), tanhl(x)) \
    X(0, fmod(x, y), fmodl(x, y)) X(0, clamp(x, -1.0f, y), fminl(fmaxl(x, -1), y)) \
    X(0, step(y, x), x >= y) X(2, mix(y, 2 * y, 0.25f), 1.25 * y) \
    X(3, dot((float3)(x, y, 1), (float3)(x, y, 2)), x * x + y * y + 2) \
    X(4, length((float2)(x, y)), hypotl(x, y)) \
    X(4, distance((float4)(x, y, 1, 0), (float4)(0, 0, 1, 0)), hypotl(x, y)) \
    X(6, normalize((float2)(x, y)).y, y / hypotl(x, y)) \
    X(1, cross((float3)(x, 0, 0), (float3)(0, y, 0)).z, x * y)
/* clang-format on */

#ifdef __OPENCL_VERSION__
#define STORE(ulps, expression, expected) out[row++ * n + i] = (expression);
#define MATH_KERNEL(name, real, CASES)                                    \
    kernel void name(global real *out, global real *xs, global real *ys) { \
        size_t i = get_global_id(0), n = get_global_size(0), row = 0;     \
        real x = xs[i], y = ys[i];                                        \
        CASES(STORE)                                                      \
    }

MATH_KERNEL(floats, float, FLOAT_CASES)
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
MATH_KERNEL(doubles, double, EVERYDAY_CASES)
#endif
#endif
