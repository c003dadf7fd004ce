/* trigonometric.cl: the circular functions and their inverses.
 *
 * An angle is reduced to the pair (r, n): it is r + n pi/2, with |r| at most about pi/4.
 */

/* The fraction of 2/pi, after a word of zeros. */
constant uint __two_over_pi_float[] = {
    0x00000000, 0xa2f9836e, 0x4e441529, 0xfc2757d1, 0xf534ddc0, 0xdb629599, 0x3c439041, 0xfe5163ab};

constant ulong __two_over_pi_double[] = {
    0x0000000000000000, 0xa2f9836e4e441529, 0xfc2757d1f534ddc0, 0xdb6295993c439041,
    0xfe5163abdebbc561, 0xb7246e3a424dd2e0, 0x06492eea09d1921c, 0xfe1deb1cb129a73e,
    0xe88235f52ebb4484, 0xe99c7026b45f7e41, 0x3991d639835339f4, 0x9c845f8bbdf9283b,
    0x1ff897ffde05980f, 0xef2f118b5a0a6d1f, 0x6d367ecf27cb09b7, 0x4f463f669e5fea2d,
    0x7527bac7ebe5f17b, 0x3d0739f78a5292ea, 0x6bfb5fb11f8d5d08, 0x56033046fc7b6bab};

/* The word that starts count bits into the pair. */
__for(U: uint ulong)
U __funnel(U high, U low, uint count) { return high << count | low >> 1 >> ~count; }

/* Payne and Hanek's reduction. Earlier bits of 2/pi only add whole turns, so the significand is
 * multiplied by three words of them. The product's top 2 bits are n, and the rest r / (pi/2). */
__for(T: float double)
$T2 __reduce_large_angle(T a) {
    uint width = 8 * sizeof(T);
    __unsigned(T) one = (__unsigned(T))1 << __fraction_bits(T);
    __unsigned(T) significand = (__bits(T, a) & (one - 1)) | one;
    uint start = (uint)(__bits(T, a) >> __fraction_bits(T)) + width -
                 (__exponent_bias(T) + __fraction_bits(T) + 2);
    uint word = min(start / width, sizeof(T) == 4 ? 4u : 16u), shift = start % width;
    __unsigned(T) w0 = __two_over_pi_$T[word], w1 = __two_over_pi_$T[word + 1];
    __unsigned(T) w2 = __two_over_pi_$T[word + 2], w3 = __two_over_pi_$T[word + 3];
    w0 = __funnel(w0, w1, shift);
    w1 = __funnel(w1, w2, shift);
    w2 = __funnel(w2, w3, shift);
    __unsigned(T) carried = mul_hi(significand, w2), low = significand * w1 + carried;
    __unsigned(T) high = significand * w0 + mul_hi(significand, w1) + (low < carried);

    /* Both words are read as signed, so that a small fraction has small terms. */
    high += low >> (width - 1);
    __unsigned(T) n = (high + (__sign_bit(T) >> 2)) >> (width - 2);
    __signed(T) top = high - (n << (width - 2));
    T head = (T)top, unit = __by_type(T, 0x1p-32f, 0x1p-64);
    T tail = mad((T)(__signed(T))low, unit, (T)(top - (__signed(T))head));
    T r = head * (T)M_PI_2;
    T rest = mad(head, __by_type(T, -0x1.777a5cp-25f, 0x1.1a62633145c07p-54), tail * (T)M_PI_2);
    r = (r + (rest + __product_error(head, (T)M_PI_2, r))) * (4 * unit);
    return ($T2)(isfinite(a) ? r : (T)NAN, (T)(int)n);
}

/* Cody and Waite's reduction, for a that is not negative. Without a fused multiply-add, pi/2 is cut
 * into parts whose products with n are exact. */
__for(T: float double)
$T2 __reduce_angle(T a) {
    T n = rint(a * (T)M_2_PI), r = a;
    if (__has_fma) {
        r = fma(-n, (T)M_PI_2, r);
        r = fma(-n, __by_type(T, -0x1.777a5cp-25f, 0x1.1a62633145c07p-54), r);
        r = fma(-n, __by_type(T, -0x1.ee59dap-50f, -0x1.f1976b7ed8fbcp-110), r);
    } else {
        r -= n * __by_type(T, 0x1.92p+0f, 0x1.921fb548p+0);
        r -= n * __by_type(T, 0x1.fb4p-12f, -0x1.de973dc8p-31);
        r -= n * __by_type(T, 0x1.444p-24f, -0x1.9d9cceb8p-62);
        r -= n * __by_type(T, 0x1.68cp-39f, -0x1.1fc8f8cbb5bf7p-93);
        if (sizeof(T) == 4)
            r -= n * 0x1.1a6264p-54f;
    }
    $T2 angle = ($T2)(r, n);
    if (a > __by_type(T, __has_fma ? 100000 : 12000, 0x1p23))
        angle = __reduce_large_angle(a);
    return angle;
}

/* The reduction of a pi. Numbers too large to have a fraction or to be odd count as 0. */
__for(T: float double)
$T2 __reduce_half_turns(T a) {
    a -= 2 * trunc(a * (T)0.5);
    T n = rint(2 * a);
    return ($T2)(mad(n, (T)-0.5, a) * (T)M_PI, n);
}

/* The sine of the reduced angle, turned by more quarters. */
__for(T: float double)
T __sine($T2 angle, int quarters) {
    T r = angle.x, z = r * r;
    T sine = mad(r * z, __sin_polynomial(z), r), cosine = mad(z, __cos_polynomial(z), (T)1);
    __unsigned(T) n = (uint)((int)angle.y + quarters);
    return __flip((n & 1) != 0 ? cosine : sine, __as(T, n << (8 * sizeof(T) - 2)));
}

__for(T: float double) __lanewise
T sin(T x) { return __flip(__sine(__reduce_angle(fabs(x)), 0), x); }

__for(T: float double) __lanewise
T cos(T x) { return __sine(__reduce_angle(fabs(x)), 1); }

__for(T: float double) __lanewise
T tan(T x) {
    $T2 angle = __reduce_angle(fabs(x));
    return __flip(__sine(angle, 0) / __sine(angle, 1), x);
}

/* The GPUs have sin and cos of their own. */
__for(T: float double, S: writable) __lanewise
T sincos(T x, S T *cosine) {
    if (!__is_cpu) {
        *cosine = cos(x);
        return sin(x);
    }
    $T2 angle = __reduce_angle(fabs(x));
    *cosine = __sine(angle, 1);
    return __flip(__sine(angle, 0), x);
}

/* The same, with every zero positive, as the functions of half turns want it. */
__for(T: float double)
T __sine_of_half_turns(T x, int quarters) {
    T sine = __sine(__reduce_half_turns(fabs(x)), quarters);
    return sine == 0 ? (T)0 : sine;
}

__for(T: float double) __lanewise
T sinpi(T x) { return __flip(__sine_of_half_turns(x, 0), x); }

__for(T: float double) __lanewise
T cospi(T x) { return __sine_of_half_turns(x, 1); }

__for(T: float double) __lanewise
T tanpi(T x) { return sinpi(x) / cospi(x); }

/* ---- Inverses ---- */

/* asin(a) up to 1/2, and beyond it acos(a) / 2, which is asin(sqrt((1 - a) / 2)). */
__for(T: float double)
T __arcsine(T a) {
    T z = a > (T)0.5 ? mad(a, (T)-0.5, (T)0.5) : a * a, s = a > (T)0.5 ? sqrt(z) : a;
    return mad(s * z, __asin_polynomial(z), s);
}

__for(T: float double) __lanewise
T asin(T x) {
    T angle = __arcsine(fabs(x));
    return copysign(fabs(x) > (T)0.5 ? mad(angle, (T)-2, (T)M_PI_2) : angle, x);
}

__for(T: float double) __lanewise
T acos(T x) {
    T angle = copysign(__arcsine(fabs(x)), x);
    return fabs(x) > (T)0.5 ? mad(angle, (T)2, x < 0 ? (T)M_PI : (T)0) : (T)M_PI_2 - angle;
}

/* atan(rise / run), for sides that are not negative. */
__for(T: float double)
T __arctangent(T rise, T run) {
    bool is_steep = rise > run;
    T t = (is_steep ? run : rise) / (is_steep ? rise : run);
    t = rise != run ? t : run == 0 ? (T)0 : (T)1;
    T z = t * t, angle = t == 1 ? (T)M_PI_4 : mad(t * z, __atan_polynomial(z), t);
    return is_steep ? (T)M_PI_2 - angle : angle;
}

__for(T: float double) __lanewise
T atan(T x) { return copysign(__arctangent(fabs(x), (T)1), x); }

__for(T: float double) __lanewise
T atan2(T y, T x) {
    T angle = __arctangent(fabs(y), fabs(x));
    return copysign(signbit(x) ? (T)M_PI - angle : angle, y);
}

/* Dividing makes the rounded pi, and its halves, come out exact. */
__for(F: asin acos atan, T: float double) __lanewise
T $Fpi(T x) { return $F(x) / (T)M_PI; }

__for(T: float double) __lanewise
T atan2pi(T y, T x) { return atan2(y, x) / (T)M_PI; }
