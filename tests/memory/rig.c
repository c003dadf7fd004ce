#include "rig.h"

#include <stdlib.h>
#include <time.h>

#include "runtime/open.h"
#include "runtime/verify.h"

/* An odd length, so that bytes which moved by whole slices differ. */
enum { MARK_WORDS = 31 };

static rig current;
static const quoin_backend_ops *real;
static quoin_backend_ops wrapped;
static _Atomic(quoin_batch *) doomed;
static size_t doomed_count;

static void run_hook(_Atomic(rig_hook) *place) {
    rig_hook hook = atomic_exchange(place, NULL);
    if (hook)
        hook(current.context);
}

static quoin_error *page_alloc(void *device, quoin_page_kind kind, size_t size, quoin_page *page) {
    if (kind == QUOIN_PAGE_HOST)
        run_hook(&current.before_host_page);
    if (kind != QUOIN_PAGE_DEVICE)
        return real->page_alloc(device, kind, size, page);
    current.driver_calls++;
    if (current.capacity_bytes && current.held_bytes + size > current.capacity_bytes)
        return quoin_error_create(QUOIN_OUT_OF_MEMORY, "the driver is full");
    quoin_error *error = real->page_alloc(device, kind, size, page);
    size_t added = error ? 0 : page->size;
    size_t held = atomic_fetch_add(&current.held_bytes, added) + added, peak = current.peak_bytes;
    while (held > peak && !atomic_compare_exchange_weak(&current.peak_bytes, &peak, held)) {
    }
    return error;
}

static void page_free(void *device, quoin_page *page) {
    size_t size = page->kind == QUOIN_PAGE_DEVICE && !page->imported ? page->size : 0;
    if (size)
        run_hook(&current.before_free);
    real->page_free(device, page);
    current.driver_calls += size > 0;
    current.held_bytes -= size;
}

/* A doomed batch runs none of its commands. */
static void submit(void *queue, quoin_batch *batch) {
    if (current.copies_until_failure > 0 && batch->command_count &&
        batch->commands[batch->command_count - 1].kind == QUOIN_COMMAND_COPY &&
        --current.copies_until_failure == 0) {
        doomed_count = batch->command_count;
        batch->command_count = 0;
        doomed = batch;
    }
    real->submit(queue, batch);
}

static quoin_outcome collect(void *queue, quoin_batch *batch) {
    quoin_outcome outcome = real->collect(queue, batch);
    if (batch == doomed) {
        batch->command_count = doomed_count;
        doomed = NULL;
        outcome.error = quoin_error_create(QUOIN_DEVICE_FAULT, "the copy engine failed");
    }
    return outcome;
}

rig *rig_open(fixture *t, size_t budget) {
    real = t->device->ops;
    wrapped = *real;
    wrapped.page_alloc = page_alloc;
    wrapped.page_free = page_free;
    wrapped.submit = submit;
    wrapped.collect = collect;
    memset(&current, 0, sizeof current);
    expect_success(quoin_device_open_backend(
        &wrapped, 0, &(quoin_device_desc){.memory_budget = budget}, &current.device));
    current.stream = quoin_device_stream(current.device);
    return &current;
}

void expect_sound_device(rig *r) {
    const char *problem = quoin_device_verify(r->device);
    if (problem)
        fail_msg("%s", problem);
}

void rig_close(rig *r) {
    expect_sound_device(r);
    assert_int_equal(quoin_memory_report(r->device).live_bytes, 0);
    assert_in_range(r->peak_bytes, 0, quoin_device_describe(r->device)->memory_budget);
    quoin_device_release(r->device);
    assert_int_equal(r->held_bytes, 0);
}

quoin_buffer *plain_buffer(quoin_stream *stream, size_t size) {
    quoin_buffer *buffer = quoin_buffer_create(stream, &(quoin_buffer_desc){.size = size});
    expect_success(quoin_buffer_check(buffer));
    return buffer;
}

static void make_mark(uint32_t mark, uint32_t words[MARK_WORDS]) {
    for (uint32_t i = 0; i < MARK_WORDS; i++)
        words[i] = (mark * MARK_WORDS + i + 1) * 2654435761U;
}

quoin_buffer *marked_buffer(quoin_stream *stream, size_t size, uint32_t mark) {
    uint32_t words[MARK_WORDS];
    make_mark(mark, words);
    quoin_buffer *buffer = plain_buffer(stream, size);
    size_t tail = size % sizeof words;
    quoin_fill(stream, buffer, 0, size - tail, words, sizeof words);
    quoin_write(stream, buffer, size - tail, words, tail);
    return buffer;
}

void expect_mark(quoin_stream *stream, quoin_buffer *buffer, uint32_t mark) {
    uint32_t words[MARK_WORDS];
    make_mark(mark, words);
    size_t size = quoin_buffer_size(buffer);
    char *bytes = malloc(size);
    expect_success(quoin_read(stream, buffer, 0, bytes, size));
    for (size_t at = 0; at < size; at += sizeof words)
        if (memcmp(bytes + at, words, QUOIN_MIN(sizeof words, size - at)) != 0)
            fail_msg("the buffer with mark %u differs near byte %zu of %zu", mark, at, size);
    free(bytes);
}

quoin_kernel *rig_kernel(rig *r, const char *name) {
    quoin_program *program = quoin_program_create(
        r->device, &(quoin_program_desc){.path = QUOIN_SOURCE_DIR "/tests/memory/memory.cl"});
    quoin_kernel *kernel = quoin_kernel_create(program, name);
    quoin_program_release(program);
    expect_success(quoin_kernel_check(kernel));
    return kernel;
}

void expect_to_become(atomic_size_t *value, size_t expected) {
    for (int i = 0; i < 60000 && *value != expected; i++)
        nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
    assert_int_equal(*value, expected);
}
