#include "compiler/front/front.h"

#include <string.h>

#include "compiler/front/library.h"
#include "compiler/front/link.h"
#include "compiler/front/syntax.h"

/* Of all the units together. Each has limits of its own, but a program may have thousands. */
enum { MAX_LINKED_EXPANSION = 64000000, MAX_LINKED_BYTES = 1 << 30 };

/* program: { declaration | pragma | ';' } */
static void parse_program(quoin_parser *p) {
    while (!quoin_at(p, QUOIN_TOKEN_END)) {
        if (quoin_accept(p, QUOIN_TOKEN_PRAGMA_UNROLL))
            quoin_parse_unroll_pragma(p);
        else if (!quoin_parse_contract_pragma(p) && !quoin_accept(p, QUOIN_TOKEN_SEMICOLON))
            quoin_parse_declaration(p);
    }
}

static void check_totals(quoin_context *context, size_t unit_count, size_t expansion) {
    if (expansion > MAX_LINKED_EXPANSION)
        quoin_raise(context, (quoin_location){0},
                    "macro expansion in the first %zu units passes the limit of %d tokens",
                    unit_count, MAX_LINKED_EXPANSION);
    if (context->arena.reserved_bytes > MAX_LINKED_BYTES)
        quoin_raise(context, (quoin_location){0},
                    "reading the first %zu units takes more memory than the limit of %d MiB",
                    unit_count, MAX_LINKED_BYTES >> 20);
}

quoin_unit_headers quoin_front_link(quoin_context *context, const quoin_unit_desc *descs,
                                    size_t count, quoin_ir_module *module, quoin_text *inputs) {
    quoin_linker *linker = quoin_linker_create(context, module);
    quoin_parser *p = NULL;
    size_t expansion = 0;
    bool ignores_warnings = true;
    module->fast_math = true;
    for (size_t i = 0; i < count; i++) {
        check_totals(context, i, expansion);
        const quoin_parser *before = p;
        context->ignore_warnings = context->fail_on_warnings = false;
        const char *options = descs[i].options ? descs[i].options : "";
        quoin_text_format(inputs, "%d %zu %s", (int)descs[i].checks, strlen(options), options);
        p = quoin_parser_create(context, &descs[i], module, inputs);
        p->linker = linker;
        if (before) {
            p->operation_count = before->operation_count;
            p->constant_bytes = before->constant_bytes;
            p->catalog = quoin_catalog_reuse(before->catalog);
        }
        expansion += quoin_preprocess_expansion(p->preprocessor);
        parse_program(p);
        quoin_library_define_called(p);
        quoin_link_end_unit(linker, p);
        module->fast_math &= p->options.fast_math;
        ignores_warnings &= context->ignore_warnings;
    }
    context->ignore_warnings = ignores_warnings;
    quoin_link(linker);
    if (descs->is_part)
        module->kernels.count = 0;
    else
        quoin_link_check_defined(linker);
    return count == 1 ? quoin_preprocess_headers(p->preprocessor) : (quoin_unit_headers){0};
}
