/* key.h: the name of one variant of a kernel in the cache. See docs/cache.md. */
#ifndef QUOIN_RUNTIME_PROGRAM_KEY_H
#define QUOIN_RUNTIME_PROGRAM_KEY_H

#include "runtime/program/kernel.h"

quoin_digest quoin_kernel_key(const quoin_kernel *kernel, const quoin_variant *variant);

#endif
