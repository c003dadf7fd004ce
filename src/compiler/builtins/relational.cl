/* relational.cl: comparisons, classification, selection and shuffles. */

__for(T: floats) __lanewise __relation
bool isequal(T a, T b) { return a == b; }

__for(T: floats) __lanewise __relation
bool isnotequal(T a, T b) { return a != b; }

__for(T: floats) __lanewise __relation
bool isgreater(T a, T b) { return a > b; }

__for(T: floats) __lanewise __relation
bool isgreaterequal(T a, T b) { return a >= b; }

__for(T: floats) __lanewise __relation
bool isless(T a, T b) { return a < b; }

__for(T: floats) __lanewise __relation
bool islessequal(T a, T b) { return a <= b; }

__for(T: floats) __lanewise __relation
bool islessgreater(T a, T b) { return a < b || a > b; }

__for(T: floats) __lanewise __relation
bool isordered(T a, T b) { return a == a && b == b; }

__for(T: floats) __lanewise __relation
bool isunordered(T a, T b) { return a != a || b != b; }

__for(T: floats) __lanewise __relation
bool isnan(T x) { return x != x; }

__for(T: floats) __lanewise __relation
bool isinf(T x) { return fabs(x) == INFINITY; }

__for(T: floats) __lanewise __relation
bool isfinite(T x) { return fabs(x) < INFINITY; }

__for(T: floats) __lanewise __relation
bool isnormal(T x) {
    if (__is(T, half))
        return fabs(x) >= 0x1p-14f && isfinite(x);
    if (__is(T, bfloat))
        return isnormal((float)x);
    return fabs(x) >= __by_type(T, FLT_MIN, DBL_MIN) && isfinite(x);
}

__for(T: floats) __lanewise __relation
bool signbit(T x) { return __as(__signed(T), x) < 0; }

__for(T: signed, N: widths)
int any($T$N x) {
    if (N == 1)
        return x < 0;
    if (N == 3)
        return any(x.x | x.y | x.z);
    return any(x.lo | x.hi);
}

__for(T: signed, N: widths)
int all($T$N x) {
    if (N == 1)
        return x < 0;
    if (N == 3)
        return all(x.x & x.y & x.z);
    return all(x.lo & x.hi);
}

__for(T: numbers) __lanewise
T bitselect(T a, T b, T mask) {
    __unsigned(T) changes = (__bits(T, a) ^ __bits(T, b)) & __bits(T, mask);
    return __as(T, (__unsigned(T))(__bits(T, a) ^ changes));
}

/* As with the operator, a scalar chooses by being nonzero, and a lane by its top bit. */
__for(T: numbers, N: widths)
$T$N select($T$N a, $T$N b, __signed($T$N) c) { return c ? b : a; }

__for(T: numbers, N: widths)
$T$N select($T$N a, $T$N b, __unsigned($T$N) c) { return __as(__signed($T$N), c) ? b : a; }

/* Each bit of the mask chooses between two halves. */
__for(T: numbers, M: 2 4 8 16, N: 2 4 8 16)
$T$N shuffle($T$M x, __unsigned($T$N) mask) {
    if (M == 2)
        return (mask & (__unsigned(T))1) != (__unsigned(T))0 ? ($T$N)(x.hi) : ($T$N)(x.lo);
    return shuffle2(x.lo, x.hi, mask);
}

__for(T: numbers, M: 2 4 8 16, N: 2 4 8 16)
$T$N shuffle2($T$M x, $T$M y, __unsigned($T$N) mask) {
    return (mask & (__unsigned(T))M) != (__unsigned(T))0 ? shuffle(y, mask) : shuffle(x, mask);
}
