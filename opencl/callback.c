/* callback.c: events' callbacks.
 *
 * Those of a queue's events run on a thread that the queue keeps for them. It waits for the queue's
 * events in the order in which they end, as far as the last that has a callback. Those of a user
 * event run on the calling thread. So does one that is due when it is set, unless another callback
 * sets it: a chain of those would overflow the stack.
 */
#include "queue.h"

struct event_callback {
    event_callback *next;
    cl_event event; /* retained */
    cl_int status;
    void(CL_CALLBACK *function)(cl_event, cl_int, void *);
    void *user;
};

static _Thread_local unsigned callback_depth;

void callbacks_run(event_callback *list) {
    DEFER_CANCELLATION;
    callback_depth++;
    for (event_callback *next; list; list = next) {
        next = list->next;
        cl_int status = event_show(list->event, event_poll(list->event));
        list->function(list->event, status < 0 ? status : list->status, list->user);
        release(list->event);
        free(list);
    }
    callback_depth--;
}

void callbacks_schedule(cl_event event) {
    cl_command_queue queue = event->queue;
    if (!event->callbacks)
        return;
    while (event->callbacks && event->callbacks->status >= event->status) {
        event_callback *due = event->callbacks;
        event->callbacks = due->next;
        due->next = NULL;
        *(queue->first_due ? &queue->last_due->next : &queue->first_due) = due;
        queue->last_due = due;
    }
    if (event->callbacks && event->number > queue->watched)
        queue->watched = event->number;
    worker_wake(queue->notifier);
}

/* The work of the queue's thread. */
static void notify(void *handle) {
    cl_command_queue queue = handle;
    for (;;) {
        pthread_mutex_lock(&queue->base.context->lock);
        event_callback *due = queue->first_due;
        queue->first_due = NULL;
        cl_event oldest = queue->first_running;
        uint64_t number = oldest && oldest->number <= queue->watched ? oldest->number : 0;
        quoin_marker *marker = number && !due ? quoin_marker_retain(oldest->marker) : NULL;
        pthread_mutex_unlock(&queue->base.context->lock);
        if (!due && !marker)
            return;
        callbacks_run(due);
        if (marker && marker_await(NULL, marker))
            events_end(queue, number);
        quoin_marker_release(marker);
    }
}

/* Under the lock. The list is in the order in which the statuses are reached. */
static bool add_callback(cl_event event, event_callback *callback) {
    if (event->queue && !worker_start(&event->queue->notifier, notify, event->queue))
        return false;
    event_callback **link = &event->callbacks;
    while (*link && (*link)->status > callback->status)
        link = &(*link)->next;
    callback->next = *link;
    *link = callback;
    if (event->submitted)
        callbacks_schedule(event);
    return true;
}

cl_int clSetEventCallback(cl_event self, cl_int status,
                          void(CL_CALLBACK *function)(cl_event, cl_int, void *), void *user) {
    if (!object_is(self, KIND_EVENT))
        return CL_INVALID_EVENT;
    if (!function || status < CL_COMPLETE || status > CL_SUBMITTED)
        return CL_INVALID_VALUE;
    event_callback *callback = malloc(sizeof *callback);
    if (!callback)
        return CL_OUT_OF_HOST_MEMORY;
    *callback = (event_callback){NULL, retain(self), status, function, user};

    event_poll(self);
    pthread_mutex_lock(&self->base.context->lock);
    bool runs_here = self->status <= status && !(callback_depth && self->queue);
    bool added = !runs_here && add_callback(self, callback);
    pthread_mutex_unlock(&self->base.context->lock);
    if (runs_here) {
        callbacks_run(callback);
    } else if (!added) {
        release(self);
        free(callback);
        return CL_OUT_OF_HOST_MEMORY;
    }
    return CL_SUCCESS;
}
