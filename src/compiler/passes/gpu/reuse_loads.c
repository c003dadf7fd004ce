/* reuse_loads.c: reads an element of a buffer that does not change only once.
 *
 * Numbering forgets a load at the next store, since it runs before roles are known. NVRTC would
 * turn `edge ? a[i] : a[i - 1]` into a load from a chosen address, which needs a branch around it.
 * The first load reports any fault that the second would.
 */
#include "compiler/ir/transform.h"
#include "compiler/passes/passes.h"

typedef quoin_ir_node node;

enum { MAX_CANDIDATES = 16 };

/* By id. The loads in scope that have one offset form a stack. */
typedef struct note {
    node *latest;  /* of an offset */
    node *earlier; /* of a load on the stack */
    node *same;    /* of a load that is needless */
} note;

static bool is_candidate(const node *n) {
    return n->op == QUOIN_OP_LOAD && n->root->kind == QUOIN_ROOT_BUFFER && n->root->is_invariant &&
           !n->access.is_volatile && !quoin_ir_is_const(n->operands[0]);
}

static node *find_same(const note *notes, const node *load) {
    node *other = notes[load->operands[0]->id].latest;
    for (int i = 0; other && i < MAX_CANDIDATES; i++, other = notes[other->id].earlier)
        if (other->root == load->root && other->type == load->type &&
            other->access.lanes == load->access.lanes &&
            other->access.element_size == load->access.element_size &&
            other->access.alignment == load->access.alignment)
            return other;
    return NULL;
}

static void search(note *notes, const quoin_ir_block *block) {
    QUOIN_IR_EACH (n, block) {
        if (is_candidate(n)) {
            notes[n->id].same = find_same(notes, n);
            notes[n->id].earlier = notes[n->operands[0]->id].latest;
            if (!notes[n->id].same)
                notes[n->operands[0]->id].latest = n;
        }
        search(notes, &n->body);
        search(notes, &n->otherwise);
    }
    QUOIN_IR_EACH (n, block) {
        if (!is_candidate(n) || notes[n->id].same)
            continue;
        node **latest = &notes[n->operands[0]->id].latest;
        *latest = notes[(*latest)->id].earlier;
    }
}

static void update(const note *notes, const node **part) {
    if (*part && is_candidate(*part) && notes[(*part)->id].same)
        *part = notes[(*part)->id].same;
}

static node *replace(void *state, quoin_ir_builder *builder, node *n) {
    (void)builder;
    const note *notes = state;
    if (n->loop_bound) {
        update(notes, &n->loop_bound->limit);
        update(notes, &n->loop_bound->step);
        update(notes, &n->loop_bound->fixed_first);
    }
    return notes[n->id].same ? notes[n->id].same : n;
}

void quoin_reuse_loads(quoin_job *job, quoin_ir_function *entry) {
    note *notes = QUOIN_NEW_ARRAY(job->arena, note, entry->node_count);
    search(notes, &entry->body);
    quoin_ir_transform(job->context, entry, replace, notes);
}
