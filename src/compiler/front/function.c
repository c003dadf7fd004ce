/* function.c: functions and kernels.
 *
 * In the IR, a function takes one scalar for each lane of a parameter, or a PTR to the caller's
 * copy of a struct. If it returns a struct, its first parameter is a PTR to the space for that.
 */
#include <string.h>

#include "compiler/front/image.h"
#include "compiler/front/syntax.h"

static quoin_function *find_declared(quoin_parser *p, const quoin_declaration *declaration) {
    enum { MAX_OVERLOADS = 1024 };
    size_t count = 0;
    for (quoin_function *function = quoin_meaning_of(p, declaration->name)->functions; function;
         function = function->next_overload) {
        if (quoin_ctype_same(function->type, declaration->declared.type))
            return function;
        if (!function->is_overloadable && !declaration->attributes.is_overloadable)
            QUOIN_RAISE(p, declaration->location, "'%s' was declared with other types on line %u",
                        function->name->text, function->location.line);
        if (++count == MAX_OVERLOADS)
            QUOIN_RAISE(p, declaration->location, "more overloads than the limit of %d",
                        MAX_OVERLOADS);
    }
    return NULL;
}

quoin_function *quoin_declare_function(quoin_parser *p, const quoin_declaration *declaration) {
    quoin_function *function = find_declared(p, declaration);
    quoin_meaning *meaning = declaration->name->meaning;
    if (!function) {
        function = QUOIN_NEW(p->arena, quoin_function);
        function->name = declaration->name;
        function->type = declaration->declared.type;
        function->location = declaration->location;
        function->asm_label = declaration->asm_label;
        function->next_overload = meaning->functions;
        meaning->functions = function;
    }
    quoin_check_asm_label(p, declaration, function->asm_label);
    const quoin_symbol *symbol = quoin_symbol_find(p, declaration->name);
    if (!symbol || symbol->kind != QUOIN_SYMBOL_FUNCTION)
        quoin_symbol_add(p, QUOIN_SYMBOL_FUNCTION, declaration->name, declaration->location);

    const quoin_attributes *attributes = &declaration->attributes;
    if (declaration->is_kernel && function->is_defined && !function->is_kernel)
        QUOIN_RAISE(p, declaration->location, "'%s' was not defined as a kernel",
                    function->name->text);
    function->is_kernel |= declaration->is_kernel;
    function->is_overloadable |= attributes->is_overloadable;
    if (function->is_kernel && (function->is_overloadable || meaning->functions->next_overload))
        QUOIN_RAISE(p, declaration->location, "a kernel cannot be overloaded");
    if (function->is_kernel && function->asm_label)
        QUOIN_RAISE(p, declaration->location, "an asm label on a kernel is unsupported");
    function->is_static |= declaration->storage == QUOIN_KEYWORD_STATIC;
    function->is_extern |=
        declaration->storage == QUOIN_KEYWORD_EXTERN || (!declaration->is_inline && !p->function);
    function->is_inline |= declaration->is_inline;
    function->is_weak |= attributes->is_weak;
    if (attributes->type_hint)
        function->type_hint = attributes->type_hint;
    if (attributes->size_hint)
        function->size_hint = attributes->size_hint;
    if (attributes->required_group_size[0])
        memcpy(function->required_group_size, attributes->required_group_size,
               sizeof function->required_group_size);
    return function;
}

quoin_ir_function *quoin_function_ir(quoin_parser *p, quoin_function *function) {
    if (function->ir)
        return function->ir;
    const quoin_ctype *type = function->type, *result = type->target.type;
    QUOIN_LIST(quoin_ir_type) parameters = {0}, results = {0};
    if (quoin_c_is_record(result))
        QUOIN_PUSH(p->arena, parameters, QUOIN_IR_PTR);
    for (uint32_t lane = 0; lane < result->lanes; lane++)
        QUOIN_PUSH(p->arena, results, quoin_ctype_ir(result));
    for (size_t i = 0; i < type->members.count; i++) {
        const quoin_ctype *parameter = type->members.items[i].declared.type;
        if (quoin_c_is_record(parameter))
            QUOIN_PUSH(p->arena, parameters, QUOIN_IR_PTR);
        for (uint32_t lane = 0; lane < parameter->lanes; lane++)
            QUOIN_PUSH(p->arena, parameters, quoin_ctype_ir(parameter));
    }
    quoin_ir_function *ir = quoin_ir_function_create(p->context, p->module, function->name->text);
    ir->location = function->location;
    ir->parameter_count = (uint32_t)parameters.count;
    ir->parameter_types = parameters.items;
    ir->result_count = (uint32_t)results.count;
    ir->result_types = results.items;
    QUOIN_PUSH(p->arena, p->functions, function);
    return function->ir = ir;
}

/* ---- Kernels ---- */

static quoin_abi_parameter describe_parameter(quoin_parser *p, const quoin_member *member) {
    static const quoin_abi_kind kinds[] = {[QUOIN_SPACE_GLOBAL] = QUOIN_ABI_GLOBAL,
                                           [QUOIN_SPACE_CONSTANT] = QUOIN_ABI_CONSTANT,
                                           [QUOIN_SPACE_LOCAL] = QUOIN_ABI_LOCAL};
    bool is_pointer = member->declared.type->kind == QUOIN_C_POINTER;
    quoin_qualified described = is_pointer ? member->declared.type->target : member->declared;
    const quoin_ctype *type = described.type;
    if (is_pointer && described.space == QUOIN_SPACE_PRIVATE)
        QUOIN_RAISE(p, member->location,
                    "a kernel's pointer parameter must point to global, constant or local memory; "
                    "use 'global' before its type for a buffer");
    if (!is_pointer && (type->kind == QUOIN_C_BOOL || type->has_tile))
        QUOIN_RAISE(p, member->location, "a kernel cannot take a '%s'", type->name);

    const char *type_name = described.alias ? described.alias : QUOIN_SPELL(p, type);
    bool is_number = quoin_c_is_number(type) && type->kind != QUOIN_C_BOOL;
    quoin_abi_parameter parameter = {
        .name = member->name ? member->name->text : "",
        .type_name = quoin_arena_format(p->arena, "%s%s", type_name, is_pointer ? "*" : ""),
        .kind = is_pointer ? kinds[described.space] : QUOIN_ABI_VALUE,
        .type = is_number ? QUOIN_ABI_CHAR + (type->kind - QUOIN_C_CHAR) : QUOIN_ABI_OTHER,
        .lanes = is_number ? type->lanes : 1,
        .size = (uint32_t)QUOIN_MAX(type->size, 1),
        .alignment = QUOIN_MAX(quoin_qualified_alignment(described), 1)};
    if (is_pointer)
        parameter.qualifiers = (described.qualifiers & ~QUOIN_ABI_RESTRICT) |
                               (member->declared.qualifiers & QUOIN_ABI_RESTRICT) |
                               (described.space == QUOIN_SPACE_CONSTANT ? QUOIN_ABI_CONST : 0);
    else
        quoin_describe_image_parameter(type, &parameter);
    return parameter;
}

static const char *spell_attributes(quoin_parser *p, const quoin_function *function) {
    const uint32_t *size = function->required_group_size;
    quoin_text text = {.arena = p->arena};
    if (size[0])
        quoin_text_format(&text, " reqd_work_group_size(%u,%u,%u)", size[0], size[1], size[2]);
    if (function->size_hint)
        quoin_text_format(&text, " %s", function->size_hint);
    if (function->type_hint)
        quoin_text_format(&text, " %s", function->type_hint);
    return text.size ? text.data + 1 : "";
}

static void add_kernel(quoin_parser *p, const quoin_function *function, const quoin_ctype *type) {
    if (type->target.type->kind != QUOIN_C_VOID)
        QUOIN_RAISE(p, function->location, "a kernel must return void");
    quoin_ir_kernel kernel = {
        .function = function->ir,
        .attributes = spell_attributes(p, function),
        .parameter_count = (uint32_t)type->members.count,
        .parameters = QUOIN_NEW_ARRAY(p->arena, quoin_abi_parameter, type->members.count)};
    for (size_t i = 0; i < type->members.count; i++)
        kernel.parameters[i] = describe_parameter(p, &type->members.items[i]);
    memcpy(kernel.required_group_size, function->required_group_size,
           sizeof kernel.required_group_size);
    QUOIN_PUSH(p->arena, p->module->kernels, kernel);
}

/* ---- Bodies ---- */

/* The name that a unary & at this token may apply to, or NULL. */
static const quoin_token *addressed_name(const quoin_parser *p, const quoin_token *token) {
    quoin_token_kind before = token[-1].kind;
    if (before == QUOIN_TOKEN_NUMBER || before == QUOIN_TOKEN_RIGHT_BRACKET ||
        (before == QUOIN_TOKEN_NAME && !quoin_keyword_of(p, token - 1)))
        return NULL;
    do
        token++;
    while (token->kind == QUOIN_TOKEN_LEFT_PAREN);
    return token->kind == QUOIN_TOKEN_NAME ? token : NULL;
}

/* Whether a variable lives in memory must be decided at its declaration. So scan the body first,
 * and note which names have their address taken or are used other than by indexing. */
static void survey_names(quoin_parser *p) {
    size_t depth = 0;
    for (const quoin_token *token = p->body; token->kind != QUOIN_TOKEN_END; token++) {
        depth += token->kind == QUOIN_TOKEN_LEFT_BRACE;
        if (token->kind == QUOIN_TOKEN_RIGHT_BRACE && --depth == 0)
            return;
        if (token->kind == QUOIN_TOKEN_NAME && token[1].kind != QUOIN_TOKEN_LEFT_BRACKET)
            quoin_meaning_of(p, token->name)->used_whole_in = p->body;
        const quoin_token *name =
            token->kind == QUOIN_TOKEN_AMPERSAND ? addressed_name(p, token) : NULL;
        if (!name)
            continue;
        quoin_meaning *meaning = quoin_meaning_of(p, name->name);
        meaning->used_whole_in = p->body;
        if (name[1].kind != QUOIN_TOKEN_LEFT_BRACKET && name[1].kind != QUOIN_TOKEN_ARROW)
            meaning->address_taken_in = p->body;
    }
}

quoin_ir_node *quoin_parameter_node(quoin_parser *p, uint32_t index) {
    quoin_ir_type type = p->builder.function->parameter_types[index];
    quoin_ir_node *node = quoin_ir_emit(&p->builder, QUOIN_OP_PARAM, type, 0, NULL);
    node->immediate = index;
    return node;
}

static void bind_parameters(quoin_parser *p, const quoin_ctype *type) {
    uint32_t next = 0;
    p->result = quoin_c_is_record(type->target.type) ? quoin_parameter_node(p, next++) : NULL;
    for (size_t i = 0; i < type->members.count; i++) {
        const quoin_member *member = &type->members.items[i];
        quoin_qualified declared = member->declared;
        p->builder.location = member->location;
        if (!declared.type->alignment)
            QUOIN_RAISE(p, member->location, "a parameter has the incomplete type '%s'",
                        QUOIN_SPELL(p, declared.type));
        if (!member->name) {
            next += QUOIN_MAX(declared.type->lanes, 1);
        } else if (declared.type->kind == QUOIN_C_IMAGE) {
            quoin_symbol_add(p, QUOIN_SYMBOL_VALUE, member->name, member->location)->value =
                quoin_value_of(p, declared.type, quoin_parameter_node(p, next++));
        } else if (quoin_c_is_record(declared.type)) {
            declared.alignment = 0;
            quoin_symbol_add(p, QUOIN_SYMBOL_VALUE, member->name, member->location)->value =
                quoin_value_at(p, declared, quoin_parameter_node(p, next++));
        } else {
            quoin_value *value = quoin_value_new(p, declared.type);
            for (uint32_t lane = 0; lane < declared.type->lanes; lane++)
                value->lanes[lane] = quoin_parameter_node(p, next++);
            quoin_value_store(
                p, quoin_declare_private(p, member->name, declared, member->location)->value,
                value);
        }
    }
}

void quoin_parse_function_body(quoin_parser *p, quoin_function *function, const quoin_ctype *type) {
    const quoin_ctype *result = type->target.type;
    if (function->is_defined)
        QUOIN_RAISE(p, p->token->location, "'%s' is already defined", function->name->text);
    if (!result->alignment && result->kind != QUOIN_C_VOID)
        QUOIN_RAISE(p, p->token->location, "the result has the incomplete type '%s'", result->name);
    function->is_defined = true;
    function->body = p->token->location;
    quoin_ir_function *outside = p->builder.function, *ir = quoin_function_ir(p, function);
    if (function->is_kernel)
        add_kernel(p, function, type);

    quoin_position outer = quoin_block_enter(p, &ir->body);
    p->operation_count += outside->node_count;
    outside->node_count = 0;
    p->builder.function = ir;
    p->builder.location = function->location;
    p->function = function;
    p->body = p->token;
    survey_names(p);
    quoin_scope_enter(p);
    bind_parameters(p, type);
    quoin_parse_block(p);
    quoin_scope_leave(p);
    p->body = NULL;
    p->operation_count += ir->node_count;
    p->builder.function = outside;
    quoin_block_leave(p, outer);
}
