/* rig.h: a second device of the fixture's kind, with a budget, whose driver calls are counted and
 * can be made to fail.
 *
 * Threading: one rig at a time.
 */
#ifndef QUOIN_TESTS_MEMORY_RIG_H
#define QUOIN_TESTS_MEMORY_RIG_H

#include <stdatomic.h>

#include "conformance/fixture.h"

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)

typedef void (*rig_hook)(void *context);

typedef struct rig {
    quoin_device *device;
    quoin_stream *stream;

    /* Of device pages, as the driver sees them. */
    atomic_size_t driver_calls, held_bytes, peak_bytes;
    atomic_size_t capacity_bytes; /* the driver refuses to hold more; 0: no limit */
    /* If positive, counts down the batches that start with a copy, and fails the last. */
    atomic_int copies_until_failure;
    /* Each is called once, with the device unlocked: before the next page of host memory is
     * allocated, and before the next device page is freed. Set the context first. */
    _Atomic(rig_hook) before_host_page, before_free;
    void *context;
} rig;

rig *rig_open(fixture *t, size_t budget);

/* Checks the heap's invariant, that the budget always held, and that every page went back. */
void rig_close(rig *r);

/* A buffer whose bytes all depend on the mark and on their place. */
quoin_buffer *marked_buffer(quoin_stream *stream, size_t size, uint32_t mark);
void expect_mark(quoin_stream *stream, quoin_buffer *buffer, uint32_t mark);

/* Must succeed. */
quoin_buffer *plain_buffer(quoin_stream *stream, size_t size);
quoin_kernel *rig_kernel(rig *r, const char *name);

void expect_sound_device(rig *r);

/* Polls for up to a minute. */
void expect_to_become(atomic_size_t *value, size_t expected);

/* The heap is the same for every instruction set, so the CPU runs the tests once. */
#define RUN_ONCE_ON_EVERY_DEVICE(argc, argv, tests) \
    (setenv("QUOIN_CPU_ISA", "portable", 0), RUN_ON_EVERY_DEVICE(argc, argv, tests))

#endif
