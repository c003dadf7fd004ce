/* statement.h: what the files that parse statements share. */
#ifndef QUOIN_COMPILER_FRONT_STATEMENT_H
#define QUOIN_COMPILER_FRONT_STATEMENT_H

#include "compiler/front/syntax.h"

/* A switch, a loop's body, or a loop's condition and step, which no jump may leave. */
typedef struct quoin_jumps {
    struct quoin_jumps *outer;
    quoin_ir_node *on_break, *on_continue; /* NULL where that is not allowed */
    struct quoin_cases *cases;             /* of a switch */
    bool continues;
} quoin_jumps;

/* The tokens of a statement expression. No jump may enter one. */
typedef struct quoin_enclosure {
    const quoin_token *first, *end;
} quoin_enclosure;

/* The labels and gotos of the function that is being parsed. */
typedef struct quoin_flow {
    const quoin_function *function;
    /* It has a goto, or a case inside a loop or an if of its switch. Without one, labels leave no
     * trace in the IR, and unreachable code is dropped. */
    bool is_unstructured;
    size_t placed_count;        /* of the labels in the IR so far */
    quoin_enclosure *enclosure; /* the innermost, or NULL */
    struct quoin_label *labels; /* those that the whole function sees */
    QUOIN_LIST(struct quoin_goto *) gotos;
} quoin_flow;

/* ---- statement.c ---- */

void quoin_parse_statement(quoin_parser *p);
const quoin_value *quoin_parse_parenthesized(quoin_parser *p);
/* The block of ({ ... }). */
const quoin_value *quoin_parse_statement_expression(quoin_parser *p);

/* ---- switch.c ---- */

/* What follows 'switch'. */
void quoin_parse_switch(quoin_parser *p);
/* A case or default label. */
void quoin_parse_case(quoin_parser *p);

/* ---- label.c ---- */

/* At the function's opening brace, and after its closing one. The second checks the gotos, and
 * turns them into structured control flow. */
void quoin_flow_begin(quoin_parser *p, quoin_flow *flow);
void quoin_flow_end(quoin_parser *p);
/* Call before code that may follow a jump, and that a label may yet make reachable. */
void quoin_keep_unreachable(quoin_parser *p);
/* Appends a node that quoin_ir_label made. */
void quoin_place_label(quoin_parser *p, quoin_ir_node *label);

void quoin_parse_label(quoin_parser *p);
/* What follows 'goto'. */
void quoin_parse_goto(quoin_parser *p);
/* The __label__ declarations that begin a block. Forget them at its end. */
struct quoin_label *quoin_parse_local_labels(quoin_parser *p);
void quoin_forget_labels(struct quoin_label *labels);

#endif
