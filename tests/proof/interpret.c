#include "interpret.h"

#include <stdlib.h>
#include <string.h>

#include "compiler/front/front.h"
#include "compiler/ir/excerpt.h"
#include "compiler/proof/proof.h"
#include "testing.h"

typedef quoin_ir_node node;

/* ---- Compiling ---- */

static void run_compiler(quoin_context *context, void *argument) {
    compiled *code = argument;
    quoin_job *job = &code->job;
    quoin_unit_desc desc = {
        .source = code->kernel->source.data, .checks = job->checks, .target = job->program.target};
    quoin_ir_module *module = QUOIN_NEW(&context->arena, quoin_ir_module);
    quoin_front_link(context, &desc, 1, module, &(quoin_text){.arena = &context->arena});
    job->module = quoin_ir_excerpt(context, module, 0, NULL);
    job->kernel = job->module->kernels.items;
    code->manifest.arena.escape = context->arena.escape;
    quoin_passes_run_common(job);
}

compiled *compile_kernel(const random_kernel *kernel, quoin_target_kind target, uint32_t flags,
                         uint32_t proved) {
    compiled *code = calloc(1, sizeof *code);
    assert_non_null(code);
    const quoin_target_info *info = quoin_target_info_of(target);
    flags |= kernel->has_origin ? QUOIN_VARIANT_ORIGIN : 0;
    code->kernel = kernel;
    code->manifest.variant =
        (quoin_variant){{kernel->group_size[0], kernel->group_size[1], 1}, flags, .proved = proved};
    code->job =
        (quoin_job){.context = &code->context,
                    .arena = &code->context.arena,
                    .target_info = info,
                    .checks = kernel->contains ? QUOIN_CHECKS_CONTAIN : QUOIN_CHECKS_REPORT,
                    .program = {.target = info->default_target, .manifest = &code->manifest},
                    .manifest = &code->manifest,
                    .verifier = {.context = &code->context}};
    quoin_error *error = quoin_context_run(&code->context, run_compiler, code);
    if (error)
        fail_msg("%s\n%s", quoin_error_message(error), kernel->source.data);
    return code;
}

void compiled_free(compiled *code) {
    quoin_arena_release(&code->context.arena);
    quoin_arena_release(&code->manifest.arena);
    free(code);
}

/* ---- The launch ---- */

enum { BLOCK_BYTES = 512, PRIVATE_BYTES = 64, MAX_LANES = 4, MAX_STEPS = 40000 };

typedef struct machine {
    const compiled *code;
    const random_launch *launch;
    run_result *result;
    item_result *item;
    uint32_t ids[3];
    uint64_t (*values)[MAX_LANES]; /* by id */
    uint8_t block[BLOCK_BYTES], own[PRIVATE_BYTES];
    size_t steps;
} machine;

static quoin_abi_span span_of(const random_launch *launch, uint32_t parameter) {
    if (parameter < FIRST_ARRAY)
        return (quoin_abi_span){4096, sizeof(uint32_t) * (parameter ? DATA_WORDS : MAX_ITEMS)};
    uint32_t size = launch->sizes[parameter - FIRST_ARRAY];
    return (quoin_abi_span){size ? 4096 + launch->shifts[parameter - FIRST_ARRAY] : 0, size};
}

static void pack(const compiled *code, const random_launch *launch, uint8_t block[BLOCK_BYTES]) {
    const quoin_manifest *manifest = &code->manifest;
    quoin_abi_header header = {.items = {1, 1, 1}, .groups = {1, 1, 1}, .dimensions = 2};
    for (size_t axis = 0; axis < 2; axis++) {
        header.items[axis] = launch->items[axis];
        header.origin[axis] = launch->origin[axis];
        header.groups[axis] = (launch->items[axis] - 1) / manifest->variant.group_size[axis] + 1;
    }
    assert_true(manifest->argument_bytes <= BLOCK_BYTES);
    memcpy(block, &header, sizeof header);
    for (uint32_t i = 0; i < manifest->parameter_count; i++) {
        const quoin_abi_parameter *parameter = &manifest->parameters[i];
        quoin_abi_span span = i < FIRST_SCALAR ? span_of(launch, i) : (quoin_abi_span){0};
        if (i < FIRST_SCALAR)
            memcpy(block + parameter->offset, &span, sizeof span);
        else
            memcpy(block + parameter->offset, &launch->scalars[i - FIRST_SCALAR], parameter->size);
    }
}

void read_inputs(const compiled *code, const random_launch *launch, int64_t *inputs) {
    const quoin_proof *proof = quoin_proof_of(&code->manifest);
    uint8_t block[BLOCK_BYTES] = {0};
    pack(code, launch, block);
    for (uint32_t i = 0; i < proof->input_count; i++) {
        quoin_proof_input input = quoin_proof_inputs(proof)[i];
        if (input.kind == QUOIN_INPUT_SIZE || input.kind == QUOIN_INPUT_ALIGNMENT) {
            quoin_abi_span span = span_of(launch, input.parameter);
            inputs[i] =
                (int64_t)(input.kind == QUOIN_INPUT_SIZE ? span.size
                                                         : span.address & (0 - span.address));
            continue;
        }
        uint32_t start = input.kind == QUOIN_INPUT_HEADER
                             ? 0
                             : code->manifest.parameters[input.parameter].offset;
        inputs[i] = 0;
        memcpy(&inputs[i], block + start + input.offset, input.size);
        inputs[i] = input.size == sizeof(int32_t) ? (int32_t)inputs[i] : inputs[i];
    }
}

/* ---- Memory ---- */

static uint64_t value_of(const machine *m, const node *n) {
    return quoin_ir_is_const(n) ? n->immediate : m->values[n->id][0];
}

static uint8_t byte_at(const machine *m, const quoin_ir_root *root, uint64_t offset) {
    if (root->kind == QUOIN_ROOT_ARGUMENTS)
        return m->block[offset];
    if (root->parameter < 0)
        return root->bytes ? root->bytes[offset] : m->own[offset];
    uint32_t word = root->parameter < FIRST_ARRAY
                        ? (uint32_t)m->launch->data[offset / 4 % DATA_WORDS]
                        : array_word(offset / 4);
    return (uint8_t)(word >> offset % 4 * 8);
}

static bool may_access(machine *m, const node *n, uint64_t offset) {
    const quoin_ir_root *root = n->root;
    quoin_abi_span span = root->parameter < 0 ? (quoin_abi_span){0, root->size}
                                              : span_of(m->launch, (uint32_t)root->parameter);
    uint64_t bytes = (uint64_t)n->access.lanes * n->access.element_size;
    if (root->parameter >= FIRST_ARRAY && offset <= MAX_ARRAY_BYTES - bytes) {
        uint64_t *reach = &m->result->reach[root->parameter - FIRST_ARRAY];
        *reach = QUOIN_MAX(*reach, offset + bytes);
    }
    uint32_t failed =
        (offset > span.size || bytes > span.size - offset ? QUOIN_IR_CHECK_BOUNDS : 0) |
        ((span.address + offset) % n->access.alignment ? QUOIN_IR_CHECK_ALIGNMENT : 0);
    if (failed && !(failed & n->access.checks))
        m->result->violation = "an access without a check is out of bounds or misaligned";
    if (failed && !m->item->line) {
        int64_t size = root->element_size, at = (int64_t)offset;
        bool overflows = at > QUOIN_ABI_OFFSET_LIMIT || at < -QUOIN_ABI_OFFSET_LIMIT;
        m->item->line = n->location.line;
        m->item->array = root->name;
        m->item->index = overflows ? INT64_MAX : at / size - (at % size < 0);
        m->result->fault_count++;
    }
    return !failed;
}

static void access(machine *m, const node *n) {
    uint64_t offset = value_of(m, n->operands[0]), *lanes = m->values[n->id];
    uint32_t size = n->access.element_size;
    memset(lanes, 0, sizeof *m->values);
    if (!may_access(m, n, offset))
        return;
    for (uint32_t lane = 0; lane < n->access.lanes; lane++, offset += size) {
        uint64_t given = n->op == QUOIN_OP_LOAD ? 0 : value_of(m, n->operands[1 + lane]);
        for (uint32_t byte = 0; n->op == QUOIN_OP_LOAD && byte < size; byte++)
            lanes[lane] |= (uint64_t)byte_at(m, n->root, offset + byte) << 8 * byte;
        if (n->op != QUOIN_OP_LOAD && n->root->parameter < 0)
            memcpy(m->own + offset, &given, size);
        else if (n->op != QUOIN_OP_LOAD)
            m->item->effects = (m->item->effects * 31 + offset) * 31 + given;
    }
}

/* ---- Values ---- */

static bool wraps(const node *n, int64_t a, int64_t b) {
    int64_t exact = n->op == QUOIN_OP_ADD ? a + b : n->op == QUOIN_OP_SUB ? a - b : a * b;
    return n->op == QUOIN_OP_ZEXT ? a < 0 : exact != (int32_t)exact;
}

static uint64_t compute(machine *m, const node *n) {
    const uint32_t *size = m->code->manifest.variant.group_size;
    uint64_t axis = n->immediate, operands[3] = {0}, bits = 0;
    for (uint32_t i = 0; i < n->operand_count; i++)
        operands[i] = value_of(m, n->operands[i]);
    if (n->never_wraps && wraps(n, (int32_t)operands[0], (int32_t)operands[1]))
        m->result->violation = "arithmetic that never wraps has wrapped";
    switch (n->op) {
    case QUOIN_OP_ALLOCATE: return 0;
    case QUOIN_OP_GET: return value_of(m, n->target);
    case QUOIN_OP_EXTRACT: return m->values[n->operands[0]->id][n->immediate];
    case QUOIN_OP_GLOBAL_ID: return m->ids[axis];
    case QUOIN_OP_LOCAL_ID: return m->ids[axis] % size[axis];
    case QUOIN_OP_GROUP_ID: return m->ids[axis] / size[axis];
    case QUOIN_OP_GROUP_COUNT: return (m->launch->items[axis] - 1) / size[axis] + 1;
    case QUOIN_OP_SELECT: return operands[0] ? operands[1] : operands[2];
    case QUOIN_OP_SEXT: return (uint64_t)(int32_t)operands[0];
    case QUOIN_OP_VAR:
    case QUOIN_OP_ZEXT:
    case QUOIN_OP_TRUNC: return operands[0];
    default:
        if (!n->operand_count ||
            !quoin_ir_fold_integer(n->op, n->operands[0]->type, operands[0], operands[1], &bits))
            fail_msg("cannot interpret '%s'", quoin_ir_ops[n->op].name);
        return bits;
    }
}

/* ---- Control flow ---- */

static bool must_stop(const machine *m) {
    return m->steps > MAX_STEPS || m->result->violation;
}

/* Gives the target of the EXIT that left the block, or NULL. */
static const node *run_block(machine *m, const quoin_ir_block *block) {
    const node *left = NULL;
    for (const node *n = block->first; n && !left && !must_stop(m); n = n->next, m->steps++) {
        if (n->op == QUOIN_OP_IF) {
            left = run_block(m, value_of(m, n->operands[0]) ? &n->body : &n->otherwise);
        } else if (n->op == QUOIN_OP_LOOP || n->op == QUOIN_OP_BLOCK) {
            do
                left = run_block(m, &n->body);
            while (!left && n->op == QUOIN_OP_LOOP && ++m->steps && !must_stop(m));
            left = left == n ? NULL : left;
        } else if (n->op == QUOIN_OP_EXIT) {
            left = n->target;
        } else if (n->op == QUOIN_OP_SET) {
            m->values[n->target->id][0] = value_of(m, n->operands[0]);
        } else if (quoin_ir_is_access(n)) {
            access(m, n);
        } else {
            m->values[n->id][0] = compute(m, n) & quoin_ir_type_mask(n->type);
        }
    }
    return left;
}

run_result interpret(const compiled *code, const random_launch *launch) {
    const quoin_ir_function *entry = code->job.program.entry;
    run_result result = {0};
    machine m = {.code = code, .launch = launch, .result = &result};
    m.values = calloc(entry->node_count + 1, sizeof *m.values);
    assert_non_null(m.values);
    pack(code, launch, m.block);
    assert_true(launch->items[0] * launch->items[1] <= MAX_ITEMS);
    for (uint32_t i = 0; i < launch->items[0] * launch->items[1]; i++) {
        m.ids[0] = i % launch->items[0];
        m.ids[1] = i / launch->items[0];
        m.item = &result.items[i];
        run_block(&m, &entry->body);
    }
    result.is_too_long = m.steps > MAX_STEPS;
    free((void *)m.values);
    return result;
}

bool fit_arrays(const compiled *checked, random_launch *launch) {
    for (size_t i = 0; i < ARRAYS; i++)
        launch->sizes[i] = MAX_ARRAY_BYTES;
    run_result result = interpret(checked, launch);
    for (size_t i = 0; i < ARRAYS; i++)
        launch->sizes[i] = (uint32_t)result.reach[i];
    return !result.is_too_long;
}
