/* fault_record.h: reads and claims a command's fault record. Private to the scheduler.
 *
 * Invariant: nothing in a record is trusted, since an unchecked kernel can write anywhere.
 */
#ifndef QUOIN_RUNTIME_SCHED_FAULT_RECORD_H
#define QUOIN_RUNTIME_SCHED_FAULT_RECORD_H

#include "runtime/sched/state.h"

/* 0 while nobody has claimed the record. The command may be running. */
static inline uint32_t quoin_fault_record_site(const quoin_abi_fault *record) {
    return atomic_load((const _Atomic uint32_t *)&record->site);
}

/* False if it has been claimed already. Only the CPU may be running the command meanwhile. */
static inline bool quoin_fault_record_claim(quoin_abi_fault *record, uint32_t site) {
    uint32_t unclaimed = 0;
    return atomic_compare_exchange_strong((_Atomic uint32_t *)&record->site, &unclaimed, site);
}

/* The fault in the command's record, which has been claimed, but not with QUOIN_ABI_SITE_EMPTY. */
QUOIN_MUST_USE quoin_error *quoin_fault_record_describe(const quoin_entry *entry);

#endif
