/* compile.c: runs the C compiler, and tells a fault of the source from a shortage. */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "backend/cpu/cpu.h"
#include "backend/cpu/effort.h"
#include "backend/cpu/workspace.h"
#include "base/alloc.h"
#include "base/assert.h"
#include "base/file.h"
#include "base/modes.h"
#include "base/process.h"

#ifdef __APPLE__
#include <crt_externs.h>
#define environ (*_NSGetEnviron())
#endif

enum { MAX_ISA_FLAGS = 12, LIMIT_SECONDS = 600 };

/* ---- Flags and variables ---- */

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
    /* Nothing unwinds through a kernel, and gcc 12 can crash as it describes an aligned stack. */
    "-fno-asynchronous-unwind-tables",
#if defined(__APPLE__) && defined(__x86_64__)
    "-arch",
    "x86_64",
#elif defined(__APPLE__)
    "-arch",
    "arm64",
#endif
/* Never the compiler's default: a cached binary must run wherever its target does. */
#if defined(__x86_64__)
    "-march=x86-64",
#elif defined(__aarch64__) && !defined(__APPLE__)
    "-march=armv8-a",
#endif
};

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

/* How the variables begin that the compiler does not inherit. */
static const char *const withheld[] = {
    /* Quoin sets these. */
    "PATH=", "TMPDIR=", "LC_ALL=", "LANGUAGE=",
    /* These change what gcc, clang or the linker reads, writes or prints. */
    "CPATH=", "C_INCLUDE_PATH=", "COMPILER_PATH=", "DEPENDENCIES_OUTPUT=", "SUNPRO_DEPENDENCIES=",
    "SOURCE_DATE_EPOCH=", "GCC_EXEC_PREFIX=", "GCC_COMPARE_DEBUG=", "GCC_COLORS=", "COLLECT_",
    "CCC_OVERRIDE_OPTIONS=", "CC_PRINT_", "CC_LOG_",
    "GNUTARGET=", "LDEMULATION=", "LD_RUN_PATH=", "POSIXLY_CORRECT=", "MAKEFLAGS=",
    /* These are meant for the application, as a sanitizer's library is. */
    "LD_PRELOAD=", "DYLD_INSERT_LIBRARIES="};

static bool is_withheld(const char *variable) {
    for (size_t i = 0; i < QUOIN_COUNT(withheld); i++)
        if (!strncmp(variable, withheld[i], strlen(withheld[i])))
            return true;
    return false;
}

/* The compiler's variables, with these two among them. NULL if the host is out of memory. */
static const char **environment_with(const char *path, const char *temporary) {
    const char *const fixed[] = {path, temporary, "LC_ALL=C"};
    char *const *own = quoin_is_privileged() ? NULL : environ;
    size_t count = 0, kept = QUOIN_COUNT(fixed);
    while (own && own[count])
        count++;
    const char **variables = quoin_alloc_zeroed(kept + count + 1, sizeof *variables);
    if (!variables)
        return NULL;
    memcpy(variables, fixed, sizeof fixed);
    for (size_t i = 0; i < count && own[i]; i++)
        if (!is_withheld(own[i]))
            variables[kept++] = own[i];
    return variables;
}

/* ---- Why it failed ---- */

typedef struct cause {
    quoin_code code;
    const char *summary;
    bool unfit_folder;
} cause;

static const cause bad_source = {QUOIN_COMPILE_FAILED, "failed", false};
static const cause no_room = {QUOIN_IO_FAILED, "had no room for its files", true};
static const cause size_limit = {QUOIN_IO_FAILED, "passed the limit on a file's size", false};
static const cause no_descriptors = {QUOIN_IO_FAILED, "ran out of file descriptors", false};
static const cause no_memory = {QUOIN_OUT_OF_MEMORY, "ran out of memory", false};
static const cause no_processes = {QUOIN_OUT_OF_MEMORY, "could not start a process", false};
static const cause killed = {QUOIN_OUT_OF_MEMORY, "was killed, perhaps for lack of memory", false};
static const cause interrupted = {QUOIN_IO_FAILED, "was interrupted", false};
static const cause crashed = {QUOIN_NO_DEVICE, "crashed", false};
static const cause cramped = {QUOIN_OUT_OF_MEMORY,
                              "crashed, probably at the process's memory limit (ulimit -v or -d)",
                              false};
static const cause incomplete = {QUOIN_NO_DEVICE, "cannot find or run one of its parts", false};

/* The compiler's status is 1 whatever went wrong with it or its children, so only its words tell.
 * They are never translated, and the emitted source, which they may quote, has no such text. The
 * first row that matches counts. */
static const struct {
    const char *words;
    const cause *cause;
} complaints[] = {
    {"No space left on device", &no_room},
    {"quota exceeded", &no_room},
    {"Read-only file system", &no_room},
    {"Input/output error", &no_room},
    {"File size limit exceeded", &size_limit},
    {"File too large", &size_limit},
    {"Too many open files", &no_descriptors},
    {"Error 24", &no_descriptors}, /* from the dynamic loader, as is the next */
    {"failed to map segment", &no_memory},
    {"out of memory", &no_memory},
    {"annot allocate", &no_memory},
    {"memory exhausted", &no_memory},
    {"bad_alloc", &no_memory},
    {"Resource temporarily unavailable", &no_processes},
    {"annot fork", &no_processes},
    {"Killed", &killed},
    {"Terminated", &interrupted},
    {"Interrupt", &interrupted},
    {"Hangup", &interrupted},
    {"time limit exceeded", &interrupted},
    {"internal compiler error", &crashed},
    {"Segmentation fault", &crashed},
    {"failed due to signal", &crashed},
    {"cannot execute", &incomplete},
    {"trying to exec", &incomplete},
    {"unable to execute command: Executable", &incomplete},
    {"cannot find", &incomplete},
    {"No such file or directory", &incomplete},
    {"Permission denied", &incomplete},
};

/* A crash may be a bug of the compiler, or a lack of memory that it did not check for. Any other
 * signal came from outside. */
static const cause *cause_of_signal(int number) {
    switch (number) {
    case SIGABRT:
    case SIGBUS:
    case SIGFPE:
    case SIGILL:
    case SIGSEGV:
    case SIGTRAP: return &crashed;
    case SIGKILL: return &killed;
    case SIGXFSZ: return &size_limit;
    default: return &interrupted;
    }
}

static const cause *cause_of(const quoin_process_result *result) {
    enum { CANNOT_RUN = 126, NOT_FOUND = 127, SIGNAL_BASE = 128 }; /* a shell script's statuses */
    for (size_t i = 0; i < QUOIN_COUNT(complaints); i++)
        if (strstr(result->output, complaints[i].words))
            return complaints[i].cause;
    int number = result->number;
    if (result->end == QUOIN_PROCESS_REAPED)
        return *result->output ? &bad_source : &interrupted;
    if (result->end == QUOIN_PROCESS_SIGNALLED)
        return cause_of_signal(number);
    if (number > SIGNAL_BASE && number <= SIGNAL_BASE + SIGTERM)
        return cause_of_signal(number - SIGNAL_BASE);
    return number == CANNOT_RUN || number == NOT_FOUND ? &incomplete : &bad_source;
}

/* The compiler inherits these limits, and crashes if they leave no room to map it. */
static bool is_memory_tight(void) {
    enum { AMPLE_BYTES = 512 << 20 };
    struct rlimit limit;
    return (!getrlimit(RLIMIT_AS, &limit) && limit.rlim_cur < AMPLE_BYTES) ||
           (!getrlimit(RLIMIT_DATA, &limit) && limit.rlim_cur < AMPLE_BYTES);
}

static quoin_code code_of_start(int number) {
    return number == ENOMEM || number == EAGAIN   ? QUOIN_OUT_OF_MEMORY
           : number == EMFILE || number == ENFILE ? QUOIN_IO_FAILED
                                                  : QUOIN_NO_DEVICE;
}

static quoin_error *explain(const char *compiler, const quoin_process_result *result,
                            quoin_cpu_workspace *space, bool *other_flags_may_help) {
    if (result->end == QUOIN_PROCESS_NOT_STARTED)
        return quoin_error_create(
            code_of_start(result->number), "cannot start the C compiler '%s': %s%s", compiler,
            quoin_errno_text(result->number),
            result->number == EAGAIN ? " (there are too many processes)" : "");
    if (result->end == QUOIN_PROCESS_TIMED_OUT)
        return quoin_error_create(QUOIN_TIMED_OUT,
                                  "the C compiler '%s' was stopped after %d seconds", compiler,
                                  LIMIT_SECONDS);
    const cause *found = cause_of(result);
    *other_flags_may_help = found == &bad_source || found == &crashed;
    if (found == &crashed && is_memory_tight())
        found = &cramped;
    char end[48] = "gave no library";
    if (result->end != QUOIN_PROCESS_REAPED)
        snprintf(end, sizeof end, "%s %d",
                 result->end == QUOIN_PROCESS_EXITED ? "gave no library, and status"
                                                     : "was ended by signal",
                 result->number);
    space->unfit = found->unfit_folder;
    bool blames_compiler = found == &bad_source || found == &crashed || found == &incomplete;
    return quoin_error_create(found->code, "the C compiler '%s'%s %s: it %s%s%s", compiler,
                              blames_compiler ? " (QUOIN_CC chooses another)" : "", found->summary,
                              end, *result->output ? ":\n" : "", result->output);
}

/* ---- Compiling ---- */

typedef struct compilation {
    quoin_text compiler, path_variable;
    quoin_isa isa;
    const char *source;
    const char *const *last_flags;
    quoin_text *binary;
    bool may_be_gcc, is_not_gcc; /* the second is what an attempt found */
    bool other_flags_may_help;
} compilation;

/* A guess that spares clang a failed attempt. Asking the compiler would cost a process. */
static bool may_be_gcc(const char *compiler) {
    char real[PATH_MAX];
    const char *name = strrchr(realpath(compiler, real) ? real : compiler, '/');
#ifdef __APPLE__
    return strstr(name, "gcc-") != NULL; /* its plain gcc is clang */
#else
    return !strstr(name, "clang");
#endif
}

static quoin_error *compile_in(quoin_cpu_workspace *space, void *context) {
    compilation *job = context;
    quoin_error *error =
        quoin_cpu_workspace_write(space, space->source, job->source, strlen(job->source));
    if (error)
        return error;

    const char *const files[] = {space->source, "-o", space->object};
    const char *words[QUOIN_COUNT(common_flags) + 2 * MAX_ISA_FLAGS + QUOIN_CPU_MAX_EFFORT_FLAGS +
                      QUOIN_COUNT(files) + 2] = {0};
    size_t count = 0;
    words[count++] = job->compiler.data;
    for (size_t i = 0; i < QUOIN_COUNT(common_flags); i++)
        words[count++] = common_flags[i];
    for (const char *const *flag = isa_flags[job->isa]; *flag; flag++)
        words[count++] = *flag;
    if (job->may_be_gcc)
        count += quoin_cpu_effort_flags(job->source, job->isa, words + count);
    for (size_t i = 0; i < QUOIN_COUNT(files); i++)
        words[count++] = files[i];
    for (const char *const *flag = job->last_flags; *flag; flag++)
        words[count++] = *flag;
    QUOIN_ASSERT(count < QUOIN_COUNT(words)); /* a NULL must follow */

    char temporary[sizeof space->source];
    snprintf(temporary, sizeof temporary, "TMPDIR=%s", space->folder);
    const char **variables = environment_with(job->path_variable.data, temporary);
    if (!variables)
        return quoin_error_no_memory();
    quoin_process_result result;
    quoin_process_run(words, variables, LIMIT_SECONDS * UINT64_C(1000000000), &result);
    quoin_free(variables);

    /* Without a status, the output decides: a linker that fails removes its own. */
    bool may_have_succeeded = result.end == QUOIN_PROCESS_REAPED ||
                              (result.end == QUOIN_PROCESS_EXITED && !result.number);
    if (!may_have_succeeded || access(space->object, F_OK)) {
        job->is_not_gcc = job->may_be_gcc && strstr(result.output, "unknown argument");
        return explain(job->compiler.data, &result, space, &job->other_flags_may_help);
    }
    chmod(space->object, 0600); /* whatever the umask */
    quoin_text_release(job->binary);
    return quoin_file_read(space->object, job->binary);
}

quoin_error *quoin_cpu_compile(void *native, const quoin_pipeline_desc *desc, const char *source,
                               quoin_text *binary) {
    const quoin_cpu_device *device = native;
    if (!desc->manifest)
        return quoin_error_create(QUOIN_UNSUPPORTED, "the CPU takes no native source");
    compilation job = {.isa = device->isa,
                       .source = source,
                       .last_flags = device->isa == QUOIN_ISA_PORTABLE ? portable_flags : x86_flags,
                       .binary = binary};
    quoin_error *error =
        quoin_cpu_toolchain_find(device->toolchain, &job.compiler, &job.path_variable);
    if (!error) {
        job.may_be_gcc = may_be_gcc(job.compiler.data);
        error = quoin_cpu_in_workspace(compile_in, &job);
    }
    job.may_be_gcc = false;
    if (job.is_not_gcc) {
        quoin_error_release(error);
        job.other_flags_may_help = false;
        error = quoin_cpu_in_workspace(compile_in, &job);
    }
    if (job.other_flags_may_help) {
        quoin_error_release(error);
        job.last_flags = fallback_flags;
        error = quoin_cpu_in_workspace(compile_in, &job);
    }
    quoin_text_release(&job.compiler);
    quoin_text_release(&job.path_variable);
    return error;
}
