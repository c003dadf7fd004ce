/* front.h: source text -> a checked module of IR. */
#ifndef QUOIN_COMPILER_FRONT_FRONT_H
#define QUOIN_COMPILER_FRONT_FRONT_H

#include "compiler/compiler.h"
#include "compiler/ir/ir.h"

/* Fills a zeroed module, or ends the run. Appends to inputs the name and the text of every file
 * that it reads, each preceded by its length. Keeps no pointer into desc. */
void quoin_front_run(quoin_context *context, const quoin_unit_desc *desc, quoin_ir_module *module,
                     quoin_text *inputs);

#endif
