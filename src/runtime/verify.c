#include "runtime/verify.h"

#include "runtime/resource/verify.h"
#include "runtime/sched/verify.h"

const char *quoin_device_verify(quoin_device *device) {
    quoin_device_lock(device);
    const char *flaw = device->log.backlog ? "a log message was left undelivered" : NULL;
    if (!flaw)
        flaw = quoin_scheduler_verify(device);
    if (!flaw)
        flaw = quoin_memory_verify(device);
    quoin_device_unlock(device);
    return flaw;
}
