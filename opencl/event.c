/* event.c: events. A submitted event wraps a Quoin marker, which is polled only when needed. */
#include <time.h>

#include "driver.h"

cl_ulong now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (cl_ulong)now.tv_sec * 1000000000 + (cl_ulong)now.tv_nsec;
}

static void event_destroy(void *handle) {
    cl_event self = handle;
    quoin_marker_release(self->marker);
    release(self->queue);
}

cl_event event_create(cl_context context, cl_command_queue queue, cl_command_type type) {
    cl_event self = object_create(sizeof *self, KIND_EVENT, context, event_destroy);
    if (self) {
        self->queue = retain(queue);
        self->type = type;
        self->status = queue ? CL_QUEUED : CL_SUBMITTED;
        self->queued_ns = now_ns();
    }
    return self;
}

/* Under the lock. Converts the device's times to the host's clock. The offset between the clocks is
 * unknown, but work cannot start before it was submitted, which gives a lower bound; the queue
 * keeps the greatest so far. Work that the host did keeps the host's times. */
static void take_device_times(cl_event self, quoin_interval time) {
    cl_command_queue queue = self->queue;
    if (!time.end_ns)
        return;
    int64_t offset_ns = (int64_t)(self->submit_ns - time.start_ns);
    if (!queue->has_clock_offset || offset_ns > queue->clock_offset_ns)
        queue->clock_offset_ns = offset_ns;
    queue->has_clock_offset = true;
    self->start_ns = time.start_ns + (cl_ulong)queue->clock_offset_ns;
    self->end_ns = time.end_ns + (cl_ulong)queue->clock_offset_ns;
}

cl_int event_wait(cl_event self) {
    cl_context context = self->base.context;
    pthread_mutex_lock(&context->lock);
    while (!self->submitted) {
        DEFER_CANCELLATION;
        pthread_cond_wait(&context->changed, &context->lock);
    }
    cl_int status = self->status;
    pthread_mutex_unlock(&context->lock);
    if (status <= CL_COMPLETE)
        return status;

    quoin_error *error = quoin_marker_wait(self->marker);
    if (quoin_error_code(error) == QUOIN_TIMED_OUT) {
        if (!quoin_marker_poll(self->marker)) {
            context_report(context, error);
            return status;
        }
        /* Either the work itself timed out, or it has just ended. */
        quoin_error_release(error);
        error = quoin_marker_wait(self->marker);
    }
    quoin_interval time = quoin_marker_time(self->marker);
    status = status_of(quoin_error_code(error));
    pthread_mutex_lock(&context->lock);
    bool first = self->status > CL_COMPLETE;
    if (first) {
        self->status = status;
        take_device_times(self, time);
    }
    pthread_mutex_unlock(&context->lock);
    if (first)
        context_report(context, quoin_error_retain(error));
    quoin_error_release(error);
    return status;
}

static cl_int event_poll(cl_event self) {
    pthread_mutex_lock(&self->base.context->lock);
    cl_int status = self->status;
    quoin_marker *marker = self->marker;
    pthread_mutex_unlock(&self->base.context->lock);
    return status > CL_COMPLETE && marker && quoin_marker_poll(marker) ? event_wait(self) : status;
}

static void callback_run(void *user, const quoin_error *unused) {
    DEFER_CANCELLATION;
    (void)unused;
    event_callback *self = user;
    cl_int status =
        self->status == CL_SUBMITTED ? event_poll(self->event) : event_wait(self->event);
    if (self->status != CL_SUBMITTED && status > CL_COMPLETE)
        status = CL_OUT_OF_RESOURCES;
    self->function(self->event, status < 0 ? status : self->status, self->user);
    release(self->event);
    free(self);
}

/* For a submitted event. If it is still running, a new marker on its stream runs the callback. */
static void callback_start(event_callback *self) {
    quoin_marker *later = NULL;
    if (self->status != CL_SUBMITTED && event_poll(self->event) > CL_COMPLETE)
        later = quoin_marker_create(self->event->queue->stream,
                                    &(quoin_marker_desc){.callback = callback_run, .user = self});
    if (!later)
        callback_run(self, NULL);
    quoin_marker_release(later);
}

void event_submit(cl_event self, quoin_marker *marker, cl_int status) {
    cl_context context = self->base.context;
    pthread_mutex_lock(&context->lock);
    self->submitted = true;
    self->marker = marker;
    self->status = marker ? CL_SUBMITTED : status;
    self->start_ns = self->submit_ns;
    self->end_ns = now_ns();
    event_callback *callbacks = self->callbacks;
    self->callbacks = NULL;
    pthread_cond_broadcast(&context->changed);
    pthread_mutex_unlock(&context->lock);
    while (callbacks) {
        event_callback *next = callbacks->next;
        callback_start(callbacks);
        callbacks = next;
    }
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

    pthread_mutex_lock(&self->base.context->lock);
    *callback = (event_callback){self->callbacks, retain(self), status, function, user};
    bool waits = !self->submitted && self->status > status;
    if (waits)
        self->callbacks = callback;
    pthread_mutex_unlock(&self->base.context->lock);
    if (!waits)
        callback_start(callback);
    return CL_SUCCESS;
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
    pthread_mutex_lock(&self->base.context->lock);
    bool set_before = self->status <= CL_COMPLETE;
    if (!set_before)
        self->status = status;
    pthread_mutex_unlock(&self->base.context->lock);
    if (set_before)
        return CL_INVALID_OPERATION;

    retain(self);
    event_submit(self, NULL, status);
    queues_advance(self->base.context);
    release(self);
    return CL_SUCCESS;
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
        cl_int status = event_wait(events[i]);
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
    case CL_EVENT_COMMAND_EXECUTION_STATUS: return PUT_INFO(to, cl_int, event_poll(self));
    case CL_EVENT_REFERENCE_COUNT: return PUT_INFO(to, cl_uint, self->base.refs);
    default: return CL_INVALID_VALUE;
    }
}

cl_int clGetEventProfilingInfo(cl_event self, cl_profiling_info name, size_t capacity, void *value,
                               size_t *size) {
    info_out to = {capacity, value, size};
    if (!object_is(self, KIND_EVENT))
        return CL_INVALID_EVENT;
    if (!self->queue || !self->queue->properties || event_poll(self) != CL_COMPLETE)
        return CL_PROFILING_INFO_NOT_AVAILABLE;
    switch (name) {
    case CL_PROFILING_COMMAND_QUEUED: return PUT_INFO(to, cl_ulong, self->queued_ns);
    case CL_PROFILING_COMMAND_SUBMIT: return PUT_INFO(to, cl_ulong, self->submit_ns);
    case CL_PROFILING_COMMAND_START: return PUT_INFO(to, cl_ulong, self->start_ns);
    case CL_PROFILING_COMMAND_END: return PUT_INFO(to, cl_ulong, self->end_ns);
    default: return CL_INVALID_VALUE;
    }
}
