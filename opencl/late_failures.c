/* late_failures.c: failures that come after their enqueue calls have returned.
 *
 * A program often waits only for the last of several commands, and may ignore any event. But the
 * host memory of a read or a map cannot carry a failure, as a buffer does. So a late failure also
 * fails each later event of its queue that is looked at, until the application has seen one fail.
 */
#include "queue.h"

void late_failure_add(cl_command_queue queue, uint64_t number, cl_int status, quoin_error *cause) {
    late_failures *late = &queue->late;
    if (late->status) {
        quoin_error_release(cause);
        late->first = number < late->first ? number : late->first;
        late->last = number > late->last ? number : late->last;
    } else {
        late->status = status;
        late->cause = cause;
        late->first = late->last = number;
    }
}

void late_failures_watch(cl_command_queue queue, pending_read *read) {
    late_failures *late = &queue->late;
    read->next = NULL;
    read->number = queue->submitted_events + 1;
    *(late->first_read ? &late->last_read->next : &late->first_read) = read;
    late->last_read = read;
}

static void drop_first_read(late_failures *late) {
    pending_read *read = late->first_read;
    late->first_read = read->next;
    quoin_marker_release(read->marker);
    free(read);
}

void late_failures_collect(cl_command_queue queue, uint64_t number) {
    for (pending_read *read; (read = queue->late.first_read) && read->number <= number;) {
        quoin_error *error = quoin_marker_wait(read->marker);
        if (error)
            late_failure_add(queue, read->number, status_of(quoin_error_code(error)), error);
        drop_first_read(&queue->late);
    }
}

void late_failures_apply(cl_event event) {
    const late_failures *late = &event->queue->late;
    if (event->status == CL_COMPLETE && late->status && event->number >= late->first) {
        event->status = late->status;
        event->unreported = quoin_error_retain(late->cause);
    }
}

void late_failures_seen(cl_event event) {
    late_failures *late = &event->queue->late;
    if (event->number >= late->last) {
        quoin_error_release(late->cause);
        late->cause = NULL;
        late->status = CL_SUCCESS;
    } else if (event->number >= late->first) {
        late->first = event->number + 1;
    }
}

void late_failures_destroy(late_failures *self) {
    while (self->first_read)
        drop_first_read(self);
    quoin_error_release(self->cause);
}
