/* images.h: the arguments of image and sampler parameters, whose formats choose the variant. */
#ifndef QUOIN_RUNTIME_LAUNCH_IMAGES_H
#define QUOIN_RUNTIME_LAUNCH_IMAGES_H

#include "runtime/launch/plan.h"

/* Both check the argument, and add its format to the plan's variant. An image's buffer has been
 * checked already. */
QUOIN_MUST_USE quoin_error *quoin_launch_plan_image(quoin_launch_plan *plan, size_t index);
QUOIN_MUST_USE quoin_error *quoin_launch_plan_sampler(quoin_launch_plan *plan, size_t index);

/* A quoin_work's `narrow_failure`, for a plan. A kernel cannot read between an image's rows, and
 * nothing that overwrites the image heals those bytes. */
QUOIN_LOCKED quoin_failure *
quoin_launch_narrow_failure(const void *context, const quoin_access *input, quoin_failure *first);

#endif
