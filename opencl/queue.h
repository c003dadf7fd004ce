/* queue.h: command queues, their commands and their events.
 *
 * Invariant: a queue's commands are submitted to its Quoin stream one at a time, by the thread that
 * has made the queue busy. The stream ends them in that order. A command is submitted only after
 * the events that it waits for have been, and those of other queues have ended.
 */
#ifndef QUOIN_OPENCL_QUEUE_H
#define QUOIN_OPENCL_QUEUE_H

#include "worker.h"

enum { MAX_PENDING_READS = 16 };

typedef struct command command;
typedef struct event_callback event_callback;

/* The addresses [begin, end) of the application's memory. */
typedef struct host_range {
    uintptr_t begin, end;
} host_range;

/* What a queue's stream has been given. It belongs to the thread that has made the queue busy. */
typedef struct stream_state {
    bool has_unmarked_work;
    quoin_marker *after_work;    /* the first marker after the latest marked work, or NULL */
    quoin_marker *before_staged; /* NULL at first */
    size_t staged_bytes;         /* copied by the host since that marker */
    /* Where asynchronous reads may still deliver, until the marker is reached. */
    host_range reads[MAX_PENDING_READS];
    size_t read_count;
    quoin_marker *after_reads;
} stream_state;

/* An asynchronous read whose outcome is not known yet. */
typedef struct pending_read {
    struct pending_read *next;
    quoin_marker *marker; /* owned */
    uint64_t number;      /* of its event, or else of the queue's next */
} pending_read;

typedef struct late_failures {
    pending_read *first_read, *last_read;
    /* Of the failures that the application has not seen, if the status is one. */
    cl_int status;
    quoin_error *cause;   /* NULL if the context has been told */
    uint64_t first, last; /* the numbers of their events */
} late_failures;

struct _cl_command_queue {
    object base;
    cl_uint device;
    cl_command_queue_properties properties;
    quoin_stream *stream;
    bool busy;
    stream_state given;
    late_failures late;

    /* command.c */
    command *first, *last;             /* deferred, in the order of their enqueue calls */
    command *first_ready, *last_ready; /* those of them that nothing blocks */
    command *barrier;                  /* the latest of them that is a barrier */
    size_t deferred_count;
    worker *submitter;
    cl_int unreported; /* a deferred command's first failure since the last clFinish */

    /* event.c. These do not retain their events, which leave when they are destroyed. */
    cl_event first_running, last_running; /* submitted, and not yet seen to end */
    cl_event unflushed;                   /* one whose batch could still take later commands */
    uint64_t submitted_events;
    cl_ulong last_end_ns;

    /* callback.c */
    worker *notifier;
    uint64_t watched; /* the number of the latest submitted event that has had callbacks */
    event_callback *first_due, *last_due;
};

static inline bool queue_is_profiled(cl_command_queue self) {
    return self->properties & CL_QUEUE_PROFILING_ENABLE;
}

/* Blocks a deferred command until an event is submitted. */
typedef struct dependency {
    struct dependency *next;
    command *dependent;
} dependency;

/* Where a command's profiling times come from. */
typedef enum event_timing {
    TIMED_BY_DEVICE,
    TIMED_BY_HOST, /* the host starts it, and the device may finish it */
    TIMED_AS_POINT /* it does no work, and takes place when the work before it ends */
} event_timing;

struct _cl_event {
    object base;
    cl_command_queue queue; /* NULL for a user event */
    cl_command_type type;
    cl_int status;
    bool aborted;            /* it has failed only because the application failed a user event */
    quoin_error *unreported; /* the cause of its failure, until the context has been told */
    event_callback *callbacks;
    dependency *dependents;

    bool submitted;       /* once set, the marker and the number never change */
    quoin_marker *marker; /* NULL for a user event, or a command that was not run */
    uint64_t number;      /* in its queue's order of submission */
    cl_event previous, next;

    event_timing timing;
    quoin_marker *before_work, *after_work; /* the second has the device's times */
    cl_ulong queued_ns, submit_ns, start_ns, end_ns;
};

/* Begins the struct of each kind of command. */
struct command {
    /* Submits the work to Quoin, with its memory objects on the queue's device. NULL: no work. */
    cl_int (*run)(cl_command_queue queue, command *self);
    /* Optional. Takes the place of run if a deferred command fails before it. */
    void (*fail_outputs)(command *self);
    void (*on_success)(command *self); /* optional; after its submission, even with no work */
    void (*dispose)(command *self);
    cl_mem *memories; /* retained; may hold NULLs */
    size_t memory_count;
    cl_mem overwritten; /* a root whose old bytes do not matter */

    /* What running it asks of the host. */
    bool on_host;        /* it is the host's work, and not the device's */
    bool to_host;        /* its result is in the application's memory */
    bool synchronous;    /* it may wait for the work before it */
    size_t copied_bytes; /* by the host */
    size_t runs;         /* pieces between gaps, each of which may be a command of Quoin's */
    host_range host;     /* the application's memory that it uses */

    /* command.c */
    cl_event event; /* NULL if nothing can ask about it */
    bool blocking;
    bool observed;    /* its call blocks, or gives the application an event */
    bool deferred;    /* its enqueue call does not submit it, and so cannot refuse it */
    bool follows_all; /* it waits for all the queue's earlier commands */
    cl_uint wait_count;
    cl_event *waits;
    dependency *dependencies;
    size_t blockers;
    command *previous, *next, *next_ready;
};

/* What every enqueue call is given. */
typedef struct enqueue_call {
    cl_command_queue queue;
    cl_command_type type;
    cl_uint wait_count;
    const cl_event *waits;
    cl_event *event;
    bool blocking;
} enqueue_call;

/* ---- command.c ---- */

cl_int enqueue_check(const enqueue_call *call);
/* Consumes the command, which came from calloc and is NULL if that failed. */
cl_int enqueue(const enqueue_call *call, command *work);
/* Under the lock. For the dependents of an event that has just been submitted. */
void commands_unblock(dependency *list);

/* ---- submit.c: for the thread that has made the queue busy ---- */

/* Whether submitting the command would neither wait for the device nor copy for long. */
bool submit_is_quick(cl_command_queue queue, const command *work);

typedef struct submission {
    cl_int status;
    bool aborted;         /* as for its event */
    quoin_marker *marker; /* for its event, if it has one and succeeded; owned */
} submission;

submission submit(cl_command_queue queue, command *work);

/* For a command's run. Later commands that use the same host memory wait for the read. */
cl_int submit_async_read(cl_command_queue queue, quoin_buffer *buffer, size_t offset, void *host,
                         size_t size);

/* ---- event.c ---- */

/* On the clock of quoin_marker_time. */
cl_ulong now_ns(void);
/* Whether the marker is reached before Quoin's wait limit. If not, a context that is not NULL is
 * told. */
bool marker_await(cl_context context, quoin_marker *marker);
cl_event event_create(cl_context context, cl_command_queue queue, cl_command_type type);
/* Under the lock. Consumes the marker. Without one, the event ends with the status. */
void event_submit(cl_event event, quoin_marker *marker, cl_int status);
/* Ends the queue's events up to this number, whose marker must have been reached. */
void events_end(cl_command_queue queue, uint64_t number);
/* The event's final status. If Quoin's wait limit passes first, the context is told, and the result
 * is above CL_COMPLETE: the event goes on, and can be waited for again. */
cl_int event_wait(cl_event event);
/* The event's status now. */
cl_int event_poll(cl_event event);
/* Returns the event's status, which the caller is about to give to the application. */
cl_int event_show(cl_event event, cl_int status);

/* ---- late_failures.c: all but the last are called under the lock ---- */

/* Consumes the cause, which may be NULL. */
void late_failure_add(cl_command_queue queue, uint64_t number, cl_int status, quoin_error *cause);
/* For the thread that has made the queue busy. Consumes the read, which came from malloc. */
void late_failures_watch(cl_command_queue queue, pending_read *read);
/* Adds the failures of the reads up to the event with this number, which must have been reached. */
void late_failures_collect(cl_command_queue queue, uint64_t number);
/* Fails a complete event that follows an unseen failure. */
void late_failures_apply(cl_event event);
/* The application has seen this event fail, which stands for all the failures before it. */
void late_failures_seen(cl_event event);
void late_failures_destroy(late_failures *self);

/* ---- callback.c ---- */

/* Under the lock, when the status of a queue's event has changed. */
void callbacks_schedule(cl_event event);
/* Calls the callbacks of a list, and frees them. */
void callbacks_run(event_callback *list);

#endif
