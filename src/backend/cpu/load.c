/* load.c: loads a compiled kernel, from the cache's file, a temporary file, or else from memory.
 *
 * The cache's file comes first, because macOS scans every file that it has not loaded before.
 * Memory comes last, because debuggers and profilers hang or fail on a path under /proc/self.
 *
 * The loader gives one library to all the pipelines that name the same file, on any device. That is
 * safe, since emitted code has no static variable that it writes. Its one variable points to the
 * slow paths. If another copy of Quoin in the process has set that, this one loads its own library.
 */
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "backend/cpu/cpu.h"
#include "backend/cpu/workspace.h"
#include "base/alloc.h"
#include "base/assert.h"
#include "base/file.h"
#include "base/library.h"

typedef struct loading {
    const void *binary;
    size_t size;
    void *library;
} loading;

/* The loader reports a lack of memory in the same words as a ban on running code. */
static bool can_map(size_t size) {
    enum { SLACK_BYTES = 4 << 20 };
    void *memory = mmap(NULL, size + SLACK_BYTES, PROT_READ, MAP_PRIVATE | MAP_ANON, -1, 0);
    return memory != MAP_FAILED && !munmap(memory, size + SLACK_BYTES);
}

/* macOS's loader says this of a sound library that the process may not have: one that is not signed
 * by Apple or the application's team, or that is in quarantine. Apple silicon also says it of a
 * library that the linker left unsigned, which is the fault of that library alone. */
static const char not_allowed[] = "not valid for use in process";
static const char unsigned_library[] = "Trying to load an unsigned library";

/* QUOIN_UNSUPPORTED, which no other failure to load is. */
static quoin_error *explain_refusal(const char *reason) {
    bool is_quarantined = strstr(reason, "disallowed by system policy");
    return quoin_error_create(
        QUOIN_UNSUPPORTED,
        "macOS refuses to load the CPU's kernels: an application with the hardened runtime needs "
        "the entitlement com.apple.security.cs.disable-library-validation%s\n%s",
        is_quarantined ? ", and the files that it writes must not be quarantined, as they are "
                         "under App Sandbox"
                       : "",
        reason);
}

/* Sets *unfit if the file cannot be run from where it is. */
static quoin_error *open_library(loading *job, const char *path, bool *unfit) {
    if ((job->library = quoin_library_open(path, RTLD_NOW | RTLD_LOCAL)))
        return NULL;
    const char *reason = dlerror();
    reason = reason ? reason : "the loader gives no reason";
    if (strstr(reason, not_allowed) && !strstr(reason, unsigned_library))
        return explain_refusal(reason);
    if (!can_map(job->size))
        return quoin_error_create(QUOIN_OUT_OF_MEMORY,
                                  "cannot load a kernel, since the host is out of memory: %s",
                                  reason);
    *unfit = strstr(reason, "failed to map") || strstr(reason, "not permitted") ||
             strstr(reason, "Permission denied");
    bool would_repeat = strstr(reason, "undefined symbol") || strstr(reason, "ymbol not found") ||
                        strstr(reason, "wrong ELF class") || strstr(reason, unsigned_library);
    return quoin_error_create(would_repeat ? QUOIN_COMPILE_FAILED : QUOIN_IO_FAILED,
                              "cannot load a kernel: %s", reason);
}

static quoin_error *load_in(quoin_cpu_workspace *space, void *context) {
    loading *job = context;
#ifdef ST_NOEXEC
    /* glibc would fail too, but keep a part of the file mapped. */
    struct statvfs disk;
    space->unfit = !statvfs(space->folder, &disk) && disk.f_flag & ST_NOEXEC;
    if (space->unfit)
        return quoin_error_create(QUOIN_IO_FAILED, "'%s' is mounted noexec", space->folder);
#endif
    quoin_error *error = quoin_cpu_workspace_write(space, space->object, job->binary, job->size);
    return error ? error : open_library(job, space->object, &space->unfit);
}

#ifdef MFD_CLOEXEC
/* dlopen treats two libraries with the same path as one, and a descriptor's number is soon used
 * again. So the path also spells the file's inode, with "./" for a 1 and "/" for a 0. */
static bool load_from_memory(loading *job) {
    int file = quoin_file_adopt(memfd_create("quoin-kernel", MFD_CLOEXEC));
    if (file < 0)
        return false;
    struct stat status;
    if (quoin_file_may_reach(job->size) && !quoin_file_write(file, job->binary, job->size, -1) &&
        !fstat(file, &status)) {
        char path[192] = "/proc/self/fd/", *end = path + strlen(path);
        for (uint64_t bits = status.st_ino; bits; bits >>= 1)
            end = stpcpy(end, bits & 1 ? "./" : "/");
        snprintf(end, sizeof path - (size_t)(end - path), "%d", file);
        bool unfit;
        quoin_error_release(open_library(job, path, &unfit));
    }
    close(file);
    return job->library;
}
#else
static bool load_from_memory(loading *job) {
    (void)job;
    return false;
}
#endif

/* False if the library has another's already, which could be unloaded while this one runs it. */
static bool lend_slow_paths(void *library) {
    _Atomic(const quoin_abi_cpu_slow_paths *) *slot = dlsym(library, QUOIN_ABI_CPU_SLOW_PATHS);
    const quoin_abi_cpu_slow_paths *found = NULL;
    if (!slot)
        dlerror(); /* release 0.1.0's kernels have their own */
    return !slot || atomic_compare_exchange_strong(slot, &found, &quoin_cpu_slow_paths) ||
           found == &quoin_cpu_slow_paths;
}

/* Why the cache's file failed does not matter: it may be gone, or be in quarantine since it was
 * downloaded. Only the failure of a new copy says something about the kernel or the process. */
static bool load_from_cache(loading *job, const char *path) {
    if (!path || strchr(path, '$')) /* glibc would expand $LIB or $ORIGIN */
        return false;
    job->library = quoin_library_open(path, RTLD_NOW | RTLD_LOCAL);
    if (!job->library) {
        dlerror(); /* so that the application's next call does not get it */
    } else if (!lend_slow_paths(job->library)) {
        quoin_library_close(job->library);
        job->library = NULL;
    }
    return job->library;
}

static quoin_error *load_copy(loading *job) {
    quoin_error *error = quoin_cpu_in_workspace(load_in, job);
    if (error && (quoin_error_code(error) != QUOIN_IO_FAILED || !load_from_memory(job)))
        return error;
    quoin_error_release(error);
    bool is_lent = lend_slow_paths(job->library);
    QUOIN_ASSERT(is_lent); /* nobody else knows the copy's path */
    return NULL;
}

quoin_error *quoin_cpu_load(void *native, const quoin_pipeline_desc *desc, const void *binary,
                            size_t size, quoin_pipeline *pipeline) {
    (void)native;
    loading job = {binary, size, NULL};
    quoin_error *error = load_from_cache(&job, desc->path) ? NULL : load_copy(&job);
    if (error) {
        pipeline->is_forbidden = quoin_error_code(error) == QUOIN_UNSUPPORTED;
        return error;
    }
    void *symbol = dlsym(job.library, desc->entry);
    quoin_cpu_pipeline *loaded = symbol ? quoin_alloc_zeroed(1, sizeof *loaded) : NULL;
    if (!loaded) {
        quoin_library_close(job.library);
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
    quoin_library_close(loaded->library);
    quoin_free(loaded);
}
