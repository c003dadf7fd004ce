/* prover.h: what a kernel remembers of one variant's proof: its last answer, and the pipeline for
 * each answer. launch/prove.c decides.
 *
 * Threading: the mutex guards what is marked so. It is held only for evaluating, and never
 * together with another lock.
 */
#ifndef QUOIN_RUNTIME_PROGRAM_PROVER_H
#define QUOIN_RUNTIME_PROGRAM_PROVER_H

#include "compiler/proof/proof.h"
#include "runtime/program/kernel.h"

/* The answers, other than "all", that may have a pipeline of their own. */
enum { QUOIN_PARTIAL_ANSWERS = 4 };

typedef struct quoin_prover {
    quoin_variant variant;    /* with `proved` 0 */
    const quoin_proof *proof; /* NULL: there is only the fully checked code */
    /* For a launch that proves all that there is to prove, once one has. */
    _Atomic(const quoin_pipeline *) best;
    struct quoin_prover *next;

    pthread_mutex_t mutex;
    struct {
        uint32_t answer, proved; /* a launch with that answer runs this variant */
    } partial[QUOIN_PARTIAL_ANSWERS];
    size_t partial_count;
    bool has_answer;
    uint32_t answer; /* for these inputs */
    int64_t *inputs;
    quoin_ir_interval slots[];
} quoin_prover;

/* Borrowed from the kernel, which is not native. Fails as building the variant would. */
QUOIN_UNLOCKED QUOIN_MUST_USE quoin_error *
quoin_kernel_add_prover(quoin_kernel *kernel, const quoin_variant *variant, quoin_prover **prover);

/* NULL if it has not been added. */
static inline quoin_prover *quoin_kernel_find_prover(quoin_kernel *kernel,
                                                     const quoin_variant *variant) {
    quoin_prover *prover = atomic_load_explicit(&kernel->provers, memory_order_acquire);
    while (prover &&
           __builtin_memcmp(&prover->variant, variant, offsetof(quoin_variant, proved)) != 0)
        prover = prover->next;
    return prover;
}

void quoin_kernel_drop_provers(quoin_kernel *kernel);

#endif
