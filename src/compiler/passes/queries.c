#include "compiler/passes/queries.h"

static quoin_ir_node *ranged(quoin_numbering *numbering, quoin_ir_op op, quoin_ir_type type,
                             uint64_t axis, int64_t min, int64_t max) {
    if (min == max)
        return quoin_numbering_const(numbering, type, (uint64_t)min);
    quoin_ir_node model = {.op = op, .type = type, .immediate = axis, .interval = {min, max, 0}};
    return quoin_numbering_intern(numbering, &model, 0);
}

static quoin_ir_node *widen(quoin_numbering *numbering, quoin_ir_node *value, quoin_ir_type type) {
    return value->type == type ? value
                               : quoin_simplify(numbering, QUOIN_OP_ZEXT, type, value, NULL, NULL);
}

quoin_ir_node *quoin_argument_field(quoin_job *job, quoin_numbering *numbering, quoin_ir_type type,
                                    size_t offset, int64_t min, int64_t max) {
    uint8_t size = (uint8_t)(quoin_ir_type_bits(type) / 8);
    quoin_ir_node *address = quoin_numbering_const(numbering, QUOIN_IR_I64, offset);
    quoin_ir_node model = {
        .op = QUOIN_OP_LOAD,
        .type = type,
        .operand_count = 1,
        .operands = &address,
        .root = job->arguments,
        .access = {QUOIN_SPACE_CONSTANT, .element_size = size, .lanes = 1, .alignment = size},
        .interval = {min, max, 0}};
    return quoin_numbering_intern(numbering, &model, 0);
}

/* Targets are little-endian, so a narrow read of a wide field gives its low half. */
static quoin_ir_node *header_field(quoin_job *job, quoin_numbering *numbering, quoin_ir_type type,
                                   size_t offset, bool any_value) {
    quoin_ir_interval full = quoin_ir_full_interval(type);
    return quoin_argument_field(job, numbering, type, offset, any_value ? full.min : 0, full.max);
}

quoin_ir_node *quoin_query_value(quoin_job *job, quoin_numbering *numbering,
                                 const quoin_ir_node *query) {
    const quoin_variant *variant = &job->manifest->variant;
    uint64_t axis = query->immediate;
    bool large = variant->flags & (QUOIN_VARIANT_LARGE | QUOIN_VARIANT_INDIRECT);
    quoin_ir_type id_type = large ? QUOIN_IR_I64 : QUOIN_IR_I32;
    int64_t size = variant->group_size[axis];
    int64_t items =
        (int64_t)variant->group_size[0] * variant->group_size[1] * variant->group_size[2];
    int64_t lanes = job->program.target.sub_group_size;

    switch (query->op) {
    case QUOIN_OP_GLOBAL_ID: {
        int64_t max = large ? INT64_C(1) << 48 : INT32_MAX - 1;
        return widen(numbering, ranged(numbering, query->op, id_type, axis, 0, max), query->type);
    }
    case QUOIN_OP_LOCAL_ID:
        return ranged(numbering, query->op, QUOIN_IR_I32, axis, 0, size ? size - 1 : INT32_MAX);
    case QUOIN_OP_GROUP_ID:
    case QUOIN_OP_GROUP_COUNT: {
        int64_t most = large || !size ? INT32_MAX : INT32_MAX / size;
        int64_t is_count = query->op == QUOIN_OP_GROUP_COUNT;
        return ranged(numbering, query->op, QUOIN_IR_I32, axis, is_count, most - 1 + is_count);
    }
    case QUOIN_OP_GROUP_SIZE:
        return ranged(numbering, query->op, QUOIN_IR_I32, axis, size ? size : 1,
                      size ? size : INT32_MAX);
    case QUOIN_OP_GLOBAL_SIZE:
        if (variant->flags & QUOIN_VARIANT_INDIRECT) {
            quoin_ir_node count = {.op = QUOIN_OP_GROUP_COUNT, .immediate = axis};
            quoin_ir_node *groups =
                widen(numbering, quoin_query_value(job, numbering, &count), QUOIN_IR_I64);
            return quoin_simplify(numbering, QUOIN_OP_MUL, QUOIN_IR_I64, groups,
                                  quoin_numbering_const(numbering, QUOIN_IR_I64, (uint64_t)size),
                                  NULL);
        }
        return widen(numbering,
                     header_field(job, numbering, id_type,
                                  offsetof(quoin_abi_header, items) + 8 * axis, false),
                     QUOIN_IR_I64);
    case QUOIN_OP_GLOBAL_ORIGIN:
        if (!(variant->flags & QUOIN_VARIANT_ORIGIN))
            return quoin_numbering_const(numbering, QUOIN_IR_I64, 0);
        return widen(numbering,
                     header_field(job, numbering, id_type,
                                  offsetof(quoin_abi_header, origin) + 8 * axis, large),
                     QUOIN_IR_I64);
    case QUOIN_OP_DIMENSIONS:
        return header_field(job, numbering, QUOIN_IR_I32, offsetof(quoin_abi_header, dimensions),
                            false);
    case QUOIN_OP_LANE:
        return ranged(numbering, query->op, QUOIN_IR_I32, 0, 0, lanes ? lanes - 1 : 63);
    default:
        QUOIN_ASSERT(query->op == QUOIN_OP_SUB_GROUP_ID);
        return ranged(numbering, query->op, QUOIN_IR_I32, 0, 0,
                      items && lanes ? (items - 1) / lanes : INT32_MAX);
    }
}
