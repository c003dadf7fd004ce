/* load.c: loads a compiled kernel, from a temporary file or else from memory.
 *
 * A file comes first, because debuggers and profilers hang or fail on a path under /proc/self.
 */
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "backend/cpu/cpu.h"
#include "backend/cpu/workspace.h"
#include "base/alloc.h"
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

/* Sets *unfit if the file cannot be run from where it is. */
static quoin_error *open_library(loading *job, const char *path, bool *unfit) {
    if ((job->library = quoin_library_open(path, RTLD_NOW | RTLD_LOCAL)))
        return NULL;
    const char *reason = dlerror();
    reason = reason ? reason : "the loader gives no reason";
    if (!can_map(job->size))
        return quoin_error_create(QUOIN_OUT_OF_MEMORY,
                                  "cannot load a kernel, since the host is out of memory: %s",
                                  reason);
    *unfit = strstr(reason, "failed to map") || strstr(reason, "not permitted") ||
             strstr(reason, "Permission denied");
    bool would_repeat = strstr(reason, "undefined symbol") || strstr(reason, "ymbol not found") ||
                        strstr(reason, "wrong ELF class");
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

quoin_error *quoin_cpu_load(void *native, const quoin_pipeline_desc *desc, const void *binary,
                            size_t size, quoin_pipeline *pipeline) {
    (void)native;
    loading job = {binary, size, NULL};
    quoin_error *error = quoin_cpu_in_workspace(load_in, &job);
    if (error && (quoin_error_code(error) != QUOIN_IO_FAILED || !load_from_memory(&job)))
        return error;
    quoin_error_release(error);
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
