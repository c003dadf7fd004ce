/* print.c: the IR as text, for people. Nothing reads it back.
 *
 * A node is "%id = name.type", then its target, @root, callee, lent @roots and operands,
 * #immediate, "text", [access], site, item and (loop flags). Fields that are zero are left out.
 */
#include <inttypes.h>

#include "compiler/ir/program.h"
#include "compiler/ir/transform.h"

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
    quoin_text_format(out, " [%u x %u, align %u%s%s%s%s%s]", access->lanes, access->element_size,
                      access->alignment, access->is_volatile ? ", volatile" : "",
                      access->is_cached ? ", cached" : "",
                      access->is_reduction ? ", reduction" : "",
                      access->checks & QUOIN_IR_CHECK_BOUNDS ? ", check bounds" : "",
                      access->checks & QUOIN_IR_CHECK_ALIGNMENT ? ", check alignment" : "");
}

static void print_string(const char *text, quoin_text *out) {
    quoin_text_add(out, " \"");
    for (; *text; text++) {
        if (*text == '\n')
            quoin_text_add(out, "\\n");
        else
            quoin_text_append(out, text, 1);
    }
    quoin_text_add(out, "\"");
}

static void print_loop_flags(uint32_t flags, quoin_text *out) {
    static const struct {
        uint32_t flag;
        const char *name;
    } names[] = {{QUOIN_IR_LOOP_SHORT, "short"},
                 {QUOIN_IR_LOOP_COUNTED, "counted"},
                 {QUOIN_IR_LOOP_DATA_DEPENDENT, "data-dependent"},
                 {QUOIN_IR_LOOP_CONVERGENT, "convergent"},
                 {QUOIN_IR_LOOP_BARRIER, "barrier"}};
    const char *separator = " (";
    for (size_t i = 0; i < QUOIN_COUNT(names); i++) {
        if (flags & names[i].flag) {
            quoin_text_format(out, "%s%s", separator, names[i].name);
            separator = ", ";
        }
    }
    quoin_text_add(out, ")");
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
    for (uint32_t i = 0; node->callee && node->loans && i < node->callee->view_count; i++)
        if (node->loans[i].root)
            print_root(node->loans[i].root, out);
    for (uint32_t i = 0; i < node->operand_count; i++)
        print_operand(node->operands[i], out);
    if (node->immediate)
        quoin_text_format(out, " #%" PRIu64, node->immediate);
    if (node->text)
        print_string(node->text, out);
    if (quoin_ir_is_access(node))
        print_access(&node->access, out);
    if (node->never_wraps)
        quoin_text_add(out, " never wraps");
    if (node->is_opaque)
        quoin_text_add(out, " opaque");
    if (node->has_opaque_term)
        quoin_text_add(out, " opaque term");
    if (node->site)
        quoin_text_format(out, " site %u", node->site);
    if (node->item)
        quoin_text_format(out, " item %u", node->item);
    if (node->loop_flags)
        print_loop_flags(node->loop_flags, out);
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
    for (uint32_t i = 0; function->views && i < function->view_count; i++)
        if (function->views[i])
            print_root(function->views[i], out);
    print_types(function->parameter_types, function->parameter_count, out);
    quoin_text_add(out, " -> ");
    print_types(function->result_types, function->result_count, out);
    print_block(&function->body, 0, out);
    quoin_text_add(out, "\n");
}

static void declare_root(const quoin_ir_root *root, quoin_text *out) {
    static const char *const kinds[] = {
        [QUOIN_ROOT_PRIVATE] = "private",
        [QUOIN_ROOT_LOCAL] = "local",
        [QUOIN_ROOT_TABLE] = "table",
        [QUOIN_ROOT_BUFFER] = "buffer",
        [QUOIN_ROOT_LOCAL_ARGUMENT] = "local argument",
        [QUOIN_ROOT_ARGUMENTS] = "arguments",
        [QUOIN_ROOT_PRINT] = "print",
    };
    static const char *const roles[] = {"", ", read", ", written", ", read and written"};
    quoin_text_add(out, "root");
    print_root(root, out);
    quoin_text_format(out, ": %s%s", root->is_view ? "view" : kinds[root->kind], roles[root->role]);
    if (root->size)
        quoin_text_format(out, ", %" PRIu64 " bytes", root->size);
    quoin_text_add(out, "\n");
}

static void print_simd_layout(const quoin_simd_layout *simd, quoin_text *out) {
    quoin_text_format(out, "bundle: %s of %u, in registers of %u",
                      simd->bundle.kind == QUOIN_BUNDLE_ROW ? "row" : "linear run",
                      simd->bundle.width, simd->register_lanes);
    if (simd->bundle.swaps_axes)
        quoin_text_add(out, ", along y");
    if (simd->bundles_per_group)
        quoin_text_format(out, ", %u in a group", simd->bundles_per_group);
    quoin_text_add(out, "\n");
}

void quoin_ir_print_program(const quoin_ir_program *program, quoin_text *out) {
    if (program->simd.bundle.width)
        print_simd_layout(&program->simd, out);
    for (size_t i = 0; i < program->roots.count; i++)
        declare_root(program->roots.items[i], out);
    for (size_t i = 0; i < program->functions.count; i++)
        print_function(program->functions.items[i], out);
    if (program->prologue) {
        quoin_text_add(out, "prologue ");
        print_function(program->prologue, out);
    }
    print_function(program->entry, out);
    if (program->coarsened) {
        quoin_text_add(out, "coarsened ");
        print_function(program->coarsened, out);
    }
}

typedef struct collector {
    quoin_arena *arena;
    QUOIN_LIST(const quoin_ir_function *) functions;
    QUOIN_LIST(const quoin_ir_root *) roots;
} collector;

static void add_function(collector *c, const quoin_ir_function *function) {
    for (size_t i = 0; i < c->functions.count; i++)
        if (c->functions.items[i] == function)
            return;
    QUOIN_PUSH(c->arena, c->functions, function);
}

static void add_root(collector *c, const quoin_ir_root *root) {
    for (size_t i = 0; i < c->roots.count; i++)
        if (c->roots.items[i] == root)
            return;
    QUOIN_PUSH(c->arena, c->roots, root);
}

static void collect(void *state, quoin_ir_node *node) {
    if (node->callee)
        add_function(state, node->callee);
    if (node->root)
        add_root(state, node->root);
}

void quoin_ir_print_functions(quoin_arena *arena, quoin_ir_function *const *functions, size_t count,
                              quoin_text *out) {
    collector c = {.arena = arena};
    for (size_t i = 0; i < count; i++)
        add_function(&c, functions[i]);
    for (size_t i = 0; i < c.functions.count; i++)
        quoin_ir_walk(&c.functions.items[i]->body, collect, &c);
    for (size_t i = 0; i < c.roots.count; i++)
        declare_root(c.roots.items[i], out);
    for (size_t i = 0; i < c.functions.count; i++) {
        const quoin_ir_function *function = c.functions.items[i];
        if (i > 0)
            quoin_text_add(out, function->stage == QUOIN_STAGE_SOURCE ? "source " : "outlined ");
        print_function(function, out);
    }
}
