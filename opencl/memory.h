/* memory.h: buffers, sub-buffers and images.
 *
 * A root is a memory object that has no parent, and a Quoin buffer of its own. A sub-buffer, or an
 * image made from a buffer, is a range of its root. An image's pixels are packed.
 *
 * Invariant: a root's bytes are on one device. They stay there while it has users, who may read its
 * buffer field without the lock. In a context of one device they never move, and users are not
 * counted.
 */
#ifndef QUOIN_OPENCL_MEMORY_H
#define QUOIN_OPENCL_MEMORY_H

#include "queue.h"
#include "rect.h"

#define HOST_CANNOT_READ (CL_MEM_HOST_WRITE_ONLY | CL_MEM_HOST_NO_ACCESS)
#define HOST_CANNOT_WRITE (CL_MEM_HOST_READ_ONLY | CL_MEM_HOST_NO_ACCESS)

typedef struct mapping mapping;
typedef struct memory_callback memory_callback;

typedef struct image_fields {
    cl_image_format format;
    quoin_image_layout layout;
    size_t pixel_size;
    size_t extents[3];             /* along the axes of an origin or a region */
    size_t row_pitch, slice_pitch; /* of the host memory that it was made from, or packed */
} image_fields;

struct _cl_mem {
    object base;
    cl_mem_object_type type;
    cl_mem_flags flags;
    size_t size, origin; /* in the root */
    cl_mem parent, root; /* the parent is retained */
    char *host;          /* with CL_MEM_USE_HOST_PTR */
    mapping *mappings;
    memory_callback *callbacks;
    image_fields image;

    /* Of a root. */
    quoin_buffer *buffer;
    bool imported; /* the buffer is the application's memory itself */
    cl_uint device;
    size_t users;
    cl_command_queue mover; /* whose command is moving it */
    char *shadow;           /* host memory of its size, for maps that copy */
    size_t shadow_users;
};

static inline bool is_buffer(cl_mem memory) {
    return object_is(memory, KIND_MEMORY) && memory->type == CL_MEM_OBJECT_BUFFER;
}

static inline bool is_image(cl_mem memory) {
    return object_is(memory, KIND_MEMORY) && memory->type != CL_MEM_OBJECT_BUFFER;
}

/* Many programs let their last vector run past the end of a buffer, which other drivers' padding
 * allows. Quoin drops a whole vector access if any of it is out of bounds, so buffers are padded to
 * a multiple of the widest vector. */
static inline size_t memory_padded_size(cl_mem memory) {
    return memory->parent ? memory->size
                          : (memory->size + BASE_ALIGNMENT - 1) / BASE_ALIGNMENT * BASE_ALIGNMENT;
}

/* ---- memory.c ---- */

/* With a parent, it starts at the parent's first byte. */
cl_mem memory_create(cl_context context, cl_mem_object_type type, cl_mem_flags flags, size_t size,
                     cl_mem parent);
bool memory_flags_are_valid(cl_mem_flags flags);
/* Within each group of flags, a child may repeat its parent or ask for less. */
bool memory_inherit_flags(cl_mem_flags parent, cl_mem_flags *flags);
/* Checks the call, and that the handle is a memory object of the queue's context. */
cl_int memory_check(const enqueue_call *call, cl_mem memory);
/* Also checks that it is a buffer which holds the area, and makes that an area of its root. */
cl_int buffer_locate(const enqueue_call *call, cl_mem buffer, rect *area);

/* ---- storage.c ---- */

/* Whether any device of the context can hold so large an object. */
bool memory_fits(cl_context context, size_t size);
/* Gives a new root its buffer. `data` may be NULL; `at_host` says where its bytes lie. */
cl_int memory_allocate(cl_mem root, const void *data, const rect *at_host);
cl_int memory_clear_padding(quoin_stream *stream, cl_mem root, quoin_buffer *buffer);
/* Waits for all the work that reads or writes the root. Fails only at the wait limit. */
cl_int memory_await_uses(cl_mem root);
/* Fails an area that a command did not get to write, so that its old bytes cannot be read. */
void memory_fail(cl_mem root, const rect *area);
/* The root's buffer if it is on the queue's device now, or NULL. The caller releases it. */
quoin_buffer *memory_buffer_on(cl_command_queue queue, cl_mem memory);
/* Makes the command a user of its memory objects, and moves them to the queue's device. They must
 * be released even after a failure. */
cl_int memories_acquire(cl_command_queue queue, const command *work);
void memories_release(cl_command_queue queue, const command *work);

/* ---- map.c ---- */

/* `area` is in the root. `at_host` is the same area from memory->host, if there is one. */
void *enqueue_map(const enqueue_call *call, cl_mem memory, cl_map_flags flags, rect area,
                  rect at_host, cl_int *result);
cl_uint mappings_count(cl_mem memory);
void mappings_destroy(cl_mem memory);

#endif
