/* driver.h: the objects of the OpenCL 1.2 driver, which is a client of Quoin's public API.
 *
 * Invariant: a queue's commands are submitted to Quoin one at a time, in the order of their enqueue
 * calls. That is enough, since Quoin orders work by the data that it touches. A command that waits
 * for an event not yet submitted, such as a user event, is deferred, and so is every later command
 * of its queue.
 *
 * Threading: each context has one lock, for the changing fields of its objects. It is never held
 * while waiting, compiling, releasing an object or calling the application.
 */
#ifndef QUOIN_OPENCL_DRIVER_H
#define QUOIN_OPENCL_DRIVER_H

/* The dispatch table has slots for every version; those past 1.2 refuse. */
#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_0_APIS
#define CL_USE_DEPRECATED_OPENCL_1_1_APIS
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#define CL_USE_DEPRECATED_OPENCL_2_0_APIS
#define CL_USE_DEPRECATED_OPENCL_2_2_APIS
#define CL_API_ENTRY __attribute__((visibility("default")))
#include <CL/cl_icd.h>

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include <quoin/quoin.h>

/* Keeps pthread_cancel from taking effect until the enclosing block is left: for each wait, and
 * each call of the application. */
#define DEFER_CANCELLATION                                                                \
    __attribute__((cleanup(restore_cancellation), unused)) const int cancellation_state = \
        disable_cancellation()

static inline int disable_cancellation(void) {
    int state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
    return state;
}

static inline void restore_cancellation(const int *state) {
    int disabled;
    pthread_setcancelstate(*state, &disabled);
}

enum { MAX_DEVICES = 32, BASE_ALIGNMENT = 128 };

typedef enum object_kind {
    KIND_PLATFORM = 0x51434c00,
    KIND_DEVICE,
    KIND_CONTEXT,
    KIND_QUEUE,
    KIND_MEMORY,
    KIND_PROGRAM,
    KIND_KERNEL,
    KIND_EVENT
} object_kind;

/* Begins every handle. The loader requires the dispatch table first. */
typedef struct object {
    const cl_icd_dispatch *dispatch;
    object_kind kind;
    unsigned fork_depth; /* of the process that made it; for a device, that opened it */
    atomic_uint refs;
    void (*destroy)(void *self); /* releases the fields; the object is freed after it */
    cl_context context;          /* retained, where there is one */
} object;

typedef void CL_CALLBACK context_notify(const char *, const void *, size_t, void *);

/* In a context's objects, each array of MAX_DEVICES entries is indexed as devices is. */
struct _cl_context {
    object base;
    cl_uint device_count;
    cl_device_id devices[MAX_DEVICES];
    cl_context_properties properties[5];
    size_t property_count;
    context_notify *notify;
    void *user;
    pthread_mutex_t lock;
    pthread_cond_t changed;           /* an event was submitted or ended */
    cl_command_queue deferred_queues; /* the queues that have deferred commands */
};

typedef struct command command;

struct _cl_command_queue {
    object base;
    cl_uint device;
    cl_command_queue_properties properties;
    quoin_stream *stream;
    command *first, *last; /* deferred */
    bool busy;             /* a thread is submitting a command */
    cl_command_queue next_deferred;
    cl_int unreported;       /* a deferred command's first failure since the last clFinish */
    int64_t clock_offset_ns; /* the host's clock less the device's, as far as it is known */
    bool has_clock_offset;
};

typedef struct mapping {
    struct mapping *next;
    char *pointer;
    size_t offset, size;
    bool written, owned;
} mapping;

typedef struct memory_callback {
    struct memory_callback *next;
    void(CL_CALLBACK *function)(cl_mem, void *);
    void *user;
} memory_callback;

struct _cl_mem {
    object base;
    cl_mem_flags flags;
    size_t size, origin;
    cl_mem parent;
    char *host;
    mapping *mappings;
    memory_callback *callbacks;
    /* Of a buffer that has no parent: its bytes live on the device that used it last. */
    pthread_mutex_t migration_lock;
    quoin_buffer *buffer;
    cl_uint device;
};

typedef struct event_callback {
    struct event_callback *next;
    cl_event event; /* retained */
    cl_int status;
    void(CL_CALLBACK *function)(cl_event, cl_int, void *);
    void *user;
} event_callback;

struct _cl_event {
    object base;
    cl_command_queue queue; /* NULL for a user event */
    cl_command_type type;
    cl_int status;
    bool submitted;       /* once set, the marker never changes */
    quoin_marker *marker; /* NULL if the event ended on the host */
    event_callback *callbacks;
    cl_ulong queued_ns, submit_ns, start_ns, end_ns;
};

/* Begins the struct of each kind of command. */
struct command {
    command *next;
    cl_event event; /* NULL if nothing can ask about it */
    bool deferred;  /* its enqueue call has returned, so it can no longer be refused */
    cl_uint wait_count;
    cl_event *waits;
    /* Submits the work to Quoin; NULL for a marker. */
    cl_int (*run)(cl_command_queue queue, command *self);
    void (*dispose)(command *self);
};

/* What every enqueue call is given. */
typedef struct enqueue_call {
    cl_command_queue queue;
    cl_command_type type;
    cl_uint wait_count;
    const cl_event *waits;
    cl_event *event;
    bool blocking;
} enqueue_call;

/* The output parameters of a clGet*Info call. */
typedef struct info_out {
    size_t capacity;
    void *value;
    size_t *size;
} info_out;

/* dispatch.c */
extern const cl_icd_dispatch dispatch_table;

/* object.c */
void *object_create(size_t size, object_kind kind, cl_context context, void (*destroy)(void *));
/* False too for a context, or an object of one, that was inherited across a fork: its lock may be
 * held for good, and its device does not work here. */
bool object_is(const void *handle, object_kind kind);
void *retain(void *handle);
void release(void *handle); /* NULL is fine */
/* Ends a clCreate* call. Stores the code in *result, unless that is NULL. Returns the handle, or on
 * a failure releases it and returns NULL. */
void *created(void *handle, cl_int code, cl_int *result);
cl_int put_info(info_out to, const void *value, size_t size);
cl_int put_text(info_out to, const char *text);
#define PUT_INFO(to, type, ...) put_info(to, &(type){__VA_ARGS__}, sizeof(type))

/* platform.c */
extern unsigned fork_depth; /* how many forks lie between this process and the driver's loading */

/* context.c */
bool context_find_device(cl_context context, cl_device_id device, cl_uint *index);
/* Consumes the error, passes it to the context's callback, and returns OpenCL's code for it. */
cl_int context_report(cl_context context, quoin_error *error);
cl_int status_of(quoin_code code);

/* queue.c */
cl_int enqueue_check(const enqueue_call *call);
/* Consumes the command, which came from calloc and is NULL if that failed. */
cl_int enqueue(const enqueue_call *call, command *work);
/* Submits the deferred commands that are now ready. */
void queues_advance(cl_context context);

/* event.c */
cl_ulong now_ns(void);
cl_event event_create(cl_context context, cl_command_queue queue, cl_command_type type);
/* Consumes the marker. Without one, the event ends with the status. */
void event_submit(cl_event event, quoin_marker *marker, cl_int status);
/* The event's final status. If Quoin's wait limit passes first, the context is told, and the result
 * is above CL_COMPLETE: the event goes on, and can be waited for again. */
cl_int event_wait(cl_event event);

/* memory.c */
static inline cl_mem memory_root(cl_mem memory) {
    return memory->parent ? memory->parent : memory;
}
/* Many programs let their last vector run past the end of a buffer, which other drivers' padding
 * allows. Quoin drops a whole vector access if any of it is out of bounds, so buffers are padded to
 * a multiple of the widest vector. */
static inline size_t memory_padded_size(cl_mem memory) {
    return memory->parent ? memory->size
                          : (memory->size + BASE_ALIGNMENT - 1) / BASE_ALIGNMENT * BASE_ALIGNMENT;
}
cl_int memory_clear_padding(quoin_stream *stream, cl_mem root, quoin_buffer *buffer);
cl_int memory_check(cl_command_queue queue, cl_mem memory, size_t offset, size_t size);
/* Returns the root's buffer, first migrating it to the queue's device if need be. The caller
 * releases it. With `overwrites`, the caller will write all of the root, so a migration copies
 * neither the old bytes nor their failures. */
cl_int memory_acquire(cl_command_queue queue, cl_mem memory, bool overwrites,
                      quoin_buffer **buffer);

/* transfer.c */
void mapping_destroy(mapping *self);

#endif
