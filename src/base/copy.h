/* copy.h: a memcpy for parts of a block that is too large for the processor's cache. Any thread. */
#ifndef QUOIN_BASE_COPY_H
#define QUOIN_BASE_COPY_H

#include "base/base.h"

/* Uses non-temporal stores where the processor has them, so that the destination is not read into
 * the cache first. memcpy does the same, but only when it is given the whole block at once. */
void quoin_copy_nontemporal(void *to, const void *from, size_t size);

#endif
