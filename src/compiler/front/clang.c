/* clang.c: Clang's __builtin_ functions. Most convert their arguments and call a function of the
 * builtin library. The others have a rule of their own, since they take types or constants. */
#include "compiler/front/clang.h"

#include <math.h>
#include <string.h>

#include "compiler/front/call.h"
#include "compiler/front/generic.h"

/* A suffix of the name chooses a type. */
typedef enum family { PLAIN, REALS, UNSIGNED, SIZED } family;

static const struct {
    const char *text;
    family family;
    quoin_ckind kind;
} suffixes[] = {
    {"", PLAIN, QUOIN_C_VOID},    {"", REALS, QUOIN_C_DOUBLE},    {"f", REALS, QUOIN_C_FLOAT},
    {"", UNSIGNED, QUOIN_C_UINT}, {"l", UNSIGNED, QUOIN_C_ULONG}, {"ll", UNSIGNED, QUOIN_C_ULONG},
    {"8", SIZED, QUOIN_C_UCHAR},  {"16", SIZED, QUOIN_C_USHORT},  {"32", SIZED, QUOIN_C_UINT},
    {"64", SIZED, QUOIN_C_ULONG},
};

typedef struct call {
    const char *name;
    const quoin_ctype *type; /* that the suffix chose */
    quoin_arguments arguments;
} call;

typedef struct builtin {
    const char *stem; /* between "__builtin_" and the suffix */
    family family;
    /* The result, and then each parameter. T: the suffix's type; i: int; l: long; W: long or ulong,
     * by the argument's sign; '.': as it is. NULL if the rule reads the tokens itself. */
    const char *signature;
    const char *callee; /* in the library; NULL: the stem */
    const quoin_value *(*rule)(quoin_parser *p, const call *c);
} builtin;

/* ---- Rules that are given their arguments ---- */

static const quoin_value *first_argument(quoin_parser *p, const call *c) {
    (void)p;
    return c->arguments.items[0];
}

static const quoin_value *real(quoin_parser *p, const quoin_ctype *type, double value) {
    return quoin_value_of(p, type, quoin_ir_real(&p->builder, quoin_ctype_ir(type), value));
}

static const quoin_value *infinity(quoin_parser *p, const call *c) {
    return real(p, c->type, INFINITY);
}

static const quoin_value *not_a_number(quoin_parser *p, const call *c) {
    return real(p, c->type, NAN);
}

static const quoin_value *fail(quoin_parser *p, const call *c) {
    quoin_ir_node *offset = quoin_ir_const(&p->builder, QUOIN_IR_I64, 0);
    quoin_ir_emit(&p->builder, QUOIN_OP_FAULT, QUOIN_IR_VOID, 1, &offset)->text =
        quoin_arena_format(p->arena, "%s() is never reached", c->name);
    return quoin_value_void(p);
}

static const quoin_value *load(quoin_parser *p, const call *c) {
    return quoin_value_load(p, quoin_dereference(p, c->arguments.items[0]));
}

static const quoin_value *store(quoin_parser *p, const call *c) {
    quoin_assign(p, quoin_dereference(p, c->arguments.items[1]), c->arguments.items[0]);
    return quoin_value_void(p);
}

static const quoin_value *line(quoin_parser *p, const call *c) {
    (void)c;
    return quoin_value_integer(p, QUOIN_C_UINT, p->builder.location.line);
}

/* ---- Rules that start after the opening parenthesis, and take the closing one ---- */

static const quoin_value *closed(quoin_parser *p, const quoin_value *result) {
    quoin_expect(p, QUOIN_TOKEN_RIGHT_PAREN);
    return result;
}

/* __builtin_prefetch and __builtin_assume_aligned: a pointer, and hints about it. */
static const quoin_value *hinted_pointer(quoin_parser *p, const call *c) {
    quoin_arguments arguments = quoin_parse_arguments(p);
    if (!arguments.count || arguments.items[0]->type->kind != QUOIN_C_POINTER)
        QUOIN_RAISE(p, p->builder.location, "'%s' takes a pointer first", c->name);
    quoin_qualified target = {.type = quoin_scalar_type(p, QUOIN_C_VOID),
                              .space = arguments.items[0]->type->target.space};
    return quoin_cast(p, arguments.items[0], quoin_ctype_pointer(&p->types, target));
}

static const quoin_value *assume(quoin_parser *p, const call *c) {
    (void)c;
    quoin_parse_unevaluated(p);
    return closed(p, quoin_value_void(p));
}

static const quoin_value *is_constant(quoin_parser *p, const call *c) {
    (void)c;
    bool is = quoin_value_is_constant(quoin_parse_unevaluated(p));
    return closed(p, quoin_value_integer(p, QUOIN_C_INT, is));
}

static const quoin_value *are_compatible(quoin_parser *p, const call *c) {
    (void)c;
    const quoin_ctype *first = quoin_parse_type_name(p).type;
    quoin_expect(p, QUOIN_TOKEN_COMMA);
    bool are = quoin_types_are_compatible(first, quoin_parse_type_name(p).type);
    return closed(p, quoin_value_integer(p, QUOIN_C_INT, are));
}

/* type-name ',' name { '.' name | '[' expression ']' } */
static const quoin_value *offset_of(quoin_parser *p, const call *c) {
    (void)c;
    const quoin_ctype *size = quoin_scalar_type(p, QUOIN_C_ULONG);
    quoin_qualified whole = quoin_parse_type_name(p);
    quoin_expect(p, QUOIN_TOKEN_COMMA);
    const quoin_value *part = quoin_parse_members(
        p, quoin_value_at(p, whole, quoin_ir_const(&p->builder, QUOIN_IR_PTR, 0)));
    return closed(p, quoin_cast(p, quoin_address_of(p, part), size));
}

/* assignment ',' type-name ')' */
static const quoin_value *parse_value_and_type(quoin_parser *p, const quoin_ctype **type) {
    const quoin_value *value = quoin_value_load(p, quoin_parse_assignment(p));
    quoin_expect(p, QUOIN_TOKEN_COMMA);
    quoin_location location = p->token->location;
    *type = quoin_parse_type_name(p).type;
    if (!quoin_c_is_number(*type) || (*type)->kind == QUOIN_C_BOOL)
        QUOIN_RAISE(p, location, "expected a number or vector type, found '%s'",
                    QUOIN_SPELL(p, *type));
    return closed(p, value);
}

static const quoin_value *as_type(quoin_parser *p, const call *c) {
    (void)c;
    const quoin_ctype *type;
    const quoin_value *value = parse_value_and_type(p, &type);
    return quoin_reinterpret(p, value, type);
}

static const quoin_value *convert_vector(quoin_parser *p, const call *c) {
    const quoin_ctype *type;
    const quoin_value *value = parse_value_and_type(p, &type);
    if (type->lanes < 2 || value->type->lanes != type->lanes)
        QUOIN_RAISE(p, value->location, "'%s' cannot make '%s' of '%s'", c->name, type->name,
                    QUOIN_SPELL(p, value->type));
    quoin_value *result = quoin_value_new(p, type);
    for (uint32_t i = 0; i < type->lanes; i++)
        result->lanes[i] = quoin_lane_convert(p, value->lanes[i], value->type->kind, type->kind);
    return result;
}

/* Two vectors, and then constant indices into the lanes of both. An index of -1 gives 0. */
static const quoin_value *shuffle_vector(quoin_parser *p, const call *c) {
    quoin_arguments arguments = quoin_parse_arguments(p);
    const quoin_value **items = arguments.items;
    size_t count = arguments.count - 2;
    if (arguments.count < 4 || (count > 4 && count != 8 && count != 16) ||
        items[0]->type->lanes < 2 || items[0]->type != items[1]->type)
        QUOIN_RAISE(p, p->builder.location,
                    "'%s' takes two vectors of one type, and 2, 3, 4, 8 or 16 indices", c->name);
    int64_t width = items[0]->type->lanes;
    quoin_value *result =
        quoin_value_zero(p, quoin_ctype_basic(&p->types, items[0]->type->kind, (uint32_t)count));
    for (size_t i = 0; i < count; i++) {
        const quoin_value *index = items[2 + i];
        int64_t at = INT64_MAX;
        if (quoin_c_is_integer(index->type) && index->type->lanes == 1 &&
            quoin_value_is_constant(index))
            at = quoin_ir_signed(index->lanes[0]);
        if (at < -1 || at >= 2 * width)
            QUOIN_RAISE(p, index->location, "this index must be a constant from -1 to %d",
                        (int)(2 * width - 1));
        if (at >= 0)
            result->lanes[i] = items[at / width]->lanes[at % width];
    }
    return result;
}

/* ---- The table ---- */

/* clang-format off */
#define MATH(stem, signature) {stem, REALS, signature, NULL, NULL}
#define CALL(stem, family, signature, callee) {stem, family, signature, callee, NULL}
#define RULE(stem, family, signature, rule) {stem, family, signature, NULL, rule}
static const builtin builtins[] = {
    RULE("inf", REALS, "T", infinity),           RULE("huge_val", REALS, "T", infinity),
    RULE("nan", REALS, "T.", not_a_number),      RULE("LINE", PLAIN, ".", line),
    RULE("expect", PLAIN, "lll", first_argument),
    RULE("expect_with_probability", PLAIN, "lll.", first_argument),
    RULE("unpredictable", PLAIN, "ll", first_argument),
    RULE("trap", PLAIN, ".", fail),              RULE("unreachable", PLAIN, ".", fail),
    RULE("nontemporal_load", PLAIN, "..", load), RULE("nontemporal_store", PLAIN, "...", store),
    RULE("prefetch", PLAIN, NULL, hinted_pointer),
    RULE("assume_aligned", PLAIN, NULL, hinted_pointer),
    RULE("assume", PLAIN, NULL, assume),         RULE("constant_p", PLAIN, NULL, is_constant),
    RULE("offsetof", PLAIN, NULL, offset_of),    RULE("astype", PLAIN, NULL, as_type),
    RULE("types_compatible_p", PLAIN, NULL, are_compatible),
    RULE("convertvector", PLAIN, NULL, convert_vector),
    RULE("shufflevector", PLAIN, NULL, shuffle_vector),

    CALL("clz", UNSIGNED, "iT", NULL),           CALL("ctz", UNSIGNED, "iT", NULL),
    CALL("popcount", UNSIGNED, "iT", NULL),      CALL("parity", UNSIGNED, "iT", "__parity"),
    CALL("ffs", UNSIGNED, "iT", "__first_set"),  CALL("bswap", SIZED, "TT", "__swap_bytes"),
    CALL("bitreverse", SIZED, "TT", "__reverse_bits"),
    CALL("rotateleft", SIZED, "TTT", "rotate"),  CALL("rotateright", SIZED, "TTT", "__rotate_right"),
    CALL("abs", PLAIN, "ii", NULL), CALL("labs", PLAIN, "ll", "abs"), CALL("llabs", PLAIN, "ll", "abs"),
    CALL("add_overflow", PLAIN, ".WW.", "__add_overflows"),
    CALL("sub_overflow", PLAIN, ".WW.", "__sub_overflows"),
    CALL("mul_overflow", PLAIN, ".WW.", "__mul_overflows"),
    CALL("memset", PLAIN, "..il", "__set_bytes"),
    CALL("memcpy", PLAIN, "...l", "__copy_bytes"),
    CALL("memmove", PLAIN, "...l", "__move_bytes"),
    CALL("isnan", PLAIN, "..", NULL),            CALL("isinf", PLAIN, "..", NULL),
    CALL("isfinite", PLAIN, "..", NULL),         CALL("isnormal", PLAIN, "..", NULL),
    CALL("signbit", PLAIN, "..", NULL),          CALL("nearbyint", REALS, "TT", "rint"),

    MATH("fabs", "TT"),  MATH("sqrt", "TT"),  MATH("cbrt", "TT"),  MATH("floor", "TT"),
    MATH("ceil", "TT"),  MATH("trunc", "TT"), MATH("round", "TT"), MATH("rint", "TT"),
    MATH("sin", "TT"),   MATH("cos", "TT"),   MATH("tan", "TT"),   MATH("asin", "TT"),
    MATH("acos", "TT"),  MATH("atan", "TT"),  MATH("sinh", "TT"),  MATH("cosh", "TT"),
    MATH("tanh", "TT"),  MATH("asinh", "TT"), MATH("acosh", "TT"), MATH("atanh", "TT"),
    MATH("exp", "TT"),   MATH("exp2", "TT"),  MATH("expm1", "TT"), MATH("log", "TT"),
    MATH("log2", "TT"),  MATH("log10", "TT"), MATH("log1p", "TT"), MATH("erf", "TT"),
    MATH("erfc", "TT"),  MATH("pow", "TTT"),  MATH("fmin", "TTT"), MATH("fmax", "TTT"),
    MATH("fmod", "TTT"), MATH("fdim", "TTT"), MATH("hypot", "TTT"), MATH("atan2", "TTT"),
    MATH("copysign", "TTT"), MATH("remainder", "TTT"), MATH("nextafter", "TTT"),
    MATH("ldexp", "TTi"), MATH("frexp", "TT."), MATH("modf", "TT."), MATH("fma", "TTTT"),
};
/* clang-format on */

static const builtin *find(const char *name, quoin_ckind *kind) {
    static const char prefix[] = "__builtin_";
    if (strncmp(name, prefix, sizeof prefix - 1) != 0)
        return NULL;
    name += sizeof prefix - 1;
    for (const builtin *b = builtins; b < builtins + QUOIN_COUNT(builtins); b++) {
        size_t length = strlen(b->stem);
        if (strncmp(name, b->stem, length) != 0)
            continue;
        for (size_t i = 0; i < QUOIN_COUNT(suffixes); i++) {
            *kind = suffixes[i].kind;
            if (suffixes[i].family == b->family && !strcmp(name + length, suffixes[i].text))
                return b;
        }
    }
    return NULL;
}

bool quoin_is_clang_builtin(const char *name) {
    quoin_ckind kind;
    return find(name, &kind) || !strcmp(name, "__builtin_choose_expr");
}

static const quoin_value *convert(quoin_parser *p, const call *c, const quoin_value *value,
                                  char letter) {
    if (letter == '.')
        return value;
    if (letter == 'W' && !quoin_c_is_integer(value->type))
        QUOIN_RAISE(p, value->location, "'%s' takes integers, not '%s'", c->name,
                    QUOIN_SPELL(p, value->type));
    bool is_signed = letter != 'W' || quoin_ckind_is_signed(value->type->kind);
    quoin_ckind kind = quoin_ckind_integer(letter == 'i' ? 4 : 8, is_signed);
    const quoin_ctype *type = letter == 'T' ? c->type : quoin_scalar_type(p, kind);
    if (quoin_c_is_float(value->type) && !quoin_c_is_float(type))
        quoin_warn_of_conversion(p, c->name, value, type);
    return quoin_convert(p, value, type);
}

const quoin_value *quoin_parse_clang_builtin(quoin_parser *p, const quoin_name *name) {
    quoin_ckind kind;
    const builtin *b = find(name->text, &kind);
    if (!b || !quoin_accept(p, QUOIN_TOKEN_LEFT_PAREN))
        return NULL;
    /* As with an unsuffixed literal, a float stands in on a device without double. */
    if (kind == QUOIN_C_DOUBLE && !(p->target.features & QUOIN_TARGET_DOUBLE))
        kind = QUOIN_C_FLOAT;
    call c = {.name = name->text, .type = quoin_scalar_type(p, kind)};
    if (!b->signature)
        return b->rule(p, &c);

    c.arguments = quoin_parse_arguments(p);
    quoin_expect_arguments(p, c.name, c.arguments, strlen(b->signature) - 1);
    for (size_t i = 0; i < c.arguments.count; i++)
        c.arguments.items[i] = convert(p, &c, c.arguments.items[i], b->signature[1 + i]);
    if (b->rule)
        return b->rule(p, &c);
    quoin_name *callee = quoin_intern(p, b->callee ? b->callee : b->stem);
    return convert(p, &c, quoin_call_as(p, c.name, callee, c.arguments), b->signature[0]);
}
