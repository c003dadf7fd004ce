#include "compiler/ir/ops.h"

const quoin_ir_op_info quoin_ir_ops[QUOIN_OP_COUNT] = {
#define X(id, name, operand_count, flags) [QUOIN_OP_##id] = {name, operand_count, flags},
    QUOIN_IR_OPS(X, QUOIN_IR_PURE, QUOIN_IR_COMMUTES, QUOIN_IR_EFFECT, QUOIN_IR_CONVERGENT,
                 QUOIN_IR_EARLY)
#undef X
};
