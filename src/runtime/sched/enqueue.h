/* enqueue.h: the one way in which work enters the scheduler.
 *
 * The caller describes the work in a quoin_work. quoin_enqueue_wait then takes these steps:
 *
 *   1. waits until the queue has room, and no other thread's host lock is in the way;
 *   2. lets the caller check what depends on addresses, which may have changed during a wait;
 *   3. skips the work if an input has failed;
 *   4. orders the queue after conflicting work on other queues;
 *   5. lets the caller write the command;
 *   6. records the accesses, and submits the batch if it is full.
 *
 * Invariant: the lock is kept from step 2 to the end. So a fault is either known at step 3, or
 * found later and propagated to the new command. None can fall in between.
 */
#ifndef QUOIN_RUNTIME_SCHED_ENQUEUE_H
#define QUOIN_RUNTIME_SCHED_ENQUEUE_H

#include "runtime/sched/staging.h"
#include "runtime/sched/tracker.h"

typedef enum quoin_work_kind {
    QUOIN_WORK_TRANSFER, /* one command that is not a dispatch */
    QUOIN_WORK_LAUNCH,   /* one dispatch */
    /* These surround work that the application puts on the native queue itself. Each has one access
     * and no command, and is submitted at once. The first only waits for conflicting work; the
     * second also makes later work wait for it. */
    QUOIN_WORK_BEFORE_EXTERNAL,
    QUOIN_WORK_AFTER_EXTERNAL,
    /* Or these do, so that failures pass through it: each is a command that does nothing. At the
     * second the work is on the queue already, so that does not wait for room. */
    QUOIN_WORK_EXTERNAL,
    QUOIN_WORK_EXTERNAL_END
} quoin_work_kind;

/* Where a command is written. All of it lasts until the command retires. */
typedef struct quoin_slot {
    quoin_command *command;
    char *arena;        /* the bytes that the work asked for, aligned for an argument block */
    quoin_region fault; /* a zeroed fault record */
    quoin_region print; /* a print record, if the work prints */
} quoin_slot;

typedef struct quoin_work {
    quoin_work_kind kind;
    /* The caller holds the host lock of every access, so addresses are fixed. Otherwise it holds
     * none at all. */
    bool host_locked;
    bool prints;
    bool uncancellable; /* it only borrows the queue, so cancelling the queue's stream spares it */
    const char *name;   /* a kernel's, or "copy", "fill", ...; must last until the work retires */
    const quoin_access *accesses;
    size_t access_count;
    size_t arena_bytes;

    /* Optional. Retained until the command retires. Not for work that prints. */
    quoin_staging_block *staging;
    /* Optional. If the work is skipped or faults, the failure goes here instead of to the queue's
     * stream, unless one is here already. Must stay in place until the work retires. */
    quoin_failure **report;

    /* All are QUOIN_LOCKED, and only `encode` is required. `narrow_failure` is given an input's
     * first failure. It returns the first among the bytes that the work can really read, or NULL.
     * `heal_part` is for the accesses that have QUOIN_ACCESS_HEAL_PART. */
    quoin_error *(*check)(const void *context);
    quoin_failure *(*narrow_failure)(const void *context, const quoin_access *input,
                                     quoin_failure *first);
    void (*encode)(const void *context, const quoin_slot *slot);
    void (*heal_part)(const void *context, const quoin_access *access);
    const void *context;
} quoin_work;

/* Both are NULL if the work was enqueued. Otherwise one is set, and the caller releases it. */
typedef struct quoin_enqueued {
    quoin_error *error;  /* nothing has been failed: that is for the caller to do */
    quoin_failure *skip; /* an input had failed; this is now on the outputs, and reported */
} quoin_enqueued;

QUOIN_WAITS QUOIN_MUST_USE quoin_enqueued quoin_enqueue_wait(quoin_queue *queue,
                                                             const quoin_work *work);

/* Makes the queue's end follow all that the application has put on the native queue so far. */
QUOIN_LOCKED QUOIN_MUST_USE quoin_error *quoin_enqueue_after_native(quoin_queue *queue);

typedef struct quoin_copy_regions {
    quoin_region to, from;
} quoin_copy_regions;

/* The encode function of a copy. The context is a quoin_copy_regions. */
void quoin_encode_copy(const void *context, const quoin_slot *slot);

#endif
