/* outputs.h: fails the outputs of a launch that was refused. */
#ifndef QUOIN_RUNTIME_LAUNCH_OUTPUTS_H
#define QUOIN_RUNTIME_LAUNCH_OUTPUTS_H

#include "runtime/core/device.h"

/* Fails whatever the launch may have been meant to write. Its arguments may be wrong in any way,
 * and may belong to other devices. The kernel may be NULL. Borrows the failure. */
QUOIN_UNLOCKED void quoin_launch_fail_outputs(const quoin_kernel *kernel,
                                              const quoin_launch_desc *desc,
                                              quoin_failure *failure);

#endif
