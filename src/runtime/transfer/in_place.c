#include "runtime/transfer/in_place.h"

#include <string.h>

#include "runtime/core/trace.h"
#include "runtime/sched/staging.h"
#include "runtime/transfer/parts.h"

typedef struct in_place {
    char *storage, *destination;
    const char *source;
} in_place;

/* The application's pointer may lead into an imported or pinned buffer, even this one. */
static void copy_run(const in_place *copy, quoin_run run) {
    if (copy->source)
        memmove(copy->storage + run.offset, copy->source + run.host_offset, run.size);
    else
        memmove(copy->destination + run.host_offset, copy->storage + run.offset, run.size);
}

static void copy_part(const in_place *copy, const quoin_runs *part) {
    if (!part->rank && part->left) { /* copying the iterator would cost more than a small run */
        copy_run(copy, (quoin_run){part->row_offset + part->column,
                                   part->row_host_offset + part->column, part->left});
        return;
    }
    quoin_runs rest = *part;
    for (quoin_run run; quoin_runs_next(&rest, SIZE_MAX, &run);)
        copy_run(copy, run);
}

static quoin_failure *copy_parts(quoin_parts *parts, void *context) {
    for (quoin_runs part; quoin_parts_next(parts, &part);)
        copy_part(context, &part);
    return NULL;
}

/* Whether a single run overlaps its own host bytes. Parts copied in parallel would then overwrite
 * each other's sources. */
static bool overlaps_itself(const in_place *copy, const quoin_runs *runs) {
    uintptr_t host = (uintptr_t)(copy->source ? copy->source : copy->destination);
    uintptr_t device = (uintptr_t)(copy->storage + runs->begin);
    return (host > device ? host - device : device - host) < runs->size;
}

QUOIN_WAITS static void copy_wait(const quoin_runs *runs, const void *source, void *destination) {
    const quoin_storage *storage = runs->storage;
    quoin_device *device = storage->tracker.device;
    quoin_device_unlock(device);
    uint64_t start_ns = device->trace ? quoin_now_ns() : 0;
    in_place copy = {storage->page->host + storage->offset, destination, source};
    if (runs->size <= QUOIN_STAGING_BLOCK_BYTES || storage->page->imported ||
        quoin_runs_count(runs) > 1 || overlaps_itself(&copy, runs))
        copy_part(&copy, runs);
    else
        quoin_parts_run(runs, QUOIN_PARTS_MAX_THREADS, copy_parts, &copy);
    quoin_trace_host(device, source ? "write" : "read", storage->tracker.label, start_ns);
    quoin_device_lock(device);
}

void quoin_write_in_place_wait(const quoin_runs *runs, const void *source) {
    QUOIN_ASSERT(runs->storage->tracker.host_lock.writer);
    QUOIN_ASSERT(!quoin_uses_pending_write(&runs->storage->tracker.uses).queue);
    copy_wait(runs, source, NULL);
}

void quoin_read_in_place_wait(const quoin_runs *runs, void *destination) {
    QUOIN_ASSERT(runs->storage->tracker.host_lock.readers);
    QUOIN_ASSERT(!quoin_uses_pending_write(&runs->storage->tracker.uses).queue);
    copy_wait(runs, NULL, destination);
}
