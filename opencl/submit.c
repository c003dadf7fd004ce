/* submit.c: gives one command to its queue's stream.
 *
 * Quoin orders work by the buffers that it uses, and knows nothing of events or of the
 * application's memory. So the host waits for other queues' events, and for any asynchronous read
 * into memory that the command uses.
 */
#include "memory.h"

enum {
    QUICK_COPY_BYTES = 8 << 20,
    QUICK_RUNS = 4096,
    /* More could fill the stream, and so wait for the work before them. */
    FEW_RUNS = 64,
    /* Quoin makes a caller wait once its stream has about four times this in staging memory. */
    STAGING_BYTES = 8 << 20,
    /* A copy this small is taken to find room. Programs often reuse its source at once. */
    SMALL_COPY_BYTES = 64 << 10
};

/* ---- The stream ---- */

/* A new marker, or NULL. It takes the failures and the times of the work since the last. */
static quoin_marker *mark(cl_command_queue queue) {
    stream_state *given = &queue->given;
    quoin_marker *marker = quoin_marker_create(queue->stream, NULL);
    if (marker && given->has_unmarked_work) {
        quoin_marker_release(given->after_work);
        given->after_work = quoin_marker_retain(marker);
        given->has_unmarked_work = false;
    }
    return marker;
}

/* False if the host is out of memory. clFinish still reports the failures of that work. */
static bool mark_earlier_work(cl_command_queue queue) {
    if (queue->given.has_unmarked_work)
        quoin_marker_release(mark(queue));
    return !queue->given.has_unmarked_work;
}

static bool stream_is_idle(cl_command_queue queue) {
    return mark_earlier_work(queue) && quoin_marker_poll(queue->given.after_work);
}

/* Counts the bytes that are staged in rounds of STAGING_BYTES. A new round may begin once the round
 * before the last has left the staging memory. */
static bool staging_has_room(cl_command_queue queue, size_t size) {
    stream_state *given = &queue->given;
    if (given->staged_bytes + size <= STAGING_BYTES)
        return true;
    if (!quoin_marker_poll(given->before_staged) || !mark_earlier_work(queue))
        return false;
    quoin_marker_release(given->before_staged);
    given->before_staged = quoin_marker_retain(given->after_work);
    given->staged_bytes = 0;
    return true;
}

/* ---- Asynchronous reads ---- */

static bool meets_pending_read(stream_state *given, host_range range) {
    bool overlaps = false;
    for (size_t i = 0; i < given->read_count; i++)
        overlaps |= given->reads[i].begin < range.end && range.begin < given->reads[i].end;
    return overlaps && !quoin_marker_poll(given->after_reads);
}

cl_int submit_async_read(cl_command_queue queue, quoin_buffer *buffer, size_t offset, void *host,
                         size_t size) {
    stream_state *given = &queue->given;
    pending_read *read = malloc(sizeof *read);
    if (!read)
        return CL_OUT_OF_HOST_MEMORY;
    quoin_marker *marker = quoin_read_async(queue->stream, buffer, offset, host, size, NULL);
    if (quoin_marker_poll(marker)) {
        cl_int status = context_report(queue->base.context, quoin_marker_wait(marker));
        quoin_marker_release(marker);
        free(read);
        return status;
    }
    read->marker = quoin_marker_retain(marker);
    pthread_mutex_lock(&queue->base.context->lock);
    late_failures_watch(queue, read);
    pthread_mutex_unlock(&queue->base.context->lock);

    if (quoin_marker_poll(given->after_reads))
        given->read_count = 0;
    quoin_marker_release(given->after_reads);
    given->after_reads = marker;

    /* When the list is full, its last range grows. */
    host_range range = {(uintptr_t)host, (uintptr_t)host + size};
    if (given->read_count == MAX_PENDING_READS) {
        host_range last = given->reads[--given->read_count];
        range.begin = last.begin < range.begin ? last.begin : range.begin;
        range.end = last.end > range.end ? last.end : range.end;
    }
    given->reads[given->read_count++] = range;
    return CL_SUCCESS;
}

/* ---- Whether it is quick ---- */

static bool is_ordered_by_stream(cl_command_queue queue, cl_event wait) {
    return wait->queue == queue && wait->marker;
}

static bool may_wait(const command *work) {
    return work->synchronous || work->runs > FEW_RUNS;
}

static bool is_timed(cl_command_queue queue, const command *work) {
    return queue_is_profiled(queue) && work->event;
}

/* Whether none of the memory has to migrate and, if asked, none is being written. */
static bool memories_are_ready(cl_command_queue queue, const command *work, bool unwritten) {
    bool ready = true;
    if (!unwritten && queue->base.context->device_count == 1)
        return true;
    for (size_t i = 0; ready && i < work->memory_count; i++) {
        if (!work->memories[i])
            continue;
        quoin_buffer *buffer = memory_buffer_on(queue, work->memories[i]);
        quoin_error *error = buffer && unwritten ? quoin_buffer_wait_for(buffer, 0) : NULL;
        ready = buffer && quoin_error_code(error) != QUOIN_TIMED_OUT;
        quoin_error_release(error);
        quoin_buffer_release(buffer);
    }
    return ready;
}

bool submit_is_quick(cl_command_queue queue, const command *work) {
    /* A call that does not block must not return the failure of an event that it waits for. */
    for (cl_uint i = 0; i < work->wait_count; i++)
        if (!is_ordered_by_stream(queue, work->waits[i]) &&
            event_poll(work->waits[i]) != CL_COMPLETE && !work->waits[i]->aborted)
            return false;
    if (work->copied_bytes > QUICK_COPY_BYTES || work->runs > QUICK_RUNS ||
        (work->on_host && meets_pending_read(&queue->given, work->host)))
        return false;
    bool waits = may_wait(work) || (work->on_host && is_timed(queue, work));
    bool has_room = waits ? stream_is_idle(queue)
                          : work->copied_bytes <= SMALL_COPY_BYTES ||
                                staging_has_room(queue, work->copied_bytes);
    return has_room && memories_are_ready(queue, work, waits);
}

/* ---- Submitting ---- */

/* Only a blocking call asks whether an event of its own queue is known to have failed. Any other
 * command runs, and fails with the bytes that it reads. CL_OUT_OF_RESOURCES if a wait times out. */
static submission await_events(cl_command_queue queue, const command *work) {
    bool failed = false, aborted = false;
    for (cl_uint i = 0; i < work->wait_count; i++) {
        cl_event wait = work->waits[i];
        if (is_ordered_by_stream(queue, wait) && !(work->blocking && event_poll(wait) < 0))
            continue;
        cl_int outcome = event_wait(wait);
        if (outcome > CL_COMPLETE)
            return (submission){.status = CL_OUT_OF_RESOURCES};
        failed |= outcome != CL_COMPLETE;
        aborted |= wait->aborted;
    }
    return (submission){failed ? CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST : CL_SUCCESS, aborted,
                        NULL};
}

/* Waits for the earlier work that the host's own must follow. Work that is timed follows all of it,
 * so that its time holds no wait. So does work that would otherwise wait inside Quoin, on the
 * queue's thread: there it would hold up the application's calls on the same buffer. */
static cl_int await_stream(cl_command_queue queue, const command *work) {
    quoin_marker *marker = NULL;
    if (is_timed(queue, work) || (may_wait(work) && work->deferred)) {
        if (!mark_earlier_work(queue))
            return CL_OUT_OF_HOST_MEMORY;
        marker = queue->given.after_work;
    } else if (meets_pending_read(&queue->given, work->host)) {
        marker = queue->given.after_reads;
    }
    return !marker || marker_await(queue->base.context, marker) ? CL_SUCCESS : CL_OUT_OF_RESOURCES;
}

/* For a command that fails before it runs. An enqueue call that is still in progress refuses it. */
static cl_int abandon(command *work, cl_int status) {
    if (work->deferred && !work->blocking && work->fail_outputs)
        work->fail_outputs(work);
    return status;
}

static cl_int run(cl_command_queue queue, command *work) {
    bool timed = is_timed(queue, work);
    cl_int status = work->on_host ? await_stream(queue, work) : CL_SUCCESS;
    if (!status && timed && !mark_earlier_work(queue))
        status = CL_OUT_OF_HOST_MEMORY;
    if (status)
        return abandon(work, status);
    if (timed && work->on_host)
        work->event->start_ns = now_ns();
    else if (timed)
        work->event->before_work = quoin_marker_retain(queue->given.after_work);
    status = memories_acquire(queue, work);
    if (status) {
        abandon(work, status);
    } else {
        status = work->run(queue, work);
        queue->given.has_unmarked_work = true;
        queue->given.staged_bytes += work->copied_bytes;
    }
    memories_release(queue, work);
    if (timed && work->on_host)
        work->event->end_ns = now_ns();
    /* Consume the failure now, or the next marker would report it on another command's event. */
    if (status)
        mark_earlier_work(queue);
    return status;
}

submission submit(cl_command_queue queue, command *work) {
    submission waited = await_events(queue, work);
    if (waited.status && !waited.aborted)
        abandon(work, waited.status);
    if (waited.status)
        return waited;
    if (is_timed(queue, work))
        work->event->submit_ns = now_ns();
    /* Even an unmap that has nothing to write must not free what a read delivers to. */
    cl_int status = work->run       ? run(queue, work)
                    : work->on_host ? await_stream(queue, work)
                                    : CL_SUCCESS;
    if (status || !work->event)
        return (submission){.status = status};

    quoin_marker *marker = mark(queue);
    if (!marker)
        return (submission){.status = CL_OUT_OF_HOST_MEMORY};
    if (queue_is_profiled(queue)) {
        work->event->timing = !work->run      ? TIMED_AS_POINT
                              : work->on_host ? TIMED_BY_HOST
                                              : TIMED_BY_DEVICE;
        work->event->after_work = quoin_marker_retain(queue->given.after_work);
    }
    return (submission){.marker = marker};
}
