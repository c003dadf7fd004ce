#include "op.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "library.h"

enum { MESSAGE_BYTES = 2048 };

void quoin_op_begin(quoin_op *op, quoin_ops *ops, quoin_stream *stream, const char *name,
                    uint32_t needs, quoin_buffer *output, quoin_buffer *second) {
    *op = (quoin_op){.ops = ops,
                     .stream = stream,
                     .name = name,
                     .outputs = {output, second},
                     .spares_outputs = ops && quoin_ops_desc_of(ops)->refusals_keep_outputs};
    if (!ops || !stream) {
        quoin_op_refuse(op, QUOIN_OUT_OF_MEMORY,
                        "a NULL %s stands for one that the host had no memory to make",
                        ops ? "stream" : "quoin_ops");
        return;
    }
    QUOIN_OP_CHECK_RESERVED(op, quoin_ops_desc_of(ops));
    op->device = quoin_device_describe(quoin_ops_device(ops));
    op->on_cpu = strcmp(op->device->backend, "cpu") == 0;
    op->on_cuda = strcmp(op->device->backend, "cuda") == 0;
    QUOIN_OP_REQUIRE(op, quoin_stream_device(stream) == quoin_ops_device(ops),
                     "the stream and the quoin_ops belong to different devices");
    if (needs & ~op->device->features)
        quoin_op_refuse(op, QUOIN_UNSUPPORTED, "it needs sub-groups, which %s lacks",
                        op->device->name);
}

quoin_code quoin_op_end(quoin_op *op) {
    for (size_t i = 0; i < op->copy_count && !op->is_refused; i++)
        quoin_op_convert(op, op->copies[i].to, op->copies[i].from);
    for (size_t i = 0; i < op->owned_count; i++)
        quoin_buffer_release(op->owned[i]);
    return op->code;
}

static void note(quoin_op *op, quoin_code code) {
    if (!op->code)
        op->code = code;
}

static void fail(quoin_op *op, quoin_code code, const char *message) {
    op->is_refused = true;
    note(op, quoin_stream_fail(
                 op->stream,
                 &(quoin_failure_desc){.code = code,
                                       .message = message,
                                       .outputs = op->outputs,
                                       .output_count = op->spares_outputs ? 0 : QUOIN_OP_OUTPUTS}));
}

void quoin_op_refuse(quoin_op *op, quoin_code code, const char *format, ...) {
    if (op->is_refused)
        return;
    char message[MESSAGE_BYTES];
    size_t used = (size_t)snprintf(message, sizeof message, "quoin_ops_%s: ", op->name);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message + used, sizeof message - used, format, arguments);
    va_end(arguments);
    fail(op, code, message);
}

/* ---- Operands and their checks ---- */

/* A tensor that could not be made has no type, and its failure is the cause to give. */
static void refuse_untyped(quoin_op *op, quoin_buffer *buffer, const char *name) {
    quoin_error *error = quoin_buffer_size(buffer) ? NULL : quoin_buffer_check(buffer);
    if (error) {
        char message[MESSAGE_BYTES];
        snprintf(message, sizeof message, "%s\n  while passing '%s' to quoin_ops_%s",
                 quoin_error_message(error), name, op->name);
        fail(op, quoin_error_code(error), message);
    }
    quoin_error_release(error);
    quoin_op_refuse(op, QUOIN_INVALID_ARGUMENT,
                    "'%s' has no type; make it with quoin_tensor_create, or with "
                    "quoin_buffer_tensor and a layout that has one",
                    name);
}

static void refuse_type(quoin_op *op, const quoin_operand *x, uint32_t types) {
    char list[128] = "", *end = list;
    for (quoin_type type = 0; types >> type; type++)
        if (types >> type & 1)
            end = stpcpy(stpcpy(end, end == list          ? ""
                                     : types >> type == 1 ? " or "
                                                          : ", "),
                         quoin_type_name(type));
    quoin_op_refuse(op, QUOIN_INVALID_ARGUMENT, "'%s' holds %s, but must hold %s", x->name,
                    quoin_type_name(x->type), list);
}

static quoin_operand take(quoin_op *op, quoin_buffer *tensor, const char *name, uint32_t types) {
    quoin_layout layout = quoin_buffer_layout(tensor);
    quoin_operand x = {.buffer = tensor, .name = name, .type = layout.type, .rank = layout.rank};
    memcpy(x.shape, layout.shape, sizeof x.shape);
    memcpy(x.strides, layout.strides, sizeof x.strides);
    if (op->is_refused)
        return x;
    if (!x.type)
        refuse_untyped(op, tensor, name);
    else if (!(types >> x.type & 1))
        refuse_type(op, &x, types);
    else if (x.type == QUOIN_TYPE_DOUBLE && !(op->device->features & QUOIN_FEATURE_DOUBLE))
        quoin_op_refuse(op, QUOIN_UNSUPPORTED, "'%s' holds double, which %s lacks", name,
                        op->device->name);
    return x;
}

quoin_operand quoin_op_output(quoin_op *op, quoin_buffer *tensor, const char *name,
                              uint32_t types) {
    quoin_operand y = take(op, tensor, name, types);
    QUOIN_OP_REQUIRE(op, !quoin_operand_may_overlap(&y),
                     "the strides of the output '%s' may make its elements overlap", name);
    QUOIN_OP_REQUIRE(op, quoin_operand_is_aligned(&y),
                     "the output '%s' must be aligned to %zu bytes", name, quoin_type_size(y.type));
    return y;
}

quoin_operand quoin_op_input_as_it_lies(quoin_op *op, quoin_buffer *tensor, const char *name,
                                        uint32_t types) {
    op->inputs[op->input_count++] = tensor;
    return take(op, tensor, name, types);
}

quoin_operand quoin_op_input(quoin_op *op, quoin_buffer *tensor, const char *name, uint32_t types) {
    return quoin_op_aligned(op, quoin_op_input_as_it_lies(op, tensor, name, types));
}

void quoin_op_check_reserved(quoin_op *op, const uint64_t *words, size_t count) {
    for (size_t i = 0; i < count; i++)
        QUOIN_OP_REQUIRE(op, !words[i], "the reserved tail of a descriptor is not zero");
}

void quoin_op_check_rank(quoin_op *op, const quoin_operand *x, size_t least, size_t most) {
    size_t bound = x->rank < least ? least : most;
    QUOIN_OP_REQUIRE(op, x->rank >= least && x->rank <= most,
                     "'%s' has the shape %s, but must have %s%zu %s", x->name, QUOIN_SHAPE_OF(x),
                     least == most     ? ""
                     : x->rank < least ? "at least "
                                       : "at most ",
                     bound, bound == 1 ? "axis" : "axes");
}

void quoin_op_check_shape(quoin_op *op, const quoin_operand *x, const quoin_operand *expected) {
    QUOIN_OP_REQUIRE(op,
                     x->rank == expected->rank &&
                         !memcmp(x->shape, expected->shape, x->rank * sizeof *x->shape),
                     "'%s' has the shape %s, but must have %s", x->name, QUOIN_SHAPE_OF(x),
                     QUOIN_SHAPE_OF(expected));
}

void quoin_op_check_limit(quoin_op *op, const quoin_operand *x, size_t count, const char *things,
                          size_t limit) {
    if (count > limit)
        quoin_op_refuse(op, QUOIN_RESOURCE_LIMIT, "'%s' has %zu %s; the limit is %zu", x->name,
                        count, things, limit);
}

size_t quoin_op_axis(quoin_op *op, const quoin_operand *x, int32_t axis) {
    size_t from_start = (size_t)axis + (axis < 0 ? x->rank : 0);
    QUOIN_OP_REQUIRE(op, from_start < x->rank, "'%s' has the shape %s, and so no axis %d", x->name,
                     QUOIN_SHAPE_OF(x), (int)axis);
    return op->is_refused ? 0 : from_start;
}

/* ---- Temporaries ---- */

/* A launch could not fail an output whose view is NULL, so that refuses the whole operation. */
static quoin_buffer *own(quoin_op *op, quoin_buffer *buffer) {
    if (buffer && op->owned_count < QUOIN_OP_BUFFERS)
        return op->owned[op->owned_count++] = buffer;
    quoin_buffer_release(buffer);
    quoin_op_refuse(op, QUOIN_OUT_OF_MEMORY, "the host has no memory for a temporary");
    return NULL;
}

static quoin_buffer *make(quoin_op *op, size_t count, size_t element_size, bool zeroed) {
    quoin_buffer_desc desc = {.zeroed = zeroed, .label = "an operation's temporary"};
    if (__builtin_mul_overflow(count, element_size, &desc.size))
        desc.size = SIZE_MAX;
    return op->is_refused ? NULL : own(op, quoin_buffer_create(op->stream, &desc));
}

quoin_buffer *quoin_op_scratch(quoin_op *op, size_t count, size_t element_size) {
    return make(op, count, element_size, false);
}

quoin_buffer *quoin_op_zeros(quoin_op *op, size_t count, size_t element_size) {
    return make(op, count, element_size, true);
}

/* The elements from x's first to its last, gaps included. */
static size_t span_of(const quoin_operand *x) {
    size_t span = 1;
    for (size_t axis = 0; axis < x->rank; axis++)
        span += (x->shape[axis] - 1) * x->strides[axis];
    return quoin_operand_count(x) ? span : 0;
}

quoin_operand quoin_op_temporary(quoin_op *op, quoin_operand x, size_t row_multiple) {
    quoin_operand_pack(&x, row_multiple);
    x.buffer = quoin_op_scratch(op, span_of(&x), quoin_type_size(x.type));
    return x;
}

quoin_buffer *quoin_op_tensor(quoin_op *op, const quoin_operand *x) {
    quoin_layout layout = {.type = x->type, .rank = x->rank};
    size_t strides = 0;
    for (size_t axis = 0; axis < x->rank; axis++) {
        layout.shape[axis] = x->shape[axis];
        bool is_lone_element = axis == x->rank - 1 && x->shape[axis] == 1;
        strides |= layout.strides[axis] = is_lone_element ? 1 : x->strides[axis];
    }
    /* Strides that are all 0 would mean row-major, but here they repeat one element. */
    for (size_t axis = 0; axis < x->rank && !strides; axis++)
        layout.shape[axis] = quoin_least(x->shape[axis], 1);
    return op->is_refused ? NULL : own(op, quoin_buffer_tensor(x->buffer, &layout));
}

quoin_operand quoin_op_bits(quoin_op *op, quoin_operand x) {
    size_t size = quoin_type_size(x.type);
    x.type = size == 1   ? QUOIN_TYPE_UCHAR
             : size == 2 ? QUOIN_TYPE_USHORT
             : size == 4 ? QUOIN_TYPE_UINT
                         : QUOIN_TYPE_ULONG;
    quoin_type held = quoin_buffer_layout(x.buffer).type;
    if (held && held != x.type)
        x.buffer = quoin_op_tensor(op, &x);
    return x;
}

quoin_operand quoin_op_aligned(quoin_op *op, quoin_operand x) {
    if (op->is_refused || quoin_operand_is_aligned(&x))
        return x;
    size_t size = span_of(&x) * quoin_type_size(x.type);
    quoin_buffer *bytes = own(op, quoin_buffer_view(x.buffer, 0, size));
    x.buffer = quoin_op_scratch(op, size, 1);
    if (!op->is_refused)
        note(op, quoin_copy(op->stream, x.buffer, 0, bytes, 0, size));
    return x;
}

quoin_operand quoin_op_source(quoin_op *op, quoin_operand x, bool suits) {
    if (suits)
        return x;
    quoin_operand copy = quoin_op_temporary(op, x, 1);
    quoin_op_convert(op, copy, x);
    return copy;
}

static bool is_exactly(const quoin_operand *y, const quoin_operand *x) {
    for (size_t axis = 0; axis < y->rank; axis++)
        if (y->shape[axis] > 1 && y->strides[axis] != x->strides[axis])
            return false;
    return quoin_type_size(y->type) == quoin_type_size(x->type) &&
           quoin_buffer_overlap(y->buffer, x->buffer) == QUOIN_OVERLAP_EXACT;
}

quoin_operand quoin_op_target(quoin_op *op, quoin_operand y, bool suits,
                              const quoin_operand *in_place) {
    size_t overlaps = 0;
    for (size_t i = 0; i < op->input_count; i++)
        overlaps += quoin_buffer_overlap(y.buffer, op->inputs[i]) != QUOIN_OVERLAP_NONE;
    if (suits && overlaps == (in_place && is_exactly(&y, in_place)))
        return y;
    op->copies[op->copy_count].to = y;
    return op->copies[op->copy_count++].from = quoin_op_temporary(op, y, 1);
}

/* ---- Launching ---- */

static bool may_write_outputs(const quoin_op *op, const quoin_launch_desc *desc) {
    for (const quoin_arg *arg = desc->args; arg < desc->args + desc->arg_count; arg++)
        for (size_t i = 0; i < QUOIN_OP_OUTPUTS && arg->role != QUOIN_ROLE_IN; i++)
            if (quoin_buffer_overlap(arg->buffer, op->outputs[i]))
                return true;
    return false;
}

void quoin_op_launch(quoin_op *op, const quoin_op_kernel *kernel, const quoin_launch_desc *desc) {
    if (op->is_refused)
        return;
    quoin_error *refusal = NULL;
    note(op,
         quoin_ops_launch(op->ops, op->stream, kernel, desc, op->spares_outputs ? &refusal : NULL));
    if (refusal)
        fail(op, quoin_error_code(refusal), quoin_error_message(refusal));
    quoin_error_release(refusal);
    op->spares_outputs = op->spares_outputs && !may_write_outputs(op, desc);
}
