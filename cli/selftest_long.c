/* quoin selftest: a launch, and a wait between streams, that last longer than a watchdog allows.
 *
 * Both step a linear congruential generator in place. The host can jump ahead in one, so it checks
 * any number of steps at once, and a step that is lost or repeated changes the result. A device's
 * speed is unknown, so each check starts small, and grows until one attempt has lasted long enough.
 */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "selftest.h"

enum {
    GROUP_ITEMS = 64,
    MAX_GROUPS = 1 << 18,
    MAX_TRIPS = 1 << 30,
    MIN_LINKS = 4,
    MAX_LINKS = 200 /* fewer than a stream may have in flight, so that enqueuing does not wait */
};

static const double link_seconds = 0.03;

static const char source[] = "kernel void advance(global uint *states, uint trips) {\n"
                             "    uint state = states[get_global_id(0)];\n"
                             "    for (uint i = 0; i < trips; i++)\n"
                             "        state = state * 1664525u + 1013904223u;\n"
                             "    states[get_global_id(0)] = state;\n"
                             "}\n";

/* `links` launches in a row, each of `groups` groups that make `trips` steps. */
typedef struct work {
    size_t links, groups;
    uint32_t trips;
} work;

/* State i starts as i. */
static quoin_buffer *first_states(selftest *t, size_t count) {
    uint32_t *states = resize(NULL, count * sizeof *states);
    for (size_t i = 0; i < count; i++)
        states[i] = (uint32_t)i;
    quoin_buffer *buffer = selftest_buffer(t, states, count * sizeof *states);
    free(states);
    return buffer;
}

static void expect_states(selftest *t, quoin_buffer *buffer, uint64_t steps) {
    uint32_t factor = 1, addend = 0;
    for (uint32_t f = 1664525u, a = 1013904223u; steps; steps /= 2, a += a * f, f *= f) {
        if (steps % 2) {
            factor *= f;
            addend = addend * f + a;
        }
    }
    size_t size = quoin_buffer_size(buffer);
    uint32_t *states = resize(NULL, size);
    if (selftest_expect(t, quoin_read(t->stream, buffer, 0, states, size), QUOIN_OK))
        for (uint32_t i = 0; i < size / sizeof *states && !t->problems; i++)
            if (states[i] != i * factor + addend)
                selftest_problem(t, "element %" PRIu32 " is 0x%08" PRIx32 ", not 0x%08" PRIx32, i,
                                 states[i], i * factor + addend);
    free(states);
}

/* Gives the seconds until the result was there. If `waiter` is not NULL, that stream copies it. */
static double attempt(selftest *t, quoin_kernel *kernel, work w, quoin_stream *waiter) {
    size_t items = w.groups * GROUP_ITEMS, size = items * sizeof(uint32_t);
    quoin_buffer *states = first_states(t, items);
    quoin_buffer *result = waiter ? selftest_buffer(t, NULL, size) : quoin_buffer_retain(states);
    selftest_expect(t, quoin_stream_sync(t->stream), QUOIN_OK);
    double start = selftest_seconds();
    for (size_t i = 0; i < w.links; i++)
        quoin_launch(t->stream, kernel,
                     &(quoin_launch_desc){QUOIN_GROUPS(w.groups), .group_size = {GROUP_ITEMS},
                                          QUOIN_ARGS(states, w.trips)});
    if (waiter)
        quoin_copy(waiter, result, 0, states, 0, size);
    bool ended = selftest_expect(t, quoin_buffer_wait(result), QUOIN_OK);
    double seconds = selftest_seconds() - start;
    if (ended)
        expect_states(t, result, (uint64_t)w.links * w.trips);
    if (t->problems)
        selftest_problem(t, "after %.3g s; launches: %zu, groups: %zu, trips: %" PRIu32, seconds,
                         w.links, w.groups, w.trips);
    QUOIN_RELEASE(states, result);
    return seconds;
}

/* Grows the groups, up to max_groups, and the trips alike. Gives the last attempt's seconds. */
static double grow(selftest *t, work *w, size_t max_groups, quoin_stream *waiter) {
    quoin_kernel *kernel = selftest_kernel(t, (quoin_program_desc){.source = source}, "advance");
    double seconds = attempt(t, kernel, *w, waiter); /* this one includes the compilation */
    while (!t->problems && (seconds = attempt(t, kernel, *w, waiter)) < t->long_seconds) {
        if (w->trips == MAX_TRIPS) {
            selftest_problem(t, "the largest work took only %.3g s", seconds);
            break;
        }
        /* A short time is mostly overhead, and predicts little. */
        double factor = seconds < t->long_seconds / 32 ? 4 : 1.25 * t->long_seconds / seconds;
        double groups = fmin((double)max_groups, floor((double)w->groups * sqrt(factor)));
        w->trips = (uint32_t)fmin(MAX_TRIPS, ceil(w->trips * factor * (double)w->groups / groups));
        w->groups = (size_t)groups;
    }
    quoin_kernel_release(kernel);
    return seconds;
}

static void long_launch(selftest *t, const void *context) {
    (void)context;
    work w = {.links = 1, .groups = 32, .trips = 32};
    double seconds = grow(t, &w, MAX_GROUPS, NULL);
    append(&t->finding, "%.3g s, %zu groups", seconds, w.groups);
}

/* A launch of one group is never sliced, so this tests the wait alone. */
static void long_wait(selftest *t, const void *context) {
    (void)context;
    quoin_stream *waiter;
    if (!selftest_expect(t, quoin_stream_create(t->device, NULL, &waiter), QUOIN_OK))
        return;
    double links = fmax(MIN_LINKS, fmin(MAX_LINKS, t->long_seconds / link_seconds));
    work w = {.links = (size_t)links, .groups = 1, .trips = 32};
    double seconds = grow(t, &w, 1, waiter);
    append(&t->finding, "%.3g s, behind %zu launches", seconds, w.links);
    if (t->device_failed)
        quoin_stream_cancel(waiter);
    quoin_stream_release(waiter);
}

void selftest_long(selftest *t) {
    selftest_check(t, "a long launch of many groups", 0, long_launch, NULL);
    selftest_check(t, "a long wait for another stream", 0, long_wait, NULL);
}
