/* queue.c: command queues, and the order in which commands are submitted to Quoin.
 *
 * An enqueue call submits its command at once if the queue is idle and every event that the command
 * waits for has been submitted. Otherwise it defers the command. Whichever thread next submits a
 * command or sets a user event then submits all that have become ready.
 *
 * Invariant: a queue is in its context's deferred_queues exactly while it has deferred commands.
 * Each of those has an event, which keeps the queue alive.
 */
#include "device.h"

static void queue_destroy(void *handle) {
    quoin_stream_release(((cl_command_queue)handle)->stream);
}

cl_command_queue clCreateCommandQueue(cl_context context, cl_device_id device,
                                      cl_command_queue_properties properties, cl_int *result) {
    cl_uint index;
    if (!object_is(context, KIND_CONTEXT))
        return created(NULL, CL_INVALID_CONTEXT, result);
    if (!context_find_device(context, device, &index))
        return created(NULL, CL_INVALID_DEVICE, result);
    if (properties &
        ~(cl_bitfield)(CL_QUEUE_PROFILING_ENABLE | CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE))
        return created(NULL, CL_INVALID_VALUE, result);
    if (properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE)
        return created(NULL, CL_INVALID_QUEUE_PROPERTIES, result);

    cl_command_queue self = object_create(sizeof *self, KIND_QUEUE, context, queue_destroy);
    if (!self)
        return created(NULL, CL_OUT_OF_HOST_MEMORY, result);
    self->device = index;
    self->properties = properties;
    quoin_stream_desc desc = {.label = "OpenCL queue", .timed = properties != 0};
    cl_int status =
        context_report(context, quoin_stream_create(device->device, &desc, &self->stream));
    return created(self, status ? CL_OUT_OF_RESOURCES : CL_SUCCESS, result);
}

/* From OpenCL 2.0, but many programs call it whatever the version. */
cl_command_queue clCreateCommandQueueWithProperties(cl_context context, cl_device_id device,
                                                    const cl_queue_properties *list,
                                                    cl_int *result) {
    bool has_flags = list && list[0] == CL_QUEUE_PROPERTIES;
    if (list && list[has_flags ? 2 : 0])
        return created(NULL, CL_INVALID_VALUE, result);
    return clCreateCommandQueue(context, device, has_flags ? list[1] : 0, result);
}

cl_int clGetCommandQueueInfo(cl_command_queue self, cl_command_queue_info name, size_t capacity,
                             void *value, size_t *size) {
    info_out to = {capacity, value, size};
    if (!object_is(self, KIND_QUEUE))
        return CL_INVALID_COMMAND_QUEUE;
    switch (name) {
    case CL_QUEUE_CONTEXT: return PUT_INFO(to, cl_context, self->base.context);
    case CL_QUEUE_DEVICE:
        return PUT_INFO(to, cl_device_id, self->base.context->devices[self->device]);
    case CL_QUEUE_REFERENCE_COUNT: return PUT_INFO(to, cl_uint, self->base.refs);
    case CL_QUEUE_PROPERTIES: return PUT_INFO(to, cl_command_queue_properties, self->properties);
    default: return CL_INVALID_VALUE;
    }
}

static void command_destroy(command *self) {
    if (self->dispose)
        self->dispose(self);
    for (cl_uint i = 0; i < self->wait_count; i++)
        release(self->waits[i]);
    release(self->event);
    free(self->waits);
    free(self);
}

/* Under the lock. */
static bool command_is_ready(const command *self) {
    for (cl_uint i = 0; i < self->wait_count; i++)
        if (!self->waits[i]->submitted)
            return false;
    return true;
}

/* Quoin orders only work that shares a buffer. Another queue's event orders everything before it,
 * so the host waits for that event. CL_OUT_OF_RESOURCES if a wait times out. */
static cl_int await_events(cl_command_queue queue, const command *self) {
    cl_int status = CL_SUCCESS;
    for (cl_uint i = 0; i < self->wait_count; i++) {
        cl_event wait = self->waits[i];
        cl_int outcome = wait->queue != queue || !wait->marker ? event_wait(wait) : CL_COMPLETE;
        if (outcome > CL_COMPLETE)
            return CL_OUT_OF_RESOURCES;
        if (outcome != CL_COMPLETE)
            status = CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST;
    }
    return status;
}

/* Consumes the command, and leaves the queue free for the next. */
static cl_int command_submit(cl_command_queue queue, command *self) {
    cl_context context = queue->base.context;
    cl_int status = await_events(queue, self);
    /* After a time-out no event has failed, so it is this command's own failure. */
    cl_int failure = status == CL_OUT_OF_RESOURCES ? status : CL_SUCCESS;
    if (self->event)
        self->event->submit_ns = now_ns();
    if (!status && self->run)
        failure = self->run(queue, self);
    if (failure && !status) {
        /* Consume the failure with a marker now, or the stream's next marker would report it on
         * another command's event. */
        quoin_marker_release(quoin_marker_create(queue->stream, NULL));
        status = failure;
    }

    quoin_marker *marker = !status && self->event ? quoin_marker_create(queue->stream, NULL) : NULL;
    pthread_mutex_lock(&context->lock);
    queue->busy = false;
    if (self->deferred && !queue->unreported)
        queue->unreported = failure;
    pthread_mutex_unlock(&context->lock);
    if (self->event)
        event_submit(self->event, marker, status ? status : CL_OUT_OF_HOST_MEMORY);
    command_destroy(self);
    return status;
}

/* Under the lock. Marks the queue busy. */
static command *take_ready(cl_context context, cl_command_queue *owner) {
    for (cl_command_queue *link = &context->deferred_queues; *link;
         link = &(*link)->next_deferred) {
        cl_command_queue queue = *owner = *link;
        command *first = queue->first;
        if (queue->busy || !command_is_ready(first))
            continue;
        queue->busy = true;
        queue->first = first->next;
        if (!queue->first)
            *link = queue->next_deferred;
        return first;
    }
    return NULL;
}

void queues_advance(cl_context context) {
    retain(context);
    for (;;) {
        cl_command_queue queue;
        pthread_mutex_lock(&context->lock);
        command *ready = take_ready(context, &queue);
        pthread_mutex_unlock(&context->lock);
        if (!ready)
            break;
        command_submit(queue, ready);
    }
    release(context);
}

cl_int enqueue_check(const enqueue_call *call) {
    if (!object_is(call->queue, KIND_QUEUE))
        return CL_INVALID_COMMAND_QUEUE;
    if (!call->waits != !call->wait_count)
        return CL_INVALID_EVENT_WAIT_LIST;
    for (cl_uint i = 0; i < call->wait_count; i++) {
        if (!object_is(call->waits[i], KIND_EVENT))
            return CL_INVALID_EVENT_WAIT_LIST;
        if (call->waits[i]->base.context != call->queue->base.context)
            return CL_INVALID_CONTEXT;
    }
    return CL_SUCCESS;
}

/* Under the lock. */
static void defer(cl_command_queue queue, command *work) {
    if (!queue->first) {
        queue->next_deferred = queue->base.context->deferred_queues;
        queue->base.context->deferred_queues = queue;
    }
    *(queue->first ? &queue->last->next : &queue->first) = work;
    queue->last = work;
    work->deferred = true;
}

cl_int enqueue(const enqueue_call *call, command *work) {
    cl_command_queue queue = call->queue;
    cl_context context = queue->base.context;
    if (!work)
        return CL_OUT_OF_HOST_MEMORY;
    work->waits = call->wait_count ? calloc(call->wait_count, sizeof *work->waits) : NULL;
    for (; work->waits && work->wait_count < call->wait_count; work->wait_count++)
        work->waits[work->wait_count] = retain(call->waits[work->wait_count]);

    pthread_mutex_lock(&context->lock);
    bool deferred = queue->first || queue->busy || !command_is_ready(work);
    bool needs_event = deferred || call->event || call->blocking || queue->properties;
    cl_event event = needs_event ? event_create(context, queue, call->type) : NULL;
    work->event = retain(event);
    bool complete = work->wait_count == call->wait_count && (event || !needs_event);
    if (complete && deferred)
        defer(queue, work);
    else if (complete)
        queue->busy = true;
    pthread_mutex_unlock(&context->lock);

    cl_int status = complete ? CL_SUCCESS : CL_OUT_OF_HOST_MEMORY;
    if (!complete) {
        command_destroy(work);
    } else if (!deferred) {
        status = command_submit(queue, work);
        if (status == CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST && !call->blocking)
            status = CL_SUCCESS;
        queues_advance(context);
    }
    if (!status && call->blocking)
        status = event_wait(event);
    if (status > CL_COMPLETE)
        status = CL_OUT_OF_RESOURCES;
    if (!status && call->event)
        *call->event = retain(event);
    release(event);
    return status;
}

static cl_int enqueue_marker(enqueue_call call) {
    cl_int status = enqueue_check(&call);
    return status ? status : enqueue(&call, calloc(1, sizeof(command)));
}

cl_int clEnqueueMarkerWithWaitList(cl_command_queue queue, cl_uint wait_count,
                                   const cl_event *waits, cl_event *event) {
    return enqueue_marker(
        (enqueue_call){queue, CL_COMMAND_MARKER, wait_count, waits, event, false});
}

cl_int clEnqueueBarrierWithWaitList(cl_command_queue queue, cl_uint wait_count,
                                    const cl_event *waits, cl_event *event) {
    return enqueue_marker(
        (enqueue_call){queue, CL_COMMAND_BARRIER, wait_count, waits, event, false});
}

cl_int clEnqueueMarker(cl_command_queue queue, cl_event *event) {
    return event ? clEnqueueMarkerWithWaitList(queue, 0, NULL, event) : CL_INVALID_VALUE;
}

cl_int clEnqueueBarrier(cl_command_queue queue) {
    return clEnqueueBarrierWithWaitList(queue, 0, NULL, NULL);
}

cl_int clEnqueueWaitForEvents(cl_command_queue queue, cl_uint count, const cl_event *events) {
    cl_int status = count && events ? clEnqueueBarrierWithWaitList(queue, count, events, NULL)
                                    : CL_INVALID_VALUE;
    return status == CL_INVALID_EVENT_WAIT_LIST ? CL_INVALID_EVENT : status;
}

cl_int clFlush(cl_command_queue self) {
    if (!object_is(self, KIND_QUEUE))
        return CL_INVALID_COMMAND_QUEUE;
    quoin_stream_flush(self->stream);
    return CL_SUCCESS;
}

cl_int clFinish(cl_command_queue self) {
    cl_event end = NULL;
    cl_int status = enqueue_marker((enqueue_call){self, CL_COMMAND_MARKER, .event = &end});
    if (status == CL_INVALID_COMMAND_QUEUE)
        return status;
    if (!status)
        status = event_wait(end);
    release(end);
    /* After a time-out, the queue's failures are left for the next call to report. */
    if (status > CL_COMPLETE)
        return CL_OUT_OF_RESOURCES;
    /* A failure may have gone to an event that nobody looks at. */
    pthread_mutex_lock(&self->base.context->lock);
    status = status ? status : self->unreported;
    self->unreported = CL_SUCCESS;
    pthread_mutex_unlock(&self->base.context->lock);
    quoin_error *error = quoin_stream_sync(self->stream);
    if (!status)
        return context_report(self->base.context, error);
    quoin_error_release(error);
    return status;
}
