/* promote.c: turns private memory into variables (scalar replacement of aggregates).
 *
 * A root qualifies if it is not lent, no pointer to it remains, and every access has a constant
 * offset inside it. The root is cut wherever an accessed element begins or ends, and each piece
 * becomes a variable. An element that spans several pieces, as in a union, is put together from
 * them with shifts.
 */
#include "compiler/ir/transform.h"
#include "compiler/passes/passes.h"

enum { MAX_PROMOTED_BYTES = 4096 };

/* A root has one cell for each byte, and one for its end. cut: a piece begins or ends here. */
typedef struct cell {
    bool cut, used;
    quoin_ir_type type; /* of an element that is exactly the piece that begins here */
    quoin_ir_node *variable;
} cell;

typedef struct plan {
    cell *cells;
    bool refused;
} plan;

typedef struct promoter {
    quoin_job *job;
    plan *plans; /* by root index */
} promoter;

static plan *plan_for(const promoter *p, const quoin_ir_node *node) {
    bool is_private = node->root && node->root->kind == QUOIN_ROOT_PRIVATE && !node->root->is_view;
    return is_private && !p->plans[node->root->index].refused ? &p->plans[node->root->index] : NULL;
}

static quoin_ir_type element_type(const quoin_ir_node *access) {
    return access->op == QUOIN_OP_LOAD ? access->type : access->operands[1]->type;
}

static uint64_t piece_size(const cell *first) {
    uint64_t size = 1;
    while (!first[size].cut)
        size++;
    return size;
}

static void cut(void *state, quoin_ir_node *node) {
    promoter *p = state;
    for (uint32_t i = 0; node->loans && i < node->callee->view_count; i++)
        if (node->loans[i].root)
            p->plans[node->loans[i].root->index].refused = true;
    plan *root = plan_for(p, node);
    if (!root || node->op == QUOIN_OP_ALLOCATE)
        return;
    uint64_t offset = node->operands[0]->immediate, size = node->root->size;
    uint64_t bytes = (uint64_t)node->access.element_size * node->access.lanes;
    root->refused = (node->op != QUOIN_OP_LOAD && node->op != QUOIN_OP_STORE) ||
                    !quoin_ir_is_const(node->operands[0]) || size > MAX_PROMOTED_BYTES ||
                    offset > size || bytes > size - offset || quoin_is_misaligned_share(node);
    if (root->refused)
        return;
    if (!root->cells)
        root->cells = QUOIN_NEW_ARRAY(p->job->arena, cell, size + 1);
    for (uint64_t i = 0; i <= bytes; i++) {
        root->cells[offset + i].cut |= i % node->access.element_size == 0;
        root->cells[offset + i].used |= i < bytes;
    }
}

/* Which type a piece's variable should have, if it is accessed as several: the higher wins.
 * Copies of whole structs use integers, so any other type says more about what a piece holds. */
static int preference(quoin_ir_type type) {
    switch (quoin_ir_types[type].kind) {
    case QUOIN_IR_KIND_VOID: return 0;
    case QUOIN_IR_KIND_BOOL:
    case QUOIN_IR_KIND_INTEGER: return 1;
    case QUOIN_IR_KIND_FLOAT: return 2;
    case QUOIN_IR_KIND_POINTER:
    case QUOIN_IR_KIND_TILE: break;
    }
    return 3;
}

static void choose_types(void *state, quoin_ir_node *node) {
    plan *root = plan_for(state, node);
    for (uint32_t lane = 0; root && lane < node->access.lanes; lane++) {
        cell *first = &root->cells[node->operands[0]->immediate + lane * node->access.element_size];
        quoin_ir_type type = element_type(node);
        bool whole = piece_size(first) == node->access.element_size;
        if (quoin_ir_is_tile(type) && (!whole || (first->type && first->type != type)))
            root->refused = true;
        if (quoin_ir_is_tile(first->type) && first->type != type)
            root->refused = true;
        if (whole && preference(type) > preference(first->type))
            first->type = type;
    }
}

static quoin_ir_node *read_element(quoin_ir_builder *b, const cell *cells, uint64_t size,
                                   quoin_ir_type type) {
    if (piece_size(cells) == size)
        return quoin_ir_recast(b, quoin_ir_get(b, cells->variable), type);
    quoin_ir_type word = size > 4 ? QUOIN_IR_I64 : QUOIN_IR_I32;
    quoin_ir_node *bits = quoin_ir_const(b, word, 0);
    for (uint64_t at = 0; at < size; at += piece_size(cells + at)) {
        quoin_ir_node *piece = quoin_ir_recast(b, quoin_ir_get(b, cells[at].variable), word);
        bits = quoin_ir_binary(b, QUOIN_OP_OR, bits,
                               quoin_ir_with_const(b, QUOIN_OP_SHL, piece, 8 * at));
    }
    return quoin_ir_recast(b, bits, type);
}

static void write_element(quoin_ir_builder *b, const cell *cells, uint64_t size,
                          quoin_ir_node *value) {
    for (uint64_t at = 0; at < size; at += piece_size(cells + at)) {
        uint64_t bytes = piece_size(cells + at);
        quoin_ir_node *piece = value;
        if (8 * bytes < quoin_ir_type_bits(value->type)) {
            piece = quoin_ir_recast(b, value, size > 4 ? QUOIN_IR_I64 : QUOIN_IR_I32);
            piece = quoin_ir_with_const(b, QUOIN_OP_LSHR, piece, 8 * at);
            piece = quoin_ir_with_const(b, QUOIN_OP_AND, piece, UINT64_MAX >> (64 - 8 * bytes));
        }
        quoin_ir_set(b, cells[at].variable, quoin_ir_recast(b, piece, cells[at].variable->type));
    }
}

static void declare_pieces(quoin_ir_builder *b, cell *cells, uint64_t size) {
    for (uint64_t at = 0; cells && at < size; at++) {
        if (!cells[at].cut || !cells[at].used)
            continue;
        quoin_ir_type word = piece_size(cells + at) > 4 ? QUOIN_IR_I64 : QUOIN_IR_I32;
        cells[at].variable =
            quoin_ir_var(b, quoin_ir_const(b, cells[at].type ? cells[at].type : word, 0));
    }
}

static quoin_ir_node *replace(void *state, quoin_ir_builder *b, quoin_ir_node *node) {
    promoter *p = state;
    const plan *root = plan_for(p, node);
    if (!root)
        return node;
    p->job->made_progress = true;
    if (node->op == QUOIN_OP_ALLOCATE) {
        declare_pieces(b, root->cells, node->root->size);
        return NULL;
    }

    quoin_ir_node *lanes[16];
    uint64_t size = node->access.element_size;
    for (uint32_t lane = 0; lane < node->access.lanes; lane++) {
        const cell *first = &root->cells[node->operands[0]->immediate + lane * size];
        if (node->op == QUOIN_OP_LOAD)
            lanes[lane] = read_element(b, first, size, node->type);
        else
            write_element(b, first, size, node->operands[1 + lane]);
    }
    return node->op == QUOIN_OP_LOAD ? quoin_ir_from_lanes(b, node->access.lanes, lanes) : NULL;
}

void quoin_promote_roots(quoin_job *job, quoin_ir_function *function) {
    promoter p = {.job = job, .plans = QUOIN_NEW_ARRAY(job->arena, plan, job->own.roots.count)};
    quoin_ir_walk(&function->body, cut, &p);
    quoin_ir_walk(&function->body, choose_types, &p);
    quoin_ir_transform(job->context, function, replace, &p);
}
