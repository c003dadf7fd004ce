#include "runtime/launch/images.h"

#include "runtime/resource/failed_bytes.h"
#include "runtime/resource/image.h"

#define SAME_KIND(name) QUOIN_SAME(QUOIN_IMAGE_##name + 1, QUOIN_ABI_IMAGE_##name)
_Static_assert(SAME_KIND(1D) && SAME_KIND(2D) && SAME_KIND(3D) && SAME_KIND(1D_ARRAY) &&
                   SAME_KIND(2D_ARRAY),
               "a manifest's kinds of image follow the public ones");

quoin_arg quoin_sampler(uint32_t flags) {
    return (quoin_arg){.kind = QUOIN_ARG_SAMPLER, .integer = flags};
}

static void add_format(quoin_launch_plan *plan, uint32_t format) {
    QUOIN_ASSERT(plan->format_count < QUOIN_ABI_MAX_FORMATS && format && format <= UINT8_MAX);
    plan->variant.formats[plan->format_count++] = (uint8_t)format;
}

quoin_error *quoin_launch_plan_image(quoin_launch_plan *plan, size_t index) {
    quoin_image_kind kind = (quoin_image_kind)(plan->kernel->manifest->parameters[index].image - 1);
    const quoin_image *image = plan->desc->args[index].buffer->image;
    if (!image || image->layout.kind != kind)
        return quoin_error_create(QUOIN_INVALID_ARGUMENT, "it takes %s, but was given %s",
                                  quoin_image_kind_name(kind),
                                  image ? quoin_image_kind_name(image->layout.kind)
                                        : "a buffer that is no image; see quoin_buffer_image");
    add_format(plan, image->packed.format);
    return NULL;
}

quoin_error *quoin_launch_plan_sampler(quoin_launch_plan *plan, size_t index) {
    /* The other flags have OpenCL's values. */
    enum { CLK_ADDRESS_REPEAT = 6, CLK_FILTER_NEAREST = 16 };
    uint64_t flags = plan->desc->args[index].integer;
    uint64_t addressing = flags & ~(uint64_t)(QUOIN_SAMPLER_NORMALIZED | QUOIN_SAMPLER_LINEAR);
    if (addressing > QUOIN_SAMPLER_REPEAT || addressing & (addressing - 1))
        return quoin_error_create(
            QUOIN_INVALID_ARGUMENT,
            "the flags %#llx make no sampler: one is unknown, or two are addressing modes",
            (unsigned long long)flags);
    plan->scalars[index] = (flags - addressing) |
                           (addressing == QUOIN_SAMPLER_REPEAT ? CLK_ADDRESS_REPEAT : addressing) |
                           (flags & QUOIN_SAMPLER_LINEAR ? 0 : CLK_FILTER_NEAREST);
    add_format(plan, QUOIN_ABI_SAMPLER_FORMAT | (uint32_t)plan->scalars[index]);
    return NULL;
}

quoin_failure *quoin_launch_narrow_failure(const void *context, const quoin_access *input,
                                           quoin_failure *first) {
    const quoin_launch_plan *plan = context;
    const quoin_manifest *manifest = plan->kernel->manifest;
    if (!manifest || input->parameter < 0 || !manifest->parameters[input->parameter].image)
        return first;
    const quoin_buffer *image = plan->desc->args[input->parameter].buffer;
    quoin_runs pixels;
    quoin_runs_init(&pixels, image, 0, image->size, NULL);
    return quoin_runs_find_failure(&pixels);
}
