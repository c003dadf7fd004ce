#include "runtime/sched/timeout.h"

quoin_error *quoin_timeout_error(quoin_device *device, quoin_queue *queue, uint64_t limit_ns) {
    (void)device;
    (void)queue;
    return quoin_error_create(QUOIN_TIMED_OUT, "the work is not done after %llu ns",
                              (unsigned long long)limit_ns);
}
