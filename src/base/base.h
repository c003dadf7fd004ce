/* base.h: the few macros and helpers that every module uses. */
#ifndef QUOIN_BASE_BASE_H
#define QUOIN_BASE_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define QUOIN_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define QUOIN_MIN(a, b) ((a) < (b) ? (a) : (b))
#define QUOIN_MAX(a, b) ((a) > (b) ? (a) : (b))
/* For static assertions about enumerators of different types. */
#define QUOIN_SAME(a, b) ((int)(a) == (int)(b))
/* The struct that has this member. */
#define QUOIN_CONTAINER_OF(pointer, type, member) \
    ((type *)((uintptr_t)(pointer)-offsetof(type, member)))
#define QUOIN_PRINTF(format_index, first_index) \
    __attribute__((format(printf, format_index, first_index)))

/* The alignment is a power of two. */
static inline uint64_t quoin_align_up(uint64_t value, uint64_t alignment) {
    return (value + alignment - 1) & ~(alignment - 1);
}

/* The work-items of a group, or the groups of a launch, from their counts along each axis. */
static inline uint64_t quoin_volume(const uint32_t counts[3]) {
    return (uint64_t)counts[0] * counts[1] * counts[2];
}

/* Adds a word to a hash for a table in memory. Nothing that is stored may depend on it. */
static inline uint64_t quoin_hash_mix(uint64_t hash, uint64_t word) {
    hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ hash >> 32;
}

/* A file compiled into the library by quoin_embed. An array of them ends in a NULL name. */
typedef struct quoin_embedded_file {
    const char *name, *text;
    size_t size;
} quoin_embedded_file;

#endif
