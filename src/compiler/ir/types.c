#include "compiler/ir/types.h"

const quoin_ir_type_info quoin_ir_types[QUOIN_IR_TYPE_COUNT] = {
#define X(id, name, kind, bits) \
    [QUOIN_IR_##id] = {name, QUOIN_IR_KIND_##kind, bits, bits ? UINT64_MAX >> (64 - bits) % 64 : 0},
    QUOIN_IR_TYPES(X)
#undef X
};
