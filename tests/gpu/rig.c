#include "gpu/rig.h"

#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/os.h"

#define PATIENCE_NS UINT64_C(60000000000)

quoin_error *rig_open(rig *t) {
    uint32_t count;
    quoin_error *no_metal = quoin_metal_ops.count(&count);
    *t = (rig){.ops = no_metal ? &quoin_cuda_ops : &quoin_metal_ops};
    quoin_error_release(no_metal);
    quoin_error *error = t->ops->open(&(quoin_backend_desc){0}, &t->device, &t->info);
    if (error)
        return error;
    expect_success(t->ops->queue_create(t->device, "rig", &t->queue));
    expect_success(t->ops->page_alloc(t->device, QUOIN_PAGE_HOST, sizeof *t->host, &t->host_page));
    t->host = (rig_host *)t->host_page.host;
    expect_success(
        t->ops->page_alloc(t->device, QUOIN_PAGE_DEVICE, sizeof t->host->out, &t->out_page));
    expect_success(t->ops->page_alloc(t->device, QUOIN_PAGE_CONTROL, sizeof t->host->control,
                                      &t->control_page));
    return NULL;
}

static void unload(rig *t) {
    if (t->pipeline.native)
        t->ops->unload(t->device, &t->pipeline);
    quoin_arena_release(&t->manifest.arena);
    t->pipeline = (quoin_pipeline){0};
    t->manifest = (quoin_manifest){0};
}

void rig_close(rig *t) {
    t->ops->queue_destroy(t->queue);
    unload(t);
    t->ops->page_free(t->device, &t->host_page);
    t->ops->page_free(t->device, &t->out_page);
    t->ops->page_free(t->device, &t->control_page);
    t->ops->close(t->device);
}

void given_kernel(rig *t, const char *name, quoin_variant variant, quoin_checks checks) {
    unload(t);
    quoin_unit *unit;
    expect_success(
        quoin_unit_create(&(quoin_unit_desc){.path = QUOIN_SOURCE_DIR "/tests/gpu/control.cl",
                                             .checks = checks,
                                             .target = t->info.target},
                          &unit));
    size_t kernel = 0;
    while (strcmp(quoin_unit_kernel_name(unit, kernel), name) != 0)
        assert_true(++kernel < quoin_unit_kernel_count(unit));
    quoin_text source = {0}, binary = {0};
    expect_success(quoin_unit_compile(unit, kernel, &variant, &source, &t->manifest));
    quoin_pipeline_desc desc = {.label = name, .entry = QUOIN_ABI_ENTRY, .manifest = &t->manifest};
    expect_success(t->ops->compile(t->device, &desc, source.data, &binary));
    expect_success(t->ops->load(t->device, &desc, binary.data, binary.size, &t->pipeline));
    quoin_text_release(&source);
    quoin_text_release(&binary);
    quoin_unit_destroy(unit);
}

#define HOST_REGION(t, field) \
    ((quoin_region){&(t)->host_page, offsetof(rig_host, field), sizeof((rig_host *)0)->field})

static uint64_t address_of(quoin_region region) {
    return region.page ? region.page->address + region.offset : 0;
}

static void pack_parameters(rig *t, uint32_t n) {
    for (uint32_t i = 0; i < t->manifest.parameter_count; i++) {
        const quoin_abi_parameter *parameter = &t->manifest.parameters[i];
        if (parameter->kind == QUOIN_ABI_VALUE) {
            memcpy(t->block + parameter->offset, &n, sizeof n);
            continue;
        }
        quoin_region region =
            i ? HOST_REGION(t, started) : (quoin_region){&t->out_page, 0, t->out_bytes};
        quoin_abi_span span = {address_of(region), region.size};
        memcpy(t->block + parameter->offset, &span, sizeof span);
        if (parameter->role)
            t->bindings[parameter->binding] = region;
    }
}

void given_launch(rig *t, const uint32_t groups[3], size_t out_words, uint32_t n) {
    assert_true(t->manifest.argument_bytes <= sizeof t->block && out_words <= RIG_OUT_WORDS);
    t->out_bytes = out_words * sizeof(uint32_t);
    memset(t->host, 0, offsetof(rig_host, out) + t->out_bytes);
    memset(t->block, 0, sizeof t->block);
    t->dispatch = (quoin_dispatch){.pipeline = &t->pipeline,
                                   .argument_bytes = t->manifest.argument_bytes,
                                   .binding_count = t->manifest.binding_count,
                                   .arguments = t->block,
                                   .bindings = t->bindings,
                                   .fault = HOST_REGION(t, fault)};
    if (t->manifest.flags & QUOIN_MANIFEST_USES_CONTROL)
        t->dispatch.control = (quoin_region){&t->control_page, 0, sizeof t->host->control};
    t->header.dimensions = 3;
    t->header.fault = address_of(t->dispatch.fault);
    t->header.control = address_of(t->dispatch.control);
    for (size_t axis = 0; axis < 3; axis++) {
        t->dispatch.groups[axis] = t->header.groups[axis] = groups[axis];
        t->dispatch.group_size[axis] = t->manifest.variant.group_size[axis];
        if (!(t->manifest.variant.flags & QUOIN_VARIANT_INDIRECT))
            t->header.items[axis] = (uint64_t)groups[axis] * t->dispatch.group_size[axis];
    }
    pack_parameters(t, n);
}

void given_indirect_counts(rig *t, const uint32_t counts[3]) {
    memcpy(t->host->counts, counts, sizeof t->host->counts);
    memset(t->header.groups, 0, sizeof t->header.groups);
    memset(t->dispatch.groups, 0, sizeof t->dispatch.groups);
    t->dispatch.indirect = HOST_REGION(t, counts);
    t->header.indirect = address_of(t->dispatch.indirect);
}

quoin_abi_command_set *guard_of(rig *t) {
    assert_true(t->manifest.flags & QUOIN_MANIFEST_GUARDED);
    return (quoin_abi_command_set *)(t->block + t->manifest.argument_bytes) - 1;
}

static quoin_command copy(quoin_region to, quoin_region from) {
    return (quoin_command){.kind = QUOIN_COMMAND_COPY, .copy = {to, from}};
}

/* The host may store the epoch at any moment, so that is not copied back. */
static quoin_region without_epoch(quoin_region control) {
    size_t skipped = offsetof(quoin_abi_control, alarm);
    return (quoin_region){control.page, control.offset + skipped, control.size - skipped};
}

static void submit(rig *t, size_t first, size_t end) {
    uint64_t serial = t->batch.serial + 1;
    t->batch = (quoin_batch){
        .serial = serial, .commands = t->commands + first, .command_count = end - first};
    t->ops->submit(t->queue, &t->batch);
}

void when_submitted(rig *t) {
    quoin_region control = {&t->control_page, 0, sizeof t->host->control};
    quoin_region out = {&t->out_page, 0, t->out_bytes};
    quoin_region host_out = {&t->host_page, offsetof(rig_host, out), t->out_bytes};
    t->commands[0] = copy(control, HOST_REGION(t, control));
    t->commands[1] = copy(out, host_out);
    t->commands[2] = (quoin_command){.kind = QUOIN_COMMAND_DISPATCH, .dispatch = t->dispatch};
    t->commands[3] = copy(without_epoch(HOST_REGION(t, control)), without_epoch(control));
    t->commands[4] = copy(host_out, out);
    /* A kernel reads when it last looked at the epoch before it waits for its batch's earlier
     * commands. So the new control block goes in a batch of its own. */
    submit(t, 0, 2);
    when_finished(t);
    submit(t, 2, QUOIN_COUNT(t->commands));
}

/* A kernel that still runs would hold up every later test. */
static _Noreturn void give_up(const rig *t, const char *what) {
    print_error("kernel '%s' did not %s\n", t->manifest.name, what);
    fflush(NULL);
    _Exit(EXIT_FAILURE);
}

void when_finished(rig *t) {
    if (!t->ops->wait(t->queue, t->batch.serial, quoin_now_ns() + PATIENCE_NS, false))
        give_up(t, "end");
    expect_success(t->ops->collect(t->queue, &t->batch).error);
}

void when_run(rig *t) {
    when_submitted(t);
    when_finished(t);
}

void when_cancelled(rig *t) {
    for (uint64_t deadline_ns = quoin_now_ns() + PATIENCE_NS; !t->host->started; sched_yield())
        if (quoin_now_ns() > deadline_ns)
            give_up(t, "start");
    uint32_t epoch = t->header.epoch + 1U;
    if (t->control_page.host)
        atomic_store((_Atomic uint32_t *)t->control_page.host, epoch);
    else
        expect_success(t->ops->store_now(t->device, (quoin_region){&t->control_page, 0, 4}, epoch));
}
