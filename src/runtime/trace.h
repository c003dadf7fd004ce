/* trace.h: events in the JSON trace format that Perfetto opens.
 *
 * Invariant: the file is whole once the last device that writes to it has closed. Names are
 * escaped, so any label is safe.
 *
 * Threading: any thread, with or without the device's lock. Every call does nothing on a device
 * that is not traced.
 */
#ifndef QUOIN_RUNTIME_TRACE_H
#define QUOIN_RUNTIME_TRACE_H

#include "runtime/device.h"

/* Something that the calling thread did from start_ns, by quoin_now_ns, until now. */
void quoin_trace_host(quoin_device *device, const char *category, const char *name,
                      uint64_t start_ns);

void quoin_trace_memory(quoin_device *device, size_t live_bytes, size_t reserved_bytes);

#endif
