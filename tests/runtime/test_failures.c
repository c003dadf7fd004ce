#include <pthread.h>
#include <stdio.h>

#include "words.h"

static quoin_buffer *given_failed_words(fixture *t, kernels k, const char *label) {
    quoin_buffer *buffer = given_words(t, label, 0);
    when_derived(t->stream, k, buffer, given_words(t, NULL, 0), FAILED_ASSERTION);
    expect_failure(t, quoin_stream_sync(t->stream), QUOIN_ASSERTION_FAILED);
    return buffer;
}

static quoin_buffer *words_of(fixture *t, quoin_buffer *buffer, size_t first, size_t count) {
    return keep_buffer(t, quoin_buffer_view(buffer, 4 * first, 4 * count));
}

static void an_out_of_bounds_write_is_named_and_spares_the_neighbour(void **state) {
    fixture *t = *state;
    kernels k = given_kernels(t);
    quoin_buffer *result = given_words(t, "result", 7), *in = given_words(t, "in", 1);
    quoin_buffer *out = words_of(t, result, 0, 10), *neighbour = words_of(t, result, 10, 10);
    assert_int_equal(when_derived(t->stream, k, out, in, OUT_OF_BOUNDS_WRITE), QUOIN_OK);

    const char *message = expect_read_fails(t, out, QUOIN_OUT_OF_BOUNDS);
    assert_contains(message, "reading buffer 'result'");
    assert_contains(message, "kernels.cl:15:");
    assert_contains(message, "kernel 'combine' wrote out[10]");
    assert_contains(message, "argument 'out' (buffer 'result') has 10 elements");
    expect_words(t->stream, neighbour, 7);
    expect_words(t->stream, in, 1);
}

static void a_fault_fails_its_own_command_and_no_other_of_the_batch(void **state) {
    fixture *t = *state;
    kernels k = given_kernels(t);
    quoin_buffer *in = given_words(t, "in", 1), *outs[3];
    for (size_t i = 0; i < 3; i++)
        outs[i] = given_words(t, NULL, 0);
    for (size_t i = 0; i < 3; i++)
        when_derived(t->stream, k, outs[i], in, i == 1 ? FAILED_ASSERTION : NO_TROUBLE);
    expect_words(t->stream, outs[2], 5);
    assert_contains(expect_read_fails(t, outs[1], QUOIN_ASSERTION_FAILED), "trouble != 2");
    expect_words(t->stream, outs[0], 5);
}

static void a_gpu_error_reaches_work_already_queued_on_another_stream(void **state) {
    fixture *t = *state;
    kernels k = given_kernels(t);
    quoin_stream *first = given_stream(t, NULL), *second = given_stream(t, NULL);
    const quoin_code codes[] = {QUOIN_DEVICE_FAULT, QUOIN_WATCHDOG};
    for (size_t i = 0; i < 2; i++) {
        quoin_buffer *a = given_words(t, "A", 0), *b = given_words(t, "B", 0),
                     *c = given_words(t, "C", 0);
        rig_stall(first);
        rig_fault_next_batch(first, codes[i]);
        when_set(first, k, a, 1);
        assert_int_equal(when_derived(second, k, b, a, NO_TROUBLE), QUOIN_OK);
        when_set(second, k, c, 3);
        quoin_stream_flush(second);
        rig_resume(first);

        assert_contains(expect_read_fails(t, b, codes[i]),
                        "'combine' was skipped: it needs buffer 'A'");
        assert_contains(expect_read_fails(t, a, codes[i]), "kernel 'set'");
        expect_words(second, c, 3);
        expect_failure(t, quoin_stream_sync(first), codes[i]);
        expect_failure(t, quoin_stream_sync(second), codes[i]);
        assert_int_equal(rig_count().resets, i + 1);

        when_bumped(first, k, c, 1);
        when_bumped(second, k, c, 1);
        expect_words(first, c, 5);
        expect_success(quoin_stream_sync(first));
        expect_success(quoin_stream_sync(second));
    }
}

static void a_consumer_is_not_done_before_its_producers_outcome_is_known(void **state) {
    fixture *t = *state;
    kernels k = given_kernels(t);
    quoin_stream *producer = given_stream(t, NULL);
    quoin_buffer *a = given_words(t, "A", 0), *b = given_words(t, "B", 0);
    rig_hide_completion(producer);
    rig_fault_next_batch(producer, QUOIN_DEVICE_FAULT);
    when_set(producer, k, a, 1);
    when_derived(t->stream, k, b, a, NO_TROUBLE);
    expect_failure(t, quoin_buffer_wait_for(b, 20000000), QUOIN_TIMED_OUT);
    rig_resume(producer);
    expect_read_fails(t, b, QUOIN_DEVICE_FAULT);
}

static void a_late_fault_follows_later_writes_and_clears_no_other_failure(void **state) {
    fixture *t = *state;
    kernels k = given_kernels(t);
    quoin_kernel *broken = broken_kernel(t->device);
    quoin_buffer *in = given_words(t, "in", 1), *x = given_words(t, "x", 0),
                 *copy = given_words(t, "copy", 0);
    quoin_buffer *healed = words_of(t, x, 0, 8), *refailed = words_of(t, x, 8, 8),
                 *rest = words_of(t, x, 16, 8);
    rig_stall(t->stream);
    when_derived(t->stream, k, x, in, OUT_OF_BOUNDS_WRITE);
    quoin_copy(t->stream, copy, 0, x, 0, 32);
    quoin_fill(t->stream, x, 0, 64, "", 1);
    quoin_copy(t->stream, copy, 32, x, 0, 32);
    quoin_launch(t->stream, broken, &(quoin_launch_desc){QUOIN_ITEMS(1), QUOIN_ARGS(refailed)});
    quoin_kernel_release(broken);
    rig_resume(t->stream);

    expect_words(t->stream, healed, 0);
    expect_read_fails(t, refailed, QUOIN_COMPILE_FAILED);
    expect_read_fails(t, rest, QUOIN_OUT_OF_BOUNDS);
    expect_read_fails(t, words_of(t, copy, 0, 8), QUOIN_OUT_OF_BOUNDS);
    expect_words(t->stream, words_of(t, copy, 8, 8), 0);
    expect_failure(t, quoin_stream_sync(t->stream), QUOIN_OUT_OF_BOUNDS);
}

static void a_late_fault_does_not_reach_the_next_owner_of_the_memory(void **state) {
    fixture *t = *state;
    kernels k = given_kernels(t);
    quoin_buffer *in = given_words(t, "in", 1);
    quoin_buffer *old = quoin_buffer_create(t->stream, &(quoin_buffer_desc){.size = BYTES});
    rig_set_schedule(RIG_LAZY);
    when_derived(t->stream, k, old, in, OUT_OF_BOUNDS_WRITE);
    quoin_buffer_release(old);
    quoin_buffer *fresh =
        keep_buffer(t, quoin_buffer_create(t->stream, &(quoin_buffer_desc){.size = BYTES}));
    when_set(t->stream, k, fresh, 4);
    expect_words(t->stream, fresh, 4);
    expect_failure(t, quoin_stream_sync(t->stream), QUOIN_OUT_OF_BOUNDS);
}

static void only_the_bytes_that_are_written_heal(void **state) {
    fixture *t = *state;
    kernels k = given_kernels(t);
    quoin_buffer *x = given_failed_words(t, k, "x"), *clean = given_words(t, "clean", 0);
    uint32_t zero = 0;
    quoin_write(t->stream, x, 4, &zero, 4);
    quoin_fill(t->stream, x, 12, 4, &zero, 4);
    quoin_copy(t->stream, x, 20, clean, 0, 4);
    quoin_launch(
        t->stream, k.set,
        &(quoin_launch_desc){QUOIN_ITEMS(1), QUOIN_ARGS(quoin_out(quoin_range(x, 28, 4)), 0)});
    for (size_t i = 0; i < 8; i += 2) {
        expect_read_fails(t, words_of(t, x, i, 1), QUOIN_ASSERTION_FAILED);
        expect_words(t->stream, words_of(t, x, i + 1, 1), 0);
    }
}

static void a_kernel_that_writes_part_of_a_failed_buffer_heals_none_of_it(void **state) {
    fixture *t = *state;
    kernels k = given_kernels(t);
    quoin_buffer *x = given_failed_words(t, k, "x");
    assert_int_equal(
        quoin_launch(t->stream, k.set, &(quoin_launch_desc){QUOIN_ITEMS(1), QUOIN_ARGS(x, 1)}),
        QUOIN_OK);
    expect_failure(t, quoin_buffer_check(x), QUOIN_ASSERTION_FAILED);
    expect_failure(t, quoin_buffer_wait(x), QUOIN_ASSERTION_FAILED);
    expect_read_fails(t, words_of(t, x, 1, 1), QUOIN_ASSERTION_FAILED);

    /* A kernel that reads the buffer too is skipped, whatever is promised. */
    assert_int_equal(
        quoin_launch(t->stream, k.bump,
                     &(quoin_launch_desc){QUOIN_ITEMS(WORDS), QUOIN_ARGS(quoin_out(x), 1)}),
        QUOIN_ASSERTION_FAILED);
}

static void a_read_lists_the_skips_briefly(void **state) {
    fixture *t = *state;
    kernels k = given_kernels(t);
    quoin_buffer *x = given_failed_words(t, k, "x"), *y = given_words(t, "y", 0),
                 *z = given_words(t, "z", 0);
    uint64_t launches = quoin_device_stats(t->device).launches;
    assert_int_equal(when_derived(t->stream, k, y, x, NO_TROUBLE), QUOIN_ASSERTION_FAILED);
    assert_int_equal(quoin_copy(t->stream, z, 0, y, 0, BYTES), QUOIN_ASSERTION_FAILED);
    assert_contains(expect_read_fails(t, z, QUOIN_ASSERTION_FAILED),
                    "'\n"
                    "  so kernel 'combine' was skipped: it needs buffer 'x'\n"
                    "  so a copy was skipped: it needs buffer 'y'\n"
                    "  while reading buffer 'z'");

    for (int i = 0; i < 1000; i++)
        when_bumped(t->stream, k, z, 1);
    const char *message = expect_read_fails(t, z, QUOIN_ASSERTION_FAILED);
    assert_contains(message, "  so kernel 'bump' was skipped 1000 times: it needs buffer 'z'\n");
    assert_contains(message, "it needs buffer 'x'");
    assert_contains(message, "failed the assertion");
    assert_int_equal(quoin_device_stats(t->device).launches, launches);
}

static void without_a_manifest_the_declared_roles_decide(void **state) {
    fixture *t = *state;
    quoin_kernel *broken = broken_kernel(t->device);
    quoin_buffer *in = given_words(t, "in", 1), *out = given_words(t, "out", 2),
                 *unknown = given_words(t, "unknown", 3);
    assert_int_equal(
        quoin_launch(t->stream, broken,
                     &(quoin_launch_desc){QUOIN_ITEMS(1),
                                          QUOIN_ARGS(quoin_in(in), quoin_out(out), unknown)}),
        QUOIN_COMPILE_FAILED);
    quoin_kernel_release(broken);
    expect_words(t->stream, in, 1);
    assert_contains(expect_read_fails(t, out, QUOIN_COMPILE_FAILED), "nonsense");
    expect_read_fails(t, unknown, QUOIN_COMPILE_FAILED);
}

static void a_buffer_without_memory_never_heals_and_skips_all_that_names_it(void **state) {
    fixture *t = *state;
    kernels k = given_kernels(t);
    quoin_buffer *huge = keep_buffer(
        t, quoin_buffer_create(t->stream, &(quoin_buffer_desc){.size = SIZE_MAX, .label = "huge"}));
    quoin_buffer *part = words_of(t, huge, 0, WORDS), *y = given_words(t, "y", 0);
    expect_failure(t, quoin_buffer_check(huge), QUOIN_OUT_OF_MEMORY);
    assert_int_equal(quoin_fill(t->stream, part, 0, BYTES, "", 1), QUOIN_OUT_OF_MEMORY);
    assert_int_equal(when_set(t->stream, k, part, 1), QUOIN_OUT_OF_MEMORY);
    expect_read_fails(t, part, QUOIN_OUT_OF_MEMORY);
    assert_int_equal(when_derived(t->stream, k, y, part, NO_TROUBLE), QUOIN_OUT_OF_MEMORY);
    assert_contains(expect_read_fails(t, y, QUOIN_OUT_OF_MEMORY), "buffer 'huge'");
}

static void null_objects_count_as_a_host_out_of_memory(void **state) {
    fixture *t = *state;
    kernels k = given_kernels(t);
    quoin_buffer *outs[4], *in = given_words(t, "in", 0);
    for (size_t i = 0; i < 4; i++)
        outs[i] = given_words(t, NULL, 0);
    when_derived(NULL, k, outs[0], in, NO_TROUBLE);
    when_derived(t->stream, k, outs[1], NULL, NO_TROUBLE);
    when_set(t->stream, (kernels){0}, outs[2], 1);
    quoin_copy(t->stream, outs[3], 0, NULL, 0, BYTES);
    for (size_t i = 0; i < 4; i++)
        expect_read_fails(t, outs[i], QUOIN_OUT_OF_MEMORY);
    expect_words(t->stream, in, 0);

    assert_null(quoin_buffer_create(NULL, NULL));
    assert_null(quoin_buffer_view(NULL, 0, 0));
    expect_failure(t, quoin_buffer_wait(NULL), QUOIN_OUT_OF_MEMORY);
    expect_failure(t, quoin_stream_sync(NULL), QUOIN_OUT_OF_MEMORY);
    expect_failure(t, quoin_marker_wait(NULL), QUOIN_OUT_OF_MEMORY);
    expect_failure(t, quoin_profile_end(NULL, NULL), QUOIN_OUT_OF_MEMORY);
}

static void sync_reports_the_first_failure_once_and_a_time_out_loses_none(void **state) {
    fixture *t = *state;
    kernels k = given_kernels(t);
    quoin_buffer *in = given_words(t, "in", 1), *out = given_words(t, "out", 0);
    rig_stall(t->stream);
    when_derived(t->stream, k, out, in, OUT_OF_BOUNDS_WRITE);
    quoin_launch(t->stream, k.set, NULL); /* known first, but made second */
    expect_failure(t, quoin_stream_sync_for(t->stream, 0), QUOIN_TIMED_OUT);
    rig_resume(t->stream);
    expect_failure(t, quoin_stream_sync(t->stream), QUOIN_OUT_OF_BOUNDS);
    expect_success(quoin_stream_sync(t->stream));
    expect_read_fails(t, out, QUOIN_OUT_OF_BOUNDS);
    expect_success(quoin_stream_sync(t->stream));
}

typedef struct waiter {
    pthread_t thread;
    quoin_stream *stream;
    quoin_buffer *buffer; /* NULL: sync the stream */
    quoin_error *error;
} waiter;

static void *wait_for_work(void *argument) {
    waiter *w = argument;
    uint32_t word;
    w->error = w->buffer ? quoin_read(w->stream, w->buffer, 0, &word, sizeof word)
                         : quoin_stream_sync(w->stream);
    return NULL;
}

static void every_thread_that_waits_on_a_faulting_batch_gets_the_error(void **state) {
    fixture *t = *state;
    kernels k = given_kernels(t);
    quoin_buffer *x = given_words(t, "x", 0);
    waiter waiters[4];
    rig_stall(t->stream);
    rig_fault_next_batch(t->stream, QUOIN_DEVICE_FAULT);
    when_set(t->stream, k, x, 1);
    for (size_t i = 0; i < 4; i++) {
        waiters[i] = (waiter){.stream = t->stream, .buffer = i < 2 ? x : NULL};
        pthread_create(&waiters[i].thread, NULL, wait_for_work, &waiters[i]);
    }
    rig_await_blocked(4);
    rig_resume(t->stream);
    for (size_t i = 0; i < 4; i++)
        pthread_join(waiters[i].thread, NULL);
    for (size_t i = 0; i < 4; i++)
        expect_failure(t, waiters[i].error, QUOIN_DEVICE_FAULT);
    expect_success(quoin_stream_sync(t->stream));
}

static void a_lost_device_fails_everything(void **state) {
    fixture *t = *state;
    kernels k = given_kernels(t);
    quoin_stream *other = given_stream(t, NULL);
    quoin_buffer *x = given_words(t, "x", 0), *bystander = given_words(t, "bystander", 0);
    rig_fault_next_batch(t->stream, QUOIN_DEVICE_LOST);
    when_set(t->stream, k, x, 1);
    expect_read_fails(t, x, QUOIN_DEVICE_LOST);
    expect_read_fails(t, bystander, QUOIN_DEVICE_LOST);
    expect_failure(t, quoin_stream_sync(other), QUOIN_DEVICE_LOST);
    assert_int_equal(when_set(other, k, bystander, 1), QUOIN_DEVICE_LOST);
    assert_int_equal(quoin_write(other, x, 0, "abc", 4), QUOIN_DEVICE_LOST);
}

static void a_dry_run_compiles_and_neither_sets_nor_heals_failures(void **state) {
    fixture *t = *state;
    kernels k = given_kernels(t);
    quoin_stream *dry = given_stream(t, &(quoin_stream_desc){.dry_run = true});
    quoin_buffer *failed = given_failed_words(t, k, "failed"), *x = given_words(t, "x", 1);
    quoin_stats before = quoin_device_stats(t->device);
    assert_int_equal(
        quoin_launch(dry, k.set,
                     &(quoin_launch_desc){QUOIN_ITEMS(WORDS), QUOIN_ARGS(quoin_out(failed), 2)}),
        QUOIN_OK);
    assert_int_equal(when_derived(dry, k, x, failed, NO_TROUBLE), QUOIN_OK);
    expect_success(quoin_stream_sync(dry));
    assert_int_equal(quoin_launch(dry, k.set, &(quoin_launch_desc){QUOIN_ITEMS(1), QUOIN_ARGS(x)}),
                     QUOIN_INVALID_ARGUMENT);
    expect_failure(t, quoin_stream_sync(dry), QUOIN_INVALID_ARGUMENT);

    quoin_stats after = quoin_device_stats(t->device);
    assert_int_equal(after.launches, before.launches);
    /* One kernel is new. Each now has its proved code and its checked code. */
    assert_int_equal(after.compilations + after.cache_hits,
                     before.compilations + before.cache_hits + 3);
    expect_read_fails(t, failed, QUOIN_ASSERTION_FAILED);
    expect_words(dry, x, 1);
    quoin_fill(dry, failed, 0, BYTES, "", 1);
    expect_words(dry, failed, 0);
}

static void keep_error(void *user, quoin_log_level level, const char *message) {
    if (level == QUOIN_LOG_ERROR)
        snprintf(user, 512, "%s", message);
}

static void the_log_hears_of_each_root_cause(void **state) {
    fixture *t = *state;
    static char line[512];
    given_device(
        t, &(quoin_device_desc){.log = keep_error, .user = line, .log_level = QUOIN_LOG_DEBUG});
    *line = 0;
    given_failed_words(t, given_kernels(t), "x");
    assert_contains(line, "kernel 'combine' failed the assertion");
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        rig_test(an_out_of_bounds_write_is_named_and_spares_the_neighbour),
        rig_test(a_fault_fails_its_own_command_and_no_other_of_the_batch),
        rig_test(a_gpu_error_reaches_work_already_queued_on_another_stream),
        rig_test(a_consumer_is_not_done_before_its_producers_outcome_is_known),
        rig_test(a_late_fault_follows_later_writes_and_clears_no_other_failure),
        rig_test(a_late_fault_does_not_reach_the_next_owner_of_the_memory),
        rig_test(only_the_bytes_that_are_written_heal),
        rig_test(a_kernel_that_writes_part_of_a_failed_buffer_heals_none_of_it),
        rig_test(a_read_lists_the_skips_briefly),
        rig_test(without_a_manifest_the_declared_roles_decide),
        rig_test(a_buffer_without_memory_never_heals_and_skips_all_that_names_it),
        rig_test(null_objects_count_as_a_host_out_of_memory),
        rig_test(sync_reports_the_first_failure_once_and_a_time_out_loses_none),
        rig_test(every_thread_that_waits_on_a_faulting_batch_gets_the_error),
        rig_test(a_lost_device_fails_everything),
        rig_test(a_dry_run_compiles_and_neither_sets_nor_heals_failures),
        rig_test(the_log_hears_of_each_root_cause),
    };
    return RUN_ON_EVERY_RIG(argc, argv, tests);
}
