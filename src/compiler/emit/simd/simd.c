/* simd.c: the translation unit: prelude, tables, functions, and the entry with its roots. */
#include "compiler/emit/simd/simd.h"

#include <stddef.h>
#include <string.h>

#include "base/abi/cpu.h"
#include "compiler/emit/emit.h"
#include "compiler/ir/transform.h"

enum { MAX_DEFERRAL = 8, MAX_ELEMENT_BYTES = 8 };

/* What the whole program needs. */
typedef struct needs {
    bool tiles;
    uint32_t access_lanes; /* of the function's widest access */
} needs;

uint64_t quoin_simd_reserve(quoin_simd *e, uint64_t bytes, uint64_t alignment) {
    uint64_t offset = (e->scratch_bytes + alignment - 1) / alignment * alignment;
    e->scratch_bytes = offset + bytes;
    return offset;
}

/* Finds offsets of the form ext(index) * constant + uniform. An access uses their 32-bit index
 * directly, and so avoids 64-bit lanes. Returns the node's depth in such an expression, or 0. */
static uint8_t deferral_of(const quoin_simd *e, const quoin_ir_node *node) {
    if (node->type != QUOIN_IR_I64 || quoin_simd_kind(e, node) != QUOIN_SHAPE_VARYING)
        return 0;
    if (quoin_ir_is_extension(node))
        return 1;
    bool scales = node->op == QUOIN_OP_MUL || node->op == QUOIN_OP_SHL;
    if (!scales && node->op != QUOIN_OP_ADD && node->op != QUOIN_OP_SUB)
        return 0;
    bool is_swapped = quoin_simd_is_uniform(e, node->operands[0]);
    const quoin_ir_node *inner = node->operands[is_swapped], *term = node->operands[!is_swapped];
    if ((is_swapped && !quoin_ir_has(node, QUOIN_IR_COMMUTES)) ||
        !(scales ? quoin_ir_is_const(term) : quoin_simd_is_uniform(e, term)))
        return 0;
    uint8_t depth = e->nodes[inner->id].deferral;
    return depth && depth < MAX_DEFERRAL ? depth + 1 : 0;
}

static void note_granule(void *state, quoin_ir_node *node) {
    if (!quoin_ir_is_access(node))
        return;
    quoin_simd_root *root = &((quoin_simd *)state)->roots[quoin_ir_family_of(node->root)->index];
    root->granule = QUOIN_MAX(root->granule, node->access.element_size);
}

static void find_granules(quoin_simd *e) {
    const quoin_ir_program *program = e->program;
    quoin_ir_walk(&program->entry->body, note_granule, e);
    for (size_t i = 0; i < program->functions.count; i++)
        quoin_ir_walk(&program->functions.items[i]->body, note_granule, e);
    for (size_t i = 0; i < program->roots.count; i++)
        e->roots[i] = e->roots[quoin_ir_family_of(program->roots.items[i])->index];
}

void quoin_simd_plan_node(quoin_simd *e, const quoin_ir_node *node) {
    e->nodes[node->id].deferral = deferral_of(e, node);
    quoin_simd_find_prediction(e, node);
    if (node->op == QUOIN_OP_LOAD || node->op == QUOIN_OP_STORE)
        quoin_simd_plan_access(e, node);
}

static void survey(quoin_simd *e, const quoin_ir_block *block, needs *needed) {
    QUOIN_IR_EACH (node, block) {
        quoin_simd_plan_node(e, node);
        for (uint32_t i = 0; i < node->operand_count; i++) {
            needed->tiles |= quoin_ir_is_tile(node->operands[i]->type);
            if (!quoin_ir_is_const(node->operands[i]))
                e->nodes[node->operands[i]->id].use_count++;
        }
        needed->tiles |= quoin_ir_is_tile(node->type);
        needed->access_lanes = QUOIN_MAX(needed->access_lanes, node->access.lanes);
        survey(e, &node->body, needed);
        survey(e, &node->otherwise, needed);
    }
}

static void begin_function(quoin_simd *e, const quoin_ir_function *function, needs *needed) {
    quoin_arena *arena = &e->context->arena;
    e->function = function;
    e->shapes =
        quoin_shapes_find_given(e->context, function, e->bundle, e->parameters[function->index]);
    e->nodes = QUOIN_NEW_ARRAY(arena, quoin_simd_node, function->node_count + 1);
    e->head = e->body = (quoin_text){.arena = arena};
    memset(e->constants, 0, sizeof e->constants);
    e->depth = 1;
    needed->access_lanes = 1;
    survey(e, &function->body, needed);
    quoin_simd_plan_polls(e, function);
    uint32_t bounce_bytes = needed->access_lanes * e->bundle.width * MAX_ELEMENT_BYTES;
    e->stack_bytes += bounce_bytes;
    quoin_text_format(&e->head, "  char bounce[%u] __attribute__((aligned(%u)));\n", bounce_bytes,
                      e->lanes * 4);
    OPEN("{");
}

static void end_function(quoin_simd *e, quoin_text *out) {
    CLOSE();
    QUOIN_ASSERT(!e->scope);
    quoin_text_append(out, e->head.data, e->head.size);
    quoin_text_append(out, e->body.data, e->body.size);
    quoin_text_add(out, "}\n");
}

static void write_function(quoin_simd *e, const quoin_ir_function *function, needs *needed,
                           quoin_text *out) {
    quoin_ir_type result = function->result_types[0];
    const char *type = quoin_simd_is_wide(result) ? "PAIR" : quoin_simd_vector_type(result);
    e->bundle = (quoin_bundle){.kind = QUOIN_BUNDLE_LINEAR, .width = e->lanes};
    begin_function(e, function, needed);
    e->abandon = TEXT("return (%s){0}", type);
    quoin_text_format(out, "\nOUTLINE %s function%u(M lanes%s", type, function->index,
                      e->functions[function->index].polls ? ", const u32 *stop" : "");
    for (uint32_t i = 0; i < function->parameter_count; i++)
        for (uint32_t k = 0; k < quoin_simd_piece_count(e, function->parameter_types[i]); k++)
            quoin_text_format(out, ", %s a%u_%u",
                              quoin_simd_vector_type(function->parameter_types[i]), i, k);
    quoin_text_add(out, ") {\n");
    e->mask = quoin_simd_mask_from_bits(e, "BITS(lanes)");
    LINE("M m%u_0 = lanes;", e->mask->id);
    e->mask->pieces_scope = e->scope;
    OPEN("if (m%u) {", e->mask->id);
    quoin_simd_write_nodes(e, function->body.first, NULL);
    CLOSE();
    LINE("%s;", e->abandon);
    end_function(e, out);
}

static void write_table(const quoin_ir_root *root, quoin_text *out) {
    quoin_text_format(out, "\nstatic const u8 table%u[%" PRIu64 "] ALIGNED =\n\"", root->index,
                      root->size + 1);
    for (uint64_t i = 0; i < root->size; i++) {
        uint8_t byte = root->bytes ? root->bytes[i] : 0;
        char escape[] = {'\\', (char)('0' + byte / 64), (char)('0' + byte / 8 % 8),
                         (char)('0' + byte % 8)};
        quoin_text_append(out, escape, sizeof escape);
        if (i % 24 == 23)
            quoin_text_add(out, "\"\n\"");
    }
    quoin_text_format(out, "\";\n#define root%u ((char *)table%u)\n#define size%u %" PRIu64 "ull\n",
                      root->index, root->index, root->index, root->size);
}

uint64_t quoin_simd_private_bytes(const quoin_simd *e, const quoin_ir_root *root) {
    return (root->size + 7) / 8 * 8 * e->program->simd.bundle.width;
}

const char *quoin_simd_root_address(quoin_simd *e, const quoin_ir_root *root) {
    if (root->kind == QUOIN_ROOT_PRIVATE && e->has_phases)
        return TEXT("(root%u + p * %" PRIu64 "ull)", root->index,
                    quoin_simd_private_bytes(e, root));
    return TEXT("root%u", root->index);
}

static void place_root(quoin_simd *e, const quoin_ir_root *root) {
    const quoin_simd_layout *layout = &e->program->simd;
    uint64_t bytes = root->size;
    if (root->kind == QUOIN_ROOT_PRIVATE)
        bytes = quoin_simd_private_bytes(e, root) *
                (layout->has_barriers ? layout->bundles_per_group : 1);
    if (root->panel_count)
        bytes = e->roots[root->index].panel_bytes * root->panel_count;
    if ((root->kind == QUOIN_ROOT_PRIVATE && !root->is_view) || root->kind == QUOIN_ROOT_LOCAL)
        e->roots[root->index].offset = quoin_simd_reserve(e, bytes, QUOIN_ABI_LOCAL_ALIGNMENT);
}

static const char *argument_word(quoin_simd *e, size_t offset) {
    return TEXT("*(const u64 *)(arguments + %zu)", offset);
}

static void declare_root(quoin_simd *e, const quoin_ir_root *root) {
    const quoin_manifest *manifest = e->program->manifest;
    const char *address, *size = TEXT("%" PRIu64, root->size);
    switch (root->kind) {
    case QUOIN_ROOT_TABLE: return;
    case QUOIN_ROOT_BUFFER:
    case QUOIN_ROOT_LOCAL_ARGUMENT: {
        size_t span = manifest->parameters[root->parameter].offset;
        address = argument_word(e, span + offsetof(quoin_abi_span, address));
        size = argument_word(e, span + offsetof(quoin_abi_span, size));
        if (root->kind == QUOIN_ROOT_LOCAL_ARGUMENT)
            address = TEXT("scratch + %" PRIu64 " + %s", manifest->scratch_bytes, address);
        break;
    }
    case QUOIN_ROOT_ARGUMENTS:
        address = "arguments";
        size = TEXT("%u", manifest->argument_bytes);
        break;
    case QUOIN_ROOT_PRINT:
        address = argument_word(e, offsetof(quoin_abi_header, print));
        size = TEXT("root%u ? %zu + 8ull * *(const u32 *)(root%u + %zu) : 0", root->index,
                    sizeof(quoin_abi_print), root->index, offsetof(quoin_abi_print, capacity));
        break;
    default: address = TEXT("scratch + %" PRIu64, e->roots[root->index].offset); break;
    }
    quoin_text_format(&e->head, "  char *const root%u = (char *)(%s);\n  const u64 size%u = %s;\n",
                      root->index, address, root->index, size);
}

static void declare_allocation(void *state, quoin_ir_node *node) {
    if (node->op == QUOIN_OP_ALLOCATE && node->root->role)
        declare_root(state, node->root);
}

static void write_procedure(quoin_simd *e, const quoin_ir_function *function, needs *needed,
                            quoin_text *out) {
    const quoin_ir_program *program = e->program;
    e->bundle = program->simd.bundle;
    e->bundle_count = 1;
    begin_function(e, function, needed);
    e->abandon = "return";
    quoin_simd_open_procedure(e, function, out);
    quoin_simd_write_nodes(e, function->body.first, NULL);
    quoin_ir_walk(&function->body, declare_allocation, e);
    for (size_t i = 0; i < program->roots.count; i++)
        if (program->roots.items[i]->kind == QUOIN_ROOT_ARGUMENTS)
            declare_root(e, program->roots.items[i]);
    end_function(e, out);
}

static void write_entry(quoin_simd *e, needs *needed, quoin_text *out) {
    const quoin_ir_program *program = e->program;
    e->bundle = program->simd.bundle;
    e->bundle_count = program->simd.bundles_per_group;
    e->has_phases = program->simd.has_barriers;
    begin_function(e, program->entry, needed);
    e->abandon = "return";
    quoin_simd_write_grid(e);
    program->manifest->scratch_bytes = quoin_simd_reserve(e, 0, QUOIN_ABI_LOCAL_ALIGNMENT);
    for (size_t i = 0; i < program->roots.count; i++)
        if (!program->roots.items[i]->is_view)
            declare_root(e, program->roots.items[i]);
    quoin_text_format(
        out,
        "\nconst u64 " QUOIN_ABI_CPU_STACK " = %" PRIu64 ";\n\nvoid " QUOIN_ABI_ENTRY
        "(const char *restrict arguments, u64 first, u64 end, char *restrict scratch) {\n"
        "  const u32 *const stop = RECORD(arguments) ? RECORD(arguments) : (const u32 *)zeros;\n",
        e->stack_bytes);
    end_function(e, out);
}

static void add_prelude(const char *name, quoin_text *out) {
    for (const quoin_embedded_file *file = quoin_prelude_files; file->name; file++)
        if (strcmp(file->name, name) == 0)
            quoin_text_append(out, file->text, file->size);
}

void quoin_emit_simd(quoin_context *context, const quoin_ir_program *program, quoin_text *out) {
    QUOIN_ASSERT(program->entry->stage >= QUOIN_STAGE_TARGET && program->simd.bundle.width);
    quoin_simd e = {.context = context, .program = program, .helpers = {.arena = &context->arena}};
    e.roots = QUOIN_NEW_ARRAY(&context->arena, quoin_simd_root, program->roots.count + 1);
    e.functions = QUOIN_NEW_ARRAY(&context->arena, quoin_simd_function, program->functions.count);
    e.lanes = program->simd.register_lanes;
    quoin_text code = {.arena = &context->arena};
    for (size_t i = 0; i < program->roots.count; i++)
        if (program->roots.items[i]->kind == QUOIN_ROOT_TABLE)
            write_table(program->roots.items[i], &code);

    needs needed = {0};
    find_granules(&e);
    quoin_simd_plan_products(&e);
    for (size_t i = 0; i < program->roots.count; i++)
        place_root(&e, program->roots.items[i]);
    quoin_simd_find_parameter_shapes(&e);
    for (size_t i = 0; i < program->functions.count; i++) {
        const quoin_ir_function *function = program->functions.items[i];
        (function->is_pure ? write_function : write_procedure)(&e, function, &needed, &code);
    }
    write_entry(&e, &needed, &code);

    quoin_text_format(out,
                      "#define L %u\n#define HEADER_FAULT %zu\n#define FAULT_OFFSET %zu\n"
                      "#define FAULT_ITEM %zu\n",
                      e.lanes, offsetof(quoin_abi_header, fault), offsetof(quoin_abi_fault, offset),
                      offsetof(quoin_abi_fault, item));
    quoin_simd_define_grid(&e, out);
    add_prelude("simd.prelude", out);
    bool has_products = program->manifest->flags & QUOIN_MANIFEST_PRODUCTS;
    if (needed.tiles || has_products)
        add_prelude("simd_elements.prelude", out);
    if (needed.tiles)
        add_prelude("simd_tile.prelude", out);
    if (has_products) {
        quoin_simd_define_products(&e, out);
        add_prelude("simd_matrices.prelude", out);
        add_prelude("simd_products.prelude", out);
    }
    quoin_text_add(out, quoin_text_string(&e.helpers));
    quoin_text_append(out, code.data, code.size);
}
