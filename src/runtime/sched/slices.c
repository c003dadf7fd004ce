/* The groups are numbered with x fastest. A slice is a box of consecutive groups: part of a row,
 * whole rows of one plane, or whole planes. Two slices are in flight, so that the device has one to
 * run while the host measures the other.
 *
 * An indirect launch begins with a copy of its counts to the host, and goes on as a direct one. A
 * native kernel knows nothing of slices, so it gets here only for that, and runs in one slice.
 */
#include "runtime/sched/slices.h"

#include <string.h>

#include "runtime/sched/control.h"
#include "runtime/sched/fault_record.h"
#include "runtime/sched/pace.h"

enum { SLICES_IN_FLIGHT = 2 };

typedef struct running_slice {
    quoin_batch backend;
    quoin_command commands[QUOIN_RESET_COMMANDS + 1];
    uint64_t groups; /* 0 for the copy of the counts */
    uint64_t started_ns;
} running_slice;

typedef struct quoin_slicer {
    quoin_outcome outcome; /* of the slices so far */
    quoin_slice_size size;
    bool has_counts;
    uint32_t counts[3];
    uint64_t next_group, group_count;
    uint64_t started, collected; /* slices */
    running_slice slices[SLICES_IN_FLIGHT];
    _Alignas(QUOIN_ABI_BLOCK_ALIGNMENT) char arguments[]; /* a block for each of those */
} quoin_slicer;

static const quoin_dispatch *launch_of(const quoin_sched_batch *batch) {
    return &batch->commands[0].dispatch;
}

static void set_counts(quoin_slicer *slicer, const uint32_t counts[3]) {
    memcpy(slicer->counts, counts, sizeof slicer->counts);
    slicer->group_count = quoin_volume(counts);
    slicer->has_counts = true;
}

size_t quoin_slices_bytes(const quoin_dispatch *dispatch) {
    return sizeof(quoin_slicer) + SLICES_IN_FLIGHT * (size_t)dispatch->argument_bytes;
}

void quoin_slices_prepare(quoin_sched_batch *batch, void *memory) {
    const quoin_dispatch *launch = launch_of(batch);
    quoin_slicer *slicer = batch->slicer = memset(memory, 0, sizeof *slicer);
    if (!launch->indirect.page)
        set_counts(slicer, launch->groups);
}

bool quoin_slices_have_started(const quoin_sched_batch *batch) {
    return batch->slicer && batch->slicer->started;
}

/* ---- The counts of an indirect launch ---- */

/* They are copied into the fault record's `item`, which is unused until a kernel runs. */
static quoin_command copy_counts(const quoin_sched_batch *batch) {
    const quoin_dispatch *launch = launch_of(batch);
    quoin_region to = {launch->fault.page, launch->fault.offset + offsetof(quoin_abi_fault, item),
                       launch->indirect.size};
    return (quoin_command){.kind = QUOIN_COMMAND_COPY, .copy = {to, launch->indirect}};
}

static void take_counts(quoin_sched_batch *batch) {
    const quoin_backend_info *limits = &batch->queue->device->limits;
    const quoin_dispatch *launch = launch_of(batch);
    const uint32_t *most = launch->pipeline->manifest || !limits->max_dispatch_groups[0]
                               ? limits->max_groups
                               : limits->max_dispatch_groups;
    uint32_t counts[3];
    memcpy(counts, batch->records->item, sizeof counts);
    memset(batch->records->item, 0, sizeof counts);
    uint64_t groups = 1;
    for (size_t axis = 0; axis < 3; axis++) {
        uint64_t items = (uint64_t)counts[axis] * launch->group_size[axis];
        if (counts[axis] > most[axis] || __builtin_mul_overflow(groups, counts[axis], &groups) ||
            groups > INT64_MAX || (limits->max_axis_items && items > limits->max_axis_items)) {
            if (quoin_fault_record_claim(batch->records, QUOIN_ABI_SITE_GRID))
                batch->records->offset = counts[axis];
            return;
        }
    }
    if (!groups)
        quoin_fault_record_claim(batch->records, QUOIN_ABI_SITE_EMPTY);
    set_counts(batch->slicer, counts);
}

/* ---- Starting a slice ---- */

/* The largest box that starts at the next group, and is neither too large nor too long. */
static void next_box(const quoin_slicer *slicer, const uint32_t most[3], uint32_t first[3],
                     uint32_t box[3]) {
    uint64_t position = slicer->next_group, room = slicer->size.groups;
    for (size_t axis = 0; axis < 3; axis++) {
        uint32_t count = slicer->counts[axis];
        first[axis] = (uint32_t)(position % count);
        position /= count;
        uint32_t longest = QUOIN_MIN(count - first[axis], most[axis]);
        box[axis] = (uint32_t)QUOIN_MIN(room, longest);
        room = box[axis] == count ? room / count : 1;
    }
}

static quoin_command next_dispatch(const quoin_sched_batch *batch, char *block) {
    const quoin_backend_info *limits = &batch->queue->device->limits;
    const quoin_slicer *slicer = batch->slicer;
    quoin_command command = batch->commands[0];
    quoin_dispatch *dispatch = &command.dispatch;
    bool is_indirect = dispatch->indirect.page != NULL;
    dispatch->indirect = (quoin_region){0};
    if (!dispatch->pipeline->manifest) {
        memcpy(dispatch->groups, slicer->counts, sizeof dispatch->groups);
        return command;
    }
    quoin_abi_header *header = memcpy(block, dispatch->arguments, dispatch->argument_bytes);
    dispatch->arguments = header;
    header->indirect = 0;
    for (size_t axis = 0; is_indirect && axis < 3; axis++) {
        header->groups[axis] = slicer->counts[axis];
        header->items[axis] = (uint64_t)slicer->counts[axis] * dispatch->group_size[axis];
    }
    next_box(slicer,
             limits->max_dispatch_groups[0] ? limits->max_dispatch_groups : limits->max_groups,
             header->first_group, dispatch->groups);
    return command;
}

QUOIN_LOCKED static void start_slice(quoin_sched_batch *batch) {
    quoin_queue *queue = batch->queue;
    quoin_device *device = queue->device;
    quoin_slicer *slicer = batch->slicer;
    if (slicer->has_counts && !slicer->next_group && launch_of(batch)->pipeline->manifest)
        slicer->size = quoin_pace_first_slice(device, launch_of(batch), slicer->group_count);
    device->scheduler->extra_slices += slicer->started != 0;

    size_t index = slicer->started % SLICES_IN_FLIGHT;
    running_slice *slice = &slicer->slices[index];
    slice->backend =
        (quoin_batch){.serial = ++queue->issue.backend_serial,
                      .commands = slice->commands,
                      .records = device->limits.watches_records ? batch->records : NULL,
                      .timed = true};
    size_t count =
        slicer->started++ ? 0 : quoin_control_reset(queue, slice->commands, &slice->backend);
    quoin_command *command = &slice->commands[count++];
    char *block = slicer->arguments + index * launch_of(batch)->argument_bytes;
    *command = slicer->has_counts ? next_dispatch(batch, block) : copy_counts(batch);
    slice->groups = slicer->has_counts ? quoin_volume(command->dispatch.groups) : 0;
    slicer->next_group += slice->groups;
    slice->started_ns = quoin_now_ns();
    slice->backend.command_count = count;
    device->ops->submit(queue->native, &slice->backend);
    quoin_task_notify_service(device);
}

/* ---- Driving the slices ---- */

QUOIN_LOCKED static void collect_slice(quoin_sched_batch *batch, running_slice *slice) {
    quoin_queue *queue = batch->queue;
    quoin_slicer *slicer = batch->slicer;
    quoin_outcome outcome = queue->device->ops->collect(queue->native, &slice->backend);
    slicer->collected++;
    if (slicer->outcome.error)
        quoin_error_release(outcome.error);
    else
        slicer->outcome.error = outcome.error;
    if (slicer->outcome.error)
        return;
    if (!slice->groups) {
        take_counts(batch);
        return;
    }
    quoin_pace_measure_slice(&slicer->size, slice->groups,
                             quoin_outcome_ns(&outcome, slice->started_ns));
    if (!slicer->outcome.end_ns)
        slicer->outcome.start_ns = outcome.start_ns;
    slicer->outcome.end_ns = QUOIN_MAX(slicer->outcome.end_ns, outcome.end_ns);
}

static bool has_ended_early(const quoin_sched_batch *batch) {
    return batch->entries->failure || batch->slicer->outcome.error ||
           quoin_fault_record_site(batch->records);
}

bool quoin_slices_remain(const quoin_sched_batch *batch) {
    const quoin_slicer *slicer = batch->slicer;
    return !has_ended_early(batch) &&
           (slicer->has_counts ? slicer->next_group < slicer->group_count : !slicer->started);
}

uint64_t quoin_slices_advance(quoin_sched_batch *batch) {
    quoin_queue *queue = batch->queue;
    quoin_slicer *slicer = batch->slicer;
    QUOIN_ASSERT(batch == queue->batches.oldest && batch == queue->issue.first_held);
    while (slicer->collected < slicer->started) {
        running_slice *oldest = &slicer->slices[slicer->collected % SLICES_IN_FLIGHT];
        if (!queue->device->ops->wait(queue->native, oldest->backend.serial, 0, false))
            break;
        collect_slice(batch, oldest);
    }
    while (slicer->started - slicer->collected < SLICES_IN_FLIGHT && quoin_slices_remain(batch) &&
           !queue->device->scheduler->idle_holds)
        start_slice(batch);
    return slicer->collected == slicer->started
               ? 0
               : slicer->slices[slicer->collected % SLICES_IN_FLIGHT].backend.serial;
}

quoin_outcome quoin_slices_finish(quoin_sched_batch *batch) {
    const quoin_slicer *slicer = batch->slicer;
    QUOIN_ASSERT(slicer->collected == slicer->started && !quoin_slices_remain(batch));
    quoin_device *device = batch->queue->device;
    bool was_paced = slicer->size.parts != 0;
    if (was_paced && quoin_error_code(slicer->outcome.error) == QUOIN_WATCHDOG)
        quoin_pace_remember_stop(device, launch_of(batch), &slicer->size);
    else if (was_paced && !has_ended_early(batch))
        quoin_pace_remember(device, launch_of(batch), &slicer->size);
    return slicer->outcome;
}
