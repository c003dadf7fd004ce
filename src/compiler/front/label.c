/* label.c: named labels and goto. ir/goto.c makes structured control flow of them. */
#include <string.h>

#include "compiler/front/statement.h"
#include "compiler/ir/goto.h"

typedef struct quoin_label {
    quoin_name *name;
    struct quoin_label *hidden; /* what the name meant before */
    struct quoin_label *next;   /* in the same scope */
    quoin_ir_node *node;
    const quoin_token *definition;
    const quoin_enclosure *enclosure;
} quoin_label;

typedef struct quoin_goto {
    const quoin_token *name;
    const quoin_label *label;
} quoin_goto;

/* Scans the body for a goto, or for a case that is not at the top level of its switch. Plain braces
 * do not count as a level. */
static bool is_unstructured(quoin_parser *p) {
    typedef struct level {
        bool starts_at_top, is_at_top; /* each statement in these brackets; the present one */
    } level;
    QUOIN_LIST(level) outer = {0};
    level now = {true, true};
    for (const quoin_token *token = p->token + 1; token->kind != QUOIN_TOKEN_END; token++) {
        quoin_keyword keyword = quoin_keyword_of(p, token);
        bool is_case = keyword == QUOIN_KEYWORD_CASE ||
                       (keyword == QUOIN_KEYWORD_DEFAULT && token[-1].kind != QUOIN_TOKEN_COMMA);
        if (keyword == QUOIN_KEYWORD_GOTO || (is_case && !now.is_at_top))
            return true;
        if (keyword >= QUOIN_KEYWORD_IF && keyword <= QUOIN_KEYWORD_SWITCH) {
            now.is_at_top = keyword == QUOIN_KEYWORD_SWITCH;
        } else if (token->kind == QUOIN_TOKEN_LEFT_BRACE || token->kind == QUOIN_TOKEN_LEFT_PAREN ||
                   token->kind == QUOIN_TOKEN_LEFT_BRACKET) {
            QUOIN_PUSH(p->arena, outer, now);
            now.starts_at_top = now.is_at_top;
        } else if (token->kind == QUOIN_TOKEN_RIGHT_BRACE ||
                   token->kind == QUOIN_TOKEN_RIGHT_PAREN ||
                   token->kind == QUOIN_TOKEN_RIGHT_BRACKET) {
            if (!outer.count)
                break;
            now = outer.items[--outer.count];
        }
        if (token->kind == QUOIN_TOKEN_SEMICOLON || token->kind == QUOIN_TOKEN_RIGHT_BRACE)
            now.is_at_top = now.starts_at_top;
    }
    return false;
}

void quoin_flow_begin(quoin_parser *p, quoin_flow *flow) {
    *flow = (quoin_flow){.function = p->function,
                         .is_unstructured = !p->in_library && is_unstructured(p)};
    p->flow = flow;
}

void quoin_flow_end(quoin_parser *p) {
    const quoin_flow *flow = p->flow;
    for (size_t i = 0; i < flow->gotos.count; i++) {
        const quoin_token *name = flow->gotos.items[i]->name;
        const quoin_label *label = flow->gotos.items[i]->label;
        if (!label->definition)
            QUOIN_RAISE(p, name->location, "'%s' has no label '%s'", flow->function->name->text,
                        name->name->text);
        if (label->enclosure && (name < label->enclosure->first || name >= label->enclosure->end))
            QUOIN_RAISE(p, name->location, "a goto cannot enter a statement expression");
    }
    quoin_forget_labels(flow->labels);
    if (flow->is_unstructured)
        quoin_ir_remove_gotos(p->context, p->builder.function);
}

void quoin_keep_unreachable(quoin_parser *p) {
    if (p->flow->is_unstructured)
        quoin_ir_reopen(&p->builder);
}

void quoin_place_label(quoin_parser *p, quoin_ir_node *label) {
    QUOIN_ASSERT(p->flow->is_unstructured);
    quoin_ir_reopen(&p->builder);
    quoin_ir_append(p->builder.block, label);
    p->flow->placed_count++;
}

static void declare(quoin_parser *p, quoin_name *name, quoin_label **scope) {
    quoin_meaning *meaning = quoin_meaning_of(p, name);
    quoin_label *label = QUOIN_NEW(p->arena, quoin_label);
    *label = (quoin_label){.name = name,
                           .hidden = meaning->label,
                           .next = *scope,
                           .node = quoin_ir_label(&p->builder)};
    meaning->label = *scope = label;
}

static quoin_label *find(quoin_parser *p, quoin_name *name) {
    if (!quoin_meaning_of(p, name)->label)
        declare(p, name, &p->flow->labels);
    return name->meaning->label;
}

void quoin_forget_labels(quoin_label *labels) {
    for (; labels; labels = labels->next)
        labels->name->meaning->label = labels->hidden;
}

/* { '__label__' name { ',' name } ';' } */
quoin_label *quoin_parse_local_labels(quoin_parser *p) {
    quoin_label *labels = NULL;
    while (quoin_at_identifier(p) && !strcmp(p->token->name->text, "__label__")) {
        quoin_advance(p);
        do
            declare(p, quoin_expect_identifier(p)->name, &labels);
        while (quoin_accept(p, QUOIN_TOKEN_COMMA));
        quoin_expect(p, QUOIN_TOKEN_SEMICOLON);
    }
    return labels;
}

/* name ':' */
void quoin_parse_label(quoin_parser *p) {
    const quoin_token *token = quoin_advance(p);
    quoin_advance(p);
    if (!p->flow->is_unstructured)
        return;
    quoin_label *label = find(p, token->name);
    if (label->definition)
        QUOIN_RAISE(p, token->location, "the label '%s' is already defined on line %u",
                    token->name->text, label->definition->location.line);
    label->definition = token;
    label->enclosure = p->flow->enclosure;
    label->node->location = token->location;
    quoin_place_label(p, label->node);
}

/* 'goto' name ';' */
void quoin_parse_goto(quoin_parser *p) {
    if (quoin_at(p, QUOIN_TOKEN_STAR))
        QUOIN_RAISE(p, p->token->location, "a goto to a computed address is unsupported");
    quoin_goto *jump = QUOIN_NEW(p->arena, quoin_goto);
    jump->name = quoin_expect_identifier(p);
    jump->label = find(p, jump->name->name);
    QUOIN_PUSH(p->arena, p->flow->gotos, jump);
    quoin_ir_exit(&p->builder, jump->label->node);
    quoin_expect(p, QUOIN_TOKEN_SEMICOLON);
}
