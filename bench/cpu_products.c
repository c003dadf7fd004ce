/* The float matmul of examples/matrices/products.cl on the CPU, against OpenBLAS's sgemm.
 *
 *     cpu_products_bench [BUILD_OPTIONS]
 *
 * The two take turns, on as many threads as the device has, and each is given its best time. Every
 * element of their results is compared. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <time.h>
#include <unistd.h>

#include <cblas.h>

#include <quoin/quoin.h>

#include "common.h"

enum { TURNS = 7, TURN_MS = 120, MIN_CALLS = 2 };
/* OpenBLAS's threads spin after a call. The next turn waits until they sleep. */
enum { REST_MS = 150 };

/* The second kernel tells the host the size of a tile. */
static const char source[] = "#include \"products.cl\"\n"
                             "kernel void tile(global uint2 *x) { *x = (uint2)(ROWS, COLUMNS); }\n";

typedef struct shape {
    int m, n, k;
    bool transposes_a, transposes_b;
} shape;

static const shape shapes[] = {
    {512, 512, 512, false, false},    {768, 768, 768, false, false},
    {1024, 1024, 1024, false, false}, {1536, 1536, 1536, false, false},
    {2048, 2048, 2048, false, false}, {1001, 1131, 877, false, false},
    {1024, 1024, 1024, true, false},  {1024, 1024, 1024, false, true},
    {1024, 1024, 1024, true, true},
};

typedef struct race {
    shape shape;
    float *a, *b, *c;
    quoin_stream *stream;
    quoin_kernel *kernel;
    quoin_buffer *tensors[3]; /* c, a and b */
    size_t groups;
} race;

static void must(quoin_error *error) {
    if (error)
        die("%s", quoin_error_message(error));
}

/* OpenBLAS takes old kernels on a processor that it does not know. It reads OPENBLAS_CORETYPE as it
 * loads, so the program sets that and starts again. */
static void use_best_openblas(char **argv) {
#ifdef __x86_64__
    static const char *const avx512[] = {"SkylakeX", "Cooperlake", "SapphireRapids", NULL};
    static const char *const avx2[] = {"Haswell", "Zen", NULL};
    if (getenv("OPENBLAS_CORETYPE") || !__builtin_cpu_supports("avx2"))
        return;
    const char *const *best = __builtin_cpu_supports("avx512vl") ? avx512 : avx2;
    for (const char *const *name = best; *name; name++)
        if (strcasecmp(*name, openblas_get_corename()) == 0)
            return;
    setenv("OPENBLAS_CORETYPE", best[0], 1);
    execvp(argv[0], argv);
    die("cannot start again with OPENBLAS_CORETYPE set");
#else
    (void)argv;
#endif
}

static float *random_matrix(int rows, int columns) {
    static uint32_t state = 1;
    size_t count = (size_t)rows * (size_t)columns;
    void *memory;
    if (posix_memalign(&memory, 128, count * sizeof(float)))
        die("out of memory");
    float *values = memory;
    for (size_t i = 0; i < count; i++) {
        state = state * 1664525 + 1013904223;
        values[i] = (float)(state >> 8) * 0x1p-23F - 1;
    }
    return values;
}

static quoin_buffer *tensor_of(quoin_stream *stream, const float *data, int rows, int columns,
                               bool is_transposed) {
    quoin_layout layout = {.element_size = sizeof(float), .rank = 2};
    layout.shape[is_transposed] = (size_t)rows;
    layout.shape[!is_transposed] = (size_t)columns;
    quoin_buffer_desc desc = {.size = (size_t)rows * (size_t)columns * sizeof(float), .data = data};
    quoin_buffer *buffer = quoin_buffer_create(stream, &desc);
    quoin_buffer *tensor = quoin_buffer_tensor(buffer, &layout);
    quoin_buffer_release(buffer);
    return tensor;
}

static size_t count_tiles(quoin_stream *stream, quoin_program *program, shape s) {
    uint32_t tile[2];
    quoin_kernel *kernel = quoin_kernel_create(program, "tile");
    quoin_buffer *out = quoin_buffer_create(stream, &(quoin_buffer_desc){.size = sizeof tile});
    quoin_launch(stream, kernel, &(quoin_launch_desc){QUOIN_ITEMS(1), QUOIN_ARGS(out)});
    must(quoin_read(stream, out, 0, tile, sizeof tile));
    QUOIN_RELEASE(out, kernel);
    return (((size_t)s.m - 1) / tile[0] + 1) * (((size_t)s.n - 1) / tile[1] + 1);
}

static race race_create(quoin_device *device, shape s, const char *given_options) {
    char options[1024];
    snprintf(options, sizeof options, "-I \"%s\" -D T=float %s %s %s", EXAMPLE_FOLDER,
             s.transposes_a ? "-D TRANSPOSE_A" : "", s.transposes_b ? "-D TRANSPOSE_B" : "",
             given_options);
    quoin_program *program =
        quoin_program_create(device, &(quoin_program_desc){.source = source, .options = options});
    race r = {.shape = s, .stream = quoin_device_stream(device)};
    r.a = random_matrix(s.m, s.k);
    r.b = random_matrix(s.k, s.n);
    r.c = random_matrix(s.m, s.n);
    r.kernel = quoin_kernel_create(program, "matmul");
    r.tensors[0] = tensor_of(r.stream, r.c, s.m, s.n, false);
    r.tensors[1] = tensor_of(r.stream, r.a, s.m, s.k, s.transposes_a);
    r.tensors[2] = tensor_of(r.stream, r.b, s.k, s.n, s.transposes_b);
    r.groups = count_tiles(r.stream, program, s);
    quoin_program_release(program);
    return r;
}

static void race_release(race *r) {
    QUOIN_RELEASE(r->tensors[0], r->tensors[1], r->tensors[2], r->kernel);
    free(r->a);
    free(r->b);
    free(r->c);
}

static void run_quoin(const race *r) {
    quoin_launch(r->stream, r->kernel,
                 &(quoin_launch_desc){QUOIN_GROUPS(r->groups),
                                      QUOIN_ARGS(r->tensors[0], r->tensors[1], r->tensors[2])});
    must(quoin_stream_sync(r->stream));
}

static void run_openblas(const race *r) {
    shape s = r->shape;
    cblas_sgemm(CblasRowMajor, s.transposes_a ? CblasTrans : CblasNoTrans,
                s.transposes_b ? CblasTrans : CblasNoTrans, s.m, s.n, s.k, 1, r->a,
                s.transposes_a ? s.m : s.k, r->b, s.transposes_b ? s.k : s.n, 0, r->c, s.n);
}

/* Gives the least milliseconds of a call. */
static double take_turn(void (*run)(const race *), const race *r) {
    nanosleep(&(struct timespec){.tv_nsec = REST_MS * 1000000L}, NULL);
    double least = INFINITY, end = now_ms() + TURN_MS;
    for (int calls = 0; calls < MIN_CALLS || now_ms() < end; calls++) {
        double start = now_ms();
        run(r);
        least = fmin(least, now_ms() - start);
    }
    return least;
}

static void compare_results(const race *r) {
    size_t count = (size_t)r->shape.m * (size_t)r->shape.n;
    float *found = random_matrix(r->shape.m, r->shape.n);
    must(quoin_read(r->stream, r->tensors[0], 0, found, count * sizeof(float)));
    for (size_t i = 0; i < count; i++)
        if (!(fabsf(found[i] - r->c[i]) <= 2e-7F * (float)r->shape.k))
            die("Quoin's result differs from OpenBLAS's");
    free(found);
}

/* Prints a row under this title, and gives its ratio. */
static double measure(quoin_device *device, shape s, const char *title, const char *options) {
    race r = race_create(device, s, options);
    double ours = INFINITY, theirs = INFINITY;
    for (int turn = 0; turn < TURNS; turn++) {
        ours = fmin(ours, take_turn(run_quoin, &r));
        theirs = fmin(theirs, take_turn(run_openblas, &r));
    }
    compare_results(&r);
    race_release(&r);
    double megaflops = 2e-6 * s.m * s.n * s.k;
    printf("%-30s %9.1f %9.1f %7.2f\n", title, megaflops / ours, megaflops / theirs, theirs / ours);
    fflush(stdout);
    return theirs / ours;
}

int main(int argc, char **argv) {
    enum { COUNT = sizeof shapes / sizeof *shapes };
    use_best_openblas(argv);
    quoin_device *device;
    must(quoin_device_open(&(quoin_device_desc){.name = "cpu"}, &device));
    const quoin_device_info *info = quoin_device_describe(device);
    openblas_set_num_threads((int)info->compute_units);
    printf(
        "Float matrix products on %s, with %s\nThreads: %u. OpenBLAS has %d, and its %s code\n\n",
        info->description, info->toolchain, info->compute_units, openblas_get_num_threads(),
        openblas_get_corename());
    printf("%-30s %9s %9s %7s\n", "m x n x k, GFLOP/s", "Quoin", "OpenBLAS", "ratio");

    char titles[COUNT][48];
    double ratios[COUNT];
    size_t worst = 0;
    for (size_t i = 0; i < COUNT; i++) {
        shape s = shapes[i];
        snprintf(titles[i], sizeof titles[i], "%d x %d x %d%s%s", s.m, s.n, s.k,
                 s.transposes_a ? ", a^T" : "", s.transposes_b ? ", b^T" : "");
        ratios[i] = measure(device, s, titles[i], argc > 1 ? argv[1] : "");
        worst = ratios[i] < ratios[worst] ? i : worst;
    }
    printf("\nThe worst is %.2f, at %s\n", ratios[worst], titles[worst]);
    quoin_device_release(device);
    return 0;
}
