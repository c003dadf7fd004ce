#include "base/sha256.h"

#include <string.h>

/* The fractions of the square roots, and of the cube roots, of the first primes. */
static const uint32_t initial_words[8] = {0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a,
                                          0x510e527f, 0x9b05688c, 0x1f83d9ab, 0x5be0cd19};
static const uint32_t round_constants[64] = {
    0x428a2f98, 0x71374491, 0xb5c0fbcf, 0xe9b5dba5, 0x3956c25b, 0x59f111f1, 0x923f82a4, 0xab1c5ed5,
    0xd807aa98, 0x12835b01, 0x243185be, 0x550c7dc3, 0x72be5d74, 0x80deb1fe, 0x9bdc06a7, 0xc19bf174,
    0xe49b69c1, 0xefbe4786, 0x0fc19dc6, 0x240ca1cc, 0x2de92c6f, 0x4a7484aa, 0x5cb0a9dc, 0x76f988da,
    0x983e5152, 0xa831c66d, 0xb00327c8, 0xbf597fc7, 0xc6e00bf3, 0xd5a79147, 0x06ca6351, 0x14292967,
    0x27b70a85, 0x2e1b2138, 0x4d2c6dfc, 0x53380d13, 0x650a7354, 0x766a0abb, 0x81c2c92e, 0x92722c85,
    0xa2bfe8a1, 0xa81a664b, 0xc24b8b70, 0xc76c51a3, 0xd192e819, 0xd6990624, 0xf40e3585, 0x106aa070,
    0x19a4c116, 0x1e376c08, 0x2748774c, 0x34b0bcb5, 0x391c0cb3, 0x4ed8aa4a, 0x5b9cca4f, 0x682e6ff3,
    0x748f82ee, 0x78a5636f, 0x84c87814, 0x8cc70208, 0x90befffa, 0xa4506ceb, 0xbef9a3f7, 0xc67178f2};

static uint32_t rotate(uint32_t x, unsigned count) {
    return x >> count | x << (32 - count);
}

static void compress(uint32_t words[8], const uint8_t *block) {
    uint32_t w[64];
    for (size_t i = 0; i < 16; i++, block += 4)
        w[i] = (uint32_t)block[0] << 24 | (uint32_t)block[1] << 16 | (uint32_t)block[2] << 8 |
               block[3];
    for (size_t i = 16; i < 64; i++) {
        uint32_t x = w[i - 15], y = w[i - 2];
        w[i] = w[i - 16] + (rotate(x, 7) ^ rotate(x, 18) ^ x >> 3) + w[i - 7] +
               (rotate(y, 17) ^ rotate(y, 19) ^ y >> 10);
    }
    uint32_t a = words[0], b = words[1], c = words[2], d = words[3];
    uint32_t e = words[4], f = words[5], g = words[6], h = words[7];
    for (size_t i = 0; i < 64; i++) {
        uint32_t t1 = h + (rotate(e, 6) ^ rotate(e, 11) ^ rotate(e, 25)) + ((e & f) ^ (~e & g)) +
                      round_constants[i] + w[i];
        uint32_t t2 =
            (rotate(a, 2) ^ rotate(a, 13) ^ rotate(a, 22)) + ((a & b) ^ (a & c) ^ (b & c));
        h = g, g = f, f = e, e = d + t1;
        d = c, c = b, b = a, a = t1 + t2;
    }
    const uint32_t sums[8] = {a, b, c, d, e, f, g, h};
    for (size_t i = 0; i < 8; i++)
        words[i] += sums[i];
}

void quoin_sha256_add(quoin_sha256 *hash, const void *bytes, size_t size) {
    if (!hash->size)
        memcpy(hash->words, initial_words, sizeof initial_words);
    for (const uint8_t *next = bytes; size;) {
        size_t used = hash->size % sizeof hash->block;
        size_t step = QUOIN_MIN(size, sizeof hash->block - used);
        memcpy(hash->block + used, next, step);
        if (used + step == sizeof hash->block)
            compress(hash->words, hash->block);
        hash->size += step;
        next += step;
        size -= step;
    }
}

void quoin_sha256_add_string(quoin_sha256 *hash, const char *string) {
    quoin_sha256_add(hash, string, strlen(string) + 1);
}

quoin_digest quoin_sha256_finish(quoin_sha256 *hash) {
    uint8_t padding[72] = {0x80};
    size_t size = 64 - (hash->size + 8) % 64;
    for (size_t i = 0; i < 8; i++)
        padding[size + i] = (uint8_t)(hash->size * 8 >> (56 - 8 * i));
    quoin_sha256_add(hash, padding, size + 8);
    quoin_digest digest;
    for (size_t i = 0; i < sizeof digest.bytes; i++)
        digest.bytes[i] = (uint8_t)(hash->words[i / 4] >> (24 - 8 * (i % 4)));
    return digest;
}

quoin_digest quoin_sha256_of(const void *bytes, size_t size) {
    quoin_sha256 hash = {0};
    quoin_sha256_add(&hash, bytes, size);
    return quoin_sha256_finish(&hash);
}
