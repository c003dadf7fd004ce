/* store.h: the cache's folder: checksummed files, named by their keys. See docs/cache.md.
 *
 * Invariant: a file appears whole or not at all, and a read gives only bytes that a trusted user
 * stored under that key. No file is ever rewritten in place, since a library may be mapped. Nothing
 * but the store's own files is ever removed.
 *
 * Threading: any number of threads and processes share a folder.
 */
#ifndef QUOIN_RUNTIME_PROGRAM_CACHE_STORE_H
#define QUOIN_RUNTIME_PROGRAM_CACHE_STORE_H

#include <limits.h>
#include <stdatomic.h>

#include "base/error.h"
#include "base/sha256.h"
#include "base/text.h"

typedef enum quoin_store_kind {
    QUOIN_STORE_KERNEL,
    QUOIN_STORE_MANIFEST, /* a kernel's entry without a binary */
    QUOIN_STORE_TUNING
} quoin_store_kind;

/* The newest format of a kernel or a manifest. A tuning has only format 1. */
enum { QUOIN_STORE_VERSION = 2 };

typedef struct quoin_store {
    char folder[1024]; /* absolute; empty if nothing is stored */
    uint64_t limit_bytes;
    _Atomic int64_t credit_bytes; /* that may be written before the folder is measured again */
} quoin_store;

/* Touches no file. The folder is as in quoin_device_desc. Fails for a bad setting. */
QUOIN_MUST_USE quoin_error *quoin_store_open(quoin_store *store, const char *folder);

/* Reads the entry into an empty text, which stays empty if there is none. An entry that cannot be
 * used gives an error. `version` is optional, and gets the payload's format. */
QUOIN_MUST_USE quoin_error *quoin_store_get(quoin_store *store, quoin_store_kind kind,
                                            const quoin_digest *key, quoin_text *payload,
                                            uint32_t *version);

/* Whether there is such an entry, usable or not. */
bool quoin_store_has(const quoin_store *store, quoin_store_kind kind, const quoin_digest *key);

/* Replaces any entry with that key, and evicts those that have gone unused for longest. */
QUOIN_MUST_USE quoin_error *quoin_store_put(quoin_store *store, quoin_store_kind kind,
                                            const quoin_digest *key, const quoin_text *payload);

/* Gives the path of a file, beside the key's entry, that holds exactly this shared library. It is
 * written only if it is missing or differs. The path is empty if the store keeps no such file, and
 * then an error may say why. */
QUOIN_MUST_USE quoin_error *quoin_store_library(quoin_store *store, const quoin_digest *key,
                                                const void *binary, size_t size,
                                                char path[PATH_MAX]);

#endif
