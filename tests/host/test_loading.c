/* Where the CPU loads its kernels from, and what happens when the system refuses them.
 *
 * This program replaces dlopen, to see the paths and to refuse in the words of macOS's loader.
 */
#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef __linux__
#include <sys/mount.h>
#endif

#include "base/abi/cpu.h"
#include "base/code_folder.h"
#include "base/file.h"
#include "guest.h"

#define ENTITLEMENT "com.apple.security.cs.disable-library-validation"
#define NOT_VALID "not valid for use in process: "
#define OTHER_TEAM \
    NOT_VALID "mapping process and mapped file (non-platform) have different Team IDs"
#define QUARANTINED NOT_VALID "library load disallowed by system policy"

static struct {
    pthread_mutex_t mutex;
    const char *refusal;      /* the reason to give; NULL to load */
    const char *refused_part; /* of the paths to refuse; NULL for all */
    bool removes_file;        /* just before the next load */
    int calls;
    char path[PATH_MAX]; /* the latest */
} loader = {.mutex = PTHREAD_MUTEX_INITIALIZER};

static _Thread_local char complaint[PATH_MAX + 512];
static _Thread_local bool has_complaint;

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): they vary by system */
void *dlopen(const char *path, int flags) {
    void *(*real)(const char *, int);
    *(void **)&real = dlsym(RTLD_NEXT, "dlopen");
    pthread_mutex_lock(&loader.mutex);
    loader.calls++;
    snprintf(loader.path, sizeof loader.path, "%s", path ? path : "");
    if (loader.removes_file) {
        loader.removes_file = false;
        unlink(loader.path);
    }
    has_complaint =
        loader.refusal && (!loader.refused_part || strstr(loader.path, loader.refused_part));
    if (has_complaint)
        snprintf(complaint, sizeof complaint, "dlopen: tried: (code signature in <0> '%s' %s)",
                 loader.path, loader.refusal);
    pthread_mutex_unlock(&loader.mutex);
    return has_complaint ? NULL : real(path, flags);
}

char *dlerror(void) {
    if (has_complaint) {
        has_complaint = false;
        return complaint;
    }
    char *(*real)(void);
    *(void **)&real = dlsym(RTLD_NEXT, "dlerror");
    return real();
}

static size_t count_all_but_manifests(void) {
    return count_files("cache/*") - count_files("cache/*.manifest");
}

static _Atomic int logged, logged_entitlements;

static void count_message(void *user, quoin_log_level level, const char *message) {
    (void)user, (void)level;
    logged++;
    logged_entitlements += strstr(message, ENTITLEMENT) != NULL;
}

static int begin(void **state) {
    loader.refusal = loader.refused_part = NULL;
    loader.calls = 0;
    logged = 0;
    logged_entitlements = 0;
    return guest_begin(state);
}

static quoin_device *open_cached(const char *folder) {
    return open_cpu((quoin_device_desc){.cache_dir = folder, .log = count_message});
}

/* The compilations that a new device needs for the kernel. */
static uint64_t run_once(const char *folder, int value) {
    quoin_device *device = open_cached(folder);
    expect_success(run_new_kernel(device, value));
    uint64_t compilations = quoin_device_stats(device).compilations;
    quoin_device_release(device);
    return compilations;
}

static bool was_loaded_from_cache(void) {
    return strstr(loader.path, "/cache/") && !access(loader.path, F_OK);
}

static struct stat status_of(const char *path) {
    struct stat status;
    assert_int_equal(lstat(path, &status), 0);
    return status;
}

/* Compiles the kernel that writes 1 into "cache", and gives its library's path. */
static const char *given_library(fixture *t) {
    char *path = given_memory(t, PATH_MAX);
    quoin_error *unfit = quoin_code_folder_resolve(".", path);
    if (unfit)
        skip_because(expect_failure(t, unfit, QUOIN_IO_FAILED));
    assert_int_equal(run_once("cache", 1), 1);
    assert_true(was_loaded_from_cache());
    return memcpy(path, loader.path, PATH_MAX);
}

static void make_old(const char *path) {
    assert_int_equal(utimes(path, (struct timeval[2]){{.tv_sec = 1000}, {.tv_sec = 1000}}), 0);
}

/* ---- A stable path ---- */

static void every_device_loads_the_same_untouched_file(void **state) {
    const char *library = given_library(*state);
    make_old(library);
    struct stat before = status_of(library);
    assert_int_equal(before.st_mode & 0777, 0400);
    quoin_device *first = open_cached("cache"), *second = open_cached("cache");
    expect_success(run_new_kernel(first, 1));
    expect_success(run_new_kernel(second, 1));
    assert_string_equal(loader.path, library);
    quoin_device_release(first);
    expect_success(run_new_kernel(second, 1));
    quoin_device_release(second);

    struct stat after = status_of(library);
    assert_true(after.st_ino == before.st_ino && after.st_mtime == before.st_mtime);
    assert_int_equal(logged, 0);
}

static void a_library_that_another_copy_of_quoin_has_loaded_is_left_to_it(void **state) {
    static const quoin_abi_cpu_slow_paths others = {0};
    void *library = dlopen(given_library(*state), RTLD_NOW | RTLD_LOCAL);
    assert_non_null(library);
    const quoin_abi_cpu_slow_paths **slot = dlsym(library, QUOIN_ABI_CPU_SLOW_PATHS);
    assert_non_null(slot);
    *slot = &others;
    assert_int_equal(run_once("cache", 1), 0);
    assert_false(was_loaded_from_cache());
    assert_ptr_equal(*slot, &others);
    dlclose(library);
}

static void processes_share_the_file_while_it_is_removed_and_written_again(void **state) {
#ifdef SANITIZED
    skip_because("the sanitizers do not support new threads in the child of a threaded process");
#endif
    enum { CHILDREN = 3, RUNS = 20 };
    const char *library = given_library(*state);
    quoin_device *device = open_cached("cache");
    expect_success(run_new_kernel(device, 1));
    for (int i = 0; i < CHILDREN; i++) {
        pid_t child = fork();
        assert_true(child >= 0);
        if (child)
            continue;
        setenv("CMOCKA_TEST_ABORT", "1", 1);
        uint64_t compilations = 0;
        for (int run = 0; run < RUNS; run++) {
            compilations += run_once("cache", 1);
            unlink(library);
        }
        _exit(compilations || logged);
    }
    for (int i = 0; i < CHILDREN; i++) {
        int status;
        assert_true(wait(&status) > 0);
        assert_int_equal(status, 0);
    }
    expect_success(run_new_kernel(device, 1));
    quoin_device_release(device);
    assert_int_equal(run_once("cache", 1), 0);
    assert_int_equal(count_all_but_manifests(), 2);
}

static void a_library_that_is_not_the_entrys_is_replaced_without_compiling(void **state) {
    const char *library = given_library(*state);
    quoin_text good = {0}, other = {0};
    expect_success(quoin_file_read(library, &good));
    run_once("cache", 2);
    expect_success(quoin_file_read(loader.path, &other));
    expect_success(quoin_file_create("copy", good.data, good.size));

    enum {
        MISSING,
        ANOTHER_KERNEL,
        ONE_BIT,
        TRUNCATED,
        LONGER,
        OPEN_TO_OTHERS,
        LINK,
        PIPE,
        DAMAGES
    };
    for (int damage = 0; damage < DAMAGES; damage++) {
        assert_int_equal(unlink(library), 0);
        if (damage == ANOTHER_KERNEL)
            expect_success(quoin_file_create(library, other.data, other.size));
        if (damage == ONE_BIT) {
            good.data[good.size - 1] ^= 1;
            expect_success(quoin_file_create(library, good.data, good.size));
            good.data[good.size - 1] ^= 1;
        }
        if (damage == TRUNCATED || damage == LONGER)
            expect_success(
                quoin_file_create(library, good.data, damage == LONGER ? good.size + 1 : 999));
        if (damage == OPEN_TO_OTHERS)
            assert_int_equal(link("copy", library) || chmod(library, 0666), 0);
        if (damage == LINK)
            assert_int_equal(chmod("copy", 0600) || symlink("../copy", library), 0);
        if (damage == PIPE)
            assert_int_equal(mkfifo(library, 0600), 0);
        assert_int_equal(run_once("cache", 1), 0);
        assert_string_equal(loader.path, library);
        assert_int_equal(status_of(library).st_mode, S_IFREG | 0400);
        quoin_text now = {0};
        expect_success(quoin_file_read(library, &now));
        assert_int_equal(now.size, good.size);
        assert_memory_equal(now.data, good.data, good.size);
        quoin_text_release(&now);
    }
    quoin_text_release(&good);
    quoin_text_release(&other);
}

static void another_compilers_library_has_another_name_and_supersedes_the_first(void **state) {
    const char *library = given_library(*state);
    make_old(library);
    quoin_device *first = open_cached("cache");
    expect_success(run_new_kernel(first, 1));
    write_script("other-cc", "exec cc \"$@\" -O0");
    quoin_device *second = open_cpu((quoin_device_desc){.cache_dir = "cache", .cc = "./other-cc"});
    expect_success(run_new_kernel(second, 1));
    assert_true(was_loaded_from_cache());
    assert_string_not_equal(loader.path, library);
    assert_int_equal(count_all_but_manifests(), 2);
    expect_success(run_new_kernel(first, 1));
    QUOIN_RELEASE(first, second);
}

static void libraries_are_counted_and_cleared_even_while_in_use(void **state) {
    const char *library = given_library(*state);
    quoin_cache_info info = describe_cache(*state);
    assert_int_equal(info.kernels, 1);
    assert_true(info.bytes > 2 * (uint64_t)status_of(library).st_size);

    loader.removes_file = true;
    assert_int_equal(run_once("cache", 1), 0);
    assert_false(was_loaded_from_cache());

    quoin_device *device = open_cached("cache");
    expect_success(run_new_kernel(device, 1));
    assert_string_equal(loader.path, library);
    write_file("cache/mine.so", "not the cache's");
    expect_success(quoin_cache_clear("cache"));
    assert_int_equal(count_all_but_manifests(), 1);
    expect_success(run_new_kernel(device, 1));
    quoin_device_release(device);
}

static void a_library_is_evicted_with_its_entry_and_not_before(void **state) {
    const char *library = given_library(*state);
    char limit[32];
    snprintf(limit, sizeof limit, "%zu", (size_t)describe_cache(*state).bytes * 11 / 4);
    setenv("QUOIN_CACHE_LIMIT", limit, 1);
    run_once("cache", 2);
    for_each_entry(*state, make_old);
    assert_int_equal(run_once("cache", 1), 0);
    run_once("cache", 3);
    assert_int_equal(count_files("cache/*.kernel"), 2);
    assert_int_equal(count_files("cache/*.so"), 2);
    assert_int_equal(status_of(library).st_mtime, 1000);

    /* Where the two would not fit, the entry matters more. */
    snprintf(limit, sizeof limit, "%zu", (size_t)status_of(library).st_size * 3 / 2);
    setenv("QUOIN_CACHE_LIMIT", limit, 1);
    assert_int_equal(run_once("cache", 2), 1);
    assert_int_equal(run_once("cache", 2), 0);
    assert_int_equal(count_all_but_manifests(), 1);
}

static void expect_copy_is_loaded(const char *folder) {
    int calls = loader.calls;
    assert_int_equal(run_once(folder, 1), 0);
    assert_int_equal(loader.calls, calls + 1);
    assert_false(was_loaded_from_cache());
}

static void a_folder_in_which_others_could_swap_the_file_is_not_loaded_from(void **state) {
    given_library(*state);
    assert_int_equal(mkdir("above", 0700) || rename("cache", "above/cache"), 0);
    assert_int_equal(symlink("above/cache", "link"), 0);
    static const struct {
        mode_t above, cache;
    } unsafe[] = {{0700, 0770}, {0700, 01777}, {0707, 0700}};
    for (size_t i = 0; i < QUOIN_COUNT(unsafe); i++) {
        assert_int_equal(chmod("above", unsafe[i].above) || chmod("link", unsafe[i].cache), 0);
        expect_copy_is_loaded("link");
    }
    assert_int_equal(chmod("above", 01777), 0);
    assert_int_equal(run_once("link", 1), 0);
    assert_true(was_loaded_from_cache());

    assert_int_equal(rename("above", "$LIB"), 0); /* which the loader would expand */
    expect_copy_is_loaded("$LIB/cache");
    assert_int_equal(logged, 0);
}

#ifdef __linux__
static bool has_own_mounts;

static void remount_cache(unsigned long flags) {
    assert_int_equal(mount("", "cache", "", MS_REMOUNT | MS_BIND | flags, NULL), 0);
}

static void a_cache_that_is_read_only_or_noexec_still_serves(void **state) {
    if (!has_own_mounts)
        skip_because("mounting a file system needs root");
    const char *library = given_library(*state);
    assert_int_equal(mount("cache", "cache", "", MS_BIND, NULL), 0);
    remount_cache(MS_RDONLY);
    assert_int_equal(run_once("cache", 1), 0);
    assert_string_equal(loader.path, library);

    remount_cache(MS_NOEXEC);
    expect_copy_is_loaded("cache");
    assert_int_equal(truncate(library, 999), 0);
    remount_cache(MS_RDONLY);
    expect_copy_is_loaded("cache");
    assert_int_equal(umount("cache"), 0);
}
#endif

/* ---- A hardened application ---- */

static const char *expect_refusal(fixture *t, quoin_error *error) {
    const char *message = expect_failure(t, error, QUOIN_UNSUPPORTED);
    assert_contains(message, ENTITLEMENT);
    assert_contains(message, loader.refusal);
    assert_null(strstr(message, "TMPDIR"));
    return message;
}

static void the_entitlement_is_named_by_every_launch_and_logged_once(void **state) {
    loader.refusal = OTHER_TEAM;
    quoin_device *device = open_cached("");
    for (int i = 0; i < 6; i++)
        expect_refusal(*state, run_new_kernel(device, i % 3));
    assert_int_equal(quoin_device_stats(device).compilations, 1);
    assert_int_equal(loader.calls, 1);
    assert_int_equal(logged, 1);
    assert_int_equal(logged_entitlements, 1);
    quoin_device_release(device);
}

static void *run_own_kernel(void *device) {
    static _Atomic int value;
    return run_new_kernel(device, value++);
}

static void threads_that_are_refused_together_log_it_once_and_leave_no_file(void **state) {
    loader.refusal = OTHER_TEAM;
    quoin_device *device = open_cached("cache");
    pthread_t threads[3];
    for (size_t i = 0; i < QUOIN_COUNT(threads); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, run_own_kernel, device), 0);
    for (size_t i = 0; i < QUOIN_COUNT(threads); i++) {
        void *error;
        pthread_join(threads[i], &error);
        expect_refusal(*state, error);
    }
    quoin_device_release(device);
    assert_int_equal(logged, 1);
    assert_int_equal(count_all_but_manifests(), 0);
}

static void a_refusal_leaves_a_warm_cache_alone_and_runs_no_compiler(void **state) {
    const char *library = given_library(*state);
    ino_t inode = status_of(library).st_ino;
    static const char *const refusals[] = {
        OTHER_TEAM,
        NOT_VALID "mapped file has no Team ID and is not a platform binary (signed with custom "
                  "identity or adhoc?)",
        "not valid for use in process using Library Validation: mapped file has no cdhash, "
        "completely unsigned? Code has to be at least ad-hoc signed.",
        QUARANTINED};
    for (size_t i = 0; i < QUOIN_COUNT(refusals); i++) {
        loader.refusal = refusals[i];
        quoin_device *device = open_cached("cache");
        const char *message = expect_refusal(*state, run_new_kernel(device, 1));
        assert_int_equal(strstr(message, "App Sandbox") != NULL, i == QUOIN_COUNT(refusals) - 1);
        expect_refusal(*state, run_new_kernel(device, 2));
        assert_int_equal(quoin_device_stats(device).compilations, 0);
        quoin_device_release(device);
        assert_int_equal(logged, i + 1);
    }
    loader.refusal = NULL;
    assert_int_equal(run_once("cache", 1), 0);
    assert_int_equal(status_of(library).st_ino, inode);
}

static void the_fault_of_one_file_is_not_taken_for_a_refusal(void **state) {
    given_library(*state);
    loader.refusal = QUARANTINED;
    loader.refused_part = "/cache/";
    assert_int_equal(run_once("cache", 1), 0);

    loader.refused_part = NULL;
    quoin_device *device = open_cached("cache");
    loader.refusal = NOT_VALID "Trying to load an unsigned library";
    expect_failure(*state, run_new_kernel(device, 2), QUOIN_COMPILE_FAILED);
    loader.refusal = "code signature invalid (errno=1)";
    expect_failure(*state, run_new_kernel(device, 1), QUOIN_IO_FAILED);
    loader.refusal = NULL;
    expect_success(run_new_kernel(device, 1));
    quoin_device_release(device);
    assert_int_equal(logged_entitlements, 0);
}

#define loading_test(function) cmocka_unit_test_setup_teardown(function, begin, guest_end)

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        loading_test(every_device_loads_the_same_untouched_file),
        loading_test(a_library_that_another_copy_of_quoin_has_loaded_is_left_to_it),
        loading_test(processes_share_the_file_while_it_is_removed_and_written_again),
        loading_test(a_library_that_is_not_the_entrys_is_replaced_without_compiling),
        loading_test(another_compilers_library_has_another_name_and_supersedes_the_first),
        loading_test(libraries_are_counted_and_cleared_even_while_in_use),
        loading_test(a_library_is_evicted_with_its_entry_and_not_before),
        loading_test(a_folder_in_which_others_could_swap_the_file_is_not_loaded_from),
#ifdef __linux__
        loading_test(a_cache_that_is_read_only_or_noexec_still_serves),
#endif
        loading_test(the_entitlement_is_named_by_every_launch_and_logged_once),
        loading_test(threads_that_are_refused_together_log_it_once_and_leave_no_file),
        loading_test(a_refusal_leaves_a_warm_cache_alone_and_runs_no_compiler),
        loading_test(the_fault_of_one_file_is_not_taken_for_a_refusal),
    };
#ifdef __linux__
    /* Only this process sees what it mounts. */
    has_own_mounts = !unshare(CLONE_NEWNS) && !mount("", "/", "", MS_REC | MS_PRIVATE, NULL);
#endif
    return RUN_ON_THE_CPU(argc, argv, tests);
}
