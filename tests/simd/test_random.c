/* QUOIN_TEST_SEEDS=FIRST-LAST runs other kernels than the usual few. */
#include <stdio.h>
#include <stdlib.h>

#include "conformance/fixture.h"
#include "random_kernel.h"

static bool holds(fixture *t, quoin_buffer *buffer, const uint32_t *expected, size_t count) {
    const uint32_t *found = when_read(t, buffer, 4 * count);
    for (size_t i = 0; i < count; i++) {
        if (found[i] != expected[i]) {
            print_error("word %zu of %zu is %u, not %u\n", i, count, found[i], expected[i]);
            return false;
        }
    }
    return true;
}

static void check_seed(fixture *t, unsigned long seed) {
    const random_kernel *k = random_kernel_make(seed);
    quoin_program_desc program = {.source = k->source, .bounds = QUOIN_BOUNDS_CONTAIN};
    quoin_kernel *kernel = given_kernel_from(t, &program, "random");
    quoin_buffer *out = given_buffer(t, NULL, 4 * k->out_words);
    quoin_buffer *totals = given_buffer(t, NULL, sizeof k->totals);
    quoin_buffer *in = given_buffer(t, k->in, sizeof k->in);
    quoin_launch_desc launch = {QUOIN_ITEMS(k->items[0], k->items[1]),
                                .group_size = {k->group[0], k->group[1]},
                                QUOIN_ARGS(out, totals, in, k->n)};
    /* An indirect launch has 64-bit ids and offsets. */
    if (seed % 4 == 0) {
        const uint32_t counts[3] = {k->items[0] / k->group[0], k->items[1] / k->group[1], 1};
        launch.indirect = given_buffer(t, counts, sizeof counts);
        launch.items[0] = launch.items[1] = launch.dimensions = 0;
    }
    quoin_launch(t->stream, kernel, &launch);
    if (holds(t, out, k->out, k->out_words) && holds(t, totals, k->totals, TOTAL_WORDS))
        return;
    fputs(k->source, stderr);
    fail_msg("seed %lu: %u x %u items in groups of %u x %u, with n = %u", seed, k->items[0],
             k->items[1], k->group[0], k->group[1], k->n);
}

static void random_kernels_agree_with_an_interpreter(void **state) {
    fixture *t = *state;
    if (strcmp(quoin_device_describe(t->device)->backend, "cpu") != 0) {
        print_message("skipped: only the CPU runs divergent barriers in step\n");
        skip();
    }
    const char *seeds = getenv("QUOIN_TEST_SEEDS");
    char *rest;
    unsigned long first = strtoul(seeds ? seeds : "1-6", &rest, 10);
    unsigned long last = *rest ? strtoul(rest + 1, NULL, 10) : first;
    for (unsigned long seed = first; seed <= last; seed++)
        check_seed(t, seed);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {device_test(random_kernels_agree_with_an_interpreter)};
    return RUN_ON_EVERY_DEVICE(argc, argv, tests);
}
