/* checks.c: decides which accesses are checked at run time.
 *
 * Range analysis bounds the offset of each access. An access needs no bounds check if its root has
 * a known size and the whole interval fits. It needs no alignment check if enough low bits of the
 * offset are zero. The prove pass then removes the checks that a launch can show to be needless.
 */
#include "compiler/passes/interval.h"
#include "compiler/passes/procedures.h"

/* No target needs more for a load or a store. */
enum { MAX_NEEDED_ALIGNMENT = 16 };

/* The builtin library's tables and images, the argument block and the print record. */
bool quoin_root_is_trusted(const quoin_ir_root *root) {
    if (root->kind == QUOIN_ROOT_TABLE)
        return root->location.source && root->location.source->is_builtin;
    return root->is_image || root->kind == QUOIN_ROOT_ARGUMENTS || root->kind == QUOIN_ROOT_PRINT;
}

static bool stays_inside(quoin_ranges *ranges, const quoin_ir_node *node,
                         quoin_ir_interval offset) {
    int64_t elements = node->access.lanes;
    if (quoin_ir_is(node, QUOIN_CLASS_TILE)) {
        quoin_ir_interval stride = quoin_range_here(ranges, node->operands[1]);
        if (stride.min < 0)
            return false;
        elements = (QUOIN_IR_TILE_SIDE - 1) * stride.max + QUOIN_IR_TILE_SIDE;
    }
    if (node->root->is_view)
        return quoin_room_at(ranges, node->root, node->operands[0]) >=
               (uint64_t)elements * node->access.element_size;
    int64_t last = (int64_t)node->root->size - elements * node->access.element_size;
    return node->root->parameter < 0 && quoin_interval_within(offset, 0, last);
}

/* Whether nothing is gained or reported by knowing more than that its elements are aligned. */
static bool needs_only_aligned_elements(const quoin_job *job, const quoin_ir_node *node) {
    return job->checks == QUOIN_CHECKS_CONTAIN &&
           (node->op == QUOIN_OP_LOAD || node->op == QUOIN_OP_STORE) &&
           (node->root->kind == QUOIN_ROOT_PRIVATE ||
            (job->target_info->loads_misaligned && node->access.element_size >= sizeof(uint32_t)));
}

static void check_access(quoin_job *job, quoin_ranges *ranges, quoin_ir_node *node) {
    quoin_ir_root *root = node->root;
    quoin_ir_access *access = &node->access;
    access->alignment = QUOIN_MIN(access->alignment, MAX_NEEDED_ALIGNMENT);
    if (root->parameter < 0)
        root->alignment = QUOIN_MAX(root->alignment, access->alignment);
    if (job->checks == QUOIN_CHECKS_OFF || quoin_root_is_trusted(root))
        return;

    quoin_ir_interval offset = quoin_range_here(ranges, node->operands[0]);
    if (!stays_inside(ranges, node, offset))
        access->checks |= QUOIN_IR_CHECK_BOUNDS;
    uint32_t known = QUOIN_MIN(root->alignment, 1U << QUOIN_MIN(offset.low_zeros, 16));
    if (known < access->alignment && needs_only_aligned_elements(job, node))
        access->alignment = QUOIN_MIN(access->alignment, access->element_size);
    if (known < access->alignment)
        access->checks |= QUOIN_IR_CHECK_ALIGNMENT;
}

static void check_node(void *state, quoin_ranges *ranges, quoin_ir_node *node) {
    if (quoin_ir_is_access(node) && !quoin_ir_is(node, QUOIN_CLASS_REFERENCE))
        check_access(state, ranges, node);
}

void quoin_place_checks(quoin_job *job, quoin_ir_function *function) {
    quoin_ranges_walk(job, function, check_node, job);
}
