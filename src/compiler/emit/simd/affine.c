/* affine.c: accesses whose lanes are a constant stride apart, or are predicted to be. They are
 * checked at their two ends, and move whole registers where they can. */
#include <string.h>

#include "compiler/emit/simd/access.h"

static void load_strided(quoin_simd *e, const access *a, const char *address, const char *stride) {
    bool is_wide = quoin_simd_is_wide(a->type);
    for (uint32_t i = 0; i < a->lanes; i++)
        for (uint32_t k = 0; k < quoin_simd_piece_count(e, a->type); k++)
            quoin_simd_define_loaded(e, a->node, i, k,
                                     TEXT("STRIDED_%s(u%u, %s + %u + %u * %s, %s)",
                                          is_wide ? "VL" : "VI", 8 * a->element, address,
                                          i * a->element, k * quoin_simd_piece_lanes(e, a->type),
                                          stride, stride));
}

/* Whether lane 0's index and the stride give every lane's index, without a test for wrapping. An
 * index that wraps between two lanes lies 2^31 elements or more from a small base, so the bounds
 * check catches it. */
static bool cannot_wrap(const access *a, int64_t stride) {
    return !has_narrow_index(a) ||
           (a->is_small && a->base_is_constant && stride > 0 &&
            (a->constant < SMALL_CONSTANT || (a->scale > 1 && -a->constant < SMALL_CONSTANT)));
}

/* An access that was proved in bounds may still be out of bounds in its inactive lanes. */
static bool needs_bounds_test(const quoin_simd *e, const access *a) {
    return a->is_checked || !e->mask->is_full;
}

/* The test that every lane, active or not, lies in the root at first + lane * stride. */
static const char *bundle_fits(quoin_simd *e, const access *a, const char *first, int64_t stride) {
    int64_t last_lane = e->bundle.width - 1, span = stride * last_lane;
    int64_t reach = a->step * last_lane;
    const char *test = "1";
    if (needs_bounds_test(e, a))
        test = quoin_simd_fits(e, a, span < 0 ? TEXT("(%s - %" PRId64 ")", first, -span) : first,
                               (uint64_t)(span < 0 ? -span : span) + a->bytes);
    if (a->is_predicted)
        test = TEXT("h%u && %s", a->index->id, test);
    if (cannot_wrap(a, stride))
        return test;
    const char *type = a->is_signed ? "i32" : "u32";
    const char *last = TEXT("(i64)(%s)%s + %" PRId64, type, quoin_simd_scalar(e, a->index), reach);
    return TEXT("%s && %s == (%s)(%s)", test, last, type, last);
}

static void store_strided(quoin_simd *e, const access *a, const char *address, const char *stride,
                          const char *lanes) {
    const char *arrays[MAX_LANES];
    for (uint32_t i = 0; i < a->lanes; i++)
        arrays[i] = quoin_simd_array(e, a->node->operands[1 + i]);
    OPEN("FOR_LANES(%s) {", lanes);
    for (uint32_t i = 0; i < a->lanes; i++)
        LINE("((%s *)(%s + l * %s))[%u] = %s[l];", quoin_simd_element_type(a), address, stride, i,
             arrays[i]);
    CLOSE();
}

/* Stores the active lanes of a dense bundle that fits, where there is a quick way. */
static void store_masked(quoin_simd *e, const access *a, const char *address, const char *test) {
    bool is_local = a->node->access.space == QUOIN_SPACE_LOCAL;
    bool has_instruction = a->lanes == 1 && (is_local || a->element >= 4);
    if (e->mask->is_full || !(has_instruction || e->mask->follows_data))
        return;
    uint32_t piece_bytes = quoin_simd_piece_lanes(e, a->type) * a->element;
    OPEN("else if (LIKELY(%s)) {", test);
    if (!has_instruction)
        store_strided(e, a, address, TEXT("%u", a->bytes), quoin_simd_mask_bits(e, e->mask));
    for (uint32_t k = 0; has_instruction && k < quoin_simd_piece_count(e, a->type); k++) {
        const char *place = TEXT("%s + %u", address, k * piece_bytes);
        const char *value = quoin_simd_piece(e, a->node->operands[1], k);
        if (is_local)
            LINE("STORE%u(%s, %s);", a->element, place,
                 quoin_simd_blend(e, a->type, k, value, TEXT("LOAD%u(%s)", a->element, place)));
        else if (a->element == 8)
            LINE("STORE_SOME8(%s, %s, WIDEN(%s, %u));", place, value,
                 quoin_simd_mask_piece(e, e->mask, k / 2), k % 2);
        else
            LINE("STORE_SOME(%s, %s, %s);", place, value, quoin_simd_mask_piece(e, e->mask, k));
    }
    CLOSE();
}

static const char *fetcher(quoin_simd *e, const access *a) {
    uint32_t bits = quoin_ir_type_bits(a->index->type);
    QUOIN_ASSERT(is_power_of_two(a->bytes) && a->bytes <= sizeof(uint64_t));
    uint32_t *sizes = &e->fetched_sizes[has_narrow_index(a)];
    if (!(*sizes & a->bytes))
        quoin_text_format(&e->helpers, "FETCH(%u, u%u, u%u, i%u)\n", a->bytes, 8 * a->bytes, bits,
                          bits);
    *sizes |= a->bytes;
    return TEXT("fetch%u_by_u%u", a->bytes, bits);
}

void quoin_simd_move_slowly(quoin_simd *e, const access *a, const char *lanes) {
    const char *description = quoin_simd_slow_description(e, a);
    const char *indices = a->is_predicted ? quoin_simd_array(e, a->index) : "0";
    const char *index = a->is_predicted ? "0" : quoin_simd_scalar(e, a->index);
    bool is_common = a->is_predicted && !a->is_store && a->bytes == a->element && !a->misaligned;
    LINE("%s(&%s, %s, bounce, %s, %s, %s, %s, %s, %s);", is_common ? fetcher(e, a) : "move_lanes",
         description, quoin_simd_place(e, a->node, "0"), a->root, a->size, a->base, index, indices,
         lanes);
}

/* Loads one element, which all lanes are predicted to share. */
static void load_repeated(quoin_simd *e, const access *a, const char *address, const char *test,
                          const char *lanes) {
    uint32_t count = quoin_simd_piece_count(e, a->type);
    uint32_t piece_bytes = quoin_simd_piece_lanes(e, a->type) * a->element;
    const char *type = quoin_simd_vector_type(a->type);
    const char *value = quoin_simd_temporary(
        e, quoin_simd_element_type(a),
        TEXT("*(%s *)(LIKELY(%s) ? %s : zeros)", quoin_simd_element_type(a), test, address));
    for (uint32_t k = 0; k < count; k++)
        quoin_simd_define_piece(e, a->node, k, TEXT("SPLAT_%s(%s)", type, value));
    OPEN("if (UNLIKELY(!%s)) {", test);
    quoin_simd_move_slowly(e, a, lanes);
    for (uint32_t k = 0; k < count; k++)
        LINE("v%u_%u = (%s)LOAD%u(bounce + %u);", a->node->id, k, type, a->element,
             k * piece_bytes);
    CLOSE();
}

bool quoin_simd_is_spaced(const quoin_simd *e, const access *a, int64_t stride) {
    if (e->lanes < 8 || a->element > 4 || stride <= a->element || stride % a->element ||
        stride > (int64_t)e->lanes * 2 ||
        (a->lanes > 1 && (stride != a->bytes || is_power_of_two(a->lanes))))
        return false;
    /* AVX2's masked stores are slow on some processors. */
    return !a->is_store ||
           (a->element == 4 && (e->lanes == 16 || a->node->access.space == QUOIN_SPACE_LOCAL));
}

/* Defines the prelude's function for this stride, once, and gives its name. */
static const char *spaced_mover(quoin_simd *e, const access *a, uint32_t stride) {
    uint32_t form = a->is_store ? a->node->access.space == QUOIN_SPACE_LOCAL : a->element;
    const char *instance =
        TEXT("%s_SPACED(%u, %u)\n", a->is_store ? "STORE" : "LOAD", stride, form);
    quoin_simd_include(e, QUOIN_SIMD_PERMUTE);
    if (!strstr(quoin_text_string(&e->helpers), instance))
        quoin_text_add(&e->helpers, instance);
    return TEXT("%s%u_every%u", a->is_store ? "store" : "load", form, stride);
}

static void move_spaced(quoin_simd *e, const access *a, const char *address, uint32_t stride) {
    const char *mover = spaced_mover(e, a, stride);
    for (uint32_t k = 0; k < quoin_simd_piece_count(e, a->type); k++) {
        for (uint32_t i = 0; i < a->lanes; i++) {
            const char *place = TEXT("%s + %u", address, k * e->lanes * stride + i * a->element);
            if (a->is_store) {
                const char *value = quoin_simd_piece(e, a->node->operands[1 + i], k);
                LINE("%s(%s, (VI)%s, %s);", mover, place, value,
                     quoin_simd_mask_piece(e, e->mask, k));
            } else if (a->lanes > 1) {
                quoin_simd_define_loaded(e, a->node, i, k, TEXT("%s(%s)", mover, place));
            } else {
                LINE("v%u_%u = (%s)%s(%s);", a->node->id, k, quoin_simd_vector_type(a->type), mover,
                     place);
            }
        }
    }
}

/* The slow path, as an else branch, for an access of one element. A load's pieces are declared. */
static void move_otherwise(quoin_simd *e, const access *a, const char *lanes) {
    OPEN("else {");
    if (a->is_store)
        quoin_simd_store_packed(e, a->node, "bounce");
    quoin_simd_move_slowly(e, a, lanes);
    for (uint32_t k = 0; !a->is_store && k < quoin_simd_piece_count(e, a->type); k++)
        LINE("v%u_%u = (%s)LOAD%u(bounce + %u);", a->node->id, k, quoin_simd_vector_type(a->type),
             a->element, k * quoin_simd_piece_lanes(e, a->type) * a->element);
    CLOSE();
}

/* The bounce buffer is dense. So is an access of several lanes, which can use it as it is. */
static void write_spaced(quoin_simd *e, const access *a, uint32_t stride) {
    uint32_t count = quoin_simd_piece_count(e, a->type), register_bytes = 4 * e->lanes;
    const char *first = quoin_simd_first_offset(e, a), *lanes = quoin_simd_mask_bits(e, e->mask);
    const char *test = bundle_fits(e, a, first, stride);
    if ((e->lanes - 1) * stride + a->element < register_bytes)
        test = TEXT("%s && %s < LIMIT(%s, %u)", test, first, a->size,
                    (count - 1) * e->lanes * stride + a->bytes - a->element + register_bytes);
    test = quoin_simd_temporary(e, "int", TEXT("LIKELY(%s)", test));
    const char *address =
        quoin_simd_temporary(e, "char *", TEXT("%s ? %s + %s : bounce", test, a->root, first));
    if (a->lanes > 1) {
        if (a->is_store)
            move_spaced(e, a, address, stride);
        OPEN("if (!%s) {", test);
        quoin_simd_move_slowly(e, a, lanes);
        CLOSE();
        if (!a->is_store)
            move_spaced(e, a, address, stride);
        return;
    }
    for (uint32_t k = 0; !a->is_store && k < count; k++)
        quoin_simd_define_piece(e, a->node, k, "{0}");
    OPEN("if (%s) {", test);
    move_spaced(e, a, address, stride);
    CLOSE();
    move_otherwise(e, a, lanes);
}

bool quoin_simd_is_reversed(const quoin_simd *e, const access *a) {
    return a->lanes == 1 && byte_stride(a) == -(int64_t)a->bytes &&
           !(a->is_store && e->mask->follows_data);
}

static const char *reverse(quoin_simd *e, quoin_ir_type type, const char *value) {
    uint32_t from[QUOIN_MAX_BUNDLE_WIDTH], lanes = quoin_simd_piece_lanes(e, type);
    for (uint32_t l = 0; l < lanes; l++)
        from[l] = lanes - 1 - l;
    return quoin_simd_shuffle(e, type, value, value, from);
}

static void write_reversed(quoin_simd *e, const access *a) {
    uint32_t count = quoin_simd_piece_count(e, a->type);
    uint32_t piece_bytes = quoin_simd_piece_lanes(e, a->type) * a->element;
    const char *first = quoin_simd_first_offset(e, a), *lanes = quoin_simd_mask_bits(e, e->mask);
    const char *test = bundle_fits(e, a, first, byte_stride(a));
    for (uint32_t k = 0; !a->is_store && k < count; k++)
        quoin_simd_define_piece(e, a->node, k, "{0}");
    OPEN("if (LIKELY(%s)) {",
         a->is_store ? TEXT("%s && %s == 0x%xu", test, lanes, quoin_simd_all_lanes(e)) : test);
    for (uint32_t k = 0; k < count; k++) {
        const char *place = TEXT("%s + %s - %u", a->root, first, (k + 1) * piece_bytes - a->bytes);
        if (a->is_store)
            LINE("STORE%u(%s, %s);", a->element, place,
                 reverse(e, a->type, quoin_simd_piece(e, a->node->operands[1], k)));
        else
            LINE("v%u_%u = %s;", a->node->id, k,
                 reverse(e, a->type, TEXT("LOAD%u(%s)", a->element, place)));
    }
    CLOSE();
    move_otherwise(e, a, lanes);
}

/* Local arrays are small, so the idle lanes of a load with a long stride often lie outside. A
 * masked gather does not mind that. */
static bool is_often_past_the_end(const quoin_simd *e, const access *a) {
    return a->node->access.space == QUOIN_SPACE_LOCAL && e->mask->condition && !a->is_store &&
           a->bytes == 4 && a->element == 4 && !a->is_predicted && e->lanes >= 8;
}

void quoin_simd_write_affine(quoin_simd *e, const access *a) {
    int64_t stride = byte_stride(a);
    if (quoin_simd_is_spaced(e, a, stride)) {
        write_spaced(e, a, (uint32_t)stride);
        return;
    }
    if (quoin_simd_is_reversed(e, a)) {
        write_reversed(e, a);
        return;
    }
    bool is_dense = stride == a->bytes && is_power_of_two(a->lanes);
    if (!is_dense && stride && is_often_past_the_end(e, a)) {
        quoin_simd_write_scattered(e, a);
        return;
    }
    const char *first = quoin_simd_first_offset(e, a), *lanes = quoin_simd_mask_bits(e, e->mask);
    const char *address = quoin_simd_temporary(e, "char *", TEXT("%s + %s", a->root, first));
    const char *test = bundle_fits(e, a, first, stride);
    if (is_dense)
        quoin_simd_prefetch_dense(e, a, address);
    bool always_fits = !needs_bounds_test(e, a) && !a->is_predicted && cannot_wrap(a, stride);
    if (!always_fits)
        test = quoin_simd_temporary(e, "int", test);
    if (a->is_store && is_dense && a->lanes > 1) {
        const char *is_direct = quoin_simd_temporary(
            e, "int", TEXT("LIKELY(%s && %s == 0x%xu)", test, lanes, quoin_simd_all_lanes(e)));
        LINE("if (!%s) %s = bounce;", is_direct, address);
        quoin_simd_store_packed(e, a->node, address);
        OPEN("if (!%s) {", is_direct);
        quoin_simd_move_slowly(e, a, lanes);
        CLOSE();
        return;
    }
    if (a->is_store && is_dense) {
        OPEN("if (LIKELY(%s && %s == 0x%xu)) {", test, lanes, quoin_simd_all_lanes(e));
        quoin_simd_store_packed(e, a->node, address);
        CLOSE();
        if (always_fits && e->mask->is_full)
            return;
        store_masked(e, a, address, test);
        OPEN("else {");
        quoin_simd_store_packed(e, a->node, "bounce");
        quoin_simd_move_slowly(e, a, lanes);
        CLOSE();
        return;
    }
    if (stride == 0 && a->lanes == 1) {
        load_repeated(e, a, address, test, lanes);
        return;
    }
    const char *step = is_dense ? "" : quoin_simd_temporary(e, "i64", TEXT("%" PRId64, stride));
    if (!always_fits) {
        OPEN("if (UNLIKELY(!%s)) {", test);
        if (!a->is_store)
            quoin_simd_move_slowly(e, a, lanes);
        LINE("%s = bounce;", address);
        if (!is_dense)
            LINE("%s = %u;", step, a->bytes);
        CLOSE();
    }
    if (is_dense) {
        quoin_simd_load_packed(e, a->node, address);
    } else if (!a->is_store) {
        load_strided(e, a, address, step);
    } else {
        store_strided(e, a, address, step, lanes);
        OPEN("if (UNLIKELY(!%s)) {", test);
        quoin_simd_move_slowly(e, a, lanes);
        CLOSE();
    }
}
