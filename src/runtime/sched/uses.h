/* uses.h: the latest batch of each queue that touches an allocation, and the latest that writes it.
 *
 * Invariant: written <= touched in each use. A queue may have several uses in a large set, which is
 * never searched, until the set is pruned. So an access costs the same however many queues read.
 */
#ifndef QUOIN_RUNTIME_SCHED_USES_H
#define QUOIN_RUNTIME_SCHED_USES_H

#include "runtime/sched/queue.h"

typedef struct quoin_use {
    quoin_queue *queue;
    uint64_t touched, written; /* serials; 0 for none */
} quoin_use;

/* A zeroed set is empty. */
typedef struct quoin_uses {
    uint32_t count, capacity;
    uint32_t writers; /* only this many, from the first on, can hold a pending write */
    quoin_use *many;  /* NULL while `few` is enough */
    quoin_use few[2];
} quoin_uses;

static inline quoin_use *quoin_uses_items(quoin_uses *uses) {
    return uses->many ? uses->many : uses->few;
}

/* Leaves one use for each queue that has a pending one, and says whether any is left. */
QUOIN_LOCKED bool quoin_uses_prune(quoin_uses *uses);

/* A write that has not retired; its queue is NULL if there is none. */
QUOIN_LOCKED quoin_point quoin_uses_pending_write(quoin_uses *uses);

/* Merges in a use, unless it has retired. False if the host is out of memory, which cannot happen
 * while the set names at most two queues. */
QUOIN_LOCKED QUOIN_MUST_USE bool quoin_uses_add(quoin_uses *uses, quoin_use use);

/* Adds each use of `from`. */
QUOIN_LOCKED QUOIN_MUST_USE bool quoin_uses_merge(quoin_uses *to, quoin_uses *from);

/* Gives the queue a use, even an empty one, so that quoin_uses_record cannot fail. False if the
 * host is out of memory. */
QUOIN_LOCKED QUOIN_MUST_USE bool quoin_uses_reserve(quoin_uses *uses, quoin_queue *queue);

/* Records an access by a batch that is ordered after every use that conflicts with it. A write
 * conflicts with all of them, so it replaces them all. */
QUOIN_LOCKED static inline void quoin_uses_record(quoin_uses *uses, quoin_point point, bool write) {
    quoin_use *use = quoin_uses_items(uses);
    if (write) {
        uses->count = uses->writers = 1;
        *use = (quoin_use){point.queue, point.serial, point.serial};
        return;
    }
    if (use->queue != point.queue)
        for (use += uses->count - 1; use->queue != point.queue; use--)
            QUOIN_ASSERT(use > quoin_uses_items(uses));
    use->touched = point.serial;
}

typedef enum quoin_use_filter { QUOIN_USES_WRITES, QUOIN_USES_ALL } quoin_use_filter;

/* Submits and retires the uses that pass the filter now, and not those that are added meanwhile.
 * The set must not be freed or moved during the wait. False if the deadline came first. */
QUOIN_WAITS bool quoin_uses_wait(quoin_uses *uses, quoin_use_filter filter, uint64_t deadline_ns);

void quoin_uses_clear(quoin_uses *uses);

#endif
