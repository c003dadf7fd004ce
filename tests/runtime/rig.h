/* rig.h: a real back end behind a wrapper that stalls its queues and injects faults.
 *
 * Invariant: the rig keeps the back end's contract. It holds batches back, but hands each one over
 * in order, and only after those that it waits for.
 *
 * Threading: one rigged device is open at a time; any thread may call anything.
 */
#ifndef QUOIN_TESTS_RUNTIME_RIG_H
#define QUOIN_TESTS_RUNTIME_RIG_H

#include "backend/backend.h"
#include "conformance/fixture.h"

/* Runs the tests on each back end that is present, or QUOIN_DEVICE's alone. The CPU runs twice:
 * the second time it hides its addresses from the host, as a discrete GPU does. */
int rig_run(int argc, char **argv, const struct CMUnitTest *tests, size_t count);
#define RUN_ON_EVERY_RIG(argc, argv, tests) \
    rig_run(argc, argv, tests, sizeof(tests) / sizeof *(tests))

/* Gives a test a fixture with a rigged device of its own. */
int rig_begin(void **state);
int rig_end(void **state);
#define rig_test(function) cmocka_unit_test_setup_teardown(function, rig_begin, rig_end)

/* For a test that opens the device itself. Resets the rig. */
quoin_error *rig_open(const quoin_device_desc *desc, quoin_device **device);
/* Makes that device one as given_slicing_device gives. */
void rig_slice_next_device(void);
/* Replaces the fixture's device, before the test has made anything on it. */
void given_device(fixture *t, const quoin_device_desc *desc);
/* The same, with a watchdog, and with at most 5 x 3 x 2 groups in a dispatch. */
void given_slicing_device(fixture *t, const quoin_device_desc *desc);
/* The same, with control blocks that have no host address, as on CUDA. */
void given_device_that_hides_control(fixture *t, const quoin_device_desc *desc);
/* The same, with a batch for each command, so that each can fail alone. */
void given_device_that_never_batches(fixture *t, const quoin_device_desc *desc);
/* Until the next open, the device seems to have native queues, as a GPU has. Nothing can be put on
 * them. Call it before any work. */
void rig_pretend_native_queues(void);
/* Whether this is the CPU's second run, which differs only in how the host reaches buffers. */
bool rig_is_staged(void);
/* Skips the test, with the reason, on this back end. */
void given_any_back_end_but(const char *name, const char *reason);

/* Released when the test ends. */
quoin_stream *given_stream(fixture *t, const quoin_stream_desc *desc);

/* Holds back the stream's batches, from the next one on. Resuming NULL resumes every stream. */
void rig_stall(quoin_stream *stream);
void rig_resume(quoin_stream *stream);

/* Stalls the first queue that is given a batch with such a command, from that batch on. The
 * predicate runs under the rig's lock. */
typedef bool rig_predicate(const quoin_command *command);
void rig_stall_at(rig_predicate *predicate);

/* The stream's batches run, but the host does not learn of it until the stream is resumed. */
void rig_hide_completion(quoin_stream *stream);

typedef enum rig_schedule {
    RIG_EAGER,
    RIG_LAZY,      /* a batch runs only once something waits for it, so a missing wait shows */
    RIG_LAZY_ALONE /* and then by itself, so that a missing wait is not also a data race */
} rig_schedule;

void rig_set_schedule(rig_schedule schedule);

/* Adds this to the times that the device gives from now on. */
void rig_shift_clock(int64_t shift_ns);

/* Returns once the rig has been given all the stream's work, some of which the runtime may hold. */
void when_issued(quoin_stream *stream);

/* Runs what a lazy schedule has held back of the stream. */
void rig_nudge(quoin_stream *stream);

/* The stream's next batch that has commands runs none, and ends with this code; QUOIN_OK disarms.
 */
void rig_fault_next_batch(quoin_stream *stream, quoin_code code);

/* Fails the Nth call that can fail, counted from 1 and from the device's opening, and optionally
 * all later ones. The setting is for the next open; 0 is none. */
void rig_fail_call(uint64_t nth, bool and_later);
/* The same for the open device, counted from now. */
void rig_fail_call_from_now(uint64_t nth, bool and_later);
void rig_fail_queue_creation(bool fail);

typedef struct rig_counts {
    uint64_t failed_calls, waits, resets, queues;
    uint64_t stalls;                          /* by rig_stall_at */
    uint64_t dispatches, proved_dispatches;   /* submitted; each slice counts */
    uint64_t later_slices;                    /* of those, the ones that start further along x */
    uint64_t device_bytes, peak_device_bytes; /* of pages, as the driver sees them */
    uint64_t host_bytes, peak_host_bytes;     /* staging and records */
    uint64_t blocked;                         /* threads waiting on a stalled batch now */
    uint64_t blocked_on;                      /* the serial that the latest of them waits for */
} rig_counts;

rig_counts rig_count(void);

/* Returns once this many threads wait on stalled batches. */
void rig_await_blocked(uint64_t threads);

#endif
