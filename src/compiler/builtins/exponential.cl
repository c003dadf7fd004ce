/* exponential.cl: exponentials, logarithms, powers and the hyperbolic functions.
 *
 * A constant in two parts has a first one short enough that its product with an exponent is exact,
 * with or without a fused multiply-add. A wide number is a pair whose sum is its value.
 */

/* Keeps a NaN. */
__for(T: float double)
T __limit(T x, T low, T high) {
    x = x < low ? low : x;
    return x > high ? high : x;
}

/* x + n log(2), in two steps. */
__for(T: float double)
T __add_ln2_high(T x, T n) { return mad(n, __by_type(T, 0x1.62e4p-1f, 0x1.62e42fefa38p-1), x); }

__for(T: float double)
T __add_ln2_low(T x, T n) {
    return mad(n, __by_type(T, 0x1.7f7d1cp-20f, 0x1.ef35793c7673p-45), x);
}

/* Likewise x + n log10(2). */
__for(T: float double)
T __add_lg2_high(T x, T n) { return mad(n, __by_type(T, 0x1.344p-2f, 0x1.34413509f7p-2), x); }

__for(T: float double)
T __add_lg2_low(T x, T n) {
    return mad(n, __by_type(T, 0x1.3509f8p-18f, 0x1.3fde623e2566bp-43), x);
}

/* ---- Exponentials: x = n log(2) + r, with |r| at most log(2) / 2 ---- */

__for(T: float double)
T __exp_reduced(T r) { return mad(mad(__exp_polynomial(r), r, (T)1), r, (T)1); }

/* Beyond this every exponential is 0 or infinite, and within it __scale works. */
__for(T: float double)
T __exp_limit(T x) { return __limit(x, __by_type(T, -170, -1400), __by_type(T, 170, 1400)); }

/* exp(x) 2^shift. */
__for(T: float double)
T __exp_shifted(T x, int shift) {
    x = __exp_limit(x);
    T n = rint(x * (T)M_LOG2E);
    return __scale(__exp_reduced(__add_ln2_low(__add_ln2_high(x, -n), -n)), (int)n + shift);
}

/* factor exp(high + low), which overflows or underflows only as a whole. */
__for(T: float double)
T __exp_wide(T high, T low, T factor) {
    T x = __exp_limit(high), n = rint(x * (T)M_LOG2E);
    T r = __add_ln2_high(x, -n) + __add_ln2_low(x == high ? low : (T)0, -n);
    return __scale(__exp_reduced(r) * factor, (int)n);
}

__for(T: float double) __lanewise
T exp(T x) { return __exp_shifted(x, 0); }

__for(T: float double) __lanewise
T exp2(T x) {
    x = __exp_limit(x);
    T n = rint(x);
    return __scale(__exp_reduced((x - n) * (T)M_LN2), (int)n);
}

__for(T: float double) __lanewise
T exp10(T x) {
    x = __limit(x, __by_type(T, -50, -400), __by_type(T, 50, 400));
    T n = rint(x * (T)3.32192809488736234787);
    return __scale(__exp_reduced(__add_lg2_low(__add_lg2_high(x, -n), -n) * (T)M_LN10), (int)n);
}

/* Half the result is formed, as 2^n alone may overflow where the result does not. */
__for(T: float double) __lanewise
T expm1(T x) {
    T limited = __limit(x, (T)-40, __by_type(T, 89, 710)), n = rint(limited * (T)M_LOG2E);
    T r = __add_ln2_low(__add_ln2_high(limited, -n), -n);
    T q = mad(r * r, __exp_polynomial(r), r), scale = __power_of_two(T, (int)n - 1);
    return fabs(x) < (T)0x1p-60f ? x : 2 * mad(scale, q, scale - (T)0.5);
}

/* ---- Logarithms: x = 2^e (1 + f), with 1 + f from sqrt(1/2) to sqrt(2) ---- */

/* The pair (f, e). Where the logarithm is not finite, e is the logarithm. */
__for(T: float double)
$T2 __log_reduce(T x) {
    T offset = 0;
    __unsigned(T) least = (__unsigned(T))1 << __fraction_bits(T);
    if (__bits(T, x) - least >= __bits(T, INFINITY) - least) {
        offset = x == 0 ? (T)-INFINITY : x < 0 ? (T)NAN : isfinite(x) ? (T)-__fraction_bits(T) : x;
        x *= (T)least;
    }
    __signed(T) e = (__signed(T))(__bits(T, x) - __bits(T, M_SQRT1_2)) >> __fraction_bits(T);
    return ($T2)(__as(T, __bits(T, x) - (e << __fraction_bits(T))) - 1, (T)(int)e + offset);
}

/* log(1 + f) - f. A double would need too long a polynomial, so it divides. */
__for(T: float double)
T __log_tail(T f) {
    if (sizeof(T) == 4)
        return f * f * __log_polynomial(f);
    T s = f / (2 + f), z = s * s, half_square = f * f * (T)0.5;
    return mad(s, mad(z, mad(z, __atanh_polynomial(z), (T)2 / 3), half_square), -half_square);
}

__for(T: float double) __lanewise
T log(T x) {
    $T2 parts = __log_reduce(x);
    return __add_ln2_high(parts.x + __add_ln2_low(__log_tail(parts.x), parts.y), parts.y);
}

__for(T: float double) __lanewise
T log2(T x) {
    $T2 parts = __log_reduce(x);
    T low = parts.x * __by_type(T, 0x1.4ae0cp-26f, 0x1.777d0ffda0d24p-56);
    return mad(parts.x, (T)M_LOG2E, mad(__log_tail(parts.x), (T)M_LOG2E, low)) + parts.y;
}

__for(T: float double) __lanewise
T log10(T x) {
    $T2 parts = __log_reduce(x);
    T low = parts.x * __by_type(T, -0x1.5b235ep-27f, 0x1.95355baaafad3p-57);
    low = mad(__log_tail(parts.x), (T)M_LOG10E, __add_lg2_low(low, parts.y));
    return __add_lg2_high(mad(parts.x, (T)M_LOG10E, low), parts.y);
}

/* The logarithm of the rounded sum, and to first order that of what the rounding lost. */
__for(T: float double) __lanewise
T log1p(T x) {
    T sum = 1 + x, lost = __is_ordinary(sum) ? (x - (sum - 1)) / sum : (T)0;
    $T2 parts = __log_reduce(sum);
    T low = __add_ln2_low(__log_tail(parts.x) + lost, parts.y);
    return sum == 1 ? x : __add_ln2_high(parts.x + low, parts.y);
}

/* log(x) as a wide number, from log(1 + f) = 2 atanh(s) with s = f / (2 + f). A power magnifies
 * its error up to 100 times in a float, and 750 in a double, whose second term is wide too. */
__for(T: float double)
$T2 __log_wide(T x) {
    $T2 parts = __log_reduce(x);
    T f = parts.x, e = parts.y, divisor = 2 + f, inverse = 1 / divisor;
    T s = f * inverse, back = s * divisor;
    T rest = f - back - __product_error(s, divisor, back);
    T s_low = mad(s, divisor - 2 - f, rest) * inverse;

    T z = s * s, cube = z * s, two_thirds = (T)2 / 3, term = cube * two_thirds;
    T low = mad(cube * z, __atanh_polynomial(z), 2 * mad(s_low, z, s_low));
    if (sizeof(T) == 8) {
        T cube_low = mad(__product_error(s, s, z), s, __product_error(z, s, cube));
        low += mad(cube_low, two_thirds, cube * 0x1.5555555555555p-55) +
               __product_error(cube, two_thirds, term);
    }
    T series = 2 * s + term, whole = __add_ln2_high((T)0, e), sum = whole + series;
    low = __add_ln2_low(low + (2 * s - series + term) + (whole - sum + series), e);
    T high = sum + low;
    return ($T2)(isfinite(e) ? high : e, sum - high + low);
}

/* ---- Powers ---- */

/* x to the power of the wide y. */
__for(T: float double)
T __power(T x, T y, T y_low) {
    $T2 logarithm = __log_wide(x);
    T high = logarithm.x * y;
    T low = mad(logarithm.y, y, mad(logarithm.x, y_low, __product_error(logarithm.x, y, high)));
    return __exp_wide(high, low, (T)1);
}

__for(T: float double) __lanewise
T powr(T x, T y) { return __power(x, y, (T)0); }

/* Squaring is the commonest use, and with a constant 2 only the product remains. */
__for(T: float double) __lanewise
T pow(T x, T y) {
    T result = __power(fabs(x), y, (T)0);
    if (signbit(x)) {
        bool is_whole = rint(y) == y, is_even = rint(y * (T)0.5) == y * (T)0.5;
        result = x == -1 && is_whole ? (T)1 : result;
        result = is_whole ? (is_even ? result : -result) : __is_ordinary(x) ? (T)NAN : result;
    }
    return y == 2 ? x * x : y == 0 || x == 1 ? (T)1 : result;
}

__for(T: float double) __lanewise
T pown(T x, int n) {
    T high = (T)(n & ~255), low = (T)(n & 255), y = high + low;
    T result = __power(fabs(x), y, high - y + low);
    return n == 2 ? x * x : n == 0 ? (T)1 : (n & 1) != 0 ? copysign(result, x) : result;
}

__for(T: float double) __lanewise
T rootn(T x, int n) {
    T degree = (T)n, y = 1 / degree, back = y * degree;
    T result = __power(fabs(x), y, (1 - back - __product_error(y, degree, back)) * y);
    return (n & 1) != 0 ? copysign(result, x) : n == 0 || x < 0 ? (T)NAN : result;
}

/* ---- Hyperbolic functions ---- */

__for(T: float double) __lanewise
T sinh(T x) {
    T a = fabs(x), z = a * a, rising = __exp_shifted(a, -1);
    return copysign(a < 1 ? mad(a * z, __sinh_polynomial(z), a) : rising - (T)0.25 / rising, x);
}

__for(T: float double) __lanewise
T cosh(T x) {
    T rising = __exp_shifted(fabs(x), -1);
    return rising + (T)0.25 / rising;
}

__for(T: float double) __lanewise
T tanh(T x) {
    T t = expm1(fabs(x) > 20 ? (T)40 : 2 * fabs(x));
    return copysign(t / (t + 2), x);
}

/* Long before its square overflows, an argument's inverse is just log(2 x). */
__for(T: float double) __lanewise
T asinh(T x) {
    T a = fabs(x), z = a * a;
    bool is_large = a > (T)0x1p60f;
    T logarithm = log1p(is_large ? a : a + z / (1 + sqrt(1 + z)));
    return copysign(logarithm + (is_large ? (T)M_LN2 : (T)0), x);
}

__for(T: float double) __lanewise
T acosh(T x) {
    T t = x < 1 ? (T)NAN : x - 1;
    bool is_large = x > (T)0x1p60f;
    return log1p(is_large ? x : t + sqrt(mad(t, t, t + t))) + (is_large ? (T)M_LN2 : (T)0);
}

__for(T: float double) __lanewise
T atanh(T x) {
    T a = fabs(x);
    return copysign(a > 1 ? (T)NAN : (T)0.5 * log1p(2 * a / (1 - a)), x);
}
