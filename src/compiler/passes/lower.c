/* lower.c: expands the operations that emitters should not have to know.
 *
 * It guards divisors, masks shift counts, decides each FMAD, splits misaligned accesses, gives
 * ALTERNATE its variable, and turns PRINT into stores to the print record. The simplify pass then
 * removes the needless guards.
 *
 * It also settles the checks of indices, CONFINE and CHECK_LANE. Range analysis removes those that
 * cannot fail.
 */
#include "compiler/ir/offsets.h"
#include "compiler/ir/transform.h"
#include "compiler/passes/interval.h"
#include "compiler/passes/ranges.h"

typedef quoin_ir_node node;

typedef struct lowerer {
    quoin_job *job;
    quoin_ir_root *print; /* all functions share one */
    bool *cannot_fail;    /* by the id of a CONFINE or CHECK_LANE; NULL if there is none */
    node *turn;           /* the VAR of ALTERNATE, which is in no block until the end */
} lowerer;

static node *word(quoin_ir_builder *b, uint64_t value) {
    return quoin_ir_const(b, QUOIN_IR_I64, value);
}

/* The divisor, or 1 where hardware would trap. */
static node *safe_divisor(quoin_ir_builder *b, const node *division) {
    node *dividend = division->operands[0], *divisor = division->operands[1];
    node *traps = quoin_ir_with_const(b, QUOIN_OP_EQ, divisor, 0);
    if (division->op == QUOIN_OP_SDIV || division->op == QUOIN_OP_SREM) {
        uint64_t least = (uint64_t)quoin_ir_full_interval(divisor->type).min;
        node *is_least = quoin_ir_with_const(b, QUOIN_OP_EQ, dividend, least);
        node *overflows = quoin_ir_binary(b, QUOIN_OP_AND, is_least,
                                          quoin_ir_with_const(b, QUOIN_OP_EQ, divisor, UINT64_MAX));
        traps = quoin_ir_binary(b, QUOIN_OP_OR, traps, overflows);
    }
    return quoin_ir_ternary(b, QUOIN_OP_SELECT, traps, quoin_ir_const(b, divisor->type, 1),
                            divisor);
}

static bool must_split(const lowerer *l, const node *access) {
    bool is_plain_load = access->op == QUOIN_OP_LOAD && access->root->kind == QUOIN_ROOT_BUFFER &&
                         access->access.lanes == 1 && !access->access.is_volatile;
    return quoin_ir_is_misaligned(access) &&
           !(is_plain_load && l->job->target_info->loads_misaligned);
}

/* Accesses a member of a packed struct in pieces that are as large as its alignment. */
static node *split_access(quoin_ir_builder *b, const node *access) {
    uint32_t size = access->access.element_size, step = QUOIN_MAX(access->access.alignment, 1);
    quoin_ir_type whole = size > 4 ? QUOIN_IR_I64 : QUOIN_IR_I32;
    bool loads = access->op == QUOIN_OP_LOAD;
    node *lanes[16];
    for (uint32_t lane = 0; lane < access->access.lanes; lane++) {
        node *bits = loads ? quoin_ir_const(b, whole, 0)
                           : quoin_ir_recast(b, access->operands[1 + lane], whole);
        for (uint32_t at = 0; at < size; at += step) {
            node *offset =
                quoin_ir_with_const(b, QUOIN_OP_ADD, access->operands[0], lane * size + at);
            node *stored =
                loads ? NULL
                      : quoin_ir_recast(b, quoin_ir_with_const(b, QUOIN_OP_LSHR, bits, 8 * at),
                                        QUOIN_IR_I32);
            node *piece =
                quoin_ir_access_element(b, access->root, offset, step, QUOIN_IR_I32, stored);
            piece->access.is_volatile = access->access.is_volatile;
            if (loads)
                bits = quoin_ir_binary(
                    b, QUOIN_OP_OR, bits,
                    quoin_ir_with_const(b, QUOIN_OP_SHL, quoin_ir_recast(b, piece, whole), 8 * at));
        }
        lanes[lane] = loads ? quoin_ir_recast(b, bits, access->type) : NULL;
    }
    return loads ? quoin_ir_from_lanes(b, access->access.lanes, lanes) : NULL;
}

static uint32_t printed_count(const node *print) {
    return print->operand_count - (print->type != QUOIN_IR_VOID);
}

static uint64_t add_format(quoin_job *job, const node *print) {
    static const char letters[QUOIN_IR_TYPE_COUNT] = {
        [QUOIN_IR_I32] = 'i', [QUOIN_IR_I64] = 'l', [QUOIN_IR_F32] = 'f', [QUOIN_IR_F64] = 'd'};
    char *types = QUOIN_NEW_ARRAY(&job->manifest->arena, char, print->operand_count + 1);
    for (uint32_t i = 0; i < printed_count(print); i++)
        types[i] = letters[print->operands[i]->type];
    QUOIN_PUSH(&job->manifest->arena, job->formats,
               (quoin_abi_format){quoin_arena_string(&job->manifest->arena, print->text), types});
    return job->formats.count;
}

static node *print_capacity(lowerer *l, quoin_ir_builder *b) {
    for (size_t i = 0; !l->print && i < l->job->own.roots.count; i++)
        if (l->job->own.roots.items[i]->kind == QUOIN_ROOT_PRINT)
            l->print = l->job->own.roots.items[i];
    if (!l->print) {
        l->print = quoin_ir_root_create(l->job->context, &l->job->own, QUOIN_ROOT_PRINT, "printf");
        l->print->alignment = 8;
    }
    return quoin_ir_access_element(b, l->print, word(b, offsetof(quoin_abi_print, capacity)), 4,
                                   QUOIN_IR_I32, NULL);
}

/* If the record is full, the position of the reserved words is past any capacity. */
static node *lower_print(lowerer *l, quoin_ir_builder *b, const node *print) {
    quoin_ir_block *outer = b->block;
    uint32_t values = printed_count(print);
    node *position = values < print->operand_count ? quoin_ir_var(b, word(b, UINT32_MAX)) : NULL;
    node *used_at = word(b, offsetof(quoin_abi_print, used));
    node *capacity = print_capacity(l, b);
    node *used = quoin_ir_access_element(b, l->print, used_at, 4, QUOIN_IR_I32, NULL);
    used->access.is_volatile = true;
    /* Stop adding to the count once the record is full, so that it cannot wrap. */
    quoin_ir_begin_if(b, quoin_ir_binary(b, QUOIN_OP_ULE, used, capacity));

    node *count = quoin_ir_const(b, QUOIN_IR_I32, 1 + values);
    if (position)
        count = quoin_ir_binary(b, QUOIN_OP_ADD, count, print->operands[values]);
    node *first = quoin_ir_emit(b, QUOIN_OP_ATOMIC, QUOIN_IR_I32, 2, (node *[]){used_at, count});
    first->immediate = QUOIN_COMBINE_ADD;
    first->root = l->print;
    first->access = capacity->access;
    quoin_ir_begin_if(b, quoin_ir_binary(b, QUOIN_OP_ULE,
                                         quoin_ir_binary(b, QUOIN_OP_ADD, first, count), capacity));

    node *base = quoin_ir_with_const(b, QUOIN_OP_MUL, quoin_ir_recast(b, first, QUOIN_IR_I64), 8);
    for (uint32_t i = 0; i <= values; i++) {
        node *value = i ? quoin_ir_recast(b, print->operands[i - 1], QUOIN_IR_I64)
                        : word(b, add_format(l->job, print));
        node *offset = quoin_ir_with_const(b, QUOIN_OP_ADD, base, sizeof(quoin_abi_print) + 8 * i);
        quoin_ir_access_element(b, l->print, offset, 8, QUOIN_IR_I64, value);
    }
    if (!position)
        return NULL;
    quoin_ir_set(
        b, position,
        quoin_ir_with_const(b, QUOIN_OP_ADD, quoin_ir_recast(b, first, QUOIN_IR_I64), 1 + values));
    b->block = outer;
    return quoin_ir_get(b, position);
}

static void lower_print_word(lowerer *l, quoin_ir_builder *b, const node *n) {
    node *capacity = quoin_ir_recast(b, print_capacity(l, b), QUOIN_IR_I64);
    quoin_ir_begin_if(b, quoin_ir_binary(b, QUOIN_OP_ULT, n->operands[0], capacity));
    node *offset = quoin_ir_with_const(b, QUOIN_OP_ADD,
                                       quoin_ir_with_const(b, QUOIN_OP_MUL, n->operands[0], 8),
                                       sizeof(quoin_abi_print));
    quoin_ir_access_element(b, l->print, offset, 8, QUOIN_IR_I64, n->operands[1]);
}

static bool checks_index(const node *n) {
    return n->op == QUOIN_OP_CONFINE || n->op == QUOIN_OP_CHECK_LANE;
}

static void find_index_check(void *state, node *n) {
    *(bool *)state |= checks_index(n);
}

static void prove_index(void *state, quoin_ranges *ranges, node *n) {
    lowerer *l = state;
    if (!checks_index(n))
        return;
    int64_t limit = quoin_ir_signed(n->operands[1]);
    l->cannot_fail[n->id] =
        quoin_interval_within(quoin_range_here(ranges, n->operands[0]),
                              n->op == QUOIN_OP_CONFINE ? -limit : 0, limit - 1);
}

/* Confines a sum's large term alone. In a[row * n + i], that leaves what neighbouring accesses and
 * work-items share, and keeps i in the form that emitters look for. */
static node *confine_large_term(quoin_ir_builder *b, node *value, node *limit, int depth) {
    if (depth > 0 && (value->op == QUOIN_OP_ADD || value->op == QUOIN_OP_SUB)) {
        for (int small = 1; small >= (value->op == QUOIN_OP_SUB); small--) {
            if (quoin_ir_is_small_term(value->operands[small], quoin_ir_signed(limit)))
                return quoin_ir_binary(
                    b, value->op, confine_large_term(b, value->operands[!small], limit, depth - 1),
                    value->operands[small]);
        }
    }
    return quoin_ir_binary(b, QUOIN_OP_CONFINE, value, limit);
}

static void lower_lane_check(quoin_ir_builder *b, const node *check) {
    quoin_ir_begin_if(b, quoin_ir_binary(b, QUOIN_OP_ULE, check->operands[1], check->operands[0]));
    node *fault = quoin_ir_emit(b, QUOIN_OP_FAULT, QUOIN_IR_VOID, 1, check->operands);
    fault->immediate = check->immediate + QUOIN_IR_FAULT_LANE * check->operands[1]->immediate;
    fault->text = check->text;
}

/* Only the entry has convergent operations, so one variable of that function serves them all. */
static node *lower_alternate(lowerer *l, quoin_ir_builder *b) {
    if (!l->turn) {
        node *zero = quoin_ir_const(b, QUOIN_IR_I32, 0);
        l->turn = quoin_ir_make(b, QUOIN_OP_VAR, QUOIN_IR_I32, 1, &zero);
    }
    node *turn = quoin_ir_get(b, l->turn);
    quoin_ir_set(b, l->turn, quoin_ir_with_const(b, QUOIN_OP_XOR, turn, 1));
    return turn;
}

static node *lower_node(void *state, quoin_ir_builder *b, node *n) {
    enum { MAX_TERMS = 8 };
    lowerer *l = state;
    switch (n->op) {
    case QUOIN_OP_CONFINE:
        if (l->cannot_fail[n->id] || l->job->checks == QUOIN_CHECKS_OFF)
            return n->operands[0];
        return confine_large_term(b, n->operands[0], n->operands[1], MAX_TERMS);
    case QUOIN_OP_CHECK_LANE:
        if (!l->cannot_fail[n->id])
            lower_lane_check(b, n);
        return NULL;
    case QUOIN_OP_SDIV:
    case QUOIN_OP_UDIV:
    case QUOIN_OP_SREM:
    case QUOIN_OP_UREM: n->operands[1] = safe_divisor(b, n); return n;
    case QUOIN_OP_SHL:
    case QUOIN_OP_LSHR:
    case QUOIN_OP_ASHR:
        n->operands[1] =
            quoin_ir_with_const(b, QUOIN_OP_AND, n->operands[1], quoin_ir_type_bits(n->type) - 1);
        return n;
    case QUOIN_OP_FMAD:
        if (l->job->program.target.features & QUOIN_TARGET_FMA) {
            n->op = QUOIN_OP_FMA;
            return n;
        }
        return quoin_ir_binary(b, QUOIN_OP_FADD,
                               quoin_ir_binary(b, QUOIN_OP_FMUL, n->operands[0], n->operands[1]),
                               n->operands[2]);
    case QUOIN_OP_LOAD:
    case QUOIN_OP_STORE: return must_split(l, n) ? split_access(b, n) : n;
    case QUOIN_OP_ALTERNATE: return lower_alternate(l, b);
    case QUOIN_OP_PRINT: return lower_print(l, b, n);
    case QUOIN_OP_PRINT_WORD: lower_print_word(l, b, n); return NULL;
    default: return n;
    }
}

void quoin_lower(quoin_job *job, quoin_ir_function *function) {
    lowerer l = {.job = job};
    bool has_index_check = false;
    quoin_ir_walk(&function->body, find_index_check, &has_index_check);
    if (has_index_check) {
        l.cannot_fail = QUOIN_NEW_ARRAY(job->arena, bool, function->node_count);
        quoin_ranges_walk(job, function, prove_index, &l);
    }
    quoin_ir_transform(job->context, function, lower_node, &l);
    if (l.turn) {
        l.turn->next = function->body.first;
        function->body.first = l.turn;
    }
}
