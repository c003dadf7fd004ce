/* excerpt.c: one walk both copies and hashes.
 *
 * Each copy starts zeroed, and gets its fields one by one through the `take` functions, which hash
 * them. A new field that the front end sets must be taken here, or the passes will not see it.
 */
#include "compiler/ir/excerpt.h"

#include <string.h>

#include "compiler/ir/build.h"

/* ---- Numbering things in the order in which they are met ---- */

typedef struct slot {
    const void *object;
    uint64_t detail;
    uint32_t number; /* from 1; 0 in a free slot */
} slot;

/* A hash table, since an array by the source's indices would be as large as the program. */
typedef struct quoin_ir_numbers {
    slot *slots;
    uint32_t count, capacity; /* a power of two, of which at most half is used */
} numbers;

static slot *slot_of(const numbers *table, const void *object, uint64_t detail) {
    uint64_t hash = ((uintptr_t)object ^ detail) * UINT64_C(0x9e3779b97f4a7c15);
    for (uint64_t i = hash >> 32;; i++) {
        slot *found = &table->slots[i & (table->capacity - 1)];
        if (!found->number || (found->object == object && found->detail == detail))
            return found;
    }
}

/* From 0. Something new gets the count of those before it. */
static uint32_t number_of(quoin_arena *arena, numbers *table, const void *object, uint64_t detail) {
    if (2 * table->count >= table->capacity) {
        numbers old = *table;
        table->capacity = QUOIN_MAX(2 * old.capacity, 16);
        table->slots = QUOIN_NEW_ARRAY(arena, slot, table->capacity);
        for (const slot *next = old.slots; old.count; next++) {
            if (next->number) {
                *slot_of(table, next->object, next->detail) = *next;
                old.count--;
            }
        }
    }
    slot *found = slot_of(table, object, detail);
    if (!found->number)
        *found = (slot){object, detail, ++table->count};
    return found->number - 1;
}

static uint64_t detail_of(quoin_location location) {
    return (uint64_t)location.line << 32 | location.offset;
}

uint32_t quoin_ir_place(const quoin_ir_module *excerpt, quoin_location location) {
    if (!location.source)
        return 0;
    uint32_t place = slot_of(excerpt->place_numbers, location.source, detail_of(location))->number;
    QUOIN_ASSERT(place);
    return place;
}

/* ---- Fields ---- */

typedef struct copier {
    quoin_context *context;
    quoin_arena *arena;
    quoin_sha256 *hash;
    quoin_ir_module *module;
    numbers function_numbers, root_numbers;
    QUOIN_LIST(const quoin_ir_function *) functions; /* the sources of the module's */
    QUOIN_LIST(const quoin_ir_root *) roots;
    quoin_ir_function *function; /* being filled */
    quoin_ir_node **copies;      /* of its nodes, by their ids in the source */
    size_t pending_size;
    uint8_t pending[1024]; /* on their way to the hash, which is slow for a byte at a time */
} copier;

static void flush(copier *e) {
    quoin_sha256_add(e->hash, e->pending, e->pending_size);
    e->pending_size = 0;
}

/* Hashes seven bits in each byte, since most numbers are small. */
static uint64_t take(copier *e, uint64_t number) {
    if (!e->hash)
        return number;
    if (e->pending_size + 10 > sizeof e->pending)
        flush(e);
    uint64_t rest = number;
    for (; rest > 0x7f; rest >>= 7)
        e->pending[e->pending_size++] = (uint8_t)(rest | 0x80);
    e->pending[e->pending_size++] = (uint8_t)rest;
    return number;
}

#define TAKE(field) (copy->field = source->field, take(e, (uint64_t)copy->field))

/* The bytes may be NULL. */
static const void *take_bytes(copier *e, const void *bytes, size_t size) {
    if (take(e, bytes ? size + 1 : 0) && e->hash) {
        flush(e);
        quoin_sha256_add(e->hash, bytes, size);
    }
    return bytes;
}

static const char *take_string(copier *e, const char *string) {
    return take_bytes(e, string, string ? strlen(string) : 0);
}

static quoin_location take_location(copier *e, quoin_location location) {
    if (!take(e, location.source ? 1 + location.source->is_builtin : 0))
        return location;
    quoin_ir_module *module = e->module;
    uint32_t index =
        number_of(e->arena, module->place_numbers, location.source, detail_of(location));
    if (take(e, index) == module->places.count)
        QUOIN_PUSH(e->arena, module->places, location);
    return location;
}

/* ---- Roots ---- */

static quoin_ir_root *take_root(copier *e, const quoin_ir_root *source) {
    uint32_t index = number_of(e->arena, &e->root_numbers, source, 0);
    if (take(e, index) < e->roots.count)
        return e->module->roots.items[index];
    QUOIN_PUSH(e->arena, e->roots, source);
    quoin_ir_root *copy =
        quoin_ir_root_create(e->context, e->module, source->kind, take_string(e, source->name));
    TAKE(kind);
    TAKE(space);
    TAKE(size);
    TAKE(alignment);
    TAKE(element_size);
    copy->location = take_location(e, source->location);
    copy->bytes = take_bytes(e, source->bytes, source->size);
    return copy;
}

/* A table's bytes hold these roots' addresses, so they keep them. Any other gets a new one. */
static void take_stored(copier *e, quoin_ir_root *const *roots, size_t count) {
    take(e, count);
    for (size_t i = 0; i < count; i++) {
        const quoin_ir_root *source = roots[i];
        quoin_ir_root *copy = take_root(e, source);
        TAKE(address);
        TAKE(address_is_stored);
    }
}

/* ---- Functions ---- */

/* Its body is taken later, so that a long chain of calls needs no deep recursion. */
static quoin_ir_function *take_function(copier *e, const quoin_ir_function *source) {
    uint32_t index = number_of(e->arena, &e->function_numbers, source, 0);
    if (take(e, index) < e->functions.count)
        return e->module->functions.items[index];
    QUOIN_PUSH(e->arena, e->functions, source);
    quoin_ir_function *copy =
        quoin_ir_function_create(e->context, e->module, take_string(e, source->name));
    copy->location = take_location(e, source->location);
    TAKE(stage);
    TAKE(is_inlined);
    TAKE(specialized_parameters);
    TAKE(parameter_count);
    TAKE(result_count);
    copy->parameter_types = source->parameter_types;
    copy->result_types = source->result_types;
    for (uint32_t i = 0; i < source->parameter_count; i++)
        take(e, source->parameter_types[i]);
    for (uint32_t i = 0; i < source->result_count; i++)
        take(e, source->result_types[i]);
    return copy;
}

static quoin_ir_node *take_use(copier *e, const quoin_ir_node *source) {
    if (take(e, quoin_ir_is_const(source))) {
        quoin_ir_builder b = {.context = e->context, .function = e->function};
        take(e, source->type);
        return quoin_ir_const(&b, source->type, take(e, source->immediate));
    }
    quoin_ir_node *copy = e->copies[source->id];
    take(e, copy->id);
    return copy;
}

static void take_block(copier *e, const quoin_ir_block *source, quoin_ir_block *copy);

static void take_node(copier *e, const quoin_ir_node *source, quoin_ir_block *block) {
    quoin_ir_builder b = {e->context, e->function, block, take_location(e, source->location)};
    quoin_ir_node *copy =
        quoin_ir_emit(&b, source->op, source->type, source->operand_count, source->operands);
    e->copies[source->id] = copy;
    TAKE(op);
    TAKE(type);
    TAKE(immediate);
    TAKE(operand_count);
    for (uint32_t i = 0; i < source->operand_count; i++)
        copy->operands[i] = take_use(e, source->operands[i]);
    if (take(e, source->target != NULL))
        copy->target = take_use(e, source->target);
    if (take(e, source->root != NULL))
        copy->root = take_root(e, source->root);
    if (take(e, source->callee != NULL))
        copy->callee = take_function(e, source->callee);
    copy->text = take_string(e, source->text);
    if (take(e, source->jump != NULL))
        take_location(e, *(copy->jump = source->jump));
    TAKE(access.space);
    TAKE(access.element_size);
    TAKE(access.lanes);
    TAKE(access.alignment);
    TAKE(access.is_volatile);
    take_block(e, &source->body, &copy->body);
    take_block(e, &source->otherwise, &copy->otherwise);
}

static void take_block(copier *e, const quoin_ir_block *source, quoin_ir_block *copy) {
    for (const quoin_ir_node *node = source->first; take(e, node != NULL); node = node->next)
        take_node(e, node, copy);
}

/* ---- The kernel ---- */

static void take_parameter(copier *e, const quoin_abi_parameter *source,
                           quoin_abi_parameter *copy) {
    copy->name = take_string(e, source->name);
    copy->type_name = take_string(e, source->type_name);
    TAKE(kind);
    TAKE(type);
    TAKE(lanes);
    TAKE(size);
    TAKE(alignment);
    TAKE(qualifiers);
    TAKE(image);
}

static void take_kernel(copier *e, const quoin_ir_kernel *source, quoin_ir_kernel *copy) {
    copy->function = take_function(e, source->function);
    for (size_t axis = 0; axis < 3; axis++)
        TAKE(required_group_size[axis]);
    TAKE(parameter_count);
    copy->parameters = QUOIN_NEW_ARRAY(e->arena, quoin_abi_parameter, source->parameter_count);
    for (uint32_t i = 0; i < source->parameter_count; i++)
        take_parameter(e, &source->parameters[i], &copy->parameters[i]);
}

quoin_ir_module *quoin_ir_excerpt(quoin_context *context, const quoin_ir_module *source,
                                  size_t kernel, quoin_sha256 *hash) {
    quoin_arena *arena = &context->arena;
    quoin_ir_module *copy = QUOIN_NEW(arena, quoin_ir_module);
    copy->place_numbers = QUOIN_NEW(arena, numbers);
    copier *e = &(copier){.context = context, .arena = arena, .hash = hash, .module = copy};
    TAKE(fast_math);
    QUOIN_PUSH(arena, copy->kernels, (quoin_ir_kernel){0});
    take_kernel(e, &source->kernels.items[kernel], copy->kernels.items);

    /* The walk is breadth-first. It refuses a long chain of calls before copying all of it. */
    for (size_t i = 0, depth = 0, depth_end = 0; i < e->functions.count; i++) {
        const quoin_ir_function *function = e->functions.items[i];
        if (i == depth_end) {
            depth_end = e->functions.count;
            depth++;
        }
        if (function->body.first)
            quoin_ir_check_depth(context, depth, function->body.first->location);
        e->function = copy->functions.items[i];
        e->copies = QUOIN_NEW_ARRAY(arena, quoin_ir_node *, function->node_count);
        take_block(e, &function->body, &e->function->body);
    }
    take_stored(e, source->exposed.items, source->exposed.count);
    for (size_t i = 0; i < e->roots.count; i++)
        take_stored(e, e->roots.items[i]->pointees.items, e->roots.items[i]->pointees.count);
    if (hash)
        flush(e);
    return copy;
}
