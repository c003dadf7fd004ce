/* device.h: the CUDA back end's objects.
 *
 * Invariant: a driver call that needs the context is made between quoin_cuda_enter and
 * quoin_cuda_leave. So an application that uses CUDA itself keeps its current context and its
 * capture mode, and its graph captures do not notice the call. Nor can the thread be cancelled
 * inside the driver.
 *
 * Threading: that of backend.h. The device's lock is taken before a queue's. The backlog's is held
 * with no other.
 */
#ifndef QUOIN_BACKEND_CUDA_DEVICE_H
#define QUOIN_BACKEND_CUDA_DEVICE_H

#include <stdatomic.h>

#include "backend/contract.h"
#include "backend/cuda/driver.h"
#include "backend/cuda/nvrtc.h"
#include "base/abi/cuda.h"
#include "base/os.h"

enum {
    QUOIN_CUDA_MAX_ARGUMENT_BYTES = 32752, /* 4096 before CUDA 12.1 */
    QUOIN_CUDA_MAX_NATIVE_PARAMETERS = 256,
    QUOIN_CUDA_MAX_GRAPH_NODES = 256,
    QUOIN_CUDA_COPIED_BYTES = 128 << 10, /* of argument blocks; more cut a batch's graph */
    QUOIN_CUDA_CACHED_GRAPHS = 32,       /* for each queue */
    QUOIN_CUDA_BATCHES = QUOIN_MAX_UNCOLLECTED_BATCHES,
    QUOIN_CUDA_COPY_WIDTHS = 3
};

typedef struct quoin_cuda_queue quoin_cuda_queue;
typedef struct quoin_cuda_scratch quoin_cuda_scratch;
typedef struct quoin_cuda_batch quoin_cuda_batch;

/* The batches that have no signal yet, of all queues. See order.c. */
typedef struct quoin_cuda_backlog {
    pthread_mutex_t lock;
    quoin_cuda_batch *oldest, *newest;
} quoin_cuda_backlog;

typedef struct quoin_cuda_device {
    const quoin_cuda_driver *cu;
    int handle;
    cu_context *context;
    quoin_backend_info info;
    quoin_nvrtc nvrtc;
    /* Programmatic dependent launch: each of our kernels waits on the device for the one before
     * it, so the driver may start it before that one has ended. */
    bool has_dependent_launch;
    cu_module *copy_fill_module;
    cu_function *copy[QUOIN_CUDA_COPY_WIDTHS], *fill[QUOIN_CUDA_COPY_WIDTHS];
    bool shares_managed_memory;            /* the host may touch it while kernels run */
    cu_stream *urgent_stream;              /* otherwise, store_now's; of the highest priority */
    cu_event *stores_done;                 /* with that stream */
    _Atomic(quoin_cuda_scratch *) scratch; /* NULL while a submit has it */
    quoin_cuda_backlog backlog;

    pthread_mutex_t lock; /* guards the rest, and the queues' links */
    quoin_cuda_queue *queues_with_graphs;
    cu_event *time_base; /* a recent event; GPU times are measured from it */
    uint64_t time_base_ns;
} quoin_cuda_device;

typedef struct quoin_cuda_pipeline {
    cu_module *module;
    cu_function *function;
    uint32_t resident_groups; /* of an indirect variant: enough to fill the device */
    /* A native kernel's parameters. The count is -1 if the driver is too old to report them. */
    int32_t parameter_count;
    uint16_t parameter_sizes[QUOIN_CUDA_MAX_NATIVE_PARAMETERS];
} quoin_cuda_pipeline;

/* The one parameter of the kernels that copy and fill. */
typedef struct quoin_cuda_copy_fill {
    _Alignas(16) cu_address to;
    cu_address from;
    uint64_t units;
    uint32_t period, unused; /* units in the pattern */
    uint8_t pattern[QUOIN_MAX_PATTERN_BYTES];
} quoin_cuda_copy_fill;

/* A launch of an emitted kernel, or of a copy or fill kernel. Each takes one parameter. */
typedef struct quoin_cuda_launch {
    cu_function *function;
    uint32_t groups[3], group_size[3], shared_bytes;
    const void *parameter;
    quoin_cuda_copy_fill copy_fill;
} quoin_cuda_launch;

/* A CUDA graph of kernel nodes, each of which depends on the one before. */
typedef struct quoin_cuda_graph {
    cu_graph *handle;
    cu_graph_exec *exec;
    size_t length;     /* 0: the slot is free */
    uint64_t hash;     /* of its kernels and grids; a collision costs only speed */
    uint64_t last_use; /* on the cache's clock */
    bool has_recurred; /* this hash has been seen more than once */
    cu_node **nodes;
} quoin_cuda_graph;

typedef struct quoin_cuda_graph_cache {
    quoin_cuda_graph slots[QUOIN_CUDA_CACHED_GRAPHS];
    uint64_t missed[2 * QUOIN_CUDA_CACHED_GRAPHS]; /* the latest hashes that missed */
    uint64_t clock, miss_count;
    size_t leading_length, lead; /* in the vote on which length gets a graph of its own */
    uint32_t direct_runs; /* runs that were long enough for a graph, and launched without one */
} quoin_cuda_graph_cache;

/* A batch's place in the backlog, whose lock guards it. */
typedef struct quoin_cuda_late_batch {
    quoin_cuda_batch *next;
    quoin_cuda_queue *queue;
    const quoin_batch *batch;
    bool has_work; /* some of its commands may be on the stream */
} quoin_cuda_late_batch;

struct quoin_cuda_batch {
    cu_event *done, *start, *end; /* made on first use */
    _Atomic(cu_event *) signal;   /* done or end, whichever was recorded; NULL if neither was */
    _Atomic cu_result refusal;    /* why it is in the backlog; 0 if it is not */
    quoin_cuda_late_batch late;
    quoin_error *error;
};

/* What a queue needs only while it encodes a batch. It is large, so queues share it. */
struct quoin_cuda_scratch {
    quoin_cuda_launch pending[QUOIN_CUDA_MAX_GRAPH_NODES];
    /* Edited copies of argument blocks. The driver rounds a block's size up to its alignment. */
    _Alignas(QUOIN_ABI_BLOCK_ALIGNMENT)
        uint8_t arguments[QUOIN_CUDA_COPIED_BYTES + QUOIN_ABI_CUDA_MAP_ALIGNMENT];
};

struct quoin_cuda_queue {
#if QUOIN_ASSERTIONS
    quoin_contract contract; /* must be first */
#endif
    quoin_cuda_device *device;
    quoin_cuda_queue *next, **link; /* in queues_with_graphs; link is NULL if it is not there */
    cu_stream *stream;              /* own_stream, or one that it has adopted */
    cu_stream *own_stream;
    cu_event *bridge;      /* orders it with another program's streams; made on first use */
    uint64_t submitted;    /* the latest serial; only for the thread that submits */
    atomic_bool is_shared; /* the application has the stream, and could capture it */
    cu_address counts;     /* holds a copy of an indirect launch's group counts */

    _Atomic uint64_t completed;                   /* every serial up to this one ran to its end */
    atomic_bool is_polled;                        /* a spinning waiter is querying the driver */
    _Atomic cu_result fatal_result;               /* once set, completed stops rising */
    quoin_cuda_batch batches[QUOIN_CUDA_BATCHES]; /* by serial */

    pthread_mutex_t lock; /* guards the rest */
    quoin_cuda_graph_cache graphs;
    bool has_graphs;             /* it is in queues_with_graphs, or about to be */
    quoin_cuda_scratch *scratch; /* only during a submit */
    size_t pending_count;
};

/* What quoin_cuda_leave gives back to the thread. */
typedef struct quoin_cuda_visit {
    const quoin_cuda_driver *cu;
    int capture_mode, cancellation_state;
} quoin_cuda_visit;

/* In any mode but the relaxed one, a query or an allocation fails while the application captures a
 * graph, on this thread or another, and ruins the capture. */
static inline cu_result quoin_cuda_enter(const quoin_cuda_device *device, quoin_cuda_visit *visit) {
    *visit = (quoin_cuda_visit){device->cu, QUOIN_CU_CAPTURE_RELAXED, quoin_cancellation_disable()};
    cu_result result = visit->cu->cuCtxPushCurrent(device->context);
    if (result)
        quoin_cancellation_restore(&visit->cancellation_state);
    else
        visit->cu->cuThreadExchangeStreamCaptureMode(&visit->capture_mode);
    return result;
}

/* Call only after a quoin_cuda_enter that succeeded; it then cannot fail. */
static inline void quoin_cuda_leave(quoin_cuda_visit *visit) {
    cu_context *ours;
    visit->cu->cuThreadExchangeStreamCaptureMode(&visit->capture_mode);
    visit->cu->cuCtxPopCurrent(&ours);
    quoin_cancellation_restore(&visit->cancellation_state);
}

static inline cu_address quoin_cuda_address(quoin_region region) {
    return region.page->address + region.offset;
}

static inline quoin_cuda_batch *quoin_cuda_slot(quoin_cuda_queue *queue, uint64_t serial) {
    return &queue->batches[serial % QUOIN_CUDA_BATCHES];
}

/* ---- order.c: nothing here waits for the GPU ---- */

/* True also once the context is lost. */
bool quoin_cuda_has_completed(quoin_cuda_queue *queue, uint64_t serial);
/* For a batch that is being submitted, and has got no signal. */
void quoin_cuda_backlog_add(quoin_cuda_queue *queue, const quoin_batch *batch, cu_result refusal,
                            bool has_work);
/* For a batch that is being collected. Afterwards the backlog does not refer to it. */
void quoin_cuda_backlog_forget(quoin_cuda_queue *queue, uint64_t serial);

/* These three need the device's context to be current. The first two give
 * QUOIN_CU_FIRST_CAPTURE_ERROR for a stream that is being captured. */

/* Makes the stream wait for all that the batch follows. If that fails, the batch must not run. */
cu_result quoin_cuda_follow(quoin_cuda_queue *queue, const quoin_batch *batch);
/* Marks the end of the batch on the stream. */
cu_result quoin_cuda_signal(quoin_cuda_queue *queue, uint64_t serial, bool is_timed);
/* Makes the event, with these flags, if it is NULL. */
cu_result quoin_cuda_record(quoin_cuda_queue *queue, cu_event **event, unsigned flags);

/* ---- queue.c ---- */

quoin_error *quoin_cuda_queue_create(void *native, const char *label, void **out);
void quoin_cuda_queue_destroy(void *native);
void *quoin_cuda_queue_native(void *native);
/* Destroys the graphs of every queue. Needs the device's context to be current. */
void quoin_cuda_drop_graphs(quoin_cuda_device *device);
void quoin_cuda_submit(void *native, quoin_batch *batch);
bool quoin_cuda_wait(void *queue, uint64_t serial, uint64_t deadline_ns, bool urgent);
quoin_outcome quoin_cuda_collect(void *native, quoin_batch *batch);

/* ---- interop.c ---- */

quoin_error *quoin_cuda_import_native(void *native, void *metal_buffer, uint64_t address,
                                      size_t size, quoin_page *page, size_t *offset);
quoin_error *quoin_cuda_wait_native(void *native, void *other);
quoin_error *quoin_cuda_signal_native(void *native, void *other);
quoin_error *quoin_cuda_check_native_queue(void *native);
quoin_error *quoin_cuda_adopt(void *native, bool adopts, void *other);

/* ---- encode.c ---- */

quoin_error *quoin_cuda_check_native(void *device, const quoin_dispatch *dispatch);

/* The calls below need the device's context to be current. Those that take a queue also need its
 * lock. */

QUOIN_MUST_USE quoin_error *quoin_cuda_encode(quoin_cuda_queue *queue, const quoin_batch *batch);

/* ---- maps.c ---- */

/* Fills in the manifest's maps, in an argument block that is otherwise complete. */
QUOIN_MUST_USE quoin_error *quoin_cuda_encode_maps(const quoin_cuda_driver *cu,
                                                   const quoin_manifest *manifest, void *block);

/* ---- graph.c ---- */

/* Puts the pending launches on the stream, in order, and leaves none pending. */
cu_result quoin_cuda_launch_pending(quoin_cuda_queue *queue);
void quoin_cuda_clear_graphs(quoin_cuda_queue *queue);

/* ---- copy_fill.c ---- */

QUOIN_MUST_USE quoin_error *quoin_cuda_load_copy_fill(quoin_cuda_device *device,
                                                      quoin_source_hook on_source);
/* These two only fill in the launch. The size is not 0. */
void quoin_cuda_prepare_copy(const quoin_cuda_device *device, cu_address to, cu_address from,
                             size_t size, quoin_cuda_launch *launch);
void quoin_cuda_prepare_fill(const quoin_cuda_device *device, cu_address to, size_t size,
                             const void *pattern, uint32_t pattern_size, quoin_cuda_launch *launch);

#endif
