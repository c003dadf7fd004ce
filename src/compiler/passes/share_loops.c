/* share_loops.c: finds the loops that must be unrolled for a share to become variables.
 *
 * It marks all that *feeds* a variable index into a share: the operands of such an index, and all
 * that is assigned to the variables among them. A loop indexes a share if it holds such an access,
 * and steps a marked variable. Its exit tests are then marked too, since its trips may depend on
 * the counter of a loop around it. That repeats until nothing more is marked.
 */
#include "compiler/ir/transform.h"
#include "compiler/passes/unroll.h"

typedef quoin_ir_node node;

typedef struct finder {
    quoin_arena *arena;
    bool *is_share; /* by root index */
    bool *feeds;    /* by id */
    uint8_t *roles; /* by id */
    QUOIN_LIST(const node *) pending;
    bool has_changed;
} finder;

typedef struct contents {
    bool has_index; /* a variable one into a share, at any depth */
    bool steps;     /* a marked variable, outside any inner loop */
} contents;

static void note_share(void *state, node *n) {
    finder *f = state;
    if (quoin_ir_moves_share(n) && n->root)
        f->is_share[n->root->index] = true;
}

static void mark(finder *f, const node *value) {
    QUOIN_PUSH(f->arena, f->pending, value);
    while (f->pending.count) {
        const node *n = f->pending.items[--f->pending.count];
        if (quoin_ir_is_const(n) || f->feeds[n->id])
            continue;
        f->feeds[n->id] = f->has_changed = true;
        if (n->op == QUOIN_OP_GET)
            QUOIN_PUSH(f->arena, f->pending, n->target);
        for (uint32_t i = 0; i < n->operand_count; i++)
            QUOIN_PUSH(f->arena, f->pending, n->operands[i]);
    }
}

static bool indexes_share(const finder *f, const node *n) {
    bool is_of_share = n->root ? f->is_share[n->root->index] : quoin_ir_moves_share(n);
    return is_of_share && n->operand_count && !quoin_ir_is_const(n->operands[0]);
}

static void mark_exits(finder *f, const node *loop) {
    QUOIN_IR_EACH (n, &loop->body)
        if (n->op == QUOIN_OP_IF && quoin_ir_block_ended(&n->body))
            mark(f, n->operands[0]);
}

static void survey(finder *f, const quoin_ir_block *block, bool waits, contents *found) {
    QUOIN_IR_EACH (n, block) {
        if (indexes_share(f, n)) {
            found->has_index = true;
            mark(f, n->operands[0]);
        } else if (n->op == QUOIN_OP_SET && f->feeds[n->target->id]) {
            found->steps |= !quoin_ir_is_const(n->operands[0]);
            mark(f, n->operands[0]);
        } else if (n->op == QUOIN_OP_LOOP) {
            contents own = {0};
            survey(f, &n->body, waits || f->roles[n->id] == QUOIN_LOOP_INDEXES_SHARE, &own);
            quoin_loop_role role = waits || own.has_index ? QUOIN_LOOP_WAITS : QUOIN_LOOP_UNRELATED;
            if (own.has_index && own.steps) {
                role = QUOIN_LOOP_INDEXES_SHARE;
                mark_exits(f, n);
            }
            f->has_changed |= f->roles[n->id] != role;
            f->roles[n->id] = (uint8_t)role;
            found->has_index |= own.has_index;
        } else {
            survey(f, &n->body, waits, found);
            survey(f, &n->otherwise, waits, found);
        }
    }
}

const uint8_t *quoin_find_loop_roles(const quoin_job *job, const quoin_ir_function *function) {
    finder f = {.arena = job->arena,
                .is_share = QUOIN_NEW_ARRAY(job->arena, bool, job->own.roots.count),
                .feeds = QUOIN_NEW_ARRAY(job->arena, bool, function->node_count),
                .roles = QUOIN_NEW_ARRAY(job->arena, uint8_t, function->node_count)};
    quoin_ir_walk(&function->body, note_share, &f);
    do {
        f.has_changed = false;
        survey(&f, &function->body, false, &(contents){0});
    } while (f.has_changed);
    return f.roles;
}
