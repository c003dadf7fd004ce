/* uniform.c: accesses at an offset that all lanes share. Each is one scalar access, or one of whole
 * registers in a private array. */
#include "compiler/emit/simd/access.h"

const char *quoin_simd_checked_address(quoin_simd *e, const access *a, uint32_t spread,
                                       const char *otherwise) {
    const char *offset = quoin_simd_first_offset(e, a);
    const char *address = TEXT("%s + %s * %u", a->root, offset, spread);
    if (!a->is_checked)
        return quoin_simd_temporary(e, "char *", address);
    const char *name = quoin_simd_temporary(e, "char *", "0");
    LINE("if (LIKELY(%s)) %s = %s;", quoin_simd_fits(e, a, offset, a->bytes), name, address);
    OPEN("else {");
    LINE("fault(%s, %s, %s);", quoin_simd_first_place(e, a->node), quoin_simd_site_at(e, a, offset),
         offset);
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
    return quoin_ir_is_extension(index) ? index : NULL;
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
    const char *element = TEXT("((%s *)%s)[%s]", quoin_simd_element_type(a), a->root, at);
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

/* Whether the load may well read what the store wrote in the trip before. */
static bool follows(const quoin_simd *e, const quoin_ir_node *load, const quoin_ir_node *store) {
    int32_t step = quoin_simd_trip_step(e, store->operands[0]);
    return load->op == QUOIN_OP_LOAD && load->root == store->root && load->access.lanes == 1 &&
           load->type == store->operands[1]->type && load->access.element_size >= 4 &&
           load->access.element_size == store->access.element_size &&
           load->operands[0] != store->operands[0] && step && step != QUOIN_SIMD_NO_STEP &&
           step == quoin_simd_trip_step(e, load->operands[0]);
}

/* In a recurrence such as y[k] = f(y[k - 1]), each trip would wait for the last one's store to
 * reach its load. So if nothing else in the loop writes, the store keeps its address and value, and
 * the load looks there first. */
void quoin_simd_keep_store(quoin_simd *e, const quoin_ir_node *loop) {
    const quoin_ir_node *store = NULL;
    QUOIN_IR_EACH (node, &loop->body) {
        bool only_exits = node->op == QUOIN_OP_IF && !node->otherwise.first && node->body.first &&
                          quoin_ir_block_ended(&node->body);
        if ((quoin_ir_has(node, QUOIN_IR_BODY) && !only_exits) || node->op == QUOIN_OP_ATOMIC ||
            node->op == QUOIN_OP_FENCE || (node->op == QUOIN_OP_STORE && store))
            return;
        store = node->op == QUOIN_OP_STORE ? node : store;
    }
    if (!store || store->access.lanes > 1 || store->root->kind == QUOIN_ROOT_PRIVATE)
        return;
    QUOIN_IR_EACH (node, &loop->body)
        if (follows(e, node, store))
            e->kept_store = store;
    if (e->kept_store)
        LINE("char *kept_at = 0; %s kept = 0;", quoin_simd_scalar_type(store->operands[1]->type));
}

static void write_kept(quoin_simd *e, const access *a) {
    const char *type = quoin_simd_element_type(a);
    const char *address =
        quoin_simd_checked_address(e, a, 1, a->is_store ? "bounce" : "(char *)zeros");
    if (a->is_store)
        LINE("kept_at = %s; *(%s *)kept_at = kept = %s;", address, type,
             quoin_simd_scalar(e, a->node->operands[1]));
    else
        quoin_simd_define_scalar(
            e, a->node, TEXT("LIKELY(%s == kept_at) ? kept : *(%s *)%s", address, type, address));
}

/* Only in the loop's own block: a branch that leaves it may have stored again. */
static bool uses_kept(const quoin_simd *e, const quoin_ir_node *wanted) {
    if (!e->kept_store || (wanted != e->kept_store && !follows(e, wanted, e->kept_store)))
        return false;
    QUOIN_IR_EACH (node, &e->targets->node->body)
        if (node == wanted)
            return e->targets->node == e->nodes[wanted->id].inner_loop;
    return false;
}

static void write_scalar(quoin_simd *e, const access *a) {
    const quoin_ir_node *node = a->node;
    const char *type = quoin_simd_element_type(a);
    if (node->root->kind == QUOIN_ROOT_ARGUMENTS && quoin_ir_is_const(a->index) && a->lanes == 1 &&
        !a->is_checked) {
        /* Read once, since the C compiler cannot always tell that no store changes it. */
        uint32_t id = e->next_id++;
        quoin_text_format(&e->head, "  const %s t%u = *(const %s *)(arguments + %" PRIu64 ");\n",
                          type, id, type, a->index->immediate);
        quoin_simd_define_scalar(e, node, TEXT("t%u", id));
        return;
    }
    const char *address =
        quoin_simd_checked_address(e, a, 1, a->is_store ? "bounce" : "(char *)zeros");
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
    const char *type = quoin_simd_element_type(a), *offset = quoin_simd_first_offset(e, a);
    const char *passes = "1";
    if (a->is_checked) {
        passes = quoin_simd_temporary(e, "int", quoin_simd_fits(e, a, offset, a->bytes));
        const char *place = quoin_simd_first_place(e, a->node);
        LINE("if (UNLIKELY(!%s)) fault(%s, %s, %s);", passes, place, quoin_simd_site_of(e, a),
             offset);
    }
    for (uint32_t i = 0; i < a->lanes; i++) {
        const char *place = TEXT("*(%s *)%s", type, quoin_simd_element_address(e, a, offset, i));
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
    const char *address = quoin_simd_checked_address(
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
    const char *offset = quoin_simd_first_offset(e, a),
               *root = quoin_simd_temporary(e, "char *", a->root);
    if (a->is_checked) {
        OPEN("if (UNLIKELY(!(%s))) {", quoin_simd_fits(e, a, offset, a->bytes));
        LINE("fault(%s, %s, %s);", quoin_simd_first_place(e, a->node), quoin_simd_site_of(e, a),
             offset);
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

void quoin_simd_write_uniform(quoin_simd *e, const access *a) {
    const quoin_ir_node *index = e->is_serial ? element_index(e, a->node) : NULL;
    if (is_private(a) && e->is_serial)
        write_own(e, a);
    else if (is_private(a))
        (a->element == granule_of(e, a) ? write_interleaved : write_interleaved_parts)(e, a);
    else if (uses_kept(e, a->node))
        write_kept(e, a);
    else if (index)
        write_indexed(e, a, index);
    else
        write_scalar(e, a);
}
