#include "runtime/resource/report.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "runtime/resource/overhead.h"
#include "runtime/resource/state.h"

enum { BUFFERS_IN_REFUSAL = 3 };

_Static_assert(QUOIN_SAME(QUOIN_POOL_SMALL, QUOIN_HEAP_SMALL) &&
                   QUOIN_SAME(QUOIN_POOL_LARGE, QUOIN_HEAP_LARGE) &&
                   QUOIN_SAME(QUOIN_POOL_PERSISTENT, QUOIN_HEAP_PERSISTENT) &&
                   QUOIN_SAME(QUOIN_POOL_DEDICATED, QUOIN_HEAP_DEDICATED),
               "the heap's pools are the public ones");

static quoin_heap_usage read_usage(quoin_device *device, const quoin_heap_usage *usage) {
    quoin_device_lock(device);
    quoin_heap_usage copy = *usage;
    quoin_device_unlock(device);
    return copy;
}

quoin_memory_usage quoin_memory_report(quoin_device *device) {
    if (!device || quoin_device_is_inherited(device))
        return (quoin_memory_usage){0};
    quoin_device_lock(device);
    const quoin_heap_usage *total = &device->memory->heap.total;
    quoin_memory_usage usage = {.live_bytes = total->live_bytes,
                                .reserved_bytes = total->reserved_bytes,
                                .peak_reserved_bytes = total->peak_reserved_bytes,
                                .relocated_bytes = total->moved_bytes};
    quoin_overhead_report(device, &usage);
    quoin_device_unlock(device);
    return usage;
}

quoin_pool_usage quoin_memory_report_pool(quoin_device *device, quoin_pool pool) {
    if (!device || (unsigned)pool >= QUOIN_HEAP_POOL_COUNT || quoin_device_is_inherited(device))
        return (quoin_pool_usage){0};
    quoin_heap_usage usage = read_usage(device, &device->memory->heap.pools[pool]);
    return (quoin_pool_usage){.buffers = usage.live_count,
                              .live_bytes = usage.live_bytes,
                              .padding_bytes = usage.padding_bytes,
                              .pages = usage.page_count,
                              .reserved_bytes = usage.reserved_bytes,
                              .peak_reserved_bytes = usage.peak_reserved_bytes,
                              .relocated_bytes = usage.moved_bytes};
}

QUOIN_LOCKED static size_t find_largest(const quoin_heap *heap, quoin_buffer_usage *buffers,
                                        size_t capacity) {
    size_t count = 0;
    for (const quoin_heap_page *page = heap->pages; page; page = page->next) {
        for (const quoin_slice *slice = page->first; slice; slice = slice->next) {
            if (slice->state != QUOIN_SLICE_LIVE || !slice->owner)
                continue;
            size_t at = count;
            while (at && buffers[at - 1].size < slice->requested_bytes)
                at--;
            if (at == capacity)
                continue;
            count += count < capacity;
            memmove(&buffers[at + 1], &buffers[at], (count - 1 - at) * sizeof *buffers);
            const quoin_storage *storage = slice->owner;
            buffers[at] = (quoin_buffer_usage){.size = slice->requested_bytes,
                                               .pool = (quoin_pool)page->pool,
                                               .pinned = storage->pins};
            snprintf(buffers[at].label, sizeof buffers[at].label, "%s", storage->tracker.label);
        }
    }
    return count;
}

size_t quoin_memory_report_largest(quoin_device *device, quoin_buffer_usage *buffers,
                                   size_t capacity) {
    if (!device || !buffers || quoin_device_is_inherited(device))
        return 0;
    quoin_device_lock(device);
    size_t count = find_largest(&device->memory->heap, buffers, capacity);
    quoin_device_unlock(device);
    return count;
}

static void add_size(quoin_text *text, const char *before, uint64_t bytes) {
    static const char *const units[] = {"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    quoin_text_format(text, "%s%" PRIu64 " bytes", before, bytes);
    if (bytes < 1024)
        return;
    unsigned unit = (63 - (unsigned)__builtin_clzll(bytes)) / 10;
    /* Both steps are exact, so they raise no floating-point exception in the caller's thread. */
    unsigned dropped = unit > 4 ? 11 : 0;
    double count =
        (double)(int64_t)(bytes >> dropped) / (double)(INT64_C(1) << (10 * unit - dropped));
    quoin_text_format(text, " (%.4g %s)", count, units[unit - 1]);
}

quoin_error *quoin_memory_refusal(const quoin_heap *heap, uint64_t size, quoin_error *obstacle) {
    if (quoin_error_code(obstacle) == QUOIN_DEVICE_LOST)
        return quoin_error_wrap(quoin_error_retain(obstacle), "allocating %" PRIu64 " bytes", size);
    quoin_text text = {0};
    add_size(&text, "out of device memory: requested ", size);
    add_size(&text, ", live ", heap->total.live_bytes);
    add_size(&text, ", reserved ", heap->total.reserved_bytes);
    add_size(&text, ", allowed by the budget ", heap->budget);
    if (size > heap->max_page_bytes)
        add_size(&text, "; the device's limit for one buffer is ", heap->max_page_bytes);

    quoin_buffer_usage largest[BUFFERS_IN_REFUSAL];
    size_t count = find_largest(heap, largest, QUOIN_COUNT(largest));
    for (size_t i = 0; i < count; i++) {
        quoin_text_add(&text, i ? ", " : "; the largest buffers: ");
        if (*largest[i].label)
            quoin_text_format(&text, "'%s' ", largest[i].label);
        add_size(&text, largest[i].pinned ? "(pinned) " : "", largest[i].size);
    }
    if (obstacle)
        quoin_text_format(&text, "; no room could be made: %s", quoin_error_message(obstacle));
    quoin_error *error = text.failed ? quoin_error_no_memory()
                                     : quoin_error_create(QUOIN_OUT_OF_MEMORY, "%s", text.data);
    quoin_text_release(&text);
    return error;
}
