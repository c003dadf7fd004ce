/* procedure.c: procedures, and the calls to them.
 *
 * A procedure runs the caller's whole bundle, so that lent roots keep their layout. A parameter has
 * the shape that all calls agree on. Results are always varying, and go to an array of pieces.
 *
 * A view root<n> comes with size<n>, and with name<n>, which is added to its sites to name the root
 * that was lent.
 */
#include "compiler/emit/simd/simd.h"
#include "compiler/ir/transform.h"

/* ---- Shapes ---- */

static void join_arguments(void *state, quoin_ir_node *node) {
    quoin_simd *e = state;
    for (uint32_t i = 0; quoin_ir_calls_procedure(node) && i < node->operand_count; i++) {
        quoin_shape given = quoin_shape_of(e->shapes, node->operands[i]);
        quoin_shape *held = &e->parameters[node->callee->index][i];
        if (held->kind == QUOIN_SHAPE_UNKNOWN)
            *held = given;
        else if (held->kind != given.kind || held->stride != given.stride)
            *held = (quoin_shape){.kind = QUOIN_SHAPE_VARYING};
        held->low_zeros = QUOIN_MIN(held->low_zeros, given.low_zeros);
    }
}

void quoin_simd_find_parameter_shapes(quoin_simd *e) {
    const quoin_ir_program *program = e->program;
    quoin_arena *arena = &e->context->arena;
    size_t count = program->functions.count;
    e->parameters = QUOIN_NEW_ARRAY(arena, quoin_shape *, count + 1);
    bool has_procedure = false;
    for (size_t i = 0; i < count; i++) {
        const quoin_ir_function *function = program->functions.items[i];
        if (!function->is_pure)
            e->parameters[i] = QUOIN_NEW_ARRAY(arena, quoin_shape, function->parameter_count + 1);
        has_procedure |= !function->is_pure;
    }
    for (size_t i = count + 1; has_procedure && i-- > 0;) {
        const quoin_ir_function *caller = i < count ? program->functions.items[i] : program->entry;
        if (caller->is_pure)
            continue;
        e->shapes =
            quoin_shapes_find_given(e->context, caller, program->simd.bundle, e->parameters[i]);
        quoin_ir_walk(&caller->body, join_arguments, e);
    }
}

static bool is_scalar(const quoin_simd *e, const quoin_ir_function *procedure, uint32_t parameter) {
    return e->parameters[procedure->index][parameter].kind != QUOIN_SHAPE_VARYING;
}

/* ---- The callee ---- */

void quoin_simd_open_procedure(quoin_simd *e, const quoin_ir_function *procedure, quoin_text *out) {
    quoin_text_format(
        out,
        "\nOUTLINE void function%u(u32 lanes, const char *arguments, const u32 *stop, "
        "char *scratch, VI *results, const PLACE *from, u32 position",
        procedure->index);
    for (uint32_t i = 0; i < procedure->shared_count; i++) {
        uint32_t index = procedure->shared[i]->index;
        quoin_text_format(out, ", char *root%u, u64 size%u", index, index);
    }
    for (uint32_t i = 0; i < procedure->view_count; i++) {
        const quoin_ir_root *view = procedure->views[i];
        if (view)
            quoin_text_format(out, ", char *root%u, u64 size%u, u32 name%u", view->index,
                              view->index, view->index);
    }
    for (uint32_t i = 0; i < procedure->parameter_count; i++) {
        quoin_ir_type type = procedure->parameter_types[i];
        if (is_scalar(e, procedure, i))
            quoin_text_format(out, ", %s a%u", quoin_simd_scalar_type(type), i);
        else
            for (uint32_t k = 0; k < quoin_simd_piece_count(e, type); k++)
                quoin_text_format(out, ", %s a%u_%u", quoin_simd_vector_type(type), i, k);
    }
    quoin_text_add(out, ") {\n");

    /* To grid.c, the procedure runs the first bundle of a group that begins at the caller's. */
    if (e->program->manifest->site_count) {
        LINE("const u64 p = 0;");
        LINE("PLACE place = *from;");
        LINE("place.base += position;");
    }
    e->mask = quoin_simd_mask_from_bits(e, "lanes");
}

void quoin_simd_write_results(quoin_simd *e, const quoin_ir_node *node) {
    for (uint32_t i = 0, at = 0; i < node->operand_count; i++)
        for (uint32_t k = 0; k < quoin_simd_piece_count(e, node->operands[i]->type); k++)
            LINE("results[%u] = (VI)%s;", at++, quoin_simd_piece(e, node->operands[i], k));
}

/* ---- The caller ---- */

static void pass_root(quoin_simd *e, const quoin_ir_root *root, quoin_text *call) {
    if (!root)
        quoin_text_add(call, ", 0, 0, 0");
    else if (root->is_view)
        quoin_text_format(call, ", root%u, size%u, name%u", root->index, root->index, root->index);
    else
        quoin_text_format(call, ", %s, size%u, %uu", quoin_simd_root_address(e, root), root->index,
                          root->name_number * e->program->manifest->site_count);
}

static void define_results(quoin_simd *e, const quoin_ir_node *node) {
    const quoin_ir_function *callee = node->callee;
    for (uint32_t i = 0, at = 0; i < callee->result_count; i++) {
        const char *type = quoin_simd_vector_type(callee->result_types[i]);
        for (uint32_t k = 0; k < quoin_simd_piece_count(e, callee->result_types[i]); k++) {
            const char *value = TEXT("(%s)results%u[%u]", type, node->id, at++);
            if (callee->result_count == 1)
                quoin_simd_define_piece(e, node, k, value);
            else
                LINE("%s w%u_%u_%u = %s;", type, node->id, i, k, value);
        }
    }
}

void quoin_simd_call_procedure(quoin_simd *e, const quoin_ir_node *node) {
    const quoin_ir_function *callee = node->callee;
    uint32_t pieces = 0;
    for (uint32_t i = 0; i < callee->result_count; i++)
        pieces += quoin_simd_piece_count(e, callee->result_types[i]);
    if (pieces)
        LINE("VI results%u[%u];", node->id, pieces);

    quoin_text call = {.arena = &e->context->arena};
    const quoin_ir_node any_site = {.site = e->program->manifest->site_count};
    quoin_text_format(&call, "%s, arguments, stop, scratch, %s, %s",
                      quoin_simd_mask_bits(e, e->mask), pieces ? TEXT("results%u", node->id) : "0",
                      quoin_simd_place(e, &any_site, "0"));
    for (uint32_t i = 0; i < callee->shared_count; i++) {
        uint32_t index = callee->shared[i]->index;
        quoin_text_format(&call, ", root%u, size%u", index, index);
    }
    for (uint32_t i = 0; i < callee->view_count; i++)
        if (callee->views[i])
            pass_root(e, node->loans[i].root, &call);
    for (uint32_t i = 0; i < node->operand_count; i++) {
        const quoin_ir_node *argument = node->operands[i];
        if (is_scalar(e, callee, i)) {
            quoin_text_format(&call, ", %s", quoin_simd_scalar(e, argument));
            continue;
        }
        for (uint32_t k = 0; k < quoin_simd_piece_count(e, argument->type); k++, pieces++)
            quoin_text_format(&call, ", %s", quoin_simd_piece(e, argument, k));
    }
    LINE("function%u(%s);", callee->index, call.data);
    e->stack_bytes += (uint64_t)pieces * e->lanes * 4;
    define_results(e, node);
}
