/* switch.c: switch, case and default.
 *
 * A switch has a section of code after each run of labels, and becomes a BLOCK with one IF for each
 * section. Its variables are declared before the BLOCK, since later sections can see them. A case
 * inside a loop or an if is an ordinary label, and its section is a goto to that.
 */
#include <stdlib.h>

#include "compiler/front/statement.h"
#include "compiler/ir/goto.h"
#include "compiler/ir/transform.h"

/* The values from low to high, read as unsigned. */
typedef struct case_label {
    uint64_t low, high;
    size_t section;
    quoin_location location;
} case_label;

typedef struct section {
    quoin_ir_block code;
    bool is_goto, has_label; /* the second: a goto may lead into its code */
} section;

typedef struct quoin_cases {
    const quoin_ctype *type;
    const quoin_enclosure *enclosure;
    QUOIN_LIST(section *) sections; /* section 0 precedes every case */
    QUOIN_LIST(case_label) labels;
    size_t current, default_section;
    size_t placed_count; /* the function's, when the current section began */
} quoin_cases;

static section *add_section(quoin_parser *p, quoin_cases *cases) {
    section *added = QUOIN_NEW(p->arena, section);
    QUOIN_PUSH(p->arena, cases->sections, added);
    return added;
}

static void begin_section(quoin_parser *p, quoin_cases *cases) {
    cases->current = cases->sections.count;
    cases->placed_count = p->flow->placed_count;
    p->builder.block = &add_section(p, cases)->code;
}

static void end_section(quoin_parser *p, quoin_cases *cases) {
    cases->sections.items[cases->current]->has_label = p->flow->placed_count > cases->placed_count;
}

/* The section that leads to the builder's position. */
static size_t section_here(quoin_parser *p, quoin_cases *cases) {
    if (p->builder.block == &cases->sections.items[cases->current]->code) {
        if (cases->current == 0 || p->builder.block->first) {
            end_section(p, cases);
            begin_section(p, cases);
        }
        return cases->current;
    }
    quoin_ir_node *label = quoin_ir_label(&p->builder);
    quoin_place_label(p, label);
    section *added = add_section(p, cases);
    added->is_goto = true;
    quoin_ir_builder builder = p->builder;
    builder.block = &added->code;
    quoin_ir_exit(&builder, label);
    return cases->sections.count - 1;
}

/* constant [ '...' constant ] */
static void parse_values(quoin_parser *p, quoin_cases *cases, case_label label) {
    quoin_ir_node *low = quoin_convert(p, quoin_parse_constant(p, "a case"), cases->type)->lanes[0];
    quoin_ir_node *high = low;
    if (quoin_accept(p, QUOIN_TOKEN_ELLIPSIS))
        high = quoin_convert(p, quoin_parse_constant(p, "a case"), cases->type)->lanes[0];
    quoin_ir_op less = quoin_ckind_is_signed(cases->type->kind) ? QUOIN_OP_SLT : QUOIN_OP_ULT;
    if (quoin_ir_binary(&p->builder, less, high, low)->immediate) {
        quoin_warn(p->context, label.location, "this range of cases is empty");
        return;
    }
    label.low = low->immediate;
    if (low->immediate > high->immediate) { /* from a negative value to one that is not */
        label.high = quoin_ir_type_mask(low->type);
        QUOIN_PUSH(p->arena, cases->labels, label);
        label.low = 0;
    }
    label.high = high->immediate;
    QUOIN_PUSH(p->arena, cases->labels, label);
}

/* ( 'case' values | 'default' ) ':' */
void quoin_parse_case(quoin_parser *p) {
    const quoin_token *token = quoin_advance(p);
    const quoin_jumps *jumps = p->jumps;
    while (jumps && !jumps->cases)
        jumps = jumps->outer;
    if (!jumps)
        QUOIN_RAISE(p, token->location, "'%s' is outside any switch", token->name->text);
    quoin_cases *cases = jumps->cases;
    if (cases->enclosure != p->flow->enclosure)
        QUOIN_RAISE(p, token->location, "a switch cannot enter a statement expression");

    p->builder.location = token->location;
    size_t index = section_here(p, cases);
    if (quoin_keyword_of(p, token) == QUOIN_KEYWORD_CASE)
        parse_values(p, cases, (case_label){.section = index, .location = token->location});
    else if (cases->default_section)
        QUOIN_RAISE(p, token->location, "this switch already has a default");
    else
        cases->default_section = index;
    quoin_expect(p, QUOIN_TOKEN_COLON);
}

static int compare_labels(const void *left, const void *right) {
    const case_label *a = left, *b = right;
    if (a->low != b->low)
        return a->low < b->low ? -1 : 1;
    return (a->location.offset > b->location.offset) - (a->location.offset < b->location.offset);
}

static quoin_ir_node *either(quoin_parser *p, quoin_ir_node *a, quoin_ir_node *b) {
    return a && b ? quoin_ir_binary(&p->builder, QUOIN_OP_OR, a, b) : a ? a : b;
}

static quoin_ir_node *match_label(quoin_ir_builder *b, case_label label, quoin_ir_node *value) {
    if (label.low == label.high)
        return quoin_ir_with_const(b, QUOIN_OP_EQ, value, label.low);
    return quoin_ir_with_const(b, QUOIN_OP_ULE,
                               quoin_ir_with_const(b, QUOIN_OP_SUB, value, label.low),
                               label.high - label.low);
}

/* For each section, a BOOL that says whether the switch jumps to it, or NULL if it never does. */
static quoin_ir_node **match_labels(quoin_parser *p, quoin_cases *cases, quoin_ir_node *value) {
    quoin_ir_builder *b = &p->builder;
    quoin_ir_node **matches = QUOIN_NEW_ARRAY(p->arena, quoin_ir_node *, cases->sections.count);
    case_label *labels = cases->labels.items;
    if (cases->labels.count)
        qsort(labels, cases->labels.count, sizeof *labels, compare_labels);
    for (size_t i = 0; i < cases->labels.count; i++) {
        if (i > 0 && labels[i].low <= labels[i - 1].high)
            QUOIN_RAISE(p, labels[i].location, "this switch already has a case with that value");
        quoin_ir_node **match = &matches[labels[i].section];
        *match = either(p, *match, match_label(b, labels[i], value));
    }
    if (cases->default_section) {
        quoin_ir_node *others = NULL;
        for (size_t i = 1; i < cases->sections.count; i++)
            if (i != cases->default_section)
                others = either(p, others, matches[i]);
        matches[cases->default_section] =
            others ? quoin_ir_unary(b, QUOIN_OP_NOT, others) : quoin_ir_const(b, QUOIN_IR_BOOL, 1);
    }
    return matches;
}

/* runs is a BOOL, or NULL for false. So is the result: whether control falls out of the section. */
static quoin_ir_node *emit_section(quoin_parser *p, section *s, quoin_ir_node *runs) {
    quoin_ir_builder *b = &p->builder;
    if (!runs && !s->has_label)
        return NULL;
    if (!runs)
        runs = quoin_ir_const(b, QUOIN_IR_BOOL, 0);
    bool has_ended = quoin_ir_block_ended(&s->code);
    quoin_ir_node *has_run = NULL;
    if (s->has_label && !has_ended) {
        has_run = quoin_ir_var(b, quoin_ir_const(b, QUOIN_IR_BOOL, 0));
        quoin_position outer = quoin_block_enter(p, &s->code);
        quoin_ir_set(b, has_run, quoin_ir_const(b, QUOIN_IR_BOOL, 1));
        quoin_block_leave(p, outer);
    }
    quoin_ir_if(b, runs)->body = s->code;
    return has_ended ? NULL : has_run ? quoin_ir_get(b, has_run) : runs;
}

/* 'switch' '(' expression ')' statement */
void quoin_parse_switch(quoin_parser *p) {
    const quoin_value *value = quoin_value_promote(p, quoin_parse_parenthesized(p));
    if (!quoin_c_is_integer(value->type) || value->type->lanes > 1)
        QUOIN_RAISE(p, value->location, "a switch needs an integer, not '%s'",
                    QUOIN_SPELL(p, value->type));
    quoin_ir_block *around = p->builder.block;
    quoin_cases *cases = QUOIN_NEW(p->arena, quoin_cases);
    cases->type = value->type;
    cases->enclosure = p->flow->enclosure;
    quoin_jumps jumps = {.outer = p->jumps,
                         .on_break =
                             quoin_ir_make(&p->builder, QUOIN_OP_BLOCK, QUOIN_IR_VOID, 0, NULL),
                         .cases = cases};
    p->jumps = &jumps;
    begin_section(p, cases);
    quoin_parse_statement(p);
    end_section(p, cases);
    p->jumps = jumps.outer;

    p->builder.block = &jumps.on_break->body;
    p->builder.location = value->location;
    quoin_ir_node **matches = match_labels(p, cases, value->lanes[0]), *falls_in = NULL;
    section **sections = cases->sections.items;
    for (size_t i = 0; i < cases->sections.count; i++)
        if (sections[i]->is_goto)
            emit_section(p, sections[i], matches[i]);
    for (size_t i = 0; i < cases->sections.count; i++)
        if (!sections[i]->is_goto)
            falls_in = emit_section(p, sections[i], either(p, falls_in, matches[i]));
    p->builder.block = around;
    quoin_ir_append(around, jumps.on_break);
}
