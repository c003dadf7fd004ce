/* storage.c: the Quoin buffers of memory objects, and their migration between a context's devices.
 *
 * A command becomes a user of all its memory objects at once, and stays one until its work has been
 * given to Quoin. A migration waits until the users on the old device have gone, and then reads the
 * buffer, which waits for their work. So no write is left behind, and no commands wait in a cycle.
 */
#include "device.h"
#include "memory.h"

/* The first device that can hold it, or the count of devices. */
static cl_uint first_fit(cl_context context, size_t size) {
    cl_uint device = 0;
    while (device < context->device_count &&
           size > context->devices[device]->info->max_buffer_bytes)
        device++;
    return device;
}

bool memory_fits(cl_context context, size_t size) {
    return first_fit(context, size) < context->device_count;
}

cl_int memory_clear_padding(quoin_stream *stream, cl_mem root, quoin_buffer *buffer) {
    static const char zeros[BASE_ALIGNMENT];
    return status_of(
        quoin_write(stream, buffer, root->size, zeros, memory_padded_size(root) - root->size));
}

static cl_int create_buffer(cl_mem root, cl_uint device, const void *data, const rect *at_host,
                            quoin_buffer **buffer) {
    cl_context context = root->base.context;
    quoin_stream *stream = quoin_device_stream(context->devices[device]->device);
    *buffer = quoin_buffer_create(stream, &(quoin_buffer_desc){.size = memory_padded_size(root)});
    if (data) {
        rect packed = rect_packed(at_host, 0);
        rect_write(stream, *buffer, &packed, data, at_host);
    }
    memory_clear_padding(stream, root, *buffer);
    return context_report(context, quoin_buffer_check(*buffer));
}

/* The application's memory serves as the buffer if it is aligned and padded as a buffer is. */
static bool import(cl_mem root, const rect *at_host) {
    cl_context context = root->base.context;
    if (!root->host || context->device_count > 1 || !rect_is_flat(at_host) ||
        ((uintptr_t)root->host | root->size) % BASE_ALIGNMENT ||
        !(context->devices[0]->info->features & QUOIN_FEATURE_UNIFIED_MEMORY))
        return false;
    quoin_buffer *buffer =
        quoin_buffer_import(context->devices[0]->device,
                            &(quoin_import_desc){.memory = root->host, .size = root->size});
    quoin_error *error = quoin_buffer_check(buffer);
    root->imported = !error;
    if (error)
        quoin_buffer_release(buffer);
    else
        root->buffer = buffer;
    quoin_error_release(error);
    return root->imported;
}

cl_int memory_allocate(cl_mem root, const void *data, const rect *at_host) {
    root->device = first_fit(root->base.context, root->size);
    return import(root, at_host) ? CL_SUCCESS
                                 : create_buffer(root, root->device, data, at_host, &root->buffer);
}

/* A pin waits for the whole buffer's work, and an empty view has no bytes that could have failed.
 */
cl_int memory_await_uses(cl_mem root) {
    quoin_native_buffer unused;
    pthread_mutex_lock(&root->base.context->lock);
    quoin_buffer *empty = quoin_buffer_view(root->buffer, 0, 0);
    pthread_mutex_unlock(&root->base.context->lock);
    quoin_error *error = quoin_buffer_pin(empty, &unused);
    quoin_buffer_unpin(empty);
    quoin_buffer_release(empty);
    return context_report(root->base.context, error);
}

/* As a user of the root, on whichever device that is. */
void memory_fail(cl_mem root, const rect *area) {
    cl_context context = root->base.context;
    pthread_mutex_lock(&context->lock);
    while (root->mover) {
        DEFER_CANCELLATION;
        pthread_cond_wait(&context->changed, &context->lock);
    }
    root->users++;
    pthread_mutex_unlock(&context->lock);

    quoin_buffer *tensor = rect_tensor(area, root->buffer);
    quoin_stream_fail(quoin_device_stream(context->devices[root->device]->device),
                      &(quoin_failure_desc){.code = QUOIN_CANCELLED,
                                            .message = "a command that writes it could not run",
                                            .outputs = &tensor,
                                            .output_count = 1});
    quoin_buffer_release(tensor);

    pthread_mutex_lock(&context->lock);
    root->users--;
    pthread_cond_broadcast(&context->changed);
    pthread_mutex_unlock(&context->lock);
}

/* ---- Migration ---- */

quoin_buffer *memory_buffer_on(cl_command_queue queue, cl_mem memory) {
    cl_mem root = memory->root;
    pthread_mutex_lock(&queue->base.context->lock);
    bool is_here = root->device == queue->device && !root->mover;
    quoin_buffer *buffer = is_here ? quoin_buffer_retain(root->buffer) : NULL;
    pthread_mutex_unlock(&queue->base.context->lock);
    return buffer;
}

/* Devices share no memory, so the bytes go through the host. */
static cl_int copy_to_device(cl_mem root, cl_uint device, bool without_bytes, quoin_buffer **copy) {
    cl_context context = root->base.context;
    rect whole = rect_of_range(0, without_bytes ? 0 : root->size);
    void *bytes = whole.span ? malloc(whole.span) : NULL;
    if (whole.span && !bytes)
        return CL_OUT_OF_HOST_MEMORY;
    quoin_stream *from = quoin_device_stream(context->devices[root->device]->device);
    cl_int status = context_report(context, quoin_read(from, root->buffer, 0, bytes, whole.span));
    if (!status)
        status = create_buffer(root, device, bytes, &whole, copy);
    free(bytes);
    return status;
}

/* Ends the queue's turn as the root's mover. After a failure, moves nothing. */
static cl_int migrate(cl_command_queue queue, cl_mem root, bool without_bytes, cl_int status) {
    cl_context context = queue->base.context;
    quoin_buffer *moved = NULL, *old = root->buffer;
    if (!status)
        status = copy_to_device(root, queue->device, without_bytes, &moved);
    pthread_mutex_lock(&context->lock);
    if (!status) {
        root->buffer = moved;
        root->device = queue->device;
    }
    root->mover = NULL;
    pthread_cond_broadcast(&context->changed);
    pthread_mutex_unlock(&context->lock);
    quoin_buffer_release(status ? moved : old);
    return status;
}

/* Under the lock. */
static bool can_acquire(cl_command_queue queue, const command *work) {
    for (size_t i = 0; i < work->memory_count; i++) {
        cl_mem root = work->memories[i] ? work->memories[i]->root : NULL;
        if (root && (root->mover || (root->users && root->device != queue->device)))
            return false;
    }
    return true;
}

cl_int memories_acquire(cl_command_queue queue, const command *work) {
    cl_context context = queue->base.context;
    if (context->device_count == 1)
        return CL_SUCCESS;
    pthread_mutex_lock(&context->lock);
    while (!can_acquire(queue, work)) {
        DEFER_CANCELLATION;
        pthread_cond_wait(&context->changed, &context->lock);
    }
    for (size_t i = 0; i < work->memory_count; i++) {
        cl_mem root = work->memories[i] ? work->memories[i]->root : NULL;
        if (root && !root->users++ && root->device != queue->device)
            root->mover = queue;
    }
    pthread_mutex_unlock(&context->lock);

    cl_int status = CL_SUCCESS;
    for (size_t i = 0; i < work->memory_count; i++) {
        cl_mem root = work->memories[i] ? work->memories[i]->root : NULL;
        if (root && root->mover)
            status = migrate(queue, root, root == work->overwritten, status);
    }
    return status;
}

void memories_release(cl_command_queue queue, const command *work) {
    cl_context context = queue->base.context;
    if (context->device_count == 1)
        return;
    pthread_mutex_lock(&context->lock);
    for (size_t i = 0; i < work->memory_count; i++)
        if (work->memories[i])
            work->memories[i]->root->users--;
    pthread_cond_broadcast(&context->changed);
    pthread_mutex_unlock(&context->lock);
}

/* Acquiring the objects was all the work. */
static cl_int migration_run(cl_command_queue queue, command *self) {
    (void)queue, (void)self;
    return CL_SUCCESS;
}

/* The host has no copy of its own, so a migration to it is only a marker. */
cl_int clEnqueueMigrateMemObjects(cl_command_queue queue, cl_uint count, const cl_mem *memories,
                                  cl_mem_migration_flags flags, cl_uint wait_count,
                                  const cl_event *waits, cl_event *event) {
    const cl_bitfield known = CL_MIGRATE_MEM_OBJECT_HOST | CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED;
    enqueue_call call = {queue, CL_COMMAND_MIGRATE_MEM_OBJECTS, wait_count, waits, event, false};
    cl_int status = enqueue_check(&call);
    if (!status && (!count || !memories || (flags & ~known)))
        status = CL_INVALID_VALUE;
    for (cl_uint i = 0; !status && i < count; i++)
        status = memory_check(&call, memories[i]);
    if (status)
        return status;

    command *self = calloc(1, sizeof *self + count * sizeof(cl_mem));
    if (self && !(flags & CL_MIGRATE_MEM_OBJECT_HOST) && queue->base.context->device_count > 1) {
        *self = (command){.run = migration_run,
                          .memories = (cl_mem *)(self + 1),
                          .memory_count = count,
                          .on_host = true};
        for (cl_uint i = 0; i < count; i++)
            self->memories[i] = retain(memories[i]);
    }
    return enqueue(&call, self);
}
