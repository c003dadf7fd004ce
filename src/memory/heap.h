/* heap.h: suballocates device pages into slices, tracked in host memory. Calls no driver.
 *
 * A slice is live (allocated), retiring (released, but device work may still use it) or free.
 * Retiring and free slices are both called spare, and both can be allocated: the new owner of a
 * retiring slice inherits its pending uses, and must order its own work after them.
 *
 * Invariant: slices tile each page exactly, and a free slice touches only live ones. A released
 * slice merges with its spare neighbours at once, so that placement does not depend on how far the
 * device has got. Reserved and claimed bytes together never pass the budget. quoin_heap_verify
 * checks all of this.
 *
 * Threading: one caller at a time.
 */
#ifndef QUOIN_MEMORY_HEAP_H
#define QUOIN_MEMORY_HEAP_H

#include "memory/bins.h"

/* Requests up to this size share pages only with each other, so that they do not keep a large page
 * from being freed. */
enum { QUOIN_HEAP_SMALL_BYTES = 64 << 10 };

/* The first four are in the order of the public quoin_pool. */
typedef enum quoin_heap_pool {
    QUOIN_HEAP_SMALL,
    QUOIN_HEAP_LARGE,
    QUOIN_HEAP_PERSISTENT,
    QUOIN_HEAP_DEDICATED, /* a page for each slice, never reused */
    QUOIN_HEAP_POOL_COUNT
} quoin_heap_pool;

typedef struct quoin_heap_page {
    struct quoin_heap_page *previous, *next;
    void *memory; /* the caller's */
    quoin_slice *first;
    uint64_t size, live_bytes;
    uint64_t round; /* the last round of relocation that considered or made it */
    quoin_heap_pool pool;
    bool closed;        /* its spare slices are in no bin, so it takes nothing new */
    bool swapped;       /* host memory, for slices that relocation has swapped out */
    uint8_t idle_ticks; /* the caller's; cleared whenever a slice is taken */
} quoin_heap_page;

typedef struct quoin_heap_usage {
    uint64_t live_count, live_bytes; /* as requested */
    uint64_t padding_bytes, reserved_bytes, peak_reserved_bytes, page_count, moved_bytes;
} quoin_heap_usage;

enum { QUOIN_HEAP_HISTORY = 4096 };

typedef struct quoin_heap {
    uint64_t budget, max_page_bytes;
    bool (*retired)(const quoin_heap_use *use);

    quoin_heap_usage total, pools[QUOIN_HEAP_POOL_COUNT];
    uint64_t claimed_bytes; /* of pages that the driver is allocating or freeing */
    uint64_t swapped_bytes;
    uint64_t round;
    quoin_heap_page *pages;
    quoin_slice *oldest_retiring, *newest_retiring;
    quoin_bins spare[QUOIN_HEAP_DEDICATED];

    quoin_slice *unused_nodes; /* structs that describe no slice, linked through next */
    struct quoin_heap_chunk *chunks;

    /* See growth.c. */
    uint64_t peak_demand_bytes;
    uint32_t trim_count;
    uint32_t history[QUOIN_HEAP_HISTORY];
} quoin_heap;

typedef struct quoin_heap_request {
    uint64_t size; /* 1 to max_page_bytes */
    quoin_heap_pool pool;
    /* The owner's timeline. Its work runs in order, so inheriting uses on it causes no wait. With
     * NULL, any pending use counts as a wait. */
    const void *timeline;
    void *owner;
} quoin_heap_request;

/* Zero the heap before quoin_heap_init, and remove its pages before quoin_heap_destroy. */
void quoin_heap_init(quoin_heap *heap, uint64_t budget, uint64_t max_page_bytes,
                     bool (*retired)(const quoin_heap_use *use));
void quoin_heap_destroy(quoin_heap *heap);

/* ---- Slices ---- */

/* Call before each alloc or carve, so that those need no host memory. False if there is none. */
bool quoin_heap_prepare(quoin_heap *heap);

/* Allocates a slice, or returns NULL if no page has space. The owner must order its work after the
 * slice's uses. Takes constant time, except for one full search before it fails. */
quoin_slice *quoin_heap_alloc(quoin_heap *heap, const quoin_heap_request *request);

/* Allocates a slice that has no pending uses. The search is bounded, so it may miss one. */
quoin_slice *quoin_heap_alloc_idle(quoin_heap *heap, quoin_heap_pool pool, uint64_t size,
                                   void *owner);

/* Allocates the start of a spare slice, which must be large enough. With a NULL owner the result is
 * the destination of a move, and is left out of the usage figures. */
quoin_slice *quoin_heap_carve(quoin_heap *heap, quoin_slice *spare, uint64_t size, void *owner);

/* Releases a live slice. The uses are the work that may still touch it; NULL means none. Takes
 * constant time, and cannot fail. */
void quoin_heap_release(quoin_heap *heap, quoin_slice *slice, const quoin_heap_uses *uses);

/* Clears the owner, and removes the slice from the usage figures. It stays live, and in place. */
void quoin_heap_disown(quoin_heap *heap, quoin_slice *slice);

/* Makes from's owner the owner of to, and frees from. */
void quoin_heap_move(quoin_heap *heap, quoin_slice *from, quoin_slice *to);

/* Frees every retiring slice whose uses have retired. */
void quoin_heap_sweep(quoin_heap *heap);

/* ---- Pages ---- */

/* All that counts against the budget: reserved, claimed and swapped bytes. */
uint64_t quoin_heap_taken_bytes(const quoin_heap *heap);

/* What the budget has left. */
uint64_t quoin_heap_budget_left(const quoin_heap *heap);

/* Call after each allocation. It records the history from which quoin_heap_page_size and
 * quoin_heap_growth_limit recognise a loop. */
void quoin_heap_record_allocation(quoin_heap *heap, const quoin_heap_request *request);

/* Forgets past demand, once the memory that served it has gone back to the device. */
void quoin_heap_forget_demand(quoin_heap *heap);

/* The size of the page to add for a request. It exceeds what the budget has left only if the
 * request itself does. */
uint64_t quoin_heap_page_size(const quoin_heap *heap, const quoin_heap_request *request);

/* Before a page of this size is added for the request, the reserved bytes that the heap should
 * first shrink to; UINT64_MAX if it need not shrink. */
uint64_t quoin_heap_growth_limit(quoin_heap *heap, const quoin_heap_request *request,
                                 uint64_t page_bytes);

/* Returns NULL if the host is out of memory. The page is one free slice. */
quoin_heap_page *quoin_heap_add_page(quoin_heap *heap, quoin_heap_pool pool, uint64_t size,
                                     bool swapped, void *memory);

/* Whether the page is one free slice, which no work uses. */
static inline bool quoin_heap_page_unused(const quoin_heap_page *page) {
    return page->first->state == QUOIN_SLICE_FREE && !page->first->next;
}

/* The page has no live slice, and the work on it has ended. */
void quoin_heap_remove_page(quoin_heap *heap, quoin_heap_page *page);

/* Nothing is allocated from a closed page. Dedicated pages and host pages are always closed. */
void quoin_heap_close_page(quoin_heap *heap, quoin_heap_page *page);
void quoin_heap_open_page(quoin_heap *heap, quoin_heap_page *page);

/* NULL, or the part of the invariant that does not hold. Visits everything. */
const char *quoin_heap_verify(const quoin_heap *heap);

#endif
