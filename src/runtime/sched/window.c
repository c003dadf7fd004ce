#include "runtime/sched/window.h"

#include "runtime/stream/marker.h"

static bool holds(const quoin_window *window, uint64_t place) {
    return place > window->after && place <= window->until;
}

void quoin_window_fail(quoin_window *window, uint64_t place, quoin_failure *failure) {
    if (!failure || !holds(window, place) || (window->failure && window->failure_place <= place))
        return;
    quoin_failure_release(window->failure);
    window->failure = quoin_failure_retain(failure);
    window->failure_place = place;
}

static void window_time(quoin_window *window, uint64_t place, uint64_t launches, uint64_t start_ns,
                        uint64_t end_ns) {
    if (!holds(window, place))
        return;
    window->launches += launches;
    if (!end_ns || end_ns < start_ns)
        return;
    window->start_ns = window->end_ns ? QUOIN_MIN(window->start_ns, start_ns) : start_ns;
    window->end_ns = QUOIN_MAX(window->end_ns, end_ns);
}

void quoin_window_open(quoin_queue *queue, quoin_window *window) {
    window->next = queue->windows;
    queue->windows = window;
}

void quoin_window_close(quoin_queue *queue, quoin_window *window) {
    quoin_window **link = &queue->windows;
    while (*link != window)
        link = &(*link)->next;
    *link = window->next;
}

void quoin_windows_fail(quoin_queue *queue, uint64_t place, quoin_failure *failure) {
    quoin_window_fail(&queue->unsynced, place, failure);
    quoin_window_fail(&queue->unmarked, place, failure);
    for (quoin_window *window = queue->windows; window; window = window->next)
        quoin_window_fail(window, place, failure);
    for (quoin_marker *marker = queue->first_marker; marker; marker = marker->next)
        quoin_window_fail(&marker->window, place, failure);
}

void quoin_windows_time(quoin_queue *queue, uint64_t place, uint64_t launches, uint64_t start_ns,
                        uint64_t end_ns) {
    window_time(&queue->unmarked, place, launches, start_ns, end_ns);
    for (quoin_window *window = queue->windows; window; window = window->next)
        window_time(window, place, launches, start_ns, end_ns);
    for (quoin_marker *marker = queue->first_marker; marker && marker->window.after < place;
         marker = marker->next)
        window_time(&marker->window, place, launches, start_ns, end_ns);
}
