/* value.c: writes lines, and the forms of values and masks. See simd.h. */
#include <string.h>

#include "compiler/emit/simd/simd.h"

enum { MAX_INDENT = 24, MAX_MASK_DEPTH = 3 };

static void write_line(quoin_simd *e, const char *format, va_list arguments) QUOIN_PRINTF(2, 0);
static void write_line(quoin_simd *e, const char *format, va_list arguments) {
    for (uint32_t i = 0; i < e->depth && i < MAX_INDENT; i++)
        quoin_text_append(&e->body, "  ", 2);
    quoin_text_vformat(&e->body, format, arguments);
    quoin_text_append(&e->body, "\n", 1);
}

void quoin_simd_line(quoin_simd *e, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    write_line(e, format, arguments);
    va_end(arguments);
}

void quoin_simd_open(quoin_simd *e, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    write_line(e, format, arguments);
    va_end(arguments);
    quoin_simd_scope *scope = QUOIN_NEW(&e->context->arena, quoin_simd_scope);
    *scope = (quoin_simd_scope){.outer = e->scope, .is_open = true};
    e->scope = scope;
    e->depth++;
}

void quoin_simd_close(quoin_simd *e) {
    e->scope->is_open = false;
    e->scope = e->scope->outer;
    e->depth--;
    LINE("}");
}

static bool is_open(const quoin_simd_scope *scope) {
    return scope && scope->is_open;
}

/* ---- Values ---- */

const char *quoin_simd_scalar_type(quoin_ir_type type) {
    switch (type) {
    case QUOIN_IR_I64: return "u64";
    case QUOIN_IR_F32: return "f32";
    case QUOIN_IR_F64: return "f64";
    default: return quoin_ir_is_tile(type) ? "TILE" : "u32";
    }
}

const char *quoin_simd_vector_type(quoin_ir_type type) {
    switch (type) {
    case QUOIN_IR_BOOL: return "M";
    case QUOIN_IR_I64: return "VL";
    case QUOIN_IR_F32: return "VF";
    case QUOIN_IR_F64: return "VD";
    default: return "VI";
    }
}

void quoin_simd_define_scalar(quoin_simd *e, const quoin_ir_node *node, const char *value) {
    LINE("%s s%u = %s;", quoin_simd_scalar_type(node->type), node->id, value);
    e->nodes[node->id].scalar_scope = e->scope;
    e->stack_bytes += quoin_ir_is_tile(node->type) ? 2 * QUOIN_SIMD_TILE_BYTES : 4;
}

void quoin_simd_define_bits(quoin_simd *e, const quoin_ir_node *node, const char *value) {
    LINE("u32 b%u = %s;", node->id, value);
    e->nodes[node->id].bits_scope = e->scope;
}

void quoin_simd_define_piece(quoin_simd *e, const quoin_ir_node *node, uint32_t piece,
                             const char *value) {
    LINE("%s v%u_%u = %s;", quoin_simd_vector_type(node->type), node->id, piece, value);
    e->nodes[node->id].pieces_scope = e->scope;
    e->stack_bytes += 2 * e->lanes;
}

void quoin_simd_define_from_array(quoin_simd *e, const quoin_ir_node *node, const char *array) {
    for (uint32_t k = 0; k < quoin_simd_piece_count(e, node->type); k++)
        quoin_simd_define_piece(
            e, node, k,
            TEXT("(%s)LOAD4((UV *)%s + %u)", quoin_simd_vector_type(node->type), array, k));
}

const char *quoin_simd_temporary(quoin_simd *e, const char *type, const char *value) {
    const char *name = TEXT("t%u", e->next_id++);
    LINE("%s %s = %s;", type, name, value);
    return name;
}

static const char *integer_literal(quoin_simd *e, quoin_ir_type type, uint64_t bits) {
    return quoin_simd_is_wide(type) ? TEXT("0x%" PRIx64 "ull", bits)
                                    : TEXT("0x%xu", (uint32_t)bits);
}

/* For a value that is not in scope: restores it from where it was saved, or computes it. */
static void recover(quoin_simd *e, const quoin_ir_node *node) {
    if (e->nodes[node->id].is_saved)
        quoin_simd_restore(e, node);
    else
        quoin_simd_write_simple(e, node);
}

const char *quoin_simd_scalar(quoin_simd *e, const quoin_ir_node *node) {
    if (!quoin_ir_is_const(node)) {
        QUOIN_ASSERT(quoin_simd_kind(e, node) != QUOIN_SHAPE_VARYING ||
                     e->nodes[node->id].is_predicted);
        if (!is_open(e->nodes[node->id].scalar_scope))
            (e->nodes[node->id].is_predicted ? quoin_simd_write_prediction : recover)(e, node);
        return TEXT("s%u", node->id);
    }
    const char *bits = integer_literal(e, node->type, node->immediate);
    switch (node->type) {
    case QUOIN_IR_F32: return TEXT("AS(f32, u32, %s)", bits);
    case QUOIN_IR_F64: return TEXT("AS(f64, u64, %s)", bits);
    default: return quoin_ir_is_tile(node->type) ? "(TILE){{0}}" : bits;
    }
}

static void derive_pieces(quoin_simd *e, const quoin_ir_node *node) {
    quoin_shape shape = e->shapes[node->id];
    const char *type = quoin_simd_vector_type(node->type);
    uint32_t count = quoin_simd_piece_count(e, node->type);
    uint64_t stride = (uint64_t)shape.stride, lanes = quoin_simd_piece_lanes(e, node->type);
    switch (shape.kind) {
    case QUOIN_SHAPE_UNIFORM:
        quoin_simd_define_piece(e, node, 0, TEXT("SPLAT_%s(%s)", type, quoin_simd_scalar(e, node)));
        break;
    case QUOIN_SHAPE_AFFINE:
        for (uint32_t k = 0; k < count; k++)
            quoin_simd_define_piece(e, node, k,
                                    TEXT("%s + RAMP_%s(%s, %s)", quoin_simd_scalar(e, node), type,
                                         integer_literal(e, node->type, stride * lanes * k),
                                         integer_literal(e, node->type, stride)));
        break;
    case QUOIN_SHAPE_BITS:
        for (uint32_t k = 0; k < count; k++)
            quoin_simd_define_piece(e, node, k,
                                    TEXT("MASK(%s, %u)", quoin_simd_bits(e, node), k * e->lanes));
        break;
    default: recover(e, node); break;
    }
}

/* Declared once for the function: the C compiler is slow to read vector literals. */
static const char *constant_vector(quoin_simd *e, const quoin_ir_node *node, const char *bits) {
    const char *type = quoin_simd_vector_type(node->type), *name = TEXT("c%s_%s", type, bits);
    quoin_simd_constant **link = &e->constants[node->immediate % QUOIN_COUNT(e->constants)];
    while (*link && strcmp((*link)->name, name) != 0)
        link = &(*link)->next;
    if (!*link) {
        *link = QUOIN_NEW(&e->context->arena, quoin_simd_constant);
        (*link)->name = name;
        quoin_text_format(&e->head, "  const %s %s = (%s)SPLAT_%s(%s);\n", type, name, type,
                          quoin_simd_is_wide(node->type) ? "VL" : "VI", bits);
    }
    return name;
}

const char *quoin_simd_piece(quoin_simd *e, const quoin_ir_node *node, uint32_t piece) {
    QUOIN_ASSERT(piece < quoin_simd_piece_count(e, node->type));
    if (quoin_ir_is_const(node)) {
        const char *bits = integer_literal(e, node->type, node->immediate);
        if (node->type == QUOIN_IR_BOOL)
            return TEXT("SPLAT_M(%s)", bits);
        return constant_vector(e, node, bits);
    }
    if (!is_open(e->nodes[node->id].pieces_scope))
        derive_pieces(e, node);
    return TEXT("v%u_%u", node->id, quoin_simd_is_uniform(e, node) ? 0 : piece);
}

const char *quoin_simd_bits(quoin_simd *e, const quoin_ir_node *node) {
    if (quoin_simd_is_uniform(e, node))
        return TEXT("(%s ? 0x%xu : 0)", quoin_simd_scalar(e, node), quoin_simd_all_lanes(e));
    if (!is_open(e->nodes[node->id].bits_scope)) {
        if (quoin_simd_kind(e, node) == QUOIN_SHAPE_BITS) {
            recover(e, node);
        } else {
            const char *bits = TEXT("BITS(%s)", quoin_simd_piece(e, node, 0));
            for (uint32_t k = 1; k < quoin_simd_piece_count(e, QUOIN_IR_BOOL); k++)
                bits =
                    TEXT("%s | BITS(%s) << %u", bits, quoin_simd_piece(e, node, k), k * e->lanes);
            quoin_simd_define_bits(e, node, bits);
        }
    }
    return TEXT("b%u", node->id);
}

const char *quoin_simd_array(quoin_simd *e, const quoin_ir_node *node) {
    const char *name = TEXT("t%u", e->next_id++);
    LINE("%s %s[%u];", quoin_simd_scalar_type(node->type), name, e->bundle.width);
    e->stack_bytes += e->bundle.width * quoin_ir_type_bits(node->type) / 8;
    for (uint32_t k = 0; k < quoin_simd_piece_count(e, node->type); k++)
        LINE("STORE4((UV *)%s + %u, %s);", name, k, quoin_simd_piece(e, node, k));
    return name;
}

const char *quoin_simd_first(quoin_simd *e, const quoin_ir_node *node) {
    if (quoin_simd_is_uniform(e, node))
        return quoin_simd_scalar(e, node);
    const char *array = quoin_simd_array(e, node);
    return quoin_simd_temporary(
        e, quoin_simd_scalar_type(node->type),
        TEXT("%s[__builtin_ctz(%s)]", array, quoin_simd_mask_bits(e, e->mask)));
}

const char *quoin_simd_shuffle(quoin_simd *e, quoin_ir_type type, const char *a, const char *b,
                               const uint32_t *from) {
    const char *vector = quoin_simd_vector_type(type);
    quoin_text text = {.arena = &e->context->arena};
    quoin_text_format(&text, "(%s)SHUFFLE%u(%s, %s", vector, quoin_ir_type_bits(type), a, b);
    for (uint32_t i = 0; i < quoin_simd_piece_lanes(e, type); i++)
        quoin_text_format(&text, ", %u", from[i]);
    quoin_text_add(&text, ")");
    return quoin_simd_temporary(e, vector, quoin_text_string(&text));
}

/* ---- Masks ---- */

static quoin_simd_mask *new_mask(quoin_simd *e) {
    quoin_simd_mask *mask = QUOIN_NEW(&e->context->arena, quoin_simd_mask);
    mask->id = e->next_id++;
    return mask;
}

quoin_simd_mask *quoin_simd_mask_full(quoin_simd *e) {
    quoin_simd_mask *mask = new_mask(e);
    mask->is_full = true;
    return mask;
}

quoin_simd_mask *quoin_simd_mask_from_bits(quoin_simd *e, const char *bits) {
    quoin_simd_mask *mask = new_mask(e);
    LINE("u32 m%u = %s;", mask->id, bits);
    mask->bits_scope = e->scope;
    return mask;
}

/* Writes the mask's forms in the present scope. In a switch each case's mask derives from that of
 * the case before, so each branch would otherwise derive the whole chain again. */
static void settle(quoin_simd *e, quoin_simd_mask *mask) {
    if (!mask->follows_data || is_open(mask->bits_scope)) {
        quoin_simd_mask_bits(e, mask);
        quoin_simd_mask_piece(e, mask, 0);
        return;
    }
    const char *bits = "0";
    for (uint32_t k = 0; k < quoin_simd_piece_count(e, QUOIN_IR_BOOL); k++)
        bits = TEXT("%s | BITS(%s) << %u", bits, quoin_simd_mask_piece(e, mask, k), k * e->lanes);
    LINE("u32 m%u = %s;", mask->id, bits);
    mask->bits_scope = e->scope;
}

quoin_simd_mask *quoin_simd_mask_where(quoin_simd *e, const quoin_ir_node *condition, bool wanted) {
    if (e->mask->depth == MAX_MASK_DEPTH)
        settle(e, e->mask);
    quoin_simd_mask *mask = new_mask(e);
    mask->depth = e->mask->depth % MAX_MASK_DEPTH + 1;
    mask->parent = e->mask;
    mask->condition = condition;
    mask->is_negated = !wanted;
    mask->follows_data =
        e->mask->follows_data || quoin_simd_kind(e, condition) == QUOIN_SHAPE_VARYING;
    return mask;
}

const char *quoin_simd_mask_bits(quoin_simd *e, quoin_simd_mask *mask) {
    if (mask->is_full)
        return TEXT("0x%xu", quoin_simd_all_lanes(e));
    if (!is_open(mask->bits_scope)) {
        QUOIN_ASSERT(mask->parent); /* a mask without one is not used outside its scope */
        const char *parent = quoin_simd_mask_bits(e, mask->parent);
        LINE("u32 m%u = %s & %s%s;", mask->id, parent, mask->is_negated ? "~" : "",
             quoin_simd_bits(e, mask->condition));
        mask->bits_scope = e->scope;
    }
    return TEXT("m%u", mask->id);
}

const char *quoin_simd_mask_piece(quoin_simd *e, quoin_simd_mask *mask, uint32_t piece) {
    if (mask->is_full)
        return "SPLAT_M(1)";
    if (!is_open(mask->pieces_scope)) {
        for (uint32_t k = 0; k < quoin_simd_piece_count(e, QUOIN_IR_BOOL); k++) {
            if (mask->parent && mask->follows_data) {
                const char *parent = quoin_simd_mask_piece(e, mask->parent, k);
                LINE("M m%u_%u = %s & %s%s;", mask->id, k, parent, mask->is_negated ? "~" : "",
                     quoin_simd_piece(e, mask->condition, k));
            } else {
                LINE("M m%u_%u = MASK(%s, %u);", mask->id, k, quoin_simd_mask_bits(e, mask),
                     k * e->lanes);
            }
        }
        mask->pieces_scope = e->scope;
    }
    return TEXT("m%u_%u", mask->id, piece);
}

const char *quoin_simd_mask_any(quoin_simd *e, quoin_simd_mask *mask) {
    if (!mask->condition || quoin_simd_kind(e, mask->condition) != QUOIN_SHAPE_VARYING)
        return quoin_simd_mask_bits(e, mask);
    const char *any = quoin_simd_mask_piece(e, mask, 0);
    for (uint32_t k = 1; k < quoin_simd_piece_count(e, QUOIN_IR_BOOL); k++)
        any = TEXT("%s | %s", any, quoin_simd_mask_piece(e, mask, k));
    return TEXT("BITS(%s)", any);
}

const char *quoin_simd_blend(quoin_simd *e, quoin_ir_type type, uint32_t piece, const char *active,
                             const char *idle) {
    if (e->mask->is_full)
        return active;
    const char *mask =
        quoin_simd_is_wide(type)
            ? TEXT("WIDEN(%s, %u)", quoin_simd_mask_piece(e, e->mask, piece / 2), piece % 2)
            : quoin_simd_mask_piece(e, e->mask, piece);
    return TEXT("pick_%s(%s, %s, %s)", quoin_simd_vector_type(type), mask, active, idle);
}
