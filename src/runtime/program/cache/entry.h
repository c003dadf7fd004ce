/* entry.h: a compiled kernel as bytes. docs/cache.md has the file around them.
 *
 * The bytes are the C compiler's identity, the manifest, and the binary: a shared object, a cubin,
 * or MSL. A manifest's own entry has an empty identity and no binary. Strings end in a NUL, numbers
 * are in the host's byte order, and each array follows its 32-bit count. entry.c lists the fields
 * in order.
 *
 * Version 1 lacks the fields from the variant's proved claims on, and gives each site a file, a
 * line and a column. Version 2 gives it a place, for which the loading program supplies those.
 *
 * Invariant: decoding gives back every field that was encoded, and refuses bytes that end early.
 */
#ifndef QUOIN_RUNTIME_PROGRAM_CACHE_ENTRY_H
#define QUOIN_RUNTIME_PROGRAM_CACHE_ENTRY_H

#include "base/abi.h"
#include "base/text.h"

typedef struct quoin_cache_entry {
    uint32_t version;         /* of the format */
    const char *compiler;     /* as in quoin_backend_info */
    quoin_manifest *manifest; /* zeroed for a native kernel */
    const void *binary;
    size_t binary_size;
} quoin_cache_entry;

void quoin_cache_entry_encode(const quoin_cache_entry *entry, quoin_text *bytes);

/* Needs the version. Fills the zeroed entry->manifest, whose arena the caller releases whatever the
 * result. The binary points into the bytes. */
bool quoin_cache_entry_decode(quoin_cache_entry *entry, const quoin_text *bytes);

/* Whether a decoded manifest belongs to this variant of the described kernel, and every offset and
 * index that a launch will use is in range. */
bool quoin_cache_entry_fits(const quoin_manifest *manifest, const quoin_manifest *description,
                            const quoin_variant *variant);

#endif
