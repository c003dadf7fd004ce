/* goto.h: labels and gotos, which exist only while the front end builds a function. */
#ifndef QUOIN_COMPILER_IR_GOTO_H
#define QUOIN_COMPILER_IR_GOTO_H

#include "compiler/ir/build.h"

/* A label, in no block yet. An EXIT that names it is a goto, and may stand anywhere. */
quoin_ir_node *quoin_ir_label(quoin_ir_builder *builder);

/* Lets the builder's block take more nodes if it has ended, since a label may lead to them. */
void quoin_ir_reopen(quoin_ir_builder *builder);

/* Leaves the function with structured control flow alone. The label of each of its gotos must be in
 * it. Fails if the result nests too deeply. */
void quoin_ir_remove_gotos(quoin_context *context, quoin_ir_function *function);

#endif
