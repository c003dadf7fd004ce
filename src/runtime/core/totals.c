#include "runtime/core/totals.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"

typedef struct row {
    struct row *next; /* in its bucket */
    uint64_t calls, device_ns;
    bool is_kernel;
    char name[];
} row;

enum { BUCKETS = 256 };

typedef struct quoin_totals {
    const quoin_device *device;
    row *buckets[BUCKETS];
    size_t row_count;
    uint64_t lost_calls; /* for which the host had no memory */
    struct quoin_totals *next;
} quoin_totals;

/* Guards every table. Taken after a device's lock. */
static pthread_mutex_t totals_lock = PTHREAD_MUTEX_INITIALIZER;
static quoin_totals *unprinted;

/* ---- Counting ---- */

/* NULL if the host is out of memory. */
static row *row_of(quoin_totals *totals, bool is_kernel, const char *name) {
    size_t hash = 0, size = 0;
    for (; name[size]; size++)
        hash = 31 * hash + (unsigned char)name[size];
    row **link = &totals->buckets[hash % BUCKETS];
    while (*link && ((*link)->is_kernel != is_kernel || strcmp((*link)->name, name) != 0))
        link = &(*link)->next;
    if (!*link && (*link = quoin_alloc_zeroed(1, sizeof(row) + size + 1))) {
        (*link)->is_kernel = is_kernel;
        memcpy((*link)->name, name, size);
        totals->row_count++;
    }
    return *link;
}

void quoin_totals_add(quoin_device *device, bool is_kernel, const char *name, uint64_t calls,
                      uint64_t device_ns) {
    pthread_mutex_lock(&totals_lock);
    row *found = row_of(device->totals, is_kernel, name);
    if (found) {
        found->calls += calls;
        found->device_ns += device_ns;
    } else {
        device->totals->lost_calls += calls;
    }
    pthread_mutex_unlock(&totals_lock);
}

/* ---- Printing. Integers do the arithmetic, whatever the thread's floating-point traps. ---- */

static int by_time_then_name(const void *left, const void *right) {
    const row *a = *(const row *const *)left, *b = *(const row *const *)right;
    return a->device_ns != b->device_ns ? (a->device_ns < b->device_ns ? 1 : -1)
                                        : strcmp(a->name, b->name);
}

static void put_figures(quoin_text *out, const row *r, uint64_t all_ns) {
    uint64_t total_us = (r->device_ns + 500) / 1000, each_ns = r->device_ns / r->calls;
    uint64_t permille = all_ns ? r->device_ns * 1000 / all_ns : 0;
    quoin_text_format(out, "%10" PRIu64 " %8" PRIu64 ".%03u %8" PRIu64 ".%03u %4u.%u%%  ", r->calls,
                      total_us / 1000, (unsigned)(total_us % 1000), each_ns / 1000,
                      (unsigned)(each_ns % 1000), (unsigned)(permille / 10),
                      (unsigned)(permille % 10));
}

static void put_table(quoin_text *out, const quoin_totals *totals, const row **rows) {
    row all = {0};
    size_t count = 0;
    for (size_t i = 0; i < BUCKETS; i++) {
        for (const row *r = totals->buckets[i]; r; r = r->next) {
            rows[count++] = r;
            all.calls += r->calls;
            all.device_ns += r->device_ns;
        }
    }
    qsort((void *)rows, count, sizeof *rows, by_time_then_name);

    quoin_text_format(out, "quoin: profile of %s (%s)\n%10s %12s %12s %7s  kernel\n",
                      totals->device->name, totals->device->limits.description, "calls",
                      "device ms", "us a call", "share");
    for (size_t i = 0; i < count; i++) {
        put_figures(out, rows[i], all.device_ns);
        quoin_text_format(out, rows[i]->is_kernel ? "%s\n" : "[%s]\n", rows[i]->name);
    }
    put_figures(out, &all, all.device_ns);
    quoin_text_add(out, "[all]\n");
    if (totals->lost_calls)
        quoin_text_format(out, "%" PRIu64 " calls are missing, since the host ran out of memory\n",
                          totals->lost_calls);
}

/* Takes the table off the list, and appends it to the text. Needs totals_lock. */
static void take_table(quoin_totals **link, quoin_text *out) {
    const quoin_totals *totals = *link;
    *link = totals->next;
    const row **rows = (const row **)quoin_alloc_zeroed(totals->row_count, sizeof *rows);
    if (!rows || (totals->lost_calls && !totals->row_count))
        out->failed = true;
    else if (totals->row_count)
        put_table(out, totals, rows);
    quoin_free((void *)rows);
}

/* Consumes the text. */
static void print(quoin_text *text) {
    QUOIN_DEFER_CANCELLATION;
    if (text->size || text->failed) {
        quoin_pipe_guard guard = quoin_pipe_guard_begin();
        fputs(text->failed ? "quoin: no profile, since the host ran out of memory\n" : text->data,
              stderr);
        fflush(stderr);
        quoin_pipe_guard_end(&guard);
    }
    quoin_text_release(text);
}

/* ---- A device's life ---- */

quoin_error *quoin_totals_open(quoin_device *device) {
    const char *setting = quoin_getenv("QUOIN_PROFILE");
    if (!setting || !*setting || !strcmp(setting, "0"))
        return NULL;
    if (strcmp(setting, "1") != 0)
        return quoin_error_create(QUOIN_INVALID_ARGUMENT, "QUOIN_PROFILE is '%s'; it takes 0 or 1",
                                  setting);
    quoin_totals *totals = device->totals = quoin_alloc_zeroed(1, sizeof *totals);
    if (!totals)
        return quoin_error_no_memory();
    totals->device = device;
    pthread_mutex_lock(&totals_lock);
    totals->next = unprinted;
    unprinted = totals;
    pthread_mutex_unlock(&totals_lock);
    return NULL;
}

void quoin_totals_close(quoin_device *device) {
    quoin_totals *totals = device->totals;
    if (!totals)
        return;
    quoin_text text = {0};
    pthread_mutex_lock(&totals_lock);
    quoin_totals **link = &unprinted;
    while (*link && *link != totals)
        link = &(*link)->next;
    if (*link)
        take_table(link, &text);
    pthread_mutex_unlock(&totals_lock);
    print(&text);
    for (size_t i = 0; i < BUCKETS; i++) {
        for (row *r = totals->buckets[i], *next; r; r = next) {
            next = r->next;
            quoin_free(r);
        }
    }
    quoin_free(totals);
}

/* For devices that are never closed. It waits for no work, since that could keep the process from
 * ending. */
__attribute__((destructor)) static void print_at_exit(void) {
    quoin_text text = {0};
    pthread_mutex_lock(&totals_lock);
    while (unprinted)
        take_table(&unprinted, &text);
    pthread_mutex_unlock(&totals_lock);
    print(&text);
}

static void forget_inherited(void) {
    totals_lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    unprinted = NULL;
}

QUOIN_AT_FORK(NULL, NULL, forget_inherited)
