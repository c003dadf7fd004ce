#include "compiler/ir/spill.h"

#include "compiler/ir/transform.h"

typedef quoin_ir_node node;

typedef struct value_info {
    quoin_ir_block *home;
    node *variable;
    bool is_visible;
} value_info;

typedef struct spiller {
    quoin_ir_builder builder;
    value_info *infos; /* by id, for the nodes that were there at the start */
    uint32_t count;
    QUOIN_LIST(node *) spilled;
    quoin_ir_block variables;
} spiller;

static node *variable_of(spiller *s, node *value) {
    value_info *own = &s->infos[value->id];
    if (!own->variable) {
        quoin_ir_builder b = s->builder;
        b.block = &s->variables;
        own->variable = quoin_ir_var(&b, quoin_ir_const(&b, value->type, 0));
        QUOIN_PUSH(&b.context->arena, s->spilled, value);
    }
    return own->variable;
}

static void read_variables(spiller *s, quoin_ir_block *block) {
    node *next = block->first;
    *block = (quoin_ir_block){0};
    while (next) {
        node *n = next;
        next = n->next;
        s->builder.block = block;
        s->builder.location = n->location;
        for (uint32_t i = 0; i < n->operand_count; i++)
            if (!quoin_ir_is_const(n->operands[i]) && !s->infos[n->operands[i]->id].is_visible)
                n->operands[i] = quoin_ir_get(&s->builder, variable_of(s, n->operands[i]));
        quoin_ir_append(block, n);
        s->infos[n->id].home = block;
        s->infos[n->id].is_visible = true;
        read_variables(s, &n->body);
        read_variables(s, &n->otherwise);
    }
    QUOIN_IR_EACH (n, block)
        if (n->id < s->count)
            s->infos[n->id].is_visible = false;
}

static void write_variable(spiller *s, node *value) {
    const value_info *own = &s->infos[value->id];
    s->builder.location = value->location;
    node *set = quoin_ir_make(&s->builder, QUOIN_OP_SET, QUOIN_IR_VOID, 1, &value);
    set->target = own->variable;
    set->next = value->next;
    value->next = set;
    if (own->home->last == value)
        own->home->last = set;
}

void quoin_ir_spill_hidden(quoin_context *context, quoin_ir_function *function) {
    spiller s = {.builder = {context, function, NULL, function->location},
                 .infos = QUOIN_NEW_ARRAY(&context->arena, value_info, function->node_count),
                 .count = function->node_count};
    read_variables(&s, &function->body);
    for (size_t i = 0; i < s.spilled.count; i++)
        write_variable(&s, s.spilled.items[i]);
    quoin_ir_prepend(&function->body, s.variables);
}
