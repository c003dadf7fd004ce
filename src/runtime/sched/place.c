#include "runtime/sched/place.h"

#include "runtime/sched/control.h"
#include "runtime/sched/guard.h"
#include "runtime/sched/pace.h"
#include "runtime/sched/slices.h"

QUOIN_LOCKED static void hold_until(quoin_queue *queue, uint64_t serial) {
    quoin_sched_batch *batch = queue->batches.open;
    batch->hold = QUOIN_MAX(batch->hold, serial);
    queue->guard.latest_hold = QUOIN_MAX(queue->guard.latest_hold, serial);
}

QUOIN_LOCKED static bool place_sliced(quoin_queue *queue, const quoin_dispatch *dispatch,
                                      size_t bytes, size_t *extra_bytes) {
    quoin_sched_batch *batch = queue->batches.open;
    if (batch->count || batch->after_count) {
        quoin_queue_submit(queue);
        return false;
    }
    *extra_bytes = quoin_slices_bytes(dispatch);
    if (bytes + *extra_bytes > batch->arena_size)
        return false;
    quoin_slices_prepare(batch, batch->arena + bytes);
    return true;
}

QUOIN_LOCKED static bool place_guarded(quoin_queue *queue, const quoin_work *work,
                                       const quoin_slot *slot) {
    uint64_t hold = quoin_guard_launch(queue, &slot->command->dispatch, slot->arena, work->accesses,
                                       work->access_count);
    if (hold == queue->batches.open->serial) {
        QUOIN_ASSERT(!queue->batches.open->slicer);
        quoin_queue_submit(queue);
        return false;
    }
    hold_until(queue, hold);
    return true;
}

/* A kernel that has nothing to report is told of no record and no control block. Its arguments then
 * differ less from one launch to the next, and CUDA updates a graph's node faster. */
QUOIN_LOCKED static void connect_launch(quoin_queue *queue, quoin_dispatch *dispatch, void *block) {
    const quoin_manifest *manifest = dispatch->pipeline->manifest;
    quoin_abi_header *header = block;
    bool is_fallible = quoin_guard_is_fallible(dispatch);
    if (is_fallible)
        queue->guard.fallible = queue->batches.open->serial;
    if (!manifest)
        return;
    if (!is_fallible && !(header->flags & QUOIN_ABI_TEST_GUARD))
        header->fault = 0;
    else if (manifest->flags & QUOIN_MANIFEST_USES_CONTROL)
        quoin_control_bind(queue, dispatch, header);
}

bool quoin_place_command(quoin_queue *queue, const quoin_work *work, const quoin_slot *slot,
                         size_t bytes, size_t *extra_bytes) {
    quoin_dispatch *dispatch = &slot->command->dispatch;
    quoin_pace pace = quoin_pace_command(queue->device, slot->command);
    quoin_sched_batch *batch = queue->batches.open;
    if (queue->device->limits.has_watchdog && batch->count &&
        batch->cost_ns + pace.cost_ns > QUOIN_PACE_NS) {
        quoin_queue_submit(queue);
        return false;
    }
    if (pace.is_sliced && !place_sliced(queue, dispatch, bytes, extra_bytes))
        return false;
    /* Slices start after all that they depend on has retired, so they need no guard. But a launch
     * that is sliced on a guess may yet run whole. */
    bool stays_sliced = pace.is_sliced && !pace.is_guess;
    if (stays_sliced)
        hold_until(queue, batch->serial - 1);
    if (work->kind == QUOIN_WORK_LAUNCH && !queue->device->limits.watches_records) {
        QUOIN_ASSERT(dispatch->arguments == slot->arena);
        if (!stays_sliced && quoin_guard_is_needed(dispatch) && !place_guarded(queue, work, slot))
            return false;
        connect_launch(queue, dispatch, slot->arena);
    }
    batch->cost_ns += pace.cost_ns;
    batch->has_guess |= pace.is_guess;
    batch->wants_time |= pace.wants_time;
    return true;
}
