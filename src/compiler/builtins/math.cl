/* math.cl: arithmetic, rounding, remainders and the parts of a number. */

__for(F: sqrt floor ceil rint fabs, T: float double) __lanewise
T $F(T x) { return __quoin_$F(x); }

__for(T: float double) __lanewise
T trunc(T x) { return __quoin_ftrunc(x); }

__for(F: fmin fmax, T: float double) __lanewise
T $F(T a, T b) { return __quoin_$F(a, b); }

__for(T: float double) __lanewise
T fma(T a, T b, T c) { return __quoin_fma(a, b, c); }

__for(T: float double) __lanewise
T mad(T a, T b, T c) { return __quoin_fmad(a, b, c); }

__for(T: float double) __lanewise
T rsqrt(T x) { return 1 / sqrt(x); }

__for(T: floats) __lanewise
T copysign(T x, T sign) { return bitselect(x, sign, __as(T, (__unsigned(T))__sign_bit(T))); }

/* x, negated if sign is negative. */
__for(T: float double)
T __flip(T x, T sign) { return __as(T, __bits(T, x) ^ (__bits(T, sign) & __sign_bit(T))); }

/* The number just under 1/2 carries a tie outward, and nothing smaller. */
__for(T: float double) __lanewise
T round(T x) { return trunc(x + copysign(__by_type(T, 0x1.fffffep-2f, 0x1.fffffffffffffp-2), x)); }

__for(T: float double) __lanewise
T fdim(T a, T b) { return a <= b ? (T)0 : a - b; }

__for(T: float double) __lanewise
T maxmag(T a, T b) { return fabs(a) > fabs(b) ? a : fabs(b) > fabs(a) ? b : fmax(a, b); }

__for(T: float double) __lanewise
T minmag(T a, T b) { return fabs(a) < fabs(b) ? a : fabs(b) < fabs(a) ? b : fmin(a, b); }

__for(T: float double half) __lanewise
T nan(__unsigned(T) code) {
    return __as(T, (__unsigned(T))((__bits(T, NAN) | code) & ~__sign_bit(T)));
}

__for(T: floats) __lanewise
T nextafter(T x, T toward) {
    __signed(T) bits = __as(__signed(T), x) + ((x < toward) == (x > 0) ? 1 : -1);
    T next = x == 0 ? copysign(__as(T, (__signed(T))1), toward) : __as(T, bits);
    return isunordered(x, toward) ? (T)(x + toward) : x == toward ? toward : next;
}

__for(T: floats, S: writable) __lanewise
T fract(T x, S T *whole) {
    T below = floor(x), under_one = __as(T, (__unsigned(T))(__bits(T, 1) - 1));
    T part = x - below;
    *whole = below;
    return x == 0 || isinf(x) ? copysign((T)0, x) : part > under_one ? under_one : part;
}

__for(T: floats, S: writable) __lanewise
T modf(T x, S T *whole) {
    *whole = trunc(x);
    return copysign(isinf(x) ? (T)0 : (T)(x - trunc(x)), x);
}

/* a * b - product, where product is a * b rounded. */
__for(T: float double)
T __product_error(T a, T b, T product) {
    if (__has_fma)
        return fma(a, b, -product);
    __unsigned(T) upper = ~(__unsigned(T))0 << (__fraction_bits(T) / 2 + 1);
    T a_high = __as(T, __bits(T, a) & upper), a_low = a - a_high;
    T b_high = __as(T, __bits(T, b) & upper), b_low = b - b_high;
    return a_high * b_high - product + a_high * b_low + a_low * b_high + a_low * b_low;
}

/* ---- Exponents ---- */

/* x * 2^n, for n within twice the range of exponents. Rounds once if x is near 1. */
__for(T: float double)
T __scale(T x, int n) { return x * __power_of_two(T, n >> 1) * __power_of_two(T, n - (n >> 1)); }

__for(T: float double)
bool __is_ordinary(T x) { return x != 0 && isfinite(x); }

/* A finite x other than 0 is __significand(x) * 2^__exponent(x), the former from 1 up to 2. */
__for(T: float double)
int __exponent(T x) {
    int lift = fabs(x) < __by_type(T, FLT_MIN, DBL_MIN) ? __fraction_bits(T) : 0;
    int biased = (int)(__bits(T, fabs(x) * __power_of_two(T, lift)) >> __fraction_bits(T));
    return biased - __exponent_bias(T) - lift;
}

__for(T: float double)
T __significand(T x) {
    int lift = fabs(x) < __by_type(T, FLT_MIN, DBL_MIN) ? __fraction_bits(T) : 0;
    return bitselect(x * __power_of_two(T, lift), (T)1, (T)INFINITY);
}

__for(T: float double) __lanewise
int ilogb(T x) { return x == 0 ? FP_ILOGB0 : isfinite(x) ? __exponent(x) : INT_MAX; }

__for(T: float double) __lanewise
T logb(T x) { return x == 0 ? (T)-INFINITY : isfinite(x) ? (T)__exponent(x) : fabs(x); }

__for(T: float double, S: writable) __lanewise
T frexp(T x, S int *exponent) {
    *exponent = __is_ordinary(x) ? __exponent(x) + 1 : 0;
    return __is_ordinary(x) ? __significand(x) * (T)0.5 : x;
}

__for(T: float double) __lanewise
T ldexp(T x, int n) {
    int limit = 2 * __exponent_bias(T) - 2;
    int exponent = clamp(__exponent(x) + clamp(n, -4096, 4096), -limit, limit);
    return __is_ordinary(x) ? __scale(__significand(x), exponent) : x;
}

/* ---- Roots ---- */

/* Newton's method on [1, 8), from a parabola that is 2% off. */
__for(T: float double) __lanewise
T cbrt(T x) {
    int exponent = __exponent(x), third = (exponent + 3072) / 3 - 1024;
    T m = fabs(__significand(x)) * __power_of_two(T, exponent - 3 * third);
    T root = mad(mad(m, (T)-0.01116f, (T)0.23625f), m, (T)0.81379f);
    #pragma unroll
    for (int i = 0; i < (sizeof(T) == 4 ? 3 : 4); i++)
        root = mad(m / (root * root) - root, (T)1 / 3, root);
    return __is_ordinary(x) ? copysign(root * __power_of_two(T, third), x) : x;
}

__for(T: float double) __lanewise
T hypot(T a, T b) { return isinf(a) || isinf(b) ? (T)INFINITY : length(($T2)(a, b)); }

/* ---- Remainders ---- */

/* The exact remainder of |x| / |y|, and the low 7 bits of its quotient: long division of the
 * significands, by as many bits at a time as their word has to spare. The quotient is rounded down,
 * or to nearest even. */
__for(T: float double)
$T2 __long_division(T x, T y, bool to_nearest) {
    T rest = isfinite(x) && fabs(y) > 0 ? fabs(x) : (T)NAN;
    uint quotient = 0;
    if (rest >= fabs(y)) {
        __unsigned(T) one = (__unsigned(T))1 << __fraction_bits(T);
        __unsigned(T) dividend = (__bits(T, __significand(x)) & (one - 1)) | one;
        __unsigned(T) divisor = (__bits(T, __significand(y)) & (one - 1)) | one;
        /* The clamp changes no value. It shows the compiler that the loop is short. */
        int left = clamp(__exponent(x) - __exponent(y), 0, sizeof(T) == 4 ? 280 : 2100);
        int spare = (int)(8 * sizeof(T)) - __fraction_bits(T) - 1;
        do {
            int count = min(left, spare);
            dividend <<= count;
            __unsigned(T) digit = dividend / divisor;
            dividend -= digit * divisor;
            quotient = (quotient << count) + (uint)digit;
            left -= spare;
        } while (left > 0);
        if (to_nearest && 2 * dividend + (quotient & 1) > divisor) {
            dividend -= divisor;
            quotient++;
        }
        rest = __scale((T)(__signed(T))dividend / (T)one, __exponent(y));
    } else if (to_nearest && rest > fabs(y) - rest) {
        rest -= fabs(y);
        quotient = 1;
    }
    return ($T2)(rest, (T)(int)(quotient & 127u));
}

__for(T: float double) __lanewise
T fmod(T x, T y) { return copysign(__long_division(x, y, false).x, x); }

__for(T: float double, S: writable) __lanewise
T remquo(T x, T y, S int *quotient) {
    $T2 division = __long_division(x, y, true);
    *quotient = (int)__flip(division.y, __flip(x, y));
    return __flip(division.x, x);
}

__for(T: float double) __lanewise
T remainder(T x, T y) { return __flip(__long_division(x, y, true).x, x); }

/* ---- The forms with less accuracy. Where natives.c has nothing faster, they are precise. ---- */

__for(K: native half, F: sin cos tan exp exp2 exp10 log log2 log10 sqrt rsqrt, T: float double)
__lanewise
T $K_$F(T x) { return $F(x); }

__for(K: native half, T: float double) __lanewise
T $K_powr(T x, T y) { return powr(x, y); }

__for(K: native half, T: float double) __lanewise
T $K_divide(T a, T b) { return a / b; }

__for(K: native half, T: float double) __lanewise
T $K_recip(T x) { return $K_divide((T)1, x); }
