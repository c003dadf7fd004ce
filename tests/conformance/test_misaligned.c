/* Under QUOIN_BOUNDS_CONTAIN, a misaligned load or store moves its bytes, and an atomic fails.
 *
 * The first test gives each way of accessing memory one of several types. With QUOIN_TEST_THOROUGH
 * it gives each every type, on every instruction set.
 */
#include <stdio.h>
#include <stdlib.h>

#include "fixture.h"

enum { ITEMS = 64, TRIPS = 7, SLOT = 32, SHARED = 1600, OWN = 64, SHIFTS = 9 };

#define TABLE "A table of sixty-four bytes, in which no four repeat: 0123456789"

static const struct type {
    const char *name;
    int size;
} types[] = {{"ushort", 2}, {"uint", 4},   {"float4", 16}, {"ulong", 8},
             {"uchar4", 4}, {"short4", 8}, {"ulong2", 16}, {"int8", 32}};

/* Byte offsets, less the shift, for work-item i in trip k, of a type of N bytes. They are also
 * valid here. Some are out of bounds. No two work-items write the same byte. */
/* clang-format off */
#define READS(X) \
    X(global, in, i * N) X(global, in, i * i % 97 * N) X(global, in, (i ^ 5) * N) \
    X(global, in, i * i % 89 * N + i % 4) X(global, in, (i * TRIPS + k) * N) \
    X(global, in, (70 - i) * N) X(global, in, i / 2 * N) X(global, in, 3 * i * N) \
    X(global, in, k * N) X(volatile global, in, 3 * i) X(constant, fixed, (i < 9 ? 9 : i) * N) \
    X(constant, table, i % 40) X(local, cells, i * 7 % 50 * N) X(local, given, i * N) \
    X(private, own, k * N) X(private, own, i % 13 + k)
#define WRITES(X) \
    X(global, mine, i * N) X(global, mine, (i ^ 5) * N) X(global, mine, (70 - i) * N) \
    X(volatile global, mine, 2 * i * N) X(global, mine, i * 37 % 64 * (N + 1)) \
    X(local, cells, i * N) X(local, given, i * 37 % 64 * (N + 1)) \
    X(private, own, k * 3) X(private, own, i % 13 + k)
/* clang-format on */

typedef struct access {
    const char *space, *array, *offset;
} access;

#define DESCRIBED(space, array, offset) {#space, #array, #offset},
#define COMPUTED(space, array, offset) (offset),
static const access reads[] = {READS(DESCRIBED)}, writes[] = {WRITES(DESCRIBED)};

enum {
    TYPE_COUNT = sizeof types / sizeof *types,
    READ_COUNT = sizeof reads / sizeof *reads,
    WRITE_COUNT = sizeof writes / sizeof *writes,
    READ_BYTES = READ_COUNT * ITEMS * TRIPS * SLOT,
    REGION = ITEMS * (SLOT + 1) * 2, /* of the output, for one write */
    NOISE = SHARED + ITEMS * SLOT
};

static bool is_thorough(void) {
    return getenv("QUOIN_TEST_THOROUGH") != NULL;
}

static quoin_kernel *given_contained(fixture *t, const char *name) {
    return given_kernel_from(
        t,
        &(quoin_program_desc){.path = QUOIN_SOURCE_DIR "/tests/conformance/misaligned.cl",
                              .bounds = QUOIN_BOUNDS_CONTAIN},
        name);
}

/* No byte makes a half that is a NaN, whose bits a conversion might change. */
static uint8_t *given_noise(fixture *t, size_t size) {
    uint8_t *bytes = given_memory(t, size);
    uint64_t seed = 7;
    for (size_t i = 0; i < size; i++)
        bytes[i] = (uint8_t)(next_random(&seed) >> 24 & 0xfb);
    return bytes;
}

/* ---- Every space, and every shape of index ---- */

static const struct type *type_of(size_t number, size_t rotation) {
    return &types[(number + rotation) % TYPE_COUNT];
}

static bool is_in(const access *a, const char *space) {
    return strstr(a->space, space) != NULL;
}

static int size_of_array(const access *a) {
    return is_in(a, "private") || !strcmp(a->array, "table") ? OWN
           : !strcmp(a->array, "mine")                       ? REGION
                                                             : SHARED;
}

/* The shift comes from memory, so that one variant serves them all. */
static quoin_kernel *given_every_access(fixture *t, size_t rotation) {
    enum { SOURCE_BYTES = 16 << 10 };
    char *source = given_memory(t, SOURCE_BYTES), *end = source;
#define ADD(...) (end += snprintf(end, SOURCE_BYTES - (size_t)(end - source), __VA_ARGS__))
    ADD("enum { ITEMS = %d, TRIPS = %d, SLOT = %d, SHARED = %d, OWN = %d, REGION = %d };\n", ITEMS,
        TRIPS, SLOT, SHARED, OWN, REGION);
    ADD("%s", "#define EACH_TRIP for (int k = 0; k < trips; k++) if (i % 5 != k)\n"
              "#define AT(space, T, array, offset) *(space T *)(array + s + (offset))\n"
              "constant uchar table[OWN] = \"" TABLE "\";\n"
              "void fill(local uchar *to, global const uchar *from, int i) {\n"
              "    for (int j = i; j < SHARED; j += ITEMS) to[j] = from[j];\n"
              "}\n"
              "kernel void run(global uchar *got, global uchar *put, global const uchar *in,\n"
              "                constant uchar *fixed, global const int8 *values,\n"
              "                local uchar *given, global const int *settings) {\n"
              "    int i = get_local_id(0), s = settings[0], trips = settings[1];\n"
              "    local uchar cells[SHARED];\n"
              "    uchar own[OWN];\n"
              "    fill(cells, in, i), fill(given, in, i);\n"
              "    for (int j = 0; j < OWN; j++) own[j] = in[i + j];\n"
              "    barrier(CLK_LOCAL_MEM_FENCE);\n");
    for (size_t r = 0; r < READ_COUNT; r++) {
        const struct type *type = type_of(r, rotation);
        ADD("    EACH_TRIP { enum { N = %d };\n"
            "        *(global %s *)(got + ((%zu * TRIPS + k) * ITEMS + i) * SLOT) =\n"
            "            AT(%s, %s, %s, %s); }\n",
            type->size, type->name, r, reads[r].space, type->name, reads[r].array, reads[r].offset);
    }
    ADD("    barrier(CLK_LOCAL_MEM_FENCE);\n");
    for (size_t w = 0; w < WRITE_COUNT; w++) {
        const struct type *type = type_of(w, rotation);
        const access *a = &writes[w];
        ADD("    { enum { N = %d }; global uchar *mine = put + %zu * REGION;\n"
            "      EACH_TRIP AT(%s, %s, %s, %s) = *(global const %s *)(values + i);\n",
            type->size, w, a->space, type->name, a->array, a->offset, type->name);
        if (is_in(a, "private"))
            ADD("      for (int j = 0; j < OWN; j++) mine[i * OWN + j] = own[j];\n");
        if (is_in(a, "local"))
            ADD("      barrier(CLK_LOCAL_MEM_FENCE);\n"
                "      for (int j = i; j < SHARED; j += ITEMS) mine[j] = %s[j];\n",
                a->array);
        ADD("    }\n");
    }
    ADD("}\n");
#undef ADD
    assert_true(end - source < SOURCE_BYTES);
    return given_kernel_from(
        t, &(quoin_program_desc){.source = source, .bounds = QUOIN_BOUNDS_CONTAIN}, "run");
}

static void read_on_host(uint8_t *got, const uint8_t *in, size_t rotation, int s) {
    memset(got, 0, READ_BYTES);
    for (size_t r = 0; r < READ_COUNT; r++) {
        const int N = type_of(r, rotation)->size;
        for (int k = 0; k < TRIPS; k++) {
            for (int i = 0; i < ITEMS; i++, got += SLOT) {
                const uint8_t *array = is_in(&reads[r], "private")        ? in + i
                                       : !strcmp(reads[r].array, "table") ? (const uint8_t *)TABLE
                                                                          : in;
                int at = s + (const int[]){READS(COMPUTED)}[r];
                if (i % 5 != k && at + N <= size_of_array(&reads[r]))
                    memcpy(got, array + at, (size_t)N);
            }
        }
    }
}

static void write_on_host(uint8_t *put, const uint8_t *in, size_t rotation, int s) {
    uint8_t own[ITEMS][OWN];
    for (int i = 0; i < ITEMS; i++)
        memcpy(own[i], in + i, OWN);
    memset(put, 0, (size_t)WRITE_COUNT * REGION);
    for (size_t w = 0; w < WRITE_COUNT; w++, put += REGION) {
        const int N = type_of(w, rotation)->size;
        bool is_private = is_in(&writes[w], "private");
        if (is_in(&writes[w], "local"))
            memcpy(put, in, SHARED);
        for (int i = 0; i < ITEMS; i++) {
            for (int k = 0; k < TRIPS; k++) {
                int at = s + (const int[]){WRITES(COMPUTED)}[w];
                if (i % 5 != k && at + N <= size_of_array(&writes[w]))
                    memcpy((is_private ? own[i] : put) + at, in + SHARED + (size_t)i * SLOT,
                           (size_t)N);
            }
        }
        if (is_private)
            memcpy(put, own, sizeof own);
    }
}

static void every_space_and_shape_of_index_moves_the_right_bytes(void **state) {
    fixture *t = *state;
    const size_t put_bytes = (size_t)WRITE_COUNT * REGION;
    const uint8_t *noise = given_noise(t, NOISE);
    uint8_t *expected = given_memory(t, READ_BYTES);
    quoin_buffer *in = given_buffer(t, noise, SHARED);
    quoin_buffer *values = given_buffer(t, noise + SHARED, NOISE - SHARED);
    for (size_t rotation = 0; rotation < (is_thorough() ? TYPE_COUNT : 1); rotation++) {
        quoin_kernel *kernel = given_every_access(t, rotation);
        for (int32_t s = 0; s < SHIFTS; s++) {
            quoin_buffer *got = given_buffer(t, NULL, READ_BYTES);
            quoin_buffer *put = given_buffer(t, NULL, put_bytes);
            quoin_buffer *settings = given_buffer(t, (int32_t[]){s, TRIPS}, 2 * sizeof s);
            quoin_launch(t->stream, kernel,
                         &(quoin_launch_desc){
                             QUOIN_ITEMS(ITEMS), .group_size = {ITEMS},
                             QUOIN_ARGS(got, put, in, in, values, quoin_local(SHARED), settings)});
            read_on_host(expected, noise, rotation, s);
            expect_elements(t, got, expected, READ_BYTES, 1);
            write_on_host(expected, noise, rotation, s);
            expect_elements(t, put, expected, put_bytes, 1);
        }
    }
}

/* ---- The rest ---- */

static void builtins_and_structs_move_the_right_bytes(void **state) {
    fixture *t = *state;
    enum { REGIONS = 5, STRIDE = 17, BYTES = ITEMS * STRIDE + 8 };
    quoin_kernel *kernel = given_contained(t, "moves");
    const uint8_t *noise = given_noise(t, BYTES + 1);
    quoin_buffer *from = given_buffer(t, noise, BYTES + 1);
    for (int32_t s = 0; s < 4; s++) {
        /* A range of bytes may start anywhere. */
        size_t start = (size_t)s / 3;
        uint8_t expected[REGIONS * BYTES] = {0};
        for (size_t region = 0; region < REGIONS; region++)
            for (size_t at = (size_t)s; at < (size_t)ITEMS * STRIDE; at += STRIDE)
                memcpy(expected + region * BYTES + at, noise + start + at, 16);
        quoin_buffer *to = given_buffer(t, NULL, sizeof expected);
        quoin_launch(t->stream, kernel,
                     &(quoin_launch_desc){QUOIN_ITEMS(ITEMS),
                                          QUOIN_ARGS(to, quoin_range(from, start, BYTES), s)});
        expect_array(t, to, expected);
    }
}

static uint32_t word_at(const uint8_t *bytes) {
    uint32_t word;
    memcpy(&word, bytes, sizeof word);
    return word;
}

static void loops_along_rows_move_the_right_bytes(void **state) {
    fixture *t = *state;
    enum { BYTES = 1024 };
    const uint8_t *bytes = given_noise(t, BYTES);
    int32_t starts[ITEMS + 1] = {11};
    uint32_t expected[ITEMS];
    for (int i = 0; i < ITEMS; i++) {
        starts[i + 1] = starts[i] + i * 7 % 23;
        uint32_t sum = 0;
        for (int at = 0; at < 4 * (starts[0] + 9); at += 4)
            sum = sum * 3 + word_at(bytes + starts[i] + at);
        uint8_t own[16];
        for (int j = 0; j < 16; j++)
            own[j] = (uint8_t)(i + j);
        for (int k = starts[i]; k < starts[i + 1]; k++) {
            uint8_t *pair = own + k % 8;
            sum = sum * 3 + word_at(pair) + word_at(pair + 4) + word_at(bytes + bytes[k]);
            memcpy(pair, &sum, sizeof sum);
        }
        expected[i] = sum + own[i % 16];
    }
    quoin_buffer *sums = given_buffer(t, NULL, sizeof expected);
    quoin_launch(t->stream, given_contained(t, "walks"),
                 &(quoin_launch_desc){QUOIN_ITEMS(ITEMS),
                                      QUOIN_ARGS(sums, given_buffer(t, bytes, BYTES),
                                                 given_buffer(t, starts, sizeof starts))});
    expect_array(t, sums, expected);
}

static uint32_t step_through(uint8_t *own, uint8_t *shared, uint32_t at, uint32_t h) {
    h += word_at(own + at) + word_at(shared + at);
    for (int turn = 0; turn < 128; turn++)
        h = (h ^ h >> 7) * 0x9e3779b1u + 1;
    memcpy(own + at + 2, &h, sizeof h);
    memcpy(shared + at + 1, &(uint16_t){(uint16_t)h}, sizeof(uint16_t));
    return h;
}

static void a_function_that_stays_a_call_moves_the_right_bytes(void **state) {
    fixture *t = *state;
    enum { BYTES = 16 * ITEMS, SHIFT = 3 };
    uint8_t *shared = given_noise(t, BYTES);
    uint32_t expected[ITEMS] = {0};
    quoin_buffer *bytes = given_buffer(t, shared, BYTES);
    quoin_buffer *hashes = given_buffer(t, NULL, sizeof expected);
    quoin_launch(t->stream, given_contained(t, "calls"),
                 &(quoin_launch_desc){QUOIN_ITEMS(ITEMS), QUOIN_ARGS(bytes, hashes, SHIFT)});
    for (size_t i = 0; i < ITEMS; i++) {
        uint8_t own[16];
        for (size_t j = 0; j < sizeof own; j++)
            own[j] = (uint8_t)(i + j);
        for (int call = 0; call < 32; call++)
            expected[i] = step_through(own, shared + 16 * i, call % 2 ? expected[i] % 10 : SHIFT,
                                       expected[i]);
    }
    expect_array(t, hashes, expected);
    expect_elements(t, bytes, shared, BYTES, 1);
}

static void an_index_from_a_misaligned_read_of_a_table_is_checked(void **state) {
    fixture *t = *state;
    enum { BYTES = 512, RANGE = ITEMS + 2 };
    quoin_kernel *kernel = given_contained(t, "looks_up");
    uint8_t ones[BYTES];
    memset(ones, 1, sizeof ones);
    quoin_buffer *from = given_buffer(t, ones, BYTES);
    for (int32_t s = 0; s < 2; s++) {
        uint8_t expected[BYTES] = {0};
        if (s == 0) {
            memset(expected, 1, ITEMS);
            expected[ITEMS + 1] = 7;
        }
        quoin_buffer *to = given_buffer(t, NULL, BYTES);
        quoin_launch(
            t->stream, kernel,
            &(quoin_launch_desc){QUOIN_ITEMS(ITEMS), QUOIN_ARGS(quoin_range(to, 0, RANGE),
                                                                quoin_range(from, 0, RANGE), s)});
        expect_array(t, to, expected);
    }
}

static void a_pointer_in_a_struct_keeps_the_bounds_of_its_own_buffer(void **state) {
    fixture *t = *state;
    const int32_t at[] = {20, 24, 4};
    const uint32_t values[] = {11, 22}, expected[] = {11, 11, 22};
    quoin_buffer *both = given_buffer(t, values, sizeof values);
    quoin_buffer *got = given_buffer(t, NULL, sizeof expected);
    quoin_launch(t->stream, given_contained(t, "repoints"),
                 &(quoin_launch_desc){QUOIN_ITEMS(1),
                                      QUOIN_ARGS(got, quoin_range(both, 0, sizeof *values),
                                                 quoin_range(both, sizeof *values, sizeof *values),
                                                 given_buffer(t, at, sizeof at))});
    expect_array(t, got, expected);
}

static void a_misaligned_atomic_fails_and_one_out_of_bounds_does_not(void **state) {
    fixture *t = *state;
    quoin_kernel *kernel = given_contained(t, "counts");
    for (int32_t form = 0; form < 3; form++) {
        for (int32_t s = 2; s < 5000; s += 4094) {
            quoin_buffer *bytes = given_buffer(t, NULL, ITEMS * sizeof(uint32_t));
            quoin_launch(t->stream, kernel,
                         &(quoin_launch_desc){QUOIN_ITEMS(ITEMS), .group_size = {ITEMS},
                                              QUOIN_ARGS(bytes, s, form)});
            quoin_error *error = quoin_buffer_wait(bytes);
            if (s == 2)
                assert_contains(expect_failure(t, error, QUOIN_OUT_OF_BOUNDS),
                                "misaligned: 4 bytes");
            else
                expect_success(error);
        }
    }
    quoin_error_release(quoin_stream_sync(t->stream));
}

static void so_it_is_with_a_tile(void **state) {
    fixture *t = *state;
    given_features(t, QUOIN_FEATURE_TILES, "tiles");
    quoin_kernel *kernel = given_kernel_from(
        t,
        &(quoin_program_desc){
            .source =
                "kernel void k(global uchar *bytes, global const int *s) {\n"
                "    quoin_tile_store((global float *)(bytes + *s), 16, quoin_tile_fill(7));\n"
                "}\n",
            .bounds = QUOIN_BOUNDS_CONTAIN},
        "k");
    for (int32_t s = 2; s < 5000; s += 4094) {
        quoin_buffer *bytes = given_buffer(t, NULL, 2048);
        quoin_launch(t->stream, kernel,
                     &(quoin_launch_desc){QUOIN_ITEMS(32), .group_size = {32},
                                          QUOIN_ARGS(bytes, given_buffer(t, &s, sizeof s))});
        quoin_error *error = quoin_buffer_wait(bytes);
        if (s == 2)
            assert_contains(expect_failure(t, error, QUOIN_OUT_OF_BOUNDS), "misaligned");
        else
            expect_success(error);
    }
    quoin_error_release(quoin_stream_sync(t->stream));
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        device_test(every_space_and_shape_of_index_moves_the_right_bytes),
        device_test(builtins_and_structs_move_the_right_bytes),
        device_test(loops_along_rows_move_the_right_bytes),
        device_test(a_function_that_stays_a_call_moves_the_right_bytes),
        device_test(an_index_from_a_misaligned_read_of_a_table_is_checked),
        device_test(a_pointer_in_a_struct_keeps_the_bounds_of_its_own_buffer),
        device_test(a_misaligned_atomic_fails_and_one_out_of_bounds_does_not),
        device_test(so_it_is_with_a_tile),
    };
    if (!is_thorough())
        fixture_use_one_isa();
    return RUN_ON_EVERY_DEVICE(argc, argv, tests);
}
