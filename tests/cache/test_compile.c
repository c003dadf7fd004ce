/* The compile cache: within a device, between devices, and between processes. */
#include <pthread.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/sha256.h"
#include "folder.h"
#include "runtime/open.h"
#include "runtime/program/pipeline.h"

#ifdef __APPLE__
extern char **environ;
#endif

enum { ITEMS = 8, CHILD_SUCCESS = 10 };

static const quoin_program_desc plain = {
    .source = "#ifndef VALUE\n#define VALUE 7\n#endif\n"
              "kernel void set(global int *out) { out[get_global_id(0)] = VALUE; }\n",
    .path = "set.cl"};

static const char *self;

/* Makes its own program and kernel, and reads the last item of eight. */
static quoin_error *run(quoin_stream *stream, const quoin_program_desc *desc, size_t items,
                        size_t group_size, int *value) {
    quoin_program *program = quoin_program_create(quoin_stream_device(stream), desc);
    quoin_kernel *kernel = quoin_kernel_create(program, "set");
    quoin_buffer *out = quoin_buffer_create(
        stream, &(quoin_buffer_desc){.size = ITEMS * sizeof(int), .zeroed = true});
    quoin_launch(
        stream, kernel,
        &(quoin_launch_desc){QUOIN_ITEMS(items), .group_size = {group_size}, QUOIN_ARGS(out)});
    quoin_error *error = quoin_read(stream, out, (ITEMS - 1) * sizeof(int), value, sizeof *value);
    QUOIN_RELEASE(program, kernel, out);
    return error;
}

/* The compilations that a fresh device needs in order to give the value. */
static uint64_t compilations_for(fixture *t, const char *folder, const quoin_program_desc *desc,
                                 size_t group_size, int expected) {
    quoin_device *device = open_with_cache(t, folder);
    int value = 0;
    expect_success(run(quoin_device_stream(device), desc, ITEMS, group_size, &value));
    assert_int_equal(value, expected);
    quoin_stats stats = quoin_device_stats(device);
    assert_int_equal(stats.compilations + stats.cache_hits, 1);
    quoin_device_release(device);
    return stats.compilations;
}

static uint64_t plain_compilations(fixture *t) {
    return compilations_for(t, "cache", &plain, ITEMS, 7);
}

/* ---- Other processes: this program again, which exits with its count of compilations ---- */

static int child_main(const char *name, const char *folder, bool has_path) {
    if (!has_path) {
        setenv("PATH", folder, 1);
        unsetenv("QUOIN_CC");
    }
    quoin_device *device;
    int value = 0;
    quoin_error *error =
        quoin_device_open(&(quoin_device_desc){.name = name, .cache_dir = folder}, &device);
    if (!error)
        error = run(quoin_device_stream(device), &plain, ITEMS, ITEMS, &value);
    fputs(quoin_error_message(error), stderr);
    int status = value == 7 ? CHILD_SUCCESS + (int)quoin_device_stats(device).compilations : 1;
    QUOIN_RELEASE(error, device);
    return status;
}

static pid_t start_child(fixture *t, const char *mode) {
    const char *words[] = {self, mode, quoin_device_describe(t->device)->name, path_to(t, "cache"),
                           NULL};
    pid_t child;
    assert_int_equal(posix_spawn(&child, self, NULL, NULL, (char **)words, environ), 0);
    return child;
}

static int compilations_of(pid_t child) {
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFEXITED(status) && WEXITSTATUS(status) >= CHILD_SUCCESS);
    return WEXITSTATUS(status) - CHILD_SUCCESS;
}

static void a_second_process_compiles_nothing_and_needs_no_compiler(void **state) {
    assert_int_equal(compilations_of(start_child(*state, "--child")), 1);
    assert_int_equal(compilations_of(start_child(*state, "--child-without-path")), 0);
}

static void eight_processes_share_an_empty_cache(void **state) {
    pid_t children[8];
    for (size_t i = 0; i < 8; i++)
        children[i] = start_child(*state, "--child");
    for (size_t i = 0; i < 8; i++)
        assert_in_range(compilations_of(children[i]), 0, 1);
    assert_int_equal(describe_cache(*state).kernels, 1);
    assert_int_equal(compilations_of(start_child(*state, "--child")), 0);
}

/* ---- Keys and entries ---- */

static void whatever_changes_the_code_changes_the_key(void **state) {
    fixture *t = *state;
    quoin_program_desc desc = {.path = path_to(t, "set.cl")};
    write_file(desc.path,
               "#include \"value.h\"\n"
               "kernel void set(global int *out) { out[get_global_id(0)] = VALUE + B; }");
    write_file(path_to(t, "value.h"), "#define VALUE 1\n");
    desc.options = "-D B=10";
    assert_int_equal(compilations_for(t, "cache", &desc, ITEMS, 11), 1);
    assert_int_equal(compilations_for(t, "cache", &desc, ITEMS, 11), 0);
    write_file(path_to(t, "value.h"), "#define VALUE 2\n");
    assert_int_equal(compilations_for(t, "cache", &desc, ITEMS, 12), 1);
    desc.options = "-D B=20";
    assert_int_equal(compilations_for(t, "cache", &desc, ITEMS, 22), 1);
    assert_int_equal(compilations_for(t, "cache", &desc, ITEMS / 2, 22), 1);
    desc.bounds = QUOIN_BOUNDS_OFF;
    assert_int_equal(compilations_for(t, "cache", &desc, ITEMS, 22), 1);
    assert_int_equal(describe_cache(t).kernels, 5);
}

static void a_cached_kernel_reports_faults_as_a_fresh_one_does(void **state) {
    const char *messages[2];
    for (size_t i = 0; i < 2; i++) {
        quoin_device *device = open_with_cache(*state, "cache");
        int value;
        quoin_error *error = run(quoin_device_stream(device), &plain, ITEMS + 1, ITEMS + 1, &value);
        messages[i] = expect_failure(*state, error, QUOIN_OUT_OF_BOUNDS);
        assert_int_equal(quoin_device_stats(device).cache_hits, i);
        quoin_device_release(device);
    }
    assert_contains(messages[1], "set.cl:4");
    assert_string_equal(messages[0], messages[1]);
}

static void flip_at(const char *path, long offset, int from) {
    FILE *file = fopen(path, "r+");
    assert_non_null(file);
    fseek(file, offset, from);
    int byte = fgetc(file);
    fseek(file, -1, SEEK_CUR);
    fputc(byte ^ 1, file);
    fclose(file);
}

static void flip_version(const char *path) {
    flip_at(path, 7, SEEK_SET);
}

static void flip_manifest(const char *path) {
    flip_at(path, 120, SEEK_SET);
}

static void flip_binary(const char *path) {
    flip_at(path, -100, SEEK_END);
}

static void cut_short(const char *path) {
    assert_int_equal(truncate(path, 300), 0);
}

static void cut_to_nothing(const char *path) {
    assert_int_equal(truncate(path, 0), 0);
}

static void open_to_others(const char *path) {
    assert_int_equal(chmod(path, 0666), 0);
}

static void make_old(const char *path) {
    assert_int_equal(utimes(path, (struct timeval[2]){{.tv_sec = 1000}, {.tv_sec = 1000}}), 0);
}

static void expect_private(const char *path) {
    struct stat status;
    assert_int_equal(stat(path, &status), 0);
    assert_int_equal(status.st_mode & 077, 0);
}

static void a_damaged_or_untrusted_entry_is_rebuilt(void **state) {
    void (*const damages[])(const char *) = {flip_version, flip_manifest,  flip_binary,
                                             cut_short,    cut_to_nothing, open_to_others};
    assert_int_equal(plain_compilations(*state), 1);
    for (size_t i = 0; i < QUOIN_COUNT(damages); i++) {
        for_each_entry(*state, damages[i]);
        assert_int_equal(plain_compilations(*state), 1);
    }
    assert_int_equal(plain_compilations(*state), 0);
    expect_private(path_to(*state, "cache"));
    for_each_entry(*state, expect_private);
}

static void a_folder_that_cannot_be_written_costs_only_speed(void **state) {
    write_file(path_to(*state, "file"), "no folder can be made here");
    assert_int_equal(compilations_for(*state, "file/cache", &plain, ITEMS, 7), 1);
    assert_int_equal(compilations_for(*state, "file/cache", &plain, ITEMS, 7), 1);
}

/* Root can write anyway, and then only the hit shows anything. */
static void a_read_only_cache_still_serves_its_entries(void **state) {
    fixture *t = *state;
    assert_int_equal(plain_compilations(t), 1);
    assert_int_equal(chmod(path_to(t, "cache"), 0500), 0);
    assert_int_equal(plain_compilations(t), 0);
    assert_int_equal(compilations_for(t, "cache", &plain, 1, 7), 1);
    assert_int_equal(chmod(path_to(t, "cache"), 0700), 0);
    assert_int_equal(describe_cache(t).kernels, geteuid() ? 1 : 2);
}

static const quoin_backend_ops *real_ops;
static struct rlimit usual_file_limit;

/* The room runs out between loading a kernel and keeping it, and comes back with the warning. */
static quoin_error *load_and_fill_the_disk(void *native, const quoin_pipeline_desc *desc,
                                           const void *binary, size_t size,
                                           quoin_pipeline *pipeline) {
    quoin_error *error = real_ops->load(native, desc, binary, size, pipeline);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){100, usual_file_limit.rlim_max});
    return error;
}

static void note_warning(void *user, quoin_log_level level, const char *message) {
    (void)level;
    setrlimit(RLIMIT_FSIZE, &usual_file_limit);
    snprintf(user, 256, "%s", message);
}

static void expect_a_manifest(const char *path) {
    assert_string_equal(strrchr(path, '.'), ".manifest");
}

static void a_full_disk_costs_only_speed(void **state) {
    fixture *t = *state;
    real_ops = t->device->ops;
    quoin_backend_ops ops = *real_ops;
    ops.load = load_and_fill_the_disk;
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &usual_file_limit), 0);
    char warning[256] = "";
    const quoin_device_desc desc = {.cache_dir = path_to(t, "cache"),
                                    .log = note_warning,
                                    .user = warning,
                                    .log_level = QUOIN_LOG_WARNING};
    quoin_device *device;
    expect_success(quoin_device_open_backend(&ops, 0, &desc, &device));
    int value = 0;
    quoin_error *error = run(quoin_device_stream(device), &plain, ITEMS, ITEMS, &value);
    setrlimit(RLIMIT_FSIZE, &usual_file_limit);
    quoin_device_release(device);

    expect_success(error);
    assert_int_equal(value, 7);
    assert_contains(warning, "the cache is not being kept");
    assert_int_equal(describe_cache(t).kernels, 0);
    for_each_entry(t, expect_a_manifest);
}

static void the_entry_unused_for_longest_is_evicted(void **state) {
    fixture *t = *state;
    quoin_program_desc second = plain, third = plain;
    second.options = "-DVALUE=8";
    third.options = "-DVALUE=9";
    plain_compilations(t);
    char limit[32];
    snprintf(limit, sizeof limit, "%zu", (size_t)describe_cache(t).bytes * 5 / 2);
    setenv("QUOIN_CACHE_LIMIT", limit, 1);
    compilations_for(t, "cache", &second, ITEMS, 8);
    for_each_entry(t, make_old);
    assert_int_equal(plain_compilations(t), 0);
    compilations_for(t, "cache", &third, ITEMS, 9);

    quoin_cache_info info = describe_cache(t);
    assert_int_equal(info.kernels, 2);
    assert_in_range(info.bytes, 1, info.limit_bytes);
    assert_int_equal(plain_compilations(t), 0);

    setenv("QUOIN_CACHE_LIMIT", "3M", 1);
    assert_int_equal(describe_cache(t).limit_bytes, 3 << 20);
    setenv("QUOIN_CACHE_LIMIT", "plenty", 1);
    assert_contains(expect_failure(t, quoin_cache_describe(NULL, &info), QUOIN_INVALID_ARGUMENT),
                    "QUOIN_CACHE_LIMIT");
    unsetenv("QUOIN_CACHE_LIMIT");
}

static void clearing_removes_only_entries(void **state) {
    fixture *t = *state;
    expect_success(quoin_cache_clear(path_to(t, "cache")));
    plain_compilations(t);
    write_file(path_to(t, "cache/notes.kernel"), "not an entry");
    expect_success(quoin_cache_clear(path_to(t, "cache")));
    assert_int_equal(describe_cache(t).bytes, 0);
    assert_int_equal(access(path_to(t, "cache/notes.kernel"), F_OK), 0);
}

static void a_dry_run_warms_the_cache(void **state) {
    quoin_device *device = open_with_cache(*state, "cache");
    quoin_stream *dry;
    expect_success(quoin_stream_create(device, &(quoin_stream_desc){.dry_run = true}, &dry));
    int value = -1;
    expect_success(run(dry, &plain, ITEMS, ITEMS, &value));
    assert_int_equal(value, 0);
    QUOIN_RELEASE(dry, device);
    assert_int_equal(plain_compilations(*state), 0);
}

static void a_variant_is_described_and_looked_for_without_compiling(void **state) {
    const quoin_variant variant = {.group_size = {ITEMS, 1, 1}};
    for (int is_warm = 0; is_warm < 2; is_warm++) {
        quoin_device *device = open_with_cache(*state, "cache");
        quoin_program *program = quoin_program_create(device, &plain);
        quoin_kernel *kernel = quoin_kernel_create(program, "set");
        const quoin_manifest *manifest, *again;
        expect_success(quoin_kernel_variant_manifest(kernel, &variant, &manifest));
        expect_success(quoin_kernel_variant_manifest(kernel, &variant, &again));
        assert_ptr_equal(manifest, again);
        assert_memory_equal(&manifest->variant, &variant, sizeof variant);
        assert_int_equal(manifest->sites[0].line, 4);
        assert_int_equal(quoin_kernel_has_pipeline(kernel, &variant), is_warm);
        quoin_stats stats = quoin_device_stats(device);
        assert_int_equal(stats.compilations + stats.cache_hits, 0);

        const quoin_pipeline *pipeline;
        expect_success(quoin_kernel_pipeline(kernel, &variant, 0, &pipeline));
        assert_true(quoin_kernel_has_pipeline(kernel, &variant));
        assert_false(quoin_kernel_has_pipeline(kernel, &(quoin_variant){.group_size = {1, 1, 1}}));
        QUOIN_RELEASE(kernel, program, device);
    }
    assert_int_equal(describe_cache(*state).kernels, 1);
}

/* ---- Within a device ---- */

static void *run_plain(void *device) {
    int value;
    return run(quoin_device_stream(device), &plain, ITEMS, ITEMS, &value);
}

static void threads_that_want_one_kernel_compile_it_once(void **state) {
    quoin_device *device = open_with_cache(*state, "");
    pthread_t threads[6];
    for (size_t i = 0; i < QUOIN_COUNT(threads); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, run_plain, device), 0);
    for (size_t i = 0; i < QUOIN_COUNT(threads); i++) {
        void *error;
        pthread_join(threads[i], &error);
        expect_success(error);
    }
    expect_success(run_plain(device));
    assert_int_equal(quoin_device_stats(device).compilations, 1);
    quoin_device_release(device);
}

static quoin_device *given_compiler(fixture *t, const char *script) {
    if (strcmp(quoin_device_describe(t->device)->backend, "cpu") != 0) {
        print_message("skipped: only the CPU's compiler can be replaced\n");
        skip();
    }
    const char *path = path_to(t, "compiler");
    if (script) {
        write_file(path, script);
        assert_int_equal(chmod(path, 0700), 0);
    }
    quoin_device *device;
    expect_success(quoin_device_open(
        &(quoin_device_desc){.name = "cpu", .cc = path, .cache_dir = path_to(t, "cache")},
        &device));
    return device;
}

static void a_failed_compile_is_not_repeated(void **state) {
    quoin_device *device = given_compiler(*state, "#!/bin/sh\necho out of order >&2\nexit 3\n");
    for (int i = 0; i < 3; i++)
        assert_contains(expect_failure(*state, run_plain(device), QUOIN_COMPILE_FAILED),
                        "status 3:\nout of order");
    assert_int_equal(quoin_device_stats(device).compilations, 1);
    quoin_device_release(device);
}

/* The cautious attempt would give a slow kernel, which the cache would then keep. */
static void an_interrupted_compiler_is_run_again_as_before(void **state) {
    quoin_device *device = given_compiler(*state, "#!/bin/sh\n"
                                                  "case \"$*\" in *-DGENERIC*) exit 1 ;; esac\n"
                                                  "[ -e \"$0.ran\" ] && exec cc \"$@\"\n"
                                                  "touch \"$0.ran\"\n"
                                                  "kill $$\n");
    expect_success(run_plain(device));
    quoin_device_release(device);
}

static void a_missing_compiler_is_named(void **state) {
    quoin_device *device = given_compiler(*state, NULL);
    assert_contains(expect_failure(*state, run_plain(device), QUOIN_COMPILE_FAILED), "QUOIN_CC");
    quoin_device_release(device);
}

static void *run_other(void *device) {
    int value;
    return run(quoin_device_stream(device), &plain, ITEMS, 1, &value);
}

/* The compiler goes on only once two of it are running. It also is not the one that filled the
 * cache, so it is asked again for the kernel that is there. */
static void another_compiler_builds_different_kernels_in_parallel(void **state) {
    quoin_device *device =
        given_compiler(*state, "#!/bin/sh\n"
                               "touch \"$0.$$\"\n"
                               "for _ in $(seq 600); do\n"
                               "  [ $(ls \"$0\".* | wc -l) = 2 ] && exec cc \"$@\"\n"
                               "  sleep 0.1\n"
                               "done\n");
    assert_int_equal(plain_compilations(*state), 1);
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, run_other, device), 0);
    expect_success(run_plain(device));
    void *error;
    pthread_join(thread, &error);
    expect_success(error);
    assert_int_equal(quoin_device_stats(device).compilations, 2);
    quoin_device_release(device);
}

static void limits_are_checked_before_the_vendors_compiler(void **state) {
    quoin_device *device = open_with_cache(*state, "");
    quoin_program_desc desc = {.source = "kernel void set(global int *out) {\n"
                                         "    local int big[1 << 18];\n"
                                         "    big[out[0] + get_local_id(0)] = 1;\n"
                                         "    barrier(CLK_LOCAL_MEM_FENCE);\n"
                                         "    out[get_global_id(0)] = big[out[1]];\n"
                                         "}\n"};
    int value;
    quoin_error *error = run(quoin_device_stream(device), &desc, ITEMS, ITEMS, &value);
    const char *message = expect_failure(*state, error, QUOIN_RESOURCE_LIMIT);
    assert_contains(message, "local memory");
    assert_contains(message, "'big' at <source>:2");

    desc.source = "kernel void set(global int *out) {\n"
                  "    int small[9];\n"
                  "    int big[1 << 20];\n"
                  "    small[out[0]] = big[out[1]] = 1;\n"
                  "    out[0] = big[out[2]] + small[out[3]];\n"
                  "}\n";
    error = run(quoin_device_stream(device), &desc, ITEMS, ITEMS, &value);
    message = expect_failure(*state, error, QUOIN_RESOURCE_LIMIT);
    assert_contains(message, "private memory");
    assert_contains(message, "'big' at <source>:3");
    assert_int_equal(quoin_device_stats(device).compilations, 0);
    quoin_device_release(device);
}

static void the_hash_is_sha_256(void **state) {
    (void)state;
    static const char text[] = "abcdbcdecdefdefgefghfghighijhijkijkljklmklmnlmnomnopnopq";
    assert_memory_equal(quoin_sha256_of("", 0).bytes, "\xe3\xb0\xc4\x42\x98\xfc\x1c\x14", 8);
    assert_memory_equal(quoin_sha256_of("abc", 3).bytes, "\xba\x78\x16\xbf\x8f\x01\xcf\xea", 8);
    quoin_sha256 hash = {0};
    quoin_sha256_add(&hash, text, 5);
    quoin_sha256_add(&hash, text + 5, strlen(text) - 5);
    assert_memory_equal(quoin_sha256_finish(&hash).bytes + 24, "\xf6\xec\xed\xd4\x19\xdb\x06\xc1",
                        8);
}

int main(int argc, char **argv) {
    if (argc == 4)
        return child_main(argv[2], argv[3], !strcmp(argv[1], "--child"));
    self = argv[0];
    const struct CMUnitTest tests[] = {
        folder_test(a_second_process_compiles_nothing_and_needs_no_compiler),
        folder_test(eight_processes_share_an_empty_cache),
        folder_test(whatever_changes_the_code_changes_the_key),
        folder_test(a_cached_kernel_reports_faults_as_a_fresh_one_does),
        folder_test(a_damaged_or_untrusted_entry_is_rebuilt),
        folder_test(a_folder_that_cannot_be_written_costs_only_speed),
        folder_test(a_read_only_cache_still_serves_its_entries),
        folder_test(a_full_disk_costs_only_speed),
        folder_test(the_entry_unused_for_longest_is_evicted),
        folder_test(clearing_removes_only_entries),
        folder_test(a_dry_run_warms_the_cache),
        folder_test(a_variant_is_described_and_looked_for_without_compiling),
        folder_test(threads_that_want_one_kernel_compile_it_once),
        folder_test(a_failed_compile_is_not_repeated),
        folder_test(an_interrupted_compiler_is_run_again_as_before),
        folder_test(a_missing_compiler_is_named),
        folder_test(another_compiler_builds_different_kernels_in_parallel),
        folder_test(limits_are_checked_before_the_vendors_compiler),
        cmocka_unit_test(the_hash_is_sha_256),
    };
    return RUN_ONCE_ON_EVERY_DEVICE(argc, argv, tests);
}
