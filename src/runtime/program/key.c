#include "runtime/program/key.h"

#include "runtime/program/cache/table.h"

quoin_digest quoin_kernel_key(const quoin_kernel *kernel, const quoin_variant *variant) {
    quoin_sha256 hash = {0};
    quoin_sha256_add(&hash, &kernel->device->cache->compilers, sizeof(quoin_digest));
    quoin_sha256_add(&hash, &kernel->identity, sizeof(quoin_digest));
    quoin_sha256_add(&hash, variant, sizeof *variant);
    quoin_sha256_add_string(&hash, kernel->name);
    return quoin_sha256_finish(&hash);
}
