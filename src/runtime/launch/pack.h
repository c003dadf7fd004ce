/* pack.h: writes a planned launch as a command, with its argument block. */
#ifndef QUOIN_RUNTIME_LAUNCH_PACK_H
#define QUOIN_RUNTIME_LAUNCH_PACK_H

#include "runtime/launch/plan.h"
#include "runtime/sched/enqueue.h"

/* The bytes of the batch's arena that packing needs. */
size_t quoin_launch_arena_bytes(const quoin_launch_plan *plan);

/* Without a layout, that of a plain buffer of `length` elements. */
void quoin_launch_pack_layout(quoin_abi_layout *packed, const quoin_layout *layout,
                              uint64_t length);

/* An encode function. The context is the plan. */
QUOIN_LOCKED void quoin_launch_pack(const void *context, const quoin_slot *slot);

#endif
