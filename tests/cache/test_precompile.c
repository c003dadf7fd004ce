/* quoin_precompile. */
#include <sys/stat.h>

#include "base/base.h"
#include "folder.h"

static const char source[] = "kernel void one(global int *out) { out[get_global_id(0)] = 1; }\n"
                             "kernel void two(global int *out) { out[get_global_id(0)] = 2; }\n";

enum { ITEMS = 8 };

typedef struct scene {
    quoin_device *device;
    quoin_stream *stream;
    quoin_kernel *one, *two;
    quoin_buffer *out;
} scene;

static scene scene_on(quoin_device *device) {
    scene s = {.device = device, .stream = quoin_device_stream(device)};
    quoin_program *program = quoin_program_create(device, &(quoin_program_desc){.source = source});
    s.one = quoin_kernel_create(program, "one");
    s.two = quoin_kernel_create(program, "two");
    s.out = quoin_buffer_create(s.stream,
                                &(quoin_buffer_desc){.size = ITEMS * sizeof(int), .zeroed = true});
    quoin_program_release(program);
    return s;
}

static void scene_release(scene s) {
    QUOIN_RELEASE(s.one, s.two, s.out, s.device);
}

static void expect_out(scene s, int expected) {
    int value = -1;
    expect_success(quoin_read(s.stream, s.out, 0, &value, sizeof value));
    assert_int_equal(value, expected);
    expect_success(quoin_stream_sync(s.stream));
}

static uint64_t compilations(scene s) {
    return quoin_device_stats(s.device).compilations;
}

#define PRECOMPILE(s, list, ...)                                                             \
    quoin_precompile((s).device, &(quoin_precompile_desc){.launches = (list),                \
                                                          .launch_count = QUOIN_COUNT(list), \
                                                          __VA_ARGS__})

static void it_compiles_just_what_the_launches_need_and_runs_nothing(void **state) {
    for (uint32_t is_warm = 0; is_warm < 2; is_warm++) {
        scene s = scene_on(open_with_cache(*state, "cache"));
        const quoin_launch_desc whole = {QUOIN_ITEMS(ITEMS), QUOIN_ARGS(s.out)};
        const quoin_launch_desc pairs = {QUOIN_ITEMS(ITEMS), .group_size = {2}, QUOIN_ARGS(s.out)};
        const quoin_kernel_launch launches[] = {{.kernel = s.one, .launch = &whole},
                                                {.kernel = s.one, .launch = &whole},
                                                {.kernel = s.one, .launch = &pairs},
                                                {.kernel = s.two, .launch = &whole}};
        expect_success(PRECOMPILE(s, launches, .threads = is_warm));
        assert_int_equal(compilations(s), is_warm ? 0 : 3);
        expect_out(s, 0);

        uint64_t hits = quoin_device_stats(s.device).cache_hits;
        for (size_t i = 0; i < QUOIN_COUNT(launches); i++)
            quoin_launch(s.stream, launches[i].kernel, launches[i].launch);
        expect_out(s, 2);
        assert_int_equal(compilations(s), is_warm ? 0 : 3);
        assert_int_equal(quoin_device_stats(s.device).cache_hits, hits);
        scene_release(s);
    }
}

static void with_any_arguments_it_also_serves_a_launch_that_goes_out_of_bounds(void **state) {
    scene s = scene_on(open_with_cache(*state, ""));
    const quoin_launch_desc whole = {QUOIN_ITEMS(ITEMS), QUOIN_ARGS(s.out)};
    const quoin_kernel_launch launches[] = {{.kernel = s.one, .launch = &whole}};
    expect_success(PRECOMPILE(s, launches, .any_arguments = true));
    uint64_t before = compilations(s);
    quoin_launch(s.stream, s.one, &whole);
    quoin_launch(s.stream, s.one, &(quoin_launch_desc){QUOIN_ITEMS(ITEMS + 1), QUOIN_ARGS(s.out)});
    expect_failure(*state, quoin_stream_sync(s.stream), QUOIN_OUT_OF_BOUNDS);
    assert_int_equal(compilations(s), before);
    scene_release(s);
}

static void the_first_error_is_returned_and_stops_nothing(void **state) {
    fixture *t = *state;
    scene s = scene_on(open_with_cache(t, ""));
    const quoin_launch_desc good = {QUOIN_ITEMS(ITEMS), QUOIN_ARGS(s.out)};
    const quoin_launch_desc no_grid = {QUOIN_ARGS(s.out)}, no_arguments = {QUOIN_ITEMS(1)};
    const quoin_kernel_launch launches[] = {{.kernel = s.one, .launch = &good},
                                            {.kernel = s.one, .launch = &no_grid},
                                            {.kernel = s.two, .launch = &no_arguments},
                                            {.kernel = NULL, .launch = &good},
                                            {.kernel = s.two, .launch = &good}};
    const char *message =
        expect_failure(t, PRECOMPILE(s, launches, .threads = 3), QUOIN_INVALID_ARGUMENT);
    assert_contains(message, "no grid");
    assert_contains(message, "launch 1");
    assert_int_equal(compilations(s), 2);
    expect_out(s, 0);

    expect_success(quoin_precompile(s.device, NULL));
    expect_failure(t, quoin_precompile(NULL, NULL), QUOIN_INVALID_ARGUMENT);
    expect_failure(t, quoin_precompile(s.device, &(quoin_precompile_desc){.launch_count = 1}),
                   QUOIN_INVALID_ARGUMENT);
    const quoin_kernel_launch bare[] = {{.kernel = s.one}};
    expect_failure(t, PRECOMPILE(s, bare, .threads = 1), QUOIN_INVALID_ARGUMENT);
    scene_release(s);
}

/* The compiler goes on only once two of it are running. */
static void a_repeated_launch_does_not_keep_a_thread_from_another_kernel(void **state) {
    fixture *t = *state;
    if (strcmp(quoin_device_describe(t->device)->backend, "cpu") != 0) {
        print_message("skipped: only the CPU's compiler can be replaced\n");
        skip();
    }
    const char *path = path_to(t, "compiler");
    write_file(path, "#!/bin/sh\n"
                     "touch \"$0.$$\"\n"
                     "for _ in $(seq 600); do\n"
                     "  [ $(ls \"$0\".* | wc -l) -ge 2 ] && exec cc \"$@\"\n"
                     "  sleep 0.1\n"
                     "done\n"
                     "rm \"$0.$$\"; exit 1\n");
    assert_int_equal(chmod(path, 0700), 0);
    quoin_device *device;
    expect_success(quoin_device_open(
        &(quoin_device_desc){.name = "cpu", .cc = path, .cache_dir = ""}, &device));
    scene s = scene_on(device);
    const quoin_launch_desc whole = {QUOIN_ITEMS(ITEMS), QUOIN_ARGS(s.out)};
    const quoin_kernel_launch launches[] = {{.kernel = s.one, .launch = &whole},
                                            {.kernel = s.one, .launch = &whole},
                                            {.kernel = s.two, .launch = &whole}};
    expect_success(PRECOMPILE(s, launches, .threads = 2));
    scene_release(s);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        folder_test(it_compiles_just_what_the_launches_need_and_runs_nothing),
        folder_test(with_any_arguments_it_also_serves_a_launch_that_goes_out_of_bounds),
        folder_test(the_first_error_is_returned_and_stops_nothing),
        folder_test(a_repeated_launch_does_not_keep_a_thread_from_another_kernel),
    };
    return RUN_ONCE_ON_EVERY_DEVICE(argc, argv, tests);
}
