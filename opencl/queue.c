/* queue.c: command queues, and the calls that only order or wait for their commands. */
#include "queue.h"

#include "device.h"

static void queue_destroy(void *handle) {
    cl_command_queue self = handle;
    worker_end(self->submitter);
    worker_end(self->notifier);
    late_failures_destroy(&self->late);
    quoin_marker_release(self->given.after_work);
    quoin_marker_release(self->given.before_staged);
    quoin_marker_release(self->given.after_reads);
    quoin_stream_release(self->stream);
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

    cl_command_queue self = object_create(sizeof *self, KIND_QUEUE, context, queue_destroy);
    if (!self)
        return created(NULL, CL_OUT_OF_HOST_MEMORY, result);
    self->device = index;
    self->properties = properties;
    quoin_stream_desc desc = {.label = "OpenCL queue", .timed = queue_is_profiled(self)};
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
    if (!object_is(queue, KIND_QUEUE))
        return CL_INVALID_COMMAND_QUEUE;
    return event ? clEnqueueMarkerWithWaitList(queue, 0, NULL, event) : CL_INVALID_VALUE;
}

cl_int clEnqueueBarrier(cl_command_queue queue) {
    return clEnqueueBarrierWithWaitList(queue, 0, NULL, NULL);
}

cl_int clEnqueueWaitForEvents(cl_command_queue queue, cl_uint count, const cl_event *events) {
    if (!object_is(queue, KIND_QUEUE))
        return CL_INVALID_COMMAND_QUEUE;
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
        status = event_show(end, event_wait(end));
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
