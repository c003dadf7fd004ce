/* prove.c: evaluates a kernel's proof for one launch.
 *
 * The answer is the set of claims that hold. If some fail, the others still lose their checks,
 * since a claim can fail for a launch that is in bounds. Each such answer costs a compilation. So
 * there are only a few, and none where the fully checked code is at hand, as it is after a dry run.
 */
#include "runtime/launch/prove.h"

#include <string.h>

#include "runtime/launch/pack.h"
#include "runtime/program/pipeline.h"
#include "runtime/program/prover.h"
#include "runtime/resource/image.h"

/* ---- Inputs ---- */

static inline int64_t read_bytes(const void *base, const quoin_proof_input *input) {
    const char *bytes = (const char *)base + input->offset;
    uint16_t half;
    int32_t word;
    int64_t whole;
    if (input->size == sizeof word)
        return memcpy(&word, bytes, sizeof word), word;
    if (input->size == sizeof whole)
        return memcpy(&whole, bytes, sizeof whole), whole;
    if (input->size == sizeof half)
        return memcpy(&half, bytes, sizeof half), half;
    return (uint8_t)*bytes;
}

__attribute__((noinline)) static int64_t read_rare_input(const quoin_launch_plan *plan,
                                                         const quoin_proof_input *input) {
    const quoin_arg *arg = &plan->desc->args[input->parameter];
    if (input->kind == QUOIN_INPUT_RECORD)
        return read_bytes(arg->data, input);
    if (input->kind == QUOIN_INPUT_IMAGE)
        return read_bytes(&arg->buffer->image->packed, input);
    uint64_t size = plan->scalars[input->parameter];
    if (input->kind == QUOIN_INPUT_ALIGNMENT)
        return size ? (int64_t)quoin_arg_alignment(arg) : 0;
    quoin_abi_layout layout;
    quoin_launch_pack_layout(&layout, quoin_arg_layout(arg),
                             size / plan->kernel->manifest->parameters[input->parameter].size);
    return read_bytes(&layout, input);
}

static inline int64_t read_input(const quoin_launch_plan *plan, const quoin_proof_input *input) {
    if (input->kind == QUOIN_INPUT_HEADER)
        return read_bytes(&plan->header, input);
    if (input->kind == QUOIN_INPUT_SCALAR || input->kind == QUOIN_INPUT_SIZE)
        return read_bytes(&plan->scalars[input->parameter], input);
    return read_rare_input(plan, input);
}

/* ---- The answer ---- */

__attribute__((noinline)) static uint32_t evaluate_many_inputs(const quoin_launch_plan *plan,
                                                               quoin_prover *prover) {
    const quoin_proof *proof = prover->proof;
    pthread_mutex_lock(&prover->mutex);
    for (uint32_t i = 0; i < proof->input_count; i++)
        prover->inputs[i] = read_input(plan, &quoin_proof_inputs(proof)[i]);
    uint32_t answer = quoin_proof_evaluate(proof, prover->inputs, prover->slots);
    pthread_mutex_unlock(&prover->mutex);
    return answer;
}

static inline uint32_t evaluate(const quoin_launch_plan *plan, quoin_prover *prover) {
    uint32_t count = prover->proof->input_count, answer;
    if (count > QUOIN_REMEMBERED_INPUTS)
        return evaluate_many_inputs(plan, prover);
    const quoin_proof_input *inputs = quoin_proof_inputs(prover->proof);
    int64_t values[QUOIN_REMEMBERED_INPUTS];
    uint64_t hash = 0;
    for (uint32_t i = 0; i < count; i++) {
        values[i] = read_input(plan, &inputs[i]);
        hash = (hash ^ (uint64_t)values[i]) * UINT64_C(0x9e3779b97f4a7c15);
    }
    return quoin_memo_recall(quoin_prover_memo(prover, hash, 0), values, count, &answer)
               ? answer
               : quoin_prover_answer(prover, hash, values);
}

/* ---- The variant ---- */

/* Whether it is settled which variant serves this answer. */
static bool find_partial(const quoin_prover *prover, uint32_t answer, uint32_t *proved) {
    *proved = 0;
    for (size_t i = 0; i < prover->partial_count; i++) {
        if (prover->partial[i].answer == answer) {
            *proved = prover->partial[i].proved;
            return true;
        }
    }
    return prover->partial_count == QUOIN_PARTIAL_ANSWERS;
}

__attribute__((noinline)) static uint32_t settle_partial(quoin_kernel *kernel, quoin_prover *prover,
                                                         uint32_t answer) {
    uint32_t proved;
    pthread_mutex_lock(&prover->mutex);
    bool is_settled = find_partial(prover, answer, &proved);
    pthread_mutex_unlock(&prover->mutex);
    if (is_settled)
        return proved;

    quoin_variant own = prover->variant;
    own.proved = answer;
    bool uses_own = quoin_kernel_has_pipeline(kernel, &own) ||
                    !quoin_kernel_has_pipeline(kernel, &prover->variant);
    pthread_mutex_lock(&prover->mutex);
    if (!find_partial(prover, answer, &proved)) {
        proved = uses_own ? answer : 0;
        prover->partial[prover->partial_count].answer = answer;
        prover->partial[prover->partial_count++].proved = proved;
    }
    pthread_mutex_unlock(&prover->mutex);
    return proved;
}

quoin_error *quoin_launch_plan_pipeline(quoin_launch_plan *plan, quoin_wanted_code wanted) {
    quoin_kernel *kernel = plan->kernel;
    plan->is_lengthy = false;
    if (!kernel->manifest)
        return quoin_kernel_pipeline(kernel, NULL, 0, &plan->pipeline);
    quoin_prover *prover = quoin_kernel_find_prover(kernel, &plan->variant);
    quoin_error *error = prover ? NULL : quoin_kernel_add_prover(kernel, &plan->variant, &prover);
    if (error)
        return error;

    uint32_t most = prover->proof ? QUOIN_ALL_CLAIMS : 0, proved = most;
    if (wanted == QUOIN_WANTS_CHECKED) {
        proved = 0;
    } else if (wanted == QUOIN_WANTS_OWN && most && (proved = evaluate(plan, prover)) != most) {
        plan->is_lengthy = !(proved >> QUOIN_CLAIM_BRIEF & 1);
        proved |= 1U << QUOIN_CLAIM_BRIEF;
        proved = proved == most ? most : settle_partial(kernel, prover, proved);
    }
    plan->variant.proved = proved;

    plan->pipeline =
        proved == most ? atomic_load_explicit(&prover->best, memory_order_acquire) : NULL;
    if (plan->pipeline)
        return NULL;
    uint32_t request = (plan->group_size_chosen ? QUOIN_REQUEST_SIZE_CHOSEN : 0) |
                       (wanted == QUOIN_WANTS_OWN ? 0 : QUOIN_REQUEST_OTHER_ARGUMENTS);
    error = quoin_kernel_pipeline(kernel, &plan->variant, request, &plan->pipeline);
    if (!error && proved == most)
        atomic_store_explicit(&prover->best, plan->pipeline, memory_order_release);
    return error;
}
