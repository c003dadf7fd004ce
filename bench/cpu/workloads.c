#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "bench.h"

enum { K = 1024, M = K * K, MAX_SOURCE_BYTES = 16 * K };

/* clang-format off */
const workload workloads[] = {
    {"saxpy", "saxpy", CLASSIC, 128 * K, {128 * K}, {256},
     {{128 * K, RANDOM_FLOATS}, {128 * K, RANDOM_FLOATS}}, 1e-6f, 0, false},
    {"black_scholes", "black_scholes", CLASSIC, 256 * K, {256 * K}, {256},
     {{512 * K, ZEROS}, {768 * K, RANDOM_FLOATS}}, 1e-4f, 0, false},
    /* Fused multiplications move a few pixels across the set's edge. */
    {"mandelbrot", "mandelbrot", CLASSIC, 512, {512, 512}, {16, 16},
     {{256 * K, ZEROS}}, 0, 0.005f, false},
    {"reduction", "reduction", CLASSIC, M, {M}, {256},
     {{4 * K, ZEROS}, {M, RANDOM_FLOATS}}, 1e-5f, 0, true},
    {"sgemm", "sgemm", CLASSIC, 512, {512, 512}, {16, 16},
     {{256 * K, ZEROS}, {256 * K, RANDOM_FLOATS}, {256 * K, RANDOM_FLOATS}}, 1e-5f, 0, true},
    {"stencil", "stencil", CLASSIC, 1000, {1008, 1008}, {16, 16},
     {{1000000, ZEROS}, {1000000, RANDOM_FLOATS}}, 1e-6f, 0, false},
    {"sparse", "sparse", IRREGULAR, 64 * K, {64 * K}, {256},
     {{64 * K, ZEROS}, {M, RANDOM_FLOATS}, {M, RANDOM_BITS}, {64 * K, RANDOM_FLOATS}}, 1e-5f, 0,
     false},
    {"search", "search", IRREGULAR, 50000, {256 * K}, {256},
     {{256 * K, ZEROS}, {256 * K, RANDOM_FLOATS}, {50000, ASCENDING_FLOATS}}, 0, 0, false},
    {"histogram", "histogram", IRREGULAR, 4 * M, {16 * K}, {256},
     {{256, ZEROS}, {M, RANDOM_BITS}}, 0, 0, true},
    {"median", "median", IRREGULAR, 64 * K - 14, {64 * K}, {256},
     {{64 * K, ZEROS}, {64 * K, RANDOM_FLOATS}}, 0, 0, false},
    {"cipher", "cipher", IRREGULAR, 128 * K, {128 * K}, {256},
     {{256 * K, ZEROS}, {256 * K, RANDOM_BITS}, {4, RANDOM_BITS}}, 0, 0, false},
    {"sobel", "sobel", IRREGULAR, K, {K, K}, {16, 16},
     {{256 * K, ZEROS}, {256 * K, RANDOM_BITS}}, 0, 0, false},
    {"saxpy_64mb", "saxpy", UNRANKED, 8 * M, {8 * M}, {256},
     {{8 * M, RANDOM_FLOATS}, {8 * M, RANDOM_FLOATS}}, 1e-6f, 0, false},
    {"fluid", "fluid", UNRANKED, 256, {256, 256}, {16, 16},
     {{576 * K, ZEROS}, {576 * K, RANDOM_FLOATS}}, 1e-4f, 0, false},
    {"empty", "empty", UNRANKED, 0, {1}, {1}, {{1, ZEROS}}, 0, 0, false},
};
/* clang-format on */

const size_t workload_count = sizeof workloads / sizeof workloads[0];

const workload *workload_find(const char *name) {
    for (size_t i = 0; i < workload_count; i++)
        if (strcmp(workloads[i].name, name) == 0)
            return &workloads[i];
    die("there is no workload '%s'", name);
}

char *workload_source(const workload *work) {
    char path[4096];
    snprintf(path, sizeof path, "%s/bench/cpu/kernels/%s.cl", SOURCE_FOLDER, work->kernel);
    FILE *file = fopen(path, "r");
    char *source = allocate(MAX_SOURCE_BYTES);
    if (!file || !fread(source, 1, MAX_SOURCE_BYTES - 1, file) || !feof(file))
        die("cannot read all of %s", path);
    fclose(file);
    return source;
}

void *workload_data(const workload *work, size_t buffer) {
    size_t words = work->buffers[buffer].words;
    contents wanted = work->buffers[buffer].contents;
    char *data = allocate(4 * words);
    uint64_t state = buffer + 1;
    for (size_t i = 0; wanted != ZEROS && i < words; i++) {
        state = state * 6364136223846793005u + 1442695040888963407u;
        uint32_t bits = (uint32_t)(state >> 32);
        float real = wanted == RANDOM_FLOATS ? (float)bits * 0x1p-32f : (float)i / (float)words;
        memcpy(data + 4 * i, wanted == RANDOM_BITS ? (void *)&bits : &real, 4);
    }
    return data;
}

bool workload_agrees(const workload *work, const void *result, const void *expected) {
    size_t words = work->buffers[0].words, wrong = 0;
    for (size_t i = 0; i < words; i++) {
        if (work->tolerance > 0) {
            float got = ((const float *)result)[i], want = ((const float *)expected)[i];
            wrong += !(fabsf(got - want) <= work->tolerance * (1 + fabsf(want)));
        } else {
            wrong += ((const uint32_t *)result)[i] != ((const uint32_t *)expected)[i];
        }
    }
    return (float)wrong <= work->outliers * (float)words;
}
