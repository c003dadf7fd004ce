/* hide_products.c: keeps NVRTC from computing a 64-bit sum in 32 bits.
 *
 * NVRTC 13.0 turns a sum of products of 8-bit and 16-bit numbers into dp2a or dp4a. If the sum has
 * 64 bits, it also moves a 32-bit term into that instruction, whose accumulator then wraps. So this
 * pass marks each value by which such a product reaches 64 bits, and the emitter hides where that
 * came from. Sums of 32 bits keep their fast instructions.
 *
 * What a value may be follows the data, through variables and private arrays. Ids and counters are
 * never narrow in this sense, so ordinary addresses are left alone.
 */
#include "compiler/ir/transform.h"
#include "compiler/passes/passes.h"

typedef quoin_ir_node node;

enum { NARROW = 1 << 0, PRODUCT = 1 << 1 };
/* If the variables are still learning after so many walks, they may be anything. */
enum { MAX_WALKS = 6 };

typedef struct finder {
    uint8_t *values, *roots; /* by id and by index; a VAR has all that it is ever set to */
    uint8_t assumed;         /* of every variable and private array */
    bool has_learned;
} finder;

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

static bool keeps_top_bits(const node *n) {
    return (n->op == QUOIN_OP_LSHR || n->op == QUOIN_OP_ASHR) &&
           quoin_ir_is_const(n->operands[1]) &&
           n->operands[1]->immediate + 16 >= quoin_ir_type_bits(n->type);
}

static bool masks_data(const node *n) {
    return n->op == QUOIN_OP_AND && quoin_ir_is_const(n->operands[1]) &&
           (n->operands[1]->immediate == UINT8_MAX || n->operands[1]->immediate == UINT16_MAX);
}

static void follow(void *state, node *n) {
    finder *f = state;
    uint8_t facts = 0;
    for (uint32_t i = quoin_ir_is_access(n); i < n->operand_count; i++)
        facts |= of(f, n->operands[i]);
    bool is_private = n->root && n->root->space == QUOIN_SPACE_PRIVATE;
    if (n->op == QUOIN_OP_VAR || n->op == QUOIN_OP_SET) {
        assign(f, &f->values[n->op == QUOIN_OP_VAR ? n->id : n->target->id], facts);
    } else if (n->op == QUOIN_OP_STORE && is_private) {
        assign(f, &f->roots[n->root->index], facts);
    } else if (n->op == QUOIN_OP_GET) {
        f->values[n->id] = f->values[n->target->id] | f->assumed;
    } else if (n->op == QUOIN_OP_LOAD) {
        f->values[n->id] = (n->access.element_size < 4 ? NARROW : 0) |
                           (is_private ? f->roots[n->root->index] | f->assumed : 0);
    } else if (quoin_ir_is_integer(n->type) && n->op != QUOIN_OP_CALL) {
        facts |= keeps_top_bits(n) || masks_data(n) ? NARROW : 0;
        facts |= is_narrow_product(n, facts) ? PRODUCT : 0;
        n->is_opaque = n->type == QUOIN_IR_I64 && facts & PRODUCT &&
                       (n->op == QUOIN_OP_MUL || quoin_ir_is(n, QUOIN_CLASS_CONVERSION));
        f->values[n->id] = n->is_opaque ? 0 : facts;
    }
}

static void hide_in(quoin_job *job, quoin_ir_function *function) {
    finder f = {.values = QUOIN_NEW_ARRAY(job->arena, uint8_t, function->node_count),
                .roots = QUOIN_NEW_ARRAY(job->arena, uint8_t, job->program.roots.count),
                .has_learned = true};
    for (int walk = 1; walk <= MAX_WALKS && f.has_learned; walk++) {
        f.has_learned = false;
        f.assumed = walk == MAX_WALKS ? NARROW | PRODUCT : 0;
        quoin_ir_walk(&function->body, follow, &f);
    }
}

void quoin_hide_products(quoin_job *job, quoin_ir_function *entry) {
    hide_in(job, entry);
    for (size_t i = 0; i < job->program.functions.count; i++)
        hide_in(job, job->program.functions.items[i]);
}
