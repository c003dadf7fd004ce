/* value.h: the results of expressions, and the rules of C that combine them into IR.
 *
 * A value never changes once it is made. A function that needs a value's contents loads it when it
 * is called, and reports errors at the value's location.
 */
#ifndef QUOIN_COMPILER_FRONT_VALUE_H
#define QUOIN_COMPILER_FRONT_VALUE_H

#include "compiler/front/parser.h"

typedef enum quoin_value_form {
    QUOIN_VALUE_LOADED,    /* lanes are the contents */
    QUOIN_VALUE_VARIABLES, /* lanes are VARs, or NULL for the fourth lane of three */
    QUOIN_VALUE_MEMORY     /* address points to it. Always so for structs, unions and arrays */
} quoin_value_form;

typedef struct quoin_value {
    const quoin_ctype *type;
    quoin_value_form form;
    quoin_location location;
    quoin_ir_node **lanes;
    quoin_ir_node *address;
    /* For a part of a vector that has whole_lanes lanes. If the vector is in memory, swizzle may
     * list the part's lanes. Or lane_index, an I64, selects one at run time, and lanes or address
     * are still the whole vector's. */
    const uint8_t *swizzle;
    quoin_ir_node *lane_index;
    quoin_ir_node **known; /* the constant contents of a const variable */
    uint32_t alignment;
    uint8_t whole_lanes, qualifiers, space;
    bool is_lvalue;
    bool is_temporary; /* in memory that the program cannot name */
    bool is_lane;      /* of a vector, and so has no address */
    bool is_product;   /* its lanes are FMULs that a sum may absorb */
} quoin_value;

/* ---- value.c: making, loading and storing ---- */

/* A loaded value whose lanes the caller fills. Values are located where the builder is. */
quoin_value *quoin_value_new(quoin_parser *p, const quoin_ctype *type);
quoin_value *quoin_value_clone(quoin_parser *p, const quoin_value *value);
quoin_value *quoin_value_of(quoin_parser *p, const quoin_ctype *type, quoin_ir_node *lane);
quoin_value *quoin_value_integer(quoin_parser *p, quoin_ckind kind, uint64_t bits);
quoin_value *quoin_value_void(quoin_parser *p);
quoin_value *quoin_value_zero(quoin_parser *p, const quoin_ctype *type);
quoin_value *quoin_value_lane(quoin_parser *p, const quoin_value *loaded, uint32_t lane);
bool quoin_value_is_constant(const quoin_value *loaded);

/* These give lvalues. */
quoin_value *quoin_value_at(quoin_parser *p, quoin_qualified declared, quoin_ir_node *address);
quoin_value *quoin_value_in_root(quoin_parser *p, quoin_qualified declared, quoin_ir_root *root);
quoin_value *quoin_value_part(quoin_parser *p, const quoin_value *object, const quoin_ctype *type,
                              uint64_t offset);
/* New private storage. An incomplete array's root, address->root, has no size yet. */
quoin_value *quoin_value_allocate(quoin_parser *p, quoin_qualified declared, const char *name);
quoin_value *quoin_value_variables(quoin_parser *p, quoin_qualified declared);
quoin_value *quoin_value_temporary(quoin_parser *p, const quoin_ctype *type);

quoin_value *quoin_value_swizzle(quoin_parser *p, const quoin_value *vector, const uint8_t *lanes,
                                 uint32_t count);
quoin_value *quoin_value_pick(quoin_parser *p, const quoin_value *vector, const quoin_value *index);

/* An array gives a pointer to its first element. A struct or union stays where it is, so capture it
 * if other code runs before it is used. */
const quoin_value *quoin_value_load(quoin_parser *p, const quoin_value *value);
/* Copies a value that is in memory into a temporary, unless it is in one. */
const quoin_value *quoin_value_capture(quoin_parser *p, const quoin_value *value);
/* The value is loaded, and has the place's type. Checks nothing. */
void quoin_value_store(quoin_parser *p, const quoin_value *place, const quoin_value *value);
void quoin_value_clear(quoin_parser *p, const quoin_value *object);
quoin_ir_access quoin_access_of(const quoin_value *place);

quoin_ir_node *quoin_address_add(quoin_parser *p, quoin_ir_node *address, quoin_ir_node *bytes);
/* Whether the PTR is a constant offset into a local or constant root, or from null. */
bool quoin_address_is_constant(const quoin_ir_node *address, quoin_ir_root **root,
                               uint64_t *offset);
/* A constant root of zeros, which the caller fills through *bytes. */
void quoin_table_reserve(quoin_parser *p, quoin_ir_root *root, const quoin_ctype *type,
                         uint8_t **bytes);

/* ---- convert.c ---- */

/* Extends the low bits of a narrow integer. */
quoin_ir_node *quoin_lane_narrow(quoin_parser *p, quoin_ir_node *lane, quoin_ckind kind);
/* Between any two kinds of number. */
quoin_ir_node *quoin_lane_convert(quoin_parser *p, quoin_ir_node *lane, quoin_ckind from,
                                  quoin_ckind to);
/* A BOOL: whether a number or a pointer is not zero. */
quoin_ir_node *quoin_lane_test(quoin_parser *p, quoin_ir_node *lane, quoin_ckind kind);
quoin_ir_node *quoin_condition(quoin_parser *p, const quoin_value *value);

bool quoin_value_is_null(const quoin_value *loaded);
/* As by assignment. */
const quoin_value *quoin_convert(quoin_parser *p, const quoin_value *value, const quoin_ctype *to);
const quoin_value *quoin_cast(quoin_parser *p, const quoin_value *value, const quoin_ctype *to);
const quoin_value *quoin_reinterpret(quoin_parser *p, const quoin_value *value,
                                     const quoin_ctype *to);
const quoin_value *quoin_value_promote(quoin_parser *p, const quoin_value *value);

/* ---- operator.c. The builder's location is the operator's. ---- */

/* What a comparison of that type gives for a BOOL in each lane: an int 1, or lanes of -1. */
const quoin_value *quoin_value_from_tests(quoin_parser *p, const quoin_ctype *tested,
                                          quoin_ir_node *const *tests);
const quoin_value *quoin_apply_unary(quoin_parser *p, quoin_token_kind op, const quoin_value *a);
/* && and || here evaluate both sides. */
const quoin_value *quoin_apply_binary(quoin_parser *p, quoin_token_kind op, const quoin_value *a,
                                      const quoin_value *b);
const quoin_value *quoin_assign(quoin_parser *p, const quoin_value *place,
                                const quoin_value *value);
const quoin_value *quoin_address_of(quoin_parser *p, const quoin_value *place);
const quoin_value *quoin_dereference(quoin_parser *p, const quoin_value *pointer);

/* A loaded value, and the detached code that computes it. */
typedef struct quoin_branch {
    quoin_ir_block code;
    const quoin_value *value;
} quoin_branch;

/* condition ? branches[0] : branches[1] */
const quoin_value *quoin_choose(quoin_parser *p, const quoin_value *condition,
                                quoin_branch branches[2]);
/* a && b, or a || b */
const quoin_value *quoin_apply_logical(quoin_parser *p, quoin_token_kind op, const quoin_value *a,
                                       quoin_branch *b);

#endif
