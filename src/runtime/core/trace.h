/* trace.h: events in the JSON trace format that Perfetto opens.
 *
 * Invariant: the file is complete once the last device that writes to it has closed. Names are
 * escaped, so any label is safe.
 *
 * Threading: any thread, with or without the device lock. On a device that is not traced, nothing
 * is written.
 */
#ifndef QUOIN_RUNTIME_CORE_TRACE_H
#define QUOIN_RUNTIME_CORE_TRACE_H

#include <stdio.h>

#include "runtime/core/device.h"

/* Sets device->trace if there is a path. Devices with the same path share the file. */
QUOIN_MUST_USE quoin_error *quoin_trace_open(quoin_device *device, const char *path);
QUOIN_UNLOCKED void quoin_trace_close(quoin_device *device);

/* Something that the calling thread did from start_ns, by quoin_now_ns, until now. */
void quoin_trace_host(quoin_device *device, const char *category, const char *name,
                      uint64_t start_ns);

void quoin_trace_memory(quoin_device *device, size_t live_bytes, size_t reserved_bytes);

/* A new row of the timeline. Never 0. */
uint64_t quoin_trace_add_track(quoin_device *device, const char *name);

/* ---- Writing other events ---- */

/* Locks the file for the calls below. False, with nothing locked, if there is no file. */
bool quoin_trace_lock(const quoin_device *device);
void quoin_trace_unlock(void);

/* Writes the fields that every event has. The caller adds its own, and the closing brace. */
FILE *quoin_trace_begin_event(const quoin_device *device, char phase, uint64_t track,
                              const char *category, const char *name, uint64_t at_ns);

/* A JSON string. A byte that is not valid UTF-8 is read as Latin-1. */
void quoin_trace_put_string(FILE *out, const char *string);

/* A comma, then a field in microseconds, with a decimal point whatever the locale. */
void quoin_trace_put_time(FILE *out, const char *key, uint64_t ns);

#endif
