/* spill.h: restores the rule that a value is used only after it, in its own block or one inside. */
#ifndef QUOIN_COMPILER_IR_SPILL_H
#define QUOIN_COMPILER_IR_SPILL_H

#include "compiler/ir/build.h"

/* Each value that is not visible to a user goes to it through a variable, which starts as zero. */
void quoin_ir_spill_hidden(quoin_context *context, quoin_ir_function *function);

#endif
