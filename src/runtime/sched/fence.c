#include "runtime/sched/fence.h"

#include "runtime/sched/state.h"

void quoin_fence_add_wait(quoin_queue *queue, quoin_fence *fence) {
    quoin_assert_locked(queue->device);
    fence->point = quoin_queue_end(queue);
    fence->sequence = ++queue->device->scheduler->sequence;
    fence->next = NULL;
    *(queue->fences.first ? &queue->fences.last->next : &queue->fences.first) = fence;
    queue->fences.last = fence;
    if (quoin_queue_is_idle(queue))
        quoin_fences_reach_wait(queue, queue->batches.retired);
}

void quoin_fence_fail(const quoin_fence *fence, quoin_failure *failure) {
    quoin_windows_fail(fence->point.queue, fence->sequence, failure);
}

void quoin_fences_reach_wait(quoin_queue *queue, uint64_t serial) {
    while (queue->fences.first && queue->fences.first->point.serial <= serial) {
        quoin_fence *fence = queue->fences.first;
        queue->fences.first = fence->next;
        fence->on_reached_wait(fence);
    }
}
