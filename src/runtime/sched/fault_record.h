/* fault_record.h: turns what a completed launch left in its fault record into an error. Private to
 * the scheduler.
 *
 * Invariant: nothing in a record is trusted, since an unchecked kernel can write anywhere.
 */
#ifndef QUOIN_RUNTIME_SCHED_FAULT_RECORD_H
#define QUOIN_RUNTIME_SCHED_FAULT_RECORD_H

#include "runtime/sched/state.h"

/* The bad access or the failed assertion, for a record whose site is one of the manifest's. */
QUOIN_MUST_USE quoin_error *quoin_fault_describe_site(const quoin_dispatch *dispatch,
                                                      const quoin_entry *entry,
                                                      const quoin_abi_fault *fault);

/* The launch's fault, or NULL. Leaves the record zeroed. */
QUOIN_LOCKED QUOIN_MUST_USE quoin_error *quoin_fault_record_take(const quoin_dispatch *dispatch,
                                                                 const quoin_entry *entry);

#endif
