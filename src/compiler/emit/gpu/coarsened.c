/* gang.c: a thread of a short kernel runs several work-items at once.
 *
 * A kernel like y[i] = a[i] + b[i] has too few bytes in flight to fill the memory bus, and its
 * groups end as fast as the GPU can start them. So one block takes several groups along x. Each
 * node is written once for each member of the gang, which puts all their loads before the first
 * use, and branches become predicates. Work-items have no order, so nothing can tell.
 * The entry point also holds the plain body, for small grids.
 */
#include "compiler/emit/gpu/gpu.h"

enum { MOST_NODES = 96, MOST_LOADED_BYTES = 16, LEAST_WIDTH = 32 };

typedef struct cost {
    size_t nodes, loaded_bytes;
} cost;

static bool can_be_predicated(const quoin_ir_node *node) {
    switch (node->op) {
    case QUOIN_OP_VAR:
    case QUOIN_OP_GET:
    case QUOIN_OP_SET:
    case QUOIN_OP_IF: return true;
    case QUOIN_OP_LOAD:
    case QUOIN_OP_STORE: return !node->access.is_volatile;
    /* The branch around it may be what keeps the divisor from 0. */
    case QUOIN_OP_SDIV:
    case QUOIN_OP_UDIV:
    case QUOIN_OP_SREM:
    case QUOIN_OP_UREM:
        return quoin_ir_is_const(node->operands[1]) || node->operands[1]->interval.min > 0;
    default: return quoin_ir_has(node, QUOIN_IR_PURE);
    }
}

static bool is_short(const quoin_ir_block *block, cost *total) {
    enum { NATIVE_NODES = 24 };
    QUOIN_IR_EACH (node, block) {
        total->nodes += node->op == QUOIN_OP_NATIVE ? NATIVE_NODES : 1;
        if (node->op == QUOIN_OP_LOAD && node->root->kind == QUOIN_ROOT_BUFFER)
            total->loaded_bytes += (size_t)node->access.lanes * node->access.element_size;
        if (total->nodes > MOST_NODES || total->loaded_bytes > MOST_LOADED_BYTES ||
            !can_be_predicated(node) || !is_short(&node->body, total) ||
            !is_short(&node->otherwise, total))
            return false;
    }
    return true;
}

bool quoin_gpu_can_gang(const quoin_gpu_writer *writer) {
    const quoin_manifest *manifest = writer->program->manifest;
    return !(manifest->flags & (QUOIN_MANIFEST_WHOLE_GROUPS | QUOIN_MANIFEST_SUB_GROUPS)) &&
           !quoin_gpu_variant_is(writer, QUOIN_VARIANT_INDIRECT) &&
           manifest->variant.group_size[0] >= LEAST_WIDTH &&
           is_short(&writer->program->entry->body, &(cost){0});
}

/* Member m runs the block if the variable named by the predicate and m is true. */
static void write_block(quoin_gpu_writer *writer, const quoin_ir_block *block,
                        const char *predicate) {
    QUOIN_IR_EACH (node, block) {
        for (writer->item = 0; writer->item < writer->items; writer->item++) {
            uint32_t member = writer->item;
            writer->predicate = QUOIN_GPU_FORMAT(writer, "%s%u", predicate, member);
            if (node->op == QUOIN_OP_IF) {
                const char *condition = quoin_gpu_operand(writer, node, 0);
                quoin_gpu_line(writer, "bool then%u_%u = %s && %s, else%u_%u = %s && !%s;",
                               node->id, member, writer->predicate, condition, node->id, member,
                               writer->predicate, condition);
            } else if (node->op == QUOIN_OP_SET) {
                quoin_gpu_line(writer, "if (%s) %s = %s;", writer->predicate,
                               quoin_gpu_value(writer, node->target),
                               quoin_gpu_operand(writer, node, 0));
            } else {
                quoin_gpu_statement(writer, node);
            }
        }
        if (node->op == QUOIN_OP_IF) {
            write_block(writer, &node->body, QUOIN_GPU_FORMAT(writer, "then%u_", node->id));
            write_block(writer, &node->otherwise, QUOIN_GPU_FORMAT(writer, "else%u_", node->id));
        }
    }
}

void quoin_gpu_gang(quoin_gpu_writer *writer) {
    for (writer->item = 0; writer->item < writer->items; writer->item++)
        quoin_gpu_line(writer, "bool q_inside%u = %s;", writer->item,
                       quoin_gpu_inside_grid(writer));
    write_block(writer, &writer->program->entry->body, "q_inside");
}
