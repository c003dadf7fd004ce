/* verify.h: checks the invariants of the heap and of the storage in it, for tests. */
#ifndef QUOIN_RUNTIME_RESOURCE_VERIFY_H
#define QUOIN_RUNTIME_RESOURCE_VERIFY_H

#include "runtime/core/device.h"

/* NULL, or a description of an invariant that does not hold. Visits every slice. */
QUOIN_LOCKED const char *quoin_memory_verify(quoin_device *device);

#endif
