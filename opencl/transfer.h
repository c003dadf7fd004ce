/* transfer.h: the reads, writes, copies and fills of buffers and images.
 *
 * The caller has checked the call and the memory objects. Each area is in its object's root.
 */
#ifndef QUOIN_OPENCL_TRANSFER_H
#define QUOIN_OPENCL_TRANSFER_H

#include "memory.h"

enum { MAX_PATTERN_BYTES = 128 };

typedef enum transfer_kind { READ, WRITE, COPY, FILL } transfer_kind;

/* A read or a write. A NULL pointer, or an invalid area at the host, gives CL_INVALID_VALUE. */
cl_int enqueue_host_transfer(const enqueue_call *call, transfer_kind kind, cl_mem memory, rect area,
                             const void *host, rect at_host);

/* The areas have as many bytes as each other. */
cl_int enqueue_copy(const enqueue_call *call, cl_mem from, rect from_area, cl_mem to, rect to_area);

cl_int enqueue_fill(const enqueue_call *call, cl_mem memory, rect area, const void *pattern,
                    size_t pattern_size);

/* For a command's run, once it has written the area. */
cl_int transfer_finish_write(cl_command_queue queue, cl_mem root, const rect *area,
                             quoin_code code);

static inline host_range host_range_of(const void *host, const rect *at_host) {
    uintptr_t begin = (uintptr_t)host + at_host->offset;
    return (host_range){begin, begin + at_host->span};
}

#endif
