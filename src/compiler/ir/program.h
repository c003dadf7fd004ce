/* program.h: one variant of one kernel, as the passes hand it to an emitter.
 *
 * - No PTR and no operation marked EARLY remains. Every access names its root, and parameters are
 *   LOADs from the argument block. An element is never less aligned than its size.
 * - Each ALLOCATE, VAR and value is used only inside its scope, and each is used.
 * - The entry has no RETURN; it may EXIT a BLOCK instead. If the kernel does not need whole
 *   groups, the emitter runs it only for work-items whose GLOBAL_IDs are under the header's items.
 * - Other functions are pure: scalars in, one scalar out, in a RETURN that ends their body. They
 *   read only tables, unchecked, and have no ids, faults or ALLOCATEs. Callees precede callers.
 * - For the GPU targets, an EXIT leaves only the innermost LOOP or BLOCK: it is C's break.
 */
#ifndef QUOIN_COMPILER_IR_PROGRAM_H
#define QUOIN_COMPILER_IR_PROGRAM_H

#include "compiler/ir/ir.h"

typedef struct quoin_ir_program {
    quoin_target target;
    quoin_manifest *manifest; /* complete but for scratch_bytes, which is the emitter's to set */
    quoin_ir_function *entry;
    QUOIN_LIST(quoin_ir_function *) functions; /* without the entry */
    QUOIN_LIST(quoin_ir_root *) roots;         /* those that are accessed */
} quoin_ir_program;

void quoin_ir_print_program(const quoin_ir_program *program, quoin_text *out);

#endif
