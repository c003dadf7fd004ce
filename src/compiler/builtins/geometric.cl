/* geometric.cl: the common and the geometric functions. */

__for(F: min max, T: floats) __lanewise
T $F(T a, T b) { return f$F(a, b); }

__for(T: floats) __lanewise
T clamp(T x, T low, T high) { return fmin(fmax(x, low), high); }

__for(T: float double) __lanewise
T degrees(T x) { return x * (T)57.2957795130823208768; }

__for(T: float double) __lanewise
T radians(T x) { return x * (T)0.01745329251994329576924; }

__for(T: float double) __lanewise
T mix(T a, T b, T t) { return mad(b - a, t, a); }

__for(T: float double) __lanewise
T step(T edge, T x) { return x < edge ? (T)0 : (T)1; }

__for(T: float double) __lanewise
T smoothstep(T low, T high, T x) {
    T t = clamp((x - low) / (high - low), (T)0, (T)1);
    return t * t * mad(t, (T)-2, (T)3);
}

__for(T: float double) __lanewise
T sign(T x) { return x != x ? (T)0 : x == 0 ? x : copysign((T)1, x); }

__for(T: float double, N: 1 2 3 4)
T dot($T$N a, $T$N b) {
    if (N == 1)
        return a * b;
    T sum = mad(a.y, b.y, a.x * b.x);
    if (N >= 3)
        sum = mad(a.z, b.z, sum);
    if (N == 4)
        sum = mad(a.w, b.w, sum);
    return sum;
}

/* Without mad, so that the product of a vector with itself is exactly zero. */
__for(T: float double)
$T3 cross($T3 a, $T3 b) { return a.yzx * b.zxy - a.zxy * b.yzx; }

__for(T: floats)
$T4 cross($T4 a, $T4 b) { return ($T4)(cross(a.xyz, b.xyz), (T)0); }

/* Whether a sum of squares has overflowed, or lost bits to underflow. */
__for(T: float double)
bool __needs_scaling(T squares) {
    return squares < __by_type(T, 0x1p-100f, 0x1p-960) || squares == INFINITY;
}

/* The power of two that brings such a sum's terms into range. */
__for(T: float double)
T __scaling(T squares) {
    return squares < 1 ? __by_type(T, 0x1p100f, 0x1p600) : __by_type(T, 0x1p-70f, 0x1p-600);
}

__for(T: float double, N: 1 2 3 4)
T length($T$N v) {
    if (N == 1)
        return fabs(v);
    T squares = dot(v, v), unit = 1;
    if (__needs_scaling(squares)) {
        T scale = __scaling(squares);
        unit = 1 / scale;
        squares = dot(v * scale, v * scale);
    }
    return sqrt(squares) * unit;
}

__for(T: float double, N: 1 2 3 4)
T distance($T$N a, $T$N b) { return length(a - b); }

/* Zero stays zero, and infinite lanes outweigh all others. A large vector is scaled last, so that
 * its small lanes do not underflow on the way. */
__for(T: float double, N: 1 2 3 4)
$T$N normalize($T$N v) {
    T squares = dot(v, v);
    if (!__needs_scaling(squares))
        return v * rsqrt(squares);
    T scale = __scaling(squares);
    $T$N scaled = v * scale;
    squares = dot(scaled, scaled);
    if (squares == INFINITY) {
        scaled = copysign(isinf(v) ? ($T$N)(1) : ($T$N)(0), v);
        return scaled * rsqrt(dot(scaled, scaled));
    }
    T inverse = squares == 0 ? (T)1 : rsqrt(squares);
    return scale < 1 ? v * inverse * scale : scaled * inverse;
}

__for(N: 1 2 3 4)
float fast_length(float$N v) { return native_sqrt(dot(v, v)); }

__for(N: 1 2 3 4)
float fast_distance(float$N a, float$N b) { return fast_length(a - b); }

__for(N: 1 2 3 4)
float$N fast_normalize(float$N v) {
    float squares = dot(v, v);
    return v * (squares == 0 ? 1.0f : native_rsqrt(squares));
}
