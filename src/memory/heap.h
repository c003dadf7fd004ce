/* heap.h: carves device pages into slices, tracked in host memory. Calls no driver.
 *
 * Invariant: live, retiring and free slices tile each page exactly, and a free slice touches only
 * live ones. A released slice joins its spare neighbours at once, so that placement does not depend
 * on how far the device has got. It is retiring until the work that used it has retired, and any
 * busy part that is taken sooner hands that work on to its new owner. Reserved and claimed bytes
 * together never pass the budget. quoin_heap_verify checks all of this.
 *
 * Threading: one caller at a time.
 */
#ifndef QUOIN_MEMORY_HEAP_H
#define QUOIN_MEMORY_HEAP_H

#include "memory/bins.h"

/* Requests up to this size have pages of their own, so that they do not pin large ones. */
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
    bool parked;        /* host memory that holds slices between two device pages */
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
    uint64_t claimed_bytes; /* of pages that the driver is being asked for */
    uint64_t parked_bytes;
    uint64_t round;
    quoin_heap_page *pages;
    quoin_slice *oldest_retiring, *newest_retiring;
    quoin_bins spare[QUOIN_HEAP_DEDICATED];

    quoin_slice *spare_nodes;
    struct quoin_heap_chunk *chunks;

    /* See growth.c. */
    uint64_t peak_demand_bytes;
    uint32_t trim_count;
    uint32_t history[QUOIN_HEAP_HISTORY];
} quoin_heap;

typedef struct quoin_heap_request {
    uint64_t size; /* 1 to max_page_bytes */
    quoin_heap_pool pool;
    /* Pending uses on this timeline cost the owner nothing. NULL: prefer any retired slice. */
    const void *timeline;
    void *owner;
} quoin_heap_request;

/* The heap starts zeroed. Destroying it needs its pages removed. */
void quoin_heap_init(quoin_heap *heap, uint64_t budget, uint64_t max_page_bytes,
                     bool (*retired)(const quoin_heap_use *use));
void quoin_heap_destroy(quoin_heap *heap);

/* ---- Slices ---- */

/* Call before each take or carve, which then cannot run out of host memory. */
bool quoin_heap_prepare(quoin_heap *heap);

/* A live slice, whose uses the owner must be ordered after; or NULL if no page has room. Takes
 * constant time, but for one closer search before it gives up. */
quoin_slice *quoin_heap_take(quoin_heap *heap, const quoin_heap_request *request);

/* The same, of memory that no work uses. It may miss some. */
quoin_slice *quoin_heap_take_idle(quoin_heap *heap, quoin_heap_pool pool, uint64_t size,
                                  void *owner);

/* Makes a live slice of the start of a spare one that is large enough. Without an owner it is
 * the destination of a move, and counts as no live bytes. */
quoin_slice *quoin_heap_carve(quoin_heap *heap, quoin_slice *spare, uint64_t size, void *owner);

/* Ends a live slice, with the work that still uses it. Constant time; cannot fail. */
void quoin_heap_give(quoin_heap *heap, quoin_slice *slice, const quoin_heap_uses *uses);

/* The slice stays live, and in place, but no longer counts as live bytes. */
void quoin_heap_disown(quoin_heap *heap, quoin_slice *slice);

/* Hands a slice's owner to a destination, and frees the slice. */
void quoin_heap_move(quoin_heap *heap, quoin_slice *from, quoin_slice *to);

/* Frees every retiring slice whose uses have retired. */
void quoin_heap_sweep(quoin_heap *heap);

/* ---- Pages ---- */

/* What the budget has left. */
uint64_t quoin_heap_room(const quoin_heap *heap);

/* Call once a request has its slice. Lets the two calls below recognise a loop. */
void quoin_heap_note_placed(quoin_heap *heap, const quoin_heap_request *request);

/* Forgets past demand, once the memory that served it has gone back to the device. */
void quoin_heap_forget_demand(quoin_heap *heap);

/* The size of page that suits a request, with the heap as it is now. It passes the room only if
 * the request itself does. */
uint64_t quoin_heap_page_size(const quoin_heap *heap, const quoin_heap_request *request);

/* The reserved bytes that the heap should shrink to before it adds a page of this size for a
 * request that found no room; UINT64_MAX if it should just grow. */
uint64_t quoin_heap_growth_limit(quoin_heap *heap, const quoin_heap_request *request,
                                 uint64_t page_bytes);

/* Returns NULL if the host is out of memory. The page is one free slice. */
quoin_heap_page *quoin_heap_add_page(quoin_heap *heap, quoin_heap_pool pool, uint64_t size,
                                     bool parked, void *memory);

/* Whether the page is one free slice, which no work uses. */
static inline bool quoin_heap_page_unused(const quoin_heap_page *page) {
    return page->first->state == QUOIN_SLICE_FREE && !page->first->next;
}

/* The page has no live slice, and the work on it has ended. */
void quoin_heap_remove_page(quoin_heap *heap, quoin_heap_page *page);

/* Dedicated and parked pages stay closed. */
void quoin_heap_close_page(quoin_heap *heap, quoin_heap_page *page);
void quoin_heap_open_page(quoin_heap *heap, quoin_heap_page *page);

/* NULL, or the part of the invariant that does not hold. Visits everything. */
const char *quoin_heap_verify(const quoin_heap *heap);

#endif
