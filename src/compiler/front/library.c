#include "compiler/front/library.h"

#include <string.h>

#include "compiler/front/syntax.h"
#include "compiler/target.h"

/* What the parser was reading before it turned to the library. */
typedef struct bookmark {
    const quoin_token *token;
    quoin_location location;
    bool in_library, contracts;
} bookmark;

static bookmark enter_library(quoin_parser *p) {
    bookmark mark = {p->token, p->builder.location, p->in_library, p->contracts};
    p->in_library = true;
    p->contracts = false;
    return mark;
}

static void leave_library(quoin_parser *p, bookmark mark) {
    p->token = mark.token;
    p->builder.location = mark.location;
    p->in_library = mark.in_library;
    p->contracts = mark.contracts;
}

/* ---- Putting words in place of variables ---- */

static quoin_word chosen_word(const quoin_instance *instance, size_t variable) {
    const quoin_word_list *list = &instance->definition->variables.items[variable];
    return list->words.items[instance->choice.words[variable]];
}

static void respell(quoin_token *token, quoin_name *name) {
    token->name = name;
    token->text = name->text;
    token->length = name->length;
}

static void replace_variable(quoin_parser *p, const quoin_instance *instance, size_t variable,
                             quoin_token *token) {
    quoin_word word = chosen_word(instance, variable);
    respell(token, quoin_name_intern(p->context, &p->names, word.text, word.length));
    if (quoin_starts_type(p, token))
        return;
    if (word.text[0] < '0' || word.text[0] > '9') {
        token->text = quoin_arena_format(p->arena, "%u", instance->choice.words[variable]);
        token->length = (uint32_t)strlen(token->text);
    }
    token->kind = QUOIN_TOKEN_NUMBER;
    token->name = NULL;
}

static void paste_variables(quoin_parser *p, const quoin_instance *instance, quoin_token *token) {
    char name[128];
    size_t length = 0;
    for (const char *text = token->name->text; *text; text++) {
        int variable = *text == '$' ? quoin_definition_variable(instance->definition, text[1]) : -1;
        quoin_word piece = {text, 1};
        if (variable >= 0) {
            piece = quoin_word_pasted(chosen_word(instance, (size_t)variable));
            text++;
        }
        if (piece.length > sizeof name - length)
            QUOIN_RAISE(p, token->location, "this name is too long");
        memcpy(name + length, piece.text, piece.length);
        length += piece.length;
    }
    respell(token, quoin_name_intern(p->context, &p->names, name, length));
}

/* Points the parser at the instance's tokens: all of them, or those before its body. */
static void read_instance(quoin_parser *p, const quoin_instance *instance, bool wants_body) {
    quoin_definition *definition = instance->definition;
    if (!definition->tokens.count)
        definition->tokens =
            quoin_preprocess_builtin(p->preprocessor, definition->start, definition->end);
    const quoin_token *written = definition->tokens.items;
    size_t count = 0;
    while (written[count].kind != QUOIN_TOKEN_END &&
           (wants_body || written[count].kind != QUOIN_TOKEN_LEFT_BRACE))
        count++;
    quoin_token *tokens = QUOIN_NEW_ARRAY(p->arena, quoin_token, count + 1);
    memcpy(tokens, written, count * sizeof *tokens);
    tokens[count].location = written[count].location;
    for (quoin_token *token = tokens; token < tokens + count; token++) {
        if (token->kind != QUOIN_TOKEN_NAME)
            continue;
        int variable =
            token->length == 1 ? quoin_definition_variable(definition, token->text[0]) : -1;
        if (variable >= 0)
            replace_variable(p, instance, (size_t)variable, token);
        else if (strchr(token->name->text, '$'))
            paste_variables(p, instance, token);
    }
    p->token = tokens;
}

static quoin_declaration parse_head(quoin_parser *p, const quoin_instance *instance,
                                    bool wants_body) {
    read_instance(p, instance, wants_body);
    quoin_declaration declaration = quoin_parse_specifiers(p);
    quoin_parse_declarator(p, &declaration);
    return declaration;
}

/* ---- Finding ---- */

static const char *missing_feature(const quoin_parser *p, const quoin_instance *instance) {
    static const struct {
        const char *word, *description;
        uint32_t bit;
    } features[] = {{"double", "double precision", QUOIN_TARGET_DOUBLE},
                    {"atomic64", "64-bit atomics", QUOIN_TARGET_ATOMIC64},
                    {"sub_groups", "sub-group operations", QUOIN_TARGET_SUB_GROUPS},
                    {"tiles", "tiles", QUOIN_TARGET_TILES}};
    const quoin_definition *definition = instance->definition;
    bool uses_double = false;
    for (size_t i = 0; i < definition->variables.count; i++)
        uses_double |= quoin_word_is(chosen_word(instance, i), "double");
    for (size_t i = 0; i < QUOIN_COUNT(features); i++) {
        bool is_needed =
            (definition->needs.length && quoin_word_is(definition->needs, features[i].word)) ||
            (uses_double && features[i].bit == QUOIN_TARGET_DOUBLE);
        if (is_needed && !(p->target.features & features[i].bit))
            return features[i].description;
    }
    return NULL;
}

static uint32_t required_lanes(const quoin_instance *instance) {
    int variable = quoin_definition_variable(instance->definition, 'N');
    if (!instance->is_lanewise || variable < 0)
        return 0;
    quoin_word word = chosen_word(instance, (size_t)variable);
    uint32_t lanes = 0;
    for (size_t i = 0; i < word.length; i++)
        lanes = lanes * 10 + (uint32_t)(word.text[i] - '0');
    return lanes;
}

static quoin_function *instantiate(quoin_parser *p, quoin_definition *definition,
                                   quoin_choice choice) {
    quoin_instance *instance = QUOIN_NEW(p->arena, quoin_instance);
    *instance = (quoin_instance){.definition = definition,
                                 .choice = choice,
                                 .is_lanewise = definition->is_lanewise,
                                 .is_relation = definition->is_relation};
    instance->lanes = required_lanes(instance);
    instance->missing = missing_feature(p, instance);

    /* Parse the signature even if the target lacks double, so that a call can be told why it
     * fails. */
    uint32_t features = p->target.features;
    p->target.features |= QUOIN_TARGET_DOUBLE;
    quoin_declaration head = parse_head(p, instance, false);
    p->target.features = features;

    quoin_function *function = QUOIN_NEW(p->arena, quoin_function);
    *function = (quoin_function){.name = head.name,
                                 .type = head.declared.type,
                                 .location = head.location,
                                 .instance = instance};
    return function;
}

/* Whether the overload takes a double on a target without them. A scalar argument could convert to
 * that, and so select this overload in place of one that the target has. */
static bool takes_missing_double(const quoin_parser *p, const quoin_function *function) {
    for (size_t i = 0; i < function->type->members.count; i++)
        if (function->type->members.items[i].declared.type->kind == QUOIN_C_DOUBLE)
            return !(p->target.features & QUOIN_TARGET_DOUBLE);
    return false;
}

static quoin_catalog *catalog_of(quoin_parser *p) {
    if (!p->catalog)
        p->catalog = quoin_catalog_create(p->arena);
    return p->catalog;
}

quoin_function *quoin_library_find_function(quoin_parser *p, quoin_name *name) {
    quoin_meaning *meaning = quoin_meaning_of(p, name);
    if (meaning->knows_builtins)
        return meaning->builtins;
    meaning->knows_builtins = true;
    quoin_catalog *catalog = catalog_of(p);
    quoin_function **end = &meaning->builtins;
    bookmark mark = enter_library(p);
    for (size_t i = 0; i < catalog->definitions.count; i++) {
        quoin_definition *definition = &catalog->definitions.items[i];
        if (!definition->is_function)
            continue;
        quoin_choices choices = quoin_definition_match(p->arena, definition, name->text);
        for (size_t j = 0; j < choices.count; j++) {
            quoin_function *function = instantiate(p, definition, choices.items[j]);
            if (takes_missing_double(p, function))
                continue;
            *end = function;
            end = &function->next_overload;
        }
    }
    leave_library(p, mark);
    return meaning->builtins;
}

quoin_symbol *quoin_library_find_table(quoin_parser *p, quoin_name *name) {
    quoin_meaning *meaning = quoin_meaning_of(p, name);
    quoin_catalog *catalog = catalog_of(p);
    for (size_t i = 0; i < catalog->definitions.count && !meaning->table; i++) {
        quoin_definition *definition = &catalog->definitions.items[i];
        if (definition->is_function)
            continue;
        quoin_choices choices = quoin_definition_match(p->arena, definition, name->text);
        if (!choices.count)
            continue;
        bookmark mark = enter_library(p);
        quoin_instance instance = {.definition = definition, .choice = choices.items[0]};
        quoin_declaration head = parse_head(p, &instance, true);
        quoin_scope_enter(p);
        meaning->table = head.declared.space == QUOIN_SPACE_LOCAL ? quoin_declare_local(p, &head)
                                                                  : quoin_declare_static(p, &head);
        quoin_scope_leave(p);
        leave_library(p, mark);
    }
    return meaning->table;
}

/* ---- Defining ---- */

static const char *find_native(const quoin_parser *p, const quoin_function *function) {
    const quoin_ctype *type = function->type;
    bool is_scalar = type->members.count && type->target.type->lanes == 1;
    for (size_t i = 0; i < type->members.count; i++) {
        const quoin_ctype *parameter = type->members.items[i].declared.type;
        is_scalar &= quoin_c_is_number(parameter) && parameter->lanes == 1;
    }
    if (!is_scalar)
        return NULL;
    return quoin_native_find(&p->target, function->name->text,
                             type->members.items[0].declared.type->name, p->options.fast_math);
}

static void define_native(quoin_parser *p, quoin_function *function, const char *text) {
    quoin_ir_function *ir = function->ir;
    quoin_ir_builder outer = p->builder;
    p->builder = (quoin_ir_builder){p->context, ir, &ir->body, function->location};
    quoin_ir_node **operands = QUOIN_NEW_ARRAY(p->arena, quoin_ir_node *, ir->parameter_count);
    for (uint32_t i = 0; i < ir->parameter_count; i++)
        operands[i] = quoin_parameter_node(p, i);
    quoin_ir_node *node = quoin_ir_emit(&p->builder, QUOIN_OP_NATIVE, ir->result_types[0],
                                        ir->parameter_count, operands);
    node->text = text;
    quoin_ir_emit(&p->builder, QUOIN_OP_RETURN, QUOIN_IR_VOID, 1, &node);
    p->builder = outer;
    function->is_defined = true;
}

static void define(quoin_parser *p, quoin_function *function) {
    const char *native = find_native(p, function);
    if (native) {
        define_native(p, function, native);
        return;
    }
    function->ir->is_inlined = function->instance->definition->is_inlined;
    function->ir->specialized_parameters = function->instance->definition->specialized_parameters;
    bookmark mark = enter_library(p);
    parse_head(p, function->instance, true);
    quoin_parse_function_body(p, function, function->type);
    if (!quoin_at(p, QUOIN_TOKEN_END))
        quoin_expected(p, "a blank line between definitions");
    leave_library(p, mark);
}

void quoin_library_define_called(quoin_parser *p) {
    for (size_t i = 0; i < p->functions.count; i++)
        if (p->functions.items[i]->instance)
            define(p, p->functions.items[i]);
}
