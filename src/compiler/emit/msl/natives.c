/* natives.c: the builtins that MSL has as functions of its own.
 *
 * Its precise exponentials, logarithms and tan are left out: they allow one ulp more than OpenCL.
 */
#include "compiler/emit/emit.h"

/* clang-format off */
#define PRECISE(name) {#name, "float", "precise::" #name "($0)"}

const quoin_native quoin_msl_natives[] = {
    PRECISE(sin),   PRECISE(cos),
    PRECISE(asin),  PRECISE(acos),  PRECISE(atan),
    PRECISE(sinh),  PRECISE(cosh),  PRECISE(tanh),
    PRECISE(asinh), PRECISE(acosh), PRECISE(atanh),
    PRECISE(rsqrt),

    {"native_sin",    "float", "fast::sin($0)"},
    {"native_cos",    "float", "fast::cos($0)"},
    {"native_tan",    "float", "fast::tan($0)"},
    {"native_exp",    "float", "fast::exp($0)"},
    {"native_exp2",   "float", "fast::exp2($0)"},
    {"native_exp10",  "float", "fast::exp10($0)"},
    {"native_log",    "float", "fast::log($0)"},
    {"native_log2",   "float", "fast::log2($0)"},
    {"native_log10",  "float", "fast::log10($0)"},
    {"native_powr",   "float", "fast::powr($0, $1)"},
    {"native_rsqrt",  "float", "fast::rsqrt($0)"},
    {"native_sqrt",   "float", "fast::sqrt($0)"},
    {"native_divide", "float", "fast::divide($0, $1)"},
    {"__from_half",   "uint",  "float(as_type<half>(ushort($0)))"},
    {"__to_half",     "float", "uint(as_type<ushort>(half($0)))"},
    {0},
};
/* clang-format on */
