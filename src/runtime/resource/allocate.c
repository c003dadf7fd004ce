/* Most requests fit a spare slice. One that does not goes round a loop, which may drop the lock at
 * every step: shrink the heap if it has outgrown its demand, add a page of the usual size, add one
 * of the exact size, relocate to free pages. It is refused only when a round of relocation frees
 * nothing, and no other thread has changed the heap meanwhile. */
#include "runtime/resource/allocate.h"

#include <inttypes.h>

#include "runtime/resource/memory.h"
#include "runtime/resource/pages.h"
#include "runtime/resource/relocate.h"
#include "runtime/resource/report.h"

/* How long a heap that could grow instead waits for work on the pages that it has outgrown. */
#define SHRINK_WAIT_NS UINT64_C(1000000000)

/* One round of relocation is not always enough: other threads can take the room that it makes. */
enum { MAX_ROUNDS = 48 };

/* Shrinking empties the pages of which more than this fraction is spare. */
static const double shrink_waste = 0.25;

QUOIN_WAITS static quoin_error *grow_wait(quoin_device *device, const quoin_heap_request *request,
                                          uint64_t size, quoin_slice **slice) {
    quoin_heap *heap = &device->memory->heap;
    quoin_heap_page *page;
    quoin_error *error = quoin_pages_add_wait(device, request->pool, size, false, &page);
    if (error)
        return error;
    if (!quoin_heap_prepare(heap))
        return quoin_error_no_memory();
    *slice = quoin_heap_carve(heap, page->first, request->size, request->owner);
    return NULL;
}

/* This only spares the device's other users, so a failure is logged and fails nothing. */
QUOIN_WAITS static void shrink_wait(quoin_device *device, uint64_t target_bytes) {
    quoin_reclaim_goal goal = {target_bytes, shrink_waste, quoin_now_ns() + SHRINK_WAIT_NS, false};
    quoin_error *error = quoin_memory_reclaim_wait(device, &goal);
    if (error)
        quoin_log_locked(device, QUOIN_LOG_WARNING, "%s", quoin_error_message(error));
    quoin_error_release(error);
}

/* Others may have freed memory since the device opened. */
QUOIN_WAITS static void raise_budget_wait(quoin_device *device) {
    quoin_heap *heap = &device->memory->heap;
    uint64_t held_bytes = heap->total.reserved_bytes;
    quoin_device_unlock(device);
    uint64_t budget = device->ops->recommend(device->native, held_bytes);
    quoin_device_lock(device);
    heap->budget = QUOIN_MAX(heap->budget, budget);
}

/* What a request has tried so far. */
typedef struct attempt {
    bool asked, shrunk, exact, hopeless;
    unsigned rounds;
    quoin_error *obstacle; /* the driver's refusal, or a relocation's failure */
    quoin_error *timeout;  /* a wait reached the limit, so there will be no other */
} attempt;

QUOIN_WAITS static void make_room_wait(quoin_device *device, uint64_t target_bytes,
                                       attempt *tried) {
    const quoin_heap *heap = &device->memory->heap;
    uint64_t changes = device->memory->changes;
    quoin_reclaim_goal goal = {target_bytes, 0, QUOIN_NEVER, true};
    uint64_t taken_before = quoin_heap_taken_bytes(heap);
    quoin_error *error = quoin_memory_reclaim_wait(device, &goal);
    if (quoin_error_code(error) == QUOIN_TIMED_OUT) {
        tried->timeout = error;
    } else if (error) {
        quoin_error_release(tried->obstacle);
        tried->obstacle = error;
    }
    bool stuck = quoin_heap_taken_bytes(heap) >= taken_before && device->memory->changes == changes;
    tried->hopeless = error || stuck || ++tried->rounds == MAX_ROUNDS;
}

/* One step towards room for a request that no page can hold. False when nothing is left to try. */
QUOIN_WAITS static bool try_next_wait(quoin_device *device, const quoin_heap_request *request,
                                      attempt *tried, quoin_slice **slice) {
    quoin_memory *memory = device->memory;
    quoin_heap *heap = &memory->heap;
    uint64_t padded = quoin_align_up(request->size, QUOIN_SLICE_ALIGNMENT);
    if (padded > quoin_heap_budget_left(heap) && memory->budget_can_rise && !tried->asked) {
        tried->asked = true;
        raise_budget_wait(device);
        return true;
    }
    uint64_t room = heap->budget - (heap->total.live_bytes + heap->total.padding_bytes);
    /* Buffers that were released during a relocation become room when it ends. */
    uint64_t released = memory->reclaimer.active ? memory->released_bytes : 0;
    if (padded > room + released)
        return false;
    if (padded > room || memory->reclaimer.urgent) {
        if (tried->timeout)
            return false;
        tried->timeout = quoin_memory_turn_wait(device);
        tried->hopeless |= tried->timeout != NULL;
        return true;
    }
    if (padded > quoin_heap_budget_left(heap)) {
        if (tried->hopeless)
            return false;
        make_room_wait(device, heap->budget - padded, tried);
        return true;
    }

    uint64_t size = tried->exact ? padded : quoin_heap_page_size(heap, request);
    if (!tried->shrunk && !tried->timeout && !memory->reclaimer.active && !memory->waiters) {
        tried->shrunk = true;
        uint64_t limit = quoin_heap_growth_limit(heap, request, size);
        if (limit != UINT64_MAX) {
            shrink_wait(device, limit);
            return true;
        }
    }
    quoin_error *error = grow_wait(device, request, size, slice);
    if (!error)
        return true;
    quoin_error_release(tried->obstacle);
    tried->obstacle = error;
    if (quoin_error_code(error) != QUOIN_OUT_OF_MEMORY || (size == padded && tried->hopeless))
        return false;
    tried->exact = true;
    /* How much the driver lacks is unknown, so each round tries to free twice as much. */
    uint64_t reserved = heap->total.reserved_bytes;
    bool is_enough = padded < reserved >> tried->rounds;
    if (size == padded)
        make_room_wait(device, is_enough ? reserved - (padded << tried->rounds) : 0, tried);
    return true;
}

QUOIN_WAITS static quoin_error *
find_slice_wait(quoin_device *device, const quoin_heap_request *request, quoin_slice **slice) {
    quoin_heap *heap = &device->memory->heap;
    attempt tried = {0};
    bool possible = request->size <= heap->max_page_bytes;
    while (possible && !*slice) {
        if (!quoin_heap_prepare(heap)) {
            quoin_error_release(tried.obstacle);
            quoin_error_release(tried.timeout);
            return quoin_error_no_memory();
        }
        if (!(*slice = quoin_heap_alloc(heap, request)))
            possible = try_next_wait(device, request, &tried, slice);
    }
    if (*slice && !tried.obstacle && !tried.timeout)
        return NULL;
    quoin_error *error = NULL;
    if (!*slice && tried.timeout)
        error = quoin_error_wrap(quoin_error_retain(tried.timeout),
                                 "making room for %" PRIu64 " bytes", request->size);
    else if (!*slice)
        error = quoin_memory_refusal(heap, request->size, tried.obstacle);
    quoin_error_release(tried.obstacle);
    quoin_error_release(tried.timeout);
    return error;
}

quoin_error *quoin_allocate_wait(quoin_storage *storage, quoin_allocation mode,
                                 const quoin_queue *queue) {
    quoin_device *device = storage->tracker.device;
    size_t size = storage->whole.span;
    quoin_assert_locked(device);
    QUOIN_ASSERT(size && !storage->page);
    quoin_heap_request request = {
        .size = size,
        .pool = mode == QUOIN_ALLOCATION_DEDICATED    ? QUOIN_HEAP_DEDICATED
                : mode == QUOIN_ALLOCATION_PERSISTENT ? QUOIN_HEAP_PERSISTENT
                : size <= QUOIN_HEAP_SMALL_BYTES      ? QUOIN_HEAP_SMALL
                                                      : QUOIN_HEAP_LARGE,
        .timeline = queue,
        .owner = storage,
    };
    quoin_slice *slice = NULL;
    quoin_error *error = find_slice_wait(device, &request, &slice);
    if (!slice)
        return error;
    storage->slice = slice;
    if (!quoin_uses_add_slice(&storage->tracker.uses, slice)) {
        quoin_memory_release_unused(storage);
        return quoin_error_no_memory();
    }
    storage->page = slice->page->memory;
    storage->offset = slice->offset;
    quoin_heap_record_allocation(&device->memory->heap, &request);
    quoin_memory_note_change(device);
    return NULL;
}
