/* A fault near a product is reported at its line, and leaves no work-item waiting for another. */
#include "variants.h"

typedef struct fault {
    int64_t fetched, multiplied;
    uint32_t in_local, in_global, late, trips;
    const char *line, *array;
} fault;

typedef struct operands {
    quoin_kernel *kernel;
    tensor *a, *b;
    quoin_buffer *bias;
} operands;

static tensor *when_run(fixture *t, const variant *v, const operands *in, fault f) {
    tensor *c = given_output(t, FLOAT, ALIGNED, (extents){v->rows, v->columns, 3, 0});
    quoin_launch(t->stream, in->kernel,
                 &(quoin_launch_desc){QUOIN_GROUPS(c->layers),
                                      QUOIN_ARGS(upload(t, c), upload(t, in->a), upload(t, in->b),
                                                 in->bias, f.fetched, f.multiplied, f.in_local,
                                                 f.in_global, f.late, f.trips)});
    return c;
}

static void faults_name_their_lines(fixture *t, const variant *v) {
    static const fault faults[] = {
        {.fetched = 2, .trips = 3, .line = "faults.cl:14:", .array = "'panels'"},
        {.fetched = INT64_C(1) << 32, .trips = 3, .line = "faults.cl:14:", .array = "'panels'"},
        {.multiplied = -1, .trips = 3, .line = "faults.cl:17:", .array = "'panels'"},
        {.in_local = 1000, .trips = 3, .line = "faults.cl:15:", .array = "'scales'"},
        {.in_global = 1000, .trips = 3, .line = "faults.cl:16:", .array = "'bias'"},
        {.late = 1, .trips = 3, .line = "faults.cl:20:", .array = "'bias'"},
    };
    const operands in = {given_variant(t, v, "faults.cl", "faulty"),
                         given_input(t, v->type, ALIGNED, (extents){v->rows, .columns = 32}, 3),
                         given_input(t, v->type, ALIGNED, (extents){32, .columns = v->columns}, 3),
                         given_buffer(t, NULL, v->columns * sizeof(float))};
    for (size_t i = 0; i < QUOIN_COUNT(faults); i++) {
        tensor *c = when_run(t, v, &in, faults[i]);
        quoin_error *error = quoin_buffer_wait(c->buffer);
        const char *message = quoin_error_message(error);
        if (quoin_error_code(error) != QUOIN_OUT_OF_BOUNDS || !strstr(message, faults[i].line) ||
            !strstr(message, faults[i].array))
            report_error(text_of(t, "fault %zu, in %s at %s", i, faults[i].array, faults[i].line),
                         error);
        else
            quoin_error_release(error);
    }

    tensor *c = when_run(t, v, &in, (fault){.fetched = 1, .trips = 1});
    matrix sum = model_zeros(t, v->rows, v->columns);
    model_matmul(t, sum, (window){.of = in.a}, (window){.of = in.b}, 32);
    for (size_t layer = 0; layer < c->layers; layer++)
        model_store((window){c, .layer = (int64_t)layer}, sum);
    check_tensor(t, c, "without a fault, after the others");
}

static void a_loop_left_early_does_not_divide_the_group(fixture *t, const variant *v) {
    enum { PASSES = 3 };
    const extents size = {v->rows, .columns = v->columns};
    quoin_kernel *kernel = given_variant(t, v, "faults.cl", "divided");
    tensor *a = given_input(t, v->type, ALIGNED, size, 3);
    quoin_buffer *zeros = given_buffer(t, NULL, v->items * sizeof(uint32_t));
    for (uint32_t wrong = 0; wrong <= 1000; wrong += 1000) {
        tensor *c = given_output(t, FLOAT, ALIGNED, size);
        quoin_launch(
            t->stream, kernel,
            &(quoin_launch_desc){QUOIN_GROUPS(1), QUOIN_ARGS(upload(t, c), upload(t, a), zeros,
                                                             wrong, (uint32_t)(PASSES * 1024))});
        if (wrong) {
            quoin_error *error = quoin_buffer_wait(c->buffer);
            assert_int_equal(quoin_error_code(error), QUOIN_OUT_OF_BOUNDS);
            quoin_error_release(error);
            continue;
        }
        for (size_t i = 0; i < v->rows * v->columns; i++)
            *element_at(c, 0, i / v->columns, i % v->columns) = (double)(PASSES * v->items);
        check_tensor(t, c, "without a fault");
    }
}

static void linked_units_must_choose_one_lowering(fixture *t, const variant *v) {
    static const char helper[] =
        "void add(float (*x)[2][16], global half *a) {\n"
        "    quoin_matmul(*x, quoin_window(a, 0, 0), quoin_window(a, 0, 0), 64); }\n";
    static const char caller[] =
        "void add(float (*x)[2][16], global half *a);\n"
        "kernel __attribute__((reqd_work_group_size(128, 1, 1))) void k(global half *a) {\n"
        "    float x[2][16] = {0};\n"
        "    quoin_matmul(x, quoin_window(a, 0, 0), quoin_window(a, 0, 0), 64);\n"
        "    add(&x, a); }\n";
    const quoin_program_desc units[] = {{.source = caller, .options = "-quoin-stages=1"},
                                        {.source = helper, .options = v->options}};
    quoin_program *program = quoin_program_link(t->device, units, QUOIN_COUNT(units));
    quoin_kernel *kernel = quoin_kernel_create(program, "k");
    quoin_error *error = quoin_kernel_check(kernel);
    QUOIN_RELEASE(kernel, program);
    assert_non_null(strstr(expect_failure(t, error, QUOIN_COMPILE_FAILED), "built with the same"));
}

static void list(void) {
    static const char *const others[] = {"-quoin-stages=12", "-quoin-stages=1 -quoin-products=fma"};
    for (size_t i = 0; i < QUOIN_COUNT(others); i++)
        add_variant((variant){VARIANT(linked_units_must_choose_one_lowering), HALF,
                              .options = others[i], .sample = ON_ALL});
    static const char *const loops[] = {NULL, "-D OWN_TRIPS -D IN_MEMORY", "-D HIDDEN"};
    for (size_t i = 0; i < QUOIN_COUNT(loops); i++)
        add_variant((variant){VARIANT(a_loop_left_early_does_not_divide_the_group), HALF, 128, 64,
                              64, .options = loops[i], .sample = ON_GPUS});
    for (lowering path = BEST; path < LOWERINGS; path++)
        add_variant((variant){VARIANT(faults_name_their_lines), HALF, 128, 64, 64, .path = path,
                              .sample = path == BEST ? ON_ALL : 0});
    add_variant((variant){VARIANT(faults_name_their_lines), BFLOAT, 256, 128, 64, .path = BEST});
}

int main(int argc, char **argv) {
    return run_variants(argc, argv, list);
}
