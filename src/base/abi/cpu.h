/* cpu.h: the entry point of emitted SIMD C. */
#ifndef QUOIN_BASE_ABI_CPU_H
#define QUOIN_BASE_ABI_CPU_H

#include "base/abi.h"

/* Runs groups [first, end), numbered with x fastest. For an indirect launch, the back end has put
 * the counts into the header's items and groups. The header's first_group is ignored.
 *
 * Once the site of the header's fault record is not 0, the call returns within a few milliseconds,
 * and leaves its work unfinished. The site must then stay nonzero until every call has returned. A
 * call without a record cannot be stopped.
 *
 * scratch belongs to the calling thread, and is aligned to QUOIN_ABI_LOCAL_ALIGNMENT. It holds the
 * manifest's scratch_bytes, a multiple of that alignment, and then the dynamic local memory. */
typedef void quoin_abi_cpu_entry(const void *arguments, uint64_t first, uint64_t end,
                                 void *scratch);

/* The name of a uint64_t beside the entry point: the emitter's estimate of the stack it needs. */
#define QUOIN_ABI_CPU_STACK "quoin_stack_bytes"

#endif
