/* atomics.cl: relaxed atomics, under the core's names and the extensions'. */

__for(A: atomic atom, F: add and or xor xchg, T: int uint, S: global local)
T $A_$F(volatile S T *p, T x) { return __quoin_atomic_$F(p, x); }

__for(A: atomic atom, F: add and or xor xchg, T: long ulong, S: global local) __needs(atomic64)
T $A_$F(volatile S T *p, T x) { return __quoin_atomic_$F(p, x); }

__for(A: atomic atom, F: add xchg, S: global local)
float $A_$F(volatile S float *p, float x) { return __quoin_atomic_$F(p, x); }

__for(A: atomic atom, T: int uint float, S: global local)
T $A_sub(volatile S T *p, T x) { return __quoin_atomic_add(p, -x); }

__for(A: atomic atom, T: long ulong, S: global local) __needs(atomic64)
T $A_sub(volatile S T *p, T x) { return __quoin_atomic_add(p, -x); }

__for(A: atomic atom, F: inc dec, T: int uint, S: global local)
T $A_$F(volatile S T *p) { return __quoin_atomic_add(p, (T)(F == 0 ? 1 : -1)); }

__for(A: atomic atom, F: inc dec, T: long ulong, S: global local) __needs(atomic64)
T $A_$F(volatile S T *p) { return __quoin_atomic_add(p, (T)(F == 0 ? 1 : -1)); }

__for(A: atomic atom, F: min max, T: int uint, S: global local)
T $A_$F(volatile S T *p, T x) {
    if (__is_signed(T))
        return __quoin_atomic_s$F(p, x);
    return __quoin_atomic_u$F(p, x);
}

__for(A: atomic atom, F: min max, T: long ulong, S: global local) __needs(atomic64)
T $A_$F(volatile S T *p, T x) {
    if (__is_signed(T))
        return __quoin_atomic_s$F(p, x);
    return __quoin_atomic_u$F(p, x);
}

__for(A: atomic atom, T: int uint, S: global local)
T $A_cmpxchg(volatile S T *p, T expected, T x) { return __quoin_atomic_cmpxchg(p, expected, x); }

__for(A: atomic atom, T: long ulong, S: global local) __needs(atomic64)
T $A_cmpxchg(volatile S T *p, T expected, T x) { return __quoin_atomic_cmpxchg(p, expected, x); }

/* ---- Beyond OpenCL: doubles, and the least or greatest of floats ---- */

__for(A: atomic atom, F: add sub, T: double, S: global local) __needs(atomic64) __yields
T $A_$F(volatile S T *p, T x) { return __quoin_atomic_add(p, F == 0 ? x : -x); }

__for(A: atomic atom, T: double, S: global local) __needs(atomic64) __yields
T $A_xchg(volatile S T *p, T x) {
    return as_double(__quoin_atomic_xchg((volatile S ulong *)p, as_ulong(x)));
}

__for(A: atomic atom, F: min max, S: global local) __yields
float $A_$F(volatile S float *p, float x) { return __quoin_atomic_s$F(p, x); }

__for(A: atomic atom, F: min max, T: double, S: global local) __needs(atomic64) __yields
T $A_$F(volatile S T *p, T x) { return __quoin_atomic_s$F(p, x); }
