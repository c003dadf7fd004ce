/* scenarios.h: small programs that between them make every public call that can fail, for
 * test_sweeps.c to run under failures. As a careless program would, each checks little but its
 * reads. test_swept.py requires a new call to be in one. */
#ifndef QUOIN_TESTS_RUNTIME_SCENARIOS_H
#define QUOIN_TESTS_RUNTIME_SCENARIOS_H

#include <stdatomic.h>

#include "words.h"

typedef struct tally {
    int right, failed;
    int calls_owed;
    atomic_int calls;
} tally;

typedef struct scenario {
    const char *name;
    void (*run)(quoin_device *device, tally *counts);
    quoin_device_desc desc;
    bool is_sliced;
    bool transfers; /* in ways that differ where the host cannot reach buffers */
} scenario;

#define SCENARIO(function) .name = #function, .run = function

/* Each list ends with one that has no name. */
extern const scenario scenarios_of_work[], scenarios_of_programs[];

static const quoin_program_desc usual = {.path = QUOIN_SOURCE_DIR "/tests/runtime/kernels.cl"};
static const quoin_buffer_desc zeros = {.size = BYTES, .zeroed = true};

/* Consumes the error, which must say something. */
static inline bool succeeded(tally *counts, quoin_error *error) {
    bool clear = *quoin_error_message(error);
    quoin_error_release(error);
    assert_true(!error || clear);
    *(error ? &counts->failed : &counts->right) += 1;
    return !error;
}

static inline void expect_all(const uint32_t *words, size_t count, uint32_t value) {
    for (size_t i = 0; i < count; i++)
        assert_int_equal(words[i], value);
}

static inline quoin_kernel *kernel_from(quoin_device *device, quoin_program_desc desc,
                                        const char *name) {
    quoin_program *program = quoin_program_create(device, &desc);
    quoin_kernel *kernel = quoin_kernel_create(program, name);
    quoin_program_release(program);
    return kernel;
}

static inline void check_words(tally *counts, quoin_stream *stream, quoin_buffer *buffer,
                               uint32_t value) {
    uint32_t got[WORDS];
    if (succeeded(counts, quoin_read(stream, buffer, 0, got, BYTES)))
        expect_all(got, WORDS, value);
}

#endif
