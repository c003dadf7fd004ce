/* storage.h: one allocation, who uses it, and the buffers that show it.
 *
 * Invariant: every command that names the storage and has not retired is covered by its uses. A
 * command that writes it is ordered after all of them, and one that reads it after all writes.
 * Nobody else enqueues a write while a ticket is out, or anything while a write ticket is.
 *
 * Lifetime: the memory goes back to the heap with the last buffer. The struct stays until the
 * last command that names it retires, since the log knows storage by identity, not by address.
 *
 * Threading: a buffer is immutable, but for its counts. Storage is guarded by its device's lock,
 * but for the fields marked constant; with a ticket, its page and offset are constant too.
 */
#ifndef QUOIN_RUNTIME_STORAGE_H
#define QUOIN_RUNTIME_STORAGE_H

#include "runtime/core/device.h"
#include "runtime/core/failure.h"

/* The latest batches of one queue to touch, and to write, some storage. */
typedef struct quoin_use {
    quoin_queue *queue;
    uint64_t touched, written;
} quoin_use;

/* At most one for each queue. A zeroed set is empty. */
typedef struct quoin_uses {
    uint32_t count, capacity;
    quoin_use *many; /* NULL while `few` is enough */
    quoin_use few[2];
} quoin_uses;

static inline quoin_use *quoin_uses_items(quoin_uses *uses) {
    return uses->many ? uses->many : uses->few;
}

/* Locked. Forgets the uses that have retired, and says whether any is left. */
bool quoin_uses_pending(quoin_uses *uses);
/* Locked. Adds the pending uses of `from`. False, with `to` unchanged, if the host is out of
 * memory; that cannot happen when `to` is empty and at most two are pending. */
QUOIN_MUST_USE bool quoin_uses_inherit(quoin_uses *to, quoin_uses *from);
/* Locked; waits. Submits and retires the writes, or all the uses, that are pending at the call.
 * The set must stay in place. False if the deadline came first. */
bool quoin_uses_await(quoin_uses *uses, bool all, uint64_t deadline_ns);
void quoin_uses_clear(quoin_uses *uses);
/* Locked. Makes sure that the queue has a use, so that recording one cannot fail. NULL if the host
 * is out of memory. Valid until the set next changes. */
quoin_use *quoin_uses_slot(quoin_uses *uses, quoin_queue *queue);

typedef struct quoin_storage quoin_storage;

struct quoin_buffer {
    atomic_size_t refs;
    quoin_storage *storage;     /* a view retains storage->whole */
    size_t offset, span;        /* the bytes of the storage that it can reach */
    size_t size;                /* packed bytes; the span, but for a tensor */
    const quoin_layout *layout; /* NULL but for a tensor; the strides are filled in */
    quoin_error *error;         /* it got no memory, or is a bad view; for good */
    uint32_t pins;              /* locked; its share of the storage's, and each a reference to it */
};

struct quoin_storage {
    quoin_buffer whole;   /* constant */
    quoin_device *device; /* constant */
    const char *label;    /* constant; never NULL */
    bool read_only;       /* constant */

    /* The heap's. It changes them only under a write ticket. */
    const quoin_page *page; /* NULL if it is empty, got no memory, or has been released */
    size_t offset;
    struct quoin_slice *slice;
    struct quoin_import *import;
    uint32_t pins;
    quoin_storage *previous, *next;

    quoin_uses uses;
    uint32_t readers, waiting_writers; /* tickets */
    bool writer;
    bool released;   /* no buffer shows it */
    size_t mentions; /* in the log */
    quoin_failures failures;
    quoin_failures carried; /* the late fault that is being carried through the log */
    quoin_storage *next_carrier;
    bool carrier;
    bool vacated;
};

/* Locked. Storage without memory yet, or NULL. It keeps its device open until storage->whole is
 * released. */
quoin_storage *quoin_storage_create(quoin_device *device, size_t size, const char *label);
/* Takes the lock. For when the last buffer that shows the storage is gone. */
void quoin_storage_release(quoin_storage *storage);

/* Locked. Gives up whatever released storage no longer needs: its memory, then the struct. */
void quoin_storage_settle(quoin_storage *storage);
/* For a device that is closing: frees the structs that it kept for reuse. */
void quoin_storage_free_spares(quoin_device *device);

/* Names storage in a message: "reading " QUOIN_NAMED, QUOIN_NAME_OF(storage). */
#define QUOIN_NAMED "%s%s%s"
#define QUOIN_NAME_OF(storage) \
    *(storage)->label ? "buffer '" : "a buffer", (storage)->label, *(storage)->label ? "'" : ""

/* Locked. */
static inline quoin_region quoin_storage_region(const quoin_storage *storage, size_t begin,
                                                size_t size) {
    return (quoin_region){storage->page, storage->offset + begin, size};
}

/* Locked; waits. A ticket lets its holder read, or write and move, the storage with the lock
 * dropped, once it has awaited the uses. False if the deadline came first; 0 only tries. Storage
 * that is released meanwhile goes back to the heap, and may be freed, when the ticket returns. */
bool quoin_ticket_take(quoin_storage *storage, bool write, uint64_t deadline_ns);
void quoin_ticket_return(quoin_storage *storage, bool write);

/* Locked. The failure known for some bytes of the storage, or NULL. */
QUOIN_MUST_USE quoin_error *quoin_storage_check(quoin_storage *storage, size_t begin, size_t end);

/* Locked; waits. Runs copy commands on a queue that no stream has, outside the log, and retires
 * them. The caller holds tickets on what they touch, and has awaited its uses. */
QUOIN_MUST_USE quoin_error *quoin_device_copy(quoin_device *device, const quoin_command *copies,
                                              size_t count);

/* Locked, for work that the application puts on a stream's native queue. Begin waits: it orders
 * the native queue after what conflicts with this use of the buffer, submits, and gives the
 * queue. End records the use, after whatever is on the native queue by then. */
QUOIN_MUST_USE quoin_error *quoin_outside_begin(quoin_stream *stream, quoin_buffer *buffer,
                                                quoin_role role, void **native_queue);
QUOIN_MUST_USE quoin_error *quoin_outside_end(quoin_stream *stream, quoin_buffer *buffer,
                                              quoin_role role);

#endif
