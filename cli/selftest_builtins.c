/* quoin selftest: makes a kernel of each family of cases, and compares its results. */
#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "selftest.h"
#include "selftest_cases.h"

enum { GROUP = 64, ITEMS = 2 * GROUP, MAX_CASES = 40 };

static const char prologue[] =
    "#define REAL(...) out[row++ * ITEMS + i] = as_uint((float)(__VA_ARGS__));\n"
    "#define EXACT(...) out[row++ * ITEMS + i] = (long)(__VA_ARGS__);\n"
    "kernel void cases(global long *out, global const int4 *in, global int *scratch) {\n"
    "    int i = get_global_id(0), a = in[i].z, b = in[i].w, row = 0, n;\n"
    "    float x = as_float(in[i].x), y = as_float(in[i].y), f;\n"
    "    global int *mine = scratch + 4 * i, *ours = mine - 4 * (i % GROUP);\n"
    "    local int cells[2 * GROUP] __attribute__((aligned(32)));\n"
    "    local float tiles[2][256] __attribute__((aligned(32)));\n"
    "    local float *tile = tiles[i % GROUP / 32];\n"
    "    event_t event;\n";

typedef struct input {
    float x, y;
    int32_t a, b;
} input;

typedef struct comparison {
    selftest *t;
    input inputs[ITEMS];
    int64_t results[MAX_CASES][ITEMS];
    bool wrong[MAX_CASES];
    int item, row;
} comparison;

/* Each case is reported once, with the first input that shows it. */
static bool is_first_mismatch(comparison *c) {
    if (c->wrong[c->row])
        return false;
    const input *in = &c->inputs[c->item];
    selftest_problem(c->t, "with i = %d, x = %.9g, y = %.9g, a = %d and b = %d,", c->item, in->x,
                     in->y, in->a, in->b);
    return c->wrong[c->row] = true;
}

static void compare_real(comparison *c, const char *text, double expected, double allowed) {
    float got;
    memcpy(&got, &c->results[c->row][c->item], sizeof got);
    if (!(fabs(got - expected) <= allowed) && is_first_mismatch(c))
        selftest_problem(c->t, "  %s is %.9g, not %.9g", text, got, expected);
    c->row++;
}

static void compare_exact(comparison *c, const char *text, int64_t expected) {
    int64_t got = c->results[c->row][c->item];
    if (got != expected && is_first_mismatch(c))
        selftest_problem(c->t, "  %s is %" PRId64 ", not %" PRId64, text, got, expected);
    c->row++;
}

static double ulp(double value) {
    int exponent;
    frexp(value, &exponent);
    return ldexp(1, exponent - FLT_MANT_DIG);
}

static int64_t saturated(int64_t value) {
    return value < INT32_MIN ? INT32_MIN : value > INT32_MAX ? INT32_MAX : value;
}

/* The host's function, the cases, the features that they need, and the name in the report. */
#define FAMILIES(X)                                                                   \
    X(trigonometry, TRIGONOMETRY_CASES, 0, "trigonometric and hyperbolic")            \
    X(exponential, EXPONENTIAL_CASES, 0, "powers, logarithms and special functions")  \
    X(rounding, ROUNDING_CASES, 0, "rounding, remainders and the parts of a float")   \
    X(fast, FAST_CASES, 0, "native_ and half_")                                       \
    X(geometry, GEOMETRY_CASES, 0, "common, geometric and relational")                \
    X(integers, INTEGER_CASES, 0, "integers, conversions, half and bfloat")           \
    X(memory, MEMORY_CASES, 0, "work-items, loads, stores, atomics and group copies") \
    X(sub_groups, SUB_GROUP_CASES, QUOIN_FEATURE_SUB_GROUPS, "sub-groups")            \
    X(votes, VOTE_CASES, QUOIN_FEATURE_SUB_GROUPS, "votes and ballots")               \
    X(tiles, TILE_CASES, QUOIN_FEATURE_TILES, "tiles")                                \
    X(doubles, DOUBLE_CASES, QUOIN_FEATURE_DOUBLE, "double")                          \
    X(atomics64, ATOMIC64_CASES, QUOIN_FEATURE_ATOMIC64, "64-bit atomics")

#define REAL(ulps, call, value) compare_real(c, #call, value, (ulps)*ulp(value));
#define NEAR(call, value) compare_real(c, #call, value, 2e-3 * (1 + fabs(value)));
#define EXACT(call, value) compare_exact(c, #call, (int64_t)(value));
#define X(function, CASES, features, name)                                          \
    static void function(comparison *c) {                                           \
        const int i = c->item, a = c->inputs[i].a, b = c->inputs[i].b;              \
        const int width = (int)quoin_device_describe(c->t->device)->sub_group_size; \
        const int lane = i % (width ? width : 1), first = i - lane;                 \
        const double x = c->inputs[i].x, y = c->inputs[i].y;                        \
        const int64_t wide_a = a;                                                   \
        (void)b, (void)first, (void)x, (void)y, (void)wide_a;                       \
        CASES                                                                       \
    }
FAMILIES(X) /* NOLINT: integer division inside a real expression is meant */
#undef X
#undef REAL
#undef NEAR
#undef EXACT

typedef struct family {
    const char *name, *statements;
    uint32_t features;
    void (*compare)(comparison *);
} family;

#define REAL(ulps, call, value) "    REAL(" #call ")\n"
#define NEAR(call, value) "    REAL(" #call ")\n"
#define EXACT(call, value) "    EXACT(" #call ")\n"
#define X(function, CASES, features, name) {name, CASES, features, function},
static const family families[] = {FAMILIES(X)};

static void check_family(selftest *t, const void *context) {
    const family *f = context;
    comparison *c = memset(resize(NULL, sizeof *c), 0, sizeof *c);
    c->t = t;
    for (uint32_t i = 0; i < ITEMS; i++) {
        /* These are never whole or half numbers, where some of the functions have poles. */
        c->inputs[i] =
            (input){(float)(2 * i + 1) / ITEMS - 1, 1 + (float)(i * 37 % ITEMS + 1) / 43.1f,
                    (int32_t)(i * 0x9e3779b9u), (int32_t)(~i * 0x85ebca6bu)};
    }
    char *source = NULL;
    append(&source, "#define GROUP %d\n#define ITEMS %d\n%s%s}\n", GROUP, ITEMS, prologue,
           f->statements);
    quoin_kernel *kernel = selftest_kernel(t, (quoin_program_desc){.source = source}, "cases");
    quoin_buffer *in = quoin_buffer_create(
        t->stream, &(quoin_buffer_desc){.size = sizeof c->inputs, .data = c->inputs});
    quoin_buffer *out = quoin_buffer_create(
        t->stream, &(quoin_buffer_desc){.size = sizeof c->results, .zeroed = true});
    quoin_buffer *scratch = quoin_buffer_create(
        t->stream, &(quoin_buffer_desc){.size = 4 * sizeof(int32_t[ITEMS]), .zeroed = true});
    quoin_launch(t->stream, kernel,
                 &(quoin_launch_desc){QUOIN_ITEMS(ITEMS), .group_size = {GROUP},
                                      QUOIN_ARGS(out, in, scratch)});
    if (selftest_expect(t, quoin_read(t->stream, out, 0, c->results, sizeof c->results), QUOIN_OK))
        for (; c->item < ITEMS; c->item++, c->row = 0)
            f->compare(c);
    QUOIN_RELEASE(in, out, scratch, kernel);
    free(source);
    free(c);
}

void selftest_builtins(selftest *t) {
    for (size_t i = 0; i < COUNT(families); i++)
        selftest_check(t, families[i].name, families[i].features, check_family, &families[i]);
}
