/* build.h: appends nodes to a block. */
#ifndef QUOIN_COMPILER_IR_BUILD_H
#define QUOIN_COMPILER_IR_BUILD_H

#include "compiler/ir/ir.h"

/* To fill a node's body, point block at it, and restore block afterwards. A node that is appended
 * after an EXIT or a RETURN is unreachable: it may be used as an operand, but is left out of the
 * block. */
typedef struct quoin_ir_builder {
    quoin_context *context;
    quoin_ir_function *function;
    quoin_ir_block *block;
    quoin_location location; /* of the nodes to come */
} quoin_ir_builder;

/* Both add their result to the module. The caller fills in the other fields. */
quoin_ir_function *quoin_ir_function_create(quoin_context *context, quoin_ir_module *module,
                                            const char *name);
quoin_ir_root *quoin_ir_root_create(quoin_context *context, quoin_ir_module *module,
                                    quoin_ir_root_kind kind, const char *name);

/* Any node, in no block yet; the operands are copied. */
quoin_ir_node *quoin_ir_make(quoin_ir_builder *builder, quoin_ir_op op, quoin_ir_type type,
                             size_t operand_count, quoin_ir_node *const *operands);
/* The same, appended. */
quoin_ir_node *quoin_ir_emit(quoin_ir_builder *builder, quoin_ir_op op, quoin_ir_type type,
                             size_t operand_count, quoin_ir_node *const *operands);
/* Appends a copy of the model. It has every field of the model but its id, its location and its
 * blocks, and its own array of operands. */
quoin_ir_node *quoin_ir_clone(quoin_ir_builder *builder, const quoin_ir_node *model);
void quoin_ir_append(quoin_ir_block *block, quoin_ir_node *node);

/* Truncates the bits to the width of the type. */
quoin_ir_node *quoin_ir_const(quoin_ir_builder *builder, quoin_ir_type type, uint64_t bits);
quoin_ir_node *quoin_ir_real(quoin_ir_builder *builder, quoin_ir_type type, double value);
uint64_t quoin_ir_real_bits(quoin_ir_type type, double value);
double quoin_ir_real_value(const quoin_ir_node *constant);

/* Arithmetic, comparisons, conversions and SELECT. Constant operands give a constant, and append
 * nothing. The result has a's type, or b's for SELECT, or BOOL for a comparison. */
quoin_ir_node *quoin_ir_unary(quoin_ir_builder *builder, quoin_ir_op op, quoin_ir_node *a);
quoin_ir_node *quoin_ir_binary(quoin_ir_builder *builder, quoin_ir_op op, quoin_ir_node *a,
                               quoin_ir_node *b);
quoin_ir_node *quoin_ir_ternary(quoin_ir_builder *builder, quoin_ir_op op, quoin_ir_node *a,
                                quoin_ir_node *b, quoin_ir_node *c);
quoin_ir_node *quoin_ir_convert(quoin_ir_builder *builder, quoin_ir_op op, quoin_ir_type type,
                                quoin_ir_node *a);

quoin_ir_node *quoin_ir_var(quoin_ir_builder *builder, quoin_ir_node *initial);
quoin_ir_node *quoin_ir_get(quoin_ir_builder *builder, quoin_ir_node *variable);
void quoin_ir_set(quoin_ir_builder *builder, quoin_ir_node *variable, quoin_ir_node *value);
void quoin_ir_exit(quoin_ir_builder *builder, quoin_ir_node *target);
quoin_ir_node *quoin_ir_extract(quoin_ir_builder *builder, quoin_ir_type type, quoin_ir_node *from,
                                uint32_t index);

/* An IF with empty branches. The second function also points the builder at its body. */
quoin_ir_node *quoin_ir_if(quoin_ir_builder *builder, quoin_ir_node *condition);
void quoin_ir_begin_if(quoin_ir_builder *builder, quoin_ir_node *condition);

/* Raises if calls and statements nest deeper than the passes, which recurse, can go. */
void quoin_ir_check_depth(quoin_context *context, size_t depth, quoin_location location);

/* The type that quoin_ir_unary, _binary and _ternary give. */
quoin_ir_type quoin_ir_result_type(quoin_ir_op op, quoin_ir_node *const *operands);

/* Evaluates an arithmetic operation whose operands are all constants. Otherwise returns false. */
bool quoin_ir_fold(quoin_ir_op op, quoin_ir_type type, quoin_ir_node *const *operands,
                   uint64_t *bits);
/* The same for an operation of integers, on the bits of operands of this type. It does no
 * conversion, and does not truncate the result. */
bool quoin_ir_fold_integer(quoin_ir_op op, quoin_ir_type type, uint64_t a, uint64_t b,
                           uint64_t *bits);

#endif
