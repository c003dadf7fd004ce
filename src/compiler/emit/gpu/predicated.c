/* predicated.c: writes a PREDICATED, or a whole coarsened function, as code without branches.
 *
 * Each block has one predicate for each work-item, which says whether that work-item runs it. Only
 * assignments, accesses and faults test it: other nodes are pure, and run regardless.
 */
#include "compiler/emit/gpu/gpu.h"

/* A predicate's name is its block's prefix, and then the number of the work-item. */
static void select_item(quoin_gpu_writer *writer, const char *prefix, uint32_t item) {
    writer->item = item;
    writer->predicate = QUOIN_GPU_FORMAT(writer, "%s%u", prefix, item);
}

static void write_block(quoin_gpu_writer *writer, const quoin_ir_block *block, const char *prefix);

static void write_predicated(quoin_gpu_writer *writer, const quoin_ir_node *node,
                             const char *prefix) {
    for (uint32_t item = 0; item < node->operand_count; item++) {
        select_item(writer, prefix, item);
        const char *condition = quoin_gpu_operand(writer, node, item);
        quoin_gpu_line(writer, "bool then%u_%u = %s && %s, else%u_%u = %s && !%s;", node->id, item,
                       writer->predicate, condition, node->id, item, writer->predicate, condition);
    }
    write_block(writer, &node->body, QUOIN_GPU_FORMAT(writer, "then%u_", node->id));
    write_block(writer, &node->otherwise, QUOIN_GPU_FORMAT(writer, "else%u_", node->id));
}

static void write_block(quoin_gpu_writer *writer, const quoin_ir_block *block, const char *prefix) {
    QUOIN_IR_EACH (node, block) {
        select_item(writer, prefix, node->item);
        if (node->op == QUOIN_OP_PREDICATED)
            write_predicated(writer, node, prefix);
        else if (node->op == QUOIN_OP_SET)
            quoin_gpu_line(writer, "if (%s) %s = %s;", writer->predicate,
                           quoin_gpu_value(writer, node->target),
                           quoin_gpu_operand(writer, node, 0));
        else
            quoin_gpu_statement(writer, node);
    }
}

void quoin_gpu_predicated(quoin_gpu_writer *writer, const quoin_ir_node *node) {
    quoin_gpu_line(writer, "const bool reached%u_0 = true;", node->id);
    write_predicated(writer, node, QUOIN_GPU_FORMAT(writer, "reached%u_", node->id));
    writer->predicate = NULL;
}

void quoin_gpu_coarsened_body(quoin_gpu_writer *writer) {
    for (writer->item = 0; writer->item < writer->items; writer->item++)
        quoin_gpu_line(writer, "bool q_inside%u = %s;", writer->item,
                       quoin_gpu_inside_grid(writer));
    write_block(writer, &writer->program->coarsened->body, "q_inside");
}
