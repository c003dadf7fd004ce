/* scratch.h: the memory in which a thread keeps a group's local and private arrays.
 *
 * A thread that runs a kernel has a slot. The slot keeps its block between kernels, until a trim
 * unmaps it or another slot takes it.
 *
 * Invariant: a large block is mapped only if the total stays within the limit. There are two
 * exceptions, so that every kernel runs: the only large block, and one more each time that a kernel
 * has waited for long. Small blocks are bounded by the number of slots.
 *
 * Threading: a slot belongs to one thread at a time. Any thread may trim or ask for the total.
 */
#ifndef QUOIN_BACKEND_CPU_SCRATCH_H
#define QUOIN_BACKEND_CPU_SCRATCH_H

#include <stdatomic.h>

#include "base/base.h"

enum { QUOIN_CPU_SMALL_SCRATCH_BYTES = 1 << 20 };

typedef struct quoin_cpu_scratch quoin_cpu_scratch;

/* NULL if the host is out of memory. */
quoin_cpu_scratch *quoin_cpu_scratch_create(uint32_t slot_count, size_t limit_bytes);

/* Accepts NULL. No block may be in use. */
void quoin_cpu_scratch_destroy(quoin_cpu_scratch *scratch);

/* For a thread that a kernel can do without. The block is aligned to QUOIN_ABI_LOCAL_ALIGNMENT.
 * NULL if there is no room for it, or the system refuses it. */
void *quoin_cpu_scratch_try_take(quoin_cpu_scratch *scratch, uint32_t slot, size_t size);

/* Waits for room. NULL if the system refuses the block, or *stop is set meanwhile. */
void *quoin_cpu_scratch_take(quoin_cpu_scratch *scratch, uint32_t slot, size_t size,
                             const _Atomic uint32_t *stop);

/* Ends the use of a block that was taken for this slot. */
void quoin_cpu_scratch_put(quoin_cpu_scratch *scratch, uint32_t slot, void *space);

/* Unmaps the idle blocks that have not been needed since the last trim, or all that are idle. */
void quoin_cpu_scratch_trim(quoin_cpu_scratch *scratch, bool all);

/* Mapped, whether in use or idle. */
size_t quoin_cpu_scratch_bytes(const quoin_cpu_scratch *scratch);

#endif
