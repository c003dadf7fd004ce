/* operations.h: each operation of <quoin/ops.h> as a function from n words to at most n, with its
 * answer in plain C.
 *
 * Every length costs its own kernels, so all the tests that use these share two lengths. With few
 * words the answers are exact, and with many the operations take their paths of several launches.
 */
#ifndef QUOIN_TESTS_RUNTIME_OPERATIONS_H
#define QUOIN_TESTS_RUNTIME_OPERATIONS_H

#include <quoin/ops.h>

enum { FEW_WORDS = 4, MANY_WORDS = 1 << 16, OPERATIONS = 11 };

struct operation_call;

typedef struct operation {
    const char *name;
    void (*enqueue)(struct operation_call *call);
    /* Returns how many words it gives. `out` starts as `in`, or as its lowest bytes in floats. */
    size_t (*answer)(uint32_t *out, const uint32_t *in, size_t n);
    bool gives_floats, ignores_input;
} operation;

extern const operation operations[OPERATIONS];

/* Both buffers have n words, and they may overlap. */
void when_operated(const operation *which, quoin_ops *ops, quoin_stream *stream, quoin_buffer *out,
                   quoin_buffer *in);

/* Returns how many words of `out` the operation writes. The arrays lie apart. */
size_t answer_of(const operation *which, uint32_t *out, const uint32_t *in, size_t n);

#endif
