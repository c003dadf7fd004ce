/* operator.c: the meaning of C's operators, for scalars, vectors and pointers. */
#include "compiler/front/value.h"
#include "compiler/ir/offsets.h"
#include "compiler/ir/transform.h"

/* A branch of at most this many operations, none with an effect, is computed whether or not it is
 * taken. */
enum { MAX_SPECULATED_NODES = 12 };

static const char *const spellings[QUOIN_TOKEN_KIND_COUNT] = {
#define X(id, spelling) [QUOIN_TOKEN_##id] = spelling,
    QUOIN_PUNCTUATORS(X)
#undef X
};

typedef struct operation {
    quoin_ir_op on_signed, on_unsigned, on_floats; /* CONST: the operator does not apply */
    bool compares, swaps;
} operation;

static const operation operations[QUOIN_TOKEN_KIND_COUNT] = {
    [QUOIN_TOKEN_STAR] = {QUOIN_OP_MUL, QUOIN_OP_MUL, QUOIN_OP_FMUL, false, false},
    [QUOIN_TOKEN_SLASH] = {QUOIN_OP_SDIV, QUOIN_OP_UDIV, QUOIN_OP_FDIV, false, false},
    [QUOIN_TOKEN_PERCENT] = {QUOIN_OP_SREM, QUOIN_OP_UREM, QUOIN_OP_CONST, false, false},
    [QUOIN_TOKEN_PLUS] = {QUOIN_OP_ADD, QUOIN_OP_ADD, QUOIN_OP_FADD, false, false},
    [QUOIN_TOKEN_MINUS] = {QUOIN_OP_SUB, QUOIN_OP_SUB, QUOIN_OP_FSUB, false, false},
    [QUOIN_TOKEN_SHIFT_LEFT] = {QUOIN_OP_SHL, QUOIN_OP_SHL, QUOIN_OP_CONST, false, false},
    [QUOIN_TOKEN_SHIFT_RIGHT] = {QUOIN_OP_ASHR, QUOIN_OP_LSHR, QUOIN_OP_CONST, false, false},
    [QUOIN_TOKEN_AMPERSAND] = {QUOIN_OP_AND, QUOIN_OP_AND, QUOIN_OP_CONST, false, false},
    [QUOIN_TOKEN_CARET] = {QUOIN_OP_XOR, QUOIN_OP_XOR, QUOIN_OP_CONST, false, false},
    [QUOIN_TOKEN_BAR] = {QUOIN_OP_OR, QUOIN_OP_OR, QUOIN_OP_CONST, false, false},
    [QUOIN_TOKEN_LESS] = {QUOIN_OP_SLT, QUOIN_OP_ULT, QUOIN_OP_FLT, true, false},
    [QUOIN_TOKEN_GREATER] = {QUOIN_OP_SLT, QUOIN_OP_ULT, QUOIN_OP_FLT, true, true},
    [QUOIN_TOKEN_LESS_EQUAL] = {QUOIN_OP_SLE, QUOIN_OP_ULE, QUOIN_OP_FLE, true, false},
    [QUOIN_TOKEN_GREATER_EQUAL] = {QUOIN_OP_SLE, QUOIN_OP_ULE, QUOIN_OP_FLE, true, true},
    [QUOIN_TOKEN_EQUAL] = {QUOIN_OP_EQ, QUOIN_OP_EQ, QUOIN_OP_FEQ, true, false},
    [QUOIN_TOKEN_NOT_EQUAL] = {QUOIN_OP_NE, QUOIN_OP_NE, QUOIN_OP_FNE, true, false},
    [QUOIN_TOKEN_AND] = {QUOIN_OP_AND, QUOIN_OP_AND, QUOIN_OP_AND, true, false},
    [QUOIN_TOKEN_OR] = {QUOIN_OP_OR, QUOIN_OP_OR, QUOIN_OP_OR, true, false},
};

static _Noreturn void refuse(quoin_parser *p, const char *op, const quoin_value *a,
                             const quoin_value *b) {
    QUOIN_RAISE(p, p->builder.location, "'%s' cannot combine '%s' and '%s'", op,
                QUOIN_SPELL(p, a->type), QUOIN_SPELL(p, b->type));
}

/* The type that C gives two numbers or vectors, or NULL if they have none. */
static const quoin_ctype *common_type(quoin_parser *p, const quoin_ctype *a, const quoin_ctype *b) {
    if (!quoin_c_is_number(a) || !quoin_c_is_number(b))
        return NULL;
    if (a->lanes > 1 && b->lanes > 1)
        return a == b ? a : NULL;
    if (a->lanes > 1 || b->lanes > 1) {
        const quoin_ctype *vector = a->lanes > 1 ? a : b, *scalar = a->lanes > 1 ? b : a;
        return quoin_c_is_float(scalar) && !quoin_c_is_float(vector) ? NULL : vector;
    }
    if (a != b && quoin_ckind_is_short_float(a->kind) && quoin_ckind_is_short_float(b->kind))
        return quoin_scalar_type(p, QUOIN_C_FLOAT);
    return quoin_scalar_type(p, QUOIN_MAX(QUOIN_MAX(a->kind, b->kind), QUOIN_C_INT));
}

const quoin_value *quoin_value_from_tests(quoin_parser *p, const quoin_ctype *tested,
                                          quoin_ir_node *const *tests) {
    bool is_vector = tested->lanes > 1;
    quoin_ckind kind = quoin_ckind_integer(is_vector ? quoin_ckind_size(tested->kind) : 4, true);
    quoin_value *result = quoin_value_new(p, quoin_ctype_basic(&p->types, kind, tested->lanes));
    quoin_ir_type type = quoin_ctype_ir(result->type);
    quoin_ir_node *yes = quoin_ir_const(&p->builder, type, is_vector ? UINT64_MAX : 1);
    quoin_ir_node *no = quoin_ir_const(&p->builder, type, 0);
    for (uint32_t i = 0; i < tested->lanes; i++)
        result->lanes[i] = quoin_ir_ternary(&p->builder, QUOIN_OP_SELECT, tests[i], yes, no);
    return result;
}

/* ---- Unary ---- */

static quoin_ir_node *unary_lane(quoin_parser *p, quoin_token_kind op, quoin_ir_node *lane,
                                 quoin_ckind kind) {
    quoin_ir_builder *b = &p->builder;
    if (op == QUOIN_TOKEN_PLUS)
        return lane;
    if (op == QUOIN_TOKEN_BANG)
        return quoin_ir_unary(b, QUOIN_OP_NOT, quoin_lane_test(p, lane, kind));
    if (quoin_ckind_is_short_float(kind))
        return quoin_ir_binary(b, QUOIN_OP_XOR, lane, quoin_ir_const(b, lane->type, 0x8000));
    if (kind >= QUOIN_C_FLOAT)
        return quoin_ir_unary(b, QUOIN_OP_FNEG, lane);
    if (op == QUOIN_TOKEN_TILDE)
        lane = quoin_ir_binary(b, QUOIN_OP_XOR, lane, quoin_ir_const(b, lane->type, UINT64_MAX));
    else
        lane = quoin_ir_binary(b, QUOIN_OP_SUB, quoin_ir_const(b, lane->type, 0), lane);
    return quoin_lane_narrow(p, lane, kind);
}

const quoin_value *quoin_apply_unary(quoin_parser *p, quoin_token_kind op, const quoin_value *a) {
    a = op == QUOIN_TOKEN_BANG ? quoin_value_load(p, a) : quoin_value_promote(p, a);
    const quoin_ctype *type = a->type;
    bool applies = op == QUOIN_TOKEN_TILDE ? quoin_c_is_integer(type) : quoin_c_is_number(type);
    if (!applies && !(op == QUOIN_TOKEN_BANG && type->kind == QUOIN_C_POINTER))
        QUOIN_RAISE(p, p->builder.location, "'%s' does not apply to '%s'", spellings[op],
                    QUOIN_SPELL(p, type));
    quoin_value *result = quoin_value_new(p, type);
    for (uint32_t i = 0; i < type->lanes; i++)
        result->lanes[i] = unary_lane(p, op, a->lanes[i], type->kind);
    return op == QUOIN_TOKEN_BANG ? quoin_value_from_tests(p, type, result->lanes) : result;
}

const quoin_value *quoin_address_of(quoin_parser *p, const quoin_value *place) {
    if (place->is_lane)
        QUOIN_RAISE(p, p->builder.location, "a vector's component has no address");
    if (!place->is_lvalue || place->form != QUOIN_VALUE_MEMORY)
        QUOIN_RAISE(p, p->builder.location, "'&' needs an object, not a computed value");
    quoin_qualified target = {
        .type = place->type, .qualifiers = place->qualifiers, .space = place->space};
    if (place->alignment < place->type->alignment)
        target.alignment = place->alignment;
    return quoin_value_of(p, quoin_ctype_pointer(&p->types, target), place->address);
}

const quoin_value *quoin_dereference(quoin_parser *p, const quoin_value *pointer) {
    pointer = quoin_value_load(p, pointer);
    if (pointer->type->kind != QUOIN_C_POINTER)
        QUOIN_RAISE(p, p->builder.location, "'%s' is not a pointer", QUOIN_SPELL(p, pointer->type));
    return quoin_value_at(p, pointer->type->target, pointer->lanes[0]);
}

const quoin_value *quoin_assign(quoin_parser *p, const quoin_value *place,
                                const quoin_value *value) {
    quoin_location location = p->builder.location;
    if (place->space == QUOIN_SPACE_CONSTANT)
        QUOIN_RAISE(p, location, "cannot assign to constant memory");
    if (place->qualifiers & QUOIN_ABI_CONST)
        QUOIN_RAISE(p, location, "cannot assign to a const '%s'", QUOIN_SPELL(p, place->type));
    if (!place->is_lvalue)
        QUOIN_RAISE(p, location, "cannot assign to %s",
                    place->is_lane && place->form != QUOIN_VALUE_LOADED ? "components that repeat"
                                                                        : "a computed value");
    if (place->type->kind == QUOIN_C_ARRAY || !place->type->alignment)
        QUOIN_RAISE(p, location, "cannot assign to '%s'", QUOIN_SPELL(p, place->type));
    quoin_value *result = quoin_value_clone(p, quoin_convert(p, value, place->type));
    quoin_value_store(p, place, result);
    result->is_product = false;
    /* Other work-items may change shared memory, so the result is not read back from there. */
    bool stays = quoin_c_is_record(place->type) && place->space == QUOIN_SPACE_PRIVATE;
    return stays ? quoin_value_load(p, place) : result;
}

/* ---- Binary ---- */

static quoin_ir_node *stride_of(quoin_parser *p, const quoin_ctype *pointer) {
    const quoin_ctype *target = pointer->target.type;
    if (!target->alignment && target->kind != QUOIN_C_VOID)
        QUOIN_RAISE(p, p->builder.location, "arithmetic on a pointer to the incomplete type '%s'",
                    QUOIN_SPELL(p, target));
    return quoin_ir_const(&p->builder, QUOIN_IR_I64, target->alignment ? target->size : 1);
}

static const quoin_value *offset_pointer(quoin_parser *p, const quoin_value *pointer,
                                         const quoin_value *index, bool subtracts) {
    quoin_ir_builder *b = &p->builder;
    quoin_ir_node *stride = stride_of(p, pointer->type);
    quoin_ir_node *count = quoin_lane_convert(p, index->lanes[0], index->type->kind, QUOIN_C_LONG);
    if (subtracts)
        count = quoin_ir_binary(b, QUOIN_OP_SUB, quoin_ir_const(b, QUOIN_IR_I64, 0), count);
    int64_t limit = quoin_ir_index_limit(stride->immediate);
    if (index->type->size == sizeof(int64_t) || limit <= UINT32_MAX)
        count = quoin_ir_with_const(b, QUOIN_OP_CONFINE, count, (uint64_t)limit);
    quoin_ir_node *bytes = quoin_ir_binary(b, QUOIN_OP_MUL, count, stride);

    /* A typedef's raised alignment holds only for the first element, so arithmetic drops it. */
    const quoin_ctype *type = pointer->type;
    if (type->target.alignment > type->target.type->alignment) {
        quoin_qualified target = type->target;
        target.alignment = 0;
        type = quoin_ctype_pointer(&p->types, target);
    }
    return quoin_value_of(p, type, quoin_address_add(p, pointer->lanes[0], bytes));
}

static const quoin_value *pointer_binary(quoin_parser *p, quoin_token_kind op, const quoin_value *a,
                                         const quoin_value *b) {
    bool a_is_index = quoin_c_is_integer(a->type) && a->type->lanes == 1;
    bool b_is_index = quoin_c_is_integer(b->type) && b->type->lanes == 1;
    if (op == QUOIN_TOKEN_PLUS && a_is_index)
        return offset_pointer(p, b, a, false);
    if ((op == QUOIN_TOKEN_PLUS || op == QUOIN_TOKEN_MINUS) && b_is_index)
        return offset_pointer(p, a, b, op == QUOIN_TOKEN_MINUS);

    bool compares = operations[op].compares;
    if (compares && (b_is_index || quoin_value_is_null(b)) && a->type->kind == QUOIN_C_POINTER)
        b = quoin_convert(p, b, a->type);
    else if (compares && (a_is_index || quoin_value_is_null(a)) && b->type->kind == QUOIN_C_POINTER)
        a = quoin_convert(p, a, b->type);
    if (a->type->kind != b->type->kind || a->type->target.space != b->type->target.space ||
        !(compares || (op == QUOIN_TOKEN_MINUS && quoin_ctype_same(a->type, b->type))))
        refuse(p, spellings[op], a, b);

    const quoin_ctype *type = quoin_scalar_type(p, QUOIN_C_LONG);
    quoin_ir_node *bytes = quoin_ir_emit(&p->builder, QUOIN_OP_PTR_DIFF, QUOIN_IR_I64, 2,
                                         (quoin_ir_node *[]){a->lanes[0], b->lanes[0]});
    if (compares)
        return quoin_apply_binary(p, op, quoin_value_of(p, type, bytes), quoin_value_zero(p, type));
    return quoin_value_of(
        p, type, quoin_ir_binary(&p->builder, QUOIN_OP_SDIV, bytes, stride_of(p, a->type)));
}

/* The count's type does not affect the result's. The count is taken modulo the lane's width. */
static const quoin_value *shift(quoin_parser *p, quoin_token_kind op, const quoin_value *a,
                                const quoin_value *b) {
    if (!quoin_c_is_integer(a->type) || !quoin_c_is_integer(b->type) ||
        (b->type->lanes > 1 && b->type->lanes != a->type->lanes))
        refuse(p, spellings[op], a, b);
    a = quoin_value_promote(p, a);
    quoin_ckind kind = a->type->kind;
    quoin_ir_op ir_op =
        quoin_ckind_is_signed(kind) ? operations[op].on_signed : operations[op].on_unsigned;
    quoin_value *result = quoin_value_new(p, a->type);
    quoin_ir_node *count = NULL;
    for (uint32_t i = 0; i < a->type->lanes; i++) {
        if (i < b->type->lanes) {
            count = quoin_lane_convert(p, b->lanes[i], b->type->kind, QUOIN_MAX(kind, QUOIN_C_INT));
            if (kind < QUOIN_C_INT)
                count = quoin_ir_binary(
                    &p->builder, QUOIN_OP_AND, count,
                    quoin_ir_const(&p->builder, QUOIN_IR_I32, 8 * quoin_ckind_size(kind) - 1));
        }
        result->lanes[i] =
            quoin_lane_narrow(p, quoin_ir_binary(&p->builder, ir_op, a->lanes[i], count), kind);
    }
    return result;
}

/* Fuses a + b or a - b into an FMAD. One of a and b is a product. */
static const quoin_value *contract(quoin_parser *p, bool subtracts, const quoin_value *a,
                                   const quoin_value *b) {
    quoin_ir_builder *builder = &p->builder;
    quoin_value *result = quoin_value_new(p, a->type);
    for (uint32_t i = 0; i < a->type->lanes; i++) {
        quoin_ir_node *product = (a->is_product ? a : b)->lanes[i];
        quoin_ir_node *addend = (a->is_product ? b : a)->lanes[i], *factor = product->operands[0];
        if (subtracts && a->is_product)
            addend = quoin_ir_unary(builder, QUOIN_OP_FNEG, addend);
        else if (subtracts)
            factor = quoin_ir_unary(builder, QUOIN_OP_FNEG, factor);
        result->lanes[i] =
            quoin_ir_ternary(builder, QUOIN_OP_FMAD, factor, product->operands[1], addend);
    }
    return result;
}

static quoin_ir_node *binary_lane(quoin_parser *p, quoin_token_kind op, quoin_ckind kind,
                                  quoin_ir_node *a, quoin_ir_node *b) {
    const operation *row = &operations[op];
    if (op == QUOIN_TOKEN_AND || op == QUOIN_TOKEN_OR) {
        a = quoin_lane_test(p, a, kind);
        return quoin_ir_binary(&p->builder, row->on_signed, a, quoin_lane_test(p, b, kind));
    }
    if (quoin_ckind_is_short_float(kind)) {
        a = quoin_lane_convert(p, a, kind, QUOIN_C_FLOAT);
        b = quoin_lane_convert(p, b, kind, QUOIN_C_FLOAT);
        quoin_ir_node *result = binary_lane(p, op, QUOIN_C_FLOAT, a, b);
        return row->compares ? result : quoin_lane_convert(p, result, QUOIN_C_FLOAT, kind);
    }
    quoin_ir_op ir_op = kind >= QUOIN_C_FLOAT         ? row->on_floats
                        : quoin_ckind_is_signed(kind) ? row->on_signed
                                                      : row->on_unsigned;
    quoin_ir_node *result =
        quoin_ir_binary(&p->builder, ir_op, row->swaps ? b : a, row->swaps ? a : b);
    return row->compares ? result : quoin_lane_narrow(p, result, kind);
}

const quoin_value *quoin_apply_binary(quoin_parser *p, quoin_token_kind op, const quoin_value *a,
                                      const quoin_value *b) {
    a = quoin_value_load(p, a);
    b = quoin_value_load(p, b);
    bool is_logical = op == QUOIN_TOKEN_AND || op == QUOIN_TOKEN_OR;
    if (!is_logical && (a->type->kind == QUOIN_C_POINTER || b->type->kind == QUOIN_C_POINTER))
        return pointer_binary(p, op, a, b);
    if (op == QUOIN_TOKEN_SHIFT_LEFT || op == QUOIN_TOKEN_SHIFT_RIGHT)
        return shift(p, op, a, b);

    const quoin_ctype *type = common_type(p, a->type, b->type);
    if (!type || (quoin_c_is_float(type) && operations[op].on_floats == QUOIN_OP_CONST))
        refuse(p, spellings[op], a, b);
    a = quoin_convert(p, a, type);
    b = quoin_convert(p, b, type);
    if ((op == QUOIN_TOKEN_PLUS || op == QUOIN_TOKEN_MINUS) && (a->is_product || b->is_product))
        return contract(p, op == QUOIN_TOKEN_MINUS, a, b);

    quoin_value *result = quoin_value_new(p, type);
    result->is_product = op == QUOIN_TOKEN_STAR && p->contracts;
    for (uint32_t i = 0; i < type->lanes; i++) {
        result->lanes[i] = binary_lane(p, op, type->kind, a->lanes[i], b->lanes[i]);
        result->is_product &= result->lanes[i]->op == QUOIN_OP_FMUL;
    }
    return operations[op].compares ? quoin_value_from_tests(p, type, result->lanes) : result;
}

/* ---- Conditional evaluation ---- */

static bool can_speculate(const quoin_ir_block *code) {
    size_t count = 0;
    QUOIN_IR_EACH (node, code) {
        bool is_harmless = node->op == QUOIN_OP_GET || quoin_ir_has(node, QUOIN_IR_PURE);
        if (!is_harmless || ++count > MAX_SPECULATED_NODES)
            return false;
    }
    return true;
}

static void convert_branch(quoin_parser *p, quoin_branch *branch, const quoin_ctype *type) {
    quoin_ir_block *outer = p->builder.block;
    p->builder.block = &branch->code;
    branch->value = quoin_cast(p, branch->value, type);
    p->builder.block = outer;
}

/* Gives test ? branches[0] : branches[1]. Both are already converted to the type. */
static const quoin_value *join(quoin_parser *p, quoin_ir_node *test, quoin_branch branches[2],
                               const quoin_ctype *type) {
    quoin_ir_builder *b = &p->builder;
    if (quoin_ir_is_const(test)) {
        const quoin_branch *taken = &branches[test->immediate ? 0 : 1];
        quoin_block_splice(p, &taken->code);
        return taken->value;
    }
    if (type->lanes && !type->has_tile && can_speculate(&branches[0].code) &&
        can_speculate(&branches[1].code)) {
        quoin_block_splice(p, &branches[0].code);
        quoin_block_splice(p, &branches[1].code);
        quoin_value *result = quoin_value_new(p, type);
        for (uint32_t i = 0; i < type->lanes; i++)
            result->lanes[i] = quoin_ir_ternary(
                b, QUOIN_OP_SELECT, test, branches[0].value->lanes[i], branches[1].value->lanes[i]);
        return result;
    }

    quoin_qualified declared = {.type = type};
    const quoin_value *result = type->lanes               ? quoin_value_variables(p, declared)
                                : quoin_c_is_record(type) ? quoin_value_temporary(p, type)
                                                          : NULL;
    for (int i = 0; i < 2 && result; i++) {
        quoin_position outer = quoin_block_enter(p, &branches[i].code);
        quoin_value_store(p, result, branches[i].value);
        quoin_block_leave(p, outer);
    }
    quoin_ir_node *node = quoin_ir_if(b, test);
    node->body = branches[0].code;
    node->otherwise = branches[1].code;
    return result ? quoin_value_load(p, result) : quoin_value_void(p);
}

static const quoin_ctype *branch_type(quoin_parser *p, const quoin_value *a, const quoin_value *b) {
    const quoin_ctype *type = common_type(p, a->type, b->type);
    if (type)
        return type;
    if (a->type == b->type || a->type->kind == QUOIN_C_VOID ||
        (a->type->kind == QUOIN_C_POINTER && quoin_value_is_null(b)))
        return a->type;
    if (b->type->kind == QUOIN_C_VOID ||
        (b->type->kind == QUOIN_C_POINTER && quoin_value_is_null(a)))
        return b->type;
    if (a->type->kind != QUOIN_C_POINTER || b->type->kind != QUOIN_C_POINTER ||
        a->type->target.space != b->type->target.space)
        refuse(p, "?:", a, b);
    quoin_qualified target = a->type->target;
    target.qualifiers |= b->type->target.qualifiers;
    target.alignment =
        QUOIN_MIN(quoin_qualified_alignment(target), quoin_qualified_alignment(b->type->target));
    if (!quoin_ctype_same(a->type, b->type))
        target.type = quoin_scalar_type(p, QUOIN_C_VOID);
    return quoin_ctype_pointer(&p->types, target);
}

/* ?: with a vector condition: the top bit of each lane chooses for that lane. */
static const quoin_value *choose_lanes(quoin_parser *p, const quoin_value *condition,
                                       const quoin_value *a, const quoin_value *b) {
    quoin_ir_builder *builder = &p->builder;
    const quoin_ctype *mask = condition->type, *type = common_type(p, a->type, b->type);
    if (!type)
        refuse(p, "?:", a, b);
    if (type->lanes == 1) {
        quoin_ckind kind = QUOIN_MAX(QUOIN_MAX(a->type->kind, b->type->kind), QUOIN_C_CHAR);
        type = quoin_ctype_basic(&p->types, kind, mask->lanes);
    }
    if (!quoin_c_is_integer(mask) || mask->lanes != type->lanes || mask->size != type->size)
        QUOIN_RAISE(p, condition->location,
                    "a condition for '%s' must be an integer vector of its size, not '%s'",
                    type->name, mask->name);
    a = quoin_convert(p, a, type);
    b = quoin_convert(p, b, type);
    quoin_ckind as_signed = quoin_ckind_integer(quoin_ckind_size(mask->kind), true);
    quoin_value *result = quoin_value_new(p, type);
    for (uint32_t i = 0; i < type->lanes; i++) {
        quoin_ir_node *lane = quoin_lane_convert(p, condition->lanes[i], mask->kind, as_signed);
        quoin_ir_node *test =
            quoin_ir_binary(builder, QUOIN_OP_SLT, lane, quoin_ir_const(builder, lane->type, 0));
        result->lanes[i] =
            quoin_ir_ternary(builder, QUOIN_OP_SELECT, test, a->lanes[i], b->lanes[i]);
    }
    return result;
}

const quoin_value *quoin_choose(quoin_parser *p, const quoin_value *condition,
                                quoin_branch branches[2]) {
    if (condition->type->lanes > 1) {
        quoin_block_splice(p, &branches[0].code);
        quoin_block_splice(p, &branches[1].code);
        return choose_lanes(p, condition, branches[0].value, branches[1].value);
    }
    quoin_ir_node *test = quoin_condition(p, condition);
    const quoin_ctype *type = branch_type(p, branches[0].value, branches[1].value);
    convert_branch(p, &branches[0], type);
    convert_branch(p, &branches[1], type);
    return join(p, test, branches, type);
}

const quoin_value *quoin_apply_logical(quoin_parser *p, quoin_token_kind op, const quoin_value *a,
                                       quoin_branch *b) {
    if (a->type->lanes > 1 || b->value->type->lanes > 1) {
        quoin_block_splice(p, &b->code);
        return quoin_apply_binary(p, op, a, b->value);
    }
    const quoin_ctype *boolean = quoin_scalar_type(p, QUOIN_C_BOOL);
    quoin_ir_node *test = quoin_condition(p, a);
    quoin_position outer = quoin_block_enter(p, &b->code);
    b->value = quoin_value_of(p, boolean, quoin_condition(p, b->value));
    quoin_block_leave(p, outer);

    if (!quoin_ir_is_const(test) && can_speculate(&b->code)) {
        quoin_block_splice(p, &b->code);
        test = quoin_ir_binary(&p->builder, operations[op].on_signed, test, b->value->lanes[0]);
    } else {
        bool is_or = op == QUOIN_TOKEN_OR;
        quoin_branch branches[2];
        branches[is_or] = *b;
        branches[!is_or] = (quoin_branch){.value = quoin_value_integer(p, QUOIN_C_BOOL, is_or)};
        test = join(p, test, branches, boolean)->lanes[0];
    }
    return quoin_value_from_tests(p, boolean, &test);
}
