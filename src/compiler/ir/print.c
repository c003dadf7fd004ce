/* print.c: the IR as text, for people. */
#include <inttypes.h>

#include "compiler/ir/build.h"
#include "compiler/ir/program.h"

static const char *type_name(quoin_ir_type type) {
    return quoin_ir_types[type].name;
}

static void print_operand(const quoin_ir_node *node, quoin_text *out) {
    if (!quoin_ir_is_const(node))
        quoin_text_format(out, " %%%u", node->id);
    else if (quoin_ir_is_float(node->type))
        quoin_text_format(out, node->type == QUOIN_IR_F32 ? " %.9gf" : " %.17g",
                          quoin_ir_real_value(node));
    else
        quoin_text_format(out, " %" PRId64, quoin_ir_signed(node));
}

static void print_root(const quoin_ir_root *root, quoin_text *out) {
    quoin_text_format(out, " @%s.%u", root->name ? root->name : "", root->index);
}

static void print_access(const quoin_ir_access *access, quoin_text *out) {
    quoin_text_format(out, " [%u x %u, align %u%s%s%s]", access->lanes, access->element_size,
                      access->alignment, access->is_volatile ? ", volatile" : "",
                      access->checks & QUOIN_IR_CHECK_BOUNDS ? ", check bounds" : "",
                      access->checks & QUOIN_IR_CHECK_ALIGNMENT ? ", check alignment" : "");
}

static void print_block(const quoin_ir_block *block, int depth, quoin_text *out);

static void print_node(const quoin_ir_node *node, int depth, quoin_text *out) {
    bool is_exit_target = node->op == QUOIN_OP_LOOP || node->op == QUOIN_OP_BLOCK;
    quoin_text_format(out, "%*s", 2 * depth, "");
    if (node->type != QUOIN_IR_VOID || is_exit_target || node->op == QUOIN_OP_CALL)
        quoin_text_format(out, "%%%u = ", node->id);
    quoin_text_add(out, quoin_ir_ops[node->op].name);
    if (node->type != QUOIN_IR_VOID)
        quoin_text_format(out, ".%s", type_name(node->type));
    if (node->target)
        print_operand(node->target, out);
    if (node->root)
        print_root(node->root, out);
    if (node->callee)
        quoin_text_format(out, " %s.%u", node->callee->name, node->callee->index);
    for (uint32_t i = 0; i < node->operand_count; i++)
        print_operand(node->operands[i], out);
    if (node->immediate)
        quoin_text_format(out, " #%" PRIu64, node->immediate);
    if (node->text)
        quoin_text_format(out, " \"%s\"", node->text);
    if (quoin_ir_is_access(node))
        print_access(&node->access, out);
    if (node->site)
        quoin_text_format(out, " site %u", node->site);
    if (quoin_ir_has(node, QUOIN_IR_BODY))
        print_block(&node->body, depth, out);
    if (node->otherwise.first) {
        quoin_text_add(out, " else");
        print_block(&node->otherwise, depth, out);
    }
    quoin_text_add(out, "\n");
}

static void print_block(const quoin_ir_block *block, int depth, quoin_text *out) {
    quoin_text_add(out, " {\n");
    QUOIN_IR_EACH (node, block)
        print_node(node, depth + 1, out);
    quoin_text_format(out, "%*s}", 2 * depth, "");
}

static void print_types(const quoin_ir_type *types, uint32_t count, quoin_text *out) {
    quoin_text_add(out, "(");
    for (uint32_t i = 0; i < count; i++)
        quoin_text_format(out, "%s%s", i ? ", " : "", type_name(types[i]));
    quoin_text_add(out, ")");
}

static void print_function(const quoin_ir_function *function, quoin_text *out) {
    quoin_text_format(out, "function %s.%u", function->name, function->index);
    print_types(function->parameter_types, function->parameter_count, out);
    quoin_text_add(out, " -> ");
    print_types(function->result_types, function->result_count, out);
    print_block(&function->body, 0, out);
    quoin_text_add(out, "\n");
}

void quoin_ir_print_program(const quoin_ir_program *program, quoin_text *out) {
    static const char *const kinds[] = {"private",        "local",     "table", "buffer",
                                        "local argument", "arguments", "print"};
    static const char *const roles[] = {"unused", "read", "written", "read and written"};
    for (size_t i = 0; i < program->roots.count; i++) {
        const quoin_ir_root *root = program->roots.items[i];
        quoin_text_add(out, "root");
        print_root(root, out);
        quoin_text_format(out, ": %s, %s", kinds[root->kind], roles[root->role]);
        if (root->size)
            quoin_text_format(out, ", %" PRIu64 " bytes", root->size);
        quoin_text_add(out, "\n");
    }
    for (size_t i = 0; i < program->functions.count; i++)
        print_function(program->functions.items[i], out);
    print_function(program->entry, out);
}
