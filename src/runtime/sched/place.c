#include "runtime/sched/place.h"

#include "runtime/sched/control.h"
#include "runtime/sched/guard.h"
#include "runtime/sched/pace.h"
#include "runtime/sched/slices.h"

QUOIN_LOCKED static void hold_until(quoin_queue *queue, uint64_t serial) {
    quoin_sched_batch *batch = queue->batches.open;
    batch->hold = QUOIN_MAX(batch->hold, serial);
    queue->guard.held_for = QUOIN_MAX(queue->guard.held_for, serial);
}

/* A sliced launch starts after all that it depends on has retired, so it needs no guard. */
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
    hold_until(queue, batch->serial - 1);
    return true;
}

QUOIN_LOCKED static bool place_guarded(quoin_queue *queue, const quoin_work *work,
                                       const quoin_slot *slot) {
    uint64_t hold = quoin_guard_launch(queue, &slot->command->dispatch, slot->arena, work->accesses,
                                       work->access_count);
    if (hold == queue->batches.open->serial) {
        quoin_queue_submit(queue);
        return false;
    }
    hold_until(queue, hold);
    return true;
}

bool quoin_place_command(quoin_queue *queue, const quoin_work *work, const quoin_slot *slot,
                         size_t bytes, size_t *extra_bytes) {
    quoin_sched_batch *batch = queue->batches.open;
    quoin_pace pace = quoin_pace_command(queue->device, slot->command);
    if (work->kind == QUOIN_WORK_LAUNCH) {
        quoin_dispatch *dispatch = &slot->command->dispatch;
        const quoin_manifest *manifest = dispatch->pipeline->manifest;
        bool is_gpu = !queue->device->limits.watches_records;
        QUOIN_ASSERT(dispatch->arguments == slot->arena);
        if (pace.is_sliced && !place_sliced(queue, dispatch, bytes, extra_bytes))
            return false;
        if (manifest && manifest->flags & QUOIN_MANIFEST_USES_CONTROL)
            quoin_control_bind(queue, dispatch, (quoin_abi_header *)slot->arena);
        if (is_gpu && !pace.is_sliced && quoin_guard_is_needed(dispatch) &&
            !place_guarded(queue, work, slot))
            return false;
        if (is_gpu && quoin_guard_is_fallible(dispatch))
            queue->guard.fallible = batch->serial;
    }
    batch->cost_ns += pace.cost_ns;
    return true;
}
