/* The emitter's quick paths, each at the edges where it must give way to the exact one. */
#include <limits.h>

#include "conformance/fixture.h"

enum { ITEMS = 700, WORDS = 1000 };

/* Valid both here and in a kernel, for the work-item i and the argument n. */
#define LEAST(a, b) ((a) < (b) ? (a) : (b))
#define WRAPPED(a) ((int)((unsigned)(a) + (unsigned)n))
#define INDICES(X)                 \
    X(WRAPPED(i))                  \
    X(WRAPPED(i) + (long)-INT_MAX) \
    X(WRAPPED(-2 * i))             \
    X(LEAST(i + 1, n))             \
    X(i < 40 ? 0 : i - 40)         \
    X(i % n)                       \
    X(i / n)                       \
    X((i - 100) % n + 100)         \
    X((i / n + 1) % n * 3 + i % n) \
    X(i % n == 5 ? 0 : i % n)      \
    X(i % n <= 63 ? i : i + 7)     \
    X(32 < i % n ? i : i + 7)      \
    X((i + 9) & n)                 \
    X(WRAPPED(3 * i) < 50 ? 1 : 2) \
    X(WRAPPED(8 * i) >> 3)         \
    X(((i + 9) >> 7) + (long)WRAPPED(i)) X((long)((unsigned long)i % (unsigned)n))
#define TEXT(...) #__VA_ARGS__
#define EXPANDED(...) TEXT(__VA_ARGS__)

static quoin_kernel *given_source(fixture *t, const char *source, quoin_bounds bounds) {
    return given_kernel_from(t, &(quoin_program_desc){.source = source, .bounds = bounds}, "run");
}

static quoin_buffer *given_counting(fixture *t) {
    uint32_t words[WORDS];
    for (uint32_t i = 0; i < WORDS; i++)
        words[i] = i + 1;
    return given_buffer(t, words, sizeof words);
}

static uint32_t counting_word(long index) {
    return index >= 0 && index < WORDS ? (uint32_t)index + 1 : 0;
}

static void nearly_contiguous_indices_read_the_right_words(void **state) {
    fixture *t = *state;
#define IN_KERNEL(index) *next++ = in[index];
    quoin_kernel *kernel =
        given_source(t,
                     "kernel void run(global uint *out, global const uint *in, int n) {\n"
                     "int i = get_global_id(0); global uint *next = out + 20 * i;\n" EXPANDED(
                         INDICES(IN_KERNEL)) "}",
                     QUOIN_BOUNDS_CONTAIN);
    quoin_buffer *in = given_counting(t);
    const int arguments[] = {1, 3, 64, 127, 200, 511, 990, -1, -45, INT_MAX - 10, INT_MIN + 10};
    uint32_t(*expected)[20] = given_memory(t, ITEMS * sizeof *expected);
    for (size_t a = 0; a < sizeof arguments / sizeof *arguments; a++) {
        int n = arguments[a];
        for (int i = 0; i < ITEMS; i++) {
            uint32_t *next = expected[i];
#define ON_HOST(index) *next++ = counting_word(index);
            INDICES(ON_HOST)
        }
        quoin_buffer *out = given_buffer(t, NULL, ITEMS * sizeof *expected);
        quoin_launch(t->stream, kernel,
                     &(quoin_launch_desc){QUOIN_ITEMS(ITEMS), QUOIN_ARGS(out, in, n)});
        expect_elements(t, out, expected, 20 * (size_t)ITEMS, 4);
    }
}

static void an_out_of_bounds_lane_is_named_and_an_idle_one_is_not(void **state) {
    fixture *t = *state;
    quoin_kernel *kernel = given_source(t,
                                        "kernel void run(global uint *out, global const uint *in,"
                                        "                int last, int n) {\n"
                                        "    int i = get_global_id(0);\n"
                                        "    if (i <= last) out[i] = in[max(i + 400, n)];\n"
                                        "}",
                                        QUOIN_BOUNDS_REPORT);
    quoin_buffer *in = given_counting(t), *out = given_buffer(t, NULL, 4 * (size_t)ITEMS);
    quoin_launch(t->stream, kernel,
                 &(quoin_launch_desc){QUOIN_ITEMS(ITEMS), QUOIN_ARGS(out, in, 599, 0)});
    expect_success(quoin_buffer_wait(out));
    quoin_launch(t->stream, kernel,
                 &(quoin_launch_desc){QUOIN_ITEMS(ITEMS), QUOIN_ARGS(out, in, 600, 0)});
    assert_contains(expect_failure(t, quoin_buffer_wait(out), QUOIN_OUT_OF_BOUNDS), "1000");
}

static void short_vectors_keep_their_elements_in_order(void **state) {
    enum { COUNT = 100, PARTS = 5 };
    fixture *t = *state;
    quoin_kernel *kernel =
        given_source(t,
                     "kernel void run(global uint4 *out, global const uint4 *in, uint n) {\n"
                     "    int i = get_global_id(0);\n"
                     "    out[i] = in[i] * (uint4)(1, 2, n, 4) + in[i + 1];\n"
                     "    out[100 + i] = in[i].yzwx;\n"
                     "    ((global ulong2 *)out)[200 + i] = ((global const ulong2 *)in)[i].yx;\n"
                     "    ((global uchar16 *)out)[300 + i] = ((global const uchar16 "
                     "*)in)[i].s1032547698badcfe;\n"
                     "    if (in[i].x % 3) ((global ushort8 *)out)[400 + i] = (ushort8)(i, 0, -1, "
                     "-1, 0, 1, n, n);\n"
                     "}",
                     QUOIN_BOUNDS_REPORT);
    uint32_t expected[PARTS * COUNT * 4] = {0};
    for (uint32_t at = 0; at < COUNT * 4; at++) {
        uint32_t first = at / 4 * 4 + 1, word = at + 1, k = at % 4;
        expected[at] = word * (k == 2 ? 9 : k + 1) + word + 4;
        expected[COUNT * 4 + at] = first + (k + 1) % 4;
        expected[COUNT * 8 + at] = first + (k ^ 2);
        expected[COUNT * 12 + at] = word >> 8 | (word & 255) << 8;
        if (first % 3)
            expected[COUNT * 16 + at] = (uint32_t[]){at / 4, UINT32_MAX, 0x10000, 0x90009}[k];
    }
    quoin_buffer *out = given_buffer(t, NULL, sizeof expected), *in = given_counting(t);
    quoin_launch(t->stream, kernel,
                 &(quoin_launch_desc){QUOIN_ITEMS(COUNT), QUOIN_ARGS(out, in, 9)});
    expect_array(t, out, expected);
}

static void counters_survive_loops_that_lanes_leave_apart(void **state) {
    enum { THREADS = 150 };
    fixture *t = *state;
    quoin_kernel *kernel =
        given_source(t,
                     "kernel void run(global uint *out, global const uint *in, int n) {\n"
                     "    uint i = get_global_id(0), k = 0, at = i, sum = 0;\n"
                     "    for (; k < n; k++)\n"
                     "        if (in[k] % 37 == i % 41) break;\n"
                     "    for (; at < n; at += get_global_size(0)) {\n"
                     "        if (in[at] % 97 == 0) break;\n"
                     "        sum += in[at];\n"
                     "    }\n"
                     "    vstore3((uint3)(k, at, sum), i, out);\n"
                     "}",
                     QUOIN_BOUNDS_REPORT);
    uint32_t expected[THREADS][3];
    for (uint32_t i = 0; i < THREADS; i++) {
        uint32_t k = 0, at = i, sum = 0;
        while (k < WORDS && (k + 1) % 37 != i % 41)
            k++;
        for (; at < WORDS && (at + 1) % 97 != 0; at += THREADS)
            sum += at + 1;
        memcpy(expected[i], (uint32_t[]){k, at, sum}, sizeof expected[i]);
    }
    quoin_buffer *out = given_buffer(t, NULL, sizeof expected), *in = given_counting(t);
    quoin_launch(t->stream, kernel,
                 &(quoin_launch_desc){QUOIN_ITEMS(THREADS), .group_size = {128},
                                      QUOIN_ARGS(out, in, (int)WORDS)});
    expect_elements(t, out, expected, 3 * (size_t)THREADS, 4);
}

/* Valid both here and in a kernel. */
#define WALKS                                          \
    WORD *p = in + i * n % 300, *end = p + n, *q = p;  \
    for (; p < end; p += 2)                            \
        sum = sum * 3 + *p;                            \
    for (WORD *r = p; r != p + 5; r++) {               \
        sum += *r + (unsigned)(r - end);               \
        for (int k = 0; k < n % 3; k++)                \
            sum ^= *q++;                               \
    }                                                  \
    for (WORD *r = q + 40; r > q; r = r - 3 + n % 2) { \
        if (*r % 7 == 0)                               \
            break;                                     \
        sum += *r;                                     \
    }                                                  \
    for (; end < in + 400 && *end % 9; end++)          \
        sum++;                                         \
    sum += *end;

static void pointers_that_walk_together_reach_the_right_words(void **state) {
    fixture *t = *state;
    quoin_kernel *kernel =
        given_source(t,
                     "#define WORD global const uint\n"
                     "kernel void run(global uint *out, global const uint *in, int n) {\n"
                     "int i = get_global_id(0); uint sum = 0;" EXPANDED(WALKS) "out[i] = sum; }",
                     QUOIN_BOUNDS_REPORT);
    quoin_buffer *words = given_counting(t);
    uint32_t in[WORDS], expected[ITEMS];
    for (uint32_t i = 0; i < WORDS; i++)
        in[i] = counting_word(i);
    for (int n = 0; n < 50; n = 3 * n + 1 + n % 2) {
        for (int i = 0; i < ITEMS; i++) {
            uint32_t sum = 0;
#define WORD const uint32_t
            WALKS
            expected[i] = sum;
        }
        quoin_buffer *out = given_buffer(t, NULL, sizeof expected);
        quoin_launch(t->stream, kernel,
                     &(quoin_launch_desc){QUOIN_ITEMS(ITEMS), QUOIN_ARGS(out, words, n)});
        expect_elements(t, out, expected, ITEMS, 4);
    }
}

static void idle_lanes_keep_wide_elements_and_may_point_past_a_local_array(void **state) {
    enum { GROUP = 64, USED = 11, STRIDE = 19 };
    fixture *t = *state;
    quoin_kernel *kernel =
        given_source(t,
                     "kernel void run(global long *out, global const uint *in, int used) {\n"
                     "    local int tile[200];\n"
                     "    int i = get_local_id(0);\n"
                     "    for (int k = i; k < 200; k += 64) tile[k] = -in[k];\n"
                     "    barrier(CLK_LOCAL_MEM_FENCE);\n"
                     "    if (i < used) out[i] = tile[19 * i];\n"
                     "    else if (in[i] % 3) out[i] = (ulong)(uint)-i << 1;\n"
                     "}",
                     QUOIN_BOUNDS_REPORT);
    int64_t before[GROUP], expected[GROUP];
    for (int i = 0; i < GROUP; i++) {
        before[i] = expected[i] = INT64_MAX - i;
        if (i < USED)
            expected[i] = -(int64_t)counting_word((long)STRIDE * i);
        else if (counting_word(i) % 3)
            expected[i] = 2 * (int64_t)(uint32_t)-i;
    }
    quoin_buffer *out = given_buffer(t, before, sizeof before), *in = given_counting(t);
    quoin_launch(t->stream, kernel,
                 &(quoin_launch_desc){QUOIN_ITEMS(GROUP), .group_size = {GROUP},
                                      QUOIN_ARGS(out, in, (int)USED)});
    expect_elements(t, out, expected, GROUP, 8);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        device_test(nearly_contiguous_indices_read_the_right_words),
        device_test(an_out_of_bounds_lane_is_named_and_an_idle_one_is_not),
        device_test(short_vectors_keep_their_elements_in_order),
        device_test(counters_survive_loops_that_lanes_leave_apart),
        device_test(pointers_that_walk_together_reach_the_right_words),
        device_test(idle_lanes_keep_wide_elements_and_may_point_past_a_local_array),
    };
    fixture_use_one_isa();
    return RUN_ON_EVERY_DEVICE(argc, argv, tests);
}
