/* command.c: decides when a command is submitted, and by which thread.
 *
 * An enqueue call submits its command itself if nothing blocks the command, and if that is quick or
 * the call is a blocking one. Otherwise the command is deferred, and the queue's own thread submits
 * it once nothing blocks it. These block a command:
 *
 * - an event of its wait list that has not been submitted, such as a user event;
 * - a deferred barrier before it;
 * - any deferred command before it, if the queue is in order, or if it is a marker or a barrier
 *   without a wait list.
 *
 * Invariant: each deferred command has an event, which keeps the queue alive.
 */
#include <assert.h>

#include "queue.h"

/* A caller that gets this far ahead of the queue's thread waits for it. */
enum { MAX_DEFERRED_AHEAD = 16384 };

static void command_dispose(command *self) {
    if (self->dispose)
        self->dispose(self);
    for (size_t i = 0; i < self->memory_count; i++)
        release(self->memories[i]);
    for (cl_uint i = 0; i < self->wait_count; i++)
        release(self->waits[i]);
    free(self->waits);
    free(self->dependencies);
    free(self);
}

/* ---- Deferred commands. All these are called under the lock. ---- */

static void unblock(command *self) {
    assert(self->blockers);
    if (--self->blockers)
        return;
    cl_command_queue queue = self->event->queue;
    *(queue->first_ready ? &queue->last_ready->next_ready : &queue->first_ready) = self;
    queue->last_ready = self;
    if (!queue->busy)
        worker_wake(queue->submitter);
}

void commands_unblock(dependency *list) {
    for (; list; list = list->next)
        unblock(list->dependent);
}

static bool is_blocked(cl_command_queue queue, const command *self) {
    for (cl_uint i = 0; i < self->wait_count; i++)
        if (!self->waits[i]->submitted)
            return true;
    return queue->barrier || (self->follows_all && queue->first);
}

static void depend_on(command *self, size_t index, cl_event event) {
    if (event->submitted)
        return;
    self->dependencies[index] = (dependency){event->dependents, self};
    event->dependents = &self->dependencies[index];
    self->blockers++;
}

static void submit_ready(void *handle);

/* False if the host has no memory or thread for it. */
static bool defer(const enqueue_call *call, command *self) {
    cl_command_queue queue = call->queue;
    if (!self->event)
        self->event = event_create(queue->base.context, queue, call->type);
    self->dependencies = calloc((size_t)self->wait_count + 1, sizeof *self->dependencies);
    if (!self->event || !self->dependencies ||
        !worker_start(&queue->submitter, submit_ready, queue))
        return false;

    self->deferred = true;
    self->blockers = self->follows_all && queue->first ? 2 : 1;
    for (cl_uint i = 0; i < self->wait_count; i++)
        depend_on(self, i, self->waits[i]);
    if (queue->barrier)
        depend_on(self, self->wait_count, queue->barrier->event);
    if (call->type == CL_COMMAND_BARRIER)
        queue->barrier = self;
    self->previous = queue->last;
    *(queue->last ? &queue->last->next : &queue->first) = self;
    queue->last = self;
    queue->deferred_count++;
    unblock(self);
    return true;
}

/* Makes the queue busy. Returns whether its batch must end first, so that the event of the last
 * command there does not wait for the next. */
static bool occupy(cl_command_queue queue) {
    bool flushes = queue->unflushed != NULL;
    queue->unflushed = NULL;
    queue->busy = true;
    return flushes;
}

static void vacate(cl_command_queue queue) {
    queue->busy = false;
    if (queue->first_ready)
        worker_wake(queue->submitter);
    if (queue->first)
        pthread_cond_broadcast(&queue->base.context->changed);
}

static command *take_ready(cl_command_queue queue) {
    command *self = queue->first_ready;
    queue->first_ready = self->next_ready;
    *(self->previous ? &self->previous->next : &queue->first) = self->next;
    *(self->next ? &self->next->previous : &queue->last) = self->previous;
    queue->deferred_count--;
    if (queue->barrier == self)
        queue->barrier = NULL;
    if (!self->previous && self->next && self->next->follows_all)
        unblock(self->next);
    return self;
}

/* A queue's thread never waits here, since it may be the one that has to catch up. */
static void await_room(cl_command_queue queue) {
    while (queue->deferred_count >= MAX_DEFERRED_AHEAD && queue->first_ready &&
           !is_worker_thread()) {
        DEFER_CANCELLATION;
        pthread_cond_wait(&queue->base.context->changed, &queue->base.context->lock);
    }
}

/* ---- Submitting ---- */

/* Consumes the command, and vacates the queue. What the command holds is released before its event
 * can end. */
static submission command_submit(cl_command_queue queue, command *self) {
    submission result = submit(queue, self);
    cl_event event = self->event;
    bool is_late = self->deferred && result.status && !result.aborted;
    /* A failed output or an event tells of any other command. */
    bool may_go_unseen = !self->observed || (self->to_host && !self->blocking);
    if (!result.status && self->on_success)
        self->on_success(self);
    command_dispose(self);

    pthread_mutex_lock(&queue->base.context->lock);
    if (event) {
        event->aborted = result.aborted;
        event_submit(event, result.marker, result.status);
    }
    if (is_late && !queue->unreported)
        queue->unreported = result.status;
    if (is_late && may_go_unseen)
        late_failure_add(queue, queue->submitted_events, result.status, NULL);
    vacate(queue);
    pthread_mutex_unlock(&queue->base.context->lock);
    release(event);
    return result;
}

/* The work of the queue's thread. */
static void submit_ready(void *handle) {
    cl_command_queue queue = handle;
    for (;;) {
        pthread_mutex_lock(&queue->base.context->lock);
        bool has_work = queue->first_ready && !queue->busy;
        bool flushes = has_work && occupy(queue);
        command *ready = has_work ? take_ready(queue) : NULL;
        pthread_mutex_unlock(&queue->base.context->lock);
        if (!ready)
            return;
        if (flushes)
            quoin_stream_flush(queue->stream);
        command_submit(queue, ready);
    }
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

/* False if the host is out of memory. */
static bool command_prepare(command *self, const enqueue_call *call) {
    bool is_point = call->type == CL_COMMAND_MARKER || call->type == CL_COMMAND_BARRIER;
    self->blocking = call->blocking;
    self->observed = call->blocking || call->event;
    self->follows_all = !(call->queue->properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) ||
                        (is_point && !call->wait_count);
    if (call->wait_count && !(self->waits = calloc(call->wait_count, sizeof(cl_event))))
        return false;
    for (; self->wait_count < call->wait_count; self->wait_count++)
        self->waits[self->wait_count] = retain(call->waits[self->wait_count]);
    if (!self->observed)
        return true;
    self->event = event_create(call->queue->base.context, call->queue, call->type);
    return self->event != NULL;
}

/* Submits the command or defers it. If that succeeds, the command is consumed. */
static bool command_start(command *self, const enqueue_call *call, cl_int *status) {
    cl_command_queue queue = call->queue;
    pthread_mutex_t *lock = &queue->base.context->lock;
    pthread_mutex_lock(lock);
    await_room(queue);
    if (!queue->busy && !is_blocked(queue, self)) {
        bool flushes = occupy(queue);
        pthread_mutex_unlock(lock);
        if (flushes)
            quoin_stream_flush(queue->stream);
        if (call->blocking || submit_is_quick(queue, self)) {
            submission result = command_submit(queue, self);
            *status = result.aborted && !call->blocking ? CL_SUCCESS : result.status;
            return true;
        }
        pthread_mutex_lock(lock);
        vacate(queue);
    }
    bool deferred = defer(call, self);
    pthread_mutex_unlock(lock);
    return deferred;
}

cl_int enqueue(const enqueue_call *call, command *work) {
    if (!work)
        return CL_OUT_OF_HOST_MEMORY;
    bool prepared = command_prepare(work, call);
    cl_event event = retain(work->event);
    cl_int status = CL_SUCCESS;
    if (!prepared || !command_start(work, call, &status)) {
        release(work->event);
        command_dispose(work);
        status = CL_OUT_OF_HOST_MEMORY;
    }
    if (!status && call->blocking)
        status = event_show(event, event_wait(event));
    if (status > CL_COMPLETE)
        status = CL_OUT_OF_RESOURCES;
    if (!status && call->event)
        *call->event = event;
    else
        release(event);
    return status;
}
