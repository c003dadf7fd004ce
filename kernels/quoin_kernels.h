/* quoin_kernels.h: launches the kernels in this folder, on any device with sub-groups.
 *
 *     quoin_kernels kernels = quoin_kernels_load(device, folder);
 *     quoin_kernels_softmax(&kernels, stream, y, x, rows, columns);
 *     quoin_error *error = quoin_read(stream, y, 0, host_y, bytes);
 *     quoin_kernels_release(&kernels);
 *
 * Data is float, packed and row-major: a tensor's strides are ignored. Any size will do, though
 * multiples of 4 (8 for 16-bit inputs) are fastest. As with quoin_launch, the output carries any
 * failure, so the returned code may be ignored. The output may be one of the inputs, except in
 * transpose and the matrix products.
 *
 * Threading: a loaded set never changes, and any thread may use it.
 */
#ifndef QUOIN_KERNELS_H
#define QUOIN_KERNELS_H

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
    quoin_kernel *general[QUOIN_KERNELS_COUNT_], *wide[QUOIN_KERNELS_COUNT_];
    size_t wave_groups; /* about as many as the device runs at once */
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
    quoin_kernels kernels = {.wave_groups = info ? 5 * (size_t)info->compute_units : 0};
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
    *kernels = (quoin_kernels){0};
}

static inline size_t quoin_kernels_cover_(size_t n, size_t each) {
    return n / each + (n % each != 0);
}

static inline bool quoin_kernels_fits_(size_t n) {
    return n % 4 == 0 && n <= INT32_MAX;
}

/* Whether indices fit in 31 bits. A group's indices reach up to 127 past each edge. */
static inline bool quoin_kernels_matrix_fits_(size_t rows, size_t columns) {
    return quoin_kernels_fits_(columns) && rows <= INT32_MAX &&
           (rows + 128) * (columns + 128) <= INT32_MAX;
}

/* The wide build refuses a view that is not aligned for it, and the general one takes over. */
static inline quoin_code quoin_kernels_launch_(const quoin_kernels *kernels, quoin_stream *stream,
                                               quoin_kernels_id_ id, bool fits_wide,
                                               quoin_launch_desc desc) {
    desc.flags = QUOIN_LAUNCH_REFUSE;
    if (fits_wide && quoin_launch(stream, kernels->wide[id], &desc) == QUOIN_OK)
        return QUOIN_OK;
    desc.flags = 0;
    return quoin_launch(stream, kernels->general[id], &desc);
}

#define QUOIN_KERNELS_LAUNCH_(id, fits_wide, groups, ...) \
    quoin_kernels_launch_(kernels, stream, id, fits_wide, \
                          (quoin_launch_desc){QUOIN_GROUPS(groups), QUOIN_ARGS(__VA_ARGS__)})

/* y = a + b, for n elements. */
static inline quoin_code quoin_kernels_add(const quoin_kernels *kernels, quoin_stream *stream,
                                           quoin_buffer *y, quoin_buffer *a, quoin_buffer *b,
                                           size_t n) {
    return QUOIN_KERNELS_LAUNCH_(QUOIN_KERNELS_ADD_, quoin_kernels_fits_(n),
                                 quoin_kernels_cover_(n, 1024), y, a, b, n);
}

/* The exact GELU of n elements. */
static inline quoin_code quoin_kernels_gelu(const quoin_kernels *kernels, quoin_stream *stream,
                                            quoin_buffer *y, quoin_buffer *x, size_t n) {
    return QUOIN_KERNELS_LAUNCH_(QUOIN_KERNELS_GELU_, quoin_kernels_fits_(n),
                                 quoin_kernels_cover_(n, 2048), y, x, n);
}

/* y[0] is the sum of n elements. */
static inline quoin_code quoin_kernels_sum(const quoin_kernels *kernels, quoin_stream *stream,
                                           quoin_buffer *y, quoin_buffer *x, size_t n) {
    size_t groups = quoin_kernels_cover_(n, 4096);
    if (groups <= 1)
        return QUOIN_KERNELS_LAUNCH_(QUOIN_KERNELS_SUM_, quoin_kernels_fits_(n), 1, y, x, n);
    groups = groups < 4096 ? groups : 4096;
    quoin_buffer *sums =
        quoin_buffer_create(stream, &(quoin_buffer_desc){.size = groups * sizeof(float)});
    QUOIN_KERNELS_LAUNCH_(QUOIN_KERNELS_SUM_, quoin_kernels_fits_(n), groups, sums, x, n);
    quoin_code code =
        QUOIN_KERNELS_LAUNCH_(QUOIN_KERNELS_SUM_, groups % 4 == 0, 1, y, sums, groups);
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
    quoin_code code = QUOIN_KERNELS_LAUNCH_(QUOIN_KERNELS_SCAN_BEGIN_, quoin_kernels_fits_(n), wave,
                                            totals[0], x, n);
    for (size_t first = 0, turn = 0; first < pieces; first += wave, turn ^= 1)
        code = QUOIN_KERNELS_LAUNCH_(QUOIN_KERNELS_SCAN_, quoin_kernels_fits_(n), wave, y,
                                     totals[turn ^ 1], x, totals[turn], n, first);
    QUOIN_RELEASE(totals[0], totals[1]);
    return code;
}

/* The softmax of each row. */
static inline quoin_code quoin_kernels_softmax(const quoin_kernels *kernels, quoin_stream *stream,
                                               quoin_buffer *y, quoin_buffer *x, size_t rows,
                                               size_t columns) {
    return QUOIN_KERNELS_LAUNCH_(QUOIN_KERNELS_SOFTMAX_, quoin_kernels_matrix_fits_(rows, columns),
                                 rows, y, x, columns);
}

/* (x - mean) / sqrt(variance + epsilon) * weight + bias, for each row. */
static inline quoin_code quoin_kernels_layer_norm(const quoin_kernels *kernels,
                                                  quoin_stream *stream, quoin_buffer *y,
                                                  quoin_buffer *x, quoin_buffer *weight,
                                                  quoin_buffer *bias, size_t rows, size_t columns,
                                                  float epsilon) {
    return QUOIN_KERNELS_LAUNCH_(QUOIN_KERNELS_LAYER_NORM_,
                                 quoin_kernels_matrix_fits_(rows, columns), rows, y, x, weight,
                                 bias, columns, epsilon);
}

/* The rows and columns are those of x. */
static inline quoin_code quoin_kernels_transpose(const quoin_kernels *kernels, quoin_stream *stream,
                                                 quoin_buffer *y, quoin_buffer *x, size_t rows,
                                                 size_t columns) {
    size_t squares = quoin_kernels_cover_(rows, 64) * quoin_kernels_cover_(columns, 64);
    return QUOIN_KERNELS_LAUNCH_(QUOIN_KERNELS_TRANSPOSE_,
                                 rows % 4 == 0 && quoin_kernels_matrix_fits_(rows, columns),
                                 squares, y, x, rows, columns);
}

/* c (m x n, float) = a (m x k) times b (k x n), each side under 2^31. The inputs' type is
 * QUOIN_TYPE_FLOAT, or on a device with tiles QUOIN_TYPE_HALF or QUOIN_TYPE_BFLOAT. Any other
 * type is read as float. */
static inline quoin_code quoin_kernels_matmul(const quoin_kernels *kernels, quoin_stream *stream,
                                              quoin_type inputs, quoin_buffer *c, quoin_buffer *a,
                                              quoin_buffer *b, size_t m, size_t n, size_t k) {
    quoin_kernels_id_ id = inputs == QUOIN_TYPE_HALF     ? QUOIN_KERNELS_HALF_MATMUL_
                           : inputs == QUOIN_TYPE_BFLOAT ? QUOIN_KERNELS_BFLOAT_MATMUL_
                                                         : QUOIN_KERNELS_MATMUL_;
    bool fits_wide = (n | k) % (id == QUOIN_KERNELS_MATMUL_ ? 4 : 8) == 0 &&
                     quoin_kernels_matrix_fits_(m, k) && quoin_kernels_matrix_fits_(k, n) &&
                     quoin_kernels_matrix_fits_(m, n);
    size_t squares = quoin_kernels_cover_(m, 128) * quoin_kernels_cover_(n, 128);
    return QUOIN_KERNELS_LAUNCH_(id, fits_wide, squares, c, a, b, m, n, k);
}

#endif
