/* map.c: maps and unmaps.
 *
 * A mapping lies in the root's buffer itself where the host can reach that. Otherwise it lies in
 * the application's memory, if the object has any, or in the root's shadow, which all its mappings
 * share. Then a map is a read, and an unmap is a write. So they are too if the root migrates while
 * it is mapped in place: the old buffer then serves as its shadow.
 */
#include <sys/mman.h>

#include "device.h"
#include "transfer.h"

/* A shadow up to this size stays for the next map, which then takes no page faults. */
enum { KEPT_SHADOW_BYTES = 64 << 20 };

struct mapping {
    mapping *next;
    atomic_uint refs; /* one for its map command, and one for its object's list or its unmap */
    cl_mem root;
    cl_map_flags flags;
    rect area, at_host;   /* the second is from the pointer */
    char *pointer;        /* NULL if it could not be placed */
    quoin_buffer *pinned; /* that it lies in, or NULL */
    bool in_shadow;
    atomic_bool is_valid; /* its map has succeeded */
};

typedef struct map_command {
    command base;
    cl_mem memory;
    mapping *map;
} map_command;

/* ---- Mappings ---- */

/* Only the pages that are mapped take memory. NULL on failure. */
static char *shadow_acquire(cl_mem root) {
    pthread_mutex_lock(&root->base.context->lock);
    if (!root->shadow) {
        void *pages = mmap(NULL, root->size, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANON | MAP_NORESERVE, -1, 0);
        root->shadow = pages == MAP_FAILED ? NULL : pages;
    }
    char *shadow = root->shadow;
    root->shadow_users += shadow != NULL;
    pthread_mutex_unlock(&root->base.context->lock);
    return shadow;
}

static void shadow_release(cl_mem root) {
    char *unused = NULL;
    pthread_mutex_lock(&root->base.context->lock);
    if (!--root->shadow_users && root->size > KEPT_SHADOW_BYTES &&
        !(root->flags & CL_MEM_ALLOC_HOST_PTR)) {
        unused = root->shadow;
        root->shadow = NULL;
    }
    pthread_mutex_unlock(&root->base.context->lock);
    if (unused)
        munmap(unused, root->size);
}

static void mapping_release(mapping *self) {
    if (!self || atomic_fetch_sub(&self->refs, 1) != 1)
        return;
    if (self->in_shadow)
        shadow_release(self->root);
    quoin_buffer_unpin(self->pinned);
    free(self);
}

static bool is_written(const mapping *map) {
    return map->flags != CL_MAP_READ;
}

/* While the host writes a sub-buffer, another device may use the next one, and so copy the root. */
static bool can_lie_in_place(const mapping *self, cl_command_queue queue, cl_mem memory) {
    cl_context context = queue->base.context;
    return context->devices[queue->device]->info->features & QUOIN_FEATURE_UNIFIED_MEMORY &&
           (context->device_count == 1 || !memory->parent || !is_written(self));
}

static cl_int mapping_place(mapping *self, cl_command_queue queue, cl_mem memory) {
    cl_context context = queue->base.context;
    cl_mem root = memory->root;
    if (memory->host && !root->imported) {
        self->pointer = memory->host + self->at_host.offset;
        self->at_host.offset = 0;
        return CL_SUCCESS;
    }
    self->at_host = self->area;
    self->at_host.offset = 0;
    quoin_buffer *buffer =
        can_lie_in_place(self, queue, memory) ? memory_buffer_on(queue, root) : NULL;
    if (!buffer) {
        char *shadow = shadow_acquire(root);
        self->in_shadow = shadow != NULL;
        self->pointer = shadow ? shadow + self->area.offset : NULL;
        return shadow ? CL_SUCCESS : CL_MAP_FAILURE;
    }
    quoin_native_buffer native;
    cl_int status = context_report(context, quoin_buffer_pin_async(buffer, &native));
    if (!status) {
        self->pinned = buffer;
        self->pointer = (char *)native.host + self->area.offset;
    }
    quoin_buffer_release(buffer);
    return status;
}

cl_uint mappings_count(cl_mem memory) {
    cl_uint count = 0;
    pthread_mutex_lock(&memory->base.context->lock);
    for (const mapping *map = memory->mappings; map; map = map->next)
        count++;
    pthread_mutex_unlock(&memory->base.context->lock);
    return count;
}

void mappings_destroy(cl_mem memory) {
    for (mapping *next; memory->mappings; memory->mappings = next) {
        next = memory->mappings->next;
        mapping_release(memory->mappings);
    }
    if (memory->shadow)
        munmap(memory->shadow, memory->size);
}

static void add_mapping(cl_mem memory, mapping *map) {
    pthread_mutex_lock(&memory->base.context->lock);
    map->next = memory->mappings;
    memory->mappings = map;
    pthread_mutex_unlock(&memory->base.context->lock);
}

/* The latest one at the pointer, or NULL. */
static mapping *take_mapping(cl_mem memory, const void *pointer) {
    pthread_mutex_lock(&memory->base.context->lock);
    mapping **link = &memory->mappings;
    while (*link && (*link)->pointer != pointer)
        link = &(*link)->next;
    mapping *map = *link;
    if (map)
        *link = map->next;
    pthread_mutex_unlock(&memory->base.context->lock);
    return map;
}

/* ---- Commands ---- */

static cl_int map_run(cl_command_queue queue, command *base) {
    const mapping *map = ((map_command *)base)->map;
    quoin_buffer *buffer = map->root->buffer;
    bool in_place = buffer == map->pinned;
    cl_int status = in_place && is_written(map) ? memory_await_uses(map->root) : CL_SUCCESS;
    if (status || map->flags == CL_MAP_WRITE_INVALIDATE_REGION)
        return status;
    quoin_buffer *tensor = in_place ? rect_tensor(&map->area, buffer) : NULL;
    quoin_error *error =
        in_place ? quoin_buffer_wait(tensor)
                 : rect_read(queue->stream, buffer, &map->area, map->pointer, &map->at_host);
    quoin_buffer_release(tensor);
    return context_report(queue->base.context, error);
}

static void map_on_success(command *base) {
    ((map_command *)base)->map->is_valid = true;
}

/* Bytes that were mapped in place are written onto themselves only to heal them. */
static cl_int unmap_run(cl_command_queue queue, command *base) {
    const mapping *map = ((map_command *)base)->map;
    quoin_buffer *buffer = map->root->buffer;
    if (!map->is_valid)
        return CL_SUCCESS;
    if (buffer == map->pinned) {
        quoin_error *failure = quoin_buffer_check(buffer);
        bool has_failed = failure != NULL;
        quoin_error_release(failure);
        if (!has_failed)
            return CL_SUCCESS;
    }
    quoin_code code = rect_write(queue->stream, buffer, &map->area, map->pointer, &map->at_host);
    return transfer_finish_write(queue, map->root, &map->area, code);
}

static void unmap_fail_outputs(command *base) {
    const mapping *map = ((map_command *)base)->map;
    memory_fail(map->root, &map->area);
}

static void map_dispose(command *base) {
    mapping_release(((map_command *)base)->map);
}

/* Takes a reference to the mapping. */
static map_command *map_command_create(cl_mem memory, mapping *map) {
    map_command *self = calloc(1, sizeof *self);
    if (!self)
        return NULL;
    atomic_fetch_add(&map->refs, 1);
    self->memory = retain(memory);
    self->map = map;
    self->base = (command){.dispose = map_dispose,
                           .memories = &self->memory,
                           .memory_count = 1,
                           .on_host = true,
                           .host = host_range_of(map->pointer, &map->at_host)};
    return self;
}

static cl_int map_check(cl_mem memory, cl_map_flags flags) {
    const cl_map_flags access = CL_MAP_READ | CL_MAP_WRITE;
    if (flags != CL_MAP_WRITE_INVALIDATE_REGION && (flags & ~access))
        return CL_INVALID_VALUE;
    bool refused = ((flags & CL_MAP_READ) && (memory->flags & HOST_CANNOT_READ)) ||
                   ((flags & ~(cl_map_flags)CL_MAP_READ) && (memory->flags & HOST_CANNOT_WRITE));
    return refused ? CL_INVALID_OPERATION : CL_SUCCESS;
}

void *enqueue_map(const enqueue_call *call, cl_mem memory, cl_map_flags flags, rect area,
                  rect at_host, cl_int *result) {
    cl_int status = map_check(memory, flags);
    mapping *map = status ? NULL : malloc(sizeof *map);
    if (!map)
        return created(NULL, status ? status : CL_OUT_OF_HOST_MEMORY, result);
    *map = (mapping){
        .refs = 1, .root = memory->root, .flags = flags, .area = area, .at_host = at_host};
    status = mapping_place(map, call->queue, memory);
    map_command *self = status ? NULL : map_command_create(memory, map);
    if (self) {
        bool reads = flags != CL_MAP_WRITE_INVALIDATE_REGION;
        self->base.on_success = map_on_success;
        self->base.to_host = true;
        self->base.run = reads || map->pinned ? map_run : NULL;
        self->base.synchronous = self->base.run != NULL;
        self->base.copied_bytes = reads && !map->pinned ? rect_bytes(&area) : 0;
    }
    if (status || (status = enqueue(call, self ? &self->base : NULL))) {
        mapping_release(map);
        return created(NULL, status, result);
    }
    void *pointer = map->pointer;
    add_mapping(memory, map);
    return created(pointer, CL_SUCCESS, result);
}

cl_int clEnqueueUnmapMemObject(cl_command_queue queue, cl_mem memory, void *pointer,
                               cl_uint wait_count, const cl_event *waits, cl_event *event) {
    enqueue_call call = {queue, CL_COMMAND_UNMAP_MEM_OBJECT, wait_count, waits, event, false};
    cl_int status = memory_check(&call, memory);
    mapping *map = status ? NULL : take_mapping(memory, pointer);
    if (!map)
        return status ? status : CL_INVALID_VALUE;
    map_command *self = map_command_create(memory, map);
    if (self && is_written(map)) {
        self->base.run = unmap_run;
        self->base.fail_outputs = unmap_fail_outputs;
        self->base.synchronous = !map->pinned && !rect_is_flat(&map->area);
        self->base.copied_bytes = map->pinned ? 0 : rect_bytes(&map->area);
        if (map->is_valid && rect_bytes(&map->area) == map->root->size)
            self->base.overwritten = map->root;
    }
    status = enqueue(&call, self ? &self->base : NULL);
    if (status)
        add_mapping(memory, map);
    else
        mapping_release(map);
    return status;
}
