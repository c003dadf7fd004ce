/* dump.h: QUOIN_DUMP_DIR, a folder that gets each text that a vendor's compiler is given.
 *
 * Invariant: a file appears whole or not at all. Its name ends in a hash of its text, so writers of
 * one name write the same bytes. A failure to write is logged once, and fails nothing.
 *
 * Threading: any number of threads and processes share a folder.
 */
#ifndef QUOIN_RUNTIME_CORE_DUMP_H
#define QUOIN_RUNTIME_CORE_DUMP_H

#include "runtime/core/device.h"

/* Sets device->dump if the variable names a folder. Touches no file. */
QUOIN_UNLOCKED QUOIN_MUST_USE quoin_error *quoin_dump_open(quoin_device *device);
void quoin_dump_close(quoin_device *device);

/* Whose texts are being written. */
typedef struct quoin_dump_subject {
    quoin_device *device;
    const char *kernel;           /* any bytes; NULL for the back end's own kernels */
    const quoin_variant *variant; /* NULL for those, and for a native kernel */
} quoin_dump_subject;

/* Writes a kernel's source, if the device has a folder. */
QUOIN_UNLOCKED void quoin_dump_source(quoin_dump_subject *subject, const char *text);

/* A hook that does the same for the back end's texts. It borrows the subject. */
quoin_source_hook quoin_dump_hook(quoin_dump_subject *subject);

#endif
