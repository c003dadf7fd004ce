/* gather.c: loads and stores whose lanes are not consecutive, in ways that beat a plain gather.
 *
 * A gather instruction takes over a cycle for each lane of each word. These take less:
 * - Quads: a load of 12 bytes or more, such as a float4, reads each lane's bytes whole, and
 *   transposes them.
 * - Windows: where each lane walks along a row of its own, one such load of 64 bytes serves the
 *   next trips of the loop too. A window is a cache of a root that never changes, tagged by its
 *   offsets.
 * - Bytes and shorts are cut from gathered words. Doubles and scattered words go lane by lane,
 *   without branches.
 * - Slopes: an index that is computed from the id, as with a stride that is an argument, often
 *   leaves the lanes within two registers of memory.
 * - Butterflies: indices like i ^ j, as in a sorting network, shuffle the lanes among one or two
 *   registers of memory.
 *
 * Each tests at run time what it relies on, so the choice affects only speed. The caller has done
 * the checks: the offsets of the mask's lanes are inside the root, and the others may be anything.
 * A lane that failed its check loads 0.
 */
#include <string.h>

#include "compiler/emit/emit.h"
#include "compiler/emit/simd/simd.h"

enum {
    QUAD_WORDS = 4,
    WINDOW_REGISTERS = 17,
    MIN_WINDOW_TRIPS = 6,
    MAX_WINDOW_STEP = 16,
    MAX_INDEX_NODES = 32
};

void quoin_simd_include(quoin_simd *e, quoin_simd_helper wanted) {
    static const char *const files[] = {"simd_quads.prelude",     "simd_window.prelude",
                                        "simd_butterfly.prelude", "simd_serial.prelude",
                                        "simd_permute.prelude",   "simd_lanes.prelude",
                                        "simd_record.prelude",    "simd_nearby.prelude"};
    if (e->included_helpers & 1u << wanted)
        return;
    e->included_helpers |= 1u << wanted;
    for (const quoin_embedded_file *file = quoin_prelude_files; file->name; file++)
        if (strcmp(file->name, files[wanted]) == 0)
            quoin_text_append(&e->helpers, file->text, file->size);
}

static const char *root_and_size(quoin_simd *e, const quoin_ir_node *node) {
    return TEXT("root%u, size%u", node->root->index, node->root->index);
}

static const char *or_zero(quoin_simd *e, quoin_simd_mask *mask, uint32_t k, const char *value) {
    return mask->is_full
               ? value
               : TEXT("pick_VI(%s, %s, (VI){0})", quoin_simd_mask_piece(e, mask, k), value);
}

static const char *or_zero_if_checked(quoin_simd *e, const quoin_ir_node *load,
                                      quoin_simd_mask *mask, uint32_t k, const char *value) {
    return load->access.checks ? or_zero(e, mask, k, value) : value;
}

/* For loads that read every lane. Idle ones read from offset 0, which a root might not have. */
static const char *root_or_zeros(quoin_simd *e, const quoin_ir_node *load) {
    return TEXT("size%u < %u ? zeros : root%u", load->root->index,
                load->access.element_size * load->access.lanes, load->root->index);
}

/* ---- Other sizes than a word, and scatters ---- */

bool quoin_simd_suits_lanes(const quoin_ir_node *node) {
    quoin_ir_access access = node->access;
    if (node->op == QUOIN_OP_STORE)
        return access.element_size == 4 && access.lanes == 1;
    if (access.element_size < 4)
        return node->op == QUOIN_OP_LOAD && access.lanes == 1 &&
               access.alignment >= access.element_size;
    return node->op == QUOIN_OP_LOAD && access.element_size == 8 && access.lanes == 1;
}

static void load_pairs(quoin_simd *e, const quoin_ir_node *load, const char *offsets,
                       quoin_simd_mask *mask, uint32_t k) {
    LINE("load_pairs((VI *)bounce, %s, %s);", root_or_zeros(e, load), or_zero(e, mask, k, offsets));
    for (uint32_t i = 0; i < 2; i++) {
        const char *value = TEXT("((VL *)bounce)[%u]", i);
        if (load->access.checks)
            value = TEXT("pick_VL(WIDEN(%s, %u), %s, (VL){0})", quoin_simd_mask_piece(e, mask, k),
                         i, value);
        quoin_simd_define_loaded(e, load, 0, 2 * k + i, value);
    }
}

void quoin_simd_write_lanes(quoin_simd *e, const quoin_ir_node *node, const char *const *offsets,
                            quoin_simd_mask *mask) {
    uint32_t root = node->root->index, bytes = node->access.element_size;
    quoin_simd_include(e, QUOIN_SIMD_LANES);
    for (uint32_t k = 0; k < quoin_simd_piece_count(e, QUOIN_IR_I32); k++) {
        const char *active = quoin_simd_mask_piece(e, mask, k);
        if (node->op == QUOIN_OP_STORE)
            LINE("scatter(root%u, %s, (VI)%s, %s);", root, offsets[k],
                 quoin_simd_piece(e, node->operands[1], k), active);
        else if (bytes == 2 && quoin_ir_tolerates_misalignment(node))
            quoin_simd_define_loaded(
                e, node, 0, k,
                TEXT("gather_loose_shorts(root%u, %s, %s)", root, offsets[k], active));
        else if (bytes < 4)
            quoin_simd_define_loaded(
                e, node, 0, k,
                TEXT("gather_narrow(root%u, %s, %s, %u)", root, offsets[k], active, bytes));
        else
            load_pairs(e, node, offsets[k], mask, k);
    }
}

/* ---- Quads ---- */

bool quoin_simd_has_quads(const quoin_ir_node *node) {
    return node->op == QUOIN_OP_LOAD && node->access.element_size == 4 &&
           (node->access.lanes % QUAD_WORDS == 0 || node->access.lanes == 3);
}

void quoin_simd_load_quads(quoin_simd *e, const quoin_ir_node *load, const char *const *offsets,
                           quoin_simd_mask *mask) {
    uint32_t words = QUOIN_MAX(load->access.lanes, QUAD_WORDS);
    quoin_simd_include(e, QUOIN_SIMD_QUADS);
    for (uint32_t k = 0; k < quoin_simd_piece_count(e, load->type); k++) {
        const char *read = or_zero(e, mask, k, offsets[k]);
        if (load->access.lanes < QUAD_WORDS)
            LINE("load_triples((VI *)bounce + %u, %s, size%u, %s);", k * words,
                 root_or_zeros(e, load), load->root->index, read);
        else
            LINE("load_quads((VI *)bounce + %u, %s, %s, %u);", k * words, root_or_zeros(e, load),
                 read, words / QUAD_WORDS);
    }
    for (uint32_t k = 0; k < quoin_simd_piece_count(e, load->type); k++) {
        for (uint32_t i = 0; i < load->access.lanes; i++) {
            const char *value = TEXT("((VI *)bounce)[%u]", k * words + i);
            quoin_simd_define_loaded(e, load, i, k, or_zero_if_checked(e, load, mask, k, value));
        }
    }
}

/* ---- Windows ---- */

bool quoin_simd_suits_window(const quoin_simd *e, const quoin_ir_node *node) {
    int32_t step = quoin_simd_trip_step(e, node->operands[0]),
            bytes = node->access.element_size * node->access.lanes;
    if (node->op != QUOIN_OP_LOAD || !node->root->is_invariant ||
        (node->access.lanes > 1 ? node->access.element_size != 4 || bytes & (bytes - 1)
                                : bytes > 4) ||
        step <= 0 || step > MAX_WINDOW_STEP || step % bytes)
        return false;
    const quoin_ir_node *loop = quoin_simd_innermost_loop(e);
    /* If only some lanes took a step, every trip would miss. */
    return loop && !e->nodes[loop->id].steps_apart &&
           (!(loop->loop_flags & QUOIN_IR_LOOP_SHORT) || loop->loop_trips >= MIN_WINDOW_TRIPS);
}

static const quoin_ir_node *without_small_addend(const quoin_ir_node *node) {
    while (node->op == QUOIN_OP_ADD && quoin_ir_is_const(node->operands[1]) &&
           quoin_ir_signed(node->operands[1]) > -MAX_WINDOW_STEP &&
           quoin_ir_signed(node->operands[1]) < MAX_WINDOW_STEP)
        node = node->operands[0];
    return node;
}

/* Whether the two differ only in small constants that they add, as in a loop unrolled by hand. */
static bool are_neighbours(const quoin_ir_node *a, const quoin_ir_node *b, uint32_t depth) {
    a = without_small_addend(a);
    b = without_small_addend(b);
    if (a == b || (quoin_ir_is_const(a) && quoin_ir_is_const(b)))
        return a->immediate == b->immediate;
    if (!depth || a->op != b->op ||
        !quoin_ir_is(a, QUOIN_CLASS_ARITHMETIC | QUOIN_CLASS_CONVERSION))
        return false;
    for (uint32_t i = 0; i < a->operand_count; i++)
        if (!are_neighbours(a->operands[i], b->operands[i], depth - 1))
            return false;
    return true;
}

bool quoin_simd_are_neighbours(const quoin_ir_node *a, const quoin_ir_node *b) {
    enum { DEPTH = 6 };
    return a->root == b->root && are_neighbours(a->operands[0], b->operands[0], DEPTH);
}

/* Gives the number in the names of the load's window. */
static uint32_t find_window(quoin_simd *e, const quoin_ir_node *load) {
    const quoin_ir_node *loop = quoin_simd_innermost_loop(e);
    for (size_t i = 0; i < QUOIN_COUNT(e->windows); i++) {
        const quoin_simd_window *known = &e->windows[i];
        if (known->loop == loop && quoin_simd_are_neighbours(known->load, load))
            return known->id;
    }
    uint32_t id = e->next_id++, count = quoin_simd_piece_count(e, load->type);
    e->windows[e->window_count++ % QUOIN_COUNT(e->windows)] = (quoin_simd_window){loop, load, id};
    quoin_simd_include(e, QUOIN_SIMD_QUADS);
    quoin_simd_include(e, QUOIN_SIMD_WINDOW);
    quoin_text_format(&e->head, "  LANE_WINDOW window%u[%u];\n  u64 opened%u = NO_WINDOW;\n", id,
                      count, id);
    e->stack_bytes += (uint64_t)count * WINDOW_REGISTERS * e->lanes * 4;
    return id;
}

/* `at` counts the bytes from the window's start, which must be the same in all lanes. */
void quoin_simd_load_through_window(quoin_simd *e, const quoin_ir_node *load,
                                    const char *const *offsets, quoin_simd_mask *mask) {
    uint32_t count = quoin_simd_piece_count(e, load->type),
             bytes = load->access.element_size * load->access.lanes;
    uint32_t id = find_window(e, load);
    const char *at = quoin_simd_temporary(e, "u64", TEXT("%s[0] - opened%u", offsets[0], id));
    const char *moved = "0";
    for (uint32_t k = 0; k < count; k++)
        moved = TEXT("%s | (%s - (u32)%s ^ window%u[%u].start)", moved, offsets[k], at, id, k);
    OPEN("if (UNLIKELY(%s & ~(u64)(WINDOW_BYTES - %u) || BITS(IS_VI(%s, NE, (VI){0})))) {", at,
         bytes, moved);
    for (uint32_t k = 0; k < count; k++)
        LINE("fill_window(window%u + %u, %s, %s);", id, k, root_and_size(e, load), offsets[k]);
    LINE("opened%u = %s[0], %s = 0;", id, offsets[0], at);
    CLOSE();
    for (uint32_t k = 0; k < count; k++) {
        for (uint32_t i = 0; i < load->access.lanes; i++) {
            const char *value = TEXT("window%u[%u].words[%s / 4 + %u]", id, k, at, i);
            if (bytes < 4)
                value = TEXT("(%s >> (u32)%s %% 4 * 8 & %uu)", value, at, (1u << 8 * bytes) - 1);
            quoin_simd_define_loaded(e, load, i, k, or_zero_if_checked(e, load, mask, k, value));
        }
    }
}

/* ---- Slopes ---- */

/* Whether neighbouring lanes are likely to have values that are close. */
static bool changes_slowly(const quoin_simd *e, const quoin_ir_node *node, uint32_t *budget) {
    quoin_shape_kind kind = quoin_simd_kind(e, node);
    if (kind == QUOIN_SHAPE_UNIFORM || node->type == QUOIN_IR_BOOL)
        return true;
    if (kind == QUOIN_SHAPE_AFFINE)
        return e->shapes[node->id].stride >= -8 && e->shapes[node->id].stride <= 8;
    if (!*budget)
        return false;
    --*budget;
    if (node->op == QUOIN_OP_GET) {
        const quoin_ir_node *initial = node->target->operands[0];
        return !quoin_simd_is_uniform(e, initial) && changes_slowly(e, initial, budget);
    }
    if (node->op == QUOIN_OP_LOAD)
        return quoin_simd_is_predicted_offset(e, node->operands[0]) &&
               !e->nodes[node->operands[0]->id].predicted_stride &&
               quoin_simd_kind(e, node->operands[0]) == QUOIN_SHAPE_VARYING;
    if (!quoin_ir_is(node, QUOIN_CLASSES_ALU) || node->op == QUOIN_OP_XOR)
        return false;
    for (uint32_t i = 0; i < node->operand_count; i++)
        if (!changes_slowly(e, node->operands[i], budget))
            return false;
    return true;
}

bool quoin_simd_is_slope(const quoin_simd *e, const quoin_ir_node *node) {
    uint32_t budget = 2 * MAX_INDEX_NODES;
    return e->lanes >= 8 && node->op == QUOIN_OP_LOAD && node->access.lanes == 1 &&
           node->access.element_size == 4 && changes_slowly(e, node->operands[0], &budget);
}

void quoin_simd_load_slope(quoin_simd *e, const quoin_ir_node *load, const char *const *offsets,
                           quoin_simd_mask *mask) {
    quoin_simd_include(e, QUOIN_SIMD_PERMUTE);
    quoin_simd_include(e, QUOIN_SIMD_NEARBY);
    for (uint32_t k = 0; k < quoin_simd_piece_count(e, QUOIN_IR_I32); k++)
        quoin_simd_define_loaded(e, load, 0, k,
                                 TEXT("gather_slope(%s, %s, %s)", root_and_size(e, load),
                                      offsets[k], quoin_simd_mask_piece(e, mask, k)));
}

/* ---- Butterflies ---- */

typedef struct index_survey {
    uint32_t budget, id_uses;
    bool flips_bits, takes_bits;
} index_survey;

/* Whether the divisor is probably a power of two. One in a variable is halved or doubled. */
static bool looks_like_power_of_two(const quoin_ir_node *node) {
    if (quoin_ir_is_const(node))
        return !(node->immediate & (node->immediate - 1));
    if (node->op == QUOIN_OP_SELECT) /* the guard against dividing by 0 */
        return looks_like_power_of_two(node->operands[2]);
    if (quoin_ir_is(node, QUOIN_CLASS_CONVERSION) || node->op == QUOIN_OP_UMAX)
        return looks_like_power_of_two(node->operands[0]);
    return node->op == QUOIN_OP_SHL || node->op == QUOIN_OP_LSHR || node->op == QUOIN_OP_ASHR ||
           node->op == QUOIN_OP_GET;
}

/* Returns whether the value follows from the ids and uniform values alone. */
static bool survey_index(const quoin_simd *e, const quoin_ir_node *node, index_survey *s) {
    if (quoin_simd_kind(e, node) != QUOIN_SHAPE_VARYING) {
        s->id_uses += quoin_simd_kind(e, node) == QUOIN_SHAPE_AFFINE;
        return true;
    }
    if (!s->budget ||
        !quoin_ir_is(node, QUOIN_CLASSES_ALU | QUOIN_CLASS_SELECT | QUOIN_CLASS_CONVERSION))
        return false;
    s->budget--;
    s->flips_bits |= node->op == QUOIN_OP_XOR;
    s->takes_bits |= node->op == QUOIN_OP_AND || (quoin_ir_is(node, QUOIN_CLASS_DIVISION) &&
                                                  looks_like_power_of_two(node->operands[1]));
    for (uint32_t i = 0; i < node->operand_count; i++)
        if (!survey_index(e, node->operands[i], s))
            return false;
    return true;
}

bool quoin_simd_is_butterfly(const quoin_simd *e, const quoin_ir_node *node) {
    index_survey s = {.budget = MAX_INDEX_NODES};
    return e->lanes >= 8 && node->op != QUOIN_OP_ATOMIC && node->access.element_size == 4 &&
           node->access.lanes == 1 && node->root->kind != QUOIN_ROOT_PRIVATE &&
           survey_index(e, node->operands[0], &s) &&
           (s.flips_bits || (s.takes_bits && s.id_uses > 1));
}

void quoin_simd_write_butterfly(quoin_simd *e, const quoin_ir_node *node,
                                const char *const *offsets, quoin_simd_mask *mask) {
    quoin_simd_include(e, QUOIN_SIMD_LANES);
    quoin_simd_include(e, QUOIN_SIMD_PERMUTE);
    quoin_simd_include(e, node->op == QUOIN_OP_LOAD ? QUOIN_SIMD_NEARBY : QUOIN_SIMD_BUTTERFLY);
    for (uint32_t k = 0; k < quoin_simd_piece_count(e, QUOIN_IR_I32); k++) {
        const char *active = quoin_simd_mask_piece(e, mask, k), *root = root_and_size(e, node);
        if (node->op == QUOIN_OP_LOAD) {
            quoin_simd_define_loaded(e, node, 0, k,
                                     TEXT("gather_block(%s, %s, %s)", root, offsets[k], active));
            continue;
        }
        const char *value = quoin_simd_piece(e, node->operands[1], k);
        LINE("store_%s_butterfly(%s, %s, (VI)%s, %s);",
             node->access.space == QUOIN_SPACE_LOCAL ? "local" : "global", root, offsets[k], value,
             active);
    }
}
