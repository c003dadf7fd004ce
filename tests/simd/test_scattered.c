/* Accesses whose lanes are not consecutive: ragged loops, windows, strides and butterflies.
 *
 * Each kernel's body is a macro that is also valid here, where it runs one work-item at a time and
 * gives the answer. IN and OUT are its buffers; here, they absorb an index that is out of bounds.
 */
#include <stdio.h>
#include <stdlib.h>

#include "conformance/fixture.h"

enum { ITEMS = 203, IN_WORDS = 6000, RESULTS = 12, OUT_WORDS = 8192, SOURCE_BYTES = 4096 };

typedef uint32_t word;
typedef uint64_t wide;

static word in[IN_WORDS], out[OUT_WORDS], absorbed;
static size_t in_bytes;

static word element(int64_t index, size_t size) {
    word value = 0;
    if (index >= 0 && (uint64_t)index < in_bytes / size)
        memcpy(&value, (const char *)in + (size_t)index * size, size);
    return value;
}

static word *output(int64_t index) {
    absorbed = 0;
    return index >= 0 && index < OUT_WORDS ? &out[index] : &absorbed;
}

/* A vector that is partly out of bounds is all zeros. */
static word vector_sum(int64_t first, word words) {
    word sum = 0;
    for (word k = 0; k < words && first >= 0 && 4 * ((size_t)first + words) <= in_bytes; k++)
        sum += element(first + k, 4) * (2 * k + 1);
    return sum;
}

static word folded_long(int64_t index) {
    bool fits = index >= 0 && (uint64_t)index < in_bytes / 8;
    return fits ? element(2 * index, 4) ^ element(2 * index + 1, 4) >> 1 : 0;
}

#define IN(index) element(index, 4)
#define SHORT(index) element(index, 2)
#define BYTE(index) element(index, 1)
#define QUAD(index) vector_sum(4 * (int64_t)(index), 4)
#define LOOSE_QUAD(index) vector_sum(index, 4)
#define OCTET(index) vector_sum(8 * (int64_t)(index), 8)
#define LONG(index) folded_long(index)
#define TRIPLE(index) vector_sum(3 * (int64_t)(index), 3)
#define OUT(index) (*output(index))
#define ADD_TO(index, value) (OUT(index) += (value))
#define RESULT(k) OUT(RESULTS *i + (k))

static const char preamble[] =
    "typedef uint word; typedef ulong wide;\n"
    "uint sum4(uint4 v) { return v.x + 3 * v.y + 5 * v.z + 7 * v.w; }\n"
    "uint sum8(uint8 v) { return sum4(v.lo) + sum4(v.hi) + 8 * (v.s4 + v.s5 + v.s6 + v.s7); }\n"
    "uint fold(ulong v) { return (uint)v ^ (uint)(v >> 33); }\n"
    "#define LONG(index) fold(((global const ulong *)in)[index])\n"
    "#define TRIPLE(index) sum4((uint4)(vload3(index, in), 0))\n"
    "#define IN(index) in[index]\n"
    "#define SHORT(index) ((global const ushort *)in)[index]\n"
    "#define BYTE(index) ((global const uchar *)in)[index]\n"
    "#define QUAD(index) sum4(((global const uint4 *)in)[index])\n"
    "#define LOOSE_QUAD(index) sum4(vload4(0, in + (index)))\n"
    "#define OCTET(index) sum8(((global const uint8 *)in)[index])\n"
    "#define OUT(index) out[index]\n"
    "#define ADD_TO(index, value) atomic_add(&out[index], value)\n"
    "#define RESULT(k) OUT(12 * i + (k))\n"
    "kernel void run(global uint *out, global const uint *in, int n) {\n"
    "int i = get_global_id(0);\n";

typedef struct example {
    const char *body;
    void (*on_host)(int i, int n);
} example;

/* The body is quoted before the macros in it are expanded. */
#define EXAMPLE(name, ...)                     \
    static void name##_on_host(int i, int n) { \
        (void)n;                               \
        __VA_ARGS__                            \
    }                                          \
    static const example name = {#__VA_ARGS__, name##_on_host}

static quoin_program_desc program_of(fixture *t, const example *code, quoin_bounds bounds) {
    char *source = given_memory(t, SOURCE_BYTES);
    assert_true(snprintf(source, SOURCE_BYTES, "enum { IN_WORDS = %d, OUT_WORDS = %d };\n%s%s}",
                         IN_WORDS, OUT_WORDS, preamble, code->body) < SOURCE_BYTES);
    return (quoin_program_desc){.source = source, .bounds = bounds};
}

static quoin_kernel *given_example(fixture *t, const example *code, quoin_bounds bounds) {
    quoin_program_desc program = program_of(t, code, bounds);
    return given_kernel_from(t, &program, "run");
}

/* So that a test cannot pass by missing the path that it is about. */
static void expect_emitted(fixture *t, const example *code, const char *text, size_t least) {
    quoin_program_desc program = program_of(t, code, QUOIN_BOUNDS_CONTAIN);
    quoin_translation *translation;
    expect_success(quoin_translate(&program, &(quoin_translation_desc){.output = QUOIN_OUTPUT_CPU},
                                   &translation));
    size_t count = 0;
    for (const char *at = strstr(quoin_translation_text(translation), "quoin_main");
         at && (at = strstr(at + 1, text));)
        count++;
    quoin_translation_release(translation);
    assert_in_range(count, least, SIZE_MAX);
}

static quoin_buffer *when_run(fixture *t, quoin_kernel *kernel, int items, int n) {
    quoin_buffer *results = given_buffer(t, NULL, sizeof out);
    quoin_launch(t->stream, kernel,
                 &(quoin_launch_desc){QUOIN_ITEMS((size_t)items), .group_size = {64},
                                      QUOIN_ARGS(results, given_buffer(t, in, in_bytes), n)});
    return results;
}

static void expect_agreement(fixture *t, quoin_kernel *kernel, const example *code, int items,
                             int n) {
    memset(out, 0, sizeof out);
    for (int i = 0; i < items; i++)
        code->on_host(i, n);
    expect_array(t, when_run(t, kernel, items, n), out);
}

static void given_random_words(word limit) {
    uint64_t seed = 7;
    in_bytes = sizeof in;
    for (size_t i = 0; i < IN_WORDS; i++)
        in[i] = (word)(next_random(&seed) >> 20) % limit;
}

/* ---- Ragged loops ---- */

/* IN starts with the rows' bounds. The last row ends where the buffer does. */
static void given_rows(void) {
    given_random_words(IN_WORDS);
    in[ITEMS] = IN_WORDS;
    for (size_t i = ITEMS; i-- > 0;)
        in[i] = in[i + 1] - in[i] % 23;
}

EXAMPLE(ragged, {
    word sum = 1, own[5] = {0};
    for (int e = (int)IN(i); e < (int)IN(i + 1); e++)
        sum = sum * 3 + IN(IN(e)) + BYTE(IN(e));
    RESULT(0) = sum;

    float most = 0;
    for (int e = (int)IN(i); e < (int)IN(i + 1); e++)
        most = (float)(IN(e) % 999) > most ? (float)(IN(e) % 999) + 1 : most;
    RESULT(5) = (word)most;

    int third = (int)IN(i);
    for (; third < (int)IN(i + 1); third += 3)
        sum = sum * 5 + IN(third) + (word)third;
    RESULT(6) = sum + (word)third;

    wide start = IN(i), length = (IN(i + 1) - IN(i)) % 100000, total = 0;
    for (wide k = 0; k < length; k++)
        total = (total << 7) + IN(start + k);
    for (word k = 0, count = IN(i + 1) - IN(i); (int)k < (int)count; k++)
        total += QUAD(start / 8 + k);
    RESULT(1) = (word)(total ^ total >> 32);

    bool found = false;
    word at = IN(i);
    if (IN(i + 500) % 3) {
        for (; at < IN(i + 1); at++) {
            word value = IN(at);
            if (value % 4 == 0)
                continue;
            own[value % 5] += SHORT(at);
            ADD_TO(4000 + value % 64, at);
            if (value % 16 == 1) {
                found = true;
                break;
            }
        }
    }
    RESULT(2) = found ? at : own[at % 5];

    for (int e = (int)IN(i + 1) - 1; e >= (int)IN(i); e--) {
        if (IN(e) % 32 == (word)n)
            return;
        RESULT(3) += IN(e);
    }
    RESULT(4) = 1;
});

static void ragged_loops_give_each_lane_its_own_trips(void **state) {
    fixture *t = *state;
    expect_emitted(t, &ragged, "= 1u << l;", 11);
    expect_emitted(t, &ragged, "trip += 3", 1);
    quoin_kernel *checked = given_example(t, &ragged, QUOIN_BOUNDS_CONTAIN);
    given_rows();
    expect_agreement(t, given_example(t, &ragged, QUOIN_BOUNDS_OFF), &ragged, ITEMS, 5);
    expect_agreement(t, checked, &ragged, ITEMS, 6);
    in_bytes -= 4;
    expect_agreement(t, checked, &ragged, ITEMS, 7);
    in_bytes = sizeof in;
    in[IN_WORDS - 9] = IN_WORDS;
    in[IN_WORDS - 300] = UINT32_MAX;
    expect_agreement(t, checked, &ragged, ITEMS, 8);
}

EXAMPLE(row_sums, {
    word sum = 0;
    for (int e = (int)IN(i); e < (int)IN(i + 1); e++)
        sum = sum * 3 + IN(e + n) + 1;
    RESULT(0) = sum;
});

static void the_check_before_a_ragged_loop_misses_no_edge(void **state) {
    static const int bounds[][3] = {{IN_WORDS - 5, IN_WORDS, 0},
                                    {IN_WORDS - 5, IN_WORDS + 1, 0},
                                    {IN_WORDS - 5, IN_WORDS, 1},
                                    {-1, 4, 0},
                                    {0, 4, -1},
                                    {5, 2, 0},
                                    {-9, -2, 20},
                                    {INT32_MAX - 3, INT32_MAX, 0},
                                    {0, 40000, 0},
                                    {3, 9, 1 << 30}};
    fixture *t = *state;
    expect_emitted(t, &row_sums, "greatest_lane(", 1);
    quoin_kernel *kernel = given_example(t, &row_sums, QUOIN_BOUNDS_CONTAIN);
    for (size_t b = 0; b < sizeof bounds / sizeof *bounds; b++) {
        given_random_words(IN_WORDS);
        /* Only the last row has any trips. */
        for (size_t i = 0; i < 40; i++)
            in[i] = (word)bounds[b][0];
        in[40] = (word)bounds[b][1];
        expect_agreement(t, kernel, &row_sums, 40, bounds[b][2]);
    }
}

static void a_ragged_loop_names_the_work_item_at_fault(void **state) {
    fixture *t = *state;
    quoin_kernel *kernel = given_example(t, &row_sums, QUOIN_BOUNDS_REPORT);
    given_rows();
    in[ITEMS - 1] = IN_WORDS - 1;
    expect_agreement(t, kernel, &row_sums, ITEMS, 0);
    in[ITEMS]++;
    const char *message =
        expect_failure(t, quoin_buffer_wait(when_run(t, kernel, ITEMS, 0)), QUOIN_OUT_OF_BOUNDS);
    assert_contains(message, "6000");
    assert_contains(message, "work-item 202");
}

/* ---- Windows ---- */

EXAMPLE(rows, {
    word a = 0, b = 0, c = 0, d = 0, e = 0;
    for (int pass = 0; pass < n % 3 + 1; pass++) {
        for (int k = 0; k < n; k++) {
            a = a * 3 + IN(i * n + k);
            b = b * 3 + BYTE((wide)i * 117 + (wide)k + (wide)pass);
            c = c * 3 + SHORT(i * 57 + k);
            if ((i + k) % 3 == 0)
                d = d * 3 + IN((int)(IN(i) % 5900) + k);
            if (k >= i % 8)
                e = e * 3 + IN(k - i % 8);
        }
    }
    for (int k = 0; k < n / 4; k++)
        a = a * 3 + QUAD(i * 7 + k) + IN(i * n + 2 * k) * 5 + IN(i * n + 2 * k + 1);
    RESULT(0) = a, RESULT(1) = b, RESULT(2) = c, RESULT(3) = d, RESULT(4) = e;
});

static void lanes_that_walk_along_rows_read_the_right_words(void **state) {
    fixture *t = *state;
    expect_emitted(t, &rows, "WINDOW window", 7);
    quoin_kernel *checked = given_example(t, &rows, QUOIN_BOUNDS_CONTAIN);
    quoin_kernel *unchecked = given_example(t, &rows, QUOIN_BOUNDS_OFF);
    given_random_words(UINT32_MAX);
    for (int n = 1; n < 30; n += 7)
        expect_agreement(t, unchecked, &rows, ITEMS, n);
    expect_agreement(t, unchecked, &rows, 200, 30);
    const size_t sizes[] = {sizeof in, 4001, 70, 3};
    for (size_t s = 0; s < sizeof sizes / sizeof *sizes; s++) {
        in_bytes = sizes[s];
        expect_agreement(t, checked, &rows, ITEMS, 131);
    }
}

/* ---- Rows that are written ---- */

enum { ROW_ITEMS = 45 };

EXAMPLE(written_rows, {
    int row = i * n, k = 0, along = 3 * i;
    for (; k < n; k++)
        OUT(row + k) = IN(row + k) * 3 + IN(k) / (word)(i + 1) + IN(k % (i + 2));
    RESULT(7000) = (word)k;

    word sum = 0;
    for (k = 1; k < n; k++, along += 2) {
        sum += IN(along);
        OUT(row + k) += OUT(row + k - 1) + sum;
    }
    RESULT(7001) = sum + (word)along;

    if (IN(i) % 4)
        for (k = row + i % 3; k <= row + n - 1 - i % 5; k++)
            OUT(k) = OUT(k) * 5 + BYTE(k + 2) + IN(2 * k);
    RESULT(7002) = (word)k;

    for (k = n - 3; k >= 0; k--)
        OUT(row + k) = OUT(row + k + 2) * 3 + OUT(row + k + 1);
    for (k = 0; k < n; k++)
        OUT(row + k / 2) += (word)k;
});

static void lanes_that_write_rows_keep_the_order_of_their_trips(void **state) {
    fixture *t = *state;
    expect_emitted(t, &written_rows, "= 1u << l;", 3);
    expect_emitted(t, &written_rows, ") break;", 2);
    expect_emitted(t, &written_rows, "== kept_at", 1);
    quoin_kernel *checked = given_example(t, &written_rows, QUOIN_BOUNDS_CONTAIN);
    quoin_kernel *unchecked = given_example(t, &written_rows, QUOIN_BOUNDS_OFF);
    given_random_words(UINT32_MAX);
    const int lengths[] = {0, 3, 15, 16, 17, 32, 61};
    for (size_t k = 0; k < sizeof lengths / sizeof *lengths; k++) {
        expect_agreement(t, unchecked, &written_rows, ROW_ITEMS, lengths[k]);
        expect_agreement(t, checked, &written_rows, ROW_ITEMS, lengths[k]);
    }
    in_bytes = 4 * (size_t)1111;
    expect_agreement(t, checked, &written_rows, ROW_ITEMS, 150);
}

EXAMPLE(copied_rows, {
    for (int k = 0; k < n; k++)
        OUT(i * n + k) = IN(i * n + k) + 1;
});

static void a_loop_along_rows_names_the_work_item_at_fault(void **state) {
    fixture *t = *state;
    quoin_kernel *kernel = given_example(t, &copied_rows, QUOIN_BOUNDS_REPORT);
    given_random_words(UINT32_MAX);
    expect_agreement(t, kernel, &copied_rows, 120, 50);
    in_bytes -= 4 * (size_t)27;
    assert_contains(
        expect_failure(t, quoin_buffer_wait(when_run(t, kernel, 120, 50)), QUOIN_OUT_OF_BOUNDS),
        "work-item 119");
}

static void rows_may_overlap_the_rows_that_they_are_made_from(void **state) {
    enum { ROWS = 3, LENGTH = 50 };
    fixture *t = *state;
    quoin_kernel *kernel = given_kernel_from(
        t,
        &(quoin_program_desc){.source =
                                  "kernel void run(global int *to, global int *from, int n) {\n"
                                  "    int row = get_global_id(0) * n;\n"
                                  "    for (int k = 0; k < n - 1; k++)\n"
                                  "        to[row + k + 1] = from[row + k] + 1;\n"
                                  "}"},
        "run");
    int expected[ROWS * LENGTH];
    for (int k = 0; k < ROWS * LENGTH; k++)
        expected[k] = k % LENGTH;
    quoin_buffer *shared = given_buffer(t, NULL, sizeof expected);
    quoin_launch(t->stream, kernel,
                 &(quoin_launch_desc){QUOIN_ITEMS(ROWS), QUOIN_ARGS(shared, shared, (int)LENGTH)});
    expect_array(t, shared, expected);
}

EXAMPLE(sorted_rows, {
    word moves = 0;
    for (int k = 0; k < n; k++) {
        word value = IN(i * n + k);
        int at = k;
        for (; at > 0 && OUT(i * n + at - 1) > value; at--, moves++)
            OUT(i * n + at) = OUT(i * n + at - 1);
        OUT(i * n + at) = value;
    }
    RESULT(7000) = moves;
});

static void nested_loops_run_one_lane_at_a_time(void **state) {
    fixture *t = *state;
    expect_emitted(t, &sorted_rows, "__label__", 2);
    quoin_kernel *kernel = given_example(t, &sorted_rows, QUOIN_BOUNDS_CONTAIN);
    given_random_words(UINT32_MAX);
    expect_agreement(t, kernel, &sorted_rows, ROW_ITEMS, 29);
    expect_agreement(t, kernel, &sorted_rows, ROW_ITEMS, 140);
}

/* ---- Wide gathers ---- */

EXAMPLE(quads, {
    RESULT(0) = QUAD(IN(i) % (word)n);
    RESULT(1) = QUAD(7 * i);
    RESULT(2) = LOOSE_QUAD(IN(i) % (word)n * 4 / 3);
    if (IN(i) % 4 == 0)
        RESULT(3) = OCTET(IN(i + 1) % (word)n / 2);
    RESULT(4) = BYTE(IN(i) % (word)n * 16 + (word)i % 16);
    RESULT(5) = SHORT(IN(i) % (word)n * 8 + (word)i % 8);
    RESULT(6) = LONG(IN(i) % (word)n * 2 + (word)i % 2);
    RESULT(7) = TRIPLE(IN(i) % (word)n * 4 / 3);
    RESULT(8) = TRIPLE(IN_WORDS / 3 - 1 - IN(i) % 64);
});

static void gathered_vectors_keep_their_elements_in_order(void **state) {
    fixture *t = *state;
    expect_emitted(t, &quads, "load_quads(", 4);
    expect_emitted(t, &quads, "load_triples(", 2);
    quoin_kernel *checked = given_example(t, &quads, QUOIN_BOUNDS_CONTAIN);
    given_random_words(UINT32_MAX);
    expect_agreement(t, given_example(t, &quads, QUOIN_BOUNDS_OFF), &quads, ITEMS, IN_WORDS / 4);
    const size_t sizes[] = {sizeof in, 1004, 16, 15, 12, 11};
    for (size_t s = 0; s < sizeof sizes / sizeof *sizes; s++) {
        in_bytes = sizes[s];
        expect_agreement(t, checked, &quads, ITEMS, (int)sizes[s] / 8);
    }
}

/* ---- Short strides ---- */

EXAMPLE(strides, {
    OUT(3 * i) = IN(2 * i + n) + IN(7 * i + n);
    OUT(3 * i + 1) = BYTE(3 * i + n) + BYTE(5 * i + n) * 256;
    OUT(3 * i + 2) = SHORT(2 * i + n) + SHORT(9 * i + n) * 65536;
    OUT(OUT_WORDS - 407 + n + 2 * i) = (word)i;
    OUT(OUT_WORDS - 407 + n + 2 * i + 1) = TRIPLE(i);
    if (IN(i) % 2)
        OUT(1000 + 5 * i) = (word)i;
    OUT(3000 + 7 * i + n) = IN(i);
});

static void lanes_a_few_bytes_apart_move_only_their_own(void **state) {
    fixture *t = *state;
    quoin_kernel *checked = given_example(t, &strides, QUOIN_BOUNDS_CONTAIN);
    given_random_words(UINT32_MAX);
    expect_agreement(t, given_example(t, &strides, QUOIN_BOUNDS_OFF), &strides, ITEMS, 1);
    /* Sizes that end at, and just before, a full bundle's last element. */
    const size_t sizes[] = {sizeof in, 4 * 1338ul, 4 * 1337ul, 4 * 576ul, 4 * 383ul, 574, 573, 2};
    for (size_t s = 0; s < sizeof sizes / sizeof *sizes; s++) {
        in_bytes = sizes[s];
        expect_agreement(t, checked, &strides, ITEMS, 0);
    }
    in_bytes = sizeof in;
    expect_agreement(t, checked, &strides, ITEMS, 24);
    expect_agreement(t, checked, &strides, ITEMS, -3);
}

EXAMPLE(reversed, {
    OUT(n - i) = IN(n - i) + BYTE(n - i) + SHORT(n - i) * 256 + LONG(n / 2 - i);
    if (IN(i) % 2)
        OUT(n / 2 - i - 300) = IN(n - 1 - i);
});

static void lanes_may_run_backwards(void **state) {
    fixture *t = *state;
    quoin_kernel *checked = given_example(t, &reversed, QUOIN_BOUNDS_CONTAIN);
    given_random_words(UINT32_MAX);
    expect_agreement(t, given_example(t, &reversed, QUOIN_BOUNDS_OFF), &reversed, ITEMS, 5999);
    const int starts[] = {5999, IN_WORDS, OUT_WORDS, 126, 127};
    for (size_t s = 0; s < sizeof starts / sizeof *starts; s++)
        expect_agreement(t, checked, &reversed, ITEMS, starts[s]);
}

EXAMPLE(quotients, {
    int x = (int)IN(i);
    long y = (long)x * 77777;
    RESULT(0) = (word)(x / n), RESULT(1) = (word)(x % n);
    RESULT(2) = (word)x / (word)n, RESULT(3) = (word)x % (word)n;
    RESULT(4) = (word)(y / n), RESULT(5) = (word)((wide)y / (wide)n);
});

static void a_shared_divisor_may_be_a_power_of_two(void **state) {
    fixture *t = *state;
    quoin_kernel *kernel = given_example(t, &quotients, QUOIN_BOUNDS_REPORT);
    given_random_words(UINT32_MAX);
    const int divisors[] = {1, 2, 3, 64, 96, 1 << 30, -4, INT32_MIN};
    for (size_t d = 0; d < sizeof divisors / sizeof *divisors; d++)
        expect_agreement(t, kernel, &quotients, ITEMS, divisors[d]);
}

/* ---- Slopes ---- */

EXAMPLE(slopes, {
    int step = n == 0 ? 1 : n;
    OUT(i * step + 1000) = IN(i * n + 700) + IN(IN_WORDS - 1 - i * n * n / 3) * 3;
    if (IN(i) % 3 && i * step > -900)
        OUT(i * step + 3000) = IN(i * n < 40 ? 40 - i * n : i * n - 40) + LONG(i * n + 700);
    OUT(i * step + OUT_WORDS - 190 - (n == 0) * 13) = LONG(i * n + 700);
});

static void lanes_may_turn_out_to_be_close(void **state) {
    fixture *t = *state;
    quoin_kernel *checked = given_example(t, &slopes, QUOIN_BOUNDS_CONTAIN);
    given_random_words(UINT32_MAX);
    expect_agreement(t, given_example(t, &slopes, QUOIN_BOUNDS_OFF), &slopes, ITEMS, 0);
    for (int n = -4; n <= 4; n++)
        expect_agreement(t, checked, &slopes, ITEMS, n);
    in_bytes = 4 * (size_t)811;
    expect_agreement(t, checked, &slopes, ITEMS, 1);
}

/* ---- Butterflies ---- */

EXAMPLE(butterflies, {
    int low = 2 * i - (i & (n - 1));
    OUT(i ^ n) = IN(i ^ (n - 1));
    if (IN(i) % 3) {
        OUT(1024 + low) = IN(low + n);
        OUT(1024 + low + n) = IN(low);
    }
    OUT(3000 + (i ^ n)) = IN(IN_WORDS - 256 + (i ^ n));
    OUT(OUT_WORDS - 256 + (i ^ (n - 1))) = IN(5 + (i ^ n));
});

static void butterflies_move_the_right_words(void **state) {
    fixture *t = *state;
    quoin_kernel *checked = given_example(t, &butterflies, QUOIN_BOUNDS_CONTAIN);
    quoin_kernel *unchecked = given_example(t, &butterflies, QUOIN_BOUNDS_OFF);
    given_random_words(UINT32_MAX);
    for (int n = 1; n <= 128; n *= 2) {
        expect_agreement(t, unchecked, &butterflies, ITEMS, n);
        expect_agreement(t, checked, &butterflies, 300, n);
    }
    in_bytes = 4 * (size_t)77;
    expect_agreement(t, checked, &butterflies, ITEMS, 4);
}

static int compare_words(const void *a, const void *b) {
    return (*(const word *)a > *(const word *)b) - (*(const word *)a < *(const word *)b);
}

static void a_network_in_local_memory_sorts(void **state) {
    enum { GROUP = 64, KEYS = 2 * GROUP, GROUPS = 3 };
    static const char source[] =
        "kernel void run(global uint *out, global const uint *in, local uint *keys) {\n"
        "    int i = get_local_id(0), first = get_group_id(0) * 128;\n"
        "    keys[i ^ 21] = in[first + i], keys[127 - i] = in[first + 64 + i];\n"
        "    for (int run = 1; run < 128; run *= 2)\n"
        "        for (int gap = run; gap > 0; gap /= 2) {\n"
        "            barrier(CLK_LOCAL_MEM_FENCE);\n"
        "            int low = i / gap * 2 * gap + i % gap;\n"
        "            int high = gap == run ? low ^ (2 * gap - 1) : low + gap;\n"
        "            uint a = keys[low], b = keys[high];\n"
        "            if (a > b) keys[low] = b, keys[high] = a;\n"
        "        }\n"
        "    barrier(CLK_LOCAL_MEM_FENCE);\n"
        "    uint even = keys[2 * i], odd = keys[2 * i + 1];\n"
        "    if (even % 2) keys[2 * i + 1] = 0;\n"
        "    if (keys[2 * i + 1] == (even % 2 ? 0 : odd) && keys[2 * i] == even)\n"
        "        out[first + 2 * i] = even, out[first + 2 * i + 1] = odd;\n"
        "}";
    fixture *t = *state;
    given_random_words(1000);
    quoin_buffer *keys = given_buffer(t, in, sizeof in);
    for (size_t group = 0; group < GROUPS; group++)
        qsort(in + group * KEYS, KEYS, sizeof *in, compare_words);
    const quoin_bounds modes[] = {QUOIN_BOUNDS_REPORT, QUOIN_BOUNDS_OFF};
    for (size_t m = 0; m < 2; m++) {
        quoin_kernel *kernel = given_kernel_from(
            t, &(quoin_program_desc){.source = source, .bounds = modes[m]}, "run");
        quoin_buffer *sorted = given_buffer(t, NULL, sizeof out);
        quoin_launch(
            t->stream, kernel,
            &(quoin_launch_desc){QUOIN_ITEMS((size_t)GROUPS * GROUP), .group_size = {GROUP},
                                 QUOIN_ARGS(sorted, keys, quoin_local(KEYS * sizeof *in))});
        expect_elements(t, sorted, in, (size_t)GROUPS * KEYS, 4);
    }
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        device_test(ragged_loops_give_each_lane_its_own_trips),
        device_test(the_check_before_a_ragged_loop_misses_no_edge),
        device_test(a_ragged_loop_names_the_work_item_at_fault),
        device_test(lanes_that_walk_along_rows_read_the_right_words),
        device_test(lanes_that_write_rows_keep_the_order_of_their_trips),
        device_test(a_loop_along_rows_names_the_work_item_at_fault),
        device_test(rows_may_overlap_the_rows_that_they_are_made_from),
        device_test(nested_loops_run_one_lane_at_a_time),
        device_test(lanes_may_run_backwards),
        device_test(gathered_vectors_keep_their_elements_in_order),
        device_test(lanes_a_few_bytes_apart_move_only_their_own),
        device_test(a_shared_divisor_may_be_a_power_of_two),
        device_test(lanes_may_turn_out_to_be_close),
        device_test(butterflies_move_the_right_words),
        device_test(a_network_in_local_memory_sorts),
    };
    fixture_use_one_isa();
    return RUN_ON_EVERY_DEVICE(argc, argv, tests);
}
