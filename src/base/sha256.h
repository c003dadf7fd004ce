/* sha256.h: SHA-256, as in FIPS 180-4. A zeroed state is ready. One thread at a time. */
#ifndef QUOIN_BASE_SHA256_H
#define QUOIN_BASE_SHA256_H

#include "base/base.h"

typedef struct quoin_digest {
    uint8_t bytes[32];
} quoin_digest;

typedef struct quoin_sha256 {
    uint32_t words[8];
    uint64_t size;
    uint8_t block[64];
} quoin_sha256;

void quoin_sha256_add(quoin_sha256 *hash, const void *bytes, size_t size);

/* With its NUL, so that neighbouring strings cannot run together. */
void quoin_sha256_add_string(quoin_sha256 *hash, const char *string);

/* The state cannot be used afterwards. */
quoin_digest quoin_sha256_finish(quoin_sha256 *hash);

quoin_digest quoin_sha256_of(const void *bytes, size_t size);

#endif
