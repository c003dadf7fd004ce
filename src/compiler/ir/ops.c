/* ops.c: gives the short names in the table of ops.h their values. */
#include "compiler/ir/ops.h"

enum {
    _ = 0,

    PURE = QUOIN_IR_PURE,
    EFFECT = QUOIN_IR_EFFECT,
    READS = QUOIN_IR_READS,
    WRITES = QUOIN_IR_WRITES | QUOIN_IR_EFFECT,
    CONVERGENT = QUOIN_IR_CONVERGENT,
    SYNCS = QUOIN_IR_SYNCS | QUOIN_IR_CONVERGENT | QUOIN_IR_EFFECT,
    COMMUTES = QUOIN_IR_COMMUTES,
    MODULAR = QUOIN_IR_MODULAR,
    SLOW = QUOIN_IR_SLOW,
    BODY = QUOIN_IR_BODY,
    ENDS = QUOIN_IR_ENDS,
    VARIADIC = QUOIN_IR_VARIADIC,

    INLINED = QUOIN_STAGE_INLINED,
    RESOLVED = QUOIN_STAGE_RESOLVED,
    LOWERED = QUOIN_STAGE_LOWERED,
    TARGET = QUOIN_STAGE_TARGET
};

#define X(id, ...) enum { id = QUOIN_IR_SET_OF(QUOIN_IR_##id) };
QUOIN_IR_TYPES(X)
#undef X

/* A new type is allowed nowhere until it is added to a set, or named in a row. */
enum {
    INT = I32 | I64,
    FLOAT = F32 | F64,
    NUMBER = INT | FLOAT,
    TILE = TILE_A | TILE_B | TILE_C,
    STORED = NUMBER | PTR | TILE,
    ANY = STORED | BOOL,
    T = QUOIN_IR_SET_T,
    ADDRESS = QUOIN_IR_SET_ADDRESS
};

const quoin_ir_op_info quoin_ir_ops[QUOIN_OP_COUNT] = {
#define X(id, name, op_class, scope, flags, removed_at, t, result, a, b, c) \
    [QUOIN_OP_##id] = {name,                                                \
                       QUOIN_CLASS_##op_class,                              \
                       QUOIN_SCOPE_##scope,                                 \
                       flags,                                               \
                       (quoin_ir_stage)removed_at,                          \
                       ((a) != 0) + ((b) != 0) + ((c) != 0),                \
                       t,                                                   \
                       result,                                              \
                       {a, b, c}},
    QUOIN_IR_OPS(X)
#undef X
};
