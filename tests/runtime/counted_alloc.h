/* counted_alloc.h: stands in for base/alloc.c, to count the library's allocations and to fail them.
 * One file of a test includes it. */
#ifndef QUOIN_TESTS_RUNTIME_COUNTED_ALLOC_H
#define QUOIN_TESTS_RUNTIME_COUNTED_ALLOC_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>

#include "base/alloc.h"

static atomic_long live_blocks, allocations, failing_allocation, refusals;
static atomic_bool fails_later_ones;
static _Thread_local long own_allocations;

static bool granted(void) {
    long nth = atomic_fetch_add(&allocations, 1) + 1, failing = failing_allocation;
    bool refused = failing && (nth == failing || (fails_later_ones && nth > failing));
    own_allocations++;
    refusals += refused;
    return !refused;
}

void *quoin_realloc(void *block, size_t size) {
    void *moved = granted() ? realloc(block, size ? size : 1) : NULL;
    live_blocks += moved && !block;
    return moved;
}

void *quoin_alloc(size_t size) {
    return quoin_realloc(NULL, size);
}

void *quoin_alloc_zeroed(size_t count, size_t size) {
    void *block = granted() ? calloc(count ? count : 1, size ? size : 1) : NULL;
    live_blocks += block != NULL;
    return block;
}

void quoin_free(void *block) {
    live_blocks -= block != NULL;
    free(block);
}

#endif
