/* Other code's memory and streams. The device has a wait limit, so a call that waited on the host
 * for the busy GPU would fail. */
#include <stdlib.h>

#include "backend/cuda/device.h"
#include "loaded.h"
#include "runtime/verify.h"

enum { LIMIT_NS = 200000000, SIZE = 1024 };

static const quoin_cuda_driver *cu;

typedef struct setup {
    quoin_device *device;
    quoin_stream *stream;
    cu_stream *theirs;
    _Alignas(256) char memory[SIZE];
    quoin_buffer *imported;
} setup;

static setup s;

static quoin_buffer *import(size_t offset, size_t size) {
    return quoin_buffer_import(
        s.device, &(quoin_import_desc){.address = (uintptr_t)s.memory + offset, .size = size});
}

/* From now on the stream is behind a kernel that does not end until `is_busy` is cleared. */
static void given_slow_work(cu_stream *stream) {
    cu_function *function;
    const void *parameters[] = {&s};
    cu->cuModuleGetFunction(&function, NULL, "theirs");
    SET(is_busy, true);
    SET(is_slow, true);
    cu->cuLaunchKernelEx(&(cu_launch_config){.stream = stream}, function, parameters, NULL);
    SET(is_slow, false);
}

static void when_filled(quoin_stream *stream, char byte) {
    assert_int_equal(quoin_fill(stream, s.imported, 0, SIZE, &byte, 1), QUOIN_OK);
}

static void expect_first_byte(quoin_stream *stream, char expected) {
    char byte = 0;
    expect_success(quoin_read(stream, s.imported, 0, &byte, 1));
    assert_int_equal(byte, expected);
}

static void expect_transfers_wait(quoin_stream *stream) {
    char byte = 0;
    expect_error(quoin_read(stream, s.imported, 0, &byte, 1), QUOIN_TIMED_OUT, "not done");
    quoin_buffer *other = import(0, 1);
    assert_int_equal(quoin_write(stream, other, 0, &byte, 1), QUOIN_TIMED_OUT);
    quoin_buffer_release(other);
}

static void an_address_is_used_in_place_and_must_be_this_gpus(void **state) {
    (void)state;
    quoin_buffer *part = import(260, 8);
    assert_int_equal(quoin_buffer_alignment(part), 4);
    quoin_fill(s.stream, part, 0, 8, "ab", 2);
    expect_success(quoin_buffer_wait(part));
    assert_memory_equal(s.memory + 259, "\0abababab\0", 10);
    quoin_buffer_release(part);

    part = import(SIZE - 4, 8);
    expect_error(quoin_buffer_check(part), QUOIN_INVALID_ARGUMENT, "byte 4 of the 8");
    quoin_buffer_release(part);
    SET(foreign.gpu, 1);
    part = import(0, 8);
    expect_error(quoin_buffer_check(part), QUOIN_INVALID_ARGUMENT, "on GPU 1, not on GPU 0");
    quoin_buffer_release(part);
}

static void a_stream_waits_for_theirs_and_theirs_for_it(void **state) {
    (void)state;
    cu_stream *third;
    cu->cuStreamCreate(&third, 0);
    given_slow_work(s.theirs);
    expect_success(quoin_stream_wait_native(s.stream, s.theirs));
    expect_transfers_wait(s.stream);
    when_filled(s.stream, 'x');
    expect_success(quoin_stream_signal_native(s.stream, third));
    assert_int_equal(cu->cuStreamQuery(third), QUOIN_CU_NOT_READY);
    SET(is_busy, false);
    expect_first_byte(s.stream, 'x');
    cu->cuStreamDestroy(third);
}

static void an_imported_stream_runs_on_theirs_and_gives_it_back(void **state) {
    (void)state;
    quoin_stream *stream;
    expect_success(quoin_stream_import(s.device, NULL, s.theirs, &stream));
    assert_ptr_equal(quoin_stream_native(stream), s.theirs);
    given_slow_work(s.theirs);
    expect_transfers_wait(stream);
    when_filled(stream, 'y');
    quoin_stream_flush(stream);
    assert_int_equal(s.memory[0], 'y');
    quoin_stream_release(stream);
    SET(is_busy, false);
    expect_success(quoin_device_wait(s.device));

    expect_success(quoin_stream_create(s.device, NULL, &stream));
    assert_ptr_not_equal(quoin_stream_native(stream), s.theirs);
    expect_first_byte(stream, 'y');
    quoin_stream_release(stream);
    expect_error(quoin_stream_import(s.device, NULL, (void *)QUOIN_CU_STREAM_PER_THREAD, &stream),
                 QUOIN_INVALID_ARGUMENT, "per-thread");
}

static int count_call(void *calls, void *queue, const quoin_native_buffer *buffers) {
    assert_int_equal(cu->cuStreamQuery(queue), QUOIN_CU_NOT_READY);
    assert_int_equal(buffers[0].address, (uintptr_t)s.memory);
    ++*(int *)calls;
    return 0;
}

static quoin_code when_external(quoin_stream *stream, int *calls) {
    return quoin_native_enqueue(stream,
                                &(quoin_native_desc){count_call, calls, QUOIN_ARGS(s.imported)});
}

static void external_work_is_enqueued_behind_unfinished_writers(void **state) {
    (void)state;
    quoin_stream *other = quoin_device_stream(s.device);
    given_slow_work(quoin_stream_native(other));
    int calls = 0;
    for (int i = 0; i < 3; i++) {
        when_filled(other, 'z');
        assert_int_equal(when_external(s.stream, &calls), QUOIN_OK);
    }
    assert_int_equal(calls, 3);
}

static void external_work_is_not_called_if_its_wait_is_refused(void **state) {
    (void)state;
    quoin_stream *other = quoin_device_stream(s.device);
    given_slow_work(quoin_stream_native(other));
    when_filled(other, 'z');
    SET(failing_calls, "cuStreamWaitEvent");
    SET(failure, QUOIN_CU_OUT_OF_MEMORY);
    SET(failures_left, -1);
    int calls = 0;
    assert_int_equal(when_external(s.stream, &calls), QUOIN_OUT_OF_MEMORY);
    SET(failures_left, 0);
    assert_int_equal(calls, 0);
    expect_error(quoin_buffer_check(s.imported), QUOIN_OUT_OF_MEMORY, "out of memory");
}

static void a_read_follows_their_work_after_the_pin_has_gone(void **state) {
    (void)state;
    quoin_buffer *ours = quoin_buffer_create(s.stream, &(quoin_buffer_desc){.size = 4});
    expect_success(quoin_buffer_pin(ours, &(quoin_native_buffer){0}));
    given_slow_work(s.theirs);
    expect_success(quoin_stream_wait_native(s.stream, s.theirs));
    quoin_buffer_unpin(ours);
    expect_error(quoin_read(s.stream, ours, 0, &(char){0}, 1), QUOIN_TIMED_OUT, "not done");
    quoin_buffer_release(ours);
}

static void a_captured_stream_is_refused_and_left_alone(void **state) {
    (void)state;
    SET(streams_are_captured, true);
    expect_error(quoin_stream_wait_native(s.stream, s.theirs), QUOIN_INVALID_ARGUMENT, "captured");
    expect_error(quoin_stream_signal_native(s.stream, s.theirs), QUOIN_INVALID_ARGUMENT,
                 "captured");
    quoin_stream *stream;
    expect_error(quoin_stream_import(s.device, NULL, s.theirs, &stream), QUOIN_INVALID_ARGUMENT,
                 "captured");
    int calls = 0;
    quoin_stream_native(s.stream);
    assert_int_equal(when_external(s.stream, &calls), QUOIN_INVALID_ARGUMENT);
    assert_int_equal(calls, 0);
    SET(streams_are_captured, false);
    assert_null(gpu->disturbing);
}

static int begin(void **state) {
    (void)state;
    gpu->settings = (stand_in_settings){.capabilities = {90, 90},
                                        .total_bytes = 64 << 20,
                                        .foreign = {(uintptr_t)s.memory, SIZE, 0}};
    s = (setup){0};
    quoin_device_desc desc = {.name = "cuda", .cache_dir = "", .wait_limit_ns = LIMIT_NS};
    expect_success(quoin_device_open(&desc, &s.device));
    expect_success(quoin_stream_create(s.device, NULL, &s.stream));
    expect_success(quoin_cuda_driver_load(&cu));
    s.imported = import(0, SIZE);
    return cu->cuStreamCreate(&s.theirs, 0);
}

static int end(void **state) {
    (void)state;
    assert_null(quoin_device_verify(s.device));
    SET(is_busy, false);
    QUOIN_RELEASE(s.imported, s.stream, s.device);
    cu->cuStreamDestroy(s.theirs);
    assert_int_equal(gpu->objects, 0);
    assert_int_equal(gpu->blocking_calls, 0);
    assert_int_equal(gpu->early_launches, 0);
    return 0;
}

#define foreign_test(function) cmocka_unit_test_setup_teardown(function, begin, end)

int main(void) {
    const struct CMUnitTest tests[] = {
        foreign_test(an_address_is_used_in_place_and_must_be_this_gpus),
        foreign_test(a_stream_waits_for_theirs_and_theirs_for_it),
        foreign_test(an_imported_stream_runs_on_theirs_and_gives_it_back),
        foreign_test(external_work_is_enqueued_behind_unfinished_writers),
        foreign_test(external_work_is_not_called_if_its_wait_is_refused),
        foreign_test(a_read_follows_their_work_after_the_pin_has_gone),
        foreign_test(a_captured_stream_is_refused_and_left_alone),
    };
    return cmocka_run_group_tests(tests, load_the_stand_ins, install_end);
}
