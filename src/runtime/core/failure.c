/* A failure that has passed through skips holds its root, and one line for each kind of work that
 * was skipped: a kernel's name, say, and a count. One more skip makes a copy of those lines, with
 * one count raised or one line added. So a loop of skips comes to a line for each of its kernels.
 * When the lines run out, the last one goes to the latest work, and what it counted is pooled.
 */
#include "runtime/core/failure.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <string.h>

#include "base/alloc.h"

enum { MAX_LINES = 16 };

typedef struct line {
    uint64_t skips;
    bool is_launch;
    const char *name;
    const char *first_input, *last_input; /* the labels of the failed buffers that it needed */
} line;

struct quoin_failure {
    atomic_size_t refs;
    quoin_error *cause;    /* owned; NULL in no_memory alone */
    uint64_t pooled_skips; /* of work that has no line */
    size_t line_count;
    line lines[]; /* in the order of their first skips, and followed by their strings */
};

static quoin_failure no_memory;

static quoin_error *cause_of(const quoin_failure *failure) {
    return failure->cause ? failure->cause : quoin_error_no_memory();
}

quoin_failure *quoin_failure_create(quoin_error *cause) {
    quoin_failure *failure = quoin_alloc_zeroed(1, sizeof *failure);
    if (!failure) {
        quoin_error_release(cause);
        return &no_memory;
    }
    atomic_init(&failure->refs, 1);
    failure->cause = cause;
    return failure;
}

/* Returns the copy, and moves the cursor past it. */
static const char *copy_string(char **cursor, const char *string) {
    size_t size = strlen(string) + 1;
    const char *copy = memcpy(*cursor, string, size);
    *cursor += size;
    return copy;
}

/* A failure with copies of the lines and of their strings, and no cause yet; or NULL. */
static quoin_failure *failure_with_lines(const line *lines, size_t count) {
    size_t size = sizeof(quoin_failure) + count * sizeof *lines;
    for (const line *l = lines; l < lines + count; l++)
        size += strlen(l->name) + strlen(l->first_input) + strlen(l->last_input) + 3;
    quoin_failure *failure = quoin_alloc_zeroed(1, size);
    if (!failure)
        return NULL;
    atomic_init(&failure->refs, 1);
    failure->line_count = count;
    char *strings = (char *)(failure->lines + count);
    for (size_t i = 0; i < count; i++) {
        line *copy = &failure->lines[i];
        *copy = lines[i];
        copy->name = copy_string(&strings, copy->name);
        copy->first_input = copy_string(&strings, copy->first_input);
        copy->last_input = copy_string(&strings, copy->last_input);
    }
    return failure;
}

quoin_failure *quoin_failure_skip(quoin_failure *cause, bool is_launch, const char *name,
                                  const char *input) {
    line lines[MAX_LINES];
    size_t count = cause->line_count, at = 0;
    uint64_t pooled_skips = cause->pooled_skips;
    memcpy(lines, cause->lines, count * sizeof *lines);
    while (at < count && (lines[at].is_launch != is_launch || strcmp(lines[at].name, name) != 0))
        at++;
    if (at == MAX_LINES) {
        count = --at;
        pooled_skips += lines[at].skips;
    }
    if (at == count)
        lines[count++] = (line){.is_launch = is_launch, .name = name, .first_input = input};
    lines[at].skips++;
    lines[at].last_input = input;

    quoin_failure *failure = failure_with_lines(lines, count);
    if (!failure)
        return quoin_failure_retain(cause);
    failure->cause = quoin_error_retain(cause_of(cause));
    failure->pooled_skips = pooled_skips;
    return failure;
}

quoin_failure *quoin_failure_retain(quoin_failure *failure) {
    if (failure && failure != &no_memory)
        atomic_fetch_add_explicit(&failure->refs, 1, memory_order_relaxed);
    return failure;
}

void quoin_failure_release(quoin_failure *failure) {
    if (!failure || failure == &no_memory || atomic_fetch_sub(&failure->refs, 1) != 1)
        return;
    quoin_error_release(failure->cause);
    quoin_free(failure);
}

quoin_code quoin_failure_code(const quoin_failure *failure) {
    return quoin_error_code(cause_of(failure));
}

static quoin_error *add_line(quoin_error *error, const line *l) {
    if (l->skips == 1)
        return quoin_error_follow(error, QUOIN_NAMED " was skipped: it needs " QUOIN_NAMED,
                                  QUOIN_NAME_WORK(l->is_launch, l->name),
                                  QUOIN_NAME_BY(l->first_input));
    if (strcmp(l->first_input, l->last_input) == 0)
        return quoin_error_follow(
            error, QUOIN_NAMED " was skipped %" PRIu64 " times: it needs " QUOIN_NAMED,
            QUOIN_NAME_WORK(l->is_launch, l->name), l->skips, QUOIN_NAME_BY(l->first_input));
    return quoin_error_follow(error,
                              QUOIN_NAMED " was skipped %" PRIu64 " times: it needs " QUOIN_NAMED
                                          " the first time, and " QUOIN_NAMED " the last",
                              QUOIN_NAME_WORK(l->is_launch, l->name), l->skips,
                              QUOIN_NAME_BY(l->first_input), QUOIN_NAME_BY(l->last_input));
}

quoin_error *quoin_failure_to_error(const quoin_failure *failure) {
    if (!failure)
        return NULL;
    quoin_error *error = quoin_error_retain(cause_of(failure));
    for (size_t i = 0; i < failure->line_count; i++) {
        if (failure->pooled_skips && i + 1 == failure->line_count)
            error = quoin_error_follow(error, "%" PRIu64 " more %s skipped", failure->pooled_skips,
                                       failure->pooled_skips == 1 ? "call was" : "calls were");
        error = add_line(error, &failure->lines[i]);
    }
    return error;
}
