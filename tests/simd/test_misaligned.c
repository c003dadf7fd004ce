/* Loads of a packed struct's member, which the CPU makes whole, with every shape of index.
 *
 * Each index is a macro that is also valid here, where it gives the answer.
 */
#include <stdio.h>

#include "conformance/fixture.h"

enum { ITEMS = 203, TRIPS = 3, BYTES = 48 << 10 };

/* For work-item i in trip k. Each picks a bare element, and one that follows a byte. */
/* clang-format off */
#define INDICES(X)                                                                     \
    X(k) X(i + k) X(400 - i) X(2 * i) X(3 * i + 1) X(17 * i + k) X(i ^ 5) X(i / 2)     \
    X(i * i % 997) X(i < 9 ? 9 : i) X(i % 7 + k) X(i * TRIPS + k)
/* clang-format on */

#define QUOTED(index) "SUM(" #index ")"
#define LISTED(index) (index),
#define COUNTED(index) 0,

enum { SHAPES = sizeof((char[]){INDICES(COUNTED)}), RESULTS = 2 * SHAPES };

static const char source[] =
    "typedef struct __attribute__((packed)) { T value; } bare;\n"
    "typedef struct __attribute__((packed)) { char tag; T value; } tagged;\n"
    "#define SUM_OF(type, index) { ulong sum = 0; \\\n"
    "    for (int k = 0; k < trips; k++) if (i % 5 != k || trips == 1) \\\n"
    "        sum = sum * 3 + BITS(((global const type *)(in + shift))[index].value); \\\n"
    "    *out++ = sum; }\n"
    "#define SUM(index) SUM_OF(bare, index) SUM_OF(tagged, index)\n"
    "kernel void run(global ulong *out, global const uchar *in, int shift, int trips) {\n"
    "    int i = get_global_id(0); out += i * RESULTS;\n" INDICES(
        QUOTED) "}\n"
                "kernel void one(global ulong *out, global const bare *in) {\n"
                "    out[get_global_id(0)] = BITS(in[get_global_id(0)].value); }\n";

static const struct type {
    const char *name, *bits;
    size_t size;
} types[] = {{"ushort", "as_ushort", 2}, {"float", "as_uint", 4}, {"long", "as_ulong", 8}};

static quoin_kernel *given_for(fixture *t, const struct type *type, const char *name) {
    char options[128];
    snprintf(options, sizeof options, "-D T=%s -D BITS=%s -D RESULTS=%d -D TRIPS=%d", type->name,
             type->bits, RESULTS, TRIPS);
    return given_kernel_from(t, &(quoin_program_desc){.source = source, .options = options}, name);
}

static uint8_t *given_noise(fixture *t) {
    uint8_t *bytes = given_memory(t, BYTES);
    uint64_t seed = 5;
    for (size_t i = 0; i < BYTES; i++)
        bytes[i] = (uint8_t)(next_random(&seed) >> 24);
    return bytes;
}

static void sum_on_host(uint64_t sums[RESULTS], const uint8_t *in, size_t size, int i, int trips) {
    memset(sums, 0, RESULTS * sizeof *sums);
    for (int k = 0; k < trips; k++) {
        const int indices[] = {INDICES(LISTED)};
        for (size_t r = 0; r < RESULTS && (i % 5 != k || trips == 1); r++) {
            uint64_t value = 0;
            memcpy(&value, in + (size_t)indices[r / 2] * (size + r % 2) + r % 2, size);
            sums[r] = sums[r] * 3 + value;
        }
    }
}

static void every_shape_of_index_reads_the_right_bytes(void **state) {
    fixture *t = *state;
    static uint64_t expected[ITEMS * RESULTS];
    const uint8_t *bytes = given_noise(t);
    quoin_buffer *in = given_buffer(t, bytes, BYTES), *out = given_buffer(t, NULL, sizeof expected);
    for (const struct type *type = types; type < types + sizeof types / sizeof *types; type++) {
        quoin_kernel *kernel = given_for(t, type, "run");
        for (int shift = 0; shift < 8; shift++) {
            int trips = shift % 3 ? TRIPS : 1;
            for (int i = 0; i < ITEMS; i++)
                sum_on_host(&expected[(size_t)i * RESULTS], bytes + shift, type->size, i, trips);
            quoin_launch(t->stream, kernel,
                         &(quoin_launch_desc){QUOIN_ITEMS(ITEMS), .group_size = {64},
                                              QUOIN_ARGS(out, in, shift, trips)});
            expect_array(t, out, expected);
        }
    }
}

static void an_element_may_end_with_its_buffer_but_not_beyond(void **state) {
    fixture *t = *state;
    const uint8_t *bytes = given_noise(t);
    quoin_buffer *whole = given_buffer(t, bytes, BYTES);
    for (const struct type *type = types; type < types + sizeof types / sizeof *types; type++) {
        quoin_kernel *kernel = given_for(t, type, "one");
        uint64_t expected[ITEMS] = {0};
        for (size_t i = 0; i < ITEMS; i++)
            memcpy(&expected[i], bytes + 3 + i * type->size, type->size);
        for (size_t missing = 0; missing < 2; missing++) {
            quoin_buffer *out = given_buffer(t, NULL, sizeof expected);
            quoin_buffer *in =
                keep_buffer(t, quoin_buffer_view(whole, 3, ITEMS * type->size - missing));
            quoin_launch(t->stream, kernel,
                         &(quoin_launch_desc){QUOIN_ITEMS(ITEMS), QUOIN_ARGS(out, in)});
            if (missing)
                expect_failure(t, quoin_stream_sync(t->stream), QUOIN_OUT_OF_BOUNDS);
            else
                expect_array(t, out, expected);
        }
    }
}

/* A GPU reads the member byte by byte, and so names the element after the last. */
static void a_load_that_straddles_the_end_says_so(void **state) {
    fixture *t = *state;
    static const char straddling[] =
        "typedef struct __attribute__((packed)) { int value; } bare;\n"
        "kernel void k(global int *out, const global int *in) {\n"
        "    *out = ((const global bare *)((const global char *)in + 5))->value; }\n";
    quoin_launch(t->stream, given_kernel_from(t, &(quoin_program_desc){.source = straddling}, "k"),
                 &(quoin_launch_desc){QUOIN_ITEMS(1), QUOIN_ARGS(given_buffer(t, NULL, 4),
                                                                 given_buffer(t, NULL, 8))});
    const char *message = expect_failure(t, quoin_stream_sync(t->stream), QUOIN_OUT_OF_BOUNDS);
    assert_true(strstr(message, "has 2 elements, and the access spans 4 bytes from byte 5") ||
                strstr(message, "read in[2], out of bounds"));
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        device_test(every_shape_of_index_reads_the_right_bytes),
        device_test(an_element_may_end_with_its_buffer_but_not_beyond),
        device_test(a_load_that_straddles_the_end_says_so),
    };
    return RUN_ON_EVERY_DEVICE(argc, argv, tests);
}
