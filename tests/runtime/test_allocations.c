/* Stands in for base/alloc.c, to count the library's allocations and to fail them. */
#include <stdatomic.h>
#include <stdlib.h>
#include <time.h>

#include "base/alloc.h"
#include "base/os.h"
#include "words.h"

static atomic_long live_blocks, allocations, failing_allocation, refusals;
static atomic_bool fails_later_ones;
static _Thread_local long own_allocations;

static bool granted(void) {
    long nth = atomic_fetch_add(&allocations, 1) + 1, failing = failing_allocation;
    bool refused = failing && (nth == failing || (fails_later_ones && nth > failing));
    own_allocations++;
    refusals += refused;
    return !refused;
}

void *quoin_realloc(void *block, size_t size) {
    void *moved = granted() ? realloc(block, size ? size : 1) : NULL;
    live_blocks += moved && !block;
    return moved;
}

void *quoin_alloc(size_t size) {
    return quoin_realloc(NULL, size);
}

void *quoin_alloc_zeroed(size_t count, size_t size) {
    void *block = granted() ? calloc(count ? count : 1, size ? size : 1) : NULL;
    live_blocks += block != NULL;
    return block;
}

void quoin_free(void *block) {
    live_blocks -= block != NULL;
    free(block);
}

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
        when_derived(stream, own->k, scratch, own->total, i % 400 ? NO_TROUBLE : STRAY_WRITE);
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
    uint32_t lives = (uint32_t)(test_setting("TEST_LAUNCHES", 50000) / LAUNCHES_PER_LIFE);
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

/* ---- Sweeps ---- */

typedef struct tally {
    int right, failed;
} tally;

/* Consumes the error, which must say something. */
static bool succeeded(tally *counts, quoin_error *error) {
    bool clear = *quoin_error_message(error);
    quoin_error_release(error);
    assert_true(!error || clear);
    *(error ? &counts->failed : &counts->right) += 1;
    return !error;
}

static void expect_all(const uint32_t *words, size_t count, uint32_t value) {
    for (size_t i = 0; i < count; i++)
        assert_int_equal(words[i], value);
}

static void count_call(void *user, const quoin_error *error) {
    (void)error;
    ++*(int *)user;
}

/* As a careless program would: it checks nothing but its reads. */
static void work_on(quoin_device *device, tally *counts, int *calls_owed, int *calls) {
    quoin_stream *own = quoin_device_stream(device), *other, *third;
    succeeded(counts, quoin_stream_create(device, &(quoin_stream_desc){.timed = true}, &other));
    succeeded(counts, quoin_stream_create(device, NULL, &third));
    quoin_program *program = quoin_program_create(
        device, &(quoin_program_desc){.path = QUOIN_SOURCE_DIR "/tests/runtime/kernels.cl"});
    kernels k = {.combine = quoin_kernel_create(program, "combine")};
    uint32_t ones[2 * WORDS], got[2 * WORDS], later[WORDS], two = 2;
    for (size_t i = 0; i < 2 * WORDS; i++)
        ones[i] = 1;

    const quoin_buffer_desc desc = {.size = BYTES, .data = ones, .label = "words"};
    quoin_buffer *x = quoin_buffer_create(own, &desc), *y = quoin_buffer_create(own, &desc);
    quoin_buffer *z = quoin_buffer_create(own, &desc);
    quoin_buffer *wide = quoin_buffer_create(
        own, &(quoin_buffer_desc){
                 .size = 4 * BYTES, .zeroed = true, .allocation = QUOIN_ALLOCATION_DEDICATED});
    quoin_buffer *tensor = quoin_buffer_tensor(
        wide, &(quoin_layout){.element_size = 4, .rank = 1, .shape = {2 * WORDS}, .strides = {2}});

    quoin_profile *profile = quoin_profile_begin(other);
    when_derived(other, k, y, x, NO_TROUBLE);
    quoin_marker *read = quoin_read_async(other, y, 0, later, BYTES, NULL);
    when_derived(third, k, z, x, STRAY_WRITE);
    quoin_copy(own, wide, 0, x, 0, BYTES);
    quoin_fill(other, x, 0, BYTES, &two, sizeof two);
    quoin_marker *marker =
        quoin_marker_create(other, &(quoin_marker_desc){.callback = count_call, .user = calls});
    *calls_owed += marker != NULL;
    quoin_write(own, tensor, 0, ones, sizeof ones);
    quoin_write(own, z, 8, &two, sizeof two);
    succeeded(counts, quoin_memory_cleanup(device));

    if (succeeded(counts, quoin_marker_wait(read)))
        expect_all(later, WORDS, 5);
    if (succeeded(counts, quoin_read(own, x, 0, got, BYTES)))
        expect_all(got, WORDS, 2);
    if (succeeded(counts, quoin_read(own, tensor, 0, got, sizeof got)))
        expect_all(got, 2 * WORDS, 1);
    if (succeeded(counts, quoin_read(own, z, 8, got, 4)))
        expect_all(got, 1, 2);
    when_derived(own, k, y, z, NO_TROUBLE);
    assert_false(succeeded(&(tally){0}, quoin_read(own, z, 12, got, 4)));
    assert_false(succeeded(&(tally){0}, quoin_read(own, y, 0, got, 4)));
    succeeded(counts, quoin_profile_end(profile, NULL));
    QUOIN_RELEASE(program, other, third, x, wide, y, z, tensor, read, marker, k.combine);
}

static tally run_scenario(void) {
    long before = live_blocks;
    tally counts = {0};
    int calls_owed = 0, calls = 0;
    quoin_device *device;
    if (succeeded(&counts, rig_open(NULL, &device)))
        work_on(device, &counts, &calls_owed, &calls);
    quoin_device_release(device);
    assert_int_equal(calls, calls_owed);
    assert_int_equal(live_blocks, before);
    assert_int_equal(rig_count().host_bytes, 0);
    return counts;
}

static void any_host_allocation_can_fail_once_or_for_good(void **state) {
    (void)state;
    given_any_back_end_but("cuda", "NVRTC would compile again for many of the allocations");
    assert_int_equal(run_scenario().failed, 0);
    long nth = 0, noticed = 0;
    for (refusals = 1; refusals; nth++) {
        refusals = 0;
        for (int later = 0; later < 2; later++) {
            allocations = 0;
            fails_later_ones = later;
            failing_allocation = nth + 1;
            noticed += run_scenario().failed != 0;
            failing_allocation = 0;
        }
    }
    print_message("%ld allocations\n", nth);
    assert_true(noticed > nth);
}

static void any_back_end_call_can_fail_once_or_for_good(void **state) {
    (void)state;
    assert_int_equal(run_scenario().failed, 0);
    uint64_t nth = 0, noticed = 0;
    for (bool fired = true; fired; nth++) {
        for (int later = 0; later < 2; later++) {
            rig_fail_call(nth + 1, later);
            noticed += run_scenario().failed != 0;
        }
        fired = rig_count().failed_calls;
    }
    print_message("%llu calls\n", (unsigned long long)nth);
    assert_true(noticed > nth);
}

static int stop_failing(void **state) {
    (void)state;
    failing_allocation = 0;
    return 0;
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        rig_test(a_warm_launch_allocates_nothing),
        rig_test(memory_for_failures_stays_bounded),
        rig_test(a_threads_stream_is_freed_when_it_ends),
        rig_test(memory_stays_flat_over_launches_failures_and_short_lived_threads),
        cmocka_unit_test(a_callback_can_make_the_release_that_closes_the_device),
        cmocka_unit_test_teardown(any_host_allocation_can_fail_once_or_for_good, stop_failing),
        cmocka_unit_test(any_back_end_call_can_fail_once_or_for_good),
    };
    return RUN_ON_EVERY_RIG(argc, argv, tests);
}
