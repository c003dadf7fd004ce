/* arena.h: a bump allocator, whose memory is freed all at once. A zeroed arena is ready.
 *
 * Invariant: a block stays where it is until the arena is released.
 *
 * Threading: one thread at a time.
 */
#ifndef QUOIN_BASE_ARENA_H
#define QUOIN_BASE_ARENA_H

#include <setjmp.h>

#include "base/base.h"

typedef struct quoin_arena {
    struct quoin_arena_chunk *chunks;
    char *next;
    size_t left_bytes, reserved_bytes;
    /* Optional. When set, running out of memory jumps here and no call returns NULL. */
    jmp_buf *escape;
} quoin_arena;

/* Zeroed, and aligned for any type. */
void *quoin_arena_alloc(quoin_arena *arena, size_t count, size_t size);
#define QUOIN_NEW(arena, type) ((type *)quoin_arena_alloc(arena, 1, sizeof(type)))
#define QUOIN_NEW_ARRAY(arena, type, count) ((type *)quoin_arena_alloc(arena, count, sizeof(type)))

/* A copy of the bytes, with a NUL after them. */
void *quoin_arena_copy(quoin_arena *arena, const void *bytes, size_t size);
char *quoin_arena_string(quoin_arena *arena, const char *text);
char *quoin_arena_format(quoin_arena *arena, const char *format, ...) QUOIN_PRINTF(2, 3);

void quoin_arena_release(quoin_arena *arena);

/* A growing array. Its arena's escape must be set. A zeroed list is empty. */
#define QUOIN_LIST(type)        \
    struct {                    \
        type *items;            \
        size_t count, capacity; \
    }
#define QUOIN_PUSH(arena, list, ...)                                                           \
    do {                                                                                       \
        if ((list).count == (list).capacity)                                                   \
            (list).items =                                                                     \
                quoin_arena_grow(arena, (list).items, &(list).capacity, sizeof *(list).items); \
        (list).items[(list).count] = (__VA_ARGS__);                                            \
        (list).count++;                                                                        \
    } while (0)
void *quoin_arena_grow(quoin_arena *arena, const void *items, size_t *capacity, size_t item_size);

#endif
