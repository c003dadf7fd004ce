/* device.h: an open device, and the lock over all of its state.
 *
 * Invariant: work in flight holds no reference to the device or to any public object, so the
 * application's last release always closes the device.
 *
 * Threading: one mutex guards a device's queues, storage, failures and heap. It is never held
 * while waiting, compiling or calling the application's callbacks, the log aside. In the runtime's
 * headers "Locked" means that the caller holds it, and "Waits" that the call may drop it and take
 * it again, so that anything not protected by a ticket may have changed.
 */
#ifndef QUOIN_RUNTIME_DEVICE_H
#define QUOIN_RUNTIME_DEVICE_H

#include <stdatomic.h>

#include <quoin/quoin.h>

#include "backend/backend.h"
#include "base/os.h"

typedef struct quoin_queue quoin_queue;

/* Something for the service thread to do, with no lock held. Embed it in what it works on. */
typedef struct quoin_task {
    void (*run)(struct quoin_task *task);
    struct quoin_task *next;
    uint64_t after; /* the place in the log up to which work must have retired */
} quoin_task;

typedef struct quoin_task_list {
    quoin_task *first, *last;
} quoin_task_list;

/* The thread that submits forgotten batches, retires finished ones and runs tasks. */
typedef struct quoin_service {
    pthread_t thread;
    pthread_cond_t wake;
    bool stopping;
    bool dozing;  /* it will not look again within a tick, unless woken */
    bool stirred; /* something happened since it last looked */
    bool closes;  /* a task made the last release, so the thread finishes closing the device */
    quoin_task_list ready, waiting;
} quoin_service;

struct quoin_device {
    /* Constant once open. */
    const quoin_backend_ops *ops;
    void *native;
    quoin_backend_info limits;
    quoin_device_info info;
    char name[32];
    uint64_t id;         /* unique in the process */
    uint32_t processors; /* of the host */
    quoin_log_callback *log;
    quoin_log_level log_level; /* QUOIN_LOG_DEFAULT: none */
    quoin_print_callback *print;
    void *user;
    struct quoin_memory *memory;
    struct quoin_cache *cache;
    struct quoin_trace *trace; /* NULL unless tracing */

    atomic_size_t refs;
    atomic_uint_least64_t compilations, cache_hits;
    quoin_device *next; /* among the open devices, under their own lock */

    pthread_mutex_t lock;
    pthread_cond_t changed; /* a ticket came back, or a batch finished retiring */
    uint64_t place;         /* in the log, of the latest call */
    uint64_t launches;
    size_t shown_storages;         /* that buffers show; together they hold one reference */
    atomic_uint_least64_t batches; /* the service thread also reads it without the lock */
    quoin_error *lost;
    quoin_queue *queues; /* all that it ever had; a queue is reused, and freed only at the end */
    quoin_stream *thread_streams;
    struct quoin_work *spare_work;
    struct quoin_storage *spare_storages;
    size_t spare_storage_count;
    struct quoin_stage *spare_stages, *record_stages;
    uint64_t stages_expire_ns; /* 0: spare stages were used since the service thread last looked */
    quoin_service service;
};

static inline void quoin_device_lock(quoin_device *device) {
    pthread_mutex_lock(&device->lock);
}

static inline void quoin_device_unlock(quoin_device *device) {
    pthread_mutex_unlock(&device->lock);
}

/* Opens device `index` of any back end, a test's wrapper included. Ignores desc->name. */
QUOIN_MUST_USE quoin_error *quoin_device_open_backend(const quoin_backend_ops *ops, uint32_t index,
                                                      const quoin_device_desc *desc,
                                                      quoin_device **device);

/* With or without the lock. */
void quoin_log(quoin_device *device, quoin_log_level level, const char *format, ...)
    QUOIN_PRINTF(3, 4);

/* Locked. The task runs soon; or once all the work enqueued so far has retired. Either way it has
 * run before the device closes, and needs no reference to it. */
void quoin_service_post(quoin_device *device, quoin_task *task);
void quoin_service_defer(quoin_device *device, quoin_task *task);

QUOIN_MUST_USE quoin_error *quoin_service_start(quoin_device *device);
/* Finishes all work and tasks, ends the thread, and calls quoin_device_destroy. */
void quoin_service_close(quoin_device *device);
/* Accepts a device that is half open. */
void quoin_device_destroy(quoin_device *device);

/* The deadline that lies limit_ns ahead; for 0, one that only polls. */
uint64_t quoin_deadline_after(uint64_t limit_ns);

/* Locked. Makes the service thread look again, and so call quoin_memory_tend. */
static inline void quoin_service_stir(quoin_device *device) {
    device->service.stirred = true;
    if (device->service.dozing) {
        device->service.dozing = false;
        pthread_cond_signal(&device->service.wake);
    }
}

/* NULL if the struct's reserved tail is zero. */
#define QUOIN_CHECK_RESERVED(object, type_name) \
    quoin_check_reserved((object)->reserved, QUOIN_COUNT((object)->reserved), type_name)
QUOIN_MUST_USE static inline quoin_error *quoin_check_reserved(const uint64_t *words, size_t count,
                                                               const char *type_name) {
    uint64_t bits = 0;
    for (size_t i = 0; i < count; i++)
        bits |= words[i];
    return bits ? quoin_error_create(QUOIN_INVALID_ARGUMENT,
                                     "the reserved tail of a %s is not zero", type_name)
                : NULL;
}

#endif
