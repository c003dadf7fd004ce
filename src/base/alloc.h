/* alloc.h: every host allocation of the library.
 *
 * alloc.c defines these four functions and nothing else, so a test that links its own versions
 * can count allocations and fail any one of them.
 *
 * Threading: any thread.
 */
#ifndef QUOIN_BASE_ALLOC_H
#define QUOIN_BASE_ALLOC_H

#include <stddef.h>

/* Each returns NULL only if the host is out of memory; a size of zero gives a valid block. */
void *quoin_alloc(size_t size); /* not cleared */
void *quoin_alloc_zeroed(size_t count, size_t size);
void *quoin_realloc(void *block, size_t size);
void quoin_free(void *block);

#endif
