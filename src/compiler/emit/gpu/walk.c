/* walk.c: control flow and arithmetic.
 *
 * A first walk surveys what the program uses. A second writes one C++ statement for each node.
 */
#include <inttypes.h>

#include "compiler/emit/gpu/gpu.h"
#include "compiler/ir/product.h"

/* Integers are unsigned, so that they wrap. Each operation is a statement of its own. */
static const char *const patterns[QUOIN_OP_COUNT] = {
    [QUOIN_OP_VAR] = "$0",
    [QUOIN_OP_ADD] = "$0 + $1",
    [QUOIN_OP_SUB] = "$0 - $1",
    [QUOIN_OP_MUL] = "$0 * $1",
    [QUOIN_OP_SMULH] = "q_smulh($0, $1)",
    [QUOIN_OP_UMULH] = "q_umulh($0, $1)",
    [QUOIN_OP_SDIV] = "($T)(($S)$0 / ($S)$1)",
    [QUOIN_OP_UDIV] = "$0 / $1",
    [QUOIN_OP_SREM] = "$0 - ($T)(($S)$0 / ($S)$1) * $1",
    [QUOIN_OP_UREM] = "$0 % $1",
    [QUOIN_OP_AND] = "$0 & $1",
    [QUOIN_OP_OR] = "$0 | $1",
    [QUOIN_OP_XOR] = "$0 ^ $1",
    [QUOIN_OP_SHL] = "$0 << $1",
    [QUOIN_OP_LSHR] = "$0 >> $1",
    [QUOIN_OP_ASHR] = "($T)(($S)$0 >> $1)",
    [QUOIN_OP_SMIN] = "($S)$0 < ($S)$1 ? $0 : $1",
    [QUOIN_OP_SMAX] = "($S)$0 > ($S)$1 ? $0 : $1",
    [QUOIN_OP_UMIN] = "$0 < $1 ? $0 : $1",
    [QUOIN_OP_UMAX] = "$0 > $1 ? $0 : $1",
    [QUOIN_OP_CONFINE] = "$0 + $1 < $1 + $1 ? $0 : $1 << 3",
    [QUOIN_OP_CLZ] = "q_clz($0)",
    [QUOIN_OP_POPCOUNT] = "q_popcount($0)",
    [QUOIN_OP_NOT] = "!$0",
    [QUOIN_OP_FADD] = "$0 + $1",
    [QUOIN_OP_FSUB] = "$0 - $1",
    [QUOIN_OP_FMUL] = "$0 * $1",
    [QUOIN_OP_FDIV] = "$0 / $1",
    [QUOIN_OP_FMA] = "fma($0, $1, $2)",
    [QUOIN_OP_FNEG] = "-$0",
    [QUOIN_OP_FABS] = "fabs($0)",
    [QUOIN_OP_FMIN] = "fmin($0, $1)",
    [QUOIN_OP_FMAX] = "fmax($0, $1)",
    [QUOIN_OP_SQRT] = "sqrt($0)",
    [QUOIN_OP_FLOOR] = "floor($0)",
    [QUOIN_OP_CEIL] = "ceil($0)",
    [QUOIN_OP_FTRUNC] = "trunc($0)",
    [QUOIN_OP_RINT] = "rint($0)",
    [QUOIN_OP_EQ] = "$0 == $1",
    [QUOIN_OP_NE] = "$0 != $1",
    [QUOIN_OP_SLT] = "($S)$0 < ($S)$1",
    [QUOIN_OP_SLE] = "($S)$0 <= ($S)$1",
    [QUOIN_OP_ULT] = "$0 < $1",
    [QUOIN_OP_ULE] = "$0 <= $1",
    [QUOIN_OP_FEQ] = "$0 == $1",
    [QUOIN_OP_FNE] = "$0 != $1",
    [QUOIN_OP_FLT] = "$0 < $1",
    [QUOIN_OP_FLE] = "$0 <= $1",
    [QUOIN_OP_SELECT] = "$0 ? $1 : $2",
    [QUOIN_OP_SEXT] = "(ulong)(long)(int)$0",
    [QUOIN_OP_ZEXT] = "(ulong)$0",
    [QUOIN_OP_TRUNC] = "(uint)$0",
    [QUOIN_OP_STOF] = "($T)($S)$0",
    [QUOIN_OP_UTOF] = "($T)$0",
    [QUOIN_OP_FTOU] = "($T)$0",
    [QUOIN_OP_FCONV] = "($T)$0",
    [QUOIN_OP_TILE_FILL] = "q_tile_fill($0)",
};

/* Signed arithmetic tells the vendor's compiler that it may move a sum into the 64-bit address. */
static const char *const patterns_without_wrapping[QUOIN_OP_COUNT] = {
    [QUOIN_OP_ADD] = "(uint)((int)$0 + (int)$1)",
    [QUOIN_OP_SUB] = "(uint)((int)$0 - (int)$1)",
    [QUOIN_OP_MUL] = "(uint)((int)$0 * (int)$1)",
    [QUOIN_OP_ZEXT] = "(ulong)(long)(int)$0",
};

/* ---- The survey ---- */

/* Tile operations need no mask, since they always involve the whole sub-group. */
static bool names_lanes(const quoin_ir_node *node) {
    return quoin_ir_has(node, QUOIN_IR_CONVERGENT) &&
           quoin_ir_scope_of(node) == QUOIN_SCOPE_SUB_GROUP && !quoin_ir_is(node, QUOIN_CLASS_TILE);
}

static unsigned survey(quoin_gpu_writer *writer, const quoin_ir_block *block) {
    unsigned all = 0;
    QUOIN_IR_EACH (node, block) {
        writer->uses[node->op] = true;
        if (quoin_ir_is_access(node))
            quoin_gpu_survey_access(writer, node);
        unsigned traits = survey(writer, &node->body) | survey(writer, &node->otherwise);
        if (node->op != QUOIN_OP_IF)
            traits &= ~(unsigned)QUOIN_GPU_ESCAPES;
        if (node->op == QUOIN_OP_EXIT)
            traits |= QUOIN_GPU_ESCAPES;
        if (names_lanes(node))
            traits |= QUOIN_GPU_NAMES_LANES;
        traits |= quoin_gpu_stop_traits(writer, node, traits);
        writer->traits[node->id] = (uint8_t)traits;
        all |= traits;
    }
    return all;
}

/* ---- Values ---- */

static const char *group_id(quoin_gpu_writer *writer, uint64_t axis) {
    if (axis == 0 && writer->items)
        return QUOIN_GPU_FORMAT(writer, "(q_group.x * %uu + %uu)", writer->items, writer->item);
    return QUOIN_GPU_FORMAT(writer, "q_group.%c", "xyz"[axis]);
}

static const char *global_id(quoin_gpu_writer *writer, const char *type, uint64_t axis) {
    uint32_t size = writer->program->manifest->variant.group_size[axis];
    const char *group = QUOIN_GPU_FORMAT(writer, "(%s)%s", type, group_id(writer, axis));
    if (size == 1)
        return group;
    return QUOIN_GPU_FORMAT(writer, "%s * %uu + q_local.%c", group, size, "xyz"[axis]);
}

static const char *expression(quoin_gpu_writer *writer, const quoin_ir_node *node) {
    const quoin_gpu_dialect *dialect = writer->dialect;
    if (node->never_wraps)
        return quoin_gpu_expand(writer, node, patterns_without_wrapping[node->op]);
    if (node->has_opaque_term)
        return quoin_gpu_expand(
            writer, node, node->op == QUOIN_OP_ADD ? "$0 + q_opaque($1)" : "$0 - q_opaque($1)");
    if (patterns[node->op])
        return quoin_gpu_expand(writer, node, patterns[node->op]);
    switch (node->op) {
    case QUOIN_OP_EXTRACT:
        return QUOIN_GPU_FORMAT(writer, "v%u_%" PRIu64, node->operands[0]->id, node->immediate);
    case QUOIN_OP_GET: return quoin_gpu_value(writer, node->target);
    case QUOIN_OP_NATIVE: return quoin_gpu_expand(writer, node, node->text);
    case QUOIN_OP_FTOS:
        return quoin_gpu_expand(writer, node,
                                node->type == QUOIN_IR_I32 ? "(uint)(int)$0" : "(ulong)(long)$0");
    case QUOIN_OP_BITCAST:
        return QUOIN_GPU_FORMAT(writer, "%s(%s)", dialect->bitcasts[node->type],
                                quoin_gpu_operand(writer, node, 0));
    case QUOIN_OP_GLOBAL_ID: return global_id(writer, quoin_gpu_types[node->type], node->immediate);
    case QUOIN_OP_LOCAL_ID: return QUOIN_GPU_FORMAT(writer, "q_local.%c", "xyz"[node->immediate]);
    case QUOIN_OP_GROUP_ID: return group_id(writer, node->immediate);
    case QUOIN_OP_GROUP_COUNT:
        return QUOIN_GPU_FORMAT(writer, "q_groups.%c", "xyz"[node->immediate]);
    case QUOIN_OP_TILE_MAD:
        if (writer->tile_formats)
            return quoin_gpu_expand(writer, node, "q_tile_mad($0, $1, $2)");
        return quoin_gpu_expand(writer, node,
                                node->immediate & QUOIN_IR_TILE_BFLOAT
                                    ? "q_tile_mad_bfloat($0, $1, $2)"
                                    : "q_tile_mad_half($0, $1, $2)");
    default: break;
    }
    const char *text = dialect->collective(writer, node);
    if (!text)
        quoin_raise(writer->context, node->location, "internal error: cannot emit '%s'",
                    quoin_ir_ops[node->op].name);
    return text;
}

void quoin_gpu_statement(quoin_gpu_writer *writer, const quoin_ir_node *node) {
    if (quoin_ir_is(node, QUOIN_CLASS_REFERENCE) || (node->op == QUOIN_OP_FAULT && !node->site))
        return;
    if (node->op == QUOIN_OP_FAULT)
        quoin_gpu_line(writer, "q_note(q_fault, %s, %s, %s);",
                       writer->predicate ? writer->predicate : "true", quoin_gpu_site(writer, node),
                       quoin_gpu_operand(writer, node, 0));
    else if (quoin_ir_is(node, QUOIN_CLASS_PRODUCT))
        writer->dialect->product(writer, node);
    else if (quoin_ir_is_access(node))
        quoin_gpu_access(writer, node);
    else if (node->type == QUOIN_IR_VOID)
        quoin_gpu_line(writer, "%s;", expression(writer, node));
    else if (node->is_opaque)
        quoin_gpu_line(writer, "ulong v%u = q_opaque(%s);", node->id, expression(writer, node));
    else
        quoin_gpu_line(writer, "%s v%u = %s;", quoin_gpu_type(writer, node), node->id,
                       expression(writer, node));
}

/* ---- Control flow ----
 *
 * On NVIDIA's GPUs, lanes need not reconverge after a branch, so each sub-group operation takes a
 * mask of the lanes that execute it. Every branch around such an operation votes, to compute that
 * mask. A lane that leaves a loop must take part in the vote too. So it sets the flag xN, and
 * breaks only after the vote.
 */

typedef struct scope {
    const quoin_ir_node *target; /* the innermost LOOP or BLOCK, if its exits are voted on */
    bool is_its_body;
    bool is_plain;                /* in the plain copy of a loop, where nothing polls */
    const quoin_ir_node *omitted; /* in a measured strip, the IF that it does without */
} scope;

static void write_block(quoin_gpu_writer *writer, const quoin_ir_block *block, scope where);

static bool has_trait(const quoin_gpu_writer *writer, const quoin_ir_node *node, unsigned trait) {
    return writer->lanes && (writer->traits[node->id] & trait);
}

static bool exit_is_voted(const quoin_gpu_writer *writer, const quoin_ir_node *node, scope where) {
    return where.target && has_trait(writer, node, QUOIN_GPU_ESCAPES);
}

/* The whole group takes the same way through an IF or a LOOP that holds a product. */
static bool needs_own_mask(const quoin_gpu_writer *writer, const quoin_ir_node *node) {
    if (!has_trait(writer, node, QUOIN_GPU_NAMES_LANES))
        return false;
    return !writer->products || node->op == QUOIN_OP_BLOCK ||
           !(quoin_ir_has_products(&node->body) || quoin_ir_has_products(&node->otherwise));
}

static void write_if(quoin_gpu_writer *writer, const quoin_ir_node *node, scope where) {
    const char *condition = quoin_gpu_operand(writer, node, 0), *lanes = writer->lanes;
    if (needs_own_mask(writer, node) || exit_is_voted(writer, node, where)) {
        quoin_gpu_line(writer, "uint m%u = q_agree(%s, %s);", node->id, lanes, condition);
        writer->lanes = QUOIN_GPU_FORMAT(writer, "m%u", node->id);
    }
    unsigned unheard = writer->stops.unheard;
    where.is_its_body = false;
    quoin_gpu_line(writer, "if (%s) {", condition);
    write_block(writer, &node->body, where);
    if (node->otherwise.first) {
        quoin_gpu_line(writer, "} else {");
        writer->stops.unheard = unheard;
        write_block(writer, &node->otherwise, where);
    }
    quoin_gpu_line(writer, "}");
    writer->lanes = lanes;
}

static void forbid_unrolling(quoin_gpu_writer *writer) {
    if (writer->dialect->has_unroll_pragma)
        quoin_gpu_line(writer, "#pragma unroll 1");
}

/* A pragma that asks for more is left to the vendor's compiler: the loop's trips are unknown. */
static bool pass_on_unroll_count(quoin_gpu_writer *writer, const quoin_ir_node *loop) {
    enum { MOST_COPIES = 32 };
    bool has_count = loop->immediate && loop->immediate <= MOST_COPIES;
    if (has_count && writer->dialect->has_unroll_pragma)
        quoin_gpu_line(writer, "#pragma unroll %" PRIu64, loop->immediate);
    return has_count;
}

static void write_plainly(quoin_gpu_writer *writer, const quoin_ir_node *node, scope inside) {
    bool repeats = node->op == QUOIN_OP_LOOP;
    if (repeats)
        pass_on_unroll_count(writer, node);
    quoin_gpu_line(writer, repeats ? "for (;;) {" : "do {");
    if (repeats)
        quoin_gpu_begin_plain_trip(writer, node);
    write_block(writer, &node->body, inside);
    quoin_gpu_line(writer, repeats ? "}" : "} while (false);");
}

static void write_measured(quoin_gpu_writer *writer, const quoin_ir_node *loop, scope inside,
                           uint32_t trips) {
    quoin_gpu_line(writer, "for (;;) {");
    quoin_gpu_line(writer, "uint q_trips%u = %uu;", loop->id, trips);
    quoin_gpu_measure_strip(writer, loop);
    if (!pass_on_unroll_count(writer, loop) && !quoin_gpu_may_unroll_strip(loop))
        forbid_unrolling(writer);
    quoin_gpu_line(writer, "for (;;) {");
    write_block(writer, &loop->body, inside);
    quoin_gpu_line(writer, "if (--q_trips%u == 0u) break;", loop->id);
    quoin_gpu_line(writer, "}");
    quoin_gpu_line(writer, "if (q_trips%u != 0u) break;", loop->id);
    quoin_gpu_leave_if_done(writer, loop);
    quoin_gpu_poll(writer, loop);
    quoin_gpu_line(writer, "}");
}

/* The lanes that are still in the loop all poll at once. */
static void write_counting(quoin_gpu_writer *writer, const quoin_ir_node *loop, scope inside,
                           uint32_t trips) {
    enum { FEW_COUNTS = 32 };
    uint32_t copies = quoin_gpu_trips_per_count(writer, loop), counts = trips / copies;
    const char *first = QUOIN_GPU_FORMAT(writer, "%uu", counts);
    if (writer->stops.is_large_grid)
        first = QUOIN_GPU_FORMAT(writer, "%s ? 1u : %uu", writer->stops.is_large_grid,
                                 QUOIN_MIN(counts, FEW_COUNTS));
    forbid_unrolling(writer);
    quoin_gpu_line(writer, "for (uint q_counts%u = %s;;) {", loop->id, first);
    for (uint32_t i = 0; i < copies; i++) {
        quoin_gpu_line(writer, "{");
        write_block(writer, &loop->body, inside);
        quoin_gpu_line(writer, "}");
    }
    quoin_gpu_line(writer, "if (--q_counts%u == 0u) {", loop->id);
    quoin_gpu_line(writer, "q_counts%u = %uu;", loop->id, counts);
    quoin_gpu_poll(writer, loop);
    quoin_gpu_line(writer, "}");
    quoin_gpu_line(writer, "}");
}

static void write_in_strips(quoin_gpu_writer *writer, const quoin_ir_node *loop, scope inside,
                            uint32_t trips) {
    inside.omitted = quoin_gpu_omitted_exit(writer, loop);
    (inside.omitted ? write_measured : write_counting)(writer, loop, inside, trips);
}

static void write_loop(quoin_gpu_writer *writer, const quoin_ir_node *node, scope where) {
    const char *lanes = writer->lanes;
    scope inside = {.is_its_body = true};
    if (needs_own_mask(writer, node)) {
        quoin_gpu_line(writer, "uint m%u = %s;", node->id, lanes);
        quoin_gpu_line(writer, "bool x%u = false;", node->id);
        writer->lanes = QUOIN_GPU_FORMAT(writer, "m%u", node->id);
        inside.target = node;
    }
    uint32_t trips = where.is_plain ? 0 : quoin_gpu_strip_trips(writer, node);
    if (!trips) {
        /* restrain_loops.c leaves a long loop's bound to the test before its plain copy. */
        QUOIN_ASSERT(!writer->dialect->miscounts_far_loops || where.is_plain || writer->products ||
                     node->op != QUOIN_OP_LOOP ||
                     node->loop_flags & (QUOIN_IR_LOOP_SHORT | QUOIN_IR_LOOP_CONVERGENT));
        write_plainly(writer, node, inside);
    } else if (!quoin_gpu_has_plain_copy(writer, node)) {
        write_in_strips(writer, node, inside, trips);
    } else {
        quoin_gpu_line(writer, "if (%s) {", quoin_gpu_ends_soon(writer, node, trips));
        write_plainly(writer, node, (scope){.is_its_body = true, .is_plain = true});
        quoin_gpu_line(writer, "} else {");
        if (writer->stops.is_large_grid)
            quoin_gpu_line(writer, "%s;", writer->dialect->ending_poll);
        write_in_strips(writer, node, inside, trips);
        quoin_gpu_line(writer, "}");
    }
    writer->lanes = lanes;
}

static void write_node(quoin_gpu_writer *writer, const quoin_ir_node *node, scope where) {
    switch (node->op) {
    case QUOIN_OP_CONST:
    case QUOIN_OP_PARAM: return;
    case QUOIN_OP_IF: write_if(writer, node, where); return;
    case QUOIN_OP_PREDICATED: quoin_gpu_predicated(writer, node); return;
    case QUOIN_OP_LOOP:
    case QUOIN_OP_BLOCK: write_loop(writer, node, where); return;
    case QUOIN_OP_EXIT:
        if (where.target && !where.is_its_body)
            quoin_gpu_line(writer, "x%u = true;", where.target->id);
        else
            quoin_gpu_line(writer, "break;");
        return;
    case QUOIN_OP_CALL: quoin_gpu_call(writer, node); return;
    case QUOIN_OP_RETURN: quoin_gpu_line(writer, "%s", quoin_gpu_return(writer, node)); return;
    case QUOIN_OP_SET:
        quoin_gpu_line(writer, "v%u = %s;", node->target->id, quoin_gpu_operand(writer, node, 0));
        return;
    case QUOIN_OP_ALLOCATE: quoin_gpu_array(writer, "", node->root); return;
    default: quoin_gpu_statement(writer, node);
    }
}

static void write_block(quoin_gpu_writer *writer, const quoin_ir_block *block, scope where) {
    int guards = 0;
    QUOIN_IR_EACH (node, block) {
        if (node == where.omitted)
            continue;
        quoin_gpu_before_node(writer, node);
        unsigned unheard = writer->stops.unheard;
        write_node(writer, node, where);
        writer->stops.unheard |= unheard; /* not every path through the node has cleared it */
        quoin_gpu_after_node(writer, node);
        if (node->op != QUOIN_OP_IF || !exit_is_voted(writer, node, where))
            continue;
        uint32_t flag = where.target->id;
        if (!where.is_its_body && !node->next)
            continue;
        quoin_gpu_line(writer, "%s = q_agree(%s, x%u);", writer->lanes, writer->lanes, flag);
        quoin_gpu_line(writer, where.is_its_body ? "if (x%u) break;" : "if (!x%u) {", flag);
        guards += !where.is_its_body;
    }
    while (guards-- > 0)
        quoin_gpu_line(writer, "}");
}

/* ---- Functions ---- */

const char *quoin_gpu_inside_grid(quoin_gpu_writer *writer) {
    const quoin_manifest *manifest = writer->program->manifest;
    if (manifest->flags & QUOIN_MANIFEST_WHOLE_GROUPS ||
        quoin_gpu_variant_is(writer, QUOIN_VARIANT_INDIRECT))
        return NULL;
    const char *type = quoin_gpu_variant_is(writer, QUOIN_VARIANT_LARGE) ? "ulong" : "uint";
    quoin_text text = {.arena = &writer->context->arena};
    for (size_t axis = 0; axis < 3; axis++) {
        size_t items = offsetof(quoin_abi_header, items) + axis * sizeof(uint64_t);
        if (manifest->variant.group_size[axis] > 1)
            quoin_text_format(&text, "%s%s < %s", text.size ? " && " : "",
                              global_id(writer, type, axis),
                              quoin_gpu_argument(writer, type, items));
    }
    return text.data;
}

static void write_plain_body(quoin_gpu_writer *writer) {
    const char *inside = quoin_gpu_inside_grid(writer);
    quoin_gpu_declare_polls(writer);
    if (inside) {
        quoin_gpu_line(writer, "bool q_inside = %s;", inside);
        if (writer->lanes)
            quoin_gpu_line(writer, "%s = q_agree(%s, q_inside);", writer->lanes, writer->lanes);
        quoin_gpu_line(writer, "if (q_inside) {");
    }
    write_block(writer, &writer->program->entry->body, (scope){0});
    if (inside)
        quoin_gpu_line(writer, "}");
}

void quoin_gpu_body(quoin_gpu_writer *writer) {
    quoin_gpu_root_sizes(writer);
    if (writer->records_faults)
        quoin_gpu_line(writer, "q_pending q_fault = {0u, 0u, 0u};");
    if (writer->items)
        quoin_gpu_coarsened_body(writer);
    else
        write_plain_body(writer);
    quoin_gpu_report(writer);
}

static void write_function(quoin_gpu_writer *writer, const quoin_ir_function *function) {
    writer->function = function;
    quoin_gpu_open_function(writer, function);
    quoin_gpu_begin_function(writer);
    write_block(writer, &function->body, (scope){0});
    if (!quoin_ir_block_ended(&function->body))
        quoin_gpu_line(writer, "%s", quoin_gpu_return(writer, NULL));
    quoin_gpu_line(writer, "}\n");
    writer->stops.unheard = 0;
}

void quoin_gpu_emit(quoin_context *context, const quoin_ir_program *program,
                    const quoin_gpu_dialect *dialect, quoin_text *out) {
    QUOIN_ASSERT(program->entry->stage == QUOIN_STAGE_FLATTENED);
    size_t count = program->functions.count;
    quoin_gpu_writer writer = {
        .context = context,
        .program = program,
        .dialect = dialect,
        .text = {.arena = &context->arena},
        .roots = QUOIN_NEW_ARRAY(&context->arena, quoin_gpu_root, program->roots.count),
        .function_traits = QUOIN_NEW_ARRAY(&context->arena, uint8_t, count + 1),
    };
    /* By index, with the entry last. */
    uint8_t **traits = QUOIN_NEW_ARRAY(&context->arena, uint8_t *, count + 1);
    for (size_t i = 0; i <= count; i++) {
        const quoin_ir_function *function =
            i < count ? program->functions.items[i] : program->entry;
        writer.traits = traits[i] = QUOIN_NEW_ARRAY(&context->arena, uint8_t, function->node_count);
        writer.function_traits[i] =
            (uint8_t)(survey(&writer, &function->body) | quoin_gpu_function_stop_traits(function));
    }
    quoin_gpu_plan_stops(&writer, writer.function_traits[count]);
    for (size_t i = 0; i < program->roots.count; i++)
        writer.roots[i].unit_bytes =
            writer.roots[quoin_ir_family_of(program->roots.items[i])->index].unit_bytes;
    if (dialect->plan)
        dialect->plan(&writer);

    for (size_t i = 0; i < program->roots.count; i++)
        if (program->roots.items[i]->kind == QUOIN_ROOT_TABLE)
            quoin_gpu_table(&writer, program->roots.items[i]);
    for (size_t i = 0; i < count; i++) {
        writer.traits = traits[i];
        write_function(&writer, program->functions.items[i]);
    }
    writer.function = program->entry;
    writer.traits = traits[count];
    if (writer.function_traits[count] & QUOIN_GPU_NAMES_LANES && dialect->tracks_lanes)
        writer.lanes = "q_lanes";
    dialect->entry(&writer);
    QUOIN_ASSERT(writer.depth == 0);

    quoin_gpu_prelude(&writer, out);
    quoin_text_append(out, writer.text.data, writer.text.size);
}
