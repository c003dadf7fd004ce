/* QUOIN_DUMP_DIR. Each text is compared with what the vendor's compiler really received. */
#include <glob.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "backend/cuda/device.h"
#include "backend/metal/api.h"
#include "base/file.h"
#include "folder.h"
#include "runtime/core/device.h"

static const quoin_program_desc plain = {
    .source = "kernel void set(global int *out) { out[get_global_id(0) % 8] = 7; }"};

static char received_path[1024], warnings[8192];
static int warning_count;

/* ---- Spies, which keep the compiler's latest text in the file "compiler.received" ---- */

static quoin_metal_new_library_method real_new_library;
static int (*real_create_program)(nvrtc_program **, const char *, const char *, int,
                                  const char *const *, const char *const *);

static id spy_on_metal(id device, SEL selector, id source, id options, id *error) {
    write_file(received_path, quoin_metal_text(source));
    return real_new_library(device, selector, source, options, error);
}

static int spy_on_nvrtc(nvrtc_program **program, const char *source, const char *name, int count,
                        const char *const *headers, const char *const *header_names) {
    write_file(received_path, source);
    return real_create_program(program, source, name, count, headers, header_names);
}

static const char spy_on_cc[] = "#!/bin/sh\n"
                                "for word; do\n"
                                "  case $word in *.c) cp \"$word\" \"$0.received\" ;; esac\n"
                                "done\n"
                                "[ ! -e \"$0.refuses\" ] && exec cc \"$@\"\n";

static bool is_backend(const fixture *t, const char *name) {
    return !strcmp(quoin_device_describe(t->device)->backend, name);
}

static int begin(void **state) {
    int status = folder_begin(state);
    fixture *t = *state;
    snprintf(received_path, sizeof received_path, "%s", path_to(t, "compiler.received"));
    write_file(path_to(t, "compiler"), spy_on_cc);
    assert_int_equal(chmod(path_to(t, "compiler"), 0700), 0);
    if (is_backend(t, "metal")) {
        real_new_library = QUOIN_METAL_METHOD(new_library);
        quoin_metal.calls[QUOIN_METAL_new_library].send = (void (*)(void))spy_on_metal;
    }
    setenv("QUOIN_DUMP_DIR", path_to(t, "new/dump"), 1);
    warning_count = 0;
    return status;
}

static int end(void **state) {
    unsetenv("QUOIN_DUMP_DIR");
    if (is_backend(*state, "metal"))
        quoin_metal.calls[QUOIN_METAL_new_library].send = (void (*)(void))real_new_library;
    return folder_end(state);
}

static void keep_warning(void *user, quoin_log_level level, const char *message) {
    (void)user;
    if (level == QUOIN_LOG_WARNING) {
        snprintf(warnings, sizeof warnings, "%s", message);
        warning_count++;
    }
}

static quoin_device *given_device(fixture *t) {
    quoin_device *device;
    expect_success(
        quoin_device_open(&(quoin_device_desc){.name = quoin_device_describe(t->device)->name,
                                               .cache_dir = path_to(t, "cache"),
                                               .cc = path_to(t, "compiler"),
                                               .log = keep_warning},
                          &device));
    if (is_backend(t, "cuda")) {
        quoin_nvrtc *nvrtc = &((quoin_cuda_device *)device->native)->nvrtc;
        real_create_program = nvrtc->nvrtcCreateProgram;
        nvrtc->nvrtcCreateProgram = spy_on_nvrtc;
    }
    return device;
}

static quoin_error *run(quoin_device *device, const quoin_program_desc *desc, const char *name,
                        size_t group_size, size_t origin) {
    quoin_stream *stream = quoin_device_stream(device);
    quoin_program *program = quoin_program_create(device, desc);
    quoin_kernel *kernel = quoin_kernel_create(program, name);
    quoin_buffer *out = quoin_buffer_create(stream, &(quoin_buffer_desc){.size = 8 * sizeof(int)});
    quoin_launch(stream, kernel,
                 &(quoin_launch_desc){QUOIN_ITEMS(8), .group_size = {group_size},
                                      .origin = {origin}, QUOIN_ARGS(out)});
    quoin_error *error = quoin_stream_sync(stream);
    QUOIN_RELEASE(program, kernel, out);
    return error;
}

static void *run_plain(void *device) {
    return run(device, &plain, "set", 8, 0);
}

static size_t count_files(fixture *t, const char *pattern) {
    glob_t found = {0};
    glob(path_to(t, pattern), 0, NULL, &found);
    size_t count = found.gl_pathc;
    globfree(&found);
    return count;
}

/* The variant is empty, or ends in a dash. */
static void expect_dumped(fixture *t, const char *kernel, const char *variant) {
    const quoin_device_info *info = quoin_device_describe(t->device);
    char pattern[256];
    snprintf(pattern, sizeof pattern, "new/dump/%s-%s%s-%s????????????.%s", kernel, info->backend,
             strchr(info->name, ':') + 1, variant,
             is_backend(t, "cpu")    ? "c"
             : is_backend(t, "cuda") ? "cu"
                                     : "metal");
    quoin_text received = {0};
    expect_success(quoin_file_read(received_path, &received));
    assert_int_equal(unlink(received_path), 0);
    glob_t found;
    assert_int_equal(glob(path_to(t, pattern), 0, NULL, &found), 0);
    size_t matches = 0;
    for (size_t i = 0; i < found.gl_pathc; i++) {
        quoin_text dumped = {0};
        expect_success(quoin_file_read(found.gl_pathv[i], &dumped));
        matches += dumped.size == received.size && !memcmp(dumped.data, received.data, dumped.size);
        quoin_text_release(&dumped);
    }
    globfree(&found);
    quoin_text_release(&received);
    assert_int_equal(matches, 1);
}

/* ---- Tests ---- */

static void each_variant_and_each_program_gets_a_file_of_its_own(void **state) {
    fixture *t = *state;
    quoin_device *device = given_device(t);
    expect_success(run_plain(device));
    expect_dumped(t, "set", "8x1x1-proved-");
    expect_success(run(device, &plain, "set", 4, 8));
    expect_dumped(t, "set", "4x1x1-origin-proved-");
    quoin_program_desc unchecked = plain;
    unchecked.bounds = QUOIN_BOUNDS_OFF;
    expect_success(run(device, &unchecked, "set", 8, 0));
    expect_dumped(t, "set", "8x1x1-");
    quoin_device_release(device);
    assert_int_equal(count_files(t, "new/dump/set-*"), 3);
    assert_int_equal(warning_count, 0);
}

static void a_text_that_the_compiler_refuses_is_there(void **state) {
    fixture *t = *state;
    quoin_device *device = given_device(t);
    if (is_backend(t, "cpu")) {
        write_file(path_to(t, "compiler.refuses"), "");
        expect_failure(t, run_plain(device), QUOIN_COMPILE_FAILED);
        expect_dumped(t, "set", "8x1x1-proved-");
    } else {
        const quoin_program_desc native = {.source = "nonsense \xc3\xa9\r\n\tand no last newline",
                                           .language = is_backend(t, "cuda") ? QUOIN_LANGUAGE_CUDA
                                                                             : QUOIN_LANGUAGE_MSL};
        expect_failure(t, run(device, &native, "../up", 8, 0), QUOIN_COMPILE_FAILED);
        expect_dumped(t, "___up", "");
    }
    quoin_device_release(device);
}

static void a_warm_cache_is_passed_over_unless_there_is_no_compiler(void **state) {
    fixture *t = *state;
    setenv("QUOIN_DUMP_DIR", "", 1);
    quoin_device *device = given_device(t);
    expect_success(run_plain(device));
    quoin_device_release(device);
    assert_int_equal(describe_cache(t).kernels, 1);
    assert_int_equal(unlink(received_path), 0);

    setenv("QUOIN_DUMP_DIR", path_to(t, "new/dump"), 1);
    device = given_device(t);
    expect_success(run_plain(device));
    expect_dumped(t, "set", "8x1x1-proved-");
    quoin_device_release(device);

    assert_int_equal(unlink(path_to(t, "compiler")), 0);
    device = given_device(t);
    expect_success(run_plain(device));
    assert_int_equal(quoin_device_stats(device).cache_hits, is_backend(t, "cpu"));
    quoin_device_release(device);
}

static void a_relative_folder_stays_put_and_a_long_name_is_cut(void **state) {
    fixture *t = *state;
    char before[PATH_MAX], name[301] = "", source[400];
    assert_non_null(getcwd(before, sizeof before));
    assert_int_equal(chdir(path_to(t, ".")), 0);
    setenv("QUOIN_DUMP_DIR", "new/dump/", 1);
    quoin_device *device = given_device(t);
    assert_int_equal(chdir(before), 0);
    memset(name, 'k', sizeof name - 1);
    snprintf(source, sizeof source, "kernel void %s(global int *out) { *out = 7; }", name);
    expect_success(run(device, &(quoin_program_desc){.source = source}, name, 8, 0));
    quoin_device_release(device);
    name[100] = '\0';
    expect_dumped(t, name, "8x1x1-proved-");
}

static void devices_that_write_one_file_at_once_leave_it_whole(void **state) {
    fixture *t = *state;
    quoin_device *devices[3];
    pthread_t threads[QUOIN_COUNT(devices)];
    for (size_t i = 0; i < QUOIN_COUNT(devices); i++)
        devices[i] = given_device(t);
    for (size_t i = 0; i < QUOIN_COUNT(devices); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, run_plain, devices[i]), 0);
    for (size_t i = 0; i < QUOIN_COUNT(devices); i++) {
        void *error;
        pthread_join(threads[i], &error);
        expect_success(error);
        quoin_device_release(devices[i]);
    }
    assert_int_equal(count_files(t, "new/dump/set-*"), 1);
    expect_dumped(t, "set", "8x1x1-proved-");
}

static void a_folder_that_cannot_be_written_fails_nothing_and_is_logged_once(void **state) {
    fixture *t = *state;
    write_file(path_to(t, "new"), "no folder can be made here");
    quoin_device *device = given_device(t);
    expect_success(run_plain(device));
    expect_success(run(device, &plain, "set", 4, 8));
    quoin_device_release(device);
    assert_int_equal(warning_count, 1);
    assert_contains(warnings, "QUOIN_DUMP_DIR is not being written");
    assert_contains(warnings, "Not a directory");

    setenv("QUOIN_DUMP_DIR", memset(given_memory(t, PATH_MAX + 1), 'x', PATH_MAX), 1);
    quoin_device_release(given_device(t));
    assert_int_equal(warning_count, 2);
    assert_contains(warnings, "name too long");
}

#define dump_test(function) cmocka_unit_test_setup_teardown(function, begin, end)

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        dump_test(each_variant_and_each_program_gets_a_file_of_its_own),
        dump_test(a_text_that_the_compiler_refuses_is_there),
        dump_test(a_warm_cache_is_passed_over_unless_there_is_no_compiler),
        dump_test(a_relative_folder_stays_put_and_a_long_name_is_cut),
        dump_test(devices_that_write_one_file_at_once_leave_it_whole),
        dump_test(a_folder_that_cannot_be_written_fails_nothing_and_is_logged_once),
    };
    return RUN_ONCE_ON_EVERY_DEVICE(argc, argv, tests);
}
