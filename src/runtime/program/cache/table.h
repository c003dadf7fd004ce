/* table.h: a device's compiled kernels in memory, and its way to the cache's folder.
 *
 * Invariant: the table has one build for each key. The thread that adds a build makes it, and
 * others that want it wait; a build that is done never changes, even if it failed.
 *
 * Threading: the cache's own mutex guards the table, and is never held while compiling. No call
 * here may be made with the device lock.
 */
#ifndef QUOIN_RUNTIME_PROGRAM_CACHE_TABLE_H
#define QUOIN_RUNTIME_PROGRAM_CACHE_TABLE_H

#include "runtime/core/device.h"
#include "runtime/program/cache/store.h"

/* A hash of the sources of the compiler and the back ends; see cmake/BuildId.cmake. */
extern const char quoin_build_id[];

typedef struct quoin_build {
    quoin_digest key;
    quoin_error *error;
    bool may_pass;        /* the error is a shortage, or a missing compiler */
    quoin_digest program; /* the identity of the one that made it, whose lines it has */
    quoin_manifest manifest;
    quoin_pipeline pipeline;

    /* The table's. */
    struct quoin_build *next;
    size_t users;
    uint64_t idle_since;
    bool done, listed;
} quoin_build;

enum { QUOIN_CACHE_BUCKETS = 256 };

typedef struct quoin_cache {
    quoin_store store;
    quoin_digest compilers; /* of ours, the vendor's and their target; begins a kernel's key */
    pthread_mutex_t mutex;
    pthread_cond_t built;
    quoin_build *builds[QUOIN_CACHE_BUCKETS];
    size_t idle_count;
    uint64_t clock;
    atomic_uint_least64_t compilations, hits; /* for quoin_stats */
    atomic_uint_least64_t passing_failures;   /* how often a kernel met a build that may_pass */
    atomic_uint_least64_t quick_descriptions; /* see manifests.c */
} quoin_cache;

/* Sets device->cache. The folder is quoin_device_desc's cache_dir. */
QUOIN_MUST_USE quoin_error *quoin_cache_open(quoin_device *device, const char *folder);

/* Accepts a device whose cache was never opened. */
void quoin_cache_close(quoin_device *device);

/* The key's build, for one more user; NULL if the host is out of memory. If *is_new, the caller
 * fills it in and then publishes it. Otherwise it is done. */
QUOIN_UNLOCKED quoin_build *quoin_cache_acquire(quoin_device *device, const quoin_digest *key,
                                                bool *is_new);

/* Whether the key's kernel is loaded, or has an entry on disk. */
QUOIN_UNLOCKED bool quoin_cache_has(quoin_device *device, const quoin_digest *key);

/* A build whose error may pass leaves the table, so that the next to want it tries again. */
void quoin_cache_publish(quoin_device *device, quoin_build *build);

/* The caller's commands no longer use the build. Some unused builds stay loaded. */
QUOIN_UNLOCKED void quoin_cache_drop(quoin_device *device, quoin_build *build);

/* A disk error costs only speed, so these log it as a warning and return false. The payload to
 * read into starts empty. */
QUOIN_UNLOCKED bool quoin_cache_read(quoin_device *device, quoin_store_kind kind,
                                     const quoin_digest *key, quoin_text *payload);
QUOIN_UNLOCKED bool quoin_cache_write(quoin_device *device, quoin_store_kind kind,
                                      const quoin_digest *key, const quoin_text *payload);

/* The file to load the key's binary from. Empty if there is none, or the device needs none. */
QUOIN_UNLOCKED void quoin_cache_library(quoin_device *device, const quoin_digest *key,
                                        const void *binary, size_t size, char path[PATH_MAX]);

#endif
