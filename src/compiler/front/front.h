/* front.h: source text -> a checked module of IR. */
#ifndef QUOIN_COMPILER_FRONT_FRONT_H
#define QUOIN_COMPILER_FRONT_FRONT_H

#include "compiler/compiler.h"
#include "compiler/ir/ir.h"

/* Fills a zeroed module from one or more translation units, or ends the run. Appends to inputs each
 * unit's checks and options, and the name and the text of every file that it reads, each preceded
 * by its length. Returns the headers that were used, if there is one unit. Keeps no pointer into
 * descs. */
quoin_unit_headers quoin_front_link(quoin_context *context, const quoin_unit_desc *descs,
                                    size_t count, quoin_ir_module *module, quoin_text *inputs);

#endif
