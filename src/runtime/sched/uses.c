#include "runtime/sched/uses.h"

#include <string.h>

#include "base/alloc.h"
#include "runtime/sched/retire.h"
#include "runtime/sched/state.h"

QUOIN_LOCKED static bool is_pending(const quoin_use *use) {
    return use->touched > use->queue->batches.retired;
}

bool quoin_uses_prune(quoin_uses *uses) {
    quoin_use *items = quoin_uses_items(uses);
    uint32_t kept = 0;
    for (uint32_t i = 0; i < uses->count; i++)
        if (is_pending(&items[i]))
            items[kept++] = items[i];
    uses->count = kept;
    return kept != 0;
}

quoin_point quoin_uses_pending_write(quoin_uses *uses) {
    const quoin_use *items = quoin_uses_items(uses);
    for (uint32_t i = 0; i < uses->count; i++)
        if (items[i].written > items[i].queue->batches.retired)
            return (quoin_point){items[i].queue, items[i].written};
    return (quoin_point){0};
}

static quoin_use *find(quoin_uses *uses, const quoin_queue *queue) {
    quoin_use *items = quoin_uses_items(uses);
    for (uint32_t i = 0; i < uses->count; i++)
        if (items[i].queue == queue)
            return &items[i];
    return NULL;
}

/* An empty use, or NULL if the host is out of memory. */
static quoin_use *append(quoin_uses *uses, quoin_queue *queue) {
    if (uses->count == (uses->many ? uses->capacity : QUOIN_COUNT(uses->few))) {
        uint32_t capacity = 2 * (uses->count + 1);
        quoin_use *many = quoin_realloc(uses->many, capacity * sizeof *many);
        if (!many)
            return NULL;
        if (!uses->many)
            memcpy(many, uses->few, sizeof uses->few);
        uses->many = many;
        uses->capacity = capacity;
    }
    quoin_use *use = &quoin_uses_items(uses)[uses->count++];
    *use = (quoin_use){.queue = queue};
    return use;
}

bool quoin_uses_add(quoin_uses *uses, quoin_use use) {
    if (!is_pending(&use))
        return true;
    quoin_use *merged = find(uses, use.queue);
    if (!merged && !(merged = append(uses, use.queue)))
        return false;
    merged->touched = QUOIN_MAX(merged->touched, use.touched);
    merged->written = QUOIN_MAX(merged->written, use.written);
    return true;
}

bool quoin_uses_merge(quoin_uses *to, quoin_uses *from) {
    for (uint32_t i = 0; i < from->count; i++)
        if (!quoin_uses_add(to, quoin_uses_items(from)[i]))
            return false;
    return true;
}

bool quoin_uses_reserve(quoin_uses *uses, quoin_queue *queue) {
    if (find(uses, queue))
        return true;
    quoin_uses_prune(uses);
    return append(uses, queue) != NULL;
}

bool quoin_uses_wait(quoin_uses *uses, quoin_use_filter filter, uint64_t deadline_ns) {
    for (uint32_t i = 0; i < uses->count;) {
        quoin_use use = quoin_uses_items(uses)[i++];
        quoin_point point = {use.queue, filter == QUOIN_USES_ALL ? use.touched : use.written};
        if (point.serial <= use.queue->batches.retired)
            continue;
        if (!quoin_point_wait(point, deadline_ns))
            return false;
        i = 0; /* the set may have been pruned meanwhile */
    }
    return true;
}

void quoin_uses_clear(quoin_uses *uses) {
    quoin_free(uses->many);
    *uses = (quoin_uses){0};
}
