/* images.h: what the inline pass puts in place of an IMAGE and an IMAGE_FAULT.
 *
 * An image's format is then a constant, as is a sampler. So of the general code in
 * builtins/images.cl, only the branches for this variant are ever copied.
 *
 * A kernel is described before any format is known. That code must then give no constant that a
 * real format could contradict, or it could hide one of the kernel's accesses from the runtime.
 */
#ifndef QUOIN_COMPILER_PASSES_IMAGES_H
#define QUOIN_COMPILER_PASSES_IMAGES_H

#include "compiler/passes/numbering.h"
#include "compiler/passes/passes.h"

/* The variant's byte for this image or sampler parameter; 0 while a kernel is described. */
uint32_t quoin_parameter_format(const quoin_job *job, uint32_t parameter);

/* Takes a node whose operands have been copied. Gives an IMAGE's value, or NULL. */
quoin_ir_node *quoin_resolve_image(quoin_job *job, quoin_numbering *numbering,
                                   const quoin_ir_node *model);

#endif
