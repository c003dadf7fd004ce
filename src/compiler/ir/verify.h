/* verify.h: catches the compiler's own mistakes before they become wrong code.
 *
 * Every build checks the scope of each operand, and the signatures of ops.h. A build with
 * assertions also checks the nodes' other fields, and the promises of the function's stage. A
 * mistake ends the run with an internal error.
 */
#ifndef QUOIN_COMPILER_IR_VERIFY_H
#define QUOIN_COMPILER_IR_VERIFY_H

#include "compiler/ir/ir.h"

/* The caller sets the first three fields, and zeroes the rest. It can verify many functions. */
typedef struct quoin_ir_verifier {
    quoin_context *context;
    const char *after;     /* for messages: the pass that made the IR */
    bool loads_misaligned; /* as the target does */

    const quoin_ir_function *function;
    const quoin_ir_node **visible; /* by id: the node, while it is in scope */
    size_t capacity;
} quoin_ir_verifier;

void quoin_ir_verify(quoin_ir_verifier *verifier, const quoin_ir_function *function);

/* Verifies what the front end made. */
void quoin_ir_verify_module(quoin_context *context, const quoin_ir_module *module);

#endif
