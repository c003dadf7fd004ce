/* tracker.h: what the scheduler tracks of one allocation: its uses, its host lock and its failed
 * bytes. It knows nothing of where the bytes are.
 *
 * The host lock is a reader-writer lock that lets a thread work on the allocation while the device
 * lock is dropped. It holds back new work only: the holder must still wait for the pending uses.
 *
 * Invariant: every pending command that accesses the allocation is covered by its uses. A command
 * that writes it is ordered after all of them, and one that reads it after all writes. Nobody
 * enqueues a write while the host lock is held for reading. While it is held for writing, only its
 * holder enqueues anything.
 *
 * Lifetime: commands know an allocation by its tracker, not by its address. So the tracker must
 * stay until the last of them retires, though the memory may be reused sooner.
 */
#ifndef QUOIN_RUNTIME_SCHED_TRACKER_H
#define QUOIN_RUNTIME_SCHED_TRACKER_H

#include "runtime/core/failure_map.h"
#include "runtime/sched/uses.h"

typedef struct quoin_host_lock {
    uint32_t readers, waiting_writers;
    bool writer;
} quoin_host_lock;

typedef struct quoin_tracker quoin_tracker;

/* Zeroed at first, but for the constants. */
struct quoin_tracker {
    /* Constant. */
    quoin_device *device;
    const char *label; /* never NULL */
    bool read_only;

    quoin_uses uses QUOIN_GUARDED;
    quoin_host_lock host_lock QUOIN_GUARDED;
    size_t references QUOIN_GUARDED; /* from batches that have not retired */
    quoin_failure_map failures QUOIN_GUARDED;

    /* The owner sets this once it has no more use for the allocation. From then on it is called,
     * under the device lock, whenever the host lock or the last reference is released. */
    void (*on_release)(quoin_tracker *tracker) QUOIN_GUARDED;

    /* Where the latest pending command that accesses it keeps its successor; or NULL. */
    struct quoin_entry **latest QUOIN_GUARDED;
    struct quoin_access_index
        *index QUOIN_GUARDED; /* successors.c; freed with the last reference */

    /* propagate.c: the bytes that one late fault has reached so far. */
    struct {
        quoin_failure_map failures;
        size_t begin, end; /* bound them all */
        uint32_t steps;    /* successors.c */
        quoin_tracker *next;
        bool listed;
    } reached QUOIN_GUARDED;
};

/* ---- Accesses ---- */

/* An access with neither READ nor WRITE is ordered as a read is, but ignores failures. */
enum {
    QUOIN_ACCESS_ORDER_ONLY = 0,
    QUOIN_ACCESS_READ = QUOIN_ROLE_IN,
    QUOIN_ACCESS_WRITE = QUOIN_ROLE_OUT,
    QUOIN_ACCESS_HEAL = 1 << 2, /* with WRITE: every byte is overwritten, so its failure ends */
    QUOIN_ACCESS_HEAL_PART = 1 << 3, /* with WRITE: the work itself says which bytes heal */
    QUOIN_ACCESS_OVERWRITE = QUOIN_ACCESS_WRITE | QUOIN_ACCESS_HEAL
};

typedef struct quoin_access {
    quoin_tracker *tracker;
    size_t begin, end;
    uint32_t mode;     /* QUOIN_ACCESS_* */
    int32_t parameter; /* of a launch, or -1 */
} quoin_access;

/* ---- The host lock ---- */

typedef enum quoin_host_access { QUOIN_HOST_READ, QUOIN_HOST_WRITE } quoin_host_access;

/* The host lock that an access of this mode needs. */
static inline quoin_host_access quoin_host_access_for(uint32_t mode) {
    return mode & QUOIN_ACCESS_WRITE ? QUOIN_HOST_WRITE : QUOIN_HOST_READ;
}

/* False if it is taken. */
QUOIN_LOCKED QUOIN_MUST_USE bool quoin_host_trylock(quoin_tracker *tracker, quoin_host_access how);

/* False if the deadline came first. A thread must not wait for one host lock while it holds
 * another. */
QUOIN_WAITS bool quoin_host_lock_wait(quoin_tracker *tracker, quoin_host_access how,
                                      uint64_t deadline_ns);

/* If the owner gave up the allocation meanwhile, this may free it and the tracker. */
QUOIN_LOCKED void quoin_host_unlock(quoin_tracker *tracker, quoin_host_access how);

/* Locks `to` for writing and `from` for reading, without deadlock. They may be the same. False,
 * with neither locked, if the deadline came first. */
QUOIN_WAITS bool quoin_host_lock_pair_wait(quoin_tracker *to, quoin_tracker *from,
                                           uint64_t deadline_ns);
QUOIN_LOCKED void quoin_host_unlock_pair(quoin_tracker *to, quoin_tracker *from);

/* Whether nobody holds it or waits to write. */
QUOIN_LOCKED static inline bool quoin_host_lock_is_idle(const quoin_tracker *tracker) {
    return !tracker->host_lock.readers && !tracker->host_lock.writer &&
           !tracker->host_lock.waiting_writers;
}

/* ---- Failures ---- */

/* Fails the bytes as of now, unless they are read-only. Borrows the failure. */
QUOIN_LOCKED void quoin_tracker_fail(quoin_tracker *tracker, size_t begin, size_t end,
                                     quoin_failure *failure);

/* Logs that work is skipped because this input has failed, and returns the failure that its outputs
 * take. Borrows the cause. */
QUOIN_LOCKED quoin_failure *quoin_tracker_skip(const quoin_tracker *input, quoin_failure *cause,
                                               bool is_launch, const char *name);

/* Frees what the tracker has allocated. Nothing may refer to it any more. */
QUOIN_LOCKED static inline void quoin_tracker_finish(quoin_tracker *tracker) {
    QUOIN_ASSERT(!tracker->references && quoin_host_lock_is_idle(tracker));
    if (tracker->uses.many)
        quoin_uses_clear(&tracker->uses);
    if (tracker->failures.count)
        quoin_failure_map_clear(&tracker->failures);
}

#endif
