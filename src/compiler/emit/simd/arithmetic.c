/* arithmetic.c: pure operations and calls, as scalars, as bits, or piece by piece. */
#include "compiler/emit/simd/simd.h"
#include "compiler/passes/cpu/rows.h"

/* One pattern serves scalars and vectors: $0 to $2 are the operands, $T is their type, and $S its
 * signed twin. */
static const char *const patterns[QUOIN_OP_COUNT] = {
    [QUOIN_OP_ADD] = "$0 + $1",
    [QUOIN_OP_SUB] = "$0 - $1",
    [QUOIN_OP_MUL] = "$0 * $1",
    [QUOIN_OP_SMULH] = "smulh_$T($0, $1)",
    [QUOIN_OP_UMULH] = "umulh_$T($0, $1)",
    [QUOIN_OP_SDIV] = "sdiv_$T($0, $1)",
    [QUOIN_OP_UDIV] = "udiv_$T($0, $1)",
    [QUOIN_OP_SREM] = "$0 - sdiv_$T($0, $1) * $1",
    [QUOIN_OP_UREM] = "$0 - udiv_$T($0, $1) * $1",
    [QUOIN_OP_AND] = "$0 & $1",
    [QUOIN_OP_OR] = "$0 | $1",
    [QUOIN_OP_XOR] = "$0 ^ $1",
    [QUOIN_OP_SHL] = "$0 << $1",
    [QUOIN_OP_LSHR] = "$0 >> $1",
    [QUOIN_OP_ASHR] = "($T)(($S)$0 >> $1)",
    [QUOIN_OP_SMIN] = "smin_$T($0, $1)",
    [QUOIN_OP_SMAX] = "smax_$T($0, $1)",
    [QUOIN_OP_UMIN] = "umin_$T($0, $1)",
    [QUOIN_OP_UMAX] = "umax_$T($0, $1)",
    [QUOIN_OP_CONFINE] = "confine_$T($0, $1)",
    [QUOIN_OP_CLZ] = "clz_$T($0)",
    [QUOIN_OP_POPCOUNT] = "popcount_$T($0)",
    [QUOIN_OP_FADD] = "$0 + $1",
    [QUOIN_OP_FSUB] = "$0 - $1",
    [QUOIN_OP_FMUL] = "$0 * $1",
    [QUOIN_OP_FDIV] = "$0 / $1",
    [QUOIN_OP_FMA] = "fma_$T($0, $1, $2)",
    [QUOIN_OP_FNEG] = "-$0",
    [QUOIN_OP_FABS] = "fabs_$T($0)",
    [QUOIN_OP_FMIN] = "fmin_$T($0, $1)",
    [QUOIN_OP_FMAX] = "fmax_$T($0, $1)",
    [QUOIN_OP_SQRT] = "sqrt_$T($0)",
    [QUOIN_OP_FLOOR] = "round_$T($0, floor, 9)",
    [QUOIN_OP_CEIL] = "round_$T($0, ceil, 10)",
    [QUOIN_OP_FTRUNC] = "round_$T($0, trunc, 11)",
    [QUOIN_OP_RINT] = "round_$T($0, rint, 8)",
};

typedef struct comparison {
    const char *symbol, *name;
    bool is_signed;
} comparison;

static const comparison comparisons[QUOIN_OP_COUNT] = {
    [QUOIN_OP_EQ] = {"==", "EQ", false},  [QUOIN_OP_NE] = {"!=", "NE", false},
    [QUOIN_OP_SLT] = {"<", "LT", true},   [QUOIN_OP_SLE] = {"<=", "LE", true},
    [QUOIN_OP_ULT] = {"<", "LT", false},  [QUOIN_OP_ULE] = {"<=", "LE", false},
    [QUOIN_OP_FEQ] = {"==", "EQ", false}, [QUOIN_OP_FNE] = {"!=", "NE", false},
    [QUOIN_OP_FLT] = {"<", "LT", false},  [QUOIN_OP_FLE] = {"<=", "LE", false},
};

static const char *type_name(quoin_ir_type type, bool is_vector, bool is_signed) {
    if (is_signed && type == QUOIN_IR_I32)
        return is_vector ? "VS" : "i32";
    if (is_signed && type == QUOIN_IR_I64)
        return is_vector ? "VQ" : "i64";
    return is_vector ? quoin_simd_vector_type(type) : quoin_simd_scalar_type(type);
}

static const char *expand(quoin_simd *e, const char *pattern, quoin_ir_type type, bool is_vector,
                          const char *const *operands) {
    quoin_text text = {.arena = &e->context->arena};
    for (const char *c = pattern; *c; c++) {
        if (*c != '$')
            quoin_text_append(&text, c, 1);
        else if (*++c == 'T' || *c == 'S')
            quoin_text_add(&text, type_name(type, is_vector, *c == 'S'));
        else
            quoin_text_add(&text, operands[*c - '0']);
    }
    return quoin_text_string(&text);
}

static const char *pattern_of(quoin_simd *e, const quoin_ir_node *node) {
    if (!patterns[node->op])
        quoin_raise(e->context, node->location, "internal error: the CPU has no '%s'",
                    quoin_ir_ops[node->op].name);
    return patterns[node->op];
}

static bool is_natural(const quoin_ir_node *node) {
    return quoin_ir_is_const(node) ? quoin_ir_signed(node) >= 0 : node->interval.min >= 0;
}

static bool converts_value(const quoin_ir_node *node) {
    return quoin_ir_is(node, QUOIN_CLASS_CONVERSION) && node->op != QUOIN_OP_BITCAST;
}

/* Whether to read the operand as signed. That is done wherever it gives the same result: signed
 * conversions are cheaper, and lane 0 of an affine ZEXT may be negative if it is inactive. */
static bool converts_from_signed(const quoin_ir_node *node) {
    return node->op == QUOIN_OP_SEXT || node->op == QUOIN_OP_STOF ||
           ((node->op == QUOIN_OP_ZEXT || node->op == QUOIN_OP_UTOF) &&
            is_natural(node->operands[0]));
}

/* ---- Scalars ---- */

const char *quoin_simd_scalar_value(quoin_simd *e, const quoin_ir_node *node) {
    const char *x[3] = {"", "", ""}, *wide = quoin_simd_wide_value(e, node);
    if (wide)
        return wide;
    for (uint32_t i = 0; i < node->operand_count; i++)
        x[i] = quoin_simd_scalar(e, node->operands[i]);
    if (node->op == QUOIN_OP_NATIVE)
        return expand(e, node->text, node->type, false, x);
    quoin_ir_type from = node->operands[0]->type;
    const comparison *compare = &comparisons[node->op];
    if (compare->symbol) {
        const char *type = type_name(from, false, compare->is_signed);
        return TEXT("(%s)%s %s (%s)%s", type, x[0], compare->symbol, type, x[1]);
    }
    if (converts_value(node))
        return TEXT("(%s)(%s)%s", type_name(node->type, false, node->op == QUOIN_OP_FTOS),
                    type_name(from, false, converts_from_signed(node)), x[0]);
    switch (node->op) {
    case QUOIN_OP_NOT: return TEXT("!%s", x[0]);
    case QUOIN_OP_SELECT:
        if (e->is_serial && quoin_ir_is_float(node->type))
            return TEXT("choose_%s(%s, %s, %s)", quoin_simd_scalar_type(node->type), x[0], x[1],
                        x[2]);
        return TEXT("%s ? %s : %s", x[0], x[1], x[2]);
    case QUOIN_OP_BITCAST:
        return TEXT("AS(%s, %s, %s)", quoin_simd_scalar_type(node->type),
                    quoin_simd_scalar_type(from), x[0]);
    default: return expand(e, pattern_of(e, node), node->type, false, x);
    }
}

/* ---- Bits ---- */

/* Compares an affine value with a uniform one, and gives a bit for each lane. */
static const char *compared_bits(quoin_simd *e, const quoin_ir_node *node) {
    bool is_swapped = quoin_simd_is_uniform(e, node->operands[0]);
    bool is_wide = quoin_simd_is_wide(node->operands[0]->type);
    const char *ramp = quoin_simd_scalar(e, node->operands[is_swapped]);
    const char *bound = quoin_simd_scalar(e, node->operands[!is_swapped]);
    uint32_t width = e->bundle.width, all = quoin_simd_all_lanes(e);
    if (node->op == QUOIN_OP_EQ || node->op == QUOIN_OP_NE)
        return TEXT("(%s - %s < %u ? 1u << (%s - %s) : 0) ^ 0x%xu", bound, ramp, width, bound, ramp,
                    node->op == QUOIN_OP_NE ? all : 0);
    if (comparisons[node->op].is_signed) {
        const char *sign = is_wide ? "0x8000000000000000ull" : "0x80000000u";
        ramp = TEXT("(%s ^ %s)", ramp, sign);
        bound = TEXT("(%s ^ %s)", bound, sign);
    }
    const char *top = is_wide ? "~0ull" : "~0u";
    bool is_strict = node->op == QUOIN_OP_SLT || node->op == QUOIN_OP_ULT;
    const char *rest =
        TEXT("%s, %" PRId64 ", %u", top, e->shapes[node->operands[is_swapped]->id].stride, width);
    const char *below = is_strict != is_swapped
                            ? TEXT("lanes_below(%s, %s, %s)", ramp, bound, rest)
                            : TEXT("(%s == %s ? 0x%xu : lanes_below(%s, %s + 1, %s))", bound, top,
                                   all, ramp, bound, rest);
    return is_swapped ? TEXT("%s ^ 0x%xu", below, all) : below;
}

/* The same C operators work on bits and on vector masks. */
static const char *logic(quoin_simd *e, const quoin_ir_node *node, const char *const *x) {
    switch (node->op) {
    case QUOIN_OP_NOT: return TEXT("~%s", x[0]);
    case QUOIN_OP_EQ: return TEXT("~(%s ^ %s)", x[0], x[1]);
    case QUOIN_OP_NE: return TEXT("%s ^ %s", x[0], x[1]);
    case QUOIN_OP_SELECT: return TEXT("pick_M(%s, %s, %s)", x[0], x[1], x[2]);
    default: return expand(e, pattern_of(e, node), node->type, false, x);
    }
}

static const char *bits_value(quoin_simd *e, const quoin_ir_node *node) {
    if (node->operands[0]->type != QUOIN_IR_BOOL)
        return compared_bits(e, node);
    const char *x[3] = {"", "", ""};
    for (uint32_t i = 0; i < node->operand_count; i++)
        x[i] = quoin_simd_bits(e, node->operands[i]);
    return TEXT("(%s) & 0x%xu", logic(e, node, x), quoin_simd_all_lanes(e));
}

/* ---- Vectors ---- */

static const char *compared_piece(quoin_simd *e, const quoin_ir_node *node, uint32_t k) {
    const comparison *compare = &comparisons[node->op];
    const quoin_ir_node *a = node->operands[0], *b = node->operands[1];
    bool is_signed = compare->is_signed || (is_natural(a) && is_natural(b));
    const char *left = quoin_simd_piece(e, a, k);
    return TEXT("IS_%s(%s, %s, %s)", type_name(a->type, true, is_signed), left, compare->name,
                quoin_simd_piece(e, b, k));
}

static const char *converted_piece(quoin_simd *e, const quoin_ir_node *node, uint32_t k) {
    const quoin_ir_node *a = node->operands[0];
    if (node->op == QUOIN_OP_TRUNC && quoin_ir_is_extension(a) && e->nodes[a->id].deferral)
        return quoin_simd_piece(e, a->operands[0], k);
    const char *result = quoin_simd_vector_type(node->type);
    const char *from = type_name(a->type, true, converts_from_signed(node));
    const char *to =
        type_name(node->type, true, node->op == QUOIN_OP_FTOS || node->op == QUOIN_OP_SEXT);
    if (quoin_simd_is_wide(a->type) == quoin_simd_is_wide(node->type))
        return TEXT("(%s)CONVERT((%s)%s, %s)", result, from, quoin_simd_piece(e, a, k), to);
    if (quoin_simd_is_wide(node->type))
        return TEXT("(%s)CONVERT_HALF(%s, %s, %s, %u)", result, from, to,
                    quoin_simd_piece(e, a, k / 2), k % 2);
    const char *low = quoin_simd_piece(e, a, 2 * k), *high = quoin_simd_piece(e, a, 2 * k + 1);
    if (node->op == QUOIN_OP_TRUNC)
        return TEXT("(VI)EVEN(%s, %s)", low, high);
    return TEXT("(%s)JOIN(%s, CONVERT((%s)%s, H%s), CONVERT((%s)%s, H%s))", result, to, from, low,
                to, from, high, to);
}

static const char *selected_piece(quoin_simd *e, const quoin_ir_node *node, uint32_t k) {
    const quoin_ir_node *condition = node->operands[0];
    const char *a = quoin_simd_piece(e, node->operands[1], k);
    const char *b = quoin_simd_piece(e, node->operands[2], k);
    if (quoin_simd_is_uniform(e, condition))
        return TEXT("%s ? %s : %s", quoin_simd_scalar(e, condition), a, b);
    const char *mask = quoin_simd_is_wide(node->type)
                           ? TEXT("WIDEN(%s, %u)", quoin_simd_piece(e, condition, k / 2), k % 2)
                           : quoin_simd_piece(e, condition, k);
    return TEXT("pick_%s(%s, %s, %s)", quoin_simd_vector_type(node->type), mask, a, b);
}

/* The C compiler turns a constant divisor into a multiplication. It does that lane by lane for 64
 * bits, where AVX-512 is quicker with the prelude's reciprocal. */
static bool suits_c_compiler(const quoin_simd *e, const quoin_ir_node *divisor) {
    if (!quoin_ir_is_const(divisor) || quoin_ir_signed(divisor) <= 0)
        return false;
    return divisor->type == QUOIN_IR_I32 || e->lanes < 16 || divisor->immediate >> 47 ||
           !(divisor->immediate & (divisor->immediate - 1));
}

static const char *division_pattern(quoin_simd *e, const quoin_ir_node *node) {
    bool is_remainder = node->op == QUOIN_OP_SREM || node->op == QUOIN_OP_UREM;
    bool is_signed = node->op == QUOIN_OP_SDIV || node->op == QUOIN_OP_SREM;
    const quoin_ir_node *dividend = node->operands[0], *divisor = node->operands[1];
    if (node->type == QUOIN_IR_I64 && quoin_ir_is_const(divisor) &&
        divisor->immediate - 1 < UINT32_MAX && is_natural(dividend) &&
        dividend->interval.max <= UINT32_MAX)
        return TEXT("(VL)((VI)$0 %s %uu)", is_remainder ? "%" : "/", (uint32_t)divisor->immediate);
    if (suits_c_compiler(e, divisor)) {
        if (is_signed)
            return is_remainder ? "($T)(($S)$0 % ($S)$1)" : "($T)(($S)$0 / ($S)$1)";
        return is_remainder ? "$0 % $1" : "$0 / $1";
    }
    const quoin_ir_node *usual = quoin_unguarded_divisor(node);
    if (quoin_simd_is_uniform(e, usual)) {
        const char *name = is_natural(dividend) ? "natural" : is_signed ? "signed" : "unsigned";
        const char *quotient = TEXT("divide_shared(%s, %s, $T, $S, $0, $1, %s)", name,
                                    is_signed ? "sdiv" : "udiv", quoin_simd_scalar(e, usual));
        return is_remainder ? TEXT("$0 - %s * $1", quotient) : quotient;
    }
    bool are_natural = is_natural(dividend) && is_natural(divisor);
    if (are_natural)
        return patterns[is_remainder ? QUOIN_OP_SREM : QUOIN_OP_SDIV];
    return pattern_of(e, node);
}

const char *quoin_simd_vector_value(quoin_simd *e, const quoin_ir_node *node,
                                    const char *const *operands) {
    return expand(e, pattern_of(e, node), node->type, true, operands);
}

static const char *piece_value(quoin_simd *e, const quoin_ir_node *node, uint32_t k) {
    quoin_ir_type from = node->operands[0]->type;
    if (converts_value(node))
        return converted_piece(e, node, k);
    if (node->op == QUOIN_OP_SELECT)
        return selected_piece(e, node, k);
    if (comparisons[node->op].symbol && from != QUOIN_IR_BOOL) {
        if (!quoin_simd_is_wide(from))
            return compared_piece(e, node, k);
        const char *low = compared_piece(e, node, 2 * k);
        return TEXT("NARROW(%s, %s)", low, compared_piece(e, node, 2 * k + 1));
    }
    bool is_shift =
        node->op == QUOIN_OP_SHL || node->op == QUOIN_OP_LSHR || node->op == QUOIN_OP_ASHR;
    const char *x[3] = {"", "", ""};
    for (uint32_t i = 0; i < node->operand_count; i++)
        x[i] = is_shift && i == 1 && quoin_simd_is_uniform(e, node->operands[i])
                   ? TEXT("(int)%s", quoin_simd_scalar(e, node->operands[i]))
                   : quoin_simd_piece(e, node->operands[i], k);
    if (from == QUOIN_IR_BOOL)
        return logic(e, node, x);
    if (node->op == QUOIN_OP_BITCAST)
        return TEXT("(%s)%s", quoin_simd_vector_type(node->type), x[0]);
    if (quoin_ir_is(node, QUOIN_CLASS_DIVISION))
        return expand(e, division_pattern(e, node), node->type, true, x);
    return quoin_simd_vector_value(e, node, x);
}

static void write_native_lanes(quoin_simd *e, const quoin_ir_node *node) {
    const char *x[3] = {"", "", ""};
    for (uint32_t i = 0; i < node->operand_count; i++)
        x[i] = TEXT("%s[l]", quoin_simd_array(e, node->operands[i]));
    const char *results = TEXT("t%u", e->next_id++);
    LINE("%s %s[%u];", quoin_simd_scalar_type(node->type), results, e->bundle.width);
    LINE("for (u32 l = 0; l < %u; l++) %s[l] = %s;", e->bundle.width, results,
         expand(e, node->text, node->type, false, x));
    quoin_simd_define_from_array(e, node, results);
}

/* ---- Calls: a function is one register wide, and takes its mask first ---- */

static const char *call_text(quoin_simd *e, const quoin_ir_node *node, const char *mask,
                             uint32_t k) {
    const char *call = TEXT("function%u(%s%s", node->callee->index, mask,
                            e->functions[node->callee->index].polls ? ", stop" : "");
    for (uint32_t i = 0; i < node->operand_count; i++) {
        const quoin_ir_node *argument = node->operands[i];
        uint32_t count = quoin_simd_is_wide(argument->type) ? 2 : 1;
        for (uint32_t half = 0; half < count; half++)
            call = TEXT("%s, %s", call, quoin_simd_piece(e, argument, k * count + half));
    }
    return TEXT("%s)", call);
}

static void write_call(quoin_simd *e, const quoin_ir_node *node) {
    const char *type = quoin_simd_vector_type(node->type);
    bool is_wide = quoin_simd_is_wide(node->type);
    if (quoin_simd_is_uniform(e, node)) {
        const char *call = call_text(e, node, "SPLAT_M(1)", 0);
        quoin_simd_define_scalar(e, node,
                                 node->type == QUOIN_IR_BOOL
                                     ? TEXT("BITS(%s) & 1", call)
                                     : TEXT("((%s)%s%s)[0]", type, call, is_wide ? ".low" : ""));
        return;
    }
    for (uint32_t k = 0; k < quoin_simd_piece_count(e, QUOIN_IR_BOOL); k++) {
        const char *call = call_text(e, node, quoin_simd_mask_piece(e, e->mask, k), k);
        if (is_wide) {
            const char *pair = quoin_simd_temporary(e, "PAIR", call);
            quoin_simd_define_piece(e, node, 2 * k, TEXT("(%s)%s.low", type, pair));
            quoin_simd_define_piece(e, node, 2 * k + 1, TEXT("(%s)%s.high", type, pair));
        } else {
            quoin_simd_define_piece(e, node, k, call);
        }
    }
}

void quoin_simd_write_pure(quoin_simd *e, const quoin_ir_node *node) {
    quoin_shape_kind kind = quoin_simd_kind(e, node);
    if (node->op == QUOIN_OP_CALL)
        write_call(e, node);
    else if (kind == QUOIN_SHAPE_BITS)
        quoin_simd_define_bits(e, node, bits_value(e, node));
    else if (kind != QUOIN_SHAPE_VARYING)
        quoin_simd_define_scalar(e, node, quoin_simd_scalar_value(e, node));
    else if (node->op == QUOIN_OP_NATIVE)
        write_native_lanes(e, node);
    else
        for (uint32_t k = 0; k < quoin_simd_piece_count(e, node->type); k++)
            quoin_simd_define_piece(e, node, k, piece_value(e, node, k));
}
