/* The log callback may block on a lock of the application's, such as an interpreter's, whose holder
 * is calling Quoin. So it must not run under the device lock, which would stop even calls that have
 * nothing to do with the message. */
#include "base/os.h"
#include "words.h"

#define SECOND_NS UINT64_C(1000000000)

/* Holds up the callback at the first message that contains `text`, until it is opened. */
static struct {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    const char *text;
    bool reached, open, timed_out;
} gate = {.lock = PTHREAD_MUTEX_INITIALIZER};

/* The caller holds the gate's lock. A deadlock ends here as a failure. */
static void wait_until(const bool *flag) {
    uint64_t deadline_ns = quoin_now_ns() + 60 * SECOND_NS;
    while (!*flag && !gate.timed_out)
        gate.timed_out = !quoin_condition_wait(&gate.changed, &gate.lock, deadline_ns) && !*flag;
}

static void hold_up(void *user, quoin_log_level level, const char *message) {
    (void)user, (void)level;
    pthread_mutex_lock(&gate.lock);
    if (gate.text && !gate.reached && strstr(message, gate.text)) {
        gate.reached = true;
        pthread_cond_broadcast(&gate.changed);
        wait_until(&gate.open);
    }
    pthread_mutex_unlock(&gate.lock);
}

static void given_gated_log(fixture *t) {
    gate.text = NULL;
    given_device(t, &(quoin_device_desc){.log = hold_up, .log_level = QUOIN_LOG_DEBUG});
}

static void close_gate_at(const char *text) {
    pthread_mutex_lock(&gate.lock);
    gate.text = text;
    gate.reached = gate.open = gate.timed_out = false;
    pthread_mutex_unlock(&gate.lock);
}

static void wait_for_the_callback(void) {
    pthread_mutex_lock(&gate.lock);
    wait_until(&gate.reached);
    pthread_mutex_unlock(&gate.lock);
}

/* False if the callback was not being held up all the while. */
static bool open_gate(void) {
    pthread_mutex_lock(&gate.lock);
    bool held_up = gate.reached && !gate.timed_out;
    gate.open = true;
    pthread_cond_broadcast(&gate.changed);
    pthread_mutex_unlock(&gate.lock);
    return held_up;
}

typedef struct job {
    quoin_device *device;
    quoin_stream *stream;
    kernels k;
    quoin_buffer *x, *y;
} job;

/* While the thread's message is held up, this thread takes the lock of the device, and that of the
 * threads' streams. */
static void expect_no_lock_at(fixture *t, const char *text, void *(*run)(void *)) {
    given_gated_log(t);
    job j = {t->device, given_stream(t, &(quoin_stream_desc){.label = "logging"}), given_kernels(t),
             given_words(t, "x", 1), given_words(t, "y", 2)};
    quoin_buffer *own = given_words(t, "own", 3);
    close_gate_at(text);
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, run, &j), 0);
    wait_for_the_callback();
    quoin_fill(quoin_device_stream(t->device), own, 0, BYTES, "", 1);
    quoin_error *error = quoin_buffer_wait(own);
    bool held_up = open_gate();
    pthread_join(thread, NULL);
    expect_success(error);
    assert_true(held_up);
    expect_words(t->stream, own, 0);
}

static void *submit(void *argument) {
    job *j = argument;
    quoin_fill(j->stream, j->x, 0, BYTES, "", 1);
    quoin_stream_flush(j->stream);
    return NULL;
}

static void a_submission_is_logged_outside_the_lock(void **state) {
    expect_no_lock_at(*state, "'logging' submits", submit);
}

static void *fault(void *argument) {
    job *j = argument;
    when_derived(j->stream, j->k, j->y, j->x, FAILED_ASSERTION);
    quoin_error_release(quoin_stream_sync(j->stream));
    return NULL;
}

static void a_fault_is_logged_outside_the_lock(void **state) {
    expect_no_lock_at(*state, "failed the assertion", fault);
}

static void *skip_a_copy(void *argument) {
    job *j = argument;
    quoin_write(j->stream, j->x, 0, NULL, BYTES);
    quoin_copy(j->stream, j->y, 0, j->x, 0, BYTES);
    return NULL;
}

static void a_skip_is_logged_outside_the_lock(void **state) {
    expect_no_lock_at(*state, "skipping 'copy'", skip_a_copy);
}

static void *ask_for_too_much(void *argument) {
    job *j = argument;
    quoin_buffer_release(quoin_buffer_create(j->stream, &(quoin_buffer_desc){.size = SIZE_MAX}));
    return NULL;
}

static void a_refused_buffer_is_logged_outside_the_lock(void **state) {
    expect_no_lock_at(*state, "out of device memory", ask_for_too_much);
}

static void *end_with_an_open_batch(void *argument) {
    job *j = argument;
    quoin_fill(quoin_device_stream(j->device), j->x, 0, BYTES, "", 1);
    return NULL;
}

static void a_thread_that_ends_logs_outside_both_locks(void **state) {
    expect_no_lock_at(*state, "'stream of thread", end_with_an_open_batch);
}

static void a_wait_ends_only_after_its_fault_is_logged(void **state) {
    fixture *t = *state;
    given_gated_log(t);
    quoin_buffer *x = given_words(t, "x", 1), *y = given_words(t, "y", 2);
    close_gate_at("failed the assertion");
    when_derived(t->stream, given_kernels(t), y, x, FAILED_ASSERTION);
    wait_for_the_callback(); /* on the service thread */
    quoin_error *early = quoin_stream_sync_for(t->stream, SECOND_NS / 100);
    assert_true(open_gate());
    expect_failure(t, early, QUOIN_TIMED_OUT);
    expect_failure(t, quoin_stream_sync(t->stream), QUOIN_ASSERTION_FAILED);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        rig_test(a_submission_is_logged_outside_the_lock),
        rig_test(a_fault_is_logged_outside_the_lock),
        rig_test(a_skip_is_logged_outside_the_lock),
        rig_test(a_refused_buffer_is_logged_outside_the_lock),
        rig_test(a_thread_that_ends_logs_outside_both_locks),
        rig_test(a_wait_ends_only_after_its_fault_is_logged),
    };
    quoin_condition_init(&gate.changed);
    return RUN_ON_EVERY_RIG(argc, argv, tests);
}
