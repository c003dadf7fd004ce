/* The application's locale, working folder, variables, descriptors and umask change no result. */
#include <fcntl.h>
#include <locale.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/process.h"
#include "guest.h"

#ifdef __APPLE__
extern char **environ;
#endif

enum { TEXT_BYTES = 256 };

static void given_a_decimal_comma(fixture *t) {
    if (setlocale(LC_NUMERIC, "de_DE.UTF-8"))
        return;
    write_file("comma.def", "LC_NUMERIC\ndecimal_point \",\"\nthousands_sep \".\"\ngrouping 3\n"
                            "END LC_NUMERIC\n");
    quoin_process_result result;
    quoin_process_run(
        (const char *[]){"/usr/bin/localedef", "-c", "-i", "./comma.def", "./comma", NULL},
        (const char *[]){"PATH=/usr/bin:/bin", NULL}, UINT64_MAX, &result);
    setenv("LOCPATH", path_to(t, ""), 1);
    if (!setlocale(LC_NUMERIC, "comma"))
        skip_because("there is no German locale, and localedef cannot make one");
}

static void keep_text(void *user, const char *text, size_t size) {
    snprintf(user, TEXT_BYTES, "%.*s", (int)size, text);
}

static void floats_have_a_point_in_every_locale(void **state) {
    given_a_decimal_comma(*state);
    static const quoin_program_desc source = {
        .source =
            "kernel void show() { printf(\"%.2v2hlf %e %a\", (float2)(0.25f, 3), 0.5, 1.5); }"};
    char printed[TEXT_BYTES] = "", own[8];
    quoin_device *device = open_cpu((quoin_device_desc){.print = keep_text, .user = printed});
    quoin_program *program = quoin_program_create(device, &source);
    quoin_kernel *kernel = quoin_kernel_create(program, "show");
    quoin_launch(quoin_device_stream(device), kernel, &(quoin_launch_desc){QUOIN_ITEMS(1)});
    expect_success(quoin_stream_sync(quoin_device_stream(device)));
    assert_string_equal(printed, "0.25,3.00 5.000000e-01 0x1.8p+0");

    static const quoin_program_desc store = {.source =
                                                 "kernel void k(global float *x) { *x = 0.25f; }"};
    quoin_translation *ir;
    expect_success(
        quoin_translate(&store, &(quoin_translation_desc){.output = QUOIN_OUTPUT_IR}, &ir));
    assert_contains(quoin_translation_text(ir), " 0.25f");
    quoin_buffer *huge = quoin_buffer_create(quoin_device_stream(device),
                                             &(quoin_buffer_desc){.size = (size_t)3 << 49});
    assert_contains(expect_failure(*state, quoin_buffer_check(huge), QUOIN_OUT_OF_MEMORY),
                    "1.5 PiB");
    quoin_translation_release(ir);
    QUOIN_RELEASE(huge, kernel, program, device);
    snprintf(own, sizeof own, "%g", 0.5);
    assert_string_equal(own, "0,5");
}

static void relative_paths_mean_what_they_did_when_the_device_opened(void **state) {
    (void)state;
    assert_int_equal(mkdir("tools", 0700) | mkdir("elsewhere", 0700), 0);
    write_script("tools/my-cc", "exec helper \"$@\"");
    write_script("tools/helper", "exec cc \"$@\"");
    char path[PATH_MAX];
    snprintf(path, sizeof path, "tools:%s", getenv("PATH"));
    setenv("PATH", path, 1);
    quoin_device *by_path =
        open_cpu((quoin_device_desc){.cc = "tools/my-cc", .cache_dir = "cache"});
    quoin_device *by_name = open_cpu((quoin_device_desc){.cc = "my-cc"});
    assert_int_equal(chdir("elsewhere"), 0);
    expect_success(run_new_kernel(by_path, 1));
    expect_success(run_new_kernel(by_name, 1));
    QUOIN_RELEASE(by_path, by_name);
    assert_int_equal(count_files("../cache/*.kernel"), 1);
    assert_int_equal(count_files("*"), 0);
}

static void a_deleted_working_folder_is_not_replaced_by_a_later_one(void **state) {
    assert_int_equal(mkdir("gone", 0700), 0);
    assert_int_equal(chdir("gone"), 0);
    assert_int_equal(rmdir("../gone"), 0);
    quoin_device *device = open_cpu((quoin_device_desc){.cache_dir = "cache"});
    expect_success(run_new_kernel(device, 1));
    assert_int_equal(chdir(path_to(*state, "")), 0);
    expect_success(run_new_kernel(device, 2));
    quoin_device_release(device);
    assert_int_equal(count_files("*"), 0);
}

static void no_variable_is_needed(void **state) {
    (void)state;
    if (access("/usr/bin/cc", X_OK))
        skip_because("the system has no /usr/bin/cc");
    static char *none[] = {NULL};
    environ = none;
    quoin_device *device;
    expect_success(quoin_device_open(&(quoin_device_desc){.name = "cpu"}, &device));
    expect_success(run_new_kernel(device, 1));
    quoin_device_release(device);
}

static void the_compiler_gets_only_the_variables_that_do_no_harm(void **state) {
    (void)state;
    write_script("cc", "[ \"$LC_ALL $MINE\" = 'C kept' ] && exec cc \"$@\"");
    write_file("stdc-predef.h", "#error the application's header\n");
    setenv("MINE", "kept", 1);
    setenv("LC_ALL", "tr_TR", 1);
    setenv("CPATH", ".", 1);
    setenv("DEPENDENCIES_OUTPUT", "made.d", 1);
    setenv("CCC_OVERRIDE_OPTIONS", "+--no-such-option", 1);
    quoin_device *device = open_cpu((quoin_device_desc){.cc = "./cc"});
    expect_success(run_new_kernel(device, 1));
    quoin_device_release(device);
    assert_int_equal(count_files("made.d"), 0);
}

#ifdef __x86_64__
static void a_portable_kernel_ignores_the_compilers_default_processor(void **state) {
    (void)state;
    write_script("cc", "for word; do case $word in *.c)\n"
                       "    printf '#ifdef __AVX__\\n#error AVX\\n#endif\\n' >>\"$word\"\n"
                       "esac; done\n"
                       "exec cc -march=haswell \"$@\"");
    setenv("QUOIN_CPU_ISA", "portable", 1);
    quoin_device *device = open_cpu((quoin_device_desc){.cc = "./cc"});
    expect_success(run_new_kernel(device, 1));
    quoin_device_release(device);
}
#endif

static void the_cache_can_be_read_whatever_the_umask(void **state) {
    (void)state;
    umask(0177);
    quoin_device *device = open_cpu((quoin_device_desc){.cache_dir = "deep/cache"});
    expect_success(run_new_kernel(device, 1));
    quoin_device_release(device);
    struct stat status;
    assert_int_equal(stat("deep/cache", &status), 0);
    assert_int_equal(status.st_mode & 0777, 0700);
    assert_int_equal(count_files("deep/cache/*.kernel"), 1);
}

static void closed_standard_descriptors_stay_closed(void **state) {
    (void)state;
    int saved[3], taken = 0;
    fflush(NULL);
    for (int i = 0; i < 3; i++)
        saved[i] = fcntl(i, F_DUPFD_CLOEXEC, 3);
    for (int i = 0; i < 3; i++)
        close(i);
    quoin_device *device = open_cpu((quoin_device_desc){.trace_path = "trace"});
    quoin_error *error = run_new_kernel(device, 1);
    for (int i = 0; i < 3; i++)
        taken += fcntl(i, F_GETFD) >= 0;
    quoin_device_release(device);
    for (int i = 0; i < 3; i++) {
        dup2(saved[i], i);
        close(saved[i]);
    }
    expect_success(error);
    assert_int_equal(taken, 0);
}

static int count_inherited_descriptors(void) {
    int count = 0;
    for (int i = 0; i < 256; i++)
        count += fcntl(i, F_GETFD) == 0;
    return count;
}

static void the_applications_children_inherit_no_descriptor(void **state) {
    (void)state;
    int before = count_inherited_descriptors();
    quoin_device *device = open_cpu((quoin_device_desc){.trace_path = "trace"});
    expect_success(run_new_kernel(device, 1));
    assert_int_equal(count_inherited_descriptors(), before);
    quoin_device_release(device);
}

static void do_nothing(int number) {
    (void)number;
}

static void signals_do_not_disturb_a_compilation(void **state) {
    (void)state;
    struct sigaction previous;
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = do_nothing}, &previous);
    write_script("cc", "for _ in 1 2 3; do kill -USR1 $PPID; sleep 0.01; done\nexec cc \"$@\"");
    quoin_device *device = open_cpu((quoin_device_desc){.cc = "./cc"});
    quoin_error *error = run_new_kernel(device, 1);
    quoin_device_release(device);
    sigaction(SIGUSR1, &previous, NULL);
    expect_success(error);
}

static void printing_to_a_pipe_whose_reader_has_left_raises_no_signal(void **state) {
    (void)state;
    static const quoin_program_desc source = {.source = "kernel void say() { printf(\"hello\"); }"};
    quoin_device *device = open_cpu((quoin_device_desc){0});
    quoin_program *program = quoin_program_create(device, &source);
    quoin_kernel *kernel = quoin_kernel_create(program, "say");
    int ends[2], saved = dup(STDOUT_FILENO);
    assert_int_equal(pipe(ends), 0);
    signal(SIGPIPE, SIG_DFL);
    fflush(stdout);
    dup2(ends[1], STDOUT_FILENO);
    close(ends[0]);
    close(ends[1]);
    quoin_launch(quoin_device_stream(device), kernel, &(quoin_launch_desc){QUOIN_ITEMS(1)});
    quoin_error *error = quoin_stream_sync(quoin_device_stream(device));
    dup2(saved, STDOUT_FILENO);
    close(saved);
    clearerr(stdout);
    QUOIN_RELEASE(kernel, program, device);
    expect_success(error);
}

/* With the default action, a thread that took the signal would end the process. */
static void a_signal_that_the_application_blocks_waits_for_it(void **state) {
    (void)state;
    quoin_device *device = open_cpu((quoin_device_desc){0});
    expect_success(run_new_kernel(device, 1));
    sigset_t set, previous;
    sigemptyset(&set);
    sigaddset(&set, SIGUSR2);
    pthread_sigmask(SIG_BLOCK, &set, &previous);
    kill(getpid(), SIGUSR2);
    quoin_error *error = run_new_kernel(device, 1);
    int number = 0;
    sigwait(&set, &number);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    quoin_device_release(device);
    expect_success(error);
    assert_int_equal(number, SIGUSR2);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        guest_test(floats_have_a_point_in_every_locale),
        guest_test(relative_paths_mean_what_they_did_when_the_device_opened),
        guest_test(a_deleted_working_folder_is_not_replaced_by_a_later_one),
        guest_test(no_variable_is_needed),
        guest_test(the_compiler_gets_only_the_variables_that_do_no_harm),
#ifdef __x86_64__
        guest_test(a_portable_kernel_ignores_the_compilers_default_processor),
#endif
        guest_test(the_cache_can_be_read_whatever_the_umask),
        guest_test(closed_standard_descriptors_stay_closed),
        guest_test(the_applications_children_inherit_no_descriptor),
        guest_test(signals_do_not_disturb_a_compilation),
        guest_test(printing_to_a_pipe_whose_reader_has_left_raises_no_signal),
        guest_test(a_signal_that_the_application_blocks_waits_for_it),
    };
    return RUN_ON_THE_CPU(argc, argv, tests);
}
