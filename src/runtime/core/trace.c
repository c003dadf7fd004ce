#include "runtime/core/trace.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/alloc.h"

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

void quoin_trace_put_string(FILE *out, const char *string) {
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

void quoin_trace_put_time(FILE *out, const char *key, uint64_t ns) {
    fprintf(out, ",\"%s\":%llu.%03u", key, (unsigned long long)(ns / 1000), (unsigned)(ns % 1000));
}

FILE *quoin_trace_begin_event(const quoin_device *device, char phase, uint64_t track,
                              const char *category, const char *name, uint64_t at_ns) {
    trace_file *file = device->trace->file;
    fprintf(file->stream, "%s{\"ph\":\"%c\",\"pid\":%llu,\"tid\":%llu,\"cat\":\"%s\",\"name\":",
            file->started ? ",\n" : "", phase, (unsigned long long)device->id,
            (unsigned long long)track, category);
    file->started = true;
    quoin_trace_put_string(file->stream, name);
    quoin_trace_put_time(file->stream, "ts", at_ns);
    return file->stream;
}

static void put_name(const quoin_device *device, const char *what, uint64_t track,
                     const char *name) {
    FILE *out = quoin_trace_begin_event(device, 'M', track, "__metadata", what, 0);
    fputs(",\"args\":{\"name\":", out);
    quoin_trace_put_string(out, name);
    fputs("}}", out);
}

bool quoin_trace_lock(const quoin_device *device) {
    if (!device->trace)
        return false;
    pthread_mutex_lock(&files_lock);
    if (device->trace->file->stream)
        return true;
    pthread_mutex_unlock(&files_lock);
    return false;
}

void quoin_trace_unlock(void) {
    pthread_mutex_unlock(&files_lock);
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

/* Completes the JSON and closes the stream. False if anything could not be written. */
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
    if (quoin_trace_lock(device)) {
        put_name(device, "process_name", 0, device->name);
        quoin_trace_unlock();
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
    if (!quoin_trace_lock(device))
        return;
    if (!track)
        track = atomic_fetch_add(&last_track, 1) + 1;
    if (named_for != device->id)
        put_name(device, "thread_name", track, "host");
    named_for = device->id;
    FILE *out =
        quoin_trace_begin_event(device, 'X', track, category, *name ? name : category, start_ns);
    quoin_trace_put_time(out, "dur", quoin_now_ns() - start_ns);
    fputc('}', out);
    quoin_trace_unlock();
}

void quoin_trace_memory(quoin_device *device, size_t live_bytes, size_t reserved_bytes) {
    if (!quoin_trace_lock(device))
        return;
    FILE *out = quoin_trace_begin_event(device, 'C', 0, "memory", "memory", quoin_now_ns());
    fprintf(out, ",\"args\":{\"live\":%zu,\"reserved\":%zu}}", live_bytes, reserved_bytes);
    quoin_trace_unlock();
}

uint64_t quoin_trace_add_track(quoin_device *device, const char *name) {
    uint64_t track = atomic_fetch_add(&last_track, 1) + 1;
    if (quoin_trace_lock(device)) {
        put_name(device, "thread_name", track, name);
        quoin_trace_unlock();
    }
    return track;
}
