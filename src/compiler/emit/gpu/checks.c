/* checks.c: where an access lies in its root, and whether it may.
 *
 * A check guards only the move itself. A fault is noted in registers, and reported when the
 * work-item ends. So there are no branches, and the vendor's compiler can keep many loads in
 * flight. ends_at_fault has the exception.
 */
#include <inttypes.h>

#include "compiler/emit/gpu/gpu.h"
#include "compiler/ir/offsets.h"

static bool is_tile_access(const quoin_ir_node *node) {
    return quoin_ir_is(node, QUOIN_CLASS_TILE);
}

/* ---- Sizes ---- */

static bool is_parameter(const quoin_ir_root *root) {
    return root->kind == QUOIN_ROOT_BUFFER || root->kind == QUOIN_ROOT_LOCAL_ARGUMENT;
}

void quoin_gpu_root_sizes(quoin_gpu_writer *writer) {
    for (size_t i = 0; i < writer->program->roots.count; i++) {
        const quoin_ir_root *root = writer->program->roots.items[i];
        if (!writer->roots[i].is_checked || !is_parameter(root))
            continue;
        size_t field = quoin_gpu_span(writer, root) + offsetof(quoin_abi_span, size);
        quoin_gpu_line(writer, "ulong n%zu = %s;", i, quoin_gpu_argument(writer, "ulong", field));
    }
}

static const char *root_size(quoin_gpu_writer *writer, const quoin_ir_root *root) {
    if (is_parameter(root) || root->is_view)
        return QUOIN_GPU_FORMAT(writer, "n%u", root->index);
    bool is_block = root->kind == QUOIN_ROOT_ARGUMENTS;
    return QUOIN_GPU_FORMAT(writer, "%" PRIu64 "UL",
                            is_block ? writer->program->manifest->argument_bytes : root->size);
}

/* Whether every offset inside the root is under 2^31. */
static bool is_small(const quoin_gpu_writer *writer, const quoin_ir_root *root) {
    if (root->kind == QUOIN_ROOT_BUFFER)
        return !quoin_gpu_variant_is(writer, QUOIN_VARIANT_LARGE);
    return root->kind != QUOIN_ROOT_PRINT && root->size <= INT32_MAX;
}

/* Whether the root's offsets and checks are to have 32 bits wherever they can. */
static bool is_narrowed(const quoin_gpu_writer *writer, const quoin_ir_root *root) {
    return writer->dialect->narrows_offsets && is_small(writer, root);
}

/* ---- Offsets ---- */

/* An offset as extended * scale + bias. */
typedef struct affine {
    const quoin_ir_node *extended;
    int64_t scale, bias;
} affine;

/* Whether the second operand is a constant in this range. The limits keep the code below from
 * overflowing. */
static bool has_modest_constant(const quoin_ir_node *node, int64_t least, int64_t most) {
    const quoin_ir_node *constant = node->operands[1];
    return quoin_ir_is_const(constant) && quoin_ir_signed(constant) >= least &&
           quoin_ir_signed(constant) <= most;
}

static affine as_affine(const quoin_ir_node *node) {
    enum { MOST = 1 << 28 };
    affine form = {.scale = 1};
    if (node->op == QUOIN_OP_ADD && has_modest_constant(node, -MOST, MOST)) {
        form.bias = quoin_ir_signed(node->operands[1]);
        node = node->operands[0];
    }
    if (node->op == QUOIN_OP_MUL && has_modest_constant(node, 1, MOST)) {
        form.scale = quoin_ir_signed(node->operands[1]);
        node = node->operands[0];
    } else if (node->op == QUOIN_OP_SHL && has_modest_constant(node, 0, 28)) {
        form.scale = INT64_C(1) << node->operands[1]->immediate;
        node = node->operands[0];
    }
    form.extended = node;
    return form;
}

/* An offset as index * scale + rest, where one unsigned 32-bit comparison of the index is an exact
 * bounds check. */
typedef struct narrow_offset {
    const char *index; /* a uint; NULL if there is no such form */
    int64_t scale, rest;
    bool is_signed;
} narrow_offset;

static narrow_offset as_narrow(quoin_gpu_writer *writer, const quoin_ir_node *node) {
    const narrow_offset none = {0};
    if (!is_small(writer, node->root) || (is_tile_access(node) && !is_narrowed(writer, node->root)))
        return none;
    affine form = as_affine(node->operands[0]);
    int64_t min = form.extended->interval.min, max = form.extended->interval.max;
    if (quoin_ir_is_extension(form.extended)) {
        bool is_signed = form.extended->op == QUOIN_OP_SEXT;
        min = QUOIN_MAX(min, is_signed ? INT32_MIN : 0);
        max = QUOIN_MIN(max, is_signed ? INT32_MAX : (int64_t)UINT32_MAX);
    }
    if (min < INT32_MIN || max > (int64_t)UINT32_MAX)
        return none;

    /* Move whole multiples of the scale from the bias into the index, unless an out-of-bounds index
     * could then wrap back into bounds. */
    int64_t steps = form.bias / form.scale - (form.bias % form.scale < 0);
    if (max + steps > (int64_t)UINT32_MAX && min >= 0)
        steps = 0;
    if (max + steps > (int64_t)UINT32_MAX ||
        min + steps + (INT64_C(1) << 32) <= INT32_MAX / form.scale)
        return none;
    const char *index =
        QUOIN_GPU_FORMAT(writer, "(uint)%s", quoin_gpu_value(writer, form.extended));
    if (steps)
        index = QUOIN_GPU_FORMAT(writer, "%s + %" PRIu32 "u", index, (uint32_t)steps);
    return (narrow_offset){index, form.scale, form.bias - steps * form.scale, min + steps < 0};
}

/* For a CONFINE plus small terms, the same sum without the CONFINE. Otherwise NULL. */
static const char *unconfined(quoin_gpu_writer *writer, const quoin_ir_node *node, int depth) {
    if (node->op == QUOIN_OP_CONFINE)
        return quoin_gpu_operand(writer, node, 0);
    if (!depth || (node->op != QUOIN_OP_ADD && node->op != QUOIN_OP_SUB) ||
        !quoin_ir_is_small_term(node->operands[1], QUOIN_IR_OFFSET_LIMIT))
        return NULL;
    const char *rest = unconfined(writer, node->operands[0], depth - 1);
    return rest ? QUOIN_GPU_FORMAT(writer, "%s %c %s", rest, node->op == QUOIN_OP_ADD ? '+' : '-',
                                   quoin_gpu_operand(writer, node, 1))
                : NULL;
}

/* An offset as (index + steps) << shift, for a 64-bit index that the IR confines. Comparing the
 * index instead of the offset is an exact bounds check, so the CONFINE goes unused. */
typedef struct wide_offset {
    const char *index; /* a ulong; NULL if there is no such form */
    int64_t steps;
    int shift;
} wide_offset;

static wide_offset as_wide(quoin_gpu_writer *writer, const quoin_ir_node *node) {
    enum { MAX_TERMS = 8 };
    affine form = as_affine(node->operands[0]);
    if (!(node->access.checks & QUOIN_IR_CHECK_BOUNDS) || is_tile_access(node) ||
        (form.scale & (form.scale - 1)) || form.bias % form.scale)
        return (wide_offset){0};
    return (wide_offset){unconfined(writer, form.extended, MAX_TERMS), form.bias / form.scale,
                         __builtin_ctzll((uint64_t)form.scale)};
}

static const char *wide_index(quoin_gpu_writer *writer, wide_offset wide) {
    return QUOIN_GPU_FORMAT(writer, "%s + %" PRIu64 "UL", wide.index, (uint64_t)wide.steps);
}

/* An access's offset, where it has passed its bounds check. */
static const char *offset_of(quoin_gpu_writer *writer, const quoin_ir_node *node) {
    wide_offset wide = as_wide(writer, node);
    if (!wide.index)
        return quoin_gpu_operand(writer, node, 0);
    return QUOIN_GPU_FORMAT(writer, "(((%s) << %d) + %" PRIu64 "UL)", wide.index, wide.shift,
                            (uint64_t)wide.steps << wide.shift);
}

typedef struct byte_address {
    const char *base, *offset;
    bool is_sum; /* the offset is, and must be computed before it is added */
} byte_address;

static byte_address address_of(quoin_gpu_writer *writer, const quoin_ir_node *node, uint32_t at) {
    const quoin_ir_root *root = node->root;
    const char *base = root->kind == QUOIN_ROOT_ARGUMENTS
                           ? "q_arguments"
                           : QUOIN_GPU_FORMAT(writer, "r%u", root->index);
    if (root->kind == QUOIN_ROOT_PRIVATE || root->kind == QUOIN_ROOT_LOCAL ||
        root->kind == QUOIN_ROOT_TABLE)
        base = QUOIN_GPU_FORMAT(writer, "(%suchar *)%s", writer->dialect->qualifier(root), base);
    const char *offset =
        QUOIN_GPU_FORMAT(writer, "%s%s%s", is_narrowed(writer, root) ? "(uint)" : "",
                         offset_of(writer, node), at ? QUOIN_GPU_FORMAT(writer, " + %u", at) : "");
    if (writer->dialect->sums_offsets && root->kind == QUOIN_ROOT_LOCAL_ARGUMENT)
        return (byte_address){writer->dialect->local_arguments,
                              QUOIN_GPU_FORMAT(writer, "o%u + %s", root->index, offset), true};
    return (byte_address){base, offset, writer->dialect->sums_offsets && at};
}

const char *quoin_gpu_byte_pointer(quoin_gpu_writer *writer, const quoin_ir_node *node,
                                   uint32_t at) {
    byte_address address = address_of(writer, node, at);
    return QUOIN_GPU_FORMAT(writer, address.is_sum ? "%s + (%s)" : "%s + %s", address.base,
                            address.offset);
}

const char *quoin_gpu_base_and_offset(quoin_gpu_writer *writer, const quoin_ir_node *node,
                                      uint32_t at) {
    byte_address address = address_of(writer, node, at);
    return QUOIN_GPU_FORMAT(writer, "%s, %s", address.base, address.offset);
}

/* ---- Checks ---- */

/* The bytes from a tile's first row to its last. */
static const char *tile_reach(quoin_gpu_writer *writer, const quoin_ir_node *node) {
    return QUOIN_GPU_FORMAT(writer, "(ulong)%s * %uUL", quoin_gpu_operand(writer, node, 1),
                            (QUOIN_IR_TILE_SIDE - 1U) * node->access.element_size);
}

/* The bytes that an access covers; for a tile, in one row. */
static int64_t row_bytes(const quoin_ir_node *node) {
    return node->access.element_size *
           (is_tile_access(node) ? QUOIN_IR_TILE_SIDE : node->access.lanes);
}

/* For a small root: how many indices keep an access at index * scale + rest inside it. */
static const char *index_count(quoin_gpu_writer *writer, const quoin_ir_node *node, int64_t scale,
                               int64_t rest) {
    const char *end = QUOIN_GPU_FORMAT(writer, "%" PRId64 "u", rest + row_bytes(node));
    if (is_tile_access(node)) {
        /* The least stride that reaches beyond any small root stands for all that are greater. */
        uint32_t reach = (QUOIN_IR_TILE_SIDE - 1U) * node->access.element_size;
        end =
            QUOIN_GPU_FORMAT(writer, "min(%s, %uu) * %uu + %s", quoin_gpu_operand(writer, node, 1),
                             INT32_MAX / reach + 1, reach, end);
    }
    const char *operands = QUOIN_GPU_FORMAT(writer, "(uint)%s, %s, %" PRId64 "u",
                                            root_size(writer, node->root), end, scale);
    if (!writer->dialect->avoids_division)
        return QUOIN_GPU_FORMAT(writer, "q_count(%s)", operands);
    return quoin_gpu_quotient(writer, QUOIN_IR_I32,
                              QUOIN_GPU_FORMAT(writer, "q_room(%s)", operands), (uint64_t)scale);
}

/* For a small root, and an index or offset that may need 64 bits: its high half must be 0. */
static const char *check_by_halves(quoin_gpu_writer *writer, const quoin_ir_node *node) {
    wide_offset wide = as_wide(writer, node);
    return QUOIN_GPU_FORMAT(
        writer, "q_is_below(%s, %s)",
        wide.index ? wide_index(writer, wide) : quoin_gpu_operand(writer, node, 0),
        index_count(writer, node, wide.index ? INT64_C(1) << wide.shift : 1, 0));
}

static const char *bounds_check(quoin_gpu_writer *writer, const quoin_ir_node *node,
                                narrow_offset narrow) {
    if (narrow.index)
        return QUOIN_GPU_FORMAT(writer, "%s < %s", narrow.index,
                                index_count(writer, node, narrow.scale, narrow.rest));
    if (is_narrowed(writer, node->root))
        return check_by_halves(writer, node);
    const char *size = root_size(writer, node->root);
    int64_t bytes = row_bytes(node);
    const char *extent = QUOIN_GPU_FORMAT(writer, "%" PRId64 "UL", bytes);
    wide_offset wide = as_wide(writer, node);
    if (wide.index && bytes <= INT64_C(1) << wide.shift)
        return QUOIN_GPU_FORMAT(writer, "%s < (%s + %" PRId64 "UL) >> %d", wide_index(writer, wide),
                                size, (INT64_C(1) << wide.shift) - bytes, wide.shift);
    if (wide.index)
        return QUOIN_GPU_FORMAT(writer, "%s < (q_limit(%s, %s) + %uUL) >> %d",
                                wide_index(writer, wide), size, extent, (1U << wide.shift) - 1,
                                wide.shift);
    if (is_tile_access(node))
        extent = QUOIN_GPU_FORMAT(writer, "%s + %s", tile_reach(writer, node), extent);
    return QUOIN_GPU_FORMAT(writer, "%s < q_limit(%s, %s)", quoin_gpu_operand(writer, node, 0),
                            size, extent);
}

static const char *alignment_check(quoin_gpu_writer *writer, const quoin_ir_node *node) {
    const quoin_ir_root *root = node->root;
    uint32_t alignment = QUOIN_MAX(node->access.alignment, node->access.element_size);
    const char *address = QUOIN_GPU_FORMAT(writer, "(uint)%s", offset_of(writer, node));
    if (root->kind == QUOIN_ROOT_BUFFER && root->alignment < alignment)
        address =
            QUOIN_GPU_FORMAT(writer, "(%s + %s)", address,
                             quoin_gpu_argument(writer, "uint", quoin_gpu_span(writer, root)));
    return QUOIN_GPU_FORMAT(writer, "(%s & %uu) == 0u", address, alignment - 1);
}

/* Notes a fault. Where possible it notes the index and its scale, so that the 64-bit offset need
 * not be computed. */
static void write_note(quoin_gpu_writer *writer, const quoin_ir_node *node,
                       const char *out_of_bounds, narrow_offset narrow) {
    if (narrow.index && !is_tile_access(node) && narrow.rest == 0 &&
        (narrow.scale & (narrow.scale - 1)) == 0) {
        quoin_gpu_line(writer, "q_note_index(q_fault, %s, %s, %s, %du, %s);", out_of_bounds,
                       quoin_gpu_site(writer, node), narrow.index,
                       __builtin_ctzll((uint64_t)narrow.scale),
                       narrow.is_signed ? "true" : "false");
        return;
    }
    wide_offset wide = as_wide(writer, node);
    if (wide.index) {
        quoin_gpu_line(writer, "q_note(q_fault, %s, %s | %du << 24, %s);", out_of_bounds,
                       quoin_gpu_site(writer, node), wide.shift, wide_index(writer, wide));
        return;
    }
    /* Report the tile's first row if that is before the root, and else its last row. */
    const char *offset = quoin_gpu_operand(writer, node, 0);
    if (is_tile_access(node))
        offset = QUOIN_GPU_FORMAT(writer, "(long)%s < 0 ? %s : %s + %s", offset, offset, offset,
                                  tile_reach(writer, node));
    quoin_gpu_line(writer, "q_note(q_fault, %s, %s, %s);", out_of_bounds,
                   quoin_gpu_site(writer, node), offset);
}

/* Local memory answers quickly, so there a branch costs less than noting the fault. Nothing but
 * printf could show that the work-item ends early, since the launch's outputs fail. */
static bool ends_at_fault(const quoin_gpu_writer *writer, const quoin_ir_node *node) {
    const quoin_manifest *manifest = writer->program->manifest;
    return writer->dialect->fail && node->root->space == QUOIN_SPACE_LOCAL && manifest->proof &&
           manifest->variant.proved && !manifest->format_count &&
           writer->function == writer->program->entry &&
           !quoin_gpu_variant_is(writer, QUOIN_VARIANT_INDIRECT) &&
           !quoin_gpu_kernel_is(writer, QUOIN_MANIFEST_SUB_GROUPS | QUOIN_MANIFEST_PRODUCTS);
}

/* For an access that tolerates misalignment. */
static quoin_gpu_guards write_tolerant_checks(quoin_gpu_writer *writer, const quoin_ir_node *node,
                                              const char *active) {
    uint32_t id = node->id;
    if (node->access.checks & QUOIN_IR_CHECK_BOUNDS) {
        quoin_gpu_line(writer, "bool inside%u = %s;", id,
                       bounds_check(writer, node, as_narrow(writer, node)));
        active = QUOIN_GPU_FORMAT(writer, "%sinside%u && ", active, id);
    }
    quoin_gpu_line(writer, "bool k%u = %s;", id, alignment_check(writer, node));
    return (quoin_gpu_guards){QUOIN_GPU_FORMAT(writer, "if (%sk%u) ", active, id),
                              QUOIN_GPU_FORMAT(writer, "if (%s!k%u) ", active, id)};
}

quoin_gpu_guards quoin_gpu_write_checks(quoin_gpu_writer *writer, const quoin_ir_node *node) {
    const quoin_variant *variant = &writer->program->manifest->variant;
    bool bounds = node->access.checks & QUOIN_IR_CHECK_BOUNDS;
    bool alignment = node->access.checks & QUOIN_IR_CHECK_ALIGNMENT;
    if (!bounds && !alignment) {
        bool is_harmless =
            node->root->kind == QUOIN_ROOT_ARGUMENTS && quoin_ir_is_const(node->operands[0]);
        return (quoin_gpu_guards){.passed =
                                      writer->predicate && !is_harmless
                                          ? QUOIN_GPU_FORMAT(writer, "if (%s) ", writer->predicate)
                                          : ""};
    }
    uint32_t id = node->id;
    const char *active =
        writer->predicate ? QUOIN_GPU_FORMAT(writer, "%s && ", writer->predicate) : "";
    if (quoin_ir_tolerates_misalignment(node))
        return write_tolerant_checks(writer, node, active);
    narrow_offset narrow = as_narrow(writer, node);
    quoin_gpu_line(
        writer, "bool k%u = %s%s%s;", id, bounds ? bounds_check(writer, node, narrow) : "",
        bounds && alignment ? " && " : "", alignment ? alignment_check(writer, node) : "");
    if (node->site && writer->program->is_contained) {
        write_note(writer, node,
                   QUOIN_GPU_FORMAT(writer, "%s!(%s)", active, alignment_check(writer, node)),
                   narrow);
    } else if (node->site && ends_at_fault(writer, node)) {
        quoin_gpu_line(writer, "if (!k%u) {", id);
        write_note(writer, node, "true", narrow);
        quoin_gpu_line(writer, "%s(q_self, q_fault, %uu, %uu, %uu);", writer->dialect->fail,
                       variant->group_size[0], variant->group_size[1], variant->group_size[2]);
        quoin_gpu_line(writer, "}");
        return (quoin_gpu_guards){.passed = ""};
    } else if (node->site) {
        write_note(writer, node, QUOIN_GPU_FORMAT(writer, "%s!k%u", active, id), narrow);
    }
    return (quoin_gpu_guards){.passed = QUOIN_GPU_FORMAT(writer, "if (%sk%u) ", active, id)};
}
