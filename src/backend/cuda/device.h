/* device.h: the CUDA back end's objects.
 *
 * Invariant: the device's primary context is current only between quoin_cuda_enter and
 * quoin_cuda_leave, so a caller that uses CUDA itself finds its own context as it left it.
 *
 * Threading: as backend.h says. The device's lock comes before a queue's.
 */
#ifndef QUOIN_BACKEND_CUDA_DEVICE_H
#define QUOIN_BACKEND_CUDA_DEVICE_H

#include <stdatomic.h>

#include "backend/backend.h"
#include "backend/cuda/driver.h"
#include "base/os.h"

enum {
    QUOIN_CUDA_MAX_ARGUMENT_BYTES = 32752, /* 4096 before CUDA 12.1 */
    QUOIN_CUDA_MAX_NATIVE_PARAMETERS = 256,
    QUOIN_CUDA_LONGEST_CHAIN = 256,
    QUOIN_CUDA_CHAINS = 32,   /* kept by each queue */
    QUOIN_CUDA_BATCHES = 512, /* more than are ever submitted and not collected */
    QUOIN_CUDA_MOVE_WIDTHS = 3
};

typedef struct quoin_cuda_queue quoin_cuda_queue;

typedef struct quoin_cuda_device {
    const quoin_cuda_driver *cu;
    int handle;
    cu_context *context;
    quoin_backend_info info;
    bool launches_early; /* emitted kernels wait for the one before them by themselves */
    cu_module *movers;
    cu_function *copy[QUOIN_CUDA_MOVE_WIDTHS], *fill[QUOIN_CUDA_MOVE_WIDTHS];

    pthread_mutex_t lock; /* guards the rest */
    quoin_cuda_queue *queues;
    cu_event *anchor; /* a recent event, from which the others are timed */
    uint64_t anchor_ns;
} quoin_cuda_device;

typedef struct quoin_cuda_pipeline {
    cu_module *module;
    cu_function *function;
    uint32_t resident_groups; /* of an indirect variant: enough to fill the device */
    /* A native kernel's parameters; the count is -1 where the driver cannot tell. */
    int32_t parameter_count;
    uint16_t parameter_sizes[QUOIN_CUDA_MAX_NATIVE_PARAMETERS];
} quoin_cuda_pipeline;

/* The one parameter of the kernels that copy and fill. */
typedef struct quoin_cuda_move {
    _Alignas(16) cu_address to;
    cu_address from;
    uint64_t units;
    uint32_t period, unused; /* units in the pattern */
    uint8_t pattern[QUOIN_MAX_PATTERN_BYTES];
} quoin_cuda_move;

/* A kernel of ours, which has one parameter. */
typedef struct quoin_cuda_launch {
    cu_function *function;
    uint32_t groups[3], group_size[3], shared_bytes;
    const void *parameter;
    quoin_cuda_move move;
} quoin_cuda_launch;

/* A graph of launches, each after the one before. */
typedef struct quoin_cuda_chain {
    cu_graph *graph;
    cu_graph_exec *exec;
    size_t length;     /* 0: the slot is free */
    uint64_t shape;    /* a hash of its kernels and grids; only speed depends on it */
    uint64_t last_use; /* on the cache's clock */
    bool has_recurred;
    cu_node *nodes[QUOIN_CUDA_LONGEST_CHAIN];
} quoin_cuda_chain;

typedef struct quoin_cuda_chains {
    quoin_cuda_chain slots[QUOIN_CUDA_CHAINS];
    uint64_t missed[2 * QUOIN_CUDA_CHAINS]; /* shapes that lately found no chain of their own */
    uint64_t clock, miss_count;
    uint32_t plain_runs; /* that a chain could have carried */
} quoin_cuda_chains;

typedef struct quoin_cuda_batch {
    cu_event *done, *start, *end; /* made on first use */
    _Atomic(cu_event *) signal;   /* done or end; NULL if neither could be recorded */
    quoin_error *error;
} quoin_cuda_batch;

struct quoin_cuda_queue {
    quoin_cuda_device *device;
    quoin_cuda_queue *next;
    cu_stream *stream;
    cu_address counts; /* room for a copy of an indirect launch's counts */

    _Atomic uint64_t completed;                   /* every serial up to this one ran to its end */
    atomic_bool is_polled;                        /* a spinning waiter is asking the driver */
    _Atomic cu_result loss;                       /* once set, no other ever will */
    quoin_cuda_batch batches[QUOIN_CUDA_BATCHES]; /* by serial */

    pthread_mutex_t lock; /* guards the rest */
    quoin_cuda_chains chains;
    quoin_cuda_launch pending[QUOIN_CUDA_LONGEST_CHAIN];
    size_t pending_count;
    _Alignas(QUOIN_ABI_BLOCK_ALIGNMENT)
        uint8_t arguments[QUOIN_CUDA_MAX_ARGUMENT_BYTES]; /* an edited copy */
};

static inline cu_result quoin_cuda_enter(const quoin_cuda_device *device) {
    return device->cu->cuCtxPushCurrent(device->context);
}

/* Only after an enter that succeeded; it then has no failure of its own. */
static inline void quoin_cuda_leave(const quoin_cuda_device *device) {
    cu_context *ours;
    device->cu->cuCtxPopCurrent(&ours);
}

static inline cu_address quoin_cuda_address(quoin_region region) {
    return region.page->address + region.offset;
}

/* ---- queue.c ---- */

quoin_error *quoin_cuda_queue_create(void *native, const char *label, void **out);
void quoin_cuda_queue_destroy(void *native);
void *quoin_cuda_queue_native(void *queue);
void quoin_cuda_submit(void *native, quoin_batch *batch);
bool quoin_cuda_wait(void *queue, uint64_t serial, uint64_t deadline_ns, bool urgent);
quoin_outcome quoin_cuda_collect(void *native, quoin_batch *batch);

/* ---- encode.c ---- */

quoin_error *quoin_cuda_check_native(void *device, const quoin_dispatch *dispatch);

/* The calls below are made inside the context, and those on a queue under its lock. */

QUOIN_MUST_USE quoin_error *quoin_cuda_encode(quoin_cuda_queue *queue, const quoin_batch *batch);

/* ---- chain.c ---- */

/* Puts the pending launches on the stream, in order, and leaves none pending. */
cu_result quoin_cuda_launch_pending(quoin_cuda_queue *queue);
void quoin_cuda_forget_chains(quoin_cuda_queue *queue);

/* ---- move.c ---- */

void quoin_cuda_write_movers(quoin_text *ptx, bool launches_early);
QUOIN_MUST_USE quoin_error *quoin_cuda_load_movers(quoin_cuda_device *device);
void quoin_cuda_plan_copy(const quoin_cuda_device *device, cu_address to, cu_address from,
                          size_t size, quoin_cuda_launch *launch);
void quoin_cuda_plan_fill(const quoin_cuda_device *device, cu_address to, size_t size,
                          const void *pattern, uint32_t pattern_size, quoin_cuda_launch *launch);

#endif
