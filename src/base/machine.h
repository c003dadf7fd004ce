/* machine.h: how much of the machine this process may use, within its container's limits.
 *
 * Threading: any thread. Each call asks the system again.
 */
#ifndef QUOIN_BASE_MACHINE_H
#define QUOIN_BASE_MACHINE_H

#include "base/base.h"

/* At least 1. */
uint32_t quoin_machine_processors(void);

uint64_t quoin_machine_memory_bytes(void);

#endif
