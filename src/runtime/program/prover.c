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
    size_t input_bytes = proof ? proof->input_count * sizeof(int64_t) : 0;
    quoin_prover *prover =
        quoin_alloc_zeroed(1, sizeof *prover + slot_count * sizeof *prover->slots + input_bytes);
    if (!prover) {
        kernel->device->cache->passing_failures++;
        return quoin_error_no_memory();
    }
    prover->variant = checked;
    prover->proof = proof;
    prover->inputs = (int64_t *)(prover->slots + slot_count);
    pthread_mutex_init(&prover->mutex, NULL);
    prover->next = kernel->provers;
    while (!atomic_compare_exchange_weak(&kernel->provers, &prover->next, prover)) {
    }
    *result = prover;
    return NULL;
}

void quoin_kernel_drop_provers(quoin_kernel *kernel) {
    for (quoin_prover *prover = kernel->provers, *next; prover; prover = next) {
        next = prover->next;
        pthread_mutex_destroy(&prover->mutex);
        quoin_free(prover);
    }
}
