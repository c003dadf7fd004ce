#include "runtime/core/failure.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#include "base/alloc.h"

/* A story keeps the skips nearest to its root, and the latest one. */
enum { MAX_LINKS = 8 };

struct quoin_failure {
    atomic_size_t refs;
    quoin_error *cause;    /* at the root alone */
    quoin_failure *parent; /* owned; NULL at the root */
    uint64_t skips;        /* between the root and here, this one included */
    char text[];
};

static quoin_failure no_memory;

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

quoin_failure *quoin_failure_extend(quoin_failure *cause, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    quoin_failure *failure =
        length < 0 ? NULL : quoin_alloc_zeroed(1, sizeof *failure + (size_t)length + 1);
    if (!failure)
        return quoin_failure_retain(cause);

    atomic_init(&failure->refs, 1);
    failure->skips = cause->skips + 1;
    failure->parent = quoin_failure_retain(cause->skips < MAX_LINKS ? cause : cause->parent);
    va_start(arguments, format);
    vsnprintf(failure->text, (size_t)length + 1, format, arguments);
    va_end(arguments);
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
    quoin_failure_release(failure->parent);
    quoin_error_release(failure->cause);
    quoin_free(failure);
}

quoin_code quoin_failure_code(const quoin_failure *failure) {
    while (failure->parent)
        failure = failure->parent;
    return failure->cause ? quoin_error_code(failure->cause) : QUOIN_OUT_OF_MEMORY;
}

quoin_error *quoin_failure_tell(const quoin_failure *failure) {
    if (!failure->parent)
        return failure->cause ? quoin_error_retain(failure->cause) : quoin_error_no_memory();
    quoin_error *error = quoin_failure_tell(failure->parent);
    unsigned long long untold = failure->skips - failure->parent->skips - 1;
    if (untold)
        error = quoin_error_wrap(error, "%llu more %s skipped in between", untold,
                                 untold == 1 ? "call was" : "calls were");
    return quoin_error_wrap(error, "%s", failure->text);
}

/* ---- Sets ---- */

/* The index of the first range that ends after the byte. */
static size_t search(quoin_failures *set, size_t byte) {
    const quoin_failed_range *ranges = quoin_failures_ranges(set);
    size_t low = 0, high = set->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (ranges[middle].end > byte)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

static bool insert(quoin_failures *set, size_t index, quoin_failed_range range) {
    if (set->count == (set->many ? set->capacity : 1)) {
        size_t capacity = set->count * 2 + 2;
        quoin_failed_range *many = quoin_realloc(set->many, capacity * sizeof *many);
        if (!many)
            return false;
        if (!set->many)
            many[0] = set->one;
        set->many = many;
        set->capacity = capacity;
    }
    quoin_failed_range *ranges = quoin_failures_ranges(set);
    memmove(ranges + index + 1, ranges + index, (set->count - index) * sizeof *ranges);
    ranges[index] = range;
    quoin_failure_retain(range.failure);
    set->count++;
    return true;
}

/* Takes the bytes out of the ranges of places up to the given one. False if a range could not be
 * split, and so stays whole. */
static bool cut(quoin_failures *set, size_t begin, size_t end, uint64_t place) {
    size_t from = search(set, begin), to = from;
    quoin_failed_range *ranges = quoin_failures_ranges(set);
    for (; from < set->count && ranges[from].begin < end; from++) {
        quoin_failed_range range = ranges[from];
        if (range.place > place) {
            ranges[to++] = range;
        } else if (range.begin < begin && range.end > end) {
            range.begin = end;
            if (!insert(set, from + 1, range))
                return false;
            quoin_failures_ranges(set)[from].end = begin;
            return true;
        } else if (range.begin < begin) {
            range.end = begin;
            ranges[to++] = range;
        } else if (range.end > end) {
            range.begin = end;
            ranges[to++] = range;
        } else {
            quoin_failure_release(range.failure);
        }
    }
    memmove(ranges + to, ranges + from, (set->count - from) * sizeof *ranges);
    set->count -= from - to;
    return true;
}

/* Puts a range into the gap before the index. Without memory, a neighbour grows over it. */
static void fill_gap(quoin_failures *set, size_t index, quoin_failed_range range) {
    quoin_failed_range *ranges = quoin_failures_ranges(set);
    bool continues = index && ranges[index - 1].end == range.begin &&
                     ranges[index - 1].failure == range.failure &&
                     ranges[index - 1].place == range.place;
    if (!continues && insert(set, index, range))
        return;
    if (index)
        ranges[index - 1].end = range.end;
    else
        ranges[0].begin = range.begin;
}

quoin_failure *quoin_failures_find(quoin_failures *set, size_t begin, size_t end) {
    size_t index = search(set, begin);
    const quoin_failed_range *ranges = quoin_failures_ranges(set);
    return begin < end && index < set->count && ranges[index].begin < end ? ranges[index].failure
                                                                          : NULL;
}

void quoin_failures_add(quoin_failures *set, quoin_failed_range range) {
    if (range.begin >= range.end)
        return;
    quoin_failure_retain(range.failure); /* it may be borrowed from a range that it displaces */
    cut(set, range.begin, range.end, range.place);
    while (range.begin < range.end) {
        size_t index = search(set, range.begin);
        const quoin_failed_range *next = quoin_failures_ranges(set) + index;
        if (index < set->count && next->begin <= range.begin) {
            range.begin = next->end;
            continue;
        }
        quoin_failed_range gap = range;
        if (index < set->count)
            gap.end = QUOIN_MIN(gap.end, next->begin);
        fill_gap(set, index, gap);
        range.begin = gap.end;
    }
    quoin_failure_release(range.failure);
}

void quoin_failures_heal(quoin_failures *set, size_t begin, size_t end) {
    if (set->count && begin < end)
        cut(set, begin, end, UINT64_MAX);
}

void quoin_failures_clear(quoin_failures *set) {
    for (size_t i = 0; i < set->count; i++)
        quoin_failure_release(quoin_failures_ranges(set)[i].failure);
    quoin_free(set->many);
    *set = (quoin_failures){0};
}
