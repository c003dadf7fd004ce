/* metal.h: the entry point of emitted MSL.
 *
 * Buffers are bound at the slots below. Local arguments lie in threadgroup slot 0.
 */
#ifndef QUOIN_BASE_ABI_METAL_H
#define QUOIN_BASE_ABI_METAL_H

#include "base/abi.h"

enum {
    QUOIN_ABI_SLOT_ARGUMENTS,
    QUOIN_ABI_SLOT_FAULT,
    QUOIN_ABI_SLOT_PRINT,
    QUOIN_ABI_SLOT_BUFFERS /* plus the parameter's binding */
};

#endif
