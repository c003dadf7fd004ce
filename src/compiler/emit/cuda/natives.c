/* natives.c: the builtins that CUDA has as functions of its own. */
#include "compiler/emit/emit.h"

/* clang-format off */
#define BOTH(name, operands) {#name, "float", #name "f" operands}, {#name, "double", #name operands}
#define UNARY(name) BOTH(name, "($0)")
#define BINARY(name) BOTH(name, "($0, $1)")

const quoin_native quoin_cuda_natives[] = {
    UNARY(sin),    UNARY(cos),    UNARY(tan),
    UNARY(asin),   UNARY(acos),   UNARY(atan),
    UNARY(sinh),   UNARY(cosh),   UNARY(tanh),
    UNARY(asinh),  UNARY(acosh),  UNARY(atanh),
    UNARY(exp),    UNARY(exp2),   UNARY(exp10), UNARY(expm1),
    UNARY(log),    UNARY(log2),   UNARY(log10), UNARY(log1p),
    UNARY(rsqrt),  UNARY(cbrt),   UNARY(erf),   UNARY(erfc),
    BINARY(atan2), BINARY(hypot), BINARY(fmod),

    {"native_sin",    "float", "__sinf($0)"},
    {"native_cos",    "float", "__cosf($0)"},
    {"native_tan",    "float", "__tanf($0)"},
    {"native_exp",    "float", "__expf($0)"},
    {"native_exp2",   "float", "q_rough_exp2($0)"},
    {"native_exp10",  "float", "__exp10f($0)"},
    {"native_log",    "float", "__logf($0)"},
    {"native_log2",   "float", "__log2f($0)"},
    {"native_log10",  "float", "__log10f($0)"},
    {"native_powr",   "float", "__powf($0, $1)"},
    {"native_rsqrt",  "float", "rsqrtf($0)"},
    {"native_sqrt",   "float", "q_rough_sqrt($0)"},
    {"native_recip",  "float", "q_rough_recip($0)"},
    {"native_divide", "float", "__fdividef($0, $1)"},
    {"__from_half",   "uint",  "q_from_half($0)"},
    {"__to_half",     "float", "q_to_half($0)"},
    {"__floor_to_int", "float", "__float2int_rd($0)"},
    {"__permute_bytes", "uint", "__byte_perm($0, $1, $2)"},
    {0},
};
/* clang-format on */
