/* record.c: accesses to the fields of a record that each lane has, such as a struct or a pixel.
 *
 * Alone, each would move a few bytes of every register of memory. So the first one reads the
 * bundle's records whole, and transposes them into columns: one value for each word of the record.
 * Loads and stores then use the columns, and the last store transposes them back. If a lane is idle
 * or a field was not stored, the records pass through the stack, and only stored bytes are copied.
 *
 * The accesses are in one stretch of straight code, in which nothing else may touch those bytes. If
 * the bundle's records do not all lie in the root, each access takes its own slow path instead.
 */
#include <string.h>

#include "compiler/emit/simd/access.h"

enum {
    MAX_WORDS = 32,
    MAX_MEMBERS = 96,
    MAX_NODES_BETWEEN = 64,
    MAX_CONSTANT = 1 << 16,
    MAX_WORDS_PER_ELEMENT = 4 /* a sparser record is not worth transposing */
};

/* ---- Finding records ---- */

/* An offset as scale * extend(index + addend) + base_scale * base + constant. */
typedef struct linear {
    const quoin_ir_node *index, *base;
    int64_t scale, base_scale, addend, constant;
} linear;

struct quoin_simd_record {
    linear form;                   /* of the first member */
    int64_t start, end;            /* the least position of a member, and the end of the greatest */
    int64_t least_addend;          /* among the members */
    uint32_t stride, words;        /* of a record: in bytes, and rounded up */
    uint32_t element_count;        /* that the members access */
    bool is_stored[4 * MAX_WORDS]; /* each byte */
    bool has_load;
    const quoin_ir_node *last_store;
    uint32_t id; /* in the names of the output */
};
typedef struct quoin_simd_record record;

static bool is_small_constant(const quoin_ir_node *node) {
    return quoin_ir_is_const(node) && quoin_ir_signed(node) > -MAX_CONSTANT &&
           quoin_ir_signed(node) < MAX_CONSTANT;
}

static linear take_apart(const quoin_simd *e, const quoin_ir_node *node) {
    linear form = {.scale = 1};
    while (form.scale < MAX_CONSTANT && (node->op == QUOIN_OP_ADD || node->op == QUOIN_OP_MUL)) {
        bool is_swapped = quoin_simd_is_uniform(e, node->operands[0]);
        const quoin_ir_node *term = node->operands[!is_swapped];
        if (node->op == QUOIN_OP_MUL) {
            if (!is_small_constant(term) || quoin_ir_signed(term) < 1)
                break;
            form.scale *= quoin_ir_signed(term);
        } else if (is_small_constant(term)) {
            form.constant += form.scale * quoin_ir_signed(term);
        } else if (!form.base && quoin_simd_is_uniform(e, term)) {
            form.base = term;
            form.base_scale = form.scale;
        } else {
            break;
        }
        node = node->operands[is_swapped];
    }
    if (quoin_ir_is_extension(node)) {
        node = node->operands[0];
        if (node->op == QUOIN_OP_ADD && is_small_constant(node->operands[1])) {
            form.addend = quoin_ir_signed(node->operands[1]);
            node = node->operands[0];
        }
    }
    form.index = node;
    return form;
}

/* The constant part of an offset, in bytes. */
static int64_t position_of(linear form) {
    return form.scale * form.addend + form.constant;
}

/* Whether a part of the access's offset can be had in its phase, though nothing there names it. */
static bool is_at_hand(const quoin_simd *e, const quoin_ir_node *part, const quoin_ir_node *node) {
    if (!part || quoin_ir_is_const(part))
        return true;
    const quoin_simd_node *own = &e->nodes[part->id];
    if (own->phase == e->nodes[node->id].phase || own->is_saved)
        return true;
    for (uint32_t i = 0; i < part->operand_count; i++)
        if (!(own->is_predicted || own->recompute_cost) || !is_at_hand(e, part->operands[i], node))
            return false;
    return own->is_predicted || own->recompute_cost;
}

/* Bytes from lane to lane, or 0 if that does not suit a record. */
static uint32_t stride_of(const quoin_simd *e, linear form) {
    const quoin_simd_node *own = &e->nodes[form.index->id];
    int64_t step = own->is_predicted ? own->predicted_stride : e->shapes[form.index->id].stride;
    if (step < 1 || step > MAX_CONSTANT)
        return 0;
    int64_t stride = step * form.scale;
    return stride <= 4 || (stride % 4 == 0 && stride / 4 <= MAX_WORDS) ? (uint32_t)stride : 0;
}

static bool can_be_member(const quoin_simd *e, const quoin_ir_node *node) {
    return (node->op == QUOIN_OP_LOAD || node->op == QUOIN_OP_STORE) &&
           (node->access.element_size <= 4 || node->access.lanes == 1) &&
           !node->access.is_volatile && !(node->access.checks & QUOIN_IR_CHECK_ALIGNMENT) &&
           !quoin_ir_is_misaligned(node) && !e->nodes[node->id].record &&
           !quoin_ir_is_const(node->operands[0]) &&
           quoin_simd_is_predicted_offset(e, node->operands[0]);
}

static bool add_member(const quoin_simd *e, record *r, const quoin_ir_node *node) {
    linear own = take_apart(e, node->operands[0]);
    if (own.index != r->form.index || own.scale != r->form.scale || own.base != r->form.base ||
        own.base_scale != r->form.base_scale)
        return false;
    int64_t at = position_of(own), bytes = (int64_t)node->access.element_size * node->access.lanes;
    int64_t start = QUOIN_MIN(r->start, at), end = QUOIN_MAX(r->end, at + bytes);
    if (end - start > r->stride)
        return false;
    r->start = start;
    r->end = end;
    r->least_addend = QUOIN_MIN(r->least_addend, own.addend);
    r->element_count += node->access.lanes;
    if (node->op == QUOIN_OP_STORE)
        r->last_store = node;
    else
        r->has_load = true;
    return true;
}

/* Whether the record's bytes can stay in the columns while the node runs. */
static bool can_pass(const record *r, const quoin_ir_node *first, const quoin_ir_node *node) {
    if (node->op == QUOIN_OP_LOAD || node->op == QUOIN_OP_STORE)
        return !node->access.is_volatile &&
               (first->root->is_invariant || node->root->is_invariant ||
                node->root->kind == QUOIN_ROOT_PRIVATE ||
                node->root->kind == QUOIN_ROOT_ARGUMENTS ||
                (node->op == QUOIN_OP_LOAD && !r->last_store));
    if (node->op == QUOIN_OP_CALL)
        return node->callee->is_pure;
    return quoin_ir_is(node, QUOIN_CLASS_VARIABLE) ||
           (quoin_ir_has(node, QUOIN_IR_PURE) && !quoin_ir_has(node, QUOIN_IR_CONVERGENT));
}

/* In bytes from the record's start. */
static uint32_t field_of(const quoin_simd *e, const record *r, const quoin_ir_node *member) {
    return (uint32_t)(position_of(take_apart(e, member->operands[0])) - r->start);
}

/* Finds the record that begins with this access, and marks its members. NULL if there is none. */
static record *find_record(quoin_simd *e, const access *a) {
    const quoin_ir_node *first = a->node, *members[MAX_MEMBERS];
    if (!can_be_member(e, first))
        return NULL;
    record r = {.form = take_apart(e, first->operands[0])};
    r.stride = stride_of(e, r.form);
    r.words = (r.stride + 3) / 4;
    r.start = r.end = position_of(r.form);
    r.least_addend = r.form.addend;
    if (r.stride < a->bytes || (r.stride == a->bytes && is_power_of_two(a->lanes)) ||
        !is_at_hand(e, r.form.index, first) || !is_at_hand(e, r.form.base, first))
        return NULL;
    uint32_t count = 0, budget = MAX_NODES_BETWEEN;
    for (const quoin_ir_node *node = first; node && count < MAX_MEMBERS && budget--;
         node = node->next) {
        if (can_be_member(e, node) && node->root == first->root && add_member(e, &r, node)) {
            members[count++] = node;
            budget = MAX_NODES_BETWEEN;
        } else if (!can_pass(&r, first, node)) {
            break;
        }
    }
    if (r.element_count < 2 || r.element_count * MAX_WORDS_PER_ELEMENT < r.words)
        return NULL;
    for (uint32_t i = 0; i < count; i++) {
        quoin_ir_access moved = members[i]->access;
        uint32_t field = field_of(e, &r, members[i]);
        if (field % QUOIN_MIN(moved.element_size, 4))
            return NULL;
        if (members[i]->op == QUOIN_OP_STORE)
            memset(r.is_stored + field, true, (size_t)moved.element_size * moved.lanes);
    }
    record *found = QUOIN_NEW(&e->context->arena, record);
    *found = r;
    found->id = e->next_id++;
    for (uint32_t i = 0; i < count; i++)
        e->nodes[members[i]->id].record = found;
    return found;
}

/* ---- Transposing ---- */

/* AVX2 shuffles cheaply only within each half of a register, so there the halves go separately. */
static uint32_t block_lanes(const quoin_simd *e, const record *r) {
    return e->lanes == 8 && r->words > 1 ? 4 : e->lanes;
}

/* Treats the registers as one deck of words. Zipping riffles its two halves together, and unzipping
 * undoes that. Either way, each new register comes from two old ones. */
static void riffle(quoin_simd *e, const record *r, const char **registers, bool zips) {
    uint32_t block = block_lanes(e, r), half = r->words * block / 2;
    const char *next[MAX_WORDS];
    for (uint32_t i = 0; i < r->words; i++) {
        uint32_t from[QUOIN_MAX_BUNDLE_WIDTH], sources[2] = {0, 0};
        for (uint32_t l = 0; l < e->lanes; l++) {
            uint32_t to = i * block + l % block;
            uint32_t word = zips ? to / 2 + to % 2 * half : to % half * 2 + to / half;
            uint32_t side = zips ? to % 2 : l % block >= block / 2;
            sources[side] = word / block;
            from[l] = side * e->lanes + l / block * block + word % block;
        }
        next[i] =
            quoin_simd_shuffle(e, QUOIN_IR_I32, registers[sources[0]], registers[sources[1]], from);
    }
    for (uint32_t i = 0; i < r->words; i++)
        registers[i] = next[i];
}

/* Zipping doubles each word's position, modulo that of the last. So zipping once for each bit of
 * the lane's number turns records into columns, as does unzipping for each bit of the word's. */
static void transpose(quoin_simd *e, const record *r, const char **registers, bool to_memory) {
    bool by_words = is_power_of_two(r->words) && r->words < block_lanes(e, r);
    for (uint32_t n = by_words ? r->words : block_lanes(e, r); n > 1; n /= 2)
        riffle(e, r, registers, by_words == to_memory);
}

/* The arguments that name register i of piece k's records, for the prelude's LOAD or STORE. */
static const char *register_place(quoin_simd *e, const record *r, const char *address, uint32_t k,
                                  uint32_t i) {
    uint32_t block = block_lanes(e, r), at = k * e->lanes * r->stride + i * block * 4;
    return block < e->lanes ? TEXT("_HALVES(%s + %u, %u", address, at, block * r->stride)
                            : TEXT("%u(%s + %u", QUOIN_MIN(r->stride, 4), address, at);
}

/* ---- Writing ---- */

static const char *column(quoin_simd *e, const record *r, uint32_t word, uint32_t k) {
    return TEXT("column%u_%u_%u", r->id, word, k);
}

/* Declares start<id>, the offset of lane 0's record, and fits<id>. */
static void locate(quoin_simd *e, const record *r, const access *a) {
    const quoin_ir_node *index = r->form.index;
    const char *lowest = quoin_simd_scalar(e, index), *test = "";
    if (index->type == QUOIN_IR_I32) {
        /* Then no member's index wraps in any lane, and the kind of extension does not matter. */
        lowest = TEXT("(%s + %uu)", lowest, (uint32_t)r->least_addend);
        test = TEXT("%s < %uu && ", lowest, INT32_MAX - 4u * MAX_CONSTANT);
    }
    if (e->nodes[index->id].is_predicted)
        test = TEXT("%sh%u && ", test, index->id);
    const char *base = r->form.base ? quoin_simd_scalar(e, r->form.base) : "0";
    LINE("u64 start%u = %" PRId64 "ull * %s + %" PRId64 "ull * %s + 0x%" PRIx64 "ull;", r->id,
         r->form.scale, lowest, r->form.base_scale, base,
         (uint64_t)(r->start - r->form.scale * r->least_addend));
    LINE("int fits%u = LIKELY(%sstart%u < LIMIT(%s, %u));", r->id, test, r->id, a->size,
         r->stride * e->bundle.width);
}

static void open_record(quoin_simd *e, const record *r, const access *a) {
    uint32_t bytes = r->stride * e->bundle.width;
    quoin_simd_include(e, QUOIN_SIMD_RECORD);
    locate(e, r, a);
    LINE("char staged%u[%u] __attribute__((aligned(4 * L)));", r->id, bytes);
    e->stack_bytes += 2 * (uint64_t)r->words * 4 * e->bundle.width;
    const char *address = quoin_simd_temporary(
        e, "char *", TEXT("fits%u ? %s + start%u : staged%u", r->id, a->root, r->id, r->id));
    if (r->has_load && r->words == 1) { /* such as a float in a packed struct */
        access whole = *a;
        whole.bytes = r->stride;
        quoin_simd_prefetch_sweep(e, &whole, address);
    }
    for (uint32_t k = 0; k < quoin_simd_piece_count(e, QUOIN_IR_I32); k++) {
        const char *registers[MAX_WORDS];
        for (uint32_t i = 0; r->has_load && i < r->words; i++)
            registers[i] =
                quoin_simd_temporary(e, "VI", TEXT("LOAD%s)", register_place(e, r, address, k, i)));
        if (r->has_load)
            transpose(e, r, registers, false);
        for (uint32_t i = 0; i < r->words; i++)
            LINE("VI %s = %s;", column(e, r, i, k), r->has_load ? registers[i] : "{0}");
    }
}

static void copy_stored_bytes(quoin_simd *e, const record *r, const char *place) {
    for (uint32_t from = 0, to; from < r->stride; from = to + 1) {
        for (to = from; to < r->stride && r->is_stored[to];)
            to++;
        if (to > from)
            LINE("__builtin_memcpy(%s + l * %u + %u, staged%u + l * %u + %u, %u);", place,
                 r->stride, from, r->id, r->stride, from, to - from);
    }
}

/* The lanes of register i of the records that hold a stored word. */
static uint32_t stored_lanes(const quoin_simd *e, const record *r, uint32_t i) {
    uint32_t lanes = 0;
    for (uint32_t l = 0; l < e->lanes; l++)
        lanes |= (uint32_t)r->is_stored[(size_t)(i * e->lanes + l) % r->words * 4] << l;
    return lanes;
}

static void close_record(quoin_simd *e, const record *r, const access *a) {
    const char *lanes = quoin_simd_mask_bits(e, e->mask);
    bool is_whole = true, splits_word = r->stride % 4;
    for (uint32_t at = 0; at < r->stride; at++) {
        is_whole &= r->is_stored[at];
        splits_word |= r->is_stored[at] != r->is_stored[at - at % 4];
    }
    /* Only AVX-512's masked stores are quick on all processors. */
    bool is_masked = !is_whole && !splits_word && e->lanes == 16;
    const char *is_direct =
        is_whole || is_masked ? TEXT("LIKELY(%s == 0x%xu)", lanes, quoin_simd_all_lanes(e)) : "0";
    OPEN("if (fits%u) {", r->id);
    const char *place = quoin_simd_temporary(e, "char *", TEXT("%s + start%u", a->root, r->id));
    const char *address =
        quoin_simd_temporary(e, "char *", TEXT("%s ? %s : staged%u", is_direct, place, r->id));
    for (uint32_t k = 0; k < quoin_simd_piece_count(e, QUOIN_IR_I32); k++) {
        const char *registers[MAX_WORDS];
        for (uint32_t i = 0; i < r->words; i++)
            registers[i] = column(e, r, i, k);
        transpose(e, r, registers, true);
        for (uint32_t i = 0; i < r->words; i++) {
            if (is_masked)
                LINE("STORE_SOME(%s + %u, %s, MASK(0x%xu, 0));", address,
                     (k * r->words + i) * e->lanes * 4, registers[i], stored_lanes(e, r, i));
            else
                LINE("STORE%s, %s);", register_place(e, r, address, k, i), registers[i]);
        }
    }
    OPEN("if (!%s) FOR_LANES(%s) {", is_direct, lanes);
    copy_stored_bytes(e, r, place);
    CLOSE();
    CLOSE();
}

/* An element of 8 bytes has its halves in two columns. */
static void move_in_two_columns(quoin_simd *e, const record *r, const access *a) {
    uint32_t word = field_of(e, r, a->node) / 4;
    for (uint32_t k = 0; k < quoin_simd_piece_count(e, a->type); k++) {
        uint32_t from[QUOIN_MAX_BUNDLE_WIDTH], side = k % 2;
        for (uint32_t l = 0; l < e->lanes; l++)
            from[l] = a->is_store ? 2 * l + side : (side * e->lanes + l) / 2 + l % 2 * e->lanes;
        if (a->is_store) {
            const char *low = quoin_simd_piece(e, a->node->operands[1], k - side);
            const char *high = quoin_simd_piece(e, a->node->operands[1], k - side + 1);
            LINE("%s = %s;", column(e, r, word + side, k / 2),
                 quoin_simd_shuffle(e, QUOIN_IR_I32, low, high, from));
        } else {
            quoin_simd_define_loaded(e, a->node, 0, k,
                                     quoin_simd_shuffle(e, QUOIN_IR_I32, column(e, r, word, k / 2),
                                                        column(e, r, word + 1, k / 2), from));
        }
    }
}

static void move_in_columns(quoin_simd *e, const record *r, const access *a) {
    uint32_t at = field_of(e, r, a->node), mask = UINT32_MAX >> (32 - 8 * a->element);
    for (uint32_t i = 0; i < a->lanes; i++, at += a->element) {
        uint32_t shift = at % 4 * 8;
        for (uint32_t k = 0; k < quoin_simd_piece_count(e, QUOIN_IR_I32); k++) {
            const char *word = column(e, r, at / 4, k);
            const char *value =
                a->is_store ? quoin_simd_piece(e, a->node->operands[1 + i], k) : NULL;
            if (!value)
                quoin_simd_define_loaded(
                    e, a->node, i, k,
                    a->element == 4 ? word : TEXT("(%s >> %u & %uu)", word, shift, mask));
            else if (a->element == 4)
                LINE("%s = (VI)%s;", word, value);
            else
                LINE("%s = %s & 0x%xu | ((VI)%s & %uu) << %u;", word, word, ~(mask << shift), value,
                     mask, shift);
        }
    }
}

static void move_through_bounce(quoin_simd *e, const access *a) {
    const char *lanes = quoin_simd_mask_bits(e, e->mask), *type = quoin_simd_vector_type(a->type);
    if (!a->is_store)
        quoin_simd_move_slowly(e, a, lanes);
    for (uint32_t i = 0; i < a->lanes; i++) {
        for (uint32_t k = 0; k < quoin_simd_piece_count(e, a->type); k++) {
            const char *place = TEXT(
                "bounce + %u", k * quoin_simd_piece_lanes(e, a->type) * a->bytes + i * a->element);
            const char *mover = a->lanes == 1
                                    ? TEXT("%u(%s", a->element, place)
                                    : TEXT("_APART(%s, %u, %u", place, a->bytes, a->element);
            if (a->is_store)
                LINE("STORE%s, (VI)%s);", mover, quoin_simd_piece(e, a->node->operands[1 + i], k));
            else if (a->lanes == 1)
                LINE("v%u_%u = (%s)LOAD%s);", a->node->id, k, type, mover);
            else
                LINE("w%u_%u_%u = (%s)LOAD%s);", a->node->id, i, k, type, mover);
        }
    }
    if (a->is_store)
        quoin_simd_move_slowly(e, a, lanes);
}

bool quoin_simd_write_in_record(quoin_simd *e, const access *a) {
    const record *r = e->nodes[a->node->id].record;
    if (!r) {
        r = find_record(e, a);
        if (!r)
            return false;
        open_record(e, r, a);
    }
    e->nodes[a->node->id].record = NULL;
    (a->element > 4 ? move_in_two_columns : move_in_columns)(e, r, a);
    OPEN("if (UNLIKELY(!fits%u)) {", r->id);
    move_through_bounce(e, a);
    CLOSE();
    if (a->node == r->last_store)
        close_record(e, r, a);
    return true;
}
