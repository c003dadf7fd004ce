/* predicate.c: the predicate-halos pass: copies a tile's border to local memory without branches.
 *
 * Each `if (x == 0) tile[y][0] = ...` waits for its own load, so a tile with four edges waits for
 * memory five times. Without the branches, ptxas starts all those loads at once.
 */
#include "compiler/passes/gpu/predicate.h"

#include "compiler/passes/passes.h"

typedef quoin_ir_node node;

enum { MAX_NODES = 32 };

bool quoin_can_be_predicated(const node *n) {
    if (n->op == QUOIN_OP_LOAD || n->op == QUOIN_OP_STORE)
        return !n->access.is_volatile;
    /* The branch around a division may be what keeps its divisor from being 0. */
    if (quoin_ir_is(n, QUOIN_CLASS_DIVISION))
        return quoin_ir_is_const(n->operands[1]) || n->operands[1]->interval.min > 0;
    return n->op == QUOIN_OP_IF || n->op == QUOIN_OP_FAULT ||
           quoin_ir_is(n, QUOIN_CLASS_VARIABLE) || quoin_ir_has(n, QUOIN_IR_PURE);
}

typedef struct contents {
    uint32_t node_count;
    bool loads, stores;
} contents;

static bool only_copies(const quoin_ir_block *block, contents *found) {
    QUOIN_IR_EACH (n, block) {
        if (++found->node_count > MAX_NODES || !quoin_can_be_predicated(n) ||
            quoin_ir_has(n, QUOIN_IR_SLOW) || n->op == QUOIN_OP_NATIVE || n->op == QUOIN_OP_FAULT ||
            n->access.checks || (n->op == QUOIN_OP_STORE && n->root->space != QUOIN_SPACE_LOCAL) ||
            !only_copies(&n->body, found) || !only_copies(&n->otherwise, found))
            return false;
        found->loads |= n->op == QUOIN_OP_LOAD && n->root->kind == QUOIN_ROOT_BUFFER;
        found->stores |= n->op == QUOIN_OP_STORE;
    }
    return true;
}

static bool copies_to_tile(const node *branch) {
    contents found = {0};
    return !branch->otherwise.first && only_copies(&branch->body, &found) && found.loads &&
           found.stores;
}

static void predicate(const quoin_ir_block *block, bool is_inside) {
    QUOIN_IR_EACH (n, block) {
        if (n->op == QUOIN_OP_IF && (is_inside || copies_to_tile(n)))
            n->op = QUOIN_OP_PREDICATED;
        predicate(&n->body, n->op == QUOIN_OP_PREDICATED);
        predicate(&n->otherwise, n->op == QUOIN_OP_PREDICATED);
    }
}

void quoin_predicate_halos(quoin_job *job, quoin_ir_function *entry) {
    (void)job;
    predicate(&entry->body, false);
}
