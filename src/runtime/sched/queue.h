/* queue.h: batches, their order across queues, and the log.
 *
 * Every call that enqueues takes the next place in the device's log. The log is the entries of
 * all the batches that have not retired, merged by place. Skips and host copies need no entry: a
 * skip fails its outputs at once, and a host copy happens only after all that conflicts with it
 * has retired, so no late fault can pass through either.
 *
 * Invariant: retired <= completed <= submitted, and an open batch has the serial submitted + 1. A
 * batch waits only for submitted serials, and retires only after them. So by the time a batch
 * retires, every fault that could reach its entries has been carried to them.
 *
 * Threading: everything here is locked.
 */
#ifndef QUOIN_RUNTIME_QUEUE_H
#define QUOIN_RUNTIME_QUEUE_H

#include "runtime/resource/storage.h"
#include "runtime/sched/staging.h"
#include "runtime/sched/window.h"

enum {
    QUOIN_ACCESS_READ = QUOIN_ROLE_IN,
    QUOIN_ACCESS_WRITE = QUOIN_ROLE_OUT,
    QUOIN_ACCESS_HEAL = 1 << 2, /* with WRITE: every byte is overwritten */
    QUOIN_ACCESS_RAW = 1 << 3   /* ordered like a read, but blind to failures */
};

/* Never empty. */
typedef struct quoin_access {
    quoin_storage *storage;
    size_t begin, end;
    uint32_t mode;     /* QUOIN_ACCESS_* */
    int32_t parameter; /* of a launch */
} quoin_access;

/* What the log knows of one command. */
typedef struct quoin_entry {
    uint64_t place;
    const char *name; /* a kernel's, or "copy", "write", ... */
    quoin_access *accesses;
    size_t access_count;
    quoin_failure *failure; /* found late: its own, or carried to it */
    quoin_stage *stage;     /* held until it retires */
    quoin_failure **report; /* if set, its failure goes here, and its stream does not hear of it */
} quoin_entry;

typedef struct quoin_point {
    quoin_queue *queue;
    uint64_t serial;
} quoin_point;

enum { QUOIN_BATCH_WAITS = 8, QUOIN_QUEUE_BATCHES = 256, QUOIN_QUEUE_KNOWN = 32 };

/* A batch, and all that it points to. Reused, so that a warm launch allocates nothing. */
typedef struct quoin_work {
    quoin_batch batch;
    struct quoin_work *next;
    quoin_command *commands;
    quoin_entry *entries; /* one for each command */
    quoin_region faults;  /* a zeroed record for each command */
    char *room;           /* accesses, argument blocks, bindings and patterns */
    size_t room_size, room_used;
    quoin_point after[QUOIN_BATCH_WAITS];
    quoin_batch_wait waits[QUOIN_BATCH_WAITS]; /* those of them that the device must wait for */
    size_t after_count;
    quoin_storage *outside; /* mentioned by the outside work that the batch stands for */
    uint64_t place;         /* no entry's is earlier */
    uint64_t bytes, submitted_ns;
    bool noticed; /* the service thread has seen it open */
    bool prints;
} quoin_work;

struct quoin_queue {
    quoin_device *device;
    quoin_queue *next;
    void *native; /* made for its first batch */
    size_t index;
    char label[64];
    bool taken;

    uint64_t submitted, completed, retired;
    quoin_work *open, *oldest, *newest; /* the last two: submitted and not retired */
    size_t commands_in_flight;
    bool retiring;                        /* a thread is retiring the oldest, without the lock */
    quoin_point known[QUOIN_QUEUE_KNOWN]; /* by index: serials that it is ordered after already */

    quoin_stage *stage; /* the one being filled */
    size_t stage_count;

    quoin_window unsynced, unmarked; /* since its stream's last sync, and last marker */
    quoin_window *windows;           /* syncs in progress, and open profiles */
    quoin_marker *first_marker, *last_marker;
    uint32_t timers; /* how many want its batches timed */
    uint64_t track;  /* in the trace */

    quoin_work *cursor; /* while a fault is carried through the log */
    size_t cursor_index;
};

/* The serial that covers all that the queue has been given. */
static inline uint64_t quoin_queue_latest(const quoin_queue *queue) {
    return queue->submitted + (queue->open != NULL);
}

static inline bool quoin_queue_idle(const quoin_queue *queue) {
    return queue->retired == quoin_queue_latest(queue);
}

/* An idle queue that nobody has, or a new one. NULL if the host is out of memory. */
quoin_queue *quoin_queue_take(quoin_device *device, const char *label);
/* Its work goes on. */
void quoin_queue_give_back(quoin_queue *queue);
/* Makes the back end's queue, if that is still to do. */
QUOIN_MUST_USE quoin_error *quoin_queue_start(quoin_queue *queue);
/* Frees the queues and batches of a device that has no work left. Needs no lock. */
void quoin_queues_destroy(quoin_device *device);

/* Waits, for the oldest batch alone, while too much is in flight. */
void quoin_queue_admit(quoin_queue *queue);

typedef struct quoin_slot {
    quoin_command *command;
    quoin_entry *entry;
    quoin_region fault;
    char *room; /* aligned for an argument block */
} quoin_slot;

/* Orders the queue after all that conflicts with the accesses, and makes a slot for one command.
 * The caller has dealt with tickets and failed inputs. It fills in the command, and commits,
 * without dropping the lock. */
QUOIN_MUST_USE quoin_error *quoin_queue_reserve(quoin_queue *queue, const char *name,
                                                const quoin_access *accesses, size_t count,
                                                size_t room_bytes, quoin_slot *slot);
void quoin_queue_commit(quoin_queue *queue);

/* The same order without a command. On success the queue has an open batch. */
QUOIN_MUST_USE quoin_error *quoin_queue_order(quoin_queue *queue, const quoin_access *accesses,
                                              size_t count);

/* Notes that the open batch makes an access that it has been ordered for. */
void quoin_queue_record_use(quoin_queue *queue, const quoin_access *access);

/* Submits the open batch, if there is one. */
void quoin_queue_submit(quoin_queue *queue);

/* Waits. Submits the serial if need be, and retires it. False if the deadline came first. */
bool quoin_queue_await(quoin_queue *queue, uint64_t serial, uint64_t deadline_ns);

/* A root cause: logs it. Consumes the error. */
quoin_failure *quoin_device_failure(quoin_device *device, quoin_error *cause);

/* What the outputs inherit when a launch, or a transfer, is skipped for a failed input. */
quoin_failure *quoin_failure_of_skip(bool launch, const char *name, const quoin_storage *input,
                                     quoin_failure *cause);

/* Fails the bytes, unless they can never be written. */
void quoin_storage_fail(quoin_storage *storage, size_t begin, size_t end, uint64_t place,
                        quoin_failure *failure);

#endif
