/* So many streams that a cost which grew faster than their number would not end in time. */
#include <pthread.h>
#include <sched.h>

#include "runtime/verify.h"
#include "words.h"

enum { MANY = 1200 };

static quoin_stream **given_many_streams(fixture *t) {
    quoin_stream **streams = given_memory(t, MANY * sizeof *streams);
    for (size_t i = 0; i < MANY; i++)
        expect_success(quoin_stream_create(t->device, NULL, &streams[i]));
    return streams;
}

static void each_of_many_streams_reports_its_own_fault(void **state) {
    fixture *t = *state;
    kernels k = given_kernels(t);
    quoin_stream **streams = given_many_streams(t);
    quoin_buffer *in = given_words(t, "in", 0), **outs = given_memory(t, MANY * sizeof *outs);
    for (size_t i = 0; i < MANY; i++)
        outs[i] = keep_buffer(t, quoin_buffer_create(streams[i], &(quoin_buffer_desc){.size = 4}));
    rig_set_schedule(RIG_LAZY);
    when_set(t->stream, k, in, 1);
    for (size_t i = 0; i < MANY; i++)
        when_derived(streams[i], k, outs[i], in, i % 2 ? FAILED_ASSERTION : OUT_OF_BOUNDS_WRITE);
    for (size_t i = 0; i < MANY; i++) {
        expect_failure(t, quoin_stream_sync(streams[i]),
                       i % 2 ? QUOIN_ASSERTION_FAILED : QUOIN_OUT_OF_BOUNDS);
        quoin_stream_release(streams[i]);
    }
}

/* Every third word is cancelled. Readers of some come behind all the writers, in another order.
 */
static void streams_that_share_a_buffer_fail_only_their_own_words(void **state) {
    enum { READERS = 200, STRIDE = 7 }; /* too few for back-pressure; no factor of MANY */
    fixture *t = *state;
    kernels k = given_kernels(t);
    quoin_stream **streams = given_many_streams(t);
    quoin_buffer *shared = given_buffer(t, NULL, 4 * MANY), *copy = given_buffer(t, NULL, 4 * MANY);
    expect_success(quoin_stream_sync(t->stream));
    rig_set_schedule(RIG_LAZY);
    for (size_t i = 0; i < MANY; i++)
        when_bumped(streams[i], k, keep_buffer(t, quoin_buffer_view(shared, 4 * i, 4)), 5);
    for (size_t part = 0; part < 2; part++) {
        for (size_t i = part * READERS / 2; i < (part + 1) * READERS / 2; i++)
            quoin_copy(t->stream, copy, 4 * (i * STRIDE % MANY), shared, 4 * (i * STRIDE % MANY),
                       4);
        for (size_t i = 3 * part; i < MANY; i += 6)
            quoin_stream_cancel(streams[i]);
    }
    for (size_t i = 0; i < READERS; i++) {
        quoin_buffer *word = keep_buffer(t, quoin_buffer_view(copy, 4 * (i * STRIDE % MANY), 4));
        if (i * STRIDE % MANY % 3)
            expect_words(t->stream, word, 5);
        else
            expect_read_fails(t, word, QUOIN_CANCELLED);
    }
    expect_failure(t, quoin_stream_sync(t->stream), QUOIN_CANCELLED);
    for (size_t i = 0; i < MANY; i++)
        quoin_stream_release(streams[i]);
}

/* Each stream reads twice, and is forgotten in between. */
static void a_write_follows_the_reads_of_many_streams(void **state) {
    fixture *t = *state;
    kernels k = given_kernels(t);
    quoin_stream **streams = given_many_streams(t);
    quoin_buffer *in = given_words(t, "in", 1), **outs = given_memory(t, MANY * sizeof *outs);
    for (size_t i = 0; i < MANY; i++)
        outs[i] = keep_buffer(t, quoin_buffer_create(streams[i], &(quoin_buffer_desc){.size = 4}));
    rig_set_schedule(RIG_LAZY);
    for (size_t i = 0; i < 2 * MANY; i++)
        when_derived(streams[i % MANY], k, outs[i % MANY], in, NO_TROUBLE);
    when_set(t->stream, k, in, 2);
    assert_null(quoin_device_verify(t->device));
    expect_words(t->stream, in, 2);
    for (size_t i = 0; i < MANY; i++) {
        expect_words(streams[i], outs[i], 5);
        quoin_stream_release(streams[i]);
    }
}

static void work_passes_down_a_chain_of_temporary_streams(void **state) {
    fixture *t = *state;
    kernels k = given_kernels(t);
    quoin_buffer *data = given_words(t, "data", 0);
    for (int round = 1; round <= 2; round++) {
        uint64_t queues = rig_count().queues;
        rig_set_schedule(RIG_LAZY);
        for (size_t i = 0; i < MANY / 4; i++) {
            quoin_stream *stream;
            expect_success(quoin_stream_create(t->device, NULL, &stream));
            when_bumped(stream, k, data, 1);
            quoin_stream_release(stream);
        }
        expect_words(t->stream, data, round * (MANY / 4));
        assert_true(round == 1 || rig_count().queues == queues);
    }
}

typedef struct owner {
    quoin_device *device, *other;
    pthread_t thread;
    pthread_mutex_t turn; /* it ends once it gets this */
    _Atomic(quoin_stream *) first;
    quoin_stream *last;
} owner;

static void *own_a_stream(void *argument) {
    owner *self = argument;
    self->first = quoin_device_stream(self->device);
    pthread_mutex_lock(&self->turn);
    quoin_device_stream(self->other); /* so that the next is looked up again */
    self->last = quoin_device_stream(self->device);
    pthread_mutex_unlock(&self->turn);
    return NULL;
}

static void each_thread_keeps_its_stream_in_whatever_order_the_others_end(void **state) {
    enum { THREADS = 40, STRIDE = 7 };
    fixture *t = *state;
    owner owners[THREADS];
    quoin_device *other;
    expect_success(quoin_device_open(&(quoin_device_desc){.name = "cpu"}, &other));
    for (owner *o = owners; o < owners + THREADS; o++) {
        *o = (owner){.device = t->device, .other = other, .turn = PTHREAD_MUTEX_INITIALIZER};
        pthread_mutex_lock(&o->turn);
        assert_int_equal(pthread_create(&o->thread, NULL, own_a_stream, o), 0);
        while (!o->first)
            sched_yield();
    }
    for (size_t i = 0; i < THREADS; i++) {
        owner *o = &owners[i * STRIDE % THREADS];
        pthread_mutex_unlock(&o->turn);
        pthread_join(o->thread, NULL);
        assert_ptr_equal(o->last, o->first);
    }
    quoin_device_release(other);
}

static void what_many_streams_took_of_the_host_is_given_back(void **state) {
    fixture *t = *state;
    kernels k = given_kernels(t);
    quoin_stream **streams = given_many_streams(t);
    quoin_buffer *data = given_words(t, "data", 0);
    rig_set_schedule(RIG_LAZY);
    for (size_t i = 0; i < MANY; i++) {
        when_bumped(streams[i], k, data, 1);
        quoin_stream_release(streams[i]);
    }
    size_t busy_bytes = quoin_memory_report(t->device).staging_bytes;
    expect_words(t->stream, data, MANY);
    expect_success(quoin_memory_cleanup(t->device));
    assert_true(quoin_memory_report(t->device).staging_bytes < busy_bytes / 4);
    when_bumped(t->stream, k, data, 1);
    expect_words(t->stream, data, MANY + 1);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        rig_test(each_of_many_streams_reports_its_own_fault),
        rig_test(streams_that_share_a_buffer_fail_only_their_own_words),
        rig_test(a_write_follows_the_reads_of_many_streams),
        rig_test(what_many_streams_took_of_the_host_is_given_back),
        rig_test(work_passes_down_a_chain_of_temporary_streams),
        rig_test(each_thread_keeps_its_stream_in_whatever_order_the_others_end),
    };
    return RUN_ON_EVERY_RIG(argc, argv, tests);
}
