/* special.cl: the error and gamma functions. */

__for(T: float double) __lanewise
T erf(T x) {
    T a = __limit(fabs(x), (T)0, __by_type(T, 4, 6));
    T near = mad(a, __erf_polynomial(a * a), a), far = 1 - exp(a * __erf_tail_polynomial(a - 2));
    return copysign(a < 1 ? near : far, x);
}

__for(T: float double) __lanewise
T erfc(T x) {
    T a = __limit(fabs(x), (T)0, __by_type(T, 11, 28)), square = a * a;
    T scaled = __erfc_polynomial((a - 3) / (a + 3)) / mad(a, (T)2, (T)1);
    T tail = __exp_wide(-square, -__product_error(a, a, square), scaled);
    return x == 0 ? (T)1 : x < 0 ? 2 - tail : tail;
}

/* gamma(x) for |x| under 8: the recurrence, whose factors are exact, leads to gamma(1 + r). */
__for(T: float double)
T __gamma_near_zero(T x) {
    T n = rint(x), r = x - n, inverse = mad(r, __gamma_polynomial(r), (T)1);
    T product = n > 0 ? (T)1 : x, step = n > 0 ? (T)-1 : (T)1, factor = x;
    for (int left = min(n > 0 ? (int)n - 1 : -(int)n, 8); left > 0; left--) {
        factor += step;
        product *= factor;
    }
    return n > 0 ? product / inverse : 1 / (product * inverse);
}

/* log(gamma(a)) - (a - 1/2) log(a) + a, for a from 8 on. */
__for(T: float double)
T __stirling_tail(T a) {
    T inverse = 1 / a;
    return mad(inverse, __stirling_polynomial(inverse * inverse), (T)0.91893853320467274178);
}

/* Below 0, gamma(x) = pi / (|x| sinpi(x) gamma(|x|)). */
__for(T: float double) __lanewise
T tgamma(T x) {
    if (x < 0 && rint(x) == x)
        return NAN;
    if (fabs(x) < 8)
        return __gamma_near_zero(x);
    T a = __limit(fabs(x), (T)8, (T)256), power = a - (T)0.5;
    $T2 logarithm = __log_wide(a);
    T product = power * logarithm.x, sum = product - a;
    T low = mad(power, logarithm.y, __product_error(power, logarithm.x, product));
    low = low + (product - sum - a) + __stirling_tail(a);
    T high = sum + low;
    T factor = x < 0 ? (T)M_PI / (a * sinpi(x)) : (T)1;
    return __exp_wide(__flip(high, x), __flip(sum - high + low, x), factor);
}

/* Around the zeros at 1 and 2, log1p keeps the relative error small. */
__for(T: float double) __lanewise
T lgamma(T x) {
    T a = fabs(x);
    if (a == INFINITY || (x <= 0 && rint(x) == x))
        return INFINITY;
    if (x >= (T)0.5 && x <= (T)2.5) {
        T r = x - (x < (T)1.5 ? 1 : 2), p = __gamma_polynomial(r);
        T less_one = r * (x < (T)1.5 ? -p : 1 - p) / mad(r, p, (T)1);
        return r == 0 ? (T)0 : log1p(less_one);
    }
    if (a < 8) {
        bool is_tiny = a < (T)0x1p-60f;
        T logarithm = log(is_tiny ? a : fabs(__gamma_near_zero(x)));
        return is_tiny ? -logarithm : logarithm;
    }
    T positive = mad(a - (T)0.5, log(a) - 1, __stirling_tail(a) - (T)0.5);
    if (x < 0)
        return log((T)M_PI / fabs(a * sinpi(x))) - positive;
    return positive;
}

/* At a pole the sign is 0. */
__for(T: float double, S: writable) __lanewise
T lgamma_r(T x, S int *sign) {
    T wave = x > 0 ? (T)1 : sinpi(x);
    *sign = (wave > 0) - (wave < 0);
    return lgamma(x);
}
