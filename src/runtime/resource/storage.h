/* storage.h: one allocation, and the buffers through which the application sees it.
 *
 * Lifetime: the memory goes back to the heap with the last buffer, as soon as the host lock is
 * free. The struct stays until the last command that accesses it has retired.
 *
 * Threading: a buffer is immutable, but for its counts. The page and the offset of its storage may
 * be read under the device lock or under the host lock, since changing them takes both.
 */
#ifndef QUOIN_RUNTIME_RESOURCE_STORAGE_H
#define QUOIN_RUNTIME_RESOURCE_STORAGE_H

#include "runtime/resource/turns.h"
#include "runtime/sched/task.h"
#include "runtime/sched/tracker.h"

typedef struct quoin_storage quoin_storage;

struct quoin_buffer {
    atomic_size_t refs;
    quoin_storage *storage;          /* a view retains storage->whole */
    size_t offset, span;             /* the bytes of the storage that it can reach */
    size_t size;                     /* its elements' bytes, packed; the span, but for a tensor */
    const quoin_layout *layout;      /* NULL but for a tensor; the strides are filled in */
    const struct quoin_image *image; /* NULL but for an image, which is a tensor too */
    quoin_error *error;              /* permanent: it got no memory, or is a bad view */
    uint32_t pins QUOIN_GUARDED;     /* each is also a pin of the storage, and a reference */
};

struct quoin_storage {
    quoin_buffer whole;
    quoin_tracker tracker;
    quoin_waiter *waiters QUOIN_GUARDED; /* calls that wait for the host lock */

    /* Where the bytes are. */
    const quoin_page *page; /* NULL if it is empty, got no memory, or has been released */
    size_t offset;
    struct quoin_slice *slice QUOIN_GUARDED; /* NULL for imported memory */
    /* Of imported memory: hands it back to the application. If it has nothing to run, it is only
     * freed, which spares a wake of the service thread. */
    quoin_task *end_import;
    bool defers_end_import; /* until all earlier work has retired */
    uint32_t pins QUOIN_GUARDED;
    bool was_pinned QUOIN_GUARDED;

    quoin_storage *previous QUOIN_GUARDED, *next QUOIN_GUARDED; /* while deferred, or spare */
};

/* Storage without memory yet, or NULL. It keeps its device open until storage->whole is released.
 */
QUOIN_LOCKED quoin_storage *quoin_storage_create(quoin_device *device, size_t size,
                                                 const char *label);

/* What a call that makes a buffer gives for an inherited device: one that has failed, or NULL. */
quoin_buffer *quoin_storage_refuse_inherited(quoin_device *device, size_t size);

/* For when the storage's last buffer is gone. */
QUOIN_UNLOCKED void quoin_storage_release(quoin_storage *storage);

/* Names storage in a message: "reading " QUOIN_NAMED, QUOIN_NAME_OF(storage). */
#define QUOIN_NAME_OF(storage) QUOIN_NAME_BY((storage)->tracker.label)

static inline quoin_storage *quoin_storage_of(const quoin_tracker *tracker) {
    return QUOIN_CONTAINER_OF(tracker, quoin_storage, tracker);
}

/* Whether the host can reach the bytes in place. */
static inline bool quoin_storage_is_mapped(const quoin_storage *storage) {
    return storage->page->host != NULL;
}

static inline quoin_region quoin_storage_region(const quoin_storage *storage, size_t begin,
                                                size_t size) {
    QUOIN_ASSERT(storage->page && size <= storage->whole.span &&
                 begin <= storage->whole.span - size);
    return (quoin_region){storage->page, storage->offset + begin, size};
}

/* Where some of its bytes are now, for the application. */
quoin_native_buffer quoin_storage_locate(const quoin_storage *storage, size_t begin, size_t size);

/* Whether other code may know where it is, and have work of its own on it. */
QUOIN_LOCKED static inline bool quoin_storage_is_shared(const quoin_storage *storage) {
    return storage->was_pinned || storage->end_import;
}

/* An access that belongs to no parameter of a kernel. */
static inline quoin_access quoin_storage_access(quoin_storage *storage, size_t begin, size_t size,
                                                uint32_t mode) {
    return (quoin_access){&storage->tracker, begin, begin + size, mode, -1};
}

/* The first byte's address, modulo QUOIN_PAGE_ALIGNMENT. Storage may move, but keeps this. Imported
 * memory never moves. */
static inline size_t quoin_storage_misalignment(const quoin_storage *storage) {
    return storage->end_import ? (storage->page->address + storage->offset) % QUOIN_PAGE_ALIGNMENT
                               : 0;
}

/* Of the address of a byte. */
static inline uint64_t quoin_storage_alignment(const quoin_storage *storage, size_t offset) {
    uint64_t address = (quoin_storage_misalignment(storage) + offset) | QUOIN_PAGE_ALIGNMENT;
    return address & (0 - address);
}

#endif
