/* matrix.c: the builtins for a group's matrices: quoin_matmul, and those that go with it.
 *
 * A window or a panel has no C type, and cannot be an expression, so these calls parse their own
 * arguments. What needs the group's size is checked later, in passes/products.c.
 */
#include <stddef.h>
#include <string.h>

#include "compiler/front/call.h"
#include "compiler/front/syntax.h"
#include "compiler/ir/product.h"
#include "compiler/ir/transform.h"

typedef quoin_ir_node node;

enum { SHARE = 1 << QUOIN_MATRIX_SHARE, WINDOW = 1 << QUOIN_MATRIX_WINDOW };
enum { PANEL = 1 << QUOIN_MATRIX_PANEL };

typedef struct builtin {
    const char *name;
    quoin_ir_op op;
    bool adds;
    unsigned kinds[3]; /* that each matrix may be; 0 after the last */
} builtin;

static const builtin builtins[] = {
    {"quoin_matmul", QUOIN_OP_MATMUL, true, {SHARE, WINDOW, WINDOW}},
    {"quoin_multiply", QUOIN_OP_MULTIPLY, false, {SHARE, PANEL | SHARE, PANEL}},
    {"quoin_multiply_add", QUOIN_OP_MULTIPLY, true, {SHARE, PANEL | SHARE, PANEL}},
    {"quoin_fetch", QUOIN_OP_FETCH, false, {PANEL, WINDOW}},
    {"quoin_store", QUOIN_OP_DEPOSIT, false, {WINDOW, SHARE}},
};

typedef struct argument {
    quoin_ir_matrix matrix; /* without its reference */
    node *address;
    node *values[QUOIN_WINDOW_VALUES];
    quoin_location location;
} argument;

/* 0 for a type that is no matrix's. */
static quoin_abi_type element_type(const quoin_ctype *type) {
    if (type->lanes != 1)
        return QUOIN_ABI_OTHER;
    switch (type->kind) {
    case QUOIN_C_HALF: return QUOIN_ABI_HALF;
    case QUOIN_C_BFLOAT: return QUOIN_ABI_BFLOAT;
    case QUOIN_C_FLOAT: return QUOIN_ABI_FLOAT;
    default: return QUOIN_ABI_OTHER;
    }
}

static const char *type_name(quoin_abi_type type) {
    return type == QUOIN_ABI_HALF ? "half" : type == QUOIN_ABI_BFLOAT ? "bfloat" : "float";
}

static bool at_call_of(const quoin_parser *p, const char *name) {
    return quoin_at_identifier(p) && strcmp(p->token->name->text, name) == 0 &&
           !quoin_symbol_find(p, p->token->name) && p->token[1].kind == QUOIN_TOKEN_LEFT_PAREN;
}

/* ---- Integers ---- */

static const quoin_value *integer(quoin_parser *p, const quoin_value *value, const char *what) {
    value = quoin_value_load(p, value);
    if (!quoin_c_is_integer(value->type) || value->type->lanes != 1)
        QUOIN_RAISE(p, value->location, "%s must be an integer, not '%s'", what,
                    QUOIN_SPELL(p, value->type));
    return quoin_value_promote(p, value);
}

/* As an I32 that is at most QUOIN_ABI_MAX_EXTENT, so that it cannot wrap back into a tensor. */
static node *saturate(quoin_parser *p, const quoin_value *value, int64_t least) {
    quoin_ir_builder *b = &p->builder;
    node *lane = value->lanes[0];
    if (!quoin_ckind_is_signed(value->type->kind))
        lane = quoin_ir_with_const(b, QUOIN_OP_UMIN, lane, QUOIN_ABI_MAX_EXTENT);
    else
        lane = quoin_ir_with_const(
            b, QUOIN_OP_SMAX, quoin_ir_with_const(b, QUOIN_OP_SMIN, lane, QUOIN_ABI_MAX_EXTENT),
            (uint64_t)least);
    return quoin_ir_recast(b, lane, QUOIN_IR_I32);
}

/* ---- Windows ---- */

static node *read_field(quoin_parser *p, node *pointer, size_t offset, quoin_ir_type type) {
    quoin_ir_builder *b = &p->builder;
    node *word = quoin_ir_const(b, QUOIN_IR_I32, offset / sizeof(uint64_t));
    node *field = quoin_ir_emit(b, QUOIN_OP_LAYOUT, QUOIN_IR_I64, 2, (node *[]){pointer, word});
    field->immediate = QUOIN_IR_LAYOUT_OF_MATRICES;
    return quoin_ir_recast(b, field, type);
}

#define FIELD(name, type) \
    read_field(p, window->address, offsetof(quoin_abi_matrices, name), QUOIN_IR_##type)

static node *scaled(quoin_ir_builder *b, node *index, node *stride) {
    return quoin_ir_binary(b, QUOIN_OP_MUL, quoin_ir_recast(b, index, QUOIN_IR_I64), stride);
}

static void find_layer(quoin_parser *p, argument *window, node *layer) {
    quoin_ir_builder *b = &p->builder;
    node **values = window->values, *inner_count = FIELD(inner, I32);
    node *wide = scaled(b, layer, quoin_ir_recast(b, FIELD(multiplier, I32), QUOIN_IR_I64));
    node *shift = quoin_ir_with_const(b, QUOIN_OP_AND, FIELD(shift, I64), 63);
    node *outer = quoin_ir_recast(b, quoin_ir_binary(b, QUOIN_OP_LSHR, wide, shift), QUOIN_IR_I32);
    node *inner = quoin_ir_binary(b, QUOIN_OP_SUB, layer,
                                  quoin_ir_binary(b, QUOIN_OP_MUL, outer, inner_count));
    if (quoin_ir_is_const(layer) && !layer->immediate)
        outer = inner = layer;
    node *exists = quoin_ir_binary(b, QUOIN_OP_ULT, outer, FIELD(outer, I32));
    node *rows = FIELD(rows, I32), *within = scaled(b, inner, FIELD(inner_stride, I64));
    values[QUOIN_WINDOW_ROWS] =
        quoin_ir_ternary(b, QUOIN_OP_SELECT, exists, rows, quoin_ir_const(b, QUOIN_IR_I32, 0));
    values[QUOIN_WINDOW_COLUMNS] = FIELD(columns, I32);
    values[QUOIN_WINDOW_INNER] = inner;
    values[QUOIN_WINDOW_OUTER] = outer;
    values[QUOIN_WINDOW_OFFSET] =
        quoin_ir_binary(b, QUOIN_OP_ADD, within, scaled(b, outer, FIELD(outer_stride, I64)));
    values[QUOIN_WINDOW_ROW_STRIDE] = FIELD(row_stride, I64);
    values[QUOIN_WINDOW_COLUMN_STRIDE] = FIELD(column_stride, I64);
}

/* 'quoin_window' '(' pointer ',' [ layer ',' ] row ',' column ')' */
static void parse_window(quoin_parser *p, argument *window, bool is_written) {
    quoin_advance(p);
    quoin_advance(p);
    p->builder.location = window->location;
    quoin_arguments given = quoin_parse_arguments(p);
    if (given.count != 3 && given.count != 4)
        QUOIN_RAISE(p, window->location,
                    "'quoin_window' takes a tensor, an optional layer, a row and a column, not "
                    "%zu argument%s",
                    given.count, given.count == 1 ? "" : "s");
    const quoin_value *tensor = given.items[0];
    const quoin_qualified *target = &tensor->type->target;
    if (tensor->type->kind != QUOIN_C_POINTER || target->space != QUOIN_SPACE_GLOBAL ||
        !element_type(target->type))
        QUOIN_RAISE(p, tensor->location,
                    "a window needs a pointer to global half, bfloat or float, not '%s'",
                    QUOIN_SPELL(p, tensor->type));
    if (is_written && target->qualifiers & QUOIN_ABI_CONST)
        QUOIN_RAISE(p, tensor->location, "'quoin_store' cannot write a const tensor");

    window->matrix = (quoin_ir_matrix){QUOIN_MATRIX_WINDOW, .type = element_type(target->type)};
    window->address = tensor->lanes[0];
    for (size_t i = 0; i < 2; i++)
        window->values[QUOIN_WINDOW_ROW + i] =
            saturate(p, integer(p, given.items[given.count - 2 + i], "a window's position"),
                     -QUOIN_ABI_MAX_EXTENT);
    node *layer = quoin_ir_const(&p->builder, QUOIN_IR_I32, 0);
    if (given.count == 4)
        layer = quoin_ir_with_const(&p->builder, QUOIN_OP_UMIN,
                                    saturate(p, integer(p, given.items[1], "a layer"), -1),
                                    QUOIN_ABI_MAX_EXTENT);
    find_layer(p, window, layer);
}

/* From the window's position to the end of its tensor. It is unsigned, and may reach 2^31. */
static node *extent_left(quoin_ir_builder *b, const argument *window, bool along_columns) {
    node *position = window->values[along_columns ? QUOIN_WINDOW_COLUMN : QUOIN_WINDOW_ROW];
    node *extent = window->values[along_columns ? QUOIN_WINDOW_COLUMNS : QUOIN_WINDOW_ROWS];
    return quoin_ir_binary(b, QUOIN_OP_SUB, quoin_ir_binary(b, QUOIN_OP_SMAX, extent, position),
                           position);
}

/* Past the ends of both tensors, every term is 0 times 0. A modest constant costs little time, and
 * is worth more to the emitters as a constant. */
static node *clip_depth(quoin_ir_builder *b, node *depth, const argument *left,
                        const argument *right) {
    enum { MODEST_DEPTH = 4096 };
    if (quoin_ir_is_const(depth) && depth->immediate <= MODEST_DEPTH)
        return depth;
    node *of_left = extent_left(b, left, !left->matrix.is_transposed);
    node *of_right = extent_left(b, right, right->matrix.is_transposed);
    return quoin_ir_binary(b, QUOIN_OP_UMIN, depth,
                           quoin_ir_binary(b, QUOIN_OP_UMAX, of_left, of_right));
}

/* To store a transposed share is to store the share in a tensor whose axes are swapped. */
static void swap_axes(argument *window) {
    static const int firsts[] = {QUOIN_WINDOW_ROW, QUOIN_WINDOW_ROWS, QUOIN_WINDOW_ROW_STRIDE};
    for (size_t i = 0; i < QUOIN_COUNT(firsts); i++) {
        node **pair = &window->values[firsts[i]], *first = pair[0];
        pair[0] = pair[1];
        pair[1] = first;
    }
    window->matrix.is_transposed = false;
}

/* ---- Panels ---- */

void quoin_check_panels(quoin_parser *p, const quoin_qualified *declared, quoin_location location) {
    const quoin_ctype *sides[4] = {0}, *type = declared->type;
    size_t rank = 0;
    for (; type->kind == QUOIN_C_ARRAY && rank < QUOIN_COUNT(sides); type = type->target.type)
        sides[rank++] = type;
    if (declared->space != QUOIN_SPACE_LOCAL || (rank != 2 && rank != 3) || !element_type(type))
        QUOIN_RAISE(p, location,
                    "panels are a local array of half, bfloat or float, with 2 or 3 dimensions");
    uint64_t rows = sides[rank - 2]->length, columns = sides[rank - 1]->length;
    if (rows % QUOIN_IR_PRODUCT_STEP || columns % QUOIN_IR_PANEL_COLUMNS ||
        QUOIN_MAX(rows, columns) > QUOIN_IR_MAX_PANEL_SIDE)
        QUOIN_RAISE(p, location,
                    "a panel has a multiple of %d rows and of %d columns, up to %d of each, not "
                    "%llu by %llu",
                    QUOIN_IR_PRODUCT_STEP, QUOIN_IR_PANEL_COLUMNS, QUOIN_IR_MAX_PANEL_SIDE,
                    (unsigned long long)rows, (unsigned long long)columns);
}

/* '[' expression ']' */
static node *parse_panel_index(quoin_parser *p, const quoin_symbol *panels,
                               quoin_location location) {
    quoin_ir_builder *b = &p->builder;
    uint64_t count = panels->declared.type->length;
    if (!quoin_accept(p, QUOIN_TOKEN_LEFT_BRACKET))
        QUOIN_RAISE(p, location, "'%s' is an array of panels; choose one with an index",
                    panels->name->text);
    const quoin_value *value = integer(p, quoin_parse_expression(p), "a panel's index");
    quoin_expect(p, QUOIN_TOKEN_RIGHT_BRACKET);
    b->location = location;
    node *wide = quoin_convert(p, value, quoin_scalar_type(p, QUOIN_C_LONG))->lanes[0];
    node *check = quoin_ir_emit(b, QUOIN_OP_CHECK_LANE, QUOIN_IR_VOID, 2,
                                (node *[]){wide, quoin_ir_const(b, QUOIN_IR_I64, count)});
    check->immediate = QUOIN_ABI_SITE_READ;
    check->text = panels->root->name;
    return quoin_ir_recast(b, quoin_ir_with_const(b, QUOIN_OP_UMIN, value->lanes[0], count - 1),
                           QUOIN_IR_I32);
}

/* name [ '[' expression ']' ] */
static void parse_panel(quoin_parser *p, argument *panel, const quoin_symbol *symbol) {
    quoin_advance(p);
    const quoin_ctype *type = symbol->declared.type;
    panel->values[0] = quoin_ir_const(&p->builder, QUOIN_IR_I32, 0);
    if (type->target.type->target.type->kind == QUOIN_C_ARRAY) {
        panel->values[0] = parse_panel_index(p, symbol, panel->location);
        type = type->target.type;
    }
    if (quoin_at(p, QUOIN_TOKEN_LEFT_BRACKET))
        QUOIN_RAISE(p, p->token->location, "the layout of a panel is hidden, so it takes no index");
    const quoin_ctype *row = type->target.type;
    panel->matrix =
        (quoin_ir_matrix){QUOIN_MATRIX_PANEL, element_type(row->target.type),
                          .rows = (uint32_t)type->length, .columns = (uint32_t)row->length};
    panel->address = quoin_value_in_root(p, symbol->declared, symbol->root)->address;
}

/* ---- Shares ---- */

static bool is_share(const quoin_value *value) {
    const quoin_ctype *type = value->type;
    return type->kind == QUOIN_C_ARRAY && value->space == QUOIN_SPACE_PRIVATE &&
           type->target.type->kind == QUOIN_C_ARRAY &&
           element_type(type->target.type->target.type) == QUOIN_ABI_FLOAT;
}

/* What C makes of a parameter that is declared like a share. */
static bool points_to_row(const quoin_ctype *type) {
    return type->kind == QUOIN_C_POINTER && type->target.space == QUOIN_SPACE_PRIVATE &&
           type->target.type->kind == QUOIN_C_ARRAY &&
           element_type(type->target.type->target.type) == QUOIN_ABI_FLOAT;
}

static void take_share(quoin_parser *p, argument *share, const quoin_value *value,
                       bool is_written) {
    enum { COLUMN_STEP = QUOIN_IR_PRODUCT_STEP / QUOIN_IR_ROW_ITEMS };
    uint64_t rows = value->type->length, columns = value->type->target.type->length;
    if (!rows || rows % 2 || columns % COLUMN_STEP || rows * columns > QUOIN_IR_MAX_SHARE_ELEMENTS)
        QUOIN_RAISE(p, share->location,
                    "a share is a float[R][C] with R even, C a multiple of %d, and at most %d "
                    "elements, not '%s'",
                    COLUMN_STEP, QUOIN_IR_MAX_SHARE_ELEMENTS, QUOIN_SPELL(p, value->type));
    if (is_written && value->qualifiers & QUOIN_ABI_CONST)
        QUOIN_RAISE(p, share->location, "a product cannot write a const share");
    share->matrix = (quoin_ir_matrix){QUOIN_MATRIX_SHARE, QUOIN_ABI_FLOAT, .rows = (uint32_t)rows,
                                      .columns = (uint32_t)columns};
    share->address = value->address;
}

/* ---- Calls ---- */

static _Noreturn void refuse_kind(quoin_parser *p, const builtin *call, size_t index,
                                  quoin_location location, const char *found) {
    static const char *const wanted[] = {
        [SHARE] = "a share, which is a private float[R][C]",
        [WINDOW] = "a window, from quoin_window",
        [PANEL] = "a panel, declared with QUOIN_PANEL",
        [PANEL | SHARE] = "a panel or a share",
    };
    QUOIN_RAISE(p, location, "argument %zu of '%s' must be %s, not %s", index + 1, call->name,
                wanted[call->kinds[index]], found);
}

/* matrix: { 'quoin_transposed' '(' } ( window | panel | expression ) { ')' } */
static void parse_matrix(quoin_parser *p, const builtin *call, size_t index, argument *given) {
    static const char *const kinds[] = {[QUOIN_MATRIX_SHARE] = "a share",
                                        [QUOIN_MATRIX_WINDOW] = "a window",
                                        [QUOIN_MATRIX_PANEL] = "a panel"};
    size_t transposes = 0;
    for (; at_call_of(p, "quoin_transposed"); transposes++) {
        quoin_advance(p);
        quoin_advance(p);
    }
    given->location = p->token->location;
    const quoin_symbol *symbol =
        quoin_at_identifier(p) ? quoin_symbol_find(p, p->token->name) : NULL;
    if (at_call_of(p, "quoin_window")) {
        parse_window(p, given, index == 0 && call->op == QUOIN_OP_DEPOSIT);
    } else if (symbol && symbol->is_panel) {
        parse_panel(p, given, symbol);
    } else {
        const quoin_value *value = quoin_parse_assignment(p);
        if (symbol && call->kinds[index] & SHARE && points_to_row(value->type))
            QUOIN_RAISE(p, given->location,
                        "'%s' points to a row, and is not a share; declare a parameter as "
                        "'float (*%s)[R][%llu]', give it the share's address, and pass '*%s' here",
                        symbol->name->text, symbol->name->text,
                        (unsigned long long)value->type->target.type->length, symbol->name->text);
        if (!is_share(value))
            refuse_kind(p, call, index, given->location,
                        quoin_arena_format(p->arena, "'%s'", QUOIN_SPELL(p, value->type)));
        take_share(p, given, value, index == 0);
    }
    quoin_ir_matrix_kind kind = given->matrix.kind;
    if (!(call->kinds[index] >> kind & 1))
        refuse_kind(p, call, index, given->location, kinds[kind]);
    if (transposes && kind == QUOIN_MATRIX_SHARE)
        QUOIN_RAISE(p, given->location, "a share cannot be transposed");
    if (transposes && call->op == QUOIN_OP_FETCH)
        QUOIN_RAISE(p, given->location,
                    "'quoin_fetch' cannot transpose; transpose the panel where it is multiplied");
    given->matrix.is_transposed = transposes % 2;
    if (given->matrix.is_transposed && call->op == QUOIN_OP_DEPOSIT)
        swap_axes(given);
    while (transposes--)
        quoin_expect(p, QUOIN_TOKEN_RIGHT_PAREN);
}

static quoin_ir_matrix refer(quoin_parser *p, argument *given, quoin_ir_op op) {
    static const quoin_ir_space spaces[] = {[QUOIN_MATRIX_SHARE] = QUOIN_SPACE_PRIVATE,
                                            [QUOIN_MATRIX_WINDOW] = QUOIN_SPACE_GLOBAL,
                                            [QUOIN_MATRIX_PANEL] = QUOIN_SPACE_LOCAL};
    quoin_ir_matrix matrix = given->matrix;
    if (matrix.kind == QUOIN_MATRIX_NONE)
        return matrix;
    uint8_t size = (uint8_t)quoin_ir_matrix_element_bytes(&matrix);
    matrix.values = given->values;
    matrix.reference = quoin_ir_emit(&p->builder, op, QUOIN_IR_I64, 1, &given->address);
    matrix.reference->access =
        (quoin_ir_access){spaces[matrix.kind], .element_size = size, .lanes = 1, .alignment = size};
    return matrix;
}

static void check_types(quoin_parser *p, const builtin *call, const argument *given) {
    const argument *first = &given[call->op != QUOIN_OP_FETCH], *second = first + 1;
    if (call->op != QUOIN_OP_DEPOSIT && first->matrix.kind != QUOIN_MATRIX_SHARE &&
        first->matrix.type != second->matrix.type)
        QUOIN_RAISE(p, second->location, "'%s' needs matrices of one type, not of %s and %s",
                    call->name, type_name(first->matrix.type), type_name(second->matrix.type));
}

static void expect_separator(quoin_parser *p, const builtin *call, quoin_token_kind wanted) {
    int count = 2 + (call->kinds[2] != 0) + (call->op == QUOIN_OP_MATMUL);
    if (!quoin_at(p, wanted) &&
        (quoin_at(p, QUOIN_TOKEN_COMMA) || quoin_at(p, QUOIN_TOKEN_RIGHT_PAREN)))
        QUOIN_RAISE(p, p->token->location, "'%s' takes %d arguments", call->name, count);
    quoin_expect(p, wanted);
}

/* '(' matrix ',' matrix [ ',' matrix [ ',' depth ] ] ')' */
static const quoin_value *parse_call(quoin_parser *p, const builtin *call) {
    quoin_location location = p->builder.location;
    argument *given = QUOIN_NEW_ARRAY(p->arena, argument, 3);
    quoin_ir_product product = {.adds = call->adds,
                                .allows_tf32 = p->options.allows_tf32,
                                .path = (quoin_ir_product_path)p->options.product_path,
                                .stages = p->options.stages};
    for (size_t i = 0; i < 3 && call->kinds[i]; i++) {
        expect_separator(p, call, i ? QUOIN_TOKEN_COMMA : QUOIN_TOKEN_LEFT_PAREN);
        parse_matrix(p, call, i, &given[i]);
    }
    if (call->op == QUOIN_OP_MATMUL) {
        expect_separator(p, call, QUOIN_TOKEN_COMMA);
        product.depth = saturate(p, integer(p, quoin_parse_assignment(p), "a product's depth"), 0);
        product.depth = clip_depth(&p->builder, product.depth, &given[1], &given[2]);
    }
    expect_separator(p, call, QUOIN_TOKEN_RIGHT_PAREN);
    check_types(p, call, given);

    p->builder.location = location;
    product.a = refer(p, &given[1], QUOIN_OP_MATRIX_IN);
    product.b = refer(p, &given[2], QUOIN_OP_MATRIX_IN);
    product.to = refer(p, &given[0], QUOIN_OP_MATRIX_OUT);
    quoin_ir_emit_product(&p->builder, call->op, &product);
    return quoin_value_void(p);
}

const quoin_value *quoin_parse_matrix_call(quoin_parser *p, const quoin_name *name) {
    if (!quoin_at(p, QUOIN_TOKEN_LEFT_PAREN))
        return NULL;
    for (size_t i = 0; i < QUOIN_COUNT(builtins); i++)
        if (strcmp(name->text, builtins[i].name) == 0)
            return parse_call(p, &builtins[i]);
    if (strcmp(name->text, "quoin_window") == 0 || strcmp(name->text, "quoin_transposed") == 0)
        QUOIN_RAISE(p, p->builder.location,
                    "'%s' gives no value: it can only be an argument of a matrix builtin",
                    name->text);
    return NULL;
}
