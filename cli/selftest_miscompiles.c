/* quoin selftest: the kinds of code that Apple's compiler is reported to get wrong.
 *
 * Each is a kernel of its own, since other code around it may hide the fault. So may the bounds
 * checks, and each runs with and without them. On Metal, a case may also run as plain MSL, which
 * none of Quoin's guards protects: that tells whether the system has the fault at all.
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "selftest.h"

enum { WORDS = 256, ITEMS = WORDS / 2, WIDTH = 3, HEIGHT = 7, SUM_TERMS = 64, TABLE_SIZE = 64 };

typedef struct miscompile {
    const char *name;
    size_t items, group_size, results;
    uint32_t (*input)(uint32_t i);
    uint32_t (*expected)(const uint32_t *in, uint32_t i); /* word i of the results */
    const char *source, *msl;                             /* the second may be NULL */
} miscompile;

/* Every kernel gets the results, WORDS inputs, WIDTH and HEIGHT. */
#define KERNEL(type, scalar, body)                                                             \
    "kernel void shape(global " type " *out, global const " type " *in, " scalar " w, " scalar \
    " h) {\n" body "}\n"
#define MSL_WITH(attribute, type, body)                                                         \
    "#include <metal_stdlib>\nusing namespace metal;\n" attribute                               \
    "kernel void shape(device char *to [[buffer(0)]], const device char *from [[buffer(1)]],\n" \
    "                  constant uint &w [[buffer(2)]], constant uint &h [[buffer(3)]],\n"       \
    "                  uint i [[thread_position_in_grid]]) {\n"                                 \
    "    device " type " *out = (device " type " *)(to + 0);\n"                                 \
    "    const device " type " *in = (const device " type " *)(from + 0);\n" body "}\n"
#define MSL(type, body) MSL_WITH("", type, body)

static uint32_t bits_of(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static float float_of(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* ---- Inputs ---- */

/* Of every magnitude. */
static uint32_t scattered(uint32_t i) {
    return (i + 1) * 0x9e3779b9u >> i % 32;
}

static uint32_t non_negative(uint32_t i) {
    return scattered(i) & INT32_MAX;
}

/* Their sums are exact in any order. */
static uint32_t eighths(uint32_t i) {
    return bits_of((float)(i * 5 + 3) / 8);
}

/* The square of each has more bits than a float holds. */
static uint32_t just_above_one(uint32_t i) {
    return bits_of(1 + (float)(2 * i + 1) * 0x1p-13f);
}

/* ---- Divisions. The even results divide the work-item's id, and the odd ones an input ---- */

#define DIVISIONS(expression)                        \
    "    x = i;\n    out[2 * i] = " expression ";\n" \
    "    x = in[i];\n    out[2 * i + 1] = " expression ";\n"
#define INT_KERNEL(expression) \
    KERNEL("int", "int", "    int i = get_global_id(0), x;\n" DIVISIONS(expression))
#define SIZE_KERNEL(expression) \
    KERNEL("uint", "uint", "    size_t i = get_global_id(0), x;\n" DIVISIONS(expression))
#define UINT_MSL(expression) MSL("uint", "    uint x;\n" DIVISIONS(expression))

static uint32_t dividend(const uint32_t *in, uint32_t i) {
    return i % 2 ? in[i / 2] : i / 2;
}

static uint32_t by_constants(const uint32_t *in, uint32_t i) {
    return dividend(in, i) / 65536 % 6;
}

static uint32_t of_a_constant(const uint32_t *in, uint32_t i) {
    return i % 2 ? 4294967294u % (in[i / 2] | 1) : 4294967294u % WIDTH;
}

static uint32_t by_arguments(const uint32_t *in, uint32_t i) {
    return dividend(in, i) / WIDTH % HEIGHT;
}

#define OF_A_CONSTANT                                                                            \
    "    out[2 * i] = 4294967294u % w;\n    x = in[i] | 1;\n    out[2 * i + 1] = 4294967294u % " \
    "x;\n"

/* The fault needs the condition to find the remainder in another way than the address does. */
#define WRITTEN_REMAINDER(quotient) \
    "    uint q = " quotient ";\n"  \
    "    out[i] = (ulong)i % 5 < w ? in[(i - q * 5) * 2] : 1;\n"

static uint32_t at_a_remainder(const uint32_t *in, uint32_t i) {
    return i % 5 < WIDTH ? in[i % 5 * 2] : 1;
}

/* ---- The others ---- */

#define ACCUMULATION                                             \
    "    out[0] = 0;\n"                                          \
    "    float sum = out[0];\n"                                  \
    "    for (int r = 0; r < 4; r++)\n"                          \
    "        for (int c = 0; c < 16; c++)\n"                     \
    "            sum += (float)(16 * r + c) + in[16 * r + c];\n" \
    "    out[0] = sum;\n"

#define ACCUMULATION_IN_MEMORY               \
    "    out[0] = 0;\n"                      \
    "    for (int r = 0; r < 4; r++)\n"      \
    "        for (int c = 0; c < 16; c++)\n" \
    "            out[0] += (float)(16 * r + c) + in[16 * r + c];\n"

static uint32_t accumulated(const uint32_t *in, uint32_t i) {
    (void)i;
    float sum = 0;
    for (int term = 0; term < SUM_TERMS; term++)
        sum += (float)term + float_of(in[term]);
    return bits_of(sum);
}

#define EXCHANGES(space, barrier)                          \
    "    " space " uint cells[32];\n"                      \
    "    uint lane = i % 32, value = in[i];\n"             \
    "    for (uint round = 0; round < w; round++) {\n"     \
    "        cells[lane] = value;\n"                       \
    "        " barrier ";\n"                               \
    "        value = 3 * cells[(lane + h) % 32] + lane;\n" \
    "        " barrier ";\n"                               \
    "    }\n"                                              \
    "    out[i] = value;\n"

static uint32_t exchanged(const uint32_t *in, uint32_t i) {
    uint32_t value = in[i - i % 32 + (i + WIDTH * HEIGHT) % 32];
    for (uint32_t round = WIDTH; round-- > 0;)
        value = 3 * value + (i + round * HEIGHT) % 32;
    return value;
}

static uint32_t bytes_plus_one_to_four(const uint32_t *in, uint32_t i) {
    uint8_t bytes[4];
    memcpy(bytes, &in[i], sizeof bytes);
    for (int k = 0; k < 4; k++)
        bytes[k] += k + 1;
    uint32_t word;
    memcpy(&word, bytes, sizeof word);
    return word;
}

#define TABLE                             \
    "    uint table[64] = {0};\n"         \
    "    for (uint k = 0; k < 64; k++)\n" \
    "        table[k] = k + 1;\n"         \
    "    out[i] = table[(i + w) & 63];\n"

static uint32_t looked_up(const uint32_t *in, uint32_t i) {
    (void)in;
    return (i + WIDTH) % TABLE_SIZE + 1;
}

#define ROUNDED_PRODUCT "    float product = in[i] * in[i];\n    out[i] = product - 1.0f;\n"

static uint32_t rounded_twice(const uint32_t *in, uint32_t i) {
    volatile float product = float_of(in[i]) * float_of(in[i]); /* the host must not fuse either */
    return bits_of(product - 1);
}

#define ID "    uint i = get_global_id(0);\n"

/* clang-format off */
static const miscompile miscompiles[] = {
    {"x / 65536 % 6, int", ITEMS, 64, WORDS, non_negative, by_constants,
     INT_KERNEL("(x & 0x7fffffff) / 65536 % 6"), NULL},
    {"x / 65536 % 6, size_t", ITEMS, 64, WORDS, scattered, by_constants,
     SIZE_KERNEL("x / 65536 % 6"), UINT_MSL("x / 65536 % 6")},
    {"4294967294 % x, int", ITEMS, 64, WORDS, non_negative, of_a_constant,
     KERNEL("int", "int", "    int i = get_global_id(0), x;\n" OF_A_CONSTANT), NULL},
    {"4294967294 % x, size_t", ITEMS, 64, WORDS, scattered, of_a_constant,
     KERNEL("uint", "uint", "    size_t i = get_global_id(0), x;\n" OF_A_CONSTANT),
     MSL("uint", "    uint x;\n" OF_A_CONSTANT)},
    {"x / w % h, int", ITEMS, 64, WORDS, non_negative, by_arguments,
     INT_KERNEL("x / w % h"), NULL},
    {"x / w % h, size_t", ITEMS, 64, WORDS, scattered, by_arguments,
     SIZE_KERNEL("x / w % h"), UINT_MSL("x / w % h")},
    {"a conditional load at x - x / 5 * 5", ITEMS, 64, ITEMS, scattered, at_a_remainder,
     KERNEL("uint", "uint", ID WRITTEN_REMAINDER("i / 5")),
     MSL("uint", WRITTEN_REMAINDER("(ulong)i * 1717986919 >> 33"))},
    {"a store, then a sum in a variable", 1, 1, 1, eighths, accumulated,
     KERNEL("float", "uint", ACCUMULATION), MSL("float", ACCUMULATION)},
    {"a store, then a sum in memory", 1, 1, 1, eighths, accumulated,
     KERNEL("float", "uint", ACCUMULATION_IN_MEMORY), MSL("float", ACCUMULATION_IN_MEMORY)},
    {"barriers in a group of 32", ITEMS, 32, ITEMS, scattered, exchanged,
     KERNEL("uint", "uint", ID EXCHANGES("local", "barrier(CLK_LOCAL_MEM_FENCE)")),
     MSL_WITH("[[max_total_threads_per_threadgroup(32)]]\n", "uint",
              EXCHANGES("threadgroup", "threadgroup_barrier(mem_flags::mem_threadgroup)"))},
    {"byte accesses in exactly two groups", ITEMS, ITEMS / 2, ITEMS, scattered,
     bytes_plus_one_to_four,
     KERNEL("uchar", "uint", ID "    vstore4(vload4(i, in) + (uchar4)(1, 2, 3, 4), i, out);\n"),
     MSL("uchar", "    for (uint k = 0; k < 4; k++)\n"
                  "        *(out + 4 * i + k) = *(in + 4 * i + k) + k + 1;\n")},
    {"filling a zeroed private array", ITEMS, 64, ITEMS, scattered, looked_up,
     KERNEL("uint", "uint", ID TABLE), MSL("uint", TABLE)},
    {"no fusing across statements", ITEMS, 64, ITEMS, just_above_one, rounded_twice,
     KERNEL("float", "uint", ID ROUNDED_PRODUCT), MSL("float", ROUNDED_PRODUCT)},
};
/* clang-format on */

/* Returns whether the kernel ran. Wrong results are a problem too. */
static bool compare(selftest *t, const miscompile *m, quoin_program_desc desc) {
    uint32_t inputs[WORDS], results[WORDS];
    for (uint32_t i = 0; i < WORDS; i++)
        inputs[i] = m->input(i);
    memset(results, 0xa5, sizeof results);
    quoin_kernel *kernel = selftest_kernel(t, desc, "shape");
    quoin_buffer *in = selftest_buffer(t, inputs, sizeof inputs);
    quoin_buffer *out = selftest_buffer(t, results, sizeof results);
    quoin_launch(t->stream, kernel,
                 &(quoin_launch_desc){QUOIN_ITEMS(m->items), .group_size = {m->group_size},
                                      QUOIN_ARGS(out, quoin_in(in), WIDTH, HEIGHT)});
    bool ran = selftest_expect(t, quoin_read(t->stream, out, 0, results, sizeof results), QUOIN_OK);
    size_t wrong = 0;
    for (uint32_t i = 0; ran && i < m->results; i++)
        if (results[i] != m->expected(inputs, i) && wrong++ == 0)
            selftest_problem(t, "word %" PRIu32 " is 0x%08" PRIx32 ", not 0x%08" PRIx32, i,
                             results[i], m->expected(inputs, i));
    if (wrong > 1)
        selftest_problem(t, "%zu of %zu words are wrong", wrong, m->results);
    QUOIN_RELEASE(kernel, in, out);
    return ran;
}

static void with_checks(selftest *t, const void *context) {
    const miscompile *m = context;
    compare(t, m, (quoin_program_desc){.source = m->source});
}

static void without_checks(selftest *t, const void *context) {
    const miscompile *m = context;
    compare(t, m, (quoin_program_desc){.source = m->source, .bounds = QUOIN_BOUNDS_OFF});
}

static void as_plain_msl(selftest *t, const void *context) {
    const miscompile *m = context;
    if (compare(t, m, (quoin_program_desc){.source = m->msl, .language = QUOIN_LANGUAGE_MSL}))
        append(&t->finding, t->problems ? "wrong, so this system has the fault" : "right");
}

/* ---- A loop that only a read can end ---- */

/* Metal may assume that every loop ends, and so drop a bounds check that would make one endless.
 * The key lies in the buffer, beyond the kernel's range of it. So a loop that has lost its check
 * still ends, with a result that gives it away. */
enum { SEARCH_RANGE = 100, KEY_PLACE = 200, KEY = 7 };

typedef struct search {
    const char *name;
    quoin_bounds bounds;
    size_t range;
    uint32_t key;
    quoin_code code;
    uint32_t found;
} search;

static const search searches[] = {
    {"a search that leaves its buffer, checks on", QUOIN_BOUNDS_REPORT, SEARCH_RANGE, KEY,
     QUOIN_OUT_OF_BOUNDS, 0},
    {"a search that leaves its buffer, contained", QUOIN_BOUNDS_CONTAIN, SEARCH_RANGE, 0, QUOIN_OK,
     SEARCH_RANGE},
    {"a search within its buffer, checks off", QUOIN_BOUNDS_OFF, WORDS, KEY, QUOIN_OK, KEY_PLACE},
};

static void check_search(selftest *t, const void *context) {
    const search *s = context;
    uint32_t words[WORDS], found;
    for (uint32_t i = 0; i < WORDS; i++)
        words[i] = i < KEY_PLACE ? 1 : i == KEY_PLACE ? KEY : 0;
    const char *source = "kernel void search(global uint *out, global const uint *in, uint key) {\n"
                         "    uint i = 0;\n"
                         "    while (in[i] != key)\n"
                         "        i++;\n"
                         "    *out = i;\n"
                         "}\n";
    quoin_kernel *kernel =
        selftest_kernel(t, (quoin_program_desc){.source = source, .bounds = s->bounds}, "search");
    quoin_buffer *in = selftest_buffer(t, words, sizeof words);
    quoin_buffer *out = selftest_buffer(t, NULL, sizeof found);
    quoin_launch(
        t->stream, kernel,
        &(quoin_launch_desc){
            QUOIN_ITEMS(1), QUOIN_ARGS(out, quoin_range(in, 0, s->range * sizeof *words), s->key)});
    if (selftest_expect(t, quoin_read(t->stream, out, 0, &found, sizeof found), s->code) &&
        s->code == QUOIN_OK && found != s->found)
        selftest_problem(t, "it ended at %" PRIu32 ", not %" PRIu32, found, s->found);
    QUOIN_RELEASE(kernel, in, out);
}

void selftest_miscompiles(selftest *t) {
    for (const miscompile *m = miscompiles; m < miscompiles + COUNT(miscompiles); m++) {
        char name[80];
        snprintf(name, sizeof name, "%s, checks on", m->name);
        selftest_check(t, name, 0, with_checks, m);
        snprintf(name, sizeof name, "%s, checks off", m->name);
        selftest_check(t, name, 0, without_checks, m);
        snprintf(name, sizeof name, "%s, as plain MSL", m->name);
        if (m->msl && selftest_is_on_metal(t))
            selftest_note(t, name, 0, as_plain_msl, m);
    }
    for (size_t i = 0; i < COUNT(searches); i++)
        selftest_check(t, searches[i].name, 0, check_search, &searches[i]);
}
