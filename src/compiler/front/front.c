#include "compiler/front/front.h"

#include "compiler/front/library.h"
#include "compiler/front/syntax.h"

/* program: { declaration | pragma | ';' } */
static void parse_program(quoin_parser *p) {
    while (!quoin_at(p, QUOIN_TOKEN_END)) {
        if (quoin_accept(p, QUOIN_TOKEN_PRAGMA_UNROLL))
            quoin_parse_unroll_pragma(p);
        else if (!quoin_parse_contract_pragma(p) && !quoin_accept(p, QUOIN_TOKEN_SEMICOLON))
            quoin_parse_declaration(p);
    }
}

static void check_externs(quoin_parser *p) {
    for (const quoin_symbol *symbol = p->symbols; symbol; symbol = symbol->previous)
        if (symbol->kind == QUOIN_SYMBOL_STATIC && symbol->first_use.source && !symbol->root->bytes)
            QUOIN_FAIL(p, symbol->first_use, "'%s' is declared, but never defined",
                       symbol->name->text);
}

void quoin_front_run(quoin_context *context, const quoin_unit_desc *desc, quoin_ir_module *module,
                     quoin_text *inputs) {
    quoin_parser *p = QUOIN_NEW(&context->arena, quoin_parser);
    p->context = context;
    p->arena = p->types.arena = &context->arena;
    p->module = module;
    p->target = desc->target;
    p->contracts = true;
    /* What is computed outside any function goes to one that nothing keeps. */
    p->builder.context = context;
    p->builder.function = QUOIN_NEW(p->arena, quoin_ir_function);
    quoin_block_enter(p, &p->builder.function->body);

    quoin_options_parse(context, desc->options, &p->options);
    module->fast_math = p->options.fast_math;
    p->preprocessor = quoin_preprocessor_create(context, &p->names, &p->options, &p->target);
    p->token = quoin_preprocess(p->preprocessor, desc, inputs).items;
    quoin_parser_add_keywords(p);
    parse_program(p);
    check_externs(p);

    /* The list grows as builtins call others. */
    for (size_t i = 0; i < p->functions.count; i++)
        if (p->functions.items[i]->instance)
            quoin_library_define(p, p->functions.items[i]);
    quoin_check_calls(p);
}
