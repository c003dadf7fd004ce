/* A thread that is cancelled finishes the call that it is in.
 *
 * Most of these cancel the thread before it begins, so that the first cancellation point that a
 * call reaches would end it. Such a thread leaves the assertions to the main one.
 */
#include <stdatomic.h>
#include <unistd.h>

#include "base/os.h"
#include "guest.h"

enum { LARGE_BYTES = 16 << 20, VALUE = 7 };

typedef struct job {
    quoin_device_desc desc;
    void (*run)(struct job *self);
    quoin_error *error; /* the first */
    bool finished;
    atomic_int logs, prints, releases;
    int value;
    quoin_stream *stream;
    quoin_buffer *buffer;
    char *large;
} job;

static void note(job *j, quoin_error *error) {
    if (j->error)
        quoin_error_release(error);
    else
        j->error = error;
}

static void *run_job(void *argument) {
    job *j = argument;
    j->run(j);
    j->finished = true;
    pthread_testcancel();
    return NULL;
}

static void *run_job_cancelled(void *argument) {
    pthread_cancel(pthread_self());
    return run_job(argument);
}

static void expect_cancelled_after_its_calls(pthread_t thread, job *j) {
    void *result;
    pthread_join(thread, &result);
    assert_true(j->finished);
    assert_ptr_equal(result, PTHREAD_CANCELED);
    expect_success(j->error);
}

static void when_run_cancelled(job *j) {
    pthread_t thread;
    expect_success(quoin_thread_start(&thread, 0, run_job_cancelled, j));
    expect_cancelled_after_its_calls(thread, j);
}

static void on_log(void *user, quoin_log_level level, const char *message) {
    (void)level, (void)message;
    pthread_testcancel();
    ((job *)user)->logs++;
}

static void on_print(void *user, const char *text, size_t size) {
    (void)text, (void)size;
    pthread_testcancel();
    ((job *)user)->prints++;
}

static void on_release(void *user) {
    pthread_testcancel();
    ((job *)user)->releases++;
}

static void launch_and_tune(job *j, quoin_kernel *kernel) {
    const quoin_launch_desc launch = {QUOIN_ITEMS(64), QUOIN_ARGS(j->buffer)};
    quoin_profile *profile = quoin_profile_begin(j->stream);
    quoin_launch(j->stream, kernel, &launch);
    note(j, quoin_profile_end(profile, NULL));
    const quoin_candidate candidate = {.kernel = kernel, .launch = &launch};
    quoin_tune(j->stream,
               &(quoin_tune_desc){.key = "put", .candidates = &candidate, .candidate_count = 1});
    note(j, quoin_read(j->stream, j->buffer, 0, &j->value, sizeof j->value));
}

static void transfer(job *j) {
    quoin_buffer *large = quoin_buffer_create(j->stream, &(quoin_buffer_desc){.size = LARGE_BYTES});
    quoin_fill(j->stream, large, 0, LARGE_BYTES, "", 1);
    quoin_write(j->stream, large, 0, j->large, LARGE_BYTES);
    quoin_copy(j->stream, large, 0, large, LARGE_BYTES / 2, LARGE_BYTES / 2);
    quoin_marker *marker = quoin_read_async(j->stream, large, 0, j->large, LARGE_BYTES, NULL);
    note(j, quoin_marker_wait_for(marker, 60000000000));
    note(j, quoin_read(j->stream, large, 0, j->large, LARGE_BYTES));
    note(j, quoin_buffer_pin(large, &(quoin_native_buffer){0}));
    quoin_buffer_unpin(large);
    QUOIN_RELEASE(marker, large);
}

static void live_a_whole_life(job *j) {
    const quoin_program_desc source = {.path = "put.cl"};
    quoin_translation *translation;
    note(j, quoin_translate(&source, NULL, &translation));
    quoin_translation_release(translation);
    quoin_device_list(NULL, 0);
    quoin_device *device;
    note(j, quoin_device_open(&j->desc, &device));

    j->stream = quoin_device_stream(device);
    j->buffer = quoin_buffer_create(j->stream, &(quoin_buffer_desc){.size = 4, .zeroed = true});
    quoin_program *program = quoin_program_create(device, &source);
    quoin_kernel *kernel = quoin_kernel_create(program, "put");
    launch_and_tune(j, kernel);
    transfer(j);
    quoin_buffer_release(
        quoin_buffer_import(device, &(quoin_import_desc){.release = on_release, .user = j}));
    note(j, quoin_stream_sync(j->stream));
    note(j, quoin_memory_cleanup(device));
    QUOIN_RELEASE(j->buffer, kernel, program, device);
    note(j, quoin_cache_describe("cache", &(quoin_cache_info){0}));
}

static void clear_cache(job *j) {
    note(j, quoin_cache_clear("cache"));
}

static void no_call_is_a_cancellation_point(void **state) {
    fixture *t = *state;
    write_file("value.h", "#define VALUE 7\n");
    write_file("put.cl", "#include \"value.h\"\n"
                         "kernel void put(global int *out) {\n"
                         "    if (get_global_id(0) == 0)\n"
                         "        printf(\"%d\", *out = VALUE);\n"
                         "}\n");
    for (int cached = 0; cached < 2; cached++) {
        job j = {.desc = {.name = quoin_device_describe(t->device)->name,
                          .cache_dir = "cache",
                          .trace_path = "trace.json",
                          .log = on_log,
                          .log_level = QUOIN_LOG_DEBUG,
                          .print = on_print,
                          .user = &j},
                 .run = live_a_whole_life,
                 .large = given_memory(t, LARGE_BYTES)};
        when_run_cancelled(&j);
        assert_int_equal(j.value, VALUE);
        assert_true(j.logs && j.prints && j.releases);
    }
    when_run_cancelled(&(job){.run = clear_cache});
    assert_int_equal(count_files("quoin-*"), 0);
}

static void read_value(job *j) {
    note(j, quoin_read(j->stream, j->buffer, 0, &j->value, sizeof j->value));
}

static void other_threads_go_on_after_a_waiting_one_is_cancelled(void **state) {
    (void)state;
    static _Alignas(256) _Atomic int flags[2];
    flags[0] = flags[1] = 0;
    quoin_device *device = open_cpu((quoin_device_desc){0});
    const char *source = "kernel void hold(global int *out, volatile global int *flags) {\n"
                         "    for (flags[0] = 1; !flags[1];) {}\n"
                         "    *out = 7;\n"
                         "}\n";
    quoin_program *program = quoin_program_create(device, &(quoin_program_desc){.source = source});
    quoin_kernel *kernel = quoin_kernel_create(program, "hold");
    job j = {.run = read_value, .stream = quoin_device_stream(device)};
    j.buffer = quoin_buffer_create(j.stream, &(quoin_buffer_desc){.size = 4});
    quoin_buffer *shared =
        quoin_buffer_import(device, &(quoin_import_desc){.memory = flags, .size = sizeof flags});
    const quoin_launch_desc launch = {QUOIN_ITEMS(1), QUOIN_ARGS(j.buffer, shared)};
    assert_int_equal(quoin_launch(j.stream, kernel, &launch), QUOIN_OK);
    while (!flags[0])
        usleep(1000);

    pthread_t thread;
    expect_success(quoin_thread_start(&thread, 0, run_job, &j));
    usleep(20000);
    pthread_cancel(thread);
    usleep(20000);
    flags[1] = 1;
    expect_cancelled_after_its_calls(thread, &j);
    assert_int_equal(j.value, VALUE);

    assert_int_equal(quoin_launch(j.stream, kernel, &launch), QUOIN_OK);
    expect_success(quoin_stream_sync(j.stream));
    QUOIN_RELEASE(j.buffer, shared, kernel, program, device);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        guest_test(no_call_is_a_cancellation_point),
        guest_test(other_threads_go_on_after_a_waiting_one_is_cancelled),
    };
    fixture_use_one_isa();
    return RUN_ON_EVERY_DEVICE(argc, argv, tests);
}
