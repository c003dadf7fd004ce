/* printf.c: checks a format against its arguments, and rewrites it as base/abi.h asks.
 *
 * A string that is known here is copied into the format. The kernel copies any other into the print
 * record. A vector's conversion is repeated for each lane. A mistake in a call draws a warning, and
 * something harmless is printed.
 */
#include <string.h>

#include "compiler/front/call.h"
#include "compiler/ir/transform.h"

/* How many strings in one call may be chosen by ?:, and how many the kernel may copy. The second
 * keeps the work-items that print at one time from making the record's count wrap. */
enum { MAX_CHOICES = 6, MAX_UNKNOWN_STRINGS = 16, MAX_FIELD_BYTES = QUOIN_ABI_MAX_FIELD_BYTES };

enum { MAX_SEARCHED_POINTEES = 1024 };

typedef struct conversion {
    const char *options; /* flags, width and precision, as written */
    int options_length;
    bool is_left_aligned, has_star_width, has_star_precision;
    size_t width, precision, lanes; /* precision is SIZE_MAX if there is none */
    uint32_t size;                  /* that the length asks for, or 0 */
    char letter;                    /* 0 if there is no such conversion */
    quoin_ir_node *stars[2];
    size_t star_count;
} conversion;

typedef struct unknown_string {
    const quoin_value *pointer;
    quoin_ir_node *length;
} unknown_string;

typedef struct printer {
    quoin_parser *p;
    quoin_location location; /* of the format */
    quoin_text format;
    QUOIN_LIST(quoin_ir_node *) values;
    QUOIN_LIST(unknown_string) strings;
} printer;

/* The root whose address a LOAD reads from a table, as from a `constant char *constant`. */
static quoin_ir_root *stored_root(const quoin_ir_node *load, uint64_t *offset) {
    quoin_ir_root *table;
    uint64_t at, address;
    if (!quoin_address_is_constant(load->operands[0], &table, &at) || !table || !table->bytes ||
        table->size < sizeof address || at > table->size - sizeof address)
        return NULL;
    memcpy(&address, table->bytes + at, sizeof address);
    for (size_t i = 0; i < QUOIN_MIN(table->pointees.count, MAX_SEARCHED_POINTEES); i++) {
        *offset = address - table->pointees.items[i]->address;
        if (*offset < table->pointees.items[i]->size)
            return table->pointees.items[i];
    }
    return NULL;
}

/* The text that a pointer is known to point to, or NULL. Tables end in a spare NUL. */
static const char *known_string(const quoin_value *value) {
    quoin_ir_root *root;
    uint64_t offset;
    if (value->type->kind != QUOIN_C_POINTER)
        return NULL;
    if (value->lanes[0]->op == QUOIN_OP_LOAD)
        root = stored_root(value->lanes[0], &offset);
    else
        quoin_address_is_constant(value->lanes[0], &root, &offset);
    if (!root || !root->bytes || offset >= root->size)
        return NULL;
    return (const char *)root->bytes + offset;
}

static size_t read_number(printer *out, const char **text) {
    size_t value = 0;
    for (; **text >= '0' && **text <= '9'; ++*text) {
        value = value * 10 + (size_t)(**text - '0');
        if (value > MAX_FIELD_BYTES)
            QUOIN_RAISE(out->p, out->location, "a printf field is wider than the limit of %d",
                        MAX_FIELD_BYTES);
    }
    return value;
}

/* What follows a '%': flags [ width ] [ '.' precision ] [ 'v' lanes ] [ length ] letter */
static conversion read_conversion(printer *out, const char **cursor) {
    static const struct {
        const char *text;
        uint32_t size;
    } lengths[] = {{"hh", 1}, {"hl", 4}, {"h", 2}, {"ll", 8}, {"l", 8},
                   {"z", 8},  {"j", 8},  {"t", 8}, {"L", 8}};
    const char *text = *cursor;
    conversion found = {.options = text, .precision = SIZE_MAX, .lanes = 1};
    for (; *text && strchr("-+ #0", *text); text++)
        found.is_left_aligned |= *text == '-';
    found.has_star_width = *text == '*';
    text += found.has_star_width;
    found.width = found.has_star_width ? 0 : read_number(out, &text);
    if (*text == '.') {
        found.has_star_precision = *++text == '*';
        text += found.has_star_precision;
        found.precision = found.has_star_precision ? SIZE_MAX : read_number(out, &text);
    }
    found.options_length = (int)(text - found.options);
    if (*text == 'v') {
        text++;
        found.lanes = read_number(out, &text);
    }
    for (size_t i = 0; i < QUOIN_COUNT(lengths) && !found.size; i++) {
        size_t length = strlen(lengths[i].text);
        found.size = strncmp(text, lengths[i].text, length) ? 0 : lengths[i].size;
        text += found.size ? length : 0;
    }
    if (*text && strchr("diouxXcfFeEgGaAsp", *text) && found.options_length <= 16)
        found.letter = *text;
    else
        quoin_warn(out->p->context, out->location, "printf has no conversion '%%%.*s'",
                   (int)QUOIN_MIN(text - *cursor + (*text >= ' ' && *text <= '~'), 24), *cursor);
    *cursor = text + 1;
    return found;
}

static void add_string(printer *out, conversion field, const quoin_value *value) {
    const char *text = known_string(value);
    size_t length = strnlen(text, field.precision);
    quoin_count_constant(out->p, QUOIN_MAX(length, field.width), value->location);
    int padding = (int)(field.width > length ? field.width - length : 0);
    quoin_text_format(&out->format, "%*s", field.is_left_aligned ? 0 : padding, "");
    for (size_t i = 0; i < length; i++)
        quoin_text_append(&out->format, text[i] == '%' ? "%%" : text + i, text[i] == '%' ? 2 : 1);
    quoin_text_format(&out->format, "%*s", field.is_left_aligned ? padding : 0, "");
}

static quoin_ir_node *star_value(quoin_parser *p, const quoin_value *value) {
    if (quoin_c_is_integer(value->type) && value->type->lanes == 1)
        return quoin_lane_convert(p, value->lanes[0], value->type->kind, QUOIN_C_INT);
    quoin_warn(p->context, value->location, "printf's '*' is not for '%s'",
               QUOIN_SPELL(p, value->type));
    return quoin_ir_const(&p->builder, QUOIN_IR_I32, 0);
}

static void add_conversion(printer *out, conversion field, const char *length,
                           quoin_ir_node *value) {
    quoin_text_format(&out->format, "%%%.*s%s%c", field.options_length, field.options, length,
                      field.letter);
    for (size_t i = 0; i < field.star_count; i++)
        QUOIN_PUSH(out->p->arena, out->values, field.stars[i]);
    QUOIN_PUSH(out->p->arena, out->values, value);
}

/* ---- Strings that only the running kernel knows ---- */

/* A LOOP over a string's bytes, up to an I32 count. The builder is left inside it. */
typedef struct byte_loop {
    quoin_ir_node *loop, *counter, *index, *byte;
    quoin_position outer;
} byte_loop;

static void exit_if(quoin_parser *p, quoin_ir_node *test, quoin_ir_node *loop) {
    quoin_ir_builder leaving = p->builder;
    leaving.block = &quoin_ir_if(&p->builder, test)->body;
    quoin_ir_exit(&leaving, loop);
}

static byte_loop begin_bytes(quoin_parser *p, const quoin_value *string, quoin_ir_node *count) {
    quoin_ir_builder *b = &p->builder;
    byte_loop each = {.counter = quoin_ir_var(b, quoin_ir_const(b, QUOIN_IR_I32, 0))};
    each.loop = quoin_ir_emit(b, QUOIN_OP_LOOP, QUOIN_IR_VOID, 0, NULL);
    each.loop->immediate = QUOIN_IR_NEVER_UNROLL;
    each.outer = quoin_block_enter(p, &each.loop->body);
    each.index = quoin_ir_get(b, each.counter);
    exit_if(p, quoin_ir_binary(b, QUOIN_OP_SLE, count, each.index), each.loop);
    quoin_qualified byte = {.type = quoin_scalar_type(p, QUOIN_C_UCHAR),
                            .space = string->type->target.space};
    quoin_ir_node *address =
        quoin_address_add(p, string->lanes[0], quoin_ir_recast(b, each.index, QUOIN_IR_I64));
    each.byte = quoin_value_load(p, quoin_value_at(p, byte, address))->lanes[0];
    return each;
}

/* Gives how many trips reached their end. */
static quoin_ir_node *end_bytes(quoin_parser *p, byte_loop each) {
    quoin_ir_builder *b = &p->builder;
    quoin_ir_set(b, each.counter, quoin_ir_with_const(b, QUOIN_OP_ADD, each.index, 1));
    quoin_block_leave(p, each.outer);
    return quoin_ir_get(b, each.counter);
}

static void add_unknown_string(printer *out, conversion field, const quoin_value *string) {
    quoin_parser *p = out->p;
    quoin_ir_builder *b = &p->builder;
    if (out->strings.count == MAX_UNKNOWN_STRINGS)
        QUOIN_RAISE(
            p, string->location,
            "this printf has more strings that are unknown at compile time than the limit of %d",
            MAX_UNKNOWN_STRINGS);
    quoin_ir_node *most =
        quoin_ir_const(b, QUOIN_IR_I32, QUOIN_MIN(field.precision, MAX_FIELD_BYTES));
    if (field.has_star_precision) /* a negative one counts as none */
        most = quoin_ir_binary(b, QUOIN_OP_UMIN, most, field.stars[field.star_count - 1]);
    byte_loop each = begin_bytes(p, string, most);
    exit_if(p, quoin_ir_with_const(b, QUOIN_OP_EQ, each.byte, 0), each.loop);
    quoin_ir_node *length = end_bytes(p, each);
    add_conversion(out, field, "", length);
    QUOIN_PUSH(p->arena, out->strings, (unknown_string){string, length});
}

static quoin_ir_node *words_of(quoin_ir_builder *b, quoin_ir_node *bytes) {
    return quoin_ir_with_const(b, QUOIN_OP_LSHR, quoin_ir_with_const(b, QUOIN_OP_ADD, bytes, 7), 3);
}

/* Fills the reserved words from an I64 position on, and gives the position after them. */
static quoin_ir_node *copy_string(quoin_parser *p, unknown_string string, quoin_ir_node *position) {
    quoin_ir_builder *b = &p->builder;
    quoin_ir_node *zero = quoin_ir_const(b, QUOIN_IR_I64, 0), *word = quoin_ir_var(b, zero);
    byte_loop each = begin_bytes(p, string.pointer, string.length);
    quoin_ir_node *index = quoin_ir_recast(b, each.index, QUOIN_IR_I64);
    quoin_ir_node *shift =
        quoin_ir_with_const(b, QUOIN_OP_SHL, quoin_ir_with_const(b, QUOIN_OP_AND, index, 7), 3);
    quoin_ir_node *starts = quoin_ir_with_const(b, QUOIN_OP_EQ, shift, 0);
    quoin_ir_node *earlier =
        quoin_ir_ternary(b, QUOIN_OP_SELECT, starts, zero, quoin_ir_get(b, word));
    quoin_ir_node *added =
        quoin_ir_binary(b, QUOIN_OP_SHL, quoin_ir_recast(b, each.byte, QUOIN_IR_I64), shift);
    quoin_ir_node *operands[2];
    operands[0] =
        quoin_ir_binary(b, QUOIN_OP_ADD, position, quoin_ir_with_const(b, QUOIN_OP_LSHR, index, 3));
    operands[1] = quoin_ir_binary(b, QUOIN_OP_OR, earlier, added);
    quoin_ir_set(b, word, operands[1]);
    quoin_ir_emit(b, QUOIN_OP_PRINT_WORD, QUOIN_IR_VOID, 2, operands);
    end_bytes(p, each);
    return quoin_ir_binary(b, QUOIN_OP_ADD, position,
                           quoin_ir_recast(b, words_of(b, string.length), QUOIN_IR_I64));
}

/* ---- Values ---- */

static void add_number(printer *out, conversion field, const quoin_value *value) {
    quoin_parser *p = out->p;
    const quoin_ctype *type = value->type;
    bool is_real = quoin_c_is_float(type);
    quoin_ckind kind = QUOIN_MAX(type->kind, is_real ? QUOIN_C_FLOAT : QUOIN_C_INT);
    const char *length = "";
    quoin_check_size(p);
    quoin_count_constant(p, type->lanes * sizeof(uint64_t), value->location);
    if (!is_real && (field.letter == 'c' || field.size == 1 || field.size == 2)) {
        kind = QUOIN_C_INT;
        length = field.letter == 'c' ? "" : field.size == 1 ? "hh" : "h";
    }
    for (uint32_t i = 0; i < type->lanes; i++) {
        quoin_text_add(&out->format, i ? "," : "");
        add_conversion(out, field, length,
                       quoin_lane_convert(p, value->lanes[i], type->kind, kind));
    }
}

static bool suits(char letter, const quoin_ctype *type) {
    if (letter == 'p' || letter == 's')
        return type->kind == QUOIN_C_POINTER && (letter == 'p' || type->target.type->size <= 1);
    return strchr("fFeEgGaA", letter) ? quoin_c_is_float(type) : quoin_c_is_integer(type);
}

/* A value that does not suit its conversion is printed as its own type asks. */
static void add_value(printer *out, conversion field, const quoin_value *value) {
    quoin_parser *p = out->p;
    const quoin_ctype *type = value->type;
    bool is_suited = suits(field.letter, type);
    if (!is_suited || type->lanes != field.lanes)
        quoin_warn(p->context, value->location, "printf's '%%%s%c' is not for '%s'",
                   field.lanes == 1 ? "" : quoin_arena_format(p->arena, "v%zu", field.lanes),
                   field.letter, QUOIN_SPELL(p, type));
    if (is_suited && field.letter == 's') {
        (known_string(value) && !field.star_count ? add_string : add_unknown_string)(out, field,
                                                                                     value);
    } else if (type->kind == QUOIN_C_POINTER) {
        quoin_text_add(&out->format, "0x");
        add_number(out, (conversion){.options = "", .letter = 'x'},
                   quoin_cast(p, value, quoin_scalar_type(p, QUOIN_C_ULONG)));
    } else if (!quoin_c_is_number(type)) {
        quoin_text_add(&out->format, "?");
    } else {
        const char *own = quoin_c_is_float(type)              ? "g"
                          : quoin_ckind_is_signed(type->kind) ? "d"
                                                              : "u";
        add_number(out, is_suited ? field : (conversion){.options = "", .letter = *own}, value);
    }
}

static void emit_print(printer *out) {
    quoin_parser *p = out->p;
    quoin_ir_builder *b = &p->builder;
    if (out->strings.count) {
        quoin_ir_node *reserved = quoin_ir_const(b, QUOIN_IR_I32, 0);
        for (size_t i = 0; i < out->strings.count; i++)
            reserved = quoin_ir_binary(b, QUOIN_OP_ADD, reserved,
                                       words_of(b, out->strings.items[i].length));
        QUOIN_PUSH(p->arena, out->values, reserved);
    }
    quoin_ir_node *node =
        quoin_ir_emit(b, QUOIN_OP_PRINT, out->strings.count ? QUOIN_IR_I64 : QUOIN_IR_VOID,
                      out->values.count, out->values.items);
    node->text = quoin_text_string(&out->format);
    for (size_t i = 0; i < out->strings.count; i++)
        node = copy_string(p, out->strings.items[i], node);
}

/* A conversion that is unknown, or has no value, is printed as it was written. */
static void print(quoin_parser *p, quoin_arguments arguments) {
    printer out = {.p = p, .location = arguments.items[0]->location, .format.arena = p->arena};
    const char *text = known_string(arguments.items[0]);
    if (!text)
        QUOIN_RAISE(p, out.location, "printf takes a format that is known at compile time");
    quoin_count_constant(p, strlen(text), out.location);
    size_t next = 1;
    while (*text) {
        size_t plain = text[0] == '%' && text[1] == '%' ? 2 : strcspn(text, "%");
        quoin_text_append(&out.format, text, plain);
        text += plain ? plain : 1;
        if (plain)
            continue;
        const char *written = text;
        conversion field = read_conversion(&out, &text);
        size_t stars = (size_t)field.has_star_width + field.has_star_precision;
        if (field.letter && arguments.count - next > stars) {
            while (field.star_count < stars)
                field.stars[field.star_count++] = star_value(p, arguments.items[next++]);
            add_value(&out, field, arguments.items[next++]);
            continue;
        }
        if (field.letter)
            quoin_warn(p->context, out.location,
                       "this format has more conversions than printf has values");
        quoin_text_add(&out.format, "%%");
        text = written;
    }
    if (next < arguments.count)
        quoin_warn(p->context, arguments.items[next]->location, "the format never uses this value");
    emit_print(&out);
}

/* Prints in both arms of an IF for each string that ?: chooses. */
static void print_choices(quoin_parser *p, quoin_arguments arguments, int choices_left) {
    for (size_t i = 0; i < arguments.count && choices_left; i++) {
        const quoin_value *value = arguments.items[i];
        if (value->type->kind != QUOIN_C_POINTER || value->lanes[0]->op != QUOIN_OP_SELECT)
            continue;
        quoin_ir_node **operands = value->lanes[0]->operands;
        quoin_ir_node *node = quoin_ir_if(&p->builder, operands[0]);
        for (int arm = 1; arm <= 2; arm++) {
            quoin_position outer = quoin_block_enter(p, arm == 1 ? &node->body : &node->otherwise);
            arguments.items[i] = quoin_value_of(p, value->type, operands[arm]);
            print_choices(p, arguments, choices_left - 1);
            quoin_block_leave(p, outer);
        }
        arguments.items[i] = value;
        return;
    }
    print(p, arguments);
}

const quoin_value *quoin_printf(quoin_parser *p, quoin_arguments arguments) {
    if (!arguments.count)
        QUOIN_RAISE(p, p->builder.location, "printf needs a format");
    print_choices(p, arguments, MAX_CHOICES);
    return quoin_value_integer(p, QUOIN_C_INT, 0);
}
