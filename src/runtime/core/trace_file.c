/* The file is the events, then a run of newlines, then the closing brackets. New events overwrite
 * the newlines. A fatal signal can cut a write short only at the end of a page, so an event that
 * would cross one starts on the next. When the newlines run out, more are appended, and the
 * brackets move behind them. Only for that instant, and while an event that is longer than a page
 * is written, can a kill leave a broken file. */
#include "runtime/core/trace_file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/assert.h"
#include "base/file.h"
#include "base/modes.h"
#include "base/os.h"

enum { PAGE_BYTES = QUOIN_TRACE_PAGE_BYTES, MOST_GROWTH_BYTES = 1 << 20 };

static const char opening[] = "{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n";
static const char closing[] = "\n]}\n";
enum { OPENING_BYTES = sizeof opening - 1, CLOSING_BYTES = sizeof closing - 1 };

/* After one failure nothing more is written, so the file stays as it was. */
static void put(quoin_trace_file *file, const void *bytes, size_t size, uint64_t offset) {
    QUOIN_DEFER_CANCELLATION;
    if (file->failure)
        return;
    if (file->is_regular) {
        file->failure = quoin_file_write(file->descriptor, bytes, size, (off_t)offset);
        return;
    }
    quoin_pipe_guard guard = quoin_pipe_guard_begin();
    file->failure = quoin_file_write(file->descriptor, bytes, size, -1);
    quoin_pipe_guard_end(&guard);
}

static void fail(quoin_trace_file *file, int number) {
    if (!file->failure)
        file->failure = number;
}

/* Moves the brackets beyond the present page. */
static void grow(quoin_trace_file *file) {
    char blank[PAGE_BYTES];
    memset(blank, '\n', sizeof blank);
    uint64_t end = file->page_offset + PAGE_BYTES + QUOIN_MIN(file->page_offset, MOST_GROWTH_BYTES);
    if (!quoin_file_may_reach(end + CLOSING_BYTES))
        fail(file, EFBIG);
    for (uint64_t at = file->closing_offset + CLOSING_BYTES; at < end + CLOSING_BYTES;) {
        size_t size = (size_t)QUOIN_MIN(end + CLOSING_BYTES - at, sizeof blank);
        put(file, blank, size, at);
        at += size;
    }
    put(file, closing, CLOSING_BYTES, end);
    put(file, blank, CLOSING_BYTES, file->closing_offset);
    file->closing_offset = end;
}

static void flush_to(quoin_trace_file *file, size_t end) {
    if (end == file->flushed || file->failure)
        return;
    if (file->is_regular && file->page_offset + end > file->closing_offset)
        grow(file);
    put(file, file->page + file->flushed, end - file->flushed, file->page_offset + file->flushed);
    file->flushed = end;
}

/* The page is full. Its last event moves to the next, unless it has filled this one alone. */
static void turn_page(quoin_trace_file *file) {
    size_t end = file->event_start ? file->event_start : PAGE_BYTES;
    flush_to(file, end);
    file->used = PAGE_BYTES - end;
    memmove(file->page, file->page + end, file->used);
    file->page_offset += PAGE_BYTES;
    file->flushed = file->event_start = 0;
}

void quoin_trace_file_start(quoin_trace_file *file, int descriptor, bool is_regular) {
    *file = (quoin_trace_file){.descriptor = descriptor,
                               .is_regular = is_regular,
                               .closing_offset = OPENING_BYTES,
                               .flushed = OPENING_BYTES,
                               .used = OPENING_BYTES};
#ifdef F_SETNOSIGPIPE
    fcntl(descriptor, F_SETNOSIGPIPE, 1);
#endif
    if (is_regular && ftruncate(descriptor, 0))
        fail(file, errno);
    if (is_regular && !quoin_file_may_reach(PAGE_BYTES))
        fail(file, EFBIG);
    memcpy(file->page, opening, OPENING_BYTES);
    memcpy(file->page + OPENING_BYTES, closing, CLOSING_BYTES);
    put(file, file->page, OPENING_BYTES + (is_regular ? CLOSING_BYTES : 0), 0);
}

void quoin_trace_file_next_event(quoin_trace_file *file) {
    file->event_start = file->used;
    if (file->has_event)
        quoin_trace_file_add(file, ",\n");
    file->has_event = true;
}

void quoin_trace_file_append(quoin_trace_file *file, const void *bytes, size_t size) {
    for (size_t done = 0, step; done < size; done += step) {
        if (file->used == PAGE_BYTES)
            turn_page(file);
        step = QUOIN_MIN(size - done, PAGE_BYTES - file->used);
        memcpy(file->page + file->used, (const char *)bytes + done, step);
        file->used += step;
    }
}

void quoin_trace_file_add(quoin_trace_file *file, const char *string) {
    quoin_trace_file_append(file, string, strlen(string));
}

void quoin_trace_file_format(quoin_trace_file *file, const char *format, ...) {
    char text[128];
    va_list arguments;
    va_start(arguments, format);
    int length = quoin_vformat(text, sizeof text, format, arguments);
    va_end(arguments);
    QUOIN_ASSERT(length >= 0 && (size_t)length < sizeof text);
    (void)length;
    quoin_trace_file_add(file, text);
}

void quoin_trace_file_flush(quoin_trace_file *file) {
    flush_to(file, file->used);
}

int quoin_trace_file_finish(quoin_trace_file *file) {
    QUOIN_DEFER_CANCELLATION;
    if (file->descriptor < 0)
        return 0;
    uint64_t end = file->page_offset + file->used;
    if (!file->is_regular || end + CLOSING_BYTES <= file->closing_offset) {
        put(file, closing, CLOSING_BYTES, end);
        if (file->is_regular && !file->failure &&
            ftruncate(file->descriptor, (off_t)(end + CLOSING_BYTES)))
            fail(file, errno);
    }
    if (close(file->descriptor))
        fail(file, errno);
    file->descriptor = -1;
    return file->failure;
}
