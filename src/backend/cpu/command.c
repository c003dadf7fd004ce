/* command.c: dispatches, copies and fills, as jobs for the pool. A claimed record stops one. */
#include <string.h>

#include "backend/cpu/cpu.h"
#include "base/assert.h"

/* Copies and fills are shared out in parts of about this size. */
enum { PART_BYTES = 256 << 10, SEED_BYTES = 4096 };

/* A thread looks at the command's record after this much work. The bytes are many, since memcpy
 * bypasses the cache only for a large block. */
enum { ITEMS_PER_CALL = 64 << 10, BYTES_PER_CALL = 32 << 20 };

static char *host_address(const quoin_region *region) {
    return (char *)(uintptr_t)region->page->address + region->offset;
}

/* The runtime and the kernel's threads may claim a record at any moment. */
static _Atomic uint32_t *site_of(quoin_abi_fault *record) {
    return (_Atomic uint32_t *)&record->site;
}

static bool is_claimed(quoin_abi_fault *record) {
    return atomic_load_explicit(site_of(record), memory_order_acquire) != 0;
}

static void claim(quoin_abi_fault *record, uint32_t site, uint64_t offset) {
    uint32_t unclaimed = 0;
    if (atomic_compare_exchange_strong(site_of(record), &unclaimed, site))
        record->offset = (int64_t)offset;
}

static void run_groups(quoin_cpu_runner *runner, const quoin_dispatch *dispatch,
                       const quoin_abi_header *header, uint64_t count, quoin_abi_fault *record) {
    quoin_cpu_pipeline *pipeline = dispatch->pipeline->native;
    const uint32_t *first = header->first_group;
    /* A kernel that has the record polls it, and is faster if its rows of groups stay whole. */
    bool polls = header->fault == (uintptr_t)record;
    quoin_cpu_job job = {
        .run = pipeline->entry,
        .context = header,
        .first_part =
            first[0] + header->groups[0] * (first[1] + (uint64_t)header->groups[1] * first[2]),
        .part_count = count,
        .parts_per_call =
            polls ? count : ITEMS_PER_CALL / (uint32_t)quoin_volume(dispatch->group_size),
        .stop = site_of(record),
        .scratch_bytes = dispatch->pipeline->manifest->scratch_bytes + dispatch->local_bytes,
        .part_time = &pipeline->part_time,
    };
    QUOIN_ASSERT(job.first_part + count <= quoin_volume(header->groups));
    if (!quoin_cpu_run(runner, &job))
        claim(record, QUOIN_ABI_SITE_NO_SCRATCH, job.scratch_bytes);
}

/* Claims the record if the counts give nothing to run. */
static bool accept_counts(const uint32_t groups[3], quoin_abi_fault *record) {
    uint32_t largest = QUOIN_MAX(groups[0], QUOIN_MAX(groups[1], groups[2]));
    uint64_t plane = (uint64_t)groups[0] * groups[1];
    if (largest > QUOIN_CPU_MAX_GROUPS || (groups[2] && plane > (uint64_t)INT64_MAX / groups[2]))
        claim(record, QUOIN_ABI_SITE_GRID, largest);
    else if (!plane || !groups[2])
        claim(record, QUOIN_ABI_SITE_EMPTY, 0);
    else
        return true;
    return false;
}

/* Not inlined, so that other commands do not pay for its large frame. */
__attribute__((noinline)) static void
run_indirect(quoin_cpu_runner *runner, const quoin_dispatch *dispatch, quoin_abi_fault *record) {
    union {
        quoin_abi_header header;
        _Alignas(QUOIN_ABI_BLOCK_ALIGNMENT) char bytes[QUOIN_CPU_MAX_ARGUMENT_BYTES];
    } arguments;
    quoin_abi_header *header = &arguments.header;
    QUOIN_ASSERT(dispatch->argument_bytes >= sizeof *header &&
                 dispatch->argument_bytes <= sizeof arguments);
    memcpy(&arguments, dispatch->arguments, dispatch->argument_bytes);
    memcpy(header->groups, host_address(&dispatch->indirect), sizeof header->groups);
    if (!accept_counts(header->groups, record))
        return;
    for (size_t axis = 0; axis < 3; axis++)
        header->items[axis] = (uint64_t)header->groups[axis] * dispatch->group_size[axis];
    run_groups(runner, dispatch, header, quoin_volume(header->groups), record);
}

static void copy_parts(const void *context, uint64_t first, uint64_t end, void *scratch) {
    (void)scratch;
    const quoin_command *command = context;
    size_t start = first * PART_BYTES, stop = QUOIN_MIN(end * PART_BYTES, command->copy.to.size);
    memcpy(host_address(&command->copy.to) + start, host_address(&command->copy.from) + start,
           stop - start);
}

static size_t fill_part_bytes(const quoin_command *command) {
    return PART_BYTES - PART_BYTES % command->fill.pattern_size;
}

static void fill_parts(const void *context, uint64_t first, uint64_t end, void *scratch) {
    (void)scratch;
    const quoin_command *command = context;
    size_t part_bytes = fill_part_bytes(command), seed = command->fill.pattern_size;
    char *to = host_address(&command->fill.to) + first * part_bytes;
    size_t size = QUOIN_MIN(end * part_bytes, command->fill.to.size) - first * part_bytes;
    const char *pattern = command->fill.pattern;
    if (!memcmp(pattern, pattern + 1, seed - 1)) {
        memset(to, pattern[0], size);
        return;
    }
    /* Copy from the start of the destination, doubling the length of each copy until it reaches
     * SEED_BYTES, which still fits the L1 cache. */
    memcpy(to, pattern, seed);
    for (size_t done = seed; done < size;) {
        size_t step = QUOIN_MIN(seed, size - done);
        memcpy(to + done, to, step);
        done += step;
        if (seed < SEED_BYTES)
            seed = done;
    }
}

static void run_transfer(quoin_cpu_runner *runner, const quoin_command *command,
                         quoin_abi_fault *record) {
    bool is_copy = command->kind == QUOIN_COMMAND_COPY;
    quoin_cpu_job job = {
        .run = is_copy ? copy_parts : fill_parts,
        .context = command,
        .part_count = is_copy ? (command->copy.to.size - 1) / PART_BYTES + 1
                              : (command->fill.to.size - 1) / fill_part_bytes(command) + 1,
        .parts_per_call = BYTES_PER_CALL / PART_BYTES,
        .stop = site_of(record),
    };
    bool ran = quoin_cpu_run(runner, &job);
    QUOIN_ASSERT(ran); /* it needs no scratch */
}

static void run_command(quoin_cpu_runner *runner, const quoin_command *command,
                        quoin_abi_fault *record) {
    const quoin_dispatch *dispatch = &command->dispatch;
    switch (command->kind) {
    case QUOIN_COMMAND_DISPATCH:
        if (dispatch->indirect.page)
            run_indirect(runner, dispatch, record);
        else
            run_groups(runner, dispatch, dispatch->arguments, quoin_volume(dispatch->groups),
                       record);
        break;
    case QUOIN_COMMAND_COPY:
    case QUOIN_COMMAND_FILL: run_transfer(runner, command, record); break;
    case QUOIN_COMMAND_EXTERNAL: break;
    }
}

void quoin_cpu_run_commands(quoin_cpu_runner *runner, quoin_batch *batch) {
    for (size_t i = 0; i < batch->command_count; i++) {
        const quoin_command *command = &batch->commands[i];
        quoin_abi_fault spare = {0}, *record = &spare;
        if (batch->records)
            record = &batch->records[i];
        else if (command->kind == QUOIN_COMMAND_DISPATCH && command->dispatch.fault.page)
            record = (quoin_abi_fault *)host_address(&command->dispatch.fault);
        if (!is_claimed(record))
            run_command(runner, command, record);
        if (is_claimed(record) && batch->on_stop)
            batch->on_stop(batch->context, i);
        if (batch->finished)
            atomic_store_explicit(batch->finished, i + 1, memory_order_release);
    }
}

bool quoin_cpu_has_live_kernel(const quoin_batch *batch) {
    for (size_t i = 0; i < batch->command_count; i++)
        if (batch->commands[i].kind == QUOIN_COMMAND_DISPATCH &&
            (!batch->records || !is_claimed(&batch->records[i])))
            return true;
    return false;
}
