#include "runtime/sched/uses.h"

#include <string.h>

#include "base/alloc.h"
#include "runtime/sched/retire.h"
#include "runtime/sched/state.h"

/* A search looks at the first use, and at this many of the last. */
enum { SEARCHED_USES = 8 };

QUOIN_LOCKED static bool is_pending(const quoin_use *use) {
    return use->touched > use->queue->batches.retired;
}

QUOIN_LOCKED static bool is_pending_write(const quoin_use *use) {
    return use->written > use->queue->batches.retired;
}

QUOIN_LOCKED static void merge(quoin_uses *uses, uint32_t index, quoin_use use) {
    quoin_use *merged = &quoin_uses_items(uses)[index];
    merged->touched = QUOIN_MAX(merged->touched, use.touched);
    merged->written = QUOIN_MAX(merged->written, use.written);
    if (is_pending_write(merged))
        uses->writers = QUOIN_MAX(uses->writers, index + 1);
}

bool quoin_uses_prune(quoin_uses *uses) {
    quoin_use *items = quoin_uses_items(uses);
    uint32_t kept = uses->writers = 0;
    for (uint32_t i = 0; i < uses->count; i++) {
        quoin_use use = items[i];
        if (!is_pending(&use))
            continue;
        uint32_t *index = &use.queue->use_index;
        if (*index >= kept || items[*index].queue != use.queue)
            items[ *index = kept++] = use;
        merge(uses, *index, use);
    }
    uses->count = kept;
    return kept != 0;
}

quoin_point quoin_uses_pending_write(quoin_uses *uses) {
    const quoin_use *items = quoin_uses_items(uses);
    for (uint32_t i = 0; i < uses->writers; i++)
        if (is_pending_write(&items[i]))
            return (quoin_point){items[i].queue, items[i].written};
    return (quoin_point){0};
}

static quoin_use *find(quoin_uses *uses, const quoin_queue *queue) {
    quoin_use *items = quoin_uses_items(uses);
    if (uses->count && items->queue == queue)
        return items;
    for (uint32_t i = uses->count; i-- > 1 && uses->count - i <= SEARCHED_USES;)
        if (items[i].queue == queue)
            return &items[i];
    return NULL;
}

static bool grow(quoin_uses *uses) {
    uint32_t capacity = 2 * (uses->count + 1);
    quoin_use *many = quoin_realloc(uses->many, capacity * sizeof *many);
    if (!many)
        return false;
    if (!uses->many)
        memcpy(many, uses->few, sizeof uses->few);
    uses->many = many;
    uses->capacity = capacity;
    return true;
}

/* A use of the queue, which is empty if it is new; or NULL if the host is out of memory. A large
 * set is pruned only when it is full, and is then left at most half full. */
QUOIN_LOCKED static quoin_use *find_or_append(quoin_uses *uses, quoin_queue *queue) {
    quoin_use *use = find(uses, queue);
    if (use)
        return use;
    uint32_t capacity = uses->many ? uses->capacity : QUOIN_COUNT(uses->few);
    if (uses->count <= SEARCHED_USES || uses->count == capacity) {
        quoin_uses_prune(uses);
        bool is_crowded = uses->count > SEARCHED_USES && 2 * uses->count > capacity;
        if ((is_crowded || uses->count == capacity) && !grow(uses))
            return NULL;
    }
    use = &quoin_uses_items(uses)[uses->count++];
    *use = (quoin_use){.queue = queue};
    return use;
}

bool quoin_uses_add(quoin_uses *uses, quoin_use use) {
    if (!is_pending(&use))
        return true;
    const quoin_use *merged = find_or_append(uses, use.queue);
    if (merged)
        merge(uses, (uint32_t)(merged - quoin_uses_items(uses)), use);
    return merged != NULL;
}

bool quoin_uses_merge(quoin_uses *to, quoin_uses *from) {
    for (uint32_t i = 0; i < from->count; i++)
        if (!quoin_uses_add(to, quoin_uses_items(from)[i]))
            return false;
    return true;
}

bool quoin_uses_reserve(quoin_uses *uses, quoin_queue *queue) {
    return find_or_append(uses, queue) != NULL;
}

/* Lists at most `capacity` pending points that pass the filter, and counts them all. */
QUOIN_LOCKED static size_t list_pending(quoin_uses *uses, quoin_use_filter filter,
                                        quoin_point *points, size_t capacity) {
    const quoin_use *items = quoin_uses_items(uses);
    bool all = filter == QUOIN_USES_ALL;
    size_t count = 0;
    for (uint32_t i = 0; i < (all ? uses->count : uses->writers); i++) {
        quoin_point point = {items[i].queue, all ? items[i].touched : items[i].written};
        if (point.serial > point.queue->batches.retired && count++ < capacity)
            points[count - 1] = point;
    }
    return count;
}

/* Without memory to list them all at once, it takes a few at a time, until none is left. */
bool quoin_uses_wait(quoin_uses *uses, quoin_use_filter filter, uint64_t deadline_ns) {
    const quoin_use *only = quoin_uses_items(uses);
    if (uses->count == 1) {
        quoin_point point = {only->queue, filter == QUOIN_USES_ALL ? only->touched : only->written};
        return point.serial <= point.queue->batches.retired || quoin_point_wait(point, deadline_ns);
    }
    bool in_time = true;
    for (bool listed_all = false; in_time && !listed_all;) {
        quoin_point few[SEARCHED_USES], *many = NULL;
        size_t count = list_pending(uses, filter, few, QUOIN_COUNT(few));
        if (count > QUOIN_COUNT(few) && (many = quoin_alloc(count * sizeof *many)) != NULL)
            list_pending(uses, filter, many, count);
        listed_all = many || count <= QUOIN_COUNT(few);
        for (size_t i = 0; in_time && i < (listed_all ? count : QUOIN_COUNT(few)); i++)
            in_time = quoin_point_wait(many ? many[i] : few[i], deadline_ns);
        if (many)
            quoin_free(many);
    }
    return in_time;
}

void quoin_uses_clear(quoin_uses *uses) {
    quoin_free(uses->many);
    *uses = (quoin_uses){0};
}
