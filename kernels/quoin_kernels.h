/* quoin_kernels.h: common kernels on plain buffers, on any device with sub-groups.
 *
 *     quoin_kernels kernels = quoin_kernels_load(device, folder);
 *     quoin_kernels_softmax(&kernels, stream, y, x, rows, columns);
 *     quoin_error *error = quoin_read(stream, y, 0, host_y, bytes);
 *     quoin_kernels_release(&kernels);
 *
 * All but add and gelu call <quoin/ops.h>, which new code should use directly.
 *
 * Data is float and row-major, from the start of each buffer. A tensor's elements count in
 * row-major order, whatever its strides; sizes that take more than its elements count its gaps too.
 * A tensor of another type is refused. As with
 * quoin_launch, the output carries any failure, so the returned code may be ignored. A call heals
 * what it overwrites. The output may be one of the inputs.
 *
 * Threading: a loaded set never changes, and any thread may use it.
 */
#ifndef QUOIN_KERNELS_H
#define QUOIN_KERNELS_H

#include <float.h>
#include <quoin/quoin.h>
#include <stdio.h>

typedef enum quoin_kernels_id_ {
    QUOIN_KERNELS_ADD_,
    QUOIN_KERNELS_GELU_,
    QUOIN_KERNELS_SUM_,
    QUOIN_KERNELS_SCAN_BEGIN_,
    QUOIN_KERNELS_SCAN_,
    QUOIN_KERNELS_SOFTMAX_,
    QUOIN_KERNELS_LAYER_NORM_,
    QUOIN_KERNELS_TRANSPOSE_,
    QUOIN_KERNELS_MATMUL_,
    QUOIN_KERNELS_HALF_MATMUL_,
    QUOIN_KERNELS_BFLOAT_MATMUL_,
    QUOIN_KERNELS_COUNT_
} quoin_kernels_id_;

typedef struct quoin_kernels {
    /* The folder's kernels, without and with -D WIDE. A program may launch them by itself. */
    quoin_kernel *general[QUOIN_KERNELS_COUNT_], *wide[QUOIN_KERNELS_COUNT_];
    size_t wave_groups; /* about as many as the device runs at once, for launches of scan.cl */
    quoin_ops *ops;
} quoin_kernels;

/* The folder is PREFIX/share/quoin/kernels. A kernel that is not there, or that the device cannot
 * run, fails only the outputs of its own launches. */
static inline quoin_kernels quoin_kernels_load(quoin_device *device, const char *folder) {
    static const struct {
        const char *file, *name, *options;
    } sources[QUOIN_KERNELS_COUNT_] = {
        {"add", "add", ""},
        {"gelu", "gelu", ""},
        {"sum", "sum", ""},
        {"scan", "scan_begin", ""},
        {"scan", "scan", ""},
        {"softmax", "softmax", ""},
        {"layer_norm", "layer_norm", ""},
        {"transpose", "transpose", ""},
        {"matmul", "matmul", ""},
        {"tile_matmul", "tile_matmul", "-D INPUT=half"},
        {"tile_matmul", "tile_matmul", "-D INPUT=bfloat"},
    };
    const quoin_device_info *info = quoin_device_describe(device);
    bool is_roomy = info && info->max_local_bytes >= 74 << 10;
    quoin_kernels kernels = {.wave_groups = info ? 5 * (size_t)info->compute_units : 0,
                             .ops = quoin_ops_create(device, NULL)};
    kernels.wave_groups += kernels.wave_groups == 0;
    for (int i = 0; i < 2 * QUOIN_KERNELS_COUNT_; i++) {
        int id = i / 2;
        char path[4352], options[64]; /* a path that is cut short is too long to open */
        snprintf(path, sizeof path, "%s/%s.cl", folder, sources[id].file);
        snprintf(options, sizeof options, "%s%s%s", sources[id].options, i % 2 ? " -D WIDE" : "",
                 is_roomy ? " -D ROOMY" : "");
        quoin_program *program =
            quoin_program_create(device, &(quoin_program_desc){.path = path, .options = options});
        (i % 2 ? kernels.wide : kernels.general)[id] =
            quoin_kernel_create(program, sources[id].name);
        quoin_program_release(program);
    }
    return kernels;
}

static inline void quoin_kernels_release(quoin_kernels *kernels) {
    for (int id = 0; id < QUOIN_KERNELS_COUNT_; id++)
        QUOIN_RELEASE(kernels->general[id], kernels->wide[id]);
    quoin_ops_release(kernels->ops);
    *kernels = (quoin_kernels){0};
}

/* ---- Buffers as typed matrices. Names that end in an underscore are not part of the API. ---- */

typedef struct quoin_kernels_call_ {
    quoin_ops *ops;
    quoin_stream *stream;
    quoin_buffer *output;
    quoin_code refusal;
    quoin_buffer *scattered, *packed; /* a strided output, and its stand-in */
    quoin_buffer *made[16];
    size_t made_count;
} quoin_kernels_call_;

static inline void quoin_kernels_refuse_(quoin_kernels_call_ *call, quoin_code code,
                                         const char *name, const char *problem) {
    char message[128];
    snprintf(message, sizeof message, "quoin_kernels: '%s' %s", name, problem);
    quoin_failure_desc failure = {
        .code = code, .message = message, .outputs = &call->output, .output_count = 1};
    if (!call->refusal)
        call->refusal = quoin_stream_fail(call->stream, &failure);
}

static inline quoin_buffer *quoin_kernels_keep_(quoin_kernels_call_ *call, quoin_buffer *made) {
    if (!made)
        quoin_kernels_refuse_(call, QUOIN_OUT_OF_MEMORY, "NULL",
                              "stands for a lack of host memory");
    return call->made[call->made_count++] = made;
}

static inline bool quoin_kernels_is_packed_(const quoin_layout *layout) {
    size_t stride = 1;
    bool packed = true;
    for (size_t axis = layout->rank; axis-- > 0; stride *= layout->shape[axis])
        packed &= layout->shape[axis] == 1 || layout->strides[axis] == stride;
    return packed || !stride;
}

static inline size_t quoin_kernels_span_bytes_(const quoin_layout *layout) {
    size_t span = 1;
    for (size_t axis = 0; axis < layout->rank; axis++)
        span += (layout->shape[axis] - 1) * layout->strides[axis];
    return span * layout->element_size;
}

/* The buffer's first elements as a packed tensor. A strided one gets a stand-in. */
static inline quoin_buffer *quoin_kernels_take_(quoin_kernels_call_ *call, quoin_buffer *buffer,
                                                const char *name, quoin_role role,
                                                quoin_layout wanted) {
    quoin_layout given = quoin_buffer_layout(buffer);
    size_t size = quoin_type_size(wanted.type), room = quoin_buffer_size(buffer) / size;
    size_t rows = wanted.rank == 2 ? wanted.shape[0] : 1, columns = wanted.shape[wanted.rank - 1];
    bool takes_more = quoin_buffer_size(buffer) && columns && rows > room / columns;
    bool follows_strides = !takes_more && !quoin_kernels_is_packed_(&given);
    if (given.type ? given.type != wanted.type : follows_strides && given.element_size != size)
        quoin_kernels_refuse_(call, QUOIN_INVALID_ARGUMENT, name, "is a tensor of another type");
    else if (takes_more && rows > quoin_kernels_span_bytes_(&given) / size / columns)
        quoin_kernels_refuse_(call, QUOIN_OUT_OF_BOUNDS, name, "is too small for these sizes");
    if (follows_strides && !call->refusal) {
        quoin_tensor_desc desc = {.type = given.type = wanted.type, .rank = given.rank};
        for (size_t axis = 0; axis < given.rank; axis++)
            desc.shape[axis] = given.shape[axis];
        quoin_buffer *typed = quoin_kernels_keep_(call, quoin_buffer_tensor(buffer, &given));
        buffer = quoin_kernels_keep_(call, quoin_tensor_create(call->stream, &desc));
        if (role == QUOIN_ROLE_OUT)
            call->scattered = typed, call->packed = buffer;
        if (role != QUOIN_ROLE_OUT || rows * columns < room)
            quoin_ops_convert(call->ops, call->stream, buffer, typed);
    }
    return quoin_kernels_keep_(call, quoin_buffer_tensor(buffer, &wanted));
}

static inline quoin_code quoin_kernels_end_(quoin_kernels_call_ *call, quoin_code code) {
    if (call->scattered && !call->refusal)
        code = quoin_ops_convert(call->ops, call->stream, call->scattered, call->packed);
    for (size_t i = 0; i < call->made_count; i++)
        quoin_buffer_release(call->made[i]);
    return code;
}

#define QUOIN_KERNELS_BEGIN_(y) \
    quoin_kernels_call_ call = {.ops = kernels->ops, .stream = stream, .output = y}
#define QUOIN_KERNELS_TAKE_(buffer, role, element, ...)            \
    quoin_kernels_take_(&call, buffer, #buffer, QUOIN_ROLE_##role, \
                        (quoin_layout){QUOIN_SHAPE(__VA_ARGS__), .type = element})
#define QUOIN_KERNELS_FLOATS_(buffer, role, ...) \
    QUOIN_KERNELS_TAKE_(buffer, role, QUOIN_TYPE_FLOAT, __VA_ARGS__)
#define QUOIN_KERNELS_END_(work) quoin_kernels_end_(&call, call.refusal ? call.refusal : (work))

/* y = a + b, or gelu(a) without b. */
static inline quoin_code quoin_kernels_map_(const quoin_kernels *kernels, quoin_stream *stream,
                                            quoin_buffer *y, quoin_buffer *a, quoin_buffer *b,
                                            size_t n) {
    quoin_kernels_id_ id = b ? QUOIN_KERNELS_ADD_ : QUOIN_KERNELS_GELU_;
    size_t each = b ? 1024 : 2048;
    size_t addresses = quoin_buffer_alignment(y) | quoin_buffer_alignment(a) |
                       quoin_buffer_alignment(b) | n * sizeof(float);
    quoin_kernel *kernel = (addresses % 16 || n > INT32_MAX ? kernels->general : kernels->wide)[id];
    quoin_arg args[] = {quoin_out(y), quoin_in(a), b ? quoin_in(b) : QUOIN_ARG(n), QUOIN_ARG(n)};
    return quoin_launch(stream, kernel,
                        &(quoin_launch_desc){QUOIN_GROUPS(n / each + (n % each != 0)), .args = args,
                                             .arg_count = b ? 4 : 3});
}

/* ---- The kernels ---- */

/* y = a + b, for n elements. */
static inline quoin_code quoin_kernels_add(const quoin_kernels *kernels, quoin_stream *stream,
                                           quoin_buffer *y, quoin_buffer *a, quoin_buffer *b,
                                           size_t n) {
    QUOIN_KERNELS_BEGIN_(y);
    y = QUOIN_KERNELS_FLOATS_(y, OUT, n);
    a = QUOIN_KERNELS_FLOATS_(a, IN, n);
    b = QUOIN_KERNELS_FLOATS_(b, IN, n);
    return QUOIN_KERNELS_END_(quoin_kernels_map_(kernels, stream, y, a, b, n));
}

/* The exact GELU of n elements. */
static inline quoin_code quoin_kernels_gelu(const quoin_kernels *kernels, quoin_stream *stream,
                                            quoin_buffer *y, quoin_buffer *x, size_t n) {
    QUOIN_KERNELS_BEGIN_(y);
    y = QUOIN_KERNELS_FLOATS_(y, OUT, n);
    x = QUOIN_KERNELS_FLOATS_(x, IN, n);
    return QUOIN_KERNELS_END_(quoin_kernels_map_(kernels, stream, y, x, NULL, n));
}

/* y[0] is the sum of n elements. */
static inline quoin_code quoin_kernels_sum(const quoin_kernels *kernels, quoin_stream *stream,
                                           quoin_buffer *y, quoin_buffer *x, size_t n) {
    QUOIN_KERNELS_BEGIN_(y);
    y = QUOIN_KERNELS_FLOATS_(y, OUT, 1);
    x = QUOIN_KERNELS_FLOATS_(x, IN, n);
    return QUOIN_KERNELS_END_(quoin_ops_reduce(call.ops, stream, y, x, QUOIN_REDUCE_SUM, 0));
}

/* y[i] is the sum of x[0] to x[i]. */
static inline quoin_code quoin_kernels_scan(const quoin_kernels *kernels, quoin_stream *stream,
                                            quoin_buffer *y, quoin_buffer *x, size_t n) {
    QUOIN_KERNELS_BEGIN_(y);
    y = QUOIN_KERNELS_FLOATS_(y, OUT, n);
    x = QUOIN_KERNELS_FLOATS_(x, IN, n);
    return QUOIN_KERNELS_END_(quoin_ops_scan(call.ops, stream, y, x, QUOIN_REDUCE_SUM, 0, false));
}

/* The softmax of each row. */
static inline quoin_code quoin_kernels_softmax(const quoin_kernels *kernels, quoin_stream *stream,
                                               quoin_buffer *y, quoin_buffer *x, size_t rows,
                                               size_t columns) {
    QUOIN_KERNELS_BEGIN_(y);
    y = QUOIN_KERNELS_FLOATS_(y, OUT, rows, columns);
    x = QUOIN_KERNELS_FLOATS_(x, IN, rows, columns);
    return QUOIN_KERNELS_END_(quoin_ops_softmax(call.ops, stream, y, x));
}

/* (x - mean) / sqrt(variance + epsilon) * weight + bias, for each row. */
static inline quoin_code quoin_kernels_layer_norm(const quoin_kernels *kernels,
                                                  quoin_stream *stream, quoin_buffer *y,
                                                  quoin_buffer *x, quoin_buffer *weight,
                                                  quoin_buffer *bias, size_t rows, size_t columns,
                                                  float epsilon) {
    QUOIN_KERNELS_BEGIN_(y);
    y = QUOIN_KERNELS_FLOATS_(y, OUT, rows, columns);
    x = QUOIN_KERNELS_FLOATS_(x, IN, rows, columns);
    quoin_layer_norm_desc desc = {.epsilon = epsilon == 0 ? DBL_MIN : epsilon};
    desc.weight = QUOIN_KERNELS_FLOATS_(weight, IN, columns);
    desc.bias = QUOIN_KERNELS_FLOATS_(bias, IN, columns);
    return QUOIN_KERNELS_END_(quoin_ops_layer_norm(call.ops, stream, y, x, &desc));
}

/* The rows and columns are those of x. */
static inline quoin_code quoin_kernels_transpose(const quoin_kernels *kernels, quoin_stream *stream,
                                                 quoin_buffer *y, quoin_buffer *x, size_t rows,
                                                 size_t columns) {
    QUOIN_KERNELS_BEGIN_(y);
    y = QUOIN_KERNELS_FLOATS_(y, OUT, columns, rows);
    x = QUOIN_KERNELS_FLOATS_(x, IN, rows, columns);
    quoin_layout turned = {QUOIN_SHAPE(columns, rows), .strides = {1, columns},
                           .type = QUOIN_TYPE_FLOAT};
    x = quoin_kernels_keep_(&call, quoin_buffer_tensor(x, &turned));
    return QUOIN_KERNELS_END_(quoin_ops_convert(call.ops, stream, y, x));
}

/* c (m x n) = a (m x k) times b (k x n), each side at most 2^30. The inputs have a real type. c is
 * float, or double if they are. */
static inline quoin_code quoin_kernels_matmul(const quoin_kernels *kernels, quoin_stream *stream,
                                              quoin_type inputs, quoin_buffer *c, quoin_buffer *a,
                                              quoin_buffer *b, size_t m, size_t n, size_t k) {
    QUOIN_KERNELS_BEGIN_(c);
    inputs = quoin_type_size(inputs) ? inputs : QUOIN_TYPE_FLOAT;
    c = QUOIN_KERNELS_TAKE_(c, OUT, inputs == QUOIN_TYPE_DOUBLE ? inputs : QUOIN_TYPE_FLOAT, m, n);
    a = QUOIN_KERNELS_TAKE_(a, IN, inputs, m, k);
    b = QUOIN_KERNELS_TAKE_(b, IN, inputs, k, n);
    return QUOIN_KERNELS_END_(quoin_ops_matmul(call.ops, stream, c, a, b, NULL));
}

#endif
