#include "runtime/core/trace.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "runtime/sched/queue.h"

/* Each device is a process in the trace, and each queue or host thread a thread of it. */
typedef struct trace_file {
    FILE *stream;
    size_t users;
    bool started; /* it holds an event */
    struct trace_file *next;
    char path[];
} trace_file;

struct quoin_trace {
    trace_file *file;
    int64_t shift_ns; /* from the device's clock to the host's */
    bool shifted;
};

/* Guards every file. Taken after a device's lock. */
static pthread_mutex_t files_lock = PTHREAD_MUTEX_INITIALIZER;
static trace_file *files;
static atomic_uint_least64_t last_track;

/* ---- JSON ---- */

/* The length of the well-formed UTF-8 sequence at the text, or 0. */
static size_t sequence_length(const unsigned char *text) {
    unsigned first = text[0];
    size_t length = first < 0xc2 ? 0 : first < 0xe0 ? 2 : first < 0xf0 ? 3 : first < 0xf5 ? 4 : 0;
    for (size_t i = 1; i < length; i++)
        if ((text[i] & 0xc0) != 0x80)
            return 0;
    bool forbidden = (first == 0xe0 && text[1] < 0xa0) || (first == 0xed && text[1] > 0x9f) ||
                     (first == 0xf0 && text[1] < 0x90) || (first == 0xf4 && text[1] > 0x8f);
    return forbidden ? 0 : length;
}

/* A byte that is not UTF-8 is taken for Latin-1. */
static void put_string(FILE *out, const char *string) {
    fputc('"', out);
    for (const unsigned char *at = (const unsigned char *)string; *at;) {
        size_t length = *at < 0x80 ? *at >= ' ' && *at != '"' && *at != '\\' : sequence_length(at);
        if (length)
            fwrite(at, 1, length, out);
        else
            fprintf(out, "\\u%04x", *at);
        at += length ? length : 1;
    }
    fputc('"', out);
}

/* Microseconds, without the locale's decimal sign. */
static void put_time(FILE *out, const char *key, uint64_t ns) {
    fprintf(out, ",\"%s\":%llu.%03u", key, (unsigned long long)(ns / 1000), (unsigned)(ns % 1000));
}

/* Leaves the event's object open. The caller holds the files' lock. */
static FILE *begin_event(const quoin_device *device, char phase, uint64_t track,
                         const char *category, const char *name, uint64_t at_ns) {
    trace_file *file = device->trace->file;
    fprintf(file->stream, "%s{\"ph\":\"%c\",\"pid\":%llu,\"tid\":%llu,\"cat\":\"%s\",\"name\":",
            file->started ? ",\n" : "", phase, (unsigned long long)device->id,
            (unsigned long long)track, category);
    file->started = true;
    put_string(file->stream, name);
    put_time(file->stream, "ts", at_ns);
    return file->stream;
}

static void put_name(const quoin_device *device, const char *what, uint64_t track,
                     const char *name) {
    FILE *out = begin_event(device, 'M', track, "__metadata", what, 0);
    fputs(",\"args\":{\"name\":", out);
    put_string(out, name);
    fputs("}}", out);
}

/* False, without the lock, if there is nothing to write to. */
static bool lock_file(const quoin_device *device) {
    if (!device->trace)
        return false;
    pthread_mutex_lock(&files_lock);
    if (device->trace->file->stream)
        return true;
    pthread_mutex_unlock(&files_lock);
    return false;
}

/* ---- Files ---- */

static quoin_error *file_acquire(const char *path, trace_file **out) {
    trace_file *file = files;
    while (file && strcmp(file->path, path) != 0)
        file = file->next;
    if (!file) {
        size_t size = strlen(path) + 1;
        file = quoin_alloc_zeroed(1, sizeof *file + size);
        if (!file)
            return quoin_error_no_memory();
        memcpy(file->path, path, size);
        file->stream = fopen(path, "we");
        if (!file->stream) {
            quoin_error *error = quoin_error_create(
                QUOIN_IO_FAILED, "cannot write the trace '%s': %s", path, strerror(errno));
            quoin_free(file);
            return error;
        }
        fputs("{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n", file->stream);
        file->next = files;
        files = file;
    }
    file->users++;
    *out = file;
    return NULL;
}

/* False if anything was lost. */
static bool file_finish(trace_file *file) {
    if (!file->stream)
        return true;
    fputs("\n]}\n", file->stream);
    bool intact = !ferror(file->stream);
    intact &= fclose(file->stream) == 0;
    file->stream = NULL;
    return intact;
}

/* A program that never releases its device still gets a whole file. */
__attribute__((destructor)) static void finish_files(void) {
    pthread_mutex_lock(&files_lock);
    for (trace_file *file = files; file; file = file->next)
        file_finish(file);
    pthread_mutex_unlock(&files_lock);
}

quoin_error *quoin_trace_open(quoin_device *device, const char *path) {
    if (!path || !*path)
        return NULL;
    struct quoin_trace *trace = quoin_alloc_zeroed(1, sizeof *trace);
    if (!trace)
        return quoin_error_no_memory();
    pthread_mutex_lock(&files_lock);
    quoin_error *error = file_acquire(path, &trace->file);
    pthread_mutex_unlock(&files_lock);
    if (error) {
        quoin_free(trace);
        return error;
    }
    device->trace = trace;
    if (lock_file(device)) {
        put_name(device, "process_name", 0, device->name);
        pthread_mutex_unlock(&files_lock);
    }
    return NULL;
}

void quoin_trace_close(quoin_device *device) {
    if (!device->trace)
        return;
    trace_file *file = device->trace->file;
    pthread_mutex_lock(&files_lock);
    bool last = --file->users == 0, intact = true;
    if (last) {
        trace_file **link = &files;
        while (*link != file)
            link = &(*link)->next;
        *link = file->next;
        intact = file_finish(file);
    }
    pthread_mutex_unlock(&files_lock);
    if (!intact)
        quoin_log(device, QUOIN_LOG_WARNING, "the trace '%s' could not be written in full",
                  file->path);
    if (last)
        quoin_free(file);
    quoin_free(device->trace);
}

/* ---- Events ---- */

void quoin_trace_host(quoin_device *device, const char *category, const char *name,
                      uint64_t start_ns) {
    static _Thread_local uint64_t track, named_for;
    if (!lock_file(device))
        return;
    if (!track)
        track = atomic_fetch_add(&last_track, 1) + 1;
    if (named_for != device->id)
        put_name(device, "thread_name", track, "host");
    named_for = device->id;
    FILE *out = begin_event(device, 'X', track, category, *name ? name : category, start_ns);
    put_time(out, "dur", quoin_now_ns() - start_ns);
    fputc('}', out);
    pthread_mutex_unlock(&files_lock);
}

void quoin_trace_memory(quoin_device *device, size_t live_bytes, size_t reserved_bytes) {
    if (!lock_file(device))
        return;
    FILE *out = begin_event(device, 'C', 0, "memory", "memory", quoin_now_ns());
    fprintf(out, ",\"args\":{\"live\":%zu,\"reserved\":%zu}}", live_bytes, reserved_bytes);
    pthread_mutex_unlock(&files_lock);
}

void quoin_trace_queue(quoin_queue *queue) {
    queue->track = atomic_fetch_add(&last_track, 1) + 1;
    if (!lock_file(queue->device))
        return;
    put_name(queue->device, "thread_name", queue->track, queue->label);
    pthread_mutex_unlock(&files_lock);
}

static void put_buffers(FILE *out, const quoin_entry *entry, const char *key, uint32_t mode) {
    const char *separator = "";
    fprintf(out, "\"%s\":[", key);
    for (size_t i = 0; i < entry->access_count; i++) {
        if (entry->accesses[i].mode & mode) {
            fputs(separator, out);
            put_string(out, entry->accesses[i].storage->label);
            separator = ",";
        }
    }
    fputs("],", out);
}

static void put_command(const quoin_queue *queue, const quoin_work *work, size_t index,
                        uint64_t start_ns, uint64_t duration_ns) {
    const quoin_entry *entry = &work->entries[index];
    const quoin_command *command = &work->commands[index];
    bool launch = command->kind == QUOIN_COMMAND_DISPATCH;
    FILE *out = begin_event(queue->device, 'X', queue->track, launch ? "launch" : "copy",
                            entry->name, start_ns);
    put_time(out, "dur", duration_ns);
    fputs(",\"args\":{", out);
    put_buffers(out, entry, "reads", QUOIN_ACCESS_READ);
    put_buffers(out, entry, "writes", QUOIN_ACCESS_WRITE);
    if (work->batch.command_count > 1)
        fprintf(out, "\"duration is the mean of\":%zu,", work->batch.command_count);
    if (entry->failure)
        fprintf(out, "\"failure\":\"%s\",", quoin_code_name(quoin_failure_code(entry->failure)));
    if (launch) {
        const uint32_t *groups = command->dispatch.groups, *size = command->dispatch.group_size;
        fprintf(out, "\"groups\":[%u,%u,%u],\"group size\":[%u,%u,%u]}}", groups[0], groups[1],
                groups[2], size[0], size[1], size[2]);
    } else {
        fprintf(out, "\"bytes\":%zu}}",
                command->kind == QUOIN_COMMAND_COPY ? command->copy.to.size
                                                    : command->fill.to.size);
    }
}

void quoin_trace_batch(quoin_queue *queue, const quoin_work *work, uint64_t start_ns,
                       uint64_t end_ns) {
    quoin_device *device = queue->device;
    if (!lock_file(device))
        return;
    struct quoin_trace *trace = device->trace;
    uint64_t at_ns = work->submitted_ns, duration_ns = 0;
    if (end_ns && end_ns >= start_ns) {
        /* The clocks are aligned by the one thing known: no batch starts before its submission. */
        int64_t shift_ns = (int64_t)(work->submitted_ns - start_ns);
        if (!trace->shifted || shift_ns > trace->shift_ns)
            trace->shift_ns = shift_ns;
        trace->shifted = true;
        at_ns = start_ns + (uint64_t)trace->shift_ns;
        duration_ns = end_ns - start_ns;
    }

    FILE *out = begin_event(device, 'X', queue->track, "batch", "batch", at_ns);
    put_time(out, "dur", duration_ns);
    fprintf(out, ",\"args\":{\"serial\":%llu,\"commands\":%zu}}",
            (unsigned long long)work->batch.serial, work->batch.command_count);
    for (size_t i = 0; i < work->after_count; i++) {
        begin_event(device, 'i', queue->track, "wait", "wait", at_ns);
        fputs(",\"s\":\"t\",\"args\":{\"for\":", out);
        put_string(out, work->after[i].queue->label);
        fprintf(out, ",\"serial\":%llu}}", (unsigned long long)work->after[i].serial);
    }
    for (size_t i = 0; i < work->batch.command_count; i++) {
        uint64_t mean_ns = duration_ns / work->batch.command_count;
        put_command(queue, work, i, at_ns + i * mean_ns, mean_ns);
    }
    pthread_mutex_unlock(&files_lock);
}
