/* library.h: the kernels that a device's operations have needed so far.
 *
 * Threading: any thread, with no lock. Entries are immutable, and only ever added.
 */
#ifndef QUOIN_OPS_LIBRARY_H
#define QUOIN_OPS_LIBRARY_H

#include "variant.h"

quoin_device *quoin_ops_device(const quoin_ops *ops);
const quoin_ops_desc *quoin_ops_desc_of(const quoin_ops *ops);

/* Launches the variant, building it first if this is its first use. With `refusal`, one that cannot
 * be built is not launched, and its error goes there. */
quoin_code quoin_ops_launch(quoin_ops *ops, quoin_stream *stream, const quoin_op_kernel *variant,
                            const quoin_launch_desc *desc, quoin_error **refusal);

#endif
