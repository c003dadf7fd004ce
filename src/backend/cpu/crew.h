/* crew.h: a bounded set of threads that start on demand, and are ended when they stay asleep.
 *
 * Invariant: every thread that was started is joined, by a trim or when the crew is destroyed. A
 * thread returns only once it has seen `ending`.
 *
 * Threading: the mutex guards the crew and its members, and whatever else the owner chooses. Trims
 * never overlap.
 */
#ifndef QUOIN_BACKEND_CPU_CREW_H
#define QUOIN_BACKEND_CPU_CREW_H

#include <sched.h>
#include <stdatomic.h>

#include "base/os.h"

typedef struct quoin_cpu_crew quoin_cpu_crew;

typedef struct quoin_cpu_member {
    quoin_cpu_crew *crew;
    pthread_t thread;
    pthread_cond_t wake;       /* for an owner that wakes its threads one by one */
    pthread_cond_t *asleep_on; /* set by the owner; NULL while the thread is awake */
    bool needed;               /* set by the owner when it uses the thread; cleared by each trim */
    bool present, ending;
} quoin_cpu_member;

struct quoin_cpu_crew {
    pthread_mutex_t mutex;
    void (*run)(quoin_cpu_member *self); /* is called, and returns, with the mutex held */
    quoin_cpu_member *members;
    uint32_t capacity;
    atomic_uint count; /* may be read without the mutex */
    uint64_t retry_ns; /* after the system has refused a thread */
#ifdef __linux__
    cpu_set_t processors; /* of the thread that made the crew; empty if unknown */
#endif
};

/* Starts no thread. False if the host is out of memory. */
QUOIN_MUST_USE bool quoin_cpu_crew_init(quoin_cpu_crew *crew, uint32_t capacity,
                                        void (*run)(quoin_cpu_member *self));
void quoin_cpu_crew_destroy(quoin_cpu_crew *crew);

/* With the mutex held. Starts the first member that is absent; there must be one. */
QUOIN_MUST_USE quoin_error *quoin_cpu_crew_start(quoin_cpu_crew *crew);

/* With the mutex held. False if the crew is full, or the system refuses a thread or has just done
 * so. */
bool quoin_cpu_crew_try_start(quoin_cpu_crew *crew);

/* Ends the sleeping threads that have not been needed since the last trim, or all that sleep. The
 * first `kept` members stay. */
void quoin_cpu_crew_trim(quoin_cpu_crew *crew, uint32_t kept, bool all);

#endif
