/* thread_stream.h: each thread's own stream on a device, which ends with the thread or the device.
 */
#ifndef QUOIN_RUNTIME_STREAM_THREAD_STREAM_H
#define QUOIN_RUNTIME_STREAM_THREAD_STREAM_H

#include "runtime/core/device.h"

/* Sets device->thread_streams, and registers the device, so that a thread that ends can find it. */
QUOIN_UNLOCKED QUOIN_MUST_USE quoin_error *quoin_thread_streams_open(quoin_device *device);

/* Ends the device's thread streams. Accepts a device that has none set. */
QUOIN_UNLOCKED void quoin_thread_streams_close(quoin_device *device);

#endif
