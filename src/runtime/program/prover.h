/* prover.h: what a kernel remembers of one variant's proof: its recent answers, and the pipeline
 * for each. launch/prove.c decides.
 *
 * Threading: the mutex guards the fields that follow it. It is held briefly, and never
 * together with another lock. Memos are read without it.
 */
#ifndef QUOIN_RUNTIME_PROGRAM_PROVER_H
#define QUOIN_RUNTIME_PROGRAM_PROVER_H

#include <string.h>

#include "compiler/proof/proof.h"
#include "runtime/program/kernel.h"

/* The answers, other than "all", that may have a pipeline of their own. */
enum { QUOIN_PARTIAL_ANSWERS = 4 };

/* A memo is a word of state, and then the inputs that it answers. The state's low half is the
 * answer. Its high half is 0 at first, and is odd while a thread writes the memo. */
typedef _Atomic uint64_t quoin_memo_word;
enum { QUOIN_MEMO_BITS = 5, QUOIN_REMEMBERED_INPUTS = 64 };
#define QUOIN_MEMO_TURN (UINT64_C(1) << 32)

typedef struct quoin_prover {
    quoin_variant variant;    /* with `proved` 0 */
    const quoin_proof *proof; /* NULL: there is only the fully checked code */
    /* For a launch that proves all that there is to prove, once one has. */
    _Atomic(const quoin_pipeline *) best;
    quoin_memo_word *memos;
    struct quoin_prover *next;

    pthread_mutex_t mutex;
    struct {
        uint32_t answer, proved; /* a launch with that answer runs this variant */
    } partial[QUOIN_PARTIAL_ANSWERS];
    size_t partial_count;
    int64_t *inputs; /* these two are scratch memory, for a proof that is too large for the stack */
    quoin_ir_interval slots[];
} quoin_prover;

/* Borrowed from the kernel, which is not native. Fails as building the variant would. */
QUOIN_UNLOCKED QUOIN_MUST_USE quoin_error *
quoin_kernel_add_prover(quoin_kernel *kernel, const quoin_variant *variant, quoin_prover **prover);

/* NULL if it has not been added. */
static inline quoin_prover *quoin_kernel_find_prover(quoin_kernel *kernel,
                                                     const quoin_variant *variant) {
    quoin_prover *prover = atomic_load_explicit(&kernel->provers, memory_order_acquire);
    while (prover && !(prover->variant.group_size[0] == variant->group_size[0] &&
                       prover->variant.group_size[1] == variant->group_size[1] &&
                       prover->variant.group_size[2] == variant->group_size[2] &&
                       prover->variant.flags == variant->flags &&
                       (!variant->formats[0] || !memcmp(prover->variant.formats, variant->formats,
                                                        sizeof variant->formats))))
        prover = prover->next;
    return prover;
}

/* One of the two memos for inputs with this hash, whose high bits count. */
static inline quoin_memo_word *quoin_prover_memo(const quoin_prover *prover, uint64_t hash,
                                                 size_t way) {
    size_t index = hash >> (64 - QUOIN_MEMO_BITS) ^ way;
    return prover->memos + index * (1 + prover->proof->input_count);
}

static inline bool quoin_memo_recall(quoin_memo_word *memo, const int64_t *inputs, uint32_t count,
                                     uint32_t *answer) {
    uint64_t state = atomic_load_explicit(memo, memory_order_acquire), differences = 0;
    for (uint32_t i = 0; i < count; i++)
        differences |=
            atomic_load_explicit(&memo[1 + i], memory_order_acquire) ^ (uint64_t)inputs[i];
    *answer = (uint32_t)state;
    return !differences && state >= QUOIN_MEMO_TURN && !(state & QUOIN_MEMO_TURN) &&
           state == atomic_load_explicit(memo, memory_order_relaxed);
}

/* For inputs that the first memo lacks: tries the second, and else evaluates the proof. */
uint32_t quoin_prover_answer(quoin_prover *prover, uint64_t hash, const int64_t *inputs);

void quoin_kernel_drop_provers(quoin_kernel *kernel);

#endif
