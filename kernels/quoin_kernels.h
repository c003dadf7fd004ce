/* quoin_kernels.h: launches the kernels in this folder, on any device with sub-groups.
 *
 *     quoin_kernels kernels = quoin_kernels_load(device, folder);
 *     quoin_kernels_softmax(&kernels, stream, y, x, rows, columns);
 *     quoin_error *error = quoin_read(stream, y, 0, host_y, bytes);
 *     quoin_kernels_release(&kernels);
 *
 * Data is float and row-major, and any size will do. As with quoin_launch, a failure lands on the
 * output, so the returned code may be ignored. Only transpose and the matrix products need an
 * output apart from their inputs.
 *
 * Threading: a loaded set never changes, and any thread may use it.
 */
#ifndef QUOIN_KERNELS_H
#define QUOIN_KERNELS_H

#include <quoin/quoin.h>
#include <stdio.h>

typedef struct quoin_kernels {
    quoin_kernel *add, *gelu, *sum, *softmax, *layer_norm, *transpose, *scan_begin, *scan, *matmul;
    quoin_kernel *half_matmul, *bfloat_matmul;
    size_t wave_groups; /* about as many as the device runs at once */
} quoin_kernels;

static inline quoin_kernel *quoin_kernels_find_(quoin_device *device, const char *folder,
                                                const char *file, const char *name,
                                                const char *options) {
    char path[4352]; /* longer than any that can be opened */
    snprintf(path, sizeof path, "%s/%s", folder, file);
    quoin_program *program =
        quoin_program_create(device, &(quoin_program_desc){.path = path, .options = options});
    quoin_kernel *kernel = quoin_kernel_create(program, name);
    quoin_program_release(program);
    return kernel;
}

/* The folder is PREFIX/share/quoin/kernels. A kernel that is not there, or that the device cannot
 * run, fails the outputs of its own launches alone. */
static inline quoin_kernels quoin_kernels_load(quoin_device *device, const char *folder) {
    const quoin_device_info *info = quoin_device_describe(device);
    bool is_roomy = info && info->max_local_bytes >= 41 << 10;
    return (quoin_kernels){
        .add = quoin_kernels_find_(device, folder, "add.cl", "add", NULL),
        .gelu = quoin_kernels_find_(device, folder, "gelu.cl", "gelu", NULL),
        .sum = quoin_kernels_find_(device, folder, "sum.cl", "sum", NULL),
        .softmax = quoin_kernels_find_(device, folder, "softmax.cl", "softmax", NULL),
        .layer_norm = quoin_kernels_find_(device, folder, "layer_norm.cl", "layer_norm", NULL),
        .transpose = quoin_kernels_find_(device, folder, "transpose.cl", "transpose", NULL),
        .scan_begin = quoin_kernels_find_(device, folder, "scan.cl", "scan_begin", NULL),
        .scan = quoin_kernels_find_(device, folder, "scan.cl", "scan", NULL),
        .matmul = quoin_kernels_find_(device, folder, "matmul.cl", "matmul", NULL),
        .half_matmul = quoin_kernels_find_(device, folder, "tile_matmul.cl", "tile_matmul",
                                           is_roomy ? "-D DEPTH=32" : NULL),
        .bfloat_matmul =
            quoin_kernels_find_(device, folder, "tile_matmul.cl", "tile_matmul",
                                is_roomy ? "-D INPUT=bfloat -D DEPTH=32" : "-D INPUT=bfloat"),
        .wave_groups = info && info->compute_units ? 4 * (size_t)info->compute_units : 1,
    };
}

static inline void quoin_kernels_release(quoin_kernels *kernels) {
    QUOIN_RELEASE(kernels->add, kernels->gelu, kernels->sum, kernels->softmax, kernels->layer_norm,
                  kernels->transpose, kernels->scan_begin, kernels->scan, kernels->matmul,
                  kernels->half_matmul, kernels->bfloat_matmul);
    *kernels = (quoin_kernels){0};
}

static inline size_t quoin_kernels_cover_(size_t n, size_t each) {
    return n / each + (n % each != 0);
}

#define QUOIN_KERNELS_LAUNCH_(stream, kernel, groups, ...) \
    quoin_launch(stream, kernel,                           \
                 &(quoin_launch_desc){QUOIN_GROUPS(groups), QUOIN_ARGS(__VA_ARGS__)})

/* y = a + b, for n elements. */
static inline quoin_code quoin_kernels_add(const quoin_kernels *kernels, quoin_stream *stream,
                                           quoin_buffer *y, quoin_buffer *a, quoin_buffer *b,
                                           size_t n) {
    return QUOIN_KERNELS_LAUNCH_(stream, kernels->add, quoin_kernels_cover_(n, 1024), y, a, b, n);
}

/* The exact GELU of n elements. */
static inline quoin_code quoin_kernels_gelu(const quoin_kernels *kernels, quoin_stream *stream,
                                            quoin_buffer *y, quoin_buffer *x, size_t n) {
    return QUOIN_KERNELS_LAUNCH_(stream, kernels->gelu, quoin_kernels_cover_(n, 2048), y, x, n);
}

/* y[0] is the sum of n elements. */
static inline quoin_code quoin_kernels_sum(const quoin_kernels *kernels, quoin_stream *stream,
                                           quoin_buffer *y, quoin_buffer *x, size_t n) {
    size_t groups = quoin_kernels_cover_(n, 4096);
    if (groups <= 1)
        return QUOIN_KERNELS_LAUNCH_(stream, kernels->sum, 1, y, x, n);
    groups = groups < 4096 ? groups : 4096;
    quoin_buffer *sums =
        quoin_buffer_create(stream, &(quoin_buffer_desc){.size = groups * sizeof(float)});
    QUOIN_KERNELS_LAUNCH_(stream, kernels->sum, groups, sums, x, n);
    quoin_code code = QUOIN_KERNELS_LAUNCH_(stream, kernels->sum, 1, y, sums, groups);
    quoin_buffer_release(sums);
    return code;
}

/* y[i] is the sum of x[0] to x[i]. */
static inline quoin_code quoin_kernels_scan(const quoin_kernels *kernels, quoin_stream *stream,
                                            quoin_buffer *y, quoin_buffer *x, size_t n) {
    size_t pieces = quoin_kernels_cover_(n, 4096);
    size_t wave = pieces < kernels->wave_groups ? pieces : kernels->wave_groups;
    quoin_buffer_desc desc = {.size = (1 + wave) * sizeof(float)};
    quoin_buffer *totals[2] = {quoin_buffer_create(stream, &desc),
                               quoin_buffer_create(stream, &desc)};
    quoin_code code = QUOIN_KERNELS_LAUNCH_(stream, kernels->scan_begin, wave, totals[0], x, n);
    for (size_t first = 0, turn = 0; first < pieces; first += wave, turn ^= 1)
        code = QUOIN_KERNELS_LAUNCH_(stream, kernels->scan, wave, y, totals[turn ^ 1], x,
                                     totals[turn], n, first);
    QUOIN_RELEASE(totals[0], totals[1]);
    return code;
}

/* The softmax of each row. */
static inline quoin_code quoin_kernels_softmax(const quoin_kernels *kernels, quoin_stream *stream,
                                               quoin_buffer *y, quoin_buffer *x, size_t rows,
                                               size_t columns) {
    return QUOIN_KERNELS_LAUNCH_(stream, kernels->softmax, rows, y, x, columns);
}

/* (x - mean) / sqrt(variance + epsilon) * weight + bias, for each row. */
static inline quoin_code quoin_kernels_layer_norm(const quoin_kernels *kernels,
                                                  quoin_stream *stream, quoin_buffer *y,
                                                  quoin_buffer *x, quoin_buffer *weight,
                                                  quoin_buffer *bias, size_t rows, size_t columns,
                                                  float epsilon) {
    return QUOIN_KERNELS_LAUNCH_(stream, kernels->layer_norm, rows, y, x, weight, bias, columns,
                                 epsilon);
}

/* The rows and columns are those of x. */
static inline quoin_code quoin_kernels_transpose(const quoin_kernels *kernels, quoin_stream *stream,
                                                 quoin_buffer *y, quoin_buffer *x, size_t rows,
                                                 size_t columns) {
    size_t squares = quoin_kernels_cover_(rows, 64) * quoin_kernels_cover_(columns, 64);
    return QUOIN_KERNELS_LAUNCH_(stream, kernels->transpose, squares, y, x, rows, columns);
}

/* c (m x n, float) = a (m x k) times b (k x n), each side under 2^31. The inputs' type is
 * QUOIN_TYPE_FLOAT, or on a device with tiles QUOIN_TYPE_HALF or QUOIN_TYPE_BFLOAT. */
static inline quoin_code quoin_kernels_matmul(const quoin_kernels *kernels, quoin_stream *stream,
                                              quoin_type inputs, quoin_buffer *c, quoin_buffer *a,
                                              quoin_buffer *b, size_t m, size_t n, size_t k) {
    quoin_kernel *kernel = inputs == QUOIN_TYPE_HALF     ? kernels->half_matmul
                           : inputs == QUOIN_TYPE_BFLOAT ? kernels->bfloat_matmul
                                                         : kernels->matmul;
    size_t squares = quoin_kernels_cover_(m, 128) * quoin_kernels_cover_(n, 128);
    return QUOIN_KERNELS_LAUNCH_(stream, kernel, squares, c, a, b, m, n, k);
}

#endif
