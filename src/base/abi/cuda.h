/* cuda.h: the entry point of emitted CUDA C++.
 *
 * Its one parameter is the argument block, by value. Local arguments lie in the dynamic shared
 * memory, after the manifest's scratch_bytes. An indirect variant takes any one-dimensional grid,
 * checks the counts, and loops over the groups.
 */
#ifndef QUOIN_BASE_ABI_CUDA_H
#define QUOIN_BASE_ABI_CUDA_H

#include "base/abi.h"

/* From this target version on, the entry point first waits for the kernel before it. So it may be
 * launched before that one has ended, by programmatic dependent launch. */
enum { QUOIN_ABI_CUDA_DEPENDENT_LAUNCH = 90 };

/* A kernel with QUOIN_MANIFEST_COARSENED may be given fewer blocks than groups along x. Each block
 * then runs this many groups. */
enum { QUOIN_ABI_CUDA_COARSENING = 4 };

#endif
