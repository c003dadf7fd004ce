/* effort.h: how much of gcc's optimiser a kernel gets.
 *
 * Quoin has done most of the optimising before it emits C. Several of gcc's passes find little
 * more, and take a time that grows faster than a function's length. So the longer the longest
 * function is, the fewer of them run.
 *
 * Threading: any thread.
 */
#ifndef QUOIN_BACKEND_CPU_EFFORT_H
#define QUOIN_BACKEND_CPU_EFFORT_H

#include "base/abi.h"

enum { QUOIN_CPU_MAX_EFFORT_FLAGS = 24 };

/* Writes flags that only gcc takes, to follow -O2. Returns their count. */
size_t quoin_cpu_effort_flags(const char *source, quoin_isa isa,
                              const char *flags[QUOIN_CPU_MAX_EFFORT_FLAGS]);

#endif
