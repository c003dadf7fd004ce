/* file.h: reads and writes whole files. A failure is QUOIN_IO_FAILED, which names the path, or
 * QUOIN_OUT_OF_MEMORY.
 *
 * Threading: any thread.
 */
#ifndef QUOIN_BASE_FILE_H
#define QUOIN_BASE_FILE_H

#include "base/error.h"
#include "base/text.h"

/* Appends a regular file's bytes to the text. */
QUOIN_MUST_USE quoin_error *quoin_file_read(const char *path, quoin_text *text);

/* The same for a file that will be run: it must belong to the user or to root, and nobody else
 * may be able to write it. */
QUOIN_MUST_USE quoin_error *quoin_file_read_trusted(const char *path, quoin_text *text);

/* Makes a new file that is private to the user. A failure leaves none. */
QUOIN_MUST_USE quoin_error *quoin_file_create(const char *path, const void *bytes, size_t size);

#endif
