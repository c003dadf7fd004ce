/* value.c: loads and stores of C values.
 *
 * A scalar or vector whose address is never taken lives in IR variables, one for each lane.
 * Everything else lives in memory. An lvalue remembers which, and what part of a vector it names,
 * so nothing is emitted until it is loaded or stored.
 */
#include "compiler/front/value.h"

#include <string.h>

#include "compiler/ir/offsets.h"
#include "compiler/ir/transform.h"

/* A struct that takes more accesses than this is copied by a loop. */
enum { MAX_UNROLLED_LEAVES = 256 };

quoin_value *quoin_value_new(quoin_parser *p, const quoin_ctype *type) {
    quoin_value *value = QUOIN_NEW(p->arena, quoin_value);
    value->type = type;
    value->location = p->builder.location;
    value->lanes = QUOIN_NEW_ARRAY(p->arena, quoin_ir_node *, type->lanes);
    return value;
}

quoin_value *quoin_value_clone(quoin_parser *p, const quoin_value *value) {
    quoin_value *clone = QUOIN_NEW(p->arena, quoin_value);
    *clone = *value;
    return clone;
}

quoin_value *quoin_value_of(quoin_parser *p, const quoin_ctype *type, quoin_ir_node *lane) {
    quoin_value *value = quoin_value_new(p, type);
    for (uint32_t i = 0; i < type->lanes; i++)
        value->lanes[i] = lane;
    return value;
}

quoin_value *quoin_value_integer(quoin_parser *p, quoin_ckind kind, uint64_t bits) {
    const quoin_ctype *type = quoin_scalar_type(p, kind);
    return quoin_value_of(p, type, quoin_ir_const(&p->builder, quoin_ctype_ir(type), bits));
}

quoin_value *quoin_value_void(quoin_parser *p) {
    return quoin_value_new(p, quoin_scalar_type(p, QUOIN_C_VOID));
}

static quoin_ir_node *zero_lane(quoin_parser *p, const quoin_ctype *type) {
    return quoin_ir_const(&p->builder, quoin_ctype_ir(type), 0);
}

quoin_value *quoin_value_zero(quoin_parser *p, const quoin_ctype *type) {
    return quoin_value_of(p, type, zero_lane(p, type));
}

quoin_value *quoin_value_lane(quoin_parser *p, const quoin_value *loaded, uint32_t lane) {
    return quoin_value_of(p, quoin_scalar_type(p, loaded->type->kind), loaded->lanes[lane]);
}

bool quoin_value_is_constant(const quoin_value *loaded) {
    for (uint32_t i = 0; i < loaded->type->lanes; i++)
        if (!quoin_ir_is_const(loaded->lanes[i]))
            return false;
    return loaded->type->lanes > 0;
}

/* ---- Addresses ---- */

static quoin_ir_node *byte_count(quoin_parser *p, uint64_t bytes) {
    return quoin_ir_const(&p->builder, QUOIN_IR_I64, bytes);
}

static quoin_ir_node *point_into(quoin_parser *p, quoin_ir_root *root, uint64_t offset) {
    quoin_ir_node *bytes = byte_count(p, offset);
    quoin_ir_node *address = quoin_ir_emit(&p->builder, QUOIN_OP_POINTER, QUOIN_IR_PTR, 1, &bytes);
    address->root = root;
    return address;
}

bool quoin_address_is_constant(const quoin_ir_node *address, quoin_ir_root **root,
                               uint64_t *offset) {
    bool from_null = address->op == QUOIN_OP_PTR_ADD && quoin_ir_is_const(address->operands[0]) &&
                     quoin_ir_is_const(address->operands[1]);
    *root = address->op == QUOIN_OP_POINTER ? address->root : NULL;
    *offset = *root       ? address->operands[0]->immediate
              : from_null ? address->operands[1]->immediate
                          : 0;
    return *root || from_null || quoin_ir_is_const(address);
}

quoin_ir_node *quoin_address_add(quoin_parser *p, quoin_ir_node *address, quoin_ir_node *bytes) {
    quoin_ir_root *root;
    uint64_t offset;
    if (quoin_ir_is_const(bytes) && bytes->immediate == 0)
        return address;
    if (quoin_ir_is_const(bytes) && quoin_address_is_constant(address, &root, &offset)) {
        bytes =
            quoin_ir_with_const(&p->builder, QUOIN_OP_CONFINE,
                                byte_count(p, offset + bytes->immediate), QUOIN_IR_OFFSET_LIMIT);
        if (root)
            return point_into(p, root, bytes->immediate);
        address = quoin_ir_const(&p->builder, QUOIN_IR_PTR, 0);
    }
    return quoin_ir_emit(&p->builder, QUOIN_OP_PTR_ADD, QUOIN_IR_PTR, 2,
                         (quoin_ir_node *[]){address, bytes});
}

void quoin_table_reserve(quoin_parser *p, quoin_ir_root *root, const quoin_ctype *type,
                         uint8_t **bytes) {
    quoin_count_constant(p, type->size, root->location);
    root->size = type->size;
    root->alignment = QUOIN_MAX(root->alignment, type->alignment);
    root->element_size = quoin_ctype_element_size(type);
    root->bytes = *bytes = QUOIN_NEW_ARRAY(p->arena, uint8_t, type->size + 1);
}

/* ---- Places ---- */

quoin_value *quoin_value_at(quoin_parser *p, quoin_qualified declared, quoin_ir_node *address) {
    quoin_value *value = QUOIN_NEW(p->arena, quoin_value);
    uint32_t alignment = quoin_qualified_alignment(declared);
    if (!alignment && declared.type->kind == QUOIN_C_ARRAY)
        alignment = declared.type->target.type->alignment;
    *value = (quoin_value){.type = declared.type,
                           .form = QUOIN_VALUE_MEMORY,
                           .location = p->builder.location,
                           .address = address,
                           .alignment = QUOIN_MAX(alignment, 1),
                           .qualifiers = declared.qualifiers,
                           .space = declared.space,
                           .is_lvalue = true};
    return value;
}

quoin_value *quoin_value_in_root(quoin_parser *p, quoin_qualified declared, quoin_ir_root *root) {
    return quoin_value_at(p, declared, point_into(p, root, 0));
}

static uint32_t alignment_at(uint32_t alignment, uint64_t offset) {
    uint64_t both = alignment | offset;
    return (uint32_t)(both & (0 - both));
}

quoin_value *quoin_value_part(quoin_parser *p, const quoin_value *object, const quoin_ctype *type,
                              uint64_t offset) {
    quoin_value *part = quoin_value_clone(p, object);
    part->type = type;
    part->address = quoin_address_add(p, object->address, byte_count(p, offset));
    part->alignment = alignment_at(object->alignment, offset);
    part->swizzle = NULL;
    part->known = NULL;
    return part;
}

quoin_value *quoin_value_allocate(quoin_parser *p, quoin_qualified declared, const char *name) {
    quoin_ir_node *node = quoin_ir_make(&p->builder, QUOIN_OP_ALLOCATE, QUOIN_IR_PTR, 0, NULL);
    quoin_ir_append(p->storage, node);
    quoin_value *value = quoin_value_at(p, declared, node);
    quoin_ir_root *root = quoin_ir_root_create(p->context, p->module, QUOIN_ROOT_PRIVATE, name);
    root->location = p->builder.location;
    root->size = declared.type->size;
    root->alignment = QUOIN_MAX(value->alignment, declared.type->alignment);
    root->element_size = quoin_ctype_element_size(declared.type);
    node->root = root;
    return value;
}

quoin_value *quoin_value_variables(quoin_parser *p, quoin_qualified declared) {
    quoin_value *value = quoin_value_zero(p, declared.type);
    quoin_ir_block *block = p->builder.block;
    p->builder.block = p->storage;
    for (uint32_t i = 0; i < declared.type->lanes; i++)
        value->lanes[i] = quoin_ir_var(&p->builder, value->lanes[i]);
    p->builder.block = block;
    value->form = QUOIN_VALUE_VARIABLES;
    value->qualifiers = declared.qualifiers;
    value->is_lvalue = true;
    return value;
}

quoin_value *quoin_value_temporary(quoin_parser *p, const quoin_ctype *type) {
    if (!type->alignment)
        QUOIN_RAISE(p, p->builder.location, "'%s' is incomplete", QUOIN_SPELL(p, type));
    quoin_value *value = quoin_value_allocate(p, (quoin_qualified){.type = type}, "a temporary");
    value->is_lvalue = false;
    value->is_temporary = true;
    return value;
}

static quoin_value *swizzle_memory(quoin_parser *p, const quoin_value *vector,
                                   const quoin_ctype *type, const uint8_t *lanes) {
    uint8_t whole = vector->swizzle ? vector->whole_lanes : (uint8_t)vector->type->lanes;
    uint8_t *chosen = QUOIN_NEW_ARRAY(p->arena, uint8_t, type->lanes);
    bool is_run = true;
    for (uint32_t i = 0; i < type->lanes; i++) {
        chosen[i] = lanes[i] >= vector->type->lanes ? whole
                    : vector->swizzle               ? vector->swizzle[lanes[i]]
                                                    : lanes[i];
        is_run &= chosen[i] == chosen[0] + i && chosen[i] < whole;
    }
    uint64_t offset = is_run ? chosen[0] * quoin_ckind_size(type->kind) : 0;
    quoin_value *part = quoin_value_part(p, vector, type, offset);
    part->swizzle = is_run ? NULL : chosen;
    part->whole_lanes = whole;
    return part;
}

quoin_value *quoin_value_swizzle(quoin_parser *p, const quoin_value *vector, const uint8_t *lanes,
                                 uint32_t count) {
    const quoin_ctype *type = quoin_ctype_basic(&p->types, vector->type->kind, count);
    if (vector->known)
        vector = quoin_value_load(p, vector);
    quoin_value *part;
    if (vector->form == QUOIN_VALUE_MEMORY) {
        part = swizzle_memory(p, vector, type, lanes);
    } else {
        part = quoin_value_new(p, type);
        part->form = vector->form;
        part->qualifiers = vector->qualifiers;
        for (uint32_t i = 0; i < count; i++)
            if (lanes[i] < vector->type->lanes)
                part->lanes[i] = vector->lanes[lanes[i]];
            else if (vector->form == QUOIN_VALUE_LOADED)
                part->lanes[i] = zero_lane(p, type);
    }
    uint32_t seen = 0;
    part->is_lvalue = vector->is_lvalue;
    part->is_lane = true;
    for (uint32_t i = 0; i < count; i++) {
        part->is_lvalue &= !(seen >> lanes[i] & 1);
        seen |= 1u << lanes[i];
    }
    return part;
}

/* An I32 that is a lane's number only if the I64 index is. */
static quoin_ir_node *narrow_index(quoin_parser *p, quoin_ir_node *index) {
    if (quoin_ir_is_extension(index))
        return index->operands[0];
    index = quoin_ir_with_const(&p->builder, QUOIN_OP_UMIN, index, QUOIN_C_MAX_LANES);
    return quoin_ir_recast(&p->builder, index, QUOIN_IR_I32);
}

static quoin_ir_node *is_lane(quoin_parser *p, quoin_ir_node *narrow, uint32_t lane) {
    return quoin_ir_with_const(&p->builder, QUOIN_OP_EQ, narrow, lane);
}

/* The builtins index a vector only within its lanes. */
static void check_lane(quoin_parser *p, quoin_ir_node *index, uint32_t count, uint32_t kind) {
    quoin_ir_node *operands[] = {index, quoin_ir_const(&p->builder, QUOIN_IR_I64, count)};
    if (!p->in_library)
        quoin_ir_emit(&p->builder, QUOIN_OP_CHECK_LANE, QUOIN_IR_VOID, 2, operands)->immediate =
            kind;
}

/* An index past the lanes reads as 0. */
static quoin_ir_node *select_lane(quoin_parser *p, quoin_ir_node *const *lanes, uint32_t count,
                                  quoin_ir_node *index) {
    check_lane(p, index, count, QUOIN_ABI_SITE_READ);
    quoin_ir_node *narrow = narrow_index(p, index);
    quoin_ir_node *result = quoin_ir_const(&p->builder, lanes[0]->type, 0);
    for (uint32_t i = 0; i < count; i++)
        result =
            quoin_ir_ternary(&p->builder, QUOIN_OP_SELECT, is_lane(p, narrow, i), lanes[i], result);
    return result;
}

/* Checks the index of a lane in memory. Gives a BOOL: whether the vector has that lane. */
static quoin_ir_node *has_picked_lane(quoin_parser *p, const quoin_value *picked, uint32_t kind) {
    check_lane(p, picked->lane_index, picked->whole_lanes, kind);
    return quoin_ir_with_const(&p->builder, QUOIN_OP_ULT, narrow_index(p, picked->lane_index),
                               picked->whole_lanes);
}

/* That lane as an ordinary place, or the last lane if there is no such. */
static quoin_value *picked_place(quoin_parser *p, const quoin_value *picked) {
    quoin_ir_builder *b = &p->builder;
    quoin_ir_node *lane = quoin_ir_with_const(b, QUOIN_OP_UMIN, narrow_index(p, picked->lane_index),
                                              picked->whole_lanes - 1U);
    quoin_value *place = quoin_value_clone(p, picked);
    place->address = quoin_address_add(p, picked->address,
                                       quoin_ir_with_const(b, QUOIN_OP_MUL,
                                                           quoin_ir_recast(b, lane, QUOIN_IR_I64),
                                                           picked->type->size));
    place->alignment = alignment_at(picked->alignment, picked->type->size);
    place->lane_index = NULL;
    return place;
}

quoin_value *quoin_value_pick(quoin_parser *p, const quoin_value *vector,
                              const quoin_value *index) {
    uint32_t count = vector->type->lanes;
    const quoin_ctype *type = quoin_scalar_type(p, vector->type->kind);
    quoin_ir_node *lane = quoin_lane_convert(p, index->lanes[0], index->type->kind, QUOIN_C_LONG);
    if (quoin_ir_is_const(lane) && lane->immediate < count)
        return quoin_value_swizzle(p, vector, &(uint8_t){(uint8_t)lane->immediate}, 1);
    if (vector->form == QUOIN_VALUE_LOADED || vector->swizzle)
        return quoin_value_of(p, type,
                              select_lane(p, quoin_value_load(p, vector)->lanes, count, lane));
    quoin_value *part = quoin_value_clone(p, vector);
    part->type = type;
    part->lane_index = lane;
    part->whole_lanes = (uint8_t)count;
    part->known = NULL;
    part->is_lane = true;
    return part;
}

/* ---- Loading ---- */

quoin_ir_access quoin_access_of(const quoin_value *place) {
    return (quoin_ir_access){.space = place->space,
                             .element_size = (uint8_t)quoin_ckind_size(place->type->kind),
                             .lanes = (uint8_t)place->type->lanes,
                             .alignment = (uint16_t)QUOIN_MIN(place->alignment, place->type->size),
                             .is_volatile = place->qualifiers & QUOIN_ABI_VOLATILE};
}

/* Once an address is read from a table as a number, nothing shows where it came from. So every
 * kernel gets the table's pointees, and the table need not list them any more. */
static void expose_pointees(quoin_parser *p, quoin_ir_root *table) {
    for (size_t i = 0; i < table->pointees.count; i++)
        QUOIN_PUSH(p->arena, p->module->exposed, table->pointees.items[i]);
    table->pointees.count = 0;
}

/* Folds a read of a table, so that constants can size arrays and initialize each other. */
static bool read_table(quoin_parser *p, const quoin_value *place, quoin_ir_type type,
                       quoin_ir_node **lanes) {
    quoin_ir_root *root;
    uint64_t offset, size = quoin_ckind_size(place->type->kind);
    if (!quoin_c_is_number(place->type) ||
        !quoin_address_is_constant(place->address, &root, &offset) || !root || !root->bytes ||
        offset > root->size || size * place->type->lanes > root->size - offset)
        return false;
    if (root->is_address && memchr(root->is_address + offset, true, size * place->type->lanes))
        expose_pointees(p, root);
    for (uint32_t i = 0; i < place->type->lanes; i++) {
        uint64_t bits = 0;
        for (uint64_t byte = 0; byte < size; byte++)
            bits |= (uint64_t)root->bytes[offset++] << (8 * byte);
        lanes[i] = quoin_ir_const(&p->builder, type, bits);
    }
    return true;
}

static void load_memory(quoin_parser *p, const quoin_value *place, quoin_ir_node **lanes) {
    quoin_ckind kind = place->type->kind;
    uint32_t count = place->type->lanes;
    quoin_ir_type type = kind == QUOIN_C_BOOL ? QUOIN_IR_I32 : quoin_ctype_ir(place->type);
    if (!read_table(p, place, type, lanes)) {
        quoin_ir_node *load = quoin_ir_emit(&p->builder, QUOIN_OP_LOAD, type, 1, &place->address);
        load->access = quoin_access_of(place);
        for (uint32_t i = 0; i < count; i++)
            lanes[i] = count == 1 ? load : quoin_ir_extract(&p->builder, type, load, i);
    }
    for (uint32_t i = 0; i < count; i++)
        if (kind == QUOIN_C_BOOL)
            lanes[i] = quoin_lane_test(p, lanes[i], QUOIN_C_UCHAR);
        else if (kind == QUOIN_C_CHAR || kind == QUOIN_C_SHORT)
            lanes[i] = quoin_lane_narrow(p, lanes[i], kind);
}

static void load_variables(quoin_parser *p, const quoin_value *place, uint32_t count,
                           quoin_ir_node **lanes) {
    for (uint32_t i = 0; i < count; i++)
        lanes[i] = place->lanes[i] ? quoin_ir_get(&p->builder, place->lanes[i])
                                   : zero_lane(p, place->type);
}

static const quoin_value *decay(quoin_parser *p, const quoin_value *array) {
    quoin_qualified element = array->type->target;
    element.qualifiers = array->qualifiers;
    element.space = array->space;
    if (array->alignment < element.type->alignment)
        element.alignment = array->alignment;
    return quoin_value_of(p, quoin_ctype_pointer(&p->types, element), array->address);
}

static const quoin_value *load_place(quoin_parser *p, const quoin_value *place) {
    const quoin_ctype *type = place->type;
    if (type->kind == QUOIN_C_ARRAY)
        return decay(p, place);
    quoin_value *value = quoin_value_new(p, type);
    quoin_ir_node *whole[QUOIN_C_MAX_LANES + 1] = {0};
    if (place->known) {
        value->lanes = place->known;
    } else if (place->lane_index && place->form == QUOIN_VALUE_MEMORY) {
        quoin_ir_node *exists = has_picked_lane(p, place, QUOIN_ABI_SITE_READ);
        load_memory(p, picked_place(p, place), whole);
        value->lanes[0] =
            quoin_ir_ternary(&p->builder, QUOIN_OP_SELECT, exists, whole[0], zero_lane(p, type));
    } else if (place->lane_index) {
        load_variables(p, place, place->whole_lanes, whole);
        value->lanes[0] = select_lane(p, whole, place->whole_lanes, place->lane_index);
    } else if (place->form == QUOIN_VALUE_VARIABLES) {
        load_variables(p, place, type->lanes, value->lanes);
    } else if (place->swizzle) {
        const quoin_ctype *vector = quoin_ctype_basic(&p->types, type->kind, place->whole_lanes);
        load_memory(p, quoin_value_part(p, place, vector, 0), whole);
        whole[place->whole_lanes] = zero_lane(p, type);
        for (uint32_t i = 0; i < type->lanes; i++)
            value->lanes[i] = whole[place->swizzle[i]];
    } else if (type->lanes) {
        load_memory(p, place, value->lanes);
    }
    return value;
}

const quoin_value *quoin_value_load(quoin_parser *p, const quoin_value *value) {
    if (value->form == QUOIN_VALUE_LOADED)
        return value;
    if (quoin_c_is_record(value->type)) {
        if (!value->type->alignment)
            QUOIN_RAISE(p, value->location, "'%s' is incomplete", QUOIN_SPELL(p, value->type));
        quoin_value *record = quoin_value_clone(p, value);
        record->is_lvalue = false;
        return record;
    }
    quoin_location location = p->builder.location;
    p->builder.location = value->location;
    value = load_place(p, value);
    p->builder.location = location;
    return value;
}

/* ---- Storing ---- */

static void store_memory(quoin_parser *p, const quoin_value *place, quoin_ir_node *const *lanes) {
    quoin_ir_node *operands[1 + QUOIN_C_MAX_LANES] = {place->address};
    for (uint32_t i = 0; i < place->type->lanes; i++)
        operands[1 + i] = place->type->kind == QUOIN_C_BOOL
                              ? quoin_lane_convert(p, lanes[i], QUOIN_C_BOOL, QUOIN_C_UINT)
                              : lanes[i];
    quoin_ir_node *store =
        quoin_ir_emit(&p->builder, QUOIN_OP_STORE, QUOIN_IR_VOID, 1 + place->type->lanes, operands);
    store->access = quoin_access_of(place);
    store->location = place->location;
}

/* In these, a NULL source stands for zeros. */
static void copy(quoin_parser *p, const quoin_value *to, const quoin_value *from);

static void copy_part(quoin_parser *p, const quoin_value *to, const quoin_value *from,
                      const quoin_ctype *type, uint64_t offset) {
    copy(p, quoin_value_part(p, to, type, offset),
         from ? quoin_value_part(p, from, type, offset) : NULL);
}

static quoin_value *part_at(quoin_parser *p, const quoin_value *object, const quoin_ctype *type,
                            quoin_ir_node *offset) {
    quoin_value *part = quoin_value_part(p, object, type, 0);
    part->address = quoin_address_add(p, object->address, offset);
    part->alignment = alignment_at(object->alignment, type->size);
    return part;
}

/* Copies the whole object as an array of equal pieces, whatever its members are. */
static void copy_pieces(quoin_parser *p, const quoin_value *to, const quoin_value *from,
                        const quoin_ctype *piece) {
    quoin_ir_builder *b = &p->builder;
    if (to->type->leaves <= MAX_UNROLLED_LEAVES) {
        for (uint64_t offset = 0; offset < to->type->size; offset += piece->size)
            copy_part(p, to, from, piece, offset);
        return;
    }
    quoin_ir_node *counter = quoin_ir_var(b, quoin_ir_const(b, QUOIN_IR_I32, 0));
    quoin_ir_node *loop = quoin_ir_emit(b, QUOIN_OP_LOOP, QUOIN_IR_VOID, 0, NULL);
    quoin_position outer = quoin_block_enter(p, &loop->body);
    quoin_ir_node *done = quoin_ir_get(b, counter);
    quoin_ir_node *is_last =
        quoin_ir_binary(b, QUOIN_OP_SLE, quoin_ir_const(b, QUOIN_IR_I32, to->type->size), done);
    quoin_ir_begin_if(b, is_last);
    quoin_ir_exit(b, loop);
    b->block = &loop->body;
    quoin_ir_node *offset = quoin_ir_convert(b, QUOIN_OP_SEXT, QUOIN_IR_I64, done);
    copy(p, part_at(p, to, piece, offset), from ? part_at(p, from, piece, offset) : NULL);
    quoin_ir_node *step = quoin_ir_const(b, QUOIN_IR_I32, piece->size);
    quoin_ir_set(b, counter, quoin_ir_binary(b, QUOIN_OP_ADD, done, step));
    quoin_block_leave(p, outer);
}

/* Copies member by member where it can, so that the passes see each member with its own type. */
static void copy(quoin_parser *p, const quoin_value *to, const quoin_value *from) {
    const quoin_ctype *type = to->type;
    quoin_check_size(p);
    if (type->lanes) {
        store_memory(p, to, (from ? quoin_value_load(p, from) : quoin_value_zero(p, type))->lanes);
    } else if (type->kind == QUOIN_C_ARRAY) {
        copy_pieces(p, to, from, type->target.type);
    } else if (type->kind == QUOIN_C_UNION || type->leaves > 4 * MAX_UNROLLED_LEAVES) {
        quoin_ckind word = quoin_ckind_integer(QUOIN_MIN(type->alignment, 4), false);
        copy_pieces(p, to, from, quoin_scalar_type(p, word));
    } else {
        for (size_t i = 0; i < type->members.count; i++) {
            const quoin_member *member = &type->members.items[i];
            copy_part(p, to, from, member->declared.type, member->offset);
        }
    }
}

const quoin_value *quoin_value_capture(quoin_parser *p, const quoin_value *value) {
    if (value->form != QUOIN_VALUE_MEMORY ||
        (value->is_temporary && value->alignment >= value->type->alignment))
        return value;
    quoin_value *temporary = quoin_value_temporary(p, value->type);
    temporary->location = value->location;
    copy(p, temporary, value);
    return temporary;
}

void quoin_value_clear(quoin_parser *p, const quoin_value *object) {
    copy(p, object, NULL);
}

void quoin_value_store(quoin_parser *p, const quoin_value *place, const quoin_value *value) {
    quoin_ir_builder *b = &p->builder;
    const quoin_ctype *type = place->type;
    QUOIN_ASSERT(place->form != QUOIN_VALUE_LOADED);
    QUOIN_ASSERT(quoin_c_is_aggregate(type) || value->form == QUOIN_VALUE_LOADED);
    if (quoin_c_is_aggregate(type)) {
        copy(p, place, value);
    } else if (place->lane_index && place->form == QUOIN_VALUE_MEMORY) {
        quoin_ir_node *exists = has_picked_lane(p, place, QUOIN_ABI_SITE_WRITE);
        quoin_ir_node *branch = quoin_ir_if(b, exists);
        quoin_position outer = quoin_block_enter(p, &branch->body);
        store_memory(p, picked_place(p, place), value->lanes);
        quoin_block_leave(p, outer);
    } else if (place->lane_index) {
        check_lane(p, place->lane_index, place->whole_lanes, QUOIN_ABI_SITE_WRITE);
        quoin_ir_node *narrow = narrow_index(p, place->lane_index);
        for (uint32_t i = 0; i < place->whole_lanes; i++)
            if (place->lanes[i])
                quoin_ir_set(b, place->lanes[i],
                             quoin_ir_ternary(b, QUOIN_OP_SELECT, is_lane(p, narrow, i),
                                              value->lanes[0], quoin_ir_get(b, place->lanes[i])));
    } else if (place->form == QUOIN_VALUE_VARIABLES) {
        for (uint32_t i = 0; i < type->lanes; i++)
            if (place->lanes[i])
                quoin_ir_set(b, place->lanes[i], value->lanes[i]);
    } else if (place->swizzle) {
        const quoin_ctype *lane = quoin_scalar_type(p, type->kind);
        for (uint32_t i = 0; i < type->lanes; i++)
            if (place->swizzle[i] < place->whole_lanes)
                store_memory(p, quoin_value_part(p, place, lane, place->swizzle[i] * lane->size),
                             &value->lanes[i]);
    } else {
        store_memory(p, place, value->lanes);
    }
}
