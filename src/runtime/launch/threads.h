/* threads.h: shares compiling among threads that last for one call. */
#ifndef QUOIN_RUNTIME_LAUNCH_THREADS_H
#define QUOIN_RUNTIME_LAUNCH_THREADS_H

#include "runtime/core/device.h"

/* Calls run once for each index under count, on up to thread_count threads, of which the caller is
 * one. Returns when all have ended. */
QUOIN_UNLOCKED void quoin_run_on_threads(quoin_device *device, size_t thread_count, size_t count,
                                         void (*run)(void *context, size_t index), void *context);

#endif
