/* Calls of the driver that wait for the whole GPU, and cancellations that are slow to arrive. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "backend/cuda/device.h"
#include "loaded.h"
#include "runtime/verify.h"

enum { MIB = 1 << 20, MOMENT_NS = 2000000 };

static struct {
    quoin_device *device;
    quoin_stream *stream, *other;
    quoin_kernel *endless;
    quoin_buffer *data;
    _Atomic(const char *) racing_call;
    atomic_bool has_raced, was_misled;
    quoin_error *timeout;
} s;

static quoin_kernel *given_spinner(int number) {
    char source[128];
    snprintf(source, sizeof source, "kernel void k(global volatile int *x) { while (*x != %d); }",
             number);
    quoin_program *program =
        quoin_program_create(s.device, &(quoin_program_desc){.source = source});
    quoin_kernel *kernel = quoin_kernel_create(program, "k");
    quoin_program_release(program);
    return kernel;
}

static quoin_code when_launched(quoin_stream *stream, quoin_kernel *kernel, size_t rows) {
    quoin_code code = quoin_launch(
        stream, kernel,
        &(quoin_launch_desc){QUOIN_GROUPS(1, rows), .group_size = {1, 1}, QUOIN_ARGS(s.data)});
    quoin_stream_flush(stream);
    return code;
}

static void given_open_device(void) {
    expect_success(
        quoin_device_open(&(quoin_device_desc){.name = "cuda", .cache_dir = ""}, &s.device));
    expect_success(quoin_stream_create(s.device, NULL, &s.stream));
    expect_success(quoin_stream_create(s.device, NULL, &s.other));
    s.endless = given_spinner(-1);
    s.data = quoin_buffer_create(s.stream, &(quoin_buffer_desc){.size = 4, .zeroed = true});
    assert_int_equal(when_launched(s.stream, s.endless, 1), QUOIN_OK);
    assert_int_equal(when_launched(s.stream, s.endless, 2000), QUOIN_OK);
    expect_success(quoin_stream_sync(s.stream));
}

/* ---- A launch just as the driver begins to wait ---- */

static size_t racing_rows;

static void race(const char *call) {
    const char *awaited = s.racing_call;
    if (!awaited || strcmp(call, awaited) != 0)
        return;
    s.racing_call = NULL;
    SET(is_slow, true);
    SET(is_busy, true);
    when_launched(s.other, s.endless, racing_rows);
    s.timeout = quoin_stream_sync_for(s.other, MOMENT_NS);
    s.has_raced = true;
}

static void *end_the_kernel(void *unused) {
    for (bool has_started = false; !has_started; usleep(1000)) {
        pthread_mutex_lock(&gpu->lock);
        has_started = gpu->slow_launches;
        gpu->settings.is_busy &= !has_started;
        gpu->settings.is_slow &= !has_started;
        pthread_mutex_unlock(&gpu->lock);
    }
    return unused;
}

/* The launch must reach the GPU by itself, and only after the call. */
static void expect_launch_held_during(const char *call, void (*cause)(void)) {
    given_open_device();
    for (racing_rows = 1; racing_rows <= 2000; racing_rows += 1999) { /* the second is sliced */
        pthread_mutex_lock(&gpu->lock);
        gpu->slow_launches = 0;
        pthread_mutex_unlock(&gpu->lock);
        s.has_raced = false;
        s.racing_call = call;
        pthread_t ender;
        pthread_create(&ender, NULL, end_the_kernel, NULL);
        cause();
        pthread_join(ender, NULL);
        while (!s.has_raced)
            usleep(1000);
        assert_int_equal(quoin_error_code(s.timeout), QUOIN_TIMED_OUT);
        assert_contains(quoin_error_message(s.timeout), "needs an idle GPU");
        quoin_error_release(s.timeout);
        expect_success(quoin_stream_sync(s.other));
    }
}

static void trim_staging(void) {
    enum { SIZE = 8 * MIB };
    quoin_buffer *large = quoin_buffer_create(s.stream, &(quoin_buffer_desc){.size = SIZE});
    void *bytes = malloc(SIZE);
    quoin_marker *read = quoin_read_async(s.stream, large, 0, bytes, SIZE, NULL);
    expect_success(quoin_marker_wait(read));
    expect_success(quoin_memory_cleanup(s.device));
    QUOIN_RELEASE(read, large);
    free(bytes);
}

static void no_kernel_starts_while_staging_is_freed(void **state) {
    (void)state;
    expect_launch_held_during("cuMemFreeHost", trim_staging);
}

static void load_a_kernel(void) {
    static int number;
    quoin_kernel *kernel = given_spinner(number++);
    assert_int_equal(when_launched(s.stream, kernel, 1), QUOIN_OK);
    quoin_kernel_release(kernel);
}

static void no_kernel_starts_while_one_is_loaded(void **state) {
    (void)state;
    expect_launch_held_during("cuModuleLoadData", load_a_kernel);
}

static void evict_a_kernel(void) {
    while (s.racing_call)
        load_a_kernel();
}

static void no_kernel_starts_while_one_is_unloaded(void **state) {
    (void)state;
    expect_launch_held_during("cuModuleUnload", evict_a_kernel);
}

static void clean_up(void) {
    quoin_buffer_release(quoin_buffer_create(s.stream, &(quoin_buffer_desc){.size = 32 * MIB}));
    expect_success(quoin_memory_cleanup(s.device));
}

static void no_kernel_starts_while_a_cleanup_frees_a_page(void **state) {
    (void)state;
    expect_launch_held_during("cuMemFree", clean_up);
}

static void release_a_page(void) {
    quoin_buffer_release(quoin_buffer_create(
        s.stream, &(quoin_buffer_desc){.size = MIB, .allocation = QUOIN_ALLOCATION_DEDICATED}));
}

static void no_kernel_starts_while_an_idle_page_is_freed(void **state) {
    (void)state;
    expect_launch_held_during("cuMemFree", release_a_page);
}

static void release_an_import(void) {
    static char memory[64];
    quoin_buffer_release(quoin_buffer_import(
        s.device, &(quoin_import_desc){.memory = memory, .size = sizeof memory}));
}

static void no_kernel_starts_while_an_import_is_unpinned(void **state) {
    (void)state;
    expect_launch_held_during("cuMemHostUnregister", release_an_import);
}

static void *load_alone(void *unused) {
    load_a_kernel();
    return unused;
}

static void a_load_waits_outside_the_driver_even_without_a_limit(void **state) {
    (void)state;
    given_open_device();
    SET(is_slow, true);
    SET(is_busy, true);
    when_launched(s.other, s.endless, 1);
    SET(is_slow, false);
    uint64_t compilations = quoin_device_stats(s.device).compilations;
    pthread_t loader;
    pthread_create(&loader, NULL, load_alone, NULL);
    while (quoin_device_stats(s.device).compilations == compilations)
        usleep(1000);
    usleep(20000);
    SET(is_busy, false);
    pthread_join(loader, NULL);
}

/* ---- Cancelling through a stream ---- */

static void look_at_the_epoch(const stand_in_launch *launch) {
    const quoin_abi_header *header = launch->parameter;
    const quoin_abi_control *control = (const quoin_abi_control *)(uintptr_t)header->control;
    s.was_misled |= (int8_t)(uint8_t)(control->epoch - header->epoch) > 0;
}

/* False if the stream no longer gets to its work. */
static bool when_run_and_cancelled(void) {
    when_launched(s.stream, s.endless, 1);
    quoin_error *error = quoin_stream_sync_for(s.stream, 10 * MOMENT_NS);
    quoin_stream_cancel(s.stream);
    bool has_run = quoin_error_code(error) != QUOIN_TIMED_OUT;
    quoin_error_release(error);
    return has_run;
}

static void no_kernel_takes_an_old_epoch_for_a_cancellation(void **state) {
    (void)state;
    SET(lacks_managed_memory, true);
    given_open_device();
    SET(on_launch, look_at_the_epoch);
    SET(holds_stores, true);
    SET(is_busy, true);
    int cancellations = 0;
    while (cancellations < 200 && when_run_and_cancelled())
        cancellations++;
    SET(is_busy, false);
    assert_false(s.was_misled);
    assert_in_range(cancellations, 32, 128);
}

static void a_store_that_was_refused_is_made_again(void **state) {
    (void)state;
    SET(lacks_managed_memory, true);
    given_open_device();
    SET(failing_calls, "cuStreamWriteValue32");
    SET(failure, QUOIN_CU_OUT_OF_MEMORY);
    SET(failures_left, -1);
    for (int i = 0; i < 200; i++)
        assert_true(when_run_and_cancelled());
    SET(failures_left, 0);
    SET(on_launch, look_at_the_epoch);
    assert_true(when_run_and_cancelled());
    assert_false(s.was_misled);
}

/* ---- Fixtures ---- */

static int begin(void **state) {
    (void)state;
    gpu->settings = (stand_in_settings){.capabilities = {90, 90}, .total_bytes = 64 * MIB};
    gpu->objects = gpu->stalled_calls = gpu->slow_launches = 0;
    gpu->before_idle_call = race;
    s.was_misled = false;
    alarm(30);
    return 0;
}

static int end(void **state) {
    (void)state;
    assert_null(quoin_device_verify(s.device));
    QUOIN_RELEASE(s.data, s.endless, s.stream, s.other, s.device);
    assert_int_equal(gpu->stalled_calls, 0);
    assert_int_equal(gpu->objects, 0);
    return 0;
}

#define stall_test(function) cmocka_unit_test_setup_teardown(function, begin, end)

int main(void) {
    const struct CMUnitTest tests[] = {
        stall_test(no_kernel_starts_while_staging_is_freed),
        stall_test(no_kernel_starts_while_one_is_loaded),
        stall_test(no_kernel_starts_while_one_is_unloaded),
        stall_test(no_kernel_starts_while_a_cleanup_frees_a_page),
        stall_test(no_kernel_starts_while_an_idle_page_is_freed),
        stall_test(no_kernel_starts_while_an_import_is_unpinned),
        stall_test(a_load_waits_outside_the_driver_even_without_a_limit),
        stall_test(no_kernel_takes_an_old_epoch_for_a_cancellation),
        stall_test(a_store_that_was_refused_is_made_again),
    };
    return cmocka_run_group_tests(tests, load_the_stand_ins, install_end);
}
