/* rig.h: emitted kernels on a GPU's back end, without the runtime above it. So a test writes the
 * header and the control block itself.
 *
 * Invariant: a rig has one kernel at a time. Threading: for the test's own thread.
 */
#ifndef QUOIN_TESTS_GPU_RIG_H
#define QUOIN_TESTS_GPU_RIG_H

#include "backend/backend.h"
#include "compiler/compiler.h"
#include "errors.h"

enum { RIG_OUT_WORDS = 1 << 21, RIG_BLOCK_BYTES = 1024, RIG_BINDINGS = 32 };

/* The host page. */
typedef struct rig_host {
    quoin_abi_fault fault;
    _Atomic uint32_t started;
    uint32_t counts[3];
    quoin_abi_control control; /* a copy: see when_submitted and when_finished */
    uint32_t out[RIG_OUT_WORDS];
} rig_host;

typedef struct rig {
    const quoin_backend_ops *ops;
    void *device, *queue;
    quoin_backend_info info;
    quoin_page host_page, control_page, out_page;
    rig_host *host;

    quoin_manifest manifest;
    quoin_pipeline pipeline;
    union {
        _Alignas(QUOIN_ABI_BLOCK_ALIGNMENT) char block[RIG_BLOCK_BYTES];
        quoin_abi_header header;
    };
    quoin_region bindings[RIG_BINDINGS];
    quoin_dispatch dispatch;

    size_t out_bytes;
    quoin_command commands[5];
    quoin_batch batch;
} rig;

/* Opens Metal's device, or else CUDA's. */
quoin_error *rig_open(rig *t);
void rig_close(rig *t);

/* Loads a kernel of control.cl. */
void given_kernel(rig *t, const char *name, quoin_variant variant, quoin_checks checks);

/* Zeroes the host page's records and the first words of `out`, and prepares a direct dispatch of
 * the whole grid, as command 0 of epoch 0, without flags. */
void given_launch(rig *t, const uint32_t groups[3], size_t out_words, uint32_t n);
/* Makes that dispatch find the counts in memory. */
void given_indirect_counts(rig *t, const uint32_t counts[3]);
quoin_abi_command_set *guard_of(rig *t);

/* The first copies the host's control block and `out` to the device, and the second back. */
void when_submitted(rig *t);
void when_finished(rig *t);
void when_run(rig *t);
/* Waits until the submitted kernel has set `started`, and raises the epoch. */
void when_cancelled(rig *t);

#endif
