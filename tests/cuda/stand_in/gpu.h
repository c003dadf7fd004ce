/* gpu.h: the state of a stand-in for NVIDIA's driver, which tests set and read.
 *
 * The stand-in runs Quoin's copies and fills at once, in host memory, and no other kernel. But it
 * reports work as unfinished for as long as a test wants, and follows that through events. It can
 * show a test what each other kernel is given.
 *
 * Threading: the driver holds `lock` during each call. A test takes it while a device is open.
 */
#ifndef QUOIN_TESTS_CUDA_STAND_IN_GPU_H
#define QUOIN_TESTS_CUDA_STAND_IN_GPU_H

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The CUDA version of the driver. No real NVRTC has it, so a stand-in is always preferred. */
enum { STAND_IN_MAJOR = 40, STAND_IN_GPUS = 2 };

/* What the stand-in puts in a tensor map. */
typedef struct stand_in_map {
    uint64_t address, element_bytes, extents[4], stride_bytes[3];
    uint32_t box[4];
} stand_in_map;

typedef struct stand_in_launch {
    const void *parameter;
    uint32_t shared_bytes;
    bool is_in_graph, starts_early;
} stand_in_launch;

typedef struct stand_in_memory {
    uint64_t address;
    size_t size;
    int gpu;
} stand_in_memory;

typedef struct stand_in_settings {
    int capabilities[STAND_IN_GPUS];
    int context_results[STAND_IN_GPUS]; /* of creating a context on each */
    size_t total_bytes, others_bytes;   /* the second is what other processes hold */
    int shared_bytes;                   /* the most for a block; 0: 1024 */

    bool lacks_managed_memory; /* as under WSL */
    bool holds_stores; /* cuStreamWriteValue32 stores nothing, and counts as a slow launch */

    stand_in_memory foreign; /* the one allocation that it can say anything about */

    /* If not 0, there are graphs, and a node keeps this much of an emitted kernel's parameter. */
    size_t parameter_bytes;
    void (*on_launch)(const stand_in_launch *launch); /* optional; of kernels that it cannot run */

    /* Launches do not finish while `is_slow` was set for them and `is_busy` still is. */
    bool is_slow, is_busy;
    bool is_capturing;         /* some thread captures a graph, in the global mode */
    bool streams_are_captured; /* every stream says that it is being captured */

    /* Calls whose names begin so give `failure`, once `calls_to_spare` of them have succeeded.
     * `failures_left` counts down; if negative, it has no end. */
    const char *failing_calls;
    int failure, calls_to_spare, failures_left;
} stand_in_settings;

typedef struct stand_in_gpu {
    pthread_mutex_t lock;
    stand_in_settings settings;
    size_t allocated_bytes;
    int objects;        /* made and not destroyed, of every kind */
    int dynamic_bytes;  /* the shared memory that the latest kernel was allowed */
    int updated_nodes;  /* of graphs */
    int blocking_calls; /* that would have waited for the GPU */
    int slow_launches;
    int stalled_calls;      /* frees, loads and unloads that would have waited for a slow launch */
    int early_launches;     /* that were not slow, and would have run while the GPU was busy */
    const char *disturbing; /* the latest call that would have ruined a capture */
    /* Optional, and set while no device is open. Runs without the lock, as a free, a load or an
     * unload begins. */
    void (*before_idle_call)(const char *call);
} stand_in_gpu;

#endif
