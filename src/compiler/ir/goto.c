/* goto.c: turns gotos into LOOPs, BLOCKs and EXITs. No code is copied.
 *
 * Each goto belongs to the innermost block that holds both it and its label. There it leads from
 * one node, its source, to another, its destination. Those may be the goto and the label
 * themselves, or constructs around them. Four steps follow.
 *
 * 1. A block with a backward goto is cut into pieces, which are put in a weak topological order. So
 *    code that only stands out of line makes no loop, and a loop begins where it is entered.
 * 2. A backward goto continues a new LOOP, which reaches from its destination to its source. Where
 *    two such loops overlap, the first grows to hold the second. If the label is not where the loop
 *    begins, the goto notes it in the variable `resume`, and a forward goto at the loop's start
 *    goes on from there.
 * 3. A forward goto leaves a new BLOCK, which ends just before its destination. Where two such
 *    blocks overlap, the second grows to hold the first. If the label lies inside the destination,
 *    the goto notes it in the variable `pending`. That steers each construct on the way in, and the
 *    label clears it.
 * 4. A value that the new constructs hide from its user goes through a variable: see spill.c.
 *
 * So the usual gotos need neither variable, and cost what break and continue do. Work-items that
 * part at a forward goto meet again at its label. In a loop that may be too late for a barrier, so
 * the new constructs name their gotos for passes/partings.c.
 *
 * Many overlapping gotos would nest without bound. Past a limit, step 2 adds to the innermost loop
 * instead of making another, and step 3 cuts the block into a row of IFs that test `pending`.
 *
 * Nodes are numbered in walking order. The variables hold a label's number, or 0, so one comparison
 * tells whether a label lies before some point. Unrelated gotos have separate variables, so that
 * one which the whole group takes is still seen to be so.
 */
#include "compiler/ir/goto.h"

#include <string.h>

#include "compiler/ir/order.h"
#include "compiler/ir/spill.h"
#include "compiler/ir/transform.h"

typedef quoin_ir_node node;

/* docs/language.md states the first and the last. */
enum { MAX_NESTED_LOOPS = 8, MAX_NESTED_BLOCKS = 16, MAX_DEPTH = 600 };
enum { IS_LABEL = 1 }; /* a BLOCK's immediate */

/* A LOOP that step 2 makes. */
typedef struct cycle {
    node *loop, *trip; /* to leave the BLOCK trip is to continue the loop */
    node *resume;
    node *head;   /* the destination with which it begins */
    uint32_t end; /* the number of the last source that it must hold */
} cycle;

typedef struct node_info {
    node *parent;
    quoin_ir_block *home;
    uint32_t depth;
    uint32_t first, otherwise, last; /* its own number, its second block's first, and its last */
    bool is_left, ends; /* an EXIT leaves it; control never reaches the node after it */

    bool is_source, is_destination;
    struct pieces *pieces; /* of its block, if that is cut */
    uint32_t piece;

    uint32_t last_source;  /* of the backward gotos that have this destination; 0: none */
    uint32_t first_source; /* of the forward ones */
    cycle *cycle;          /* that those backward gotos continue */
    const cycle *resumed;  /* of a label: the latest whose start leads to it */
    bool is_entered;       /* a goto from outside its block leads to it, or into it */
    bool is_awaited;       /* a label that `pending` may name */
    node *pending;         /* the variable that steers a goto to it, or into it */
    node *skip;            /* the BLOCK that ends just before it */
    node *segment;         /* in a row of IFs: the BLOCK around it */

    const quoin_location *jump; /* a forward goto that leads to it, or into it */
} node_info;

typedef struct jump {
    node *exit, *label, *source, *destination;
} jump;

typedef struct structurer {
    quoin_ir_builder builder;
    quoin_arena *arena;
    node_info *infos; /* by id, for the nodes that the latest survey saw */
    uint32_t count, capacity;
    QUOIN_LIST(quoin_ir_block *) blocks;
    QUOIN_LIST(jump) jumps;
    quoin_ir_block variables; /* that will begin the function */
    node *pending;            /* of the block that step 3 is changing */
} structurer;

static node *make(quoin_ir_builder *b, quoin_ir_op op) {
    return quoin_ir_make(b, op, QUOIN_IR_VOID, 0, NULL);
}

/* Turns an EXIT or a RETURN into an empty BLOCK, and points the builder into that. */
static void hollow(quoin_ir_builder *b, node *end) {
    end->op = QUOIN_OP_BLOCK;
    end->operand_count = 0;
    end->target = NULL;
    b->block = &end->body;
    b->location = end->location;
}

node *quoin_ir_label(quoin_ir_builder *builder) {
    node *label = make(builder, QUOIN_OP_BLOCK);
    label->immediate = IS_LABEL;
    return label;
}

void quoin_ir_reopen(quoin_ir_builder *builder) {
    if (!quoin_ir_block_ended(builder->block))
        return;
    quoin_ir_builder inner = *builder;
    const node end = *builder->block->last;
    hollow(&inner, builder->block->last);
    quoin_ir_clone(&inner, &end);
}

static bool is_label(const node *n) {
    return n->op == QUOIN_OP_BLOCK && n->immediate == IS_LABEL;
}

static node_info *info(const structurer *s, const node *n) {
    return &s->infos[n->id];
}

static node *new_variable(structurer *s, quoin_ir_type type) {
    quoin_ir_builder b = s->builder;
    b.block = &s->variables;
    return quoin_ir_var(&b, quoin_ir_const(&b, type, 0));
}

static void set_number(structurer *s, node *variable, uint32_t number) {
    quoin_ir_set(&s->builder, variable, quoin_ir_const(&s->builder, QUOIN_IR_I32, number));
}

static node *compare(structurer *s, node *variable, quoin_ir_op op, uint32_t number) {
    return quoin_ir_with_const(&s->builder, op, quoin_ir_get(&s->builder, variable), number);
}

/* ---- The survey ---- */

static bool block_ends(const structurer *s, const quoin_ir_block *block) {
    return block->last && info(s, block->last)->ends;
}

static bool never_passes(const structurer *s, const node *n) {
    switch (n->op) {
    case QUOIN_OP_IF: return block_ends(s, &n->body) && block_ends(s, &n->otherwise);
    case QUOIN_OP_BLOCK: return !info(s, n)->is_left && block_ends(s, &n->body);
    case QUOIN_OP_LOOP: return !info(s, n)->is_left;
    default: return quoin_ir_has(n, QUOIN_IR_ENDS);
    }
}

static void number_block(structurer *s, quoin_ir_block *block, node *parent, uint32_t depth) {
    if (!block->first)
        return;
    if (depth > MAX_DEPTH)
        quoin_raise(s->builder.context, block->first->location,
                    "with its gotos turned into loops and blocks, '%s' nests deeper than the limit "
                    "of %d",
                    s->builder.function->name, MAX_DEPTH);
    QUOIN_PUSH(s->arena, s->blocks, block);
    QUOIN_IR_EACH (n, block) {
        node_info *own = info(s, n);
        own->parent = parent;
        own->home = block;
        own->depth = depth;
        own->first = ++s->count;
        if (n->op == QUOIN_OP_EXIT && is_label(n->target))
            QUOIN_PUSH(s->arena, s->jumps, (jump){n, n->target, n, n->target});
        number_block(s, &n->body, n, depth + 1);
        own->otherwise = s->count + 1;
        number_block(s, &n->otherwise, n, depth + 1);
        own->last = s->count;
        if (n->op == QUOIN_OP_EXIT)
            info(s, n->target)->is_left = true;
        own->ends = never_passes(s, n);
    }
}

/* Numbers the nodes, and lists the blocks and the gotos. */
static void survey(structurer *s) {
    quoin_ir_function *function = s->builder.function;
    if (function->node_count > s->capacity) {
        s->capacity = function->node_count + function->node_count / 4;
        s->infos = QUOIN_NEW_ARRAY(s->arena, node_info, s->capacity);
    }
    memset(s->infos, 0, function->node_count * sizeof *s->infos);
    s->count = 0;
    s->blocks.count = s->jumps.count = 0;
    number_block(s, &function->body, NULL, 0);
    for (size_t i = 0; i < s->jumps.count; i++) {
        jump *j = &s->jumps.items[i];
        QUOIN_ASSERT(info(s, j->label)->home);
        while (info(s, j->source)->home != info(s, j->destination)->home) {
            bool is_deeper = info(s, j->source)->depth > info(s, j->destination)->depth;
            node **end = is_deeper ? &j->source : &j->destination;
            *end = info(s, *end)->parent;
        }
    }
}

/* Empties the block, and gives its nodes as a list. The declarations stay in the block, since their
 * lifetimes must not end with a new construct. Each variable still gets its value where it did. */
static node *take_statements(structurer *s, quoin_ir_block *block) {
    quoin_ir_block statements = {0};
    quoin_ir_builder builder = s->builder, *b = &builder;
    b->block = &statements;
    node *next = block->first;
    *block = (quoin_ir_block){0};
    while (next) {
        node *n = next;
        next = n->next;
        bool declares = n->op == QUOIN_OP_VAR || n->op == QUOIN_OP_ALLOCATE;
        quoin_ir_append(declares ? block : &statements, n);
        if (n->op != QUOIN_OP_VAR)
            continue;
        b->location = n->location;
        quoin_ir_set(b, n, n->operands[0]);
        n->operands[0] = quoin_ir_const(b, n->type, 0);
        /* Swap the ids, so that the SET has the declaration's place in the survey. */
        uint32_t id = statements.last->id;
        statements.last->id = n->id;
        n->id = id;
    }
    return statements.first;
}

static bool leads_back(const structurer *s, const jump *j) {
    return info(s, j->destination)->first <= info(s, j->source)->first;
}

/* ---- The order of a block's pieces ---- */

/* The first piece and the last are empty, and stand for the block's start and its end. */
typedef struct pieces {
    quoin_ir_block *block;
    QUOIN_LIST(quoin_ir_block) code;
    quoin_ir_edges *edges;
} pieces;

static bool piece_ends(const structurer *s, const pieces *all, uint32_t index) {
    return index + 1 == all->code.count || block_ends(s, &all->code.items[index]);
}

static pieces *cut_block(structurer *s, quoin_ir_block *block) {
    pieces *all = QUOIN_NEW(s->arena, pieces);
    all->block = block;
    QUOIN_PUSH(s->arena, all->code, (quoin_ir_block){0});
    bool begins = true;
    for (node *n = take_statements(s, block), *next; n; n = next) {
        next = n->next;
        node_info *own = info(s, n);
        if (begins || own->is_destination)
            QUOIN_PUSH(s->arena, all->code, (quoin_ir_block){0});
        own->pieces = all;
        own->piece = (uint32_t)all->code.count - 1;
        quoin_ir_append(&all->code.items[own->piece], n);
        begins = own->is_source || own->ends;
    }
    QUOIN_PUSH(s->arena, all->code, (quoin_ir_block){0});
    all->edges = QUOIN_NEW_ARRAY(s->arena, quoin_ir_edges, all->code.count);
    for (uint32_t i = 0; i < all->code.count; i++)
        if (!piece_ends(s, all, i))
            QUOIN_PUSH(s->arena, all->edges[i], i + 1);
    return all;
}

/* Where a piece no longer precedes the one that it falls into, it gets a goto. */
static void join_pieces(structurer *s, pieces *all) {
    quoin_ir_builder *b = &s->builder;
    quoin_ir_block *code = all->code.items;
    uint32_t count = (uint32_t)all->code.count;
    const uint32_t *order = quoin_ir_weak_order(s->arena, all->edges, count, MAX_NESTED_LOOPS);
    node **sought = QUOIN_NEW_ARRAY(s->arena, node *, count); /* by the piece that falls */
    for (uint32_t i = 0; i + 1 < count; i++) {
        uint32_t at = order[i];
        if (order[i + 1] != at + 1 && !piece_ends(s, all, at))
            sought[at] = code[at + 1].first && is_label(code[at + 1].first) ? code[at + 1].first
                                                                            : quoin_ir_label(b);
    }
    b->block = all->block;
    for (uint32_t i = 0; i < count; i++) {
        uint32_t at = order[i];
        node *label = at ? sought[at - 1] : NULL;
        if (label || code[at].first)
            quoin_ir_reopen(b);
        if (label && label != code[at].first)
            quoin_ir_append(b->block, label);
        for (node *n = code[at].first, *next; n; n = next) {
            next = n->next;
            quoin_ir_append(b->block, n);
        }
        if (sought[at])
            quoin_ir_exit(b, sought[at]);
    }
}

static void order_blocks(structurer *s) {
    survey(s);
    for (size_t i = 0; i < s->jumps.count; i++) {
        info(s, s->jumps.items[i].source)->is_source = true;
        info(s, s->jumps.items[i].destination)->is_destination = true;
    }
    QUOIN_LIST(pieces *) cut = {0};
    for (size_t i = 0; i < s->jumps.count; i++) {
        const node_info *source = info(s, s->jumps.items[i].source);
        if (leads_back(s, &s->jumps.items[i]) && !source->pieces) {
            pieces *all = cut_block(s, source->home);
            QUOIN_PUSH(s->arena, cut, all);
        }
    }
    for (size_t i = 0; i < s->jumps.count; i++) {
        const node_info *source = info(s, s->jumps.items[i].source);
        if (source->pieces)
            QUOIN_PUSH(s->arena, source->pieces->edges[source->piece],
                       info(s, s->jumps.items[i].destination)->piece);
    }
    for (size_t i = 0; i < cut.count; i++)
        join_pieces(s, cut.items[i]);
}

/* ---- Backward gotos ---- */

static void make_loops(structurer *s, quoin_ir_block *block) {
    quoin_ir_builder *b = &s->builder;
    cycle *open[MAX_NESTED_LOOPS];
    size_t count = 0;
    for (node *n = take_statements(s, block), *next; n; n = next) {
        next = n->next;
        node_info *own = info(s, n);
        b->location = n->location;
        if (own->last_source && count < MAX_NESTED_LOOPS) {
            cycle *c = QUOIN_NEW(s->arena, cycle);
            c->loop = make(b, QUOIN_OP_LOOP);
            c->trip = make(b, QUOIN_OP_BLOCK);
            c->resume = new_variable(s, QUOIN_IR_I32);
            c->head = n;
            quoin_ir_append(count ? &open[count - 1]->trip->body : block, c->loop);
            quoin_ir_append(&c->loop->body, c->trip);
            open[count++] = c;
        }
        if (own->last_source) {
            own->cycle = open[count - 1];
            own->cycle->end = QUOIN_MAX(own->cycle->end, own->last_source);
        }
        quoin_ir_append(count ? &open[count - 1]->trip->body : block, n);
        for (; count && open[count - 1]->end <= own->first; count--) {
            b->block = &open[count - 1]->trip->body;
            quoin_ir_exit(b, open[count - 1]->loop);
        }
    }
    QUOIN_ASSERT(!count);
}

static void continue_loop(structurer *s, const jump *j) {
    quoin_ir_builder *b = &s->builder;
    const cycle *c = info(s, j->destination)->cycle;
    node_info *label = info(s, j->label);
    if (!c->loop->jump)
        c->loop->jump = c->trip->jump = &j->exit->location;
    if (c->head == j->label) {
        j->exit->target = c->trip;
        return;
    }
    hollow(b, j->exit);
    set_number(s, c->resume, label->first);
    quoin_ir_exit(b, c->trip);
    if (label->resumed == c)
        return;
    label->resumed = c;
    quoin_ir_block *start = b->block = QUOIN_NEW(s->arena, quoin_ir_block);
    quoin_ir_begin_if(b, compare(s, c->resume, QUOIN_OP_EQ, label->first));
    set_number(s, c->resume, 0);
    quoin_ir_exit(b, j->label);
    quoin_ir_prepend(&c->trip->body, *start);
}

static void remove_backward_gotos(structurer *s) {
    survey(s);
    for (size_t i = 0; i < s->jumps.count; i++) {
        const jump *j = &s->jumps.items[i];
        if (leads_back(s, j))
            info(s, j->destination)->last_source = info(s, j->source)->first;
    }
    for (size_t i = 0; i < s->blocks.count; i++) {
        bool has_loop = false;
        QUOIN_IR_EACH (n, s->blocks.items[i])
            has_loop |= info(s, n)->last_source != 0;
        if (has_loop)
            make_loops(s, s->blocks.items[i]);
    }
    for (size_t i = 0; i < s->jumps.count; i++)
        if (leads_back(s, &s->jumps.items[i]))
            continue_loop(s, &s->jumps.items[i]);
}

/* ---- Forward gotos ---- */

static bool is_sought(const node_info *own) {
    return own->first_source || own->is_entered;
}

/* The least number that the BLOCK before a node must hold. */
static uint32_t skip_start(const node_info *own) {
    return own->is_entered ? 0 : own->first_source;
}

/* Appends a node of the old block. An IF that a goto enters takes the branch with the label. */
static void append_steered(structurer *s, node *n) {
    quoin_ir_builder *b = &s->builder;
    if (n->op == QUOIN_OP_IF && is_sought(info(s, n))) {
        node *pending = info(s, n)->pending;
        node *is_idle = compare(s, pending, QUOIN_OP_EQ, 0);
        node *is_in_body = compare(s, pending, QUOIN_OP_ULT, info(s, n)->otherwise);
        n->operands[0] = quoin_ir_ternary(b, QUOIN_OP_SELECT, is_idle, n->operands[0], is_in_body);
        n->jump = info(s, n)->jump;
    }
    quoin_ir_append(b->block, n);
}

/* Consecutive nodes at the top of a block that is being built. */
typedef struct stretch {
    quoin_ir_block nodes;
    uint32_t last, height; /* the last old node's number, and how deeply the new BLOCKs nest */
} stretch;

/* Takes the stretches that reach `start` off the stack, and gives them as one. */
static stretch pop_from(const stretch *stack, size_t *count, uint32_t start) {
    stretch joined = {.last = stack[*count - 1].last};
    for (; *count && stack[*count - 1].last >= start; --*count) {
        quoin_ir_prepend(&joined.nodes, stack[*count - 1].nodes);
        joined.height = QUOIN_MAX(joined.height, stack[*count - 1].height);
    }
    return joined;
}

static bool nests_too_deeply(const structurer *s, const node *first, stretch *stack) {
    size_t count = 0;
    stack[count++] = (stretch){0};
    for (const node *n = first; n; n = n->next) {
        const node_info *own = info(s, n);
        if (is_sought(own)) {
            stretch skipped = pop_from(stack, &count, skip_start(own));
            if (++skipped.height > MAX_NESTED_BLOCKS)
                return true;
            stack[count++] = skipped;
        }
        stack[count++] = (stretch){.last = own->first};
    }
    return false;
}

static void go_on_to(quoin_ir_builder b, const node_info *entered) {
    if (entered->jump)
        b.location = *entered->jump;
    quoin_ir_exit(&b, entered->skip);
}

/* Makes each BLOCK, and the code that sends a goto from outside on to the right one's end. */
static void make_entrance(structurer *s, const node *first, quoin_ir_block *entrance) {
    quoin_ir_builder *b = &s->builder;
    const node_info *previous = NULL;
    b->block = entrance;
    for (const node *n = first; n; n = n->next) {
        node_info *own = info(s, n);
        b->location = n->location;
        own->skip = is_sought(own) ? make(b, QUOIN_OP_BLOCK) : NULL;
        if (own->skip)
            own->skip->jump = own->jump;
        if (!own->is_entered)
            continue;
        if (previous) {
            quoin_ir_builder leaving = *b;
            leaving.block = &quoin_ir_if(b, compare(s, s->pending, QUOIN_OP_ULT, own->first))->body;
            go_on_to(leaving, previous);
        } else {
            quoin_ir_begin_if(b, compare(s, s->pending, QUOIN_OP_NE, 0));
        }
        previous = own;
    }
    if (previous)
        go_on_to(*b, previous);
}

static void make_nest(structurer *s, node *first, stretch *stack, quoin_ir_block *nest) {
    size_t count = 0;
    stack[count] = (stretch){0};
    make_entrance(s, first, &stack[count++].nodes);
    for (node *n = first, *next; n; n = next) {
        next = n->next;
        const node_info *own = info(s, n);
        if (own->skip) {
            stretch skipped = pop_from(stack, &count, skip_start(own));
            own->skip->body = skipped.nodes;
            stack[count++] = (stretch){.nodes = {own->skip, own->skip}, .last = skipped.last};
        }
        stack[count] = (stretch){.last = own->first};
        s->builder.block = &stack[count++].nodes;
        s->builder.location = n->location;
        append_steered(s, n);
    }
    *nest = pop_from(stack, &count, 0).nodes;
}

/* Begins a segment at each node that a goto seeks. It runs unless `pending` names a later label. */
static void make_row(structurer *s, node *first, quoin_ir_block *row) {
    quoin_ir_builder *b = &s->builder;
    const quoin_location *any_jump = NULL;
    for (const node *n = first; n && !any_jump; n = n->next)
        any_jump = info(s, n)->jump;
    while (first) {
        node *end = first->next;
        uint32_t last = info(s, first)->last;
        for (; end && !is_sought(info(s, end)); end = end->next)
            last = info(s, end)->last;
        b->block = row;
        b->location = first->location;
        node *segment = make(b, QUOIN_OP_BLOCK);
        node *test = quoin_ir_if(b, compare(s, s->pending, QUOIN_OP_ULE, last));
        test->jump = segment->jump = any_jump;
        quoin_ir_append(&test->body, segment);
        b->block = &segment->body;
        for (node *next; first != end; first = next) {
            next = first->next;
            info(s, first)->segment = segment;
            append_steered(s, first);
        }
    }
}

/* A row has one variable. A node that a goto enters has that of the construct around it. */
static void choose_variables(structurer *s, const node *first, bool is_row) {
    s->pending = NULL;
    for (const node *n = first; n; n = n->next)
        if (info(s, n)->is_entered)
            s->pending = info(s, info(s, n)->parent)->pending;
    if (is_row && !s->pending)
        s->pending = new_variable(s, QUOIN_IR_I32);
    for (const node *n = first; n; n = n->next) {
        node_info *own = info(s, n);
        if (is_row || own->is_entered)
            own->pending = s->pending;
        else if (is_sought(own) && !is_label(n))
            own->pending = new_variable(s, QUOIN_IR_I32);
    }
}

static void make_blocks(structurer *s, quoin_ir_block *block, stretch *stack) {
    node *first = take_statements(s, block);
    quoin_ir_block declarations = *block;
    bool is_row = nests_too_deeply(s, first, stack);
    choose_variables(s, first, is_row);
    if (is_row) {
        make_row(s, first, block);
    } else {
        make_nest(s, first, stack, block);
        quoin_ir_prepend(block, declarations);
    }
}

static void leave_block(structurer *s, const jump *j) {
    node *skip = info(s, j->destination)->skip;
    if (skip && j->destination == j->label) {
        j->exit->target = skip;
        return;
    }
    node_info *label = info(s, j->label);
    hollow(&s->builder, j->exit);
    set_number(s, label->pending, label->first);
    quoin_ir_exit(&s->builder, skip ? skip : info(s, j->source)->segment);
    s->builder.block = &j->label->body;
    if (!label->is_awaited)
        set_number(s, label->pending, 0);
    label->is_awaited = true;
}

/* Whether the node calls barrier, or a function that begins with that call. */
static bool calls_barrier(const node *n) {
    for (int depth = 0; depth < 2 && n && n->op == QUOIN_OP_CALL; depth++) {
        if (!strcmp(n->callee->name, "barrier") || !strcmp(n->callee->name, "work_group_barrier"))
            return true;
        n = n->callee->body.first;
    }
    return false;
}

/* A goto that leads straight to a barrier needs no check. If only some work-items passed over
 * another barrier with it, they would wait at a different one than the rest, which is invalid. */
static void name_jump(structurer *s, const jump *j) {
    if (calls_barrier(j->label->next))
        return;
    for (const node *n = j->label; n != info(s, j->destination)->parent; n = info(s, n)->parent)
        info(s, n)->jump = &j->exit->location;
}

static void remove_forward_gotos(structurer *s) {
    survey(s);
    for (size_t i = s->jumps.count; i--;) {
        const jump *j = &s->jumps.items[i];
        QUOIN_ASSERT(!leads_back(s, j));
        info(s, j->destination)->first_source = info(s, j->source)->first;
        for (const node *n = j->label; n != j->destination; n = info(s, n)->parent)
            info(s, n)->is_entered = true;
        name_jump(s, j);
    }
    stretch *stack = QUOIN_NEW_ARRAY(s->arena, stretch, 2 * (size_t)s->count + 1);
    for (size_t i = 0; i < s->blocks.count; i++) {
        bool is_changed = false;
        QUOIN_IR_EACH (n, s->blocks.items[i])
            is_changed |= is_sought(info(s, n));
        if (is_changed)
            make_blocks(s, s->blocks.items[i], stack);
    }
    for (size_t i = 0; i < s->jumps.count; i++)
        leave_block(s, &s->jumps.items[i]);
}

static void unmark_labels(quoin_ir_block *block) {
    QUOIN_IR_EACH (n, block)
        if (is_label(n))
            n->immediate = 0;
}

void quoin_ir_remove_gotos(quoin_context *context, quoin_ir_function *function) {
    structurer s = {.builder = {context, function, NULL, function->location},
                    .arena = &context->arena};
    order_blocks(&s);
    remove_backward_gotos(&s);
    remove_forward_gotos(&s);
    survey(&s); /* which also checks the depth */
    for (size_t i = 0; i < s.blocks.count; i++)
        unmark_labels(s.blocks.items[i]);
    quoin_ir_prepend(&function->body, s.variables);
    quoin_ir_spill_hidden(context, function);
}
