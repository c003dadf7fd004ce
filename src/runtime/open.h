/* open.h: puts a device together from its layers, and takes it apart. */
#ifndef QUOIN_RUNTIME_OPEN_H
#define QUOIN_RUNTIME_OPEN_H

#include "runtime/core/device.h"

/* Opens device `index` of any back end, a test's wrapper included. Ignores desc->name. */
QUOIN_MUST_USE quoin_error *quoin_device_open_backend(const quoin_backend_ops *ops, uint32_t index,
                                                      const quoin_device_desc *desc,
                                                      quoin_device **device);

/* The public description. Its strings point into the arguments. A budget of 0 is the default. */
quoin_device_info quoin_device_info_of(const quoin_backend_ops *ops, const char *name,
                                       const quoin_backend_info *limits, size_t budget);

#endif
