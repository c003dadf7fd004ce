#include "backend/cpu/workspace.h"

#include <dirent.h>
#include <errno.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/os.h"

static void remove_workspace(const quoin_cpu_workspace *space) {
    unlink(space->source);
    unlink(space->object);
    /* A compiler that was killed leaves files of its own. */
    DIR *folder = rmdir(space->folder) ? opendir(space->folder) : NULL;
    if (!folder)
        return;
    for (const struct dirent *entry; (entry = readdir(folder));)
        unlinkat(dirfd(folder), entry->d_name, 0);
    closedir(folder);
    rmdir(space->folder);
}

static quoin_error *run_in(const char *location, quoin_cpu_workspace *space,
                           quoin_cpu_workspace_task *task, void *context) {
    static atomic_uint count; /* dlopen treats two libraries with the same path as one */
    int length = snprintf(space->folder, sizeof space->folder, "%s/quoin-XXXXXX", location);
    bool fits = length < (int)sizeof space->folder;
    if (!fits || !mkdtemp(space->folder)) {
        int number = fits ? errno : ENAMETOOLONG;
        space->unfit = !quoin_errno_is_shortage(number);
        return quoin_file_error("make a folder in", location, number);
    }
    chmod(space->folder, 0700); /* whatever the umask */
    snprintf(space->source, sizeof space->source, "%s/kernel.c", space->folder);
    snprintf(space->object, sizeof space->object, "%s/kernel%u.so", space->folder, count++);
    quoin_error *error = task(space, context);
    remove_workspace(space);
    return error;
}

quoin_error *quoin_cpu_in_workspace(quoin_cpu_workspace_task *task, void *context) {
    const char *const locations[] = {quoin_getenv("TMPDIR"), "/tmp", "/var/tmp", "/dev/shm"};
    quoin_error *kept = NULL; /* the first that is no fault of its location, or else the first */
    bool all_unfit = true;
    for (size_t i = 0; i < QUOIN_COUNT(locations); i++) {
        if (!locations[i] || locations[i][0] != '/')
            continue;
        quoin_cpu_workspace space = {0};
        quoin_error *error = run_in(locations[i], &space, task, context);
        if (quoin_error_code(error) != QUOIN_IO_FAILED) {
            quoin_error_release(kept);
            return error;
        }
        if (!kept || (all_unfit && !space.unfit)) {
            quoin_error_release(kept);
            kept = error;
        } else {
            quoin_error_release(error);
        }
        all_unfit &= space.unfit;
    }
    return all_unfit ? quoin_error_wrap(kept, "no temporary folder can be used; set TMPDIR to one")
                     : kept;
}

quoin_error *quoin_cpu_workspace_write(quoin_cpu_workspace *space, const char *path,
                                       const void *bytes, size_t size) {
    quoin_error *error = quoin_file_create(path, bytes, size);
    space->unfit = error && !quoin_errno_is_shortage(errno) && errno != EFBIG;
    return error;
}
