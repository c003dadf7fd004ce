/* cache.h: a device's pipelines and tunings, in memory and on disk.
 *
 * Invariant: the table has one build for each key. The thread that adds a build makes it, and
 * others that want it wait; a build that is done never changes, even if it failed.
 *
 * Threading: the cache's own mutex guards the table, and is never held while compiling. No call
 * here may be made with the device's lock.
 */
#ifndef QUOIN_RUNTIME_CACHE_H
#define QUOIN_RUNTIME_CACHE_H

#include "runtime/program/cache/store.h"
#include "runtime/program/program.h"

/* A hash of the sources of the compiler and the back ends; see cmake/BuildId.cmake. */
extern const char quoin_build_id[];

typedef struct quoin_build {
    quoin_digest key;
    quoin_error *error;
    quoin_manifest manifest;
    quoin_pipeline pipeline;

    /* The table's. */
    struct quoin_build *next;
    size_t users;
    uint64_t idle_since;
    bool done, listed;
} quoin_build;

enum { QUOIN_CACHE_BUCKETS = 256, QUOIN_CACHE_WINNERS = 2048 };

typedef struct quoin_cache {
    quoin_store store;
    quoin_digest identity;  /* of the back end, in any release: begins the key of a tuning */
    quoin_digest compilers; /* ours and the vendor's, and their target: begins that of a kernel */
    pthread_mutex_t mutex;
    pthread_cond_t built;
    quoin_build *builds[QUOIN_CACHE_BUCKETS];
    size_t idle_count;
    uint64_t clock;
    _Atomic uint64_t winners[QUOIN_CACHE_WINNERS]; /* see tune.c; outside the mutex */
} quoin_cache;

/* Takes a use of the key's build; NULL if the host is out of memory. If *is_new, the caller fills
 * it in and then publishes it. Otherwise it is done. */
quoin_build *quoin_cache_acquire(quoin_device *device, const quoin_digest *key, bool *is_new);

/* A build that is not kept leaves the table, so that the next to want it tries again. */
void quoin_cache_publish(quoin_device *device, quoin_build *build, bool keep);

/* The caller's commands no longer use the build. Some unused builds stay loaded. */
void quoin_cache_drop(quoin_device *device, quoin_build *build);

/* Trouble with the disk costs only speed: these log it as a warning. The text starts empty. */
bool quoin_cache_read(quoin_device *device, quoin_store_kind kind, const quoin_digest *key,
                      quoin_text *payload);
void quoin_cache_write(quoin_device *device, quoin_store_kind kind, const quoin_digest *key,
                       const quoin_text *payload);

#endif
