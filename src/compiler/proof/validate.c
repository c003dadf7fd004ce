/* validate.c: checks a proof that may have come from the disk, before a launch indexes by it. */
#include "base/abi/image.h"
#include "compiler/proof/proof.h"

size_t quoin_proof_size(const quoin_proof *proof) {
    return sizeof *proof + proof->constant_count * sizeof(quoin_ir_interval) +
           proof->condition_count * sizeof(quoin_proof_condition) +
           proof->step_count * sizeof(quoin_proof_step) +
           proof->input_count * sizeof(quoin_proof_input);
}

static bool input_exists(const quoin_manifest *manifest, const quoin_proof_input *input) {
    uint64_t end = (uint64_t)input->offset + input->size;
    if (input->size > sizeof(int64_t) || __builtin_popcount(input->size) != 1)
        return false;
    if (input->kind == QUOIN_INPUT_HEADER)
        return end <= offsetof(quoin_abi_header, fault);
    if (input->parameter >= manifest->parameter_count)
        return false;
    const quoin_abi_parameter *parameter = &manifest->parameters[input->parameter];
    bool is_buffer = parameter->kind == QUOIN_ABI_GLOBAL || parameter->kind == QUOIN_ABI_CONSTANT;
    switch (input->kind) {
    case QUOIN_INPUT_SCALAR:
    case QUOIN_INPUT_RECORD:
        return parameter->kind == QUOIN_ABI_VALUE && end <= parameter->size &&
               (parameter->size > sizeof(int64_t)) == (input->kind == QUOIN_INPUT_RECORD);
    case QUOIN_INPUT_LAYOUT: return is_buffer && parameter->size && end <= sizeof(quoin_abi_layout);
    case QUOIN_INPUT_SIZE: return parameter->kind != QUOIN_ABI_VALUE && end == sizeof(int64_t);
    case QUOIN_INPUT_ALIGNMENT: return is_buffer;
    case QUOIN_INPUT_IMAGE: return parameter->image && end <= sizeof(quoin_abi_image);
    default: return false;
    }
}

static bool constant_is_valid(quoin_ir_interval constant) {
    return constant.min <= constant.max && constant.low_zeros <= 64;
}

static bool step_is_valid(const quoin_proof_step *step, size_t slot) {
    return step->op < QUOIN_STEP_COUNT && step->detail < QUOIN_OP_COUNT &&
           step->type < QUOIN_IR_TYPE_COUNT && step->operands[0] < slot &&
           step->operands[1] < slot && step->operands[2] < slot;
}

const quoin_proof *quoin_proof_of(const quoin_manifest *manifest) {
    const quoin_proof *proof = manifest->proof;
    if (manifest->proof_size < sizeof *proof || manifest->proof_size != quoin_proof_size(proof) ||
        proof->early_step_count > proof->step_count)
        return NULL;
    size_t given = (size_t)proof->input_count + proof->constant_count;
    size_t early = given + proof->early_step_count;
    bool is_valid = true;
    for (uint32_t i = 0; i < proof->input_count; i++)
        is_valid &= input_exists(manifest, &quoin_proof_inputs(proof)[i]);
    for (uint32_t i = 0; i < proof->constant_count; i++)
        is_valid &= constant_is_valid(quoin_proof_constants(proof)[i]);
    for (uint32_t i = 0; i < proof->step_count; i++)
        is_valid &= step_is_valid(&quoin_proof_steps(proof)[i], given + i);
    for (uint32_t i = 0; i < proof->condition_count; i++) {
        const quoin_proof_condition *condition = &quoin_proof_conditions(proof)[i];
        is_valid &= condition->value < early && condition->limit < early &&
                    condition->reached < quoin_proof_slot_count(proof) &&
                    condition->claim < QUOIN_CLAIM_COUNT;
    }
    return is_valid ? proof : NULL;
}
