#include "runtime/resource/verify.h"

#include "runtime/resource/state.h"
#include "runtime/sched/verify.h"

QUOIN_LOCKED static const char *verify_owner(const quoin_slice *slice) {
    quoin_storage *storage = slice->owner;
    if (storage->slice != slice || storage->page != slice->page->memory ||
        storage->offset != slice->offset || storage->whole.span != slice->requested_bytes)
        return "storage and its slice disagree";
    if (storage->tracker.on_release && quoin_host_lock_is_idle(&storage->tracker))
        return "released storage still has its memory";
    if (storage->whole.pins > storage->pins)
        return "a pinned buffer's storage can move";
    return quoin_tracker_verify(&storage->tracker);
}

const char *quoin_memory_verify(quoin_device *device) {
    const quoin_memory *memory = device->memory;
    const char *flaw = quoin_heap_verify(&memory->heap);
    uint64_t released_bytes = 0;
    for (const quoin_heap_page *page = memory->heap.pages; page && !flaw; page = page->next) {
        for (const quoin_slice *slice = page->first; slice && !flaw; slice = slice->next) {
            const quoin_storage *storage = slice->owner;
            if (slice->state != QUOIN_SLICE_LIVE || !storage)
                continue;
            flaw = verify_owner(slice);
            released_bytes += storage->tracker.on_release ? slice->size : 0;
        }
    }
    if (flaw)
        return flaw;
    if (released_bytes != memory->released_bytes)
        return "the bytes of released storage are miscounted";

    for (const quoin_storage *storage = memory->deferred; storage; storage = storage->next) {
        if (!storage->tracker.references)
            return "a deferred release has nothing to wait for";
        if (storage->page || storage->slice->state != QUOIN_SLICE_LIVE || storage->slice->owner)
            return "a deferred release has lost its slice";
    }
    if (memory->reclaimer.urgent && !memory->reclaimer.active)
        return "requests wait for a reclaimer that has finished";
    return NULL;
}
