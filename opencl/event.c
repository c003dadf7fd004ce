/* event.c: events. A submitted event wraps a Quoin marker, which is polled only when needed.
 *
 * Invariant: a queue's events end in the order of their submission, whichever is asked about first.
 * So each one's profiling times can be put after those of the one before.
 */
#include <assert.h>
#include <time.h>

#include "queue.h"

cl_ulong now_ns(void) {
    struct timespec now;
#ifdef __APPLE__
    clock_gettime(CLOCK_UPTIME_RAW, &now);
#else
    clock_gettime(CLOCK_MONOTONIC, &now);
#endif
    return (cl_ulong)now.tv_sec * 1000000000 + (cl_ulong)now.tv_nsec;
}

bool marker_await(cl_context context, quoin_marker *marker) {
    quoin_error *error = quoin_marker_wait(marker);
    /* The work itself may have failed with that code. */
    bool reached = quoin_error_code(error) != QUOIN_TIMED_OUT || quoin_marker_poll(marker);
    if (reached || !context)
        quoin_error_release(error);
    else
        context_report(context, error);
    return reached;
}

/* Under the lock. */
static void stop_running(cl_event self) {
    cl_command_queue queue = self->queue;
    *(self->previous ? &self->previous->next : &queue->first_running) = self->next;
    *(self->next ? &self->next->previous : &queue->last_running) = self->previous;
    if (queue->unflushed == self)
        queue->unflushed = NULL;
}

static void event_destroy(void *handle) {
    cl_event self = handle;
    if (self->marker) {
        pthread_mutex_lock(&self->base.context->lock);
        if (self->status > CL_COMPLETE)
            stop_running(self);
        pthread_mutex_unlock(&self->base.context->lock);
    }
    quoin_error_release(self->unreported);
    quoin_marker_release(self->marker);
    quoin_marker_release(self->before_work);
    quoin_marker_release(self->after_work);
    release(self->queue);
}

cl_event event_create(cl_context context, cl_command_queue queue, cl_command_type type) {
    cl_event self = object_create(sizeof *self, KIND_EVENT, context, event_destroy);
    if (self) {
        self->queue = retain(queue);
        self->type = type;
        self->status = queue ? CL_QUEUED : CL_SUBMITTED;
        self->queued_ns = queue && queue_is_profiled(queue) ? now_ns() : 0;
    }
    return self;
}

void event_submit(cl_event self, quoin_marker *marker, cl_int status) {
    cl_command_queue queue = self->queue;
    assert(!self->submitted && (marker || !queue || status < CL_COMPLETE));
    self->submitted = true;
    self->marker = marker;
    self->status = marker ? CL_SUBMITTED : status;
    self->number = queue ? ++queue->submitted_events : 0;
    if (marker) {
        self->previous = queue->last_running;
        *(self->previous ? &self->previous->next : &queue->first_running) = self;
        queue->last_running = queue->unflushed = self;
    }
    commands_unblock(self->dependents);
    self->dependents = NULL;
    callbacks_schedule(self);
    pthread_cond_broadcast(&self->base.context->changed);
}

static cl_ulong later(cl_ulong a, cl_ulong b) {
    return a > b ? a : b;
}

/* Under the lock. A command starts after its submission and after the one before it, even if the
 * device overlaps the two. Where the device gives no times, a command lasts from when the host
 * found the work before it done, to when it found this done. */
static void take_times(cl_event self) {
    quoin_interval time = quoin_marker_time(self->after_work);
    cl_ulong end_ns = time.end_ns ? time.end_ns : time.reached_ns;
    if (self->timing == TIMED_AS_POINT)
        self->start_ns = end_ns;
    else if (self->timing == TIMED_BY_DEVICE)
        self->start_ns =
            time.end_ns ? time.start_ns : quoin_marker_time(self->before_work).reached_ns;
    self->start_ns = later(self->start_ns, later(self->submit_ns, self->queue->last_end_ns));
    self->queue->last_end_ns = self->end_ns = later(later(self->end_ns, end_ns), self->start_ns);
}

/* The markers have been reached, so the calls on them do not wait. */
void events_end(cl_command_queue queue, uint64_t number) {
    pthread_mutex_lock(&queue->base.context->lock);
    late_failures_collect(queue, number);
    for (cl_event event; (event = queue->first_running) && event->number <= number;) {
        stop_running(event);
        event->unreported = quoin_marker_wait(event->marker);
        event->status = status_of(quoin_error_code(event->unreported));
        if (queue_is_profiled(queue))
            take_times(event);
        callbacks_schedule(event);
    }
    pthread_mutex_unlock(&queue->base.context->lock);
}

/* The first look at an event that has failed tells the context why. */
static cl_int look_at(cl_event self) {
    pthread_mutex_lock(&self->base.context->lock);
    if (self->queue)
        late_failures_apply(self);
    cl_int status = self->status;
    quoin_error *error = self->unreported;
    self->unreported = NULL;
    pthread_mutex_unlock(&self->base.context->lock);
    context_report(self->base.context, error);
    return status;
}

cl_int event_wait(cl_event self) {
    cl_context context = self->base.context;
    pthread_mutex_lock(&context->lock);
    while (!self->submitted) {
        DEFER_CANCELLATION;
        pthread_cond_wait(&context->changed, &context->lock);
    }
    bool running = self->status > CL_COMPLETE;
    pthread_mutex_unlock(&context->lock);
    if (running && marker_await(context, self->marker))
        events_end(self->queue, self->number);
    return look_at(self);
}

cl_int event_poll(cl_event self) {
    cl_int status = look_at(self);
    if (status != CL_SUBMITTED || !self->queue || !quoin_marker_poll(self->marker))
        return status;
    events_end(self->queue, self->number);
    return look_at(self);
}

cl_int event_show(cl_event self, cl_int status) {
    if (status < CL_COMPLETE && self->queue) {
        pthread_mutex_lock(&self->base.context->lock);
        late_failures_seen(self);
        pthread_mutex_unlock(&self->base.context->lock);
    }
    return status;
}

cl_event clCreateUserEvent(cl_context context, cl_int *result) {
    if (!object_is(context, KIND_CONTEXT))
        return created(NULL, CL_INVALID_CONTEXT, result);
    cl_event self = event_create(context, NULL, CL_COMMAND_USER);
    return created(self, self ? CL_SUCCESS : CL_OUT_OF_HOST_MEMORY, result);
}

cl_int clSetUserEventStatus(cl_event self, cl_int status) {
    if (!object_is(self, KIND_EVENT) || self->queue)
        return CL_INVALID_EVENT;
    if (status > CL_COMPLETE)
        return CL_INVALID_VALUE;
    event_callback *callbacks = NULL;
    pthread_mutex_lock(&self->base.context->lock);
    bool set_before = self->submitted;
    if (!set_before) {
        callbacks = self->callbacks;
        self->callbacks = NULL;
        self->aborted = status != CL_COMPLETE;
        event_submit(self, NULL, status);
    }
    pthread_mutex_unlock(&self->base.context->lock);
    callbacks_run(callbacks);
    return set_before ? CL_INVALID_OPERATION : CL_SUCCESS;
}

cl_int clWaitForEvents(cl_uint count, const cl_event *events) {
    if (!count || !events)
        return CL_INVALID_VALUE;
    for (cl_uint i = 0; i < count; i++) {
        if (!object_is(events[i], KIND_EVENT))
            return CL_INVALID_EVENT;
        if (events[i]->base.context != events[0]->base.context)
            return CL_INVALID_CONTEXT;
    }
    bool failed = false;
    for (cl_uint i = 0; i < count; i++) {
        cl_int status = event_show(events[i], event_wait(events[i]));
        if (status > CL_COMPLETE)
            return CL_OUT_OF_RESOURCES;
        failed |= status != CL_COMPLETE;
    }
    return failed ? CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST : CL_SUCCESS;
}

cl_int clGetEventInfo(cl_event self, cl_event_info name, size_t capacity, void *value,
                      size_t *size) {
    info_out to = {capacity, value, size};
    if (!object_is(self, KIND_EVENT))
        return CL_INVALID_EVENT;
    switch (name) {
    case CL_EVENT_COMMAND_QUEUE: return PUT_INFO(to, cl_command_queue, self->queue);
    case CL_EVENT_CONTEXT: return PUT_INFO(to, cl_context, self->base.context);
    case CL_EVENT_COMMAND_TYPE: return PUT_INFO(to, cl_command_type, self->type);
    case CL_EVENT_COMMAND_EXECUTION_STATUS:
        return PUT_INFO(to, cl_int, event_show(self, event_poll(self)));
    case CL_EVENT_REFERENCE_COUNT: return PUT_INFO(to, cl_uint, self->base.refs);
    default: return CL_INVALID_VALUE;
    }
}

cl_int clGetEventProfilingInfo(cl_event self, cl_profiling_info name, size_t capacity, void *value,
                               size_t *size) {
    info_out to = {capacity, value, size};
    if (!object_is(self, KIND_EVENT))
        return CL_INVALID_EVENT;
    if (!self->queue || !queue_is_profiled(self->queue) || event_poll(self) != CL_COMPLETE)
        return CL_PROFILING_INFO_NOT_AVAILABLE;
    switch (name) {
    case CL_PROFILING_COMMAND_QUEUED: return PUT_INFO(to, cl_ulong, self->queued_ns);
    case CL_PROFILING_COMMAND_SUBMIT: return PUT_INFO(to, cl_ulong, self->submit_ns);
    case CL_PROFILING_COMMAND_START: return PUT_INFO(to, cl_ulong, self->start_ns);
    case CL_PROFILING_COMMAND_END: return PUT_INFO(to, cl_ulong, self->end_ns);
    default: return CL_INVALID_VALUE;
    }
}
