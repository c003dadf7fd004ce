/* cpu.h: the parts of the CPU back end.
 *
 * The queues share the executor's threads, each of which runs one batch at a time. Those share one
 * pool of worker threads, for commands that are long enough to split.
 *
 * Invariant: a page's device address is its host address.
 *
 * Threading and lifetimes are those of backend.h.
 */
#ifndef QUOIN_BACKEND_CPU_CPU_H
#define QUOIN_BACKEND_CPU_CPU_H

#include "backend/backend.h"
#include "backend/cpu/executor.h"
#include "backend/cpu/toolchain.h"
#include "base/abi/cpu.h"

typedef struct quoin_cpu_device {
    quoin_cpu_pool *pool;
    quoin_cpu_executor *executor;
    pthread_mutex_t trim_mutex;
    _Atomic uint64_t trimmed_ns;
    quoin_isa isa;
    quoin_cpu_toolchain *toolchain;
} quoin_cpu_device;

typedef struct quoin_cpu_pipeline {
    void *library;
    quoin_abi_cpu_entry *entry;
    uint64_t stack_bytes;
    quoin_cpu_part_time part_time;
} quoin_cpu_pipeline;

enum { QUOIN_CPU_MAX_GROUP_ITEMS = 1024, QUOIN_CPU_MAX_ARGUMENT_BYTES = 32 << 10 };

/* On each axis. The product of the three counts must also fit 63 bits. */
enum { QUOIN_CPU_MAX_GROUPS = INT32_MAX };

/* ---- host.c ---- */

/* Fills in all of the info but its toolchain and compiler. Fails for a bad setting in the
 * environment. */
QUOIN_MUST_USE quoin_error *quoin_cpu_describe(quoin_backend_info *info);

/* ---- slow_paths.c ---- */

extern const quoin_abi_cpu_slow_paths quoin_cpu_slow_paths;

/* ---- command.c ---- */

/* Runs the batch's commands and watches their records, as quoin_batch describes. */
void quoin_cpu_run_commands(quoin_cpu_runner *runner, quoin_batch *batch);

/* Whether the batch has a dispatch whose record is not claimed. Nothing else can run for ever. */
bool quoin_cpu_has_live_kernel(const quoin_batch *batch);

/* ---- queue.c ---- */

/* Runs the first batch of the queue that the task is part of. */
quoin_cpu_task_run quoin_cpu_queue_run;

quoin_error *quoin_cpu_queue_create(void *native, const char *label, void **result);
void quoin_cpu_queue_destroy(void *native);
void quoin_cpu_submit(void *native, quoin_batch *batch);
bool quoin_cpu_wait(void *native, uint64_t serial, uint64_t deadline_ns, bool urgent);
quoin_outcome quoin_cpu_collect(void *native, quoin_batch *batch);

#endif
