/* memory.c: gives storage its memory and takes it back, and decides when the heap may grow. */
#include "runtime/resource/memory.h"

#include "base/alloc.h"
#include "runtime/core/trace.h"
#include "runtime/resource/import.h"
#include "runtime/resource/pages.h"
#include "runtime/resource/report.h"
#include "runtime/stream/stream.h"

#define MILLISECOND_NS UINT64_C(1000000)
#define IDLE_TICK_NS (1000 * MILLISECOND_NS)
#define DEDICATED_TICK_NS (2 * MILLISECOND_NS)
/* How long a heap that could grow instead waits for work on the pages that it has outgrown. */
#define TRIM_WAIT_NS (1000 * MILLISECOND_NS)

/* A page goes back to the device at the tick that finds it empty for this many. */
enum { IDLE_TICKS = 3 };

/* Other threads can take the room that a round makes, or free more behind it. */
enum { MAX_ROUNDS = 48 };

/* The spare part above which a page is worth emptying. Under pressure, any is. */
static const double trim_waste = 0.25, cleanup_waste = 1.0 / 32;

static bool use_has_retired(const quoin_heap_use *use) {
    quoin_uses one = {.count = 1, .few = {{use->timeline, use->serial, use->serial}}};
    return !quoin_uses_pending(&one);
}

quoin_error *quoin_memory_open(quoin_device *device) {
    quoin_memory *memory = quoin_alloc_zeroed(1, sizeof *memory);
    if (!memory)
        return quoin_error_no_memory();
    quoin_heap_init(&memory->heap, device->info.memory_budget, device->limits.max_page_bytes,
                    use_has_retired);
    memory->idle_tick_ns = memory->dedicated_tick_ns = QUOIN_NEVER;
    device->memory = memory;
    return NULL;
}

void quoin_memory_close(quoin_device *device) {
    if (!device->memory)
        return;
    quoin_heap *heap = &device->memory->heap;
    while (heap->pages) {
        device->ops->page_free(device->native, heap->pages->memory);
        quoin_free(heap->pages->memory);
        quoin_heap_remove_page(heap, heap->pages);
    }
    quoin_heap_destroy(heap);
    quoin_free(device->memory);
    device->memory = NULL;
}

/* ---- Placing ---- */

static quoin_error *grow(quoin_device *device, const quoin_heap_request *request, uint64_t size,
                         quoin_slice **slice) {
    quoin_heap *heap = &device->memory->heap;
    quoin_heap_page *page;
    quoin_error *error = quoin_pages_add(device, request->pool, size, false, &page);
    if (error)
        return error;
    if (!quoin_heap_prepare(heap))
        return quoin_error_no_memory();
    *slice = quoin_heap_carve(heap, page->first, request->size, request->owner);
    return NULL;
}

/* Shrinking here is a courtesy to the device's other users, so its failure fails nothing. */
static void trim(quoin_device *device, uint64_t target_bytes) {
    quoin_reclaim_goal goal = {target_bytes, trim_waste, quoin_now_ns() + TRIM_WAIT_NS, false};
    quoin_error *error = quoin_memory_reclaim(device, &goal);
    if (error)
        quoin_log(device, QUOIN_LOG_WARNING, "%s", quoin_error_message(error));
    quoin_error_release(error);
}

static uint64_t held_bytes(const quoin_heap *heap) {
    return heap->total.live_bytes + heap->total.padding_bytes;
}

/* What a request has tried so far. */
typedef struct attempt {
    bool trimmed, exact, hopeless;
    unsigned rounds;
    quoin_error *obstacle; /* the driver's refusal, or a relocation's failure */
} attempt;

static void make_room(quoin_device *device, uint64_t target_bytes, attempt *tried) {
    const quoin_heap *heap = &device->memory->heap;
    uint64_t changes = device->memory->changes;
    quoin_reclaim_goal goal = {target_bytes, 0, QUOIN_NEVER, true};
    uint64_t reserved_before = heap->total.reserved_bytes;
    quoin_error *error = quoin_memory_reclaim(device, &goal);
    if (error) {
        quoin_error_release(tried->obstacle);
        tried->obstacle = error;
    }
    bool stuck =
        heap->total.reserved_bytes >= reserved_before && device->memory->changes == changes;
    tried->hopeless = error || stuck || ++tried->rounds == MAX_ROUNDS;
}

/* One step towards room for a request that no page can hold. False when nothing is left to try. */
static bool try_next(quoin_device *device, const quoin_heap_request *request, attempt *tried,
                     quoin_slice **slice) {
    quoin_memory *memory = device->memory;
    quoin_heap *heap = &memory->heap;
    uint64_t padded = quoin_align_up(request->size, QUOIN_SLICE_ALIGNMENT);
    if (padded > heap->budget - held_bytes(heap))
        return false;
    if (memory->pressed) {
        pthread_cond_wait(&device->changed, &device->lock);
        return true;
    }
    if (padded > quoin_heap_room(heap)) {
        if (tried->hopeless)
            return false;
        make_room(device, heap->budget - padded, tried);
        return true;
    }

    uint64_t size = tried->exact ? padded : quoin_heap_page_size(heap, request);
    if (!tried->trimmed && !memory->reclaiming) {
        tried->trimmed = true;
        uint64_t limit = quoin_heap_growth_limit(heap, request, size);
        if (limit != UINT64_MAX) {
            trim(device, limit);
            return true;
        }
    }
    quoin_error *error = grow(device, request, size, slice);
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
        make_room(device, is_enough ? reserved - (padded << tried->rounds) : 0, tried);
    return true;
}

static quoin_error *find_slice(quoin_device *device, const quoin_heap_request *request,
                               quoin_slice **slice) {
    quoin_heap *heap = &device->memory->heap;
    attempt tried = {0};
    bool possible = request->size <= heap->max_page_bytes;
    while (possible && !*slice) {
        if (!quoin_heap_prepare(heap)) {
            quoin_error_release(tried.obstacle);
            return quoin_error_no_memory();
        }
        if (!(*slice = quoin_heap_take(heap, request)))
            possible = try_next(device, request, &tried, slice);
    }
    if (*slice && !tried.obstacle)
        return NULL;
    quoin_error *error = *slice ? NULL : quoin_memory_refusal(heap, request->size, tried.obstacle);
    quoin_error_release(tried.obstacle);
    return error;
}

static void note_change(quoin_device *device) {
    const quoin_heap_usage *total = &device->memory->heap.total;
    device->memory->changes++;
    if (device->trace)
        quoin_trace_memory(device, total->live_bytes, total->reserved_bytes);
}

static void give(quoin_device *device, quoin_storage *storage, const quoin_heap_uses *uses) {
    quoin_memory *memory = device->memory;
    const quoin_heap_page *page = storage->slice->page;
    quoin_heap_give(&memory->heap, storage->slice, uses);
    storage->slice = NULL;
    note_change(device);
    if (page->live_bytes)
        return;
    bool at_once = page->pool == QUOIN_HEAP_DEDICATED || page->parked;
    uint64_t *tick_ns = at_once ? &memory->dedicated_tick_ns : &memory->idle_tick_ns;
    if (*tick_ns == QUOIN_NEVER) {
        *tick_ns = 0;
        quoin_service_stir(device);
    }
}

quoin_error *quoin_memory_place(quoin_storage *storage, quoin_allocation mode,
                                const quoin_queue *queue) {
    quoin_device *device = storage->device;
    size_t size = storage->whole.span;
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
    quoin_error *error = find_slice(device, &request, &slice);
    if (!slice)
        return error;
    storage->slice = slice;
    if (!quoin_uses_from_heap(&storage->uses, &slice->uses)) {
        give(device, storage, &slice->uses);
        return quoin_error_no_memory();
    }
    storage->page = slice->page->memory;
    storage->offset = slice->offset;
    quoin_heap_note_placed(&device->memory->heap, &request);
    note_change(device);
    return NULL;
}

/* ---- Giving back ---- */

void quoin_memory_vacate(quoin_storage *storage) {
    quoin_memory *memory = storage->device->memory;
    if (!storage->slice)
        return;
    quoin_heap_uses uses = {.count = quoin_uses_pending(&storage->uses) ? storage->uses.count : 0};
    if (uses.count <= QUOIN_HEAP_MAX_USES) {
        const quoin_use *items = quoin_uses_items(&storage->uses);
        for (uint32_t i = 0; i < uses.count; i++)
            uses.items[i] = (quoin_heap_use){items[i].queue, items[i].touched};
        give(storage->device, storage, &uses);
        return;
    }
    quoin_heap_disown(&memory->heap, storage->slice);
    storage->previous = NULL;
    storage->next = memory->lingering;
    if (storage->next)
        storage->next->previous = storage;
    memory->lingering = storage;
    note_change(storage->device);
}

void quoin_memory_forget(quoin_storage *storage) {
    if (storage->import)
        quoin_import_end(storage);
    if (!storage->slice)
        return;
    quoin_memory *memory = storage->device->memory;
    *(storage->previous ? &storage->previous->next : &memory->lingering) = storage->next;
    if (storage->next)
        storage->next->previous = storage->previous;
    /* Its own work has retired. The slice still remembers what it inherited. */
    give(storage->device, storage, &storage->slice->uses);
}

uint64_t quoin_memory_tend(quoin_device *device, uint64_t now_ns) {
    quoin_memory *memory = device->memory;
    quoin_heap *heap = &memory->heap;
    uint64_t due_ns = QUOIN_MIN(memory->idle_tick_ns, memory->dedicated_tick_ns);
    if (now_ns < due_ns)
        return due_ns;
    if (memory->reclaiming)
        return now_ns + 10 * DEDICATED_TICK_NS;

    quoin_heap_sweep(heap);
    bool ticks = now_ns >= memory->idle_tick_ns;
    for (quoin_heap_page *page = heap->pages; page && ticks; page = page->next)
        page->idle_ticks += quoin_heap_page_unused(page) && page->idle_ticks < IDLE_TICKS;
    memory->reclaiming = true;
    quoin_pages_free_unused(device, IDLE_TICKS, 0);
    memory->reclaiming = false;
    pthread_cond_broadcast(&device->changed);
    if (ticks && heap->total.reserved_bytes < heap->peak_demand_bytes)
        quoin_heap_forget_demand(heap);

    bool idle = false, dedicated = false;
    for (const quoin_heap_page *page = heap->pages; page; page = page->next)
        if (!page->live_bytes)
            *(page->pool == QUOIN_HEAP_DEDICATED || page->parked ? &dedicated : &idle) = true;
    if (ticks)
        memory->idle_tick_ns = idle ? now_ns + IDLE_TICK_NS : QUOIN_NEVER;
    memory->dedicated_tick_ns = dedicated ? now_ns + DEDICATED_TICK_NS : QUOIN_NEVER;
    return QUOIN_MIN(memory->idle_tick_ns, memory->dedicated_tick_ns);
}

/* ---- The public calls ---- */

quoin_error *quoin_memory_cleanup(quoin_device *device) {
    if (!device)
        return quoin_error_create(QUOIN_INVALID_ARGUMENT, "the device is NULL");
    quoin_device_lock(device);
    quoin_error *error =
        quoin_memory_reclaim(device, &(quoin_reclaim_goal){0, cleanup_waste, QUOIN_NEVER, false});
    quoin_heap_forget_demand(&device->memory->heap);
    quoin_device_unlock(device);
    return error;
}

quoin_allocation quoin_stream_set_allocation(quoin_stream *stream, quoin_allocation mode) {
    if (!stream)
        return QUOIN_ALLOCATION_AUTO;
    quoin_device_lock(stream->device);
    quoin_allocation previous = stream->allocation;
    if ((unsigned)mode <= QUOIN_ALLOCATION_DEDICATED)
        stream->allocation = mode;
    quoin_device_unlock(stream->device);
    return previous;
}
