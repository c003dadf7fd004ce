/* type.h: the types of OpenCL C.
 *
 * A parser has one object for each number, vector, struct and union type, so those compare by
 * address. An array's qualifiers stand outside it, and apply to its elements.
 */
#ifndef QUOIN_COMPILER_FRONT_TYPE_H
#define QUOIN_COMPILER_FRONT_TYPE_H

#include "compiler/front/token.h"
#include "compiler/ir/ir.h"

enum { QUOIN_C_MAX_LANES = 16 };

/* The numbers are in C's order of rank, each unsigned integer after its signed one, and conversions
 * compare them by it. A new basic kind that is no number goes between DOUBLE and POINTER. */
typedef enum quoin_ckind {
    QUOIN_C_VOID,
    QUOIN_C_BOOL,
    QUOIN_C_CHAR,
    QUOIN_C_UCHAR,
    QUOIN_C_SHORT,
    QUOIN_C_USHORT,
    QUOIN_C_INT,
    QUOIN_C_UINT,
    QUOIN_C_LONG,
    QUOIN_C_ULONG,
    QUOIN_C_HALF,
    QUOIN_C_BFLOAT,
    QUOIN_C_FLOAT,
    QUOIN_C_DOUBLE,
    QUOIN_C_TILE_A,
    QUOIN_C_TILE_B,
    QUOIN_C_TILE_C,
    QUOIN_C_IMAGE,   /* see image.h */
    QUOIN_C_POINTER, /* the first derived kind */
    QUOIN_C_ARRAY,
    QUOIN_C_STRUCT,
    QUOIN_C_UNION,
    QUOIN_C_FUNCTION
} quoin_ckind;

typedef struct quoin_ctype quoin_ctype;

typedef struct quoin_qualified {
    const quoin_ctype *type;
    const char *alias;  /* the typedef that named it, if any */
    uint32_t alignment; /* 0: the type's own */
    uint8_t qualifiers; /* QUOIN_ABI_CONST, ... */
    uint8_t space;      /* quoin_ir_space */
    bool has_space;     /* the space was written */
} quoin_qualified;

/* Of a struct or union, or a function's parameter. */
typedef struct quoin_member {
    quoin_name *name; /* NULL if it has none */
    quoin_qualified declared;
    uint64_t offset;
    quoin_location location;
} quoin_member;

struct quoin_ctype {
    quoin_ckind kind;   /* a vector has its lanes' kind */
    uint32_t lanes;     /* how many IR values hold it: 0 for void and for types kept in memory */
    uint32_t alignment; /* 0 while the type is incomplete */
    uint32_t depth;     /* of the types that it is made from */
    uint64_t size;
    uint64_t length; /* of an array */
    uint64_t leaves; /* how many accesses it takes to copy one */
    uint64_t layout; /* of a struct or union: a hash of its members' names, places and types */
    bool has_union, has_tile;
    bool is_anonymous, is_defined; /* of a struct or union: it has no tag; its body has begun */
    uint8_t image;                 /* quoin_abi_image_kind */
    bool is_write_only, is_sampler;
    /* What is pointed to, the element, or the result. For an image, its type with the other access.
     */
    quoin_qualified target;
    QUOIN_LIST(quoin_member) members;
    struct quoin_member_slot *slots; /* of a struct or union: its names, by hash */
    size_t slot_count;
    const char *name;         /* NULL for pointers, arrays and functions */
    const char *typedef_name; /* of an anonymous struct or union: the first that was made from it */
};

typedef struct quoin_ctypes {
    quoin_arena *arena;
    const quoin_ctype *basic[QUOIN_C_POINTER][QUOIN_C_MAX_LANES + 1];
} quoin_ctypes;

/* Any kind before POINTER. A scalar has one lane. */
const quoin_ctype *quoin_ctype_basic(quoin_ctypes *types, quoin_ckind kind, uint32_t lanes);
const quoin_ctype *quoin_ctype_pointer(quoin_ctypes *types, quoin_qualified target);
/* A length of 0 makes an incomplete array. */
const quoin_ctype *quoin_ctype_array(quoin_ctypes *types, quoin_qualified element, uint64_t length);

/* Lays out a struct or union, whose members already have their final alignments. Returns a member
 * that repeats an earlier one's name, or NULL. */
const quoin_member *quoin_ctype_lay_out(quoin_ctypes *types, quoin_ctype *type, uint32_t alignment);
/* The member with the name, or the unnamed one that contains it, or NULL. */
const quoin_member *quoin_ctype_member(const quoin_ctype *type, const quoin_name *name);

/* Ignores const, volatile and restrict. */
bool quoin_ctype_same(const quoin_ctype *a, const quoin_ctype *b);
/* The same for types of two translation units, whose structs and unions match if their tags and
 * their members do. */
bool quoin_ctype_compatible(const quoin_ctype *a, const quoin_ctype *b);
/* Equal in any two units that declare the type alike, whether or not they complete the structs that
 * it points to. */
uint64_t quoin_ctype_hash(const quoin_ctype *type);
/* What is left without its pointers, arrays and functions. */
const quoin_ctype *quoin_ctype_innermost(const quoin_ctype *type);
const char *quoin_ctype_spell(quoin_ctypes *types, const quoin_ctype *type);
const char *quoin_space_name(quoin_ir_space space);

/* The type of each lane. */
quoin_ir_type quoin_ctype_ir(const quoin_ctype *type);
/* Of an array's innermost element, or of any other type itself. */
uint32_t quoin_ctype_element_size(const quoin_ctype *type);
uint32_t quoin_ckind_size(quoin_ckind kind);
quoin_ckind quoin_ckind_integer(uint32_t size, bool is_signed);

/* These hold for vectors too. bool is an unsigned integer. */
static inline bool quoin_c_is_integer(const quoin_ctype *type) {
    return type->kind >= QUOIN_C_BOOL && type->kind <= QUOIN_C_ULONG;
}

static inline bool quoin_c_is_float(const quoin_ctype *type) {
    return type->kind >= QUOIN_C_HALF && type->kind <= QUOIN_C_DOUBLE;
}

static inline bool quoin_c_is_number(const quoin_ctype *type) {
    return quoin_c_is_integer(type) || quoin_c_is_float(type);
}

static inline bool quoin_ckind_is_signed(quoin_ckind kind) {
    return kind >= QUOIN_C_HALF || (kind >= QUOIN_C_CHAR && (kind - QUOIN_C_CHAR) % 2 == 0);
}

/* half and bfloat, which are kept as bits. */
static inline bool quoin_ckind_is_short_float(quoin_ckind kind) {
    return kind == QUOIN_C_HALF || kind == QUOIN_C_BFLOAT;
}

static inline bool quoin_c_is_record(const quoin_ctype *type) {
    return type->kind == QUOIN_C_STRUCT || type->kind == QUOIN_C_UNION;
}

static inline bool quoin_c_is_aggregate(const quoin_ctype *type) {
    return type->kind == QUOIN_C_ARRAY || quoin_c_is_record(type);
}

static inline uint32_t quoin_qualified_alignment(quoin_qualified qualified) {
    return qualified.alignment ? qualified.alignment : qualified.type->alignment;
}

#endif
