/* command.c: dispatches, copies and fills, as jobs for the pool. */
#include <string.h>

#include "backend/cpu/cpu.h"
#include "base/assert.h"

/* Copies and fills are shared out in parts of about this size. */
enum { PART_BYTES = 256 << 10, SEED_BYTES = 4096 };

static char *host_address(const quoin_region *region) {
    return (char *)(uintptr_t)region->page->address + region->offset;
}

static bool run_groups(quoin_cpu_runner *runner, const quoin_dispatch *dispatch,
                       const void *arguments, const uint32_t groups[3]) {
    quoin_cpu_pipeline *pipeline = dispatch->pipeline->native;
    quoin_cpu_job job = {
        .run = pipeline->entry,
        .context = arguments,
        .part_count = (uint64_t)groups[0] * groups[1] * groups[2],
        .scratch_bytes = dispatch->pipeline->manifest->scratch_bytes + dispatch->local_bytes,
        .part_time = &pipeline->part_time,
    };
    return !job.part_count || quoin_cpu_run(runner, &job);
}

static bool run_indirect(quoin_cpu_runner *runner, const quoin_dispatch *dispatch) {
    _Alignas(QUOIN_ABI_BLOCK_ALIGNMENT) char arguments[QUOIN_CPU_MAX_ARGUMENT_BYTES];
    quoin_abi_header header;
    QUOIN_ASSERT(dispatch->argument_bytes >= sizeof header &&
                 dispatch->argument_bytes <= sizeof arguments);
    memcpy(&header, dispatch->arguments, sizeof header);
    memcpy(header.groups, host_address(&dispatch->indirect), sizeof header.groups);
    for (size_t axis = 0; axis < 3; axis++) {
        if (header.groups[axis] > quoin_cpu_max_groups[axis]) {
            quoin_abi_fault fault = {.site = QUOIN_ABI_SITE_GRID, .offset = header.groups[axis]};
            if (dispatch->fault.page)
                memcpy(host_address(&dispatch->fault), &fault, sizeof fault);
            return true;
        }
        header.items[axis] = (uint64_t)header.groups[axis] * dispatch->group_size[axis];
    }
    memcpy(arguments, dispatch->arguments, dispatch->argument_bytes);
    memcpy(arguments, &header, sizeof header);
    return run_groups(runner, dispatch, arguments, header.groups);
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

bool quoin_cpu_run_command(quoin_cpu_runner *runner, const quoin_command *command) {
    quoin_cpu_job job = {.context = command};
    switch (command->kind) {
    case QUOIN_COMMAND_DISPATCH: {
        const quoin_dispatch *dispatch = &command->dispatch;
        return dispatch->indirect.page
                   ? run_indirect(runner, dispatch)
                   : run_groups(runner, dispatch, dispatch->arguments, dispatch->groups);
    }
    case QUOIN_COMMAND_COPY:
        job.run = copy_parts;
        job.part_count = (command->copy.to.size - 1) / PART_BYTES + 1;
        break;
    case QUOIN_COMMAND_FILL:
        job.run = fill_parts;
        job.part_count = (command->fill.to.size - 1) / fill_part_bytes(command) + 1;
        break;
    }
    return quoin_cpu_run(runner, &job);
}
