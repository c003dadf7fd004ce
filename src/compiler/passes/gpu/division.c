/* division.c: the forms of integer division for Metal.
 *
 * Apple's compiler is reported to miscompile three shapes, each of which needs a constant:
 * - (x >> 16) % 6, and other moduli that are no power of two;
 * - 4294967294 % d;
 * - x - q * 5, scaled and used as the address of a conditional load (tinygrad's report).
 * It can find constants that Quoin does not, by inlining and unrolling. So a value is "hidden" by
 * adding a zero that is only known at run time, and:
 * - A constant divisor becomes shifts and masks, or a multiplication by its reciprocal. The
 *   dividend of that product is hidden, and so is the divisor in a remainder's x - q * d.
 * - Any other division is unsigned, and has both operands hidden. Signs are applied around it.
 *
 * Apple's GPUs have no 64-bit multiplier or divider, so 32 bits are used where the operands' ranges
 * allow it. Where they do not, a variable division tests its operands at run time.
 *
 * No later pass may simplify or add a division, and the emitter and its prelude write none.
 */
#include "compiler/passes/gpu/division.h"

#include "compiler/ir/transform.h"
#include "compiler/passes/gpu/reciprocal.h"
#include "compiler/passes/interval.h"

typedef quoin_ir_node node;

typedef struct divider {
    quoin_ir_builder *builder;
    node *zero;
    bool is_remainder;
} divider;

/* An unsigned value, and the greatest that it can be. */
typedef struct bounded {
    node *value;
    uint64_t most;
} bounded;

static node *binary(divider *d, quoin_ir_op op, node *a, node *b) {
    return quoin_ir_binary(d->builder, op, a, b);
}

static node *with_const(divider *d, quoin_ir_op op, node *a, uint64_t b) {
    return quoin_ir_with_const(d->builder, op, a, b);
}

static node *constant(divider *d, const node *like, uint64_t bits) {
    return quoin_ir_const(d->builder, like->type, bits);
}

static node *choose(divider *d, node *condition, node *a, node *b) {
    return quoin_ir_ternary(d->builder, QUOIN_OP_SELECT, condition, a, b);
}

static node *shifted(divider *d, quoin_ir_op op, node *a, uint32_t count) {
    return count ? with_const(d, op, a, count) : a;
}

static node *negated(divider *d, node *a) {
    return binary(d, QUOIN_OP_SUB, constant(d, a, 0), a);
}

static node *widened(divider *d, node *a) {
    return quoin_ir_recast(d->builder, a, QUOIN_IR_I64);
}

static node *low_half(divider *d, node *a) {
    return quoin_ir_is_extension(a) ? a->operands[0] : quoin_ir_recast(d->builder, a, QUOIN_IR_I32);
}

node *quoin_build_hidden(quoin_ir_builder *builder, node *value, node *zero) {
    return quoin_ir_binary(builder, QUOIN_OP_ADD, value,
                           quoin_ir_recast(builder, zero, value->type));
}

static node *hidden(divider *d, node *a) {
    return quoin_build_hidden(d->builder, a, d->zero);
}

static uint64_t absolute(int64_t value) {
    return value < 0 ? -(uint64_t)value : (uint64_t)value;
}

static uint64_t greatest_magnitude(quoin_ir_interval range) {
    return QUOIN_MAX(absolute(range.min), absolute(range.max));
}

static bounded as_unsigned(node *value, quoin_ir_interval range) {
    return (bounded){value, range.min >= 0 ? (uint64_t)range.max : quoin_ir_type_mask(value->type)};
}

/* ---- Constant divisors ---- */

static bool is_power_of_two(uint64_t value) {
    return !(value & (value - 1));
}

static node *from_quotient(divider *d, node *a, node *quotient, uint64_t divisor) {
    if (!d->is_remainder)
        return quotient;
    node *multiple = binary(d, QUOIN_OP_MUL, quotient, hidden(d, constant(d, a, divisor)));
    return binary(d, QUOIN_OP_SUB, a, multiple);
}

static node *unsigned_quotient(divider *d, node *a, quoin_reciprocal reciprocal) {
    quoin_ir_op multiply = reciprocal.form == QUOIN_RECIPROCAL_LOW ? QUOIN_OP_MUL : QUOIN_OP_UMULH;
    node *product = with_const(d, multiply, a, reciprocal.multiplier);
    if (reciprocal.form != QUOIN_RECIPROCAL_HIGH_PLUS)
        return shifted(d, QUOIN_OP_LSHR, product, reciprocal.shift);
    /* The sum could overflow, so take half of it. */
    node *half_gap = with_const(d, QUOIN_OP_LSHR, binary(d, QUOIN_OP_SUB, a, product), 1);
    return shifted(d, QUOIN_OP_LSHR, binary(d, QUOIN_OP_ADD, product, half_gap),
                   reciprocal.shift - 1);
}

static node *unsigned_by_constant(divider *d, bounded dividend, uint64_t divisor) {
    node *a = dividend.value;
    if (dividend.most < divisor)
        return d->is_remainder ? a : constant(d, a, 0);
    if (a->type == QUOIN_IR_I64 && dividend.most <= UINT32_MAX)
        return widened(d,
                       unsigned_by_constant(d, (bounded){low_half(d, a), dividend.most}, divisor));
    if (is_power_of_two(divisor))
        return d->is_remainder ? with_const(d, QUOIN_OP_AND, a, divisor - 1)
                               : shifted(d, QUOIN_OP_LSHR, a, (uint32_t)__builtin_ctzll(divisor));
    if (dividend.most / divisor == 1) {
        node *is_less = with_const(d, QUOIN_OP_ULT, a, divisor);
        return d->is_remainder ? choose(d, is_less, a, with_const(d, QUOIN_OP_SUB, a, divisor))
                               : choose(d, is_less, constant(d, a, 0), constant(d, a, 1));
    }
    a = hidden(d, a);
    quoin_reciprocal reciprocal =
        quoin_reciprocal_of(divisor, dividend.most, quoin_ir_type_bits(a->type), false);
    return from_quotient(d, a, unsigned_quotient(d, a, reciprocal), divisor);
}

/* A shift rounds down. To round toward 0, a negative dividend is first raised by divisor - 1. */
static node *signed_by_power_of_two(divider *d, node *a, uint64_t divisor) {
    node *sign = with_const(d, QUOIN_OP_ASHR, a, quoin_ir_type_bits(a->type) - 1);
    node *bias = with_const(d, QUOIN_OP_AND, sign, divisor - 1);
    node *raised = binary(d, QUOIN_OP_ADD, a, bias);
    if (d->is_remainder)
        return binary(d, QUOIN_OP_SUB, with_const(d, QUOIN_OP_AND, raised, divisor - 1), bias);
    return shifted(d, QUOIN_OP_ASHR, raised, (uint32_t)__builtin_ctzll(divisor));
}

static node *signed_quotient(divider *d, node *a, quoin_reciprocal reciprocal) {
    quoin_ir_op multiply = reciprocal.form == QUOIN_RECIPROCAL_LOW ? QUOIN_OP_MUL : QUOIN_OP_SMULH;
    node *product = with_const(d, multiply, a, reciprocal.multiplier);
    if (reciprocal.form == QUOIN_RECIPROCAL_HIGH_PLUS)
        product = binary(d, QUOIN_OP_ADD, product, a);
    node *rounded_down = shifted(d, QUOIN_OP_ASHR, product, reciprocal.shift);
    node *is_negative = with_const(d, QUOIN_OP_LSHR, a, quoin_ir_type_bits(a->type) - 1);
    return binary(d, QUOIN_OP_ADD, rounded_down, is_negative);
}

static node *signed_by_positive(divider *d, node *a, quoin_ir_interval range, uint64_t divisor) {
    uint64_t most = greatest_magnitude(range);
    if (range.min >= 0 || most < divisor)
        return unsigned_by_constant(d, (bounded){a, most}, divisor);
    if (a->type == QUOIN_IR_I64 && quoin_interval_within(range, INT32_MIN, INT32_MAX))
        return quoin_ir_convert(d->builder, QUOIN_OP_SEXT, QUOIN_IR_I64,
                                signed_by_positive(d, low_half(d, a), range, divisor));
    if (is_power_of_two(divisor))
        return signed_by_power_of_two(d, a, divisor);
    a = hidden(d, a);
    quoin_reciprocal reciprocal =
        quoin_reciprocal_of(divisor, most, quoin_ir_type_bits(a->type), true);
    return from_quotient(d, a, signed_quotient(d, a, reciprocal), divisor);
}

static node *signed_by_constant(divider *d, node *a, quoin_ir_interval range, int64_t divisor) {
    node *result = signed_by_positive(d, a, range, absolute(divisor));
    return divisor < 0 && !d->is_remainder ? negated(d, result) : result;
}

/* ---- Variable divisors ---- */

static node *divide(divider *d, node *a, node *b) {
    a = hidden(d, a);
    return binary(d, d->is_remainder ? QUOIN_OP_UREM : QUOIN_OP_UDIV, a, hidden(d, b));
}

static node *divide_low_halves(divider *d, node *a, node *b) {
    a = low_half(d, a);
    return widened(d, divide(d, a, low_half(d, b)));
}

static node *fits_32_bits(divider *d, node *a) {
    return with_const(d, QUOIN_OP_ULE, a, UINT32_MAX);
}

/* A divisor that does not fit in 32 bits exceeds a dividend that does. */
static node *narrow_by_wide(divider *d, node *a, node *b) {
    node *fits = fits_32_bits(d, b), *low = low_half(d, b);
    node *result = divide_low_halves(d, a, choose(d, fits, low, constant(d, low, 1)));
    return choose(d, fits, result, d->is_remainder ? a : constant(d, a, 0));
}

static node *unsigned_by_variable(divider *d, bounded dividend, bounded divisor) {
    node *a = dividend.value, *b = divisor.value;
    if (a->type == QUOIN_IR_I32)
        return divide(d, a, b);
    if (dividend.most <= UINT32_MAX)
        return divisor.most <= UINT32_MAX ? divide_low_halves(d, a, b) : narrow_by_wide(d, a, b);

    quoin_ir_builder *builder = d->builder;
    quoin_ir_block *outer = builder->block;
    node *fit = fits_32_bits(d, divisor.most <= UINT32_MAX ? a : binary(d, QUOIN_OP_OR, a, b));
    node *result = quoin_ir_var(builder, constant(d, a, 0));
    node *branch = quoin_ir_if(builder, fit);
    builder->block = &branch->body;
    quoin_ir_set(builder, result, divide_low_halves(d, a, b));
    builder->block = &branch->otherwise;
    quoin_ir_set(builder, result, divide(d, a, b));
    builder->block = outer;
    return quoin_ir_get(builder, result);
}

/* NULL stands for a condition that never holds. */
static node *test_sign(divider *d, node *a, quoin_ir_interval range) {
    return range.min >= 0 ? NULL : with_const(d, QUOIN_OP_SLT, a, 0);
}

static node *negated_if(divider *d, node *condition, node *a) {
    return condition ? choose(d, condition, negated(d, a), a) : a;
}

static node *signed_by_variable(divider *d, node *const operands[2],
                                const quoin_ir_interval ranges[2]) {
    node *is_negative[2];
    bounded magnitudes[2];
    for (int i = 0; i < 2; i++) {
        is_negative[i] = test_sign(d, operands[i], ranges[i]);
        magnitudes[i] =
            (bounded){negated_if(d, is_negative[i], operands[i]), greatest_magnitude(ranges[i])};
    }
    node *result = unsigned_by_variable(d, magnitudes[0], magnitudes[1]), *flips = is_negative[0];
    if (!d->is_remainder && is_negative[1])
        flips = flips ? binary(d, QUOIN_OP_NE, flips, is_negative[1]) : is_negative[1];
    return negated_if(d, flips, result);
}

node *quoin_build_division(quoin_ir_builder *builder, const node *division,
                           const quoin_ir_interval ranges[2], node *zero) {
    quoin_ir_op op = division->op;
    divider d = {builder, zero, op == QUOIN_OP_SREM || op == QUOIN_OP_UREM};
    node *a = division->operands[0], *b = division->operands[1];
    QUOIN_ASSERT(quoin_ir_is(division, QUOIN_CLASS_DIVISION));
    if (quoin_ir_is_const(b) && !b->immediate) /* as ops.h has it */
        b = constant(&d, b, 1);
    if (op == QUOIN_OP_SDIV || op == QUOIN_OP_SREM)
        return quoin_ir_is_const(b) ? signed_by_constant(&d, a, ranges[0], quoin_ir_signed(b))
                                    : signed_by_variable(&d, division->operands, ranges);
    bounded dividend = as_unsigned(a, ranges[0]);
    return quoin_ir_is_const(b) ? unsigned_by_constant(&d, dividend, b->immediate)
                                : unsigned_by_variable(&d, dividend, as_unsigned(b, ranges[1]));
}
