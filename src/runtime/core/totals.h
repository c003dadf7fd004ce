/* totals.h: QUOIN_PROFILE's table of calls and device time by name. See docs/profiling.md.
 *
 * Invariant: a device's table is printed once, when it closes or the process exits, and never by a
 * child of the process that opened it.
 *
 * Threading: any thread, with or without the device lock.
 */
#ifndef QUOIN_RUNTIME_CORE_TOTALS_H
#define QUOIN_RUNTIME_CORE_TOTALS_H

#include "runtime/core/device.h"

/* Sets device->totals if the environment asks for them. */
QUOIN_MUST_USE quoin_error *quoin_totals_open(quoin_device *device);
QUOIN_UNLOCKED void quoin_totals_close(quoin_device *device);

/* For a device that has totals. The name, which is copied, is a kernel's or a kind of transfer. */
void quoin_totals_add(quoin_device *device, bool is_kernel, const char *name, uint64_t calls,
                      uint64_t device_ns);

#endif
