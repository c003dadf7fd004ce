#include "compiler/passes/images.h"

#include "base/abi/image.h"
#include "compiler/passes/queries.h"

typedef quoin_ir_node node;

uint32_t quoin_parameter_format(const quoin_job *job, uint32_t parameter) {
    uint32_t earlier = 0;
    for (uint32_t i = 0; i < parameter; i++)
        earlier += quoin_abi_has_format(&job->manifest->parameters[i]);
    return job->manifest->variant.formats[earlier];
}

static node *query(quoin_job *job, quoin_numbering *numbering, uint32_t parameter, uint64_t field) {
    size_t image = job->manifest->parameters[parameter].offset + sizeof(quoin_abi_span);
    uint32_t format = quoin_parameter_format(job, parameter);
    bool is_large = job->manifest->variant.flags & QUOIN_VARIANT_LARGE;
    switch (field) {
    case QUOIN_IR_IMAGE_IS_LARGE: return quoin_numbering_const(numbering, QUOIN_IR_I32, is_large);
    case QUOIN_IR_IMAGE_FIXED_FORMAT: return quoin_numbering_const(numbering, QUOIN_IR_I32, format);
    case QUOIN_IR_IMAGE_FORMAT:
        return format
                   ? quoin_numbering_const(numbering, QUOIN_IR_I32, format)
                   : quoin_argument_field(job, numbering, QUOIN_IR_I32,
                                          image + offsetof(quoin_abi_image, format), 1, UINT8_MAX);
    default: break;
    }
    if (field < QUOIN_IR_IMAGE_PITCH)
        return quoin_argument_field(job, numbering, QUOIN_IR_I32, image + field * sizeof(uint32_t),
                                    1, QUOIN_ABI_MAX_IMAGE_EXTENT);
    size_t half = field - QUOIN_IR_IMAGE_PITCH;
    return quoin_argument_field(
        job, numbering, QUOIN_IR_I32,
        image + offsetof(quoin_abi_image, pitches) + half * sizeof(uint32_t), INT32_MIN, INT32_MAX);
}

node *quoin_resolve_image(quoin_job *job, quoin_numbering *numbering, const node *model) {
    const node *pixels = model->operands[0];
    if (pixels->op != QUOIN_OP_POINTER || !pixels->root->is_image)
        quoin_raise(job->context, numbering->builder.location,
                    "which image this is must not depend on a condition");
    uint32_t parameter = (uint32_t)pixels->root->parameter;
    if (model->op == QUOIN_OP_IMAGE)
        return query(job, numbering, parameter, model->immediate);

    /* A wrong type of channel has no harmless result, so it fails a launch whatever its checks. */
    if (job->checks == QUOIN_CHECKS_REPORT || model->immediate == QUOIN_ABI_WRONG_CHANNEL_TYPE) {
        bool writes = job->manifest->parameters[parameter].qualifiers & QUOIN_ABI_WRITE_ONLY;
        quoin_ir_emit(&numbering->builder, QUOIN_OP_FAULT, QUOIN_IR_VOID, 1, model->operands + 1)
            ->immediate = (writes ? QUOIN_ABI_SITE_WRITE : QUOIN_ABI_SITE_READ) +
                          model->immediate * QUOIN_IR_FAULT_LANE +
                          (parameter + 1) * QUOIN_IR_FAULT_IMAGE;
    }
    return NULL;
}
