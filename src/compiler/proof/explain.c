/* explain.c: lists the accesses that keep a check, and says why each does. */
#include <stdlib.h>
#include <string.h>

#include "compiler/ir/transform.h"
#include "compiler/proof/obstacle.h"

typedef struct kept {
    const quoin_ir_node *access;
    const quoin_obstacle *obstacle; /* NULL outside the entry */
    size_t order;
} kept;

typedef struct explainer {
    quoin_job *job;
    bool is_in_entry;
    QUOIN_LIST(kept) kept;
} explainer;

static void find_check(void *state, quoin_ir_node *node) {
    explainer *e = state;
    const quoin_obstacles *obstacles = e->is_in_entry ? e->job->obstacles : NULL;
    if (!quoin_ir_is_access(node) || !node->access.checks || !node->location.source ||
        (obstacles && node->id >= obstacles->count))
        return;
    QUOIN_PUSH(e->job->arena, e->kept,
               (kept){node, obstacles ? &obstacles->of[node->id] : NULL, e->kept.count});
}

static int compare_places(const kept *a, const kept *b) {
    quoin_location p = a->access->location, q = b->access->location;
    int by_file = strcmp(p.source->name, q.source->name);
    if (by_file || p.offset != q.offset)
        return by_file ? by_file : p.offset < q.offset ? -1 : 1;
    int by_kind = (int)a->access->op - (int)b->access->op;
    return by_kind ? by_kind : strcmp(a->access->root->name, b->access->root->name);
}

static int compare(const void *first, const void *second) {
    const kept *a = first, *b = second;
    int by_place = compare_places(a, b);
    return by_place ? by_place : (a->order > b->order) - (a->order < b->order);
}

static void describe_origin(const quoin_ir_node *origin, quoin_text *out) {
    if (!origin) {
        quoin_text_add(out, "the arithmetic of its index may wrap around");
        return;
    }
    const quoin_ir_node *load = origin->op == QUOIN_OP_EXTRACT ? origin->operands[0] : origin;
    if (quoin_ir_is_access(load))
        quoin_text_format(out, "its index depends on data from '%s'", load->root->name);
    else if (origin->op == QUOIN_OP_LOOP)
        quoin_text_add(out, "its index grows in a loop whose trips the launch cannot count");
    else if (origin->op == QUOIN_OP_VAR)
        quoin_text_add(out, "its index depends on a variable that changes in no regular way");
    else if (quoin_ir_is(origin, QUOIN_CLASS_CONVERSION))
        quoin_text_add(out, "its index comes from a floating-point value");
    else
        quoin_text_add(out, "its index depends on a value that the launch cannot know");
    if (origin->location.source && !origin->location.source->is_builtin)
        quoin_text_format(out, " (line %u)", origin->location.line);
}

static void describe(const quoin_obstacle *obstacle, quoin_text *out) {
    if (!obstacle) {
        quoin_text_add(out, "it is in a large function that is not inlined");
        return;
    }
    switch (obstacle->kind) {
    case QUOIN_OBSTACLE_SIZE: quoin_text_add(out, "the kernel is too large to analyse"); break;
    case QUOIN_OBSTACLE_UNBOUNDED: describe_origin(obstacle->origin, out); break;
    case QUOIN_OBSTACLE_NEGATIVE: quoin_text_add(out, "its index may be negative"); break;
    case QUOIN_OBSTACLE_OUTSIDE: quoin_text_add(out, "its index may be past the end"); break;
    case QUOIN_OBSTACLE_ALIGNMENT: quoin_text_add(out, "it may be misaligned"); break;
    }
    if (obstacle->is_hoisted)
        quoin_text_add(out, "; one check serves all the trips of its loop");
}

void quoin_explain_checks(quoin_job *job, quoin_text *out) {
    explainer e = {.job = job, .is_in_entry = true};
    quoin_ir_walk(&job->program.entry->body, find_check, &e);
    e.is_in_entry = false;
    for (size_t i = 0; i < job->program.functions.count; i++)
        quoin_ir_walk(&job->program.functions.items[i]->body, find_check, &e);
    if (!e.kept.count) {
        quoin_text_format(out, "kernel '%s' keeps no check\n", job->manifest->name);
        return;
    }

    qsort(e.kept.items, e.kept.count, sizeof *e.kept.items, compare);
    for (const kept *k = e.kept.items; k < e.kept.items + e.kept.count; k++) {
        if (k > e.kept.items && !compare_places(k - 1, k))
            continue;
        quoin_location place = k->access->location;
        quoin_text_format(out, "%s:%u:%u: kernel '%s' checks this %s '%s': ", place.source->name,
                          place.line, quoin_location_column(place), job->manifest->name,
                          quoin_ir_has(k->access, QUOIN_IR_WRITES) ? "write to" : "read of",
                          k->access->root->name);
        describe(k->obstacle, out);
        quoin_text_add(out, "\n");
    }
}
