/* state.h: a device's memory. Only files in this folder may include it. */
#ifndef QUOIN_RUNTIME_RESOURCE_STATE_H
#define QUOIN_RUNTIME_RESOURCE_STATE_H

#include "memory/heap.h"
#include "runtime/resource/storage.h"

/* storage.c */
typedef struct quoin_storage_pool {
    size_t in_use; /* storage that has a buffer; all of it together holds one device reference */
    quoin_storage *spare; /* structs kept for reuse */
    size_t spare_count;
} quoin_storage_pool;

/* One thread at a time may remove pages or move slices. So a page that it has chosen is still there
 * after a wait. */
typedef struct quoin_reclaimer {
    bool active;
    bool urgent; /* it is making room for a request, which others must not take */
} quoin_reclaimer;

/* memory.c: when next to look for pages to free, or QUOIN_NEVER. */
typedef struct quoin_memory_timers {
    uint64_t idle_ns, dedicated_ns;
} quoin_memory_timers;

typedef struct quoin_memory {
    quoin_heap heap QUOIN_GUARDED;
    bool budget_can_rise;           /* it is the default, and the back end can be asked again */
    uint64_t changes QUOIN_GUARDED; /* counts the slices allocated and released */
    /* Released storage that has more pending uses than a spare slice can record. It keeps its slice
     * until its own commands have retired. */
    quoin_storage *deferred QUOIN_GUARDED;
    /* Released storage whose host lock the reclaimer holds or awaits. The heap counts it as live
     * until that lock is free. */
    uint64_t released_bytes QUOIN_GUARDED;
    quoin_reclaimer reclaimer QUOIN_GUARDED;
    quoin_waiter *waiters QUOIN_GUARDED; /* for their turn to reclaim */
    quoin_memory_timers timers QUOIN_GUARDED;
    quoin_storage_pool storages QUOIN_GUARDED;
} quoin_memory;

/* The heap keeps a single serial for each queue, so whoever gets the memory next treats it as a
 * write. */
static inline quoin_use quoin_use_from_heap(quoin_heap_use use) {
    return (quoin_use){use.timeline, use.serial, use.serial};
}

/* False if the host is out of memory. */
QUOIN_LOCKED static inline bool quoin_uses_add_slice(quoin_uses *uses, const quoin_slice *slice) {
    for (uint32_t i = 0; i < slice->uses.count; i++)
        if (!quoin_uses_add(uses, quoin_use_from_heap(slice->uses.items[i])))
            return false;
    return true;
}

#endif
