/* kernels.c: Quoin's side of kernels.py, which loads this module. */
#include <math.h>
#include <string.h>

#include "../../kernels/quoin_kernels.h"
#include "module.h"

/* kernels.py mirrors this. The inputs end at the first NULL. */
typedef struct job {
    const char *folder, *name;
    const void *inputs[3];
    size_t input_bytes[3];
    void *output;
    size_t output_bytes, rows, columns, rounds, calls;
    double *round_ms;
} job;

typedef struct loaded_job {
    const job *job;
    const quoin_kernels *kernels;
    quoin_stream *stream;
    quoin_buffer *y, *const *x;
} loaded_job;

static void call(const void *context) {
    const loaded_job *loaded = context;
    const job *j = loaded->job;
    const quoin_kernels *k = loaded->kernels;
    quoin_stream *stream = loaded->stream;
    quoin_buffer *y = loaded->y, *const *x = loaded->x;
    size_t rows = j->rows, columns = j->columns;
    if (strcmp(j->name, "add") == 0)
        quoin_kernels_add(k, stream, y, x[0], x[1], rows * columns);
    else if (strcmp(j->name, "GELU") == 0)
        quoin_kernels_gelu(k, stream, y, x[0], rows * columns);
    else if (strcmp(j->name, "sum") == 0)
        quoin_kernels_sum(k, stream, y, x[0], rows * columns);
    else if (strcmp(j->name, "scan") == 0)
        quoin_kernels_scan(k, stream, y, x[0], rows * columns);
    else if (strcmp(j->name, "softmax") == 0)
        quoin_kernels_softmax(k, stream, y, x[0], rows, columns);
    else if (strcmp(j->name, "layer norm") == 0)
        quoin_kernels_layer_norm(k, stream, y, x[0], x[1], x[2], rows, columns, 1e-5F);
    else if (strcmp(j->name, "transpose") == 0)
        quoin_kernels_transpose(k, stream, y, x[0], rows, columns);
    else
        quoin_kernels_matmul(k, stream,
                             strcmp(j->name, "half matmul") ? QUOIN_TYPE_FLOAT : QUOIN_TYPE_HALF, y,
                             x[0], x[1], rows, columns, columns);
}

static quoin_error *measure(const job *j, quoin_device *device) {
    quoin_stream *stream = quoin_device_stream(device);
    quoin_kernels kernels = quoin_kernels_load(device, j->folder);
    quoin_buffer *x[3] = {0};
    for (int i = 0; i < 3 && j->inputs[i]; i++)
        x[i] = quoin_buffer_create(
            stream, &(quoin_buffer_desc){.size = j->input_bytes[i], .data = j->inputs[i]});
    quoin_buffer *y = quoin_buffer_create(stream, &(quoin_buffer_desc){.size = j->output_bytes});
    quoin_fill(stream, y, 0, j->output_bytes, &(float){NAN}, sizeof(float));

    quoin_error *error = NULL;
    loaded_job loaded = {j, &kernels, stream, y, x};
    for (size_t round = 0; round < j->rounds && !error; round++)
        error = bench_time(stream, call, &loaded, j->calls, &j->round_ms[round]);
    if (!error)
        error = quoin_read(stream, y, 0, j->output, j->output_bytes);
    QUOIN_RELEASE(x[0], x[1], x[2], y);
    quoin_kernels_release(&kernels);
    return error;
}

/* False, with the reason on standard error, if the job failed. */
bool bench_run(const job *j);

bool bench_run(const job *j) {
    quoin_device *device;
    quoin_error *error = quoin_device_open(&(quoin_device_desc){.name = "cuda:0"}, &device);
    if (!error)
        error = measure(j, device);
    quoin_device_release(device);
    return bench_succeeded(error);
}
