/* The log says why a kernel is compiled. */
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "folder.h"

enum { WORDS = 768 * 9 };

static const char source[] = "kernel void k(global int *out, global const int *in, int shift) {\n"
                             "    size_t i = get_global_id(0);\n"
                             "    out[i + shift] = in[i + shift];\n"
                             "}\n";

typedef struct scene {
    quoin_device *device;
    quoin_stream *stream;
    quoin_kernel *kernel;
    quoin_buffer *out, *in;
    char reasons[1024]; /* each ends in a newline */
} scene;

static void note_reason(void *user, quoin_log_level level, const char *message) {
    scene *s = user;
    const char *reason = strstr(message, " ms, since ");
    size_t used = strlen(s->reasons);
    if (level == QUOIN_LOG_INFO && strstr(message, "compiled kernel 'k'") && reason)
        snprintf(s->reasons + used, sizeof s->reasons - used, "%s\n",
                 reason + strlen(" ms, since "));
}

static scene *scene_open(fixture *t, const char *cc) {
    scene *s = given_memory(t, sizeof *s);
    *s = (scene){0};
    expect_success(
        quoin_device_open(&(quoin_device_desc){.name = quoin_device_describe(t->device)->name,
                                               .cache_dir = path_to(t, "cache"),
                                               .cc = cc,
                                               .log = note_reason,
                                               .user = s,
                                               .log_level = QUOIN_LOG_INFO},
                          &s->device));
    s->stream = quoin_device_stream(s->device);
    quoin_program *program =
        quoin_program_create(s->device, &(quoin_program_desc){.source = source});
    s->kernel = quoin_kernel_create(program, "k");
    quoin_program_release(program);
    const quoin_buffer_desc words = {.size = WORDS * sizeof(int), .zeroed = true};
    s->out = quoin_buffer_create(s->stream, &words);
    s->in = quoin_buffer_create(s->stream, &words);
    return s;
}

static void scene_close(scene *s) {
    QUOIN_RELEASE(s->kernel, s->out, s->in, s->device);
}

static void expect_reasons_for(scene *s, const char *reasons, const quoin_launch_desc *launch) {
    *s->reasons = '\0';
    assert_int_equal(quoin_launch(s->stream, s->kernel, launch), QUOIN_OK);
    assert_string_equal(s->reasons, reasons);
}

#define expect_reasons(s, reasons, ...) \
    expect_reasons_for(s, reasons, &(quoin_launch_desc){__VA_ARGS__})
#define PLAIN(s) QUOIN_ITEMS(8), QUOIN_ARGS((s)->out, (s)->in, 0)

static const char first[] = "the cache does not have it\n";

static void a_new_variant_is_compared_with_the_nearest(void **state) {
    scene *s = scene_open(*state, NULL);
    expect_reasons(s, first, PLAIN(s), .group_size = {8});
    expect_reasons(s, "Quoin chose the group size 256 x 1 x 1, not 8 x 1 x 1\n", PLAIN(s));
    expect_reasons(s, "this launch has an origin\n", PLAIN(s), .group_size = {8}, .origin = {1});
    expect_reasons(s,
                   "this launch states the group size 4 x 1 x 1, not 8 x 1 x 1; "
                   "a written buffer overlaps another argument\n",
                   QUOIN_ITEMS(8), .group_size = {4}, .origin = {1}, QUOIN_ARGS(s->out, s->out, 0));
    expect_reasons(s, "some of these arguments could not be proved in bounds\n", QUOIN_ITEMS(8),
                   QUOIN_ARGS(s->out, s->in, WORDS));
    scene_close(s);
}

static void a_dry_run_does_not_blame_its_arguments(void **state) {
    scene *s = scene_open(*state, NULL);
    expect_success(
        quoin_stream_create(s->device, &(quoin_stream_desc){.dry_run = true}, &s->stream));
    expect_reasons(s,
                   "the cache does not have it\n"
                   "a dry run also serves arguments that cannot be proved in bounds\n",
                   PLAIN(s));
    quoin_stream_release(s->stream);
    scene_close(s);
}

static void cut_short(const char *path) {
    if (strstr(path, ".kernel"))
        assert_int_equal(truncate(path, 300), 0);
}

static void expect_reason_at_start(fixture *t, const char *cc, const char *reason) {
    scene *s = scene_open(t, cc);
    expect_reasons(s, reason, PLAIN(s));
    scene_close(s);
}

static void an_entry_that_was_not_used_is_named(void **state) {
    fixture *t = *state;
    expect_reason_at_start(t, NULL, first);
    expect_reason_at_start(t, NULL, "");
    for_each_entry(t, cut_short);
    expect_reason_at_start(t, NULL, "the cache's entry was unusable\n");
    if (strcmp(quoin_device_describe(t->device)->backend, "cpu") != 0)
        return;
    const char *cc = path_to(t, "other-cc");
    write_file(cc, "#!/bin/sh\nexec cc \"$@\"\n");
    assert_int_equal(chmod(cc, 0700), 0);
    expect_reason_at_start(t, cc, "the cache's entry is from another compiler\n");
}

static void the_lengths_of_a_short_axis_share_their_code(void **state) {
    scene *s = scene_open(*state, NULL);
    for (size_t rows = 1; rows <= 9; rows++)
        quoin_launch(s->stream, s->kernel,
                     &(quoin_launch_desc){QUOIN_ITEMS(768, rows), QUOIN_ARGS(s->out, s->in, 0)});
    expect_success(quoin_stream_sync(s->stream));
    assert_int_equal(quoin_device_stats(s->device).compilations, 2);
    assert_contains(s->reasons, ", not 256 x 1 x 1\n");
    scene_close(s);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        folder_test(a_new_variant_is_compared_with_the_nearest),
        folder_test(a_dry_run_does_not_blame_its_arguments),
        folder_test(an_entry_that_was_not_used_is_named),
        folder_test(the_lengths_of_a_short_axis_share_their_code),
    };
    return RUN_ONCE_ON_EVERY_DEVICE(argc, argv, tests);
}
