/* volatile.c: chooses the roots whose accesses must be volatile to stay in order.
 *
 * Metal's compiler assumes that buffers do not overlap, nor accesses of different widths. Arguments
 * that are one and the same range share a pointer, and then count as one root. Any others that
 * overlap are volatile, and so is written memory that moves in several widths.
 */
#include "base/abi/metal.h"
#include "compiler/emit/msl/msl.h"
#include "compiler/ir/transform.h"

static bool overlaps(const quoin_gpu_writer *writer, const quoin_ir_root *root) {
    return root->kind == QUOIN_ROOT_BUFFER &&
           quoin_abi_may_overlap(&writer->program->manifest->variant, (uint32_t)root->parameter);
}

const quoin_ir_root *quoin_msl_pointer_owner(const quoin_gpu_writer *writer,
                                             const quoin_ir_root *root) {
    if (!overlaps(writer, root) || !quoin_gpu_variant_is(writer, QUOIN_VARIANT_ONE_RANGE))
        return root;
    for (size_t i = 0; i < writer->program->roots.count; i++) {
        const quoin_ir_root *other = writer->program->roots.items[i];
        if (overlaps(writer, other) && other->role & QUOIN_ABI_WRITTEN)
            return other;
    }
    return root;
}

/* The root that stands for all that may be the same memory. */
static uint32_t memory_index(const quoin_gpu_writer *writer, const quoin_ir_root *root) {
    return quoin_ir_family_of(quoin_msl_pointer_owner(writer, root))->index;
}

typedef struct survey {
    const quoin_gpu_writer *writer;
    /* By memory_index: the sizes of the scalar pieces that move, or-ed, and
     * the same for the elements. They can differ: a short2 moves as a uint. */
    uint32_t *pieces, *elements;
    uint64_t fences; /* QUOIN_IR_FENCE_* */
} survey;

static void survey_node(void *state, quoin_ir_node *node) {
    survey *s = state;
    if (node->op == QUOIN_OP_FENCE)
        s->fences |= node->immediate;
    if (!quoin_ir_is_access(node) || quoin_ir_is(node, QUOIN_CLASS_TILE))
        return;
    uint32_t owner = memory_index(s->writer, node->root);
    s->elements[owner] |= node->access.element_size;
    if (node->op == QUOIN_OP_LOAD || node->op == QUOIN_OP_STORE)
        s->pieces[owner] |= quoin_gpu_scalar_pieces(node);
    else if (quoin_ir_is(node, QUOIN_CLASS_REFERENCE))
        s->pieces[owner] |= node->access.element_size;
}

static bool has_several(uint32_t sizes) {
    sizes &= ~1U; /* a byte may overlap anything */
    return sizes & (sizes - 1);
}

/* Older versions have no fence, and a fence alone does not make writes visible beyond the
 * threadgroup. */
static bool fence_needs_volatile(const quoin_gpu_writer *writer, const quoin_ir_root *root,
                                 uint64_t fences) {
    if (root->kind == QUOIN_ROOT_BUFFER)
        return fences & QUOIN_IR_FENCE_GLOBAL;
    return root->space == QUOIN_SPACE_LOCAL && fences & QUOIN_IR_FENCE_LOCAL &&
           writer->program->target.version < QUOIN_MSL_WITH_FENCE;
}

void quoin_msl_choose_volatile(quoin_gpu_writer *writer) {
    quoin_arena *arena = &writer->context->arena;
    const quoin_ir_program *program = writer->program;
    size_t count = program->roots.count;
    survey s = {.writer = writer,
                .pieces = QUOIN_NEW_ARRAY(arena, uint32_t, count),
                .elements = QUOIN_NEW_ARRAY(arena, uint32_t, count)};
    quoin_ir_walk(&program->entry->body, survey_node, &s);
    for (size_t i = 0; i < program->functions.count; i++)
        quoin_ir_walk(&program->functions.items[i]->body, survey_node, &s);

    for (size_t i = 0; i < count; i++) {
        const quoin_ir_root *root = program->roots.items[i];
        bool is_mixed = has_several(s.elements[i]) || has_several(s.pieces[i]);
        writer->roots[i].is_volatile =
            (root->role & QUOIN_ABI_WRITTEN &&
             (is_mixed || fence_needs_volatile(writer, root, s.fences))) ||
            (overlaps(writer, root) && !quoin_gpu_variant_is(writer, QUOIN_VARIANT_ONE_RANGE));
    }
    quoin_msl_guard_loops(writer);
    for (size_t i = 0; i < count; i++)
        writer->roots[i].is_volatile =
            writer->roots[memory_index(writer, program->roots.items[i])].is_volatile;
}
