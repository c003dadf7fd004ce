/* types.h: every type of the IR. The order of the rows means nothing, except that VOID is 0. */
#ifndef QUOIN_COMPILER_IR_TYPES_H
#define QUOIN_COMPILER_IR_TYPES_H

#include "base/base.h"

typedef enum quoin_ir_type_kind {
    QUOIN_IR_KIND_VOID,
    QUOIN_IR_KIND_BOOL,
    QUOIN_IR_KIND_INTEGER,
    QUOIN_IR_KIND_FLOAT,
    QUOIN_IR_KIND_POINTER,
    QUOIN_IR_KIND_TILE
} quoin_ir_type_kind;

/* A tile is a square matrix with this many rows, which a sub-group holds in its registers. */
enum { QUOIN_IR_TILE_SIDE = 16 };

/* clang-format off */
/*    id      printed   kind     bits */
#define QUOIN_IR_TYPES(X) \
    X(VOID,   "void",   VOID,    0) \
    X(BOOL,   "bool",   BOOL,    1) \
    X(I32,    "i32",    INTEGER, 32) \
    X(I64,    "i64",    INTEGER, 64) \
    X(F32,    "f32",    FLOAT,   32) \
    X(F64,    "f64",    FLOAT,   64) \
    /* The constant 0 is the null pointer. No pointer reaches an emitter. */ \
    X(PTR,    "ptr",    POINTER, 64) \
    /* A tile constant is all zeros. The front end may keep a tile in private memory, as one \
     * 64-bit element. The passes then turn it into a variable, or report an error. */ \
    X(TILE_A, "tile_a", TILE,    64) \
    X(TILE_B, "tile_b", TILE,    64) \
    X(TILE_C, "tile_c", TILE,    64)
/* clang-format on */

typedef enum quoin_ir_type {
#define X(id, ...) QUOIN_IR_##id,
    QUOIN_IR_TYPES(X)
#undef X
        QUOIN_IR_TYPE_COUNT
} quoin_ir_type;

_Static_assert(QUOIN_IR_VOID == 0, "zeroed memory has no type");

typedef struct quoin_ir_type_info {
    const char *name;
    quoin_ir_type_kind kind;
    uint32_t bits;
    uint64_t mask; /* of that many low bits */
} quoin_ir_type_info;

extern const quoin_ir_type_info quoin_ir_types[QUOIN_IR_TYPE_COUNT];

static inline bool quoin_ir_is_integer(quoin_ir_type type) {
    return quoin_ir_types[type].kind == QUOIN_IR_KIND_INTEGER;
}

static inline bool quoin_ir_is_float(quoin_ir_type type) {
    return quoin_ir_types[type].kind == QUOIN_IR_KIND_FLOAT;
}

static inline bool quoin_ir_is_tile(quoin_ir_type type) {
    return quoin_ir_types[type].kind == QUOIN_IR_KIND_TILE;
}

static inline uint32_t quoin_ir_type_bits(quoin_ir_type type) {
    return quoin_ir_types[type].bits;
}

static inline uint64_t quoin_ir_type_mask(quoin_ir_type type) {
    return quoin_ir_types[type].mask;
}

#endif
