#include "runtime/program/prover.h"

#include "base/alloc.h"
#include "runtime/program/cache/table.h"
#include "runtime/program/manifests.h"

/* Threads that race here each add one, which does no harm. */
quoin_error *quoin_kernel_add_prover(quoin_kernel *kernel, const quoin_variant *variant,
                                     quoin_prover **result) {
    quoin_variant checked = *variant;
    checked.proved = 0;
    const quoin_manifest *manifest;
    quoin_error *error = quoin_kernel_variant_manifest(kernel, &checked, &manifest);
    if (error)
        return error;
    const quoin_proof *proof = quoin_proof_of(manifest);
    size_t slot_count = proof ? quoin_proof_slot_count(proof) : 0;
    size_t input_count = proof ? proof->input_count : 0;
    size_t memo_words =
        proof && input_count <= QUOIN_REMEMBERED_INPUTS ? (1 + input_count) << QUOIN_MEMO_BITS : 0;
    quoin_prover *prover =
        quoin_alloc_zeroed(1, sizeof *prover + slot_count * sizeof *prover->slots +
                                  (input_count + memo_words) * sizeof(uint64_t));
    if (!prover) {
        kernel->device->cache->passing_failures++;
        return quoin_error_no_memory();
    }
    prover->variant = checked;
    prover->proof = proof;
    prover->inputs = (int64_t *)(prover->slots + slot_count);
    prover->memos = (quoin_memo_word *)(prover->inputs + input_count);
    pthread_mutex_init(&prover->mutex, NULL);
    prover->next = kernel->provers;
    while (!atomic_compare_exchange_weak(&kernel->provers, &prover->next, prover)) {
    }
    *result = prover;
    return NULL;
}

static uint32_t evaluate(quoin_prover *prover, const int64_t *inputs) {
    enum { STACK_SLOTS = 128 };
    quoin_ir_interval slots[STACK_SLOTS];
    if (quoin_proof_slot_count(prover->proof) <= STACK_SLOTS)
        return quoin_proof_evaluate(prover->proof, inputs, slots);
    pthread_mutex_lock(&prover->mutex);
    uint32_t answer = quoin_proof_evaluate(prover->proof, inputs, prover->slots);
    pthread_mutex_unlock(&prover->mutex);
    return answer;
}

static uint64_t state_of(quoin_memo_word *memo) {
    return atomic_load_explicit(memo, memory_order_relaxed);
}

uint32_t quoin_prover_answer(quoin_prover *prover, uint64_t hash, const int64_t *inputs) {
    quoin_memo_word *first = quoin_prover_memo(prover, hash, 0),
                    *memo = quoin_prover_memo(prover, hash, 1);
    uint32_t answer;
    if (quoin_memo_recall(memo, inputs, prover->proof->input_count, &answer))
        return answer;
    answer = evaluate(prover, inputs);

    /* Takes the memo that has been written less often, unless another thread is writing it. */
    memo = state_of(memo) / QUOIN_MEMO_TURN < state_of(first) / QUOIN_MEMO_TURN ? memo : first;
    uint64_t state = state_of(memo) & ~QUOIN_MEMO_TURN;
    uint64_t writing = state | QUOIN_MEMO_TURN;
    if (!atomic_compare_exchange_strong(memo, &state, writing))
        return answer;
    for (uint32_t i = 0; i < prover->proof->input_count; i++)
        atomic_store_explicit(&memo[1 + i], (uint64_t)inputs[i], memory_order_release);
    atomic_store_explicit(memo, ((writing + QUOIN_MEMO_TURN) & ~(uint64_t)UINT32_MAX) | answer,
                          memory_order_release);
    return answer;
}

void quoin_kernel_drop_provers(quoin_kernel *kernel) {
    for (quoin_prover *prover = kernel->provers, *next; prover; prover = next) {
        next = prover->next;
        pthread_mutex_destroy(&prover->mutex);
        quoin_free(prover);
    }
}
