/* lift_prefetches.c: moves the entry's prefetches into a prologue, which may run before the kernel
 * ahead of it has ended.
 *
 * So the prologue reads no memory but the arguments. It is straight code: a copy of each prefetch,
 * and of all that its operands come from. Under an IF, the copy takes no bytes unless the condition
 * holds. A prefetch that depends on anything else, or is in a loop, is dropped. One that follows an
 * exit is made anyway. Neither changes a result. The entry keeps none.
 */
#include "compiler/ir/transform.h"
#include "compiler/passes/passes.h"

typedef quoin_ir_node node;

enum { MAX_PREFETCHES = 32 };

typedef struct lifter {
    quoin_ir_builder builder; /* of the prologue */
    node **copies;            /* by id; NULL if the value is not known at the start */
    uint32_t lifted;
} lifter;

static node *copy_of(lifter *l, const node *n) {
    return quoin_ir_is_const(n) ? quoin_ir_const(&l->builder, n->type, n->immediate)
                                : l->copies[n->id];
}

static bool can_copy(lifter *l, const node *n) {
    for (uint32_t i = 0; i < n->operand_count; i++)
        if (!copy_of(l, n->operands[i]))
            return false;
    if (n->op == QUOIN_OP_LOAD)
        return n->root->kind == QUOIN_ROOT_ARGUMENTS && !n->access.checks;
    return n->op == QUOIN_OP_PREFETCH ? l->lifted < MAX_PREFETCHES : quoin_ir_has(n, QUOIN_IR_PURE);
}

/* Copies all that can be copied. The dead-code pass then keeps what the prefetches need. */
static void copy_block(lifter *l, const quoin_ir_block *block, node *is_reached) {
    quoin_ir_builder *b = &l->builder;
    QUOIN_IR_EACH (n, block) {
        b->location = n->location;
        node *condition = n->op == QUOIN_OP_IF ? copy_of(l, n->operands[0]) : NULL;
        if (condition) {
            copy_block(l, &n->body, quoin_ir_binary(b, QUOIN_OP_AND, is_reached, condition));
            condition = quoin_ir_unary(b, QUOIN_OP_NOT, condition);
            copy_block(l, &n->otherwise, quoin_ir_binary(b, QUOIN_OP_AND, is_reached, condition));
        } else if (n->op == QUOIN_OP_BLOCK) {
            copy_block(l, &n->body, is_reached);
        } else if (can_copy(l, n)) {
            node *bytes = NULL;
            if (n->op == QUOIN_OP_PREFETCH)
                bytes = quoin_ir_ternary(b, QUOIN_OP_SELECT, is_reached, copy_of(l, n->operands[1]),
                                         quoin_ir_const(b, QUOIN_IR_I64, 0));
            node *copy = l->copies[n->id] = quoin_ir_clone(b, n);
            for (uint32_t i = 0; i < n->operand_count; i++)
                copy->operands[i] = bytes && i == 1 ? bytes : copy_of(l, n->operands[i]);
            l->lifted += bytes != NULL;
        }
    }
}

static void find_prefetch(void *state, node *n) {
    *(bool *)state |= n->op == QUOIN_OP_PREFETCH;
}

static node *drop_prefetch(void *state, quoin_ir_builder *b, node *n) {
    (void)state, (void)b;
    return n->op == QUOIN_OP_PREFETCH ? NULL : n;
}

void quoin_lift_prefetches(quoin_job *job, quoin_ir_function *entry) {
    quoin_ir_walk(&entry->body, find_prefetch, &job->made_progress);
    if (!job->made_progress)
        return;
    quoin_ir_function *prologue = quoin_ir_function_create(job->context, &job->own, entry->name);
    prologue->stage = entry->stage;
    lifter l = {.builder = {job->context, prologue, &prologue->body, entry->location},
                .copies = QUOIN_NEW_ARRAY(job->arena, node *, entry->node_count)};
    copy_block(&l, &entry->body, quoin_ir_const(&l.builder, QUOIN_IR_BOOL, true));
    quoin_remove_dead_code(job, prologue);
    job->program.prologue = l.lifted ? prologue : NULL;
    quoin_ir_transform(job->context, entry, drop_prefetch, NULL);
}
