/* ops.h: every operation of the IR. All that the compiler knows of an operation in general is in
 * the columns of its row. The order of the rows means nothing, so never compare opcodes with <.
 *
 * Integers have no sign and wrap. No operation traps, whatever its operands, so a pure one may run
 * for work-items that do not need it. Floating-point operations round to nearest, one at a time:
 * an emitter must keep its vendor's compiler from fusing them.
 */
#ifndef QUOIN_COMPILER_IR_OPS_H
#define QUOIN_COMPILER_IR_OPS_H

#include "compiler/ir/types.h"

/* Each operation is in one class. They are bits, so that one test can name several. */
enum {
    QUOIN_CLASS_VALUE = 1 << 0, /* names a value without computing anything */
    QUOIN_CLASS_VARIABLE = 1 << 1,
    QUOIN_CLASS_CONTROL = 1 << 2,
    QUOIN_CLASS_CALL = 1 << 3,
    QUOIN_CLASS_ARITHMETIC = 1 << 4, /* the operands and the result have one type */
    QUOIN_CLASS_DIVISION = 1 << 5,   /* likewise, of integers; hardware traps on some divisors */
    QUOIN_CLASS_COMPARISON = 1 << 6,
    QUOIN_CLASS_SELECT = 1 << 7,
    QUOIN_CLASS_CONVERSION = 1 << 8,
    QUOIN_CLASS_ROOT = 1 << 9,     /* names a root without accessing it */
    QUOIN_CLASS_POINTER = 1 << 10, /* computes with pointers */
    QUOIN_CLASS_MEMORY = 1 << 11,
    QUOIN_CLASS_BARRIER = 1 << 12,
    QUOIN_CLASS_QUERY = 1 << 13,      /* asks about the work-item or the launch */
    QUOIN_CLASS_COLLECTIVE = 1 << 14, /* exchanges scalars between work-items */
    QUOIN_CLASS_TILE = 1 << 15,
    QUOIN_CLASS_REPORT = 1 << 16,    /* tells the host something */
    QUOIN_CLASS_PRODUCT = 1 << 17,   /* works on a group's matrices: see product.h */
    QUOIN_CLASS_REFERENCE = 1 << 18, /* stands for the memory that one of those accesses */
    QUOIN_CLASS_HINT = 1 << 19,      /* changes only the speed */

    /* Pure functions of one to three scalar operands, which use no other field of their node. */
    QUOIN_CLASSES_ALU = QUOIN_CLASS_ARITHMETIC | QUOIN_CLASS_DIVISION | QUOIN_CLASS_COMPARISON |
                        QUOIN_CLASS_SELECT | QUOIN_CLASS_CONVERSION
};

/* The work-items that an operation involves, or whose grouping its value reveals. */
typedef enum quoin_ir_scope {
    QUOIN_SCOPE_ITEM,
    QUOIN_SCOPE_SUB_GROUP,
    QUOIN_SCOPE_GROUP
} quoin_ir_scope;

enum {
    QUOIN_IR_PURE = 1 << 0,       /* its value follows from its operands and its work-item */
    QUOIN_IR_EFFECT = 1 << 1,     /* must stay even if nothing uses its value */
    QUOIN_IR_READS = 1 << 2,      /* reads the memory at its first operand */
    QUOIN_IR_WRITES = 1 << 3,     /* writes it. Implies EFFECT */
    QUOIN_IR_CONVERGENT = 1 << 4, /* the work-items of its scope execute it together */
    QUOIN_IR_SYNCS = 1 << 5,      /* they wait for each other. Implies CONVERGENT and EFFECT */
    QUOIN_IR_COMMUTES = 1 << 6,
    QUOIN_IR_MODULAR = 1 << 7,  /* the result's low bits depend only on the operands' low bits */
    QUOIN_IR_SLOW = 1 << 8,     /* costs too much to run where its result may not be needed */
    QUOIN_IR_BODY = 1 << 9,     /* has blocks */
    QUOIN_IR_ENDS = 1 << 10,    /* is the last node of its block */
    QUOIN_IR_VARIADIC = 1 << 11 /* its last listed operand may occur any number of times, or none */
};

/* How far a function has come through the passes. Each stage keeps the promises of those before
 * it, and the verifier checks them. */
typedef enum quoin_ir_stage {
    QUOIN_STAGE_SOURCE, /* as the front end made it */
    /* Every remaining callee is pure or a procedure, and the entry has no RETURN. */
    QUOIN_STAGE_INLINED,
    /* No value is a PTR, and every access names its root. */
    QUOIN_STAGE_RESOLVED,
    /* No LOAD or STORE is less aligned than the size of its elements. */
    QUOIN_STAGE_LOWERED,
    /* The group size is known, and no tile is in memory. Target passes and emitters start here. */
    QUOIN_STAGE_TARGET,
    /* An EXIT leaves only the innermost LOOP or BLOCK, as C's break does. GPU emitters need it. */
    QUOIN_STAGE_FLATTENED
} quoin_ir_stage;

/* The columns, with _ for none:
 *
 *   id, printed name, QUOIN_CLASS_*, QUOIN_SCOPE_*, QUOIN_IR_* flags,
 *   the QUOIN_STAGE_* from which it no longer occurs,
 *   and the signature: the types that T may be, the result, and the operands a, b and c.
 *
 * A signature names types, or sets of them that ops.c defines. T is one type wherever it occurs in
 * a node. ADDRESS is a PTR, or in a node that has a root, an I64 byte offset into that root. */
/* clang-format off */
#define QUOIN_IR_OPS(X) \
    /* immediate holds the bits, zero-extended. A constant is an operand only, and is in no \
     * block. */ \
    X(CONST,   "const",   VALUE, ITEM, PURE,            _, _, ANY,        _,          _, _) \
    /* The function's parameter number immediate. */ \
    X(PARAM,   "param",   VALUE, ITEM, PURE,            _, _, ANY,        _,          _, _) \
    /* Value number immediate of a LOAD of several lanes, or of a CALL or a product. */ \
    X(EXTRACT, "extract", VALUE, ITEM, PURE,            _, _, ANY,        ANY | VOID, _, _) \
    /* Stands for several values while a pass replaces the node that gave them. It is in no block, \
     * and an EXTRACT of it becomes one of its operands. */ \
    X(TUPLE,   "tuple",   VALUE, ITEM, PURE | VARIADIC, _, _, ANY | VOID, ANY,        _, _) \
    \
    /* VAR declares a variable for the rest of its block, and sets it to a. GET and SET name it in \
     * target. */ \
    X(VAR, "var", VARIABLE, ITEM, _,      _, ANY, T,    T,   _, _) \
    X(GET, "get", VARIABLE, ITEM, _,      _, _,   ANY,  _,   _, _) \
    X(SET, "set", VARIABLE, ITEM, EFFECT, _, _,   VOID, ANY, _, _) \
    \
    /* IF runs body if a, and else otherwise. LOOP repeats body until an EXIT. BLOCK runs it \
     * once. */ \
    X(IF,         "if",         CONTROL, ITEM, EFFECT | BODY,            _, _, VOID, BOOL, _, _) \
    X(LOOP,       "loop",       CONTROL, ITEM, EFFECT | BODY,            _, _, VOID, _,    _, _) \
    X(BLOCK,      "block",      CONTROL, ITEM, EFFECT | BODY,            _, _, VOID, _,    _, _) \
    /* Leaves target, an enclosing LOOP or BLOCK. */ \
    X(EXIT,       "exit",       CONTROL, ITEM, EFFECT | ENDS,            _, _, VOID, _,    _, _) \
    /* The operands are the function's results. */ \
    X(RETURN,     "return",     CONTROL, ITEM, EFFECT | ENDS | VARIADIC, _, _, VOID, ANY,  _, _) \
    /* An IF without a branch. It has a condition for each work-item that the function runs. \
     * Both blocks always run, and a node has an effect only if its work-item's condition \
     * selects that block. */ \
    X(PREDICATED, "predicated", CONTROL, ITEM, EFFECT | BODY | VARIADIC, _, _, VOID, BOOL, _, _) \
    \
    /* Has the type of callee's result if there is just one. Else it is VOID, and EXTRACTs read \
     * it. */ \
    X(CALL,   "call",   CALL, ITEM, EFFECT | VARIADIC,      _, _, ANY | VOID, ANY,    _, _) \
    /* A function of the target: text is its expression, with $0, $1, $2 for the operands. */ \
    X(NATIVE, "native", CALL, ITEM, PURE | SLOW | VARIADIC, _, _, NUMBER,     NUMBER, _, _) \
    \
    X(ADD, "add", ARITHMETIC, ITEM, PURE | COMMUTES | MODULAR, _, INT, T, T, T, _) \
    X(SUB, "sub", ARITHMETIC, ITEM, PURE | MODULAR,            _, INT, T, T, T, _) \
    X(MUL, "mul", ARITHMETIC, ITEM, PURE | COMMUTES | MODULAR, _, INT, T, T, T, _) \
    \
    X(AND, "and", ARITHMETIC, ITEM, PURE | COMMUTES | MODULAR, _, INT | BOOL, T, T, T, _) \
    X(OR,  "or",  ARITHMETIC, ITEM, PURE | COMMUTES | MODULAR, _, INT | BOOL, T, T, T, _) \
    X(XOR, "xor", ARITHMETIC, ITEM, PURE | COMMUTES | MODULAR, _, INT | BOOL, T, T, T, _) \
    X(NOT, "not", ARITHMETIC, ITEM, PURE,                      _, BOOL,       T, T, _, _) \
    \
    /* The high half of the product. */ \
    X(SMULH,    "smulh",    ARITHMETIC, ITEM, PURE | COMMUTES, _, INT, T, T, T, _) \
    X(UMULH,    "umulh",    ARITHMETIC, ITEM, PURE | COMMUTES, _, INT, T, T, T, _) \
    /* b counts modulo a's width. The lower pass masks it, so that emitters need not. */ \
    X(SHL,      "shl",      ARITHMETIC, ITEM, PURE,            _, INT, T, T, T, _) \
    X(LSHR,     "lshr",     ARITHMETIC, ITEM, PURE,            _, INT, T, T, T, _) \
    X(ASHR,     "ashr",     ARITHMETIC, ITEM, PURE,            _, INT, T, T, T, _) \
    X(SMIN,     "smin",     ARITHMETIC, ITEM, PURE | COMMUTES, _, INT, T, T, T, _) \
    X(SMAX,     "smax",     ARITHMETIC, ITEM, PURE | COMMUTES, _, INT, T, T, T, _) \
    X(UMIN,     "umin",     ARITHMETIC, ITEM, PURE | COMMUTES, _, INT, T, T, T, _) \
    X(UMAX,     "umax",     ARITHMETIC, ITEM, PURE | COMMUTES, _, INT, T, T, T, _) \
    X(POPCOUNT, "popcount", ARITHMETIC, ITEM, PURE,            _, INT, T, T, _, _) \
    /* Gives the width for 0. */ \
    X(CLZ,      "clz",      ARITHMETIC, ITEM, PURE,            _, INT, T, T, _, _) \
    \
    /* a if -b <= a < b, and else 8 * b, for a constant b. offsets.h says why. Only how far the \
     * result is from 0 matters in the second case, so a target need not give it exactly. */ \
    X(CONFINE, "confine", ARITHMETIC, ITEM, PURE, _, I64, T, T, T, _) \
    \
    /* A divisor of 0 counts as 1, and so does -1 when a is the least integer. The lower pass \
     * replaces such divisors, so emitters never see them. A remainder has the sign of a. */ \
    X(SDIV, "sdiv", DIVISION, ITEM, PURE | SLOW, _, INT, T, T, T, _) \
    X(UDIV, "udiv", DIVISION, ITEM, PURE | SLOW, _, INT, T, T, T, _) \
    X(SREM, "srem", DIVISION, ITEM, PURE | SLOW, _, INT, T, T, T, _) \
    X(UREM, "urem", DIVISION, ITEM, PURE | SLOW, _, INT, T, T, T, _) \
    \
    X(FADD,   "fadd",   ARITHMETIC, ITEM, PURE | COMMUTES, _,       FLOAT, T, T, T, _) \
    X(FSUB,   "fsub",   ARITHMETIC, ITEM, PURE,            _,       FLOAT, T, T, T, _) \
    X(FMUL,   "fmul",   ARITHMETIC, ITEM, PURE | COMMUTES, _,       FLOAT, T, T, T, _) \
    X(FDIV,   "fdiv",   ARITHMETIC, ITEM, PURE | SLOW,     _,       FLOAT, T, T, T, _) \
    X(FNEG,   "fneg",   ARITHMETIC, ITEM, PURE,            _,       FLOAT, T, T, _, _) \
    X(FABS,   "fabs",   ARITHMETIC, ITEM, PURE,            _,       FLOAT, T, T, _, _) \
    X(SQRT,   "sqrt",   ARITHMETIC, ITEM, PURE | SLOW,     _,       FLOAT, T, T, _, _) \
    X(FLOOR,  "floor",  ARITHMETIC, ITEM, PURE,            _,       FLOAT, T, T, _, _) \
    X(CEIL,   "ceil",   ARITHMETIC, ITEM, PURE,            _,       FLOAT, T, T, _, _) \
    X(FTRUNC, "ftrunc", ARITHMETIC, ITEM, PURE,            _,       FLOAT, T, T, _, _) \
    X(RINT,   "rint",   ARITHMETIC, ITEM, PURE,            _,       FLOAT, T, T, _, _) \
    /* If one operand is a NaN, these give the other. */ \
    X(FMIN,   "fmin",   ARITHMETIC, ITEM, PURE,            _,       FLOAT, T, T, T, _) \
    X(FMAX,   "fmax",   ARITHMETIC, ITEM, PURE,            _,       FLOAT, T, T, T, _) \
    /* a * b + c. FMA rounds once. FMAD becomes FMA where that is fast, and else FMUL and FADD. */ \
    X(FMA,    "fma",    ARITHMETIC, ITEM, PURE,            _,       FLOAT, T, T, T, T) \
    X(FMAD,   "fmad",   ARITHMETIC, ITEM, PURE,            LOWERED, FLOAT, T, T, T, T) \
    \
    X(EQ,  "eq",  COMPARISON, ITEM, PURE | COMMUTES, _, INT | BOOL, BOOL, T, T, _) \
    X(NE,  "ne",  COMPARISON, ITEM, PURE | COMMUTES, _, INT | BOOL, BOOL, T, T, _) \
    X(SLT, "slt", COMPARISON, ITEM, PURE,            _, INT,        BOOL, T, T, _) \
    X(SLE, "sle", COMPARISON, ITEM, PURE,            _, INT,        BOOL, T, T, _) \
    X(ULT, "ult", COMPARISON, ITEM, PURE,            _, INT,        BOOL, T, T, _) \
    X(ULE, "ule", COMPARISON, ITEM, PURE,            _, INT,        BOOL, T, T, _) \
    /* With a NaN, FNE is true and the others are false. */ \
    X(FEQ, "feq", COMPARISON, ITEM, PURE | COMMUTES, _, FLOAT,      BOOL, T, T, _) \
    X(FNE, "fne", COMPARISON, ITEM, PURE | COMMUTES, _, FLOAT,      BOOL, T, T, _) \
    X(FLT, "flt", COMPARISON, ITEM, PURE,            _, FLOAT,      BOOL, T, T, _) \
    X(FLE, "fle", COMPARISON, ITEM, PURE,            _, FLOAT,      BOOL, T, T, _) \
    \
    /* a ? b : c. This is also how a BOOL becomes a number. */ \
    X(SELECT, "select", SELECT, ITEM, PURE, _, NUMBER | BOOL | PTR, T, BOOL, T, T) \
    \
    X(SEXT,    "sext",    CONVERSION, ITEM, PURE, _, _, I64,    I32,    _, _) \
    X(ZEXT,    "zext",    CONVERSION, ITEM, PURE, _, _, I64,    I32,    _, _) \
    X(TRUNC,   "trunc",   CONVERSION, ITEM, PURE, _, _, I32,    I64,    _, _) \
    X(STOF,    "stof",    CONVERSION, ITEM, PURE, _, _, FLOAT,  INT,    _, _) \
    X(UTOF,    "utof",    CONVERSION, ITEM, PURE, _, _, FLOAT,  INT,    _, _) \
    /* These round toward 0. A float that is out of range may give any value. */ \
    X(FTOS,    "ftos",    CONVERSION, ITEM, PURE, _, _, INT,    FLOAT,  _, _) \
    X(FTOU,    "ftou",    CONVERSION, ITEM, PURE, _, _, INT,    FLOAT,  _, _) \
    /* FCONV changes a float's width. BITCAST keeps the width, and changes the type. */ \
    X(FCONV,   "fconv",   CONVERSION, ITEM, PURE, _, _, FLOAT,  FLOAT,  _, _) \
    X(BITCAST, "bitcast", CONVERSION, ITEM, PURE, _, _, NUMBER, NUMBER, _, _) \
    \
    /* Declares a private root for the rest of its block. It gives a pointer until it is \
     * inlined. */ \
    X(ALLOCATE, "allocate", ROOT, ITEM, _,    _,        _, PTR | VOID, _,   _, _) \
    /* The address that is a bytes into root. */ \
    X(POINTER,  "pointer",  ROOT, ITEM, PURE, RESOLVED, _, PTR,        I64, _, _) \
    \
    /* Offsets and differences are in bytes. Pointers are compared by their difference. A sum \
     * never wraps: see offsets.h. */ \
    X(PTR_ADD,    "ptr_add",    POINTER, ITEM, PURE, RESOLVED, _, PTR, PTR, I64, _) \
    X(PTR_DIFF,   "ptr_diff",   POINTER, ITEM, PURE, RESOLVED, _, I64, PTR, PTR, _) \
    X(PTR_TO_INT, "ptr_to_int", POINTER, ITEM, PURE, RESOLVED, _, I64, PTR, _,   _) \
    X(INT_TO_PTR, "int_to_ptr", POINTER, ITEM, PURE, RESOLVED, _, PTR, I64, _,   _) \
    \
    /* A LOAD of several lanes has the type of one lane, and only EXTRACTs use it. A STORE has one \
     * value for each lane. */ \
    X(LOAD,   "load",   MEMORY, ITEM, READS,                     _, _,      STORED, ADDRESS, _, _) \
    X(STORE,  "store",  MEMORY, ITEM, WRITES | VARIADIC,         _, STORED, VOID,   ADDRESS, T, _) \
    /* Combines b into memory as immediate (a quoin_ir_combine) says, with relaxed order, and \
     * gives the old value. COMPARE_EXCHANGE stores c if it finds b. Floats take ADD, EXCHANGE, \
     * SMIN and SMAX. Those two put -0 below +0, store no NaN, and replace a NaN by a number. */ \
    X(ATOMIC, "atomic", MEMORY, ITEM, READS | WRITES | VARIADIC, _, NUMBER, T,      ADDRESS, T, _) \
    \
    /* A hint to bring the b bytes at a into the cache. It is no access: they need not exist. \
     * After the lift-prefetches pass it occurs only in a program's prologue. */ \
    X(PREFETCH, "prefetch", HINT, ITEM, EFFECT, _, _, VOID, ADDRESS, I64, _) \
    \
    /* immediate has QUOIN_IR_FENCE_* flags. A BARRIER that has an operand fails the launch unless \
     * the whole group reaches it with the same a. The check-arrivals pass removes that operand. */ \
    X(BARRIER, "barrier", BARRIER, GROUP, SYNCS | VARIADIC, _, _, VOID, I32, _, _) \
    \
    X(SUB_BARRIER, "sub_barrier", BARRIER, SUB_GROUP, SYNCS,  _, _, VOID, _, _, _) \
    X(FENCE,       "fence",       BARRIER, ITEM,      EFFECT, _, _, VOID, _, _, _) \
    /* Gives 0 and 1 in turn, counting all of the ALTERNATEs that the work-item runs. */ \
    X(ALTERNATE, "alternate", BARRIER, GROUP, EFFECT | CONVERGENT, LOWERED, _, I32, _, _, _) \
    /* Gives a, which is the same in the whole group, however it was computed. The check-arrivals \
     * pass removes it. */ \
    X(UNIFORM, "uniform", BARRIER, GROUP, CONVERGENT, TARGET, NUMBER, T, T, _, _) \
    \
    /* immediate is the axis. GLOBAL_ID is GROUP_ID * GROUP_SIZE + LOCAL_ID, without the origin. \
     * It is I64 in the front end's IR and in a large variant, and else I32. */ \
    X(GLOBAL_ID,     "global_id",     QUERY, ITEM,      PURE, _,        _, INT, _,   _,   _) \
    X(GLOBAL_SIZE,   "global_size",   QUERY, ITEM,      PURE, INLINED,  _, I64, _,   _,   _) \
    X(GLOBAL_ORIGIN, "global_origin", QUERY, ITEM,      PURE, INLINED,  _, I64, _,   _,   _) \
    X(LOCAL_ID,      "local_id",      QUERY, GROUP,     PURE, _,        _, I32, _,   _,   _) \
    X(GROUP_ID,      "group_id",      QUERY, GROUP,     PURE, _,        _, I32, _,   _,   _) \
    X(GROUP_COUNT,   "group_count",   QUERY, GROUP,     PURE, _,        _, I32, _,   _,   _) \
    X(GROUP_SIZE,    "group_size",    QUERY, GROUP,     PURE, TARGET,   _, I32, _,   _,   _) \
    X(DIMENSIONS,    "dimensions",    QUERY, ITEM,      PURE, INLINED,  _, I32, _,   _,   _) \
    /* A sub-group is sub_group_size work-items with consecutive linear local ids. */ \
    X(LANE,          "lane",          QUERY, SUB_GROUP, PURE, _,        _, I32, _,   _,   _) \
    X(SUB_GROUP_ID,  "sub_group_id",  QUERY, SUB_GROUP, PURE, _,        _, I32, _,   _,   _) \
    /* Word number b of the quoin_abi_layout of the parameter that a points into. If immediate \
     * is QUOIN_IR_LAYOUT_OF_MATRICES, of its quoin_abi_matrices. QUOIN_IR_LAYOUT_OF_STRIDES says \
     * that the word is one of the layout's strides. */ \
    X(LAYOUT,        "layout",        QUERY, ITEM,      PURE, RESOLVED, _, I64, PTR, I32, _) \
    /* A fact about the image whose first pixel is at a. immediate is a QUOIN_IR_IMAGE_*. */ \
    X(IMAGE,         "image",         QUERY, ITEM,      PURE, INLINED,  _, I32, PTR, _,   _) \
    \
    /* These involve the lanes that reach them. BALLOT has a bit for each lane in which a is \
     * true. */ \
    X(BALLOT,      "ballot",      COLLECTIVE, SUB_GROUP, CONVERGENT, _, _,      I64, BOOL, _,   _) \
    /* SHUFFLE gives the a of lane b, and SHUFFLE_XOR that of lane ^ b, modulo the sub-group's \
     * size. SHUFFLE_XOR needs the same b in every lane. */ \
    X(SHUFFLE,     "shuffle",     COLLECTIVE, SUB_GROUP, CONVERGENT, _, NUMBER, T,   T,    I32, _) \
    X(SHUFFLE_XOR, "shuffle_xor", COLLECTIVE, SUB_GROUP, CONVERGENT, _, NUMBER, T,   T,    I32, _) \
    /* immediate is a quoin_ir_combine: ADD, or a MIN or MAX. SCAN is inclusive. */ \
    X(REDUCE,      "reduce",      COLLECTIVE, SUB_GROUP, CONVERGENT, _, NUMBER, T,   T,    _,   _) \
    X(SCAN,        "scan",        COLLECTIVE, SUB_GROUP, CONVERGENT, _, NUMBER, T,   T,    _,   _) \
    \
    /* These need a whole sub-group of 32, with the same operands in all of its lanes. immediate \
     * has QUOIN_IR_TILE_* flags. TILE_MAD is a * b + c. */ \
    X(TILE_FILL, "tile_fill", TILE, SUB_GROUP, CONVERGENT, _, _, TILE_C, F32,    _,      _) \
    X(TILE_MAD,  "tile_mad",  TILE, SUB_GROUP, CONVERGENT, _, _, TILE_C, TILE_A, TILE_B, TILE_C) \
    \
    /* b counts the elements from one row to the next. A tile that is out of bounds loads as \
     * zeros, and is not stored. */ \
    X(TILE_LOAD,  "tile_load",  TILE, SUB_GROUP, CONVERGENT | READS,  _, \
      _, TILE, ADDRESS, I32, _) \
    X(TILE_STORE, "tile_store", TILE, SUB_GROUP, CONVERGENT | WRITES, _, \
      _, VOID, ADDRESS, I32, TILE_C) \
    \
    /* product.h has the operands of these four. */ \
    X(MATMUL,   "matmul",   PRODUCT, GROUP, SYNCS | VARIADIC, _, _, VOID, NUMBER, _, _) \
    X(MULTIPLY, "multiply", PRODUCT, GROUP, SYNCS | VARIADIC, _, _, VOID, NUMBER, _, _) \
    X(FETCH,    "fetch",    PRODUCT, GROUP, SYNCS | VARIADIC, _, _, VOID, NUMBER, _, _) \
    X(DEPOSIT,  "deposit",  PRODUCT, GROUP, SYNCS | VARIADIC, _, _, VOID, NUMBER, _, _) \
    /* An operand of those, just before it: any of a's root may be read, or written. They need no \
     * checks and no code, and their values mean nothing. */ \
    X(MATRIX_IN,  "matrix_in",  REFERENCE, ITEM, READS,  _, _, I64, ADDRESS, _, _) \
    X(MATRIX_OUT, "matrix_out", REFERENCE, ITEM, WRITES, _, _, I64, ADDRESS, _, _) \
    \
    /* Checks the index a of a vector that has b lanes, or of the b panels that text names. \
     * immediate is the kind of the site. */ \
    X(CHECK_LANE, "check_lane", REPORT, ITEM, EFFECT, LOWERED, _, VOID, I64, I64, _) \
    /* Reports the quoin_abi_image_fault in immediate, for the image at a, with the offset b. It \
     * becomes a FAULT, with that in place of a count of lanes, and QUOIN_IR_FAULT_IMAGE added for \
     * each parameter up to the image's. */ \
    X(IMAGE_FAULT, "image_fault", REPORT, ITEM, EFFECT, INLINED, _, VOID, PTR, I64, _) \
    /* Records a fault at site, with the offset a, and continues. For a failed assert, text is the \
     * expression. Otherwise immediate is the site's kind, plus QUOIN_IR_FAULT_LANE for each lane \
     * if a CHECK_LANE failed, and not a pointer that leads nowhere. It keeps that one's text. */ \
    X(FAULT, "fault", REPORT, ITEM, EFFECT,            _,       _, VOID, I64,    _, _) \
    /* text is a format as in quoin_abi_format, and the operands are its values. A PRINT that has \
     * a result takes one more: how many words to reserve after those. It gives their position. */ \
    X(PRINT, "print", REPORT, ITEM, EFFECT | VARIADIC, LOWERED, _, VOID | I64, NUMBER, _, _) \
    /* Sets the reserved word at position a to b. */ \
    X(PRINT_WORD, "print_word", REPORT, ITEM, EFFECT, LOWERED, _, VOID, I64, I64, _)
/* clang-format on */

typedef enum quoin_ir_op {
#define X(id, ...) QUOIN_OP_##id,
    QUOIN_IR_OPS(X)
#undef X
        QUOIN_OP_COUNT
} quoin_ir_op;

/* What a signature allows in one position: a bit for each type, or one of these two. */
typedef uint32_t quoin_ir_type_set;
enum { QUOIN_IR_SET_T = 1 << QUOIN_IR_TYPE_COUNT, QUOIN_IR_SET_ADDRESS = 2 << QUOIN_IR_TYPE_COUNT };
#define QUOIN_IR_SET_OF(type) (1U << (type))

enum { QUOIN_IR_LISTED_OPERANDS = 3 };

typedef struct quoin_ir_op_info {
    const char *name;
    uint32_t op_class; /* QUOIN_CLASS_* */
    quoin_ir_scope scope;
    uint32_t flags;            /* QUOIN_IR_* */
    quoin_ir_stage removed_at; /* 0: never */
    uint32_t operand_count;    /* that the signature lists */
    quoin_ir_type_set t, result, operands[QUOIN_IR_LISTED_OPERANDS];
} quoin_ir_op_info;

extern const quoin_ir_op_info quoin_ir_ops[QUOIN_OP_COUNT];

#endif
