/* narrow.cl: half and bfloat functions that compute in float, and round once at the end. */

__for(F: acos acosh acospi asin asinh asinpi atan atanh atanpi cbrt ceil cos cosh cospi degrees erf
         erfc exp exp10 exp2 expm1 floor lgamma log log10 log1p log2 logb radians rint round rsqrt
         sign sin sinh sinpi sqrt tan tanh tanpi tgamma trunc,
      T: half bfloat) __lanewise
T $F(T x) { return (T)$F((float)x); }

__for(F: atan2 atan2pi fdim fmax fmin fmod hypot maxmag minmag pow powr remainder step,
      T: half bfloat) __lanewise
T $F(T a, T b) { return (T)$F((float)a, (float)b); }

__for(F: mad mix smoothstep, T: half bfloat) __lanewise
T $F(T a, T b, T c) { return (T)$F((float)a, (float)b, (float)c); }

__for(F: ldexp pown rootn, T: half bfloat) __lanewise
T $F(T x, int n) { return (T)$F((float)x, n); }

__for(T: half bfloat) __lanewise
T fabs(T x) { return __as(T, (ushort)(as_ushort(x) & 0x7fff)); }

__for(T: half bfloat) __lanewise
int ilogb(T x) { return ilogb((float)x); }

/* The product is exact in a float. The sum's error says which way it was rounded. */
__for(T: half bfloat) __lanewise
T fma(T a, T b, T c) {
    float product = (float)a * (float)b, sum = fma((float)a, (float)b, (float)c);
    float from_c = sum - product, error = (product - (sum - from_c)) + ((float)c - from_c);
    return (T)__round_to_odd(sum, (error < 0) - (error > 0));
}

__for(F: frexp lgamma_r, T: half bfloat, S: writable) __lanewise
T $F(T x, S int *second) { return (T)$F((float)x, second); }

__for(T: half bfloat, S: writable) __lanewise
T remquo(T x, T y, S int *quotient) { return (T)remquo((float)x, (float)y, quotient); }

__for(T: half bfloat, S: writable) __lanewise
T sincos(T x, S T *cosine) {
    *cosine = cos(x);
    return sin(x);
}

__for(F: dot distance, T: half bfloat, N: 1 2 3 4)
T $F($T$N a, $T$N b) { return (T)$F(convert_float$N(a), convert_float$N(b)); }

__for(T: half bfloat, N: 1 2 3 4)
T length($T$N v) { return (T)length(convert_float$N(v)); }

__for(T: half bfloat, N: 1 2 3 4)
$T$N normalize($T$N v) { return convert_$T$N(normalize(convert_float$N(v))); }

__for(T: half bfloat)
$T3 cross($T3 a, $T3 b) { return convert_$T3(cross(convert_float3(a), convert_float3(b))); }
