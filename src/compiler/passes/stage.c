/* stage.c: keeps a few variable indices from holding a whole private array in memory.
 *
 * A matrix product adds to sums[0] up to sums[15] in its inner loop, and at the end one long loop
 * writes out sums[i]. Unrolling that loop would let the array become variables, but costs sixteen
 * copies of its code. Instead, the accesses at constant indices get a twin of the array, which the
 * promote pass can take. The twin is copied into the array before each region that has the other
 * accesses, and back after it if the region writes.
 *
 * A region is the outermost loop around such an access that has no constant index into the array.
 * If there is none, it is the access alone. An array is split only if the copies run much less
 * often than the accesses that they speed up. A GPU unrolls such loops, so this is for the CPU.
 */
#include "compiler/ir/product.h"
#include "compiler/ir/transform.h"
#include "compiler/passes/passes.h"

typedef quoin_ir_node node;

enum { MAX_ELEMENTS = 128, ASSUMED_TRIPS = 8, MAX_FREQUENCY = 1 << 24, LEAST_GAIN = 2 };

typedef struct array array;

typedef struct copy {
    struct copy *next;
    const array *array;
    bool goes_back;
} copy;

/* Of a LOOP, a BLOCK, or a node that names a private array. */
typedef struct position {
    node *node;
    struct position *outer; /* the LOOP or BLOCK around it */
    struct position *next;  /* that names the same array */
    struct position *region;
    uint32_t frequency;       /* a guess at how often it is reached */
    bool is_left;             /* an EXIT inside it goes past its end */
    const array *uses_twin;   /* the latest array of which it declares or uses the twin */
    const array *counted_for; /* the latest array for which it was found to be a region */
    copy *copies;
} position;

struct array {
    position *uses;
    quoin_ir_root *root, *twin;
    quoin_ir_type type; /* of an element, as the variable indices see it */
    uint32_t element_size;
};

typedef struct stager {
    quoin_job *job;
    quoin_ir_builder builder;
    array *arrays;        /* by root index */
    position **positions; /* by node id */
} stager;

static void survey(stager *s, const quoin_ir_block *block, position *outer, uint32_t frequency) {
    QUOIN_IR_EACH (n, block) {
        bool is_target = n->op == QUOIN_OP_LOOP || n->op == QUOIN_OP_BLOCK;
        QUOIN_ASSERT(!n->loans); /* so an array that is lent still has a POINTER */
        bool names_array = n->root && n->root->kind == QUOIN_ROOT_PRIVATE && !n->root->is_view;
        position *own = NULL;
        if (is_target || names_array) {
            own = s->positions[n->id] = QUOIN_NEW(s->job->arena, position);
            *own = (position){.node = n, .outer = outer, .frequency = frequency};
        }
        if (names_array) {
            array *a = &s->arrays[n->root->index];
            own->next = a->uses;
            a->uses = own;
            a->root = n->root;
        }
        if (quoin_ir_has(n, QUOIN_IR_ENDS))
            for (position *p = outer; p && p->node != n->target; p = p->outer)
                p->is_left = true;
        uint32_t trips = n->op == QUOIN_OP_LOOP ? ASSUMED_TRIPS : 1;
        survey(s, &n->body, is_target ? own : outer, QUOIN_MIN(frequency * trips, MAX_FREQUENCY));
        survey(s, &n->otherwise, outer, frequency);
    }
}

static bool has_variable_index(const node *n) {
    return n->op != QUOIN_OP_ALLOCATE && !quoin_ir_is_const(n->operands[0]);
}

/* Whether the array holds plain numbers, and its twin could be promoted. Finds its elements. */
static bool is_suitable(array *a) {
    bool is_declared = false;
    for (const position *use = a->uses; use; use = use->next) {
        const node *n = use->node;
        is_declared |= n->op == QUOIN_OP_ALLOCATE;
        if (n->op == QUOIN_OP_ALLOCATE)
            continue;
        if (n->op != QUOIN_OP_LOAD && n->op != QUOIN_OP_STORE)
            return false;
        quoin_ir_type type = n->op == QUOIN_OP_LOAD ? n->type : n->operands[1]->type;
        uint64_t size = n->access.element_size, offset = n->operands[0]->immediate;
        if (!quoin_ir_is_integer(type) && !quoin_ir_is_float(type))
            return false;
        if (!has_variable_index(n)) {
            if (offset > a->root->size || size * n->access.lanes > a->root->size - offset)
                return false;
        } else if (!a->element_size) {
            a->type = type;
            a->element_size = (uint32_t)size;
        } else if (size != a->element_size) {
            return false;
        }
    }
    return is_declared && a->element_size && a->element_size <= a->root->alignment &&
           a->root->size % a->element_size == 0 && a->root->size / a->element_size <= MAX_ELEMENTS;
}

/* Gives each access at a variable index its region. Returns whether the copies would pay. */
static bool find_regions(const array *a) {
    uint64_t gain = 0, cost = 0, elements = a->root->size / a->element_size;
    for (position *use = a->uses; use; use = use->next) {
        if (has_variable_index(use->node))
            continue;
        gain += (uint64_t)use->frequency * use->node->access.lanes;
        for (position *p = use->outer; p && p->uses_twin != a; p = p->outer)
            p->uses_twin = a;
    }
    for (position *use = a->uses; use; use = use->next) {
        if (!has_variable_index(use->node))
            continue;
        use->region = use;
        for (position *p = use->outer; p && p->uses_twin != a; p = p->outer)
            if (p->node->op == QUOIN_OP_LOOP)
                use->region = p;
        if (use->node->op == QUOIN_OP_STORE && use->region->is_left)
            return false;
        cost += use->region->counted_for == a ? 0 : use->region->frequency * elements;
        use->region->counted_for = a;
    }
    return gain >= LEAST_GAIN * cost;
}

static void split(stager *s, array *a) {
    a->twin =
        quoin_ir_root_create(s->job->context, &s->job->own, QUOIN_ROOT_PRIVATE, a->root->name);
    a->twin->location = a->root->location;
    a->twin->size = a->root->size;
    a->twin->alignment = a->root->alignment;
    a->twin->element_size = a->root->element_size;
    for (position *use = a->uses; use; use = use->next) {
        position *region = use->region;
        if (!region) {
            if (use->node->op != QUOIN_OP_ALLOCATE)
                use->node->root = a->twin;
            continue;
        }
        if (!region->copies || region->copies->array != a) {
            copy *added = QUOIN_NEW(s->job->arena, copy);
            *added = (copy){.next = region->copies, .array = a};
            region->copies = added;
        }
        region->copies->goes_back |= use->node->op == QUOIN_OP_STORE;
    }
    s->job->made_progress = true;
}

static void write_copy(quoin_ir_builder *b, const array *a, quoin_ir_root *to,
                       quoin_ir_root *from) {
    for (uint64_t at = 0; at < a->root->size; at += a->element_size) {
        node *offset = quoin_ir_const(b, QUOIN_IR_I64, at);
        node *value = quoin_ir_access_element(b, from, offset, a->element_size, a->type, NULL);
        quoin_ir_access_element(b, to, offset, a->element_size, a->type, value);
    }
}

static void add_copies(stager *s, quoin_ir_block *block) {
    quoin_ir_builder *b = &s->builder;
    node *next = block->first;
    *block = (quoin_ir_block){0};
    while (next) {
        node *n = next;
        next = n->next;
        add_copies(s, &n->body);
        add_copies(s, &n->otherwise);
        b->block = block;
        b->location = n->location;
        const copy *copies = s->positions[n->id] ? s->positions[n->id]->copies : NULL;
        for (const copy *c = copies; c; c = c->next)
            write_copy(b, c->array, c->array->root, c->array->twin);
        quoin_ir_append(block, n);
        for (const copy *c = copies; c; c = c->next)
            if (c->goes_back)
                write_copy(b, c->array, c->array->twin, c->array->root);
        quoin_ir_root *twin = n->op == QUOIN_OP_ALLOCATE ? s->arrays[n->root->index].twin : NULL;
        if (twin)
            quoin_ir_emit(b, QUOIN_OP_ALLOCATE, QUOIN_IR_VOID, 0, NULL)->root = twin;
    }
}

void quoin_stage_arrays(quoin_job *job, quoin_ir_function *function) {
    if (!job->target_info->unrolls_sparingly)
        return;
    /* A twin would hide from check-products a share that no GPU can keep in registers. */
    if (quoin_spreads_shares(job) && quoin_ir_has_products(&function->body))
        return;
    size_t count = job->own.roots.count;
    stager s = {.job = job,
                .builder = {.context = job->context, .function = function},
                .arrays = QUOIN_NEW_ARRAY(job->arena, array, count),
                .positions = QUOIN_NEW_ARRAY(job->arena, position *, function->node_count)};
    survey(&s, &function->body, NULL, 1);
    for (size_t i = 0; i < count; i++)
        if (is_suitable(&s.arrays[i]) && find_regions(&s.arrays[i]))
            split(&s, &s.arrays[i]);
    if (job->made_progress)
        add_copies(&s, &function->body);
}
