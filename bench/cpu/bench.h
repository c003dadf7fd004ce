/* bench.h: the CPU benchmark's workloads, and the two libraries that run them. Any failure ends
 * the process with a message. */
#ifndef QUOIN_BENCH_CPU_BENCH_H
#define QUOIN_BENCH_CPU_BENCH_H

#include <stdbool.h>
#include <stddef.h>

#include "../common.h"

enum { MAX_BUFFERS = 4 };

typedef enum contents { ZEROS, RANDOM_FLOATS, RANDOM_BITS, ASCENDING_FLOATS } contents;

typedef enum category {
    CLASSIC,   /* streaming, arithmetic, divergence and barriers */
    IRREGULAR, /* gathers, atomics, private arrays and integer work */
    UNRANKED   /* in no mean */
} category;

/* The kernel is in kernels/<kernel>.cl. It takes the buffers, of which the first is its result,
 * and then n. The source names its index type INDEX, and marks loops worth unrolling UNROLL. */
typedef struct workload {
    const char *name, *kernel;
    category category;
    int n;
    size_t items[2], group[2]; /* a 0 for the second axis: one dimension */
    struct {
        size_t words;
        contents contents;
    } buffers[MAX_BUFFERS];
    float tolerance; /* relative, for a result of floats; 0: words must be equal */
    float outliers;  /* the share of words that may differ all the same */
    bool needs_group;
} workload;

extern const workload workloads[];
extern const size_t workload_count;

const workload *workload_find(const char *name);
/* The caller frees both. */
char *workload_source(const workload *work);
void *workload_data(const workload *work, size_t buffer);
bool workload_agrees(const workload *work, const void *result, const void *expected);

/* A library holds one workload's buffers and one kernel at a time. */
typedef struct library {
    const char *(*open)(void); /* gives the processor's name, or PoCL's version */
    void (*load)(const workload *work);
    void (*build)(const workload *work, const char *source, const char *options);
    void (*run)(const workload *work, bool states_group, int launches); /* and waits */
    void (*read)(const workload *work, void *result);
    void (*close)(void);
} library;

extern const library quoin_library, pocl_library;
/* Runs quoin_kernels_matmul on the buffers, whatever source it is given. */
extern const library quoin_matmul_library;

/* Seconds that Quoin takes to turn the source into C. */
double quoin_translation_seconds(const workload *work, const char *source, const char *options);

void *allocate(size_t bytes);

#endif
