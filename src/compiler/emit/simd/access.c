/* access.c: loads, stores and atomics, with their checks.
 *
 * The shape of the offset decides the code. A uniform offset is one scalar access. An affine one is
 * checked at its two ends, and moves whole registers. Any other is checked lane by lane, in
 * vectors.
 *
 * A bundle that fails such a quick check takes an exact slow path in the library, which moves the
 * elements through the bounce buffer. So a quick check may be too strict, but never too lenient.
 *
 * Root number n is the C pointer root<n>, of size<n> bytes.
 */
#include "compiler/emit/simd/simd.h"

enum { MAX_LANES = 16, MAX_STRIDE = 1 << 24, SMALL_CONSTANT = 1 << 28 };

/* A lane's offset is base + scale * index, where an I32 index is extended first. */
typedef struct access {
    const quoin_ir_node *node, *index;
    const char *base;
    bool base_is_constant, is_signed;
    uint64_t constant, scale;
    bool is_predicted;
    int64_t step; /* of the index from lane to lane, if it is affine or predicted */

    const char *root, *size;
    uint32_t element, lanes, bytes;
    uint32_t misaligned; /* the address's bits that must be checked */
    quoin_ir_type type;  /* of one element */
    bool is_checked, is_store;
    bool is_small; /* every offset inside the root is under 2^31 */
} access;

static void split_offset(quoin_simd *e, access *a) {
    const quoin_ir_node *node = a->node->operands[0];
    const char *terms = "";
    a->scale = 1;
    a->base_is_constant = true;
    while (!quoin_ir_is_const(node) && e->nodes[node->id].deferral) {
        if (node->op == QUOIN_OP_SEXT || node->op == QUOIN_OP_ZEXT) {
            a->is_signed = node->op == QUOIN_OP_SEXT;
            node = node->operands[0];
            break;
        }
        bool is_swapped = quoin_simd_is_uniform(e, node->operands[0]);
        const quoin_ir_node *term = node->operands[!is_swapped];
        uint64_t factor = node->op == QUOIN_OP_SUB ? -a->scale : a->scale;
        if (node->op == QUOIN_OP_MUL) {
            a->scale *= term->immediate;
        } else if (node->op == QUOIN_OP_SHL) {
            a->scale <<= term->immediate & 63;
        } else if (quoin_ir_is_const(term)) {
            a->constant += factor * term->immediate;
        } else {
            terms = TEXT("%s + 0x%" PRIx64 "ull * %s", terms, factor, quoin_simd_scalar(e, term));
            a->base_is_constant = false;
        }
        node = node->operands[is_swapped];
    }
    a->index = node;
    a->is_predicted = !quoin_ir_is_const(node) && e->nodes[node->id].is_predicted;
    a->step = a->is_predicted ? e->nodes[node->id].predicted_stride
                              : quoin_shape_of(e->shapes, node).stride;
    a->base = TEXT("(0x%" PRIx64 "ull%s)", a->constant, terms);
}

static const quoin_ir_node *index_of(const quoin_simd *e, const quoin_ir_node *offset) {
    while (e->nodes[offset->id].deferral && offset->type == QUOIN_IR_I64)
        offset = offset->operands[quoin_simd_is_uniform(e, offset->operands[0])];
    return offset;
}

bool quoin_simd_is_predicted_offset(const quoin_simd *e, const quoin_ir_node *offset) {
    const quoin_ir_node *index = index_of(e, offset);
    return e->nodes[index->id].is_predicted || quoin_simd_kind(e, index) == QUOIN_SHAPE_AFFINE;
}

bool quoin_simd_is_small(const quoin_simd *e, const quoin_ir_root *root) {
    return root->kind == QUOIN_ROOT_BUFFER
               ? !(e->program->manifest->variant.flags & QUOIN_VARIANT_LARGE)
               : root->kind != QUOIN_ROOT_PRINT && root->size < INT32_MAX / 32;
}

static bool is_butterfly(const quoin_simd *e, const quoin_ir_node *node) {
    return quoin_simd_is_small(e, node->root) && quoin_simd_is_butterfly(e, node);
}

void quoin_simd_plan_access(quoin_simd *e, const quoin_ir_node *node) {
    if (quoin_ir_is_const(node->operands[0]) || node->root->kind == QUOIN_ROOT_PRIVATE ||
        is_butterfly(e, node))
        return;
    const quoin_ir_node *index = index_of(e, node->operands[0]);
    const quoin_simd_node *own = &e->nodes[index->id];
    if (own->prediction_depth && (own->predicted_stride || node->op == QUOIN_OP_LOAD))
        quoin_simd_rely_on_prediction(e, index);
    else if (node->op == QUOIN_OP_STORE && quoin_simd_kind(e, index) == QUOIN_SHAPE_VARYING)
        e->scatters = true;
}

static bool is_private(const access *a) {
    return a->node->root->kind == QUOIN_ROOT_PRIVATE;
}

static uint32_t granule_of(const quoin_simd *e, const access *a) {
    return e->roots[a->node->root->index].granule;
}

static bool has_narrow_index(const access *a) {
    return a->index->type == QUOIN_IR_I32;
}

static access describe(quoin_simd *e, const quoin_ir_node *node) {
    QUOIN_ASSERT(node->access.lanes <= MAX_LANES);
    const quoin_ir_root *root = node->root;
    access a = {
        .node = node,
        .root = quoin_simd_root_address(e, root),
        .size = TEXT("size%u", root->index),
        .element = node->access.element_size,
        .lanes = node->access.lanes,
        .bytes = (uint32_t)node->access.element_size * node->access.lanes,
        .type = node->op == QUOIN_OP_STORE ? node->operands[1]->type : node->type,
        .is_checked = node->access.checks && !e->nodes[node->id].is_checked_at_entry,
        .is_store = node->op == QUOIN_OP_STORE,
        .is_small = quoin_simd_is_small(e, root),
    };
    if (node->access.checks & QUOIN_IR_CHECK_ALIGNMENT)
        a.misaligned = node->access.alignment - 1u;
    split_offset(e, &a);
    return a;
}

/* Where element i of an access lies in its root. The offset and the lane are scalars or vectors. */
static const char *position(quoin_simd *e, const access *a, const char *offset, const char *lane,
                            uint32_t i) {
    uint32_t granule = granule_of(e, a);
    if (i)
        offset = TEXT("(%s + %u)", offset, i * a->element);
    if (!is_private(a))
        return offset;
    if (a->element == granule)
        return TEXT("%s * %uu + %s * %uu", offset, e->bundle.width, lane, granule);
    return TEXT("(%s / %uu * %uu + %s) * %uu + %s %% %uu", offset, granule, e->bundle.width, lane,
                granule, offset, granule);
}

/* Of element i in lane l. */
static const char *element_address(quoin_simd *e, const access *a, const char *offset, uint32_t i) {
    return TEXT("(%s + (%s))", a->root, position(e, a, offset, "(u64)l", i));
}

static const char *element_type(const access *a) {
    return a->element == 1 ? "u8" : a->element == 2 ? "u16" : quoin_simd_scalar_type(a->type);
}

/* Lane 0's offset, for an index that is not varying. */
static const char *first_offset(quoin_simd *e, const access *a) {
    return quoin_simd_temporary(e, "u64",
                                TEXT("%s + 0x%" PRIx64 "ull * (u64)%s%s", a->base, a->scale,
                                     a->is_signed ? "(i32)" : "", quoin_simd_scalar(e, a->index)));
}

/* Whether the bytes from offset lie in the root, and their address is aligned. */
static const char *fits(quoin_simd *e, const access *a, const char *offset, uint64_t bytes) {
    const char *test = TEXT("%s < LIMIT(%s, %" PRIu64 ")", offset, a->size, bytes);
    return a->misaligned
               ? TEXT("%s && !(((u64)%s + %s) & %u)", test, a->root, offset, a->misaligned)
               : test;
}

static const char *site_of(quoin_simd *e, const access *a) {
    const quoin_ir_node *node = a->node;
    return node->root->is_view && node->site ? TEXT("%u + name%u", node->site, node->root->index)
                                             : TEXT("%u", node->site);
}

/* Declares the ACCESS that the slow paths take. */
static const char *slow_description(quoin_simd *e, const access *a) {
    const char *name = TEXT("t%u", e->next_id++);
    LINE("%sconst ACCESS %s = {0x%" PRIx64 "ull, 0x%" PRIx64 "ull, %s, %u, %u, %d, %d};",
         a->node->root->is_view ? "" : "static ", name, a->scale, (uint64_t)a->step, site_of(e, a),
         a->bytes, a->misaligned, has_narrow_index(a) ? 2 - a->is_signed : 0, a->is_store);
    return name;
}

/* ---- Uniform offsets ---- */

/* The address, or `otherwise` after recording a fault. */
static const char *checked_address(quoin_simd *e, const access *a, uint32_t spread,
                                   const char *otherwise) {
    const char *offset = first_offset(e, a);
    const char *address = TEXT("%s + %s * %u", a->root, offset, spread);
    if (!a->is_checked)
        return quoin_simd_temporary(e, "char *", address);
    const char *name = quoin_simd_temporary(e, "char *", "0");
    LINE("if (LIKELY(%s)) %s = %s;", fits(e, a, offset, a->bytes), name, address);
    OPEN("else {");
    LINE("fault(%s, %s, %s);", quoin_simd_first_place(e, a->node), site_of(e, a), offset);
    LINE("%s = %s;", name, otherwise);
    CLOSE();
    return name;
}

static void define_element(quoin_simd *e, const access *a, uint32_t i, const char *value) {
    if (a->lanes == 1)
        quoin_simd_define_scalar(e, a->node, value);
    else
        LINE("%s w%u_%u = %s;", quoin_simd_scalar_type(a->type), a->node->id, i, value);
}

/* The extended 32-bit index of a checked access to one element of an array, or NULL. */
static const quoin_ir_node *element_index(const quoin_simd *e, const quoin_ir_node *node) {
    if ((node->op != QUOIN_OP_LOAD && node->op != QUOIN_OP_STORE) || node->access.lanes > 1 ||
        node->access.checks != QUOIN_IR_CHECK_BOUNDS || e->nodes[node->id].is_checked_at_entry)
        return NULL;
    const quoin_ir_node *index = node->operands[0];
    if (index->op == QUOIN_OP_MUL &&
        e->nodes[index->id].inner_loop == e->nodes[node->id].inner_loop &&
        quoin_ir_is_const(index->operands[1]) &&
        index->operands[1]->immediate == node->access.element_size)
        index = index->operands[0];
    else if (node->access.element_size > 1)
        return NULL;
    return index->op == QUOIN_OP_SEXT || index->op == QUOIN_OP_ZEXT ? index : NULL;
}

/* The least length among the arrays that the nodes soon after the index use it for. NULL unless the
 * access is one of several of those. */
static const char *least_length(quoin_simd *e, const quoin_ir_node *own,
                                const quoin_ir_node *index) {
    enum { NODES = 32, ARRAYS = 4 };
    const char *least = NULL;
    const quoin_ir_node *node = index;
    uint32_t found = 0;
    bool has_own = false;
    for (uint32_t seen = 0; node && seen < NODES && found < ARRAYS; seen++) {
        if (element_index(e, node) == index) {
            const char *length = TEXT("size%u / %u", node->root->index, node->access.element_size);
            least = found++ ? TEXT("umin_u64(%s, %s)", length, least) : length;
            has_own |= node == own;
        }
        node = node->next;
    }
    return has_own && found > 1 ? least : NULL;
}

/* In a loop that runs one lane at a time, each instruction counts. So this compares the index, and
 * leaves the scaling to the address. Arrays that share an index first make the same comparison,
 * which the C compiler then does once. */
static void write_indexed(quoin_simd *e, const access *a, const quoin_ir_node *index) {
    const char *at = quoin_simd_scalar(e, index), *length = TEXT("%s / %u", a->size, a->bytes);
    const char *element = TEXT("((%s *)%s)[%s]", element_type(a), a->root, at);
    const char *place = quoin_simd_first_place(e, a->node);
    if (!a->is_store)
        quoin_simd_define_scalar(e, a->node, "0");
    const char *move = a->is_store
                           ? TEXT("%s = %s", element, quoin_simd_scalar(e, a->node->operands[1]))
                           : TEXT("s%u = %s", a->node->id, element);
    const char *least = least_length(e, a->node, index);
    if (least)
        LINE("if (LIKELY(%s < %s) || %s < %s) %s;", at, least, at, length, move);
    else
        LINE("if (LIKELY(%s < %s)) %s;", at, length, move);
    if (a->node->site)
        LINE("else fault(%s, %u, %s * %u);", place, a->node->site, at, a->bytes);
}

static void write_scalar(quoin_simd *e, const access *a) {
    const quoin_ir_node *node = a->node;
    const char *type = element_type(a);
    if (node->root->kind == QUOIN_ROOT_ARGUMENTS && quoin_ir_is_const(a->index) && a->lanes == 1 &&
        !a->is_checked) {
        /* Read once, since the C compiler cannot always tell that no store changes it. */
        uint32_t id = e->next_id++;
        quoin_text_format(&e->head, "  const %s t%u = *(const %s *)(arguments + %" PRIu64 ");\n",
                          type, id, type, a->index->immediate);
        quoin_simd_define_scalar(e, node, TEXT("t%u", id));
        return;
    }
    const char *address = checked_address(e, a, 1, a->is_store ? "bounce" : "(char *)zeros");
    for (uint32_t i = 0; i < a->lanes; i++) {
        const char *place = TEXT("((%s *)%s)[%u]", type, address, i);
        if (a->is_store)
            LINE("%s = %s;", place, quoin_simd_first(e, node->operands[1 + i]));
        else
            define_element(e, a, i, place);
    }
}

/* For lane l's own copy of a private array, while the lanes run one at a time. */
static void write_own(quoin_simd *e, const access *a) {
    const char *type = element_type(a), *offset = first_offset(e, a);
    const char *passes = "1";
    if (a->is_checked) {
        passes = quoin_simd_temporary(e, "int", fits(e, a, offset, a->bytes));
        const char *place = quoin_simd_first_place(e, a->node);
        LINE("if (UNLIKELY(!%s)) fault(%s, %s, %s);", passes, place, site_of(e, a), offset);
    }
    for (uint32_t i = 0; i < a->lanes; i++) {
        const char *place = TEXT("*(%s *)%s", type, element_address(e, a, offset, i));
        if (a->is_store)
            LINE("if (%s) %s = %s;", passes, place, quoin_simd_scalar(e, a->node->operands[1 + i]));
        else
            define_element(e, a, i, TEXT("%s ? %s : 0", passes, place));
    }
}

/* For a private array whose element i is stored for all lanes together. No other thread sees it, so
 * a masked store may read, blend and write back. It need not if the inactive lanes were already so
 * at the array's declaration, since they will never read it. */
static void write_interleaved(quoin_simd *e, const access *a) {
    uint32_t count = quoin_simd_piece_count(e, a->type);
    uint32_t piece_bytes = quoin_simd_piece_lanes(e, a->type) * a->element;
    const char *address = checked_address(
        e, a, e->bundle.width,
        a->is_store ? "bounce"
                    : TEXT("(char *)__builtin_memset(bounce, 0, %u)", a->bytes * e->bundle.width));
    for (uint32_t i = 0; i < a->lanes; i++) {
        for (uint32_t k = 0; k < count; k++) {
            const char *place = TEXT("%s + %u", address, (i * count + k) * piece_bytes);
            const char *found = TEXT("LOAD%u(%s)", a->element, place);
            if (!a->is_store) {
                quoin_simd_define_loaded(e, a->node, i, k, found);
                continue;
            }
            const char *value = quoin_simd_piece(e, a->node->operands[1 + i], k);
            if (e->mask != e->roots[a->node->root->index].declared_under)
                value = quoin_simd_blend(e, a->type, k, value, found);
            LINE("STORE%u(%s, %s);", a->element, place, value);
        }
    }
}

/* One piece of an element that lies `shift` bits into the granules at `place`. */
static void move_part(quoin_simd *e, const access *a, uint32_t i, uint32_t k, const char *place,
                      const char *shift) {
    uint32_t granule = granule_of(e, a), mask = UINT32_MAX >> (32 - 8 * a->element);
    const char *found = granule < sizeof(uint64_t)
                            ? TEXT("LOAD%u(%s) >> %s", granule, place, shift)
                            : TEXT("(VI)EVEN((VL)LOAD8(%s) >> %s, (VL)LOAD8(%s + 4 * L) >> %s)",
                                   place, shift, place, shift);
    if (!a->is_store) {
        quoin_simd_define_loaded(e, a->node, i, k, TEXT("(%s & 0x%xu)", found, mask));
        return;
    }
    const char *change = TEXT("((%s ^ (VI)%s) & 0x%xu)", found,
                              quoin_simd_piece(e, a->node->operands[1 + i], k), mask);
    change = quoin_simd_temporary(e, "VI", quoin_simd_blend(e, QUOIN_IR_I32, k, change, "(VI){0}"));
    if (granule < sizeof(uint64_t)) {
        LINE("STORE%u(%s, LOAD%u(%s) ^ %s << %s);", granule, place, granule, place, change, shift);
        return;
    }
    for (uint32_t half = 0; half < 2; half++)
        LINE("STORE8(%s + %u * L, (VL)LOAD8(%s + %u * L) ^ CONVERT(PART(VI, %s, %u), VL) << %s);",
             place, 4 * half, place, 4 * half, change, half, shift);
}

/* The same for elements that are narrower than the array's granule. */
static void write_interleaved_parts(quoin_simd *e, const access *a) {
    uint32_t granule = granule_of(e, a), width = e->bundle.width;
    const char *offset = first_offset(e, a), *root = quoin_simd_temporary(e, "char *", a->root);
    if (a->is_checked) {
        OPEN("if (UNLIKELY(!(%s))) {", fits(e, a, offset, a->bytes));
        LINE("fault(%s, %s, %s);", quoin_simd_first_place(e, a->node), site_of(e, a), offset);
        LINE("%s = __builtin_memset(bounce, 0, %" PRIu64 ");", root,
             (uint64_t)quoin_align_up(a->bytes, granule) * width);
        LINE("%s = 0;", offset);
        CLOSE();
    }
    for (uint32_t i = 0; i < a->lanes; i++) {
        const char *at = TEXT("(%s + %u)", offset, i * a->element);
        const char *shift = quoin_simd_temporary(e, "int", TEXT("%s %% %u * 8", at, granule));
        const char *first = quoin_simd_temporary(
            e, "char *", TEXT("%s + %s / %u * %u", root, at, granule, granule * width));
        for (uint32_t k = 0; k < quoin_simd_piece_count(e, a->type); k++)
            move_part(e, a, i, k, TEXT("%s + %u", first, k * e->lanes * granule), shift);
    }
}

/* ---- Affine offsets ---- */

static bool is_power_of_two(uint32_t n) {
    return (n & (n - 1)) == 0;
}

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

/* Bytes from lane to lane; 0 if the access is not worth treating as affine. */
static int64_t byte_stride(const access *a) {
    if (a->step < -MAX_STRIDE || a->step > MAX_STRIDE || a->scale > MAX_STRIDE)
        return 0;
    int64_t stride = a->step * (int64_t)a->scale;
    return (uint64_t)stride & a->misaligned ? 0 : stride;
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
        test = fits(e, a, span < 0 ? TEXT("(%s - %" PRId64 ")", first, -span) : first,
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
        LINE("((%s *)(%s + l * %s))[%u] = %s[l];", element_type(a), address, stride, i, arrays[i]);
    CLOSE();
}

/* Stores the active lanes of a dense bundle that fits, where there is a quick way. */
static void store_masked(quoin_simd *e, const access *a, const char *address, const char *test) {
    bool is_local = a->node->access.space == QUOIN_SPACE_LOCAL;
    bool has_instruction = a->lanes == 1 && (is_local || a->element == 4);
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

/* Moves the elements between memory and the bounce buffer, for a bundle that failed the quick
 * check. */
static void move_slowly(quoin_simd *e, const access *a, const char *lanes) {
    const char *description = slow_description(e, a);
    const char *indices = a->is_predicted ? quoin_simd_array(e, a->index) : "0";
    const char *index = a->is_predicted ? "0" : quoin_simd_scalar(e, a->index);
    bool is_common = a->is_predicted && !a->is_store && a->bytes == a->element && !a->misaligned;
    const char *place = quoin_simd_place(e, a->node, "0");
    if (is_common)
        LINE("if (!%s(&%s, bounce, %s, %s, %s, %s, %s))", fetcher(e, a), description, a->root,
             a->size, a->base, indices, lanes);
    LINE("move_lanes(&%s, %s, bounce, %s, %s, %s, %s, %s, %s);", description, place, a->root,
         a->size, a->base, index, indices, lanes);
}

/* Loads one element, which all lanes are predicted to share. */
static void load_repeated(quoin_simd *e, const access *a, const char *address, const char *test,
                          const char *lanes) {
    uint32_t count = quoin_simd_piece_count(e, a->type);
    uint32_t piece_bytes = quoin_simd_piece_lanes(e, a->type) * a->element;
    const char *type = quoin_simd_vector_type(a->type);
    const char *value = quoin_simd_temporary(
        e, element_type(a),
        TEXT("*(%s *)(LIKELY(%s) ? %s : zeros)", element_type(a), test, address));
    for (uint32_t k = 0; k < count; k++)
        quoin_simd_define_piece(e, a->node, k, TEXT("SPLAT_%s(%s)", type, value));
    OPEN("if (UNLIKELY(!%s)) {", test);
    move_slowly(e, a, lanes);
    for (uint32_t k = 0; k < count; k++)
        LINE("v%u_%u = (%s)LOAD%u(bounce + %u);", a->node->id, k, type, a->element,
             k * piece_bytes);
    CLOSE();
}

/* A load also reads for inactive lanes, if their addresses are inside the root. A store never
 * writes for them. */
static void write_affine(quoin_simd *e, const access *a, int64_t stride) {
    bool is_dense = stride == a->bytes && is_power_of_two(a->lanes);
    const char *first = first_offset(e, a), *lanes = quoin_simd_mask_bits(e, e->mask);
    const char *address = quoin_simd_temporary(e, "char *", TEXT("%s + %s", a->root, first));
    const char *test = bundle_fits(e, a, first, stride);
    bool always_fits = !needs_bounds_test(e, a) && !a->is_predicted && cannot_wrap(a, stride);
    if (!always_fits)
        test = quoin_simd_temporary(e, "int", test);
    if (a->is_store && is_dense && a->lanes > 1) {
        const char *is_direct = quoin_simd_temporary(
            e, "int", TEXT("LIKELY(%s && %s == 0x%xu)", test, lanes, quoin_simd_all_lanes(e)));
        LINE("if (!%s) %s = bounce;", is_direct, address);
        quoin_simd_store_packed(e, a->node, address);
        OPEN("if (!%s) {", is_direct);
        move_slowly(e, a, lanes);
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
        move_slowly(e, a, lanes);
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
            move_slowly(e, a, lanes);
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
        move_slowly(e, a, lanes);
        CLOSE();
    }
}

/* ---- Any offsets ---- */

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
        suspects = TEXT("(%s | IS_VI((%s + (u32)(u64)%s) & %uu, NE, (VI){0}))", suspects,
                        narrow_offsets(e, a, k), a->root, a->misaligned);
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
    const char *description = slow_description(e, a);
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
                positions = quoin_simd_temporary(e, "VI", position(e, a, offsets, lanes, i));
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
    const char *address = checked_address(e, a, 1, "0");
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
        const char *place = TEXT("*(%s *)%s", element_type(a), element_address(e, a, offset, i));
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

static void write_scattered(quoin_simd *e, const access *a) {
    quoin_simd_mask *mask = check_lanes(e, a);
    if (a->node->op == QUOIN_OP_ATOMIC) {
        write_atomic(e, a, element_address(e, a, lane_offset(e, a), 0),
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
    if (!a->is_small || is_private(a) || quoin_simd_is_uniform(e, a->index))
        return NULL;
    if (is_butterfly(e, a->node))
        return quoin_simd_write_butterfly;
    if ((stride == a->bytes && is_power_of_two(a->lanes)) || (a->is_predicted && !a->step))
        return NULL;
    if (quoin_simd_has_quads(a->node))
        return quoin_simd_load_quads;
    return quoin_simd_suits_window(e, a->node) ? quoin_simd_load_through_window : NULL;
}

static void write_shortcut(quoin_simd *e, const access *a, shortcut *write) {
    quoin_simd_mask *mask = check_lanes(e, a);
    const char *offsets[QUOIN_SIMD_MAX_PIECES];
    for (uint32_t k = 0; k < quoin_simd_piece_count(e, QUOIN_IR_I32); k++)
        offsets[k] = quoin_simd_temporary(e, "VI", narrow_offsets(e, a, k));
    write(e, a->node, offsets, mask);
}

void quoin_simd_write_access(quoin_simd *e, const quoin_ir_node *node) {
    access a = describe(e, node);
    bool is_uniform = quoin_simd_is_uniform(e, a.index);
    if (node->access.is_volatile)
        LINE("__asm__ volatile(\"\" ::: \"memory\");");
    shortcut *quicker = find_shortcut(e, &a);
    if (node->op == QUOIN_OP_ATOMIC)
        (e->is_serial ? write_serial_atomic : write_scattered)(e, &a);
    else if (e->is_serial && !is_private(&a) && element_index(e, node))
        write_indexed(e, &a, element_index(e, node));
    else if (is_uniform && !is_private(&a))
        write_scalar(e, &a);
    else if (e->is_serial)
        write_own(e, &a);
    else if (quicker)
        write_shortcut(e, &a, quicker);
    else if (is_uniform)
        (a.element == granule_of(e, &a) ? write_interleaved : write_interleaved_parts)(e, &a);
    else if (!is_private(&a) && (byte_stride(&a) || (a.is_predicted && !a.step && !a.is_store)))
        write_affine(e, &a, byte_stride(&a));
    else
        write_scattered(e, &a);
}
