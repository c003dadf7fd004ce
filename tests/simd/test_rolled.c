/* Loops that the CPU leaves rolled, and the private arrays that they index. */
#include "conformance/fixture.h"

enum { ITEMS = 70, SUMS = 12, WORDS = ITEMS * SUMS };

/* Valid both here and in a kernel. The constant indices want the array in variables, and the other
 * loops want it in memory: one fills it, one changes a part, and one reads until it leaves. */
#define STAGED                                          \
    unsigned sums[12];                                  \
    for (int j = 0; j < 12; j++)                        \
        sums[j] = in[i * 12 + j];                       \
    for (int round = 0; round < 3; round++) {           \
        for (int k = 0; k < i % 5 + 1; k++)             \
            for (int j = 0; j < 12; j++)                \
                sums[j] = sums[j] * 3 + sums[11 - j];   \
        if (i % 3)                                      \
            for (int j = i % 4; j < n; j += 2)          \
                sums[j] ^= in[j];                       \
    }                                                   \
    sums[i % 12] += 7;                                  \
    for (int j = 0; j < 12; j++) {                      \
        if (j > 2 && sums[j] % 8 == 0)                  \
            return;                                     \
        out[i * 12 + j] = sums[j] + sums[(j + i) % 12]; \
    }
#define TEXT(...) #__VA_ARGS__
#define EXPANDED(...) TEXT(__VA_ARGS__)

static void run_on_host(uint32_t *out, const uint32_t *in, int i, int n) {
    STAGED
}

static void an_array_keeps_its_values_between_variables_and_memory(void **state) {
    fixture *t = *state;
    const char *source = "kernel void run(global uint *out, global const uint *in, int n) {\n"
                         "int i = get_global_id(0);\n" EXPANDED(STAGED) "}";
    quoin_kernel *kernel = given_kernel_from(t, &(quoin_program_desc){.source = source}, "run");
    uint32_t words[WORDS], expected[WORDS] = {0};
    uint64_t seed = 1;
    for (size_t at = 0; at < WORDS; at++)
        words[at] = (uint32_t)next_random(&seed);
    for (int i = 0; i < ITEMS; i++)
        run_on_host(expected, words, i, 9);
    quoin_buffer *in = given_buffer(t, words, sizeof words);
    quoin_buffer *out = given_buffer(t, NULL, sizeof expected);
    quoin_launch(t->stream, kernel,
                 &(quoin_launch_desc){QUOIN_ITEMS(ITEMS), QUOIN_ARGS(out, in, 9)});
    expect_array(t, out, expected);

    quoin_launch(t->stream, kernel,
                 &(quoin_launch_desc){QUOIN_ITEMS(ITEMS), QUOIN_ARGS(out, in, SUMS + 1)});
    assert_contains(expect_failure(t, quoin_buffer_wait(out), QUOIN_OUT_OF_BOUNDS), "sums");
}

static void an_array_of_tiles_still_has_its_loops_unrolled(void **state) {
    (void)state;
    const char *source = "kernel void run(global float *out, global const float *in) {\n"
                         "    quoin_tile_c tiles[2];\n"
                         "    int last = 0;\n"
                         "#pragma unroll\n"
                         "    for (int i = 0; i < 21; i++)\n"
                         "        out[256 + i] = in[i], last ^= 1;\n"
                         "    tiles[last] = quoin_tile_fill(1.0f);\n"
                         "    quoin_tile_store(out, 16, tiles[1]);\n"
                         "}";
    quoin_translation *translation;
    expect_success(quoin_translate(&(quoin_program_desc){.source = source},
                                   &(quoin_translation_desc){.output = QUOIN_OUTPUT_CPU},
                                   &translation));
    assert_contains(quoin_translation_text(translation), "tile_store(&s");
    quoin_translation_release(translation);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        device_test(an_array_keeps_its_values_between_variables_and_memory),
        device_test(an_array_of_tiles_still_has_its_loops_unrolled),
    };
    return RUN_ON_EVERY_DEVICE(argc, argv, tests);
}
