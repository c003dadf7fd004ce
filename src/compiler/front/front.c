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
            QUOIN_RAISE(p, symbol->first_use, "'%s' is declared, but never defined",
                        symbol->name->text);
}

void quoin_front_run(quoin_context *context, const quoin_unit_desc *desc, quoin_ir_module *module,
                     quoin_text *inputs) {
    quoin_parser *p = quoin_parser_create(context, desc, module, inputs);
    parse_program(p);
    check_externs(p);
    quoin_library_define_called(p);
    quoin_check_calls(p);
}
