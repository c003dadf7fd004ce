/* rig.h: the Metal back end on the simulator, without the runtime above it.
 *
 * Invariant: whatever a given_ call makes is released by rig_end, which then checks that the back
 * end owns no Metal object. Threading: for the test's own thread.
 */
#ifndef QUOIN_TESTS_METAL_RIG_H
#define QUOIN_TESTS_METAL_RIG_H

#include "backend/metal/metal.h"
#include "errors.h"
#include "metal/sim/control.h"

#define MSL "#include <metal_stdlib>\nusing namespace metal;\n"

enum { RIG_CAPACITY = 16 };

typedef struct rig_queue {
    void *native;
    uint64_t serial;
} rig_queue;

typedef struct rig {
    void *device;
    quoin_backend_info info;
    rig_queue queues[2];
    quoin_page pages[RIG_CAPACITY];
    quoin_pipeline pipelines[RIG_CAPACITY];
    size_t page_count, pipeline_count;
} rig;

/* Makes the simulator stand in for Metal. Call it first. */
void rig_select_simulator(void);

/* rig_begin leaves the device closed, so that a test can first set up the simulator. */
int rig_begin(void **state);
int rig_end(void **state);
#define rig_test(function) cmocka_unit_test_setup_teardown(function, rig_begin, rig_end)

/* Opens the device and two queues. After an error, rig_close still applies. */
quoin_error *rig_open(rig *t);
void rig_close(rig *t);
rig *given_device(void **state);

quoin_region given_page(rig *t, size_t size);
#define HOST(type, region) ((type *)((region).page->host + (region).offset))
quoin_region part_of(quoin_region region, size_t offset, size_t size);

/* Loads a kernel: a native one unless there is a manifest. */
quoin_error *rig_load(rig *t, const char *source, const char *entry, const quoin_manifest *manifest,
                      quoin_pipeline **pipeline);
quoin_pipeline *given_native(rig *t, const char *source, const char *entry);

/* A one-dimensional dispatch of a native kernel whose arguments are all buffers. */
quoin_command native_dispatch(const quoin_pipeline *pipeline, uint32_t groups, uint32_t group_size,
                              const quoin_region *buffers, uint32_t count);
quoin_command fill_command(quoin_region to, const void *pattern, uint32_t pattern_size);
quoin_command copy_command(quoin_region to, quoin_region from);

/* Gives the batch its serial. */
void when_submitted(rig_queue *queue, quoin_batch *batch);
quoin_outcome when_collected(rig_queue *queue, quoin_batch *batch);
/* Both, for a batch of one command on the first queue. */
quoin_error *when_run(rig *t, quoin_command command);

#endif
