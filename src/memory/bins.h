/* bins.h: slices, and an index that finds one of a given size in constant time.
 *
 * Sizes fall into 16 bins for each power of two (TLSF, the two-level segregated fit of Masmano et
 * al.). Each bin is a list, and two levels of bitmaps find the next bin that is not empty.
 *
 * Invariant: a slice in the index is spare, and is in the bin of its size. A bin's bit is set
 * exactly when the bin has a slice, and a level's exactly when one of its bins has.
 *
 * Threading: one caller at a time.
 */
#ifndef QUOIN_MEMORY_BINS_H
#define QUOIN_MEMORY_BINS_H

#include "base/base.h"

enum { QUOIN_SLICE_ALIGNMENT = 256, QUOIN_HEAP_MAX_USES = 3 };

/* The work on one timeline (a queue) up to a serial. Timelines are opaque to the heap. */
typedef struct quoin_heap_use {
    void *timeline;
    uint64_t serial;
} quoin_heap_use;

/* At most one for each timeline. */
typedef struct quoin_heap_uses {
    uint32_t count;
    quoin_heap_use items[QUOIN_HEAP_MAX_USES];
} quoin_heap_uses;

typedef enum quoin_slice_state {
    QUOIN_SLICE_FREE,
    QUOIN_SLICE_RETIRING,
    QUOIN_SLICE_LIVE
} quoin_slice_state;

typedef struct quoin_slice {
    struct quoin_heap_page *page;
    uint64_t offset, size;               /* multiples of QUOIN_SLICE_ALIGNMENT */
    struct quoin_slice *previous, *next; /* by address */
    union {
        struct {
            struct quoin_slice *bin_previous, *bin_next;
        };
        struct { /* live */
            void *owner;
            uint64_t requested_bytes;
        };
    };
    quoin_slice_state state;
    quoin_heap_uses uses;
    /* Of a retiring slice: the range of the page that its uses may touch, and its links in the list
     * of retiring slices. */
    uint64_t busy_begin, busy_end;
    struct quoin_slice *older, *newer;
} quoin_slice;

enum { QUOIN_BIN_LEVELS = 56, QUOIN_BINS_PER_LEVEL = 16 };

/* A zeroed index is empty. */
typedef struct quoin_bins {
    uint64_t levels;
    uint16_t occupied[QUOIN_BIN_LEVELS];
    quoin_slice *heads[QUOIN_BIN_LEVELS * QUOIN_BINS_PER_LEVEL];
} quoin_bins;

/* The bin of a slice of this size. */
unsigned quoin_bin_of(uint64_t size);

/* A slice keeps its size while it is in the index. */
void quoin_bins_insert(quoin_bins *bins, quoin_slice *slice);
void quoin_bins_remove(quoin_bins *bins, quoin_slice *slice);

/* A slice that fits, from the lowest bin that has one; or NULL. It is the best fit among the first
 * few of that bin. A thorough search looks at every slice in the bin of the size itself. */
quoin_slice *quoin_bins_find(const quoin_bins *bins, uint64_t size, bool thorough);

/* The slice after this one, bin by bin upwards; or NULL. */
quoin_slice *quoin_bins_next(const quoin_bins *bins, const quoin_slice *slice);

#endif
