/* toolchain.c: emitted C to a shared object through the system's compiler, and loading that. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "backend/cpu/cpu.h"
#include "base/alloc.h"
#include "base/assert.h"
#include "base/file.h"

#ifdef __APPLE__
#include <crt_externs.h>
#define environ (*_NSGetEnviron())
#define SYSTEM "macos"
#elif defined(__GLIBC__)
#define SYSTEM "gnu"
#else
#define SYSTEM "posix"
#endif

#if defined(__x86_64__)
#define ARCHITECTURE "x86_64"
#elif defined(__aarch64__)
#define ARCHITECTURE "arm64"
#else
#define ARCHITECTURE "other"
#endif

#define SYSTEM_PATH "/usr/bin:/bin"

enum { MAX_ISA_FLAGS = 12, MAX_LOG_BYTES = 4000 };

static const char *const common_flags[] = {
    "-std=gnu11",
    "-shared",
    "-fPIC",
    "-O2",
    "-w",
    "-pipe",
    "-ffp-contract=off",
    "-fno-math-errno",
    "-fno-trapping-math",
    "-fno-strict-aliasing",
    "-fwrapv",
    "-fno-stack-protector",
#ifdef __APPLE__
    "-arch",
    ARCHITECTURE,
#endif
};

/* Never -march=native: a cached binary must run wherever its target does. */
static const char *const isa_flags[][MAX_ISA_FLAGS] = {
    [QUOIN_ISA_PORTABLE] = {NULL},
    [QUOIN_ISA_AVX2] = {"-mavx2", "-mfma", "-mf16c", "-mbmi", "-mbmi2", "-mtune=skylake"},
    [QUOIN_ISA_AVX512] = {"-mavx512f", "-mavx512vl", "-mavx512dq", "-mavx512bw", "-mfma", "-mf16c",
                          "-mbmi", "-mbmi2", "-mtune=skylake-avx512", "-mprefer-vector-width=512"},
};

/* The x86 paths call no math library and leave nothing to vectorise, which saves compile time. */
static const char *const x86_flags[MAX_ISA_FLAGS] = {
    "-fno-tree-vectorize",
    "-fno-gcse",
    "-fno-schedule-insns2",
#ifdef __linux__
    "-nostdlib",
#endif
};
static const char *const portable_flags[] = {"-lm", NULL};
/* For a second attempt after a failed compile. It avoids the compiler's builtins, which change
 * between versions, and most of its optimiser, which may have bugs. */
static const char *const fallback_flags[] = {"-DGENERIC", "-O1", "-lm", NULL};

/* ---- Finding the compiler ---- */

static bool is_program(const char *path) {
    struct stat status;
    return !stat(path, &status) && S_ISREG(status.st_mode) && !access(path, X_OK);
}

static bool find_program(const char *name, char path[PATH_MAX]) {
    if (strchr(name, '/'))
        return snprintf(path, PATH_MAX, "%s", name) < PATH_MAX && is_program(path);
    const char *folders = quoin_getenv("PATH");
    for (const char *next = folders ? folders : SYSTEM_PATH; *next;) {
        int length = (int)strcspn(next, ":");
        if (length && snprintf(path, PATH_MAX, "%.*s/%s", length, next, name) < PATH_MAX &&
            is_program(path))
            return true;
        next += length + (next[length] == ':');
    }
    return false;
}

quoin_error *quoin_cpu_find_compiler(quoin_cpu_device *device, const char *name,
                                     quoin_backend_info *info) {
    snprintf(info->toolchain, sizeof info->toolchain, "C for " ARCHITECTURE "-" SYSTEM);
    if (!name)
        name = quoin_getenv("QUOIN_CC");
    char path[PATH_MAX];
    if (name && *name) {
        if (!find_program(name, path))
            device->no_compiler = quoin_error_create(
                QUOIN_COMPILE_FAILED,
                "the C compiler '%s' was not found; QUOIN_CC takes one program's name or path",
                name);
    } else if (!find_program("cc", path) && !find_program("gcc", path) &&
               !find_program("clang", path)) {
        device->no_compiler = quoin_error_create(
            QUOIN_COMPILE_FAILED, "the CPU needs a C compiler, and PATH has no cc, gcc or clang; "
                                  "install one, or name it in QUOIN_CC");
    }
    if (device->no_compiler)
        return NULL;

    /* Asking for a version would cost a process at every start. */
    struct stat status = {0};
    stat(path, &status);
    snprintf(info->compiler, sizeof info->compiler, "%.20s %jd %jd", strrchr(path, '/') + 1,
             (intmax_t)status.st_size, (intmax_t)status.st_mtime);
    size_t size = strlen(path) + 1;
    if (!(device->compiler = quoin_alloc(size)))
        return quoin_error_no_memory();
    memcpy(device->compiler, path, size);
    return NULL;
}

/* ---- A private temporary folder ---- */

typedef struct workspace {
    char folder[512], source[544], object[544], log[544];
} workspace;

typedef quoin_error *workspace_task(const workspace *space, void *context);

/* Runs the task in a new temporary folder. A location that is full, read-only or mounted noexec
 * gives QUOIN_IO_FAILED, and the next one is tried. */
static quoin_error *in_workspace(workspace_task *task, void *context) {
    static atomic_uint count; /* dlopen treats two libraries with the same path as one */
    const char *const locations[] = {quoin_getenv("TMPDIR"), "/tmp", "/var/tmp", "/dev/shm"};
    quoin_error *first = NULL;
    for (size_t i = 0; i < QUOIN_COUNT(locations); i++) {
        if (!locations[i] || locations[i][0] != '/')
            continue;
        workspace space;
        quoin_error *error;
        snprintf(space.folder, sizeof space.folder, "%s/quoin-XXXXXX", locations[i]);
        if (mkdtemp(space.folder)) {
            snprintf(space.source, sizeof space.source, "%s/kernel.c", space.folder);
            snprintf(space.object, sizeof space.object, "%s/kernel%u.so", space.folder, count++);
            snprintf(space.log, sizeof space.log, "%s/log", space.folder);
            error = task(&space, context);
            unlink(space.source);
            unlink(space.object);
            unlink(space.log);
            rmdir(space.folder);
        } else {
            error = quoin_error_create(QUOIN_IO_FAILED, "cannot make a folder in '%s': %s",
                                       locations[i], strerror(errno));
        }
        if (quoin_error_code(error) != QUOIN_IO_FAILED) {
            quoin_error_release(first);
            return error;
        }
        if (first)
            quoin_error_release(error);
        else
            first = error;
    }
    return quoin_error_follow(first, "no temporary folder can be used; set TMPDIR to one");
}

/* ---- Compiling ---- */

/* The process's variables, but with this one for TMPDIR. NULL if the host is out of memory. */
static char **environment_with(char *temporary) {
    static char system_path[] = "PATH=" SYSTEM_PATH;
    char *const only_path[] = {system_path, NULL};
    char *const *own = quoin_is_privileged() ? only_path : environ;
    size_t count = 0;
    while (own && own[count])
        count++;
    char **variables = quoin_alloc_zeroed(count + 2, sizeof *variables);
    if (!variables)
        return NULL;
    size_t kept = 0;
    variables[kept++] = temporary;
    for (size_t i = 0; i < count && own[i]; i++)
        if (strncmp(own[i], "TMPDIR=", strlen("TMPDIR=")) != 0)
            variables[kept++] = own[i];
    return variables;
}

static int spawn(const char *const *words, char **variables, const char *log, pid_t *child) {
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    int status = posix_spawn_file_actions_init(&actions);
    if (status)
        return status;
    if (!(status = posix_spawnattr_init(&attributes))) {
        sigset_t none, defaults;
        sigemptyset(&none);
        sigemptyset(&defaults);
        sigaddset(&defaults, SIGCHLD);
        sigaddset(&defaults, SIGPIPE);
        posix_spawnattr_setsigmask(&attributes, &none);
        posix_spawnattr_setsigdefault(&attributes, &defaults);
        posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
        status = posix_spawn_file_actions_addopen(&actions, 0, "/dev/null", O_RDONLY, 0);
        if (!status)
            status = posix_spawn_file_actions_addopen(&actions, 1, log, O_WRONLY | O_CREAT, 0600);
        if (!status)
            status = posix_spawn_file_actions_adddup2(&actions, 1, 2);
        if (!status)
            status = posix_spawn(child, words[0], &actions, &attributes, (char **)(uintptr_t)words,
                                 variables);
        posix_spawnattr_destroy(&attributes);
    }
    posix_spawn_file_actions_destroy(&actions);
    return status;
}

typedef struct compilation {
    const quoin_cpu_device *device;
    const char *source;
    const char *const *last_flags;
    quoin_text *binary;
} compilation;

/* The system kills processes when it is short of memory, and a terminal's interrupt reaches the
 * compiler even if the application carries on. Neither says anything about the source. */
static quoin_code code_of_wait_status(int status) {
    switch (WIFSIGNALED(status) ? WTERMSIG(status) : 0) {
    case SIGKILL: return QUOIN_OUT_OF_MEMORY;
    case SIGHUP:
    case SIGINT:
    case SIGQUIT:
    case SIGTERM: return QUOIN_IO_FAILED;
    default: return QUOIN_COMPILE_FAILED;
    }
}

static quoin_error *compile_in(const workspace *space, void *context) {
    const compilation *job = context;
    quoin_error *error = quoin_file_create(space->source, job->source, strlen(job->source));
    if (error)
        return error;

    const char *compiler = job->device->compiler;
    const char *const files[] = {space->source, "-o", space->object};
    const char *words[QUOIN_COUNT(common_flags) + 2 * MAX_ISA_FLAGS + QUOIN_COUNT(files) + 2] = {0};
    size_t count = 0;
    words[count++] = compiler;
    for (size_t i = 0; i < QUOIN_COUNT(common_flags); i++)
        words[count++] = common_flags[i];
    for (const char *const *flag = isa_flags[job->device->isa]; *flag; flag++)
        words[count++] = *flag;
    for (size_t i = 0; i < QUOIN_COUNT(files); i++)
        words[count++] = files[i];
    for (const char *const *flag = job->last_flags; *flag; flag++)
        words[count++] = *flag;
    QUOIN_ASSERT(count < QUOIN_COUNT(words)); /* a NULL must follow */

    pid_t child = 0;
    char temporary[sizeof space->source];
    snprintf(temporary, sizeof temporary, "TMPDIR=%s", space->folder);
    char **variables = environment_with(temporary);
    int status = variables ? spawn(words, variables, space->log, &child) : ENOMEM;
    quoin_free(variables);
    if (status)
        return quoin_error_create(status == ENOMEM || status == EAGAIN ? QUOIN_OUT_OF_MEMORY
                                                                       : QUOIN_COMPILE_FAILED,
                                  "cannot start the C compiler '%s' (QUOIN_CC chooses another): %s",
                                  compiler, strerror(status));
    /* If the application reaps every child, waitpid fails and the status stays 0. Success then
     * depends on whether the output exists. */
    while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
    }
    if (!status && !access(space->object, F_OK))
        return quoin_file_read(space->object, job->binary);

    quoin_text log = {0};
    quoin_error_release(quoin_file_read(space->log, &log));
    error = quoin_error_create(
        code_of_wait_status(status), "the C compiler '%s' (QUOIN_CC chooses another) %s %d%s%.*s",
        compiler, WIFSIGNALED(status) ? "was ended by signal" : "gave no library, and status",
        WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status), log.size ? ":\n" : "",
        MAX_LOG_BYTES, quoin_text_string(&log));
    quoin_text_release(&log);
    return error;
}

quoin_error *quoin_cpu_compile(void *native, const quoin_pipeline_desc *desc, const char *source,
                               quoin_text *binary) {
    const quoin_cpu_device *device = native;
    if (!desc->manifest)
        return quoin_error_create(QUOIN_UNSUPPORTED, "the CPU takes no native source");
    if (!device->compiler)
        return quoin_error_retain(device->no_compiler);
    compilation job = {device, source,
                       device->isa == QUOIN_ISA_PORTABLE ? portable_flags : x86_flags, binary};
    quoin_error *error = in_workspace(compile_in, &job);
    if (quoin_error_code(error) != QUOIN_COMPILE_FAILED)
        return error;
    quoin_error_release(error);
    job.last_flags = fallback_flags;
    return in_workspace(compile_in, &job);
}

/* ---- Loading ---- */

typedef struct loading {
    const void *binary;
    size_t size;
    void *library;
} loading;

static quoin_error *load_in(const workspace *space, void *context) {
    loading *job = context;
    quoin_error *error = quoin_file_create(space->object, job->binary, job->size);
    if (error)
        return error;
    job->library = dlopen(space->object, RTLD_NOW | RTLD_LOCAL);
    return job->library
               ? NULL
               : quoin_error_create(QUOIN_IO_FAILED, "cannot load a kernel: %s", dlerror());
}

quoin_error *quoin_cpu_load(void *native, const quoin_pipeline_desc *desc, const void *binary,
                            size_t size, quoin_pipeline *pipeline) {
    (void)native;
    loading job = {binary, size, NULL};
    quoin_error *error = in_workspace(load_in, &job);
    if (error)
        return error;
    void *symbol = dlsym(job.library, desc->entry);
    quoin_cpu_pipeline *loaded = symbol ? quoin_alloc_zeroed(1, sizeof *loaded) : NULL;
    if (!loaded) {
        dlclose(job.library);
        return symbol ? quoin_error_no_memory()
                      : quoin_error_create(QUOIN_COMPILE_FAILED,
                                           "the compiled kernel has no function '%s'", desc->entry);
    }
    const uint64_t *stack_bytes = dlsym(job.library, QUOIN_ABI_CPU_STACK);
    loaded->stack_bytes = stack_bytes ? *stack_bytes : 0;
    loaded->library = job.library;
    memcpy(&loaded->entry, &symbol, sizeof symbol);
    *pipeline = (quoin_pipeline){.native = loaded,
                                 .manifest = desc->manifest,
                                 .max_group_items = QUOIN_CPU_MAX_GROUP_ITEMS,
                                 .local_bytes = desc->manifest->local_bytes};
    return NULL;
}

void quoin_cpu_unload(void *native, quoin_pipeline *pipeline) {
    (void)native;
    quoin_cpu_pipeline *loaded = pipeline->native;
    dlclose(loaded->library);
    quoin_free(loaded);
}
