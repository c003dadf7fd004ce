/* The budget, relocation, and how closely reserved memory follows live memory. */
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>

#include "rig.h"
#include "runtime/resource/state.h"

static void release_all(quoin_buffer **buffers, size_t count) {
    for (size_t i = 0; i < count; i++)
        quoin_buffer_release(buffers[i]);
}

/* Buffers that fill the budget, of which every other one is then released. */
static void given_checkerboard(rig *r, quoin_buffer *buffers[64], size_t size) {
    for (uint32_t i = 0; i < 64; i++)
        buffers[i] = marked_buffer(r->stream, size, i);
    for (size_t i = 1; i < 64; i += 2) {
        quoin_buffer_release(buffers[i]);
        buffers[i] = NULL;
    }
}

static void expect_checkerboard(rig *r, quoin_buffer *buffers[64]) {
    for (uint32_t i = 0; i < 64; i += 2)
        expect_mark(r->stream, buffers[i], i);
    release_all(buffers, 64);
}

static void a_fragmented_budget_makes_room(void **state) {
    rig *r = rig_open(*state, 64 * MIB);
    quoin_buffer *buffers[64];
    given_checkerboard(r, buffers, MIB);

    quoin_buffer *large = marked_buffer(r->stream, 24 * MIB, 99);
    quoin_buffer *last = marked_buffer(r->stream, 8 * MIB, 100);

    quoin_memory_usage usage = quoin_memory_report(r->device);
    assert_int_equal(usage.live_bytes, 64 * MIB);
    assert_int_equal(usage.peak_reserved_bytes, 64 * MIB);
    assert_in_range(usage.relocated_bytes, 12 * MIB, 32 * MIB);
    expect_mark(r->stream, large, 99);
    expect_mark(r->stream, last, 100);
    expect_checkerboard(r, buffers);
    QUOIN_RELEASE(large, last);
    rig_close(r);
}

/* One page holds the whole budget, so its survivor has nowhere on the device to go. */
static quoin_buffer *given_stranded_buffer(rig *r) {
    quoin_buffer_release(plain_buffer(r->stream, 8 * MIB));
    quoin_buffer *before = plain_buffer(r->stream, 2 * MIB);
    quoin_buffer *stranded = marked_buffer(r->stream, 3 * MIB, 1);
    quoin_buffer_release(before);
    expect_success(quoin_stream_sync(r->stream));
    return stranded;
}

static void relocation_needs_no_spare_room(void **state) {
    rig *r = rig_open(*state, 8 * MIB);
    quoin_buffer *stranded = given_stranded_buffer(r);
    quoin_buffer *rest = marked_buffer(r->stream, 5 * MIB, 2);
    expect_mark(r->stream, stranded, 1);
    expect_mark(r->stream, rest, 2);
    QUOIN_RELEASE(stranded, rest);
    rig_close(r);
}

typedef struct replacement {
    rig *rig;
    quoin_buffer *old, *fitting;
    quoin_code oversized;
    pthread_t thread;
    atomic_bool done;
} replacement;

static void *request_the_whole_budget(void *context) {
    replacement *job = context;
    job->fitting = quoin_buffer_create(job->rig->stream, &(quoin_buffer_desc){.size = 8 * MIB});
    job->done = true;
    return NULL;
}

static bool waits_for_its_turn(quoin_device *device) {
    quoin_device_lock(device);
    bool waits = device->memory->waiters != NULL;
    quoin_device_unlock(device);
    return waits;
}

/* Runs in the middle of a relocation, which goes on once the request waits or has its answer. */
static void replace_the_buffer(void *context) {
    replacement *job = context;
    quoin_buffer_release(job->old);
    expect_sound_device(job->rig);

    quoin_buffer *oversized =
        quoin_buffer_create(job->rig->stream, &(quoin_buffer_desc){.size = 8 * MIB + 1});
    quoin_error *error = quoin_buffer_check(oversized);
    job->oversized = quoin_error_code(error);
    QUOIN_RELEASE(error, oversized);

    assert_int_equal(pthread_create(&job->thread, NULL, request_the_whole_budget, job), 0);
    while (!job->done && !waits_for_its_turn(job->rig->device))
        sched_yield();
}

static void a_buffer_released_while_it_moves_leaves_its_room(void **state) {
    rig *r = rig_open(*state, 8 * MIB);
    replacement job = {.rig = r, .old = given_stranded_buffer(r)};
    r->context = &job;
    r->before_host_page = replace_the_buffer;

    expect_success(quoin_memory_cleanup(r->device));

    assert_int_equal(job.oversized, QUOIN_OUT_OF_MEMORY);
    pthread_join(job.thread, NULL);
    expect_success(quoin_buffer_check(job.fitting));
    quoin_buffer_release(job.fitting);
    rig_close(r);
}

typedef struct slow_free {
    quoin_device *device;
    atomic_size_t has_begun;
} slow_free;

static void hold_until_a_request_waits(void *context) {
    slow_free *job = context;
    job->has_begun = true;
    while (!waits_for_its_turn(job->device))
        sched_yield();
}

/* The freed page makes room in the budget, but only relocation makes room in the driver. */
static void a_request_that_waited_for_a_page_to_be_freed_still_relocates(void **state) {
    rig *r = rig_open(*state, 64 * MIB);
    quoin_buffer_release(plain_buffer(r->stream, 30 * MIB));
    quoin_buffer *kept = marked_buffer(r->stream, 15 * MIB, 1);
    quoin_buffer *neighbour = plain_buffer(r->stream, 15 * MIB);
    quoin_buffer *dedicated = quoin_buffer_create(
        r->stream,
        &(quoin_buffer_desc){.size = 18 * MIB, .allocation = QUOIN_ALLOCATION_DEDICATED});
    expect_success(quoin_stream_sync(r->stream));
    quoin_buffer_release(neighbour);
    r->capacity_bytes = 48 * MIB;
    slow_free job = {.device = r->device};
    r->context = &job;
    r->before_free = hold_until_a_request_waits;
    quoin_buffer_release(dedicated);
    expect_to_become(&job.has_begun, true);

    quoin_buffer *fitting = plain_buffer(r->stream, 22 * MIB);

    expect_mark(r->stream, kept, 1);
    QUOIN_RELEASE(kept, fitting);
    rig_close(r);
}

static void a_failed_copy_loses_nothing(void **state) {
    for (int nth = 1; nth <= 3; nth++) {
        rig *r = rig_open(*state, 8 * MIB);
        quoin_buffer *buffers[64];
        given_checkerboard(r, buffers, 128 * KIB);
        expect_success(quoin_stream_sync(r->stream));

        r->copies_until_failure = nth;
        quoin_buffer *refused =
            quoin_buffer_create(r->stream, &(quoin_buffer_desc){.size = 3 * MIB});
        assert_contains(expect_failure(*state, quoin_buffer_check(refused), QUOIN_OUT_OF_MEMORY),
                        "the copy engine failed");
        r->copies_until_failure = 1;
        expect_failure(*state, quoin_memory_cleanup(r->device), QUOIN_DEVICE_FAULT);
        expect_sound_device(r);

        QUOIN_RELEASE(refused, plain_buffer(r->stream, 4 * MIB));
        expect_checkerboard(r, buffers);
        rig_close(r);
    }
}

static void a_failed_copy_to_or_from_the_host_loses_nothing(void **state) {
    for (int nth = 1; nth <= 2; nth++) {
        rig *r = rig_open(*state, 8 * MIB);
        quoin_buffer *stranded = given_stranded_buffer(r);
        r->copies_until_failure = nth;
        expect_failure(*state, quoin_memory_cleanup(r->device), QUOIN_DEVICE_FAULT);
        expect_sound_device(r);
        expect_mark(r->stream, stranded, 1);

        expect_success(quoin_memory_cleanup(r->device));
        assert_int_equal(r->held_bytes, 3 * MIB);
        expect_mark(r->stream, stranded, 1);
        quoin_buffer_release(stranded);
        rig_close(r);
    }
}

static void launches_views_and_failures_move_with_the_data(void **state) {
    enum { COUNT = 32 << 10, BYTES = COUNT * 4, STEPS = 40 };
    rig *r = rig_open(*state, 8 * MIB);
    quoin_kernel *add = rig_kernel(r, "add");
    quoin_buffer *spacer = plain_buffer(r->stream, BYTES);
    quoin_buffer *whole =
        quoin_buffer_create(r->stream, &(quoin_buffer_desc){.size = 2 * BYTES, .zeroed = true});
    quoin_buffer *good = quoin_buffer_view(whole, BYTES, BYTES);
    quoin_buffer *bad = quoin_buffer_view(whole, 0, BYTES);
    quoin_buffer_release(spacer);
    quoin_launch(r->stream, add,
                 &(quoin_launch_desc){QUOIN_ITEMS(COUNT + 1), QUOIN_ARGS(bad, good, 1)});

    for (int i = 0; i < STEPS; i++) {
        quoin_launch(r->stream, add,
                     &(quoin_launch_desc){QUOIN_ITEMS(COUNT), QUOIN_ARGS(good, good, 3)});
        if (i == STEPS / 2)
            expect_success(quoin_memory_cleanup(r->device));
    }

    assert_int_equal(quoin_memory_report(r->device).relocated_bytes, 2 * BYTES);
    uint32_t *values = given_memory(*state, BYTES);
    expect_success(quoin_read(r->stream, good, 0, values, BYTES));
    for (size_t i = 0; i < COUNT; i++)
        assert_int_equal(values[i], 3 * STEPS);
    expect_failure(*state, quoin_buffer_wait(bad), QUOIN_OUT_OF_BOUNDS);
    QUOIN_RELEASE(add, whole, good, bad);
    rig_close(r);
}

static void a_refusal_gives_the_figures_and_skips_its_work(void **state) {
    rig *r = rig_open(*state, 4 * MIB);
    quoin_buffer *weights =
        quoin_buffer_create(r->stream, &(quoin_buffer_desc){.size = 3 * MIB, .label = "weights"});
    const size_t sizes[] = {SIZE_MAX, SIZE_MAX - 255, 5 * MIB, MIB + 1};
    const char *message = NULL;
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        quoin_buffer *refused =
            quoin_buffer_create(r->stream, &(quoin_buffer_desc){.size = sizes[i]});
        message = expect_failure(*state, quoin_buffer_check(refused), QUOIN_OUT_OF_MEMORY);
        assert_int_equal(quoin_copy(r->stream, weights, 0, refused, 0, 4), QUOIN_OUT_OF_MEMORY);
        quoin_buffer_release(refused);
    }
    assert_contains(message, "requested 1048577 bytes");
    assert_contains(message, "live 3145728 bytes (3 MiB), reserved 3145728 bytes");
    assert_contains(message, "budget 4194304 bytes");
    assert_contains(message, "'weights'");
    expect_failure(*state, quoin_buffer_wait(weights), QUOIN_OUT_OF_MEMORY);
    quoin_buffer_release(weights);
    rig_close(r);
}

static void a_refusal_by_the_driver_is_retried_after_cleanup(void **state) {
    rig *r = rig_open(*state, 0);
    r->capacity_bytes = 8 * MIB;
    quoin_buffer *buffers[64];
    given_checkerboard(r, buffers, 128 * KIB);

    quoin_buffer *large = marked_buffer(r->stream, 4 * MIB - 256, 99);
    quoin_buffer *small = marked_buffer(r->stream, 256, 100);
    quoin_buffer *refused = quoin_buffer_create(r->stream, &(quoin_buffer_desc){.size = 1});

    assert_contains(expect_failure(*state, quoin_buffer_check(refused), QUOIN_OUT_OF_MEMORY),
                    "the driver is full");
    expect_mark(r->stream, large, 99);
    expect_checkerboard(r, buffers);
    QUOIN_RELEASE(large, small, refused);
    rig_close(r);
}

typedef struct growth {
    double peak_live, peak_reserved, live, reserved;
} growth;

/* Each step has sixteen temporaries that grow with it, and leaves one survivor. Only the start of
 * each buffer is written, so that the trace can run at full size. */
static growth run_growth_trace(fixture *t, size_t divisor, uint64_t seed, size_t budget) {
    enum { STEPS = 200, TEMPORARIES = 16 };
    rig *r = rig_open(t, budget);
    quoin_buffer *survivors[STEPS], *buffers[TEMPORARIES + 1];
    growth result = {0};
    for (uint32_t step = 1; step <= STEPS; step++) {
        for (size_t i = 0; i <= TEMPORARIES; i++) {
            double uniform = (double)(next_random(&seed) % 1000000) / 1e6;
            double bytes = i < TEMPORARIES ? step * 256.0 * KIB * (0.5 + 1.5 * uniform)
                                           : (2 + 4 * uniform) * MIB;
            size_t size = (size_t)bytes / divisor;
            buffers[i] = plain_buffer(r->stream, size);
            quoin_fill(r->stream, buffers[i], 0, sizeof step, &step, sizeof step);
        }
        survivors[step - 1] = buffers[TEMPORARIES];
        double live = (double)quoin_memory_report(r->device).live_bytes;
        result.peak_live = live > result.peak_live ? live : result.peak_live;
        release_all(buffers, TEMPORARIES);
    }
    expect_success(quoin_memory_cleanup(r->device));
    result.peak_reserved = (double)r->peak_bytes;
    result.live = (double)quoin_memory_report(r->device).live_bytes;
    result.reserved = (double)r->held_bytes;
    print_message("1/%zu size, budget %zu: peak reserved %.3fx peak live, %.3fx live after "
                  "cleanup; %zu driver calls; moved %.2fx live\n",
                  divisor, budget, result.peak_reserved / result.peak_live,
                  result.reserved / result.live, (size_t)r->driver_calls,
                  (double)quoin_memory_report(r->device).relocated_bytes / result.live);
    for (uint32_t step = 1; step <= STEPS; step++) {
        uint32_t mark = 0;
        expect_success(quoin_read(r->stream, survivors[step - 1], 0, &mark, sizeof mark));
        assert_int_equal(mark, step);
    }
    release_all(survivors, STEPS);
    rig_close(r);
    return result;
}

static void expect_tight_growth(fixture *t, size_t divisor, uint64_t seed) {
    growth result = run_growth_trace(t, divisor, seed, 0);
    assert_true(result.peak_reserved <= 1.2 * result.peak_live);
    assert_true(result.reserved <= 1.05 * result.live);
    run_growth_trace(t, divisor, seed, (size_t)(1.1 * result.peak_live));
}

static void reserved_memory_follows_the_growth_trace(void **state) {
    expect_tight_growth(*state, 32, 1);
    expect_tight_growth(*state, 64, 2);
}

static void given_large_tests(void) {
    if (!getenv("QUOIN_TEST_LARGE")) {
        print_message("skipped: needs gigabytes; set QUOIN_TEST_LARGE=1\n");
        skip();
    }
}

static void reserved_memory_follows_the_growth_trace_at_full_size(void **state) {
    given_large_tests();
    expect_tight_growth(*state, 8, 3);
    expect_tight_growth(*state, 1, 4);
}

/* On a busy machine the loop can stall for seconds, and its idle pages would rightly go back. */
static void given_no_idle_ticks(rig *r) {
    quoin_device_lock(r->device);
    r->device->memory->timers.idle_ns = quoin_now_ns() + UINT64_C(3600000000000);
    quoin_device_unlock(r->device);
}

static void a_steady_loop_makes_no_driver_call(void **state) {
    enum { SLOTS = 24, STEPS = 120, WARM_UP = 4, ROUNDS = 12 };
    for (uint64_t loop = 1; loop <= 12; loop++) {
        rig *r = rig_open(*state, 0);
        given_no_idle_ticks(r);
        size_t calls = 0;
        for (int round = 0; round < ROUNDS; round++) {
            if (round == WARM_UP)
                calls = r->driver_calls;
            quoin_buffer *slots[SLOTS] = {0};
            uint64_t seed = loop;
            for (int step = 0; step < STEPS; step++) {
                quoin_buffer **slot = &slots[next_random(&seed) % SLOTS];
                size_t limit = KIB << next_random(&seed) % 14;
                quoin_buffer_release(*slot);
                *slot = plain_buffer(r->stream, 1 + next_random(&seed) % limit);
                if (loop % 2)
                    quoin_fill(r->stream, *slot, 0, 1, "x", 1);
            }
            release_all(slots, SLOTS);
        }
        assert_int_equal(r->driver_calls, calls);
        rig_close(r);
    }
}

enum { WORKERS = 4, WORKER_SLOTS = 6, WORKER_BYTES = 256 << 10 };

typedef struct worker {
    rig *rig;
    quoin_kernel *add;
    uint64_t seed;
    quoin_error *error;
    bool wrong;
    quoin_buffer *slots[WORKER_SLOTS];
} worker;

/* Keeps within its share of the budget, so no request may be refused. */
static void *churn(void *argument) {
    worker *w = argument;
    quoin_stream *stream = quoin_device_stream(w->rig->device);
    quoin_buffer **slots = w->slots;
    uint32_t values[WORKER_SLOTS] = {0}, *host = malloc(WORKER_BYTES);
    for (uint32_t step = 1; step <= 400 && !w->error; step++) {
        size_t slot = next_random(&w->seed) % WORKER_SLOTS, room = WORKER_BYTES;
        size_t size = slots[slot] ? quoin_buffer_size(slots[slot]) : 0;
        if (size && step % 2) {
            quoin_launch(stream, w->add,
                         &(quoin_launch_desc){QUOIN_ITEMS(size / 4), .group_size = {64},
                                              QUOIN_ARGS(slots[slot], slots[slot], step)});
            values[slot] += step;
            continue;
        }
        if (size && !(w->error = quoin_read(stream, slots[slot], 0, host, size)))
            for (size_t i = 0; i < size / 4; i++)
                w->wrong |= host[i] != values[slot];
        if (step % 100 == 0 && !w->error)
            w->error = quoin_memory_cleanup(w->rig->device);
        quoin_buffer_release(slots[slot]);
        slots[slot] = NULL;
        for (size_t i = 0; i < WORKER_SLOTS; i++)
            room -= slots[i] ? quoin_buffer_size(slots[i]) : 0;
        size = next_random(&w->seed) % (room / 256 + 1) * 256;
        slots[slot] = quoin_buffer_create(stream, &(quoin_buffer_desc){.size = size});
        values[slot] = step;
        quoin_fill(stream, slots[slot], 0, size, &step, sizeof step);
    }
    if (!w->error)
        w->error = quoin_stream_sync(stream);
    free(host);
    return NULL;
}

static void threads_share_a_budget_with_no_slack(void **state) {
    rig *r = rig_open(*state, WORKERS * WORKER_BYTES);
    quoin_kernel *add = rig_kernel(r, "add");
    worker workers[WORKERS];
    pthread_t threads[WORKERS];
    for (size_t i = 0; i < WORKERS; i++) {
        workers[i] = (worker){.rig = r, .add = add, .seed = i + 1};
        assert_int_equal(pthread_create(&threads[i], NULL, churn, &workers[i]), 0);
    }
    for (size_t i = 0; i < WORKERS; i++)
        pthread_join(threads[i], NULL);
    for (size_t i = 0; i < WORKERS; i++) {
        expect_success(workers[i].error);
        assert_false(workers[i].wrong);
        release_all(workers[i].slots, WORKER_SLOTS);
    }
    assert_true(quoin_memory_report(r->device).relocated_bytes > 0);
    quoin_kernel_release(add);
    rig_close(r);
}

static void a_buffer_past_32_bits_is_right_at_both_ends(void **state) {
    given_large_tests();
    size_t size = ((size_t)1 << 32) + 5;
    rig *r = rig_open(*state, 2 * size + MIB);
    if (quoin_device_describe(r->device)->max_buffer_bytes < size) {
        rig_close(r);
        print_message("skipped: the device's largest buffer is smaller\n");
        skip();
    }
    quoin_kernel *swap_ends = rig_kernel(r, "swap_ends");
    quoin_buffer *from = plain_buffer(r->stream, size), *to = plain_buffer(r->stream, size);
    quoin_fill(r->stream, from, 0, size, "abc", 3);
    quoin_write(r->stream, from, size - 2, "YZ", 2);
    quoin_copy(r->stream, to, 0, from, 0, size);
    quoin_launch(r->stream, swap_ends, &(quoin_launch_desc){QUOIN_ITEMS(7), QUOIN_ARGS(to)});

    char text[11] = "";
    expect_success(quoin_read(r->stream, to, 0, text, 10));
    assert_string_equal(text, "ZYacbacbca");
    expect_success(quoin_read(r->stream, to, size - 10, text, 10));
    assert_string_equal(text, "cabacbacba");
    QUOIN_RELEASE(swap_ends, from, to);
    rig_close(r);
}

static void a_huge_buffer_does_not_strand_its_page(void **state) {
    given_large_tests();
    rig *r = rig_open(*state, 1024 * MIB);
    quoin_buffer_release(plain_buffer(r->stream, 768 * MIB));
    quoin_buffer *first = marked_buffer(r->stream, 384 * MIB, 1);
    quoin_buffer *second = plain_buffer(r->stream, 640 * MIB);
    expect_mark(r->stream, first, 1);
    QUOIN_RELEASE(first, second);
    rig_close(r);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        device_test(a_fragmented_budget_makes_room),
        device_test(relocation_needs_no_spare_room),
        device_test(a_buffer_released_while_it_moves_leaves_its_room),
        device_test(a_request_that_waited_for_a_page_to_be_freed_still_relocates),
        device_test(a_failed_copy_loses_nothing),
        device_test(a_failed_copy_to_or_from_the_host_loses_nothing),
        device_test(launches_views_and_failures_move_with_the_data),
        device_test(a_refusal_gives_the_figures_and_skips_its_work),
        device_test(a_refusal_by_the_driver_is_retried_after_cleanup),
        device_test(reserved_memory_follows_the_growth_trace),
        device_test(reserved_memory_follows_the_growth_trace_at_full_size),
        device_test(a_steady_loop_makes_no_driver_call),
        device_test(threads_share_a_budget_with_no_slack),
        device_test(a_buffer_past_32_bits_is_right_at_both_ends),
        device_test(a_huge_buffer_does_not_strand_its_page),
    };
    return RUN_ONCE_ON_EVERY_DEVICE(argc, argv, tests);
}
