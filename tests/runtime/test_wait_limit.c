/* Every wait ends at the device's limit, and nothing is lost or wrong afterwards. */
#include <stdlib.h>

#include "runtime/resource/storage.h"
#include "runtime/verify.h"
#include "words.h"

enum { LIMIT_NS = 2000000, MIB = 1 << 20 };

/* Set only while the work is stalled, so that a slow machine times nothing else out. */
static void given_limit(fixture *t) {
    t->device->wait_limit_ns = LIMIT_NS;
}

static void expect_sound(fixture *t) {
    const char *flaw = quoin_device_verify(t->device);
    if (flaw)
        fail_msg("%s", flaw);
}

static void when_work_goes_on(fixture *t) {
    expect_sound(t);
    t->device->wait_limit_ns = QUOIN_NEVER;
    rig_resume(NULL);
}

/* Stalls the queues that Quoin takes next for work of its own. */
static void given_stalled_spare_queues(fixture *t) {
    quoin_stream *streams[4];
    for (size_t i = 0; i < QUOIN_COUNT(streams); i++) {
        expect_success(quoin_stream_create(t->device, NULL, &streams[i]));
        rig_stall(streams[i]);
    }
    for (size_t i = 0; i < QUOIN_COUNT(streams); i++)
        quoin_stream_release(streams[i]);
}

static void expect_timeout(fixture *t, quoin_error *error) {
    expect_failure(t, error, QUOIN_TIMED_OUT);
}

static void expect_filled(const void *memory, int byte, size_t size) {
    const char *bytes = memory;
    assert_true(bytes[0] == (char)byte && memcmp(bytes, bytes + 1, size - 1) == 0);
}

static quoin_buffer *given_filled(fixture *t, size_t size, char byte) {
    quoin_buffer *buffer = quoin_buffer_create(t->stream, &(quoin_buffer_desc){.size = size});
    quoin_fill(t->stream, buffer, 0, size, &byte, 1);
    expect_success(quoin_buffer_wait(buffer));
    return buffer;
}

static quoin_buffer *given_column(fixture *t, quoin_buffer *buffer) {
    const quoin_layout layout = {
        .element_size = 1, .rank = 1, .shape = {quoin_buffer_size(buffer) / 2}, .strides = {2}};
    return keep_buffer(t, quoin_buffer_tensor(buffer, &layout));
}

static void the_limit_comes_from_the_descriptor_or_else_the_environment(void **state) {
    fixture *t = *state;
    const struct {
        const char *setting;
        uint64_t asked_ns, limit_ns;
    } cases[] = {{"", 0, QUOIN_NEVER},
                 {"0", 0, QUOIN_NEVER},
                 {"60", 0, 60000000000},
                 {"1.25", 0, 1250000000},
                 {".5", 0, 500000000},
                 {"0.0000000000001", 0, 1},
                 {"99999999999999999999999", 0, QUOIN_NEVER},
                 {"60", 7, 7},
                 {"soon", UINT64_MAX, QUOIN_NEVER}};
    for (size_t i = 0; i < QUOIN_COUNT(cases); i++) {
        setenv("QUOIN_WAIT_LIMIT", cases[i].setting, 1);
        given_device(t, &(quoin_device_desc){.wait_limit_ns = cases[i].asked_ns});
        assert_int_equal(t->device->wait_limit_ns, cases[i].limit_ns);
    }
    const char *const bad[] = {"soon", "-1", "1,5", "5s", ".", "1.2.3", "nan"};
    for (size_t i = 0; i < QUOIN_COUNT(bad); i++) {
        setenv("QUOIN_WAIT_LIMIT", bad[i], 1);
        quoin_device *device;
        assert_contains(expect_failure(t, quoin_device_open(NULL, &device), QUOIN_INVALID_ARGUMENT),
                        "QUOIN_WAIT_LIMIT");
    }
    unsetenv("QUOIN_WAIT_LIMIT");
}

static void each_wait_times_out_and_can_be_made_again(void **state) {
    fixture *t = *state;
    kernels k = given_kernels(t);
    quoin_buffer *x = given_words(t, "x", 1);
    quoin_native_buffer native;
    expect_success(quoin_buffer_pin(x, &native));
    rig_stall(t->stream);
    quoin_profile *profile = quoin_profile_begin(t->stream);
    when_set(t->stream, k, x, 5);
    quoin_marker *marker = quoin_marker_create(t->stream, NULL);

    given_limit(t);
    expect_timeout(t, quoin_stream_sync(t->stream));
    expect_timeout(t, quoin_stream_sync_for(t->stream, UINT64_MAX - 1));
    expect_timeout(t, quoin_marker_wait(marker));
    expect_timeout(t, quoin_buffer_wait(x));
    expect_timeout(t, quoin_buffer_pin(x, &native));
    expect_timeout(t, quoin_native_begin(t->stream, x, QUOIN_ROLE_IN, NULL));
    expect_timeout(t, quoin_native_begin(t->stream, x, QUOIN_ROLE_OUT, NULL));
    expect_timeout(t, quoin_profile_end(profile, NULL));
    t->device->wait_limit_ns = UINT64_MAX - 1;
    expect_timeout(t, quoin_buffer_wait_for(x, 1));

    when_work_goes_on(t);
    expect_success(quoin_marker_wait(marker));
    expect_success(quoin_stream_sync(t->stream));
    expect_words(t->stream, x, 5);
    quoin_buffer_unpin(x);
    quoin_marker_release(marker);
}

static void a_read_that_times_out_never_touches_its_destination(void **state) {
    fixture *t = *state;
    quoin_buffer *small = keep_buffer(t, given_filled(t, 1000, 1));
    quoin_buffer *large = keep_buffer(t, given_filled(t, 3 * MIB, 1));
    quoin_buffer *buffers[] = {small, large, given_column(t, small), given_column(t, large)};
    char *host = memset(given_memory(t, 3 * MIB), '?', 3 * MIB);
    rig_stall(t->stream);
    quoin_fill(t->stream, small, 0, 1000, "\2", 1);
    quoin_fill(t->stream, large, 0, 3 * MIB, "\2", 1);

    given_limit(t);
    uint64_t queues = rig_count().queues;
    for (size_t i = 0; i < 3 * QUOIN_COUNT(buffers); i++) {
        quoin_buffer *buffer = buffers[i % QUOIN_COUNT(buffers)];
        expect_timeout(t, quoin_read(t->stream, buffer, 0, host, quoin_buffer_size(buffer)));
    }
    assert_int_equal(rig_count().queues, queues);

    when_work_goes_on(t);
    expect_success(quoin_stream_sync(t->stream));
    expect_filled(host, '?', 3 * MIB);
    for (size_t i = 0; i < QUOIN_COUNT(buffers); i++) {
        size_t size = quoin_buffer_size(buffers[i]);
        expect_filled(when_read(t, buffers[i], size), 2, size);
    }
}

static void transfers_whose_own_copies_stall_time_out(void **state) {
    fixture *t = *state;
    if (quoin_device_describe(t->device)->features & QUOIN_FEATURE_UNIFIED_MEMORY) {
        print_message("skipped, as the host copies in place\n");
        skip();
    }
    quoin_buffer *x = keep_buffer(t, given_filled(t, 3 * MIB, 1));
    quoin_buffer *y = keep_buffer(t, given_filled(t, 3 * MIB, 1)), *busy = given_words(t, NULL, 0);
    char *host = memset(given_memory(t, 3 * MIB), '?', 3 * MIB);
    given_stalled_spare_queues(t);
    rig_stall(t->stream);
    quoin_fill(t->stream, busy, 0, BYTES, "", 1);

    given_limit(t);
    expect_timeout(t, quoin_read(t->stream, x, 0, host, 3 * MIB));
    expect_timeout(t, quoin_read(t->stream, given_column(t, x), 0, host, 3 * MIB / 2));
    assert_int_equal(quoin_write(t->stream, given_column(t, y), 0, host, 3 * MIB / 2),
                     QUOIN_TIMED_OUT);
    quoin_buffer *z = keep_buffer(
        t, quoin_buffer_create(t->stream, &(quoin_buffer_desc){.size = 3 * MIB, .data = host}));

    when_work_goes_on(t);
    expect_timeout(t, quoin_stream_sync(t->stream));
    expect_filled(when_read(t, x, 3 * MIB), 1, 3 * MIB);
    expect_filled(host, '?', 3 * MIB);
    expect_read_fails(t, keep_buffer(t, quoin_buffer_view(y, 0, 1)), QUOIN_TIMED_OUT);
    expect_read_fails(t, z, QUOIN_TIMED_OUT);
}

static void a_transfer_that_finds_no_room_fails_its_destination(void **state) {
    fixture *t = *state;
    quoin_buffer *source = given_words(t, NULL, 1), *x[3];
    for (size_t i = 0; i < QUOIN_COUNT(x); i++)
        x[i] = given_words(t, NULL, 0);
    uint32_t words[WORDS] = {9};
    rig_stall(t->stream);
    quoin_fill(t->stream, x[2], 0, BYTES, "", 1);

    given_limit(t);
    while (quoin_fill(t->stream, x[0], 0, BYTES, "", 1) == QUOIN_OK)
        quoin_stream_flush(t->stream);
    assert_int_equal(quoin_copy(t->stream, x[1], 0, source, 0, BYTES), QUOIN_TIMED_OUT);
    quoin_marker *read = quoin_read_async(t->stream, x[2], 0, words, BYTES, NULL);
    assert_int_equal(quoin_write(t->stream, x[2], 0, words, BYTES), QUOIN_TIMED_OUT);

    when_work_goes_on(t);
    expect_timeout(t, quoin_marker_wait(read));
    assert_int_equal(words[0], 9);
    expect_timeout(t, quoin_stream_sync(t->stream));
    for (size_t i = 0; i < QUOIN_COUNT(x); i++)
        expect_read_fails(t, x[i], QUOIN_TIMED_OUT);
    quoin_marker_release(read);
    quoin_copy(t->stream, x[0], 0, source, 0, BYTES);
    expect_words(t->stream, x[0], 1);
}

static void another_threads_host_lock_times_a_call_out(void **state) {
    fixture *t = *state;
    quoin_buffer *x = given_words(t, "x", 1), *y = given_words(t, "y", 2);
    uint32_t words[WORDS] = {0};
    quoin_native_buffer native;
    quoin_tracker *tracker = &x->storage->tracker;
    quoin_device_lock(t->device);
    bool locked = quoin_host_trylock(tracker, QUOIN_HOST_WRITE);
    quoin_device_unlock(t->device);
    assert_true(locked);

    given_limit(t);
    expect_read_fails(t, x, QUOIN_TIMED_OUT);
    expect_timeout(t, quoin_buffer_wait(x));
    expect_timeout(t, quoin_buffer_pin(x, &native));
    expect_timeout(t, quoin_memory_cleanup(t->device));
    quoin_marker *read = quoin_read_async(t->stream, x, 0, words, BYTES, NULL);
    expect_timeout(t, quoin_marker_wait(read));
    quoin_marker_release(read);
    assert_int_equal(quoin_copy(t->stream, y, 0, x, 0, BYTES), QUOIN_TIMED_OUT);
    assert_int_equal(quoin_write(t->stream, x, 0, words, 4), QUOIN_TIMED_OUT);
    assert_int_equal(quoin_fill(t->stream, x, 4, 4, "", 1), QUOIN_TIMED_OUT);
    expect_timeout(
        t, quoin_native_end(t->stream, keep_buffer(t, quoin_buffer_view(x, 8, 4)), QUOIN_ROLE_OUT));

    quoin_device_lock(t->device);
    quoin_host_unlock(tracker, QUOIN_HOST_WRITE);
    quoin_device_unlock(t->device);
    when_work_goes_on(t);
    expect_read_fails(t, y, QUOIN_TIMED_OUT);
    for (size_t offset = 0; offset < 12; offset += 4)
        expect_read_fails(t, keep_buffer(t, quoin_buffer_view(x, offset, 4)), QUOIN_TIMED_OUT);
    expect_words(t->stream, keep_buffer(t, quoin_buffer_view(x, 12, BYTES - 12)), 1);
}

static void an_allocation_that_waits_for_room_times_out(void **state) {
    fixture *t = *state;
    given_device(t, &(quoin_device_desc){.memory_budget = 4 * MIB});
    const quoin_buffer_desc desc = {.size = 3 * MIB, .allocation = QUOIN_ALLOCATION_DEDICATED};
    quoin_buffer *released = quoin_buffer_create(t->stream, &desc);
    rig_stall(t->stream);
    quoin_fill(t->stream, released, 0, 4, "", 1);
    quoin_buffer_release(released);

    given_limit(t);
    expect_timeout(t, quoin_buffer_check(keep_buffer(t, quoin_buffer_create(t->stream, &desc))));
    expect_timeout(t, quoin_memory_cleanup(t->device));

    when_work_goes_on(t);
    expect_success(quoin_buffer_check(keep_buffer(t, quoin_buffer_create(t->stream, &desc))));
}

static void a_relocation_that_times_out_frees_nothing_that_its_copies_use(void **state) {
    fixture *t = *state;
    enum { COUNT = 8, SIZE = 4096 };
    quoin_buffer *buffers[COUNT];
    for (size_t i = 0; i < COUNT; i++)
        buffers[i] = given_filled(t, SIZE, (char)i);
    for (size_t i = 1; i < COUNT; i += 2)
        quoin_buffer_release(buffers[i]);
    given_stalled_spare_queues(t);

    given_limit(t);
    expect_timeout(t, quoin_memory_cleanup(t->device));
    quoin_buffer_release(buffers[0]);
    expect_timeout(t, quoin_memory_cleanup(t->device));
    /* These may get the copies' destinations, or their source. */
    for (size_t i = 0; i < COUNT; i++) {
        if (i % 2 || !i) {
            buffers[i] = quoin_buffer_create(t->stream, &(quoin_buffer_desc){.size = SIZE});
            quoin_fill(t->stream, buffers[i], 0, SIZE, &(char){(char)i}, 1);
        }
    }
    quoin_error_release(quoin_stream_sync(t->stream));

    when_work_goes_on(t);
    expect_success(quoin_memory_cleanup(t->device));
    for (size_t i = 0; i < COUNT; i++) {
        expect_filled(when_read(t, buffers[i], SIZE), (int)i, SIZE);
        quoin_buffer_release(buffers[i]);
    }
    expect_sound(t);
}

static void no_page_is_freed_while_the_driver_would_wait_for_work(void **state) {
    fixture *t = *state;
    given_device(t, &(quoin_device_desc){.memory_budget = 8 * MIB});
    quoin_device_lock(t->device);
    t->device->limits.page_free_waits = true;
    quoin_device_unlock(t->device);
    quoin_buffer *busy = given_words(t, NULL, 0), *spare = given_filled(t, 4 * MIB, 1);
    rig_stall(t->stream);
    quoin_fill(t->stream, busy, 0, BYTES, "", 1);
    quoin_stream_flush(t->stream);
    quoin_buffer_release(spare);

    given_limit(t);
    const quoin_buffer_desc desc = {.size = 5 * MIB};
    expect_timeout(t, quoin_buffer_check(keep_buffer(t, quoin_buffer_create(t->stream, &desc))));

    when_work_goes_on(t);
    expect_success(quoin_buffer_check(keep_buffer(t, quoin_buffer_create(t->stream, &desc))));
}

static quoin_code when_tuned(fixture *t, kernels k, quoin_buffer *data) {
    const quoin_launch_desc launch = {QUOIN_ITEMS(WORDS), QUOIN_ARGS(data, 1u)};
    const quoin_candidate one = {.kernel = k.bump, .launch = &launch}, all[] = {one, one, one};
    size_t chosen;
    quoin_code code = quoin_tune(
        t->stream, &(quoin_tune_desc){
                       .key = "bump", .candidates = all, .candidate_count = 3, .chosen = &chosen});
    assert_int_equal(chosen == SIZE_MAX, code != QUOIN_OK);
    return code;
}

static void tuning_ends_at_its_first_time_out_and_fails_its_outputs(void **state) {
    fixture *t = *state;
    given_device(t, &(quoin_device_desc){.cache_dir = ""});
    kernels k = given_kernels(t);
    quoin_buffer *x = given_words(t, "x", 1), *y = given_words(t, "y", 1);
    rig_stall(t->stream);
    when_set(t->stream, k, x, 5);

    given_limit(t);
    uint64_t launches = quoin_device_stats(t->device).launches;
    assert_int_equal(when_tuned(t, k, x), QUOIN_TIMED_OUT);
    assert_int_equal(quoin_device_stats(t->device).launches, launches);

    when_work_goes_on(t);
    expect_read_fails(t, x, QUOIN_TIMED_OUT);
    assert_int_equal(when_tuned(t, k, y), QUOIN_OK);
    expect_words(t->stream, y, 2);
}

static void a_winner_that_finds_no_room_is_not_replaced(void **state) {
    fixture *t = *state;
    kernels k = given_kernels(t);
    quoin_buffer *x = given_words(t, "x", 1), *busy = given_words(t, NULL, 0);
    assert_int_equal(when_tuned(t, k, x), QUOIN_OK);
    expect_words(t->stream, x, 2);
    rig_stall(t->stream);

    given_limit(t);
    while (quoin_fill(t->stream, busy, 0, BYTES, "", 1) == QUOIN_OK)
        quoin_stream_flush(t->stream);
    uint64_t launches = quoin_device_stats(t->device).launches;
    assert_int_equal(when_tuned(t, k, x), QUOIN_TIMED_OUT);
    assert_int_equal(quoin_device_stats(t->device).launches, launches);

    when_work_goes_on(t);
    expect_read_fails(t, x, QUOIN_TIMED_OUT);
}

typedef struct racer {
    quoin_stream *stream;
    quoin_buffer *shared;
    unsigned seed, wrong_reads;
    pthread_t thread;
} racer;

/* Overwrites and reads a buffer of its own, by turns whole and through a tensor with gaps. */
static void *race(void *argument) {
    enum { SIZE = 40 << 10 };
    racer *self = argument;
    const quoin_layout gaps = {.element_size = 4, .rank = 1, .shape = {SIZE / 8}, .strides = {2}};
    char host[SIZE];
    for (unsigned i = 0; i < 40; i++) {
        quoin_buffer *whole = quoin_buffer_create(self->stream, &(quoin_buffer_desc){.size = SIZE});
        quoin_buffer *view = i % 3 ? quoin_buffer_retain(whole) : quoin_buffer_tensor(whole, &gaps);
        size_t size = i % 3 ? SIZE : SIZE / 2;
        char byte = (char)(1 + rand_r(&self->seed) % 100);
        quoin_fill(self->stream, whole, 0, SIZE, "", 1);
        quoin_write(self->stream, view, 0, memset(host, byte, size), size);
        quoin_copy(self->stream, self->shared, 0, whole, 0, BYTES);
        if (rand_r(&self->seed) % 4 == 0)
            quoin_error_release(quoin_memory_cleanup(quoin_stream_device(self->stream)));
        for (int tries = 0; tries < 3; tries++) {
            quoin_error *error = quoin_read(self->stream, view, 0, memset(host, 0, size), size);
            self->wrong_reads += host[0] != (error ? 0 : byte) ||
                                 memcmp(host, host + 1, size - 1) != 0 ||
                                 (error && quoin_error_code(error) != QUOIN_TIMED_OUT);
            quoin_error_release(error);
        }
        QUOIN_RELEASE(view, whole);
    }
    return NULL;
}

static void reads_are_right_or_time_out_however_threads_race_the_limit(void **state) {
    fixture *t = *state;
    racer racers[4];
    quoin_buffer *shared = given_words(t, "shared", 0);
    for (uint64_t limit_ns = 1000; limit_ns <= 1000000; limit_ns *= 10) {
        t->device->wait_limit_ns = limit_ns;
        for (unsigned i = 0; i < QUOIN_COUNT(racers); i++) {
            racers[i] = (racer){.stream = given_stream(t, NULL), .shared = shared, .seed = i};
            assert_int_equal(pthread_create(&racers[i].thread, NULL, race, &racers[i]), 0);
        }
        for (size_t i = 0; i < QUOIN_COUNT(racers); i++)
            pthread_join(racers[i].thread, NULL);
        when_work_goes_on(t);
        for (size_t i = 0; i < QUOIN_COUNT(racers); i++)
            assert_int_equal(racers[i].wrong_reads, 0);
    }
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        rig_test(the_limit_comes_from_the_descriptor_or_else_the_environment),
        rig_test(each_wait_times_out_and_can_be_made_again),
        rig_test(a_read_that_times_out_never_touches_its_destination),
        rig_test(transfers_whose_own_copies_stall_time_out),
        rig_test(a_transfer_that_finds_no_room_fails_its_destination),
        rig_test(another_threads_host_lock_times_a_call_out),
        rig_test(an_allocation_that_waits_for_room_times_out),
        rig_test(a_relocation_that_times_out_frees_nothing_that_its_copies_use),
        rig_test(no_page_is_freed_while_the_driver_would_wait_for_work),
        rig_test(tuning_ends_at_its_first_time_out_and_fails_its_outputs),
        rig_test(a_winner_that_finds_no_room_is_not_replaced),
        rig_test(reads_are_right_or_time_out_however_threads_race_the_limit),
    };
    return RUN_ON_EVERY_RIG(argc, argv, tests);
}
