/* Integer division and remainder agree with C, whichever form a target gives them. The form depends
 * on the type, on which operands are constants, and on what is known of the others' ranges. So each
 * kernel is written here, from a list of such cases. */
#include <stdlib.h>

#include "base/text.h"
#include "fixture.h"

#define uint uint32_t
#include "division.cl"
#undef uint

enum { MAX_CASES = 512, MAX_VALUES = 4096 };

typedef enum integer { UINT, INT, ULONG, LONG, USHORT, SHORT, UCHAR, CHAR, INTEGER_COUNT } integer;
static const char *const names[INTEGER_COUNT] = {"uint",   "int",   "ulong", "long",
                                                 "ushort", "short", "uchar", "char"};

/* A constant, or the kernel's input shifted right and then converted to `via`. */
typedef struct operand {
    integer via;
    int shift;
    bool is_constant;
    uint64_t constant;
} operand;

typedef struct division {
    integer type;
    operand a, b;
} division;

typedef struct plan {
    division cases[MAX_CASES];
    uint64_t inputs[MAX_VALUES][2];
    size_t case_count, input_count;
} plan;

/* clang-format off */
static const int64_t edges[] = {
    0, 1, 2, 3, 7, 127, 32767, 65535, 65536, 0x10004, INT32_MAX, INT64_C(1) << 31,
    (INT64_C(1) << 31) + 1, UINT32_MAX - 1, UINT32_MAX, INT64_C(1) << 32, (INT64_C(1) << 32) + 3,
    INT64_C(1) << 48,
    INT64_MAX, INT64_MIN, INT64_MIN + 1, -(INT64_C(1) << 32), -(int64_t)UINT32_MAX,
    (int64_t)INT32_MIN - 1, INT32_MIN, INT32_MIN + 1, -32768, -128, -7, -2, -1,
};
static const int64_t divisors[] = {
    0, 1, 2, 3, 6, 7, 641, -1, -4, -7, -128, -32768,
    /* Those that 16 bits cannot hold: */
    65536, INT32_MAX, INT32_MIN, (INT64_C(1) << 31) + 1,
    /* Those that 32 bits cannot hold: */
    UINT32_MAX, (INT64_C(1) << 32) + 1, INT64_MAX, INT64_MIN,
};
/* clang-format on */
enum { DIVISORS_OF_16_BITS = 12, DIVISORS_OF_32_BITS = 16 };

/* The value of that type, extended to 64 bits. */
static uint64_t convert(uint64_t bits, integer type) {
    switch (type) {
    case UINT: return (uint32_t)bits;
    case INT: return (uint64_t)(int32_t)bits;
    case USHORT: return (uint16_t)bits;
    case SHORT: return (uint64_t)(int16_t)bits;
    case UCHAR: return (uint8_t)bits;
    case CHAR: return (uint64_t)(int8_t)bits;
    default: return bits;
    }
}

static uint64_t value_of(operand o, integer type, uint64_t input) {
    return convert(o.is_constant ? o.constant : convert(input, o.via) >> o.shift, type);
}

/* As C, but a divisor of 0 counts as 1, and a quotient that overflows wraps. */
static uint64_t result_of(integer type, uint64_t a, uint64_t b, bool is_remainder) {
    b = b ? b : 1;
    if (type == UINT || type == ULONG)
        return is_remainder ? a % b : a / b;
    if (b == UINT64_MAX)
        return is_remainder ? 0 : convert(-a, type);
    return (uint64_t)(is_remainder ? (int64_t)a % (int64_t)b : (int64_t)a / (int64_t)b);
}

static operand constant(int64_t value) {
    return (operand){.is_constant = true, .constant = (uint64_t)value};
}

static operand input(integer via) {
    return (operand){.via = via};
}

static void add_case(plan *p, integer type, operand a, operand b) {
    assert_true(p->case_count < MAX_CASES);
    p->cases[p->case_count++] = (division){type, a, b};
}

static void add_input(plan *p, uint64_t x, uint64_t y) {
    assert_true(p->input_count < MAX_VALUES);
    p->inputs[p->input_count][0] = x;
    p->inputs[p->input_count++][1] = y;
}

/* Of either sign, and of any length. */
static int64_t seeded(uint64_t *seed) {
    int shift = (int)(next_random(seed) % 62);
    return (int64_t)next_random(seed) >> shift;
}

static const char *text_of(quoin_arena *arena, operand o, const char *variable) {
    if (o.is_constant)
        return quoin_arena_format(arena, "%#llxUL", (unsigned long long)o.constant);
    return quoin_arena_format(arena, "(%s)%s >> %d", names[o.via], variable, o.shift);
}

/* The operands are vectors, since narrow scalars would be promoted to int. */
static const char *text_of_case(quoin_arena *arena, const division *d) {
    const char *type = names[d->type];
    return quoin_arena_format(arena, "%s2 a = (%s)(%s), b = (%s)(%s);", type, type,
                              text_of(arena, d->a, "in.x"), type, text_of(arena, d->b, "in.y"));
}

static quoin_kernel *given_divisions(fixture *t, const plan *p, quoin_arena *arena) {
    quoin_text source = {.arena = arena};
    quoin_text_add(&source, "kernel void divide(global ulong *out, global const ulong2 *inputs) {\n"
                            "  ulong2 in = inputs[get_global_id(0)];\n"
                            "  out += get_global_id(0);\n");
    for (size_t i = 0; i < p->case_count; i++)
        quoin_text_format(&source, "  { %s out[%zu] = (a / b).x; out[%zu] = (a %% b).x; }\n",
                          text_of_case(arena, &p->cases[i]), 2 * i * p->input_count,
                          (2 * i + 1) * p->input_count);
    quoin_text_add(&source, "}\n");
    return given_kernel_from(
        t, &(quoin_program_desc){.source = source.data, .bounds = QUOIN_BOUNDS_OFF}, "divide");
}

static void expect_plan(fixture *t, const plan *p) {
    quoin_arena arena = {0};
    size_t size = p->input_count * p->case_count * 2 * sizeof(uint64_t);
    quoin_buffer *out = given_buffer(t, NULL, size);
    quoin_buffer *inputs = given_buffer(t, p->inputs, p->input_count * sizeof *p->inputs);

    quoin_launch(t->stream, given_divisions(t, p, &arena),
                 &(quoin_launch_desc){QUOIN_ITEMS(p->input_count), QUOIN_ARGS(out, inputs)});

    const uint64_t *results = when_read(t, out, size);
    for (size_t i = 0; i < size / sizeof *results; i++) {
        const division *d = &p->cases[i / p->input_count / 2];
        const uint64_t *in = p->inputs[i % p->input_count];
        bool is_remainder = i / p->input_count % 2;
        uint64_t a = value_of(d->a, d->type, in[0]), b = value_of(d->b, d->type, in[1]);
        if (results[i] != result_of(d->type, a, b, is_remainder))
            fail_msg("with %s %#llx %c %#llx gives %#llx", text_of_case(&arena, d),
                     (unsigned long long)a, is_remainder ? '%' : '/', (unsigned long long)b,
                     (unsigned long long)results[i]);
    }
    quoin_arena_release(&arena);
}

/* Also adds the dividends at which a reciprocal's error shows first. */
static void add_divisor(plan *p, integer type, operand a, int64_t divisor) {
    static const uint64_t greatest[INTEGER_COUNT] = {UINT32_MAX, INT32_MAX, UINT64_MAX, INT64_MAX,
                                                     UINT16_MAX, INT16_MAX, UINT8_MAX,  INT8_MAX};
    add_case(p, type, a, constant(divisor));
    uint64_t step = convert((uint64_t)divisor, type);
    if (type != ULONG && (int64_t)step < 0)
        step = -step;
    uint64_t multiple = step ? (greatest[a.via] >> a.shift) / step * step : 0;
    add_input(p, multiple << a.shift, 0);
    add_input(p, (multiple - 1) << a.shift, 0);
    add_input(p, -multiple, 0);
    add_input(p, 1 - multiple, 0);
}

/* The CPU's compiler is slow on these, so by default each type gets a quarter of the divisors. */
static void constant_divisors_agree_with_c(void **state) {
    plan *p = given_memory(*state, sizeof *p);
    bool is_thorough = getenv("QUOIN_TEST_THOROUGH") != NULL;
    uint64_t seed = 1;
    for (integer type = UINT; type < INTEGER_COUNT; type++) {
        size_t count = type <= INT    ? DIVISORS_OF_32_BITS
                       : type <= LONG ? QUOIN_COUNT(divisors)
                                      : DIVISORS_OF_16_BITS;
        for (size_t i = is_thorough ? 0 : type % 4; i < count; i += is_thorough ? 1 : 4)
            add_divisor(p, type, input(type), divisors[i]);
        for (int i = 0; i < (is_thorough ? 16 : 1); i++)
            add_divisor(p, type, input(i % 2 ? type : i % 4 ? INT : UINT), seeded(&seed));
    }
    add_divisor(p, UINT, (operand){.via = UINT, .shift = 16}, 6);
    add_divisor(p, INT, (operand){.via = UINT, .shift = 16}, 6);
    add_divisor(p, INT, input(SHORT), -7);
    add_divisor(p, ULONG, input(UINT), 7);
    add_divisor(p, LONG, input(UINT), -3);
    add_divisor(p, LONG, input(UINT), -(int64_t)UINT32_MAX);
    add_divisor(p, LONG, input(INT), 7);
    add_divisor(p, LONG, input(INT), -1);
    add_divisor(p, LONG, input(INT), INT32_MIN);
    add_divisor(p, LONG, input(INT), INT64_C(1) << 32);
    for (size_t i = 0; i < QUOIN_COUNT(edges); i++)
        add_input(p, (uint64_t)edges[i], 0);
    for (int i = 0; i < 200; i++)
        add_input(p, (uint64_t)seeded(&seed), 0);
    expect_plan(*state, p);
}

static void variable_divisors_agree_with_c(void **state) {
    plan *p = given_memory(*state, sizeof *p);
    uint64_t seed = 2;
    for (integer type = UINT; type <= LONG; type++) {
        add_case(p, type, input(type), input(type));
        add_case(p, type, constant(UINT32_MAX - 1), input(type));
        add_case(p, type, constant(type == INT ? INT32_MIN : INT64_MIN + 1), input(type));
    }
    for (integer type = USHORT; type < INTEGER_COUNT; type++) {
        add_case(p, type, input(type), input(type));
        add_case(p, type, constant(type <= SHORT ? INT16_MIN : INT8_MIN), input(type));
    }
    add_case(p, INT, input(USHORT), input(SHORT));
    add_case(p, INT, input(SHORT), input(USHORT));
    for (integer type = ULONG; type <= LONG; type++) {
        add_case(p, type, input(UINT), input(UINT));
        add_case(p, type, input(UINT), input(INT));
        add_case(p, type, input(INT), input(INT));
        add_case(p, type, input(UINT), input(type));
        add_case(p, type, input(type), input(UINT));
        add_case(p, type, (operand){.via = ULONG, .shift = 31}, input(UINT));
    }
    for (size_t i = 0; i < QUOIN_COUNT(edges) * QUOIN_COUNT(edges); i++)
        add_input(p, (uint64_t)edges[i / QUOIN_COUNT(edges)],
                  (uint64_t)edges[i % QUOIN_COUNT(edges)]);
    for (int i = 0; i < 1000; i++) {
        int64_t x = seeded(&seed);
        add_input(p, (uint64_t)x, (uint64_t)seeded(&seed));
    }
    expect_plan(*state, p);
}

static void divisions_work_in_calls_loop_bounds_branches_and_vectors(void **state) {
    enum { ITEMS = 128, W = 3, H = 5 };
    fixture *t = *state;
    int64_t xs[ITEMS];
    uint32_t expected[5 * ITEMS];
    uint64_t seed = 3;
    for (size_t i = 0; i < ITEMS; i++) {
        int64_t x = xs[i] = i < QUOIN_COUNT(edges) ? edges[i] : seeded(&seed);
        expected[5 * i] = in_calls((uint32_t)x);
        expected[5 * i + 1] = in_loop_bounds((int)(x & 255) * W, W, (x >> 56) * W);
        expected[5 * i + 2] = under_conditions(x);
        expected[5 * i + 3] = (uint32_t)(i / W % H);
        expected[5 * i + 4] = (uint32_t)((uint8_t)x / 7 << 8 | (uint8_t)(x >> 8) / W);
    }
    quoin_buffer *out = given_buffer(t, NULL, sizeof expected);

    quoin_launch(t->stream, given_kernel(t, "conformance/division.cl", "places"),
                 &(quoin_launch_desc){QUOIN_ITEMS(ITEMS),
                                      QUOIN_ARGS(out, given_buffer(t, xs, sizeof xs), W, H)});

    expect_array(t, out, expected);
}

/* The ids go far enough for each remainder of i / 65536 to wrap around. */
static void an_index_is_unravelled(void **state) {
    enum { ITEMS = 7 * 65536 + 1, W = 3, H = 1000, WORDS = 4 * ITEMS };
    fixture *t = *state;
    uint32_t *expected = given_memory(t, WORDS * sizeof *expected), *next = expected;
    for (uint32_t i = 0; i < ITEMS; i++) {
        *next++ = i / 65536 % 7 + i / 3 % 5;
        *next++ = i / W % H + i / 65536 % 6;
        *next++ = i / W % H;
        *next++ = 4294967294u % W;
    }
    quoin_buffer *out = given_buffer(t, NULL, WORDS * sizeof *expected);

    quoin_launch(t->stream, given_kernel(t, "conformance/division.cl", "unravel"),
                 &(quoin_launch_desc){QUOIN_ITEMS(ITEMS), QUOIN_ARGS(out, W, H)});

    expect_elements(t, out, expected, WORDS, sizeof *expected);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        device_test(constant_divisors_agree_with_c),
        device_test(variable_divisors_agree_with_c),
        device_test(divisions_work_in_calls_loop_bounds_branches_and_vectors),
        device_test(an_index_is_unravelled),
    };
    fixture_use_one_isa();
    return RUN_ON_EVERY_DEVICE(argc, argv, tests);
}
