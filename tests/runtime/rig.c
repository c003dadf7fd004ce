#include "rig.h"

#include <stdio.h>
#include <stdlib.h>

#include "runtime/open.h"
#include "runtime/sched/retire.h"
#include "runtime/stream/stream.h"

typedef struct rig_batch {
    quoin_batch inner;
    quoin_batch_wait waits[QUOIN_BATCH_WAITS]; /* on the real queues */
    const quoin_batch *outer;
    quoin_code fault;
    struct rig_batch *next;
} rig_batch;

typedef struct rig_queue {
    void *inner;
    rig_batch *first, *last; /* held back */
    uint64_t handed_over;
    bool stalled, hidden;
    quoin_code fault;
    struct rig_queue *next;
} rig_queue;

enum { MAX_STREAMS = 64 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed;

static const quoin_backend_ops *real;
static bool hides_addresses;
static quoin_backend_ops ops;

static struct {
    rig_queue *queues;
    rig_schedule schedule;
    rig_predicate *stalls_at;
    rig_counts counts;
    uint64_t resumptions, calls, failing_call;
    _Atomic int64_t clock_shift_ns;
    bool fails_later_calls, fails_queues, slices, hides_control, never_batches;
    char *control; /* the address of the one control page, if that is hidden */
} rig;

static struct {
    uint64_t failing_call;
    bool and_later, slices, hides_control, never_batches;
} next_open;

static quoin_stream *streams[MAX_STREAMS];
static size_t stream_count;

/* ---- Calls that can fail ---- */

static bool locked_call_fails(void) {
    rig.calls++;
    bool fails = rig.failing_call && (rig.calls == rig.failing_call ||
                                      (rig.fails_later_calls && rig.calls > rig.failing_call));
    rig.counts.failed_calls += fails;
    return fails;
}

static quoin_error *failing_call(quoin_code code) {
    pthread_mutex_lock(&lock);
    bool fails = locked_call_fails();
    pthread_mutex_unlock(&lock);
    return fails ? quoin_error_create(code, "an injected failure") : NULL;
}

static quoin_error *rig_device_open(const quoin_backend_desc *desc, void **device,
                                    quoin_backend_info *info) {
    quoin_error *error = failing_call(QUOIN_NO_DEVICE);
    if (!error)
        error = real->open(desc, device, info);
    if (!error && hides_addresses)
        info->unified_memory = false;
    info->load_waits = false; /* the driver does not wait for what the rig holds back */
    if (!error && rig.never_batches)
        info->batch_bytes = 1;
    if (!error && rig.slices) {
        memcpy(info->max_dispatch_groups, (uint32_t[]){5, 3, 2}, sizeof info->max_dispatch_groups);
        info->has_watchdog = true;
    }
    return error;
}

static quoin_error *rig_page_alloc(void *device, quoin_page_kind kind, size_t size,
                                   quoin_page *page) {
    quoin_error *error = failing_call(QUOIN_OUT_OF_MEMORY);
    if (!error)
        error = real->page_alloc(device, kind, size, page);
    if (error)
        return error;
    if (kind == QUOIN_PAGE_DEVICE && hides_addresses)
        page->host = NULL;
    if (kind == QUOIN_PAGE_CONTROL && rig.hides_control) {
        rig.control = page->host;
        page->host = NULL;
    }
    pthread_mutex_lock(&lock);
    rig.counts.host_bytes += kind == QUOIN_PAGE_HOST ? page->size : 0;
    rig.counts.peak_host_bytes = QUOIN_MAX(rig.counts.peak_host_bytes, rig.counts.host_bytes);
    rig.counts.device_bytes += kind == QUOIN_PAGE_DEVICE ? page->size : 0;
    rig.counts.peak_device_bytes = QUOIN_MAX(rig.counts.peak_device_bytes, rig.counts.device_bytes);
    pthread_mutex_unlock(&lock);
    return NULL;
}

static quoin_error *rig_page_import(void *device, void *memory, size_t size, bool read_only,
                                    quoin_page *page, size_t *offset) {
    quoin_error *error = failing_call(QUOIN_OUT_OF_MEMORY);
    return error ? error : real->page_import(device, memory, size, read_only, page, offset);
}

static void rig_page_free(void *device, quoin_page *page) {
    pthread_mutex_lock(&lock);
    rig.counts.host_bytes -= page->kind == QUOIN_PAGE_HOST && !page->imported ? page->size : 0;
    rig.counts.device_bytes -= page->kind == QUOIN_PAGE_DEVICE && !page->imported ? page->size : 0;
    pthread_mutex_unlock(&lock);
    if (hides_addresses)
        page->host = (char *)(uintptr_t)page->address;
    if (page->kind == QUOIN_PAGE_CONTROL && rig.control)
        page->host = rig.control;
    real->page_free(device, page);
}

static quoin_error *rig_store_now(void *device, quoin_region to, uint32_t value) {
    if (!rig.control)
        return real->store_now(device, to, value);
    atomic_store((_Atomic uint32_t *)(rig.control + to.offset), value);
    return NULL;
}

static quoin_error *rig_load(void *device, const quoin_pipeline_desc *desc, const void *binary,
                             size_t size, quoin_pipeline *pipeline) {
    quoin_error *error = failing_call(QUOIN_OUT_OF_MEMORY);
    return error ? error : real->load(device, desc, binary, size, pipeline);
}

/* ---- Queues ---- */

static quoin_error *rig_queue_create(void *device, const char *label, void **out) {
    quoin_error *error = failing_call(QUOIN_RESOURCE_LIMIT);
    if (!error && rig.fails_queues)
        error = quoin_error_create(QUOIN_RESOURCE_LIMIT, "no queue is left");
    void *inner;
    if (!error)
        error = real->queue_create(device, label, &inner);
    if (error)
        return error;
    rig_queue *queue = *out = calloc(1, sizeof *queue);
    queue->inner = inner;
    pthread_mutex_lock(&lock);
    queue->next = rig.queues;
    rig.queues = queue;
    rig.counts.queues++;
    pthread_mutex_unlock(&lock);
    return NULL;
}

static quoin_error *rig_queue_reset(void *native) {
    pthread_mutex_lock(&lock);
    rig.counts.resets++;
    quoin_error *error = NULL;
    if (locked_call_fails())
        error = quoin_error_create(QUOIN_RESOURCE_LIMIT, "an injected failure");
    else if (real->queue_reset)
        error = real->queue_reset(((rig_queue *)native)->inner);
    pthread_mutex_unlock(&lock);
    return error;
}

static void *rig_queue_native(void *native) {
    return native;
}

static quoin_error *rig_queue_check_native(void *native) {
    (void)native;
    return NULL;
}

static void rig_queue_destroy(void *native) {
    real->queue_destroy(((rig_queue *)native)->inner);
    free(native);
}

/* False if a stall is in the way. */
static bool hand_over(rig_queue *queue, uint64_t serial) {
    while (queue->handed_over < serial) {
        rig_batch *batch = queue->first;
        if (queue->stalled)
            return false;
        for (size_t i = 0; i < batch->outer->wait_count; i++) {
            quoin_batch_wait wait = batch->outer->waits[i];
            if (!hand_over(wait.queue, wait.serial))
                return false;
            batch->waits[i] = (quoin_batch_wait){((rig_queue *)wait.queue)->inner, wait.serial};
        }
        queue->first = batch->next;
        queue->handed_over++;
        /* This thread waits with the rig's lock, so the batch must not ask for the device's. */
        if (rig.schedule == RIG_LAZY_ALONE)
            batch->inner.on_stop = NULL;
        real->submit(queue->inner, &batch->inner);
        if (rig.schedule == RIG_LAZY_ALONE)
            real->wait(queue->inner, queue->handed_over, QUOIN_NEVER, true);
    }
    return true;
}

static void hand_over_all(rig_queue *queue) {
    if (queue->first)
        hand_over(queue, queue->last->inner.serial);
}

static void note_command(rig_queue *queue, const quoin_command *command) {
    if (command->kind == QUOIN_COMMAND_DISPATCH) {
        const quoin_manifest *manifest = command->dispatch.pipeline->manifest;
        const quoin_abi_header *header = command->dispatch.arguments;
        rig.counts.dispatches++;
        rig.counts.later_slices += manifest && header->first_group[0];
        rig.counts.proved_dispatches += manifest && manifest->variant.proved == QUOIN_ALL_CLAIMS;
    }
    if (rig.stalls_at && rig.stalls_at(command)) {
        rig.stalls_at = NULL;
        rig.counts.stalls++;
        queue->stalled = true;
    }
}

static void rig_submit(void *native, quoin_batch *outer) {
    rig_queue *queue = native;
    rig_batch *batch = calloc(1, sizeof *batch);
    batch->inner = *outer;
    batch->inner.waits = batch->waits;
    batch->outer = outer;
    outer->native = batch;

    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < outer->command_count; i++)
        note_command(queue, &outer->commands[i]);
    if (outer->command_count) {
        batch->fault = locked_call_fails() ? QUOIN_DEVICE_FAULT : queue->fault;
        queue->fault = QUOIN_OK;
    }
    if (batch->fault)
        batch->inner.command_count = 0;
    *(queue->first ? &queue->last->next : &queue->first) = batch;
    queue->last = batch;
    rig.counts.waits += outer->wait_count;
    if (rig.schedule == RIG_EAGER)
        hand_over_all(queue);
    pthread_mutex_unlock(&lock);
}

static bool rig_wait(void *native, uint64_t serial, uint64_t deadline_ns, bool urgent) {
    rig_queue *queue = native;
    pthread_mutex_lock(&lock);
    bool visible = queue->handed_over >= serial && !queue->hidden;
    for (bool in_time = deadline_ns; !visible && in_time;) {
        visible = hand_over(queue, serial) && !queue->hidden;
        if (visible)
            break;
        rig.counts.blocked++;
        rig.counts.blocked_on = serial;
        pthread_cond_broadcast(&changed);
        /* Woken by another waiter's arrival, this would wake that one in turn, for ever. */
        for (uint64_t seen = rig.resumptions; in_time && seen == rig.resumptions;)
            in_time = quoin_condition_wait(&changed, &lock, deadline_ns);
        rig.counts.blocked--;
    }
    pthread_mutex_unlock(&lock);
    return visible && real->wait(queue->inner, serial, deadline_ns, urgent);
}

static quoin_outcome rig_collect(void *native, quoin_batch *outer) {
    rig_batch *batch = outer->native;
    quoin_outcome outcome = real->collect(((rig_queue *)native)->inner, &batch->inner);
    if (outcome.end_ns) {
        outcome.start_ns += (uint64_t)rig.clock_shift_ns;
        outcome.end_ns += (uint64_t)rig.clock_shift_ns;
    }
    if (batch->fault) {
        quoin_error_release(outcome.error);
        outcome.error = quoin_error_create(batch->fault, "an injected fault");
    }
    free(batch);
    return outcome;
}

/* ---- Controls ---- */

/* Returns with the rig's lock. */
static rig_queue *lock_queue_of(quoin_stream *stream) {
    quoin_device_lock(stream->device);
    quoin_error *error = quoin_queue_start(stream->queue);
    rig_queue *queue = quoin_queue_backend(stream->queue);
    quoin_device_unlock(stream->device);
    expect_success(error);
    pthread_mutex_lock(&lock);
    return queue;
}

/* Unlocks. */
static void carry_on(void) {
    for (rig_queue *queue = rig.queues; queue && rig.schedule == RIG_EAGER; queue = queue->next)
        hand_over_all(queue);
    rig.resumptions++;
    pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&lock);
}

void rig_stall(quoin_stream *stream) {
    lock_queue_of(stream)->stalled = true;
    pthread_mutex_unlock(&lock);
}

void rig_stall_at(rig_predicate *predicate) {
    pthread_mutex_lock(&lock);
    rig.stalls_at = predicate;
    pthread_mutex_unlock(&lock);
}

void rig_hide_completion(quoin_stream *stream) {
    lock_queue_of(stream)->hidden = true;
    pthread_mutex_unlock(&lock);
}

void rig_resume(quoin_stream *stream) {
    const rig_queue *chosen = stream ? lock_queue_of(stream) : NULL;
    if (!stream)
        pthread_mutex_lock(&lock);
    for (rig_queue *queue = rig.queues; queue; queue = queue->next)
        if (!chosen || queue == chosen)
            queue->stalled = queue->hidden = false;
    carry_on();
}

void rig_set_schedule(rig_schedule schedule) {
    pthread_mutex_lock(&lock);
    rig.schedule = schedule;
    carry_on();
}

void rig_shift_clock(int64_t shift_ns) {
    rig.clock_shift_ns = shift_ns;
}

void when_issued(quoin_stream *stream) {
    quoin_device_lock(stream->device);
    quoin_queue_issue_wait(stream->queue, QUOIN_NEVER);
    quoin_device_unlock(stream->device);
}

void rig_nudge(quoin_stream *stream) {
    hand_over_all(lock_queue_of(stream));
    pthread_mutex_unlock(&lock);
}

void rig_fault_next_batch(quoin_stream *stream, quoin_code code) {
    lock_queue_of(stream)->fault = code;
    pthread_mutex_unlock(&lock);
}

void rig_fail_call(uint64_t nth, bool and_later) {
    next_open.failing_call = nth;
    next_open.and_later = and_later;
}

void rig_fail_call_from_now(uint64_t nth, bool and_later) {
    pthread_mutex_lock(&lock);
    rig.failing_call = nth ? rig.calls + nth : 0;
    rig.fails_later_calls = and_later;
    pthread_mutex_unlock(&lock);
}

void rig_fail_queue_creation(bool fail) {
    rig.fails_queues = fail;
}

rig_counts rig_count(void) {
    pthread_mutex_lock(&lock);
    rig_counts counts = rig.counts;
    pthread_mutex_unlock(&lock);
    return counts;
}

void rig_await_blocked(uint64_t threads) {
    pthread_mutex_lock(&lock);
    while (rig.counts.blocked < threads)
        pthread_cond_wait(&changed, &lock);
    pthread_mutex_unlock(&lock);
}

/* ---- Fixtures ---- */

quoin_error *rig_open(const quoin_device_desc *desc, quoin_device **device) {
    pthread_mutex_lock(&lock);
    memset(&rig, 0, sizeof rig);
    rig.failing_call = next_open.failing_call;
    rig.fails_later_calls = next_open.and_later;
    rig.slices = next_open.slices;
    rig.hides_control = next_open.hides_control;
    rig.never_batches = next_open.never_batches;
    memset(&next_open, 0, sizeof next_open);
    pthread_mutex_unlock(&lock);
    ops.queue_native = NULL;
    return quoin_device_open_backend(&ops, 0, desc, device);
}

void rig_slice_next_device(void) {
    next_open.slices = true;
}

int rig_begin(void **state) {
    fixture *t = *state = calloc(1, sizeof *t);
    given_device(t, NULL);
    return 0;
}

void given_device(fixture *t, const quoin_device_desc *desc) {
    QUOIN_RELEASE(t->stream, t->device);
    t->stream = NULL;
    expect_success(rig_open(desc, &t->device));
    expect_success(
        quoin_stream_create(t->device, &(quoin_stream_desc){.label = "main"}, &t->stream));
}

void given_slicing_device(fixture *t, const quoin_device_desc *desc) {
    rig_slice_next_device();
    given_device(t, desc);
}

void given_device_that_hides_control(fixture *t, const quoin_device_desc *desc) {
    next_open.hides_control = true;
    given_device(t, desc);
}

void given_device_that_never_batches(fixture *t, const quoin_device_desc *desc) {
    next_open.never_batches = true;
    given_device(t, desc);
}

void rig_pretend_native_queues(void) {
    ops.queue_native = rig_queue_native;
    ops.queue_check_native = rig_queue_check_native;
}

bool rig_is_staged(void) {
    return hides_addresses;
}

int rig_end(void **state) {
    quoin_device *device = ((fixture *)*state)->device;
    rig_resume(NULL);
    while (stream_count) {
        quoin_error_release(quoin_stream_sync(streams[--stream_count]));
        quoin_stream_release(streams[stream_count]);
    }
    fixture_end(state);
    quoin_device_release(device);
    return 0;
}

quoin_stream *given_stream(fixture *t, const quoin_stream_desc *desc) {
    assert_true(stream_count < MAX_STREAMS);
    expect_success(quoin_stream_create(t->device, desc, &streams[stream_count]));
    return streams[stream_count++];
}

void given_any_back_end_but(const char *name, const char *reason) {
    if (strcmp(real->name, name) == 0) {
        print_message("skipped, as %s\n", reason);
        skip();
    }
}

static int run_on(const quoin_backend_ops *backend, bool hide, const struct CMUnitTest *tests,
                  size_t count) {
    real = backend;
    hides_addresses = hide;
    ops = *backend;
    ops.open = rig_device_open;
    ops.page_alloc = rig_page_alloc;
    ops.page_import = rig_page_import;
    ops.page_free = rig_page_free;
    ops.store_now = rig_store_now;
    ops.load = rig_load;
    ops.queue_create = rig_queue_create;
    ops.queue_reset = rig_queue_reset;
    ops.queue_destroy = rig_queue_destroy;
    ops.queue_wait_native = ops.queue_signal_native = NULL;
    ops.queue_adopt = NULL;
    ops.submit = rig_submit;
    ops.wait = rig_wait;
    ops.collect = rig_collect;
    char group[32];
    snprintf(group, sizeof group, "%s%s", backend->name, hide ? ", staged" : "");
    print_message("On %s\n", group);

    /* Holds the driver's context open, or each test would wait for a new one. */
    void *holder = NULL;
    quoin_backend_info info;
    quoin_error_release(backend->open(&(quoin_backend_desc){0}, &holder, &info));
    int failures = _cmocka_run_group_tests(group, tests, count, NULL, NULL);
    if (holder)
        backend->close(holder);
    return failures;
}

int rig_run(int argc, char **argv, const struct CMUnitTest *tests, size_t count) {
    const quoin_backend_ops *const backends[] = {&quoin_metal_ops, &quoin_cuda_ops, &quoin_cpu_ops};
    const char *chosen = getenv("QUOIN_DEVICE");
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    quoin_condition_init(&changed);
    int failures = 0, groups = 0;
    for (size_t i = 0; i < QUOIN_COUNT(backends); i++) {
        const char *name = backends[i]->name;
        if (chosen && *chosen && strncmp(chosen, name, strlen(name)) != 0)
            continue;
        uint32_t devices;
        quoin_error *absence = backends[i]->count(&devices);
        if (absence) {
            print_message("On %s: skipped: %s\n", name, quoin_error_message(absence));
            quoin_error_release(absence);
            continue;
        }
        groups++;
        failures += run_on(backends[i], false, tests, count);
        if (backends[i] == &quoin_cpu_ops)
            failures += run_on(backends[i], true, tests, count);
    }
    return groups ? failures != 0 : 77;
}
