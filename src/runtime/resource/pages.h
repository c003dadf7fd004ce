/* memory_pages.h: the heap's pages as device memory, and making room among them.
 *
 * Invariant: a page counts against the budget from before the driver is asked for it until after
 * the driver has taken it back. It goes back only when no work uses it.
 *
 * Threading: every call is locked, and most wait; see device.h. Only the thread that is reclaiming
 * removes pages or moves slices, so a page that it has chosen outlives its waits.
 */
#ifndef QUOIN_RUNTIME_MEMORY_PAGES_H
#define QUOIN_RUNTIME_MEMORY_PAGES_H

#include "memory/heap.h"
#include "runtime/resource/memory.h"

typedef struct quoin_memory {
    quoin_heap heap;
    uint64_t changes; /* slices placed and given back */
    bool reclaiming;
    bool pressed; /* the room being made is for a request, and others must not take it */
    /* Released storage with more uses than a spare slice can name. It keeps its slice for now. */
    quoin_storage *lingering;
    uint64_t idle_tick_ns, dedicated_tick_ns; /* when to look for pages to free, or QUOIN_NEVER */
} quoin_memory;

/* Waits. An unused page, for which the caller has found room. A parked page is host memory. */
QUOIN_MUST_USE quoin_error *quoin_pages_add(quoin_device *device, quoin_heap_pool pool,
                                            uint64_t size, bool parked, quoin_heap_page **page);

/* Waits; for the thread that is reclaiming. Frees the unused pages that have been idle for at
 * least so many ticks, oldest first, until at most target_bytes are reserved. */
void quoin_pages_free_unused(quoin_device *device, unsigned min_idle_ticks, uint64_t target_bytes);

/* Waits. Gives one unused page back. */
void quoin_pages_free(quoin_device *device, quoin_heap_page *page);

/* Waits. Retires the work on the spare slices of a page, or with NULL of all pages. */
void quoin_pages_retire(quoin_device *device, const quoin_heap_page *page, uint64_t deadline_ns);

/* Adds a slice's pending uses to a set, as writes. False if the host is out of memory. */
bool quoin_uses_from_heap(quoin_uses *to, const quoin_heap_uses *from);

/* ---- relocate.c ---- */

typedef struct quoin_reclaim_goal {
    uint64_t target_bytes; /* stop once no more than this is reserved */
    double min_waste;      /* empty only pages of which more than this part is spare */
    uint64_t deadline_ns;  /* for waiting on other work */
    bool pressed;          /* a request depends on it */
} quoin_reclaim_goal;

/* Waits. Frees pages, and relocates to free more. Missing the target is no failure; a copy that
 * failed is one, and has lost nothing. */
QUOIN_MUST_USE quoin_error *quoin_memory_reclaim(quoin_device *device,
                                                 const quoin_reclaim_goal *goal);

#endif
