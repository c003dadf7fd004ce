/* scattered.c: accesses at any offsets, and atomics. They are checked lane by lane, in vectors. */
#include "compiler/emit/simd/access.h"

/* The low 32 bits of the lanes' offsets. That is the whole offset for a lane that is inside a small
 * root. */
static const char *narrow_offsets(quoin_simd *e, const access *a, uint32_t k) {
    const char *index = has_narrow_index(a) ? quoin_simd_piece(e, a->index, k) : NULL;
    if (!index) {
        const char *low = quoin_simd_piece(e, a->index, 2 * k);
        index = TEXT("(VI)EVEN(%s, %s)", low, quoin_simd_piece(e, a->index, 2 * k + 1));
    }
    return TEXT("(%s * 0x%xu + (u32)%s)", index, (uint32_t)a->scale, a->base);
}

const char *quoin_simd_misaligned_lanes(quoin_simd *e, const access *a, uint32_t k) {
    return TEXT("IS_VI((%s + (u32)(u64)%s) & %uu, NE, (VI){0})", narrow_offsets(e, a, k), a->root,
                a->misaligned);
}

/* A mask of piece k's lanes that may be outside the root. */
static const char *suspect_lanes(quoin_simd *e, const access *a, uint32_t k, const char *bound,
                                 uint32_t skipped) {
    const char *suspects;
    if (has_narrow_index(a)) {
        suspects = TEXT("IS_VI(SPLAT_VI(%s), LE, %s - %uu)", bound,
                        quoin_simd_piece(e, a->index, k), skipped);
    } else {
        const char *low = quoin_simd_piece(e, a->index, 2 * k);
        suspects = TEXT("NARROW(IS_VL(SPLAT_VL(%s), LE, %s), IS_VL(SPLAT_VL(%s), LE, %s))", bound,
                        low, bound, quoin_simd_piece(e, a->index, 2 * k + 1));
    }
    if (a->misaligned)
        suspects = TEXT("(%s | %s)", suspects, quoin_simd_misaligned_lanes(e, a, k));
    return TEXT("(%s & %s)", suspects, quoin_simd_mask_piece(e, e->mask, k));
}

/* The active lanes that pass their checks. The others will read zeros from the bounce buffer. */
static quoin_simd_mask *check_lanes(quoin_simd *e, const access *a) {
    if (!a->is_checked)
        return e->mask;
    const char *bound = TEXT("LIMIT(%s, %u)", a->size, a->bytes);
    uint32_t skipped = 0; /* how many indices from 0 lie before the root, as the base is negative */
    if (!has_narrow_index(a)) {
        bound = quoin_simd_temporary(e, "u64", bound);
    } else if (a->scale == 0 || a->scale > MAX_STRIDE) {
        bound = "0";
    } else {
        if (a->base_is_constant && -a->constant < SMALL_CONSTANT)
            skipped = (uint32_t)((-a->constant + a->scale - 1) / a->scale);
        bound = quoin_simd_temporary(e, "u32",
                                     TEXT("index_count(%s, %s + %" PRIu64 ", %" PRIu64 ")", bound,
                                          a->base, skipped * a->scale, a->scale));
    }
    uint32_t pieces = quoin_simd_piece_count(e, QUOIN_IR_BOOL);
    const char *suspects = suspect_lanes(e, a, 0, bound, skipped);
    for (uint32_t k = 1; k < pieces; k++)
        suspects = TEXT("%s | %s", suspects, suspect_lanes(e, a, k, bound, skipped));
    quoin_simd_mask *passed = quoin_simd_mask_from_bits(e, quoin_simd_mask_bits(e, e->mask));
    for (uint32_t k = 0; k < pieces; k++)
        LINE("M m%u_%u = %s;", passed->id, k, quoin_simd_mask_piece(e, e->mask, k));
    passed->pieces_scope = e->scope;
    OPEN("if (UNLIKELY(BITS(%s))) {", suspects);
    const char *description = quoin_simd_slow_description(e, a);
    LINE("m%u = check_lanes(&%s, %s, bounce, %u, %s, %s, %s, %s, m%u);", passed->id, description,
         quoin_simd_place(e, a->node, "0"),
         a->lanes * e->bundle.width * quoin_ir_type_bits(a->type) / 8, a->root, a->size, a->base,
         quoin_simd_array(e, a->index), passed->id);
    for (uint32_t k = 0; k < pieces; k++)
        LINE("m%u_%u = MASK(m%u, %u);", passed->id, k, passed->id, k * e->lanes);
    CLOSE();
    return passed;
}

static void write_gather(quoin_simd *e, const access *a, quoin_simd_mask *mask) {
    bool is_whole = !is_private(a) || a->element == granule_of(e, a);
    uint32_t step = a->element * (is_private(a) ? e->bundle.width : 1);
    for (uint32_t k = 0; k < quoin_simd_piece_count(e, a->type); k++) {
        const char *offsets = narrow_offsets(e, a, k), *positions = NULL;
        const char *lanes = TEXT("RAMP_VI(%uu, 1u)", k * e->lanes);
        for (uint32_t i = 0; i < a->lanes; i++) {
            if (!i || !is_whole)
                positions =
                    quoin_simd_temporary(e, "VI", quoin_simd_position(e, a, offsets, lanes, i));
            quoin_simd_define_loaded(e, a->node, i, k,
                                     TEXT("GATHER(%s + %u, %s, %s)", a->root,
                                          is_whole ? i * step : 0, positions,
                                          quoin_simd_mask_piece(e, mask, k)));
        }
    }
}

/* The offset of lane l. */
static const char *lane_offset(quoin_simd *e, const access *a) {
    const char *index = quoin_simd_is_uniform(e, a->index)
                            ? quoin_simd_scalar(e, a->index)
                            : TEXT("%s[l]", quoin_simd_array(e, a->index));
    return TEXT("(%s + 0x%" PRIx64 "ull * (u64)%s%s)", a->base, a->scale,
                a->is_signed ? "(i32)" : "", index);
}

static const char *combination(quoin_simd *e, const access *a, const char *old, const char *value,
                               const char *replacement) {
    const char *type = quoin_simd_scalar_type(a->type);
    if (quoin_ir_keeps_extreme_float(a->node))
        return TEXT("extreme_%s(%s, %s, %d)", type, old, value,
                    a->node->immediate == QUOIN_COMBINE_SMAX);
    switch ((quoin_ir_combine)a->node->immediate) {
    case QUOIN_COMBINE_ADD: return TEXT("%s + %s", old, value);
    case QUOIN_COMBINE_SMIN: return TEXT("smin_%s(%s, %s)", type, old, value);
    case QUOIN_COMBINE_SMAX: return TEXT("smax_%s(%s, %s)", type, old, value);
    case QUOIN_COMBINE_UMIN: return TEXT("umin_%s(%s, %s)", type, old, value);
    case QUOIN_COMBINE_UMAX: return TEXT("umax_%s(%s, %s)", type, old, value);
    case QUOIN_COMBINE_AND: return TEXT("%s & %s", old, value);
    case QUOIN_COMBINE_OR: return TEXT("%s | %s", old, value);
    case QUOIN_COMBINE_XOR: return TEXT("%s ^ %s", old, value);
    case QUOIN_COMBINE_EXCHANGE: return value;
    default: return TEXT("%s == %s ? %s : %s", old, value, replacement, old);
    }
}

static const char *lane_operand(quoin_simd *e, const quoin_ir_node *node) {
    return quoin_simd_is_uniform(e, node) ? quoin_simd_scalar(e, node)
                                          : TEXT("%s[l]", quoin_simd_array(e, node));
}

/* One thread runs a whole group, so only global memory needs atomic instructions. If all lanes have
 * the same global address, they update a copy in turn, and one atomic instruction publishes the
 * result. */
static void write_atomic(quoin_simd *e, const access *a, const char *address, const char *lanes) {
    const quoin_ir_node *node = a->node;
    const char *type = quoin_simd_scalar_type(a->type);
    const char *value = lane_operand(e, node->operands[1]);
    const char *replacement = node->operand_count > 2 ? lane_operand(e, node->operands[2]) : "";
    const char *next = combination(e, a, "now", value, replacement);
    const char *report =
        e->nodes[node->id].use_count ? TEXT("((%s *)bounce)[l] = now; ", type) : "";
    bool is_shared = node->access.space == QUOIN_SPACE_GLOBAL;
    bool is_batched = is_shared && quoin_simd_is_uniform(e, a->index);
    bool is_sum = node->immediate == QUOIN_COMBINE_ADD && quoin_ir_is_integer(a->type);
    if (is_batched)
        OPEN("if (%s) { const u32 l = 0;", lanes);
    else
        OPEN("FOR_LANES(%s) {", lanes);
    LINE("%s *at = (%s *)%s, old, now;", type, type, address);
    const char *each = is_batched ? TEXT("FOR_LANES(%s) ", lanes) : "";
    if (!is_shared) {
        LINE("now = *at; %s*at = %s;", report, next);
    } else if (is_sum) {
        LINE("old = 0; %sold += %s;", each, value);
        LINE("now = __atomic_fetch_add(at, old, __ATOMIC_RELAXED);");
        LINE("%s{ %snow = %s; }", each, report, next);
    } else {
        LINE("__atomic_load(at, &old, __ATOMIC_RELAXED);");
        LINE("do { now = old; %s{ %snow = %s; } }", each, report, next);
        LINE("while (__builtin_memcmp(&now, &old, sizeof now) && "
             "!__atomic_compare_exchange(at, &old, &now, 1, __ATOMIC_RELAXED, __ATOMIC_RELAXED));");
    }
    CLOSE();
}

/* The result passes through lane 0 of the bounce buffer. */
static void write_serial_atomic(quoin_simd *e, const access *a) {
    const char *type = quoin_simd_scalar_type(a->type);
    const char *address = quoin_simd_checked_address(e, a, 1, "0");
    LINE("*(%s *)bounce = 0;", type);
    write_atomic(e, a, address, a->is_checked ? TEXT("(%s != 0)", address) : "1");
    quoin_simd_define_scalar(e, a->node, TEXT("*(%s *)bounce", type));
}

static void write_lane_by_lane(quoin_simd *e, const access *a, const char *lanes) {
    const char *offset = lane_offset(e, a), *operands[MAX_LANES];
    uint32_t count = quoin_simd_piece_count(e, a->type);
    for (uint32_t i = 0; a->is_store && i < a->lanes; i++)
        operands[i] = lane_operand(e, a->node->operands[1 + i]);
    OPEN("FOR_LANES(%s) {", lanes);
    for (uint32_t i = 0; i < a->lanes; i++) {
        const char *place = TEXT("*(%s *)%s", quoin_simd_element_type(a),
                                 quoin_simd_element_address(e, a, offset, i));
        if (a->is_store)
            LINE("%s = %s;", place, operands[i]);
        else
            LINE("((%s *)bounce)[%u + l] = %s;", quoin_simd_scalar_type(a->type),
                 i * e->bundle.width, place);
    }
    CLOSE();
    for (uint32_t i = 0; !a->is_store && i < a->lanes; i++)
        for (uint32_t k = 0; k < count; k++)
            quoin_simd_define_loaded(e, a->node, i, k,
                                     TEXT("LOAD4((UV *)bounce + %u)", i * count + k));
}

void quoin_simd_write_scattered(quoin_simd *e, const access *a) {
    if (e->is_serial) {
        write_serial_atomic(e, a);
        return;
    }
    quoin_simd_mask *mask = check_lanes(e, a);
    if (a->node->op == QUOIN_OP_ATOMIC) {
        write_atomic(e, a, quoin_simd_element_address(e, a, lane_offset(e, a), 0),
                     quoin_simd_mask_bits(e, mask));
        if (e->nodes[a->node->id].use_count)
            quoin_simd_define_from_array(e, a->node, "bounce");
    } else if (!a->is_store && a->element == 4 && a->is_small) {
        write_gather(e, a, mask);
    } else {
        write_lane_by_lane(e, a, quoin_simd_mask_bits(e, mask));
    }
}

typedef void shortcut(quoin_simd *e, const quoin_ir_node *node, const char *const *offsets,
                      quoin_simd_mask *mask);

/* The function of gather.c that suits the access, or NULL. */
static shortcut *find_shortcut(const quoin_simd *e, const access *a) {
    int64_t stride = byte_stride(a);
    if (!a->is_small || quoin_ir_is_misaligned(a->node))
        return NULL;
    if (quoin_simd_is_small_butterfly(e, a->node))
        return quoin_simd_write_butterfly;
    if (stride == a->bytes || quoin_simd_is_reversed(e, a) || (a->is_predicted && !a->step))
        return NULL;
    /* A window costs about as much as permuting four registers. */
    if (quoin_simd_suits_window(e, a->node) &&
        !(quoin_simd_is_spaced(e, a, stride) && stride <= 16))
        return quoin_simd_load_through_window;
    if (quoin_simd_has_quads(a->node))
        return quoin_simd_load_quads;
    if (!stride && quoin_simd_is_slope(e, a->node))
        return quoin_simd_load_slope;
    bool has_affine_form = quoin_simd_is_spaced(e, a, stride) || (stride && !a->is_store);
    return !has_affine_form && quoin_simd_suits_lanes(a->node) ? quoin_simd_write_lanes : NULL;
}

bool quoin_simd_take_shortcut(quoin_simd *e, const access *a) {
    shortcut *write = find_shortcut(e, a);
    if (!write)
        return false;
    quoin_simd_mask *mask = check_lanes(e, a);
    const char *offsets[QUOIN_SIMD_MAX_PIECES];
    for (uint32_t k = 0; k < quoin_simd_piece_count(e, QUOIN_IR_I32); k++)
        offsets[k] = quoin_simd_temporary(e, "VI", narrow_offsets(e, a, k));
    write(e, a->node, offsets, mask);
    return true;
}
