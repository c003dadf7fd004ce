/* verify.h: checks the invariants of a whole device, for tests. */
#ifndef QUOIN_RUNTIME_VERIFY_H
#define QUOIN_RUNTIME_VERIFY_H

#include "runtime/core/device.h"

/* NULL, or a description of an invariant that does not hold. Other threads may be using the device.
 * It takes time in proportion to the pending commands and the slices.
 *
 * It sees the present state only. So it cannot tell whether a copy by the host waited as it should,
 * or whether reused memory waits for its previous owner. The model test's reads check those. */
QUOIN_UNLOCKED const char *quoin_device_verify(quoin_device *device);

#endif
