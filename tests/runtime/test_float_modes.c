/* The calling thread's floating-point environment changes no result, and is left as it was. */
#include <fenv.h>
#include <float.h>
#include <math.h>
#include <stdio.h>

#include "base/base.h"
#include "runtime/launch/scalar.h"
#include "words.h"

static const int modes[] = {FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO};

static const quoin_program_desc constants = {.source =
                                                 "kernel void constants(global float *out) {\n"
                                                 "    float three = 3, large = 16777216;\n"
                                                 "    out[0] = 0.1f;\n"
                                                 "    out[1] = 0.7f;\n"
                                                 "    out[2] = 1 / three;\n"
                                                 "    out[3] = large + 1;\n"
                                                 "    out[4] = 1 / (three - 3);\n"
                                                 "}\n"};

static void a_kernels_constants_round_to_nearest(void **state) {
    fixture *t = *state;
    static const uint32_t expected[] = {0x3dcccccd, 0x3f333333, 0x3eaaaaab, 0x4b800000, 0x7f800000};
    for (size_t i = 0; i < QUOIN_COUNT(modes); i++) {
        quoin_device *device;
        const quoin_device_desc uncached = {.name = quoin_device_describe(t->device)->name,
                                            .cache_dir = ""};
        expect_success(quoin_device_open(&uncached, &device));
        quoin_stream *stream = quoin_device_stream(device);
        uint32_t got[QUOIN_COUNT(expected)];
        quoin_buffer *out = quoin_buffer_create(stream, &(quoin_buffer_desc){.size = sizeof got});

        fesetround(modes[i]);
        quoin_program *program = quoin_program_create(device, &constants);
        quoin_kernel *kernel = quoin_kernel_create(program, "constants");
        quoin_launch(stream, kernel, &(quoin_launch_desc){QUOIN_ITEMS(1), QUOIN_ARGS(out)});
        quoin_error *error = quoin_read(stream, out, 0, got, sizeof got);
        int mode = fegetround();
        fesetround(FE_TONEAREST);

        QUOIN_RELEASE(out, kernel, program, device);
        expect_success(error);
        assert_int_equal(mode, modes[i]);
        assert_memory_equal(got, expected, sizeof got);
    }
}

static void a_translation_is_the_same_in_every_mode_and_raises_nothing(void **state) {
    (void)state;
    const quoin_translation_desc desc = {.output = QUOIN_OUTPUT_METAL};
    quoin_translation *usual, *other;
    expect_success(quoin_translate(&constants, &desc, &usual));
    for (size_t i = 0; i < QUOIN_COUNT(modes); i++) {
        fesetround(modes[i]);
        feclearexcept(FE_ALL_EXCEPT);
        quoin_error *error = quoin_translate(&constants, &desc, &other);
        int raised = fetestexcept(FE_DIVBYZERO);
        fesetround(FE_TONEAREST);
        expect_success(error);
        assert_string_equal(quoin_translation_text(other), quoin_translation_text(usual));
        assert_int_equal(raised, 0);
        quoin_translation_release(other);
    }
    quoin_translation_release(usual);
}

static void a_scalar_that_overflows_is_refused_in_every_mode(void **state) {
    (void)state;
    const quoin_arg huge = QUOIN_ARG(1e300), tiny = QUOIN_ARG(-1e300), most = QUOIN_ARG(FLT_MAX);
    const quoin_arg tie = QUOIN_ARG(0x1.002p0), above = QUOIN_ARG(0x1.003p0);
    for (size_t i = 0; i < QUOIN_COUNT(modes); i++) {
        uint64_t bits, tie_bits = 0, above_bits = 0;
        fesetround(modes[i]);
        bool overflow_fits = quoin_scalar_convert(&huge, QUOIN_TYPE_FLOAT, &bits) ||
                             quoin_scalar_convert(&tiny, QUOIN_TYPE_FLOAT, &bits);
        bool others_fit = quoin_scalar_convert(&most, QUOIN_TYPE_FLOAT, &bits) &&
                          quoin_scalar_convert(&tie, QUOIN_TYPE_HALF, &tie_bits) &&
                          quoin_scalar_convert(&above, QUOIN_TYPE_HALF, &above_bits);
        fesetround(FE_TONEAREST);
        assert_false(overflow_fits);
        assert_true(others_fit);
        assert_int_equal(tie_bits, 0x3c00);
        assert_int_equal(above_bits, 0x3c01);
    }
}

static void scalars_convert_as_the_processor_does_in_its_default_mode(void **state) {
    (void)state;
    uint64_t seed = 1;
    for (int i = 0; i < 50000; i++) {
        /* Around float's range, with the trailing zeros that make ties and whole numbers. */
        uint64_t digits = next_random(&seed) >> (11 + next_random(&seed) % 53), bits = 0;
        double value = ldexp((double)digits, (int)(next_random(&seed) % 340) - 205);
        value = i < 2 ? INFINITY : i < 4 ? NAN : value;
        const quoin_arg arg = QUOIN_ARG(i % 2 ? -value : value);
        float narrow = (float)arg.real;
        bool fits = quoin_scalar_convert(&arg, QUOIN_TYPE_FLOAT, &bits);
        assert_int_equal(fits, isfinite(narrow) || !isfinite(value));
        if (fits)
            assert_memory_equal(&(uint32_t){(uint32_t)bits}, &narrow, sizeof narrow);
        assert_memory_equal(&(double){quoin_scalar_widen(narrow)}, &(double){narrow}, sizeof value);

        fits = quoin_scalar_convert(&arg, QUOIN_TYPE_LONG, &bits);
        assert_int_equal(fits, arg.real >= -0x1p63 && arg.real < 0x1p63 && value == floor(value));
        if (fits)
            assert_int_equal(bits, (int64_t)arg.real);
    }
}

/* As far as this machine can: rounds up, flushes subnormal numbers, and traps on everything. */
static void enter_the_strangest_mode(void) {
    fesetround(FE_UPWARD);
    feclearexcept(FE_ALL_EXCEPT);
#ifdef __x86_64__
    enum { FLUSH_INPUTS = 0x40, TRAP_MASKS = 0x1f80, FLUSH_RESULTS = 0x8000 };
    __builtin_ia32_ldmxcsr((__builtin_ia32_stmxcsr() | FLUSH_INPUTS | FLUSH_RESULTS) & ~TRAP_MASKS);
#endif
}

enum { PRINTED_BYTES = 64 };

static void keep_text(void *user, const char *text, size_t size) {
    snprintf(user, PRINTED_BYTES, "%.*s", (int)size, text);
}

/* The device opens in that mode too, so its threads would inherit it. */
static void arguments_and_printing_ignore_the_mode_and_raise_nothing(void **state) {
    (void)state;
    static const quoin_program_desc source = {
        .source = "kernel void show(float a, float b, float c) {\n"
                  "    printf(\"%a %.1f %g %g\", a, 0.21f, b, c * 0.5f);\n"
                  "}"};
    char printed[PRINTED_BYTES] = "";
    quoin_device *device;
    enter_the_strangest_mode();
    quoin_error *error = quoin_device_open(
        &(quoin_device_desc){.name = "cpu", .cache_dir = "", .print = keep_text, .user = printed},
        &device);
    quoin_stream *stream = quoin_device_stream(device);
    quoin_program *program = quoin_program_create(device, &source);
    quoin_kernel *kernel = quoin_kernel_create(program, "show");
    quoin_launch(stream, kernel,
                 &(quoin_launch_desc){QUOIN_ITEMS(1), QUOIN_ARGS(0.7, 0x1p-140, 0x1p-139f)});
    quoin_error *late = quoin_stream_sync(stream);
    quoin_code refusal =
        quoin_launch(stream, kernel, &(quoin_launch_desc){QUOIN_ITEMS(1), QUOIN_ARGS(1e300, 0, 0)});
    QUOIN_RELEASE(kernel, program, device);
    int raised = fetestexcept(FE_ALL_EXCEPT), mode = fegetround();
    fesetenv(FE_DFL_ENV);

    expect_success(error);
    expect_success(late);
    assert_string_equal(printed, "0x1.666666p-1 0.2 7.17465e-43 7.17465e-43");
    assert_int_equal(refusal, QUOIN_INVALID_ARGUMENT);
    assert_int_equal(raised, 0);
    assert_int_equal(mode, FE_UPWARD);
}

static void sharing_timing_and_compacting_raise_nothing(void **state) {
    (void)state;
    enum { ITEMS = 300007, BUFFERS = 8 };
    static const quoin_program_desc source = {
        .source = "kernel void invert(global float *y) { y[get_global_id(0)] = 1 / "
                  "(y[get_global_id(0)] + 25); }"};
    static uint32_t results[ITEMS];
    quoin_buffer *buffers[BUFFERS];
    quoin_device *device;
    enter_the_strangest_mode();
    quoin_error *error =
        quoin_device_open(&(quoin_device_desc){.name = "cpu", .trace_path = "/dev/null"}, &device);
    quoin_stream *stream = quoin_device_stream(device);
    quoin_program *program = quoin_program_create(device, &source);
    quoin_kernel *kernel = quoin_kernel_create(program, "invert");
    quoin_profile *profile = quoin_profile_begin(stream);
    for (int i = 0; i < BUFFERS; i++) {
        buffers[i] = quoin_buffer_create(
            stream, &(quoin_buffer_desc){.size = sizeof results, .zeroed = true});
        quoin_launch(stream, kernel,
                     &(quoin_launch_desc){QUOIN_ITEMS(ITEMS), QUOIN_ARGS(buffers[i])});
    }
    quoin_error *timed = quoin_profile_end(profile, NULL);
    for (int i = 1; i < BUFFERS; i++)
        quoin_buffer_release(buffers[i]);
    quoin_error *compacted = quoin_memory_cleanup(device);
    quoin_error *read = quoin_read(stream, buffers[0], 0, results, sizeof results);
    quoin_buffer *huge = quoin_buffer_create(stream, &(quoin_buffer_desc){.size = SIZE_MAX / 3});
    QUOIN_RELEASE(huge, buffers[0], kernel, program, device);
    int raised = fetestexcept(FE_ALL_EXCEPT);
    fesetenv(FE_DFL_ENV);

    expect_success(error);
    expect_success(timed);
    expect_success(compacted);
    expect_success(read);
    assert_int_equal(raised, 0);
    for (int i = 0; i < ITEMS; i++)
        assert_int_equal(results[i], 0x3d23d70a); /* 1 / 25, which rounds down */
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        device_test(a_kernels_constants_round_to_nearest),
        device_test(a_translation_is_the_same_in_every_mode_and_raises_nothing),
        device_test(a_scalar_that_overflows_is_refused_in_every_mode),
        device_test(scalars_convert_as_the_processor_does_in_its_default_mode),
        device_test(arguments_and_printing_ignore_the_mode_and_raise_nothing),
        device_test(sharing_timing_and_compacting_raise_nothing),
    };
    return RUN_ON_EVERY_DEVICE(argc, argv, tests);
}
