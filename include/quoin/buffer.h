/* buffer.h: device memory, and views of it. Include <quoin/quoin.h>, not this file. */
#ifndef QUOIN_BUFFER_H
#define QUOIN_BUFFER_H

#include <quoin/types.h>

#ifdef __cplusplus
extern "C" {
#endif

#define QUOIN_MAX_RANK 8

typedef enum quoin_allocation {
    QUOIN_ALLOCATION_AUTO = 0,
    QUOIN_ALLOCATION_PERSISTENT = 1, /* long-lived: kept apart from temporaries */
    QUOIN_ALLOCATION_DEDICATED = 2   /* a device allocation of its own */
} quoin_allocation;

typedef struct quoin_buffer_desc {
    size_t size;       /* bytes; may be 0 */
    const void *data;  /* size bytes, copied before the call returns */
    bool zeroed;       /* excludes data; with neither, the contents are unspecified */
    const char *label; /* names the buffer in errors and traces */
    quoin_allocation allocation;
    uint64_t reserved[4];
} quoin_buffer_desc;

/* Strides are in elements. All 0 means row-major; otherwise a 0 repeats the elements along its
 * axis. Rank 0 is a single element. */
typedef struct quoin_layout {
    size_t element_size, rank, shape[QUOIN_MAX_RANK], strides[QUOIN_MAX_RANK];
    /* 0: untyped. Otherwise element_size may be left 0, and a launch refuses the tensor for a
     * pointer to any other scalar type, or to a vector of one. */
    quoin_type type;
    uint64_t reserved[1];
} quoin_layout;

/* A new row-major tensor. The last four fields are as for a buffer. */
typedef struct quoin_tensor_desc {
    quoin_type type;
    size_t rank, shape[QUOIN_MAX_RANK]; /* QUOIN_SHAPE sets both */
    const void *data;
    bool zeroed;
    const char *label;
    quoin_allocation allocation;
    uint64_t reserved[4];
} quoin_tensor_desc;

/* The buffer belongs to the stream's device, and any of its streams may use it. One that got no
 * memory carries that failure permanently, and all work that uses it is skipped. The call may wait
 * while the heap makes room. */
QUOIN_API quoin_buffer *quoin_buffer_create(quoin_stream *stream, const quoin_buffer_desc *desc);

/* Makes a buffer as quoin_buffer_create does, and returns it as a typed tensor. */
QUOIN_API quoin_buffer *quoin_tensor_create(quoin_stream *stream, const quoin_tensor_desc *desc);

/* A range of a buffer, sharing its memory and its failures. For a tensor, offset and size count
 * the bytes that it spans in memory. A range that does not fit gives a failed buffer. */
QUOIN_API quoin_buffer *quoin_buffer_view(quoin_buffer *buffer, size_t offset, size_t size);

/* A view with a shape, from the buffer's first byte. Transfers see its elements as packed
 * row-major bytes; a kernel sees all the memory that they span, and the layout. A layout that does
 * not fit gives a failed buffer. The view may give a tensor's bytes another type. */
QUOIN_API quoin_buffer *quoin_buffer_tensor(quoin_buffer *buffer, const quoin_layout *layout);

/* Releasing never waits for the work that uses the buffer, unless it closes the device. */
QUOIN_API quoin_buffer *quoin_buffer_retain(quoin_buffer *buffer);
QUOIN_API void quoin_buffer_release(quoin_buffer *buffer);

/* The bytes that a transfer can reach: for a tensor, its packed size. */
QUOIN_API size_t quoin_buffer_size(quoin_buffer *buffer);

/* The layout, with its strides and element size filled in. A plain buffer has one axis, of untyped
 * bytes. */
QUOIN_API quoin_layout quoin_buffer_layout(quoin_buffer *buffer);

/* The greatest power of two, up to the device's buffer_alignment, that divides the address of the
 * buffer's first byte. It never changes. */
QUOIN_API size_t quoin_buffer_alignment(quoin_buffer *buffer);

typedef enum quoin_overlap {
    QUOIN_OVERLAP_NONE = 0,
    QUOIN_OVERLAP_PARTIAL = 1,
    QUOIN_OVERLAP_EXACT = 2 /* they span the same bytes, though their layouts may differ */
} quoin_overlap;

/* Compares the memory that two buffers span, a tensor's gaps included. An empty buffer overlaps
 * none, and nor do two separate imports. */
QUOIN_API quoin_overlap quoin_buffer_overlap(quoin_buffer *a, quoin_buffer *b);

/* Returns the buffer's failure if one is known, without waiting. A failed allocation is known at
 * once. */
QUOIN_API QUOIN_MUST_USE quoin_error *quoin_buffer_check(quoin_buffer *buffer);

/* Waits for the buffer's writers, and returns its failure, if any. */
QUOIN_API QUOIN_MUST_USE quoin_error *quoin_buffer_wait(quoin_buffer *buffer);
QUOIN_API QUOIN_MUST_USE quoin_error *quoin_buffer_wait_for(quoin_buffer *buffer,
                                                            uint64_t limit_ns);

#ifdef __cplusplus
}
#endif

#endif
