#define STRING(x) #x
#define JOIN(a, b) a ## b
#define CALL(f, ...) f(0, ## __VA_ARGS__)
#define REST(first, rest...) STRING(rest) first
#define SELF SELF + JOIN(SE, LF) /* a comment */
#define EMPTY
CALL(REST, "a\n\x41", 'b', (1, 2)) CALL(JOIN, 1.e+3f) SELF JOIN(EMPTY, ) JOIN(<, <=) // the end
#undef SELF
#line 70 "other.cl"
__LINE__ __FILE__ __COUNTER__ _Pragma("unroll 4") <: :> %: ??=
