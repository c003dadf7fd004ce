/* The interrupt callback ends any wait. A whole device can be waited for, watched and cancelled. */
#include <pthread.h>
#include <sched.h>

#include "runtime/verify.h"
#include "stops.h"

static struct {
    atomic_int calls, calls_to_spare; /* it interrupts only while the second is not negative */
    quoin_device *to_cancel;
    quoin_buffer *awaited;
} hook;

static bool interrupt(void *user) {
    assert_ptr_equal(user, &hook);
    if (hook.calls_to_spare < 0 || hook.calls++ < hook.calls_to_spare)
        return false;
    quoin_device_cancel(hook.to_cancel);
    return true;
}

static void given_hook(fixture *t) {
    hook.calls = 0;
    hook.calls_to_spare = -1;
    hook.to_cancel = NULL;
    given_device(t, &(quoin_device_desc){.interrupt = interrupt, .user = &hook});
}

static void expect_interrupted(fixture *t, quoin_error *error) {
    assert_contains(expect_failure(t, error, QUOIN_TIMED_OUT), "the wait was interrupted");
    assert_null(quoin_device_verify(t->device));
}

static void each_kind_of_wait_ends_and_can_be_made_again(void **state) {
    fixture *t = *state;
    given_hook(t);
    kernels k = given_kernels(t);
    quoin_buffer *data = given_words(t, "data", 0), *other = given_words(t, "other", 0);
    when_bumped(t->stream, k, data, 1);
    expect_words(t->stream, data, 1);
    rig_stall(t->stream);
    when_bumped(t->stream, k, data, 1);

    hook.calls_to_spare = 2;
    expect_interrupted(t, quoin_stream_sync(t->stream));
    assert_int_equal(hook.calls, 3);
    uint32_t word = 77;
    expect_interrupted(t, quoin_read(t->stream, data, 0, &word, sizeof word));
    assert_int_equal(word, 77);
    expect_interrupted(t, quoin_buffer_wait(data));
    expect_interrupted(t, quoin_buffer_pin(data, &(quoin_native_buffer){0}));
    expect_interrupted(t, quoin_device_wait(t->device));
    expect_interrupted(t, quoin_device_wait_for(t->device, UINT64_C(600000000000)));
    quoin_code code = QUOIN_OK;
    while (!code)
        code = when_bumped(t->stream, k, other, 1);
    assert_int_equal(code, QUOIN_TIMED_OUT);

    hook.calls_to_spare = -1;
    assert_contains(expect_failure(t, quoin_device_wait_for(t->device, 1000000), QUOIN_TIMED_OUT),
                    "not done after 1.000 ms");
    rig_resume(NULL);
    expect_success(quoin_device_wait(t->device));
    expect_words(t->stream, data, 2);
    expect_read_fails(t, other, QUOIN_TIMED_OUT);
}

static void *wait_for_buffer(void *buffer) {
    quoin_error *error = quoin_buffer_wait(buffer);
    quoin_error_release(error);
    return NULL;
}

static _Thread_local bool is_main;

static bool interrupt_main(void *user) {
    return is_main && interrupt(user);
}

static void a_wait_for_another_threads_call_ends_too(void **state) {
    fixture *t = *state;
    is_main = true;
    hook.calls_to_spare = -1;
    hook.to_cancel = NULL;
    given_device(t, &(quoin_device_desc){.interrupt = interrupt_main, .user = &hook});
    kernels k = given_kernels(t);
    quoin_buffer *data = given_words(t, "data", 0);
    when_bumped(t->stream, k, data, 1);
    expect_words(t->stream, data, 1);
    rig_stall(t->stream);
    when_bumped(t->stream, k, data, 1);
    pthread_t reader;
    pthread_create(&reader, NULL, wait_for_buffer, data);
    rig_await_blocked(1);

    hook.calls_to_spare = 0;
    assert_int_equal(when_bumped(t->stream, k, data, 1), QUOIN_TIMED_OUT);
    hook.calls_to_spare = -1;
    rig_resume(NULL);
    pthread_join(reader, NULL);
}

static void the_callback_may_cancel_the_work_of_a_released_stream(void **state) {
    fixture *t = *state;
    given_hook(t);
    stop_kernels k = given_stop_kernels(t);
    quoin_buffer *data = given_words(t, "data", 0), *idle = given_words(t, "idle", 5);
    quoin_stream *stream;
    expect_success(quoin_stream_create(t->device, NULL, &stream));
    when_endless(stream, k, data);
    quoin_stream_release(stream);

    hook.to_cancel = t->device;
    hook.calls_to_spare = 1;
    quoin_error *error = quoin_buffer_wait(data);
    assert_non_null(error);
    quoin_error_release(error);
    hook.calls_to_spare = -1;
    expect_success(quoin_device_wait(t->device));
    expect_read_fails(t, data, QUOIN_CANCELLED);
    expect_words(t->stream, idle, 5);
}

static void a_large_write_ends_though_only_its_caller_is_interrupted(void **state) {
    fixture *t = *state;
    enum { SIZE = 96 << 20 };
    is_main = true;
    hook.calls_to_spare = -1;
    hook.to_cancel = NULL;
    given_device(t, &(quoin_device_desc){.interrupt = interrupt_main, .user = &hook});
    quoin_buffer *large =
        keep_buffer(t, quoin_buffer_create(t->stream, &(quoin_buffer_desc){.size = SIZE}));
    rig_stall(t->stream);
    quoin_fill(t->stream, large, 0, 1, "", 1);
    hook.calls = 0;
    hook.calls_to_spare = 2;
    assert_int_equal(quoin_write(t->stream, large, 0, given_memory(t, SIZE), SIZE),
                     QUOIN_TIMED_OUT);
    hook.calls_to_spare = -1;
    rig_resume(NULL);
}

static bool write_what_is_awaited(void *user) {
    fixture *t = user;
    if (!is_main)
        return false;
    is_main = false;
    assert_int_equal(quoin_fill(t->stream, hook.awaited, 0, 1, "", 1), QUOIN_TIMED_OUT);
    rig_resume(NULL);
    return false;
}

static void a_call_from_the_callback_cannot_deadlock(void **state) {
    fixture *t = *state;
    is_main = false;
    given_device(t, &(quoin_device_desc){.interrupt = write_what_is_awaited, .user = t});
    hook.awaited = given_words(t, "data", 0);
    rig_stall(t->stream);
    when_bumped(t->stream, given_kernels(t), hook.awaited, 1);
    is_main = true;
    assert_contains(expect_failure(t, quoin_buffer_wait(hook.awaited), QUOIN_TIMED_OUT),
                    "a call that interrupts a wait");
}

static bool wait_a_little(void *user) {
    fixture *t = user;
    static int depth;
    if (hook.calls_to_spare < 0)
        return false;
    hook.calls++;
    if (++depth < 10)
        quoin_error_release(quoin_stream_sync_for(t->stream, 1000000));
    depth--;
    return true;
}

static void a_brief_wait_in_the_callback_does_not_call_it_again(void **state) {
    fixture *t = *state;
    hook.calls = 0;
    hook.calls_to_spare = -1;
    given_device(t, &(quoin_device_desc){.interrupt = wait_a_little, .user = t});
    quoin_buffer *data = given_words(t, "data", 0);
    rig_stall(t->stream);
    quoin_fill(t->stream, data, 0, 1, "", 1);
    hook.calls_to_spare = 0;
    expect_interrupted(t, quoin_stream_sync(t->stream));
    hook.calls_to_spare = -1;
    rig_resume(NULL);
    assert_in_range(hook.calls, 1, 3); /* more than once only on a busy machine */
}

static bool count_other_threads(void *user) {
    (void)user;
    hook.calls += !is_main;
    return false;
}

static void wait_in_a_marker(void *buffer, const quoin_error *error) {
    (void)error;
    wait_for_buffer(buffer);
    hook.calls_to_spare = 0;
}

static void the_service_thread_takes_no_interruption(void **state) {
    fixture *t = *state;
    is_main = true;
    hook.calls = 0;
    hook.calls_to_spare = -1;
    given_device(t, &(quoin_device_desc){.interrupt = count_other_threads});
    quoin_buffer *data = given_words(t, "data", 0);
    rig_stall(t->stream);
    quoin_fill(t->stream, data, 0, 1, "", 1);
    quoin_marker_release(quoin_marker_create(
        given_stream(t, NULL), &(quoin_marker_desc){.callback = wait_in_a_marker, .user = data}));
    rig_await_blocked(1);
    rig_resume(NULL);
    while (hook.calls_to_spare < 0)
        sched_yield();
    assert_int_equal(hook.calls, 0);
}

static void count_release(void *count) {
    ++*(atomic_int *)count;
}

static void an_interrupted_close_still_gives_its_cancelled_work_time_to_end(void **state) {
    (void)state;
    static _Alignas(256) uint32_t flag[WORDS];
    atomic_int releases = 0;
    quoin_device *device;
    hook.calls_to_spare = 0;
    hook.to_cancel = NULL;
    expect_success(quoin_device_open(
        &(quoin_device_desc){.name = "cpu", .interrupt = interrupt, .user = &hook}, &device));
    quoin_program *program = quoin_program_create(
        device, &(quoin_program_desc){.path = QUOIN_SOURCE_DIR "/tests/runtime/kernels.cl"});
    quoin_kernel *hold = quoin_kernel_create(program, "hold");
    quoin_buffer *imported = quoin_buffer_import(
        device, &(quoin_import_desc){
                    .memory = flag, .size = BYTES, .release = count_release, .user = &releases});
    quoin_code code =
        quoin_launch(quoin_device_stream(device), hold,
                     &(quoin_launch_desc){QUOIN_ITEMS(1), QUOIN_ARGS(imported, imported)});
    QUOIN_RELEASE(imported, hold, program, device);
    assert_int_equal(code, QUOIN_OK);
    assert_int_equal(releases, 1);
}

static void keep_failure(void *user, quoin_error *error) {
    assert_null(atomic_exchange((quoin_error * _Atomic *)user, quoin_error_retain(error)));
}

static void a_root_cause_on_any_stream_reaches_the_failure_callback_once(void **state) {
    fixture *t = *state;
    static quoin_error *_Atomic found;
    given_device(t, &(quoin_device_desc){.failure = keep_failure, .user = &found});
    kernels k = given_kernels(t);
    quoin_buffer *a = given_words(t, "a", 0), *b = given_words(t, "b", 0);
    when_derived(given_stream(t, NULL), k, a, b, OUT_OF_BOUNDS_WRITE);
    when_derived(t->stream, k, b, a, NO_TROUBLE);
    expect_success(quoin_device_wait(t->device));
    assert_contains(expect_failure(t, atomic_exchange(&found, NULL), QUOIN_OUT_OF_BOUNDS), "'a'");
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        rig_test(each_kind_of_wait_ends_and_can_be_made_again),
        rig_test(a_wait_for_another_threads_call_ends_too),
        rig_test(the_callback_may_cancel_the_work_of_a_released_stream),
        rig_test(a_large_write_ends_though_only_its_caller_is_interrupted),
        rig_test(a_call_from_the_callback_cannot_deadlock),
        rig_test(a_brief_wait_in_the_callback_does_not_call_it_again),
        rig_test(the_service_thread_takes_no_interruption),
        rig_test(an_interrupted_close_still_gives_its_cancelled_work_time_to_end),
        rig_test(a_root_cause_on_any_stream_reaches_the_failure_callback_once),
    };
    return RUN_ON_EVERY_RIG(argc, argv, tests);
}
