/* inputs.c: the symbols and terms for what a launch knows: its grid, scalars and buffers. */
#include <string.h>

#include "base/abi/image.h"
#include "compiler/ir/transform.h"
#include "compiler/passes/interval.h"
#include "compiler/proof/analysis.h"

typedef quoin_ir_interval interval;

static quoin_term input(quoin_analysis *an, quoin_proof_input what, interval enclosure,
                        int64_t sample) {
    return quoin_term_input(&an->terms, what, enclosure, (int64_t[]){sample, sample, sample});
}

static interval range_of_bytes(uint32_t size) {
    if (size < sizeof(int32_t))
        return (interval){0, (INT64_C(1) << 8 * size) - 1, 0};
    return quoin_ir_full_interval(size == sizeof(int32_t) ? QUOIN_IR_I32 : QUOIN_IR_I64);
}

/* The samples make all such numbers small, all larger, and each smaller than the one before. */
static quoin_term number(quoin_analysis *an, quoin_proof_input what) {
    int64_t most = range_of_bytes(what.size).max;
    int64_t falling = INT64_C(1) << (12 - QUOIN_MIN(what.parameter, 12U));
    int64_t samples[] = {4, QUOIN_MIN(most, 256), QUOIN_MIN(most, falling)};
    return quoin_term_input(&an->terms, what, range_of_bytes(what.size), samples);
}

/* ---- Buffers ---- */

quoin_term quoin_size_of_root(quoin_analysis *an, const quoin_ir_root *root) {
    if (root->parameter < 0)
        return quoin_term_constant(&an->terms, (int64_t)root->size);
    quoin_proof_input what = {QUOIN_INPUT_SIZE, sizeof(int64_t), (uint32_t)root->parameter, 0};
    return input(an, what, (interval){0, INT64_MAX, 0}, 1 << 20);
}

quoin_term quoin_address_of_buffer(quoin_analysis *an, uint32_t parameter) {
    quoin_proof_input what = {QUOIN_INPUT_ALIGNMENT, sizeof(int64_t), parameter, 0};
    return quoin_term_binary(&an->terms, QUOIN_STEP_ADDRESS,
                             input(an, what, (interval){0, INT64_MAX, 0}, 256), 0);
}

/* ---- The grid ---- */

static bool is_indirect(const quoin_analysis *an) {
    return an->job->manifest->variant.flags & QUOIN_VARIANT_INDIRECT;
}

/* The samples are launches of one group, at the origin. */
static quoin_term header_field(quoin_analysis *an, size_t offset, uint32_t size) {
    const quoin_variant *variant = &an->job->manifest->variant;
    bool is_items = offset < offsetof(quoin_abi_header, origin);
    bool is_origin = !is_items && offset < offsetof(quoin_abi_header, groups);
    interval enclosure = range_of_bytes(size);
    if (!(variant->flags & (QUOIN_VARIANT_LARGE | QUOIN_VARIANT_INDIRECT))) {
        enclosure = (interval){0, INT32_MAX, 0};
        size = sizeof(int32_t);
    }
    int64_t sample = is_items ? variant->group_size[offset / sizeof(uint64_t)] : !is_origin;
    return input(an, (quoin_proof_input){QUOIN_INPUT_HEADER, (uint16_t)size, 0, (uint32_t)offset},
                 enclosure, sample);
}

static quoin_term group_count(quoin_analysis *an, size_t axis) {
    return header_field(an, offsetof(quoin_abi_header, groups) + axis * sizeof(uint32_t),
                        sizeof(uint32_t));
}

static quoin_term indices(quoin_analysis *an, quoin_term count) {
    return quoin_term_binary(&an->terms, QUOIN_STEP_INDEX, count, 0);
}

typedef struct id_uses {
    const quoin_ir_node *global[3], *group[3];
    bool has_local[3];
} id_uses;

static void find_id(void *state, quoin_ir_node *node) {
    id_uses *uses = state;
    if (node->op == QUOIN_OP_GLOBAL_ID)
        uses->global[node->immediate] = node;
    else if (node->op == QUOIN_OP_GROUP_ID)
        uses->group[node->immediate] = node;
    else if (node->op == QUOIN_OP_LOCAL_ID)
        uses->has_local[node->immediate] = true;
}

/* A global id is a form only where the kernel also uses its parts, since that takes more steps. */
static void declare_axis(quoin_analysis *an, const id_uses *uses, size_t axis) {
    int64_t size = an->job->manifest->variant.group_size[axis];
    const quoin_ir_node *global = uses->global[axis], *group = uses->group[axis];
    an->local_ids[axis] =
        quoin_symbol_leaf(an, QUOIN_IR_I32, indices(an, quoin_term_constant(&an->terms, size)));
    if (is_indirect(an)) {
        an->group_ids[axis] = group ? quoin_symbol_unknown(an, group, group->interval) : NULL;
        an->global_ids[axis] = global ? quoin_symbol_unknown(an, global, global->interval) : NULL;
        return;
    }
    an->group_ids[axis] = quoin_symbol_leaf(an, QUOIN_IR_I32, indices(an, group_count(an, axis)));
    quoin_term items = indices(
        an, header_field(an, offsetof(quoin_abi_header, items) + axis * sizeof(uint64_t), 8));
    quoin_ir_type type = global ? global->type : QUOIN_IR_I64;
    if (!group && !uses->has_local[axis]) {
        an->global_ids[axis] = quoin_symbol_leaf(an, type, items);
        return;
    }
    quoin_form form = {.constant = quoin_term_constant(&an->terms, 0),
                       .count = 2,
                       .parts = {{an->group_ids[axis], {size, 0}}, {an->local_ids[axis], {1, 0}}}};
    an->global_ids[axis] = quoin_symbol_linear(an, type, &form);
    QUOIN_PUSH(an->arena, an->facts, (quoin_fact){an->global_ids[axis]->form, items, an->context});
}

void quoin_declare_ids(quoin_analysis *an, const quoin_ir_function *entry) {
    id_uses uses = {0};
    quoin_ir_walk(&entry->body, find_id, &uses);
    for (size_t axis = 0; axis < 3; axis++)
        declare_axis(an, &uses, axis);
}

/* ---- The argument block ---- */

static bool lies_in(uint64_t offset, uint32_t size, uint64_t begin, uint64_t extent) {
    return offset >= begin && offset - begin <= extent && size <= extent - (offset - begin);
}

static quoin_symbol *read_parameter(quoin_analysis *an, quoin_ir_type type, uint32_t index,
                                    uint64_t offset, uint16_t size) {
    const quoin_abi_parameter *p = &an->job->manifest->parameters[index];
    quoin_proof_input what = {p->size > sizeof(int64_t) ? QUOIN_INPUT_RECORD : QUOIN_INPUT_SCALAR,
                              size, index, (uint32_t)(offset - p->offset)};
    if (p->kind == QUOIN_ABI_VALUE)
        return lies_in(offset, size, p->offset, p->size)
                   ? quoin_symbol_uniform(an, type, number(an, what))
                   : NULL;
    uint64_t image = p->offset + sizeof(quoin_abi_span);
    if (p->image && lies_in(offset, size, image, sizeof(quoin_abi_image))) {
        what.kind = QUOIN_INPUT_IMAGE;
        what.offset = (uint32_t)(offset - image);
        return quoin_symbol_uniform(an, type, number(an, what));
    }
    if (p->layout_offset && lies_in(offset, size, p->layout_offset, sizeof(quoin_abi_layout))) {
        what.kind = QUOIN_INPUT_LAYOUT;
        what.offset = (uint32_t)(offset - p->layout_offset);
        return quoin_symbol_uniform(an, type, number(an, what));
    }
    if (p->kind == QUOIN_ABI_LOCAL || offset != p->offset || size != sizeof(uint64_t))
        return NULL;
    quoin_symbol *address = quoin_symbol_leaf(an, type, quoin_address_of_buffer(an, index));
    address->level = 0;
    address->is_wild = true;
    return address;
}

static quoin_symbol *read_argument(quoin_analysis *an, const quoin_ir_node *load, uint64_t lane) {
    if (load->root->kind != QUOIN_ROOT_ARGUMENTS || !quoin_ir_is_const(load->operands[0]))
        return NULL;
    uint16_t size = load->access.element_size;
    uint64_t offset = load->operands[0]->immediate + lane * size;
    if (lies_in(offset, size, 0, offsetof(quoin_abi_header, fault)))
        return quoin_symbol_uniform(an, load->type, header_field(an, offset, size));
    quoin_symbol *symbol = NULL;
    for (uint32_t i = 0; !symbol && i < an->job->manifest->parameter_count; i++)
        symbol = read_parameter(an, load->type, i, offset, size);
    return symbol;
}

/* ---- Tables ---- */

/* Any element of a small table, or the 0 of a load that fails its check. Under containment a
 * misaligned load succeeds, so an element may begin wherever the offset allows. */
static quoin_symbol *read_table(quoin_analysis *an, const quoin_ir_node *load,
                                const quoin_ir_node *value) {
    enum { MAX_BYTES = 1024 };
    const quoin_ir_root *table = load->root;
    if (!table->bytes || table->size > MAX_BYTES)
        return NULL;
    uint32_t size = load->access.element_size, step = size;
    if (an->job->checks == QUOIN_CHECKS_CONTAIN)
        step = QUOIN_MIN(size, 1U << QUOIN_MIN(load->operands[0]->interval.low_zeros, 3));
    interval all = {0, 0, 0};
    for (uint64_t at = 0; at + size <= table->size; at += step) {
        int64_t element = 0;
        memcpy(&element, table->bytes + at, size);
        element = size == sizeof(int32_t) ? (int32_t)element : element;
        all = quoin_interval_union(all, (interval){element, element, 0});
    }
    return quoin_symbol_unknown(an, value, all);
}

static quoin_symbol *read_memory(quoin_analysis *an, const quoin_ir_node *load,
                                 const quoin_ir_node *value) {
    if (load->op != QUOIN_OP_LOAD)
        return NULL;
    return load->root->kind == QUOIN_ROOT_TABLE
               ? read_table(an, load, value)
               : read_argument(an, load, value == load ? 0 : value->immediate);
}

quoin_symbol *quoin_symbol_of_input(quoin_analysis *an, const quoin_ir_node *node) {
    switch (node->op) {
    case QUOIN_OP_GLOBAL_ID: return an->global_ids[node->immediate];
    case QUOIN_OP_LOCAL_ID: return an->local_ids[node->immediate];
    case QUOIN_OP_GROUP_ID: return an->group_ids[node->immediate];
    case QUOIN_OP_GROUP_COUNT:
        return is_indirect(an)
                   ? NULL
                   : quoin_symbol_uniform(an, node->type, group_count(an, node->immediate));
    case QUOIN_OP_LOAD: return read_memory(an, node, node);
    case QUOIN_OP_EXTRACT: return read_memory(an, node->operands[0], node);
    default: return NULL;
    }
}
