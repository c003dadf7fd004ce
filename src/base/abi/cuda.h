/* cuda.h: the entry point of emitted CUDA C++.
 *
 * Its one parameter is the argument block, by value. Local arguments lie in the dynamic shared
 * memory, after the manifest's scratch_bytes. An indirect variant takes any one-dimensional grid,
 * checks the counts, and loops over the groups. If the header has no address of counts, it
 * takes the grid of a direct launch instead. Given a control block, it looks for a cancellation
 * before each group, whatever the flags. QUOIN_ABI_TEST_EPOCH and QUOIN_ABI_TEST_GUARD need a
 * control block, and without one a loop hears of no other work-item's fault. A loop that is
 * cancelled stores that in the fault record without an exchange, if it saw no claim just before.
 */
#ifndef QUOIN_BASE_ABI_CUDA_H
#define QUOIN_BASE_ABI_CUDA_H

#include "base/abi.h"

/* From this target version on, the entry point first waits for the kernel before it. So it may be
 * launched before that one has ended, by programmatic dependent launch. */
enum { QUOIN_ABI_CUDA_DEPENDENT_LAUNCH = 90 };

/* For a kernel with QUOIN_MANIFEST_COARSENED, the back end may set QUOIN_ABI_COARSEN. Each block
 * then runs this many groups along x, and first_group[0] counts blocks. Groups past the end of a
 * row do nothing. */
enum { QUOIN_ABI_CUDA_COARSENING = 4 };

/* Each of the manifest's maps is a CUtensorMap in the argument block, which is then aligned as they
 * are. It has four dimensions: the columns, rows, inner and outer of its parameter's
 * quoin_abi_matrices. Its box is this many bytes by box_rows rows of one layer, with the swizzle
 * of that width, and zeros beyond the tensor. */
enum {
    QUOIN_ABI_CUDA_MAP_BYTES = 128,
    QUOIN_ABI_CUDA_MAP_ALIGNMENT = 64,
    QUOIN_ABI_CUDA_BOX_BYTES = 128,
    QUOIN_ABI_CUDA_MAX_BOX_ROWS = 256
};

/* This macro follows the first argument of __launch_bounds__. It is empty unless the back end
 * defines it. A kernel that is coarsened, or has products or prefetches, chooses its own bounds. */
#define QUOIN_ABI_CUDA_MORE_BOUNDS "Q_MORE_BOUNDS"

#endif
