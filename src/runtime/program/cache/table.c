#include "runtime/program/cache/table.h"

#include <string.h>

#include "base/alloc.h"
#include "runtime/sched/idle.h"

enum { MAX_IDLE_BUILDS = 64 };

static void identify(const quoin_device *device, quoin_cache *cache) {
    const quoin_backend_info *limits = &device->limits;
    quoin_sha256 hash = {0};
    quoin_sha256_add_string(&hash, quoin_build_id);
    quoin_sha256_add_string(&hash, device->ops->name);
    quoin_sha256_add_string(&hash, limits->toolchain);
    quoin_sha256_add(&hash, &limits->target, sizeof limits->target);
    /* Without the device's model in the key, a cache can be shipped to other machines. */
    if (!limits->portable_binaries)
        quoin_sha256_add_string(&hash, limits->description);
    cache->compilers = quoin_sha256_finish(&hash);
}

quoin_error *quoin_cache_open(quoin_device *device, const char *folder) {
    quoin_cache *cache = quoin_alloc_zeroed(1, sizeof *cache);
    if (!cache)
        return quoin_error_no_memory();
    pthread_mutex_init(&cache->mutex, NULL);
    quoin_condition_init(&cache->built);
    identify(device, cache);
    device->cache = cache;
    return quoin_store_open(&cache->store, folder);
}

static void build_destroy(quoin_device *device, quoin_build *build) {
    if (!build->error)
        device->ops->unload(device->native, &build->pipeline);
    quoin_error_release(build->error);
    quoin_arena_release(&build->manifest.arena);
    quoin_free(build);
}

void quoin_cache_close(quoin_device *device) {
    quoin_cache *cache = device->cache;
    if (!cache)
        return;
    for (size_t i = 0; i < QUOIN_CACHE_BUCKETS; i++) {
        for (quoin_build *build = cache->builds[i], *next; build; build = next) {
            next = build->next;
            build_destroy(device, build);
        }
    }
    pthread_cond_destroy(&cache->built);
    pthread_mutex_destroy(&cache->mutex);
    quoin_free(cache);
    device->cache = NULL;
}

/* Where the key's build is, or would be, linked. */
static quoin_build **link_of(quoin_cache *cache, const quoin_digest *key) {
    quoin_build **link = &cache->builds[key->bytes[0] % QUOIN_CACHE_BUCKETS];
    while (*link && memcmp(&(*link)->key, key, sizeof *key) != 0)
        link = &(*link)->next;
    return link;
}

static void unlist(quoin_cache *cache, quoin_build *build) {
    *link_of(cache, &build->key) = build->next;
    build->listed = false;
}

quoin_build *quoin_cache_acquire(quoin_device *device, const quoin_digest *key, bool *is_new) {
    quoin_cache *cache = device->cache;
    pthread_mutex_lock(&cache->mutex);
    quoin_build **link = link_of(cache, key), *build = *link;
    *is_new = !build;
    if (build) {
        cache->idle_count -= !build->users++;
        while (!build->done)
            quoin_condition_wait(&cache->built, &cache->mutex, QUOIN_NEVER);
    } else if ((build = quoin_alloc(sizeof *build))) {
        *build = (quoin_build){.key = *key, .users = 1, .listed = true};
        *link = build;
    }
    pthread_mutex_unlock(&cache->mutex);
    return build;
}

bool quoin_cache_has(quoin_device *device, const quoin_digest *key) {
    quoin_cache *cache = device->cache;
    pthread_mutex_lock(&cache->mutex);
    const quoin_build *build = *link_of(cache, key);
    bool is_loaded = build && build->done && !build->error;
    pthread_mutex_unlock(&cache->mutex);
    return is_loaded || quoin_store_has(&cache->store, QUOIN_STORE_KERNEL, key);
}

void quoin_cache_publish(quoin_device *device, quoin_build *build) {
    quoin_cache *cache = device->cache;
    pthread_mutex_lock(&cache->mutex);
    build->done = true;
    if (build->may_pass)
        unlist(cache, build);
    pthread_cond_broadcast(&cache->built);
    pthread_mutex_unlock(&cache->mutex);
}

static quoin_build *longest_idle(const quoin_cache *cache, quoin_build *oldest) {
    for (size_t i = 0; i < QUOIN_CACHE_BUCKETS; i++)
        for (quoin_build *build = cache->builds[i]; build; build = build->next)
            if (!build->users && build->idle_since < oldest->idle_since)
                oldest = build;
    return oldest;
}

static void destroy_when_idle(quoin_device *device, quoin_build *build) {
    quoin_device_lock(device);
    bool is_idle = quoin_idle_begin_wait(device, QUOIN_NEVER);
    quoin_device_unlock(device);
    build_destroy(device, build);
    quoin_device_lock(device);
    if (is_idle)
        quoin_idle_end(device);
    quoin_device_unlock(device);
}

void quoin_cache_drop(quoin_device *device, quoin_build *build) {
    quoin_cache *cache = device->cache;
    quoin_build *evicted = NULL;
    pthread_mutex_lock(&cache->mutex);
    if (--build->users == 0) {
        build->idle_since = ++cache->clock;
        if (!build->listed) {
            evicted = build;
        } else if (cache->idle_count < MAX_IDLE_BUILDS) {
            cache->idle_count++;
        } else {
            evicted = longest_idle(cache, build);
            unlist(cache, evicted);
        }
    }
    pthread_mutex_unlock(&cache->mutex);
    if (evicted && !evicted->error && device->limits.load_waits)
        destroy_when_idle(device, evicted);
    else if (evicted)
        build_destroy(device, evicted);
}

static void warn(quoin_device *device, const char *what, quoin_error *error) {
    if (error)
        quoin_log(device, QUOIN_LOG_WARNING, "%s: %s", what, quoin_error_message(error));
    quoin_error_release(error);
}

bool quoin_cache_read(quoin_device *device, quoin_store_kind kind, const quoin_digest *key,
                      quoin_text *payload) {
    warn(device, "ignoring an entry of the cache",
         quoin_store_get(&device->cache->store, kind, key, payload, NULL));
    return payload->size;
}

bool quoin_cache_write(quoin_device *device, quoin_store_kind kind, const quoin_digest *key,
                       const quoin_text *payload) {
    quoin_error *error = quoin_store_put(&device->cache->store, kind, key, payload);
    bool is_kept = !error;
    warn(device, "the cache is not being kept", error);
    return is_kept;
}

void quoin_cache_library(quoin_device *device, const quoin_digest *key, const void *binary,
                         size_t size, char path[PATH_MAX]) {
    *path = '\0';
    if (!device->limits.loads_files)
        return;
    quoin_error *error = quoin_store_library(&device->cache->store, key, binary, size, path);
    if (error)
        quoin_log(device, QUOIN_LOG_INFO, "loading a kernel from a temporary copy: %s",
                  quoin_error_message(error));
    quoin_error_release(error);
}
