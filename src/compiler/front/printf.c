/* printf.c: checks a format against its arguments, and rewrites it as base/abi.h asks.
 *
 * Strings are copied into the format, and a vector's conversion is repeated for each lane.
 */
#include <string.h>

#include "compiler/front/call.h"

/* How many strings in one call may be chosen by ?:, and the most that a field may be padded. */
enum { MAX_CHOICES = 6, MAX_FIELD_BYTES = 4096 };

typedef struct conversion {
    const char *options; /* flags, width and precision, as written */
    int options_length;
    bool is_left_aligned;
    size_t width, precision, lanes; /* precision is SIZE_MAX if there is none */
    uint32_t size;                  /* that the length asks for, or 0 */
    char letter;
} conversion;

typedef struct printer {
    quoin_parser *p;
    quoin_location location; /* of the format */
    quoin_text format;
    QUOIN_LIST(quoin_ir_node *) values;
} printer;

/* The text that a pointer is known to point to, or NULL. Tables end in a spare NUL. */
static const char *known_string(const quoin_value *value) {
    quoin_ir_root *root;
    uint64_t offset;
    if (value->type->kind != QUOIN_C_POINTER ||
        !quoin_address_is_constant(value->lanes[0], &root, &offset) || !root || !root->bytes ||
        offset >= root->size)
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
    } lengths[] = {{"hh", 1}, {"hl", 4}, {"h", 2}, {"ll", 8}, {"l", 8}, {"z", 8}};
    const char *text = *cursor;
    conversion found = {.options = text, .precision = SIZE_MAX, .lanes = 1};
    for (; *text && strchr("-+ #0", *text); text++)
        found.is_left_aligned |= *text == '-';
    found.width = read_number(out, &text);
    if (*text == '.') {
        text++;
        found.precision = read_number(out, &text);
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
    found.letter = *text;
    if (!*text || !strchr("diouxXcfFeEgGaAsp", *text) || found.options_length > 16)
        QUOIN_RAISE(out->p, out->location, "printf has no conversion '%%%.*s'",
                    (int)QUOIN_MIN(text - *cursor + 1, 24), *cursor);
    *cursor = text + 1;
    return found;
}

static void add_string(printer *out, conversion field, const quoin_value *value) {
    const char *text = known_string(value);
    if (!text)
        QUOIN_RAISE(out->p, value->location, "'%%s' takes a string that is known at compile time");
    size_t length = strnlen(text, field.precision);
    quoin_count_constant(out->p, QUOIN_MAX(length, field.width), value->location);
    int padding = (int)(field.width > length ? field.width - length : 0);
    quoin_text_format(&out->format, "%*s", field.is_left_aligned ? 0 : padding, "");
    for (size_t i = 0; i < length; i++)
        quoin_text_append(&out->format, text[i] == '%' ? "%%" : text + i, text[i] == '%' ? 2 : 1);
    quoin_text_format(&out->format, "%*s", field.is_left_aligned ? padding : 0, "");
}

static void add_number(printer *out, conversion field, const quoin_value *value) {
    quoin_parser *p = out->p;
    if (field.letter == 'p' && value->type->kind == QUOIN_C_POINTER) {
        quoin_text_add(&out->format, "0x");
        value = quoin_cast(p, value, quoin_scalar_type(p, QUOIN_C_ULONG));
        field = (conversion){.options = "", .lanes = 1, .letter = 'x'};
    }
    const quoin_ctype *type = value->type;
    bool is_real = strchr("fFeEgGaA", field.letter);
    if (field.letter == 'p' || type->lanes != field.lanes ||
        !(is_real ? quoin_c_is_float(type) : quoin_c_is_integer(type)))
        QUOIN_RAISE(p, value->location, "printf's '%%%s%c' cannot print '%s'",
                    field.lanes == 1 ? "" : quoin_arena_format(p->arena, "v%zu", field.lanes),
                    field.letter, QUOIN_SPELL(p, type));
    quoin_ckind kind = QUOIN_MAX(type->kind, is_real ? QUOIN_C_FLOAT : QUOIN_C_INT);
    const char *length = "";
    quoin_check_size(p);
    quoin_count_constant(p, type->lanes * sizeof(uint64_t), value->location);
    if (!is_real && (field.letter == 'c' || field.size == 1 || field.size == 2)) {
        kind = QUOIN_C_INT;
        length = field.letter == 'c' ? "" : field.size == 1 ? "hh" : "h";
    }
    for (uint32_t i = 0; i < type->lanes; i++) {
        quoin_text_format(&out->format, "%s%%%.*s%s%c", i ? "," : "", field.options_length,
                          field.options, length, field.letter);
        quoin_ir_node *lane = quoin_lane_convert(p, value->lanes[i], type->kind, kind);
        QUOIN_PUSH(p->arena, out->values, lane);
    }
}

static void print(quoin_parser *p, quoin_arguments arguments) {
    printer out = {p, arguments.items[0]->location, {.arena = p->arena}, {0}};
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
        conversion field = read_conversion(&out, &text);
        if (next == arguments.count)
            QUOIN_RAISE(p, out.location, "this format has more conversions than printf has values");
        (field.letter == 's' ? add_string : add_number)(&out, field, arguments.items[next++]);
    }
    if (next < arguments.count)
        quoin_warn(p->context, arguments.items[next]->location, "the format never uses this value");
    quoin_ir_emit(&p->builder, QUOIN_OP_PRINT, QUOIN_IR_VOID, out.values.count, out.values.items)
        ->text = quoin_text_string(&out.format);
}

/* Prints in both arms of an IF for each string that ?: chooses. */
static void print_choices(quoin_parser *p, quoin_arguments arguments, int choices_left) {
    for (size_t i = 0; i < arguments.count && choices_left; i++) {
        const quoin_value *value = arguments.items[i];
        if (value->type->kind != QUOIN_C_POINTER || value->lanes[0]->op != QUOIN_OP_SELECT)
            continue;
        quoin_ir_node **operands = value->lanes[0]->operands;
        quoin_ir_node *node = quoin_ir_emit(&p->builder, QUOIN_OP_IF, QUOIN_IR_VOID, 1, operands);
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
