#include "runtime/sched/window.h"

#include "runtime/sched/state.h"

QUOIN_LOCKED static quoin_window from_now(const quoin_queue *queue) {
    return (quoin_window){.after = queue->device->scheduler->sequence, .until = UINT64_MAX};
}

static bool holds(const quoin_window *window, uint64_t sequence) {
    return sequence > window->after && sequence <= window->until;
}

/* ---- Results ---- */

static void add_failure(quoin_window *window, uint64_t sequence, quoin_failure *failure) {
    if (!failure || !holds(window, sequence) ||
        (window->failure && window->failure_sequence <= sequence))
        return;
    quoin_failure_release(window->failure);
    window->failure = quoin_failure_retain(failure);
    window->failure_sequence = sequence;
}

QUOIN_LOCKED static void fail_unfenced(quoin_queue *queue, uint64_t sequence,
                                       quoin_failure *failure) {
    add_failure(&queue->windows.since_sync, sequence, failure);
    add_failure(&queue->windows.since_marker, sequence, failure);
    for (quoin_window *window = queue->windows.open; window; window = window->next)
        add_failure(window, sequence, failure);
}

/* The windows of fences do not overlap, and they end before the current call. */
void quoin_windows_fail(quoin_queue *queue, uint64_t sequence, quoin_failure *failure) {
    fail_unfenced(queue, sequence, failure);
    quoin_fence *fence = queue->fences.first;
    while (fence && fence->window.until < sequence)
        fence = fence->next;
    if (fence)
        add_failure(&fence->window, sequence, failure);
}

void quoin_windows_fail_now(quoin_queue *queue, quoin_failure *failure) {
    quoin_assert_locked(queue->device);
    fail_unfenced(queue, ++queue->device->scheduler->sequence, failure);
}

quoin_error *quoin_window_error(const quoin_queue *queue, const quoin_window *window) {
    return window->failure ? quoin_failure_to_error(window->failure)
                           : quoin_error_retain(queue->device->lost);
}

QUOIN_LOCKED static void add_time(const quoin_queue *queue, quoin_window *window, uint64_t sequence,
                                  uint64_t launches, uint64_t start_ns, uint64_t end_ns) {
    if (!holds(window, sequence))
        return;
    window->launches += launches;
    if (!end_ns || end_ns < start_ns)
        return;
    window->start_ns = window->end_ns ? QUOIN_MIN(window->start_ns, start_ns) : start_ns;
    window->end_ns = QUOIN_MAX(window->end_ns, end_ns);
    window->clock_offset_ns = queue->device->scheduler->clock_offset.ns;
}

void quoin_windows_time(quoin_queue *queue, uint64_t sequence, uint64_t launches, uint64_t start_ns,
                        uint64_t end_ns) {
    add_time(queue, &queue->windows.since_marker, sequence, launches, start_ns, end_ns);
    for (quoin_window *window = queue->windows.open; window; window = window->next)
        add_time(queue, window, sequence, launches, start_ns, end_ns);
    for (quoin_fence *fence = queue->fences.first; fence && fence->window.after < sequence;
         fence = fence->next)
        add_time(queue, &fence->window, sequence, launches, start_ns, end_ns);
}

/* ---- A queue's own windows ---- */

void quoin_windows_start(quoin_queue *queue) {
    QUOIN_ASSERT(!queue->windows.open);
    queue->windows.timers = 0;
    queue->windows.since_sync = queue->windows.since_marker = from_now(queue);
}

void quoin_windows_stop(quoin_queue *queue) {
    quoin_failure_release(queue->windows.since_sync.failure);
    quoin_failure_release(queue->windows.since_marker.failure);
    queue->windows.since_sync = queue->windows.since_marker = (quoin_window){0};
}

quoin_window quoin_window_take_since_marker(quoin_queue *queue) {
    quoin_window window = queue->windows.since_marker;
    quoin_window_end(queue, &window);
    queue->windows.since_marker = from_now(queue);
    return window;
}

/* ---- Profiles ---- */

QUOIN_LOCKED static void add_to_open(quoin_queue *queue, quoin_window *window) {
    window->next = queue->windows.open;
    queue->windows.open = window;
}

void quoin_window_open(quoin_queue *queue, quoin_window *window) {
    *window = from_now(queue);
    add_to_open(queue, window);
}

void quoin_window_end(quoin_queue *queue, quoin_window *window) {
    window->until = queue->device->scheduler->sequence;
}

void quoin_window_close(quoin_queue *queue, quoin_window *window) {
    quoin_window **link = &queue->windows.open;
    while (*link != window)
        link = &(*link)->next;
    *link = window->next;
}

void quoin_windows_add_timer(quoin_queue *queue) {
    queue->windows.timers++;
}

void quoin_windows_remove_timer(quoin_queue *queue) {
    QUOIN_ASSERT(queue->windows.timers);
    queue->windows.timers--;
}

bool quoin_windows_are_timed(const quoin_queue *queue) {
    return queue->windows.timers != 0;
}

/* ---- Syncs ---- */

/* Extends the window back to the start of the other, and takes the earlier failure. */
static void extend_back(quoin_window *window, const quoin_window *other) {
    window->after = QUOIN_MIN(window->after, other->after);
    add_failure(window, other->failure_sequence, other->failure);
}

void quoin_window_open_sync(quoin_queue *queue, quoin_window *window) {
    *window = queue->windows.since_sync;
    window->is_sync = true;
    quoin_window_end(queue, window);
    queue->windows.since_sync = from_now(queue);
    /* Another thread's sync may yet time out, so this one reports its calls too. */
    for (const quoin_window *other = queue->windows.open; other; other = other->next)
        if (other->is_sync)
            extend_back(window, other);
    add_to_open(queue, window);
}

void quoin_window_close_sync(quoin_queue *queue, quoin_window *window, bool timed_out) {
    quoin_window_close(queue, window);
    if (timed_out)
        extend_back(&queue->windows.since_sync, window);
}
