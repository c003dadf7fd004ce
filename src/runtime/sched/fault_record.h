/* fault_record.h: turns what a completed launch left in its fault record into an error. Private to
 * the scheduler.
 *
 * Invariant: nothing in a record is trusted, since an unchecked kernel can write anywhere.
 */
#ifndef QUOIN_RUNTIME_SCHED_FAULT_RECORD_H
#define QUOIN_RUNTIME_SCHED_FAULT_RECORD_H

#include "runtime/sched/state.h"

/* The launch's fault, or NULL. Leaves the record zeroed. */
QUOIN_LOCKED QUOIN_MUST_USE quoin_error *quoin_fault_record_take(const quoin_dispatch *dispatch,
                                                                 const quoin_entry *entry);

#endif
