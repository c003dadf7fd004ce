#include "runtime/sched/scheduler.h"

#include "base/alloc.h"
#include "runtime/sched/batch.h"
#include "runtime/sched/control.h"
#include "runtime/sched/pace.h"

quoin_error *quoin_scheduler_open(quoin_device *device) {
    device->scheduler = quoin_alloc_zeroed(1, sizeof *device->scheduler);
    if (!device->scheduler)
        return quoin_error_no_memory();
    quoin_condition_init(&device->scheduler->wake);
    return quoin_pace_open(device);
}

void quoin_scheduler_close(quoin_device *device) {
    if (!device->scheduler)
        return;
    quoin_queues_close(device);
    quoin_batches_close(device);
    quoin_staging_close(device);
    quoin_control_close(device);
    quoin_pace_close(device);
    pthread_cond_destroy(&device->scheduler->wake);
    quoin_free(device->scheduler);
}

void quoin_scheduler_trim_wait(quoin_device *device) {
    quoin_batches_trim_wait(device, QUOIN_NEVER);
}

void quoin_scheduler_count(quoin_device *device, quoin_stats *stats) {
    stats->launches = device->scheduler->launch_count;
    stats->batches = device->scheduler->batch_count + device->scheduler->extra_slices;
}
