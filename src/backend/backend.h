/* backend.h: what a back end does for the runtime. Mechanism alone, in Metal's shape.
 *
 * Invariant: a queue runs its batches, and their commands, one after another. Every submitted
 * batch completes, in serial order, and releases the queues that wait for it, whether it ran,
 * faulted or could not be submitted; but never before the serials that it waits for, since later
 * batches rely on its waits. A wait only ever names a serial already submitted.
 *
 * Threading: any thread may call anything. Calls to submit, queue_reset, queue_adopt and
 * queue_*_native on one queue never overlap; every other pair of calls may. A back end calls into
 * the runtime only through a batch's on_stop and a quoin_source_hook.
 *
 * Lifetime: what a batch names lives, unchanged, until the batch has completed. A queue is
 * destroyed only after its batches, and those that wait for them, have completed.
 */
#ifndef QUOIN_BACKEND_BACKEND_H
#define QUOIN_BACKEND_BACKEND_H

#include <quoin/program.h>

#include "base/abi.h"
#include "base/error.h"
#include "base/text.h"

/* Every page starts on a multiple of this, and so does every slice. */
enum { QUOIN_PAGE_ALIGNMENT = 256 };

/* A queue never has more batches than this that are submitted and not yet collected. */
enum { QUOIN_MAX_UNCOLLECTED_BATCHES = 512 };

typedef struct quoin_backend_info {
    char description[128]; /* "NVIDIA H100 80GB HBM3" */
    char vendor[32];
    /* Names the vendor's compiler and its settings, for cache keys. Must not need the compiler
     * to be present where a loaded binary does not. */
    char toolchain[128];
    /* Optional. Tells apart the compilers that a toolchain can call, and is empty if none is
     * present. Cached binaries from another compiler are then used only for want of one. */
    char compiler[64];
    quoin_target target;
    quoin_language native_language; /* the vendor's own; QUOIN_LANGUAGE_OPENCL_C if there is none */
    bool portable_binaries;         /* they run on every device that has the same target */
    bool loads_files;               /* they are shared libraries, which load takes from a file */
    bool unified_memory;            /* device pages have a host address */
    bool pages_are_metal_buffers;   /* a page's `native` is an MTLBuffer */
    bool page_free_waits;           /* page_free waits for all the device's submitted work */
    bool load_waits; /* and so do load and unload. All may block other threads' calls meanwhile */
    /* It looks at the fault records before and after each command, as quoin_batch describes. Its
     * kernels then need no quoin_abi_control. */
    bool watches_records;
    bool has_watchdog;    /* the system ends a batch that runs for long */
    bool native_indirect; /* a native kernel can take its group counts from device memory */
    bool has_ecc;
    uint64_t cache_bytes; /* these three are only reported, and are 0 if unknown */
    uint32_t cache_line_bytes, clock_mhz;
    uint32_t compute_units;
    bool guesses_units; /* compute_units is an estimate, and may be too high */
    /* If not 0, stands for compute_units in the keys of tunings, which must never change. */
    uint32_t tuning_units;
    uint32_t max_group_items, max_group_size[3], max_groups[3];
    /* Of one dispatch. A larger launch is sliced, unless it is native. 0: as max_groups. */
    uint32_t max_dispatch_groups[3];
    uint64_t max_axis_items; /* counted in whole groups; 0: no limit of its own */
    uint32_t preferred_group_items;
    uint32_t max_bindings, max_argument_bytes;
    uint64_t max_local_bytes, max_private_bytes;
    uint64_t memory_bytes, recommended_bytes, max_page_bytes;
    /* Submit a batch at either limit; hold the caller back at the third. On a GPU, the first and
     * the third together stay 32 below QUOIN_ABI_COMMAND_NUMBERS. */
    uint32_t batch_commands;
    uint64_t batch_bytes;
    uint32_t in_flight_commands;
} quoin_backend_info;

typedef enum quoin_page_kind {
    QUOIN_PAGE_DEVICE, /* buffers */
    QUOIN_PAGE_HOST,   /* staging and records: both the host and the device reach it */
    /* Control blocks: all zeros at first, as quick for kernels as buffers, and store_now reaches
     * it. */
    QUOIN_PAGE_CONTROL
} quoin_page_kind;

typedef struct quoin_page {
    void *native;     /* the back end's; an MTLBuffer on Metal */
    char *host;       /* NULL where the host cannot reach the page */
    uint64_t address; /* nonzero; what kernels see as the address of its first byte */
    size_t size;      /* what the device really holds */
    quoin_page_kind kind;
    bool imported;
} quoin_page;

/* A NULL page is a null pointer or an empty buffer. */
typedef struct quoin_region {
    const quoin_page *page;
    size_t offset, size;
} quoin_region;

/* Is told of each text that a back end makes itself, just before a vendor's compiler gets it. The
 * name says what the text is for, and has the usual extension: "copy_fill.ptx". */
typedef struct quoin_source_hook {
    void (*call)(void *context, const char *name, const char *text); /* optional */
    void *context;
} quoin_source_hook;

static inline void quoin_source_hook_call(quoin_source_hook hook, const char *name,
                                          const char *text) {
    if (hook.call)
        hook.call(hook.context, name, text);
}

typedef struct quoin_pipeline_desc {
    const char *label;              /* for the vendor's tools; never code */
    const char *entry;              /* QUOIN_ABI_ENTRY, or a native kernel's name */
    const quoin_manifest *manifest; /* NULL for native source; outlives the pipeline */
    quoin_source_hook on_source;    /* for compile, if it changes the source */
    quoin_text *warning;            /* for compile, optional: gets what the manifest's will say */
    /* For load, if it loads files. Optional: a file that holds the binary. It may vanish at any
     * time, but its name is never used for other bytes. */
    const char *path;
} quoin_pipeline_desc;

typedef struct quoin_pipeline {
    void *native;
    const quoin_manifest *manifest;
    uint32_t max_group_items; /* this pipeline's own limit */
    uint64_t local_bytes;     /* static, as the vendor counts it */
    bool is_forbidden; /* set by a load that fails because the system lets no kernel be loaded */
    uint64_t id;       /* the runtime's: unlike an address, it is never reused */
} quoin_pipeline;

/* One argument of a native kernel, in order: bytes of the argument block (a buffer's are its
 * 64-bit address), and for a buffer also its index in the bindings. */
typedef struct quoin_native_field {
    uint32_t offset, size;
    int32_t binding; /* -1 for a value */
} quoin_native_field;

typedef struct quoin_dispatch {
    const quoin_pipeline *pipeline;
    /* Never 0, but groups in an indirect launch. For a slice these are its own groups, which are
     * consecutive when the whole launch's are numbered with x fastest. */
    uint32_t groups[3], group_size[3];
    uint32_t local_bytes; /* dynamic */
    uint32_t argument_bytes, binding_count, field_count;
    bool
        is_lengthy; /* a hint: by the arguments, each work-item runs many thousands of operations */
    const void *arguments;            /* complete; aligned to QUOIN_ABI_BLOCK_ALIGNMENT */
    const quoin_region *bindings;     /* by each parameter's binding */
    const quoin_native_field *fields; /* native kernels only */
    quoin_region fault, print;        /* in host pages; absent if the kernel needs none */
    quoin_region control;             /* in a control page; only with QUOIN_MANIFEST_USES_CONTROL */
    /* Counts beyond max_groups, or whose product passes INT64_MAX, run nothing and set the fault to
     * QUOIN_ABI_SITE_GRID. A count of 0 sets it to QUOIN_ABI_SITE_EMPTY. A slice of an indirect
     * launch has no region here: it is a direct dispatch, with the counts in its header. */
    quoin_region indirect;
} quoin_dispatch;

enum { QUOIN_MAX_PATTERN_BYTES = 128 };

typedef enum quoin_command_kind {
    QUOIN_COMMAND_DISPATCH,
    QUOIN_COMMAND_COPY,
    QUOIN_COMMAND_FILL,
    QUOIN_COMMAND_EXTERNAL /* does nothing: the application has put its work on the native queue */
} quoin_command_kind;

/* Copies and fills are never empty, and are exact at any offset and size. */
typedef struct quoin_command {
    quoin_command_kind kind;
    union {
        quoin_dispatch dispatch;
        struct {
            quoin_region to, from; /* of one size, not overlapping, in pages of either kind */
        } copy;
        struct {
            quoin_region to; /* a whole number of patterns */
            const void *pattern;
            uint32_t pattern_size; /* 1 to QUOIN_MAX_PATTERN_BYTES */
        } fill;
    };
} quoin_command;

typedef struct quoin_batch_wait {
    void *queue;
    uint64_t serial;
} quoin_batch_wait;

typedef struct quoin_batch {
    uint64_t serial; /* 1, 2, 3, ... on its queue */
    const quoin_command *commands;
    size_t command_count;          /* may be 0 */
    const quoin_batch_wait *waits; /* on other queues, before the first command */
    size_t wait_count;

    /* For a back end that watches records. `records` has one for each command, of any kind. A
     * command whose site is not 0 is left out, and one whose site is set while it runs is stopped
     * as soon as can be. After either, the back end calls on_stop, with no lock held, before it
     * goes on. After each command, however that ended, it stores in `finished` how many have. */
    quoin_abi_fault *records;
    void (*on_stop)(void *context, size_t command);
    void *context;
    _Atomic size_t *finished; /* optional, as is on_stop */

    bool follows_stores; /* it starts only once the earlier calls of store_now have taken effect */
    bool timed;          /* the outcome's times are wanted */
    void *native;        /* the back end's, from submit to collect */
} quoin_batch;

typedef struct quoin_outcome {
    quoin_error *error;        /* owned by the receiver; NULL if every command ran */
    uint64_t start_ns, end_ns; /* on one clock for the whole device; both 0 if unknown */
} quoin_outcome;

/* What a back end holds of the host's, besides pages. */
typedef struct quoin_overhead {
    size_t scratch_bytes; /* for kernels' local and private memory */
    uint32_t threads;
    uint64_t trim_ns; /* when to call trim; QUOIN_NEVER while there is nothing to give back */
} quoin_overhead;

typedef struct quoin_backend_desc {
    uint32_t index;
    const char *cc;              /* the CPU's C compiler; NULL: QUOIN_CC, else a search of PATH */
    quoin_source_hook on_source; /* for the back end's own kernels, until open returns */
} quoin_backend_desc;

typedef struct quoin_backend_ops {
    const char *name;

    /* At least one device, or QUOIN_NO_DEVICE and the reason. Device 0 is the default. */
    quoin_error *(*count)(uint32_t *count);
    /* Optional. Why a counted device cannot work, as far as is known without opening it. */
    quoin_error *(*check)(uint32_t index);
    /* What open would say, as far as is known with no context, queue, thread or compilation. */
    quoin_error *(*query)(uint32_t index, quoin_backend_info *info);
    quoin_error *(*open)(const quoin_backend_desc *desc, void **device, quoin_backend_info *info);
    void (*close)(void *device);
    /* Both optional, but not one without the other. The first is quick. The second gives back the
     * overhead that has been idle for a while, or all that is idle now. */
    quoin_overhead (*overhead)(void *device);
    void (*trim)(void *device, bool all);

    /* A device that is full gives QUOIN_OUT_OF_MEMORY. */
    quoin_error *(*page_alloc)(void *device, quoin_page_kind kind, size_t size, quoin_page *page);
    /* Wraps the caller's host memory, which page_free then leaves alone. The page may begin
     * before the memory: offset says by how much. */
    quoin_error *(*page_import)(void *device, void *memory, size_t size, bool read_only,
                                quoin_page *page, size_t *offset);
    /* Optional. The same for memory of the device: `size` bytes at this position in an MTLBuffer
     * where pages_are_metal_buffers, and otherwise at this address. */
    quoin_error *(*page_import_native)(void *device, void *metal_buffer, uint64_t position,
                                       size_t size, quoin_page *page, size_t *offset);
    /* Not called for an imported page whose `native` is NULL. */
    void (*page_free)(void *device, quoin_page *page);
    /* Optional. What recommended_bytes would be now, if our device pages, which take held_bytes,
     * were free. 0 if that is unknown. */
    uint64_t (*recommend)(void *device, uint64_t held_bytes);

    /* Optional. Further QUOIN_TARGET_* for a program that has products, which are too slow to find
     * out while the device opens. Always sets *features. An error says why one is missing, and is
     * only for the log. A later call may give more, but never fewer: each program keeps the answer
     * that it got, as part of its identity. */
    quoin_error *(*product_features)(void *device, quoin_source_hook on_source, uint32_t *features);
    /* Optional. QUOIN_NO_DEVICE if compile would find no compiler now. Runs nothing. */
    quoin_error *(*check_compiler)(void *device);
    /* Source to the bytes that the cache keeps: a shared object, a cubin, or the MSL itself. */
    quoin_error *(*compile)(void *device, const quoin_pipeline_desc *desc, const char *source,
                            quoin_text *binary);
    quoin_error *(*load)(void *device, const quoin_pipeline_desc *desc, const void *binary,
                         size_t size, quoin_pipeline *pipeline);
    void (*unload)(void *device, quoin_pipeline *pipeline);
    /* Optional. Whether a native kernel takes these fields, bindings and local bytes, so that a
     * wrong launch fails alone and not with its batch. The rest of the dispatch is zero. */
    quoin_error *(*check_native)(void *device, const quoin_dispatch *dispatch);

    quoin_error *(*queue_create)(void *device, const char *label, void **queue);
    /* After a fault: later batches go to a fresh native queue, still in order, and the serials
     * go on. Optional. */
    quoin_error *(*queue_reset)(void *queue);
    void (*queue_destroy)(void *queue);
    /* The MTLCommandQueue or CUstream. Optional. */
    void *(*queue_native)(void *queue);
    /* With queue_native. Why work that was put on that now would not run, or would not follow all
     * that the latest batch does; or NULL. */
    quoin_error *(*queue_check_native)(void *queue);
    /* Optional, but all three or none. Each takes another program's CUstream, and does not wait.
     * The first makes the queue's later batches wait for it, and the second makes it wait for the
     * earlier ones. The third has an idle queue run on it, or if `adopts` is false, on its own. */
    quoin_error *(*queue_wait_native)(void *queue, void *native);
    quoin_error *(*queue_signal_native)(void *queue, void *native);
    quoin_error *(*queue_adopt)(void *queue, bool adopts, void *native);
    /* Stores a word in a control page that has no host address, soon, whatever the queues are
     * running. Does not wait. Only a back end that has such pages and does not watch records needs
     * it. */
    quoin_error *(*store_now)(void *device, quoin_region to, uint32_t value);

    /* Does not wait for the device. A failure arrives as the batch's outcome. */
    void (*submit)(void *queue, quoin_batch *batch);
    /* Whether the submitted serial has completed by the deadline: 0 polls, QUOIN_NEVER blocks.
     * A waiter that is urgent may spin for a while, and if it has no deadline, help with the
     * work. */
    bool (*wait)(void *queue, uint64_t serial, uint64_t deadline_ns, bool urgent);
    /* Once for each completed batch, in serial order. Does not block. */
    quoin_outcome (*collect)(void *queue, quoin_batch *batch);
} quoin_backend_ops;

extern const quoin_backend_ops quoin_metal_ops, quoin_cuda_ops, quoin_cpu_ops;

#endif
