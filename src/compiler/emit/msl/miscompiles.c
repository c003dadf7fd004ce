/* miscompiles.c: finds the loops that Apple's compiler is reported to get wrong, and makes their
 * memory volatile.
 *
 * An accumulation of what a loop reads from device memory can give a wrong sum: if the accumulator
 * is one address in device memory, or if it is a variable and a device store comes first. Volatile
 * reads cure both. See github.com/ahrefs/ocannl, issues 782 and 820.
 *
 * The stores of an unrolled loop that fills a zeroed private uint[33] to uint[252] can be lost, and
 * all private arrays of 32-bit values are emitted as uint. Stores that are written out are safe.
 */
#include "compiler/emit/msl/msl.h"
#include "compiler/ir/transform.h"

/* ---- Accumulations ---- */

/* What a value depends on, within one loop. A carried variable is one from outside the loop that
 * the loop sets. */
typedef struct sources {
    uint64_t variables; /* a bit for each carried variable, unless only by way of an address */
    bool moves;         /* any carried variable, in any way: it can differ in the next trip */
    bool is_loaded;     /* what the loop reads from a buffer */
} sources;

typedef struct facts {
    sources from;
    uint64_t own_bit; /* of a carried variable. Two may share one, which only guards more loops */
    bool is_inside;   /* a variable that the loop declares */
} facts;

/* What a loop does with a buffer, at an address that is the same in each trip. */
enum { READS_IN_PLACE = 1 << 0, WRITES_IN_PLACE = 1 << 1 };

typedef struct study {
    quoin_gpu_writer *writer;
    facts *nodes;      /* by id; zero between loops */
    uint8_t *in_place; /* by root index; likewise */
    uint32_t carried_count;
    bool sums_in_variable, sums_in_buffer;
} study;

static bool accesses_buffer(const quoin_ir_node *node) {
    return quoin_ir_is_access(node) && node->root->kind == QUOIN_ROOT_BUFFER;
}

static uint32_t owner_index(const quoin_gpu_writer *writer, const quoin_ir_node *access) {
    return quoin_msl_pointer_owner(writer, access->root)->index;
}

static sources sources_of(const study *s, const quoin_ir_node *node) {
    return quoin_ir_is_const(node) ? (sources){0} : s->nodes[node->id].from;
}

static sources both(sources a, sources b) {
    return (sources){a.variables | b.variables, a.moves || b.moves, a.is_loaded || b.is_loaded};
}

static void find_variables(void *state, quoin_ir_node *node) {
    study *s = state;
    if (node->op == QUOIN_OP_VAR)
        s->nodes[node->id].is_inside = true;
    if (node->op != QUOIN_OP_SET)
        return;
    facts *variable = &s->nodes[node->target->id];
    if (!variable->is_inside && !variable->own_bit) {
        variable->own_bit = UINT64_C(1) << s->carried_count++ % 64;
        variable->from = (sources){.variables = variable->own_bit, .moves = true};
    }
}

static void note_access(study *s, const quoin_ir_node *node) {
    uint8_t *in_place = &s->in_place[owner_index(s->writer, node)];
    if (!sources_of(s, node->operands[0]).moves)
        *in_place |= node->op == QUOIN_OP_LOAD ? READS_IN_PLACE : WRITES_IN_PLACE;
    s->sums_in_buffer |= *in_place == (READS_IN_PLACE | WRITES_IN_PLACE);
}

/* An element of a private or local array that stays in place can become a variable. */
static sources follow_element(study *s, const quoin_ir_node *access, sources from) {
    uint64_t own_bit = UINT64_C(1) << (63 - access->root->index % 64);
    if (sources_of(s, access->operands[0]).moves)
        return from;
    if (access->op == QUOIN_OP_LOAD)
        from.variables |= own_bit;
    else
        s->sums_in_variable |= from.is_loaded && from.variables & own_bit;
    return from;
}

/* `control` is what the conditions around the block depend on. */
static void follow_values(study *s, const quoin_ir_block *block, sources control) {
    QUOIN_IR_EACH (node, block) {
        sources from = node->op == QUOIN_OP_GET ? sources_of(s, node->target) : (sources){0};
        for (uint32_t i = 0; i < node->operand_count; i++)
            from = both(from, sources_of(s, node->operands[i]));
        bool is_plain_access = node->op == QUOIN_OP_LOAD || node->op == QUOIN_OP_STORE;
        if (is_plain_access && accesses_buffer(node)) {
            note_access(s, node);
            from = (sources){.moves = from.moves, .is_loaded = true};
        } else if (is_plain_access && node->root->role & QUOIN_ABI_WRITTEN) {
            from = follow_element(s, node, from);
        }
        facts *result = &s->nodes[node->op == QUOIN_OP_SET ? node->target->id : node->id];
        if (node->op == QUOIN_OP_SET) {
            from = both(from, control);
            s->sums_in_variable |= from.is_loaded && from.variables & result->own_bit;
        }
        result->from = both(result->from, from);
        follow_values(s, &node->body, both(control, from));
        follow_values(s, &node->otherwise, both(control, from));
    }
}

static void guard_load(void *state, quoin_ir_node *node) {
    quoin_gpu_writer *writer = state;
    if (node->op == QUOIN_OP_LOAD && accesses_buffer(node))
        writer->roots[owner_index(writer, node)].is_volatile = true;
}

static void forget(void *state, quoin_ir_node *node) {
    study *s = state;
    s->nodes[node->id] = (facts){0};
    if (node->op == QUOIN_OP_SET)
        s->nodes[node->target->id] = (facts){0};
    if (accesses_buffer(node))
        s->in_place[owner_index(s->writer, node)] = 0;
}

static void guard_accumulation(study *s, const quoin_ir_node *loop, bool follows_store) {
    s->sums_in_variable = s->sums_in_buffer = false;
    quoin_ir_walk(&loop->body, find_variables, s);
    /* Two trips, since one may add what the one before it has read. */
    for (int trip = 0; trip < 2; trip++)
        follow_values(s, &loop->body, (sources){0});
    if (s->sums_in_buffer || (s->sums_in_variable && follows_store))
        quoin_ir_walk(&loop->body, guard_load, s->writer);
    quoin_ir_walk(&loop->body, forget, s);
}

static void find_store(void *found, quoin_ir_node *node) {
    *(bool *)found |= accesses_buffer(node) && quoin_ir_has(node, QUOIN_IR_WRITES);
    for (uint32_t i = 0; node->op == QUOIN_OP_CALL && i < node->callee->shared_count; i++) {
        const quoin_ir_root *root = node->callee->shared[i];
        *(bool *)found |= root->kind == QUOIN_ROOT_BUFFER && root->role & QUOIN_ABI_WRITTEN;
    }
}

/* Takes whether a buffer may have been written before the block, and gives that for its end. A
 * store in a loop comes before all of the next trip. */
static bool guard_accumulations(study *s, const quoin_ir_block *block, bool follows_store) {
    QUOIN_IR_EACH (node, block) {
        find_store(&follows_store, node);
        if (node->op == QUOIN_OP_LOOP) {
            quoin_ir_walk(&node->body, find_store, &follows_store);
            guard_accumulation(s, node, follows_store);
        }
        bool after_body = guard_accumulations(s, &node->body, follows_store);
        follows_store = guard_accumulations(s, &node->otherwise, follows_store) || after_body;
    }
    return follows_store;
}

/* ---- Fills of private arrays ---- */

enum { ZEROED = 1 << 0, FILLED = 1 << 1 };

static bool stores_zero(const quoin_ir_node *store) {
    return quoin_ir_is_const(store->operands[1]) && !store->operands[1]->immediate;
}

/* Only a short loop has the constant bound that unrolling it whole needs. */
static void find_fills(const quoin_ir_block *block, bool may_unroll, uint8_t *arrays) {
    QUOIN_IR_EACH (node, block) {
        if (node->op == QUOIN_OP_STORE && stores_zero(node))
            arrays[quoin_ir_family_of(node->root)->index] |= ZEROED;
        else if (node->op == QUOIN_OP_STORE && may_unroll)
            arrays[quoin_ir_family_of(node->root)->index] |= FILLED;
        bool is_loop = node->op == QUOIN_OP_LOOP;
        find_fills(&node->body, is_loop ? node->loop_flags & QUOIN_IR_LOOP_SHORT : may_unroll,
                   arrays);
        find_fills(&node->otherwise, may_unroll, arrays);
    }
}

static void guard_fills(quoin_gpu_writer *writer) {
    enum { LEAST_WORDS = 33, MOST_WORDS = 252 };
    const quoin_ir_program *program = writer->program;
    uint8_t *arrays = QUOIN_NEW_ARRAY(&writer->context->arena, uint8_t, program->roots.count);
    find_fills(&program->entry->body, false, arrays);
    for (size_t i = 0; i < program->functions.count; i++)
        find_fills(&program->functions.items[i]->body, false, arrays);
    for (size_t i = 0; i < program->roots.count; i++) {
        const quoin_ir_root *root = program->roots.items[i];
        uint64_t words = root->size / sizeof(uint32_t);
        uint32_t family = quoin_ir_family_of(root)->index;
        writer->roots[family].is_volatile |=
            root->kind == QUOIN_ROOT_PRIVATE && writer->roots[i].unit_bytes == sizeof(uint32_t) &&
            words >= LEAST_WORDS && words <= MOST_WORDS && arrays[family] == (ZEROED | FILLED);
    }
}

void quoin_msl_guard_loops(quoin_gpu_writer *writer) {
    quoin_arena *arena = &writer->context->arena;
    const quoin_ir_program *program = writer->program;
    study s = {.writer = writer,
               .nodes = QUOIN_NEW_ARRAY(arena, facts, program->entry->node_count),
               .in_place = QUOIN_NEW_ARRAY(arena, uint8_t, program->roots.count)};
    guard_accumulations(&s, &program->entry->body, false);
    bool writes_buffer = false;
    quoin_ir_walk(&program->entry->body, find_store, &writes_buffer);
    for (size_t i = 0; i < program->functions.count; i++) {
        const quoin_ir_function *function = program->functions.items[i];
        s.nodes = QUOIN_NEW_ARRAY(arena, facts, function->node_count);
        guard_accumulations(&s, &function->body, writes_buffer);
    }
    guard_fills(writer);
}
