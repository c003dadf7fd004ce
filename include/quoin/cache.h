/* cache.h: the compile cache on disk. Include <quoin/quoin.h>, not this file. */
#ifndef QUOIN_CACHE_H
#define QUOIN_CACHE_H

#include <quoin/types.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct quoin_cache_info {
    char folder[1024];
    uint32_t format_version;
    uint64_t kernels, tunings; /* entries: compiled kernels, and winners of quoin_tune */
    uint64_t bytes;
    uint64_t limit_bytes; /* QUOIN_CACHE_LIMIT, or its default */
    uint64_t reserved[6];
} quoin_cache_info;

/* Neither needs a device, and other processes may use the cache meanwhile. A NULL folder is
 * QUOIN_CACHE_DIR, else the platform's. A folder that does not exist is an empty cache. */
QUOIN_API QUOIN_MUST_USE quoin_error *quoin_cache_describe(const char *folder,
                                                           quoin_cache_info *info);

/* Removes the cache's entries, and no other file. */
QUOIN_API QUOIN_MUST_USE quoin_error *quoin_cache_clear(const char *folder);

#ifdef __cplusplus
}
#endif

#endif
