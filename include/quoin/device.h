/* device.h: finding, opening and describing devices. Include <quoin/quoin.h>, not this file. */
#ifndef QUOIN_DEVICE_H
#define QUOIN_DEVICE_H

#include <quoin/types.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct quoin_device_entry {
    char name[32];    /* to open it by, "cuda:0"; for an absent back end, "cuda" */
    bool present;     /* false: a back end without any device, or one of several that cannot work */
    char reason[511]; /* why it is absent */
    uint64_t reserved[4];
} quoin_device_entry;

/* Lists every device, best first, and every absent back end, without opening any. Fills at most
 * capacity entries, and returns how many there are. */
QUOIN_API size_t quoin_device_list(quoin_device_entry *entries, size_t capacity);

typedef enum quoin_log_level {
    QUOIN_LOG_DEFAULT = 0,
    QUOIN_LOG_ERROR = 1,   /* each root cause, when it becomes known */
    QUOIN_LOG_WARNING = 2, /* problems that affect speed or diagnostics, but not results */
    QUOIN_LOG_INFO = 3,    /* devices, compilations, relocation */
    QUOIN_LOG_DEBUG = 4    /* batches and skipped work */
} quoin_log_level;

/* These may run on any thread, on several at once, and must not call into Quoin. While one runs,
 * calls on other threads go on, unless they need the buffer, kernel or batch that it holds up. So a
 * callback must not wait for a thread that is inside Quoin. */
typedef void quoin_log_callback(void *user, quoin_log_level level, const char *message);
typedef void quoin_print_callback(void *user, const char *text, size_t size);
typedef void quoin_failure_callback(void *user, quoin_error *error); /* borrowed; may be retained */

/* Called about 20 times a second by each of the application's threads that waits for the device,
 * wherever the wait limit applies. True ends that wait as the limit would, with QUOIN_TIMED_OUT.
 * It may call Quoin, and is then called again from any long wait of its own. A call that needs what
 * the waiting call holds, such as a write of the buffer being read, times out after a second. */
typedef bool quoin_interrupt_callback(void *user);

typedef struct quoin_device_desc {
    const char *name;       /* "metal", "cuda:1", "cpu"; NULL: QUOIN_DEVICE, else the best one */
    size_t memory_budget;   /* bytes; 0: what the device recommends */
    const char *cache_dir;  /* NULL: QUOIN_CACHE_DIR, else the platform's; "": no disk cache */
    const char *trace_path; /* a trace for Perfetto; NULL: QUOIN_TRACE; "": none */
    const char *cc;         /* the CPU's C compiler; NULL: QUOIN_CC, else a search of PATH */
    /* NULL: log to standard error if log_level or QUOIN_LOG is set, and otherwise not at all. */
    quoin_log_callback *log;
    /* Receives each launch's printf output, before any wait for it ends. NULL: standard output. */
    quoin_print_callback *print;
    void *user;                /* passed to every callback */
    quoin_log_level log_level; /* the default is QUOIN_LOG, else warnings for a callback */
    /* Every wait for the device gives up with QUOIN_TIMED_OUT after this long; the work continues.
     * 0: QUOIN_WAIT_LIMIT, in seconds, else no limit. UINT64_MAX: no limit, whatever that says. */
    uint64_t wait_limit_ns;
    quoin_interrupt_callback *interrupt; /* optional */
    /* Optional. Receives each root cause, on any stream, when the log's first level would. */
    quoin_failure_callback *failure;
    uint64_t reserved[5];
} quoin_device_desc;

/* Each open gives an independent device. On failure *device is NULL; QUOIN_NO_DEVICE says why the
 * named device is absent. */
QUOIN_API QUOIN_MUST_USE quoin_error *quoin_device_open(const quoin_device_desc *desc,
                                                        quoin_device **device);

/* A device closes once it and all of its objects are released. That last release, whichever it
 * is, waits for the work still in flight. */
QUOIN_API quoin_device *quoin_device_retain(quoin_device *device);
QUOIN_API void quoin_device_release(quoin_device *device);

/* Waits for the work of all the device's streams, released ones too. It reports only a time-out or
 * a lost device: the work's failures stay with its outputs and its streams. */
QUOIN_API QUOIN_MUST_USE quoin_error *quoin_device_wait(quoin_device *device);
QUOIN_API QUOIN_MUST_USE quoin_error *quoin_device_wait_for(quoin_device *device,
                                                            uint64_t limit_ns);

/* As quoin_stream_cancel, for all the device's streams, released ones too. */
QUOIN_API void quoin_device_cancel(quoin_device *device);

typedef enum quoin_feature {
    QUOIN_FEATURE_DOUBLE = 1,
    QUOIN_FEATURE_ATOMIC64 = 2,
    QUOIN_FEATURE_SUB_GROUPS = 4,
    QUOIN_FEATURE_TILES = 8,
    QUOIN_FEATURE_FMA = 16,            /* a fused multiply-add is as fast as a multiply */
    QUOIN_FEATURE_DENORMALS = 32,      /* float keeps its subnormal numbers */
    QUOIN_FEATURE_UNIFIED_MEMORY = 64, /* the host reaches buffers in place */
    QUOIN_FEATURE_ECC = 128            /* the memory is known to correct errors */
} quoin_feature;

typedef struct quoin_device_info {
    const char *name;        /* "cuda:0" */
    const char *backend;     /* "metal", "cuda" or "cpu" */
    const char *description; /* "NVIDIA H100 80GB HBM3" */
    const char *vendor;
    const char *toolchain; /* the compiler that is given Quoin's output */
    uint32_t features;     /* quoin_feature bits */
    uint32_t compute_units, sub_group_size;
    uint32_t max_group_items, max_group_size[3], max_groups[3];
    uint32_t max_buffer_arguments, max_argument_bytes;
    uint32_t buffer_alignment; /* bytes; of every buffer that Quoin allocates */
    /* Per launch: eight for each call to printf and each value, and a string's length where the
     * compiler does not know the string. */
    uint32_t max_print_bytes;
    uint64_t max_local_bytes, max_private_bytes;
    /* The last is within the budget. Both are as at opening: CUDA's default budget can rise. */
    uint64_t memory_bytes, memory_budget, max_buffer_bytes;
    /* The largest cache of global memory, and the highest clock rate. Each is 0 if it is unknown.
     */
    uint64_t cache_bytes;
    uint32_t cache_line_bytes, clock_mhz;
    uint64_t reserved[6];
} quoin_device_info;

/* Constant, and valid while the device lives. NULL for NULL. */
QUOIN_API const quoin_device_info *quoin_device_describe(quoin_device *device);

/* Describes the named device without opening it, or says why it is absent. The info's strings are
 * stored in `text`, for which 512 bytes are enough. What only an open device can tell is left out:
 * the budget is that of a device which no other program uses, the toolchain may be empty, and a
 * Metal device may turn out to have more features. */
QUOIN_API QUOIN_MUST_USE quoin_error *quoin_device_query(const char *name, quoin_device_info *info,
                                                         char *text, size_t capacity);

/* Counts since the device was opened. */
typedef struct quoin_stats {
    uint64_t launches;     /* with tuning trials; without empty, skipped or dry-run ones */
    uint64_t batches;      /* submitted */
    uint64_t compilations; /* users' kernels that the cache did not have */
    uint64_t cache_hits;   /* kernels found on disk, or shared with another kernel object */
    uint64_t reserved[8];
} quoin_stats;

QUOIN_API quoin_stats quoin_device_stats(quoin_device *device);

#ifdef __cplusplus
}
#endif

#endif
