#include "runtime/sched/idle.h"

#include "runtime/sched/backend_wait.h"
#include "runtime/sched/issue.h"
#include "runtime/sched/slices.h"

QUOIN_LOCKED static bool may_be_running(const quoin_queue *queue) {
    const quoin_queue_batches *batches = &queue->batches;
    return batches->completed < batches->issued ||
           (batches->oldest && quoin_slices_have_started(batches->oldest));
}

QUOIN_WAITS static bool all_issued_wait(quoin_device *device, uint64_t deadline_ns) {
    for (quoin_queue *queue = device->scheduler->queues.all; queue; queue = queue->next)
        if (may_be_running(queue) &&
            !quoin_backend_wait(queue, queue->issue.backend_serial, deadline_ns))
            return false;
    return true;
}

/* The first wait holds nothing back, so other streams go on beside a long kernel. The second is for
 * what they have issued meanwhile. */
bool quoin_idle_begin_wait(quoin_device *device, uint64_t deadline_ns) {
    if (!all_issued_wait(device, deadline_ns))
        return false;
    device->scheduler->idle_holds++;
    if (all_issued_wait(device, deadline_ns))
        return true;
    quoin_idle_end(device);
    return false;
}

void quoin_idle_end(quoin_device *device) {
    quoin_scheduler *scheduler = device->scheduler;
    QUOIN_ASSERT(scheduler->idle_holds);
    if (--scheduler->idle_holds)
        return;
    for (quoin_queue *queue = scheduler->queues.first_busy; queue; queue = queue->next_busy)
        quoin_issue_batches(queue);
    quoin_device_announce_change(device);
    if (scheduler->queues.first_busy)
        quoin_task_notify_service(device);
}
