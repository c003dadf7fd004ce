/* restrain_loops.c: forbids unrolling a loop whose trips ptxas could miscount.
 *
 * ptxas 13.0 unrolls a loop with a signed counter and a constant step by comparing limit - counter
 * with a few steps. It assumes that the difference and those steps fit in the type, and that the
 * counter can go back one step. Otherwise a loop that should end runs on, and one that should go on
 * ends. That needs a test which does not lead the trip, or a step so large that few trips cover
 * half of the type.
 *
 * Any exit may be the one that ptxas counts by, since NVRTC hoists or drops others first. The bound
 * of a long loop is exempt: emit/gpu/strips.c tests its values as the loop begins. In a kernel with
 * products a long loop may have no strips, so none is exempt.
 */
#include "compiler/ir/transform.h"
#include "compiler/passes/interval.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/trips.h"

typedef quoin_ir_node node;

enum { SMALL_STEP = UINT16_MAX, MOST_DEPTH = 4 };

/* What a trip adds to the variable or takes from it, or NULL. In a long loop only a constant
 * counts: ptxas unrolls by no other, and such loops are too common to restrain on suspicion. */
static const node *step_of(const node *loop, const node *variable) {
    QUOIN_IR_EACH (n, &loop->body) {
        const node *next = n->op == QUOIN_OP_SET && n->target == variable ? n->operands[0] : NULL;
        if (!next || (next->op != QUOIN_OP_ADD && next->op != QUOIN_OP_SUB))
            continue;
        const node *step = next->operands[next->operands[1]->target != variable];
        return quoin_ir_is_const(step) || loop->loop_flags & QUOIN_IR_LOOP_SHORT ? step : NULL;
    }
    return NULL;
}

static bool is_within(const node *value, int64_t magnitude) {
    return quoin_interval_within(value->interval, -magnitude, magnitude);
}

/* On CUDA, each such loop is written in strips. */
static bool is_tested_at_entry(const quoin_job *job, const node *loop, const node *test) {
    return loop->loop_bound && loop->loop_bound->test == test &&
           !(loop->loop_flags & (QUOIN_IR_LOOP_SHORT | QUOIN_IR_LOOP_CONVERGENT)) &&
           !(job->manifest->flags & QUOIN_MANIFEST_PRODUCTS);
}

static bool may_be_miscounted(const quoin_job *job, const node *loop, const node *test, bool leads,
                              int depth) {
    if (test->op == QUOIN_OP_NOT || test->op == QUOIN_OP_AND || test->op == QUOIN_OP_OR) {
        for (uint32_t i = 0; depth && i < test->operand_count; i++)
            if (may_be_miscounted(job, loop, test->operands[i], leads, depth - 1))
                return true;
        return false;
    }
    if ((test->op != QUOIN_OP_SLT && test->op != QUOIN_OP_SLE) ||
        is_tested_at_entry(job, loop, test))
        return false;
    bool is_near = is_within(test->operands[0], QUOIN_SAFE_MAGNITUDE) &&
                   is_within(test->operands[1], QUOIN_SAFE_MAGNITUDE);
    for (uint32_t side = 0; side < 2; side++) {
        const node *get = quoin_tested_get(test->operands[side]);
        const node *step = get ? step_of(loop, get->target) : NULL;
        if (step && !(is_near && is_within(step, QUOIN_SAFE_STEP)) &&
            !(leads && is_within(step, SMALL_STEP)))
            return true;
    }
    return false;
}

static void restrain(void *state, node *loop) {
    const quoin_job *job = state;
    bool leads = true;
    for (const node *n = loop->body.first; n && loop->op == QUOIN_OP_LOOP; n = n->next) {
        bool exits = n->op == QUOIN_OP_IF &&
                     (quoin_ir_block_ended(&n->body) || quoin_ir_block_ended(&n->otherwise));
        if (exits && may_be_miscounted(job, loop, n->operands[0], leads, MOST_DEPTH))
            loop->immediate = QUOIN_IR_NEVER_UNROLL;
        bool only_exits = exits && !(n->body.first && n->otherwise.first);
        leads &= only_exits || !quoin_ir_has(n, QUOIN_IR_EFFECT);
    }
}

void quoin_restrain_loops(quoin_job *job, quoin_ir_function *entry) {
    quoin_ir_walk(&entry->body, restrain, job);
    for (size_t i = 0; i < job->program.functions.count; i++)
        quoin_ir_walk(&job->program.functions.items[i]->body, restrain, job);
}
