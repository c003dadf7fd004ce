/* clang.cl: what Clang has beyond OpenCL's own functions. front/clang.c calls the first ones. */

__for(T: uint ulong)
int __first_set(T x) { return x ? (int)ctz(x) + 1 : 0; }

__for(T: uint ulong)
int __parity(T x) { return popcount(x) & 1; }

__for(T: unsigned)
T __rotate_right(T x, T count) { return rotate(x, (T)-count); }

__for(T: unsigned)
T __swap_bytes(T x) {
    if (sizeof(T) == 1)
        return x;
    if (sizeof(T) == 2)
        return rotate(x, (T)8);
    if (sizeof(T) == 4)
        return rotate(x & 0x00ff00ffu, (T)24) | rotate(x & 0xff00ff00u, (T)8);
    return upsample(__swap_bytes((uint)x), __swap_bytes((uint)(x >> 32)));
}

__for(T: unsigned)
T __reverse_bits(T x) {
    T ones = 0x5555555555555555, twos = 0x3333333333333333, fours = 0x0f0f0f0f0f0f0f0f;
    x = (x & ones) << 1 | (x >> 1 & ones);
    x = (x & twos) << 2 | (x >> 2 & twos);
    return __swap_bytes((T)((x & fours) << 4 | (x >> 4 & fours)));
}

/* The exact result has two words. It fits if they are only the extension of what is stored. */
__for(F: add sub mul, A: long ulong, B: long ulong, T: integers, S: writable)
bool __$F_overflows(A a, B b, S T *result) {
    ulong x = a, y = b, above_x = a < 0 ? ~0UL : 0, above_y = b < 0 ? ~0UL : 0;
    ulong low = F == 0 ? x + y : F == 1 ? x - y : x * y;
    ulong high = F == 0   ? above_x + above_y + (low < x)
                 : F == 1 ? above_x - above_y - (x < y)
                          : mul_hi(x, y) + above_x * y + above_y * x;
    T stored = low;
    *result = stored;
    return (ulong)stored != low || high != (stored < 0 ? ~0UL : 0);
}

__for(D: writable)
D void *__set_bytes(D void *to, int value, size_t size) {
    for (size_t i = 0; i < size; i++)
        ((D uchar *)to)[i] = value;
    return to;
}

__for(D: writable, S: spaces)
D void *__copy_bytes(D void *to, const S void *from, size_t size) {
    for (size_t i = 0; i < size; i++)
        ((D uchar *)to)[i] = ((const S uchar *)from)[i];
    return to;
}

__for(D: writable)
D void *__move_bytes(D void *to, const D void *from, size_t size) {
    bool descends = to > from;
    for (size_t step = 0; step < size; step++) {
        size_t i = descends ? size - 1 - step : step;
        ((D uchar *)to)[i] = ((const D uchar *)from)[i];
    }
    return to;
}

/* For two address spaces, since the earlier overload wins within one. */
__for(D: writable, S: spaces)
D void *__move_bytes(D void *to, const S void *from, size_t size) {
    return __copy_bytes(to, from, size);
}

/* ---- The __sync_ functions, which programs call by these names: atomics between fences ---- */

void __sync_synchronize(void) { mem_fence(CLK_GLOBAL_MEM_FENCE); }

__for(F: add sub and or xor, T: int uint, S: global local)
T __sync_fetch_and_$F(volatile S T *p, T x) {
    __sync_synchronize();
    T old = atomic_$F(p, x);
    __sync_synchronize();
    return old;
}

__for(F: add sub and or xor, T: int uint, S: global local)
T __sync_$F_and_fetch(volatile S T *p, T x) {
    T old = __sync_fetch_and_$F(p, x);
    return F == 0 ? old + x : F == 1 ? old - x : F == 2 ? old & x : F == 3 ? old | x : old ^ x;
}

__for(T: int uint, S: global local)
T __sync_val_compare_and_swap(volatile S T *p, T expected, T x) {
    __sync_synchronize();
    T old = atomic_cmpxchg(p, expected, x);
    __sync_synchronize();
    return old;
}

__for(T: int uint, S: global local)
bool __sync_bool_compare_and_swap(volatile S T *p, T expected, T x) {
    return __sync_val_compare_and_swap(p, expected, x) == expected;
}

__for(T: int uint, S: global local)
T __sync_lock_test_and_set(volatile S T *p, T x) {
    T old = atomic_xchg(p, x);
    __sync_synchronize();
    return old;
}

__for(T: int uint, S: global local)
void __sync_lock_release(volatile S T *p) {
    __sync_synchronize();
    atomic_xchg(p, 0);
}

/* ---- Clang lets a pointer to uint stand for one to int ---- */

__for(F: frexp lgamma_r, T: float double half bfloat, S: writable) __lanewise __yields
T $F(T x, S uint *second) { return $F(x, (S int *)second); }

__for(T: float double half bfloat, S: writable) __lanewise __yields
T remquo(T x, T y, S uint *quotient) { return remquo(x, y, (S int *)quotient); }
