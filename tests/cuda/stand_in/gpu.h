/* gpu.h: the state of a stand-in for NVIDIA's driver, which tests set and read.
 *
 * The stand-in runs Quoin's copies and fills at once, in host memory, and no other kernel. But it
 * reports work as unfinished for as long as a test wants, and follows that through events.
 *
 * Threading: the driver holds `lock` during each call. A test takes it while a device is open.
 */
#ifndef QUOIN_TESTS_CUDA_STAND_IN_GPU_H
#define QUOIN_TESTS_CUDA_STAND_IN_GPU_H

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>

/* The CUDA version of the driver. No real NVRTC has it, so a stand-in is always preferred. */
enum { STAND_IN_MAJOR = 40, STAND_IN_GPUS = 2 };

typedef struct stand_in_settings {
    int capabilities[STAND_IN_GPUS];
    int context_results[STAND_IN_GPUS]; /* of creating a context on each */
    size_t total_bytes, others_bytes;   /* the second is what other processes hold */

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
    int objects;            /* made and not destroyed, of every kind */
    int blocking_calls;     /* that would have waited for the GPU */
    int early_launches;     /* that were not slow, and would have run while the GPU was busy */
    const char *disturbing; /* the latest call that would have ruined a capture */
} stand_in_gpu;

#endif
