/* driver.h: the objects of the OpenCL 1.2 driver, which is a client of Quoin's public API.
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
    KIND_EVENT,
    KIND_SAMPLER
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
    pthread_cond_t changed; /* an event was submitted, or a memory object may move */
};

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

#endif
