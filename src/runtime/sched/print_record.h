/* print_record.h: formats what a completed launch passed to printf.
 *
 * Invariant: nothing in a record is trusted, since an unchecked kernel can write anywhere.
 *
 * Threading: once the launch is enqueued, only the thread that retires it touches the record.
 */
#ifndef QUOIN_RUNTIME_SCHED_PRINT_RECORD_H
#define QUOIN_RUNTIME_SCHED_PRINT_RECORD_H

#include "runtime/core/device.h"

/* A print record: its header, and the 1 MiB that OpenCL requires. */
enum { QUOIN_PRINT_BYTES = sizeof(quoin_abi_print) + (1 << 20) };

void quoin_print_record_start(quoin_region record);

/* Empties the launch's record, if it has one. */
void quoin_print_record_discard(const quoin_dispatch *dispatch);

/* Passes the launch's output, if it has any, to the print callback. */
QUOIN_UNLOCKED void quoin_print_record_deliver(quoin_device *device, const quoin_dispatch *dispatch,
                                               const char *kernel);

#endif
