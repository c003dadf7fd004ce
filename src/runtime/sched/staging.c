#include "runtime/sched/staging.h"

#include <string.h>

#include "base/alloc.h"
#include "runtime/sched/queue.h"

enum { RECORD_STAGE_BYTES = 64 << 10 };
static const uint64_t spare_life_ns = 2000000000;

static quoin_error *stage_create(quoin_device *device, size_t size, quoin_stage **out) {
    quoin_stage *stage = quoin_alloc_zeroed(1, sizeof *stage);
    if (!stage)
        return quoin_error_no_memory();
    quoin_error *error =
        device->ops->page_alloc(device->native, QUOIN_PAGE_HOST, size, &stage->page);
    if (error) {
        quoin_free(stage);
        return quoin_error_wrap(error, "allocating %zu KiB of staging memory", size >> 10);
    }
    *out = stage;
    return NULL;
}

static void stages_destroy(quoin_device *device, quoin_stage *stage) {
    while (stage) {
        quoin_stage *next = stage->next;
        device->ops->page_free(device->native, &stage->page);
        quoin_free(stage);
        stage = next;
    }
}

void quoin_staging_admit(quoin_queue *queue) {
    while (queue->stage_count > QUOIN_QUEUE_STAGES && !quoin_queue_idle(queue))
        quoin_queue_await(queue, queue->retired + 1, QUOIN_NEVER);
}

quoin_error *quoin_staging_take(quoin_queue *queue, size_t size, quoin_piece *piece) {
    quoin_device *device = queue->device;
    quoin_stage *stage = queue->stage;
    if (!stage || size > QUOIN_STAGE_BYTES - stage->used) {
        stage = device->spare_stages;
        if (stage) {
            device->spare_stages = stage->next;
        } else {
            quoin_error *error = stage_create(device, QUOIN_STAGE_BYTES, &stage);
            if (error)
                return error;
        }
        device->stages_expire_ns = 0;
        stage->used = 0;
        stage->queue = queue;
        queue->stage = stage;
        queue->stage_count++;
    }
    *piece = (quoin_piece){quoin_stage_hold(stage), {&stage->page, stage->used, size}};
    stage->used += quoin_align_up(size, QUOIN_PAGE_ALIGNMENT);
    return NULL;
}

void quoin_stage_drop(quoin_stage *stage) {
    if (!stage || --stage->holders)
        return;
    quoin_queue *queue = stage->queue;
    if (queue->stage == stage)
        queue->stage = NULL;
    queue->stage_count--;
    stage->next = queue->device->spare_stages;
    queue->device->spare_stages = stage;
    quoin_service_stir(queue->device);
}

quoin_error *quoin_staging_records(quoin_device *device, size_t size, quoin_region *region) {
    quoin_stage *stage = device->record_stages;
    size = quoin_align_up(size, QUOIN_PAGE_ALIGNMENT);
    if (!stage || size > stage->page.size - stage->used) {
        quoin_error *error = stage_create(device, QUOIN_MAX(size, RECORD_STAGE_BYTES), &stage);
        if (error)
            return error;
        stage->next = device->record_stages;
        device->record_stages = stage;
    }
    *region = (quoin_region){&stage->page, stage->used, size};
    stage->used += size;
    memset(quoin_region_host(*region), 0, size);
    return NULL;
}

uint64_t quoin_staging_tend(quoin_device *device, uint64_t now_ns) {
    quoin_stage *kept = device->spare_stages;
    if (!kept || !kept->next)
        return QUOIN_NEVER;
    if (!device->stages_expire_ns)
        device->stages_expire_ns = now_ns + spare_life_ns;
    if (now_ns < device->stages_expire_ns)
        return device->stages_expire_ns;

    quoin_stage *expired = kept->next;
    kept->next = NULL;
    quoin_device_unlock(device);
    stages_destroy(device, expired);
    quoin_device_lock(device);
    return QUOIN_NEVER;
}

void quoin_staging_close(quoin_device *device) {
    stages_destroy(device, device->spare_stages);
    stages_destroy(device, device->record_stages);
}
