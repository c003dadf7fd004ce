#include <quoin/random.cl>
#define CALL(f, ...) f(0 __VA_OPT__(,) __VA_ARGS__)
#pragma pack(push, 2)
enum e : uchar; enum e : uchar { A, B };
typedef struct { char c; union { int i; float f; }; struct {} none; int rest[]; } s;
#pragma pack(pop)
typedef int four __attribute__((vector_size(16)));
int __attribute__((overloadable)) é(int x, enum e y) { return x + y; }
kernel __attribute__((vec_type_hint(int4), work_group_size_hint(8, 1, 1))) void k(global s *p) {
    __auto_type v = (four){1, 2}; _Alignas(16) __typeof__(v) w = __builtin_convertvector(v, four);
    _Static_assert(_Alignof(s) == 2, "packed");
    __asm__ volatile("" ::: "memory");
    p->rest[w[1]] = CALL(é, B) + __sync_fetch_and_add(p->rest, 0b11) + __builtin_bswap32(p->i);
}
