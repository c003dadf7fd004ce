/* What the library allocates, and for how long. */
#include <time.h>

#include "base/os.h"
#include "counted_alloc.h"
#include "words.h"

static void a_warm_launch_allocates_nothing(void **state) {
    fixture *t = *state;
    kernels k = given_kernels(t);
    quoin_buffer *x = given_words(t, "x", 0), *y = given_words(t, "y", 0);
    enum { LAUNCHES = 100 };
    /* Warm means that the device has had as many batches in flight before. */
    rig_stall(t->stream);
    for (int i = 0; i < LAUNCHES; i++) {
        when_derived(t->stream, k, y, x, NO_TROUBLE);
        quoin_stream_flush(t->stream);
    }
    rig_resume(t->stream);
    expect_success(quoin_stream_sync(t->stream));

    rig_stall(t->stream); /* keeps the back end's own allocations out of the count */
    long before = own_allocations;
    for (int i = 0; i < LAUNCHES; i++)
        when_derived(t->stream, k, y, x, NO_TROUBLE);
    assert_int_equal(own_allocations, before);
}

static void memory_for_failures_stays_bounded(void **state) {
    fixture *t = *state;
    kernels k = given_kernels(t);
    quoin_buffer *in = given_words(t, "in", 0), *x = given_words(t, "x", 0),
                 *y = given_words(t, "y", 0);
    when_derived(t->stream, k, x, in, FAILED_ASSERTION);
    expect_read_fails(t, x, QUOIN_ASSERTION_FAILED);
    long before = live_blocks;
    for (int i = 0; i < 10000; i++) {
        when_derived(t->stream, k, y, x, NO_TROUBLE);
        quoin_copy(t->stream, x, 0, y, 0, BYTES);
        quoin_launch(t->stream, k.set, &(quoin_launch_desc){QUOIN_ITEMS(1), QUOIN_ARGS(y)});
    }
    assert_true(live_blocks - before < 32);
}

static void *take_own_stream(void *device) {
    return quoin_device_stream(device);
}

static void a_threads_stream_is_freed_when_it_ends(void **state) {
    fixture *t = *state;
    long before = 0;
    for (int i = 0; i < 10; i++) {
        pthread_t thread;
        void *stream;
        pthread_create(&thread, NULL, take_own_stream, t->device);
        pthread_join(thread, &stream);
        assert_non_null(stream);
        before = i ? before : live_blocks;
    }
    assert_int_equal(live_blocks, before);
}

enum { LAUNCHES_PER_LIFE = 1000 };

typedef struct life {
    quoin_device *device;
    kernels k;
    quoin_buffer *total;
    quoin_code code;
} life;

static void *live_briefly(void *argument) {
    life *own = argument;
    quoin_stream *stream = quoin_device_stream(own->device);
    for (int i = 0; i < LAUNCHES_PER_LIFE; i += 4) {
        quoin_buffer *scratch = quoin_buffer_create(stream, &(quoin_buffer_desc){.size = BYTES});
        when_derived(stream, own->k, scratch, own->total,
                     i % 400 ? NO_TROUBLE : OUT_OF_BOUNDS_WRITE);
        when_bumped(stream, own->k, scratch, 1);
        when_bumped(stream, own->k, scratch, 1);
        when_bumped(stream, own->k, own->total, 1);
        quoin_buffer_release(scratch);
    }
    quoin_error *error = quoin_stream_sync(stream);
    own->code = quoin_error_code(error);
    quoin_error_release(error);
    return NULL;
}

/* TEST_LAUNCHES makes it a soak. The pools of batches may still grow, but only to the number that
 * can be in flight; a leak of one block in a hundred launches is more. */
static void memory_stays_flat_over_launches_failures_and_short_lived_threads(void **state) {
    fixture *t = *state;
    life own = {t->device, given_kernels(t), given_words(t, "total", 0), QUOIN_OK};
    uint32_t lives =
        (uint32_t)(number_from_environment("TEST_LAUNCHES", 50000) / LAUNCHES_PER_LIFE);
    long warm = 0;
    for (uint32_t i = 0; i < lives; i++) {
        pthread_t thread;
        pthread_create(&thread, NULL, live_briefly, &own);
        pthread_join(thread, NULL);
        assert_int_equal(own.code, QUOIN_OUT_OF_BOUNDS);
        warm = i < 10 ? live_blocks : warm;
    }
    expect_words(t->stream, own.total, lives * LAUNCHES_PER_LIFE / 4);
    print_message("%ld blocks when warm, %ld at the end\n", warm, (long)live_blocks);
    assert_true(live_blocks - warm < 400);
}

typedef struct last_words {
    quoin_buffer *buffer;
    pthread_mutex_t gate;
} last_words;

static void release_buffer(void *user, const quoin_error *error) {
    last_words *words = user;
    (void)error;
    pthread_mutex_lock(&words->gate);
    pthread_mutex_unlock(&words->gate);
    quoin_buffer_release(words->buffer);
}

static void a_callback_can_make_the_release_that_closes_the_device(void **state) {
    (void)state;
    static last_words words = {.gate = PTHREAD_MUTEX_INITIALIZER};
    long before = live_blocks;
    quoin_device *device;
    expect_success(quoin_device_open(&(quoin_device_desc){.name = "cpu"}, &device));
    quoin_stream *stream = quoin_device_stream(device);
    pthread_mutex_lock(&words.gate);
    words.buffer = quoin_buffer_create(stream, &(quoin_buffer_desc){.size = BYTES, .zeroed = true});
    quoin_marker_release(quoin_marker_create(
        stream, &(quoin_marker_desc){.callback = release_buffer, .user = &words}));
    quoin_device_release(device);
    pthread_mutex_unlock(&words.gate);

    for (uint64_t deadline_ns = quoin_now_ns() + 60000000000; live_blocks != before;) {
        assert_true(quoin_now_ns() < deadline_ns);
        nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
    }
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        rig_test(a_warm_launch_allocates_nothing),
        rig_test(memory_for_failures_stays_bounded),
        rig_test(a_threads_stream_is_freed_when_it_ends),
        rig_test(memory_stays_flat_over_launches_failures_and_short_lived_threads),
        cmocka_unit_test(a_callback_can_make_the_release_that_closes_the_device),
    };
    return RUN_ON_EVERY_RIG(argc, argv, tests);
}
