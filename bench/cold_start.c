/* A cold start of one layer of GPT-2, whose kernels are shaped for a GPU (cold_start.cl).
 *
 * With an empty cache, it creates each kernel and launches it, one after another. It also times
 * each kernel once that is compiled, and sums what it wrote, so that two builds of Quoin can be
 * compared on all three. Then it starts twice more, and compiles ahead: once with the cache emptied
 * again, and once with it warm. With -DNO_PRECOMPILE it uses nothing that release 0.1.0 lacks.
 */
#include <math.h>
#include <quoin/quoin.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "common.h"

enum { C = 768, HEADS = 12, CONTEXT = 1024, WORDS = 4096, ROWS = 128, GROUP = 256, WARPS = 8 };
enum { TILE = 64, WARM_LAUNCHES = 20 };

typedef struct times {
    double wall_ms, processor_ms; /* the second includes the C compiler's */
} times;

static quoin_stream *stream;
static quoin_program *program;
static times total;
static int kernel_count;

static void must(quoin_error *error) {
    if (error)
        die("%s", quoin_error_message(error));
}

static double used_ms(int who) {
    struct rusage usage;
    getrusage(who, &usage);
    return 1e3 * (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
           1e-3 * (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec);
}

static times now(void) {
    return (times){now_ms(), used_ms(RUSAGE_SELF) + used_ms(RUSAGE_CHILDREN)};
}

/* Also adds them to the total. */
static times cold_since(times start) {
    times end = now(), taken = {end.wall_ms - start.wall_ms, end.processor_ms - start.processor_ms};
    total.wall_ms += taken.wall_ms;
    total.processor_ms += taken.processor_ms;
    return taken;
}

static void *allocate(size_t bytes) {
    void *memory = malloc(bytes);
    if (!memory) {
        fputs("out of memory\n", stderr);
        exit(EXIT_FAILURE);
    }
    return memory;
}

/* Floats between -scale and scale. */
static quoin_buffer *random_floats(size_t count, float scale) {
    static uint64_t state = 1;
    float *data = allocate(count * sizeof *data);
    for (size_t i = 0; i < count; i++) {
        state = state * 6364136223846793005U + 1442695040888963407U;
        data[i] = ((float)(state >> 40) * 0x1p-23F - 1) * scale;
    }
    quoin_buffer_desc desc = {.size = count * sizeof *data, .data = data};
    quoin_buffer *buffer = quoin_buffer_create(stream, &desc);
    free(data);
    return buffer;
}

/* A buffer of one word holds a token. Any other is read as floats. */
static double sum_of(quoin_buffer *buffer) {
    size_t count = quoin_buffer_size(buffer) / sizeof(float);
    void *data = allocate(count * sizeof(float));
    must(quoin_read(stream, buffer, 0, data, count * sizeof(float)));
    double sum = count == 1 ? *(int32_t *)data : 0;
    for (size_t i = 0; count > 1 && i < count; i++)
        sum += fabsf(((float *)data)[i]);
    free(data);
    return sum;
}

static void run_alone(const char *name, quoin_buffer *output, const quoin_launch_desc *launch) {
    must(quoin_stream_sync(stream));
    times start = now();
    quoin_kernel *kernel = quoin_kernel_create(program, name);
    quoin_launch(stream, kernel, launch);
    must(quoin_stream_sync(stream));
    times cold = cold_since(start);
    double sum = sum_of(output), warm_ms = INFINITY;
    for (int i = 0; i < WARM_LAUNCHES; i++) {
        start = now();
        quoin_launch(stream, kernel, launch);
        must(quoin_stream_sync(stream));
        warm_ms = fmin(warm_ms, now().wall_ms - start.wall_ms);
    }
    printf("%-14s %9.0f %13.0f %9.0f %14.6g\n", name, cold.wall_ms, cold.processor_ms,
           1e3 * warm_ms, sum);
    kernel_count++;
    quoin_kernel_release(kernel);
}

/* The output is the first argument. */
#define RUN(name, grid, output, ...) \
    run(name, output, &(quoin_launch_desc){grid, QUOIN_ARGS(output, __VA_ARGS__)})
#define GRID(x, y, width, height) .dimensions = 2, .groups = {x, y}, .group_size = {width, height}
#define TILES(outputs) GRID((outputs) / TILE, ROWS / TILE, 16, 16)
#define GROUPS(count) GRID(count, 1, GROUP, 1)

static void run_model(void (*run)(const char *, quoin_buffer *, const quoin_launch_desc *)) {
    const size_t c = C;
    int32_t prompt[ROWS];
    for (int i = 0; i < ROWS; i++)
        prompt[i] = i * 37 % WORDS;
    quoin_buffer *tokens =
        quoin_buffer_create(stream, &(quoin_buffer_desc){.size = sizeof prompt, .data = prompt});
    quoin_buffer *words = random_floats(WORDS * c, 0.1F), *places = random_floats(CONTEXT * c, 1);
    quoin_buffer *gain = random_floats(c, 1), *bias = random_floats(4 * c, 0.1F);
    quoin_buffer *w = random_floats(4 * c * c, 0.05F), *halves = random_floats(WORDS * c / 2, 0);
    quoin_buffer *keys = random_floats(CONTEXT * c, 0), *values = random_floats(CONTEXT * c, 0);
    quoin_buffer *x = random_floats(ROWS * c, 0), *y = random_floats(ROWS * c, 0);
    quoin_buffer *wide = random_floats(ROWS * c * 4, 0), *scores = random_floats(WORDS, 0);
    quoin_buffer *odds = random_floats(WORDS, 0), *token = random_floats(1, 0);

    RUN("embed", GRID(1, ROWS, C / 4, 1), x, tokens, words, places, 0);
    RUN("layer_norm", GROUPS(ROWS / WARPS), y, x, gain, bias, ROWS);
    RUN("matmul", TILES(3 * C), wide, y, w, bias, ROWS, C, 3 * C);
    RUN("store_cache", GRID(1, ROWS, C / 4, 1), keys, values, wide, 0);
    RUN("attend_prompt", GRID(ROWS / 64, HEADS, 64, 1), y, wide, keys, values, ROWS);
    RUN("matmul_gelu", TILES(4 * C), wide, y, w, bias, ROWS, C, 4 * C);
    RUN("matmul_add", TILES(C), x, wide, w, bias, ROWS, 4 * C, C);

    RUN("norm_qkv", GROUPS(3 * C / WARPS), wide, keys, values, x, gain, bias, w, bias, ROWS);
    RUN("attend_token", GROUPS(HEADS), y, wide, keys, values, ROWS + 1);
    RUN("project", GROUPS(C / WARPS), x, y, w, bias, C);
    RUN("norm_token", GROUPS(1), y, x, gain, bias);
    RUN("expand", GROUPS(4 * C / WARPS), wide, y, w, bias, 4 * C);
    RUN("contract", GROUPS(C / WARPS), x, wide, w, bias, C);

    RUN("to_half", GROUPS(WORDS * C / 4 / GROUP), halves, words);
    RUN("logits", GROUPS(WORDS / 4 / WARPS), scores, y, halves, WORDS);
    RUN("softmax", GROUPS(1), odds, scores, WORDS);
    RUN("argmax", GROUPS(1), token, scores, WORDS);
    RUN("sample", GROUPS(1), token, odds, WORDS, 0.6F);

    QUOIN_RELEASE(tokens, words, places, gain, bias, w, halves, keys);
    QUOIN_RELEASE(values, x, y, wide, scores, odds, token);
}

static quoin_device *open_program(void) {
    quoin_device *device;
    must(
        quoin_device_open(&(quoin_device_desc){.name = "cpu", .cache_dir = CACHE_FOLDER}, &device));
    stream = quoin_device_stream(device);
    program = quoin_program_create(device, &(quoin_program_desc){.path = KERNEL_FILE});
    return device;
}

#ifndef NO_PRECOMPILE
enum { MAX_LAUNCHES = 32, MAX_ARGUMENTS = 16 };

static struct {
    quoin_kernel_launch launches[MAX_LAUNCHES];
    quoin_launch_desc descs[MAX_LAUNCHES];
    quoin_arg args[MAX_LAUNCHES][MAX_ARGUMENTS]; /* they retain their buffers */
    size_t count;
} list;

static void add_to_list(const char *name, quoin_buffer *output, const quoin_launch_desc *launch) {
    (void)output;
    must(quoin_stream_sync(stream));
    times start = now();
    size_t i = list.count++;
    list.launches[i] = (quoin_kernel_launch){.kernel = quoin_kernel_create(program, name),
                                             .launch = &list.descs[i]};
    list.descs[i] = *launch;
    list.descs[i].args = memcpy(list.args[i], launch->args, launch->arg_count * sizeof(quoin_arg));
    for (size_t a = 0; a < launch->arg_count; a++)
        quoin_buffer_retain(launch->args[a].buffer);
    cold_since(start);
}

/* Times the same steps as the first start: all but making the buffers. */
static void start_ahead(const char *label) {
    total = (times){0};
    list.count = 0;
    times start = now();
    quoin_device *device = open_program();
    cold_since(start);
    run_model(add_to_list);
    start = now();
    must(quoin_precompile(
        device, &(quoin_precompile_desc){.launches = list.launches, .launch_count = list.count}));
    for (size_t i = 0; i < list.count; i++)
        quoin_launch(stream, list.launches[i].kernel, &list.descs[i]);
    must(quoin_stream_sync(stream));
    cold_since(start);
    printf("%-14s %9.0f %13.0f\n", label, total.wall_ms, total.processor_ms);
    for (size_t i = 0; i < list.count; i++) {
        for (size_t a = 0; a < list.descs[i].arg_count; a++)
            quoin_buffer_release(list.args[i][a].buffer);
        quoin_kernel_release(list.launches[i].kernel);
    }
    QUOIN_RELEASE(program, device);
}
#endif

int main(void) {
    must(quoin_cache_clear(CACHE_FOLDER));
    times start = now();
    quoin_device *device = open_program();
    cold_since(start);
    printf("A cold start on %s\n", quoin_device_describe(device)->description);
    printf("%-14s %9s %13s %9s %14s\n", "", "cold, ms", "processor, ms", "warm, us",
           "output's sum");
    run_model(run_alone);
    printf("%2d %-11s %9.0f %13.0f\n", kernel_count, "kernels", total.wall_ms, total.processor_ms);
    QUOIN_RELEASE(program, device);
#ifndef NO_PRECOMPILE
    must(quoin_cache_clear(CACHE_FOLDER));
    start_ahead("all, ahead");
    start_ahead("all, cached");
#endif
    return EXIT_SUCCESS;
}
