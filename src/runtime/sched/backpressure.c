#include "runtime/sched/backpressure.h"

#include "runtime/sched/retire.h"
#include "runtime/sched/state.h"

QUOIN_WAITS static void oldest_batch_wait(quoin_queue *queue) {
    quoin_point_wait((quoin_point){queue, queue->batches.retired + 1}, QUOIN_NEVER);
}

void quoin_queue_admit_wait(quoin_queue *queue) {
    while (queue->batches.commands_in_flight >= queue->device->limits.in_flight_commands ||
           queue->batches.submitted - queue->batches.retired >= QUOIN_QUEUE_BATCHES)
        oldest_batch_wait(queue);
}

void quoin_staging_admit_wait(quoin_queue *queue) {
    while (queue->staging.block_count > QUOIN_QUEUE_STAGING_BLOCKS && !quoin_queue_is_idle(queue))
        oldest_batch_wait(queue);
}
