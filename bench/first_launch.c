/* The time that a program waits before its kernels first run, on the default device: once with an
 * empty compile cache, and once more, on a newly opened device, with the cache that this left. */
#include <stdio.h>
#include <stdlib.h>

#include "common.h"
#include "quoin_kernels.h"

enum { SIDE = 256, ELEMENTS = SIDE * SIDE };

typedef enum step { OPEN, LOAD, ADD, SOFTMAX, LAYER_NORM, MATMUL, STEP_COUNT } step;

static const char *const step_names[STEP_COUNT] = {
    [OPEN] = "quoin_device_open",
    [LOAD] = "quoin_kernels_load",
    [ADD] = "first add",
    [SOFTMAX] = "first softmax",
    [LAYER_NORM] = "first layer norm",
    [MATMUL] = "first float matmul",
};

static void must(quoin_error *error) {
    if (error)
        die("%s", quoin_error_message(error));
}

/* Milliseconds since the previous call. */
static double lap_ms(void) {
    static double previous_ms;
    double start_ms = previous_ms;
    previous_ms = now_ms();
    return previous_ms - start_ms;
}

static double finish_ms(quoin_stream *stream) {
    must(quoin_stream_sync(stream));
    return lap_ms();
}

static void measure(bool is_cached, double ms[STEP_COUNT]) {
    quoin_device *device;
    lap_ms();
    must(quoin_device_open(&(quoin_device_desc){.cache_dir = CACHE_FOLDER}, &device));
    ms[OPEN] = lap_ms();
    quoin_kernels kernels = quoin_kernels_load(device, KERNEL_FOLDER);
    ms[LOAD] = lap_ms();

    quoin_stream *stream = quoin_device_stream(device);
    quoin_buffer_desc matrix = {.size = ELEMENTS * sizeof(float), .zeroed = true};
    quoin_buffer *x = quoin_buffer_create(stream, &matrix);
    quoin_buffer *y = quoin_buffer_create(stream, &matrix);
    finish_ms(stream);
    quoin_kernels_add(&kernels, stream, y, x, x, ELEMENTS);
    ms[ADD] = finish_ms(stream);
    quoin_kernels_softmax(&kernels, stream, y, x, SIDE, SIDE);
    ms[SOFTMAX] = finish_ms(stream);
    quoin_kernels_layer_norm(&kernels, stream, y, x, x, x, SIDE, SIDE, 1e-5F);
    ms[LAYER_NORM] = finish_ms(stream);
    quoin_kernels_matmul(&kernels, stream, QUOIN_TYPE_FLOAT, y, x, x, SIDE, SIDE, SIDE);
    ms[MATMUL] = finish_ms(stream);

    if (!is_cached) {
        const quoin_device_info *info = quoin_device_describe(device);
        printf("First launches, on %s, with %s\n", info->description, info->toolchain);
    } else if (quoin_device_stats(device).compilations) {
        fprintf(stderr, "the second run did not find its kernels in %s\n", CACHE_FOLDER);
        exit(EXIT_FAILURE);
    }
    quoin_kernels_release(&kernels);
    QUOIN_RELEASE(x, y, device);
}

int main(void) {
    setenv("CUDA_CACHE_DISABLE", "1", 1); /* NVRTC has a disk cache of its own */
    must(quoin_cache_clear(CACHE_FOLDER));
    double cold_ms[STEP_COUNT], cached_ms[STEP_COUNT];
    measure(false, cold_ms);
    measure(true, cached_ms);
    printf("%-20s %12s %12s\n", "milliseconds", "empty cache", "cached");
    for (step s = 0; s < STEP_COUNT; s++)
        printf("%-20s %12.1f %12.1f\n", step_names[s], cold_ms[s], cached_ms[s]);
    return EXIT_SUCCESS;
}
