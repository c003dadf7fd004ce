/* hollow.h: the real runtime and cache over a CPU back end that compiles and runs nothing, so that
 * no mutated bytes are run as code. A launch only fills in its fault and print records. */
#ifndef QUOIN_TESTS_FUZZ_HOLLOW_H
#define QUOIN_TESTS_FUZZ_HOLLOW_H

#include "runtime/program/cache/table.h"
#include "runtime/program/kernel.h"

typedef struct hollow {
    quoin_device *device;
    quoin_stream *stream;
    quoin_kernel *kernel; /* has every kind of parameter and site, and prints */
    quoin_launch_desc launch;
} hollow;

/* The process's one device. It is idle, and knows only what is in its cache's folder. */
const hollow *hollow_restart(void);

/* The key and the file's name of a kernel's or a manifest's entry. */
typedef struct hollow_entry {
    quoin_digest key;
    char name[80];
} hollow_entry;
hollow_entry hollow_entry_at(quoin_store_kind kind, quoin_digest key);

/* The key of the folder's one tuning. */
quoin_digest hollow_find_tuning(void);

/* What later launches report; 0 is no fault. */
void hollow_set_fault(uint32_t site);

#endif
