/* Reductions, scans, votes and broadcasts over a work-group, against loops on the host. */
#include <math.h>
#include <stdio.h>

#include "columns.h"

enum { GROUPS = 3, RESULTS = 14, MAX_ITEMS = 1024 };
enum { ADD, MIN, MAX, OPERATIONS };

static const char uses[] = "builtins/work_group_uses.cl";

/* ---- Every function, by type and shape ---- */

/* What the kernel calls W. */
typedef union cell {
    int64_t whole;
    float single;
    double wide;
} cell;

static size_t cell_size(const format *f) {
    return f->precision && f->size < 8 ? sizeof(float) : sizeof(int64_t);
}

static cell to_cell(const format *f, real value) {
    if (!f->precision)
        return (cell){.whole = value < 0 ? (int64_t)value : (int64_t)(uint64_t)value};
    cell result = {0};
    if (f->size == 8)
        result.wide = (double)value;
    else
        result.single = (float)round_to_format(f, value, TO_NEAREST);
    return result;
}

static real wrapped(const format *f, uint64_t bits) {
    if (f->size == 4)
        return f->is_signed ? (real)(int32_t)bits : (real)(uint32_t)bits;
    return f->is_signed ? (real)(int64_t)bits : (real)bits;
}

static real combine(const format *f, int operation, real a, real b) {
    if (operation != ADD)
        return operation == MIN ? fminl(a, b) : fmaxl(a, b);
    if (f->precision)
        return a + b;
    return wrapped(f, (uint64_t)to_cell(f, a).whole + (uint64_t)to_cell(f, b).whole);
}

static real identity(const format *f, int operation) {
    if (operation == ADD)
        return 0;
    if (f->precision)
        return operation == MIN ? INFINITY : -INFINITY;
    return operation == MIN ? greatest_of(f) : least_of(f);
}

/* The first group's values tend to rise and the second's to fall, so that minima and maxima keep
 * changing. Sums of integers wrap, and sums of floats are exact in any order. */
static real value_of(const format *f, size_t group, size_t item, size_t items, uint64_t *seed) {
    real trend = (real)(group == 0 ? item : items - 1 - item) / (real)items;
    real noise = ldexpl((real)next_random(seed), -64);
    real part = group == 2 ? noise : (15 * trend + noise) / 16;
    if (!f->precision)
        return floorl(least_of(f) + part * (greatest_of(f) - least_of(f)));
    return (floorl(part * 400) - 150) / 8 * (f->size == 8 ? 0x1p30L + 1 : 1);
}

static void find_answers(const format *f, const real *x, size_t group, const uint32_t shape[3],
                         size_t chosen, real (*answers)[RESULTS]) {
    size_t layer = (size_t)shape[0] * shape[1], items = layer * shape[2];
    for (int operation = 0; operation < OPERATIONS; operation++) {
        real total = identity(f, operation);
        for (size_t i = 0; i < items; i++) {
            answers[i][6 + operation] = total;
            answers[i][3 + operation] = total = combine(f, operation, total, x[i]);
        }
        for (size_t i = 0; i < items; i++)
            answers[i][operation] = total;
    }
    for (size_t i = 0; i < items; i++) {
        answers[i][9] = answers[i][11] = x[chosen];
        answers[i][10] = x[chosen % layer];
        answers[i][12] = group != 2;
        answers[i][13] = group == 2;
    }
}

static void expect_every_function(fixture *t, const format *f, const uint32_t shape[3]) {
    size_t items = (size_t)shape[0] * shape[1] * shape[2], size = cell_size(f);
    size_t chosen = items - 1 - items / 7;
    char *in = given_memory(t, GROUPS * items * size);
    char *expected = given_memory(t, GROUPS * items * RESULTS * size), *next = expected;
    real *x = given_memory(t, items * sizeof *x);
    real(*answers)[RESULTS] = given_memory(t, items * sizeof *answers);
    uint64_t seed = items;
    for (size_t group = 0; group < GROUPS; group++) {
        for (size_t i = 0; i < items; i++) {
            x[i] = value_of(f, group, i, items, &seed);
            cell value = to_cell(f, x[i]);
            memcpy(in + (group * items + i) * size, &value, size);
        }
        find_answers(f, x, group, shape, chosen, answers);
        for (size_t i = 0; i < items * RESULTS; i++, next += size) {
            cell value = to_cell(f, answers[i / RESULTS][i % RESULTS]);
            memcpy(next, &value, size);
        }
    }

    char options[64];
    const char *wide = !f->precision ? "long" : f->size == 8 ? "double" : "float";
    snprintf(options, sizeof options, "-DT=%s -DW=%s -DITEMS=%zu", f->name, wide, items);
    print_message("%s in %u x %u x %u\n", f->name, shape[0], shape[1], shape[2]);
    const quoin_program_desc desc = {.path = QUOIN_SOURCE_DIR "/tests/builtins/work_groups.cl",
                                     .options = options};
    quoin_buffer *out = given_buffer(t, NULL, (size_t)(next - expected));
    quoin_buffer *values = given_buffer(t, in, GROUPS * items * size);
    quoin_launch(t->stream, given_kernel_from(t, &desc, "everything"),
                 &(quoin_launch_desc){QUOIN_GROUPS(GROUPS, 1, 1),
                                      .group_size = {shape[0], shape[1], shape[2]},
                                      QUOIN_ARGS(values, out, (uint32_t)chosen)});
    expect_elements(t, out, expected, GROUPS * items * RESULTS, size);
}

/* Each type gets one shape, or all of them in a thorough run. */
static void every_function_agrees_with_the_host(void **state) {
    fixture *t = *state;
    static const struct {
        int type;
        uint32_t shape[3];
    } cases[] = {{INT, {MAX_ITEMS, 1, 1}}, {UINT, {7, 9, 5}},    {LONG, {33, 1, 1}},
                 {ULONG, {1, 1, 1}},       {HALF, {5, 3, 1}},    {BFLOAT, {8, 8, 4}},
                 {FLOAT, {24, 12, 1}},     {DOUBLE, {100, 1, 1}}};
    bool has_double = quoin_device_describe(t->device)->features & QUOIN_FEATURE_DOUBLE;
    for (size_t i = 0; i < QUOIN_COUNT(cases); i++)
        for (size_t j = 0; j < QUOIN_COUNT(cases); j++)
            if ((i == j || is_thorough()) && (cases[i].type != DOUBLE || has_double))
                expect_every_function(t, &formats[cases[i].type], cases[j].shape);
}

/* ---- Uses ---- */

/* What the kernel `rounds` does to one group. Returns its count of trips. */
static uint32_t run_rounds(uint32_t *x, size_t items) {
    for (uint32_t count = 0;; count++) {
        bool goes_on = false;
        uint32_t total = 0, before = 0, most = 0;
        for (size_t i = 0; i < items; i++) {
            goes_on |= x[i] % 128 == 0;
            total += x[i];
        }
        if (!goes_on || count == 20)
            return count;
        for (size_t i = 0; i < items; i++) {
            uint32_t own = x[i];
            x[i] = (before ^ total) + count;
            before += own;
            most = QUOIN_MAX(most, x[i]);
        }
        uint32_t added = x[count] & 1 ? most >> 4 : 0;
        for (size_t i = 0; i < items; i++)
            x[i] += added;
    }
}

static void calls_work_in_functions_branches_and_loops(void **state) {
    fixture *t = *state;
    enum { ITEMS = 200, COUNT = 24 };
    uint32_t values[COUNT * ITEMS], trips[COUNT], all_trips = 0;
    uint64_t seed = 5;
    for (size_t i = 0; i < QUOIN_COUNT(values); i++)
        values[i] = (uint32_t)next_random(&seed);
    quoin_buffer *data = given_buffer(t, values, sizeof values);
    quoin_buffer *counts = given_buffer(t, NULL, sizeof trips);
    for (size_t group = 0; group < COUNT; group++)
        all_trips += trips[group] = run_rounds(values + group * ITEMS, ITEMS);
    assert_true(all_trips > 2 * COUNT);

    quoin_launch(
        t->stream, given_kernel(t, uses, "rounds"),
        &(quoin_launch_desc){QUOIN_GROUPS(COUNT), .group_size = {ITEMS}, QUOIN_ARGS(data, counts)});

    expect_array(t, counts, trips);
    expect_array(t, data, values);
}

enum { FLOAT_ITEMS = 320 };
typedef struct float_results {
    float sum, running_sum, least, running_greatest;
} float_results;

static const float_results *when_floats_run(fixture *t, const float *in, size_t groups) {
    size_t count = groups * FLOAT_ITEMS;
    quoin_buffer *values = given_buffer(t, in, count * sizeof *in);
    quoin_buffer *out = given_buffer(t, NULL, count * sizeof(float_results));
    quoin_launch(t->stream, given_kernel(t, uses, "floats"),
                 &(quoin_launch_desc){QUOIN_GROUPS(groups), .group_size = {FLOAT_ITEMS},
                                      QUOIN_ARGS(values, out)});
    return when_read(t, out, count * sizeof(float_results));
}

static void sums_round_alike_in_every_work_item_group_and_launch(void **state) {
    fixture *t = *state;
    enum { COPIES = 16 };
    float in[COPIES * FLOAT_ITEMS];
    uint64_t seed = 3;
    double sum = 0;
    for (size_t i = 0; i < FLOAT_ITEMS; i++)
        sum += in[i] = 1 / (float)(next_random(&seed) % 1000 + 1);
    for (size_t i = FLOAT_ITEMS; i < QUOIN_COUNT(in); i++)
        in[i] = in[i % FLOAT_ITEMS];

    const float_results *first = when_floats_run(t, in, 1), *later = when_floats_run(t, in, COPIES);

    assert_true(fabs(first->sum - sum) < 1e-5 * sum);
    for (size_t i = 0; i < QUOIN_COUNT(in); i++) {
        assert_true(later[i].sum == first->sum);
        assert_true(later[i].running_sum == first[i % FLOAT_ITEMS].running_sum);
    }
}

static void minima_and_maxima_ignore_nans(void **state) {
    enum { FIRST_NUMBER = 70 };
    float in[FLOAT_ITEMS];
    for (int i = 0; i < FLOAT_ITEMS; i++)
        in[i] = i < FIRST_NUMBER || i % 2 ? NAN : (float)i;

    const float_results *out = when_floats_run(*state, in, 1);

    for (int i = 0; i < FLOAT_ITEMS; i++) {
        assert_true(isnan(out[i].sum) && out[i].least == FIRST_NUMBER);
        float greatest = out[i].running_greatest;
        assert_true(i < FIRST_NUMBER ? isnan(greatest) : greatest == (float)(i - i % 2));
    }
}

static void a_broadcast_from_outside_the_group_fails_at_its_line(void **state) {
    fixture *t = *state;
    static const uint64_t ids[][2] = {{8, 0}, {0, 6}, {UINT64_C(1) << 32, 0}};
    quoin_kernel *kernel = given_kernel(t, uses, "chosen");
    for (size_t i = 0; i < QUOIN_COUNT(ids); i++) {
        int32_t found[8 * 6];
        quoin_buffer *out = given_buffer(t, NULL, sizeof found);
        quoin_launch(t->stream, kernel,
                     &(quoin_launch_desc){QUOIN_GROUPS(1, 1), .group_size = {8, 6},
                                          QUOIN_ARGS(out, ids[i][0], ids[i][1])});
        const char *message = expect_failure(t, quoin_read(t->stream, out, 0, found, sizeof found),
                                             QUOIN_ASSERTION_FAILED);
        assert_non_null(strstr(message, "work_group_uses.cl:26"));
        assert_non_null(strstr(message, "local_id_is_in_the_group"));
        expect_failure(t, quoin_stream_sync(t->stream), QUOIN_ASSERTION_FAILED);
    }
}

enum { SPLIT_ITEMS = 96, SPLIT_GROUPS = 3, SPLIT_TRIPS = 3 };
enum { RETURNS, BRANCHES, SKIPS, BREAKS, NESTED, SOURCES, WAYS };

static quoin_buffer *when_split(fixture *t, quoin_kernel *kernel, int way, uint32_t at) {
    uint32_t ids[WAYS];
    for (int i = 0; i < WAYS; i++)
        ids[i] = i == way ? at : SPLIT_ITEMS;
    quoin_buffer *out = given_buffer(t, NULL, sizeof(uint32_t[SPLIT_GROUPS][SPLIT_ITEMS]));
    quoin_launch(
        t->stream, kernel,
        &(quoin_launch_desc){QUOIN_GROUPS(SPLIT_GROUPS), .group_size = {SPLIT_ITEMS},
                             QUOIN_ARGS(out, ids[RETURNS], ids[BRANCHES], ids[SKIPS], ids[BREAKS],
                                        ids[NESTED], ids[SOURCES], (uint32_t)SPLIT_TRIPS)});
    return out;
}

static void a_call_that_only_some_work_items_make_fails_at_its_line(void **state) {
    fixture *t = *state;
    static const char *const places[WAYS][2] = {
        [RETURNS] = {"uses.cl:35:"}, [BRANCHES] = {"uses.cl:37:", "uses.cl:39:"},
        [SKIPS] = {"uses.cl:43:"},   [BREAKS] = {"uses.cl:43:"},
        [NESTED] = {"uses.cl:54:"},  [SOURCES] = {"uses.cl:54:"}};
    static const uint32_t ids[] = {1, 64, SPLIT_ITEMS - 1};
    quoin_kernel *kernel = given_kernel(t, uses, "split");
    for (int way = 0; way < WAYS; way++)
        for (size_t i = 0; i < QUOIN_COUNT(ids); i++) {
            const char *message = expect_failure(
                t, quoin_buffer_wait(when_split(t, kernel, way, ids[i])), QUOIN_ASSERTION_FAILED);
            assert_true(strstr(message, places[way][0]) ||
                        (places[way][1] && strstr(message, places[way][1])));
            assert_non_null(strstr(message, way == SOURCES ? "from the same work-item"
                                                           : "the whole group calls"));
            expect_failure(t, quoin_stream_sync(t->stream), QUOIN_ASSERTION_FAILED);
        }
}

static void a_group_that_could_split_but_does_not_gets_its_results(void **state) {
    fixture *t = *state;
    enum { USUAL = SPLIT_ITEMS + 1 + SPLIT_TRIPS + 5 };
    static const uint32_t sums[] = {
        [BRANCHES] = USUAL, [SKIPS] = USUAL - 1, [BREAKS] = USUAL - 2, [SOURCES] = USUAL + 1};
    quoin_kernel *kernel = given_kernel(t, uses, "split");
    for (int way = 0; way < WAYS; way++) {
        uint32_t expected[SPLIT_GROUPS * SPLIT_ITEMS];
        for (size_t i = 0; i < QUOIN_COUNT(expected); i++)
            expected[i] = sums[way] ? sums[way] : USUAL;
        expect_array(t, when_split(t, kernel, way, sums[way] ? 0 : SPLIT_ITEMS), expected);
    }
}

static void a_kernel_that_calls_them_needs_whole_groups(void **state) {
    fixture *t = *state;
    float_results found[FLOAT_ITEMS];
    quoin_buffer *in = given_buffer(t, NULL, sizeof found),
                 *out = given_buffer(t, NULL, sizeof found);
    quoin_launch(t->stream, given_kernel(t, uses, "floats"),
                 &(quoin_launch_desc){QUOIN_ITEMS(40), .group_size = {32}, QUOIN_ARGS(in, out)});
    expect_failure(t, quoin_read(t->stream, out, 0, found, sizeof found), QUOIN_INVALID_ARGUMENT);
}

/* Some of these match their arguments less well than the builtin does. */
static void a_program_keeps_its_own_functions_of_these_names(void **state) {
    fixture *t = *state;
    static const char source[] =
        "#define OVERLOAD __attribute__((overloadable))\n"
        "int work_group_any(int x) { return 1000; }\n"
        "int work_group_reduce_max(int x, local int *scratch) { return 2000; }\n"
        "OVERLOAD float work_group_reduce_add(float x) { return 3000; }\n"
        "OVERLOAD int atomic_max(global float *p, int x) { return 4000; }\n"
        "int atom_min(global int *p, float x) { return 6000; }\n"
        "constant int __work_group_slots[] = {5000};\n"
        "kernel void own(global int *out) {\n"
        "    int work_group_all = work_group_any(1);\n"
        "    out[0] = work_group_all, out[1] = work_group_reduce_max(1, 0);\n"
        "    out[2] = work_group_reduce_add(1), out[3] = atomic_max((global float *)out, 1.0f);\n"
        "    out[4] = work_group_reduce_max(__work_group_slots[0]);\n"
        "    out[5] = atom_min((global float *)out, 1.0f);\n"
        "}\n";
    const int32_t expected[] = {1000, 2000, 3000, 4000, 5000, 6000};
    quoin_buffer *out = given_buffer(t, NULL, sizeof expected);
    quoin_launch(t->stream, given_kernel_from(t, &(quoin_program_desc){.source = source}, "own"),
                 &(quoin_launch_desc){QUOIN_GROUPS(1), .group_size = {1}, QUOIN_ARGS(out)});
    expect_array(t, out, expected);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        device_test(every_function_agrees_with_the_host),
        device_test(calls_work_in_functions_branches_and_loops),
        device_test(sums_round_alike_in_every_work_item_group_and_launch),
        device_test(minima_and_maxima_ignore_nans),
        device_test(a_broadcast_from_outside_the_group_fails_at_its_line),
        device_test(a_call_that_only_some_work_items_make_fails_at_its_line),
        device_test(a_group_that_could_split_but_does_not_gets_its_results),
        device_test(a_kernel_that_calls_them_needs_whole_groups),
        device_test(a_program_keeps_its_own_functions_of_these_names),
    };
    if (!is_thorough())
        fixture_use_one_isa();
    return RUN_ON_EVERY_DEVICE(argc, argv, tests);
}
