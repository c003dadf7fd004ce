/* convert.c: conversions, casts and as_type. */
#include <math.h>

#include "compiler/front/call.h"

static quoin_ir_type ir_type(quoin_parser *p, quoin_ckind kind) {
    return quoin_ctype_ir(quoin_scalar_type(p, kind));
}

static quoin_ir_node *with_constant(quoin_parser *p, quoin_ir_op op, quoin_ir_node *a,
                                    uint64_t bits) {
    return quoin_ir_binary(&p->builder, op, a, quoin_ir_const(&p->builder, a->type, bits));
}

quoin_ir_node *quoin_lane_narrow(quoin_parser *p, quoin_ir_node *lane, quoin_ckind kind) {
    if (kind < QUOIN_C_CHAR || kind > QUOIN_C_USHORT)
        return lane;
    uint32_t bits = 8 * quoin_ckind_size(kind);
    if (!quoin_ckind_is_signed(kind))
        return with_constant(p, QUOIN_OP_AND, lane, (1u << bits) - 1);
    return with_constant(p, QUOIN_OP_ASHR, with_constant(p, QUOIN_OP_SHL, lane, 32 - bits),
                         32 - bits);
}

/* ---- half and bfloat. Constants are folded here, since they may stand at file scope. ---- */

typedef struct short_format {
    int fraction_bits, bias;
    uint32_t infinity;
} short_format;

static short_format format_of(quoin_ckind kind) {
    return kind == QUOIN_C_HALF ? (short_format){10, 15, 0x7c00} : (short_format){7, 127, 0x7f80};
}

static double decode_short_float(uint32_t bits, short_format format) {
    uint32_t magnitude = bits & 0x7fff, one = 1u << format.fraction_bits;
    int exponent = (int)(magnitude >> format.fraction_bits);
    double value = ldexp(magnitude % one + (exponent ? one : 0),
                         QUOIN_MAX(exponent, 1) - format.bias - format.fraction_bits);
    if (magnitude >= format.infinity)
        value = magnitude == format.infinity ? INFINITY : NAN;
    return bits & 0x8000 ? -value : value;
}

static uint32_t encode_short_float(double value, short_format format) {
    uint32_t sign = signbit(value) ? 0x8000 : 0;
    if (isnan(value))
        return sign | format.infinity | 1u << (format.fraction_bits - 1);
    if (isinf(value) || value == 0)
        return sign | (value == 0 ? 0 : format.infinity);
    int exponent = QUOIN_MAX(ilogb(value), 1 - format.bias);
    double scaled = ldexp(fabs(value), format.fraction_bits - exponent);
    uint32_t steps = (uint32_t)scaled;
    steps += scaled - steps > 0.5 || (scaled - steps == 0.5 && steps % 2);
    uint32_t bits = ((uint32_t)(exponent + format.bias - 1) << format.fraction_bits) + steps;
    return sign | QUOIN_MIN(bits, format.infinity);
}

/* Converts an integer to a double by rounding to odd: the last bit that is kept is set if any lower
 * bit was. Rounding that result again, to a narrower type, is then correct. */
static double sticky_double(uint64_t bits, bool is_signed) {
    bool is_negative = is_signed && bits >> 63;
    uint64_t magnitude = is_negative ? 0 - bits : bits;
    if (magnitude >> 53 && magnitude % 2048)
        magnitude = magnitude / 2048 * 2048 | 2048;
    return is_negative ? -(double)magnitude : (double)magnitude;
}

static quoin_ir_node *call_helper(quoin_parser *p, const char *name, quoin_ckind kind,
                                  quoin_ir_node *lane) {
    const quoin_value *argument = quoin_value_of(p, quoin_scalar_type(p, kind), lane);
    return quoin_call(p, quoin_intern(p, name), NULL, (quoin_arguments){&argument, 1})->lanes[0];
}

static quoin_ir_node *from_short_float(quoin_parser *p, quoin_ir_node *lane, quoin_ckind from) {
    if (quoin_ir_is_const(lane))
        return quoin_ir_real(&p->builder, QUOIN_IR_F32,
                             decode_short_float((uint32_t)lane->immediate, format_of(from)));
    return call_helper(p, from == QUOIN_C_HALF ? "__from_half" : "__from_bfloat", QUOIN_C_UINT,
                       lane);
}

static quoin_ir_node *to_short_float(quoin_parser *p, quoin_ir_node *lane, quoin_ckind from,
                                     quoin_ckind to) {
    /* First convert to a type that holds the value exactly. A float will do for a 16-bit integer,
     * and for any integer that a half can hold. */
    quoin_ckind exact = from >= QUOIN_C_FLOAT                      ? from
                        : to == QUOIN_C_HALF || from < QUOIN_C_INT ? QUOIN_C_FLOAT
                        : from == QUOIN_C_ULONG                    ? QUOIN_C_ULONG
                                                                   : QUOIN_C_LONG;
    lane = quoin_lane_convert(p, lane, from, exact);
    if (!quoin_ir_is_const(lane))
        return call_helper(p, to == QUOIN_C_HALF ? "__to_half" : "__to_bfloat", exact, lane);
    double value = exact >= QUOIN_C_FLOAT ? quoin_ir_real_value(lane)
                                          : sticky_double(lane->immediate, exact == QUOIN_C_LONG);
    return quoin_ir_const(&p->builder, QUOIN_IR_I32, encode_short_float(value, format_of(to)));
}

/* ---- Lanes ---- */

quoin_ir_node *quoin_lane_test(quoin_parser *p, quoin_ir_node *lane, quoin_ckind kind) {
    if (kind == QUOIN_C_BOOL)
        return lane;
    if (kind == QUOIN_C_POINTER) {
        quoin_ir_node *null = quoin_ir_const(&p->builder, QUOIN_IR_PTR, 0);
        lane = quoin_ir_emit(&p->builder, QUOIN_OP_PTR_DIFF, QUOIN_IR_I64, 2,
                             (quoin_ir_node *[]){lane, null});
    }
    if (quoin_ckind_is_short_float(kind))
        lane = with_constant(p, QUOIN_OP_AND, lane, 0x7fff);
    if (quoin_ir_is_float(lane->type))
        return with_constant(p, QUOIN_OP_FNE, lane, 0);
    /* If the lane is a BOOL that was converted to a number, use that BOOL. */
    quoin_ir_node **operands = lane->operands;
    if (lane->op == QUOIN_OP_SELECT && quoin_ir_is_const(operands[1]) && operands[1]->immediate &&
        quoin_ir_is_const(operands[2]) && !operands[2]->immediate)
        return operands[0];
    return with_constant(p, QUOIN_OP_NE, lane, 0);
}

static quoin_ir_node *resize_integer(quoin_parser *p, quoin_ir_node *lane, quoin_ckind from,
                                     quoin_ckind to) {
    bool is_signed = quoin_ckind_is_signed(from);
    quoin_ir_type type = ir_type(p, to);
    if (lane->type != type) {
        quoin_ir_op extend = is_signed ? QUOIN_OP_SEXT : QUOIN_OP_ZEXT;
        lane = quoin_ir_convert(&p->builder, type == QUOIN_IR_I32 ? QUOIN_OP_TRUNC : extend, type,
                                lane);
    }
    bool fits =
        quoin_ckind_size(from) < quoin_ckind_size(to) && (!is_signed || quoin_ckind_is_signed(to));
    return fits ? lane : quoin_lane_narrow(p, lane, to);
}

quoin_ir_node *quoin_lane_convert(quoin_parser *p, quoin_ir_node *lane, quoin_ckind from,
                                  quoin_ckind to) {
    quoin_ir_builder *b = &p->builder;
    if (from == to)
        return lane;
    if (to == QUOIN_C_BOOL)
        return quoin_lane_test(p, lane, from);
    quoin_ir_type type = ir_type(p, to);
    if (from == QUOIN_C_BOOL) {
        quoin_ir_node *one =
            quoin_lane_convert(p, quoin_ir_const(b, QUOIN_IR_I32, 1), QUOIN_C_INT, to);
        return quoin_ir_ternary(b, QUOIN_OP_SELECT, lane, one, quoin_ir_const(b, type, 0));
    }
    if (quoin_ckind_is_short_float(from))
        return quoin_lane_convert(p, from_short_float(p, lane, from), QUOIN_C_FLOAT, to);
    if (quoin_ckind_is_short_float(to))
        return to_short_float(p, lane, from, to);

    if (from >= QUOIN_C_FLOAT && to >= QUOIN_C_FLOAT)
        return quoin_ir_convert(b, QUOIN_OP_FCONV, type, lane);
    if (from >= QUOIN_C_FLOAT) {
        bool is_unsigned = to == QUOIN_C_UINT || to == QUOIN_C_ULONG;
        lane = quoin_ir_convert(b, is_unsigned ? QUOIN_OP_FTOU : QUOIN_OP_FTOS, type, lane);
        return quoin_lane_narrow(p, lane, to);
    }
    if (to >= QUOIN_C_FLOAT) {
        bool is_unsigned = from == QUOIN_C_UINT || from == QUOIN_C_ULONG;
        return quoin_ir_convert(b, is_unsigned ? QUOIN_OP_UTOF : QUOIN_OP_STOF, type, lane);
    }
    return resize_integer(p, lane, from, to);
}

/* ---- Values ---- */

static bool is_scalar(const quoin_ctype *type) {
    return type->kind == QUOIN_C_POINTER || (quoin_c_is_number(type) && type->lanes == 1);
}

quoin_ir_node *quoin_condition(quoin_parser *p, const quoin_value *value) {
    value = quoin_value_load(p, value);
    if (!is_scalar(value->type))
        QUOIN_RAISE(p, value->location, "a condition must be a scalar, not '%s'%s",
                    QUOIN_SPELL(p, value->type),
                    value->type->lanes > 1 ? "; use any() or all()" : "");
    return quoin_lane_test(p, value->lanes[0], value->type->kind);
}

bool quoin_value_is_null(const quoin_value *loaded) {
    const quoin_ctype *type = loaded->type;
    bool is_void_pointer = type->kind == QUOIN_C_POINTER && type->target.type->kind == QUOIN_C_VOID;
    return (is_void_pointer || quoin_c_is_integer(type)) && type->lanes == 1 &&
           quoin_ir_is_const(loaded->lanes[0]) && loaded->lanes[0]->immediate == 0;
}

static _Noreturn void refuse(quoin_parser *p, const quoin_value *value, const quoin_ctype *to,
                             const char *reason) {
    QUOIN_RAISE(p, value->location, "cannot convert '%s' to '%s'%s", QUOIN_SPELL(p, value->type),
                QUOIN_SPELL(p, to), reason);
}

static const quoin_value *retype(quoin_parser *p, const quoin_value *value, const quoin_ctype *to,
                                 quoin_ir_node *lane) {
    quoin_value *result = quoin_value_of(p, to, lane);
    result->location = value->location;
    return result;
}

static const quoin_value *convert_pointer(quoin_parser *p, const quoin_value *value,
                                          const quoin_ctype *to, bool is_cast) {
    quoin_qualified before = value->type->target, after = to->target;
    if (before.space != after.space)
        refuse(p, value, to, ": their address spaces differ");
    bool has_void = before.type->kind == QUOIN_C_VOID || after.type->kind == QUOIN_C_VOID;
    bool loses_const = before.qualifiers & ~after.qualifiers & QUOIN_ABI_CONST;
    if (!is_cast && !has_void && !quoin_ctype_same(before.type, after.type))
        quoin_warn(p->context, value->location, "'%s' is used as '%s' without a cast",
                   QUOIN_SPELL(p, value->type), QUOIN_SPELL(p, to));
    else if (!is_cast && loses_const && after.space != QUOIN_SPACE_CONSTANT)
        quoin_warn(p->context, value->location, "using '%s' as '%s' discards const",
                   QUOIN_SPELL(p, value->type), QUOIN_SPELL(p, to));
    return retype(p, value, to, value->lanes[0]);
}

const quoin_value *quoin_convert(quoin_parser *p, const quoin_value *value, const quoin_ctype *to) {
    value = quoin_value_load(p, value);
    const quoin_ctype *from = value->type;
    if (from == to)
        return value;
    if (to->kind == QUOIN_C_POINTER && quoin_value_is_null(value))
        return retype(p, value, to, quoin_ir_const(&p->builder, QUOIN_IR_PTR, 0));
    if (to->kind == QUOIN_C_POINTER && from->kind == QUOIN_C_POINTER)
        return convert_pointer(p, value, to, false);
    if (to->kind == QUOIN_C_BOOL && is_scalar(from))
        return retype(p, value, to, quoin_condition(p, value));
    if (is_scalar(from) && is_scalar(to) &&
        (from->kind == QUOIN_C_POINTER ? quoin_c_is_integer(to)
                                       : to->kind == QUOIN_C_POINTER && quoin_c_is_integer(from))) {
        quoin_warn(p->context, value->location, "'%s' is used as '%s' without a cast",
                   QUOIN_SPELL(p, from), QUOIN_SPELL(p, to));
        return quoin_cast(p, value, to);
    }
    if (!quoin_c_is_number(from) || !quoin_c_is_number(to))
        refuse(p, value, to, "");
    if (from->lanes > 1)
        refuse(p, value, to,
               from->lanes == to->lanes ? quoin_arena_format(p->arena, "; use convert_%s", to->name)
                                        : "");
    return retype(p, value, to, quoin_lane_convert(p, value->lanes[0], from->kind, to->kind));
}

static quoin_ir_node *pointer_to_integer(quoin_parser *p, quoin_ir_node *address) {
    quoin_ir_root *root;
    uint64_t offset;
    if (quoin_address_is_constant(address, &root, &offset) && !root)
        return quoin_ir_const(&p->builder, QUOIN_IR_I64, offset);
    return quoin_ir_emit(&p->builder, QUOIN_OP_PTR_TO_INT, QUOIN_IR_I64, 1, &address);
}

const quoin_value *quoin_cast(quoin_parser *p, const quoin_value *value, const quoin_ctype *to) {
    if (to->kind == QUOIN_C_VOID)
        return quoin_value_void(p);
    value = quoin_value_load(p, value);
    const quoin_ctype *from = value->type;
    if (from->kind == QUOIN_C_IMAGE && p->in_library)
        return retype(p, value, to, value->lanes[0]);
    bool from_integer = quoin_c_is_integer(from) && from->lanes == 1;
    if (to->kind == QUOIN_C_POINTER && !quoin_value_is_null(value)) {
        if (from->kind == QUOIN_C_POINTER)
            return convert_pointer(p, value, to, true);
        if (!from_integer)
            refuse(p, value, to, "");
        quoin_ir_node *bits = quoin_lane_convert(p, value->lanes[0], from->kind, QUOIN_C_ULONG);
        return retype(p, value, to,
                      quoin_ir_emit(&p->builder, QUOIN_OP_INT_TO_PTR, QUOIN_IR_PTR, 1, &bits));
    }
    if (from->kind == QUOIN_C_POINTER && to->kind != QUOIN_C_BOOL && to->kind != QUOIN_C_POINTER) {
        if (!quoin_c_is_integer(to) || to->lanes > 1)
            refuse(p, value, to, "");
        value = retype(p, value, quoin_scalar_type(p, QUOIN_C_ULONG),
                       pointer_to_integer(p, value->lanes[0]));
    }
    /* OpenCL widens true to lanes with every bit set. */
    if (from->kind == QUOIN_C_BOOL && quoin_c_is_integer(to) && to->lanes > 1)
        value = quoin_apply_unary(p, QUOIN_TOKEN_MINUS, value);
    value = quoin_convert(p, value, to);
    if (!value->is_product)
        return value;
    quoin_value *rounded = quoin_value_clone(p, value);
    rounded->is_product = false;
    return rounded;
}

const quoin_value *quoin_value_promote(quoin_parser *p, const quoin_value *value) {
    value = quoin_value_load(p, value);
    if (quoin_c_is_integer(value->type) && value->type->lanes == 1 &&
        value->type->kind < QUOIN_C_INT)
        return quoin_convert(p, value, quoin_scalar_type(p, QUOIN_C_INT));
    return value;
}

/* ---- as_type ---- */

/* A lane's bits as the unsigned integer of its size. */
static quoin_ir_node *bits_of(quoin_parser *p, const quoin_value *value, uint32_t lane) {
    quoin_ckind kind = value->type->kind, word = quoin_ckind_integer(quoin_ckind_size(kind), false);
    if (lane >= value->type->lanes)
        return quoin_ir_const(&p->builder, ir_type(p, word), 0);
    if (kind >= QUOIN_C_FLOAT)
        return quoin_ir_convert(&p->builder, QUOIN_OP_BITCAST, ir_type(p, word),
                                value->lanes[lane]);
    return kind >= QUOIN_C_HALF ? value->lanes[lane]
                                : quoin_lane_convert(p, value->lanes[lane], kind, word);
}

/* The unsigned integer of size bytes at the index, little-endian. */
static quoin_ir_node *gather_bits(quoin_parser *p, const quoin_value *value, uint32_t size,
                                  uint32_t index) {
    uint32_t lane_size = quoin_ckind_size(value->type->kind);
    uint32_t lane = index * size / lane_size, shift = 8 * (index * size % lane_size);
    quoin_ckind from = quoin_ckind_integer(lane_size, false), to = quoin_ckind_integer(size, false);
    quoin_ir_node *bits = bits_of(p, value, lane);
    bits = quoin_lane_convert(p, shift ? with_constant(p, QUOIN_OP_LSHR, bits, shift) : bits, from,
                              to);
    for (uint32_t byte = lane_size; byte < size; byte += lane_size) {
        quoin_ir_node *piece = quoin_lane_convert(p, bits_of(p, value, ++lane), from, to);
        bits = quoin_ir_binary(&p->builder, QUOIN_OP_OR, bits,
                               with_constant(p, QUOIN_OP_SHL, piece, 8 * byte));
    }
    return bits;
}

const quoin_value *quoin_reinterpret(quoin_parser *p, const quoin_value *value,
                                     const quoin_ctype *to) {
    value = quoin_value_load(p, value);
    const quoin_ctype *from = value->type;
    if (!quoin_c_is_number(from) || from->kind == QUOIN_C_BOOL || from->size != to->size)
        QUOIN_RAISE(p, value->location, "as_%s takes a number or vector of %u bytes, not '%s'",
                    to->name, (unsigned)to->size, QUOIN_SPELL(p, from));
    uint32_t size = quoin_ckind_size(to->kind);
    quoin_value *result = quoin_value_new(p, to);
    for (uint32_t i = 0; i < to->lanes; i++) {
        if (from->kind == to->kind && i < from->lanes) {
            result->lanes[i] = value->lanes[i];
            continue;
        }
        quoin_ir_node *bits = gather_bits(p, value, size, i);
        if (to->kind >= QUOIN_C_FLOAT)
            bits = quoin_ir_convert(&p->builder, QUOIN_OP_BITCAST, quoin_ctype_ir(to), bits);
        else if (to->kind < QUOIN_C_HALF)
            bits = quoin_lane_convert(p, bits, quoin_ckind_integer(size, false), to->kind);
        result->lanes[i] = bits;
    }
    return result;
}
