/* pointers.c: replaces each pointer with a tag and an offset, and gives every access its root.
 *
 * The tag is 1 + the index of the root. Points-to analysis finds the roots that are possible, and
 * where there is just one, the tag is a constant. An access with several possible roots becomes a
 * branch with one access for each, so that each is checked against its own root.
 *
 * A pointer that comes from memory or from an integer is raw: its tag is 0, and its offset is its
 * whole address. An access through it searches the roots whose addresses have escaped.
 *
 * A private array that holds only pointers is an exception. It stores their offsets, and a second
 * array stores their tags, so they do not become raw. A private root that holds pointers among
 * other data, a record, stores their whole addresses, and has an array of tags too. Any other store
 * to it clears the tags of the bytes that it overwrites.
 *
 * A call of a procedure passes each pointer as its parts, and lends it the pointer's private root.
 * Where several are possible, it becomes a branch with one call for each.
 */
#include "compiler/ir/offsets.h"
#include "compiler/ir/transform.h"
#include "compiler/passes/interval.h"
#include "compiler/passes/procedures.h"

typedef quoin_ir_node node;

typedef struct pointer {
    node *tag, *offset;
    const quoin_root_set *set;
} pointer;

typedef struct resolver {
    quoin_job *job;
    quoin_points_to points_to;
    pointer *variables;   /* by a PTR variable's id: the two variables that replace it */
    bool *hoisted;        /* by root index */
    quoin_ir_root **tags; /* by the root index of an array of pointers, or a record: its tags */
    bool *drifts;         /* by a PTR's id: a loop adds a long step to it */
    quoin_ir_block hoisted_allocations;
} resolver;

static node *word(quoin_ir_builder *b, uint64_t value) {
    return quoin_ir_const(b, QUOIN_IR_I64, value);
}

static node *tag_of(quoin_ir_builder *b, const quoin_ir_root *root) {
    return quoin_ir_const(b, QUOIN_IR_I32, root ? root->index + 1 : 0);
}

static node *choose(quoin_ir_builder *b, node *condition, node *yes, node *no) {
    return quoin_ir_ternary(b, QUOIN_OP_SELECT, condition, yes, no);
}

static quoin_ir_root *only_root(const quoin_root_set *set) {
    return set->roots.count == 1 && !set->null && !set->raw ? set->roots.items[0] : NULL;
}

/* The replacement for the PTR node source: a TUPLE that remembers the id of its points-to set. */
static node *pack(resolver *r, quoin_ir_builder *b, const node *source, node *tag, node *offset) {
    const quoin_ir_root *root = only_root(&r->points_to.sets[source->id]);
    node *pair = quoin_ir_tuple(b, 2, (node *[]){root ? tag_of(b, root) : tag, offset});
    pair->type = QUOIN_IR_PTR;
    pair->immediate = source->id;
    return pair;
}

static pointer unpack(resolver *r, quoin_ir_builder *b, const node *value) {
    static const quoin_root_set null = {.null = true}, raw = {.raw = true};
    if (quoin_ir_is_const(value))
        return (pointer){tag_of(b, NULL), word(b, value->immediate),
                         value->immediate ? &raw : &null};
    QUOIN_ASSERT(value->op == QUOIN_OP_TUPLE && value->type == QUOIN_IR_PTR);
    return (pointer){value->operands[0], value->operands[1], &r->points_to.sets[value->immediate]};
}

static node *span_field(resolver *r, quoin_ir_builder *b, const quoin_ir_root *root, size_t field) {
    uint32_t offset = r->job->manifest->parameters[root->parameter].offset;
    return quoin_load_argument(r->job, b, QUOIN_IR_I64, word(b, offset + field));
}

static node *view_part(quoin_ir_builder *b, const quoin_ir_root *view, uint32_t part) {
    node *parameter = quoin_ir_emit(b, QUOIN_OP_PARAM, QUOIN_IR_I64, 0, NULL);
    parameter->immediate = view->first_parameter + part;
    return parameter;
}

static node *root_address(resolver *r, quoin_ir_builder *b, const quoin_ir_root *root) {
    if (root->is_view)
        return view_part(b, root, QUOIN_POINTER_ADDRESS);
    return root->kind == QUOIN_ROOT_BUFFER
               ? span_field(r, b, root, offsetof(quoin_abi_span, address))
               : word(b, root->address);
}

static node *root_size(resolver *r, quoin_ir_builder *b, const quoin_ir_root *root) {
    if (root->is_view)
        return view_part(b, root, QUOIN_POINTER_SIZE);
    return root->parameter >= 0 ? span_field(r, b, root, offsetof(quoin_abi_span, size))
                                : word(b, root->size);
}

static node *is_in(quoin_ir_builder *b, pointer p, const quoin_ir_root *root) {
    return quoin_ir_binary(b, QUOIN_OP_EQ, p.tag, tag_of(b, root));
}

static node *base_of(resolver *r, quoin_ir_builder *b, pointer p) {
    node *base = word(b, 0);
    for (size_t i = 0; i < p.set->roots.count; i++) {
        const quoin_ir_root *root = p.set->roots.items[i];
        node *address = root_address(r, b, root);
        base = choose(b, is_in(b, p, root), address, base);
    }
    return base;
}

static node *address_of(resolver *r, quoin_ir_builder *b, pointer p) {
    return quoin_ir_binary(b, QUOIN_OP_ADD, base_of(r, b, p), p.offset);
}

static node *confine(quoin_ir_builder *b, node *offset) {
    return quoin_ir_with_const(b, QUOIN_OP_CONFINE, offset, QUOIN_IR_OFFSET_LIMIT);
}

/* A pointer as it is kept for a later trip of a loop. offsets.h has the reason. */
static pointer unpack_to_keep(resolver *r, quoin_ir_builder *b, const node *value) {
    pointer p = unpack(r, b, value);
    if (!quoin_ir_is_const(value) && r->drifts[value->immediate])
        p.offset = confine(b, p.offset);
    return p;
}

static node *difference(resolver *r, quoin_ir_builder *b, pointer p, pointer q) {
    if (only_root(p.set) && only_root(p.set) == only_root(q.set))
        return quoin_ir_binary(b, QUOIN_OP_SUB, p.offset, q.offset);
    node *first = address_of(r, b, p);
    return quoin_ir_binary(b, QUOIN_OP_SUB, first, address_of(r, b, q));
}

static node *read_layout(resolver *r, quoin_ir_builder *b, const node *query) {
    pointer p = unpack(r, b, query->operands[0]);
    node *index =
        quoin_ir_with_const(b, QUOIN_OP_UMIN, query->operands[1], sizeof(quoin_abi_layout) / 8 - 1);
    node *offset = quoin_ir_with_const(b, QUOIN_OP_MUL, quoin_ir_recast(b, index, QUOIN_IR_I64), 8);
    node *result = word(b, 0);
    quoin_manifest *manifest = r->job->manifest;
    bool known = !p.set->raw;
    for (size_t i = 0; known && i < p.set->roots.count; i++) {
        const quoin_ir_root *root = p.set->roots.items[i];
        known = root->kind == QUOIN_ROOT_BUFFER;
        if (!known)
            break;
        quoin_abi_parameter *parameter = &manifest->parameters[root->parameter];
        bool of_matrices = query->immediate == QUOIN_IR_LAYOUT_OF_MATRICES;
        if (of_matrices || query->immediate == QUOIN_IR_LAYOUT_OF_STRIDES)
            parameter->qualifiers |= QUOIN_ABI_SEES_STRIDES;
        uint32_t *start = of_matrices ? &parameter->matrices_offset : &parameter->layout_offset;
        if (!*start) {
            *start = manifest->argument_bytes;
            manifest->argument_bytes +=
                of_matrices ? sizeof(quoin_abi_matrices) : sizeof(quoin_abi_layout);
        }
        node *at = quoin_ir_with_const(b, QUOIN_OP_ADD, offset, *start);
        node *value = quoin_load_argument(r->job, b, QUOIN_IR_I64, at);
        result = choose(b, is_in(b, p, root), value, result);
    }
    if (!known)
        quoin_raise(r->job->context, query->location,
                    "tensor metadata needs a pointer that comes from a buffer parameter");
    return result;
}

/* ---- Accesses ---- */

static node *access_root(quoin_ir_builder *b, const node *access, quoin_ir_root *root,
                         node *offset) {
    node *copy = quoin_ir_clone(b, access);
    copy->operands[0] = offset;
    copy->access.space = root->space;
    copy->root = root;
    return copy;
}

static bool raw_can_reach(const resolver *r, const node *access, const quoin_ir_root *root) {
    bool read_only = root->space == QUOIN_SPACE_CONSTANT ||
                     (root->parameter >= 0 &&
                      (r->job->manifest->parameters[root->parameter].qualifiers & QUOIN_ABI_CONST));
    return root->space == access->access.space &&
           !(read_only && quoin_ir_has(access, QUOIN_IR_WRITES));
}

/* One case of a dispatch: if the condition holds, accesses this root and leaves the block done. */
static void access_if(quoin_ir_builder *b, node *condition, const node *access, quoin_ir_root *root,
                      node *offset, node *const *results, node *done) {
    quoin_ir_block *outer = b->block;
    quoin_ir_begin_if(b, condition);
    node *copy = access_root(b, access, root, offset);
    for (uint32_t lane = 0; lane < 16 && results[lane]; lane++)
        quoin_ir_set(b, results[lane], quoin_ir_lane_of(b, copy, lane));
    quoin_ir_exit(b, done);
    b->block = outer;
}

static node *dispatch(resolver *r, quoin_ir_builder *b, const node *access, pointer p) {
    node *results[16] = {0};
    uint32_t count = access->type == QUOIN_IR_VOID ? 0 : access->access.lanes;
    for (uint32_t lane = 0; lane < count; lane++)
        results[lane] = quoin_ir_var(b, quoin_ir_const(b, access->type, 0));

    quoin_ir_block *outer = b->block;
    node *done = quoin_ir_emit(b, QUOIN_OP_BLOCK, QUOIN_IR_VOID, 0, NULL);
    b->block = &done->body;
    for (size_t i = 0; i < p.set->roots.count; i++) {
        quoin_ir_root *root = p.set->roots.items[i];
        if (quoin_ir_root_allows(root, access))
            access_if(b, is_in(b, p, root), access, root, p.offset, results, done);
    }
    for (size_t i = 0; p.set->raw && i < r->points_to.escaped.roots.count; i++) {
        quoin_ir_root *root = r->points_to.escaped.roots.items[i];
        if (!raw_can_reach(r, access, root))
            continue;
        node *offset = quoin_ir_binary(b, QUOIN_OP_SUB, p.offset, root_address(r, b, root));
        node *inside = quoin_ir_binary(b, QUOIN_OP_ULT, offset, root_size(r, b, root));
        access_if(b, inside, access, root, offset, results, done);
    }
    if (r->job->checks == QUOIN_CHECKS_REPORT)
        quoin_ir_emit(b, QUOIN_OP_FAULT, QUOIN_IR_VOID, 1, &p.offset)->immediate =
            quoin_ir_has(access, QUOIN_IR_WRITES) ? QUOIN_ABI_SITE_WRITE : QUOIN_ABI_SITE_READ;
    b->block = outer;

    for (uint32_t lane = 0; lane < count; lane++)
        results[lane] = quoin_ir_get(b, results[lane]);
    return count ? quoin_ir_from_lanes(b, count, results) : NULL;
}

static void allocate_tags(resolver *r, quoin_ir_builder *b, const quoin_ir_root *array,
                          uint64_t size) {
    quoin_ir_root *tags =
        quoin_ir_root_create(b->context, &r->job->own, QUOIN_ROOT_PRIVATE, array->name);
    tags->location = array->location;
    tags->size = size;
    tags->alignment = array->alignment;
    tags->element_size = array->element_size;
    quoin_ir_emit(b, QUOIN_OP_ALLOCATE, QUOIN_IR_VOID, 0, NULL)->root = tags;
    r->tags[array->index] = tags;
}

static node *resolve_array_access(resolver *r, quoin_ir_builder *b, const node *access) {
    node *at = access->operands[0], *tag = NULL, *offset = NULL;
    if (access->op == QUOIN_OP_STORE) {
        pointer p = unpack_to_keep(r, b, access->operands[1]);
        tag = quoin_ir_recast(b, p.tag, QUOIN_IR_I64);
        offset = p.offset;
    }
    tag = quoin_ir_access_element(b, r->tags[access->root->index], at, 8, QUOIN_IR_I64, tag);
    offset = quoin_ir_access_element(b, access->root, at, 8, QUOIN_IR_I64, offset);
    return access->op == QUOIN_OP_LOAD
               ? pack(r, b, access, quoin_ir_recast(b, tag, QUOIN_IR_I32), offset)
               : NULL;
}

/* Loads or stores the tag of a record's 8 bytes around an offset. The access to the record itself
 * reports a bad offset, so this one only stays in bounds. */
static node *access_tag(resolver *r, quoin_ir_builder *b, const node *access, uint32_t byte,
                        node *tag) {
    quoin_ir_root *tags = r->tags[access->root->index];
    node *slot = quoin_ir_with_const(b, QUOIN_OP_ADD, access->operands[0], byte);
    slot = quoin_ir_with_const(b, QUOIN_OP_LSHR, slot, 3);
    slot = quoin_ir_with_const(b, QUOIN_OP_UMIN, slot, tags->size / 4 - 1);
    return quoin_ir_access_element(b, tags, quoin_ir_with_const(b, QUOIN_OP_MUL, slot, 4), 4,
                                   QUOIN_IR_I32, tag);
}

/* A tag is for a pointer that fills its 8 bytes, so a misaligned pointer is stored raw. */
static void store_tags(resolver *r, quoin_ir_builder *b, const node *store) {
    node *offset = store->operands[0];
    const node *value = store->operands[1];
    uint32_t bytes = (uint32_t)store->access.element_size * store->access.lanes;
    uint32_t alignment = 1U << QUOIN_MIN(offset->interval.low_zeros, 3);
    bool may_straddle = alignment < QUOIN_MIN(bytes, 8);
    node *tag = value->type == QUOIN_IR_PTR ? unpack(r, b, value).tag : tag_of(b, NULL);
    if (may_straddle && value->type == QUOIN_IR_PTR) {
        node *excess = quoin_ir_with_const(b, QUOIN_OP_AND, offset, 7);
        tag = choose(b, quoin_ir_with_const(b, QUOIN_OP_EQ, excess, 0), tag, tag_of(b, NULL));
    }
    for (uint32_t byte = 0; byte < bytes; byte += 8)
        access_tag(r, b, store, byte, tag);
    if (may_straddle)
        access_tag(r, b, store, bytes - 1, tag);
}

static node *load_tagged(resolver *r, quoin_ir_builder *b, const node *load, node *address) {
    pointer p = {access_tag(r, b, load, 0, NULL), NULL, &r->points_to.sets[load->id]};
    return pack(r, b, load, p.tag, quoin_ir_binary(b, QUOIN_OP_SUB, address, base_of(r, b, p)));
}

static node *resolve_access(resolver *r, quoin_ir_builder *b, node *access) {
    if (quoin_pointer_array(&r->points_to, access))
        return resolve_array_access(r, b, access);
    bool in_record = quoin_pointer_record(&r->points_to, access);
    if (in_record && access->op == QUOIN_OP_STORE)
        store_tags(r, b, access);
    bool gives_pointer = access->type == QUOIN_IR_PTR;
    if (gives_pointer)
        access->type = QUOIN_IR_I64;
    for (uint32_t i = 1; i < access->operand_count; i++)
        if (access->operands[i]->type == QUOIN_IR_PTR)
            access->operands[i] = address_of(r, b, unpack_to_keep(r, b, access->operands[i]));

    node *value;
    if (access->root) {
        value = gives_pointer ? access_root(b, access, access->root, access->operands[0]) : access;
    } else {
        pointer p = unpack(r, b, access->operands[0]);
        quoin_ir_root *root = only_root(p.set);
        if (!root && (quoin_ir_is(access, QUOIN_CLASS_REFERENCE) || quoin_ir_moves_share(access)))
            quoin_raise(b->context, access->location,
                        "a window's tensor, and a share, cannot be null or chosen at run time");
        value = root && quoin_ir_root_allows(root, access) ? access_root(b, access, root, p.offset)
                                                           : dispatch(r, b, access, p);
    }
    if (!gives_pointer)
        return value;
    return in_record ? load_tagged(r, b, access, value)
                     : pack(r, b, access, tag_of(b, NULL), value);
}

/* Drops the hint unless it is the entry's, and can only be about one buffer. */
static node *resolve_prefetch(resolver *r, quoin_ir_builder *b, const node *prefetch) {
    pointer p = unpack(r, b, prefetch->operands[0]);
    quoin_ir_root *root = only_root(p.set);
    bool is_entry = b->function == r->job->own.functions.items[0];
    return is_entry && root && root->kind == QUOIN_ROOT_BUFFER
               ? access_root(b, prefetch, root, p.offset)
               : NULL;
}

/* ---- Calls ---- */

typedef struct call_cases {
    const node *source;
    quoin_ir_function *stub;
    node **operands; /* of the case in hand */
    quoin_ir_loan *loans;
    node **results; /* variables */
} call_cases;

static void emit_call(resolver *r, quoin_ir_builder *b, const call_cases *c) {
    const quoin_ir_function *stub = c->stub;
    quoin_ir_type type = stub->result_count == 1 ? stub->result_types[0] : QUOIN_IR_VOID;
    node *call = quoin_ir_emit(b, QUOIN_OP_CALL, type, stub->parameter_count, c->operands);
    call->callee = c->stub;
    if (stub->view_count)
        call->loans =
            quoin_arena_copy(r->job->arena, c->loans, stub->view_count * sizeof *c->loans);
    for (uint32_t i = 0; i < stub->result_count; i++)
        quoin_ir_set(b, c->results[i],
                     stub->result_count == 1 ? call
                                             : quoin_ir_extract(b, stub->result_types[i], call, i));
}

/* Emits a call for each choice of roots for the source's operands from `first` on. Those fill the
 * case's operands from `at`, and its loans from `loan`. */
static void emit_cases(resolver *r, quoin_ir_builder *b, call_cases *c, uint32_t first, uint32_t at,
                       uint32_t loan) {
    const node *source = c->source;
    while (first < source->operand_count && source->operands[first]->type != QUOIN_IR_PTR)
        c->operands[at++] = quoin_pass_value(b, source->operands[first++]);
    if (first == source->operand_count) {
        emit_call(r, b, c);
        return;
    }

    pointer p = unpack(r, b, source->operands[first]);
    node **parts = &c->operands[at];
    parts[QUOIN_POINTER_OFFSET] = p.offset;
    quoin_ir_block *outer = b->block;
    size_t left = p.set->roots.count + p.set->null;
    for (size_t i = 0; i < p.set->roots.count; i++) {
        quoin_ir_root *root = p.set->roots.items[i];
        if (root->kind != QUOIN_ROOT_PRIVATE)
            continue;
        node *branch = NULL;
        if (--left) {
            node *condition = is_in(b, p, root);
            branch = quoin_ir_if(b, condition);
            b->block = &branch->body;
        }
        parts[QUOIN_POINTER_TAG] = quoin_ir_const(b, QUOIN_IR_I32, QUOIN_TAG_LENT);
        parts[QUOIN_POINTER_ADDRESS] = root_address(r, b, root);
        parts[QUOIN_POINTER_SIZE] = root_size(r, b, root);
        c->loans[loan] = (quoin_ir_loan){.root = root};
        emit_cases(r, b, c, first + 1, at + QUOIN_POINTER_PARTS, loan + 1);
        if (branch)
            b->block = &branch->otherwise;
    }
    if (left || !p.set->roots.count) {
        parts[QUOIN_POINTER_TAG] = p.tag;
        parts[QUOIN_POINTER_ADDRESS] = parts[QUOIN_POINTER_SIZE] = word(b, 0);
        c->loans[loan] = (quoin_ir_loan){.others = p.set};
        emit_cases(r, b, c, first + 1, at + QUOIN_POINTER_PARTS, loan + 1);
    }
    b->block = outer;
}

static node *resolve_call(resolver *r, quoin_ir_builder *b, const node *call) {
    quoin_arena *arena = r->job->arena;
    quoin_ir_function *stub = quoin_procedure_of(r->job, call->callee)->stub;
    call_cases c = {call, stub, QUOIN_NEW_ARRAY(arena, node *, stub->parameter_count),
                    QUOIN_NEW_ARRAY(arena, quoin_ir_loan, stub->view_count),
                    QUOIN_NEW_ARRAY(arena, node *, stub->result_count)};
    for (uint32_t i = 0; i < stub->result_count; i++)
        c.results[i] = quoin_ir_var(b, quoin_ir_const(b, stub->result_types[i], 0));
    emit_cases(r, b, &c, 0, 0, 0);
    for (uint32_t i = 0; i < stub->result_count; i++)
        c.results[i] =
            quoin_receive_value(b, quoin_ir_get(b, c.results[i]), call->callee->result_types[i]);
    return stub->result_count ? quoin_ir_from_lanes(b, stub->result_count, c.results) : NULL;
}

/* ---- Everything else ---- */

static node *resolve_variable(resolver *r, quoin_ir_builder *b, node *n) {
    pointer *pair = &r->variables[n->op == QUOIN_OP_VAR ? n->id : n->target->id];
    if (n->op == QUOIN_OP_GET) {
        node *tag = quoin_ir_get(b, pair->tag);
        return pack(r, b, n, tag, quoin_ir_get(b, pair->offset));
    }
    pointer p = unpack_to_keep(r, b, n->operands[0]);
    if (n->op == QUOIN_OP_VAR) {
        pair->tag = quoin_ir_var(b, p.tag);
        pair->offset = quoin_ir_var(b, p.offset);
    } else {
        quoin_ir_set(b, pair->tag, p.tag);
        quoin_ir_set(b, pair->offset, p.offset);
    }
    return NULL;
}

static node *resolve(void *state, quoin_ir_builder *b, node *n) {
    resolver *r = state;
    if (b->function->node_count > 2 * QUOIN_MAX_INLINED_NODES)
        quoin_raise(b->context, n->location,
                    "with a case for each array that a pointer may lead to, kernel '%s' passes the "
                    "limit of %d operations",
                    r->job->manifest->name, 2 * QUOIN_MAX_INLINED_NODES);
    if (quoin_ir_is_access(n))
        return resolve_access(r, b, n);

    switch (n->op) {
    case QUOIN_OP_ALLOCATE:
        if (quoin_pointer_array(&r->points_to, n))
            allocate_tags(r, b, n->root, n->root->size);
        /* One tag more than it has words: that takes the accesses that are out of bounds. */
        if (quoin_pointer_record(&r->points_to, n))
            allocate_tags(r, b, n->root, ((n->root->size + 7) / 8 + 1) * 4);
        if (!r->hoisted[n->root->index])
            return n;
        quoin_ir_append(&r->hoisted_allocations, n);
        return NULL;
    case QUOIN_OP_VAR: return n->type == QUOIN_IR_PTR ? resolve_variable(r, b, n) : n;
    case QUOIN_OP_GET:
    case QUOIN_OP_SET: return n->target->type == QUOIN_IR_PTR ? resolve_variable(r, b, n) : n;
    case QUOIN_OP_POINTER: return pack(r, b, n, tag_of(b, n->root), n->operands[0]);
    case QUOIN_OP_INT_TO_PTR: return pack(r, b, n, tag_of(b, NULL), n->operands[0]);
    case QUOIN_OP_PTR_TO_INT: return address_of(r, b, unpack(r, b, n->operands[0]));
    case QUOIN_OP_PTR_ADD: {
        pointer p = unpack(r, b, n->operands[0]);
        node *sum = quoin_ir_binary(b, QUOIN_OP_ADD, p.offset, n->operands[1]);
        bool is_small = quoin_ir_is_small_term(n->operands[1], QUOIN_IR_OFFSET_LIMIT);
        return pack(r, b, n, p.tag, is_small ? sum : confine(b, sum));
    }
    case QUOIN_OP_PTR_DIFF: {
        pointer p = unpack(r, b, n->operands[0]);
        return difference(r, b, p, unpack(r, b, n->operands[1]));
    }
    case QUOIN_OP_SELECT: {
        if (n->type != QUOIN_IR_PTR)
            return n;
        pointer p = unpack(r, b, n->operands[1]), q = unpack(r, b, n->operands[2]);
        node *tag = choose(b, n->operands[0], p.tag, q.tag);
        return pack(r, b, n, tag, choose(b, n->operands[0], p.offset, q.offset));
    }
    case QUOIN_OP_CALL: return n->callee->is_pure ? n : resolve_call(r, b, n);
    case QUOIN_OP_LAYOUT: return read_layout(r, b, n);
    case QUOIN_OP_PREFETCH: return resolve_prefetch(r, b, n);
    default: return n;
    }
}

/* A pointer may be used outside the scope of its root's ALLOCATE, by way of a variable or memory.
 * So the ALLOCATE of each root whose address is taken moves to the top of the function. */
static void note_hoisted(void *state, node *n) {
    resolver *r = state;
    if (n->op == QUOIN_OP_POINTER)
        r->hoisted[n->root->index] = true;
}

static void find_access_through_pointer(void *state, node *n) {
    *(bool *)state |= quoin_ir_is_access(n) && !n->root;
}

/* The longest step in bytes by which this loop may move a pointer without confining it. Any loop
 * may take steps that need 2^44 trips to wrap. A loop that walks through memory may take those of a
 * 32-bit index: they need 2^28 trips, and its accesses are out of bounds long before. */
static int64_t longest_free_step(const node *loop) {
    bool walks = false;
    quoin_ir_walk(&loop->body, find_access_through_pointer, &walks);
    return INT64_C(1) << (walks ? 36 : 20);
}

static void find_drift(resolver *r, const quoin_ir_block *block, int64_t free_step) {
    QUOIN_IR_EACH (n, block) {
        if (n->op == QUOIN_OP_PTR_ADD)
            r->drifts[n->id] =
                !quoin_interval_within(n->operands[1]->interval, -free_step - 1, free_step);
        for (uint32_t i = 0; n->type == QUOIN_IR_PTR && i < n->operand_count; i++)
            if (!quoin_ir_is_const(n->operands[i]) && n->op != QUOIN_OP_LOAD)
                r->drifts[n->id] |= r->drifts[n->operands[i]->id];
        find_drift(r, &n->body, n->op == QUOIN_OP_LOOP ? longest_free_step(n) : free_step);
        find_drift(r, &n->otherwise, free_step);
    }
}

void quoin_resolve_pointers(quoin_job *job, quoin_ir_function *function) {
    resolver r = {.job = job,
                  .points_to = quoin_points_to_find(job, function),
                  .variables = QUOIN_NEW_ARRAY(job->arena, pointer, function->node_count),
                  .drifts = QUOIN_NEW_ARRAY(job->arena, bool, function->node_count),
                  .hoisted = QUOIN_NEW_ARRAY(job->arena, bool, job->own.roots.count),
                  .tags = QUOIN_NEW_ARRAY(job->arena, quoin_ir_root *, job->own.roots.count)};
    quoin_ir_walk(&function->body, note_hoisted, &r);
    find_drift(&r, &function->body, INT64_MAX);
    quoin_ir_transform(job->context, function, resolve, &r);
    if (r.hoisted_allocations.first) {
        r.hoisted_allocations.last->next = function->body.first;
        function->body.first = r.hoisted_allocations.first;
        if (!function->body.last)
            function->body.last = r.hoisted_allocations.last;
    }
}
