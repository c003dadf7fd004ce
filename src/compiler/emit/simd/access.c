/* access.c: loads, stores and atomics, with their checks.
 *
 * The shape of the offset decides the code: see uniform.c, affine.c and scattered.c.
 *
 * A bundle that fails such a quick check takes an exact slow path in the library, which moves the
 * elements through the bounce buffer. So a quick check may be too strict, but never too lenient.
 *
 * An access that tolerates misalignment needs no such check, since every way of moving elements
 * works at any address. Private memory is the exception: see straddle.c.
 *
 * Root number n is the C pointer root<n>, of size<n> bytes.
 */
#include "compiler/emit/simd/access.h"

static void split_offset(quoin_simd *e, access *a) {
    const quoin_ir_node *node = a->node->operands[0];
    const char *terms = "";
    a->scale = 1;
    a->base_is_constant = true;
    while (!quoin_ir_is_const(node) && e->nodes[node->id].deferral) {
        if (quoin_ir_is_extension(node)) {
            a->is_signed = node->op == QUOIN_OP_SEXT;
            node = node->operands[0];
            break;
        }
        bool is_swapped = quoin_simd_is_uniform(e, node->operands[0]);
        const quoin_ir_node *term = node->operands[!is_swapped];
        uint64_t factor = node->op == QUOIN_OP_SUB ? -a->scale : a->scale;
        if (node->op == QUOIN_OP_MUL) {
            a->scale *= term->immediate;
        } else if (node->op == QUOIN_OP_SHL) {
            a->scale <<= term->immediate & 63;
        } else if (quoin_ir_is_const(term)) {
            a->constant += factor * term->immediate;
        } else {
            terms = TEXT("%s + 0x%" PRIx64 "ull * %s", terms, factor, quoin_simd_scalar(e, term));
            a->base_is_constant = false;
        }
        node = node->operands[is_swapped];
    }
    a->index = node;
    a->is_predicted = !quoin_ir_is_const(node) && e->nodes[node->id].is_predicted;
    a->step = a->is_predicted ? e->nodes[node->id].predicted_stride
                              : quoin_shape_of(e->shapes, node).stride;
    a->base = TEXT("(0x%" PRIx64 "ull%s)", a->constant, terms);
}

static const quoin_ir_node *index_of(const quoin_simd *e, const quoin_ir_node *offset) {
    while (e->nodes[offset->id].deferral && offset->type == QUOIN_IR_I64)
        offset = offset->operands[quoin_simd_is_uniform(e, offset->operands[0])];
    return offset;
}

bool quoin_simd_is_predicted_offset(const quoin_simd *e, const quoin_ir_node *offset) {
    const quoin_ir_node *index = index_of(e, offset);
    return e->nodes[index->id].is_predicted || quoin_simd_kind(e, index) == QUOIN_SHAPE_AFFINE;
}

int64_t quoin_simd_lane_stride(const quoin_simd *e, const quoin_ir_node *offset) {
    if (quoin_simd_is_uniform(e, offset))
        return 0;
    uint64_t scale = 1;
    const quoin_ir_node *index = index_of(e, offset);
    for (const quoin_ir_node *node = offset; node != index;) {
        bool is_swapped = quoin_simd_is_uniform(e, node->operands[0]);
        if (node->op == QUOIN_OP_MUL)
            scale *= node->operands[!is_swapped]->immediate;
        else if (node->op == QUOIN_OP_SHL)
            scale <<= node->operands[1]->immediate & 63;
        node = node->operands[is_swapped];
    }
    const quoin_simd_node *own = &e->nodes[index->id];
    int64_t step = own->is_predicted ? own->predicted_stride : e->shapes[index->id].stride;
    return quoin_simd_is_predicted_offset(e, offset) ? (int64_t)(scale * (uint64_t)step)
                                                     : QUOIN_SIMD_NO_STEP;
}

bool quoin_simd_is_small(const quoin_simd *e, const quoin_ir_root *root) {
    return root->kind == QUOIN_ROOT_BUFFER
               ? !(e->program->manifest->variant.flags & QUOIN_VARIANT_LARGE)
               : root->kind != QUOIN_ROOT_PRINT && root->size < INT32_MAX / 32;
}

bool quoin_simd_is_small_butterfly(const quoin_simd *e, const quoin_ir_node *node) {
    return quoin_simd_is_small(e, node->root) && !quoin_ir_is_misaligned(node) &&
           quoin_simd_is_butterfly(e, node);
}

void quoin_simd_plan_access(quoin_simd *e, const quoin_ir_node *node) {
    if (quoin_ir_is_const(node->operands[0]) || node->root->kind == QUOIN_ROOT_PRIVATE ||
        quoin_simd_is_small_butterfly(e, node))
        return;
    const quoin_ir_node *index = index_of(e, node->operands[0]);
    const quoin_simd_node *own = &e->nodes[index->id];
    if (own->prediction_depth && (own->predicted_stride || node->op == QUOIN_OP_LOAD))
        quoin_simd_rely_on_prediction(e, index);
    else if (node->op == QUOIN_OP_STORE && quoin_simd_kind(e, index) == QUOIN_SHAPE_VARYING)
        e->scatters = true;
}

static access describe_access(quoin_simd *e, const quoin_ir_node *node) {
    QUOIN_ASSERT(node->access.lanes <= MAX_LANES);
    const quoin_ir_root *root = node->root;
    bool tolerates = quoin_ir_tolerates_misalignment(node);
    uint32_t checks = node->access.checks;
    if (tolerates && root->kind != QUOIN_ROOT_PRIVATE)
        checks &= ~(uint32_t)QUOIN_IR_CHECK_ALIGNMENT;
    access a = {
        .node = node,
        .root = quoin_simd_root_address(e, root),
        .size = TEXT("size%u", root->index),
        .element = node->access.element_size,
        .lanes = node->access.lanes,
        .bytes = (uint32_t)node->access.element_size * node->access.lanes,
        .type = node->op == QUOIN_OP_STORE ? node->operands[1]->type : node->type,
        .is_checked = checks && !e->nodes[node->id].is_checked_at_entry,
        .is_store = node->op == QUOIN_OP_STORE,
        .is_loose = checks != node->access.checks || quoin_ir_is_misaligned(node),
        .is_small = quoin_simd_is_small(e, root),
    };
    if (checks & QUOIN_IR_CHECK_ALIGNMENT)
        a.misaligned = (tolerates ? a.element : node->access.alignment) - 1u;
    split_offset(e, &a);
    return a;
}

const char *quoin_simd_position(quoin_simd *e, const access *a, const char *offset,
                                const char *lane, uint32_t i) {
    uint32_t granule = granule_of(e, a);
    if (i)
        offset = TEXT("(%s + %u)", offset, i * a->element);
    if (!is_private(a))
        return offset;
    if (a->element == granule)
        return TEXT("%s * %uu + %s * %uu", offset, e->bundle.width, lane, granule);
    return TEXT("(%s / %uu * %uu + %s) * %uu + %s %% %uu", offset, granule, e->bundle.width, lane,
                granule, offset, granule);
}

const char *quoin_simd_element_address(quoin_simd *e, const access *a, const char *offset,
                                       uint32_t i) {
    return TEXT("(%s + (%s))", a->root, quoin_simd_position(e, a, offset, "(u64)l", i));
}

const char *quoin_simd_element_type(const access *a) {
    static const char *const loose[QUOIN_IR_TYPE_COUNT] = {[QUOIN_IR_I32] = "loose_u32",
                                                           [QUOIN_IR_I64] = "loose_u64",
                                                           [QUOIN_IR_F32] = "loose_f32",
                                                           [QUOIN_IR_F64] = "loose_f64"};
    if (a->is_loose && a->element > 1)
        return a->element == 2 ? "loose_u16" : loose[a->type];
    return a->element == 1 ? "u8" : a->element == 2 ? "u16" : quoin_simd_scalar_type(a->type);
}

const char *quoin_simd_first_offset(quoin_simd *e, const access *a) {
    return quoin_simd_temporary(e, "u64",
                                TEXT("%s + 0x%" PRIx64 "ull * (u64)%s%s", a->base, a->scale,
                                     a->is_signed ? "(i32)" : "", quoin_simd_scalar(e, a->index)));
}

const char *quoin_simd_fits(quoin_simd *e, const access *a, const char *offset, uint64_t bytes) {
    const char *test = TEXT("%s < LIMIT(%s, %" PRIu64 ")", offset, a->size, bytes);
    return a->misaligned
               ? TEXT("%s && !(((u64)%s + %s) & %u)", test, a->root, offset, a->misaligned)
               : test;
}

const char *quoin_simd_site_of(quoin_simd *e, const access *a) {
    const quoin_ir_node *node = a->node;
    return node->root->is_view && node->site ? TEXT("%u + name%u", node->site, node->root->index)
                                             : TEXT("%u", node->site);
}

const char *quoin_simd_site_at(quoin_simd *e, const access *a, const char *offset) {
    const char *site = quoin_simd_site_of(e, a);
    return a->node->site && e->program->is_contained
               ? TEXT("((u64)%s + %s) & %u ? %s : 0", a->root, offset, a->misaligned, site)
               : site;
}

const char *quoin_simd_slow_description(quoin_simd *e, const access *a) {
    const char *name = TEXT("t%u", e->next_id++);
    LINE("%sconst ACCESS %s = {0x%" PRIx64 "ull, 0x%" PRIx64 "ull, %s, %u, %u, %d, %d%s};",
         a->node->root->is_view ? "" : "static ", name, a->scale, (uint64_t)a->step,
         quoin_simd_site_of(e, a), a->bytes, a->misaligned,
         has_narrow_index(a) ? 2 - a->is_signed : 0, a->is_store,
         a->node->site && e->program->is_contained ? ", 1" : "");
    return name;
}

void quoin_simd_write_access(quoin_simd *e, const quoin_ir_node *node) {
    access a = describe_access(e, node);
    if (node->access.is_volatile)
        LINE("__asm__ volatile(\"\" ::: \"memory\");");
    if (node->op != QUOIN_OP_ATOMIC && quoin_simd_is_uniform(e, a.index))
        quoin_simd_write_uniform(e, &a);
    else if (node->op == QUOIN_OP_ATOMIC || is_private(&a))
        quoin_simd_write_scattered(e, &a);
    else if (quoin_simd_write_in_record(e, &a) || quoin_simd_take_shortcut(e, &a))
        return;
    else if (byte_stride(&a) || (a.is_predicted && !a.step && !a.is_store))
        quoin_simd_write_affine(e, &a);
    else
        quoin_simd_write_scattered(e, &a);
    if (a.misaligned && quoin_ir_tolerates_misalignment(node))
        quoin_simd_repeat_if_misaligned(e, &a);
}
