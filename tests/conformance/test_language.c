/* The kernel language, against the host's C compiler. */
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#include "fixture.h"

typedef unsigned char uchar;
typedef unsigned short ushort;
typedef unsigned int uint;
typedef unsigned long ulong;

#include "beyond_c.cl"
#include "plain_c.cl"

/* Every pair of edge values, then random ones; the last group is a partial one. */
enum { EDGES = 13, ITEMS = EDGES * EDGES + 132, MAX_CASES = 64 };

typedef struct answers {
    size_t count;
    const char *texts[MAX_CASES];
    ulong values[MAX_CASES];
} answers;

static void note(answers *all, const char *text, ulong value) {
    assert_true(all->count < MAX_CASES);
    all->texts[all->count] = text;
    all->values[all->count++] = value;
}

static long limited(long value, long least, long most) {
    return value < least ? least : value > most ? most : value;
}

static uint float_bits(float value) {
    uint bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static float bits_float(ulong bits) {
    float value;
    memcpy(&value, &(uint){(uint)bits}, sizeof value);
    return value;
}

#define NOTE_WHOLE(...) note(all, #__VA_ARGS__, (ulong)(__VA_ARGS__));
#define NOTE_SECOND(expression, expected) note(all, #expression, (ulong)(expected));
#define ORACLE(name, CASES, NOTE)                      \
    static void name(answers *all, ulong a, ulong b) { \
        CASES(NOTE)                                    \
    }

/* NOLINTBEGIN: the cases mix types on purpose. */
ORACLE(integers, INTEGER_CASES, NOTE_WHOLE)
ORACLE(control, CONTROL_CASES, NOTE_WHOLE)
ORACLE(data, DATA_CASES, NOTE_WHOLE)
ORACLE(builtins, BUILTIN_CASES, NOTE_SECOND)
ORACLE(vectors, VECTOR_CASES, NOTE_SECOND)
/* NOLINTEND */

static void expect_answers(fixture *t, const char *path, const char *name,
                           void (*oracle)(answers *, ulong, ulong)) {
    static const ulong edges[EDGES] = {0,         1,         0x7f,       0x80,      0xff,
                                       0x8000,    0xffff,    0x7fffffff, 1UL << 31, 0xffffffff,
                                       ~0UL >> 1, 1UL << 63, ~0UL};
    ulong a[ITEMS], b[ITEMS];
    uint64_t seed = 1;
    for (size_t i = 0; i < ITEMS; i++) {
        a[i] = i < EDGES * EDGES ? edges[i % EDGES] : next_random(&seed);
        b[i] = i < EDGES * EDGES ? edges[i / EDGES] : next_random(&seed);
    }
    size_t size = MAX_CASES * sizeof a;
    quoin_kernel *kernel = given_kernel_from(
        t, &(quoin_program_desc){.path = path, .options = "-D FROM_OPTIONS=7"}, name);
    quoin_buffer *out = given_buffer(t, NULL, size);
    quoin_buffer *left = given_buffer(t, a, sizeof a), *right = given_buffer(t, b, sizeof b);

    quoin_launch(t->stream, kernel,
                 &(quoin_launch_desc){QUOIN_ITEMS(ITEMS), QUOIN_ARGS(out, left, right)});

    const ulong *got = when_read(t, out, size);
    bool wrong[MAX_CASES] = {false};
    int wrong_count = 0;
    for (size_t i = 0; i < ITEMS; i++) {
        answers all = {0};
        oracle(&all, a[i], b[i]);
        for (size_t row = 0; row < all.count; row++) {
            if (wrong[row] || got[row * ITEMS + i] == all.values[row])
                continue;
            print_error("%s is %#lx, not %#lx, in work-item %zu, where a = %#lx and b = %#lx\n",
                        all.texts[row], got[row * ITEMS + i], all.values[row], i, a[i], b[i]);
            wrong[row] = true;
            wrong_count++;
        }
    }
    assert_int_equal(wrong_count, 0);
}

#define PLAIN_C QUOIN_SOURCE_DIR "/tests/conformance/plain_c.cl"
#define BEYOND_C QUOIN_SOURCE_DIR "/tests/conformance/beyond_c.cl"

static void integers_of_every_width_follow_c(void **state) {
    expect_answers(*state, PLAIN_C, "integers", integers);
}

static void divergent_control_flow_follows_c(void **state) {
    expect_answers(*state, PLAIN_C, "control", control);
}

static void aggregates_and_private_pointers_follow_c(void **state) {
    expect_answers(*state, PLAIN_C, "data", data);
}

static void integer_builtins_conversions_and_macros_give_their_values(void **state) {
    expect_answers(*state, BEYOND_C, "builtins", builtins);
}

static void vectors_swizzle_compare_and_select(void **state) {
    expect_answers(*state, BEYOND_C, "vectors", vectors);
}

static void an_error_shows_its_place_and_fails_the_outputs(void **state) {
    fixture *t = *state;
    quoin_program *program = quoin_program_create(
        t->device, &(quoin_program_desc){.path = "typo.cl",
                                         .source = "kernel void k(global int *out) {\n"
                                                   "    out[0] = missing;\n"
                                                   "}\n"});
    quoin_kernel *kernel = quoin_kernel_create(program, "k");
    quoin_buffer *out = given_buffer(t, NULL, sizeof(int));
    quoin_launch(t->stream, kernel, &(quoin_launch_desc){QUOIN_ITEMS(1), QUOIN_ARGS(out)});
    QUOIN_RELEASE(kernel, program);

    const char *message = expect_failure(t, quoin_buffer_wait(out), QUOIN_COMPILE_FAILED);
    assert_contains(message, "typo.cl:2:14");
    assert_contains(message, "out[0] = missing;");
    assert_contains(message, "             ^");
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        device_test(integers_of_every_width_follow_c),
        device_test(divergent_control_flow_follows_c),
        device_test(aggregates_and_private_pointers_follow_c),
        device_test(integer_builtins_conversions_and_macros_give_their_values),
        device_test(vectors_swizzle_compare_and_select),
        device_test(an_error_shows_its_place_and_fails_the_outputs),
    };
    fixture_use_one_isa();
    return RUN_ON_EVERY_DEVICE(argc, argv, tests);
}
