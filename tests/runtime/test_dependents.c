/* Work behind a fault that the host has not seen yet does no harm, and other work still runs. */
#include "runtime/sched/queue.h"
#include "stops.h"

typedef struct scene {
    fixture *t;
    stop_kernels k;
    quoin_buffer *bad, *out;
} scene;

/* The fault stays unknown until the streams are resumed. */
static scene given_a_pending_fault(void **state) {
    fixture *t = *state;
    given_device(t, &patient_device);
    scene s = {t, given_stop_kernels(t), given_words(t, "bad", 0), given_words(t, "out", 0)};
    rig_stall(t->stream);
    when_poisoned(t->stream, s.k, s.bad);
    return s;
}

/* Its upload does not wait behind the stalled stream. */
static quoin_buffer *given_idle_words(fixture *t, size_t count, uint32_t value) {
    quoin_stream *stream;
    expect_success(quoin_stream_create(t->device, NULL, &stream));
    quoin_buffer *buffer = quoin_buffer_create(stream, &(quoin_buffer_desc){.size = 4 * count});
    quoin_fill(stream, buffer, 0, 4 * count, &value, sizeof value);
    expect_success(quoin_stream_sync(stream));
    quoin_stream_release(stream);
    return keep_buffer(t, buffer);
}

static quoin_buffer *words_of(fixture *t, quoin_buffer *buffer, size_t first, size_t count) {
    return keep_buffer(t, quoin_buffer_view(buffer, 4 * first, 4 * count));
}

static void expect_skipped(scene s) {
    rig_resume(NULL);
    const char *message = expect_read_fails(s.t, s.out, QUOIN_OUT_OF_BOUNDS);
    assert_contains(message, "kernel 'poison' wrote out[");
    assert_contains(message, "was skipped");
}

static void a_loop_over_failed_bytes_never_starts(void **state) {
    scene s = given_a_pending_fault(state);
    assert_int_equal(when_copied_by(s.t->stream, s.k.walk, s.out, s.bad), QUOIN_OK);
    quoin_stream_flush(s.t->stream);
    when_copied_by(s.t->stream, s.k.unchecked_walk, s.out, s.bad);
    expect_skipped(s);
}

static void an_unchecked_kernel_never_follows_a_failed_index(void **state) {
    scene s = given_a_pending_fault(state);
    when_copied_by(s.t->stream, s.k.gather, s.out, s.bad);
    expect_skipped(s);
}

static void the_dependence_passes_through_copies_and_harmless_kernels(void **state) {
    scene s = given_a_pending_fault(state);
    quoin_buffer *copy = given_idle_words(s.t, WORDS, 0),
                 *relayed = given_idle_words(s.t, WORDS, 0);
    quoin_copy(s.t->stream, copy, 0, s.bad, 0, BYTES);
    when_copied_by(s.t->stream, s.k.relay, relayed, copy);
    quoin_fill(s.t->stream, s.bad, 0, BYTES, "", 1);
    when_copied_by(s.t->stream, s.k.walk, s.out, relayed);
    expect_skipped(s);
}

static void the_dependence_passes_through_other_streams(void **state) {
    scene s = given_a_pending_fault(state);
    quoin_stream *second = given_stream(s.t, NULL), *third = given_stream(s.t, NULL);
    quoin_buffer *copy = given_idle_words(s.t, WORDS, 0), *last = given_idle_words(s.t, WORDS, 0);
    quoin_copy(second, copy, 0, s.bad, 0, BYTES);
    when_copied_by(third, s.k.relay, last, copy);
    when_copied_by(third, s.k.walk, s.out, last);
    quoin_stream_flush(third);
    expect_skipped(s);
}

static void the_dependence_is_not_lost_among_many_other_outputs(void **state) {
    enum { OTHERS = 150 };
    scene s = given_a_pending_fault(state);
    quoin_buffer *others = given_idle_words(s.t, OTHERS, 0), *one = given_idle_words(s.t, 1, 7);
    for (size_t i = 0; i < OTHERS; i++)
        when_copied_by(s.t->stream, s.k.relay, words_of(s.t, others, i, 1), one);
    when_copied_by(s.t->stream, s.k.walk, s.out, s.bad);
    expect_skipped(s);
    expect_words(s.t->stream, words_of(s.t, others, OTHERS - WORDS, WORDS), 7);
}

static void a_loop_over_other_bytes_or_healed_ones_runs(void **state) {
    enum { HALF = WORDS / 2 };
    scene s = given_a_pending_fault(state);
    quoin_stream *stream = s.t->stream;
    quoin_buffer *outs[3], *good = given_idle_words(s.t, WORDS, 5);
    for (size_t i = 0; i < 3; i++)
        outs[i] = given_idle_words(s.t, HALF, 0);
    quoin_buffer *copy = given_idle_words(s.t, WORDS, 0);
    when_copied_by(stream, s.k.walk, outs[0], good);

    quoin_copy(stream, copy, 0, s.bad, 0, BYTES);
    quoin_copy(stream, copy, 0, good, 0, BYTES);
    when_copied_by(stream, s.k.walk, outs[1], copy);

    quoin_copy(stream, s.bad, 0, good, 0, BYTES / 2);
    when_copied_by(stream, s.k.walk, outs[2], words_of(s.t, s.bad, 0, HALF));
    when_copied_by(stream, s.k.walk, s.out, s.bad);
    expect_skipped(s);
    for (size_t i = 0; i < 3; i++)
        expect_words(stream, outs[i], 5);
}

static void an_indirect_launch_never_takes_its_counts_from_failed_bytes(void **state) {
    fixture *t = *state;
    given_device(t, &patient_device);
    scene s = {t, given_stop_kernels(t), given_words(t, "bad", 0), given_words(t, "out", 0)};
    quoin_kernel *count = given_kernel(t, "runtime/stops.cl", "count_groups");
    quoin_buffer *counts = given_idle_words(t, 3, 1), *in = given_idle_words(t, WORDS, 9);
    const quoin_launch_desc desc = {
        .indirect = counts, .group_size = {WORDS}, QUOIN_ARGS(s.out, in)};
    for (int poisoned = 0; poisoned < 2; poisoned++) {
        expect_success(quoin_stream_sync(t->stream));
        if (poisoned) {
            rig_stall(t->stream);
            when_poisoned(t->stream, s.k, s.bad);
        }
        when_copied_by(t->stream, count, counts, s.bad);
        quoin_launch(t->stream, s.k.relay, &desc);
    }
    expect_skipped(s);
}

/* A queue remembers only so many others, so these two take each other's place. */
static void a_held_launch_may_follow_any_two_streams(void **state) {
    scene s = given_a_pending_fault(state);
    quoin_stream *streams[QUOIN_QUEUE_FOLLOWS + 1];
    for (size_t i = 0; i <= QUOIN_QUEUE_FOLLOWS; i++) {
        streams[i] = given_stream(s.t, NULL);
        rig_stall(streams[i]);
    }
    for (size_t i = 0; i <= QUOIN_QUEUE_FOLLOWS; i++)
        when_copied_by(
            streams[i], s.k.relay,
            keep_buffer(s.t, quoin_buffer_create(streams[i], &(quoin_buffer_desc){.size = BYTES})),
            s.out);
    when_copied_by(given_stream(s.t, NULL), s.k.walk, s.out, s.bad);
    expect_skipped(s);
}

static void a_loop_behind_a_batch_that_failed_on_metal_ends(void **state) {
    given_any_back_end_but("cuda", "a batch that fails on the GPU loses the device");
    given_any_back_end_but("cpu", "a batch never fails");
    scene s = given_a_pending_fault(state);
    quoin_buffer *good = given_idle_words(s.t, WORDS, 5);
    rig_resume(NULL);
    expect_failure(s.t, quoin_stream_sync(s.t->stream), QUOIN_OUT_OF_BOUNDS);
    rig_fault_next_batch(s.t->stream, QUOIN_DEVICE_FAULT);
    rig_stall(s.t->stream);
    when_copied_by(s.t->stream, s.k.relay, s.bad, good);
    quoin_stream_flush(s.t->stream);
    when_copied_by(s.t->stream, s.k.walk, s.out, s.bad);
    quoin_stream_flush(s.t->stream);
    rig_resume(NULL);
    expect_read_fails(s.t, s.out, QUOIN_DEVICE_FAULT);
}

/* More than a queue has numbers for its commands. */
static void a_fault_leaves_no_mark_on_much_later_work(void **state) {
    scene s = given_a_pending_fault(state);
    when_copied_by(s.t->stream, s.k.walk, s.out, s.bad);
    expect_skipped(s);
    quoin_buffer *a = given_idle_words(s.t, 4, 3), *b = given_idle_words(s.t, 4, 0);
    for (size_t i = 0; i < 1100; i++) {
        when_copied_by(s.t->stream, s.k.walk, b, a);
        when_copied_by(s.t->stream, s.k.walk, a, b);
    }
    expect_words(s.t->stream, a, 3);
}

/* ---- Indirect launches without groups ---- */

static void when_copied_indirectly(scene s, quoin_buffer *out, uint32_t groups) {
    quoin_buffer *counts = given_idle_words(s.t, 3, 1);
    quoin_fill(s.t->stream, counts, 0, sizeof groups, &groups, sizeof groups);
    quoin_launch(s.t->stream, s.k.relay,
                 &(quoin_launch_desc){.indirect = counts,
                                      .group_size = {1},
                                      QUOIN_ARGS(quoin_out(out), given_idle_words(s.t, WORDS, 9))});
}

static void an_empty_launch_heals_neither_a_pending_failure_nor_a_known_one(void **state) {
    scene s = given_a_pending_fault(state);
    for (int known = 0; known < 2; known++) {
        rig_stall(s.t->stream);
        when_copied_indirectly(s, s.bad, 0);
        when_copied_by(s.t->stream, s.k.walk, s.out, s.bad);
        expect_skipped(s);
        expect_read_fails(s.t, s.bad, QUOIN_OUT_OF_BOUNDS);
    }
    when_copied_indirectly(s, s.bad, WORDS);
    when_copied_by(s.t->stream, s.k.walk, s.out, s.bad);
    expect_words(s.t->stream, s.out, 9);
}

static void an_empty_launch_heals_no_tensor_and_fails_nothing_new(void **state) {
    scene s = given_a_pending_fault(state);
    rig_resume(NULL);
    expect_failure(s.t, quoin_stream_sync(s.t->stream), QUOIN_OUT_OF_BOUNDS);
    const quoin_layout even = {.element_size = 4, .rank = 1, .shape = {WORDS / 2}, .strides = {2}};
    quoin_buffer *tensor = keep_buffer(s.t, quoin_buffer_tensor(s.bad, &even));
    when_copied_indirectly(s, tensor, 0);
    when_copied_indirectly(s, s.out, 0);
    quoin_fill(s.t->stream, s.bad, 0, 4, "", 1);
    expect_success(quoin_stream_sync(s.t->stream));
    expect_read_fails(s.t, tensor, QUOIN_OUT_OF_BOUNDS);
    expect_words(s.t->stream, words_of(s.t, s.bad, 0, 1), 0);
    expect_words(s.t->stream, s.out, 0);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        rig_test(a_loop_over_failed_bytes_never_starts),
        rig_test(an_unchecked_kernel_never_follows_a_failed_index),
        rig_test(the_dependence_passes_through_copies_and_harmless_kernels),
        rig_test(the_dependence_passes_through_other_streams),
        rig_test(the_dependence_is_not_lost_among_many_other_outputs),
        rig_test(a_loop_over_other_bytes_or_healed_ones_runs),
        rig_test(an_indirect_launch_never_takes_its_counts_from_failed_bytes),
        rig_test(a_held_launch_may_follow_any_two_streams),
        rig_test(a_loop_behind_a_batch_that_failed_on_metal_ends),
        rig_test(a_fault_leaves_no_mark_on_much_later_work),
        rig_test(an_empty_launch_heals_neither_a_pending_failure_nor_a_known_one),
        rig_test(an_empty_launch_heals_no_tensor_and_fails_nothing_new),
    };
    return RUN_ON_EVERY_RIG(argc, argv, tests);
}
