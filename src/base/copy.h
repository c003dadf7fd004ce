/* copy.h: a memcpy for parts of a block that is too large for the processor's cache. */
#ifndef QUOIN_BASE_COPY_H
#define QUOIN_BASE_COPY_H

#include "base/base.h"

/* Spares the memory bus a read of the destination, where the processor can. The C library does the
 * same, but only when it is given the whole block at once. */
void quoin_copy_past_cache(void *to, const void *from, size_t size);

#endif
