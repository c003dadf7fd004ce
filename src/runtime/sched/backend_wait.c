#include "runtime/sched/backend_wait.h"

#include "runtime/core/trace.h"

bool quoin_backend_wait(quoin_queue *queue, uint64_t backend_serial, uint64_t deadline_ns) {
    quoin_device *device = queue->device;
    uint64_t start_ns = device->trace && deadline_ns ? quoin_now_ns() : 0;
    quoin_device_unlock(device);
    bool completed;
    uint64_t round_ns;
    int urgent_rounds = deadline_ns ? 2 : 0; /* the first round may be over as it begins */
    do {
        round_ns = quoin_wait_round(device, deadline_ns);
        completed = device->ops->wait(queue->native, backend_serial, round_ns, urgent_rounds > 0);
        urgent_rounds -= urgent_rounds > 0;
    } while (!completed && quoin_wait_goes_on(device, round_ns, deadline_ns));
    quoin_device_lock(device);
    if (start_ns)
        quoin_trace_host(device, "wait", queue->label, start_ns);
    return completed;
}
