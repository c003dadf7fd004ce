/* workspace.h: a private temporary folder, for the C compiler and the dynamic loader.
 *
 * Threading: any thread.
 */
#ifndef QUOIN_BACKEND_CPU_WORKSPACE_H
#define QUOIN_BACKEND_CPU_WORKSPACE_H

#include "base/error.h"

typedef struct quoin_cpu_workspace {
    char folder[512], source[544], object[544];
    bool unfit; /* a task sets this if it failed because of where the folder is */
} quoin_cpu_workspace;

typedef quoin_error *quoin_cpu_workspace_task(quoin_cpu_workspace *space, void *context);

/* Runs the task in a new folder, and removes that. After QUOIN_IO_FAILED, it tries the next of the
 * usual locations. The error mentions TMPDIR only if every location was unfit. */
QUOIN_MUST_USE quoin_error *quoin_cpu_in_workspace(quoin_cpu_workspace_task *task, void *context);

/* Makes a file of the workspace, and sets `unfit` if it cannot be written there. */
QUOIN_MUST_USE quoin_error *quoin_cpu_workspace_write(quoin_cpu_workspace *space, const char *path,
                                                      const void *bytes, size_t size);

#endif
