#include "sampler.h"

static void sampler_destroy(void *handle) {
    (void)handle;
}

/* -1 for an unknown mode. */
static int addressing_flags(cl_addressing_mode mode) {
    switch (mode) {
    case CL_ADDRESS_NONE: return 0;
    case CL_ADDRESS_CLAMP_TO_EDGE: return QUOIN_SAMPLER_CLAMP_TO_EDGE;
    case CL_ADDRESS_CLAMP: return QUOIN_SAMPLER_CLAMP_TO_BORDER;
    case CL_ADDRESS_REPEAT: return QUOIN_SAMPLER_REPEAT;
    case CL_ADDRESS_MIRRORED_REPEAT: return QUOIN_SAMPLER_MIRRORED_REPEAT;
    default: return -1;
    }
}

cl_sampler clCreateSampler(cl_context context, cl_bool normalized, cl_addressing_mode addressing,
                           cl_filter_mode filter, cl_int *result) {
    if (!object_is(context, KIND_CONTEXT))
        return created(NULL, CL_INVALID_CONTEXT, result);
    int flags = addressing_flags(addressing);
    if (flags < 0 || normalized > CL_TRUE ||
        (filter != CL_FILTER_NEAREST && filter != CL_FILTER_LINEAR))
        return created(NULL, CL_INVALID_VALUE, result);
    cl_sampler self = object_create(sizeof *self, KIND_SAMPLER, context, sampler_destroy);
    if (!self)
        return created(NULL, CL_OUT_OF_HOST_MEMORY, result);
    self->addressing = addressing;
    self->flags = (uint8_t)(flags | (normalized ? QUOIN_SAMPLER_NORMALIZED : 0) |
                            (filter == CL_FILTER_LINEAR ? QUOIN_SAMPLER_LINEAR : 0));
    return created(self, CL_SUCCESS, result);
}

cl_int clGetSamplerInfo(cl_sampler self, cl_sampler_info name, size_t capacity, void *value,
                        size_t *size) {
    info_out to = {capacity, value, size};
    if (!object_is(self, KIND_SAMPLER))
        return CL_INVALID_SAMPLER;
    switch (name) {
    case CL_SAMPLER_REFERENCE_COUNT: return PUT_INFO(to, cl_uint, self->base.refs);
    case CL_SAMPLER_CONTEXT: return PUT_INFO(to, cl_context, self->base.context);
    case CL_SAMPLER_NORMALIZED_COORDS:
        return PUT_INFO(to, cl_bool, (self->flags & QUOIN_SAMPLER_NORMALIZED) != 0);
    case CL_SAMPLER_ADDRESSING_MODE: return PUT_INFO(to, cl_addressing_mode, self->addressing);
    case CL_SAMPLER_FILTER_MODE:
        return PUT_INFO(to, cl_filter_mode,
                        self->flags & QUOIN_SAMPLER_LINEAR ? CL_FILTER_LINEAR : CL_FILTER_NEAREST);
    default: return CL_INVALID_VALUE;
    }
}
