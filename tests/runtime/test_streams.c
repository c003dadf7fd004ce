#include <stdlib.h>
#include <time.h>

#include "runtime/sched/queue.h"
#include "words.h"

static const uint64_t briefly_ns = 2000000, patiently_ns = 15000000000;

static void a_read_follows_a_write_on_another_stream_however_often_they_have_met(void **state) {
    fixture *t = *state;
    kernels k = given_kernels(t);
    quoin_stream *a = given_stream(t, NULL), *b = given_stream(t, NULL);
    quoin_buffer *x = given_words(t, "x", 1), *y = given_words(t, "y", 2),
                 *z = given_words(t, "z", 0);
    rig_set_schedule(RIG_LAZY);
    for (uint32_t round = 0; round < 3; round++) {
        when_set(a, k, x, 7);
        when_bumped(b, k, x, 1);
        when_set(a, k, y, round);
        when_derived(b, k, z, y, NO_TROUBLE);
        expect_words(b, z, 4 * round + 1);
    }
}

static void a_write_follows_the_reads_of_more_streams_than_a_batch_can_wait_for(void **state) {
    fixture *t = *state;
    enum { READERS = QUOIN_QUEUE_FOLLOWS + 2 };
    kernels k = given_kernels(t);
    quoin_buffer *x = given_words(t, "x", 5), *outs[READERS];
    for (size_t i = 0; i < READERS; i++)
        outs[i] = given_words(t, NULL, 0);
    rig_set_schedule(RIG_LAZY);
    for (size_t i = 0; i < READERS; i++)
        when_derived(given_stream(t, NULL), k, outs[i], x, NO_TROUBLE);
    when_set(t->stream, k, x, 9);
    expect_words(t->stream, x, 9);
    for (size_t i = 0; i < READERS; i++)
        expect_words(t->stream, outs[i], 21);
}

static void waiting_for_a_buffer_waits_for_whichever_stream_writes_it(void **state) {
    fixture *t = *state;
    kernels k = given_kernels(t);
    quoin_stream *writer = given_stream(t, NULL);
    quoin_buffer *x = given_words(t, "x", 0);
    rig_stall(writer);
    when_set(writer, k, x, 3);

    expect_failure(t, quoin_buffer_wait_for(x, 0), QUOIN_TIMED_OUT);
    expect_failure(t, quoin_buffer_wait_for(x, briefly_ns), QUOIN_TIMED_OUT);
    expect_failure(t, quoin_stream_sync_for(writer, briefly_ns), QUOIN_TIMED_OUT);
    expect_success(quoin_buffer_check(x));

    rig_resume(writer);
    expect_success(quoin_buffer_wait(x));
    expect_success(quoin_stream_sync(writer));
    expect_words(t->stream, x, 3);
}

static void a_read_waits_for_writers_alone(void **state) {
    fixture *t = *state;
    kernels k = given_kernels(t);
    quoin_buffer *x = given_words(t, "x", 0), *y = given_words(t, "y", 0);
    when_set(t->stream, k, x, 2);
    quoin_stream_flush(t->stream);
    rig_stall(t->stream);
    when_derived(t->stream, k, y, x, NO_TROUBLE);
    expect_words(t->stream, x, 2);
}

static void released_memory_keeps_its_bytes_for_a_stalled_reader(void **state) {
    fixture *t = *state;
    enum { SIZE = 1 << 20 };
    given_device(t, &(quoin_device_desc){.memory_budget = 3 * SIZE});
    quoin_stream *reader = given_stream(t, NULL);
    uint8_t *before = memset(given_memory(t, SIZE), 1, SIZE),
            *after = memset(given_memory(t, SIZE), 2, SIZE);
    quoin_buffer *out = given_buffer(t, NULL, SIZE);
    quoin_buffer *old =
        quoin_buffer_create(t->stream, &(quoin_buffer_desc){.size = SIZE, .data = before});
    quoin_buffer *filler = given_buffer(t, NULL, SIZE);
    expect_success(quoin_stream_sync(t->stream));

    rig_set_schedule(RIG_LAZY);
    quoin_copy(reader, out, 0, old, 0, SIZE);
    quoin_buffer_release(old);
    quoin_buffer *fresh = given_buffer(t, after, SIZE);

    expect_elements(t, fresh, after, SIZE, 1);
    expect_elements(t, out, before, SIZE, 1);
    expect_success(quoin_buffer_check(filler));
}

/* So that a call which wrongly waits for the kernel fails the test, and does not hang it. */
static void *raise_flag_in_the_end(void *argument) {
    atomic_uint *flag = argument;
    for (uint64_t deadline_ns = quoin_now_ns() + patiently_ns; !*flag;) {
        nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
        if (quoin_now_ns() > deadline_ns)
            *flag = 1;
    }
    return NULL;
}

/* The kernel spins until the host lets it go, so the rest can finish only beside it. */
static void other_streams_and_uploads_overlap_a_running_kernel(void **state) {
    fixture *t = *state;
#ifdef __APPLE__
    if (strcmp(quoin_device_describe(t->device)->backend, "metal") == 0) {
        print_message("skipped, as Metal need not show a host's write to a running kernel\n");
        skip();
    }
#endif
    enum { LARGE = 40 << 20, PAGE = 64 << 10 };
    kernels k = given_kernels(t);
    quoin_kernel *hold = given_kernel(t, "runtime/kernels.cl", "hold");
    quoin_stream *other = given_stream(t, NULL);
    quoin_buffer *x = given_words(t, "x", 0), *out = given_words(t, "out", 0);
    atomic_uint *flag = memset(aligned_alloc(PAGE, PAGE), 0, PAGE);
    quoin_buffer *shared = quoin_buffer_import(
        t->device,
        &(quoin_import_desc){.memory = flag, .size = PAGE, .release = free, .user = flag});
    uint8_t *data = memset(given_memory(t, LARGE), 7, LARGE);
    quoin_buffer *large =
        keep_buffer(t, quoin_buffer_create(t->stream, &(quoin_buffer_desc){.size = LARGE}));
    /* NVIDIA's driver may wait for running kernels when it loads a new one. */
    when_bumped(other, k, x, 1);
    expect_success(quoin_stream_sync(other));

    pthread_t watchdog;
    pthread_create(&watchdog, NULL, raise_flag_in_the_end, flag);
    quoin_launch(t->stream, hold, &(quoin_launch_desc){QUOIN_ITEMS(1), QUOIN_ARGS(shared, out)});
    quoin_stream_flush(t->stream);
    when_bumped(other, k, x, 1);
    quoin_error *beside = quoin_stream_sync(other);
    bool launch_waited = *flag;
    quoin_write(t->stream, large, 0, data, LARGE);
    quoin_error *uploaded = quoin_buffer_wait(large);
    bool upload_waited = *flag;
    quoin_error *held = quoin_buffer_wait_for(out, 0);
    atomic_store(flag, 5);
    pthread_join(watchdog, NULL);
    quoin_buffer_release(shared);

    expect_success(beside);
    expect_success(uploaded);
    assert_false(launch_waited);
    assert_false(upload_waited);
    expect_failure(t, held, QUOIN_TIMED_OUT);
    expect_words(other, x, 2);
    assert_int_equal(*(uint32_t *)when_read(t, out, 4), 5);
    assert_memory_equal(when_read(t, large, LARGE), data, LARGE);
}

static void a_write_does_not_drain_its_stream(void **state) {
    fixture *t = *state;
    kernels k = given_kernels(t);
    quoin_buffer *x = given_words(t, "x", 1), *y = given_words(t, "y", 0);
    uint32_t words[WORDS] = {0};
    rig_stall(t->stream);
    when_derived(t->stream, k, y, x, NO_TROUBLE);
    assert_int_equal(quoin_write(t->stream, x, 0, words, BYTES), QUOIN_OK);
    memset(words, 0xff, sizeof words);
    rig_resume(t->stream);
    expect_words(t->stream, y, 5);
    expect_words(t->stream, x, 0);
}

static void launches_on_another_streams_buffer_still_gather_in_batches(void **state) {
    fixture *t = *state;
    enum { LAUNCHES = 200 };
    kernels k = given_kernels(t);
    quoin_stream *other = given_stream(t, NULL);
    quoin_buffer *x = given_words(t, "x", 0), *y = given_words(t, "y", 0);
    when_derived(other, k, y, x, NO_TROUBLE);
    expect_success(quoin_stream_sync(other));
    rig_stall(t->stream);
    when_set(t->stream, k, x, 1);

    quoin_stats before = quoin_device_stats(t->device);
    for (int i = 0; i < LAUNCHES; i++)
        when_derived(other, k, y, x, NO_TROUBLE);
    quoin_stream_flush(other);
    quoin_stats after = quoin_device_stats(t->device);
    assert_int_equal(after.launches - before.launches, LAUNCHES);
    assert_in_range(after.batches - before.batches, 1, LAUNCHES / 2);
    assert_int_equal(rig_count().waits, 1);
}

static void work_without_a_conflict_never_waits(void **state) {
    fixture *t = *state;
    kernels k = given_kernels(t);
    quoin_stream *a = given_stream(t, NULL), *b = given_stream(t, NULL);
    quoin_buffer *x = given_words(t, "x", 1), *y = given_words(t, "y", 0),
                 *z = given_words(t, "z", 0);
    rig_stall(a);
    when_derived(a, k, y, x, NO_TROUBLE);
    when_derived(b, k, z, x, NO_TROUBLE);
    when_bumped(b, k, y, 1); /* this one conflicts, and must not hold up the one before it */
    expect_words(b, z, 5);
    rig_resume(a);
    expect_words(b, y, 6);
}

static void launched_work_starts_without_a_flush(void **state) {
    fixture *t = *state;
    kernels k = given_kernels(t);
    quoin_buffer *x = given_words(t, "x", 0);
    /* First on a device that has just been busy, and then on one that has gone to sleep. */
    for (long pause_ns = 0; pause_ns <= 20000000; pause_ns += 20000000) {
        nanosleep(&(struct timespec){.tv_nsec = pause_ns}, NULL);
        uint64_t batches = quoin_device_stats(t->device).batches;
        uint64_t deadline_ns = quoin_now_ns() + patiently_ns;
        when_set(t->stream, k, x, 1);
        while (quoin_device_stats(t->device).batches == batches) {
            assert_true(quoin_now_ns() < deadline_ns);
            nanosleep(&(struct timespec){.tv_nsec = 100000}, NULL);
        }
    }
}

typedef struct job {
    fixture *t;
    kernels k;
    quoin_stream *stream;
    quoin_buffer *buffers[4];
    uint64_t seed;
    quoin_error *error;
    size_t torn_reads;
} job;

static void *flood(void *argument) {
    job *work = argument;
    for (int i = 0; i < 2 * QUOIN_QUEUE_BATCHES; i++) {
        when_bumped(work->stream, work->k, work->buffers[0], 1);
        quoin_stream_flush(work->stream);
    }
    return NULL;
}

static void back_pressure_waits_for_the_oldest_batch(void **state) {
    fixture *t = *state;
    job work = {.k = given_kernels(t),
                .stream = given_stream(t, NULL),
                .buffers = {given_words(t, "x", 0)}};
    rig_stall(work.stream);
    pthread_t thread;
    pthread_create(&thread, NULL, flood, &work);
    rig_await_blocked(1);
    uint64_t serial = rig_count().blocked_on, launches = quoin_device_stats(t->device).launches;
    rig_resume(work.stream);
    pthread_join(thread, NULL);
    assert_int_equal(serial, 1);
    assert_in_range(launches, 2, QUOIN_QUEUE_BATCHES);
    expect_words(t->stream, work.buffers[0], 2 * QUOIN_QUEUE_BATCHES);
}

static void *bump_once(void *argument) {
    job *work = argument;
    work->stream = quoin_device_stream(work->t->device);
    when_bumped(work->stream, work->k, work->buffers[0], 1);
    return NULL;
}

static void a_threads_work_outlives_it_and_its_queue_is_reused(void **state) {
    fixture *t = *state;
    job work = {.t = t, .k = given_kernels(t), .buffers = {given_words(t, "x", 0)}};
    quoin_stream *own = quoin_device_stream(t->device);
    for (uint32_t i = 1; i <= 20; i++) {
        pthread_t thread;
        pthread_create(&thread, NULL, bump_once, &work);
        pthread_join(thread, NULL);
        assert_ptr_not_equal(work.stream, own);
        expect_words(t->stream, work.buffers[0], i);
    }
    assert_ptr_equal(quoin_device_stream(t->device), own);
    assert_in_range(rig_count().queues, 2, 3);
}

enum { THREADS = 8, ROUNDS = 300 };

/* Every call keeps a buffer's words equal, so a read that sees two values saw half a call. */
static void *share(void *argument) {
    job *work = argument;
    quoin_stream *stream = quoin_device_stream(work->t->device);
    uint32_t words[WORDS];
    for (uint32_t round = 0; round < ROUNDS && !work->error; round++) {
        uint64_t roll = next_random(&work->seed);
        quoin_buffer *a = work->buffers[1 + roll % 3], *b = work->buffers[1 + (roll % 3 + 1) % 3];
        quoin_stream *chosen = roll & 64 ? stream : work->t->stream;
        when_bumped(chosen, work->k, work->buffers[0], 1);
        quoin_buffer *scratch = quoin_buffer_create(stream, &(quoin_buffer_desc){.size = BYTES});
        when_derived(stream, work->k, scratch, a, NO_TROUBLE);
        quoin_copy(chosen, b, 0, roll & 128 ? a : scratch, 0, BYTES);
        quoin_buffer_release(scratch);
        if (roll & 256) {
            quoin_marker *marker = quoin_read_async(chosen, a, 0, words, BYTES, NULL);
            work->error = quoin_marker_wait(marker);
            quoin_marker_release(marker);
        } else {
            work->error = quoin_read(chosen, a, 0, words, BYTES);
        }
        work->torn_reads += memcmp(words, words + 1, BYTES - sizeof *words) != 0;
        if (roll & 512)
            quoin_write(chosen, b, 0, words, BYTES);
        if (!work->error && round % 64 == 0)
            work->error =
                roll & 1024 ? quoin_memory_cleanup(work->t->device) : quoin_stream_sync(chosen);
    }
    return NULL;
}

static void eight_threads_share_buffers_and_streams(void **state) {
    fixture *t = *state;
    job jobs[THREADS] = {{.t = t, .k = given_kernels(t)}};
    pthread_t threads[THREADS];
    for (size_t i = 0; i < 4; i++)
        jobs[0].buffers[i] = given_words(t, NULL, 0);
    for (size_t i = THREADS; i-- > 0;) {
        jobs[i] = jobs[0];
        jobs[i].seed = i + 1;
        pthread_create(&threads[i], NULL, share, &jobs[i]);
    }
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    for (size_t i = 0; i < THREADS; i++) {
        expect_success(jobs[i].error);
        assert_int_equal(jobs[i].torn_reads, 0);
    }
    expect_words(t->stream, jobs[0].buffers[0], THREADS * ROUNDS);
}

static void a_queue_that_cannot_be_made_is_an_error_like_any_other(void **state) {
    fixture *t = *state;
    kernels k = given_kernels(t);
    quoin_buffer *x = given_words(t, "x", 0);
    quoin_stream *refused, *own = quoin_device_stream(t->device);
    rig_fail_queue_creation(true);
    expect_failure(t, quoin_stream_create(t->device, NULL, &refused), QUOIN_RESOURCE_LIMIT);
    assert_null(refused);
    assert_int_equal(when_set(own, k, x, 1), QUOIN_RESOURCE_LIMIT);
    assert_contains(expect_read_fails(t, x, QUOIN_RESOURCE_LIMIT), "no queue is left");

    rig_fail_queue_creation(false);
    assert_int_equal(quoin_fill(own, x, 0, BYTES, "", 1), QUOIN_OK);
    expect_words(own, x, 0);
}

/* ---- Markers ---- */

typedef struct call {
    pthread_mutex_t lock;
    pthread_cond_t made;
    int count;
    quoin_code code;
} call;

#define NO_CALL \
    { PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, 0, QUOIN_OK }

static void note_call(void *user, const quoin_error *error) {
    call *seen = user;
    pthread_mutex_lock(&seen->lock);
    seen->count++;
    seen->code = quoin_error_code(error);
    pthread_cond_signal(&seen->made);
    pthread_mutex_unlock(&seen->lock);
}

static void await_call(call *seen) {
    pthread_mutex_lock(&seen->lock);
    while (!seen->count)
        pthread_cond_wait(&seen->made, &seen->lock);
    pthread_mutex_unlock(&seen->lock);
}

static void a_marker_carries_the_failure_of_the_work_since_the_last_one(void **state) {
    fixture *t = *state;
    kernels k = given_kernels(t);
    quoin_buffer *x = given_words(t, "x", 1), *y = given_words(t, "y", 0);
    quoin_marker *markers[3];
    rig_stall(t->stream);
    for (uint32_t i = 0; i < 3; i++) {
        when_derived(t->stream, k, y, x, i == 1 ? FAILED_ASSERTION : NO_TROUBLE);
        markers[i] = quoin_marker_create(t->stream, NULL);
    }
    assert_false(quoin_marker_poll(markers[0]));
    expect_failure(t, quoin_marker_wait_for(markers[0], briefly_ns), QUOIN_TIMED_OUT);

    rig_resume(t->stream);
    expect_success(quoin_marker_wait(markers[2]));
    assert_true(quoin_marker_poll(markers[0]));
    expect_success(quoin_marker_wait(markers[0]));
    expect_failure(t, quoin_marker_wait(markers[1]), QUOIN_ASSERTION_FAILED);
    expect_failure(t, quoin_marker_wait(markers[1]), QUOIN_ASSERTION_FAILED);
    QUOIN_RELEASE(markers[0], markers[1], markers[2]);
}

static void a_released_marker_calls_back_with_nobody_waiting(void **state) {
    fixture *t = *state;
    kernels k = given_kernels(t);
    call seen = NO_CALL;
    when_derived(t->stream, k, given_words(t, "y", 0), given_words(t, "x", 1), OUT_OF_BOUNDS_WRITE);
    quoin_marker_release(
        quoin_marker_create(t->stream, &(quoin_marker_desc){.callback = note_call, .user = &seen}));
    await_call(&seen);
    assert_int_equal(seen.count, 1);
    assert_int_equal(seen.code, QUOIN_OUT_OF_BOUNDS);
}

static void a_read_that_does_not_block_sees_the_bytes_of_its_moment(void **state) {
    fixture *t = *state;
    kernels k = given_kernels(t);
    quoin_buffer *x = given_words(t, "x", 0), *y = given_words(t, "y", 0);
    uint32_t good = 0, bad = 99;
    rig_stall(t->stream);
    when_set(t->stream, k, x, 1);
    quoin_marker_release(quoin_read_async(t->stream, x, 4, &good, 4, NULL));
    when_set(t->stream, k, x, 2);
    when_derived(t->stream, k, y, x, FAILED_ASSERTION);
    quoin_marker *failed = quoin_read_async(t->stream, y, 0, &bad, 4, NULL);
    quoin_fill(t->stream, y, 0, BYTES, "", 1);
    assert_false(quoin_marker_poll(failed));

    rig_resume(t->stream);
    expect_failure(t, quoin_stream_sync(t->stream), QUOIN_ASSERTION_FAILED);
    assert_int_equal(good, 1);
    assert_contains(expect_failure(t, quoin_marker_wait(failed), QUOIN_ASSERTION_FAILED),
                    "reading buffer 'y'");
    assert_int_equal(bad, 99);
    expect_words(t->stream, y, 0);
    quoin_marker_release(failed);
}

static void count_return(void *user) {
    ++*(atomic_int *)user;
}

static void count_call(void *user, const quoin_error *error) {
    (void)error;
    count_return(user);
}

/* Returns once the service thread has run all the tasks that were due at the call. */
static void when_due_tasks_have_run(quoin_stream *idle) {
    atomic_int calls = 0;
    for (int i = 0; i < 2; i++) {
        quoin_marker_release(quoin_marker_create(
            idle, &(quoin_marker_desc){.callback = count_call, .user = &calls}));
        while (calls == i)
            sched_yield();
    }
}

static void imported_memory_stays_until_external_work_on_it_has_ended(void **state) {
    fixture *t = *state;
    static atomic_int returns;
    returns = 0;
    quoin_stream *outside = given_stream(t, NULL);
    quoin_buffer *buffer =
        quoin_buffer_import(t->device, &(quoin_import_desc){.memory = given_memory(t, BYTES),
                                                            .size = BYTES,
                                                            .release = count_return,
                                                            .user = &returns});
    expect_success(quoin_native_begin(outside, buffer, QUOIN_ROLE_OUT, NULL));
    rig_stall(outside);
    expect_success(quoin_native_end(outside, buffer, QUOIN_ROLE_OUT));
    quoin_buffer_release(buffer);
    when_due_tasks_have_run(t->stream);
    int early_returns = returns;
    rig_resume(outside);
    expect_success(quoin_stream_sync(outside));
    when_due_tasks_have_run(t->stream);
    assert_int_equal(early_returns, 0);
    assert_int_equal(returns, 1);
}

static void memory_is_not_reused_under_external_work_on_many_streams(void **state) {
    fixture *t = *state;
    quoin_buffer *old = quoin_buffer_create(t->stream, &(quoin_buffer_desc){.size = BYTES});
    quoin_native_buffer native;
    expect_success(quoin_buffer_pin(old, &native));
    for (int i = 0; i < 8; i++) {
        quoin_stream *outside = given_stream(t, NULL);
        expect_success(quoin_native_begin(outside, old, QUOIN_ROLE_IN, NULL));
        rig_stall(outside);
        expect_success(quoin_native_end(outside, old, QUOIN_ROLE_IN));
    }
    quoin_buffer_unpin(old);
    quoin_buffer_release(old);

    quoin_buffer *fresh =
        keep_buffer(t, quoin_buffer_create(t->stream, &(quoin_buffer_desc){.size = BYTES}));
    quoin_error *busy = quoin_buffer_wait_for(fresh, 0);
    rig_resume(NULL);
    uint64_t old_address = native.address;
    expect_success(quoin_buffer_pin(fresh, &native));
    quoin_buffer_unpin(fresh);
    bool is_safe = busy || native.address != old_address;
    quoin_error_release(busy);
    assert_true(is_safe);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        rig_test(a_read_follows_a_write_on_another_stream_however_often_they_have_met),
        rig_test(a_write_follows_the_reads_of_more_streams_than_a_batch_can_wait_for),
        rig_test(waiting_for_a_buffer_waits_for_whichever_stream_writes_it),
        rig_test(a_read_waits_for_writers_alone),
        rig_test(released_memory_keeps_its_bytes_for_a_stalled_reader),
        rig_test(other_streams_and_uploads_overlap_a_running_kernel),
        rig_test(a_write_does_not_drain_its_stream),
        rig_test(launches_on_another_streams_buffer_still_gather_in_batches),
        rig_test(work_without_a_conflict_never_waits),
        rig_test(launched_work_starts_without_a_flush),
        rig_test(back_pressure_waits_for_the_oldest_batch),
        rig_test(a_threads_work_outlives_it_and_its_queue_is_reused),
        rig_test(eight_threads_share_buffers_and_streams),
        rig_test(a_queue_that_cannot_be_made_is_an_error_like_any_other),
        rig_test(a_marker_carries_the_failure_of_the_work_since_the_last_one),
        rig_test(a_released_marker_calls_back_with_nobody_waiting),
        rig_test(a_read_that_does_not_block_sees_the_bytes_of_its_moment),
        rig_test(imported_memory_stays_until_external_work_on_it_has_ended),
        rig_test(memory_is_not_reused_under_external_work_on_many_streams),
    };
    return RUN_ON_EVERY_RIG(argc, argv, tests);
}
