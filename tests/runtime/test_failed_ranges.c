/* One buffer in which each word has failed for a cause of its own. */
#include "words.h"

enum { RANGES = 1500 };

static void many_failed_ranges_heal_one_at_a_time(void **state) {
    fixture *t = *state;
    kernels k = given_kernels(t);
    uint32_t *words = given_memory(t, RANGES * sizeof *words);
    quoin_buffer *in = given_words(t, "in", 0), *x = given_buffer(t, words, RANGES * sizeof *words);
    for (size_t i = 0; i < RANGES; i++)
        quoin_launch(
            t->stream, k.combine,
            &(quoin_launch_desc){QUOIN_ITEMS(1),
                                 QUOIN_ARGS(quoin_range(x, i * sizeof *words, sizeof *words), in,
                                            in, OUT_OF_BOUNDS_WRITE)});
    expect_failure(t, quoin_stream_sync(t->stream), QUOIN_OUT_OF_BOUNDS);

    for (uint32_t i = 0; i < RANGES; i++) {
        size_t offset = i * sizeof *words;
        expect_failure(t, quoin_read(t->stream, x, offset, &words[i], sizeof *words),
                       QUOIN_OUT_OF_BOUNDS);
        assert_int_equal(quoin_write(t->stream, x, offset, &i, sizeof i), QUOIN_OK);
    }
    const uint32_t *healed = when_read(t, x, RANGES * sizeof *words);
    for (uint32_t i = 0; i < RANGES; i++)
        assert_int_equal(healed[i], i);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {rig_test(many_failed_ranges_heal_one_at_a_time)};
    return RUN_ON_EVERY_RIG(argc, argv, tests);
}
