/* lending.c: which pointers may cross a call.
 *
 * A pointer keeps its root only while points-to analysis can follow it, and that looks at one
 * function at a time. So a procedure may not read a pointer from memory that it did not allocate,
 * make one from an integer, or let one escape. And a caller may pass neither a raw pointer, nor a
 * root that holds pointers. Unless copy_members.c can help, such a call is inlined, which gives
 * each access the root that it would have without procedures.
 */
#include "compiler/ir/transform.h"
#include "compiler/passes/procedures.h"

typedef quoin_ir_node node;

/* A call has a case for each choice of private roots. Emitters take every view to be small. */
enum { MAX_CASES = 64, MAX_LENT_BYTES = 1 << 24 };

typedef struct survey {
    quoin_points_to points_to;
    bool *holds_pointers; /* by root index */
    bool found, refuses_raw;
} survey;

bool quoin_moves_pointer(const node *n) {
    return quoin_ir_is_access(n) &&
           (n->op == QUOIN_OP_STORE ? n->operands[1] : n)->type == QUOIN_IR_PTR;
}

/* ---- Callers ---- */

static void find_call(void *state, node *n) {
    *(bool *)state |= quoin_ir_calls_procedure(n);
}

static void note_holder(void *state, node *n) {
    if (quoin_moves_pointer(n) && n->root)
        ((survey *)state)->holds_pointers[n->root->index] = true;
}

static bool can_pass_pointers(const survey *s, const node *call) {
    uint64_t cases = 1;
    for (uint32_t i = 0; i < call->operand_count; i++) {
        const node *pointer = call->operands[i];
        if (pointer->type != QUOIN_IR_PTR || (quoin_ir_is_const(pointer) && !pointer->immediate))
            continue;
        const quoin_root_set *set = &s->points_to.sets[pointer->id];
        if (quoin_ir_is_const(pointer) || (set->raw && s->refuses_raw))
            return false;
        uint64_t lent = 0;
        for (size_t j = 0; j < set->roots.count; j++) {
            const quoin_ir_root *root = set->roots.items[j];
            if (root->kind != QUOIN_ROOT_PRIVATE)
                continue;
            if (s->holds_pointers[root->index] || root->size > MAX_LENT_BYTES)
                return false;
            lent++;
        }
        cases *= lent + (set->null || lent < set->roots.count || !lent);
        if (cases > MAX_CASES)
            return false;
    }
    return true;
}

static void refuse_call(void *state, node *n) {
    survey *s = state;
    if (quoin_ir_calls_procedure(n) && !can_pass_pointers(s, n)) {
        n->immediate = QUOIN_CALL_INLINED;
        s->found = true;
    }
}

bool quoin_refuse_calls(quoin_job *job, const quoin_ir_function *function) {
    bool has_call = false;
    quoin_ir_walk(&function->body, find_call, &has_call);
    if (!has_call)
        return false;
    survey s = {.points_to = quoin_points_to_find(job, function),
                .holds_pointers = QUOIN_NEW_ARRAY(job->arena, bool, job->own.roots.count)};
    quoin_ir_walk(&function->body, note_holder, &s);
    quoin_ir_walk(&function->body, refuse_call, &s);
    /* Inlining those may turn memory into variables, and so give a raw pointer its root. */
    s.refuses_raw = !s.found;
    if (s.refuses_raw)
        quoin_ir_walk(&function->body, refuse_call, &s);
    return s.found;
}

/* ---- Callees ---- */

/* Whether no pointer can be made again from what the node gives of an address. */
static bool hides_address(const node *user) {
    if (user->op == QUOIN_OP_AND || user->op == QUOIN_OP_UREM || user->op == QUOIN_OP_SREM)
        return quoin_ir_is_const(user->operands[1]) && user->operands[1]->immediate <= UINT32_MAX;
    return user->op == QUOIN_OP_TRUNC || quoin_ir_is(user, QUOIN_CLASS_COMPARISON);
}

static void find_loose_pointer(void *state, node *n) {
    survey *s = state;
    s->found |= n->op == QUOIN_OP_INT_TO_PTR ||
                (quoin_moves_pointer(n) && !quoin_pointer_array(&s->points_to, n));
    for (uint32_t i = 0; i < n->operand_count; i++)
        s->found |= n->operands[i]->op == QUOIN_OP_PTR_TO_INT && !hides_address(n);
}

bool quoin_has_only_plain_pointers(quoin_job *job, const quoin_ir_function *function) {
    survey s = {.points_to = quoin_points_to_find(job, function)};
    quoin_ir_walk(&function->body, find_loose_pointer, &s);
    return !s.found;
}
