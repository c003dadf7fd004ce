/* Each operation, when something runs short: the budget, the host's memory or the back end. It must
 * give the right bytes or a clear error. QUOIN_TEST_THOROUGH=1 takes long tensors. */
#include <math.h>

#include "counted_alloc.h"
#include "operations.h"
#include "runtime/verify.h"
#include "words.h"

static size_t n = FEW_WORDS;

/* The output lies one word after the input, so most operations need a temporary. */
typedef struct trial {
    fixture *t;
    quoin_ops *ops;
    quoin_buffer *both, *in, *out;
    uint32_t *data, *expected, *got;
    uint64_t seed;
} trial;

static size_t operand_bytes(void) {
    return quoin_align_up(4 * (n + 1), 256);
}

static trial given_trial(fixture *t) {
    return (trial){.t = t,
                   .ops = quoin_ops_create(t->device, NULL),
                   .data = given_memory(t, operand_bytes()),
                   .expected = given_memory(t, 4 * n),
                   .got = given_memory(t, 4 * n),
                   .seed = 1};
}

static void given_operands(trial *x) {
    x->both = quoin_buffer_create(
        x->t->stream,
        &(quoin_buffer_desc){.size = operand_bytes(), .allocation = QUOIN_ALLOCATION_PERSISTENT});
    x->in = quoin_buffer_view(x->both, 0, 4 * n);
    x->out = quoin_buffer_view(x->both, 4, 4 * n);
}

/* New each time, so that what a temporary still holds is never right. */
static void given_data(trial *x) {
    for (size_t i = 0; i <= n; i++)
        x->data[i] = (uint32_t)next_random(&x->seed);
    quoin_error_release(quoin_stream_sync(x->t->stream));
    quoin_write(x->t->stream, x->both, 0, x->data, operand_bytes());
    expect_success(quoin_stream_sync(x->t->stream));
}

static bool is_near(uint32_t got, uint32_t expected) {
    float a, b;
    memcpy(&a, &got, sizeof a);
    memcpy(&b, &expected, sizeof b);
    return fabsf(a - b) <= 1e-3f * fabsf(b) + 1e-7f;
}

/* Returns the error of reading the output. Without one, the output must be right. */
static quoin_error *check_output(trial *x, const operation *which) {
    size_t count = answer_of(which, x->expected, x->data, n);
    quoin_error *error = quoin_read(x->t->stream, x->out, 0, x->got, 4 * count);
    for (size_t i = 0; !error && i < count; i++)
        if (x->got[i] != x->expected[i] &&
            !(which->gives_floats && is_near(x->got[i], x->expected[i])))
            fail_msg("%s: word %zu is %#x, not %#x", which->name, i, x->got[i], x->expected[i]);
    assert_null(quoin_device_verify(x->t->device));
    return error;
}

/* ---- The budget ---- */

enum { BALLAST = 24 };

/* The operands and the ballast fill the budget, in one page. So the room that a piece of ballast
 * leaves is of no use to a temporary until the operands have moved. */
static void each_operation_runs_as_soon_as_the_budget_has_room(void **state) {
    fixture *t = *state;
    size_t piece = quoin_align_up(n / 2, 256), budget = operand_bytes() + BALLAST * piece;
    given_device(t, &(quoin_device_desc){.memory_budget = budget});
    trial x = given_trial(t);
    quoin_buffer_desc desc = {.allocation = QUOIN_ALLOCATION_PERSISTENT};
    for (const operation *which = operations; which < operations + OPERATIONS; which++) {
        desc.size = budget;
        quoin_buffer_release(quoin_buffer_create(t->stream, &desc));
        given_operands(&x);
        quoin_buffer *ballast[BALLAST];
        desc.size = piece;
        for (size_t i = 0; i < BALLAST; i++)
            ballast[i] = quoin_buffer_create(t->stream, &desc);
        assert_int_equal(quoin_memory_report(t->device).live_bytes, budget);

        size_t freed = 0, moved = quoin_memory_report(t->device).relocated_bytes;
        for (;; quoin_buffer_release(ballast[freed++])) {
            given_data(&x);
            when_operated(which, x.ops, t->stream, x.out, x.in);
            quoin_error *error = check_output(&x, which);
            assert_int_equal(quoin_memory_report(t->device).live_bytes, budget - freed * piece);
            if (!error)
                break;
            assert_contains(expect_failure(t, error, QUOIN_OUT_OF_MEMORY), "allowed by the budget");
            assert_true(freed < BALLAST);
        }
        moved = quoin_memory_report(t->device).relocated_bytes - moved;
        if (which->ignores_input ? freed != 0 : !freed || moved < operand_bytes())
            fail_msg("%s was refused %zu times, and moved %zu bytes", which->name, freed, moved);
        while (freed < BALLAST)
            quoin_buffer_release(ballast[freed++]);
        QUOIN_RELEASE(x.both, x.in, x.out);
    }
    assert_int_equal(rig_count().peak_device_bytes, budget);
    quoin_ops_release(x.ops);
}

/* ---- Sweeps, with the kernels loaded. test_sweeps.c covers the loading. ---- */

/* 0 disarms. Returns how many calls have failed so far. */
typedef uint64_t arming(uint64_t nth, bool and_later);

static uint64_t fail_allocation(uint64_t nth, bool and_later) {
    fails_later_ones = and_later;
    failing_allocation = nth ? allocations + (long)nth : 0;
    return (uint64_t)refusals;
}

static uint64_t fail_back_end_call(uint64_t nth, bool and_later) {
    rig_fail_call_from_now(nth, and_later);
    return rig_count().failed_calls;
}

static void sweep(trial *x, const operation *which, arming *arm) {
    uint64_t noticed = 0;
    given_data(x);
    when_operated(which, x->ops, x->t->stream, x->out, x->in);
    expect_success(check_output(x, which));
    for (int later = 0; later < 2; later++) {
        bool fired = true;
        for (uint64_t nth = 1; fired; nth++) {
            given_data(x);
            uint64_t before = arm(0, false);
            arm(nth, later);
            when_operated(which, x->ops, x->t->stream, x->out, x->in);
            quoin_error_release(quoin_stream_sync(x->t->stream));
            arm(0, false);
            fired = arm(0, false) != before;
            quoin_error *error = check_output(x, which);
            quoin_code code = quoin_error_code(error);
            if (error && !(fired && (code == QUOIN_OUT_OF_MEMORY || code == QUOIN_DEVICE_FAULT)))
                fail_msg("%s: %s", which->name, quoin_error_message(error));
            noticed += error != NULL;
            quoin_error_release(error);
        }
    }
    assert_true(noticed >= 2);
}

static void any_allocation_or_back_end_call_of_an_operation_can_fail(void **state) {
    fixture *t = *state;
    given_device_that_never_batches(t, NULL);
    /* Otherwise the CPU, whose batches never really fail, could report a consequence first. */
    rig_set_schedule(RIG_LAZY_ALONE);
    trial x = given_trial(t);
    given_operands(&x);
    for (const operation *which = operations; which < operations + OPERATIONS; which++) {
        sweep(&x, which, fail_allocation);
        sweep(&x, which, fail_back_end_call);
    }
    QUOIN_RELEASE(x.both, x.in, x.out, x.ops);
}

static long blocks_before;

static int begin(void **state) {
    blocks_before = live_blocks;
    return rig_begin(state);
}

static int end_without_leaks(void **state) {
    failing_allocation = 0;
    rig_end(state);
    assert_int_equal(live_blocks, blocks_before);
    return 0;
}

#define operation_test(function) cmocka_unit_test_setup_teardown(function, begin, end_without_leaks)

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        operation_test(each_operation_runs_as_soon_as_the_budget_has_room),
        operation_test(any_allocation_or_back_end_call_of_an_operation_can_fail),
    };
    if (number_from_environment("QUOIN_TEST_THOROUGH", 0))
        n = MANY_WORDS;
    return RUN_ON_EVERY_RIG(argc, argv, tests);
}
