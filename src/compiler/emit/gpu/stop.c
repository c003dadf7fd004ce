/* stop.c: how a GPU kernel reports a fault, and how it leaves a loop that might never end.
 *
 * A long loop polls: every so often it asks whether its work-item has a fault, and whether the
 * command is cancelled or has faulted elsewhere. If so, it reports that and, where it can, returns
 * from the kernel, so nothing runs on the loop's half-computed values. On CUDA most loops have a
 * cheaper way: see uses_ending_poll. strips.c keeps the cost of all this out of a loop's trips.
 * Calls can multiply work as loops do, so a long function polls as it begins.
 *
 * Who returns depends on what the loop holds. At a barrier the whole group votes, and leaves
 * together. With sub-group operations the lanes vote. Otherwise the work-item ends alone, and later
 * barriers no longer wait for it. The others then read what it never wrote. That is harmless where
 * accesses are checked. An unchecked kernel looks for lost work-items wherever it would hear from
 * them, and follows them out.
 *
 * A work-item cannot end alone in a kernel with a product, which waits for everyone, or on a GPU
 * whose barriers wait for those that have ended. There a checked work-item only leaves its loop,
 * and goes on with half-computed values. An unchecked one stays in the loop. In a kernel with
 * products, passes/agreement.c keeps such values from deciding who reaches a product, a barrier or
 * a tile operation. It gives the loop a barrier, or forbids leaving it, or adds a barrier after it
 * at which the group returns if anyone has set q_left_early. Other kernels have no such protection.
 *
 * A fault normally stays in registers until its work-item ends. But that work-item may be waiting
 * for another, which spins because of the fault. So where a loop depends on memory, a work-item
 * reports before it waits.
 */
#include "compiler/emit/gpu/gpu.h"

_Static_assert(sizeof(quoin_abi_header) == 112 && offsetof(quoin_abi_header, origin) == 24 &&
                   offsetof(quoin_abi_header, fault) == 64 &&
                   offsetof(quoin_abi_header, control) == 88 &&
                   offsetof(quoin_abi_header, first_group) == 96 &&
                   offsetof(quoin_abi_header, number) == 108 &&
                   offsetof(quoin_abi_header, epoch) == 110 &&
                   offsetof(quoin_abi_header, flags) == 111,
               "the preludes declare the header");
_Static_assert(offsetof(quoin_abi_fault, offset) == 8 && offsetof(quoin_abi_fault, item) == 16 &&
                   offsetof(quoin_abi_control, alarm) == 4 &&
                   offsetof(quoin_abi_control, faulted) == 8 && QUOIN_ABI_COMMAND_NUMBERS == 1024,
               "the preludes index the record and the control block");
_Static_assert(QUOIN_ABI_SITE_GRID == 0xffffffffU && QUOIN_ABI_SITE_EMPTY == 0xfffffffeU &&
                   QUOIN_ABI_SITE_CANCELLED == 0xfffffffdU && QUOIN_ABI_SITE_SKIPPED == 0xfffffffcU,
               "the preludes name these sites");

/* Between polls, a loop runs about this many operations, within these limits on its trips. A group
 * also polls by its count of barriers, which all of it agrees on. */
enum { STRIP_OPERATIONS = 1 << 18, MOST_TRIPS = 1024, LEAST_TRIPS = 16, BARRIERS_PER_POLL = 128 };

/* ---- Planning ---- */

static bool is_long_loop(const quoin_ir_node *node) {
    return node->op == QUOIN_OP_LOOP && !(node->loop_flags & QUOIN_IR_LOOP_SHORT);
}

static bool has(const quoin_gpu_writer *writer, const quoin_ir_node *node, unsigned traits) {
    return (writer->traits[node->id] & traits) != 0;
}

/* Whether each trip of a loop with this body meets a barrier, unless it leaves the loop. */
static bool always_syncs(const quoin_gpu_writer *writer, const quoin_ir_block *block,
                         bool is_loop_body) {
    QUOIN_IR_EACH (node, block) {
        if (quoin_ir_syncs_group(node) ||
            (node->op == QUOIN_OP_BLOCK && always_syncs(writer, &node->body, false)))
            return true;
        if (!is_loop_body && has(writer, node, QUOIN_GPU_ESCAPES))
            return false;
    }
    return false;
}

unsigned quoin_gpu_stop_traits(const quoin_gpu_writer *writer, const quoin_ir_node *node,
                               unsigned held) {
    if (node->site && (node->op == QUOIN_OP_FAULT || node->access.checks))
        return QUOIN_GPU_FAULTS;
    if (node->op == QUOIN_OP_CALL)
        return writer->function_traits[node->callee->index] & ~(unsigned)QUOIN_GPU_ESCAPES;
    if (quoin_ir_has(node, QUOIN_IR_CONVERGENT))
        return quoin_ir_scope_of(node) == QUOIN_SCOPE_SUB_GROUP ? QUOIN_GPU_SUB_GROUPS : 0;
    if (!is_long_loop(node))
        return 0;
    unsigned traits = QUOIN_GPU_POLLS;
    if (node->loop_flags & QUOIN_IR_LOOP_DATA_DEPENDENT)
        traits |= QUOIN_GPU_SEARCHES;
    if (!always_syncs(writer, &node->body, true))
        traits |= QUOIN_GPU_LOSES_ITEMS | QUOIN_GPU_LOSES_LANES |
                  (held & QUOIN_GPU_SUB_GROUPS ? QUOIN_GPU_NAMES_LANES : 0);
    return traits;
}

unsigned quoin_gpu_function_stop_traits(const quoin_ir_function *function) {
    return function->is_long ? QUOIN_GPU_POLLS | QUOIN_GPU_LOSES_ITEMS | QUOIN_GPU_LOSES_LANES : 0;
}

static quoin_gpu_first_look first_look_of(const quoin_gpu_writer *writer,
                                          const quoin_ir_node *loop) {
    enum { BRIEF_OPERATIONS = 1024 };
    if (loop->trip_operations * quoin_gpu_trips_per_count(writer, loop) > BRIEF_OPERATIONS ||
        loop->loop_flags & QUOIN_IR_LOOP_CONVERGENT)
        return QUOIN_GPU_LOOKS_LATE;
    if (quoin_gpu_has_plain_copy(writer, loop))
        return QUOIN_GPU_LOOKS_IF_LONG;
    return quoin_gpu_measurable_exit(loop) ? QUOIN_GPU_LOOKS_LATE : QUOIN_GPU_LOOKS_AT_ONCE;
}

static quoin_gpu_first_look latest_look(const quoin_gpu_writer *writer,
                                        const quoin_ir_block *block) {
    quoin_gpu_first_look latest = QUOIN_GPU_LOOKS_AT_ONCE;
    QUOIN_IR_EACH (node, block) {
        if (!has(writer, node, QUOIN_GPU_POLLS))
            continue;
        if (node->op == QUOIN_OP_CALL)
            return QUOIN_GPU_LOOKS_LATE;
        quoin_gpu_first_look body = node->op == QUOIN_OP_LOOP ? first_look_of(writer, node)
                                                              : latest_look(writer, &node->body);
        quoin_gpu_first_look otherwise = latest_look(writer, &node->otherwise);
        latest = QUOIN_MIN(latest, body);
        latest = QUOIN_MIN(latest, otherwise);
    }
    return latest;
}

quoin_gpu_first_look quoin_gpu_look_early(quoin_gpu_writer *writer, const char *is_large_grid) {
    if (!writer->stops.may_end_alone)
        return QUOIN_GPU_LOOKS_LATE;
    quoin_gpu_first_look look = latest_look(writer, &writer->program->entry->body);
    if (look != QUOIN_GPU_LOOKS_LATE)
        writer->stops.is_large_grid = is_large_grid;
    return look;
}

void quoin_gpu_plan_stops(quoin_gpu_writer *writer, unsigned traits) {
    quoin_manifest *manifest = writer->program->manifest;
    writer->records_faults = traits & QUOIN_GPU_FAULTS;
    writer->stops = (quoin_gpu_stops){
        .traits = traits,
        .is_unchecked = writer->program->is_unchecked,
        .may_end_alone = !quoin_gpu_syncs(writer) ||
                         (!quoin_gpu_kernel_is(writer, QUOIN_MANIFEST_PRODUCTS) &&
                          writer->dialect->barrier_omits_ended(&writer->program->target))};

    /* Wrong counts can keep an indirect launch running for ever, whatever its kernel. */
    bool wants_guard = quoin_gpu_kernel_is(writer, QUOIN_MANIFEST_NEEDS_GUARD) ||
                       quoin_gpu_variant_is(writer, QUOIN_VARIANT_INDIRECT);
    bool wants_control = wants_guard || writer->records_faults ||
                         quoin_gpu_kernel_is(writer, QUOIN_MANIFEST_LONG_LOOPS);
    if (!wants_control || !writer->dialect->reaches_control(manifest))
        return;
    manifest->flags |= QUOIN_MANIFEST_USES_CONTROL;
    if (wants_guard &&
        manifest->argument_bytes + sizeof(quoin_abi_command_set) <= QUOIN_GPU_ROOMY_BLOCK_BYTES) {
        manifest->flags |= QUOIN_MANIFEST_GUARDED;
        manifest->argument_bytes += sizeof(quoin_abi_command_set);
    }
}

uint32_t quoin_gpu_guard_offset(const quoin_gpu_writer *writer) {
    const quoin_manifest *manifest = writer->program->manifest;
    bool is_guarded = manifest->flags & QUOIN_MANIFEST_GUARDED;
    return manifest->argument_bytes - (is_guarded ? (uint32_t)sizeof(quoin_abi_command_set) : 0);
}

/* ---- Reports ---- */

const char *quoin_gpu_site(quoin_gpu_writer *writer, const quoin_ir_node *node) {
    if (node->root && node->root->is_view)
        return QUOIN_GPU_FORMAT(writer, "(%uu + s%u)", node->site, node->root->index);
    return QUOIN_GPU_FORMAT(writer, "%uu",
                            writer->items ? node->site * writer->items + writer->item : node->site);
}

/* The statement that reports q_fault, which holds a fault. */
static const char *report(quoin_gpu_writer *writer) {
    const uint32_t *size = writer->program->manifest->variant.group_size;
    const char *items = writer->items ? QUOIN_GPU_FORMAT(writer, ", %uu", writer->items) : "";
    return QUOIN_GPU_FORMAT(writer, "q_report(q_self, q_fault, %s, %uu, %uu, %uu%s);",
                            writer->dialect->place(writer), size[0], size[1], size[2], items);
}

void quoin_gpu_report(quoin_gpu_writer *writer) {
    if (writer->records_faults)
        quoin_gpu_line(writer, "if (q_fault.site != 0u) %s", report(writer));
}

/* ---- Leaving ---- */

static bool marks_leavers(const quoin_gpu_writer *writer) {
    return quoin_gpu_kernel_is(writer, QUOIN_MANIFEST_PRODUCTS) &&
           writer->stops.traits & QUOIN_GPU_LOSES_ITEMS;
}

void quoin_gpu_declare_polls(quoin_gpu_writer *writer) {
    if (marks_leavers(writer))
        quoin_gpu_line(writer, "bool q_left_early = false;");
    if (writer->stops.traits & QUOIN_GPU_POLLS) {
        quoin_gpu_line(writer, "uint q_barriers = %du;", BARRIERS_PER_POLL);
        quoin_gpu_line(writer, "bool q_unwinds = false;");
    }
}

/* The lanes that reach this statement, as the first argument of a call. */
static const char *lanes(quoin_gpu_writer *writer) {
    return writer->lanes ? QUOIN_GPU_FORMAT(writer, "%s, ", writer->lanes) : "";
}

/* If this work-item has a fault, or `test` holds, reports that. Then leaves if `vote`, a call that
 * lacks its last argument, finds that anyone has. A work-item without a reason reports nothing, so
 * that it cannot hide the root cause. */
static void write_poll(quoin_gpu_writer *writer, const char *test, const char *vote,
                       const char *leave) {
    quoin_gpu_line(writer, "bool q_stops = %s%s;",
                   writer->records_faults ? "q_fault.site != 0u || " : "", test);
    quoin_gpu_line(writer, "if (%sq_stops%s) {", vote, *vote ? ")" : "");
    quoin_gpu_report(writer);
    quoin_gpu_line(writer, "if (q_stops) q_halt(q_self, Q_CANCELLED);");
    quoin_gpu_line(writer, "%s", leave);
    quoin_gpu_line(writer, "}");
}

void quoin_gpu_poll_together(quoin_gpu_writer *writer) {
    write_poll(writer, writer->dialect->poll, writer->dialect->group_vote, "return;");
}

/* Where a work-item may not end alone, a checked one can still leave its loop and go on, unless
 * that holds a barrier. */
static bool polls_by_trips(const quoin_gpu_writer *writer, const quoin_ir_node *loop) {
    const quoin_gpu_stops *stops = &writer->stops;
    return is_long_loop(loop) && !always_syncs(writer, &loop->body, true) &&
           (stops->may_end_alone ||
            !(stops->is_unchecked || loop->loop_flags & QUOIN_IR_LOOP_BARRIER));
}

/* A whole group runs the same trips, so it can vote between strips, and need not count barriers. */
static bool syncs_in_strips(const quoin_gpu_writer *writer, const quoin_ir_node *loop) {
    return is_long_loop(loop) && always_syncs(writer, &loop->body, true) &&
           quoin_gpu_measurable_exit(loop);
}

static bool counts_barriers(const quoin_gpu_writer *writer, const quoin_ir_node *node) {
    return is_long_loop(node) && !syncs_in_strips(writer, node);
}

/* Lanes that could leave a convergent loop at different trips must vote on each. */
const quoin_ir_node *quoin_gpu_omitted_exit(const quoin_gpu_writer *writer,
                                            const quoin_ir_node *loop) {
    bool may_omit = !(loop->loop_flags & QUOIN_IR_LOOP_CONVERGENT) || syncs_in_strips(writer, loop);
    return may_omit ? quoin_gpu_measurable_exit(loop) : NULL;
}

uint32_t quoin_gpu_strip_trips(const quoin_gpu_writer *writer, const quoin_ir_node *loop) {
    if (!polls_by_trips(writer, loop) && !syncs_in_strips(writer, loop))
        return 0;
    uint32_t trips = MOST_TRIPS;
    while (trips > LEAST_TRIPS && loop->trip_operations > STRIP_OPERATIONS / trips)
        trips /= 2;
    return trips;
}

/* No fault can prolong such a loop. A way out for one would only slow it. */
static bool ends_despite_faults(const quoin_ir_node *loop) {
    unsigned kind = loop->loop_flags & (QUOIN_IR_LOOP_COUNTED | QUOIN_IR_LOOP_DATA_DEPENDENT);
    return kind == QUOIN_IR_LOOP_COUNTED && loop->trip_operations <= QUOIN_IR_SHORT_LOOP_OPERATIONS;
}

/* A way out of the kernel from inside a loop slows all the code around it. The dialect's ending
 * poll needs none, but takes no vote, and a work-item with a fault of its own only leaves the loop.
 * Both are harmless where accesses are checked. */
static bool uses_ending_poll(const quoin_gpu_writer *writer, const quoin_ir_node *loop) {
    if (!writer->dialect->ending_poll || !writer->stops.may_end_alone)
        return false;
    if (syncs_in_strips(writer, loop))
        return !writer->stops.is_unchecked && ends_despite_faults(loop);
    return !(loop->loop_flags & QUOIN_IR_LOOP_CONVERGENT) &&
           !(writer->records_faults && writer->stops.is_unchecked);
}

/* A function cannot return from the kernel. It sets q_unwinds, and its caller returns. */
static const char *end_item(quoin_gpu_writer *writer) {
    if (writer->function == writer->program->entry)
        return "return;";
    return QUOIN_GPU_FORMAT(writer, "q_unwinds = true; %s", quoin_gpu_return(writer, NULL));
}

/* What a stopped work-item does. `go_on` is the statement for one that must stay in the kernel. */
static const char *end_or(quoin_gpu_writer *writer, const char *go_on) {
    if (writer->stops.may_end_alone)
        return end_item(writer);
    if (!marks_leavers(writer))
        return go_on;
    return writer->function == writer->program->entry
               ? QUOIN_GPU_FORMAT(writer, "q_left_early = true; %s", go_on)
               : end_item(writer);
}

/* A pure function has no fault to report, and leaves halting to its caller. */
void quoin_gpu_poll(quoin_gpu_writer *writer, const quoin_ir_node *loop) {
    if (uses_ending_poll(writer, loop)) {
        if (writer->records_faults && !writer->function->is_pure && !ends_despite_faults(loop))
            quoin_gpu_line(writer, "if (q_fault.site != 0u) break;");
        quoin_gpu_line(writer, "%s;", writer->dialect->ending_poll);
        return;
    }
    if (syncs_in_strips(writer, loop)) {
        quoin_gpu_poll_together(writer);
        return;
    }
    const char *vote = has(writer, loop, QUOIN_GPU_SUB_GROUPS)
                           ? QUOIN_GPU_FORMAT(writer, "q_any_lane(%s", lanes(writer))
                           : "";
    if (writer->function->is_pure)
        quoin_gpu_line(writer, "if (%s) { %s }", writer->dialect->poll, end_item(writer));
    else
        write_poll(writer, writer->dialect->poll, vote, end_or(writer, "break;"));
}

void quoin_gpu_begin_function(quoin_gpu_writer *writer) {
    const quoin_gpu_stops *stops = &writer->stops;
    if (!writer->function->is_long || (stops->is_unchecked && !stops->may_end_alone))
        return;
    if (writer->function->is_pure)
        quoin_gpu_line(writer, "if (%s) { %s }", writer->dialect->poll, end_item(writer));
    else
        write_poll(writer, writer->dialect->poll, "", end_item(writer));
}

/* A compiler that assumes that a loop ends can infer from its exits that a check is needless. A
 * poll or a barrier forbids that assumption, and so does a volatile read where a trip may have
 * neither. */
void quoin_gpu_begin_plain_trip(quoin_gpu_writer *writer, const quoin_ir_node *loop) {
    if (!writer->dialect->assumes_loops_end || writer->stops.is_unchecked || !is_long_loop(loop) ||
        polls_by_trips(writer, loop) || always_syncs(writer, &loop->body, true))
        return;
    quoin_gpu_line(writer, "volatile bool q_leaves%u = false;", loop->id);
    quoin_gpu_line(writer, "if (q_leaves%u) break;", loop->id);
}

static void after_call(quoin_gpu_writer *writer, const quoin_ir_function *callee) {
    if (writer->function->is_pure)
        quoin_gpu_line(writer, "if (q_unwinds) return 0;");
    else
        quoin_gpu_line(writer, "if (q_unwinds) { %s%s }",
                       callee->is_pure ? "q_halt(q_self, Q_CANCELLED); " : "",
                       end_or(writer, "q_unwinds = false;"));
}

/* `lost` may also be true when nobody has stopped, since work-items can return early. */
static void follow_the_lost(quoin_gpu_writer *writer, const char *lost, const char *vote) {
    quoin_gpu_line(writer, "if (%s) {", lost);
    write_poll(writer, "q_is_stopped(q_self)", vote, "return;");
    quoin_gpu_line(writer, "}");
}

static void after_barrier(quoin_gpu_writer *writer, const quoin_ir_node *node) {
    quoin_gpu_stops *stops = &writer->stops;
    if (node->op == QUOIN_OP_BARRIER && node->immediate & QUOIN_IR_BARRIER_VOTES &&
        marks_leavers(writer) && stops->unheard & QUOIN_GPU_LOSES_ITEMS) {
        quoin_gpu_line(writer, "{");
        write_poll(writer, "q_left_early", writer->dialect->group_vote, "return;");
        quoin_gpu_line(writer, "}");
    }
    if (stops->unheard & QUOIN_GPU_LOSES_ITEMS && stops->is_unchecked && stops->may_end_alone) {
        follow_the_lost(
            writer, QUOIN_GPU_FORMAT(writer, "q_lacks_items(%uu)", quoin_gpu_group_items(writer)),
            "");
        stops->unheard &= ~(unsigned)QUOIN_GPU_LOSES_LANES;
    }
    if (stops->polling_depth == 0)
        return;
    quoin_gpu_line(writer, "if (--q_barriers == 0u) {");
    quoin_gpu_line(writer, "q_barriers = %du;", BARRIERS_PER_POLL);
    quoin_gpu_poll_together(writer);
    quoin_gpu_line(writer, "}");
}

/* A tile operation is undefined without all of its lanes, even in a checked kernel. */
static void before_sub_group_operation(quoin_gpu_writer *writer, const quoin_ir_node *node) {
    quoin_gpu_stops *stops = &writer->stops;
    bool is_tile = quoin_ir_is(node, QUOIN_CLASS_TILE);
    if (!(stops->unheard & QUOIN_GPU_LOSES_LANES) || !stops->may_end_alone ||
        !(stops->is_unchecked || is_tile))
        return;
    const char *all = is_tile || !writer->lanes ? "0xffffffffu" : writer->lanes;
    follow_the_lost(writer, QUOIN_GPU_FORMAT(writer, "q_lacks_lanes(%s)", all),
                    writer->dialect->tracks_lanes ? QUOIN_GPU_FORMAT(writer, "q_any_lane(%s, ", all)
                                                  : "q_any_lane(");
    stops->unheard &= ~(unsigned)QUOIN_GPU_LOSES_LANES;
}

void quoin_gpu_before_node(quoin_gpu_writer *writer, const quoin_ir_node *node) {
    quoin_gpu_stops *stops = &writer->stops;
    if (!(stops->traits & QUOIN_GPU_POLLS) || writer->function->is_pure)
        return;
    bool is_convergent = quoin_ir_has(node, QUOIN_IR_CONVERGENT);
    if (stops->unheard & QUOIN_GPU_FAULTS && stops->traits & QUOIN_GPU_SEARCHES &&
        (is_convergent || has(writer, node, QUOIN_GPU_SEARCHES))) {
        quoin_gpu_report(writer);
        stops->unheard &= ~(unsigned)QUOIN_GPU_FAULTS;
    }
    if (is_convergent && quoin_ir_scope_of(node) == QUOIN_SCOPE_SUB_GROUP)
        before_sub_group_operation(writer, node);
    if (node->op == QUOIN_OP_LOOP)
        stops->unheard |= writer->traits[node->id];
    stops->polling_depth += counts_barriers(writer, node);
}

void quoin_gpu_after_node(quoin_gpu_writer *writer, const quoin_ir_node *node) {
    quoin_gpu_stops *stops = &writer->stops;
    if (!(stops->traits & QUOIN_GPU_POLLS))
        return;
    if (node->op == QUOIN_OP_CALL && has(writer, node, QUOIN_GPU_POLLS))
        after_call(writer, node->callee);
    if (writer->function->is_pure)
        return;
    stops->polling_depth -= counts_barriers(writer, node);
    stops->unheard |= writer->traits[node->id];
    if (quoin_ir_syncs_group(node)) {
        after_barrier(writer, node);
        stops->unheard &= ~(unsigned)QUOIN_GPU_LOSES_ITEMS;
    }
}
