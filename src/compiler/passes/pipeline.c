/* pipeline.c: the order of the passes. */
#include <string.h>

#include "compiler/ir/transform.h"
#include "compiler/ir/verify.h"
#include "compiler/passes/passes.h"

/* Each round can unroll one level of loops, or promote one level of pointers. */
enum { MAX_ROUNDS = 12 };

static quoin_ir_function *rewrite(quoin_job *job, const quoin_ir_function *source,
                                  quoin_rewrite_mode mode, bool *unrolled) {
    quoin_ir_function *function = quoin_rewrite(job, source, mode, unrolled);
    quoin_remove_dead_code(job, function);
    quoin_sink_variables(job, function);
    return function;
}

static void find_loop(void *state, quoin_ir_node *node) {
    *(bool *)state |= node->op == QUOIN_OP_LOOP;
}

quoin_ir_function *quoin_optimize(quoin_job *job, const quoin_ir_function *source) {
    quoin_ir_function *function = rewrite(job, source, QUOIN_REWRITE_INLINE, NULL);
    quoin_rewrite_mode mode = QUOIN_REWRITE_UNROLL_INNER;
    for (int round = 0; round < MAX_ROUNDS; round++) {
        bool promoted = quoin_promote_roots(job, function), unrolled, has_loop = false;
        quoin_simplify_exits(function);
        function = rewrite(job, function, mode, &unrolled);
        quoin_ir_walk(&function->body, find_loop, &has_loop);
        if (promoted || unrolled)
            mode = QUOIN_REWRITE_UNROLL_INNER;
        else if (mode == QUOIN_REWRITE_UNROLL_INNER && has_loop)
            mode = QUOIN_REWRITE_UNROLL_OUTER;
        else
            break;
    }
    return function;
}

typedef struct finisher {
    quoin_job *job;
    quoin_ir_function **finished; /* by the module's function index */
} finisher;

static quoin_ir_function *finish(finisher *f, quoin_ir_function *function);

static void finish_callee(void *state, quoin_ir_node *node) {
    finisher *f = state;
    if (node->op != QUOIN_OP_CALL)
        return;
    quoin_ir_function **finished = &f->finished[node->callee->index];
    if (!*finished) {
        *finished = finish(f, node->callee);
        (*finished)->index = (uint32_t)f->job->program.functions.count;
        QUOIN_PUSH(f->job->arena, f->job->program.functions, *finished);
    }
    node->callee = *finished;
}

static quoin_ir_function *finish(finisher *f, quoin_ir_function *function) {
    quoin_job *job = f->job;
    quoin_lower(job, function);
    quoin_simplify_exits(function);
    function = rewrite(job, function, QUOIN_REWRITE_PLAIN, NULL);
    quoin_place_checks(job, function);
    quoin_type_tiles(job, function);
    if (job->program.target.kind != QUOIN_TARGET_KIND_CPU)
        quoin_flatten_exits(job, function);
    quoin_ir_walk(&function->body, finish_callee, f);
    quoin_ir_verify(&(quoin_ir_verifier){.context = job->context, .after = "the passes"}, function);
    return function;
}

static void find_pointer(void *state, quoin_ir_node *node) {
    *(bool *)state |= node->type == QUOIN_IR_PTR;
}

void quoin_passes_run(quoin_job *job) {
    quoin_manifest *manifest = job->manifest;
    manifest->name = quoin_arena_string(&manifest->arena, job->kernel->function->name);
    memcpy(manifest->required_group_size, job->kernel->required_group_size,
           sizeof manifest->required_group_size);
    for (size_t i = 0; i < job->module->roots.count; i++)
        QUOIN_PUSH(
            job->arena, job->own.roots,
            quoin_arena_copy(job->arena, job->module->roots.items[i], sizeof(quoin_ir_root)));

    quoin_ir_function *entry = quoin_entry_create(job);
    quoin_calls_count(job);
    entry = quoin_optimize(job, entry);

    bool had_pointers = false;
    quoin_ir_walk(&entry->body, find_pointer, &had_pointers);
    quoin_resolve_pointers(job, entry);
    if (had_pointers) {
        entry = rewrite(job, entry, QUOIN_REWRITE_UNROLL_INNER, NULL);
        quoin_promote_roots(job, entry);
    }

    finisher f = {job,
                  QUOIN_NEW_ARRAY(job->arena, quoin_ir_function *, job->module->functions.count)};
    job->program.entry = finish(&f, entry);
    job->program.entry->index = (uint32_t)job->program.functions.count;
    quoin_manifest_finish(job);
}
