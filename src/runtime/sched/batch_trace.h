/* batch_trace.h: writes batches to the trace. Private to the scheduler. */
#ifndef QUOIN_RUNTIME_SCHED_BATCH_TRACE_H
#define QUOIN_RUNTIME_SCHED_BATCH_TRACE_H

#include "runtime/sched/state.h"

/* A batch that is retiring, with its commands and its waits. The times are the device's. */
QUOIN_LOCKED void quoin_batch_trace(const quoin_queue *queue, const quoin_sched_batch *batch,
                                    uint64_t start_ns, uint64_t end_ns);

#endif
