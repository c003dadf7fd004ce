/* pipeline.c: the order of the common passes.
 *
 * First the kernel is inlined into an entry that unpacks its arguments. Promoting private memory
 * to variables makes more indices and trip counts constant, and unrolling makes more memory
 * promotable, so those two alternate until neither gains. Then pointers are replaced by roots and
 * offsets, and the entry and the pure functions that it still calls are lowered and given their
 * checks. Each procedure takes the same steps, after its callers. Last, all loops are classified,
 * and the manifest is read off the result.
 */
#include <string.h>

#include "compiler/ir/transform.h"
#include "compiler/passes/procedures.h"

/* Each round can unroll one level of loops, or promote one level of pointers. */
enum { MAX_ROUNDS = 12 };

/* Runs one of the passes of rewrite.c, and cleans up after it. */
static bool rewrite(quoin_job *job, quoin_pass pass, quoin_ir_function *function) {
    bool made_progress = quoin_pass_run(job, pass, function);
    quoin_pass_run(job, QUOIN_PASS_DEAD_CODE, function);
    quoin_pass_run(job, QUOIN_PASS_SINK_VARIABLES, function);
    return made_progress;
}

static void inline_and_unroll(quoin_job *job, quoin_ir_function *function) {
    function->stage = QUOIN_STAGE_SOURCE;
    rewrite(job, QUOIN_PASS_INLINE, function);
    if (quoin_pass_run(job, QUOIN_PASS_SPREAD_SHARES, function))
        rewrite(job, QUOIN_PASS_SIMPLIFY, function);
    quoin_pass unroll = QUOIN_PASS_UNROLL_INNER;
    for (int round = 0; round < MAX_ROUNDS; round++) {
        bool promoted = quoin_pass_run(job, QUOIN_PASS_PROMOTE, function);
        if (!round)
            quoin_check_partings(job, function);
        quoin_pass_run(job, QUOIN_PASS_SIMPLIFY_EXITS, function);
        bool unrolled = rewrite(job, unroll, function);
        if (promoted || unrolled)
            unroll = QUOIN_PASS_UNROLL_INNER;
        else if (unroll == QUOIN_PASS_UNROLL_INNER && quoin_ir_has_loop(&function->body))
            unroll = QUOIN_PASS_UNROLL_OUTER;
        else
            break;
    }
    if (quoin_pass_run(job, QUOIN_PASS_STAGE_ARRAYS, function)) {
        quoin_pass_run(job, QUOIN_PASS_PROMOTE, function);
        rewrite(job, QUOIN_PASS_UNROLL_INNER, function);
    }
}

void quoin_optimize(quoin_job *job, quoin_ir_function *function) {
    do
        inline_and_unroll(job, function);
    while (quoin_may_copy_members(function) &&
           quoin_pass_run(job, QUOIN_PASS_COPY_MEMBERS, function));
}

static void finish(quoin_job *job, quoin_ir_function *function);

static void finish_callee(void *state, quoin_ir_node *node) {
    quoin_job *job = state;
    if (node->op == QUOIN_OP_CALL && node->callee->is_pure &&
        node->callee->stage < QUOIN_STAGE_LOWERED) {
        finish(job, node->callee);
        QUOIN_PUSH(job->arena, job->program.functions, node->callee);
    }
}

static void finish(quoin_job *job, quoin_ir_function *function) {
    quoin_pass_run(job, QUOIN_PASS_LOWER, function);
    quoin_pass_run(job, QUOIN_PASS_SIMPLIFY_EXITS, function);
    rewrite(job, QUOIN_PASS_SIMPLIFY, function);
    quoin_pass_run(job, QUOIN_PASS_PLACE_CHECKS, function);
    quoin_pass_run(job, QUOIN_PASS_TYPE_TILES, function);
    quoin_ir_walk(&function->body, finish_callee, job);
    function->index = (uint32_t)job->program.functions.count;
}

static void find_pointer(void *state, quoin_ir_node *node) {
    *(bool *)state |= node->type == QUOIN_IR_PTR;
}

/* For the entry, or a version of a procedure. */
static void compile(quoin_job *job, quoin_ir_function *function) {
    do
        quoin_optimize(job, function);
    while (quoin_refuse_calls(job, function));

    bool had_pointers = false;
    quoin_ir_walk(&function->body, find_pointer, &had_pointers);
    quoin_pass_run(job, QUOIN_PASS_RESOLVE_POINTERS, function);
    if (had_pointers) {
        rewrite(job, QUOIN_PASS_UNROLL_INNER, function);
        quoin_pass_run(job, QUOIN_PASS_PROMOTE, function);
    }
    finish(job, function);
}

void quoin_passes_run_common(quoin_job *job) {
    quoin_manifest *manifest = job->manifest;
    manifest->name = quoin_arena_string(&manifest->arena, job->kernel->function->name);
    memcpy(manifest->required_group_size, job->kernel->required_group_size,
           sizeof manifest->required_group_size);
    for (size_t i = 0; i < job->module->roots.count; i++)
        QUOIN_PUSH(
            job->arena, job->own.roots,
            quoin_arena_copy(job->arena, job->module->roots.items[i], sizeof(quoin_ir_root)));

    quoin_ir_function *entry = quoin_ir_function_create(job->context, &job->own, manifest->name);
    quoin_pass_run(job, QUOIN_PASS_ENTRY, entry);
    quoin_pass_run(job, QUOIN_PASS_OUTLINE, entry);
    compile(job, entry);
    quoin_pass_run(job, QUOIN_PASS_CHECK_PRODUCTS, entry);
    quoin_pass_run(job, QUOIN_PASS_CHECK_ARRIVALS, entry);
    bool has_procedures = quoin_compile_procedures(job, entry, compile);
    job->program.entry = entry;
    if (has_procedures)
        quoin_pass_run(job, QUOIN_PASS_LINK_CALLS, entry);
    if (quoin_pass_run(job, QUOIN_PASS_LIFT_PREFETCHES, entry))
        quoin_pass_run(job, QUOIN_PASS_DEAD_CODE, entry);
    quoin_pass_run(job, QUOIN_PASS_HOIST_LOADS, entry);
    quoin_pass_run(job, QUOIN_PASS_PROVE, entry);
    quoin_pass_run(job, QUOIN_PASS_HOIST_CHECKS, entry);
    quoin_pass_run(job, QUOIN_PASS_NUMBER_SITES, entry);
    quoin_pass_run(job, QUOIN_PASS_CLASSIFY_LOOPS, entry);
    quoin_pass_run(job, QUOIN_PASS_MANIFEST, entry);
}

void quoin_passes_run_target(quoin_job *job) {
    quoin_ir_program *program = &job->program;
    QUOIN_ASSERT(job->manifest->variant.group_size[0]);
    program->entry->stage = QUOIN_STAGE_TARGET;
    for (size_t i = 0; i < program->functions.count; i++)
        program->functions.items[i]->stage = QUOIN_STAGE_TARGET;

    const quoin_pass *passes = job->target_info->passes;
    for (size_t i = 0; i < QUOIN_MAX_TARGET_PASSES && passes[i]; i++)
        quoin_pass_run(job, passes[i], program->entry);
}
