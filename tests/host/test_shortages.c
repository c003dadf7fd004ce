/* A shortage gets an error that names it, and is forgotten once it is over. */
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#ifdef __linux__
#include <sys/mount.h>
#endif

#include "base/process.h"
#include "guest.h"

/* Lets the process open only so many more descriptors. */
static void leave_descriptors(int count) {
    int limit = 0;
    for (; fcntl(limit, F_GETFD) >= 0 || count--; limit++) {
    }
    struct rlimit now;
    getrlimit(RLIMIT_NOFILE, &now);
    now.rlim_cur = (rlim_t)limit;
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &now), 0);
}

static void a_kernel_works_once_there_are_descriptors_again(void **state) {
    quoin_device *device = open_cpu((quoin_device_desc){0});
    quoin_kernel *kernel = kernel_that_writes(device, 1);
    for (int count = 0; count < 2; count++) {
        leave_descriptors(count);
        const char *message =
            expect_failure(*state, run_kernel(device, kernel, 1), QUOIN_IO_FAILED);
        assert_contains(message, strerror(EMFILE));
        assert_null(strstr(message, "TMPDIR"));
    }
    leave_descriptors(64);
    expect_success(run_kernel(device, kernel, 1));
    QUOIN_RELEASE(kernel, device);
}

static void an_include_that_cannot_be_opened_for_now_is_no_compile_error(void **state) {
    fixture *t = *state;
    write_file("empty.h", "");
    leave_descriptors(0);
    quoin_program *program =
        quoin_program_create(t->device, &(quoin_program_desc){.source = "#include \"empty.h\"\n"});
    leave_descriptors(64);
    assert_contains(expect_failure(t, quoin_program_check(program), QUOIN_IO_FAILED),
                    strerror(EMFILE));
    quoin_program_release(program);
}

static void a_warm_cache_without_a_compiler_names_the_shortage(void **state) {
    quoin_device *device = open_cpu((quoin_device_desc){.cache_dir = "cache"});
    expect_success(run_new_kernel(device, 1));
    quoin_device_release(device);
    device = open_cpu((quoin_device_desc){.cache_dir = "cache", .cc = "./absent"});
    leave_descriptors(0);
    assert_contains(expect_failure(*state, run_new_kernel(device, 1), QUOIN_IO_FAILED),
                    strerror(EMFILE));
    leave_descriptors(64);
    expect_success(run_new_kernel(device, 1));
    quoin_device_release(device);
}

static void a_cache_that_could_not_be_written_is_tried_again(void **state) {
    write_file("cache", "not a folder");
    quoin_device *device = open_cpu((quoin_device_desc){.cache_dir = "cache"});
    expect_success(run_new_kernel(device, 1));
    assert_int_equal(unlink("cache"), 0);
    expect_success(run_new_kernel(device, 2));
    quoin_device_release(device);
    assert_int_equal(describe_cache(*state).kernels, 1);
}

/* The complaints are as gcc 12, GNU ld and dash word them. */
static void a_compiler_in_trouble_is_tried_again_with_the_same_flags(void **state) {
    static const struct {
        const char *script, *cause;
        quoin_code code;
    } troubles[] = {
        {"kill -KILL $$", "was killed", QUOIN_OUT_OF_MEMORY},
        {"exit 137", "was killed", QUOIN_OUT_OF_MEMORY},
        {"echo 'cc: fatal error: Killed signal terminated program cc1'", "was killed",
         QUOIN_OUT_OF_MEMORY},
        {"echo 'virtual memory exhausted: Cannot allocate memory'", "ran out of memory",
         QUOIN_OUT_OF_MEMORY},
        {"echo 'cc: cannot execute cc1: vfork: Resource temporarily unavailable'", "a process",
         QUOIN_OUT_OF_MEMORY},
        {"echo 'cc: fatal error: pipe: Too many open files'", "descriptors", QUOIN_IO_FAILED},
        {"echo 'ld: final link failed: No space left on device'", "set TMPDIR", QUOIN_IO_FAILED},
        {"touch \"$TMPDIR/left.o\"; kill -TERM $$", "was interrupted", QUOIN_IO_FAILED},
        {"exec ./absent", "one of its parts", QUOIN_COMPILE_FAILED},
    };
    quoin_device *device = open_cpu((quoin_device_desc){.cc = "./cc"});
    quoin_kernel *kernel = kernel_that_writes(device, 1);
    assert_contains(expect_failure(*state, run_kernel(device, kernel, 1), QUOIN_COMPILE_FAILED),
                    "'./cc' was not found");
    for (size_t i = 0; i < QUOIN_COUNT(troubles); i++) {
        char script[256];
        snprintf(script, sizeof script,
                 "case \"$*\" in *-DGENERIC*) touch slow ;; esac\n%s\nexit 1", troubles[i].script);
        write_script("cc", script);
        assert_contains(expect_failure(*state, run_kernel(device, kernel, 1), troubles[i].code),
                        troubles[i].cause);
    }
    assert_int_equal(count_files("slow") + count_files("quoin-*"), 0);
    write_script("cc", "exec cc \"$@\"");
    expect_success(run_kernel(device, kernel, 1));
    QUOIN_RELEASE(kernel, device);
}

/* gcc crashes like this if it cannot even be mapped into memory. */
static void a_crash_gets_simpler_flags_and_is_not_remembered(void **state) {
    static const char *const crashes[] = {
        "kill -SEGV $$",
        "echo 'cc: internal compiler error: Segmentation fault signal terminated program cc1'"};
    quoin_device *device = open_cpu((quoin_device_desc){.cc = "./cc"});
    for (size_t i = 0; i < QUOIN_COUNT(crashes); i++) {
        char script[256];
        snprintf(script, sizeof script, "ulimit -c 0\n%s\nexit 4", crashes[i]);
        write_script("cc", script);
        assert_contains(expect_failure(*state, run_new_kernel(device, 1), QUOIN_COMPILE_FAILED),
                        "crashed");
    }
    write_script("cc", "case \"$*\" in *-DGENERIC*) exec cc \"$@\" ;; esac\nexit 139");
    expect_success(run_new_kernel(device, 1));
    quoin_device_release(device);
}

static void a_crash_under_a_tight_memory_limit_is_a_lack_of_memory(void **state) {
#if defined(SANITIZED) || !defined(__linux__)
    skip();
#endif
    quoin_device *device = open_cpu((quoin_device_desc){.cc = "./cc"});
    write_script("cc", "exit 139");
    struct rlimit usual;
    assert_int_equal(getrlimit(RLIMIT_DATA, &usual), 0);
    assert_int_equal(setrlimit(RLIMIT_DATA, &(struct rlimit){500 << 20, usual.rlim_max}), 0);
    quoin_error *error = run_new_kernel(device, 1);
    setrlimit(RLIMIT_DATA, &usual);
    assert_contains(expect_failure(*state, error, QUOIN_OUT_OF_MEMORY), "memory limit");
    quoin_device_release(device);
}

static void an_application_that_ignores_its_children_gets_the_same_answers(void **state) {
    signal(SIGCHLD, SIG_IGN);
    quoin_device *device = open_cpu((quoin_device_desc){.cc = "./cc"});
    write_script("cc", "kill -KILL $$");
    expect_failure(*state, run_new_kernel(device, 1), QUOIN_IO_FAILED);
    write_script("cc", "echo 'error: expected a miracle'; exit 1");
    assert_contains(expect_failure(*state, run_new_kernel(device, 2), QUOIN_COMPILE_FAILED),
                    "a miracle");
    write_script("cc", "exec cc \"$@\"");
    expect_success(run_new_kernel(device, 1));
    expect_failure(*state, run_new_kernel(device, 2), QUOIN_COMPILE_FAILED);
    quoin_device_release(device);
}

static void a_program_that_hangs_is_stopped(void **state) {
    (void)state;
    static const char *const scripts[] = {"sleep 1000; :", "exec >&- 2>&-; sleep 1000; :"};
    for (size_t i = 0; i < QUOIN_COUNT(scripts); i++) {
        quoin_process_result result;
        quoin_process_run((const char *[]){"/bin/sh", "-c", scripts[i], NULL},
                          (const char *[]){"PATH=/usr/bin:/bin", NULL}, 20000000, &result);
        assert_int_equal(result.end, QUOIN_PROCESS_TIMED_OUT);
    }
}

static void a_daemon_that_keeps_the_output_open_is_not_waited_for(void **state) {
    (void)state;
    quoin_process_result result;
    quoin_process_run((const char *[]){"/bin/sh", "-c", "sleep 1000 & echo $!; exit 3", NULL},
                      (const char *[]){"PATH=/usr/bin:/bin", NULL}, UINT64_MAX, &result);
    long daemon = strtol(result.output, NULL, 10);
    assert_true(daemon > 1);
    assert_int_equal(kill((pid_t)daemon, SIGKILL), 0);
    assert_int_equal(result.end, QUOIN_PROCESS_EXITED);
    assert_int_equal(result.number, 3);
}

static void a_winner_is_not_kept_if_a_rival_could_not_be_compiled_for_now(void **state) {
    fixture *t = *state;
    write_script("cc", "exec cc \"$@\"");
    quoin_device *device = open_cpu((quoin_device_desc){.cache_dir = "cache", .cc = "./cc"});
    quoin_stream *stream = quoin_device_stream(device);
    quoin_kernel *built = kernel_that_writes(device, 1), *rival = kernel_that_writes(device, 2);
    expect_success(run_kernel(device, built, 1));
    quoin_buffer *out = quoin_buffer_create(stream, &(quoin_buffer_desc){.size = sizeof(int)});
    const quoin_launch_desc launch = {QUOIN_ITEMS(1), QUOIN_ARGS(out)};
    const quoin_candidate candidates[] = {{.kernel = rival, .launch = &launch},
                                          {.kernel = built, .launch = &launch}};
    const quoin_tune_desc desc = {.key = "put", .candidates = candidates, .candidate_count = 2};

    assert_int_equal(rename("cc", "away"), 0);
    assert_int_equal(quoin_tune(stream, &desc), QUOIN_OK);
    assert_int_equal(describe_cache(t).tunings, 0);
    assert_int_equal(rename("away", "cc"), 0);
    assert_int_equal(quoin_tune(stream, &desc), QUOIN_OK);
    assert_int_equal(describe_cache(t).tunings, 1);
    QUOIN_RELEASE(out, built, rival, device);
}

/* ---- Temporary folders ---- */

#ifdef __linux__
static bool has_own_mounts;

static void mount_memory(const char *folder, unsigned long flags, const char *options) {
    if (!has_own_mounts)
        skip_because("mounting a file system needs root");
    assert_int_equal(mount("tmpfs", folder, "tmpfs", flags, options), 0);
}

static void a_folder_with_room_for_the_source_alone_is_passed_over(void **state) {
    write_script("cc", "cat /dev/zero >\"$TMPDIR/filler\" 2>&-\nexec cc \"$@\"");
    write_script("choose", "case $TMPDIR in */small/*) exec ./cc \"$@\" ;; esac\nexec cc \"$@\"");
    assert_int_equal(mkdir("small", 0700), 0);
    mount_memory("small", 0, "size=512k");
    setenv("TMPDIR", path_to(*state, "small"), 1);
    quoin_device *device = open_cpu((quoin_device_desc){.cc = "./choose"});
    quoin_error *error = run_new_kernel(device, 1);
    quoin_device_release(device);
    size_t left = count_files("small/*");
    umount("small");
    expect_success(error);
    assert_int_equal(left, 0);
}

/* The second kernel gets the first one's descriptor, and must not get its code. */
static void kernels_load_where_no_folder_may_hold_code(void **state) {
    (void)state;
    static const char *const folders[] = {"/tmp", "/var/tmp", "/dev/shm"};
    unsetenv("TMPDIR");
    for (size_t i = 0; i < QUOIN_COUNT(folders); i++)
        mount_memory(folders[i], MS_NOEXEC, "");
    quoin_device *device = open_cpu((quoin_device_desc){0});
    quoin_error *first = run_new_kernel(device, 1), *second = run_new_kernel(device, 2);
    quoin_device_release(device);
    for (size_t i = 0; i < QUOIN_COUNT(folders); i++)
        umount(folders[i]);
    expect_success(first);
    expect_success(second);
}
#endif

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        guest_test(a_kernel_works_once_there_are_descriptors_again),
        guest_test(an_include_that_cannot_be_opened_for_now_is_no_compile_error),
        guest_test(a_warm_cache_without_a_compiler_names_the_shortage),
        guest_test(a_cache_that_could_not_be_written_is_tried_again),
        guest_test(a_compiler_in_trouble_is_tried_again_with_the_same_flags),
        guest_test(a_crash_gets_simpler_flags_and_is_not_remembered),
        guest_test(a_crash_under_a_tight_memory_limit_is_a_lack_of_memory),
        guest_test(an_application_that_ignores_its_children_gets_the_same_answers),
        cmocka_unit_test(a_program_that_hangs_is_stopped),
        cmocka_unit_test(a_daemon_that_keeps_the_output_open_is_not_waited_for),
        guest_test(a_winner_is_not_kept_if_a_rival_could_not_be_compiled_for_now),
#ifdef __linux__
        guest_test(a_folder_with_room_for_the_source_alone_is_passed_over),
        guest_test(kernels_load_where_no_folder_may_hold_code),
#endif
    };
#ifdef __linux__
    /* Only this process sees what it mounts. */
    has_own_mounts = !unshare(CLONE_NEWNS) && !mount("", "/", "", MS_REC | MS_PRIVATE, NULL);
#endif
    return RUN_ON_THE_CPU(argc, argv, tests);
}
