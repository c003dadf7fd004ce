/* key.h: the name of one variant of a kernel in the cache. See docs/cache.md.
 *
 * Only what the kernel reaches counts, with one exception: a constant table of pointers holds
 * addresses, which change when another such table is added before it, or removed.
 */
#ifndef QUOIN_RUNTIME_PROGRAM_KEY_H
#define QUOIN_RUNTIME_PROGRAM_KEY_H

#include "runtime/program/kernel.h"

quoin_digest quoin_kernel_key(const quoin_kernel *kernel, const quoin_variant *variant);

#endif
