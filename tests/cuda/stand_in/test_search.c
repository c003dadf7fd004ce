/* Which NVRTC is chosen, among stand-ins. A real one may be installed too, so the versions here are
 * newer than any real one's, and the GPUs older than any that it knows. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "backend/cuda/nvrtc.h"
#include "install.h"
#include "testing.h"

#define PACKAGES "lib/python3.12/site-packages"
#define OLD_WHEEL PACKAGES "/nvidia/cuda_nvrtc/lib"
#define NEW_WHEEL PACKAGES "/nvidia/cu40/lib"

enum { DRIVER = 40020 };

static void describe_search(int file, uint32_t capability) {
    quoin_nvrtc nvrtc;
    quoin_text binary = {0};
    quoin_error *error = quoin_nvrtc_find(DRIVER, capability, &nvrtc);
    if (!error)
        error = quoin_nvrtc_compile(&nvrtc, &(quoin_pipeline_desc){0}, "", &binary);
    if (error)
        dprintf(file, "%s: %s", quoin_error_code(error) == QUOIN_NO_DEVICE ? "absent" : "failed",
                quoin_error_message(error));
    else
        dprintf(file, "%s: %s", nvrtc.toolchain, binary.data);
}

/* The NVRTC and what it compiles to, or the error. A chosen library stays loaded, so the search is
 * made in a child, which first calls `prepare` if there is one. */
static const char *when_searched(uint32_t capability, void (*prepare)(void)) {
    static char text[16384];
    int ends[2], status;
    assert_int_equal(pipe(ends), 0);
    pid_t child = fork();
    if (!child) {
        if (prepare)
            prepare();
        describe_search(ends[1], capability);
        _exit(0);
    }
    close(ends[1]);
    FILE *output = fdopen(ends[0], "r");
    text[fread(text, 1, sizeof text - 1, output)] = '\0';
    fclose(output);
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    return text;
}

static void given_setting(const char *name, const char *folder) {
    setenv(name, given_folder(folder), 1);
}

static void either_kind_of_wheel_is_found_with_its_builtins(void **state) {
    (void)state;
    given_setting("VIRTUAL_ENV", "venv");
    given_nvrtc("venv/" OLD_WHEEL, 39, 4, "20", true);
    assert_contains(when_searched(20, NULL), "NVRTC 39.4: cubin --gpu-architecture=sm_20");
    given_nvrtc("venv/" NEW_WHEEL, 40, 0, "20", true);
    assert_contains(when_searched(20, NULL), "NVRTC 40.0: cubin");
}

static void each_setting_leads_to_its_nvrtc(void **state) {
    (void)state;
    const char *const places[][3] = {
        {"CUDA_HOME", "a", "a/lib64"},
        {"CUDA_PATH", "b", "b/lib"},
        {"CONDA_PREFIX", "c", "c/lib"},
        {"CONDA_PREFIX", "d", "d/" NEW_WHEEL},
        {"PYTHONPATH", "e/" PACKAGES, "e/" NEW_WHEEL},
        {"HOME", "f", "f/.local/" OLD_WHEEL},
    };
    for (size_t i = 0; i < QUOIN_COUNT(places); i++) {
        given_nvrtc(places[i][2], 40, 1, "20", true);
        assert_contains(when_searched(20, NULL), "absent");
        given_setting(places[i][0], places[i][1]);
        assert_contains(when_searched(20, NULL), "NVRTC 40.1: cubin");
        unsetenv(places[i][0]);
    }
}

static void enter_the_folder(void) {
    if (chdir(given_folder(".")) != 0)
        _exit(1);
}

static void a_relative_setting_is_ignored(void **state) {
    (void)state;
    given_nvrtc("venv/" NEW_WHEEL, 40, 0, "20", true);
    setenv("VIRTUAL_ENV", "venv", 1);
    setenv("PYTHONPATH", "venv/" PACKAGES, 1);
    assert_contains(when_searched(20, enter_the_folder), "absent");
}

static void one_that_knows_the_gpu_wins_over_a_newer_one(void **state) {
    (void)state;
    given_setting("CUDA_HOME", "toolkit");
    given_setting("VIRTUAL_ENV", "venv");
    given_nvrtc("toolkit/lib", 40, 0, "20 30", true);
    given_nvrtc("venv/" OLD_WHEEL, 39, 8, "10 20 35", true);
    assert_contains(when_searched(30, NULL), "NVRTC 40.0: cubin --gpu-architecture=sm_30");
    assert_contains(when_searched(10, NULL), "NVRTC 39.8: cubin --gpu-architecture=sm_10");
    assert_contains(when_searched(35, NULL), "NVRTC 39.8: cubin --gpu-architecture=sm_35");
}

static void a_gpu_newer_than_nvrtc_gets_ptx(void **state) {
    (void)state;
    given_setting("CUDA_HOME", "toolkit");
    given_nvrtc("toolkit/lib", 40, 2, "10 20 21 40", true);
    assert_contains(when_searched(33, NULL),
                    "NVRTC 40.2 (PTX for compute_20): ptx --gpu-architecture=compute_20");
}

static void the_reason_names_the_cure_and_each_nvrtc_passed_over(void **state) {
    (void)state;
    given_setting("CUDA_HOME", "a");
    given_setting("CUDA_PATH", "b");
    given_nvrtc("a/lib", 41, 0, "20", true);
    given_nvrtc("a/lib", 40, 3, "10", true);
    given_nvrtc("b/lib", 40, 0, "30", true);
    given_nvrtc("b/lib", 39, 0, "20", false);
    const char *reason = when_searched(20, NULL);
    assert_contains(reason, "absent: found no NVRTC for compute capability 2.0");
    assert_contains(reason, "pip install nvidia-cuda-nvrtc-cu12");
    assert_contains(reason, "NVRTC 41.0 needs a newer driver");
    assert_contains(reason, "NVRTC 40.3 does not know this GPU, and its PTX needs a newer driver");
    assert_contains(reason, "NVRTC 40.0 does not compile for so old a GPU");
    assert_contains(reason, "NVRTC 39.0 has no libnvrtc-builtins.so.39.0");
    assert_contains(reason, "/b/lib/libnvrtc.so.39)");
}

static void native_source_gets_the_headers_of_each_layout(void **state) {
    (void)state;
    given_setting("VIRTUAL_ENV", "venv");
    given_nvrtc("venv/" OLD_WHEEL, 39, 0, "20", true);
    given_folder("venv/" PACKAGES "/nvidia/cuda_runtime/include");
    assert_contains(when_searched(20, NULL), "/cuda_runtime/include ");
    given_nvrtc("venv/" NEW_WHEEL, 40, 0, "20", true);
    given_folder("venv/" NEW_WHEEL "/../include/cccl");
    assert_contains(when_searched(20, NULL), "/include/cccl ");
}

static void run_out_of_files(void) {
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, limit.rlim_max});
}

static void search_once_without_files(void) {
    struct rlimit limit;
    quoin_nvrtc nvrtc;
    getrlimit(RLIMIT_NOFILE, &limit);
    run_out_of_files();
    quoin_error_release(quoin_nvrtc_find(DRIVER, 20, &nvrtc));
    setrlimit(RLIMIT_NOFILE, &limit);
}

static void a_shortage_is_named_and_not_remembered(void **state) {
    (void)state;
    given_setting("VIRTUAL_ENV", "venv");
    given_nvrtc("venv/" NEW_WHEEL, 40, 0, "20", true);
    const char *reason = when_searched(20, run_out_of_files);
    assert_contains(reason, "failed: ");
    assert_contains(reason, "open files");
    assert_contains(when_searched(20, search_once_without_files), "NVRTC 40.0: cubin");
}

#define search_test(function) cmocka_unit_test_setup_teardown(function, install_begin, install_end)

int main(void) {
    const struct CMUnitTest tests[] = {
        search_test(either_kind_of_wheel_is_found_with_its_builtins),
        search_test(each_setting_leads_to_its_nvrtc),
        search_test(a_relative_setting_is_ignored),
        search_test(one_that_knows_the_gpu_wins_over_a_newer_one),
        search_test(a_gpu_newer_than_nvrtc_gets_ptx),
        search_test(the_reason_names_the_cure_and_each_nvrtc_passed_over),
        search_test(native_source_gets_the_headers_of_each_layout),
        search_test(a_shortage_is_named_and_not_remembered),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
