/* quoin selftest: what came of the kernels with which Quoin probes a virtual GPU's features.
 *
 * They run while the device opens, so their sources are in the temporary folder by now. A probe
 * has failed if its source is there and the device lacks its feature.
 */
#include <stdio.h>
#include <stdlib.h>

#include "selftest.h"

static const struct {
    const char *name, *file_part;
    quoin_feature feature;
} probes[] = {
    {"sub_groups", "-probe_sub_groups-", QUOIN_FEATURE_SUB_GROUPS},
    {"tiles", "-probe_tiles-", QUOIN_FEATURE_TILES},
};

/* The library keeps no reason. Compiling the source again shows whether the compiler had one. */
static void explain(selftest *t, const char *path) {
    const quoin_stream_desc desc = {.dry_run = true};
    if (!selftest_expect(t, quoin_stream_create(t->device, &desc, &t->stream), QUOIN_OK))
        return;
    quoin_program *program = quoin_program_create(
        t->device, &(quoin_program_desc){.path = path, .language = QUOIN_LANGUAGE_MSL});
    quoin_kernel *kernel = quoin_kernel_create(program, "quoin_probe");
    quoin_buffer *out = selftest_buffer(t, NULL, sizeof(uint32_t));
    quoin_launch(t->stream, kernel,
                 &(quoin_launch_desc){QUOIN_GROUPS(1), .group_size = {1}, QUOIN_ARGS(out)});
    quoin_error *error = quoin_stream_sync(t->stream);
    selftest_problem(t, "%s",
                     error ? quoin_error_message(error)
                           : "it compiles, but did not run, or gave wrong results");
    QUOIN_RELEASE(error, out, kernel, program, t->stream);
}

void selftest_print_probes(selftest *t) {
    char *outcomes = NULL;
    bool any_ran = false;
    for (size_t i = 0; i < COUNT(probes); i++) {
        char *path = selftest_sources_find(t, probes[i].file_part);
        bool passed = quoin_device_describe(t->device)->features & probes[i].feature;
        append(&outcomes, "%s%s: %s", i ? "; " : "", probes[i].name,
               !path    ? "not tried"
               : passed ? "passed"
                        : "did not pass");
        if (path && !passed)
            explain(t, path);
        any_ran |= path != NULL;
        free(path);
    }
    if (any_ran)
        printf("  probes     %s\n", outcomes);
    if (t->problems) {
        fputs(t->problems, stdout);
        selftest_sources_save(t, "probes");
    }
    free(outcomes);
    free(t->problems);
    t->problems = NULL;
}
