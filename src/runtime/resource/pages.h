/* pages.h: gets the heap's pages from the driver, and gives them back. Private to this folder.
 *
 * Invariant: a page counts against the budget from before the driver is asked for it until after
 * the driver has taken it back. It goes back only when no work uses it.
 */
#ifndef QUOIN_RUNTIME_RESOURCE_PAGES_H
#define QUOIN_RUNTIME_RESOURCE_PAGES_H

#include "runtime/resource/state.h"

/* Whether an empty page is worth keeping for later requests. */
static inline bool quoin_page_is_reusable(const quoin_heap_page *page) {
    return page->pool != QUOIN_HEAP_DEDICATED && !page->swapped;
}

/* Adds an unused page, for which the budget has room. A swapped page is host memory, and outside
 * the budget. */
QUOIN_WAITS QUOIN_MUST_USE quoin_error *quoin_pages_add_wait(quoin_device *device,
                                                             quoin_heap_pool pool, uint64_t size,
                                                             bool swapped, quoin_heap_page **page);

/* Has the service thread free a page that has no live slice, once it is unused and due. */
QUOIN_LOCKED void quoin_pages_note_empty(quoin_device *device, const quoin_heap_page *page);

/* ---- For the thread that is reclaiming ---- */

/* Gives one unused page back. */
QUOIN_WAITS void quoin_pages_free_wait(quoin_device *device, quoin_heap_page *page);

/* Frees the unused pages that are not reusable. Also frees those that have been idle for at least
 * so many ticks, oldest first, until at most target_bytes are reserved. */
QUOIN_WAITS void quoin_pages_free_unused_wait(quoin_device *device, unsigned min_idle_ticks,
                                              uint64_t target_bytes);

/* Retires the work that still uses the spare slices of a page, or with NULL of all pages. False if
 * the deadline came first. */
QUOIN_WAITS bool quoin_pages_retire_wait(quoin_device *device, const quoin_heap_page *page,
                                         uint64_t deadline_ns);

#endif
