/* Division by a value that all work-items share, and flat ids that are split with it. */
#include <limits.h>

#include "conformance/fixture.h"

enum { ITEMS = 333, WORDS = 1000 };

#define TEXT(...) #__VA_ARGS__
#define EXPANDED(...) TEXT(__VA_ARGS__)
#define COUNT(array) (sizeof(array) / sizeof *(array))

static quoin_kernel *given_source(fixture *t, const char *source, quoin_bounds bounds) {
    return given_kernel_from(t, &(quoin_program_desc){.source = source, .bounds = bounds}, "run");
}

static uint32_t word_at(int64_t index) {
    return index >= 0 && index < WORDS ? (uint32_t)index * 7 + 1 : 0;
}

static quoin_buffer *given_words(fixture *t) {
    uint32_t words[WORDS];
    for (uint32_t i = 0; i < WORDS; i++)
        words[i] = word_at(i);
    return given_buffer(t, words, sizeof words);
}

/* A divisor of 0 counts as 1, and the least integer over -1 is itself. */
static uint64_t signed_quotient(int64_t a, int64_t b) {
    return b == -1 ? -(uint64_t)a : (uint64_t)(a / (b ? b : 1));
}

static uint64_t unsigned_quotient(uint64_t a, uint64_t b) {
    return a / (b ? b : 1);
}

/* Neighbours of the divisor's multiples, where a rounded reciprocal would go wrong. Each run of 32
 * lies near one power of two. */
static uint64_t hard_dividend(uint32_t i, uint64_t divisor) {
    static const uint32_t powers[] = {6, 24, 31, 32, 47, 48, 49, 54, 63};
    uint64_t top = UINT64_C(1) << powers[i / 32 % COUNT(powers)];
    uint64_t near = (unsigned_quotient(top - 2, divisor) - i % 32 / 3) * divisor + i % 3 - 1;
    return i % 32 == 31 ? top - i / 32 % 2 : i >= 32 * COUNT(powers) ? -near : near;
}

static void quotients_by_a_shared_divisor_are_exact(void **state) {
    enum { RESULTS = 9 };
    fixture *t = *state;
    quoin_kernel *kernel =
        given_source(t,
                     "kernel void run(global ulong *out, global const ulong *in, ulong d) {\n"
                     "    ulong a = in[get_global_id(0)];\n"
                     "    out += 9 * get_global_id(0);\n"
                     "    out[0] = a / d;\n"
                     "    out[1] = (long)a / (long)d;\n"
                     "    out[2] = (uint)a / (uint)d;\n"
                     "    out[3] = (uint)((int)a / (int)d);\n"
                     "    out[4] = (uint)((int)a % (int)d);\n"
                     "    out[5] = ((uint)a >> 1) / (uint)d;\n"
                     "    out[6] = a / (d + get_global_id(0) % 2);\n"
                     "    out[7] = a % 1000000007;\n"
                     "    out[8] = (long)a / 49;\n"
                     "}",
                     QUOIN_BOUNDS_REPORT);
    const int64_t divisors[] = {0,
                                1,
                                -1,
                                3,
                                -7,
                                49,
                                64,
                                107,
                                65537,
                                1000000007,
                                INT_MAX,
                                INT_MIN,
                                UINT_MAX - 4,
                                INT64_MAX,
                                INT64_MIN,
                                1LL << 40,
                                (1LL << 47) - 115,
                                (1LL << 47) + 5};
    uint64_t in[ITEMS], (*expected)[RESULTS] = given_memory(t, ITEMS * sizeof *expected);
    for (size_t n = 0; n < COUNT(divisors); n++) {
        uint64_t d = (uint64_t)divisors[n];
        for (uint32_t i = 0; i < ITEMS; i++) {
            uint64_t a = in[i] = hard_dividend(i, d), *next = expected[i];
            uint32_t narrow = (uint32_t)signed_quotient((int32_t)a, (int32_t)d);
            *next++ = unsigned_quotient(a, d);
            *next++ = signed_quotient((int64_t)a, (int64_t)d);
            *next++ = unsigned_quotient((uint32_t)a, (uint32_t)d);
            *next++ = narrow;
            *next++ = (uint32_t)d ? (uint32_t)a - narrow * (uint32_t)d : 0;
            *next++ = unsigned_quotient((uint32_t)a >> 1, (uint32_t)d);
            *next++ = unsigned_quotient(a, d + i % 2);
            *next++ = a % 1000000007;
            *next = signed_quotient((int64_t)a, 49);
        }
        quoin_buffer *out = given_buffer(t, NULL, ITEMS * sizeof *expected);
        quoin_buffer *dividends = given_buffer(t, in, sizeof in);
        quoin_launch(t->stream, kernel,
                     &(quoin_launch_desc){QUOIN_ITEMS(ITEMS), QUOIN_ARGS(out, dividends, d)});
        expect_elements(t, out, expected, RESULTS * (size_t)ITEMS, 8);
    }
}

/* Valid both here and in a kernel. It sets sum, for the flat id i and the lengths w and h. */
#define SPLIT(T, U)                                            \
    T i = (T)((U)id + (U)first), w = (T)a, h = (T)b;           \
    T x = i % w, y = i / w, plane = i / h, left = (x - 1) % w; \
    T column = (i - plane * h) / w;                            \
    sum = WORD(y % 9 * 100 + x) + 3 * WORD(plane % 900);       \
    if (x % 5 != 2)                                            \
        for (int k = 0; k < a % 4; k++)                        \
            sum = sum * 5 + WORD(left + (T)k) + WORD(column + (T)k);
/* in[0] is 1. No proof can follow it, so each kernel is compiled only once. */
#define SPLIT_KERNEL(T, U)                                                              \
    "#define WORD(at) in[(int)(at) + (long)in[0] - 1]\n"                                \
    "kernel void run(global uint *out, global const uint *in, int first, int a, int b," \
    "                int n) {\n"                                                        \
    "    for (size_t id = get_global_id(0); id < n; id += get_global_size(0)) {\n"      \
    "        uint sum; " EXPANDED(SPLIT(T, U)) " out[id] = sum;\n"                      \
                                               "}}"

static const char *const split_kernels[] = {SPLIT_KERNEL(int, uint), SPLIT_KERNEL(unsigned, uint),
                                            SPLIT_KERNEL(long, ulong)};

#define WORD(at) word_at((int)(at))
static uint32_t split_sum(size_t kernel, int id, int first, int a, int b) {
    uint32_t sum;
    if (kernel == 0) {
        SPLIT(int, uint32_t)
    } else if (kernel == 1) {
        SPLIT(unsigned, uint32_t)
    } else {
        SPLIT(int64_t, uint64_t)
    }
    return sum;
}

static void flat_ids_split_into_rows_of_any_length(void **state) {
    fixture *t = *state;
    const int firsts[] = {0, 1000003, -150, INT_MAX - 200};
    const int lengths[][2] = {{3, 50}, {17, 19}, {33, 99}, {64, 128}, {99, 250}, {-45, 70}};
    quoin_buffer *in = given_words(t);
    for (size_t k = 0; k < COUNT(split_kernels); k++) {
        quoin_kernel *kernel = given_source(t, split_kernels[k], QUOIN_BOUNDS_CONTAIN);
        for (size_t n = 0; n < COUNT(firsts) * COUNT(lengths); n++) {
            int first = firsts[n % COUNT(firsts)];
            int a = lengths[n / COUNT(firsts)][0], b = lengths[n / COUNT(firsts)][1];
            uint32_t expected[ITEMS];
            for (int id = 0; id < ITEMS; id++)
                expected[id] = split_sum(k, id, first, a, b);
            quoin_buffer *out = given_buffer(t, NULL, sizeof expected);
            quoin_launch(t->stream, kernel,
                         &(quoin_launch_desc){QUOIN_ITEMS(150), .group_size = {64},
                                              QUOIN_ARGS(out, in, first, a, b, (int)ITEMS)});
            expect_elements(t, out, expected, ITEMS, 4);
        }
    }
}

static void work_items_leave_a_row_early_and_keep_what_it_set(void **state) {
    enum { GROUP = 111, W = 37 };
    fixture *t = *state;
    quoin_kernel *kernel =
        given_source(t,
                     "kernel void run(global uint *out, global const uint *in, int w, int step) {\n"
                     "    int i = get_global_id(0); uint sum = 0;\n"
                     "    for (int k = 0; k < w - 33; k++) {\n"
                     "        int x = (i + k) % w, y = (i + k) / w;\n"
                     "        if (x == 5) continue;\n"
                     "        if (in[y] % 4 == 0 && k == 2) break;\n"
                     "        for (int j = 0; j < w - 17; j++) sum += in[y * 50 + x * step + j];\n"
                     "        sum += in[y * 50 + x] * in[x];\n"
                     "    }\n"
                     "    out[i] = sum;\n"
                     "}",
                     QUOIN_BOUNDS_REPORT);
    quoin_buffer *in = given_words(t);
    for (int step = 1; step <= 2; step++) {
        uint32_t expected[ITEMS] = {0};
        for (int i = 0; i < ITEMS; i++) {
            for (int k = 0; k < W - 33; k++) {
                int x = (i + k) % W, y = (i + k) / W;
                if (x == 5)
                    continue;
                if (word_at(y) % 4 == 0 && k == 2)
                    break;
                for (int j = 0; j < W - 17; j++)
                    expected[i] += word_at(y * 50 + x * step + j);
                expected[i] += word_at(y * 50 + x) * word_at(x);
            }
        }
        quoin_buffer *out = given_buffer(t, NULL, sizeof expected);
        quoin_launch(t->stream, kernel,
                     &(quoin_launch_desc){QUOIN_ITEMS(ITEMS), .group_size = {GROUP},
                                          QUOIN_ARGS(out, in, (int)W, step)});
        expect_elements(t, out, expected, ITEMS, 4);
    }
}

static void a_fault_in_a_later_row_names_its_element(void **state) {
    fixture *t = *state;
    quoin_kernel *kernel =
        given_source(t,
                     "kernel void run(global uint *out, global const uint *in, int w) {\n"
                     "    int i = get_global_id(0);\n"
                     "    out[i] = in[i / w * 1234 + i % w];\n"
                     "}",
                     QUOIN_BOUNDS_REPORT);
    quoin_buffer *in = given_words(t), *out = given_buffer(t, NULL, 4 * (size_t)ITEMS);
    quoin_launch(t->stream, kernel, &(quoin_launch_desc){QUOIN_ITEMS(50), QUOIN_ARGS(out, in, 50)});
    expect_success(quoin_buffer_wait(out));
    quoin_launch(t->stream, kernel, &(quoin_launch_desc){QUOIN_ITEMS(51), QUOIN_ARGS(out, in, 50)});
    assert_contains(expect_failure(t, quoin_buffer_wait(out), QUOIN_OUT_OF_BOUNDS), "1234");
}

static void an_array_that_is_declared_in_a_row_keeps_its_values(void **state) {
    enum { W = 47 };
    fixture *t = *state;
    quoin_kernel *kernel =
        given_source(t,
                     "kernel void run(global uint *out, global const uint *in, int w) {\n"
                     "    int i = get_global_id(0), x = i % w, y = i / w;\n"
                     "    uint own[4] = {5, 6, 7, 8}, sum = in[x];\n"
                     "    for (global const uint *p = in + x * w / 9, *end = p + w; p < end; p++)\n"
                     "        sum += *p * own[y & 3] + in[y];\n"
                     "    out[i] = sum;\n"
                     "}",
                     QUOIN_BOUNDS_REPORT);
    uint32_t expected[ITEMS];
    for (int i = 0; i < ITEMS; i++) {
        expected[i] = word_at(i % W);
        for (int k = 0; k < W; k++)
            expected[i] += word_at(i % W * W / 9 + k) * (uint32_t)(5 + i / W % 4) + word_at(i / W);
    }
    quoin_buffer *in = given_words(t), *out = given_buffer(t, NULL, sizeof expected);
    quoin_launch(t->stream, kernel,
                 &(quoin_launch_desc){QUOIN_ITEMS(ITEMS), QUOIN_ARGS(out, in, (int)W)});
    expect_elements(t, out, expected, ITEMS, 4);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        device_test(quotients_by_a_shared_divisor_are_exact),
        device_test(flat_ids_split_into_rows_of_any_length),
        device_test(work_items_leave_a_row_early_and_keep_what_it_set),
        device_test(a_fault_in_a_later_row_names_its_element),
        device_test(an_array_that_is_declared_in_a_row_keeps_its_values),
    };
    fixture_use_one_isa();
    return RUN_ON_EVERY_DEVICE(argc, argv, tests);
}
