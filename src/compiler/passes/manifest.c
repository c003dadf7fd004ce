/* manifest.c: reads the roles, flags and sizes off a finished program. */
#include "compiler/ir/excerpt.h"
#include "compiler/ir/transform.h"
#include "compiler/passes/passes.h"

static uint32_t flags_of(const quoin_ir_node *node) {
    quoin_ir_scope scope = quoin_ir_scope_of(node);
    if (quoin_ir_is(node, QUOIN_CLASS_PRODUCT))
        return QUOIN_MANIFEST_PRODUCTS | QUOIN_MANIFEST_WHOLE_GROUPS | QUOIN_MANIFEST_SEES_GROUPS;
    if ((scope == QUOIN_SCOPE_GROUP && quoin_ir_has(node, QUOIN_IR_CONVERGENT)) ||
        (node->root && node->root->space == QUOIN_SPACE_LOCAL))
        return QUOIN_MANIFEST_WHOLE_GROUPS | QUOIN_MANIFEST_SEES_GROUPS;
    if (scope == QUOIN_SCOPE_SUB_GROUP)
        return QUOIN_MANIFEST_SUB_GROUPS | QUOIN_MANIFEST_SEES_GROUPS;
    return scope == QUOIN_SCOPE_GROUP ? QUOIN_MANIFEST_SEES_GROUPS : 0;
}

static void add_role(quoin_job *job, quoin_ir_root *root, uint32_t role) {
    if (!root->role)
        QUOIN_PUSH(job->arena, job->program.roots, root);
    root->role |= role;
}

static void survey_node(void *state, quoin_ir_node *node) {
    quoin_job *job = state;
    job->manifest->flags |= flags_of(node);
    for (uint32_t i = 0; node->loans && i < node->callee->view_count; i++) {
        if (node->loans[i].root) {
            add_role(job, node->loans[i].root, QUOIN_ABI_READ | QUOIN_ABI_WRITTEN);
            add_role(job, node->callee->views[i], QUOIN_ABI_READ | QUOIN_ABI_WRITTEN);
        }
    }
    if (!quoin_ir_is_access(node))
        return;

    bool holds_tile =
        quoin_ir_is_tile(node->op == QUOIN_OP_STORE ? node->operands[1]->type : node->type);
    if (holds_tile && quoin_ir_is(node, QUOIN_CLASS_MEMORY) && job->manifest->variant.group_size[0])
        quoin_raise(job->context, node->location,
                    "tiles live in registers: an array of them needs indices that are constant "
                    "once its loops are unrolled");
    if (quoin_ir_has(node, QUOIN_IR_READS))
        add_role(job, node->root, QUOIN_ABI_READ);
    if (quoin_ir_has(node, QUOIN_IR_WRITES))
        add_role(job, node->root, QUOIN_ABI_WRITTEN);
    /* Something outside the kernel may change what is read as volatile. */
    if (node->access.is_volatile)
        node->root->is_invariant = false;
}

static quoin_ir_node *drop_unbound(void *state, quoin_ir_builder *builder, quoin_ir_node *node) {
    (void)state, (void)builder;
    return node->op == QUOIN_OP_PREFETCH && !node->root->role ? NULL : node;
}

/* A prefetch gives its buffer no role. The launch need not bind a buffer that has none, so the
 * hint is then dropped. Nor do the prologue's ids show in any result. */
static void survey_prologue(quoin_job *job, quoin_ir_function *prologue) {
    quoin_ir_transform(job->context, prologue, drop_unbound, NULL);
    quoin_remove_dead_code(job, prologue);
    job->program.prologue = NULL;
    QUOIN_IR_EACH (node, &prologue->body) {
        if (node->op == QUOIN_OP_LOAD)
            add_role(job, node->root, QUOIN_ABI_READ);
        if (node->op == QUOIN_OP_PREFETCH)
            job->program.prologue = prologue;
    }
}

static void account_root(quoin_job *job, quoin_ir_root *root) {
    quoin_manifest *manifest = job->manifest;
    bool aliased = manifest->variant.flags & QUOIN_VARIANT_ALIASED;
    root->is_invariant &= root->role == QUOIN_ABI_READ && root->space != QUOIN_SPACE_LOCAL &&
                          root->space != QUOIN_SPACE_PRIVATE &&
                          !(aliased && root->kind == QUOIN_ROOT_BUFFER);
    if (root->parameter >= 0)
        manifest->parameters[root->parameter].role = root->role;
    uint64_t *total = root->kind == QUOIN_ROOT_LOCAL     ? &manifest->local_bytes
                      : root->kind == QUOIN_ROOT_PRIVATE ? &manifest->private_bytes
                                                         : NULL;
    if (total && !root->is_view)
        *total = quoin_align_up(*total, root->alignment) + root->size;
}

static quoin_abi_variable describe_largest(quoin_job *job, quoin_ir_root_kind kind) {
    const quoin_ir_root *largest = NULL;
    for (size_t i = 0; i < job->program.roots.count; i++) {
        const quoin_ir_root *root = job->program.roots.items[i];
        if (root->kind == kind && root->location.source && (!largest || root->size > largest->size))
            largest = root;
    }
    if (!largest)
        return (quoin_abi_variable){0};
    return (quoin_abi_variable){.name = quoin_arena_string(&job->manifest->arena, largest->name),
                                .place = quoin_ir_place(job->module, largest->location)};
}

void quoin_fill_manifest(quoin_job *job, quoin_ir_function *function) {
    quoin_manifest *manifest = job->manifest;
    quoin_ir_program *program = &job->program;
    for (size_t i = 0; i < job->own.roots.count; i++)
        job->own.roots.items[i]->is_invariant = true;
    quoin_ir_walk(&function->body, survey_node, job);
    for (size_t i = 0; i < program->functions.count; i++)
        quoin_ir_walk(&program->functions.items[i]->body, survey_node, job);
    if (program->prologue)
        survey_prologue(job, program->prologue);

    job->arguments->size = manifest->argument_bytes;
    for (size_t i = 0; i < program->roots.count; i++) {
        program->roots.items[i]->index = (uint32_t)i;
        account_root(job, program->roots.items[i]);
    }
    for (uint32_t i = 0; i < manifest->parameter_count; i++) {
        quoin_abi_parameter *parameter = &manifest->parameters[i];
        if (parameter->role && parameter->kind != QUOIN_ABI_LOCAL)
            parameter->binding = manifest->binding_count++;
    }
    manifest->largest_local = describe_largest(job, QUOIN_ROOT_LOCAL);
    manifest->largest_private = describe_largest(job, QUOIN_ROOT_PRIVATE);
    if (job->module->fast_math)
        manifest->flags |= QUOIN_MANIFEST_FAST_MATH;
    manifest->sites = job->sites.items;
    manifest->site_count = (uint32_t)job->sites.count;
    manifest->formats = job->formats.items;
    manifest->format_count = (uint32_t)job->formats.count;
}
