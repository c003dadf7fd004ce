/* Random kernels give the same bytes on every device as on PoCL.
 *
 *   QUOIN_RANDOM_FIRST, QUOIN_RANDOM_COUNT   the seeds; those from 1000000 on have gotos
 *   QUOIN_RANDOM_ANSWERS                     a folder that keeps PoCL's answers, for later runs and
 *                                            for machines without PoCL
 *
 * A kernel that differs is left in the current folder as random-SEED.cl.
 */
#include <stdio.h>
#include <stdlib.h>

#include "conformance/fixture.h"
#include "reference.h"

enum { DEFAULT_COUNT = 4, OUTPUT_BYTES = RANDOM_OUTPUTS * sizeof(uint64_t) };

static void save(const char *path, const void *bytes, size_t size) {
    FILE *file = fopen(path, "wb");
    assert_non_null(file);
    assert_int_equal(fwrite(bytes, 1, size, file), size);
    assert_int_equal(fclose(file), 0);
}

static bool find_answer(const random_case *input, uint64_t *answer) {
    const char *folder = getenv("QUOIN_RANDOM_ANSWERS");
    if (!folder)
        return reference_run(input, answer);
    unsigned long long hash = input->scalar;
    for (size_t i = 0; i < input->source.size; i++)
        hash = (hash ^ (unsigned char)input->source.data[i]) * 0x100000001b3;
    char path[4096];
    snprintf(path, sizeof path, "%s/%016llx", folder, hash);
    FILE *file = fopen(path, "rb");
    bool is_kept = file && fread(answer, 1, OUTPUT_BYTES, file) == OUTPUT_BYTES;
    if (file)
        fclose(file);
    if (!is_kept && !reference_run(input, answer))
        return false;
    if (!is_kept)
        save(path, answer, OUTPUT_BYTES);
    return true;
}

static quoin_error *run(fixture *t, const random_case *input, uint64_t *outputs) {
    quoin_program *program =
        quoin_program_create(t->device, &(quoin_program_desc){.source = input->source.data});
    quoin_kernel *kernel = quoin_kernel_create(program, "k");
    quoin_buffer *out =
        quoin_buffer_create(t->stream, &(quoin_buffer_desc){.size = OUTPUT_BYTES, .zeroed = true});
    quoin_buffer *in = quoin_buffer_create(
        t->stream, &(quoin_buffer_desc){.size = sizeof input->inputs, .data = input->inputs});
    quoin_launch(t->stream, kernel,
                 &(quoin_launch_desc){QUOIN_ITEMS(RANDOM_ITEMS), .group_size = {RANDOM_GROUP, 1, 1},
                                      QUOIN_ARGS(out, in, input->scalar)});
    quoin_error *error = quoin_read(t->stream, out, 0, outputs, OUTPUT_BYTES);
    QUOIN_RELEASE(in, out, kernel, program);
    return error;
}

static bool agrees(fixture *t, unsigned long seed, const random_case *input,
                   const uint64_t *answer) {
    uint64_t outputs[RANDOM_OUTPUTS] = {0};
    quoin_error *error = run(t, input, outputs);
    size_t i = 0;
    while (i < RANDOM_OUTPUTS && outputs[i] == answer[i])
        i++;
    if (!error && i == RANDOM_OUTPUTS)
        return true;
    char path[64];
    snprintf(path, sizeof path, "random-%lu.cl", seed);
    save(path, input->source.data, input->source.size);
    if (error)
        print_error("%s: %s\n", path, quoin_error_message(error));
    else
        print_error("%s: out[%zu] is %llx, and PoCL's is %llx\n", path, i,
                    (unsigned long long)outputs[i], (unsigned long long)answer[i]);
    quoin_error_release(error);
    return false;
}

static void expect_agreement(fixture *t, unsigned long first, unsigned long count) {
    unsigned long differing = 0;
    for (unsigned long seed = first; seed < first + count; seed++) {
        random_case input;
        uint64_t answer[RANDOM_OUTPUTS];
        generate_case(seed, &input);
        bool has_answer = find_answer(&input, answer);
        differing += has_answer && !agrees(t, seed, &input, answer);
        quoin_text_release(&input.source);
        if (!has_answer && !differing) {
            print_message("skipped: seed %lu needs PoCL, which this build cannot use\n", seed);
            skip();
        }
    }
    assert_int_equal(differing, 0);
}

static void random_kernels_agree_with_pocl(void **state) {
    expect_agreement(*state, number_from_environment("QUOIN_RANDOM_FIRST", 1),
                     number_from_environment("QUOIN_RANDOM_COUNT", DEFAULT_COUNT));
    if (!getenv("QUOIN_RANDOM_FIRST"))
        expect_agreement(*state, RANDOM_FIRST_WITH_GOTOS, 1);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {device_test(random_kernels_agree_with_pocl)};
    return RUN_ON_EVERY_DEVICE(argc, argv, tests);
}
