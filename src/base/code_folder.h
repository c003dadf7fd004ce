/* code_folder.h: whether a folder is a safe place to load libraries from, by their names.
 *
 * Threading: any thread.
 */
#ifndef QUOIN_BASE_CODE_FOLDER_H
#define QUOIN_BASE_CODE_FOLDER_H

#include <limits.h>

#include "base/error.h"

/* Gives the folder's path without links, or QUOIN_IO_FAILED and why it is unfit. In a fit folder:
 *
 * - nobody but the user and root can swap a file between its check and its loading;
 * - code may be run;
 * - a file that is removed stays readable while it is mapped. A network's file system breaks that
 *   when another machine removes the file, and the process would crash. */
QUOIN_MUST_USE quoin_error *quoin_code_folder_resolve(const char *folder, char resolved[PATH_MAX]);

#endif
