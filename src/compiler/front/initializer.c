/* initializer.c: initializers.
 *
 * A recursive reader follows the braces and designators as C99 6.7.8 says, and flattens them into a
 * list of values with their byte offsets and their code. That list then becomes either stores to an
 * object, each before the next value is computed, or the bytes of a constant table.
 */
#include <string.h>

#include "compiler/front/generic.h"

typedef struct reader {
    quoin_parser *p;
    quoin_initializer *out;
    /* An expression that had to be parsed to learn its type, and turned out to initialize a member
     * further in. */
    const quoin_value *pending;
    quoin_ir_block code; /* since the last part */
    uint64_t end;        /* no byte from here on has a value */
} reader;

typedef struct object {
    const quoin_ctype *type;
    uint64_t offset;
    bool is_member;
} object;

/* A designator [first ... last], and those before it. Its value is read for the last element. */
typedef struct range {
    const struct range *outer;
    uint64_t copies, stride; /* how many elements precede the last, and their size */
} range;

static uint64_t read_value(reader *r, object whole);

static void add_part(reader *r, object where, const quoin_value *value) {
    QUOIN_PUSH(r->p->arena, r->out->parts,
               (quoin_initial){where.offset, where.type, value, r->code});
    r->code = (quoin_ir_block){0};
}

static uint64_t child_count(const quoin_ctype *type) {
    if (type->kind == QUOIN_C_ARRAY)
        return type->length ? type->length : UINT64_MAX;
    return type->kind == QUOIN_C_UNION ? QUOIN_MIN(type->members.count, 1) : type->members.count;
}

static object child(object whole, uint64_t index) {
    const quoin_ctype *type = whole.type;
    if (type->kind == QUOIN_C_ARRAY)
        return (object){type->target.type, whole.offset + index * type->target.type->size, false};
    const quoin_member *member = &type->members.items[index];
    return (object){member->declared.type, whole.offset + member->offset, true};
}

/* GCC's first form of ".name =". */
static bool is_old_designator(const quoin_token *token) {
    return token->kind == QUOIN_TOKEN_NAME && token[1].kind == QUOIN_TOKEN_COLON;
}

static bool is_designator(const quoin_token *token) {
    return token->kind == QUOIN_TOKEN_DOT || token->kind == QUOIN_TOKEN_LEFT_BRACKET ||
           is_old_designator(token);
}

/* Only the whole object can take its length from the values. */
static void refuse_flexible(const reader *r, object where) {
    if (where.is_member && where.type->kind == QUOIN_C_ARRAY && !where.type->length)
        QUOIN_RAISE(r->p, r->p->token->location,
                    "values for a flexible array member are unsupported");
}

/* Reads values for the children from index on, up to a designator or a closing brace. The comma
 * before that stays unread. */
static void read_rest(reader *r, object whole, uint64_t index) {
    quoin_parser *p = r->p;
    for (; index < child_count(whole.type) && quoin_at(p, QUOIN_TOKEN_COMMA) &&
           p->token[1].kind != QUOIN_TOKEN_RIGHT_BRACE && !is_designator(p->token + 1);
         index++) {
        quoin_advance(p);
        read_value(r, child(whole, index));
    }
}

static uint64_t read_index(quoin_parser *p, const quoin_ctype *type, quoin_location location) {
    int64_t index = quoin_parse_integer(p, "a designator's index");
    if (type->kind != QUOIN_C_ARRAY || index < 0 || index >= QUOIN_MAX_OBJECT_BYTES ||
        (uint64_t)index >= child_count(type))
        QUOIN_RAISE(p, location, "'%s' has no element %lld", QUOIN_SPELL(p, type),
                    (long long)index);
    return (uint64_t)index;
}

/* designator: '[' constant [ '...' constant ] ']' | '.' name | name
 *
 * If the name is inside an unnamed member, gives that member's index and leaves the designator
 * unread.
 */
static uint64_t read_designator(quoin_parser *p, const quoin_ctype *type, range *span) {
    const quoin_token *token = is_old_designator(p->token) ? p->token : quoin_advance(p);
    if (token->kind == QUOIN_TOKEN_LEFT_BRACKET) {
        uint64_t first = read_index(p, type, token->location);
        uint64_t last =
            quoin_accept(p, QUOIN_TOKEN_ELLIPSIS) ? read_index(p, type, token->location) : first;
        quoin_expect(p, QUOIN_TOKEN_RIGHT_BRACKET);
        if (last < first)
            QUOIN_RAISE(p, token->location, "this range of elements is empty");
        span->copies = last - first;
        span->stride = type->target.type->size;
        return last;
    }
    const quoin_token *name = quoin_expect_identifier(p);
    const quoin_member *member =
        quoin_c_is_record(type) ? quoin_ctype_member(type, name->name) : NULL;
    if (!member)
        QUOIN_RAISE(p, name->location, "'%s' has no member '%s'", QUOIN_SPELL(p, type),
                    name->name->text);
    if (!member->name)
        p->token = token;
    return (uint64_t)(member - type->members.items);
}

/* Gives the parts from `first` on to each range's other elements. Their code runs only once. */
static void repeat_parts(reader *r, size_t first, const range *span) {
    for (; span; span = span->outer) {
        size_t end = r->out->parts.count;
        r->p->operation_count += span->copies * (end - first);
        quoin_check_size(r->p);
        for (uint64_t copy = 1; copy <= span->copies && first < end; copy++) {
            for (size_t i = first; i < end; i++) {
                quoin_initial part = r->out->parts.items[i];
                add_part(r, (object){part.type, part.offset - copy * span->stride, false},
                         part.value);
            }
        }
    }
}

/* ( designator { designator } '=' | name ':' ) value. Returns the index of the first. */
static uint64_t read_designated(reader *r, object whole, const range *outer) {
    range span = {.outer = outer};
    refuse_flexible(r, whole);
    quoin_token_kind separator =
        is_old_designator(r->p->token) ? QUOIN_TOKEN_COLON : QUOIN_TOKEN_ASSIGN;
    uint64_t index = read_designator(r->p, whole.type, &span);
    const range *ranges = span.copies ? &span : outer;
    object inner = child(whole, index);
    r->out->has_designators = true;
    if (is_designator(r->p->token)) {
        read_rest(r, inner, read_designated(r, inner, ranges) + 1);
    } else {
        size_t first = r->out->parts.count;
        quoin_expect(r->p, separator);
        if (ranges && r->end) /* the elements before the last may have values */
            r->end = QUOIN_MAX(r->end, inner.offset + inner.type->size);
        read_value(r, inner);
        repeat_parts(r, first, ranges);
    }
    return index;
}

static bool list_continues(quoin_parser *p) {
    if (!quoin_at(p, QUOIN_TOKEN_RIGHT_BRACE) && !quoin_accept(p, QUOIN_TOKEN_COMMA))
        quoin_expected(p, "',' or '}'");
    return !quoin_accept(p, QUOIN_TOKEN_RIGHT_BRACE);
}

/* Skips a value that has no place. Only the first in a list gets the warning. */
static void skip_excess(quoin_parser *p, const quoin_ctype *type, bool is_first) {
    if (is_first)
        quoin_warn(p->context, p->token->location, "too many values for '%s'; these are ignored",
                   QUOIN_SPELL(p, type));
    quoin_skip_operand(p);
}

static void skip_rest(quoin_parser *p, const quoin_ctype *type) {
    for (bool is_first = true; list_continues(p); is_first = false)
        skip_excess(p, type, is_first);
}

static bool is_text(const quoin_ctype *type) {
    const quoin_ctype *element = type->target.type;
    return type->kind == QUOIN_C_ARRAY && quoin_c_is_integer(element) && element->size == 1;
}

/* Returns the string's length with its NUL. */
static uint64_t read_text(reader *r, object whole) {
    quoin_parser *p = r->p;
    p->builder.location = p->token->location;
    quoin_text text = quoin_parse_string_bytes(p);
    if (text.size > child_count(whole.type))
        quoin_warn(p->context, p->builder.location, "a string of %zu characters is cut to fit '%s'",
                   text.size, QUOIN_SPELL(p, whole.type));
    for (size_t i = 0; i < text.size && i < child_count(whole.type); i++) {
        const quoin_value *byte = quoin_value_integer(p, QUOIN_C_UCHAR, (uint8_t)text.data[i]);
        add_part(r, child(whole, i), quoin_convert(p, byte, whole.type->target.type));
        quoin_check_size(p);
    }
    return text.size + 1;
}

/* What follows an aggregate's '{'. Returns 1 + the highest index that it initializes. */
static uint64_t read_list(reader *r, object whole) {
    quoin_parser *p = r->p;
    uint64_t index = 0, reached = 0;
    if (quoin_accept(p, QUOIN_TOKEN_RIGHT_BRACE))
        return 0;
    if (is_text(whole.type) && quoin_at(p, QUOIN_TOKEN_STRING)) {
        reached = read_text(r, whole);
        skip_rest(p, whole.type);
        return reached;
    }
    do {
        if (is_designator(p->token))
            index = read_designated(r, whole, NULL);
        else if (index < child_count(whole.type))
            read_value(r, child(whole, index));
        else
            skip_excess(p, whole.type, index == child_count(whole.type));
        index++;
        reached = QUOIN_MAX(reached, index);
    } while (list_continues(p));
    return reached;
}

static const quoin_value *take_expression(reader *r) {
    const quoin_value *value = r->pending ? r->pending : quoin_parse_assignment(r->p);
    r->pending = NULL;
    return quoin_value_load(r->p, value);
}

static const quoin_value *read_lanes(reader *r, const quoin_ctype *type);

/* One value in the braces of a scalar or a vector. It may have braces of its own. */
static const quoin_value *read_lane(reader *r, const quoin_ctype *type) {
    quoin_parser *p = r->p;
    if (!quoin_accept(p, QUOIN_TOKEN_LEFT_BRACE))
        return take_expression(r);
    quoin_nest(p);
    const quoin_value *value =
        read_lanes(r, type->lanes > 1 ? quoin_scalar_type(p, type->kind) : type);
    quoin_unnest(p);
    return value;
}

/* What follows the '{' of a scalar or a vector. Lanes that it leaves out are zero. */
static const quoin_value *read_lanes(reader *r, const quoin_ctype *type) {
    quoin_parser *p = r->p;
    quoin_value *result = quoin_value_zero(p, type);
    if (quoin_accept(p, QUOIN_TOKEN_RIGHT_BRACE))
        return result;
    uint32_t count = 0;
    do {
        const quoin_value *part = read_lane(r, type);
        uint32_t lanes = QUOIN_MAX(part->type->lanes, 1);
        if (count + lanes > type->lanes)
            QUOIN_RAISE(p, part->location, "too many values for '%s'", QUOIN_SPELL(p, type));
        part = quoin_convert(
            p, part, type->lanes > 1 ? quoin_ctype_basic(&p->types, type->kind, lanes) : type);
        memcpy(result->lanes + count, part->lanes, lanes * sizeof *part->lanes);
        result->location = part->location;
        count += lanes;
    } while (type->lanes > 1 && list_continues(p));
    if (type->lanes == 1)
        skip_rest(p, type);
    return result;
}

/* value: assignment | '{' ... '}', or an aggregate's values without their braces. For an array,
 * returns the length that the value implies. */
static uint64_t read_value(reader *r, object whole) {
    quoin_parser *p = r->p;
    const quoin_ctype *type = whole.type;
    bool has_brace = !r->pending && quoin_accept(p, QUOIN_TOKEN_LEFT_BRACE);
    bool is_string = !r->pending && is_text(type) && quoin_at(p, QUOIN_TOKEN_STRING);
    uint64_t length = 0, end = r->end;
    quoin_nest(p);
    /* After a designator has gone back, braces or a string replace all that the object held. */
    if (!type->lanes && (has_brace || is_string) && whole.offset < end) {
        add_part(r, whole, NULL);
        r->end = whole.offset;
    }
    if (!has_brace || !quoin_at(p, QUOIN_TOKEN_RIGHT_BRACE))
        refuse_flexible(r, whole);
    if (type->lanes) {
        add_part(r, whole,
                 has_brace ? read_lanes(r, type) : quoin_convert(p, take_expression(r), type));
    } else if (has_brace) {
        length = read_list(r, whole);
    } else if (is_string) {
        length = read_text(r, whole);
    } else {
        if (quoin_c_is_record(type) && (r->pending || !quoin_at(p, QUOIN_TOKEN_STRING)))
            r->pending = take_expression(r);
        if (r->pending && r->pending->type == type) {
            add_part(r, whole, take_expression(r));
        } else if (!child_count(type)) {
            QUOIN_RAISE(p, r->pending ? r->pending->location : p->token->location,
                        "'%s' is empty, and takes only '{}'", QUOIN_SPELL(p, type));
        } else {
            read_value(r, child(whole, 0));
            read_rest(r, whole, 1);
        }
    }
    r->end = QUOIN_MAX(QUOIN_MAX(r->end, end), whole.offset + type->size);
    quoin_unnest(p);
    return length;
}

static void read_whole(reader *r, const quoin_ctype *type) {
    quoin_parser *p = r->p;
    quoin_location location = p->token->location;
    if (!type->alignment && type->kind != QUOIN_C_ARRAY)
        QUOIN_RAISE(p, location, "the incomplete type '%s' has no values", QUOIN_SPELL(p, type));
    if (!quoin_at(p, QUOIN_TOKEN_LEFT_BRACE) &&
        !(is_text(type) && quoin_at(p, QUOIN_TOKEN_STRING))) {
        if (type->kind == QUOIN_C_ARRAY)
            quoin_expected(p, "an array's values in braces");
        add_part(r, (object){.type = type}, quoin_convert(p, take_expression(r), type));
        return;
    }
    uint64_t length = read_value(r, (object){.type = type});
    if (!type->alignment) {
        if (!length)
            QUOIN_RAISE(p, location, "an array needs at least one element");
        r->out->type = quoin_checked_array(p, type->target, length, location);
    }
}

quoin_initializer quoin_parse_initializer(quoin_parser *p, const quoin_ctype *type) {
    quoin_initializer initializer = {.type = type};
    reader r = {.p = p, .out = &initializer};
    quoin_ir_block *outer = p->builder.block;
    p->builder.block = &r.code;
    read_whole(&r, type);
    p->builder.block = outer;
    QUOIN_ASSERT(!r.code.first);
    return initializer;
}

/* ---- Applying an initializer ---- */

static bool covers_everything(const quoin_initializer *initializer) {
    uint64_t leaves = 0;
    for (size_t i = 0; i < initializer->parts.count; i++) {
        if (initializer->parts.items[i].type == initializer->type)
            return true;
        leaves += initializer->parts.items[i].type->leaves;
    }
    return !initializer->has_designators && !initializer->type->has_union &&
           leaves == initializer->type->leaves;
}

quoin_value *quoin_initialize_object(quoin_parser *p, const quoin_value *storage,
                                     const quoin_initializer *initializer) {
    quoin_value *whole = quoin_value_clone(p, storage);
    whole->type = initializer->type;
    if (whole->form == QUOIN_VALUE_VARIABLES) {
        quoin_block_splice(p, &initializer->parts.items[0].code);
        quoin_value_store(p, whole, initializer->parts.items[0].value);
        return whole;
    }
    whole->address->root->size = whole->type->size;
    if (!covers_everything(initializer))
        quoin_value_clear(p, whole);
    for (size_t i = 0; i < initializer->parts.count; i++) {
        const quoin_initial *part = &initializer->parts.items[i];
        quoin_block_splice(p, &part->code);
        quoin_value *place = quoin_value_part(p, whole, part->type, part->offset);
        quoin_check_size(p);
        if (part->value)
            quoin_value_store(p, place, part->value);
        else
            quoin_value_clear(p, place);
    }
    return whole;
}

/* A kernel's excerpt gives each root a new address, unless a table holds it. Such addresses are
 * counted apart from the others, so that only another stored address can shift one. */
static uint64_t store_address(quoin_parser *p, quoin_ir_root *table, quoin_ir_root *pointee) {
    if (!pointee->address_is_stored)
        pointee->address =
            (UINT64_C(1) << 58) + ((uint64_t)p->module->stored_address_count++ << 32);
    pointee->address_is_stored = true;
    QUOIN_PUSH(p->arena, table->pointees, pointee);
    return pointee->address;
}

/* The table's is_address, from one of its bytes on. */
static bool *address_marks(quoin_parser *p, quoin_ir_root *table, const uint8_t *bytes) {
    if (!table->is_address)
        table->is_address = QUOIN_NEW_ARRAY(p->arena, bool, table->size);
    return table->is_address + (bytes - table->bytes);
}

/* Writes some of a table's bytes. False if the value is not constant. */
static bool write_constant(quoin_parser *p, quoin_ir_root *table, uint8_t *bytes,
                           const quoin_value *value) {
    const quoin_ctype *type = value->type;
    quoin_ir_root *root;
    uint64_t offset;
    if (quoin_c_is_record(type)) {
        if (!quoin_address_is_constant(value->address, &root, &offset) || !root || !root->bytes ||
            offset > root->size || type->size > root->size - offset)
            return false;
        memmove(bytes, root->bytes + offset, type->size);
        if (root->is_address)
            memmove(address_marks(p, table, bytes), root->is_address + offset, type->size);
        if (root->pointees.count) /* the copy leads to them by way of its source */
            store_address(p, table, root);
        return true;
    }
    for (uint32_t i = 0; i < type->lanes; i++) {
        uint64_t bits = value->lanes[i]->immediate;
        if (type->kind == QUOIN_C_POINTER) {
            if (!quoin_address_is_constant(value->lanes[i], &root, &offset))
                return false;
            bits = offset + (root ? store_address(p, table, root) : 0);
            memset(address_marks(p, table, bytes), true, type->size);
        } else if (!quoin_ir_is_const(value->lanes[i])) {
            return false;
        }
        for (uint32_t byte = 0; byte < quoin_ckind_size(type->kind); byte++)
            *bytes++ = (uint8_t)(bits >> (8 * byte));
    }
    return true;
}

void quoin_initialize_table(quoin_parser *p, quoin_ir_root *root,
                            const quoin_initializer *initializer) {
    uint8_t *bytes;
    uint64_t written = 0;
    quoin_table_reserve(p, root, initializer->type, &bytes);
    for (size_t i = 0; i < initializer->parts.count; i++) {
        const quoin_initial *part = &initializer->parts.items[i];
        quoin_block_splice(p, &part->code); /* for its side effects, as in {(i++, 1)} */
        written += part->type->size;
        if (written > 4 * (uint64_t)QUOIN_MAX_CONSTANT_BYTES)
            QUOIN_RAISE(p, root->location, "this initializer writes more than the limit of %d MiB",
                        4 * (QUOIN_MAX_CONSTANT_BYTES >> 20));
        if (!part->value)
            memset(bytes + part->offset, 0, part->type->size);
        else if (!write_constant(p, root, bytes + part->offset, part->value))
            QUOIN_RAISE(p, part->value->location,
                        "a value in constant memory must be known at compile time");
    }
}
