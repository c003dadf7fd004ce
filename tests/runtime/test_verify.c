/* The verifier must notice each invariant that is broken on purpose here. */
#include "runtime/resource/state.h"
#include "runtime/resource/verify.h"
#include "runtime/sched/state.h"
#include "runtime/sched/verify.h"
#include "runtime/stream/stream.h"
#include "words.h"

/* Verifies with one word changed, and puts it back before any other thread can see it. */
QUOIN_LOCKED static const char *verify_with(quoin_device *device, void *word, uint64_t value) {
    uint64_t saved;
    memcpy(&saved, word, sizeof saved);
    memcpy(word, &value, sizeof value);
    const char *flaw = quoin_scheduler_verify(device);
    if (!flaw)
        flaw = quoin_memory_verify(device);
    memcpy(word, &saved, sizeof saved);
    return flaw ? flaw : "no flaw";
}

static void each_broken_invariant_is_named(void **state) {
    fixture *t = *state;
    kernels k = given_kernels(t);
    quoin_stream *reader = given_stream(t, NULL);
    quoin_buffer *x = given_words(t, "x", 1), *y = given_words(t, "y", 2);
    rig_stall(t->stream);
    when_bumped(t->stream, k, x, 1);
    when_derived(reader, k, y, x, NO_TROUBLE);
    quoin_stream_flush(reader);
    quoin_marker *marker = quoin_marker_create(reader, NULL);

    quoin_device_lock(t->device);
    quoin_queue_batches *writes = &t->stream->queue->batches, *reads = &reader->queue->batches;
    quoin_tracker *tracker = &x->storage->tracker;
    const struct {
        void *word;
        uint64_t value;
        const char *flaw;
    } cases[] = {
        {&writes->retired, writes->retired, "no flaw"},
        {&writes->completed, writes->submitted + 1, "serials are out of order"},
        {&writes->commands_in_flight, 0, "miscounts its commands"},
        {&writes->oldest->serial, 0, "not in serial order"},
        {&writes->oldest->entries->sequence, UINT64_MAX, "not in sequence order"},
        {&reads->oldest->after->serial, writes->submitted + 1, "has not been submitted"},
        {&reads->oldest->backend.wait_count, 0, "was not given one of a batch's waits"},
        {&reads->oldest->after_count, 0, "conflict are not ordered"},
        {&reader->queue->fences.first->point.serial, reads->retired, "a fence was passed over"},
        {&tracker->references, 1, "miscounts its references"},
        {&quoin_uses_items(&tracker->uses)->written, 0, "missing from its tracker's uses"},
        {&quoin_uses_items(&tracker->uses)->touched, UINT64_MAX, "does not exist"},
        {&x->storage->offset, x->storage->offset + 1, "storage and its slice disagree"},
    };
    const char *flaws[QUOIN_COUNT(cases)];
    for (size_t i = 0; i < QUOIN_COUNT(cases); i++)
        flaws[i] = verify_with(t->device, cases[i].word, cases[i].value);
    quoin_device_unlock(t->device);

    rig_resume(NULL);
    quoin_marker_release(marker);
    for (size_t i = 0; i < QUOIN_COUNT(cases); i++)
        assert_contains(flaws[i], cases[i].flaw);
    expect_words(t->stream, y, 9);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {rig_test(each_broken_invariant_is_named)};
    return RUN_ON_EVERY_RIG(argc, argv, tests);
}
