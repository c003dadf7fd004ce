#include "runtime/core/trace.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/modes.h"

/* Each device is a process in the trace, and each queue or host thread a thread of it. */
typedef struct trace_file {
    quoin_trace_file out;
    size_t users;
    bool inherited; /* an ancestor of this process writes it, or did */
    dev_t disk;
    ino_t inode;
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

void quoin_trace_put_string(quoin_trace_file *out, const char *string) {
    quoin_trace_file_add(out, "\"");
    for (const unsigned char *at = (const unsigned char *)string; *at;) {
        size_t length = *at < 0x80 ? *at >= ' ' && *at != '"' && *at != '\\' : sequence_length(at);
        if (length)
            quoin_trace_file_append(out, at, length);
        else
            quoin_trace_file_format(out, "\\u%04x", *at);
        at += length ? length : 1;
    }
    quoin_trace_file_add(out, "\"");
}

void quoin_trace_put_time(quoin_trace_file *out, const char *key, uint64_t ns) {
    quoin_trace_file_format(out, ",\"%s\":%llu.%03u", key, (unsigned long long)(ns / 1000),
                            (unsigned)(ns % 1000));
}

quoin_trace_file *quoin_trace_begin_event(const quoin_device *device, char phase, uint64_t track,
                                          const char *category, const char *name, uint64_t at_ns) {
    quoin_trace_file *out = &device->trace->file->out;
    quoin_trace_file_next_event(out);
    quoin_trace_file_format(
        out, "{\"ph\":\"%c\",\"pid\":%llu,\"tid\":%llu,\"cat\":\"%s\",\"name\":", phase,
        (unsigned long long)device->id, (unsigned long long)track, category);
    quoin_trace_put_string(out, name);
    quoin_trace_put_time(out, "ts", at_ns);
    return out;
}

static void put_name(const quoin_device *device, const char *what, uint64_t track,
                     const char *name) {
    quoin_trace_file *out = quoin_trace_begin_event(device, 'M', track, "__metadata", what, 0);
    quoin_trace_file_add(out, ",\"args\":{\"name\":");
    quoin_trace_put_string(out, name);
    quoin_trace_file_add(out, "}}");
}

bool quoin_trace_lock(const quoin_device *device) {
    if (!device->trace)
        return false;
    pthread_mutex_lock(&files_lock);
    if (device->trace->file->out.descriptor >= 0)
        return true;
    pthread_mutex_unlock(&files_lock);
    return false;
}

void quoin_trace_unlock(const quoin_device *device) {
    quoin_trace_file_flush(&device->trace->file->out);
    pthread_mutex_unlock(&files_lock);
}

/* ---- Files ---- */

static trace_file *file_find(const struct stat *status) {
    trace_file *file = files;
    while (file && (file->disk != status->st_dev || file->inode != status->st_ino))
        file = file->next;
    return file;
}

/* Where the file system has no locks, every file counts as free. */
static bool is_locked_elsewhere(int descriptor, const struct stat *status) {
    return S_ISREG(status->st_mode) && flock(descriptor, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK;
}

/* Leaves *out NULL if the file is another process's. */
static quoin_error *file_acquire(const char *path, trace_file **out, bool *is_regular) {
    int descriptor = quoin_file_open(path, O_WRONLY | O_CREAT, 0666);
    if (descriptor < 0)
        return quoin_file_error("write the trace", path, errno);
    struct stat status = {0};
    fstat(descriptor, &status);
    *is_regular = S_ISREG(status.st_mode);
    size_t size = strlen(path) + 1;

    pthread_mutex_lock(&files_lock);
    trace_file *file = file_find(&status);
    bool taken = file ? file->inherited : is_locked_elsewhere(descriptor, &status);
    if (!file && !taken && (file = quoin_alloc_zeroed(1, sizeof *file + size))) {
        *file = (trace_file){.disk = status.st_dev, .inode = status.st_ino, .next = files};
        memcpy(file->path, path, size);
        quoin_trace_file_start(&file->out, descriptor, *is_regular);
        files = file;
    } else {
        close(descriptor);
    }
    if (file && !taken) {
        file->users++;
        *out = file;
    }
    pthread_mutex_unlock(&files_lock);
    return file || taken ? NULL : quoin_error_no_memory();
}

/* If the file is another process's, takes the one beside it that is named for this process. Leaves
 * *out NULL if there can be none. */
static quoin_error *file_acquire_own(const char *path, trace_file **out) {
    bool is_regular = false;
    quoin_error *error = file_acquire(path, out, &is_regular);
    if (error || *out || !is_regular)
        return error;
    quoin_text own = {0};
    quoin_text_format(&own, "%s.%ld", path, (long)getpid());
    error = own.failed ? quoin_error_no_memory() : file_acquire(own.data, out, &is_regular);
    quoin_text_release(&own);
    return error;
}

/* Returns an errno, or 0. The lock would last as long as any child's copy of the descriptor. */
static int file_finish(trace_file *file) {
    if (file->out.descriptor >= 0 && file->out.is_regular)
        flock(file->out.descriptor, LOCK_UN);
    return quoin_trace_file_finish(&file->out);
}

/* The files stay listed, so that the child does not overwrite one that its parent has finished. */
static void disown_files(void) {
    QUOIN_DEFER_CANCELLATION;
    files_lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    for (trace_file *file = files; file; file = file->next) {
        if (file->out.descriptor >= 0)
            close(file->out.descriptor);
        file->out.descriptor = -1;
        file->inherited = true;
    }
}

QUOIN_AT_FORK(NULL, NULL, disown_files)

/* A program that never releases its device still gets a file without padding. */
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
    quoin_error *error = file_acquire_own(path, &trace->file);
    if (!trace->file) {
        if (!error)
            quoin_log(device, QUOIN_LOG_WARNING, "not tracing, since another process writes '%s'",
                      path);
        quoin_free(trace);
        return error;
    }
    device->trace = trace;
    if (quoin_trace_lock(device)) {
        put_name(device, "process_name", 0, device->name);
        quoin_trace_unlock(device);
    }
    return NULL;
}

void quoin_trace_close(quoin_device *device) {
    if (!device->trace)
        return;
    trace_file *file = device->trace->file;
    pthread_mutex_lock(&files_lock);
    bool last = --file->users == 0;
    int failure = 0;
    if (last) {
        trace_file **link = &files;
        while (*link != file)
            link = &(*link)->next;
        *link = file->next;
        failure = file_finish(file);
    }
    pthread_mutex_unlock(&files_lock);
    if (failure)
        quoin_log(device, QUOIN_LOG_WARNING, "the trace '%s' could not be written in full: %s",
                  file->path, quoin_errno_text(failure));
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
    quoin_trace_file *out =
        quoin_trace_begin_event(device, 'X', track, category, *name ? name : category, start_ns);
    quoin_trace_put_time(out, "dur", quoin_now_ns() - start_ns);
    quoin_trace_file_add(out, "}");
    quoin_trace_unlock(device);
}

void quoin_trace_memory(quoin_device *device, size_t live_bytes, size_t reserved_bytes) {
    if (!quoin_trace_lock(device))
        return;
    quoin_trace_file *out =
        quoin_trace_begin_event(device, 'C', 0, "memory", "memory", quoin_now_ns());
    quoin_trace_file_format(out, ",\"args\":{\"live\":%zu,\"reserved\":%zu}}", live_bytes,
                            reserved_bytes);
    quoin_trace_unlock(device);
}

uint64_t quoin_trace_add_track(quoin_device *device, const char *name) {
    uint64_t track = atomic_fetch_add(&last_track, 1) + 1;
    if (quoin_trace_lock(device)) {
        put_name(device, "thread_name", track, name);
        quoin_trace_unlock(device);
    }
    return track;
}
