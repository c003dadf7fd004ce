/* memory.h: the device's heap. Include <quoin/quoin.h>, not this file. */
#ifndef QUOIN_MEMORY_H
#define QUOIN_MEMORY_H

#include <quoin/buffer.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct quoin_memory_usage {
    size_t live_bytes;     /* in buffers, without imported ones */
    size_t reserved_bytes; /* held from the device; never more than the budget */
    size_t peak_reserved_bytes;
    size_t relocated_bytes; /* moved since the device was opened */
    /* What the device holds of the host's, outside the budget. It shrinks when it is idle. */
    size_t scratch_bytes; /* for the local and private memory of kernels on the CPU */
    size_t staging_bytes; /* for transfers, printf and fault records */
    size_t threads;       /* that Quoin has started for this device */
    uint64_t reserved[5];
} quoin_memory_usage;

QUOIN_API quoin_memory_usage quoin_memory_report(quoin_device *device);

typedef enum quoin_pool {
    QUOIN_POOL_SMALL = 0, /* automatic allocations of up to 64 KiB */
    QUOIN_POOL_LARGE = 1, /* the other automatic ones */
    QUOIN_POOL_PERSISTENT = 2,
    QUOIN_POOL_DEDICATED = 3
} quoin_pool;

typedef struct quoin_pool_usage {
    size_t buffers, live_bytes;
    size_t padding_bytes; /* that align the buffers */
    size_t pages, reserved_bytes, peak_reserved_bytes;
    size_t relocated_bytes;
    uint64_t reserved[8];
} quoin_pool_usage;

/* All zero for a pool that does not exist. */
QUOIN_API quoin_pool_usage quoin_memory_report_pool(quoin_device *device, quoin_pool pool);

typedef struct quoin_buffer_usage {
    char label[64]; /* cut to fit */
    size_t size;
    quoin_pool pool;
    bool pinned;
    uint64_t reserved[4];
} quoin_buffer_usage;

/* Fills in the largest live buffers, largest first, and returns how many it filled in. */
QUOIN_API size_t quoin_memory_report_largest(quoin_device *device, quoin_buffer_usage *buffers,
                                             size_t capacity);

/* Compacts the heap, and gives empty pages back to the device. Waits for the work on whatever it
 * moves or frees. If it fails, every buffer keeps its contents. It also gives back idle scratch
 * memory, staging memory and threads. */
QUOIN_API QUOIN_MUST_USE quoin_error *quoin_memory_cleanup(quoin_device *device);

/* Sets what QUOIN_ALLOCATION_AUTO means for the buffers that the stream creates from now on, and
 * returns the previous mode, so that the caller can restore it. An unknown mode changes nothing. */
QUOIN_API quoin_allocation quoin_stream_set_allocation(quoin_stream *stream, quoin_allocation mode);

#ifdef __cplusplus
}
#endif

#endif
