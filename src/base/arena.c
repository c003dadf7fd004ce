#include "base/arena.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "base/assert.h"

/* AddressSanitizer sees only whole chunks, so it is told where each block ends. */
#ifdef __has_feature
#if __has_feature(address_sanitizer)
#define GUARDS_BLOCKS
#endif
#endif
#if defined(GUARDS_BLOCKS) || defined(__SANITIZE_ADDRESS__)
#include <sanitizer/asan_interface.h>
enum { GAP_BYTES = 16 };
#else
#define ASAN_POISON_MEMORY_REGION(start, size) ((void)0)
enum { GAP_BYTES = 0 };
#endif

enum { ALIGNMENT = 16, SMALLEST_CHUNK_BYTES = 4 << 10, LARGEST_CHUNK_BYTES = 1 << 20 };

struct quoin_arena_chunk {
    _Alignas(ALIGNMENT) struct quoin_arena_chunk *previous;
};

static void *arena_exhausted(quoin_arena *arena) {
    if (arena->escape)
        longjmp(*arena->escape, 1);
    return NULL;
}

static char *arena_add_chunk(quoin_arena *arena, size_t size) {
    struct quoin_arena_chunk *chunk = quoin_alloc(sizeof *chunk + size);
    if (!chunk)
        return arena_exhausted(arena);
    chunk->previous = arena->chunks;
    arena->chunks = chunk;
    arena->reserved_bytes += size;
    return (char *)(chunk + 1);
}

/* Chunks grow with the arena. A large block gets a chunk of its own, so that the rest of the
 * current chunk is not wasted. */
static char *arena_take(quoin_arena *arena, size_t bytes) {
    if (bytes > arena->left_bytes) {
        size_t usual = QUOIN_MIN(arena->reserved_bytes + SMALLEST_CHUNK_BYTES, LARGEST_CHUNK_BYTES);
        bool alone = bytes > usual / 4;
        char *chunk = arena_add_chunk(arena, alone ? bytes : usual);
        if (!chunk || alone)
            return chunk;
        arena->next = chunk;
        arena->left_bytes = usual;
    }
    char *block = arena->next;
    arena->next += bytes;
    arena->left_bytes -= bytes;
    return block;
}

void *quoin_arena_alloc(quoin_arena *arena, size_t count, size_t size) {
    size_t wanted;
    if (__builtin_mul_overflow(count, size, &wanted) || wanted > SIZE_MAX / 2)
        return arena_exhausted(arena);
    size_t bytes = quoin_align_up(wanted ? wanted : 1, ALIGNMENT) + GAP_BYTES;
    char *block = arena_take(arena, bytes);
    if (!block)
        return NULL;
    memset(block, 0, bytes);
    ASAN_POISON_MEMORY_REGION(block + wanted, bytes - wanted);
    return block;
}

void *quoin_arena_copy(quoin_arena *arena, const void *bytes, size_t size) {
    void *copy = quoin_arena_alloc(arena, size + 1, 1);
    return copy && size ? memcpy(copy, bytes, size) : copy;
}

char *quoin_arena_string(quoin_arena *arena, const char *text) {
    return quoin_arena_copy(arena, text, strlen(text));
}

char *quoin_arena_format(quoin_arena *arena, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    if (length < 0)
        return arena_exhausted(arena);

    char *text = quoin_arena_alloc(arena, (size_t)length + 1, 1);
    if (text) {
        va_start(arguments, format);
        vsnprintf(text, (size_t)length + 1, format, arguments);
        va_end(arguments);
    }
    return text;
}

void *quoin_arena_grow(quoin_arena *arena, const void *items, size_t *capacity, size_t item_size) {
    QUOIN_ASSERT(arena->escape);
    size_t larger = *capacity ? 2 * *capacity : 4;
    void *grown = quoin_arena_alloc(arena, larger, item_size);
    if (*capacity)
        memcpy(grown, items, *capacity * item_size);
    *capacity = larger;
    return grown;
}

void quoin_arena_release(quoin_arena *arena) {
    struct quoin_arena_chunk *chunk = arena->chunks;
    *arena = (quoin_arena){0};
    while (chunk) {
        struct quoin_arena_chunk *previous = chunk->previous;
        quoin_free(chunk);
        chunk = previous;
    }
}
