/* memory.h: the device's heap. Include <quoin/quoin.h>, not this file. */
#ifndef QUOIN_MEMORY_H
#define QUOIN_MEMORY_H

#include <quoin/types.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct quoin_memory_usage {
    size_t live_bytes;     /* in buffers */
    size_t reserved_bytes; /* held from the device; never more than the budget */
    size_t peak_reserved_bytes;
    size_t relocated_bytes; /* moved since the device was opened */
    uint64_t reserved[8];
} quoin_memory_usage;

QUOIN_API quoin_memory_usage quoin_memory_report(quoin_device *device);

/* Compacts the heap, and gives empty pages back to the device. A failure loses nothing. */
QUOIN_API QUOIN_MUST_USE quoin_error *quoin_memory_cleanup(quoin_device *device);

#ifdef __cplusplus
}
#endif

#endif
