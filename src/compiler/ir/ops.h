/* ops.h: every operation of the IR. a, b and c are the operands, in order.
 *
 * Integers have no sign and wrap. No operation traps, whatever its operands, so a pure one may run
 * for work-items that do not need it. Floating-point operations round to nearest, one at a time:
 * an emitter must keep its vendor's compiler from fusing them.
 */
#ifndef QUOIN_COMPILER_IR_OPS_H
#define QUOIN_COMPILER_IR_OPS_H

enum {
    QUOIN_IR_PURE = 1 << 0, /* its value follows from its operands and its work-item */
    QUOIN_IR_COMMUTES = 1 << 1,
    QUOIN_IR_EFFECT = 1 << 2,     /* stays even if nothing uses it */
    QUOIN_IR_CONVERGENT = 1 << 3, /* involves other work-items */
    QUOIN_IR_EARLY = 1 << 4       /* the passes remove it: no emitter sees it */
};

#define QUOIN_IR_ANY (-1)

/* clang-format off */
/*    id              printed          operands      flags */
#define QUOIN_IR_OPS(X, P, C, E, T, EARLY) \
    /* immediate holds the bits, zero-extended. A constant stands in no block. */ \
    X(CONST,          "const",          0,            P) \
    /* The function's parameter number immediate. */ \
    X(PARAM,          "param",          0,            P) \
    /* Value number immediate of a wide LOAD, or of a CALL with several results. */ \
    X(EXTRACT,        "extract",        1,            P) \
    \
    /* Declares a variable of its type for the rest of its block, and sets it to a. */ \
    X(VAR,            "var",            1,            0) \
    X(GET,            "get",            0,            0) /* of the variable target */ \
    X(SET,            "set",            1,            E) \
    \
    X(IF,             "if",             1,            E) /* body, else otherwise */ \
    X(LOOP,           "loop",           0,            E) /* repeats body until an EXIT */ \
    X(BLOCK,          "block",          0,            E) /* runs body once */ \
    /* Leaves target, an enclosing LOOP or BLOCK. Ends its block. */ \
    X(EXIT,           "exit",           0,            E) \
    /* The operands are the results. Ends its block. */ \
    X(RETURN,         "return",         QUOIN_IR_ANY, E) \
    /* Has callee's type if that has one result, else VOID and EXTRACTs. */ \
    X(CALL,           "call",           QUOIN_IR_ANY, E) \
    /* A function of the target: text is its expression, with $0, $1, $2 for the operands. */ \
    X(NATIVE,         "native",         QUOIN_IR_ANY, P) \
    \
    /* I32 and I64. AND, OR, XOR, EQ and NE also take BOOL. */ \
    X(ADD,            "add",            2,            P | C) \
    X(SUB,            "sub",            2,            P) \
    X(MUL,            "mul",            2,            P | C) \
    X(SMULH,          "smulh",          2,            P | C) /* the product's high half */ \
    X(UMULH,          "umulh",          2,            P | C) \
    /* A divisor of 0, or of -1 under the least integer, counts as 1. The passes replace such \
     * divisors, so emitters never meet them. Remainders take the dividend's sign. */ \
    X(SDIV,           "sdiv",           2,            P) \
    X(UDIV,           "udiv",           2,            P) \
    X(SREM,           "srem",           2,            P) \
    X(UREM,           "urem",           2,            P) \
    X(AND,            "and",            2,            P | C) \
    X(OR,             "or",             2,            P | C) \
    X(XOR,            "xor",            2,            P | C) \
    /* b has a's type, and counts modulo its width. The passes mask it for the emitters. */ \
    X(SHL,            "shl",            2,            P) \
    X(LSHR,           "lshr",           2,            P) \
    X(ASHR,           "ashr",           2,            P) \
    X(SMIN,           "smin",           2,            P | C) \
    X(SMAX,           "smax",           2,            P | C) \
    X(UMIN,           "umin",           2,            P | C) \
    X(UMAX,           "umax",           2,            P | C) \
    X(CLZ,            "clz",            1,            P) /* the width, for 0 */ \
    X(POPCOUNT,       "popcount",       1,            P) \
    X(NOT,            "not",            1,            P) /* BOOL only */ \
    \
    /* F32 and F64. */ \
    X(FADD,           "fadd",           2,            P | C) \
    X(FSUB,           "fsub",           2,            P) \
    X(FMUL,           "fmul",           2,            P | C) \
    X(FDIV,           "fdiv",           2,            P) \
    X(FMA,            "fma",            3,            P) /* a * b + c, rounded once */ \
    X(FMAD,           "fmad",           3,            P | EARLY) /* FMA where that is fast */ \
    X(FNEG,           "fneg",           1,            P) \
    X(FABS,           "fabs",           1,            P) \
    X(FMIN,           "fmin",           2,            P) /* a NaN yields to a number */ \
    X(FMAX,           "fmax",           2,            P) \
    X(SQRT,           "sqrt",           1,            P) \
    X(FLOOR,          "floor",          1,            P) \
    X(CEIL,           "ceil",           1,            P) \
    X(FTRUNC,         "ftrunc",         1,            P) \
    X(RINT,           "rint",           1,            P) \
    \
    /* These give BOOL. With a NaN, FNE alone is true. */ \
    X(EQ,             "eq",             2,            P | C) \
    X(NE,             "ne",             2,            P | C) \
    X(SLT,            "slt",            2,            P) \
    X(SLE,            "sle",            2,            P) \
    X(ULT,            "ult",            2,            P) \
    X(ULE,            "ule",            2,            P) \
    X(FEQ,            "feq",            2,            P | C) \
    X(FNE,            "fne",            2,            P | C) \
    X(FLT,            "flt",            2,            P) \
    X(FLE,            "fle",            2,            P) \
    /* a ? b : c, of any type but a tile. Also how a BOOL becomes a number. */ \
    X(SELECT,         "select",         3,            P) \
    \
    X(SEXT,           "sext",           1,            P) /* I32 to I64 */ \
    X(ZEXT,           "zext",           1,            P) \
    X(TRUNC,          "trunc",          1,            P) /* I64 to I32 */ \
    X(STOF,           "stof",           1,            P) /* either integer to either float */ \
    X(UTOF,           "utof",           1,            P) \
    X(FTOS,           "ftos",           1,            P) /* toward 0; any value if out of range */ \
    X(FTOU,           "ftou",           1,            P) \
    X(FCONV,          "fconv",          1,            P) /* between F32 and F64 */ \
    X(BITCAST,        "bitcast",        1,            P) /* I32 and F32, or I64 and F64 */ \
    \
    /* Declares a private root for the rest of its block. Gives a PTR to it in the front end's \
     * IR, and nothing in an emitter's. */ \
    X(ALLOCATE,       "allocate",       0,            0) \
    X(POINTER,        "pointer",        1,            P | EARLY) /* a bytes (I64) into root */ \
    X(PTR_ADD,        "ptr_add",        2,            P | EARLY) /* b bytes (I64) past a */ \
    X(PTR_DIFF,       "ptr_diff",       2,            P | EARLY) /* I64 bytes; also compares */ \
    X(PTR_TO_INT,     "ptr_to_int",     1,            P | EARLY) \
    X(INT_TO_PTR,     "int_to_ptr",     1,            P | EARLY) \
    \
    /* a is a PTR in the front end's IR. In an emitter's, it is an I64 byte offset into root. \
     * A LOAD of several lanes has the type of one, and only EXTRACTs use it. */ \
    X(LOAD,           "load",           1,            0) \
    X(STORE,          "store",          QUOIN_IR_ANY, E) /* then one value for each lane */ \
    /* Combines b into memory as immediate (a quoin_ir_combine) says, and gives the old value. \
     * COMPARE_EXCHANGE stores c if it finds b. I32, I64, or F32 for ADD and EXCHANGE. Relaxed. */ \
    X(ATOMIC,         "atomic",         QUOIN_IR_ANY, E) \
    X(BARRIER,        "barrier",        0,            E | T) /* immediate: QUOIN_IR_FENCE_* */ \
    X(FENCE,          "fence",          0,            E) \
    \
    /* immediate is the axis. GLOBAL_ID is GROUP_ID * group size + LOCAL_ID, without the origin. \
     * It is I64 in the front end's IR and in a large variant, else I32. The others are I32. */ \
    X(GLOBAL_ID,      "global_id",      0,            P) \
    X(LOCAL_ID,       "local_id",       0,            P) \
    X(GROUP_ID,       "group_id",       0,            P) \
    X(GROUP_COUNT,    "group_count",    0,            P) \
    X(GROUP_SIZE,     "group_size",     0,            P | EARLY) \
    X(GLOBAL_SIZE,    "global_size",    0,            P | EARLY) /* I64 */ \
    X(GLOBAL_ORIGIN,  "global_origin",  0,            P | EARLY) /* I64 */ \
    X(DIMENSIONS,     "dimensions",     0,            P | EARLY) \
    /* Word b (I32) of the quoin_abi_layout of the parameter that a points into; I64. */ \
    X(LAYOUT,         "layout",         2,            P | EARLY) \
    \
    /* A sub-group is sub_group_size work-items with consecutive linear local ids. These act on \
     * those of them that reach the operation. Values are I32, I64, F32 or F64. */ \
    X(LANE,           "lane",           0,            P) /* I32 */ \
    X(SUB_GROUP_ID,   "sub_group_id",   0,            P) /* I32 */ \
    X(BALLOT,         "ballot",         1,            T) /* I64: a bit for each lane where a */ \
    X(SHUFFLE,        "shuffle",        2,            T) /* a in lane b, modulo the size */ \
    X(SHUFFLE_XOR,    "shuffle_xor",    2,            T) /* b is the same in every lane */ \
    X(REDUCE,         "reduce",         1,            T) /* immediate: ADD, or a MIN or MAX */ \
    X(SCAN,           "scan",           1,            T) /* inclusive; likewise */ \
    X(SUB_BARRIER,    "sub_barrier",    0,            E | T) \
    \
    /* 16x16 tiles, held by a whole sub-group of 32; the operands are the same in all its lanes. \
     * a is an address as in LOAD, and b the I32 count of elements from one row to the next. \
     * immediate: QUOIN_IR_TILE_*. A stray tile loads as zeros, and is not stored. */ \
    X(TILE_FILL,      "tile_fill",      1,            T) /* a TILE_C of the F32 a */ \
    X(TILE_LOAD,      "tile_load",      2,            T) \
    X(TILE_STORE,     "tile_store",     3,            E | T) /* c is a TILE_C */ \
    X(TILE_MAD,       "tile_mad",       3,            T) /* TILE_A * TILE_B + TILE_C */ \
    \
    /* Records a fault at site, with the I64 offset a, and goes on. The front end emits it for \
     * a failed assert, with the expression in text; the passes give it its site. */ \
    X(FAULT,          "fault",          1,            E) \
    /* text is a format as in quoin_abi_format; the operands are its values. */ \
    X(PRINT,          "print",          QUOIN_IR_ANY, E | EARLY)
/* clang-format on */

typedef enum quoin_ir_op {
#define X(id, ...) QUOIN_OP_##id,
    QUOIN_IR_OPS(X, , , , , )
#undef X
        QUOIN_OP_COUNT
} quoin_ir_op;

typedef struct quoin_ir_op_info {
    const char *name;
    int operand_count; /* or QUOIN_IR_ANY */
    unsigned flags;
} quoin_ir_op_info;

extern const quoin_ir_op_info quoin_ir_ops[QUOIN_OP_COUNT];

#endif
