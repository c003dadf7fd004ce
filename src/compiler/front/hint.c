/* hint.c: the words of other languages, and what to write for each. */
#include "compiler/front/hint.h"

#include <string.h>

#include "compiler/front/library.h"
#include "compiler/front/syntax.h"

/* Where a word is looked for. A NAME or a QUALIFIER is looked for wherever a name is unknown. */
enum {
    NAME = 1 << 0,
    QUALIFIER = 1 << 1, /* also between a type and the name that it declares */
    ATTRIBUTE = 1 << 2, /* after [[ */
    HEADER = 1 << 3
};

#define AXES(function, word) "use '" function "(0)' for " word ".x, and 1 or 2 for y or z"
#define CALL(function) "call '" function "(0)' in the body, with 1 or 2 for y or z"
#define ONE_CALL(function) "call '" function "()' in the body"

/* clang-format off */
static const struct {
    uint32_t places;
    const char *words; /* with spaces between them */
    const char *advice;
} hints[] = {
    /* ---- CUDA C ---- */
    {QUALIFIER, "__global__", "use 'kernel', and 'global' before the type of each pointer parameter"},
    {QUALIFIER, "__device__", "leave it out of a function, and make a variable a kernel's 'global' pointer parameter"},
    {QUALIFIER, "__host__", "leave it out: every function runs on the device"},
    {QUALIFIER, "__shared__", "use 'local', or for an array that the launch sizes, a 'local' pointer parameter"},
    {QUALIFIER, "__constant__", "use 'constant' with an initializer, or a 'constant' pointer parameter"},
    {QUALIFIER, "__forceinline__ __noinline__", "leave it out: the compiler chooses what to inline"},
    {QUALIFIER, "__launch_bounds__", "leave it out, or fix the group's size with '__attribute__((reqd_work_group_size(x, y, z)))'"},
    {QUALIFIER, "__align__", "use '__attribute__((aligned(n)))'"},

    {NAME, "threadIdx", AXES("get_local_id", "threadIdx")},
    {NAME, "blockIdx", AXES("get_group_id", "blockIdx") "; 'get_global_id(0)' is the index in the whole grid"},
    {NAME, "blockDim", AXES("get_local_size", "blockDim")},
    {NAME, "gridDim", AXES("get_num_groups", "gridDim")},
    {NAME, "warpSize", "use 'get_max_sub_group_size()'"},

    {NAME, "__syncthreads", "use 'barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)'"},
    {NAME, "__syncthreads_and", "use 'work_group_all(x)'"},
    {NAME, "__syncthreads_or", "use 'work_group_any(x)'"},
    {NAME, "__syncthreads_count", "use 'work_group_reduce_add(x != 0)'"},
    {NAME, "__syncwarp", "use 'sub_group_barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)'"},
    {NAME, "__threadfence", "use 'mem_fence(CLK_GLOBAL_MEM_FENCE)', which on Metal orders accesses only within a group"},
    {NAME, "__threadfence_block", "use 'mem_fence(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)'"},

    {NAME, "__shfl_sync __shfl", "use 'sub_group_shuffle(x, lane)', with no mask of lanes"},
    {NAME, "__shfl_up_sync __shfl_up", "use 'sub_group_shuffle_up(x, delta)', with no mask of lanes"},
    {NAME, "__shfl_down_sync __shfl_down", "use 'sub_group_shuffle_down(x, delta)', with no mask of lanes"},
    {NAME, "__shfl_xor_sync __shfl_xor", "use 'sub_group_shuffle_xor(x, bits)', with no mask of lanes"},
    {NAME, "__ballot_sync", "use 'sub_group_ballot(x).x', with no mask of lanes"},
    {NAME, "__any_sync", "use 'sub_group_any(x)', with no mask of lanes"},
    {NAME, "__all_sync", "use 'sub_group_all(x)', with no mask of lanes"},
    {NAME, "__activemask", "use 'sub_group_ballot(1).x'"},

    {NAME, "atomicAdd", "use 'atomic_add'"},
    {NAME, "atomicSub", "use 'atomic_sub'"},
    {NAME, "atomicMin", "use 'atomic_min'"},
    {NAME, "atomicMax", "use 'atomic_max'"},
    {NAME, "atomicAnd", "use 'atomic_and'"},
    {NAME, "atomicOr", "use 'atomic_or'"},
    {NAME, "atomicXor", "use 'atomic_xor'"},
    {NAME, "atomicExch", "use 'atomic_xchg'"},
    {NAME, "atomicCAS", "use 'atomic_cmpxchg'"},
    {NAME, "atomicInc", "use 'atomic_inc(p)', which takes no limit to wrap at"},
    {NAME, "atomicDec", "use 'atomic_dec(p)', which takes no limit to wrap at"},

    {NAME, "__half", "use 'half'"},
    {NAME, "__half2", "use 'half2'"},
    {NAME, "__nv_bfloat16 nv_bfloat16", "use 'bfloat'"},
    {NAME, "__nv_bfloat162 nv_bfloat162", "use 'bfloat2'"},
    {NAME, "__half2float __bfloat162float", "use '(float)x'"},
    {NAME, "__float2half __float2half_rn", "use '(half)x'"},
    {NAME, "__float2bfloat16 __float2bfloat16_rn", "use '(bfloat)x'"},
    {NAME, "__hadd __hsub __hmul __hdiv __hadd2 __hsub2 __hmul2 __h2div", "use the operator: 'half' and 'bfloat' have arithmetic"},
    {NAME, "__float_as_int", "use 'as_int'"},
    {NAME, "__float_as_uint", "use 'as_uint'"},
    {NAME, "__int_as_float __uint_as_float", "use 'as_float'"},

    {NAME, "__powf", "use 'native_powr', or 'pow' for full precision"},
    {NAME, "__fdividef", "use 'native_divide', or '/' for full precision"},
    {NAME, "__frcp_rn", "use '1.0f / x'"},
    {NAME, "__fsqrt_rn", "use 'sqrt'"},
    {NAME, "__frsqrt_rn", "use 'rsqrt'"},
    {NAME, "__fmaf_rn __fma_rn __hfma __hfma2", "use 'fma'"},
    {NAME, "__saturatef", "use 'clamp(x, 0.0f, 1.0f)'"},
    {NAME, "__popc __popcll", "use 'popcount'"},
    {NAME, "__clz __clzll", "use 'clz'"},
    {NAME, "__ffs __ffsll", "use 'x ? ctz(x) + 1 : 0'"},
    {NAME, "__mulhi __umulhi __mul64hi __umul64hi", "use 'mul_hi'"},
    {NAME, "__mul24 __umul24", "use 'mul24'"},
    {NAME, "__ldg", "use '*p': the compiler chooses the read-only loads"},

    {HEADER, "cuda.h cuda_runtime.h cuda_runtime_api.h device_launch_parameters.h", "leave it out: kernels are OpenCL C, whose builtins need no header"},
    {HEADER, "cuda_fp16.h cuda_bf16.h", "leave it out: 'half' and 'bfloat' are built in"},

    /* ---- C and C++ ---- */
    {NAME, "int8_t", "use 'char'"},
    {NAME, "uint8_t", "use 'uchar'"},
    {NAME, "int16_t", "use 'short'"},
    {NAME, "uint16_t", "use 'ushort'"},
    {NAME, "int32_t", "use 'int'"},
    {NAME, "uint32_t", "use 'uint'"},
    {NAME, "int64_t intmax_t ssize_t", "use 'long'"},
    {NAME, "uint64_t uintmax_t", "use 'ulong'"},
    {NAME, "INT32_MIN", "use 'INT_MIN'"},
    {NAME, "INT32_MAX", "use 'INT_MAX'"},
    {NAME, "UINT32_MAX", "use 'UINT_MAX'"},
    {NAME, "INT64_MIN", "use 'LONG_MIN'"},
    {NAME, "INT64_MAX", "use 'LONG_MAX'"},
    {NAME, "UINT64_MAX SIZE_MAX", "use 'ULONG_MAX'"},

    /* For these, dropping the 'f' would give no builtin, or one with another meaning. */
    {NAME, "absf", "use 'fabs'"},
    {NAME, "nanf", "use 'NAN'"},
    {NAME, "nearbyintf nearbyint", "use 'rint'"},
    {NAME, "scalbnf scalbn", "use 'ldexp'"},
    {NAME, "sincosf __sincosf", "use 'sine = sincos(x, &cosine)'"},

    {QUALIFIER, "constexpr", "use 'const'"},
    {NAME, "template", "kernels are C: use a macro, and give it a value with -D"},
    {NAME, "using namespace", "kernels are C: there are no namespaces, and 'typedef' names a type"},
    {NAME, "static_cast reinterpret_cast", "kernels are C: use '(type)x'"},

    {HEADER, "stdint.h cstdint inttypes.h", "leave it out: 'uchar', 'short', 'uint', 'long' and their kin have fixed sizes"},
    {HEADER, "math.h cmath tgmath.h", "leave it out: the math functions are built in, with no 'f' suffix"},
    {HEADER, "assert.h cassert float.h cfloat limits.h climits stdbool.h stddef.h cstddef stdio.h cstdio stdlib.h cstdlib", "leave it out: what a kernel can use of it is built in"},

    /* ---- Metal ---- */
    {QUALIFIER, "device", "use 'global' for Metal's device memory"},
    {QUALIFIER | ATTRIBUTE, "threadgroup", "use 'local' for Metal's threadgroup memory"},
    {ATTRIBUTE, "buffer", "leave the attribute out: arguments are passed in order"},
    {NAME | ATTRIBUTE, "thread_position_in_grid", CALL("get_global_id")},
    {NAME | ATTRIBUTE, "thread_position_in_threadgroup", CALL("get_local_id")},
    {NAME | ATTRIBUTE, "threadgroup_position_in_grid", CALL("get_group_id")},
    {NAME | ATTRIBUTE, "threads_per_grid", CALL("get_global_size")},
    {NAME | ATTRIBUTE, "threads_per_threadgroup", CALL("get_local_size")},
    {NAME | ATTRIBUTE, "threadgroups_per_grid", CALL("get_num_groups")},
    {NAME | ATTRIBUTE, "thread_index_in_threadgroup", ONE_CALL("get_local_linear_id")},
    {NAME | ATTRIBUTE, "thread_index_in_simdgroup", ONE_CALL("get_sub_group_local_id")},
    {NAME | ATTRIBUTE, "simdgroup_index_in_threadgroup", ONE_CALL("get_sub_group_id")},
    {NAME, "threadgroup_barrier", "use 'barrier(CLK_LOCAL_MEM_FENCE)', with CLK_GLOBAL_MEM_FENCE for mem_device"},
    {NAME, "simdgroup_barrier", "use 'sub_group_barrier(CLK_LOCAL_MEM_FENCE)', with CLK_GLOBAL_MEM_FENCE for mem_device"},
    {NAME, "simd_sum", "use 'sub_group_reduce_add'"},
    {NAME, "simd_min", "use 'sub_group_reduce_min'"},
    {NAME, "simd_max", "use 'sub_group_reduce_max'"},
    {NAME, "simd_shuffle", "use 'sub_group_shuffle'"},
    {NAME, "simd_shuffle_up", "use 'sub_group_shuffle_up'"},
    {NAME, "simd_shuffle_down", "use 'sub_group_shuffle_down'"},
    {NAME, "simd_shuffle_xor", "use 'sub_group_shuffle_xor'"},
    {HEADER, "metal_stdlib metal_math metal_atomic metal_simdgroup", "leave it out: kernels are OpenCL C, whose builtins need no header"},
};
/* clang-format on */

static bool has_word(const char *words, const char *word) {
    while (*words) {
        size_t length = strcspn(words, " ");
        if (strncmp(words, word, length) == 0 && !word[length])
            return true;
        words += length + (words[length] == ' ');
    }
    return false;
}

static const char *listed_advice(const char *word, uint32_t places) {
    for (size_t i = 0; i < QUOIN_COUNT(hints); i++)
        if ((hints[i].places & places) && has_word(hints[i].words, word))
            return hints[i].advice;
    return NULL;
}

/* ---- Families that follow a rule ---- */

static bool is_builtin(quoin_parser *p, const char *text) {
    return text[0] != '_' && quoin_library_find_function(p, quoin_intern(p, text));
}

/* C's expf, and CUDA's approximate __expf. */
static const char *suffix_advice(quoin_parser *p, const char *word) {
    bool is_approximate = strncmp(word, "__", 2) == 0;
    const char *start = is_approximate ? word + 2 : word;
    size_t length = strlen(start);
    if (length < 2 || start[length - 1] != 'f')
        return NULL;
    const char *stem = quoin_arena_copy(p->arena, start, length - 1);
    if (!is_builtin(p, stem))
        return NULL;
    const char *native = quoin_arena_format(p->arena, "native_%s", stem);
    if (is_approximate && is_builtin(p, native))
        return quoin_arena_format(p->arena, "use '%s', or '%s' for full precision", native, stem);
    return quoin_arena_format(p->arena, "use '%s', which is overloaded for float", stem);
}

/* CUDA's make_float4. */
static const char *constructor_advice(quoin_parser *p, const char *word) {
    static const char prefix[] = "make_", components[] = "x, y, z, w";
    if (strncmp(word, prefix, strlen(prefix)) != 0)
        return NULL;
    const quoin_meaning *meaning = quoin_intern(p, word + strlen(prefix))->meaning;
    const quoin_ctype *type = meaning ? meaning->predefined : NULL;
    if (!type || type->lanes < 2 || type->lanes > 4)
        return NULL;
    return quoin_arena_format(p->arena, "use '(%s)(%.*s)'", type->name, 3 * (int)type->lanes - 2,
                              components);
}

/* ---- Where a word is met ---- */

static bool is_foreign(const quoin_parser *p, const quoin_name *name) {
    return !p->in_library && !name->macro && !(name->meaning && name->meaning->was_declared);
}

const char *quoin_hint_for_name(quoin_parser *p, quoin_name *name) {
    if (!is_foreign(p, name))
        return "";
    const char *advice = listed_advice(name->text, NAME | QUALIFIER);
    if (!advice)
        advice = suffix_advice(p, name->text);
    if (!advice)
        advice = constructor_advice(p, name->text);
    return advice ? quoin_arena_format(p->arena, "; %s", advice) : "";
}

/* No expression begins with a bracket, so [[ can only begin an attribute. */
static const char *attribute_hint(quoin_parser *p, const quoin_token *token) {
    if (token[0].kind != QUOIN_TOKEN_LEFT_BRACKET || token[1].kind != QUOIN_TOKEN_LEFT_BRACKET ||
        token[2].kind != QUOIN_TOKEN_NAME || !is_foreign(p, token[2].name))
        return NULL;
    const char *word = token[2].name->text, *advice = listed_advice(word, ATTRIBUTE);
    return advice ? quoin_arena_format(p->arena, "; for [[%s]], %s", word, advice) : NULL;
}

const char *quoin_hint_for_syntax(quoin_parser *p) {
    const quoin_token *token = p->token;
    if (p->in_library)
        return "";
    if (quoin_at_identifier(p))
        return quoin_hint_for_name(p, token->name);
    const quoin_token *before = token == p->first_token ? token : token - 1;
    if (token->kind == QUOIN_TOKEN_STRING && quoin_keyword_of(p, before) == QUOIN_KEYWORD_EXTERN)
        return "; leave out 'extern \"C\"', and use 'kernel' for '__global__'";
    const char *hint = attribute_hint(p, token);
    if (!hint)
        hint = attribute_hint(p, before);
    return hint ? hint : "";
}

const char *quoin_hint_for_header(quoin_arena *arena, const char *name) {
    const char *advice = listed_advice(name, HEADER);
    return quoin_arena_format(arena, "; %s", advice ? advice : "-I adds a folder");
}

/* The name of an image's coordinates with this element, from the types that image.c predefines. */
static const char *coordinates_of(quoin_parser *p, const quoin_ctype *image, const char *element) {
    const quoin_ctype *read_only = image->is_write_only ? image->target.type : image;
    const char *name = quoin_arena_format(p->arena, "__%s_in_%s", element, read_only->name);
    return quoin_intern(p, name)->meaning->predefined->name;
}

const char *quoin_hint_for_call(quoin_parser *p, const char *name, const quoin_ctype *type) {
    bool reads = !strncmp(name, "read_image", strlen("read_image"));
    bool writes = !strncmp(name, "write_image", strlen("write_image"));
    if (type->kind != QUOIN_C_IMAGE || !(reads || writes))
        return "";
    if (writes != type->is_write_only)
        return writes ? "; declare the image write_only" : "; only a read_only image can be read";
    const char *ints = coordinates_of(p, type, "int");
    if (writes)
        return quoin_arena_format(p->arena, "; give (image, %s, color)", ints);
    return quoin_arena_format(p->arena, "; give (image, %s), or (image, sampler, %s or %s)", ints,
                              ints, coordinates_of(p, type, "float"));
}

/* Whether the tokens after this one rule out that it is the name being declared. A plain word, such
 * as `device`, is more likely a name that lacks its ';' or ',' if a type or another line follows.
 */
static bool stands_as_qualifier(const quoin_parser *p, const quoin_token *token) {
    const quoin_token *next = token + 1;
    bool is_plain = token->text[0] != '_';
    if (is_plain && (next->location.line != token->location.line || quoin_starts_type(p, next)))
        return false;
    if (next->kind == QUOIN_TOKEN_LEFT_PAREN) /* with arguments, and not with parameters */
        return !is_plain && next[1].kind != QUOIN_TOKEN_RIGHT_PAREN &&
               !quoin_starts_type(p, next + 1);
    return next->kind == QUOIN_TOKEN_STAR ||
           (next->kind == QUOIN_TOKEN_NAME && quoin_keyword_of(p, next) != QUOIN_KEYWORD_ATTRIBUTE);
}

void quoin_refuse_foreign_qualifier(quoin_parser *p) {
    const quoin_token *token = p->token;
    if (!is_foreign(p, token->name) || !stands_as_qualifier(p, token))
        return;
    const char *advice = listed_advice(token->name->text, QUALIFIER);
    if (advice)
        QUOIN_RAISE(p, token->location, "'%s' is not a qualifier; %s", token->name->text, advice);
}
