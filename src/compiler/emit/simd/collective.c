/* collective.c: sub-group operations and tiles. A kernel that has them runs in bundles of 32. */
#include "compiler/emit/simd/simd.h"

static const char *identity_piece(quoin_simd *e, const quoin_ir_node *node) {
    bool is_wide = quoin_simd_is_wide(node->type);
    uint64_t sign = UINT64_C(1) << (quoin_ir_type_bits(node->type) - 1), bits;
    /* the identities are -0 for a sum, and NaN for min and max */
    if (quoin_ir_is_float(node->type))
        bits = node->immediate == QUOIN_COMBINE_ADD ? sign : sign - 1;
    else if (node->immediate == QUOIN_COMBINE_SMIN)
        bits = sign - 1;
    else if (node->immediate == QUOIN_COMBINE_SMAX)
        bits = sign;
    else
        bits = node->immediate == QUOIN_COMBINE_UMIN ? sign | (sign - 1) : 0;
    const char *type = quoin_simd_vector_type(node->type);
    return quoin_simd_temporary(
        e, type, TEXT("(%s)SPLAT_%s(0x%" PRIx64 "u)", type, is_wide ? "VL" : "VI", bits));
}

static const char *combine(quoin_simd *e, const quoin_ir_node *node, const char *a, const char *b) {
    const char *type = quoin_simd_vector_type(node->type), *name;
    bool is_float = quoin_ir_is_float(node->type);
    switch (node->immediate) {
    case QUOIN_COMBINE_SMIN: name = is_float ? "fmin" : "smin"; break;
    case QUOIN_COMBINE_SMAX: name = is_float ? "fmax" : "smax"; break;
    case QUOIN_COMBINE_UMIN: name = "umin"; break;
    case QUOIN_COMBINE_UMAX: name = "umax"; break;
    default: return quoin_simd_temporary(e, type, TEXT("%s + %s", a, b));
    }
    return quoin_simd_temporary(e, type, TEXT("%s_%s(%s, %s)", name, type, a, b));
}

static const char *active_piece(quoin_simd *e, const quoin_ir_node *node, uint32_t k,
                                const char *identity) {
    return quoin_simd_temporary(
        e, quoin_simd_vector_type(node->type),
        quoin_simd_blend(e, node->type, k, quoin_simd_piece(e, node->operands[0], k), identity));
}

static const char *exchange(quoin_simd *e, quoin_ir_type type, const char *piece, uint32_t bits) {
    uint32_t from[QUOIN_MAX_BUNDLE_WIDTH];
    for (uint32_t l = 0; l < quoin_simd_piece_lanes(e, type); l++)
        from[l] = l ^ bits;
    return quoin_simd_shuffle(e, type, piece, piece, from);
}

/* Combines the two halves at each step. The order of additions, and so the rounding, is then the
 * same for every register width. */
static void write_reduce(quoin_simd *e, const quoin_ir_node *node) {
    const char *identity = identity_piece(e, node), *pieces[QUOIN_SIMD_MAX_PIECES] = {0};
    uint32_t count = quoin_simd_piece_count(e, node->type);
    for (uint32_t k = 0; k < count; k++)
        pieces[k] = active_piece(e, node, k, identity);
    for (count /= 2; count; count /= 2)
        for (uint32_t k = 0; k < count; k++)
            pieces[k] = combine(e, node, pieces[k], pieces[k + count]);
    for (uint32_t step = quoin_simd_piece_lanes(e, node->type) / 2; step; step /= 2)
        pieces[0] = combine(e, node, pieces[0], exchange(e, node->type, pieces[0], step));
    quoin_simd_define_scalar(e, node, TEXT("%s[0]", pieces[0]));
}

static void write_scan(quoin_simd *e, const quoin_ir_node *node) {
    const char *identity = identity_piece(e, node), *previous = NULL;
    uint32_t lanes = quoin_simd_piece_lanes(e, node->type), from[QUOIN_MAX_BUNDLE_WIDTH];
    for (uint32_t k = 0; k < quoin_simd_piece_count(e, node->type); k++) {
        const char *piece = active_piece(e, node, k, identity);
        for (uint32_t step = 1; step < lanes; step *= 2) {
            for (uint32_t l = 0; l < lanes; l++)
                from[l] = l < step ? lanes + l : l - step;
            piece =
                combine(e, node, quoin_simd_shuffle(e, node->type, piece, identity, from), piece);
        }
        if (previous) {
            for (uint32_t l = 0; l < lanes; l++)
                from[l] = lanes - 1;
            piece = combine(e, node, quoin_simd_shuffle(e, node->type, previous, previous, from),
                            piece);
        }
        quoin_simd_define_piece(e, node, k, piece);
        previous = piece;
    }
}

static void write_shuffle(quoin_simd *e, const quoin_ir_node *node) {
    const quoin_ir_node *value = node->operands[0], *lane = node->operands[1];
    uint32_t last = e->bundle.width - 1, lanes = quoin_simd_piece_lanes(e, node->type);
    bool is_xor = node->op == QUOIN_OP_SHUFFLE_XOR;
    if (is_xor && quoin_ir_is_const(lane)) {
        uint32_t bits = (uint32_t)lane->immediate & last;
        for (uint32_t k = 0; k < quoin_simd_piece_count(e, node->type); k++)
            quoin_simd_define_piece(e, node, k,
                                    exchange(e, node->type,
                                             quoin_simd_piece(e, value, k ^ bits / lanes),
                                             bits % lanes));
        return;
    }
    const char *values = quoin_simd_array(e, value);
    if (quoin_simd_is_uniform(e, node)) {
        quoin_simd_define_scalar(e, node,
                                 TEXT("%s[%s & %u]", values, quoin_simd_scalar(e, lane), last));
        return;
    }
    const char *sources = quoin_simd_array(e, lane);
    LINE("for (u32 l = 0; l <= %u; l++) ((%s *)bounce)[l] = %s[(%s[l]%s) & %u];", last,
         quoin_simd_scalar_type(node->type), values, sources, is_xor ? " ^ l" : "", last);
    quoin_simd_define_from_array(e, node, "bounce");
}

static void declare_tile(quoin_simd *e, const quoin_ir_node *node) {
    LINE("TILE s%u;", node->id);
    e->nodes[node->id].scalar_scope = e->scope;
    e->stack_bytes += QUOIN_SIMD_TILE_BYTES;
}

static void write_tile_access(quoin_simd *e, const quoin_ir_node *node) {
    bool is_store = node->op == QUOIN_OP_TILE_STORE;
    bool is_transposed = (node->immediate & QUOIN_IR_TILE_TRANSPOSED) != 0;
    uint32_t element = is_store || node->type == QUOIN_IR_TILE_C ? 4 : 2, root = node->root->index;
    if (node->root->kind == QUOIN_ROOT_PRIVATE)
        quoin_raise(e->context, node->location, "a tile cannot be in private memory");
    const char *offset = quoin_simd_first(e, node->operands[0]);
    const char *stride = quoin_simd_first(e, node->operands[1]);
    const char *tile = is_store ? quoin_simd_scalar(e, node->operands[2]) : TEXT("s%u", node->id);
    if (!is_store)
        declare_tile(e, node);
    if (node->access.checks)
        OPEN("if (tile_fits(%s, %u, (u64)root%u, size%u, %s, %s, %u, %u, %d)) {",
             quoin_simd_first_place(e, node), node->site, root, root, offset, stride, element,
             node->access.checks & QUOIN_IR_CHECK_ALIGNMENT ? node->access.alignment - 1u : 0,
             e->program->is_contained);
    else
        OPEN("{");
    if (is_store) {
        if (is_transposed)
            LINE("TILE turned; tile_transpose(&turned, &%s);", tile);
        LINE("tile_store(&%s, root%u + %s, %s);", is_transposed ? "turned" : tile, root, offset,
             stride);
    } else {
        LINE("tile_load(&%s, root%u + %s, %s, %u, %d);", tile, root, offset, stride, element,
             (node->immediate & QUOIN_IR_TILE_BFLOAT) != 0);
        if (is_transposed)
            LINE("tile_transpose(&%s, &%s);", tile, tile);
    }
    CLOSE();
    if (node->access.checks && !is_store)
        LINE("else tile_fill(&%s, 0);", tile);
}

void quoin_simd_write_collective(quoin_simd *e, const quoin_ir_node *node) {
    QUOIN_ASSERT(e->bundle.width == QUOIN_MAX_BUNDLE_WIDTH); /* a bundle is a sub-group */
    const char *x[3];
    switch (node->op) {
    case QUOIN_OP_BALLOT:
        x[0] = quoin_simd_bits(e, node->operands[0]);
        quoin_simd_define_scalar(e, node, TEXT("%s & %s", x[0], quoin_simd_mask_bits(e, e->mask)));
        break;
    case QUOIN_OP_SHUFFLE:
    case QUOIN_OP_SHUFFLE_XOR: write_shuffle(e, node); break;
    case QUOIN_OP_REDUCE: write_reduce(e, node); break;
    case QUOIN_OP_SCAN: write_scan(e, node); break;
    case QUOIN_OP_TILE_FILL:
        declare_tile(e, node);
        LINE("tile_fill(&s%u, %s);", node->id, quoin_simd_first(e, node->operands[0]));
        break;
    case QUOIN_OP_TILE_MAD:
        for (uint32_t i = 0; i < 3; i++)
            x[i] = quoin_simd_scalar(e, node->operands[i]);
        declare_tile(e, node);
        LINE("tile_mad(&s%u, &%s, &%s, &%s);", node->id, x[0], x[1], x[2]);
        break;
    default:
        QUOIN_ASSERT(node->op == QUOIN_OP_TILE_LOAD || node->op == QUOIN_OP_TILE_STORE);
        write_tile_access(e, node);
        break;
    }
}
