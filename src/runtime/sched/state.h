/* state.h: the scheduler's own structures. Only files in this folder may include it.
 *
 * Every command, fence and failed call takes the next sequence number of its device, and so does
 * external work. So the pending commands of all queues have one order: that of the calls. Skipped
 * work and copies made by the host get no entry. A skip fails its outputs at once, and the host
 * copies only after all conflicting commands have retired, so a late fault cannot pass through
 * either.
 *
 * Invariant: retired <= completed <= issued <= submitted, and an open batch has the serial
 * submitted + 1. A batch follows only submitted serials, and is issued and retires only after them.
 * So when a batch retires, every fault that could reach its commands has been propagated to them.
 * verify.c checks this.
 */
#ifndef QUOIN_RUNTIME_SCHED_STATE_H
#define QUOIN_RUNTIME_SCHED_STATE_H

#include "runtime/sched/fence.h"
#include "runtime/sched/staging.h"
#include "runtime/sched/task.h"
#include "runtime/sched/tracker.h"

/* ---- Batches ---- */

typedef struct quoin_sched_batch quoin_sched_batch;

/* What the scheduler knows of one command, until it retires. */
typedef struct quoin_entry {
    uint64_t sequence;
    const char *name;
    quoin_sched_batch *batch;
    quoin_access *accesses; /* followed by their successors */
    uint32_t access_count;
    bool keeps_output; /* it has failed, but not for its inputs: what it printed is kept */
    bool uncancellable;
    uint8_t sweep_role;           /* propagate.c's */
    quoin_failure *failure;       /* found late: its own, or one propagated to it */
    quoin_staging_block *staging; /* retained */
    quoin_failure **report;       /* as in quoin_work */
    /* For each access of an indirect launch, the failures that come back if the launch turns out to
     * be empty. NULL while there are none. */
    quoin_failure_map *displaced;
    struct quoin_entry *left, *right; /* propagate.c's heap */
} quoin_entry;

/* For each access, the next command that accesses the same tracker, or NULL. They are followed only
 * from a pending write on, so they lead to commands that cannot have retired. */
static inline quoin_entry **quoin_entry_successors(const quoin_entry *entry) {
    return (quoin_entry **)(entry->accesses + entry->access_count);
}

/* A batch, and all that it points to. Reused, so that a warm launch allocates nothing. */
struct quoin_sched_batch {
    quoin_sched_batch *next;
    quoin_queue *queue;
    uint64_t serial;
    size_t count; /* of commands, entries and records */
    quoin_command *commands;
    quoin_entry *entries;
    quoin_region faults;      /* the fault records, zeroed at first */
    quoin_abi_fault *records; /* the same, as the host reaches them */
    char *arena;              /* accesses, argument blocks, bindings and patterns */
    size_t arena_size, arena_used;

    quoin_point after[QUOIN_BATCH_WAITS]; /* the batches of other queues that it follows */
    size_t after_count;
    uint64_t hold; /* it is not issued until this serial of its own queue has retired */

    /* issue.c: what the back end is given. */
    quoin_batch backend;
    _Atomic size_t finished; /* commands; it stays 0 unless the back end watches records */
    quoin_batch_wait waits[QUOIN_BATCH_WAITS]; /* those that had not completed */
    quoin_command *edited; /* room for the commands with some left out, and a reset put first */
    struct quoin_slicer *slicer; /* in the arena, if the only command is a sliced launch */

    /* Of the external work that an empty batch stands for. The tracker is NULL if there is none. */
    quoin_access external;
    uint64_t external_sequence;

    quoin_failure *cancellation; /* it was cancelled while a GPU may have been running it */
    uint64_t first_sequence;     /* no entry has a lower one */
    uint64_t bytes;              /* toward the device's batch_bytes */
    uint64_t cost_ns;            /* pace.c's estimate of its time on the device */
    uint64_t issued_ns;          /* only if pace.c wants its time; otherwise 0 */
    uint64_t submitted_ns;       /* only if it is timed or traced */
    uint32_t first_number;       /* its first command's, for quoin_abi_header */
    bool timed;                  /* for the application */
    bool wants_time;             /* this, and the next, as in the quoin_pace of some command */
    bool has_guess;
    bool has_failures;    /* some entry has one */
    bool seen_by_service; /* the service thread submits it at its next pass */
    bool prints;
};

static inline const quoin_command *quoin_entry_command(const quoin_entry *entry) {
    return &entry->batch->commands[entry - entry->batch->entries];
}

static inline quoin_abi_fault *quoin_entry_record(const quoin_entry *entry) {
    return &entry->batch->records[entry - entry->batch->entries];
}

static inline bool quoin_entry_is_launch(const quoin_entry *entry) {
    return quoin_entry_command(entry)->kind == QUOIN_COMMAND_DISPATCH;
}

/* ---- A queue, by owner ---- */

/* Grown by batch.c, queue.c and issue.c, and shrunk by retire.c. */
typedef struct quoin_queue_batches {
    uint64_t submitted, issued, completed, retired; /* serials */
    quoin_sched_batch *open;
    quoin_sched_batch *oldest, *newest; /* submitted, and not retired */
    size_t commands_in_flight;
    uint32_t commands_submitted; /* ever; it wraps */
    bool retiring;               /* a thread is retiring the oldest, and has dropped the lock */
} quoin_queue_batches;

/* issue.c */
typedef struct quoin_queue_issue {
    quoin_sched_batch *first_held; /* the first batch that is submitted and not issued, or NULL */
    /* The back end's serial of the latest batch that it was given. Slices count here too. */
    uint64_t backend_serial;
    uint64_t cost_ns; /* of the batches that are issued and have not retired */
    /* How long those may wait for other queues. It is 0 again once this serial has retired. */
    uint64_t wait_ns, wait_serial;
    quoin_queue *waiters;     /* the queues that wait for this one to issue or retire more */
    quoin_queue *next_waiter; /* in another queue's list */
    bool is_waiting;
    bool is_shared;  /* the application may put work of its own on the native queue */
    bool is_adopted; /* that native queue is the application's */
    /* It is not replaced while the application has it, nor until this serial has been issued. */
    uint32_t borrowers;
    uint64_t lent_serial;
} quoin_queue_issue;

/* control.c */
typedef struct quoin_queue_control {
    quoin_region block;  /* absent if the back end watches the records */
    uint32_t epoch;      /* of the commands that are enqueued now */
    uint32_t seen_epoch; /* the block has at least this one by the time that they run */
    bool is_reset;       /* it has been reset since the host last found a fault, or cancelled */
    bool is_used;
} quoin_queue_control;

/* control.c and cancel.c: what a thread that cancels uses before it has the lock. */
typedef struct quoin_queue_interrupt {
    pthread_mutex_t mutex; /* guards the next three */
    quoin_region word;     /* the control block's epoch */
    uint32_t epoch;        /* the one that stops the kernels in flight; 0 without a block */
    uint32_t stored_epoch; /* the latest that was sent to the word */
    /* Threads that have interrupted the queue, and do not have the lock yet. While there are any,
     * kernels may have stopped that are not marked as cancelled. */
    atomic_size_t waiters;
} quoin_queue_interrupt;

/* guard.c. All but the table are serials. */
typedef struct quoin_queue_guard {
    uint64_t fallible; /* the latest batch that can fail late, or that may use what can */
    /* The latest with a dependence that no guard can express: it uses what can fail on another
     * queue, or the host knows that it has failed. */
    uint64_t unguardable;
    uint64_t
        latest_hold; /* of its batches: what is enqueued now is issued after this has retired */
    struct quoin_guard_table *table;
} quoin_queue_guard;

/* retire.c: how a waiter came to this queue. It needs `serial`, for the oldest batch of `from`. */
typedef struct quoin_queue_walk {
    uint64_t id, serial;
    quoin_queue *from;
} quoin_queue_walk;

/* order.c: points of other queues that this one already follows, by queue index. */
typedef struct quoin_followed {
    quoin_point point;
    uint64_t since; /* the serial of the batch that waits for it */
} quoin_followed;

typedef struct quoin_queue_order {
    quoin_followed follows[QUOIN_QUEUE_FOLLOWS];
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

struct quoin_queue {
    /* queue.c. The label and the track change only when the queue is acquired. */
    quoin_device *device;
    size_t index;
    void *native; /* set once, before its first batch opens */
    char label[64];
    uint64_t track;    /* in the trace */
    quoin_queue *next; /* the one that was made before it */
    quoin_queue *next_spare QUOIN_GUARDED, *next_busy QUOIN_GUARDED;
    bool acquired QUOIN_GUARDED, listed_spare QUOIN_GUARDED, listed_busy QUOIN_GUARDED;
    uint32_t use_index QUOIN_GUARDED; /* uses.c's scratch */

    quoin_queue_interrupt interrupt;
    quoin_queue_batches batches QUOIN_GUARDED;
    quoin_queue_issue issue QUOIN_GUARDED;
    quoin_queue_control control QUOIN_GUARDED;
    quoin_queue_guard guard QUOIN_GUARDED;
    quoin_queue_order order QUOIN_GUARDED;
    quoin_queue_staging staging QUOIN_GUARDED;
    quoin_queue_windows windows QUOIN_GUARDED;
    quoin_queue_fences fences QUOIN_GUARDED;
    quoin_queue_walk walk QUOIN_GUARDED;
};

/* The oldest batch that has not retired, submitted or open; or NULL. */
QUOIN_LOCKED static inline quoin_sched_batch *quoin_queue_first_batch(const quoin_queue *queue) {
    return queue->batches.oldest ? queue->batches.oldest : queue->batches.open;
}

QUOIN_LOCKED static inline quoin_sched_batch *
quoin_queue_next_batch(const quoin_queue *queue, const quoin_sched_batch *batch) {
    return batch == queue->batches.newest ? queue->batches.open : batch->next;
}

/* The back end's serial for a batch that has been issued, and has not completed. */
QUOIN_LOCKED static inline uint64_t quoin_point_backend_serial(quoin_point point) {
    const quoin_queue *queue = point.queue;
    QUOIN_ASSERT(point.serial > queue->batches.completed && point.serial <= queue->batches.issued);
    return queue->issue.backend_serial - (queue->batches.issued - point.serial);
}

/* A batch of another queue that this batch follows, and that has not retired; or NULL. */
QUOIN_LOCKED static inline const quoin_point *
quoin_batch_pending_after(const quoin_sched_batch *batch) {
    for (const quoin_point *after = batch->after; after < batch->after + batch->after_count;
         after++)
        if (after->serial > after->queue->batches.retired)
            return after;
    return NULL;
}

/* ---- The scheduler of a device, by owner ---- */

/* queue.c. Queues are reused, and freed only when the device closes. */
typedef struct quoin_queue_pool {
    quoin_queue *_Atomic all; /* a cancellation reads it before it has the lock */
    quoin_queue *spare;       /* not acquired, and idle when they were listed */
    /* Every queue that has a batch, in the order in which they got one. Idle queues stay until the
     * service thread passes them. */
    quoin_queue *first_busy, *last_busy;
    size_t count;
} quoin_queue_pool;

/* batch.c */
typedef struct quoin_batch_pool {
    quoin_sched_batch *spare;
    size_t count, spare_count;
    uint64_t trim_ns, trim_batches; /* when next to trim, unless the count of batches has moved */
} quoin_batch_pool;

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
    bool finished QUOIN_GUARDED;
    bool destroys_device QUOIN_GUARDED; /* nobody waits for it to end */
} quoin_service;

/* batch_trace.c: what to add to the device's clock to get the host's. */
typedef struct quoin_clock_offset {
    int64_t ns;
    bool known;
} quoin_clock_offset;

typedef struct quoin_scheduler {
    uint64_t sequence QUOIN_GUARDED; /* the latest number given out */
    quoin_queue_pool queues QUOIN_GUARDED;
    quoin_batch_pool batches QUOIN_GUARDED;
    uint64_t launch_count QUOIN_GUARDED, walk_count QUOIN_GUARDED;
    uint64_t extra_slices QUOIN_GUARDED; /* batches beyond the first of each sliced launch */
    size_t idle_holds QUOIN_GUARDED;     /* idle.c; nothing is issued while there are any */
    atomic_uint_least64_t batch_count;   /* the service thread also reads it without the lock */

    struct quoin_paces *paces;                              /* pace.c; NULL if nothing is paced */
    struct quoin_control_page *control_pages QUOIN_GUARDED; /* control.c */
    quoin_staging_pool staging QUOIN_GUARDED;
    quoin_tasks tasks QUOIN_GUARDED;
    pthread_cond_t wake; /* the service thread sleeps on it */
    quoin_service service;
    quoin_clock_offset clock_offset QUOIN_GUARDED;
} quoin_scheduler;

#endif
