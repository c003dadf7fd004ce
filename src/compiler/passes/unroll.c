/* unroll.c: predicts a loop's trip count, and decides whether to unroll it in full.
 *
 * It looks for an "if (c) exit" at the top level of the body, where c depends on constants and on
 * one variable, the counter. It then interprets just c and the counter's update, trip by trip,
 * until c is true or the unrolled loop would be too large. The count may be wrong, since the rest
 * of the body is ignored. That is safe: rewrite.c keeps a loop for any trips that remain.
 *
 * A GPU gets what a pragma asks for. The CPU runs a bundle of work-items in each trip, so a loop's
 * own instructions cost it next to nothing, while each copy of the body costs the C compiler time.
 * It unrolls only what is tiny, or what lets a small private array live in registers.
 */
#include "compiler/passes/unroll.h"

#include "compiler/ir/product.h"
#include "compiler/ir/transform.h"

/* The most nodes in an unrolled loop: by default, and with a pragma. A loop that indexes private
 * memory has the target's own limit, since constant indices let that memory live in registers. */
enum { SMALL_NODES = 96, ASKED_NODES = 12000, MAX_TRIPS = 256 };
/* A share must become variables, whatever its loops hold. Other private memory has one limit on all
 * targets in such a kernel, so that they all accept the same shares. */
enum { SHARE_NODES = 60000, BESIDE_SHARE_NODES = 8000 };
/* On the CPU: the limit with a pragma. An access, with its check, takes the C compiler far longer
 * than any other node, so accesses have weights and a limit of their own. */
enum { SPARING_ASKED_NODES = 2048, MAX_ACCESS_WEIGHT = 64 };
enum { GLOBAL_WEIGHT = 4, GLOBAL_LANE_WEIGHT = 4, LOCAL_LANE_WEIGHT = 3 };

typedef struct loop_survey {
    size_t nodes, access_weight;
    bool has_loop, has_barrier, indexes_private;
    bool chooses_matrix; /* the root of a window or a share is not yet known */
} loop_survey;

static void survey_node(void *state, quoin_ir_node *node) {
    loop_survey *survey = state;
    survey->nodes++;
    survey->has_loop |= node->op == QUOIN_OP_LOOP;
    survey->has_barrier |= quoin_ir_syncs_group(node);
    const quoin_ir_root *root = node->root;
    survey->chooses_matrix |= quoin_ir_is(node, QUOIN_CLASS_REFERENCE) && !root;
    if (root && root->kind == QUOIN_ROOT_PRIVATE) {
        survey->indexes_private |= node->operand_count && !quoin_ir_is_const(node->operands[0]);
    } else if (quoin_ir_is_access(node) && node->access.space == QUOIN_SPACE_LOCAL) {
        survey->access_weight += (size_t)LOCAL_LANE_WEIGHT * node->access.lanes;
    } else if (quoin_ir_is_access(node) && node->access.space == QUOIN_SPACE_GLOBAL) {
        survey->access_weight += GLOBAL_WEIGHT + (size_t)GLOBAL_LANE_WEIGHT * node->access.lanes;
    }
}

static void find_tile_access(void *state, quoin_ir_node *node) {
    if (node->op == QUOIN_OP_LOAD || node->op == QUOIN_OP_STORE)
        *(bool *)state |=
            quoin_ir_is_tile(node->op == QUOIN_OP_LOAD ? node->type : node->operands[1]->type);
}

quoin_unroll_policy quoin_unroll_policy_for(const quoin_job *job,
                                            const quoin_ir_function *function) {
    const quoin_target_info *target = job->target_info;
    if (quoin_spreads_shares(job) && quoin_ir_has_products(&function->body))
        return (quoin_unroll_policy){.roles = quoin_find_loop_roles(job, function),
                                     .private_nodes = BESIDE_SHARE_NODES};
    bool is_sparing = target->unrolls_sparingly && !job->expands_all;
    /* An array of tiles must become variables, and any loop may be one that computes its index. */
    bool has_tile_array = false;
    if (is_sparing)
        quoin_ir_walk(&function->body, find_tile_access, &has_tile_array);
    return (quoin_unroll_policy){.private_nodes = target->private_unroll_nodes,
                                 .is_sparing = is_sparing && !has_tile_array};
}

/* The most trips that are worth unrolling. */
static size_t most_trips(const quoin_ir_node *loop, const loop_survey *survey,
                         quoin_unroll_policy policy) {
    quoin_loop_role role = policy.roles ? policy.roles[loop->id] : QUOIN_LOOP_UNRELATED;
    if (role == QUOIN_LOOP_INDEXES_SHARE)
        return policy.has_no_limit
                   ? MAX_TRIPS
                   : QUOIN_MIN(QUOIN_MAX(SHARE_NODES / survey->nodes, 1), MAX_TRIPS);
    /* Only unrolling can settle that choice, so every target goes as far as a GPU. */
    if (survey->chooses_matrix)
        policy = (quoin_unroll_policy){.private_nodes = SHARE_NODES};
    size_t budget = survey->has_loop || survey->has_barrier ? 0 : SMALL_NODES;
    if (role == QUOIN_LOOP_WAITS && !survey->chooses_matrix)
        return QUOIN_MAX(budget / survey->nodes, 1);
    if (survey->indexes_private)
        budget = policy.private_nodes;
    if (loop->immediate && !policy.is_sparing)
        budget = QUOIN_MAX(budget, ASKED_NODES);
    else if (loop->immediate && survey->indexes_private)
        budget = SPARING_ASKED_NODES;
    size_t most = QUOIN_MIN(budget / survey->nodes, MAX_TRIPS);
    if (policy.is_sparing && survey->access_weight)
        most = QUOIN_MIN(most, MAX_ACCESS_WEIGHT / survey->access_weight);
    /* The last trip usually ends at its test, and costs nothing. */
    most = QUOIN_MAX(most, 1);
    return loop->immediate && !survey->indexes_private ? QUOIN_MIN(most, loop->immediate) : most;
}

/* The interpreter's state. value is the counter's, in the current trip. */
typedef struct trial {
    const quoin_ir_node *loop, *counter;
    uint64_t value;
    quoin_constant_lookup *lookup;
    void *state;
} trial;

static bool evaluate(trial *t, const quoin_ir_node *node, int depth, uint64_t *bits) {
    const quoin_ir_node *known = NULL;
    if (quoin_ir_is_const(node)) {
        known = node;
    } else if (node->id < t->loop->id) {
        known = t->lookup(t->state, node);
    } else if (node->op == QUOIN_OP_GET && !t->counter && node->target->id < t->loop->id) {
        t->counter = node->target;
        known = t->lookup(t->state, t->counter);
        t->value = known ? known->immediate : 0;
    } else if (node->op == QUOIN_OP_GET) {
        *bits = t->value;
        return node->target == t->counter;
    } else if (depth > 0 && node->operand_count <= 3) {
        quoin_ir_node values[3], *operands[3] = {values, values + 1, values + 2};
        for (uint32_t i = 0; i < node->operand_count; i++) {
            values[i] = (quoin_ir_node){.op = QUOIN_OP_CONST, .type = node->operands[i]->type};
            if (!evaluate(t, node->operands[i], depth - 1, &values[i].immediate))
                return false;
        }
        return quoin_ir_fold(node->op, node->type, operands, bits);
    }
    if (known)
        *bits = known->immediate;
    return known != NULL;
}

static uint32_t count_trips(trial t, const quoin_ir_node *condition, uint32_t most) {
    enum { DEPTH = 5 };
    const quoin_ir_node *step = NULL;
    for (uint32_t trips = 1; trips <= most; trips++) {
        uint64_t leaves, next;
        if (!evaluate(&t, condition, DEPTH, &leaves))
            return 0;
        if (leaves)
            return trips;
        for (const quoin_ir_node *node = t.loop->body.first; trips == 1 && node; node = node->next)
            if (node->op == QUOIN_OP_SET && node->target == t.counter)
                step = node;
        if (!step || !evaluate(&t, step->operands[0], DEPTH, &next))
            return 0;
        t.value = next;
    }
    return 0;
}

uint32_t quoin_unroll_count(const quoin_ir_node *loop, bool allows_nested,
                            quoin_unroll_policy policy, quoin_constant_lookup *lookup,
                            void *state) {
    if (loop->immediate == QUOIN_IR_NEVER_UNROLL)
        return 0;
    loop_survey survey = {.nodes = 1};
    quoin_ir_walk(&loop->body, survey_node, &survey);
    if (survey.has_loop && !allows_nested)
        return 0;

    size_t most = most_trips(loop, &survey, policy);
    QUOIN_IR_EACH (node, &loop->body) {
        const quoin_ir_node *last = node->op == QUOIN_OP_IF ? node->body.last : NULL;
        if (!last || last->op != QUOIN_OP_EXIT || last->target->id > loop->id)
            continue;
        trial t = {.loop = loop, .lookup = lookup, .state = state};
        uint32_t trips = count_trips(t, node->operands[0], (uint32_t)most + 1);
        if (trips)
            return trips;
    }
    return 0;
}
