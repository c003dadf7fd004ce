/* relocation.h: moving the live slices out of one page. Plan, copy, then commit or abandon.
 *
 * Invariant: until it commits, a plan only holds destinations; every owner still has its slice.
 * Destinations have no pending uses and never lie in the page being emptied.
 *
 * Threading: that of the heap. Others may use the heap between a plan's calls, but must not release
 * a slice that the plan moves, or remove its page.
 */
#ifndef QUOIN_MEMORY_RELOCATION_H
#define QUOIN_MEMORY_RELOCATION_H

#include "memory/heap.h"

typedef struct quoin_relocation_move {
    quoin_slice *from, *to; /* to is NULL until the move has a destination */
} quoin_relocation_move;

typedef struct quoin_relocation {
    quoin_heap_page *page;
    quoin_relocation_move *moves; /* by address */
    size_t count;
    uint64_t unplaced_bytes; /* of the moves that have no destination yet */
} quoin_relocation;

/* Starts a round, in which each page that exists now can be chosen once. */
void quoin_relocation_begin_round(quoin_heap *heap);

/* The emptiest page that has live slices and whose spare fraction is above min_waste (0 to 1); or
 * NULL. Pages that were swapped to the host come first. */
quoin_heap_page *quoin_relocation_choose(quoin_heap *heap, double min_waste);

/* Closes the page, and finds destinations for its live slices in its pool's other pages, as far as
 * they fit. This and the next return false if the host is out of memory, and the plan must then be
 * abandoned. */
bool quoin_relocation_create(quoin_heap *heap, quoin_heap_page *page, quoin_relocation *plan);

/* Places the rest in an unused page of at least unplaced_bytes. */
bool quoin_relocation_place(quoin_heap *heap, quoin_relocation *plan, quoin_heap_page *page);

/* Each ends the plan. Before a commit, the caller points each owner at its destination and waits
 * for all work on the sources. The page stays closed after it, for the caller to remove. */
void quoin_relocation_commit(quoin_heap *heap, quoin_relocation *plan);
void quoin_relocation_abandon(quoin_heap *heap, quoin_relocation *plan);

#endif
