/* What the CPU device takes of the host: its threads, and its scratch memory. */
#include <stdlib.h>

#include "backend/cpu/scratch.h"
#include "base/os.h"
#include "conformance/fixture.h"

enum { POOL_THREADS = 4, IDLE_THREADS = 2, DEEP_ITEMS = 64, DEEP_BYTES = 4 << 20, MIB = 1 << 20 };

static const uint64_t patiently_ns = 60000000000;

#define expect_eventually(condition)                                       \
    for (uint64_t end_ns = quoin_now_ns() + patiently_ns; !(condition);) { \
        assert_true(quoin_now_ns() < end_ns);                              \
        nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);           \
    }

static atomic_bool threads_are_refused;

/* Stands in for base/thread.c. A limit on the address space would refuse other memory too. */
quoin_error *quoin_thread_start(pthread_t *thread, size_t stack_bytes, void *(*run)(void *),
                                void *argument) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    if (stack_bytes)
        pthread_attr_setstacksize(&attributes, stack_bytes);
    bool failed = threads_are_refused || pthread_create(thread, &attributes, run, argument);
    pthread_attr_destroy(&attributes);
    return failed ? quoin_error_create(QUOIN_RESOURCE_LIMIT, "cannot start a thread") : NULL;
}

/* A kernel that runs on a stream of its own until it is let go. */
typedef struct holder {
    _Alignas(256) _Atomic uint32_t go;
    _Atomic uint32_t started;
    quoin_stream *stream;
    quoin_buffer *count;
} holder;

static holder *given_unstarted_holder(fixture *t) {
    holder *h = aligned_alloc(_Alignof(holder), sizeof *h);
    assert_non_null(h);
    *h = (holder){.count = given_buffer(t, NULL, sizeof(uint32_t))};
    expect_success(quoin_stream_create(t->device, NULL, &h->stream));
    return h;
}

static void when_held(fixture *t, holder *h) {
    quoin_buffer *flags =
        quoin_buffer_import(t->device, &(quoin_import_desc){.memory = h, .size = 8});
    quoin_launch(h->stream, given_kernel(t, "cpu/threads.cl", "hold"),
                 &(quoin_launch_desc){QUOIN_ITEMS(1), QUOIN_ARGS(h->count, flags)});
    quoin_buffer_release(flags);
    quoin_stream_flush(h->stream);
}

static holder *given_holder(fixture *t) {
    holder *h = given_unstarted_holder(t);
    when_held(t, h);
    expect_eventually(h->started);
    return h;
}

static void let_go(holder *h) {
    h->go = 1;
    expect_success(quoin_stream_sync(h->stream));
    quoin_stream_release(h->stream);
    free(h);
}

static void when_bumped(quoin_stream *stream, quoin_kernel *bump, quoin_buffer *count) {
    const quoin_launch_desc desc = {QUOIN_ITEMS(1), QUOIN_ARGS(count)};
    assert_int_equal(quoin_launch(stream, bump, &desc), QUOIN_OK);
}

static void expect_count(fixture *t, quoin_buffer *count, uint32_t expected) {
    expect_elements(t, count, &expected, 1, sizeof expected);
}

static size_t threads(fixture *t) {
    return quoin_memory_report(t->device).threads;
}

/* A thread is idle only once it has stopped spinning. */
static bool cleanup_leaves_nothing(fixture *t) {
    expect_success(quoin_memory_cleanup(t->device));
    quoin_memory_usage usage = quoin_memory_report(t->device);
    return usage.threads == IDLE_THREADS && !usage.scratch_bytes;
}

static void when_scratch_is_used(fixture *t) {
    enum { ITEMS = 2 * DEEP_ITEMS };
    quoin_buffer *data = given_buffer(t, NULL, ITEMS * sizeof(uint32_t));
    quoin_launch(
        t->stream, given_kernel(t, "cpu/threads.cl", "deep"),
        &(quoin_launch_desc){QUOIN_ITEMS(ITEMS), .group_size = {DEEP_ITEMS}, QUOIN_ARGS(data)});
    expect_count(t, data, 1);
}

static void work_whose_thread_was_refused_gets_one_when_the_shortage_ends(void **state) {
    fixture *t = *state;
    quoin_kernel *bump = given_kernel(t, "cpu/threads.cl", "bump");
    quoin_buffer *count = given_buffer(t, NULL, sizeof(uint32_t));
    holder *h = given_unstarted_holder(t);
    expect_success(quoin_stream_sync(t->stream));
    expect_eventually(cleanup_leaves_nothing(t));

    threads_are_refused = true;
    when_held(t, h);
    expect_eventually(h->started);
    when_bumped(t->stream, bump, count);
    quoin_error *during = quoin_stream_sync_for(t->stream, 30000000);
    threads_are_refused = false;
    quoin_error *after = quoin_stream_sync_for(t->stream, patiently_ns);
    let_go(h);

    expect_failure(t, during, QUOIN_TIMED_OUT);
    expect_success(after);
    expect_count(t, count, 1);
}

static void streams_that_wait_for_another_hold_no_threads(void **state) {
    enum { STREAMS = 300 };
    fixture *t = *state;
    quoin_kernel *bump = given_kernel(t, "cpu/threads.cl", "bump");
    holder *h = given_holder(t);
    quoin_buffer *count = h->count;
    size_t before = threads(t);
    for (int i = 0; i < STREAMS; i++) {
        quoin_stream *stream;
        expect_success(quoin_stream_create(t->device, NULL, &stream));
        when_bumped(stream, bump, count);
        quoin_stream_release(stream);
    }
    assert_true(threads(t) <= before);
    let_go(h);
    expect_count(t, count, STREAMS + 1);
}

static void endless_kernels_do_not_keep_another_stream_from_running(void **state) {
    fixture *t = *state;
    holder *holders[POOL_THREADS + 1];
    for (size_t i = 0; i < QUOIN_COUNT(holders); i++)
        holders[i] = given_holder(t);
    assert_true(threads(t) > QUOIN_COUNT(holders));

    quoin_buffer *count = given_buffer(t, NULL, sizeof(uint32_t));
    when_bumped(t->stream, given_kernel(t, "cpu/threads.cl", "bump"), count);
    expect_success(quoin_stream_sync_for(t->stream, patiently_ns));
    expect_count(t, count, 1);

    for (size_t i = 0; i < QUOIN_COUNT(holders); i++)
        let_go(holders[i]);
    expect_eventually(cleanup_leaves_nothing(t));
}

static void cancelled_work_and_transfers_end_while_every_thread_is_held(void **state) {
    enum { RUNNING_STREAMS = 64 };
    fixture *t = *state;
    holder *holders[RUNNING_STREAMS], *late = given_unstarted_holder(t);
    for (size_t i = 0; i < RUNNING_STREAMS; i++)
        holders[i] = given_unstarted_holder(t);
    expect_success(quoin_stream_sync(t->stream));
    for (size_t i = 0; i < RUNNING_STREAMS; i++)
        when_held(t, holders[i]);
    for (size_t i = 0; i < RUNNING_STREAMS; i++)
        expect_eventually(holders[i]->started);

    when_held(t, late);
    expect_failure(t, quoin_stream_sync_for(late->stream, 10000000), QUOIN_TIMED_OUT);
    quoin_stream_cancel(late->stream);
    quoin_error *cancelled = quoin_stream_sync_for(late->stream, patiently_ns);
    quoin_fill(late->stream, late->count, 0, sizeof(uint32_t), &(uint32_t){7}, sizeof(uint32_t));
    quoin_error *filled = quoin_stream_sync_for(late->stream, patiently_ns);
    for (size_t i = 0; i < RUNNING_STREAMS; i++)
        holders[i]->go = 1;
    for (size_t i = 0; i < RUNNING_STREAMS; i++)
        let_go(holders[i]);
    expect_failure(t, cancelled, QUOIN_CANCELLED);
    expect_success(filled);
    assert_false(late->started);
    expect_count(t, late->count, 7);
    let_go(late);
}

static void an_idle_device_gives_back_its_threads_and_scratch(void **state) {
    fixture *t = *state;
    when_scratch_is_used(t);
    expect_eventually(threads(t) == IDLE_THREADS && !quoin_memory_report(t->device).scratch_bytes);
    when_scratch_is_used(t);
}

static void scratch_and_staging_are_reported_apart_from_the_heap(void **state) {
    fixture *t = *state;
    expect_eventually(cleanup_leaves_nothing(t));
    /* A pause of the whole test may let the memory go before it is seen. */
    quoin_memory_usage usage = {0};
    for (int i = 0; i < 10 && !usage.scratch_bytes; i++) {
        when_scratch_is_used(t);
        usage = quoin_memory_report(t->device);
    }
    assert_in_range(usage.scratch_bytes, DEEP_BYTES, (POOL_THREADS + 2) * (DEEP_BYTES + MIB));
    assert_true(usage.staging_bytes > 0 && usage.live_bytes < MIB);
}

static void scratch_past_the_limit_is_taken_from_idle_threads_or_refused(void **state) {
    (void)state;
    quoin_cpu_scratch *scratch = quoin_cpu_scratch_create(4, 10 * MIB);
    void *first = quoin_cpu_scratch_try_take(scratch, 0, 4 * MIB);
    void *second = quoin_cpu_scratch_try_take(scratch, 1, 4 * MIB);
    assert_true(first && second);
    assert_null(quoin_cpu_scratch_try_take(scratch, 2, 4 * MIB));
    const _Atomic uint32_t stopped = 1;
    assert_null(quoin_cpu_scratch_take(scratch, 2, 4 * MIB, &stopped));

    quoin_cpu_scratch_put(scratch, 0, first);
    assert_ptr_equal(quoin_cpu_scratch_try_take(scratch, 2, 4 * MIB), first);
    assert_true(quoin_cpu_scratch_bytes(scratch) <= 10 * MIB);
    quoin_cpu_scratch_put(scratch, 2, first);
    quoin_cpu_scratch_put(scratch, 1, second);
    quoin_cpu_scratch_destroy(scratch);
}

static void a_kernel_gets_its_scratch_even_if_others_never_give_theirs_back(void **state) {
    (void)state;
    const _Atomic uint32_t never = 0;
    quoin_cpu_scratch *scratch = quoin_cpu_scratch_create(2, MIB);
    void *first = quoin_cpu_scratch_take(scratch, 0, 4 * MIB, &never);
    void *second = quoin_cpu_scratch_take(scratch, 1, 4 * MIB, &never);
    assert_true(first && second);
    quoin_cpu_scratch_put(scratch, 1, second);
    assert_true(quoin_cpu_scratch_bytes(scratch) < 5 * MIB);
    quoin_cpu_scratch_put(scratch, 0, first);
    quoin_cpu_scratch_destroy(scratch);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        device_test(work_whose_thread_was_refused_gets_one_when_the_shortage_ends),
        device_test(streams_that_wait_for_another_hold_no_threads),
        device_test(endless_kernels_do_not_keep_another_stream_from_running),
        device_test(cancelled_work_and_transfers_end_while_every_thread_is_held),
        device_test(an_idle_device_gives_back_its_threads_and_scratch),
        device_test(scratch_and_staging_are_reported_apart_from_the_heap),
        cmocka_unit_test(scratch_past_the_limit_is_taken_from_idle_threads_or_refused),
        cmocka_unit_test(a_kernel_gets_its_scratch_even_if_others_never_give_theirs_back),
    };
    setenv("QUOIN_DEVICE", "cpu", 1);
    setenv("QUOIN_CPU_THREADS", "4", 1);
    fixture_use_one_isa();
    return RUN_ON_EVERY_DEVICE(argc, argv, tests);
}
