/* preprocess_predefined.c: the macros of OpenCL C 1.2, and Quoin's own.
 *
 * Each entry is what would follow #define. Only its name is read until a program uses it.
 */
#include "compiler/front/preprocess_state.h"
#include "compiler/ir/product.h"
#include "compiler/target.h"

#define MATH(name, digits) name " " digits, name "_F " digits "f", name "_H ((half)" digits "f)"
#define KERNEL_EXEC(name)                                                     \
    name "(n, type) __kernel __attribute__((work_group_size_hint(n, 1, 1))) " \
         "__attribute__((vec_type_hint(type)))"

static const char *const always[] = {
    "__STDC__ 1",
    "__STDC_VERSION__ 199901L",
    "__OPENCL_VERSION__ 120",
    "CL_VERSION_1_0 100",
    "CL_VERSION_1_1 110",
    "CL_VERSION_1_2 120",
    "CL_VERSION_2_0 200",
    "CL_VERSION_3_0 300",
    "__ENDIAN_LITTLE__ 1",
    "__QUOIN__ 1",
    "NULL 0",
    /* Date and time are fixed, so that a source always compiles to the same program. */
    "__DATE__ \"Jan  1 1970\"",
    "__TIME__ \"00:00:00\"",
    KERNEL_EXEC("__kernel_exec"),
    KERNEL_EXEC("kernel_exec"),
    "CLK_LOCAL_MEM_FENCE 1u",
    "CLK_GLOBAL_MEM_FENCE 2u",

    "__IMAGE_SUPPORT__ 1",
    "CLK_NORMALIZED_COORDS_FALSE 0",
    "CLK_NORMALIZED_COORDS_TRUE 1",
    "CLK_ADDRESS_NONE 0",
    "CLK_ADDRESS_CLAMP_TO_EDGE 2",
    "CLK_ADDRESS_CLAMP 4",
    "CLK_ADDRESS_REPEAT 6",
    "CLK_ADDRESS_MIRRORED_REPEAT 8",
    "CLK_FILTER_NEAREST 0x10",
    "CLK_FILTER_LINEAR 0x20",
    "CLK_R 0x10B0",
    "CLK_A 0x10B1",
    "CLK_RG 0x10B2",
    "CLK_RA 0x10B3",
    "CLK_RGB 0x10B4",
    "CLK_RGBA 0x10B5",
    "CLK_BGRA 0x10B6",
    "CLK_ARGB 0x10B7",
    "CLK_INTENSITY 0x10B8",
    "CLK_LUMINANCE 0x10B9",
    "CLK_Rx 0x10BA",
    "CLK_RGx 0x10BB",
    "CLK_RGBx 0x10BC",
    "CLK_DEPTH 0x10BD",
    "CLK_DEPTH_STENCIL 0x10BE",
    "CLK_SNORM_INT8 0x10D0",
    "CLK_SNORM_INT16 0x10D1",
    "CLK_UNORM_INT8 0x10D2",
    "CLK_UNORM_INT16 0x10D3",
    "CLK_UNORM_SHORT_565 0x10D4",
    "CLK_UNORM_SHORT_555 0x10D5",
    "CLK_UNORM_INT_101010 0x10D6",
    "CLK_SIGNED_INT8 0x10D7",
    "CLK_SIGNED_INT16 0x10D8",
    "CLK_SIGNED_INT32 0x10D9",
    "CLK_UNSIGNED_INT8 0x10DA",
    "CLK_UNSIGNED_INT16 0x10DB",
    "CLK_UNSIGNED_INT32 0x10DC",
    "CLK_HALF_FLOAT 0x10DD",
    "CLK_FLOAT 0x10DE",
    "CLK_UNORM_INT24 0x10DF",

    "cl_khr_3d_image_writes 1",
    "cl_khr_byte_addressable_store 1",
    "cl_khr_fp16 1",
    "cl_khr_global_int32_base_atomics 1",
    "cl_khr_global_int32_extended_atomics 1",
    "cl_khr_local_int32_base_atomics 1",
    "cl_khr_local_int32_extended_atomics 1",
    "cl_clang_storage_class_specifiers 1",

    "CHAR_BIT 8",
    "CHAR_MAX 127",
    "CHAR_MIN (-128)",
    "SCHAR_MAX 127",
    "SCHAR_MIN (-128)",
    "UCHAR_MAX 255",
    "SHRT_MAX 32767",
    "SHRT_MIN (-32768)",
    "USHRT_MAX 65535",
    "INT_MAX 2147483647",
    "INT_MIN (-2147483647 - 1)",
    "UINT_MAX 0xffffffffu",
    "LONG_MAX 0x7fffffffffffffffL",
    "LONG_MIN (-0x7fffffffffffffffL - 1)",
    "ULONG_MAX 0xffffffffffffffffUL",

    "FLT_DIG 6",
    "FLT_MANT_DIG 24",
    "FLT_MAX_10_EXP 38",
    "FLT_MAX_EXP 128",
    "FLT_MIN_10_EXP (-37)",
    "FLT_MIN_EXP (-125)",
    "FLT_RADIX 2",
    "FLT_MAX 0x1.fffffep127f",
    "FLT_MIN 0x1p-126f",
    "FLT_EPSILON 0x1p-23f",
    "MAXFLOAT 0x1.fffffep127f",
    "HUGE_VALF __builtin_inff()",
    "INFINITY __builtin_inff()",
    "NAN __builtin_nanf(\"\")",
    "FP_ILOGB0 (-2147483647 - 1)",
    "FP_ILOGBNAN 2147483647",

    "HALF_DIG 3",
    "HALF_MANT_DIG 11",
    "HALF_MAX_10_EXP 4",
    "HALF_MAX_EXP 16",
    "HALF_MIN_10_EXP (-4)",
    "HALF_MIN_EXP (-13)",
    "HALF_RADIX 2",
    "HALF_MAX ((half)0x1.ffcp15f)",
    "HALF_MIN ((half)0x1p-14f)",
    "HALF_EPSILON ((half)0x1p-10f)",

    MATH("M_E", "2.71828182845904523536"),
    MATH("M_LOG2E", "1.44269504088896340736"),
    MATH("M_LOG10E", "0.434294481903251827651"),
    MATH("M_LN2", "0.693147180559945309417"),
    MATH("M_LN10", "2.30258509299404568402"),
    MATH("M_PI", "3.14159265358979323846"),
    MATH("M_PI_2", "1.57079632679489661923"),
    MATH("M_PI_4", "0.785398163397448309616"),
    MATH("M_1_PI", "0.318309886183790671538"),
    MATH("M_2_PI", "0.636619772367581343076"),
    MATH("M_2_SQRTPI", "1.12837916709551257390"),
    MATH("M_SQRT2", "1.41421356237309504880"),
    MATH("M_SQRT1_2", "0.707106781186547524401"),
};

#define INTEGER(bits, type, most, unsigned_most)                        \
    "__INT" #bits "_TYPE__ signed " type, "__INT" #bits "_MAX__ " most, \
        "__UINT" #bits "_TYPE__ unsigned " type, "__UINT" #bits "_MAX__ " unsigned_most

/* Clang's, for what describes the language. None names a compiler, a processor or a system. */
/* clang-format off */
static const char *const from_clang[] = {
    "__extension__ ", "_Nonnull ", "_Nullable ",
    "__TIMESTAMP__ \"Thu Jan  1 00:00:00 1970\"",
    "__ORDER_LITTLE_ENDIAN__ 1234", "__ORDER_BIG_ENDIAN__ 4321", "__ORDER_PDP_ENDIAN__ 3412",
    "__BYTE_ORDER__ __ORDER_LITTLE_ENDIAN__", "__LITTLE_ENDIAN__ 1", "__LP64__ 1", "_LP64 1",
    "__opencl_c_int64 1", "__CHAR_BIT__ 8", "__POINTER_WIDTH__ 64",
    "__SIZEOF_SHORT__ 2", "__SIZEOF_INT__ 4", "__SIZEOF_LONG__ 8", "__SIZEOF_FLOAT__ 4",
    "__SIZEOF_DOUBLE__ 8", "__SIZEOF_POINTER__ 8", "__SIZEOF_SIZE_T__ 8", "__SIZEOF_PTRDIFF_T__ 8",
    "__SCHAR_MAX__ 127", "__SHRT_MAX__ 32767", "__INT_MAX__ 2147483647",
    "__LONG_MAX__ 9223372036854775807L",
    "__SIZE_TYPE__ unsigned long", "__SIZE_MAX__ 18446744073709551615UL",
    "__PTRDIFF_TYPE__ long", "__PTRDIFF_MAX__ 9223372036854775807L",
    INTEGER(8, "char", "127", "255"),
    INTEGER(16, "short", "32767", "65535"),
    INTEGER(32, "int", "2147483647", "4294967295U"),
    INTEGER(64, "long", "9223372036854775807L", "18446744073709551615UL"),
    INTEGER(PTR, "long", "9223372036854775807L", "18446744073709551615UL"),
    "__FLT_EVAL_METHOD__ 0", "__FLT_RADIX__ 2", "__FLT_DIG__ 6", "__FLT_MANT_DIG__ 24",
    "__FLT_MAX_EXP__ 128", "__FLT_MIN_EXP__ (-125)", "__FLT_MAX__ 0x1.fffffep127f",
    "__FLT_MIN__ 0x1p-126f", "__FLT_EPSILON__ 0x1p-23f", "__FLT_DENORM_MIN__ 0x1p-149f",
};

static const char *const queries[] = {
    "__has_attribute", "__has_builtin", "__has_extension", "__has_feature", "__has_include",
};
/* clang-format on */

static const struct {
    uint32_t features;
    const char *definition;
} with_features[] = {
    {QUOIN_TARGET_DOUBLE, "cl_khr_fp64 1"},
    {QUOIN_TARGET_DOUBLE, "DBL_DIG 15"},
    {QUOIN_TARGET_DOUBLE, "DBL_MANT_DIG 53"},
    {QUOIN_TARGET_DOUBLE, "DBL_MAX_10_EXP 308"},
    {QUOIN_TARGET_DOUBLE, "DBL_MAX_EXP 1024"},
    {QUOIN_TARGET_DOUBLE, "DBL_MIN_10_EXP (-307)"},
    {QUOIN_TARGET_DOUBLE, "DBL_MIN_EXP (-1021)"},
    {QUOIN_TARGET_DOUBLE, "DBL_RADIX 2"},
    {QUOIN_TARGET_DOUBLE, "DBL_MAX 0x1.fffffffffffffp1023"},
    {QUOIN_TARGET_DOUBLE, "DBL_MIN 0x1p-1022"},
    {QUOIN_TARGET_DOUBLE, "DBL_EPSILON 0x1p-52"},
    {QUOIN_TARGET_DOUBLE, "__DBL_DIG__ 15"},
    {QUOIN_TARGET_DOUBLE, "__DBL_MANT_DIG__ 53"},
    {QUOIN_TARGET_DOUBLE, "__DBL_MAX_EXP__ 1024"},
    {QUOIN_TARGET_DOUBLE, "__DBL_MIN_EXP__ (-1021)"},
    {QUOIN_TARGET_DOUBLE, "__DBL_MAX__ 0x1.fffffffffffffp1023"},
    {QUOIN_TARGET_DOUBLE, "__DBL_MIN__ 0x1p-1022"},
    {QUOIN_TARGET_DOUBLE, "__DBL_EPSILON__ 0x1p-52"},
    {QUOIN_TARGET_DOUBLE, "__DBL_DENORM_MIN__ 0x1p-1074"},
    {QUOIN_TARGET_DOUBLE, "HUGE_VAL __builtin_inf()"},
    {QUOIN_TARGET_DOUBLE | QUOIN_TARGET_FMA, "FP_FAST_FMA 1"},
    {QUOIN_TARGET_FMA, "FP_FAST_FMAF 1"},
    {QUOIN_TARGET_ATOMIC64, "cl_khr_int64_base_atomics 1"},
    {QUOIN_TARGET_ATOMIC64, "cl_khr_int64_extended_atomics 1"},
    {QUOIN_TARGET_SUB_GROUPS, "cl_khr_subgroups 1"},
    {QUOIN_TARGET_SUB_GROUPS, "cl_khr_subgroup_extended_types 1"},
    {QUOIN_TARGET_SUB_GROUPS, "cl_khr_subgroup_ballot 1"},
    {QUOIN_TARGET_SUB_GROUPS, "cl_khr_subgroup_non_uniform_vote 1"},
    {QUOIN_TARGET_SUB_GROUPS, "cl_khr_subgroup_shuffle 1"},
    {QUOIN_TARGET_SUB_GROUPS, "cl_khr_subgroup_shuffle_relative 1"},
    {QUOIN_TARGET_TILES, "__QUOIN_TILES__ 1"},
};

/* For the builtin library alone, where T is float or double. */
static const char *const for_library[] = {
    "__bits(T, x) __as(__unsigned(T), (T)(x))",
    "__addressing(sampler) ((sampler) & 14)",
    "__sign_bit(T) ((__unsigned(T))1 << (8 * sizeof(T) - 1))",
    "__fraction_bits(T) (sizeof(T) == 4 ? 23 : 52)",
    "__exponent_bias(T) (sizeof(T) == 4 ? 127 : 1023)",
    ("__power_of_two(T, n) __as(T, (__unsigned(T))(uint)((n) + __exponent_bias(T)) << "
     "__fraction_bits(T))"),
};

static quoin_name *add(quoin_preprocessor *pp, quoin_macro_kind kind, const char *definition) {
    quoin_macro *macro = QUOIN_NEW(&pp->context->arena, quoin_macro);
    macro->kind = kind;
    macro->unread = kind == QUOIN_MACRO_OBJECT ? definition : NULL;
    macro->predefined = macro;
    quoin_name *name =
        quoin_name_intern(pp->context, pp->names, definition, strcspn(definition, " ("));
    name->macro = macro;
    return name;
}

/* Defines a macro that only the builtin library sees. */
static void add_hidden(quoin_preprocessor *pp, const char *definition) {
    quoin_macro_undefine(pp, &(quoin_token){.name = add(pp, QUOIN_MACRO_OBJECT, definition)});
}

static void add_number(quoin_preprocessor *pp, const char *name, uint32_t value) {
    add(pp, QUOIN_MACRO_OBJECT, quoin_arena_format(&pp->context->arena, "%s %u", name, value));
}

void quoin_preprocess_predefine(quoin_preprocessor *pp, const quoin_target *target) {
    add(pp, QUOIN_MACRO_FILE, "__FILE__");
    add(pp, QUOIN_MACRO_LINE, "__LINE__");
    add(pp, QUOIN_MACRO_COUNTER, "__COUNTER__");
    for (size_t i = 0; i < QUOIN_COUNT(always); i++)
        add(pp, QUOIN_MACRO_OBJECT, always[i]);
    for (size_t i = 0; i < QUOIN_COUNT(from_clang); i++)
        add(pp, QUOIN_MACRO_OBJECT, from_clang[i])->macro->yields = true;
    for (size_t i = 0; i < QUOIN_COUNT(queries); i++)
        add(pp, QUOIN_MACRO_QUERY, queries[i])->macro->yields = true;
    for (size_t i = 0; i < QUOIN_COUNT(with_features); i++)
        if ((target->features & with_features[i].features) == with_features[i].features)
            add(pp, QUOIN_MACRO_OBJECT, with_features[i].definition);
    add_number(pp, quoin_target_info_of(target->kind)->macro, 1);
    add_number(pp, "__OPENCL_C_VERSION__", pp->options->language_version);
    if (target->features & QUOIN_TARGET_SUB_GROUPS)
        add_number(pp, "__QUOIN_SUB_GROUP_SIZE__", target->sub_group_size);
    if (target->features & QUOIN_TARGET_WARP_GROUPS &&
        pp->options->product_path < QUOIN_PATH_SUB_GROUP)
        add_number(pp, "__QUOIN_WARP_GROUPS__", 1);
    if (pp->options->fast_math)
        add(pp, QUOIN_MACRO_OBJECT, "__FAST_RELAXED_MATH__ 1");

    for (size_t i = 0; i < QUOIN_COUNT(for_library); i++)
        add_hidden(pp, for_library[i]);
    add_hidden(pp, target->features & QUOIN_TARGET_DOUBLE
                       ? "__by_type(T, f, d) (sizeof(T) == 4 ? (T)(f) : (T)(d))"
                       : "__by_type(T, f, d) ((T)(f))");
}
