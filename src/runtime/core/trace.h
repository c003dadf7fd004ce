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

#include "runtime/core/device.h"

/* Something that the calling thread did from start_ns, by quoin_now_ns, until now. */
void quoin_trace_host(quoin_device *device, const char *category, const char *name,
                      uint64_t start_ns);

void quoin_trace_memory(quoin_device *device, size_t live_bytes, size_t reserved_bytes);

/* Sets device->trace if there is a path. Devices with the same path share the file. */
QUOIN_MUST_USE quoin_error *quoin_trace_open(quoin_device *device, const char *path);
void quoin_trace_close(quoin_device *device);

/* Locked. Gives the queue a new track, under its label. */
void quoin_trace_queue(quoin_queue *queue);

/* Locked. A batch that is retiring, with its commands and its waits. */
void quoin_trace_batch(quoin_queue *queue, const struct quoin_work *work, uint64_t start_ns,
                       uint64_t end_ns);

#endif
