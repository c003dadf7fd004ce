/* A call that observes a buffer does not wait for work that is enqueued after it. That work stays
 * stalled here, so such a wait would end only at the device's limit, with an error. */
#include <sched.h>

#include "runtime/resource/storage.h"
#include "words.h"

typedef enum observation { PIN, WAIT, READ, OBSERVATION_COUNT } observation;

typedef struct observer {
    quoin_stream *stream;
    quoin_buffer *buffer;
    observation kind;
    pthread_t thread;
    quoin_error *error;
} observer;

static void *observe(void *argument) {
    observer *self = argument;
    quoin_native_buffer native;
    uint32_t words[WORDS];
    if (self->kind == WAIT)
        self->error = quoin_buffer_wait(self->buffer);
    else if (self->kind == READ)
        self->error = quoin_read(self->stream, self->buffer, 0, words, BYTES);
    else if (!(self->error = quoin_buffer_pin(self->buffer, &native)))
        quoin_buffer_unpin(self->buffer);
    return NULL;
}

static void when_observed(observer *self, quoin_stream *stream, quoin_buffer *buffer,
                          observation kind) {
    *self = (observer){.stream = stream, .buffer = buffer, .kind = kind};
    assert_int_equal(pthread_create(&self->thread, NULL, observe, self), 0);
}

static void expect_return_without_stalled_work(observer *self) {
    pthread_join(self->thread, NULL);
    rig_resume(NULL);
    expect_success(self->error);
}

static void given_generous_limit(fixture *t) {
    given_device(t, &(quoin_device_desc){.wait_limit_ns = UINT64_C(30000000000)});
}

static void an_observer_does_not_wait_for_later_readers(void **state) {
    fixture *t = *state;
    given_generous_limit(t);
    kernels k = given_kernels(t);
    quoin_stream *other = given_stream(t, NULL);
    for (observation kind = 0; kind < OBSERVATION_COUNT; kind++) {
        quoin_buffer *x = given_words(t, "x", 1), *y = given_words(t, "y", 0);
        rig_stall(t->stream);
        rig_stall(other);
        when_set(t->stream, k, x, 2);
        observer call;
        when_observed(&call, t->stream, x, kind);
        rig_await_blocked(1);
        when_derived(other, k, y, x, NO_TROUBLE);
        rig_resume(t->stream);
        expect_return_without_stalled_work(&call);
        expect_words(t->stream, y, 9);
    }
}

static void await_waiter(fixture *t, const quoin_buffer *buffer) {
    for (bool waits = false; !waits; sched_yield()) {
        quoin_device_lock(t->device);
        waits = buffer->storage->waiters != NULL;
        quoin_device_unlock(t->device);
    }
}

static void later_transfers_do_not_overtake_an_observer_at_the_host_lock(void **state) {
    fixture *t = *state;
    given_generous_limit(t);
    quoin_stream *other = given_stream(t, NULL);
    quoin_buffer *zeros = given_words(t, NULL, 0);
    for (unsigned i = 0; i < 2 * OBSERVATION_COUNT; i++) {
        quoin_buffer *x = given_words(t, "x", 1);
        quoin_tracker *tracker = &x->storage->tracker;
        quoin_device_lock(t->device);
        bool locked = quoin_host_trylock(tracker, QUOIN_HOST_WRITE);
        quoin_device_unlock(t->device);
        assert_true(locked);
        rig_stall(other);
        observer call;
        when_observed(&call, t->stream, x, (observation)(i / 2));
        await_waiter(t, x);

        quoin_device_lock(t->device);
        quoin_host_unlock(tracker, QUOIN_HOST_WRITE);
        quoin_device_unlock(t->device);
        assert_int_equal(i % 2 ? quoin_fill(other, x, 0, BYTES, "", 1)
                               : quoin_copy(other, x, 0, zeros, 0, BYTES),
                         QUOIN_OK);
        expect_return_without_stalled_work(&call);
        expect_words(t->stream, x, 0);
    }
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        rig_test(an_observer_does_not_wait_for_later_readers),
        rig_test(later_transfers_do_not_overtake_an_observer_at_the_host_lock),
    };
    return RUN_ON_EVERY_RIG(argc, argv, tests);
}
