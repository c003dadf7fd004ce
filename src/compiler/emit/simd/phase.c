/* phase.c: kernels with barriers, by loop fission.
 *
 * One thread runs a whole group. The nodes between two barriers form a phase, which is written as a
 * loop over the group's bundles. An IF, LOOP or BLOCK that holds a barrier is written outside those
 * loops. A product counts as a barrier, and its code stands between the two phases.
 *
 * A value that a later phase needs is computed again there, if that is cheap. Otherwise it is
 * saved: in a C variable if it is shared, which means the same for the whole group, and else in
 * scratch.
 *
 * Usually the whole group provably takes the same path through the constructs that hold barriers.
 * If not, active[p] has each bundle's active lanes, and a construct runs while any bundle has some.
 */
#include "compiler/emit/simd/simd.h"

enum { MAX_RECOMPUTE_COST = 24 };

typedef QUOIN_LIST(const quoin_ir_node *) node_list;

typedef struct phase_contents {
    node_list variables; /* the saved variables that it uses */
    node_list targets;   /* the targets of its EXITs that are outside the phase */
    bool differs;        /* its work differs between bundles */
} phase_contents;

/* ---- Barriers ---- */

static bool mark_barriers(quoin_simd *e, const quoin_ir_block *block, const quoin_shape *shapes) {
    bool found = false;
    QUOIN_IR_EACH (node, block) {
        bool holds = mark_barriers(e, &node->body, shapes);
        holds |= mark_barriers(e, &node->otherwise, shapes);
        if (holds && shapes[node->id].is_divergent)
            e->group_shapes = NULL;
        e->nodes[node->id].has_barrier = holds || quoin_ir_syncs_group(node);
        found |= e->nodes[node->id].has_barrier;
    }
    return found;
}

static bool is_shared(const quoin_simd *e, const quoin_ir_node *node) {
    return e->group_shapes && quoin_shape_of(e->group_shapes, node).kind == QUOIN_SHAPE_UNIFORM &&
           quoin_simd_is_uniform(e, node);
}

/* ---- What outlives its phase ---- */

static uint32_t slot_bytes(const quoin_simd *e, const quoin_ir_node *node) {
    if (quoin_simd_kind(e, node) == QUOIN_SHAPE_VARYING)
        return quoin_simd_piece_count(e, node->type) * e->lanes * 4;
    return quoin_ir_is_tile(node->type) ? QUOIN_SIMD_TILE_BYTES : 8;
}

static void mark_saved(quoin_simd *e, const quoin_ir_node *node) {
    quoin_simd_node *own = &e->nodes[node->id];
    if (own->is_saved)
        return;
    own->is_saved = true;
    if (is_shared(e, node))
        quoin_text_format(&e->head, "  %s g%u = 0, next%u = 0;\n",
                          quoin_simd_scalar_type(node->type), node->id, node->id);
    else
        own->slot = quoin_simd_reserve(e, (uint64_t)slot_bytes(e, node) * e->bundle_count, 64);
}

static uint8_t recompute_cost(const quoin_simd *e, const quoin_ir_node *node) {
    if (node->op == QUOIN_OP_LOAD)
        return node->root->kind == QUOIN_ROOT_ARGUMENTS && node->access.lanes == 1 &&
               quoin_ir_is_const(node->operands[0]);
    if (!quoin_ir_has(node, QUOIN_IR_PURE) || node->op == QUOIN_OP_EXTRACT ||
        quoin_ir_has(node, QUOIN_IR_SLOW) || quoin_ir_is_float(node->type) ||
        quoin_simd_kind(e, node) == QUOIN_SHAPE_VARYING)
        return 0;
    uint32_t cost = 1;
    for (uint32_t i = 0; i < node->operand_count; i++) {
        const quoin_ir_node *operand = node->operands[i];
        if (quoin_ir_is_const(operand))
            continue;
        if (!e->nodes[operand->id].recompute_cost && !is_shared(e, operand))
            return 0;
        cost += e->nodes[operand->id].recompute_cost;
    }
    /* Saving a shared value costs nothing, while computing it again might use a bundle's own
     * ids. */
    return cost <= MAX_RECOMPUTE_COST && !is_shared(e, node) ? (uint8_t)cost : 0;
}

static void note_use(quoin_simd *e, const quoin_ir_node *value) {
    if (quoin_ir_is(value, QUOIN_CLASS_REFERENCE))
        value = value->operands[0];
    if (quoin_ir_is_const(value))
        return;
    quoin_simd_node *own = &e->nodes[value->id];
    if (own->phase == e->phase || own->visited_phase == e->phase)
        return;
    own->visited_phase = e->phase;
    if (quoin_simd_is_lazy(e, value) || own->recompute_cost)
        for (uint32_t i = 0; i < value->operand_count; i++)
            note_use(e, value->operands[i]);
    else
        mark_saved(e, value);
}

static void find_saved(quoin_simd *e, const quoin_ir_block *block) {
    QUOIN_IR_EACH (node, block) {
        quoin_simd_node *own = &e->nodes[node->id];
        e->phase += own->has_barrier;
        own->phase = e->phase;
        own->recompute_cost = recompute_cost(e, node);
        if (node->op == QUOIN_OP_EXTRACT) {
            /* The hoist-extracts pass has put it next to its LOAD. */
            own->phase = e->nodes[node->operands[0]->id].phase;
            continue;
        }
        for (uint32_t i = 0; i < node->operand_count; i++)
            note_use(e, node->operands[i]);
        if ((node->op == QUOIN_OP_GET || node->op == QUOIN_OP_SET) &&
            e->nodes[node->target->id].phase != e->phase)
            mark_saved(e, node->target);
        e->phase += own->has_barrier;
        find_saved(e, &node->body);
        e->phase += own->has_barrier;
        find_saved(e, &node->otherwise);
        e->phase += own->has_barrier;
    }
}

static uint32_t part_count(const quoin_simd *e, const quoin_ir_node *node) {
    return quoin_simd_kind(e, node) == QUOIN_SHAPE_VARYING ? quoin_simd_piece_count(e, node->type)
                                                           : 1;
}

static const char *part_type(const quoin_simd *e, const quoin_ir_node *node) {
    return quoin_simd_kind(e, node) == QUOIN_SHAPE_VARYING ? quoin_simd_vector_type(node->type)
                                                           : quoin_simd_scalar_type(node->type);
}

static const char *saved_part(quoin_simd *e, const quoin_ir_node *node, uint32_t part) {
    if (is_shared(e, node))
        return TEXT("g%u", node->id);
    return TEXT("((%s *)(scratch + %" PRIu64 " + p * %u))[%u]", part_type(e, node),
                e->nodes[node->id].slot, slot_bytes(e, node), part);
}

void quoin_simd_save(quoin_simd *e, const quoin_ir_node *node) {
    quoin_shape_kind kind = quoin_simd_kind(e, node);
    for (uint32_t k = 0; k < part_count(e, node); k++)
        LINE("%s = %s;", saved_part(e, node, k),
             kind == QUOIN_SHAPE_VARYING ? quoin_simd_piece(e, node, k)
             : kind == QUOIN_SHAPE_BITS  ? quoin_simd_bits(e, node)
                                         : quoin_simd_scalar(e, node));
}

void quoin_simd_restore(quoin_simd *e, const quoin_ir_node *node) {
    switch (quoin_simd_kind(e, node)) {
    case QUOIN_SHAPE_VARYING:
        for (uint32_t k = 0; k < part_count(e, node); k++)
            quoin_simd_define_piece(e, node, k, saved_part(e, node, k));
        break;
    case QUOIN_SHAPE_BITS: quoin_simd_define_bits(e, node, saved_part(e, node, 0)); break;
    default: quoin_simd_define_scalar(e, node, saved_part(e, node, 0)); break;
    }
}

/* ---- Phases ---- */

static void list_once(quoin_simd *e, node_list *list, const quoin_ir_node *node) {
    if (e->nodes[node->id].visited_phase != e->phase)
        QUOIN_PUSH(&e->context->arena, *list, node);
    e->nodes[node->id].visited_phase = e->phase;
}

static void find_contents(quoin_simd *e, phase_contents *contents, const quoin_ir_node *first,
                          const quoin_ir_node *end) {
    for (const quoin_ir_node *node = first; node != end; node = node->next) {
        const quoin_ir_node *named = node->target ? node->target : node;
        quoin_simd_node *own = &e->nodes[named->id];
        if (named->op == QUOIN_OP_VAR && own->is_saved) {
            list_once(e, &contents->variables, named);
            if (node->op != QUOIN_OP_GET)
                own->written_phase = e->phase;
        } else if (own->has_barrier) {
            list_once(e, &contents->targets, named);
        }
        bool is_control = quoin_ir_is(node, QUOIN_CLASS_VARIABLE | QUOIN_CLASS_CONTROL);
        if (!is_shared(e, named) || (quoin_ir_has(node, QUOIN_IR_EFFECT) && !is_control))
            contents->differs = true;
        for (uint32_t i = 0; i < node->operand_count; i++)
            contents->differs |= !is_shared(e, node->operands[i]);
        find_contents(e, contents, node->body.first, NULL);
        find_contents(e, contents, node->otherwise.first, NULL);
    }
}

static const char *variable_part(quoin_simd *e, const quoin_ir_node *variable, uint32_t part) {
    return quoin_simd_kind(e, variable) == QUOIN_SHAPE_VARYING ? TEXT("x%u_%u", variable->id, part)
                                                               : TEXT("x%u", variable->id);
}

static void open_active_bundles(quoin_simd *e, uint32_t count) {
    quoin_simd_open_bundles(e, count);
    if (!e->group_shapes) {
        e->mask = quoin_simd_mask_from_bits(e, "active[p]");
        LINE("if (!m%u) continue;", e->mask->id);
    }
}

void quoin_simd_leave_phase(quoin_simd *e, const quoin_ir_node *exit) {
    uint32_t target = exit->target->id;
    if (e->group_shapes) {
        LINE("leaving = %u;", target + 1);
        LINE("goto end%u;", e->phase);
        return;
    }
    const char *lanes = quoin_simd_mask_bits(e, e->mask);
    LINE("gone%u[p] |= %s;", target, lanes);
    LINE("active[p] &= ~%s;", lanes);
    if (e->shapes[exit->id].is_divergent)
        e->nodes[target].exit_count++;
    else
        LINE("goto end%u;", e->phase);
}

/* Whether running the node in one bundle has the same effect as running it in all. */
static bool is_idle_or_shared(const quoin_simd *e, const quoin_ir_node *node) {
    switch (node->op) {
    case QUOIN_OP_EXIT: return true;
    case QUOIN_OP_SET: return is_shared(e, node->target);
    case QUOIN_OP_IF:
        QUOIN_IR_EACH (inner, &node->body)
            if (!is_idle_or_shared(e, inner))
                return false;
        return !node->otherwise.first && is_shared(e, node->operands[0]);
    default:
        return !quoin_ir_has(node, QUOIN_IR_EFFECT) && !node->site &&
               (!e->nodes[node->id].is_saved || is_shared(e, node));
    }
}

/* Recognizes a phase whose work for each bundle is all under `if (x < bound)` or `if (x == bound)`,
 * where x is the local id and the bound is shared. Returns that comparison, or NULL. The loop over
 * the bundles can then stop at the bound. */
static const quoin_ir_node *find_guard(const quoin_simd *e, const quoin_ir_node *first,
                                       const quoin_ir_node *end) {
    const uint32_t *size = e->program->manifest->variant.group_size;
    const quoin_ir_node *guard = NULL;
    for (const quoin_ir_node *node = first; node != end; node = node->next) {
        if (is_idle_or_shared(e, node))
            continue;
        if (guard || node->op != QUOIN_OP_IF || node->otherwise.first)
            return NULL;
        guard = node->operands[0];
    }
    if (!guard || size[1] * size[2] != 1 || e->bundle.kind != QUOIN_BUNDLE_ROW ||
        (guard->op != QUOIN_OP_SLT && guard->op != QUOIN_OP_ULT && guard->op != QUOIN_OP_EQ))
        return NULL;
    const quoin_ir_node *id = guard->operands[0];
    if (quoin_ir_is_extension(id))
        id = id->operands[0];
    return id->op == QUOIN_OP_LOCAL_ID && id->immediate == 0 && is_shared(e, guard->operands[1]) &&
                   e->nodes[guard->id].phase == e->nodes[first->id].phase
               ? guard
               : NULL;
}

/* Every bundle must start from the same value of a shared variable. So its new value waits in
 * next<id>, and is copied to g<id> after the loop. */
static void write_phase(quoin_simd *e, const quoin_ir_node *first, const quoin_ir_node *end) {
    phase_contents contents = {0};
    e->phase++;
    find_contents(e, &contents, first, end);
    open_active_bundles(e, contents.differs ? e->bundle_count : 1);
    for (size_t i = 0; i < contents.variables.count; i++) {
        const quoin_ir_node *variable = contents.variables.items[i];
        for (uint32_t k = 0; k < part_count(e, variable); k++)
            LINE("%s %s = %s;", part_type(e, variable), variable_part(e, variable, k),
                 saved_part(e, variable, k));
    }
    const quoin_ir_node *guard = e->group_shapes ? find_guard(e, first, end) : NULL;
    if (guard)
        LINE("int is_last = 1;");
    OPEN("{");
    quoin_simd_write_nodes(e, first, end);
    if (guard)
        LINE("is_last = %s < local0 + %uu + %d;", quoin_simd_scalar(e, guard->operands[1]),
             e->bundle.width, guard->op != QUOIN_OP_EQ);
    CLOSE();
    LINE("end%u:;", e->phase);
    const char *updates = "";
    for (size_t i = 0; i < contents.variables.count; i++) {
        const quoin_ir_node *variable = contents.variables.items[i];
        if (e->nodes[variable->id].written_phase != e->phase)
            continue;
        if (is_shared(e, variable)) {
            LINE("next%u = x%u;", variable->id, variable->id);
            updates = TEXT("%sg%u = next%u; ", updates, variable->id, variable->id);
            continue;
        }
        for (uint32_t k = 0; k < part_count(e, variable); k++)
            LINE("%s = %s;", saved_part(e, variable, k), variable_part(e, variable, k));
    }
    if (guard)
        LINE("if (is_last) break;");
    CLOSE();
    if (*updates)
        LINE("%s", updates);
    for (size_t i = 0; e->group_shapes && i < contents.targets.count; i++)
        LINE("if (leaving == %u) { leaving = 0; goto after%u; }", contents.targets.items[i]->id + 1,
             contents.targets.items[i]->id);
}

/* ---- Constructs that hold barriers ---- */

static void write_block(quoin_simd *e, const quoin_ir_block *block);

static void write_scope(quoin_simd *e, const char *opening, const quoin_ir_block *block) {
    OPEN("%s{", opening);
    write_block(e, block);
    CLOSE();
}

static void write_body(quoin_simd *e, const char *opening, const quoin_ir_node *node) {
    OPEN("%s{", opening);
    write_block(e, &node->body);
    quoin_simd_poll_if(e, e->nodes[node->id].polls_each_trip);
    CLOSE();
}

static void declare_lane_sets(quoin_simd *e, const char *name) {
    LINE("u32 *%s = (u32 *)(scratch + %" PRIu64 ");", name,
         quoin_simd_reserve(e, e->bundle_count * sizeof(uint32_t), sizeof(uint32_t)));
    LINE("for (u32 p = 0; p < %u; p++) %s[p] = 0;", e->bundle_count, name);
}

static void write_divergent_construct(quoin_simd *e, const quoin_ir_node *node) {
    const char *waiting = TEXT("gone%u", node->id),
               *each = TEXT("for (u32 p = 0; p < %u; p++)", e->bundle_count);
    const char *any = TEXT("(any_lanes(active, %u)) ", e->bundle_count);
    declare_lane_sets(e, waiting);
    if (node->op == QUOIN_OP_IF) {
        open_active_bundles(e, e->bundle_count);
        LINE("%s[p] = active[p] & ~%s;", waiting, quoin_simd_bits(e, node->operands[0]));
        LINE("active[p] &= ~%s[p];", waiting);
        CLOSE();
        write_scope(e, TEXT("if %s", any), &node->body);
        LINE("%s { u32 lanes = active[p]; active[p] = %s[p]; %s[p] = lanes; }", each, waiting,
             waiting);
        write_scope(e, TEXT("if %s", any), &node->otherwise);
    } else {
        write_body(e, node->op == QUOIN_OP_LOOP ? TEXT("while %s", any) : "", node);
    }
    LINE("%s active[p] |= %s[p];", each, waiting);
}

static void write_construct(quoin_simd *e, const quoin_ir_node *node) {
    quoin_simd_target target = {e->targets, node};
    e->targets = &target;
    quoin_simd_poll_if(e, e->nodes[node->id].polls_before);
    if (!e->group_shapes) {
        write_divergent_construct(e, node);
    } else if (node->op == QUOIN_OP_IF) {
        write_scope(e, TEXT("if (%s) ", quoin_simd_scalar(e, node->operands[0])), &node->body);
        write_scope(e, "else ", &node->otherwise);
    } else {
        write_body(e, node->op == QUOIN_OP_LOOP ? "for (;;) " : "", node);
        LINE("after%u:;", node->id);
    }
    e->targets = target.outer;
}

/* The first bundle that has an active lane does it for the whole group. */
static void write_product(quoin_simd *e, const quoin_ir_node *node) {
    open_active_bundles(e, e->bundle_count);
    quoin_simd_write_product(e, node);
    LINE("break;");
    CLOSE();
    quoin_simd_poll_if(e, e->nodes[node->id].polls_after);
}

static void write_block(quoin_simd *e, const quoin_ir_block *block) {
    for (const quoin_ir_node *node = block->first; node;) {
        const quoin_ir_node *first = node;
        while (node && !e->nodes[node->id].has_barrier)
            node = node->next;
        if (node != first)
            write_phase(e, first, node);
        if (!node)
            break;
        if (quoin_ir_has(node, QUOIN_IR_BODY))
            write_construct(e, node);
        else if (quoin_ir_is(node, QUOIN_CLASS_PRODUCT))
            write_product(e, node);
        else /* A barrier needs no code: it is the gap between two phases. */
            QUOIN_ASSERT(quoin_ir_is(node, QUOIN_CLASS_BARRIER));
        node = node->next;
    }
}

void quoin_simd_write_phases(quoin_simd *e) {
    const quoin_ir_function *entry = e->program->entry;
    e->group_shapes =
        quoin_shapes_find(e->context, entry, (quoin_bundle){.kind = QUOIN_BUNDLE_GROUP});
    mark_barriers(e, &entry->body, e->group_shapes);
    e->phase = 1;
    find_saved(e, &entry->body);
    if (e->group_shapes) {
        LINE("u32 leaving = 0;");
    } else {
        declare_lane_sets(e, "active");
        quoin_simd_open_bundles(e, e->bundle_count);
        LINE("active[p] = %s;", quoin_simd_mask_bits(e, e->mask));
        CLOSE();
    }
    write_block(e, &entry->body);
}
