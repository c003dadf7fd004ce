/* record.c: stores that together write a record for each lane, such as a struct, or x, y and z.
 *
 * Alone, each would write a few words of every register of memory. So the stores wait for the last
 * one, which interleaves their values and writes whole registers. Nothing that has an effect, could
 * fault, or could read what they write may lie between them.
 */
#include "compiler/emit/simd/access.h"

enum { MAX_FIELDS = 7, MAX_NODES_BETWEEN = 64 };

/* An offset as scale * node + constant. It may be wrong where that wraps, which is tested later. */
typedef struct linear {
    const quoin_ir_node *node;
    uint64_t scale, constant;
} linear;

static linear take_apart(const quoin_ir_node *node) {
    linear form = {.scale = 1};
    for (;; node = node->operands[0]) {
        if (node->op == QUOIN_OP_SEXT || node->op == QUOIN_OP_ZEXT)
            continue;
        if ((node->op != QUOIN_OP_ADD && node->op != QUOIN_OP_MUL) ||
            !quoin_ir_is_const(node->operands[1]))
            break;
        if (node->op == QUOIN_OP_ADD)
            form.constant += form.scale * (uint64_t)quoin_ir_signed(node->operands[1]);
        else
            form.scale *= node->operands[1]->immediate;
    }
    form.node = node;
    return form;
}

static bool is_word_store(const quoin_ir_node *node) {
    return node->op == QUOIN_OP_STORE && node->access.element_size == 4 &&
           node->access.lanes == 1 && !node->access.is_volatile;
}

static bool can_pass(const quoin_ir_node *node) {
    if (node->op == QUOIN_OP_LOAD)
        return node->root->is_invariant && !node->site;
    return node->op == QUOIN_OP_GET || quoin_ir_has(node, QUOIN_IR_PURE);
}

/* Lists the stores to the fields in order, from the first. False if there are not that many. */
static bool find_fields(const quoin_ir_node *first, uint32_t count, const quoin_ir_node **fields) {
    linear start = take_apart(first->operands[0]);
    uint32_t found = 0, budget = MAX_NODES_BETWEEN;
    for (const quoin_ir_node *node = first; node && found < count && budget--; node = node->next) {
        if (can_pass(node))
            continue;
        if (!is_word_store(node) || node->root != first->root)
            return false;
        linear own = take_apart(node->operands[0]);
        if (own.node != start.node || own.scale != start.scale ||
            own.constant != start.constant + UINT64_C(4) * found)
            return false;
        fields[found++] = node;
    }
    return found == count;
}

/* Register r of piece k's records, in memory order. */
static const char *interleave(quoin_simd *e, const access *fields, uint32_t count, uint32_t k,
                              uint32_t r) {
    const char *words = quoin_simd_piece(e, fields[0].node->operands[1], k);
    for (uint32_t i = 1; i < count; i++) {
        uint32_t from[QUOIN_MAX_BUNDLE_WIDTH];
        for (uint32_t l = 0; l < e->lanes; l++) {
            uint32_t word = r * e->lanes + l, lane = word / count;
            from[l] = word % count == i ? e->lanes + lane : i == 1 ? lane : l;
        }
        words = quoin_simd_shuffle(e, QUOIN_IR_I32, words,
                                   quoin_simd_piece(e, fields[i].node->operands[1], k), from);
    }
    return words;
}

static void write_records(quoin_simd *e, const access *fields, uint32_t count) {
    const char *lanes = quoin_simd_mask_bits(e, e->mask), *start = NULL;
    const char *test = TEXT("%s == 0x%xu", lanes, quoin_simd_all_lanes(e));
    for (uint32_t i = 0; i < count; i++) {
        const char *first = quoin_simd_first_offset(e, &fields[i]);
        start = start ? start : first;
        test = TEXT("%s && %s == %s + %u && %s", test, first, start, 4 * i,
                    quoin_simd_bundle_fits(e, &fields[i], first, INT64_C(4) * count));
    }
    OPEN("if (LIKELY(%s)) {", test);
    for (uint32_t k = 0; k < quoin_simd_piece_count(e, QUOIN_IR_I32); k++)
        for (uint32_t r = 0; r < count; r++)
            LINE("STORE4(%s + %s + %u, %s);", fields[0].root, start, (k * count + r) * e->lanes * 4,
                 interleave(e, fields, count, k, r));
    CLOSE();
    OPEN("else {");
    for (uint32_t i = 0; i < count; i++) {
        quoin_simd_store_packed(e, fields[i].node, "bounce");
        quoin_simd_move_slowly(e, &fields[i], lanes);
    }
    CLOSE();
}

/* Describes the stores of the record that begins with this one, and counts them. 0 if none does. */
static uint32_t describe_record(quoin_simd *e, const quoin_ir_node *first, int64_t stride,
                                access *fields) {
    const quoin_ir_node *stores[MAX_FIELDS];
    if (stride % 4 || stride < 8 || stride / 4 > MAX_FIELDS ||
        !find_fields(first, (uint32_t)stride / 4, stores))
        return 0;
    for (uint32_t i = 0; i < stride / 4; i++) {
        fields[i] = quoin_simd_describe_access(e, stores[i]);
        if (byte_stride(&fields[i]) != stride)
            return 0;
    }
    return (uint32_t)stride / 4;
}

bool quoin_simd_store_in_record(quoin_simd *e, const access *a) {
    const quoin_ir_node *first = e->nodes[a->node->id].record_start;
    /* A bundle with an idle lane takes the slow path, so those must be rare. */
    if (!a->is_store || e->mask->follows_data)
        return false;
    access fields[MAX_FIELDS];
    uint32_t count = describe_record(e, first ? first : a->node, byte_stride(a), fields);
    QUOIN_ASSERT(count || !first);
    for (uint32_t i = 0; i < count; i++)
        e->nodes[fields[i].node->id].record_start = fields[0].node;
    if (count && a->node == fields[count - 1].node)
        write_records(e, fields, count);
    return count > 0;
}
