/* trace.h: events in the JSON trace format that Perfetto opens.
 *
 * Invariant: an event is in the file once its writer has unlocked. Names are escaped, so any label
 * is safe.
 *
 * Threading: any thread, with or without the device lock. On a device that is not traced, nothing
 * is written.
 */
#ifndef QUOIN_RUNTIME_CORE_TRACE_H
#define QUOIN_RUNTIME_CORE_TRACE_H

#include "runtime/core/device.h"
#include "runtime/core/trace_file.h"

/* Sets device->trace if there is a path. Devices that name one file share it. */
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
void quoin_trace_unlock(const quoin_device *device);

/* Writes the fields that every event has. The caller adds its own, and the closing brace. */
quoin_trace_file *quoin_trace_begin_event(const quoin_device *device, char phase, uint64_t track,
                                          const char *category, const char *name, uint64_t at_ns);

/* A JSON string. A byte that is not valid UTF-8 is read as Latin-1. */
void quoin_trace_put_string(quoin_trace_file *out, const char *string);

/* A comma, then a field in microseconds, with a decimal point whatever the locale. */
void quoin_trace_put_time(quoin_trace_file *out, const char *key, uint64_t ns);

#endif
