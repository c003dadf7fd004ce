#include "compiler/front/type.h"

#include <string.h>

static const struct {
    const char *name;
    uint32_t size;
    quoin_ir_type ir;
} kinds[QUOIN_C_POINTER + 1] = {
    [QUOIN_C_VOID] = {"void", 0, QUOIN_IR_VOID},
    [QUOIN_C_BOOL] = {"bool", 1, QUOIN_IR_BOOL},
    [QUOIN_C_CHAR] = {"char", 1, QUOIN_IR_I32},
    [QUOIN_C_UCHAR] = {"uchar", 1, QUOIN_IR_I32},
    [QUOIN_C_SHORT] = {"short", 2, QUOIN_IR_I32},
    [QUOIN_C_USHORT] = {"ushort", 2, QUOIN_IR_I32},
    [QUOIN_C_INT] = {"int", 4, QUOIN_IR_I32},
    [QUOIN_C_UINT] = {"uint", 4, QUOIN_IR_I32},
    [QUOIN_C_LONG] = {"long", 8, QUOIN_IR_I64},
    [QUOIN_C_ULONG] = {"ulong", 8, QUOIN_IR_I64},
    [QUOIN_C_HALF] = {"half", 2, QUOIN_IR_I32},
    [QUOIN_C_BFLOAT] = {"bfloat", 2, QUOIN_IR_I32},
    [QUOIN_C_FLOAT] = {"float", 4, QUOIN_IR_F32},
    [QUOIN_C_DOUBLE] = {"double", 8, QUOIN_IR_F64},
    [QUOIN_C_TILE_A] = {"quoin_tile_a", 8, QUOIN_IR_TILE_A},
    [QUOIN_C_TILE_B] = {"quoin_tile_b", 8, QUOIN_IR_TILE_B},
    [QUOIN_C_TILE_C] = {"quoin_tile_c", 8, QUOIN_IR_TILE_C},
    [QUOIN_C_IMAGE] = {"image", 8, QUOIN_IR_PTR},
    [QUOIN_C_POINTER] = {NULL, 8, QUOIN_IR_PTR},
};

uint32_t quoin_ckind_size(quoin_ckind kind) {
    return kinds[kind].size;
}

quoin_ckind quoin_ckind_integer(uint32_t size, bool is_signed) {
    quoin_ckind kind = size == 1   ? QUOIN_C_CHAR
                       : size == 2 ? QUOIN_C_SHORT
                       : size == 4 ? QUOIN_C_INT
                                   : QUOIN_C_LONG;
    return is_signed ? kind : kind + 1;
}

quoin_ir_type quoin_ctype_ir(const quoin_ctype *type) {
    return type->kind <= QUOIN_C_POINTER ? kinds[type->kind].ir : QUOIN_IR_VOID;
}

uint32_t quoin_ctype_element_size(const quoin_ctype *type) {
    while (type->kind == QUOIN_C_ARRAY)
        type = type->target.type;
    return (uint32_t)type->size;
}

const quoin_ctype *quoin_ctype_innermost(const quoin_ctype *type) {
    while (!type->name)
        type = type->target.type;
    return type;
}

const quoin_ctype *quoin_ctype_basic(quoin_ctypes *types, quoin_ckind kind, uint32_t lanes) {
    if (types->basic[kind][lanes])
        return types->basic[kind][lanes];
    quoin_ctype *type = QUOIN_NEW(types->arena, quoin_ctype);
    type->kind = kind;
    type->lanes = kind == QUOIN_C_VOID ? 0 : lanes;
    type->size = type->alignment = kinds[kind].size * (lanes == 3 ? 4 : lanes);
    type->leaves = 1;
    type->has_tile = quoin_ir_is_tile(kinds[kind].ir);
    type->name = lanes == 1 ? kinds[kind].name
                            : quoin_arena_format(types->arena, "%s%u", kinds[kind].name, lanes);
    return types->basic[kind][lanes] = type;
}

const quoin_ctype *quoin_ctype_pointer(quoin_ctypes *types, quoin_qualified target) {
    quoin_ctype *type = QUOIN_NEW(types->arena, quoin_ctype);
    type->kind = QUOIN_C_POINTER;
    type->leaves = type->lanes = 1;
    type->size = type->alignment = kinds[QUOIN_C_POINTER].size;
    type->depth = target.type->depth + 1;
    type->target = target;
    return type;
}

const quoin_ctype *quoin_ctype_array(quoin_ctypes *types, quoin_qualified element,
                                     uint64_t length) {
    quoin_ctype *type = QUOIN_NEW(types->arena, quoin_ctype);
    type->kind = QUOIN_C_ARRAY;
    type->alignment = length ? quoin_qualified_alignment(element) : 0;
    type->depth = element.type->depth + 1;
    type->size = element.type->size * length;
    type->length = length;
    type->leaves = element.type->leaves * length;
    type->has_union = element.type->has_union;
    type->has_tile = element.type->has_tile;
    type->target = (quoin_qualified){.type = element.type, .alias = element.alias};
    return type;
}

/* ---- Hashing ---- */

static uint64_t mix_text(uint64_t hash, const char *text) {
    while (*text)
        hash = quoin_hash_mix(hash, (unsigned char)*text++);
    return hash;
}

uint64_t quoin_ctype_hash(const quoin_ctype *type) {
    if (type->name)
        return mix_text(type->layout, type->name);
    const quoin_ctype *target = type->target.type;
    uint64_t hash = quoin_hash_mix(quoin_hash_mix(quoin_hash_mix(0, type->kind), type->length),
                                   type->target.space);
    for (size_t i = 0; i < type->members.count; i++)
        hash = quoin_hash_mix(hash, quoin_ctype_hash(type->members.items[i].declared.type));
    if (type->kind == QUOIN_C_POINTER && quoin_c_is_record(target) && !target->is_anonymous)
        return mix_text(hash, target->name);
    return quoin_hash_mix(hash, quoin_ctype_hash(target));
}

/* ---- Structs and unions ---- */

static size_t count_names(const quoin_ctype *type) {
    size_t count = 0;
    for (size_t i = 0; i < type->members.count; i++) {
        const quoin_member *member = &type->members.items[i];
        count += member->name ? 1 : count_names(member->declared.type);
    }
    return count;
}

typedef struct quoin_member_slot {
    const quoin_name *name;
    const quoin_member *member;
} slot;

/* The name's slot, or the empty one where it belongs. */
static slot *find_slot(const quoin_ctype *type, const quoin_name *name) {
    size_t i = name->hash % type->slot_count;
    while (type->slots[i].name && type->slots[i].name != name)
        i = (i + 1) % type->slot_count;
    return &type->slots[i];
}

const quoin_member *quoin_ctype_member(const quoin_ctype *type, const quoin_name *name) {
    return type->slot_count ? find_slot(type, name)->member : NULL;
}

/* Adds the member's name to the type's index, as a way to outermost. For an unnamed member, adds
 * all the names inside it. Returns a member whose name is already in use, or NULL. */
static const quoin_member *index_member(quoin_ctype *type, const quoin_member *member,
                                        const quoin_member *outermost) {
    if (member->name) {
        slot *place = find_slot(type, member->name);
        if (place->name)
            return member;
        *place = (slot){member->name, outermost};
        return NULL;
    }
    const quoin_ctype *inner = member->declared.type;
    const quoin_member *taken = NULL;
    for (size_t i = 0; i < inner->members.count && !taken; i++)
        taken = index_member(type, &inner->members.items[i], outermost);
    return taken;
}

const quoin_member *quoin_ctype_lay_out(quoin_ctypes *types, quoin_ctype *type,
                                        uint32_t alignment) {
    type->slot_count = 2 * count_names(type) + 1;
    type->slots = QUOIN_NEW_ARRAY(types->arena, slot, type->slot_count);
    type->alignment = QUOIN_MAX(alignment, 1);
    type->has_union = type->kind == QUOIN_C_UNION;

    for (size_t i = 0; i < type->members.count; i++) {
        quoin_member *member = &type->members.items[i];
        const quoin_ctype *inner = member->declared.type;
        if (type->kind == QUOIN_C_STRUCT)
            member->offset = quoin_align_up(type->size, member->declared.alignment);
        type->size = QUOIN_MAX(type->size, member->offset + inner->size);
        type->alignment = QUOIN_MAX(type->alignment, member->declared.alignment);
        type->depth = QUOIN_MAX(type->depth, inner->depth + 1);
        type->leaves += inner->leaves;
        type->has_union |= inner->has_union;
        type->has_tile |= inner->has_tile;
        type->layout =
            quoin_hash_mix(quoin_hash_mix(type->layout, member->offset), quoin_ctype_hash(inner));
        type->layout = quoin_hash_mix(type->layout, member->name ? member->name->hash : 0);
        const quoin_member *taken = index_member(type, member, member);
        if (taken)
            return taken;
    }
    type->size = quoin_align_up(type->size, type->alignment);
    type->layout = quoin_hash_mix(type->layout, type->size);
    if (type->kind == QUOIN_C_UNION)
        type->leaves = type->size / QUOIN_MIN(type->alignment, 4);
    type->leaves = QUOIN_MAX(type->leaves, 1);
    return NULL;
}

/* ---- Comparing and naming ---- */

static bool match(const quoin_ctype *a, const quoin_ctype *b, bool across_units) {
    if (a == b)
        return true;
    if (a->kind != b->kind)
        return false;
    if (a->name)
        return across_units && !strcmp(a->name, b->name) &&
               (!a->alignment || !b->alignment || a->layout == b->layout);
    if (a->target.space != b->target.space || a->members.count != b->members.count ||
        (a->length && b->length && a->length != b->length))
        return false;
    for (size_t i = 0; i < a->members.count; i++)
        if (!match(a->members.items[i].declared.type, b->members.items[i].declared.type,
                   across_units))
            return false;
    return match(a->target.type, b->target.type, across_units);
}

bool quoin_ctype_same(const quoin_ctype *a, const quoin_ctype *b) {
    return match(a, b, false);
}

bool quoin_ctype_compatible(const quoin_ctype *a, const quoin_ctype *b) {
    return match(a, b, true);
}

const char *quoin_space_name(quoin_ir_space space) {
    static const char *const names[] = {"private", "global", "constant", "local"};
    return names[space];
}

const char *quoin_ctype_spell(quoin_ctypes *types, const quoin_ctype *type) {
    if (type->name)
        return type->name;
    quoin_text text = {.arena = types->arena};
    if (type->kind == QUOIN_C_ARRAY) {
        const quoin_ctype *element = type;
        while (element->kind == QUOIN_C_ARRAY)
            element = element->target.type;
        quoin_text_add(&text, quoin_ctype_spell(types, element));
        for (; type != element; type = type->target.type)
            quoin_text_format(&text, "[%.0llu]", (unsigned long long)type->length);
        return text.data;
    }
    if (type->target.space != QUOIN_SPACE_PRIVATE)
        quoin_text_format(&text, "%s ", quoin_space_name(type->target.space));
    if (type->target.qualifiers & QUOIN_ABI_CONST)
        quoin_text_add(&text, "const ");
    quoin_text_add(&text, quoin_ctype_spell(types, type->target.type));
    quoin_text_add(&text, type->kind == QUOIN_C_POINTER ? " *" : " ()");
    return text.data;
}
