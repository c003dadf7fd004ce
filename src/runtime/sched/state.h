/* state.h: the scheduler's own structures. Only files in this folder may include it.
 *
 * Every command, fence and failed call takes the next sequence number of its device, and so does
 * external work. So the pending commands of all queues have one order: that of the calls. Skipped
 * work and copies made by the host get no entry. A skip fails its outputs at once, and the host
 * copies only after all conflicting commands have retired, so a late fault cannot pass through
 * either.
 *
 * Invariant: retired <= completed <= submitted, and an open batch has the serial submitted + 1. A
 * batch waits only for submitted serials, and retires only after them. So when a batch retires,
 * every fault that could reach its commands has been propagated to them. verify.c checks this.
 */
#ifndef QUOIN_RUNTIME_SCHED_STATE_H
#define QUOIN_RUNTIME_SCHED_STATE_H

#include "runtime/sched/fence.h"
#include "runtime/sched/staging.h"
#include "runtime/sched/task.h"
#include "runtime/sched/tracker.h"

/* ---- Batches ---- */

/* What the scheduler knows of one command, until it retires. */
typedef struct quoin_entry {
    uint64_t sequence;
    const char *name;
    quoin_access *accesses;
    size_t access_count;
    quoin_failure *failure;       /* found late: its own fault, or one propagated to it */
    quoin_staging_block *staging; /* retained */
    quoin_failure **report;       /* as in quoin_work */
} quoin_entry;

/* A batch, and all that it points to. Reused, so that a warm launch allocates nothing. */
typedef struct quoin_sched_batch {
    quoin_batch backend; /* what the back end is given */
    struct quoin_sched_batch *next;
    quoin_command *commands;
    quoin_entry *entries; /* one for each command */
    quoin_region faults;  /* a zeroed fault record for each command */
    char *arena;          /* accesses, argument blocks, bindings and patterns */
    size_t arena_size, arena_used;

    quoin_point after[QUOIN_BATCH_WAITS];      /* the batches of other queues that it follows */
    quoin_batch_wait waits[QUOIN_BATCH_WAITS]; /* those that had not completed at submission */
    size_t after_count;

    /* Of the external work that an empty batch stands for. The tracker is NULL if there is none. */
    quoin_access external;
    uint64_t external_sequence;

    uint64_t first_sequence; /* no entry has a lower one */
    uint64_t bytes;          /* that its commands access */
    uint64_t submitted_ns;   /* only in a trace */
    bool seen_by_service;    /* the service thread submits it at its next pass */
    bool prints;
} quoin_sched_batch;

/* ---- A queue, by owner ---- */

/* Grown by batch.c and queue.c, and shrunk by retire.c. */
typedef struct quoin_queue_batches {
    uint64_t submitted, completed, retired; /* serials */
    quoin_sched_batch *open;
    quoin_sched_batch *oldest, *newest; /* submitted, and not retired */
    size_t commands_in_flight;
    bool retiring; /* a thread is retiring the oldest, and has dropped the lock */
} quoin_queue_batches;

/* order.c: points of other queues that this one already follows, by queue index. */
typedef struct quoin_queue_order {
    quoin_point follows[QUOIN_QUEUE_FOLLOWS];
} quoin_queue_order;

/* staging.c */
typedef struct quoin_queue_staging {
    quoin_staging_block *filling;
    size_t block_count;
} quoin_queue_staging;

/* window.c */
typedef struct quoin_queue_windows {
    quoin_window since_sync, since_marker;
    quoin_window *open; /* syncs in progress, and profiles */
    uint32_t timers;    /* its batches are timed while this is not 0 */
} quoin_queue_windows;

/* fence.c: in serial order. */
typedef struct quoin_queue_fences {
    quoin_fence *first, *last;
} quoin_queue_fences;

/* propagate.c: the queue's next command to visit. */
typedef struct quoin_queue_cursor {
    quoin_sched_batch *batch;
    size_t index;
} quoin_queue_cursor;

struct quoin_queue {
    /* queue.c. The label and the track change only when the queue is acquired. */
    quoin_device *device;
    size_t index;
    void *native; /* set once, before its first batch opens */
    char label[64];
    uint64_t track; /* in the trace */
    quoin_queue *next QUOIN_GUARDED;
    bool acquired QUOIN_GUARDED;

    quoin_queue_batches batches QUOIN_GUARDED;
    quoin_queue_order order QUOIN_GUARDED;
    quoin_queue_staging staging QUOIN_GUARDED;
    quoin_queue_windows windows QUOIN_GUARDED;
    quoin_queue_fences fences QUOIN_GUARDED;
    quoin_queue_cursor cursor QUOIN_GUARDED;
};

/* The oldest batch that has not retired, submitted or open; or NULL. */
QUOIN_LOCKED static inline quoin_sched_batch *quoin_queue_first_batch(const quoin_queue *queue) {
    return queue->batches.oldest ? queue->batches.oldest : queue->batches.open;
}

QUOIN_LOCKED static inline quoin_sched_batch *
quoin_queue_next_batch(const quoin_queue *queue, const quoin_sched_batch *batch) {
    return batch == queue->batches.newest ? queue->batches.open : batch->next;
}

/* ---- The scheduler of a device, by owner ---- */

/* staging.c */
typedef struct quoin_staging_pool {
    quoin_staging_block *spare, *small_spare; /* the latest to be used comes first */
    quoin_staging_block *records;
    size_t bytes;      /* of all blocks, in use or not */
    size_t used_bytes; /* of the blocks that queues have */
    uint64_t tick_ns;  /* when next to look for blocks to free; 0 if no tick is set */
} quoin_staging_pool;

typedef struct quoin_task_list {
    quoin_task *first, *last;
} quoin_task_list;

/* task.c: what the service thread has to do, and how to wake it. */
typedef struct quoin_tasks {
    quoin_task_list ready, deferred;
    bool notified; /* something happened since its last pass */
    bool sleeping; /* it will not make a pass within a tick, unless woken */
} quoin_tasks;

/* service.c */
typedef struct quoin_service {
    pthread_t thread;
    const struct quoin_service_hooks *hooks;
    bool stopping QUOIN_GUARDED;
    bool destroys_device QUOIN_GUARDED; /* the last release came from one of its own tasks */
} quoin_service;

/* batch_trace.c: what to add to the device's clock to get the host's. */
typedef struct quoin_clock_offset {
    int64_t ns;
    bool known;
} quoin_clock_offset;

typedef struct quoin_scheduler {
    uint64_t sequence QUOIN_GUARDED;   /* the latest number given out */
    quoin_queue *queues QUOIN_GUARDED; /* by index; reused, and freed only when the device closes */
    quoin_sched_batch *spare_batches QUOIN_GUARDED;
    uint64_t launch_count QUOIN_GUARDED;
    atomic_uint_least64_t batch_count; /* the service thread also reads it without the lock */

    quoin_staging_pool staging QUOIN_GUARDED;
    quoin_tasks tasks QUOIN_GUARDED;
    pthread_cond_t wake; /* the service thread sleeps on it */
    quoin_service service;
    quoin_clock_offset clock_offset QUOIN_GUARDED;
} quoin_scheduler;

#endif
