/* primitive.c: what the builtin library alone may use: the IR's operations, and tests on types and
 * on the target. builtins/README.md lists them. */
#include <string.h>

#include "base/abi/image.h"
#include "compiler/front/call.h"
#include "compiler/front/syntax.h"
#include "compiler/target.h"

static bool is(const char *text, const char *word) {
    return strcmp(text, word) == 0;
}

/* What follows the prefix, or NULL. */
static const char *after(const char *text, const char *prefix) {
    size_t length = strlen(prefix);
    return strncmp(text, prefix, length) ? NULL : text + length;
}

/* ---- Compile-time tests ---- */

static const quoin_value *target_constant(quoin_parser *p, const char *text) {
    const quoin_target *target = &p->target;
    const char *target_name = after(text, "is_");
    for (uint32_t kind = 0; target_name && kind < QUOIN_TARGET_KIND_COUNT; kind++)
        if (is(target_name, quoin_target_info_of(kind)->name))
            return quoin_value_integer(p, QUOIN_C_INT, target->kind == kind);
    const struct {
        const char *name;
        uint32_t value;
    } constants[] = {
        {"fast_math", p->options.fast_math},
        {"sub_group_size", target->sub_group_size},
        {"has_double", !!(target->features & QUOIN_TARGET_DOUBLE)},
        {"has_atomic64", !!(target->features & QUOIN_TARGET_ATOMIC64)},
        {"has_sub_groups", !!(target->features & QUOIN_TARGET_SUB_GROUPS)},
        {"has_tiles", !!(target->features & QUOIN_TARGET_TILES)},
        {"has_fma", !!(target->features & QUOIN_TARGET_FMA)},
        {"has_denormals", !!(target->features & QUOIN_TARGET_DENORMALS)},
        {"image_pitch", QUOIN_IR_IMAGE_PITCH},
        {"image_format", QUOIN_IR_IMAGE_FORMAT},
        {"image_fixed_format", QUOIN_IR_IMAGE_FIXED_FORMAT},
        {"image_is_large", QUOIN_IR_IMAGE_IS_LARGE},
        {"outside_slice", QUOIN_ABI_OUTSIDE_SLICE},
        {"outside_depth", QUOIN_ABI_OUTSIDE_DEPTH},
        {"wrong_channel_type", QUOIN_ABI_WRONG_CHANNEL_TYPE},
    };
    for (size_t i = 0; i < QUOIN_COUNT(constants); i++)
        if (is(text, constants[i].name))
            return quoin_value_integer(p, QUOIN_C_INT, constants[i].value);
    return NULL;
}

static const quoin_value *limit_of(quoin_parser *p, const quoin_ctype *type, bool is_most) {
    bool is_signed = quoin_ckind_is_signed(type->kind);
    uint64_t most = UINT64_MAX >> (64 - 8 * quoin_ckind_size(type->kind) + is_signed);
    return quoin_value_integer(p, type->kind, is_most ? most : is_signed ? ~most : 0);
}

static const quoin_value *parse_type_test(quoin_parser *p, const char *text) {
    if (is(text, "is_float") || is(text, "is_signed") || is(text, "min_of") || is(text, "max_of")) {
        const quoin_ctype *type = quoin_parse_type_operand(p).type;
        if (text[0] == 'm')
            return limit_of(p, type, is(text, "max_of"));
        bool holds =
            is(text, "is_float") ? quoin_c_is_float(type) : quoin_ckind_is_signed(type->kind);
        return quoin_value_integer(p, QUOIN_C_INT, holds);
    }
    if (!is(text, "is") && !is(text, "as"))
        return NULL;
    quoin_advance(p);
    const quoin_ctype *type = quoin_parse_type_name(p).type;
    quoin_expect(p, QUOIN_TOKEN_COMMA);
    if (is(text, "as")) {
        quoin_arguments arguments = quoin_parse_arguments(p);
        quoin_expect_arguments(p, "__as", arguments, 1);
        return quoin_reinterpret(p, arguments.items[0], type);
    }
    /* The test may name double on a target without it. */
    uint32_t features = p->target.features;
    p->target.features |= QUOIN_TARGET_DOUBLE;
    const quoin_ctype *other = quoin_parse_type_name(p).type;
    p->target.features = features;
    quoin_expect(p, QUOIN_TOKEN_RIGHT_PAREN);
    return quoin_value_integer(p, QUOIN_C_INT, type == other);
}

/* ---- Operations ---- */

typedef struct primitive {
    const char *name;
    quoin_ir_op op;
    uint64_t combine;
    const quoin_ctype *type; /* where the first argument is one */
    quoin_arguments arguments;
} primitive;

static const quoin_value *argument(quoin_parser *p, const primitive *call, size_t index) {
    if (index >= call->arguments.count)
        QUOIN_RAISE(p, p->builder.location, "'%s' needs more arguments", call->name);
    return call->arguments.items[index];
}

static quoin_ir_node *scalar_argument(quoin_parser *p, const primitive *call, size_t index,
                                      quoin_ckind kind) {
    return quoin_convert(p, argument(p, call, index), quoin_scalar_type(p, kind))->lanes[0];
}

static uint64_t constant_argument(quoin_parser *p, const primitive *call, size_t index) {
    const quoin_ir_node *node = scalar_argument(p, call, index, QUOIN_C_ULONG);
    if (!quoin_ir_is_const(node))
        QUOIN_RAISE(p, argument(p, call, index)->location, "'%s' needs a constant here",
                    call->name);
    return node->immediate;
}

static const quoin_value *emit(quoin_parser *p, const primitive *call, quoin_ckind kind,
                               uint64_t immediate, size_t count, quoin_ir_node *const *operands) {
    const quoin_ctype *type = quoin_scalar_type(p, kind);
    quoin_ir_node *node =
        quoin_ir_emit(&p->builder, call->op, quoin_ctype_ir(type), count, operands);
    node->immediate = immediate;
    return quoin_value_of(p, type, node);
}

static const quoin_value *arithmetic(quoin_parser *p, const primitive *call) {
    const quoin_ctype *type = argument(p, call, 0)->type;
    size_t count = quoin_ir_ops[call->op].operand_count;
    const quoin_value *values[3] = {quoin_convert(p, argument(p, call, 0), type)};
    for (size_t i = 1; i < count; i++)
        values[i] = quoin_convert(p, argument(p, call, i), type);
    quoin_value *result = quoin_value_new(p, type);
    for (uint32_t lane = 0; lane < type->lanes; lane++) {
        quoin_ir_node *a = values[0]->lanes[lane], *node;
        if (count == 1)
            node = quoin_ir_unary(&p->builder, call->op, a);
        else if (count == 2)
            node = quoin_ir_binary(&p->builder, call->op, a, values[1]->lanes[lane]);
        else
            node = quoin_ir_ternary(&p->builder, call->op, a, values[1]->lanes[lane],
                                    values[2]->lanes[lane]);
        if (node->type == QUOIN_IR_BOOL)
            result->type = quoin_ctype_basic(&p->types, QUOIN_C_BOOL, type->lanes);
        result->lanes[lane] = quoin_lane_narrow(p, node, result->type->kind);
    }
    return result;
}

/* Shuffles, reductions and scans. */
static const quoin_value *across_sub_group(quoin_parser *p, const primitive *call) {
    const quoin_value *value = argument(p, call, 0);
    quoin_ckind kind = value->type->kind;
    bool shuffles = quoin_ir_ops[call->op].operand_count == 2;
    quoin_ir_node *operands[] = {NULL, shuffles ? scalar_argument(p, call, 1, QUOIN_C_UINT) : NULL};
    uint64_t immediate = call->arguments.count > 2 ? constant_argument(p, call, 2) : call->combine;
    quoin_value *result = quoin_value_new(p, value->type);
    for (uint32_t i = 0; i < value->type->lanes; i++) {
        operands[0] = value->lanes[i];
        quoin_ir_node *node = emit(p, call, kind, immediate, 1 + shuffles, operands)->lanes[0];
        result->lanes[i] = shuffles ? node : quoin_lane_narrow(p, node, kind);
    }
    return result;
}

static const quoin_value *atomic(quoin_parser *p, const primitive *call) {
    const quoin_value *place = quoin_dereference(p, argument(p, call, 0));
    size_t count = call->combine == QUOIN_COMBINE_COMPARE_EXCHANGE ? 3 : 2;
    quoin_ir_node *operands[3] = {place->address};
    for (size_t i = 1; i < count; i++)
        operands[i] = scalar_argument(p, call, i, place->type->kind);
    const quoin_value *result = emit(p, call, place->type->kind, call->combine, count, operands);
    result->lanes[0]->access = quoin_access_of(place);
    return result;
}

static const quoin_value *wide_access(quoin_parser *p, const primitive *call) {
    bool loads = call->op == QUOIN_OP_LOAD;
    quoin_value *place = quoin_value_clone(p, quoin_dereference(p, argument(p, call, 0)));
    place->type = loads ? call->type : argument(p, call, 1)->type;
    place->alignment = (uint32_t)constant_argument(p, call, loads ? 1 : 2);
    if (loads)
        return quoin_value_load(p, place);
    quoin_value_store(p, place, argument(p, call, 1));
    return quoin_value_void(p);
}

static const quoin_value *tile_access(quoin_parser *p, const primitive *call) {
    bool loads = call->op == QUOIN_OP_TILE_LOAD;
    const quoin_value *place = quoin_dereference(p, argument(p, call, 0));
    quoin_ir_node *operands[] = {place->address, scalar_argument(p, call, 1, QUOIN_C_UINT),
                                 loads ? NULL : scalar_argument(p, call, 2, QUOIN_C_TILE_C)};
    size_t count = loads ? 2 : 3;
    uint64_t flags = constant_argument(p, call, count);
    const quoin_value *result =
        emit(p, call, loads ? call->type->kind : QUOIN_C_VOID, flags, count, operands);
    if (!quoin_ir_block_ended(p->builder.block))
        p->builder.block->last->access = quoin_access_of(place);
    return result;
}

static const quoin_value *apply(quoin_parser *p, const primitive *call) {
    quoin_ir_node *operands[3];
    switch (call->op) {
    case QUOIN_OP_GLOBAL_ID:
    case QUOIN_OP_GLOBAL_SIZE:
    case QUOIN_OP_GLOBAL_ORIGIN:
        return emit(p, call, QUOIN_C_ULONG, constant_argument(p, call, 0), 0, NULL);
    case QUOIN_OP_LOCAL_ID:
    case QUOIN_OP_GROUP_ID:
    case QUOIN_OP_GROUP_COUNT:
    case QUOIN_OP_GROUP_SIZE:
        return emit(p, call, QUOIN_C_UINT, constant_argument(p, call, 0), 0, NULL);
    case QUOIN_OP_ALTERNATE:
    case QUOIN_OP_DIMENSIONS:
    case QUOIN_OP_LANE:
    case QUOIN_OP_SUB_GROUP_ID: return emit(p, call, QUOIN_C_UINT, 0, 0, NULL);
    case QUOIN_OP_BARRIER:
        operands[0] = call->arguments.count > 1 ? scalar_argument(p, call, 1, QUOIN_C_UINT) : NULL;
        return emit(p, call, QUOIN_C_VOID, constant_argument(p, call, 0), operands[0] != NULL,
                    operands);
    case QUOIN_OP_FENCE:
    case QUOIN_OP_SUB_BARRIER:
        return emit(p, call, QUOIN_C_VOID, constant_argument(p, call, 0), 0, NULL);
    case QUOIN_OP_BALLOT:
        operands[0] = scalar_argument(p, call, 0, QUOIN_C_BOOL);
        return emit(p, call, QUOIN_C_ULONG, 0, 1, operands);
    case QUOIN_OP_PREFETCH:
        operands[0] = quoin_dereference(p, argument(p, call, 0))->address;
        operands[1] = scalar_argument(p, call, 1, QUOIN_C_ULONG);
        return emit(p, call, QUOIN_C_VOID, 0, 2, operands);
    case QUOIN_OP_IMAGE:
        return emit(p, call, QUOIN_C_INT, constant_argument(p, call, 1), 1,
                    argument(p, call, 0)->lanes);
    case QUOIN_OP_IMAGE_FAULT:
        operands[0] = argument(p, call, 0)->lanes[0];
        operands[1] = scalar_argument(p, call, 2, QUOIN_C_LONG);
        return emit(p, call, QUOIN_C_VOID, constant_argument(p, call, 1), 2, operands);
    case QUOIN_OP_UNIFORM:
        return emit(p, call, argument(p, call, 0)->type->kind, 0, 1, argument(p, call, 0)->lanes);
    case QUOIN_OP_SHUFFLE:
    case QUOIN_OP_SHUFFLE_XOR:
    case QUOIN_OP_REDUCE:
    case QUOIN_OP_SCAN: return across_sub_group(p, call);
    case QUOIN_OP_ATOMIC: return atomic(p, call);
    case QUOIN_OP_LOAD:
    case QUOIN_OP_STORE: return wide_access(p, call);
    case QUOIN_OP_TILE_LOAD:
    case QUOIN_OP_TILE_STORE: return tile_access(p, call);
    case QUOIN_OP_TILE_FILL:
        operands[0] = scalar_argument(p, call, 0, QUOIN_C_FLOAT);
        return emit(p, call, QUOIN_C_TILE_C, 0, 1, operands);
    case QUOIN_OP_TILE_MAD:
        operands[0] = scalar_argument(p, call, 0, QUOIN_C_TILE_A);
        operands[1] = scalar_argument(p, call, 1, QUOIN_C_TILE_B);
        operands[2] = scalar_argument(p, call, 2, QUOIN_C_TILE_C);
        return emit(p, call, QUOIN_C_TILE_C, 0, 3, operands);
    default:
        if (!(quoin_ir_ops[call->op].op_class &
              (QUOIN_CLASS_ARITHMETIC | QUOIN_CLASS_DIVISION | QUOIN_CLASS_COMPARISON)))
            QUOIN_RAISE(p, p->builder.location, "'%s' is not a primitive", call->name);
        return arithmetic(p, call);
    }
}

/* Finds the operation with this name, such as fma or atomic_add. */
static bool find_operation(const char *text, primitive *call) {
    static const char *const combines[] = {"_add", "_smin", "_smax", "_umin", "_umax",
                                           "_and", "_or",   "_xor",  "_xchg", "_cmpxchg"};
    for (call->op = 0; call->op < QUOIN_OP_COUNT; call->op++) {
        const char *rest = after(text, quoin_ir_ops[call->op].name);
        if (rest && !*rest)
            return true;
        for (size_t i = 0; rest && i < QUOIN_COUNT(combines); i++) {
            if (is(rest, combines[i]) &&
                (call->op == QUOIN_OP_ATOMIC || call->op == QUOIN_OP_REDUCE ||
                 call->op == QUOIN_OP_SCAN)) {
                call->combine = i;
                return true;
            }
        }
    }
    return false;
}

const quoin_value *quoin_parse_primitive(quoin_parser *p, const quoin_name *name) {
    const char *text = after(name->text, "__");
    if (!text)
        return NULL;
    if (!quoin_at(p, QUOIN_TOKEN_LEFT_PAREN))
        return target_constant(p, text);
    const char *operation = after(text, "quoin_");
    primitive call = {.name = name->text};
    if (!operation || !find_operation(operation, &call))
        return parse_type_test(p, text);
    quoin_advance(p);
    if (call.op == QUOIN_OP_LOAD || call.op == QUOIN_OP_TILE_LOAD) {
        call.type = quoin_parse_type_name(p).type;
        quoin_expect(p, QUOIN_TOKEN_COMMA);
    }
    call.arguments = quoin_parse_arguments(p);
    return apply(p, &call);
}
