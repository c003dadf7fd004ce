/* hide_products.c: keeps NVRTC from computing a 64-bit sum in 32 bits.
 *
 * NVRTC 13.0 turns a sum of products of 8-bit and 16-bit numbers into dp2a or dp4a. If the sum has
 * 64 bits, it also moves a 32-bit term into that instruction, whose accumulator then wraps. Sums of
 * 32 bits are right, and keep those instructions.
 *
 * NVRTC finds such products where the source has none: in x + x + x, in a loop that adds x, in
 * x >> 8 >> 8, and behind a store and a load. So each 64-bit sum of data hides its second term,
 * which leaves NVRTC no two terms to combine.
 *
 * That would slow down addresses. So a sum that serves only as an offset stays as it is, and only
 * the products of narrow data that the kernel itself computes are hidden, where they reach 64 bits.
 *
 * What a value may be follows the data, through variables and private arrays.
 */
#include "compiler/ir/transform.h"
#include "compiler/passes/interval.h"
#include "compiler/passes/passes.h"

typedef quoin_ir_node node;

enum {
    DATA = 1 << 0,   /* it is more than sums and products of ids and wide arguments */
    NARROW = 1 << 1, /* it comes from data of 8 or 16 bits */
    PRODUCT = 1 << 2 /* it comes from a product of such data */
};
/* A constant within this cannot make a sum of narrow products pass 32 bits. */
enum { SMALL_TERM = 1 << 24 };
/* If the variables are still learning after so many walks, they may be anything. */
enum { MAX_WALKS = 6 };

typedef struct finder {
    uint8_t *values, *roots; /* by id and by index; a VAR has all that it is ever set to */
    uint8_t assumed;         /* of every variable and private array */
    bool has_learned;
    bool *is_number; /* by id: it serves as more than an offset */
} finder;

/* ---- What a value is used for ---- */

typedef struct node_list {
    quoin_arena *arena;
    QUOIN_LIST(const node *) nodes;
} node_list;

static void list_node(void *state, node *n) {
    node_list *list = state;
    QUOIN_PUSH(list->arena, list->nodes, n);
}

static bool *find_numbers(quoin_arena *arena, const quoin_ir_function *function) {
    bool *is_number = QUOIN_NEW_ARRAY(arena, bool, function->node_count);
    node_list list = {.arena = arena};
    quoin_ir_walk(&function->body, list_node, &list);
    while (list.nodes.count) {
        const node *n = list.nodes.items[--list.nodes.count];
        if (n->type == QUOIN_IR_I64 && quoin_ir_is(n, QUOIN_CLASSES_ALU) && !is_number[n->id])
            continue;
        for (uint32_t i = quoin_ir_is_access(n); i < n->operand_count; i++)
            if (!quoin_ir_is_const(n->operands[i]))
                is_number[n->operands[i]->id] = true;
    }
    return is_number;
}

/* ---- What a value may be ---- */

static uint8_t of(const finder *f, const node *value) {
    return quoin_ir_is_const(value) ? 0 : f->values[value->id];
}

static void assign(finder *f, uint8_t *place, uint8_t facts) {
    f->has_learned |= (facts & ~*place) != 0;
    *place |= facts;
}

static bool is_wide_constant(const node *value) {
    return quoin_ir_is_const(value) &&
           (quoin_ir_signed(value) > UINT16_MAX || quoin_ir_signed(value) < INT16_MIN);
}

/* The simplifier puts a constant last. A power of two becomes a shift, which is left alone. */
static bool is_narrow_product(const node *n, uint8_t operands) {
    const node *factor = n->op == QUOIN_OP_MUL ? n->operands[1] : NULL;
    return factor && operands & NARROW && !is_wide_constant(factor) &&
           !(quoin_ir_is_const(factor) && __builtin_popcountll(factor->immediate) == 1);
}

static bool shifts_right(const node *n) {
    return n->op == QUOIN_OP_LSHR || n->op == QUOIN_OP_ASHR;
}

static bool keeps_top_bits(const node *n, uint8_t operands) {
    if (!shifts_right(n) || !quoin_ir_is_const(n->operands[1]))
        return false;
    return n->operands[1]->immediate + 16 >= quoin_ir_type_bits(n->type) ||
           (operands & DATA && quoin_interval_within(n->interval, INT16_MIN, UINT16_MAX) &&
            !quoin_interval_within(n->operands[0]->interval, INT16_MIN, UINT16_MAX));
}

static bool masks_data(const node *n) {
    return n->op == QUOIN_OP_AND && quoin_ir_is_const(n->operands[1]) &&
           (n->operands[1]->immediate == UINT8_MAX || n->operands[1]->immediate == UINT16_MAX);
}

static bool may_narrow(const node *n) {
    return shifts_right(n) || n->op == QUOIN_OP_AND || n->op == QUOIN_OP_PARAM ||
           quoin_ir_is(n, QUOIN_CLASS_DIVISION | QUOIN_CLASS_CALL | QUOIN_CLASS_MEMORY);
}

static uint8_t of_load(const node *load) {
    if (load->access.element_size < sizeof(uint32_t))
        return DATA | NARROW;
    return load->root->kind == QUOIN_ROOT_ARGUMENTS ? 0 : DATA;
}

static bool adds_wide_term(const node *n) {
    return n->type == QUOIN_IR_I64 && (n->op == QUOIN_OP_ADD || n->op == QUOIN_OP_SUB) &&
           !(quoin_ir_is_const(n->operands[1]) &&
             quoin_interval_within(n->operands[1]->interval, -SMALL_TERM, SMALL_TERM));
}

/* Gives what the result may be. */
static uint8_t hide(const finder *f, node *n, uint8_t facts) {
    if (!quoin_ir_is_integer(n->type) || n->op == QUOIN_OP_CALL)
        return facts & DATA;
    facts |= keeps_top_bits(n, facts) || masks_data(n) ? NARROW : 0;
    facts |= is_narrow_product(n, facts) ? PRODUCT : 0;
    n->has_opaque_term = facts & DATA && f->is_number[n->id] && adds_wide_term(n);
    n->is_opaque = n->type == QUOIN_IR_I64 && facts & PRODUCT &&
                   (n->op == QUOIN_OP_MUL || quoin_ir_is(n, QUOIN_CLASS_CONVERSION));
    return n->is_opaque ? 0 : facts;
}

static void follow(void *state, node *n) {
    finder *f = state;
    uint8_t facts = 0;
    for (uint32_t i = quoin_ir_is_access(n); i < n->operand_count; i++)
        facts |= of(f, n->operands[i]);
    bool is_private = n->root && n->root->space == QUOIN_SPACE_PRIVATE;
    if (n->op == QUOIN_OP_VAR || n->op == QUOIN_OP_SET)
        assign(f, &f->values[n->op == QUOIN_OP_VAR ? n->id : n->target->id], facts);
    else if (n->op == QUOIN_OP_STORE && is_private)
        assign(f, &f->roots[n->root->index], facts);
    else if (n->op == QUOIN_OP_GET)
        f->values[n->id] = f->values[n->target->id] | f->assumed;
    else if (n->op == QUOIN_OP_LOAD)
        f->values[n->id] = of_load(n) | (is_private ? f->roots[n->root->index] | f->assumed : 0);
    else
        f->values[n->id] = hide(f, n, facts) | (may_narrow(n) ? DATA : 0);
}

static void hide_in(quoin_job *job, quoin_ir_function *function) {
    finder f = {.values = QUOIN_NEW_ARRAY(job->arena, uint8_t, function->node_count),
                .roots = QUOIN_NEW_ARRAY(job->arena, uint8_t, job->program.roots.count),
                .has_learned = true,
                .is_number = find_numbers(job->arena, function)};
    for (int walk = 1; walk <= MAX_WALKS && f.has_learned; walk++) {
        f.has_learned = false;
        f.assumed = walk == MAX_WALKS ? DATA | NARROW | PRODUCT : 0;
        quoin_ir_walk(&function->body, follow, &f);
    }
}

void quoin_hide_products(quoin_job *job, quoin_ir_function *entry) {
    hide_in(job, entry);
    for (size_t i = 0; i < job->program.functions.count; i++)
        hide_in(job, job->program.functions.items[i]);
}
