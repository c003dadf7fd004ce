/* natives.c: one table of what each target has.
 *
 * A precise entry is here only if its vendor documents an error within OpenCL's limit. That leaves
 * out MSL's exponentials, logarithms and tan, which allow one ulp more.
 */
#include "compiler/front/natives.h"

#include <string.h>

typedef struct native {
    const char *name, *type, *cuda, *msl;
} native;

#define BOTH(name, operands, msl)                \
    {#name, "float", #name "f" operands, msl}, { \
#name, "double", #name operands, NULL    \
    }
#define CUDA_ONLY(name) BOTH(name, "($0)", NULL)
#define EVERYWHERE(name) BOTH(name, "($0)", "precise::" #name "($0)")

/* clang-format off */
static const native natives[] = {
    EVERYWHERE(sin),   EVERYWHERE(cos),   CUDA_ONLY(tan),
    EVERYWHERE(asin),  EVERYWHERE(acos),  EVERYWHERE(atan),
    EVERYWHERE(sinh),  EVERYWHERE(cosh),  EVERYWHERE(tanh),
    EVERYWHERE(asinh), EVERYWHERE(acosh), EVERYWHERE(atanh),
    CUDA_ONLY(exp),    CUDA_ONLY(exp2),   CUDA_ONLY(exp10),  CUDA_ONLY(expm1),
    CUDA_ONLY(log),    CUDA_ONLY(log2),   CUDA_ONLY(log10),  CUDA_ONLY(log1p),
    EVERYWHERE(rsqrt), CUDA_ONLY(cbrt),   CUDA_ONLY(erf),    CUDA_ONLY(erfc),
    BOTH(atan2, "($0, $1)", NULL), BOTH(hypot, "($0, $1)", NULL), BOTH(fmod, "($0, $1)", NULL),

    {"native_sin",    "float", "__sinf($0)",         "fast::sin($0)"},
    {"native_cos",    "float", "__cosf($0)",         "fast::cos($0)"},
    {"native_tan",    "float", "__tanf($0)",         "fast::tan($0)"},
    {"native_exp",    "float", "__expf($0)",         "fast::exp($0)"},
    {"native_exp2",   "float", "exp2f($0)",          "fast::exp2($0)"},
    {"native_exp10",  "float", "__exp10f($0)",       "fast::exp10($0)"},
    {"native_log",    "float", "__logf($0)",         "fast::log($0)"},
    {"native_log2",   "float", "__log2f($0)",        "fast::log2($0)"},
    {"native_log10",  "float", "__log10f($0)",       "fast::log10($0)"},
    {"native_powr",   "float", "__powf($0, $1)",     "fast::powr($0, $1)"},
    {"native_rsqrt",  "float", "rsqrtf($0)",         "fast::rsqrt($0)"},
    {"native_sqrt",   "float", "q_rough_sqrt($0)",   "fast::sqrt($0)"},
    {"native_divide", "float", "__fdividef($0, $1)", "fast::divide($0, $1)"},

    {"__from_half",   "uint",  "q_from_half($0)",    "float(as_type<half>(ushort($0)))"},
    {"__to_half",     "float", "q_to_half($0)",      "uint(as_type<ushort>(half($0)))"},
};
/* clang-format on */

static const char *find(const quoin_target *target, const char *prefix, const char *name,
                        const char *type) {
    size_t skip = strlen(prefix);
    for (const native *row = natives; row < natives + QUOIN_COUNT(natives); row++)
        if (strncmp(row->name, prefix, skip) == 0 && strcmp(row->name + skip, name) == 0 &&
            strcmp(row->type, type) == 0)
            return target->kind == QUOIN_TARGET_KIND_CUDA ? row->cuda : row->msl;
    return NULL;
}

/* Fast math turns each function that has a native_ form into that form. */
const char *quoin_native_find(const quoin_target *target, const char *name, const char *type,
                              bool fast_math) {
    if (target->kind == QUOIN_TARGET_KIND_CPU)
        return NULL;
    const char *relaxed = fast_math ? find(target, "native_", name, type) : NULL;
    return relaxed ? relaxed : find(target, "", name, type);
}
