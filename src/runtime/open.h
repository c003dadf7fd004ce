/* open.h: puts a device together from its layers, and takes it apart. */
#ifndef QUOIN_RUNTIME_OPEN_H
#define QUOIN_RUNTIME_OPEN_H

#include "runtime/core/device.h"

/* Opens device `index` of any back end, a test's wrapper included. Ignores desc->name. */
QUOIN_MUST_USE quoin_error *quoin_device_open_backend(const quoin_backend_ops *ops, uint32_t index,
                                                      const quoin_device_desc *desc,
                                                      quoin_device **device);

#endif
