/* relocate.c: makes room by emptying pages, one at a time: plan, copy on the device, commit.
 *
 * What does not fit the holes of other pages goes to a new page of exactly its size. If there is
 * no room even for that, it is parked in host memory, which the device can also reach, while its
 * page is exchanged for a smaller one. Every step is a whole move, so a failure between any two
 * leaves each buffer with its bytes.
 */
#include <inttypes.h>

#include "base/alloc.h"
#include "base/machine.h"
#include "memory/plan.h"
#include "runtime/core/trace.h"
#include "runtime/resource/pages.h"

#define CASUAL_PARKING_BYTES (UINT64_C(256) << 20)

static quoin_slice *live_from(quoin_slice *slice) {
    while (slice && slice->state != QUOIN_SLICE_LIVE)
        slice = slice->next;
    return slice;
}

/* The storage in a page, which cannot be found through the page once it has moved. */
typedef struct tenants {
    quoin_storage **items;
    size_t count;
} tenants;

static void return_tickets(tenants *held) {
    for (size_t i = 0; i < held->count; i++)
        quoin_ticket_return(held->items[i], true);
    held->count = 0;
}

/* The number of live slices; 0 if any of them cannot move. */
static size_t count_movable(const quoin_heap_page *page) {
    size_t count = 0;
    for (quoin_slice *slice = live_from(page->first); slice; slice = live_from(slice->next)) {
        const quoin_storage *storage = slice->owner;
        if (!storage || storage->pins)
            return 0;
        count++;
    }
    return count;
}

/* Takes all the tickets of a closed page at once, since waiting with some could deadlock. */
static bool take_tickets(quoin_device *device, const quoin_heap_page *page, uint64_t deadline_ns,
                         tenants *held) {
    while (count_movable(page)) {
        quoin_slice *slice = live_from(page->first);
        for (; slice && quoin_ticket_take(slice->owner, true, 0); slice = live_from(slice->next))
            held->items[held->count++] = slice->owner;
        if (!slice)
            return true;
        return_tickets(held);
        if (!quoin_condition_wait(&device->changed, &device->lock, deadline_ns))
            break;
    }
    return false;
}

static quoin_region region_of(const quoin_slice *slice) {
    return (quoin_region){slice->page->memory, slice->offset, slice->size};
}

static bool continues(const quoin_region *region, const quoin_region *next) {
    return region->page == next->page && region->offset + region->size == next->offset;
}

static quoin_error *copy(quoin_device *device, const quoin_plan *plan) {
    quoin_command *copies = quoin_alloc_zeroed(plan->count, sizeof *copies);
    if (!copies)
        return quoin_error_no_memory();
    size_t count = 0;
    for (size_t i = 0; i < plan->count; i++) {
        quoin_region to = region_of(plan->moves[i].to), from = region_of(plan->moves[i].from);
        quoin_command *last = count ? &copies[count - 1] : NULL;
        if (last && continues(&last->copy.to, &to) && continues(&last->copy.from, &from))
            last->copy.from.size = last->copy.to.size += to.size;
        else
            copies[count++] = (quoin_command){.kind = QUOIN_COMMAND_COPY, .copy = {to, from}};
    }
    quoin_error *error = quoin_device_copy(device, copies, count);
    quoin_free(copies);
    return error;
}

/* Parking is outside the budget, so it takes much only to save a request from refusal, and never
 * so much that the host itself would run short. */
static uint64_t parking_limit(const quoin_device *device, const quoin_reclaim_goal *goal) {
    const quoin_heap *heap = &device->memory->heap;
    if (goal->deadline_ns != QUOIN_NEVER)
        return 0;
    uint64_t host_bytes = quoin_machine_memory_bytes(), spare_bytes = host_bytes / 2;
    if (device->limits.unified_memory)
        spare_bytes =
            host_bytes / 8 * 7 - QUOIN_MIN(heap->total.reserved_bytes, host_bytes / 8 * 7);
    return goal->pressed ? spare_bytes : QUOIN_MIN(spare_bytes, CASUAL_PARKING_BYTES);
}

/* A page for what the plan has not placed, or NULL. */
static quoin_heap_page *add_destination(quoin_device *device, const quoin_plan *plan,
                                        const quoin_reclaim_goal *goal) {
    const quoin_heap *heap = &device->memory->heap;
    const quoin_heap_page *source = plan->page;
    uint64_t size = plan->unplaced_bytes, room = quoin_heap_room(heap);
    quoin_heap_page *page = NULL;
    if (source->parked)
        room = heap->budget - heap->total.reserved_bytes - heap->claimed_bytes;
    if (size <= room)
        quoin_error_release(quoin_pages_add(device, source->pool, size, false, &page));
    if (!page && !source->parked && size <= parking_limit(device, goal))
        quoin_error_release(quoin_pages_add(device, source->pool, size, true, &page));
    return page;
}

/* The caller holds the tickets, and no work uses the page. */
static quoin_error *move_out(quoin_device *device, quoin_heap_page *page,
                             const quoin_reclaim_goal *goal, quoin_heap_page **added) {
    quoin_heap *heap = &device->memory->heap;
    quoin_plan plan;
    bool planned = quoin_plan_create(heap, page, &plan);
    if (planned && plan.unplaced_bytes && (*added = add_destination(device, &plan, goal)))
        planned = quoin_plan_place(heap, &plan, *added);
    quoin_error *error = !planned              ? quoin_error_no_memory()
                         : plan.unplaced_bytes ? NULL
                                               : copy(device, &plan);
    if (error || plan.unplaced_bytes) {
        quoin_plan_abandon(heap, &plan);
        return error;
    }
    for (size_t i = 0; i < plan.count; i++) {
        quoin_slice *to = plan.moves[i].to;
        quoin_storage *storage = plan.moves[i].from->owner;
        storage->slice = to;
        storage->page = to->page->memory;
        storage->offset = to->offset;
    }
    quoin_plan_commit(heap, &plan);
    return NULL;
}

static void free_or_open(quoin_device *device, quoin_heap_page *page) {
    if (quoin_heap_page_unused(page))
        quoin_pages_free(device, page);
    else
        quoin_heap_open_page(&device->memory->heap, page);
}

/* Nothing is parked unless its page can then be freed, so parking never shrinks the room. */
static bool has_retiring(const quoin_heap_page *page) {
    for (const quoin_slice *slice = page->first; slice; slice = slice->next)
        if (slice->state == QUOIN_SLICE_RETIRING)
            return true;
    return false;
}

static quoin_error *empty_page(quoin_device *device, quoin_heap_page *page,
                               const quoin_reclaim_goal *goal) {
    tenants held = {0};
    size_t count = count_movable(page);
    if (!count)
        return NULL;
    if (!(held.items = quoin_alloc_zeroed(count, sizeof *held.items)))
        return quoin_error_no_memory();
    quoin_heap_close_page(&device->memory->heap, page);
    bool ready = take_tickets(device, page, goal->deadline_ns, &held);
    for (size_t i = 0; ready && i < held.count; i++)
        ready = quoin_uses_await(&held.items[i]->uses, true, goal->deadline_ns);
    if (ready || !page->live_bytes)
        quoin_pages_retire(device, page, goal->deadline_ns);

    quoin_heap_page *added = NULL, *home = NULL;
    quoin_error *error = NULL;
    if (ready && !has_retiring(page))
        error = move_out(device, page, goal, &added);
    free_or_open(device, page);
    if (added && added->parked && !error)
        error = move_out(device, added, goal, &home);
    if (added)
        free_or_open(device, added);
    if (home)
        free_or_open(device, home);
    return_tickets(&held);
    quoin_free(held.items);
    return error;
}

static bool is_met(const quoin_heap *heap, const quoin_reclaim_goal *goal) {
    return heap->total.reserved_bytes + heap->parked_bytes <= goal->target_bytes;
}

static quoin_error *reclaim(quoin_device *device, const quoin_reclaim_goal *goal) {
    quoin_heap *heap = &device->memory->heap;
    quoin_heap_sweep(heap);
    quoin_pages_free_unused(device, 0, goal->target_bytes);
    if (is_met(heap, goal))
        return NULL;
    quoin_pages_retire(device, NULL, goal->deadline_ns);
    quoin_pages_free_unused(device, 0, goal->target_bytes);

    quoin_plan_begin_round(heap);
    quoin_error *error = NULL;
    for (quoin_heap_page *page;
         !error && !is_met(heap, goal) && (page = quoin_plan_choose(heap, goal->min_waste));)
        error = empty_page(device, page, goal);
    quoin_pages_free_unused(device, 0, goal->target_bytes);
    return error;
}

quoin_error *quoin_memory_reclaim(quoin_device *device, const quoin_reclaim_goal *goal) {
    quoin_memory *memory = device->memory;
    const quoin_heap *heap = &memory->heap;
    while (memory->reclaiming)
        pthread_cond_wait(&device->changed, &device->lock);
    memory->reclaiming = true;
    memory->pressed = goal->pressed;
    while (goal->pressed && heap->claimed_bytes)
        pthread_cond_wait(&device->changed, &device->lock);

    uint64_t start_ns = quoin_now_ns(), moved_before = heap->total.moved_bytes;
    quoin_error *error = reclaim(device, goal);
    if (heap->total.moved_bytes != moved_before) {
        quoin_trace_host(device, "memory", "relocation", start_ns);
        quoin_log(device, QUOIN_LOG_INFO,
                  "relocated %" PRIu64 " bytes; %" PRIu64 " are live and %" PRIu64 " reserved",
                  heap->total.moved_bytes - moved_before, heap->total.live_bytes,
                  heap->total.reserved_bytes);
    }
    memory->reclaiming = memory->pressed = false;
    pthread_cond_broadcast(&device->changed);
    return error ? quoin_error_wrap(error, "relocating buffers, all of which keep their bytes")
                 : NULL;
}
