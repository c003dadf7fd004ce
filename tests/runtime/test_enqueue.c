/* A fault that is found while a call waits for back-pressure was not known when the call began, and
 * is propagated before the call's command exists. Every kind of work must still see it. */
#include <pthread.h>

#include "runtime/sched/queue.h"
#include "words.h"

typedef struct consumer {
    quoin_stream *stream;
    kernels k;
    quoin_buffer *in, *out;
    uint32_t host[WORDS];
    quoin_code code;
    quoin_marker *marker;
} consumer;

/* Makes the call on another thread, and lets its input fault while the call is held back. */
static consumer *when_the_input_faults_during(fixture *t, void *(*call)(void *)) {
    consumer *c = given_memory(t, sizeof *c);
    *c = (consumer){.stream = given_stream(t, NULL),
                    .k = given_kernels(t),
                    .in = given_words(t, "in", 1),
                    .out = given_words(t, "out", 2)};
    quoin_buffer *source = given_words(t, "source", 3), *other = given_words(t, "other", 4);
    rig_stall(t->stream);
    when_derived(t->stream, c->k, c->in, source, FAILED_ASSERTION);
    rig_stall(c->stream);
    for (int i = 0; i < QUOIN_QUEUE_BATCHES; i++) {
        quoin_fill(c->stream, other, 0, BYTES, "", 1);
        quoin_stream_flush(c->stream);
    }

    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, call, c), 0);
    rig_await_blocked(1);
    rig_resume(t->stream);
    quoin_error *fault = quoin_stream_sync(t->stream);
    rig_resume(c->stream);
    pthread_join(thread, NULL);
    expect_failure(t, fault, QUOIN_ASSERTION_FAILED);
    return c;
}

static void expect_one_report(fixture *t, quoin_stream *stream) {
    expect_failure(t, quoin_stream_sync(stream), QUOIN_ASSERTION_FAILED);
    expect_success(quoin_stream_sync(stream));
}

static void *launch(void *argument) {
    consumer *c = argument;
    c->code = when_derived(c->stream, c->k, c->out, c->in, NO_TROUBLE);
    return NULL;
}

static void a_launch_that_was_held_back_is_skipped(void **state) {
    consumer *c = when_the_input_faults_during(*state, launch);
    assert_int_equal(c->code, QUOIN_ASSERTION_FAILED);
    assert_contains(expect_read_fails(*state, c->out, QUOIN_ASSERTION_FAILED),
                    "kernel 'combine' was skipped: it needs buffer 'in'");
    expect_one_report(*state, c->stream);
}

static void *copy(void *argument) {
    consumer *c = argument;
    c->code = quoin_copy(c->stream, c->out, 0, c->in, 0, BYTES);
    return NULL;
}

static void a_copy_that_was_held_back_is_skipped(void **state) {
    consumer *c = when_the_input_faults_during(*state, copy);
    assert_int_equal(c->code, QUOIN_ASSERTION_FAILED);
    assert_contains(expect_read_fails(*state, c->out, QUOIN_ASSERTION_FAILED),
                    "a copy was skipped: it needs buffer 'in'");
    expect_one_report(*state, c->stream);
}

static void *read_async(void *argument) {
    consumer *c = argument;
    c->marker = quoin_read_async(c->stream, c->in, 0, c->host, BYTES, NULL);
    return NULL;
}

static void a_read_that_was_held_back_fails(void **state) {
    static const uint32_t untouched[WORDS];
    consumer *c = when_the_input_faults_during(*state, read_async);
    quoin_error *error = quoin_marker_wait(c->marker);
    quoin_marker_release(c->marker);
    assert_contains(expect_failure(*state, error, QUOIN_ASSERTION_FAILED), "reading buffer 'in'");
    assert_memory_equal(c->host, untouched, BYTES);
    expect_one_report(*state, c->stream);
}

/* So many close runs are read as one span, which takes another path to the same check. */
static void *read_many_runs_async(void *argument) {
    consumer *c = argument;
    quoin_buffer *bytes = quoin_buffer_tensor(
        c->in, &(quoin_layout){.element_size = 1, .rank = 1, .shape = {BYTES / 2}, .strides = {2}});
    c->marker = quoin_read_async(c->stream, bytes, 0, c->host, BYTES / 2, NULL);
    quoin_buffer_release(bytes);
    return NULL;
}

static void a_strided_read_that_was_held_back_fails(void **state) {
    consumer *c = when_the_input_faults_during(*state, read_many_runs_async);
    quoin_error *error = quoin_marker_wait(c->marker);
    quoin_marker_release(c->marker);
    expect_failure(*state, error, QUOIN_ASSERTION_FAILED);
    expect_one_report(*state, c->stream);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        rig_test(a_launch_that_was_held_back_is_skipped),
        rig_test(a_copy_that_was_held_back_is_skipped),
        rig_test(a_read_that_was_held_back_fails),
        rig_test(a_strided_read_that_was_held_back_fails),
    };
    return RUN_ON_EVERY_RIG(argc, argv, tests);
}
