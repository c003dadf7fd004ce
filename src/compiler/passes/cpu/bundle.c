/* bundle.c: chooses which work-items the CPU runs in lockstep. The IR does not change.
 *
 * A kernel with sub-group operations needs bundles of 32. Any other starts from 32, and halves the
 * width while the code would be too long or too many lanes would idle. A bundle is part of one row
 * of the group, unless the rows are too short. A row lies along x, or along y if that suits the
 * accesses better.
 */
#include "compiler/passes/cpu/axis.h"
#include "compiler/passes/passes.h"

enum {
    /* A wider bundle hides latency, but multiplies the C compiler's work. The width is halved until
     * the code has about this many statements, or twice as many if it has a loop. */
    STATEMENT_BUDGET = 1600,
    MAX_REGISTERS_PER_VALUE = 4,
    MIN_SWAPPED_HEIGHT = 8 /* a lower group may mean a grid with too few rows to fill a bundle */
};

typedef struct survey {
    uint32_t weight;
    bool has_loop, has_barrier, needs_sub_groups, sees_groups, calls_procedure;
} survey;

static void survey_block(survey *s, const quoin_ir_block *block) {
    QUOIN_IR_EACH (node, block) {
        s->weight += quoin_ir_is_access(node) ? 4u * node->access.lanes : 1;
        s->has_loop |= node->op == QUOIN_OP_LOOP;
        s->calls_procedure |= quoin_ir_calls_procedure(node);
        s->has_barrier |= quoin_ir_syncs_group(node);
        s->needs_sub_groups |= quoin_ir_scope_of(node) == QUOIN_SCOPE_SUB_GROUP;
        /* The count of groups is the same whichever group a work-item is in. */
        if ((quoin_ir_scope_of(node) == QUOIN_SCOPE_GROUP && node->op != QUOIN_OP_GROUP_COUNT) ||
            (quoin_ir_is_access(node) && node->access.space == QUOIN_SPACE_LOCAL))
            s->sees_groups = true;
        survey_block(s, &node->body);
        survey_block(s, &node->otherwise);
    }
}

static uint32_t divide_up(uint32_t n, uint32_t divisor) {
    return (n + divisor - 1) / divisor;
}

void quoin_choose_bundle(quoin_job *job, quoin_ir_function *function) {
    static const uint32_t register_lanes[] = {
        [QUOIN_ISA_PORTABLE] = 4, [QUOIN_ISA_AVX2] = 8, [QUOIN_ISA_AVX512] = 16};
    survey s = {0};
    survey_block(&s, &function->body);
    for (size_t i = 0; i < job->program.functions.count; i++)
        if (!job->program.functions.items[i]->is_pure)
            survey_block(&s, &job->program.functions.items[i]->body);
    const uint32_t *given = job->manifest->variant.group_size;
    bool swaps_axes = given[1] >= MIN_SWAPPED_HEIGHT && !s.has_barrier && !s.needs_sub_groups &&
                      !s.calls_procedure && quoin_prefers_lanes_along_y(job->context, function);
    const uint32_t size[3] = {given[swaps_axes], given[!swaps_axes], given[2]};
    uint32_t rows = size[1] * size[2], width = QUOIN_MAX_BUNDLE_WIDTH;
    uint32_t lanes = register_lanes[job->program.target.isa];
    bool is_linear = rows > 1 && size[0] % width != 0;
    if (!s.needs_sub_groups) {
        if (s.sees_groups && lanes == 16 && size[0] <= 8)
            lanes = 8;
        is_linear = s.sees_groups && rows > 1 && size[0] <= lanes / 2;
        uint32_t items = is_linear ? size[0] * rows : size[0];
        while (width > lanes &&
               (width / lanes > MAX_REGISTERS_PER_VALUE ||
                width / lanes * s.weight > (s.has_loop ? 2 : 1) * STATEMENT_BUDGET ||
                (s.sees_groups && items % width != 0 && items < 4 * width)))
            width /= 2;
    }

    QUOIN_ASSERT(width >= lanes && width % lanes == 0);
    quoin_simd_layout *layout = &job->program.simd;
    *layout = (quoin_simd_layout){
        .register_lanes = lanes,
        .bundle = {is_linear ? QUOIN_BUNDLE_LINEAR : QUOIN_BUNDLE_ROW, width, size[0], swaps_axes},
        .group_size = {size[0], size[1], size[2]},
        .has_barriers = s.has_barrier};
    if (s.sees_groups || s.needs_sub_groups)
        layout->bundles_per_group =
            is_linear ? divide_up(size[0] * rows, width) : divide_up(size[0], width) * rows;
}
