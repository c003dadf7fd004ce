/* A fence reaches no further than the memory that it names. Needs no GPU. */
#include <quoin/quoin.h>
#include <stdbool.h>

#include "testing.h"

static bool fence_gives(const char *options, const char *statement) {
    const quoin_program_desc program = {.source = "kernel void k(global int *y) {\n"
                                                  "    y[0] = 1;\n"
                                                  "    mem_fence(FLAGS);\n"
                                                  "    y[1] = 2;\n"
                                                  "}\n",
                                        .options = options};
    quoin_translation *translation;
    assert_null(quoin_translate(&program, &(quoin_translation_desc){.output = QUOIN_OUTPUT_CUDA},
                                &translation));
    const char *entry = strstr(quoin_translation_text(translation), "__global__");
    assert_non_null(entry);
    bool is_found = strstr(entry, statement) != NULL;
    quoin_translation_release(translation);
    return is_found;
}

static void only_a_fence_on_global_memory_waits_for_the_device(void **state) {
    (void)state;
    assert_true(fence_gives("-D FLAGS=CLK_LOCAL_MEM_FENCE", "__threadfence_block();"));
    assert_false(fence_gives("-D FLAGS=CLK_LOCAL_MEM_FENCE", "__threadfence();"));
    assert_true(fence_gives("-D FLAGS=CLK_GLOBAL_MEM_FENCE", "__threadfence();"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_a_fence_on_global_memory_waits_for_the_device)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
