/* turns.h: threads that wait for one thing, in the order of their arrival. The first has its turn.
 *
 * Threading: under the device lock. A waiter is on its thread's stack.
 */
#ifndef QUOIN_RUNTIME_RESOURCE_TURNS_H
#define QUOIN_RUNTIME_RESOURCE_TURNS_H

#include "runtime/core/device.h"

typedef struct quoin_waiter {
    struct quoin_waiter *next;
} quoin_waiter;

QUOIN_LOCKED void quoin_turns_join(quoin_waiter **first, quoin_waiter *self);

/* Wakes those that remain, as a change of the device. */
QUOIN_LOCKED void quoin_turns_leave(quoin_device *device, quoin_waiter **first, quoin_waiter *self);

#endif
