/* sampler.h: samplers, which never change. */
#ifndef QUOIN_OPENCL_SAMPLER_H
#define QUOIN_OPENCL_SAMPLER_H

#include "driver.h"

struct _cl_sampler {
    object base;
    cl_addressing_mode addressing;
    uint8_t flags; /* quoin_sampler_flag values */
};

#endif
