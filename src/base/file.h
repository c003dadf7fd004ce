/* file.h: files and their descriptors. A failure is QUOIN_IO_FAILED, which names the path, or
 * QUOIN_OUT_OF_MEMORY.
 *
 * Invariant: a descriptor from here is closed on exec, and is not 0, 1 or 2. If the application has
 * closed one of those, what it prints must not land in Quoin's file.
 *
 * Threading: any thread.
 */
#ifndef QUOIN_BASE_FILE_H
#define QUOIN_BASE_FILE_H

#include <limits.h>
#include <sys/types.h>

#include "base/error.h"
#include "base/text.h"

/* "cannot VERB 'PATH': REASON", for an errno, which it also sets. */
QUOIN_MUST_USE quoin_error *quoin_file_error(const char *verb, const char *path, int number);

/* Whether an errno means that the process or the system is short of descriptors or memory. */
bool quoin_errno_is_shortage(int number);

/* A path that keeps its meaning when the working folder changes. Links are not followed. Returns
 * an errno, or 0: ENOENT for a relative path once the working folder has been deleted. */
int quoin_path_absolute(const char *path, char absolute[PATH_MAX]);

/* As open: -1 and errno for a failure. */
int quoin_file_open(const char *path, int flags, mode_t mode);

/* Takes over a new descriptor, or -1, and returns one that keeps the invariant, or -1. */
int quoin_file_adopt(int file);

/* Whether a file may be this large. Writing past the process's limit would raise a signal. */
bool quoin_file_may_reach(uint64_t size);

/* Writes all the bytes: at an offset, or for -1, at the file's position. Returns an errno, or 0. */
int quoin_file_write(int file, const void *bytes, size_t size, off_t offset);

/* Appends a regular file's bytes to the text. */
QUOIN_MUST_USE quoin_error *quoin_file_read(const char *path, quoin_text *text);

/* The same for a file that will be run: it must belong to the user or to root, and nobody else
 * may be able to write it. */
QUOIN_MUST_USE quoin_error *quoin_file_read_trusted(const char *path, quoin_text *text);

/* Whether the path names a trusted file, not a symbolic link, with exactly these bytes. */
bool quoin_file_holds(const char *path, const void *bytes, size_t size);

/* Makes a new file that is private to the user, whatever the umask. A failure leaves none, and sets
 * errno. */
QUOIN_MUST_USE quoin_error *quoin_file_create(const char *path, const void *bytes, size_t size);

/* Who may use a new file or folder. */
typedef enum quoin_file_access {
    QUOIN_FILE_PRIVATE,   /* the user alone, whatever the umask */
    QUOIN_FILE_READ_ONLY, /* likewise, and a file is write-protected */
    QUOIN_FILE_UMASK,     /* those that the umask allows */
} quoin_file_access;

/* Makes the folders that lead to a file, and leaves the path as it was. Ignores errors, since using
 * the file reports them. */
void quoin_file_make_folders(char *path, quoin_file_access access);

#define QUOIN_FILE_PARTIAL ".partial-"

/* Makes or replaces a file in one step, and makes any folders that its path lacks. The path is
 * absolute and has an extension, which starts at the name's first dot. Until the file is whole,
 * QUOIN_FILE_PARTIAL and a unique tag stand in place of that. */
QUOIN_MUST_USE quoin_error *quoin_file_publish(const char *path, const void *bytes, size_t size,
                                               quoin_file_access access);

#endif
