/* The time to release one buffer and create another, as the number of live buffers grows.
 * Choosing among all of them also measures the processor's caches, which they outgrow. */
#include <stdio.h>
#include <stdlib.h>

#include <quoin/quoin.h>

#include "common.h"

enum { MAX_LIVE = 100000, HOT = 1000, STEPS = 20000, ROUNDS = 25, MAX_BYTES = 4096 };

static quoin_buffer *buffers[MAX_LIVE];

static uint32_t next_random(void) {
    static uint64_t state = 1;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)(state >> 33);
}

static void replace(quoin_stream *stream, size_t index) {
    quoin_buffer_release(buffers[index]);
    buffers[index] =
        quoin_buffer_create(stream, &(quoin_buffer_desc){.size = 1 + next_random() % MAX_BYTES});
}

/* Replaces random buffers among the last `choices`. The best round. */
static double time_replacing(quoin_stream *stream, size_t live, size_t choices) {
    double best_ns = 0;
    for (int round = 0; round < ROUNDS; round++) {
        double start_seconds = now_seconds();
        for (int step = 0; step < STEPS; step++)
            replace(stream, live - 1 - next_random() % choices);
        double ns = 1e9 * (now_seconds() - start_seconds) / STEPS;
        best_ns = round && best_ns < ns ? best_ns : ns;
    }
    return best_ns;
}

int main(void) {
    quoin_device *device;
    quoin_error *error = quoin_device_open(NULL, &device);
    if (!error)
        printf("Release and create, on %s; nanoseconds\n%12s %18s %18s\n",
               quoin_device_describe(device)->description, "live buffers", "of the last 1,000",
               "of any");
    size_t made = 0;
    for (size_t live = HOT; live <= MAX_LIVE && !error; live *= 10) {
        quoin_stream *stream = quoin_device_stream(device);
        while (made < live)
            replace(stream, made++);
        double hot_ns = time_replacing(stream, live, HOT);
        printf("%12zu %18.0f %18.0f\n", live, hot_ns, time_replacing(stream, live, live));
        for (size_t i = 0; i < live && !error; i++)
            error = quoin_buffer_check(buffers[i]);
    }
    while (made)
        quoin_buffer_release(buffers[--made]);
    int status = error ? EXIT_FAILURE : EXIT_SUCCESS;
    if (error)
        fprintf(stderr, "%s\n", quoin_error_message(error));
    QUOIN_RELEASE(error, device);
    return status;
}
