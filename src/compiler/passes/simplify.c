/* simplify.c: algebraic simplification of pure operations.
 *
 * quoin_simplify folds constants, then tries the rules for the operation. A rule builds its result
 * through quoin_simplify again, so results are simplified in turn. If no rule applies, the node is
 * value-numbered as it is.
 *
 * Emitters rely on these canonical forms:
 * - A constant operand of a commutative operation comes second.
 * - In a chain of additions, the constant is added last.
 * - A 64-bit operation on values that fit in 32 bits is done in 32, except for addresses.
 */
#include "compiler/ir/offsets.h"
#include "compiler/passes/interval.h"
#include "compiler/passes/numbering.h"

typedef quoin_ir_node node;

static node *constant(quoin_numbering *v, const node *like, uint64_t bits) {
    return quoin_numbering_const(v, like->type, bits);
}

static node *binary(quoin_numbering *v, quoin_ir_op op, node *a, node *b) {
    node *operands[] = {a, b};
    return quoin_simplify(v, op, quoin_ir_result_type(op, operands), a, b, NULL);
}

static node *unary(quoin_numbering *v, quoin_ir_op op, quoin_ir_type type, node *a) {
    return quoin_simplify(v, op, type, a, NULL, NULL);
}

static bool is(const node *n, uint64_t bits) {
    return quoin_ir_is_const(n) && n->immediate == (bits & quoin_ir_type_mask(n->type));
}

/* Whether n is op(something, a constant). */
static bool with_const(const node *n, quoin_ir_op op) {
    return n->op == op && quoin_ir_is_const(n->operands[1]);
}

static bool is_power_of_two(const node *n) {
    return quoin_ir_is_const(n) && n->immediate && !(n->immediate & (n->immediate - 1));
}

static bool is_natural(const node *n) {
    return n->interval.min >= 0;
}

/* Whether the low half of an I64 can be computed from I32 values alone. */
static bool has_narrow_form(const node *n, int depth) {
    if (quoin_ir_is_const(n) || quoin_ir_is_extension(n))
        return true;
    bool distributes = quoin_ir_has(n, QUOIN_IR_MODULAR) ||
                       (with_const(n, QUOIN_OP_SHL) && n->operands[1]->immediate < 32);
    return distributes && depth > 0 && has_narrow_form(n->operands[0], depth - 1) &&
           has_narrow_form(n->operands[1], depth - 1);
}

enum { NARROW_DEPTH = 5 };

static bool fits_narrow(const node *n, int64_t min) {
    return n->type == QUOIN_IR_I64 && quoin_interval_within(n->interval, min, INT32_MAX) &&
           has_narrow_form(n, NARROW_DEPTH);
}

static node *narrow(quoin_numbering *v, node *n) {
    return unary(v, QUOIN_OP_TRUNC, QUOIN_IR_I32, n);
}

static node *in_32_bits(quoin_numbering *v, quoin_ir_op op, node *a, node *b) {
    node *left = narrow(v, a), *result = binary(v, op, left, narrow(v, b));
    return result->type == QUOIN_IR_BOOL ? result : unary(v, QUOIN_OP_SEXT, QUOIN_IR_I64, result);
}

static node *simplify_sum(quoin_numbering *v, node *a, node *b) {
    if (is(b, 0))
        return a;
    if (with_const(b, QUOIN_OP_ADD))
        return binary(v, QUOIN_OP_ADD, binary(v, QUOIN_OP_ADD, a, b->operands[0]), b->operands[1]);
    if (!with_const(a, QUOIN_OP_ADD))
        return NULL;
    if (quoin_ir_is_const(b))
        return binary(v, QUOIN_OP_ADD, a->operands[0], binary(v, QUOIN_OP_ADD, a->operands[1], b));
    return binary(v, QUOIN_OP_ADD, binary(v, QUOIN_OP_ADD, a->operands[0], b), a->operands[1]);
}

static node *simplify_difference(quoin_numbering *v, node *a, node *b) {
    if (a == b)
        return constant(v, a, 0);
    if (quoin_ir_is_const(b))
        return binary(v, QUOIN_OP_ADD, a, constant(v, b, -b->immediate));
    if (a->op == QUOIN_OP_ADD && (a->operands[0] == b || a->operands[1] == b))
        return a->operands[a->operands[0] == b];
    return NULL;
}

static node *simplify_product(quoin_numbering *v, node *a, node *b) {
    if (!quoin_ir_is_const(b))
        return NULL;
    if (is(b, 1))
        return a;
    if (with_const(a, QUOIN_OP_MUL))
        return binary(v, QUOIN_OP_MUL, a->operands[0], binary(v, QUOIN_OP_MUL, a->operands[1], b));
    if (!with_const(a, QUOIN_OP_ADD))
        return NULL;
    node *scaled = binary(v, QUOIN_OP_MUL, a->operands[0], b);
    return binary(v, QUOIN_OP_ADD, scaled, binary(v, QUOIN_OP_MUL, a->operands[1], b));
}

static node *simplify_division(quoin_numbering *v, quoin_ir_op op, node *a, node *b) {
    bool is_signed = op == QUOIN_OP_SDIV || op == QUOIN_OP_SREM;
    bool divides = op == QUOIN_OP_SDIV || op == QUOIN_OP_UDIV;
    if (is(b, 1))
        return divides ? a : constant(v, a, 0);
    if (is_signed)
        return is_natural(a) && is_natural(b)
                   ? binary(v, divides ? QUOIN_OP_UDIV : QUOIN_OP_UREM, a, b)
                   : NULL;
    if (is_natural(a) && a->interval.max < b->interval.min)
        return divides ? constant(v, a, 0) : a;
    if (is_power_of_two(b))
        return divides ? binary(v, QUOIN_OP_LSHR, a,
                                constant(v, b, (uint64_t)__builtin_ctzll(b->immediate)))
                       : binary(v, QUOIN_OP_AND, a, constant(v, b, b->immediate - 1));
    return fits_narrow(a, 0) && fits_narrow(b, 0) ? in_32_bits(v, op, a, b) : NULL;
}

/* The load, if n is a word of the argument block, extended with zeros. */
static const node *argument_word(const node *n) {
    const node *load = n->op == QUOIN_OP_ZEXT ? n->operands[0] : n;
    bool is_word = load != n && load->op == QUOIN_OP_LOAD && load->root &&
                   load->root->kind == QUOIN_ROOT_ARGUMENTS && load->access.element_size == 4 &&
                   load->access.lanes == 1 && quoin_ir_is_const(load->operands[0]);
    return is_word ? load : NULL;
}

/* A struct is unpacked from the argument block in words, so a 64-bit member arrives as
 * low | high << 32. As one load, a proof can use it like any scalar argument. */
static node *join_argument_words(quoin_numbering *v, const node *a, const node *b) {
    if (!with_const(b, QUOIN_OP_SHL) || b->operands[1]->immediate != 32)
        return NULL;
    const node *low = argument_word(a), *high = argument_word(b->operands[0]);
    if (!low || !high || low->operands[0]->immediate % 8 ||
        high->operands[0]->immediate != low->operands[0]->immediate + 4)
        return NULL;
    node model = {.op = QUOIN_OP_LOAD,
                  .type = QUOIN_IR_I64,
                  .operand_count = 1,
                  .operands = low->operands,
                  .root = low->root,
                  .access = {low->access.space, .element_size = 8, .lanes = 1, .alignment = 8},
                  .interval = quoin_ir_full_interval(QUOIN_IR_I64)};
    return quoin_numbering_intern(v, &model, 0);
}

static node *simplify_bitwise(quoin_numbering *v, quoin_ir_op op, node *a, node *b) {
    if (a == b)
        return op == QUOIN_OP_XOR ? constant(v, a, 0) : a;
    if (!quoin_ir_is_const(b))
        return op == QUOIN_OP_OR ? join_argument_words(v, a, b) : NULL;
    if (is(b, 0))
        return op == QUOIN_OP_AND ? b : a;
    if (is(b, UINT64_MAX) && op != QUOIN_OP_XOR)
        return op == QUOIN_OP_AND ? a : b;
    if (a->type == QUOIN_IR_BOOL)
        return unary(v, QUOIN_OP_NOT, QUOIN_IR_BOOL, a);
    if (with_const(a, op))
        return binary(v, op, a->operands[0], binary(v, op, a->operands[1], b));
    if (op != QUOIN_OP_AND)
        return NULL;
    bool is_low_mask = !(b->immediate & (b->immediate + 1));
    if (is_low_mask && quoin_interval_within(a->interval, 0, quoin_ir_signed(b)))
        return a;
    return fits_narrow(b, 0) && has_narrow_form(a, NARROW_DEPTH) ? in_32_bits(v, op, a, b) : NULL;
}

static node *simplify_shift(quoin_numbering *v, quoin_ir_op op, node *a, node *b) {
    uint32_t width = quoin_ir_type_bits(a->type);
    if (!quoin_ir_is_const(b))
        return NULL;
    if (b->immediate >= width)
        return binary(v, op, a, constant(v, b, b->immediate & (width - 1)));
    if (is(b, 0))
        return a;
    if (op == QUOIN_OP_SHL)
        return NULL;
    /* A sign extension by two shifts does nothing to a value that is already in range. */
    if (op == QUOIN_OP_ASHR && a->op == QUOIN_OP_SHL && a->operands[1] == b) {
        int64_t max = quoin_ir_full_interval(a->type).max >> b->immediate;
        if (quoin_interval_within(a->operands[0]->interval, -max - 1, max))
            return a->operands[0];
    }
    return fits_narrow(a, 0) && b->immediate < 32 ? in_32_bits(v, op, a, b) : NULL;
}

static node *simplify_extreme(quoin_numbering *v, quoin_ir_op op, node *a, node *b) {
    bool is_signed = op == QUOIN_OP_SMIN || op == QUOIN_OP_SMAX;
    bool least = op == QUOIN_OP_SMIN || op == QUOIN_OP_UMIN;
    if (!is_signed && !(is_natural(a) && is_natural(b)))
        return NULL;
    if (a == b || a->interval.max <= b->interval.min)
        return least ? a : b;
    if (b->interval.max <= a->interval.min)
        return least ? b : a;
    return fits_narrow(a, INT32_MIN) && fits_narrow(b, INT32_MIN) ? in_32_bits(v, op, a, b) : NULL;
}

static bool chooses_constants(const node *n) {
    return n->op == QUOIN_OP_SELECT && quoin_ir_is_const(n->operands[1]) &&
           quoin_ir_is_const(n->operands[2]);
}

static node *simplify_comparison(quoin_numbering *v, quoin_ir_op op, node *a, node *b) {
    if (a == b)
        return quoin_numbering_const(v, QUOIN_IR_BOOL,
                                     op == QUOIN_OP_EQ || op == QUOIN_OP_SLE || op == QUOIN_OP_ULE);
    if (a->type == QUOIN_IR_BOOL && quoin_ir_is_const(b))
        return is(b, op == QUOIN_OP_EQ) ? a : unary(v, QUOIN_OP_NOT, QUOIN_IR_BOOL, a);
    /* Undoes the conversion of a BOOL to an int, as in (a < b) != 0. */
    if (chooses_constants(a) && quoin_ir_is_const(b))
        return quoin_simplify(v, QUOIN_OP_SELECT, QUOIN_IR_BOOL, a->operands[0],
                              binary(v, op, a->operands[1], b), binary(v, op, a->operands[2], b));
    if (fits_narrow(a, INT32_MIN) && fits_narrow(b, INT32_MIN))
        return in_32_bits(v, op, a, b);
    return NULL;
}

static node *simplify_not(quoin_numbering *v, node *a) {
    if (a->op == QUOIN_OP_NOT)
        return a->operands[0];
    if (a->operand_count != 2)
        return NULL;
    node *left = a->operands[0], *right = a->operands[1];
    switch (a->op) {
    case QUOIN_OP_EQ: return binary(v, QUOIN_OP_NE, left, right);
    case QUOIN_OP_NE: return binary(v, QUOIN_OP_EQ, left, right);
    case QUOIN_OP_SLT: return binary(v, QUOIN_OP_SLE, right, left);
    case QUOIN_OP_SLE: return binary(v, QUOIN_OP_SLT, right, left);
    case QUOIN_OP_ULT: return binary(v, QUOIN_OP_ULE, right, left);
    case QUOIN_OP_ULE: return binary(v, QUOIN_OP_ULT, right, left);
    default: return NULL;
    }
}

static node *simplify_select(quoin_numbering *v, node *a, node *b, node *c) {
    if (b == c || quoin_ir_is_const(a))
        return is(a, 0) ? c : b;
    if (a->op == QUOIN_OP_NOT)
        return quoin_simplify(v, QUOIN_OP_SELECT, b->type, a->operands[0], c, b);
    if (b->op == QUOIN_OP_SELECT && b->operands[0] == a)
        return quoin_simplify(v, QUOIN_OP_SELECT, b->type, a, b->operands[1], c);
    if (c->op == QUOIN_OP_SELECT && c->operands[0] == a)
        return quoin_simplify(v, QUOIN_OP_SELECT, b->type, a, b, c->operands[2]);
    if (b->op == QUOIN_OP_POINTER && c->op == QUOIN_OP_POINTER && b->root == c->root)
        return quoin_numbering_pointer(
            v, b->root,
            quoin_simplify(v, QUOIN_OP_SELECT, QUOIN_IR_I64, a, b->operands[0], c->operands[0]));
    if (b->type != QUOIN_IR_BOOL)
        return NULL;
    if (is(b, 1) || b == a)
        return binary(v, QUOIN_OP_OR, a, c);
    if (is(c, 0) || c == a)
        return binary(v, QUOIN_OP_AND, a, b);
    if (is(b, 0))
        return binary(v, QUOIN_OP_AND, unary(v, QUOIN_OP_NOT, QUOIN_IR_BOOL, a), c);
    return is(c, 1) ? binary(v, QUOIN_OP_OR, unary(v, QUOIN_OP_NOT, QUOIN_IR_BOOL, a), b) : NULL;
}

static node *simplify_extension(quoin_numbering *v, quoin_ir_op op, node *a) {
    if (op == QUOIN_OP_SEXT && is_natural(a))
        return unary(v, QUOIN_OP_ZEXT, QUOIN_IR_I64, a);
    if (!with_const(a, QUOIN_OP_ADD))
        return NULL;
    /* ext(x + c) is ext(x) + c, if the 32-bit addition cannot wrap. */
    node *base = a->operands[0];
    int64_t step = quoin_ir_signed(a->operands[1]);
    int64_t least = op == QUOIN_OP_SEXT ? INT32_MIN : 0;
    bool fills_zeros = step >= 0 && step >> base->interval.low_zeros == 0;
    bool stays_in_range = quoin_interval_within(base->interval, least - QUOIN_MIN(step, 0),
                                                INT32_MAX - QUOIN_MAX(step, 0));
    if (!fills_zeros && !stays_in_range)
        return NULL;
    return binary(v, QUOIN_OP_ADD, unary(v, op, QUOIN_IR_I64, base),
                  quoin_numbering_const(v, QUOIN_IR_I64, (uint64_t)step));
}

static node *simplify_truncation(quoin_numbering *v, node *a) {
    if (quoin_ir_is_extension(a))
        return a->operands[0];
    if (!has_narrow_form(a, NARROW_DEPTH))
        return NULL;
    node *left = narrow(v, a->operands[0]);
    return binary(v, a->op, left, narrow(v, a->operands[1]));
}

static node *simplify_confinement(node *a, const node *b) {
    int64_t limit = quoin_ir_signed(b);
    bool is_needless = quoin_interval_within(a->interval, -limit, limit - 1) ||
                       (a->op == QUOIN_OP_CONFINE && a->operands[1] == b);
    return is_needless ? a : NULL;
}

static node *offset_sum(quoin_numbering *v, node *a, node *b) {
    node *sum = binary(v, QUOIN_OP_ADD, a, b);
    if (quoin_ir_is_small_term(a, QUOIN_IR_OFFSET_LIMIT) ||
        quoin_ir_is_small_term(b, QUOIN_IR_OFFSET_LIMIT))
        return sum;
    return binary(v, QUOIN_OP_CONFINE, sum, constant(v, sum, QUOIN_IR_OFFSET_LIMIT));
}

enum { ADDRESS_DEPTH = 6 };

static bool involves_address(const node *n, int depth) {
    if (n->op == QUOIN_OP_PTR_TO_INT || n->op == QUOIN_OP_PTR_DIFF)
        return true;
    for (uint32_t i = 0; depth > 0 && quoin_ir_is(n, QUOIN_CLASSES_ALU) && i < n->operand_count;
         i++)
        if (involves_address(n->operands[i], depth - 1))
            return true;
    return false;
}

/* Whether adding n to an address is meant to stay inside one root. A 64-bit value, or one that is
 * made from addresses, may be the distance to another. */
static bool is_displacement(const node *n) {
    return quoin_ir_is_small_term(n, QUOIN_IR_OFFSET_LIMIT) && !involves_address(n, ADDRESS_DEPTH);
}

/* The pointer for an integer that is a pointer's address, displaced or rounded down. It keeps that
 * pointer's bounds. NULL for any other integer. */
static node *recover_pointer(quoin_numbering *v, node *address, int depth) {
    quoin_ir_op op = address->op;
    if (op == QUOIN_OP_PTR_TO_INT)
        return address->operands[0];
    if (!depth || (op != QUOIN_OP_ADD && op != QUOIN_OP_SUB && op != QUOIN_OP_AND))
        return NULL;
    bool swap = op == QUOIN_OP_ADD && is_displacement(address->operands[0]);
    node *base = address->operands[swap], *step = address->operands[!swap];
    if (!is_displacement(step) || (op == QUOIN_OP_AND && step->interval.max >= 0))
        return NULL;
    node *pointer = recover_pointer(v, base, depth - 1);
    if (!pointer)
        return NULL;
    if (op == QUOIN_OP_AND)
        step = binary(v, op, base, binary(v, QUOIN_OP_SUB, constant(v, step, UINT64_MAX), step));
    if (op != QUOIN_OP_ADD)
        step = binary(v, QUOIN_OP_SUB, constant(v, step, 0), step);
    return quoin_simplify(v, QUOIN_OP_PTR_ADD, QUOIN_IR_PTR, pointer, step, NULL);
}

static node *simplify_pointer(quoin_numbering *v, quoin_ir_op op, node *a, node *b) {
    bool rooted = a->op == QUOIN_OP_POINTER;
    if (op == QUOIN_OP_PTR_ADD && rooted)
        return quoin_numbering_pointer(v, a->root, offset_sum(v, a->operands[0], b));
    if (op == QUOIN_OP_PTR_ADD)
        return is(b, 0) ? a : NULL;
    if (rooted && b->op == QUOIN_OP_POINTER && a->root == b->root)
        return binary(v, QUOIN_OP_SUB, a->operands[0], b->operands[0]);
    return NULL;
}

/* Dividing by a power of two is exactly a multiplication, if the reciprocal is normal. */
static node *simplify_quotient(quoin_numbering *v, node *a, node *b) {
    uint64_t fraction = b->type == QUOIN_IR_F32 ? 0x7fffff : UINT64_MAX >> 12;
    if (!quoin_ir_is_const(b) || (b->immediate & fraction))
        return NULL;
    double divisor = quoin_ir_real_value(b);
    if (!(divisor > 1e-30 && divisor < 1e30))
        return NULL;
    return binary(v, QUOIN_OP_FMUL, a, constant(v, b, quoin_ir_real_bits(b->type, 1 / divisor)));
}

static node *undo(const node *a, quoin_ir_op inverse) {
    return a->op == inverse ? a->operands[0] : NULL;
}

static node *simplify(quoin_numbering *v, quoin_ir_op op, quoin_ir_type type, node *a, node *b,
                      node *c) {
    switch (op) {
    case QUOIN_OP_ADD: return simplify_sum(v, a, b);
    case QUOIN_OP_SUB: return simplify_difference(v, a, b);
    case QUOIN_OP_MUL: return simplify_product(v, a, b);
    case QUOIN_OP_SDIV:
    case QUOIN_OP_UDIV:
    case QUOIN_OP_SREM:
    case QUOIN_OP_UREM: return simplify_division(v, op, a, b);
    case QUOIN_OP_AND:
    case QUOIN_OP_OR:
    case QUOIN_OP_XOR: return simplify_bitwise(v, op, a, b);
    case QUOIN_OP_SHL:
    case QUOIN_OP_LSHR:
    case QUOIN_OP_ASHR: return simplify_shift(v, op, a, b);
    case QUOIN_OP_SMIN:
    case QUOIN_OP_SMAX:
    case QUOIN_OP_UMIN:
    case QUOIN_OP_UMAX: return simplify_extreme(v, op, a, b);
    case QUOIN_OP_EQ:
    case QUOIN_OP_NE:
    case QUOIN_OP_SLT:
    case QUOIN_OP_SLE:
    case QUOIN_OP_ULT:
    case QUOIN_OP_ULE: return simplify_comparison(v, op, a, b);
    case QUOIN_OP_CONFINE: return simplify_confinement(a, b);
    case QUOIN_OP_NOT: return simplify_not(v, a);
    case QUOIN_OP_SELECT: return simplify_select(v, a, b, c);
    case QUOIN_OP_SEXT:
    case QUOIN_OP_ZEXT: return simplify_extension(v, op, a);
    case QUOIN_OP_TRUNC: return simplify_truncation(v, a);
    case QUOIN_OP_UTOF: return is_natural(a) ? unary(v, QUOIN_OP_STOF, type, a) : NULL;
    case QUOIN_OP_STOF: return fits_narrow(a, INT32_MIN) ? unary(v, op, type, narrow(v, a)) : NULL;
    case QUOIN_OP_FDIV: return simplify_quotient(v, a, b);
    case QUOIN_OP_FNEG:
    case QUOIN_OP_BITCAST: return undo(a, op);
    case QUOIN_OP_FCONV: return type == QUOIN_IR_F32 ? undo(a, op) : NULL;
    case QUOIN_OP_INT_TO_PTR: return recover_pointer(v, a, ADDRESS_DEPTH);
    case QUOIN_OP_PTR_TO_INT: return undo(a, QUOIN_OP_INT_TO_PTR);
    case QUOIN_OP_PTR_ADD:
    case QUOIN_OP_PTR_DIFF: return simplify_pointer(v, op, a, b);
    default: return NULL;
    }
}

node *quoin_simplify(quoin_numbering *numbering, quoin_ir_op op, quoin_ir_type type, node *a,
                     node *b, node *c) {
    QUOIN_ASSERT(quoin_ir_ops[op].op_class & (QUOIN_CLASSES_ALU | QUOIN_CLASS_POINTER));
    bool swap = (quoin_ir_ops[op].flags & QUOIN_IR_COMMUTES) && quoin_ir_is_const(a);
    node *operands[] = {swap ? b : a, swap ? a : b, c};
    uint64_t bits;
    if (quoin_ir_fold(op, type, operands, &bits))
        return quoin_numbering_const(numbering, type, bits);

    node model = {.op = op,
                  .type = type,
                  .operand_count = quoin_ir_ops[op].operand_count,
                  .operands = operands};
    model.interval = quoin_interval_of(&model);
    if (model.interval.min == model.interval.max)
        return quoin_numbering_const(numbering, type, (uint64_t)model.interval.min);

    node *simpler = simplify(numbering, op, type, operands[0], operands[1], c);
    return simpler ? simpler : quoin_numbering_intern(numbering, &model, 0);
}

node *quoin_numbering_pointer(quoin_numbering *numbering, quoin_ir_root *root, node *offset) {
    node model = {.op = QUOIN_OP_POINTER,
                  .type = QUOIN_IR_PTR,
                  .operand_count = 1,
                  .operands = &offset,
                  .root = root,
                  .interval = quoin_ir_full_interval(QUOIN_IR_PTR)};
    return quoin_numbering_intern(numbering, &model, 0);
}
