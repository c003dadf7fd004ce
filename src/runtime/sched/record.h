/* record.h: reads what a completed launch left in its fault and print records.
 *
 * Invariant: nothing in a record is trusted, since an unchecked kernel can write anywhere.
 *
 * Threading: only the thread that retires the launch's batch.
 */
#ifndef QUOIN_RUNTIME_RECORD_H
#define QUOIN_RUNTIME_RECORD_H

#include "runtime/sched/queue.h"

/* A print record, its header included. */
enum { QUOIN_PRINT_BYTES = 1 << 20 };

/* Locked. The launch's fault, or NULL. Leaves the record zeroed. */
QUOIN_MUST_USE quoin_error *quoin_record_take_fault(const quoin_dispatch *dispatch,
                                                    const quoin_entry *entry);

void quoin_record_start_print(quoin_region record);

/* Both accept a launch that has no print record. Printing is done without the lock. */
void quoin_record_discard_print(const quoin_dispatch *dispatch);
void quoin_record_print(quoin_device *device, const quoin_dispatch *dispatch, const char *kernel);

#endif
