#include "metal/rig.h"

#include <stdlib.h>

void rig_select_simulator(void) {
    setenv("QUOIN_METAL_LIBRARY", SIMULATOR_PATH, 1);
    unsetenv("QUOIN_METAL_SIM_PROFILE");
    unsetenv("QUOIN_METAL_SIM_REPORT");
    unsetenv("MTL_SHADER_VALIDATION"); /* these tests check exact sizes, and set it themselves */
}

int rig_begin(void **state) {
    quoin_sim_reset();
    *state = calloc(1, sizeof(rig));
    return *state ? 0 : -1;
}

int rig_end(void **state) {
    quoin_sim_hold_handlers(false);
    quoin_sim_wait_until_quiet();
    rig_close(*state);
    free(*state);
    return 0;
}

quoin_error *rig_open(rig *t) {
    quoin_error *error = quoin_metal_ops.open(&(quoin_backend_desc){0}, &t->device, &t->info);
    for (size_t i = 0; i < QUOIN_COUNT(t->queues) && !error; i++)
        error = quoin_metal_ops.queue_create(t->device, "a stream", &t->queues[i].native);
    return error;
}

void rig_close(rig *t) {
    for (size_t i = 0; i < QUOIN_COUNT(t->queues); i++)
        if (t->queues[i].native)
            quoin_metal_ops.queue_destroy(t->queues[i].native);
    while (t->pipeline_count)
        quoin_metal_ops.unload(t->device, &t->pipelines[--t->pipeline_count]);
    while (t->page_count)
        quoin_metal_ops.page_free(t->device, &t->pages[--t->page_count]);
    if (t->device)
        quoin_metal_ops.close(t->device);
    *t = (rig){0};
    assert_int_equal(quoin_sim_owned_objects(), 0);
}

rig *given_device(void **state) {
    expect_success(rig_open(*state));
    return *state;
}

quoin_region given_page(rig *t, size_t size) {
    assert_true(t->page_count < RIG_CAPACITY);
    quoin_page *page = &t->pages[t->page_count];
    expect_success(quoin_metal_ops.page_alloc(t->device, QUOIN_PAGE_DEVICE, size, page));
    t->page_count++;
    return (quoin_region){page, 0, size};
}

quoin_region part_of(quoin_region region, size_t offset, size_t size) {
    return (quoin_region){region.page, region.offset + offset, size};
}

quoin_error *rig_load(rig *t, const char *source, const char *entry, const quoin_manifest *manifest,
                      quoin_pipeline **pipeline) {
    assert_true(t->pipeline_count < RIG_CAPACITY);
    quoin_pipeline_desc desc = {.label = entry, .entry = entry, .manifest = manifest};
    quoin_text binary = {0};
    *pipeline = &t->pipelines[t->pipeline_count];
    quoin_error *error = quoin_metal_ops.compile(t->device, &desc, source, &binary);
    if (!error)
        error = quoin_metal_ops.load(t->device, &desc, binary.data, binary.size, *pipeline);
    quoin_text_release(&binary);
    t->pipeline_count += !error;
    return error;
}

quoin_pipeline *given_native(rig *t, const char *source, const char *entry) {
    quoin_pipeline *pipeline;
    expect_success(rig_load(t, source, entry, NULL, &pipeline));
    return pipeline;
}

quoin_command native_dispatch(const quoin_pipeline *pipeline, uint32_t groups, uint32_t group_size,
                              const quoin_region *buffers, uint32_t count) {
    static const quoin_native_field fields[] = {{0, 8, 0}, {8, 8, 1}, {16, 8, 2}, {24, 8, 3}};
    assert_true(count <= QUOIN_COUNT(fields));
    return (quoin_command){.kind = QUOIN_COMMAND_DISPATCH,
                           .dispatch = {.pipeline = pipeline,
                                        .groups = {groups, 1, 1},
                                        .group_size = {group_size, 1, 1},
                                        .binding_count = count,
                                        .field_count = count,
                                        .bindings = buffers,
                                        .fields = fields}};
}

quoin_command fill_command(quoin_region to, const void *pattern, uint32_t pattern_size) {
    return (quoin_command){.kind = QUOIN_COMMAND_FILL, .fill = {to, pattern, pattern_size}};
}

quoin_command copy_command(quoin_region to, quoin_region from) {
    return (quoin_command){.kind = QUOIN_COMMAND_COPY, .copy = {to, from}};
}

void when_submitted(rig_queue *queue, quoin_batch *batch) {
    batch->serial = ++queue->serial;
    quoin_metal_ops.submit(queue->native, batch);
}

quoin_outcome when_collected(rig_queue *queue, quoin_batch *batch) {
    assert_true(quoin_metal_ops.wait(queue->native, batch->serial, QUOIN_NEVER, false));
    return quoin_metal_ops.collect(queue->native, batch);
}

quoin_error *when_run(rig *t, quoin_command command) {
    quoin_batch batch = {.commands = &command, .command_count = 1};
    when_submitted(&t->queues[0], &batch);
    return when_collected(&t->queues[0], &batch).error;
}
