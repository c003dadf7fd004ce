/* guard.h: keeps a GPU kernel that could hang or crash on bad data from running on failed bytes.
 * Private to the scheduler. The CPU needs none of this, since it settles each fault as it happens.
 *
 * The host does not know yet which pending commands will fail, but it knows which of them a launch
 * depends on. That set is the launch's guard: the kernel compares it with the commands that have
 * faulted, in its queue's control block, and does not start if they meet. Where that cannot be
 * done, the launch is held on the host until those commands have retired. So it is for a native
 * kernel, and for a dependence on another queue.
 *
 * Invariant: a guard names a command only if that command's failure would skip the launch. Holding
 * a launch needlessly costs time alone, so every doubt is resolved by a hold.
 */
#ifndef QUOIN_RUNTIME_SCHED_GUARD_H
#define QUOIN_RUNTIME_SCHED_GUARD_H

#include "runtime/sched/state.h"

/* Whether a launch can fault, or be stopped, once the back end has it. */
static inline bool quoin_guard_is_fallible(const quoin_dispatch *dispatch) {
    const quoin_manifest *manifest = dispatch->pipeline->manifest;
    return dispatch->indirect.page ||
           (manifest && (manifest->site_count || manifest->flags & QUOIN_MANIFEST_LONG_LOOPS));
}

static inline bool quoin_guard_is_needed(const quoin_dispatch *dispatch) {
    const quoin_manifest *manifest = dispatch->pipeline->manifest;
    return !manifest || dispatch->indirect.page || manifest->flags & QUOIN_MANIFEST_NEEDS_GUARD;
}

/* The queue's batches, from this serial on, use bytes that the other queue has yet to write. */
QUOIN_LOCKED static inline void quoin_guard_note_foreign_write(quoin_queue *queue, uint64_t serial,
                                                               const quoin_queue *other) {
    if (other->guard.fallible <= other->batches.retired)
        return;
    queue->guard.unguardable = QUOIN_MAX(queue->guard.unguardable, serial);
    queue->guard.fallible = QUOIN_MAX(queue->guard.fallible, serial);
}

/* For the open batch's next command, a launch that needs a guard, and whose arguments are `block`.
 * Writes its guard. Returns the serial that must retire before it is issued, or 0. That may be the
 * open batch's own, and then the launch needs another batch. */
QUOIN_LOCKED uint64_t quoin_guard_launch(quoin_queue *queue, const quoin_dispatch *dispatch,
                                         void *block, const quoin_access *accesses, size_t count);

void quoin_guard_close(quoin_queue *queue);

#endif
