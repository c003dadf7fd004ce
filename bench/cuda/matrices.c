/* matrices.c: Quoin's side of matrices.py, which loads this module.
 *
 * A function that fails gives false, 0 or NULL, with the reason on standard error.
 *
 * Threading: different jobs may be compiled at once.
 */
#include <stdlib.h>
#include <string.h>

#include "module.h"

enum { TENSORS = 4 };

/* matrices.py mirrors these two. */
typedef struct tensor {
    size_t element_size, rank, shape[3];
    void *data; /* NULL while the job is only compiled */
    quoin_buffer *buffer;
} tensor;

typedef struct job {
    quoin_device *device;
    quoin_kernel *kernel;
    size_t groups[3];
    tensor tensors[TENSORS]; /* the output, then the inputs; they end at the first of rank 0 */
    float scale;             /* the last argument, unless it is 0 */
} job;

quoin_device *bench_open(const char *name);
/* Never fails: a kernel carries its failure. */
quoin_kernel *bench_kernel(quoin_device *device, const char *path, const char *options,
                           const char *name);
/* The value of a macro at the end of the source, if it is no more than a group's size can be. */
size_t bench_macro(quoin_device *device, const char *source, const char *options,
                   const char *macro);
bool bench_compile(job *j);
/* Copies the inputs to the device, and fills the output with NaNs. bench_unload undoes it. */
void bench_load(job *j);
bool bench_burst(const job *j, size_t calls, double *ms);
bool bench_read(const job *j);
void bench_unload(job *j);

/* Errors come back from the calls. */
static void print_warning(void *user, quoin_log_level level, const char *message) {
    (void)user;
    if (level != QUOIN_LOG_ERROR)
        fprintf(stderr, "%s\n", message);
}

quoin_device *bench_open(const char *name) {
    quoin_device_desc desc = {.name = name, .log = print_warning, .wait_limit_ns = 15000000000};
    quoin_device *device;
    return bench_succeeded(quoin_device_open(&desc, &device)) ? device : NULL;
}

static quoin_kernel *kernel_of(quoin_device *device, quoin_program_desc desc, const char *name) {
    quoin_program *program = quoin_program_create(device, &desc);
    quoin_kernel *kernel = quoin_kernel_create(program, name);
    quoin_program_release(program);
    return kernel;
}

quoin_kernel *bench_kernel(quoin_device *device, const char *path, const char *options,
                           const char *name) {
    return kernel_of(device, (quoin_program_desc){.path = path, .options = options}, name);
}

/* A required size is known without compiling anything for the device. */
size_t bench_macro(quoin_device *device, const char *source, const char *options,
                   const char *macro) {
    size_t size = strlen(source) + strlen(macro) + 128;
    char *text = malloc(size);
    if (!text)
        return 0;
    snprintf(text, size,
             "%s\nkernel __attribute__((reqd_work_group_size(%s, 1, 1))) void probe() {}", source,
             macro);
    quoin_kernel *kernel =
        kernel_of(device, (quoin_program_desc){.source = text, .options = options}, "probe");
    size_t value = bench_succeeded(quoin_kernel_check(kernel))
                       ? quoin_kernel_describe(kernel)->required_group_size[0]
                       : 0;
    quoin_kernel_release(kernel);
    free(text);
    return value;
}

static void create_buffers(job *j) {
    for (tensor *t = j->tensors; t < j->tensors + TENSORS && t->rank; t++) {
        quoin_layout layout = {.element_size = t->element_size, .rank = t->rank};
        quoin_buffer_desc desc = {.size = t->element_size, .data = t > j->tensors ? t->data : NULL};
        for (size_t axis = 0; axis < t->rank; axis++) {
            layout.shape[axis] = t->shape[axis];
            desc.size *= t->shape[axis];
        }
        quoin_buffer *bytes = quoin_buffer_create(quoin_device_stream(j->device), &desc);
        t->buffer = quoin_buffer_tensor(bytes, &layout);
        quoin_buffer_release(bytes);
    }
}

static quoin_launch_desc describe(const job *j, quoin_arg args[TENSORS + 1]) {
    size_t count = 0;
    for (; count < TENSORS && j->tensors[count].rank; count++)
        args[count] = quoin_arg_buffer(j->tensors[count].buffer);
    if (j->scale != 0)
        args[count++] = quoin_arg_float(j->scale);
    return (quoin_launch_desc){QUOIN_GROUPS(j->groups[0], j->groups[1], j->groups[2]), .args = args,
                               .arg_count = count};
}

bool bench_compile(job *j) {
    create_buffers(j);
    quoin_arg args[TENSORS + 1];
    quoin_launch_desc desc = describe(j, args);
    quoin_kernel_launch launch = {.kernel = j->kernel, .launch = &desc};
    quoin_error *error = quoin_precompile(
        j->device, &(quoin_precompile_desc){.launches = &launch, .launch_count = 1});
    bench_unload(j);
    return bench_succeeded(error);
}

void bench_load(job *j) {
    create_buffers(j);
    quoin_buffer *output = j->tensors[0].buffer;
    quoin_fill(quoin_device_stream(j->device), output, 0, quoin_buffer_size(output), "\xFF", 1);
}

static void call(const void *context) {
    const job *j = context;
    quoin_arg args[TENSORS + 1];
    quoin_launch_desc desc = describe(j, args);
    quoin_launch(quoin_device_stream(j->device), j->kernel, &desc);
}

bool bench_burst(const job *j, size_t calls, double *ms) {
    quoin_error *error = bench_time(quoin_device_stream(j->device), call, j, calls, ms);
    bool hangs = error && quoin_error_code(error) == QUOIN_TIMED_OUT;
    bool succeeded = bench_succeeded(error);
    if (hangs) /* PyTorch would wait for it for ever */
        _Exit(EXIT_FAILURE);
    return succeeded;
}

bool bench_read(const job *j) {
    const tensor *output = &j->tensors[0];
    return bench_succeeded(quoin_read(quoin_device_stream(j->device), output->buffer, 0,
                                      output->data, quoin_buffer_size(output->buffer)));
}

void bench_unload(job *j) {
    for (tensor *t = j->tensors; t < j->tensors + TENSORS; t++) {
        quoin_buffer_release(t->buffer);
        t->buffer = NULL;
    }
}
