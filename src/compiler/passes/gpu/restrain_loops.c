/* restrain_loops.c: forbids unrolling a loop whose trips ptxas could miscount.
 *
 * ptxas 13.0 unrolls a loop with a signed counter and a constant step by comparing limit - counter
 * with a few steps, and takes it that this difference fits. If it does not, a loop that should end
 * at once runs on, and one that should go on ends. That needs a test which does not lead the trip,
 * or a step so large that few trips cover half of the type.
 */
#include "compiler/ir/transform.h"
#include "compiler/passes/interval.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/trips.h"

typedef quoin_ir_node node;

enum { LARGE_STEP = 1 << 16, FAR = 1 << 30 };

/* The constant that a trip adds to the variable, or 0. */
static int64_t step_of(const node *loop, const node *variable) {
    QUOIN_IR_EACH (n, &loop->body) {
        const node *sum = n->op == QUOIN_OP_SET && n->target == variable ? n->operands[0] : NULL;
        if (sum && sum->op == QUOIN_OP_ADD && quoin_ir_is_const(sum->operands[1]))
            return quoin_ir_signed(sum->operands[1]);
    }
    return 0;
}

static bool is_near_zero(const node *value) {
    return quoin_interval_within(value->interval, -FAR, FAR - 1);
}

static bool may_be_miscounted(const node *loop, const node *test, bool leads) {
    if ((test->op != QUOIN_OP_SLT && test->op != QUOIN_OP_SLE) ||
        (is_near_zero(test->operands[0]) && is_near_zero(test->operands[1])))
        return false;
    for (uint32_t side = 0; side < 2; side++) {
        const node *get = quoin_tested_get(test->operands[side]);
        int64_t step = get ? step_of(loop, get->target) : 0;
        if (step && (!leads || step >= LARGE_STEP || step <= -LARGE_STEP))
            return true;
    }
    return false;
}

static void restrain(void *state, node *loop) {
    (void)state;
    bool leads = true;
    for (const node *n = loop->body.first; n && loop->op == QUOIN_OP_LOOP; n = n->next) {
        if (n->op == QUOIN_OP_IF &&
            (quoin_ir_block_ended(&n->body) || quoin_ir_block_ended(&n->otherwise))) {
            if (may_be_miscounted(loop, n->operands[0], leads))
                loop->immediate = QUOIN_IR_NEVER_UNROLL;
            return;
        }
        leads &= !quoin_ir_has(n, QUOIN_IR_EFFECT) && n->op != QUOIN_OP_SET;
    }
}

void quoin_restrain_loops(quoin_job *job, quoin_ir_function *entry) {
    quoin_ir_walk(&entry->body, restrain, NULL);
    for (size_t i = 0; i < job->program.functions.count; i++)
        quoin_ir_walk(&job->program.functions.items[i]->body, restrain, NULL);
}
