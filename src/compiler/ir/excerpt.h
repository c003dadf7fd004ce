/* excerpt.h: the part of a module that one kernel reaches, as a module of its own.
 *
 * Functions, roots, nodes and places are numbered in the order in which the kernel reaches them.
 * So nothing in an excerpt depends on the rest of the program, or on where its text stands, except
 * the locations themselves. A *place* is the number of a location, and 0 is an unknown one.
 *
 * Invariant: the passes see only an excerpt, and each field that is copied into one is also hashed.
 * So equal hashes give equal code, and manifests that differ only in what their places stand for.
 *
 * Threading: the source module is only read.
 */
#ifndef QUOIN_COMPILER_IR_EXCERPT_H
#define QUOIN_COMPILER_IR_EXCERPT_H

#include "base/sha256.h"
#include "compiler/ir/ir.h"

/* The result has that one kernel. It shares names and tables' bytes with the source. The hash is
 * optional. */
quoin_ir_module *quoin_ir_excerpt(quoin_context *context, const quoin_ir_module *source,
                                  size_t kernel, quoin_sha256 *hash);

/* The place of a location that a node, a root or a function of the excerpt has. */
uint32_t quoin_ir_place(const quoin_ir_module *excerpt, quoin_location location);

#endif
