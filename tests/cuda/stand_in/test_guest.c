/* The back end beside other users of the GPU, and under a driver that refuses calls. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "backend/backend.h"
#include "backend/cuda/driver.h"
#include "loaded.h"

enum { MIB = 1 << 20, MPS_CLIENT_TERMINATED = 810, FOR_EVER = -1 };

static void given_failures(const char *calls, int failure, int calls_to_spare, int count) {
    pthread_mutex_lock(&gpu->lock);
    gpu->settings.failing_calls = calls;
    gpu->settings.failure = failure;
    gpu->settings.calls_to_spare = calls_to_spare;
    gpu->settings.failures_left = count;
    pthread_mutex_unlock(&gpu->lock);
}

/* Returns whether a call has failed. */
static bool when_failures_end(void) {
    pthread_mutex_lock(&gpu->lock);
    bool has_failed = gpu->settings.calls_to_spare < 0;
    gpu->settings.failures_left = 0;
    pthread_mutex_unlock(&gpu->lock);
    return has_failed;
}

static char warnings[4096];

static void keep_warning(void *user, quoin_log_level level, const char *message) {
    (void)user, (void)level;
    size_t length = strlen(warnings);
    snprintf(warnings + length, sizeof warnings - length, "%s\n", message);
}

static quoin_device *given_device(size_t budget) {
    quoin_device *device;
    quoin_device_desc desc = {.name = "cuda", .cache_dir = "", .memory_budget = budget};
    expect_success(quoin_device_open(&desc, &device));
    return device;
}

/* ---- Opening ---- */

static void expect_default_is(const char *name) {
    quoin_device *device;
    warnings[0] = '\0';
    expect_success(
        quoin_device_open(&(quoin_device_desc){.cache_dir = "", .log = keep_warning}, &device));
    assert_string_equal(quoin_device_describe(device)->name, name);
    quoin_device_release(device);
}

static void the_default_is_the_first_device_that_opens_and_the_log_says_why(void **state) {
    (void)state;
    expect_default_is("cuda:0");
    assert_string_equal(warnings, "");
    SET(context_results[0], QUOIN_CU_DEVICE_UNAVAILABLE);
    expect_default_is("cuda:1");
    assert_contains(warnings, "passed over cuda:0");
    assert_contains(warnings, "another process");
    SET(context_results[1], QUOIN_CU_OUT_OF_MEMORY);
    expect_default_is("cpu:0");
    assert_contains(warnings, "passed over cuda:1: creating a context: out of memory");
    SET(context_results[0], 0);
    expect_default_is("cuda:0");
}

static void a_gpu_that_cannot_work_is_listed_as_absent(void **state) {
    (void)state;
    SET(capabilities[0], 61);
    quoin_device_entry entries[8];
    assert_int_equal(quoin_device_list(entries, 8), 4);
    assert_string_equal(entries[1].name, "cuda:0");
    assert_false(entries[1].present);
    assert_contains(entries[1].reason, "compute capability 6.1");
    assert_true(entries[2].present);
    expect_default_is("cuda:1");
}

static void a_query_needs_no_context(void **state) {
    (void)state;
    SET(context_results[1], QUOIN_CU_DEVICE_UNAVAILABLE);
    quoin_device_info info;
    char text[512];
    expect_success(quoin_device_query("cuda:1", &info, text, sizeof text));
    assert_int_equal(gpu->objects, 0);
    assert_string_equal(info.description, "Stand-in 1");
    assert_int_equal(info.memory_bytes, 64 * MIB);
    assert_int_equal(info.memory_budget, 62 * MIB);
    assert_int_equal(info.clock_mhz, 1755);
    assert_int_equal(info.cache_bytes, 50 * MIB);
    assert_true(info.features & QUOIN_FEATURE_ECC);
}

static void a_gpu_newer_than_nvrtc_opens_with_ptx(void **state) {
    (void)state;
#ifdef SANITIZED
    print_message("skipped: the search also tries an installed NVRTC, which leaks when unloaded\n");
    skip();
#endif
    SET(capabilities[0], 990);
    quoin_device *device = given_device(0);
    assert_string_equal(quoin_device_describe(device)->toolchain,
                        "NVRTC 40.0 (PTX for compute_90)");
    quoin_device_release(device);
}

static void a_forked_child_is_told_that_the_driver_does_not_work_there(void **state) {
    (void)state;
    quoin_device_list(NULL, 0);
    pid_t child = fork();
    if (!child) {
        quoin_device *device;
        quoin_error *error = quoin_device_open(&(quoin_device_desc){.name = "cuda"}, &device);
        _exit(!strstr(quoin_error_message(error), "forked"));
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

/* ---- The budget ---- */

static quoin_error *try_buffer(quoin_device *device, size_t size) {
    quoin_buffer *buffer =
        quoin_buffer_create(quoin_device_stream(device), &(quoin_buffer_desc){.size = size});
    quoin_error *error = quoin_buffer_check(buffer);
    quoin_buffer_release(buffer);
    return error;
}

static void only_the_default_budget_takes_in_what_others_have_freed(void **state) {
    (void)state;
    SET(others_bytes, 56 * MIB);
    quoin_device *device = given_device(0);
    quoin_device *capped = given_device(quoin_device_describe(device)->memory_budget);
    expect_error(try_buffer(device, 32 * MIB), QUOIN_OUT_OF_MEMORY, "budget");
    SET(others_bytes, 0);
    expect_error(try_buffer(capped, 32 * MIB), QUOIN_OUT_OF_MEMORY, "budget");
    expect_success(try_buffer(device, 32 * MIB));
    expect_success(try_buffer(device, 62 * MIB));
    expect_error(try_buffer(device, 63 * MIB), QUOIN_OUT_OF_MEMORY, "budget");
    QUOIN_RELEASE(device, capped);
}

/* ---- Captures and shortages, through the public API ---- */

/* Allocates, loads a kernel, launches, and passes a word through two streams. */
static quoin_error *try_work(quoin_device *device) {
    static const char source[] = "kernel void k(global int *x) { x[1] = 1; }";
    int sent = 77, received = 0;
    quoin_stream *first = quoin_device_stream(device), *second;
    quoin_error *error = quoin_stream_create(device, NULL, &second);
    if (error)
        return error;
    quoin_program *program = quoin_program_create(device, &(quoin_program_desc){.source = source});
    quoin_kernel *kernel = quoin_kernel_create(program, "k");
    quoin_buffer *x = quoin_buffer_create(first, &(quoin_buffer_desc){.size = 8, .zeroed = true});
    quoin_write(first, x, 0, &sent, sizeof sent);
    quoin_launch(second, kernel, &(quoin_launch_desc){QUOIN_ITEMS(1), QUOIN_ARGS(x)});
    error = quoin_read(first, x, 0, &received, sizeof received);
    if (!error)
        assert_int_equal(received, sent);
    QUOIN_RELEASE(x, kernel, program, second);
    return error;
}

static void no_call_disturbs_a_capture_or_changes_the_threads_mode(void **state) {
    (void)state;
    SET(is_capturing, true);
    quoin_device *device = given_device(0);
    expect_success(try_work(device));
    expect_success(quoin_memory_cleanup(device));
    expect_error(try_buffer(device, 63 * MIB), QUOIN_OUT_OF_MEMORY, "budget");
    quoin_device_release(device);

    const quoin_cuda_driver *cu;
    int mode = 0;
    expect_success(quoin_cuda_driver_load(&cu));
    cu->cuThreadExchangeStreamCaptureMode(&mode);
    assert_int_equal(mode, 0);
}

static void a_query_that_a_capture_refuses_is_asked_again(void **state) {
    (void)state;
    quoin_device *device = given_device(0);
    given_failures("cuEventQuery", QUOIN_CU_FIRST_CAPTURE_ERROR, 0, 5);
    expect_success(try_work(device));
    assert_true(when_failures_end());
    quoin_device_release(device);
}

static void a_client_that_mps_has_ended_is_a_lost_device(void **state) {
    (void)state;
    quoin_device *device = given_device(0);
    given_failures("cuLaunch", MPS_CLIENT_TERMINATED, 0, 1);
    expect_error(try_work(device), QUOIN_DEVICE_LOST, "restarts");
    expect_error(try_work(device), QUOIN_DEVICE_LOST, "restarts");
    quoin_device_release(device);
}

static bool survives_a_shortage(int calls_to_spare, int count) {
    quoin_device *device;
    given_failures("cu", QUOIN_CU_OUT_OF_MEMORY, calls_to_spare, count);
    quoin_error *error =
        quoin_device_open(&(quoin_device_desc){.name = "cuda", .cache_dir = ""}, &device);
    if (!error)
        error = try_work(device);
    bool was_short = when_failures_end();
    if (error)
        expect_error(error, QUOIN_OUT_OF_MEMORY, "out of memory");
    device = device ? device : given_device(0);
    expect_success(try_work(device));
    quoin_device_release(device);
    return was_short;
}

static void a_shortage_at_any_call_is_named_and_passes(void **state) {
    (void)state;
    for (int count = 1; count <= 4; count += 3)
        for (int spared = 0; survives_a_shortage(spared, count); spared++)
            continue;
}

/* ---- Order, through the back end's own interface ---- */

enum { QUEUES = 3, BATCHES = 8 };

static const quoin_backend_ops *const ops = &quoin_cuda_ops;

typedef struct job {
    quoin_batch batch;
    quoin_batch_wait wait;
    void *queue;
} job;

static struct {
    void *device, *queues[QUEUES];
    uint64_t serials[QUEUES];
    quoin_page page;
    quoin_command fill;
    job jobs[BATCHES];
    size_t job_count;
} rig;

static job *when_submitted(size_t queue, const job *after) {
    job *new = &rig.jobs[rig.job_count++];
    new->queue = rig.queues[queue];
    new->batch = (quoin_batch){.serial = ++rig.serials[queue],
                               .commands = &rig.fill,
                               .command_count = 1,
                               .waits = &new->wait,
                               .wait_count = after != NULL};
    if (after)
        new->wait = (quoin_batch_wait){after->queue, after->batch.serial};
    ops->submit(new->queue, &new->batch);
    return new;
}

static job *when_slow_work_is_submitted(size_t queue) {
    SET(is_busy, true);
    SET(is_slow, true);
    job *slow = when_submitted(queue, NULL);
    SET(is_slow, false);
    return slow;
}

static void expect_unfinished(const job *j) {
    assert_false(ops->wait(j->queue, j->batch.serial, 0, false));
}

static void expect_outcome(job *j, quoin_code code) {
    assert_true(ops->wait(j->queue, j->batch.serial, 0, false));
    quoin_error *error = ops->collect(j->queue, &j->batch).error;
    assert_int_equal(quoin_error_code(error), code);
    quoin_error_release(error);
}

static void a_batch_whose_wait_is_refused_fails_in_its_turn(void **state) {
    (void)state;
    job *slow = when_slow_work_is_submitted(0);
    given_failures("cuStreamWaitEvent", QUOIN_CU_OUT_OF_MEMORY, 0, FOR_EVER);
    job *refused = when_submitted(1, slow);
    job *next = when_submitted(1, NULL), *other = when_submitted(2, refused);
    expect_unfinished(refused);
    expect_unfinished(next);
    expect_unfinished(other);
    SET(is_busy, false);
    expect_outcome(other, QUOIN_OUT_OF_MEMORY);
    expect_outcome(refused, QUOIN_OUT_OF_MEMORY);
    expect_outcome(next, QUOIN_OUT_OF_MEMORY);
    expect_outcome(slow, QUOIN_OK);
}

static void once_the_shortage_has_passed_later_batches_run_in_order(void **state) {
    (void)state;
    job *slow = when_slow_work_is_submitted(0);
    given_failures("cuStreamWaitEvent", QUOIN_CU_OUT_OF_MEMORY, 0, FOR_EVER);
    job *refused = when_submitted(1, slow);
    when_failures_end();
    job *other = when_submitted(2, refused), *next = when_submitted(1, NULL);
    expect_unfinished(other);
    expect_unfinished(next);
    SET(is_busy, false);
    expect_outcome(slow, QUOIN_OK);
    expect_outcome(refused, QUOIN_OUT_OF_MEMORY);
    expect_outcome(next, QUOIN_OK);
    expect_outcome(other, QUOIN_OK);
}

static void a_batch_without_an_event_still_runs_and_completes(void **state) {
    (void)state;
    given_failures("cuEventCreate", QUOIN_CU_OUT_OF_MEMORY, 0, FOR_EVER);
    job *slow = when_slow_work_is_submitted(0), *other = when_submitted(1, slow);
    expect_unfinished(slow);
    expect_unfinished(other);
    SET(is_busy, false);
    expect_outcome(slow, QUOIN_OK);
    expect_outcome(other, QUOIN_OUT_OF_MEMORY);
    expect_outcome(when_submitted(1, slow), QUOIN_OK);
}

static void a_batch_on_a_captured_stream_fails_and_leaves_the_stream_alone(void **state) {
    (void)state;
    ops->queue_native(rig.queues[0]);
    job *slow = when_slow_work_is_submitted(0);
    SET(streams_are_captured, true);
    job *refused = when_submitted(0, NULL);
    expect_unfinished(refused);
    SET(is_busy, false);
    expect_outcome(slow, QUOIN_OK);
    expect_outcome(refused, QUOIN_INVALID_ARGUMENT);
    SET(streams_are_captured, false);
    expect_outcome(when_submitted(0, NULL), QUOIN_OK);
}

static void losing_the_context_ends_the_batches_that_have_no_event(void **state) {
    (void)state;
    job *slow = when_slow_work_is_submitted(0);
    given_failures("cuStreamWaitEvent", QUOIN_CU_OUT_OF_MEMORY, 0, FOR_EVER);
    job *refused = when_submitted(1, slow), *other = when_submitted(2, refused);
    given_failures("cu", MPS_CLIENT_TERMINATED, 0, FOR_EVER);
    expect_outcome(refused, QUOIN_DEVICE_LOST);
    expect_outcome(other, QUOIN_DEVICE_LOST);
    expect_outcome(slow, QUOIN_DEVICE_LOST);
    expect_outcome(when_submitted(0, other), QUOIN_DEVICE_LOST);
}

/* ---- Fixtures ---- */

static int begin(void **state) {
    (void)state;
    gpu->settings = (stand_in_settings){.capabilities = {90, 90}, .total_bytes = 64 * MIB};
    gpu->objects = gpu->blocking_calls = gpu->early_launches = 0;
    gpu->disturbing = NULL;
    return 0;
}

static int end(void **state) {
    (void)state;
    if (gpu->disturbing)
        fail_msg("%s would have ruined a capture", gpu->disturbing);
    assert_int_equal(gpu->objects, 0);
    assert_int_equal(gpu->blocking_calls, 0);
    assert_int_equal(gpu->early_launches, 0);
    return 0;
}

static int begin_with_queues(void **state) {
    begin(state);
    quoin_backend_info info;
    memset(&rig, 0, sizeof rig);
    expect_success(ops->open(&(quoin_backend_desc){0}, &rig.device, &info));
    expect_success(ops->page_alloc(rig.device, QUOIN_PAGE_DEVICE, QUOIN_PAGE_ALIGNMENT, &rig.page));
    rig.fill = (quoin_command){.kind = QUOIN_COMMAND_FILL, .fill = {{&rig.page, 0, 1}, "x", 1}};
    for (size_t i = 0; i < QUEUES; i++)
        expect_success(ops->queue_create(rig.device, "queue", &rig.queues[i]));
    return 0;
}

static int end_with_queues(void **state) {
    for (size_t i = 0; i < QUEUES; i++)
        ops->queue_destroy(rig.queues[i]);
    ops->page_free(rig.device, &rig.page);
    ops->close(rig.device);
    return end(state);
}

#define guest_test(function) cmocka_unit_test_setup_teardown(function, begin, end)
#define queue_test(function) \
    cmocka_unit_test_setup_teardown(function, begin_with_queues, end_with_queues)

int main(void) {
    const struct CMUnitTest tests[] = {
        guest_test(the_default_is_the_first_device_that_opens_and_the_log_says_why),
        guest_test(a_gpu_that_cannot_work_is_listed_as_absent),
        guest_test(a_query_needs_no_context),
        guest_test(a_gpu_newer_than_nvrtc_opens_with_ptx),
        guest_test(a_forked_child_is_told_that_the_driver_does_not_work_there),
        guest_test(only_the_default_budget_takes_in_what_others_have_freed),
        guest_test(no_call_disturbs_a_capture_or_changes_the_threads_mode),
        guest_test(a_query_that_a_capture_refuses_is_asked_again),
        guest_test(a_client_that_mps_has_ended_is_a_lost_device),
        guest_test(a_shortage_at_any_call_is_named_and_passes),
        queue_test(a_batch_whose_wait_is_refused_fails_in_its_turn),
        queue_test(once_the_shortage_has_passed_later_batches_run_in_order),
        queue_test(a_batch_without_an_event_still_runs_and_completes),
        queue_test(a_batch_on_a_captured_stream_fails_and_leaves_the_stream_alone),
        queue_test(losing_the_context_ends_the_batches_that_have_no_event),
    };
    return cmocka_run_group_tests(tests, load_the_stand_ins, install_end);
}
