/* intrinsic.c: the builtins that cannot be written in the kernel language, such as printf. */
#include <string.h>

#include "compiler/front/call.h"
#include "compiler/front/syntax.h"

/* Whether to put a space before the token. All tokens from one macro expansion have the same
 * location, so they always get one. */
static bool follows_space(const quoin_token *token) {
    quoin_location location = token->location;
    return !location.source || !location.offset || location.offset == token[-1].location.offset ||
           location.source->text[location.offset - 1] <= ' ';
}

static const char *spell_tokens(quoin_parser *p, const quoin_token *first, const quoin_token *end) {
    enum { MAX_BYTES = 200 };
    quoin_text text = {.arena = p->arena};
    const quoin_token *token = first;
    for (; token < end && text.size + token->length < MAX_BYTES; token++) {
        quoin_text_add(&text, token > first && follows_space(token) ? " " : "");
        quoin_text_append(&text, token->text, token->length);
    }
    quoin_text_add(&text, token < end ? "..." : "");
    return quoin_text_string(&text);
}

static const quoin_value *check_assertion(quoin_parser *p, const quoin_value *condition,
                                          const char *text) {
    quoin_ir_builder *b = &p->builder;
    quoin_ir_node *fails = quoin_ir_unary(b, QUOIN_OP_NOT, quoin_condition(p, condition));
    quoin_position outer = quoin_block_enter(p, &quoin_ir_if(b, fails)->body);
    quoin_ir_node *offset = quoin_ir_const(b, QUOIN_IR_I64, 0);
    quoin_ir_emit(b, QUOIN_OP_FAULT, QUOIN_IR_VOID, 1, &offset)->text = text;
    quoin_block_leave(p, outer);
    return quoin_value_void(p);
}

static quoin_ir_node *read_layout(quoin_parser *p, const char *name, const quoin_value *pointer,
                                  quoin_ir_node *word) {
    const quoin_ctype *type = pointer->type;
    if (type->kind != QUOIN_C_POINTER || type->target.space == QUOIN_SPACE_PRIVATE)
        QUOIN_RAISE(p, pointer->location, "'%s' takes a kernel's pointer parameter, not '%s'", name,
                    QUOIN_SPELL(p, type));
    return quoin_ir_emit(&p->builder, QUOIN_OP_LAYOUT, QUOIN_IR_I64, 2,
                         (quoin_ir_node *[]){pointer->lanes[0], word});
}

/* Reads the field at offset in quoin_abi_layout. For an axis past the last, gives beyond. */
static const quoin_value *tensor_field(quoin_parser *p, const char *name, quoin_arguments arguments,
                                       size_t offset, uint64_t beyond) {
    quoin_ir_builder *b = &p->builder;
    const quoin_ctype *type = quoin_scalar_type(p, QUOIN_C_ULONG);
    quoin_ir_node *word = quoin_ir_const(b, QUOIN_IR_I32, offset / sizeof(uint64_t));
    if (arguments.count == 1)
        return quoin_value_of(p, type, read_layout(p, name, arguments.items[0], word));
    quoin_ir_node *axis =
        quoin_convert(p, arguments.items[1], quoin_scalar_type(p, QUOIN_C_UINT))->lanes[0];
    quoin_ir_node *last = quoin_ir_const(b, QUOIN_IR_I32, QUOIN_ABI_MAX_RANK - 1);
    word = quoin_ir_binary(b, QUOIN_OP_ADD, word, quoin_ir_binary(b, QUOIN_OP_UMIN, axis, last));
    quoin_ir_node *field = read_layout(p, name, arguments.items[0], word);
    if (offset == offsetof(quoin_abi_layout, strides))
        field->immediate = QUOIN_IR_LAYOUT_OF_STRIDES;
    quoin_ir_node *exists = quoin_ir_binary(b, QUOIN_OP_ULE, axis, last);
    return quoin_value_of(p, type,
                          quoin_ir_ternary(b, QUOIN_OP_SELECT, exists, field,
                                           quoin_ir_const(b, QUOIN_IR_I64, beyond)));
}

/* The T of as_T, or NULL. */
static const quoin_ctype *reinterpreted_type(quoin_parser *p, const quoin_name *name) {
    if (strncmp(name->text, "as_", 3) != 0)
        return NULL;
    const quoin_meaning *meaning = quoin_intern(p, name->text + 3)->meaning;
    const quoin_ctype *type = meaning ? meaning->predefined : NULL;
    return type && quoin_c_is_number(type) ? type : NULL;
}

/*    id        name                 arguments, or -1 */
#define INTRINSICS(X)          \
    X(PRINTF, "printf", -1)    \
    X(ASSERT, "assert", 1)     \
    X(LENGTH, "quoin_len", 1)  \
    X(RANK, "quoin_rank", 1)   \
    X(SHAPE, "quoin_shape", 2) \
    X(STRIDE, "quoin_stride", 2)

enum {
#define X(id, name, count) INTRINSIC_##id,
    INTRINSICS(X)
#undef X
        INTRINSIC_AS
};

static const struct {
    const char *name;
    int argument_count;
} intrinsics[] = {
#define X(id, name, count) {name, count},
    INTRINSICS(X)
#undef X
        {"as_", 1}};

const quoin_value *quoin_parse_intrinsic(quoin_parser *p, const quoin_name *name) {
    if (!quoin_at(p, QUOIN_TOKEN_LEFT_PAREN))
        return NULL;
    int id = 0;
    while (id < INTRINSIC_AS && strcmp(name->text, intrinsics[id].name) != 0)
        id++;
    const quoin_ctype *as = reinterpreted_type(p, name);
    if (id == INTRINSIC_AS && !as)
        return NULL;

    const quoin_token *first = quoin_advance(p) + 1;
    quoin_arguments arguments = quoin_parse_arguments(p);
    const char *text = name->text;
    if (intrinsics[id].argument_count >= 0)
        quoin_expect_arguments(p, text, arguments, (size_t)intrinsics[id].argument_count);
    switch (id) {
    case INTRINSIC_PRINTF: return quoin_printf(p, arguments);
    case INTRINSIC_ASSERT:
        return check_assertion(p, arguments.items[0], spell_tokens(p, first, p->token - 1));
    case INTRINSIC_LENGTH:
        return tensor_field(p, text, arguments, offsetof(quoin_abi_layout, length), 0);
    case INTRINSIC_RANK:
        return quoin_convert(p,
                             tensor_field(p, text, arguments, offsetof(quoin_abi_layout, rank), 0),
                             quoin_scalar_type(p, QUOIN_C_UINT));
    case INTRINSIC_SHAPE:
        return tensor_field(p, text, arguments, offsetof(quoin_abi_layout, shape), 1);
    case INTRINSIC_STRIDE:
        return tensor_field(p, text, arguments, offsetof(quoin_abi_layout, strides), 0);
    default:
        quoin_check_supported(p, as, p->builder.location);
        return quoin_reinterpret(p, arguments.items[0], as);
    }
}
