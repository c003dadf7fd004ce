/* strips.c: uses a loop's counter to keep the cost of polling out of its trips.
 *
 * A loop polls between strips of trips. Where its step is a constant, a strip is measured: it knows
 * its number of trips as it begins, and counts them down in place of testing the counter.
 *
 * Even that is too much for a small loop of few trips, so one is written twice. If a test at its
 * entry finds that it ends within one strip, the plain copy runs, which never polls. The test fails
 * for a step of 0, and for a counter that could wrap around before it passes the limit. A small
 * nest of two levels has one such test for all of it, if its inner loops have fixed bounds.
 */
#include <inttypes.h>

#include "compiler/emit/gpu/gpu.h"
#include "compiler/passes/interval.h"
#include "compiler/passes/trips.h"

/* In a larger loop, counting is cheap, and a second copy is slow to compile. */
enum { MOST_OPERATIONS = 128 };

/* How many operations lie between a counter's test and what is known outside the loop, at most. */
enum { MOST_DEPTH = 8 };

/* The trips of each loop in the plain copy of a nest. */
enum { NEST_TRIPS = 128 };

static bool holds_polls(const quoin_gpu_writer *writer, const quoin_ir_node *node) {
    return writer->traits[node->id] & QUOIN_GPU_POLLS;
}

static size_t count_nodes(const quoin_ir_block *block) {
    size_t count = 0;
    QUOIN_IR_EACH (node, block)
        count += 1 + count_nodes(&node->body) + count_nodes(&node->otherwise);
    return count;
}

static bool is_small_nest(const quoin_gpu_writer *writer, const quoin_ir_node *loop) {
    bool is_nest = false;
    QUOIN_IR_EACH (node, &loop->body) {
        if (!holds_polls(writer, node))
            continue;
        if (!node->loop_bound || !node->loop_bound->fixed_first ||
            node->trip_operations > MOST_OPERATIONS)
            return false;
        is_nest = true;
    }
    return is_nest && count_nodes(&loop->body) <= MOST_OPERATIONS;
}

/* Work-items may choose different copies, so they must not need each other. */
bool quoin_gpu_has_plain_copy(const quoin_gpu_writer *writer, const quoin_ir_node *loop) {
    return loop->loop_bound && loop->immediate != QUOIN_IR_NEVER_UNROLL &&
           !(loop->loop_flags & QUOIN_IR_LOOP_CONVERGENT) &&
           (loop->trip_operations <= MOST_OPERATIONS || is_small_nest(writer, loop));
}

/* ---- Looking ahead ---- */

static bool feeds(const quoin_ir_node *node, const quoin_ir_node *value, int depth) {
    for (uint32_t i = 0; depth && node != value && i < value->operand_count; i++)
        if (feeds(node, value->operands[i], depth - 1))
            return true;
    return node == value;
}

/* Writes the nodes at the top level of the loop that any of the values needs. */
static void compute(quoin_gpu_writer *writer, const quoin_ir_node *loop,
                    const quoin_ir_node *const *values, size_t count) {
    QUOIN_IR_EACH (node, &loop->body) {
        bool is_needed = false;
        for (size_t i = 0; i < count; i++)
            is_needed |= feeds(node, values[i], MOST_DEPTH);
        if (is_needed && node->op != QUOIN_OP_CONST && node->op != QUOIN_OP_PARAM)
            quoin_gpu_statement(writer, node);
    }
}

/* Computes the next trip's test. Also defines q_step, toward the limit, and q_gap, which is how far
 * the counter may move and still pass the test, if it does now. */
static void look_ahead(quoin_gpu_writer *writer, const quoin_ir_node *loop) {
    const quoin_ir_bound *bound = loop->loop_bound;
    compute(writer, loop, (const quoin_ir_node *[]){bound->test, bound->step}, 2);
    const char *type = quoin_gpu_types[bound->counter->type];
    quoin_gpu_line(writer, "%s q_step = %s%s;", type, bound->negates_step ? "0u - " : "",
                   quoin_gpu_value(writer, bound->step));
    quoin_gpu_line(writer, "%s q_gap = %s - %s - %du;", type,
                   quoin_gpu_value(writer, bound->rises ? bound->limit : bound->counter),
                   quoin_gpu_value(writer, bound->rises ? bound->counter : bound->limit),
                   !bound->admits_limit);
}

static bool is_widened(const quoin_ir_bound *bound) {
    return quoin_ir_is_extension(bound->counter);
}

static bool is_signed(const quoin_ir_bound *bound) {
    return bound->test->op == QUOIN_OP_SLT || bound->test->op == QUOIN_OP_SLE;
}

/* The last value that the counter has before it wraps around, as the test sees it. */
static const char *end_of_range(quoin_gpu_writer *writer, const quoin_ir_bound *bound) {
    bool is_long = bound->counter->type == QUOIN_IR_I64;
    uint64_t most = is_long ? UINT64_MAX : UINT32_MAX, least = 0;
    if (is_widened(bound)) {
        bool has_sign = bound->counter->op == QUOIN_OP_SEXT;
        most = has_sign ? INT32_MAX : UINT32_MAX;
        least = has_sign && is_signed(bound) ? ~most : 0;
    } else if (is_signed(bound)) {
        most /= 2;
        least = most + 1;
    }
    return QUOIN_GPU_FORMAT(writer, "0x%" PRIx64 "%s", bound->rises ? most : least,
                            is_long ? "UL" : "u");
}

/* Follows a condition: that the step which passes the limit stays in the counter's range. */
static const char *and_cannot_wrap(quoin_gpu_writer *writer, const quoin_ir_bound *bound) {
    if (bound->test->op == QUOIN_OP_EQ || bound->test->op == QUOIN_OP_NE)
        return "";
    const char *end = end_of_range(writer, bound), *limit = quoin_gpu_value(writer, bound->limit);
    const char *high = bound->rises ? end : limit, *low = bound->rises ? limit : end;
    const char *has_room =
        QUOIN_GPU_FORMAT(writer, " && %s - %s >= q_step - %du", high, low, !bound->admits_limit);
    const char *cast = is_signed(bound) ? "(long)" : "";
    if (!is_widened(bound))
        return has_room;
    return QUOIN_GPU_FORMAT(writer, "%s && %s%s <= %s%s", has_room, cast, low, cast, high);
}

/* The IF that leaves the loop by its bound, if that is the first thing that a trip does. */
static const quoin_ir_node *leading_exit(const quoin_ir_node *loop) {
    const quoin_ir_bound *bound = loop->loop_bound;
    const quoin_ir_node *node = loop->body.first;
    while (node->op == QUOIN_OP_GET || quoin_ir_has(node, QUOIN_IR_PURE) ||
           feeds(node, bound->test, MOST_DEPTH))
        node = node->next;
    bool only_leaves = node->op == QUOIN_OP_IF && node->operands[0] == bound->test &&
                       bound->leaves_if && !node->otherwise.first && node->body.first &&
                       node->body.first->op == QUOIN_OP_EXIT && node->body.first->target == loop;
    return only_leaves ? node : NULL;
}

/* ---- The test for the plain copy ---- */

static const char *is_near_zero(quoin_gpu_writer *writer, const quoin_ir_node *value) {
    return QUOIN_GPU_FORMAT(writer, "%s + %du <= %du", quoin_gpu_value(writer, value),
                            QUOIN_SAFE_MAGNITUDE, 2 * QUOIN_SAFE_MAGNITUDE);
}

/* Like `is_done || is_brief`, but only for values with which ptxas counts rightly: see
 * passes/gpu/restrain_loops.c. A step that is unknown here may be a constant by the time that ptxas
 * sees it. If the test leads the trip, a finished loop is safe, and any other needs only a small
 * gap and step.
 */
static const char *ends_safely(quoin_gpu_writer *writer, const quoin_ir_node *loop, uint32_t trips,
                               const char *is_done, const char *is_brief) {
    enum { SAFE_GAP = 2 * QUOIN_SAFE_MAGNITUDE };
    const quoin_ir_bound *bound = loop->loop_bound;
    int64_t most = QUOIN_MIN(QUOIN_SAFE_STEP, SAFE_GAP / trips);
    bool is_small = quoin_interval_within(bound->step->interval, -most, most);
    const char *step =
        is_small ? "" : QUOIN_GPU_FORMAT(writer, " && q_step <= %du", QUOIN_SAFE_STEP);
    if (!leading_exit(loop))
        return QUOIN_GPU_FORMAT(writer, "(%s || (%s)) && %s && %s%s", is_done, is_brief,
                                is_near_zero(writer, bound->counter),
                                is_near_zero(writer, bound->limit), step);
    const char *gap = is_small ? "" : QUOIN_GPU_FORMAT(writer, " && q_gap < %du", SAFE_GAP);
    return QUOIN_GPU_FORMAT(writer, "%s || (%s%s%s)", is_done, is_brief, gap, step);
}

/* `outer` is the loop that is about to begin: this one, or the one around it. */
static void test_trips(quoin_gpu_writer *writer, const quoin_ir_node *outer,
                       const quoin_ir_node *loop, uint32_t trips) {
    const quoin_ir_bound *bound = loop->loop_bound;
    quoin_gpu_line(writer, "{");
    if (loop != outer) {
        const quoin_ir_node *fixed[] = {bound->fixed_first, bound->step, bound->limit};
        compute(writer, outer, fixed, QUOIN_COUNT(fixed));
        quoin_gpu_line(writer, "%s v%u = %s;", quoin_gpu_types[bound->fixed_first->type],
                       bound->variable->id, quoin_gpu_value(writer, bound->fixed_first));
    }
    look_ahead(writer, loop);
    const char *gap_per_trip =
        writer->dialect->avoids_division
            ? quoin_gpu_quotient(writer, bound->counter->type, "q_gap", trips)
            : QUOIN_GPU_FORMAT(writer, "q_gap / %uu", trips);
    const char *is_done = QUOIN_GPU_FORMAT(writer, "%s%s", bound->leaves_if ? "" : "!",
                                           quoin_gpu_value(writer, bound->test));
    const char *is_brief =
        QUOIN_GPU_FORMAT(writer, "%s < q_step%s", gap_per_trip, and_cannot_wrap(writer, bound));
    const char *ends = writer->dialect->miscounts_far_loops && is_signed(bound)
                           ? ends_safely(writer, loop, trips, is_done, is_brief)
                           : QUOIN_GPU_FORMAT(writer, "%s || (%s)", is_done, is_brief);
    quoin_gpu_line(writer, "q_ends%u = q_ends%u && (%s);", outer->id, outer->id, ends);
    quoin_gpu_line(writer, "}");
}

const char *quoin_gpu_ends_soon(quoin_gpu_writer *writer, const quoin_ir_node *loop,
                                uint32_t trips) {
    quoin_gpu_line(writer, "bool q_ends%u = true;", loop->id);
    test_trips(writer, loop, loop, is_small_nest(writer, loop) ? NEST_TRIPS : trips);
    QUOIN_IR_EACH (node, &loop->body)
        if (holds_polls(writer, node))
            test_trips(writer, loop, node, NEST_TRIPS);
    /* What the test proves would change how the plain copy is unrolled, and so its registers. */
    const char *conceal = writer->dialect->conceal;
    return QUOIN_GPU_FORMAT(writer, "%s(q_ends%u)", conceal ? conceal : "", loop->id);
}

/* ---- Measured strips ---- */

const quoin_ir_node *quoin_gpu_measurable_exit(const quoin_ir_node *loop) {
    const quoin_ir_bound *bound = loop->loop_bound;
    bool is_measured =
        bound && !is_widened(bound) && quoin_ir_is_const(bound->step) && bound->step->immediate;
    return is_measured ? leading_exit(loop) : NULL;
}

void quoin_gpu_leave_if_done(quoin_gpu_writer *writer, const quoin_ir_node *loop) {
    const quoin_ir_node *test = loop->loop_bound->test;
    quoin_gpu_line(writer, "{");
    compute(writer, loop, &test, 1);
    quoin_gpu_line(writer, "if (%s) break;", quoin_gpu_value(writer, test));
    quoin_gpu_line(writer, "}");
}

static const char *steps_in_gap(quoin_gpu_writer *writer, const quoin_ir_bound *bound) {
    if (!writer->dialect->avoids_division)
        return "q_gap / q_step";
    quoin_ir_type type = bound->counter->type;
    uint64_t step = bound->negates_step ? 0 - bound->step->immediate : bound->step->immediate;
    return quoin_gpu_quotient(writer, type, "q_gap", type == QUOIN_IR_I32 ? (uint32_t)step : step);
}

void quoin_gpu_measure_strip(quoin_gpu_writer *writer, const quoin_ir_node *loop) {
    quoin_gpu_line(writer, "{");
    look_ahead(writer, loop);
    quoin_gpu_line(writer, "if (%s) break;", quoin_gpu_value(writer, loop->loop_bound->test));
    const char *steps = steps_in_gap(writer, loop->loop_bound);
    quoin_gpu_line(writer, "if (%s < q_trips%u) q_trips%u = (uint)(%s) + 1u;", steps, loop->id,
                   loop->id, steps);
    quoin_gpu_line(writer, "}");
}

/* A kernel has the registers that its greediest loop needs. So a strip is unrolled only where the
 * loop itself is likely to be. */
bool quoin_gpu_may_unroll_strip(const quoin_ir_node *loop) {
    int64_t step = quoin_ir_signed(loop->loop_bound->step);
    return (step == 1 || step == -1) && loop->immediate != QUOIN_IR_NEVER_UNROLL;
}

/* ---- Other strips ---- */

/* In a tiny loop, counting each trip would be much of the work. */
uint32_t quoin_gpu_trips_per_count(const quoin_gpu_writer *writer, const quoin_ir_node *loop) {
    enum { TINY_OPERATIONS = 48, TINY_COPIES = 32 };
    bool is_tiny = loop->trip_operations <= TINY_OPERATIONS &&
                   loop->immediate != QUOIN_IR_NEVER_UNROLL &&
                   !(loop->loop_flags & QUOIN_IR_LOOP_CONVERGENT);
    return is_tiny && !quoin_gpu_has_plain_copy(writer, loop) ? TINY_COPIES : 1;
}
