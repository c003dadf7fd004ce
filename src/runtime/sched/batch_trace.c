#include "runtime/sched/batch_trace.h"

#include "runtime/core/trace.h"

static void put_buffers(quoin_trace_file *out, const quoin_entry *entry, const char *key,
                        uint32_t mode) {
    const char *separator = "";
    quoin_trace_file_format(out, "\"%s\":[", key);
    for (size_t i = 0; i < entry->access_count; i++) {
        if (entry->accesses[i].mode & mode) {
            quoin_trace_file_add(out, separator);
            quoin_trace_put_string(out, entry->accesses[i].tracker->label);
            separator = ",";
        }
    }
    quoin_trace_file_add(out, "],");
}

static void put_size(quoin_trace_file *out, const quoin_command *command) {
    switch (command->kind) {
    case QUOIN_COMMAND_DISPATCH: {
        const uint32_t *groups = command->dispatch.groups, *size = command->dispatch.group_size;
        quoin_trace_file_format(out, "\"groups\":[%u,%u,%u],\"group size\":[%u,%u,%u]", groups[0],
                                groups[1], groups[2], size[0], size[1], size[2]);
        break;
    }
    case QUOIN_COMMAND_COPY:
        quoin_trace_file_format(out, "\"bytes\":%zu", command->copy.to.size);
        break;
    case QUOIN_COMMAND_FILL:
        quoin_trace_file_format(out, "\"bytes\":%zu", command->fill.to.size);
        break;
    case QUOIN_COMMAND_EXTERNAL: quoin_trace_file_add(out, "\"external\":true"); break;
    }
}

static void put_command(const quoin_queue *queue, const quoin_sched_batch *batch, size_t index,
                        uint64_t start_ns, uint64_t duration_ns) {
    const quoin_entry *entry = &batch->entries[index];
    const quoin_command *command = &batch->commands[index];
    bool launch = command->kind == QUOIN_COMMAND_DISPATCH;
    quoin_trace_file *out = quoin_trace_begin_event(
        queue->device, 'X', queue->track, launch ? "launch" : "copy", entry->name, start_ns);
    quoin_trace_put_time(out, "dur", duration_ns);
    quoin_trace_file_add(out, ",\"args\":{");
    put_buffers(out, entry, "reads", QUOIN_ACCESS_READ);
    put_buffers(out, entry, "writes", QUOIN_ACCESS_WRITE);
    if (batch->count > 1)
        quoin_trace_file_format(out, "\"duration is the mean of\":%zu,", batch->count);
    if (entry->failure)
        quoin_trace_file_format(out, "\"failure\":\"%s\",",
                                quoin_code_name(quoin_failure_code(entry->failure)));
    put_size(out, command);
    quoin_trace_file_add(out, "}}");
}

void quoin_batch_trace(const quoin_queue *queue, const quoin_sched_batch *batch, uint64_t start_ns,
                       uint64_t end_ns) {
    quoin_device *device = queue->device;
    if (!quoin_trace_lock(device))
        return;
    uint64_t at_ns = batch->submitted_ns, duration_ns = 0;
    if (end_ns && end_ns >= start_ns) {
        at_ns = start_ns + (uint64_t)device->scheduler->clock_offset.ns;
        duration_ns = end_ns - start_ns;
    }

    quoin_trace_file *out =
        quoin_trace_begin_event(device, 'X', queue->track, "batch", "batch", at_ns);
    quoin_trace_put_time(out, "dur", duration_ns);
    quoin_trace_file_format(out, ",\"args\":{\"serial\":%llu,\"commands\":%zu}}",
                            (unsigned long long)batch->serial, batch->count);
    for (size_t i = 0; i < batch->after_count; i++) {
        quoin_trace_begin_event(device, 'i', queue->track, "wait", "wait", at_ns);
        quoin_trace_file_add(out, ",\"s\":\"t\",\"args\":{\"for\":");
        quoin_trace_put_string(out, batch->after[i].queue->label);
        quoin_trace_file_format(out, ",\"serial\":%llu}}",
                                (unsigned long long)batch->after[i].serial);
    }
    for (size_t i = 0; i < batch->count; i++) {
        uint64_t mean_ns = duration_ns / batch->count;
        put_command(queue, batch, i, at_ns + i * mean_ns, mean_ns);
    }
    quoin_trace_unlock(device);
}
