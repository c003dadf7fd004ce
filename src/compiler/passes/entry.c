/* entry.c: lays out the argument block, and builds the entry function.
 *
 * The entry has no parameters. It loads each value from the block, makes a root for each pointer,
 * and calls the kernel.
 */
#include "base/abi/image.h"
#include "compiler/ir/transform.h"
#include "compiler/passes/images.h"
#include "compiler/passes/passes.h"

typedef quoin_ir_node node;

typedef struct unpacker {
    quoin_job *job;
    quoin_ir_builder builder;
    QUOIN_LIST(node *) arguments;
} unpacker;

node *quoin_load_argument(quoin_job *job, quoin_ir_builder *b, quoin_ir_type type, node *offset) {
    return quoin_ir_access_element(b, job->arguments, offset, quoin_ir_type_bits(type) / 8, type,
                                   NULL);
}

static node *load(unpacker *u, uint32_t offset, uint32_t size, quoin_ir_type type) {
    return quoin_ir_access_element(&u->builder, u->job->arguments,
                                   quoin_ir_const(&u->builder, QUOIN_IR_I64, offset), size, type,
                                   NULL);
}

static void pass_pointer(unpacker *u, quoin_ir_root *root) {
    node *start = quoin_ir_const(&u->builder, QUOIN_IR_I64, 0);
    node *pointer = quoin_ir_emit(&u->builder, QUOIN_OP_POINTER, QUOIN_IR_PTR, 1, &start);
    pointer->root = root;
    QUOIN_PUSH(u->job->arena, u->arguments, pointer);
}

static void unpack_span(unpacker *u, const quoin_abi_parameter *parameter, uint32_t index) {
    bool local = parameter->kind == QUOIN_ABI_LOCAL;
    quoin_ir_root *root = quoin_ir_root_create(
        u->job->context, &u->job->own, local ? QUOIN_ROOT_LOCAL_ARGUMENT : QUOIN_ROOT_BUFFER,
        parameter->name);
    if (parameter->kind == QUOIN_ABI_CONSTANT)
        root->space = QUOIN_SPACE_CONSTANT;
    root->alignment = local ? QUOIN_ABI_LOCAL_ALIGNMENT : parameter->alignment;
    root->element_size = parameter->size;
    root->parameter = (int32_t)index;
    root->is_image = parameter->image;
    pass_pointer(u, root);
}

static void unpack_record(unpacker *u, const quoin_abi_parameter *parameter) {
    quoin_ir_builder *b = &u->builder;
    quoin_ir_root *copy =
        quoin_ir_root_create(u->job->context, &u->job->own, QUOIN_ROOT_PRIVATE, parameter->name);
    copy->size = parameter->size;
    copy->alignment = parameter->alignment;
    quoin_ir_emit(b, QUOIN_OP_ALLOCATE, QUOIN_IR_VOID, 0, NULL)->root = copy;
    uint32_t step = QUOIN_MIN(parameter->alignment, 4);
    for (uint32_t at = 0; at < parameter->size; at += step) {
        node *piece = load(u, parameter->offset + at, step, QUOIN_IR_I32);
        quoin_ir_access_element(b, copy, quoin_ir_const(b, QUOIN_IR_I64, at), step, QUOIN_IR_I32,
                                piece);
    }
    pass_pointer(u, copy);
}

static void unpack_lanes(unpacker *u, const quoin_abi_parameter *parameter) {
    quoin_ir_builder *b = &u->builder;
    const quoin_ir_type *types = u->job->kernel->function->parameter_types;
    uint32_t size = parameter->size / (parameter->lanes == 3 ? 4 : parameter->lanes);
    for (uint32_t lane = 0; lane < parameter->lanes; lane++) {
        node *value = load(u, parameter->offset + lane * size, size, types[u->arguments.count]);
        if (parameter->type == QUOIN_ABI_CHAR || parameter->type == QUOIN_ABI_SHORT)
            value = quoin_ir_with_const(b, QUOIN_OP_ASHR,
                                        quoin_ir_with_const(b, QUOIN_OP_SHL, value, 32 - 8 * size),
                                        32 - 8 * size);
        QUOIN_PUSH(u->job->arena, u->arguments, value);
    }
}

/* While a kernel is described, its samplers are unknown. */
static void unpack_sampler(unpacker *u, const quoin_abi_parameter *parameter, uint32_t index) {
    uint32_t format = quoin_parameter_format(u->job, index);
    if (format)
        QUOIN_PUSH(u->job->arena, u->arguments,
                   quoin_ir_const(&u->builder, QUOIN_IR_I32, format - QUOIN_ABI_SAMPLER_FORMAT));
    else
        unpack_lanes(u, parameter);
}

static void lay_out(quoin_job *job) {
    enum { MAX_ARGUMENT_BYTES = 64 << 10 };
    quoin_manifest *manifest = job->manifest;
    manifest->parameter_count = job->kernel->parameter_count;
    manifest->parameters =
        QUOIN_NEW_ARRAY(&manifest->arena, quoin_abi_parameter, manifest->parameter_count);
    uint64_t end = sizeof(quoin_abi_header), formats = 0;
    for (uint32_t i = 0; i < manifest->parameter_count; i++) {
        quoin_abi_parameter *parameter = &manifest->parameters[i];
        *parameter = job->kernel->parameters[i];
        parameter->name = quoin_arena_string(&manifest->arena, parameter->name);
        parameter->type_name = quoin_arena_string(&manifest->arena, parameter->type_name);
        bool by_value = parameter->kind == QUOIN_ABI_VALUE;
        uint32_t alignment = by_value ? parameter->alignment : _Alignof(quoin_abi_span);
        end = quoin_align_up(end, QUOIN_MIN(alignment, QUOIN_ABI_BLOCK_ALIGNMENT));
        parameter->offset = (uint32_t)end;
        end += quoin_abi_parameter_bytes(parameter);
        formats += quoin_abi_has_format(parameter);
        if (end > MAX_ARGUMENT_BYTES)
            quoin_raise(job->context, job->kernel->function->location,
                        "the arguments of kernel '%s' pass the limit of %d bytes", manifest->name,
                        MAX_ARGUMENT_BYTES);
    }
    if (formats > QUOIN_ABI_MAX_FORMATS)
        quoin_raise(job->context, job->kernel->function->location,
                    "kernel '%s' takes more images and samplers than the limit of %d",
                    manifest->name, QUOIN_ABI_MAX_FORMATS);
    manifest->flags |= formats ? QUOIN_MANIFEST_FORMATS : 0;
    manifest->argument_bytes = (uint32_t)quoin_align_up(end, QUOIN_ABI_BLOCK_ALIGNMENT);
}

void quoin_build_entry(quoin_job *job, quoin_ir_function *entry) {
    lay_out(job);
    job->arguments =
        quoin_ir_root_create(job->context, &job->own, QUOIN_ROOT_ARGUMENTS, "arguments");
    job->arguments->alignment = QUOIN_ABI_BLOCK_ALIGNMENT;

    entry->location = job->kernel->function->location;
    unpacker u = {.job = job, .builder = {job->context, entry, &entry->body, entry->location}};
    for (uint32_t i = 0; i < job->manifest->parameter_count; i++) {
        const quoin_abi_parameter *parameter = &job->manifest->parameters[i];
        if (parameter->kind != QUOIN_ABI_VALUE)
            unpack_span(&u, parameter, i);
        else if (parameter->qualifiers & QUOIN_ABI_SAMPLER)
            unpack_sampler(&u, parameter, i);
        else if (parameter->type == QUOIN_ABI_OTHER)
            unpack_record(&u, parameter);
        else
            unpack_lanes(&u, parameter);
    }
    quoin_ir_emit(&u.builder, QUOIN_OP_CALL, QUOIN_IR_VOID, u.arguments.count, u.arguments.items)
        ->callee = job->kernel->function;
}
