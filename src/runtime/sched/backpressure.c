#include "runtime/sched/backpressure.h"

#include "runtime/sched/retire.h"
#include "runtime/sched/state.h"
#include "runtime/sched/timeout.h"

QUOIN_WAITS static quoin_error *oldest_batch_wait(quoin_queue *queue) {
    quoin_device *device = queue->device;
    quoin_point oldest = {queue, queue->batches.retired + 1};
    if (quoin_point_wait(oldest, quoin_wait_deadline(device)))
        return NULL;
    return quoin_error_wrap(quoin_timeout_error(device, queue, device->wait_limit_ns),
                            "waiting for room on '%s'", queue->label);
}

quoin_error *quoin_queue_admit_wait(quoin_queue *queue) {
    quoin_error *error = NULL;
    while (!error &&
           (queue->batches.commands_in_flight >= queue->device->limits.in_flight_commands ||
            queue->batches.submitted - queue->batches.retired >= QUOIN_QUEUE_BATCHES))
        error = oldest_batch_wait(queue);
    return error;
}

quoin_error *quoin_staging_admit_wait(quoin_queue *queue) {
    quoin_error *error = NULL;
    while (!error && queue->staging.block_count > QUOIN_QUEUE_STAGING_BLOCKS &&
           !quoin_queue_is_idle(queue))
        error = oldest_batch_wait(queue);
    return error;
}
