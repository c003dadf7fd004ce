/* Random loads and stores of the fields of a record that each work-item has, against the same steps
 * on the host. QUOIN_TEST_SEEDS=FIRST-LAST runs other kernels than the usual few. */
#include <stdio.h>
#include <stdlib.h>

#include "conformance/fixture.h"

enum { ITEMS = 171, GROUP = 64, MAX_STEPS = 144, BYTES = 128 * 200, SOURCE_BYTES = 1 << 15 };

typedef enum action { LOAD_INPUT, LOAD_OUTPUT, STORE } action;

typedef struct step {
    action action;
    uint32_t field, element, lanes; /* the first two in bytes */
} step;

/* Each work-item folds what it loads into a sum, and stores values that follow from that. */
typedef struct plan {
    uint32_t stride, step_count;
    bool skips_items;
    step steps[MAX_STEPS];
    char source[SOURCE_BYTES];
} plan;

#define APPEND(p, ...)                                                                    \
    (void)snprintf((p)->source + strlen((p)->source), SOURCE_BYTES - strlen((p)->source), \
                   __VA_ARGS__)

static uint32_t below(uint64_t *seed, uint32_t limit) {
    return (uint32_t)(next_random(seed) >> 20) % limit;
}

static void add_step(plan *p, step s) {
    const char *type = s.element == 1   ? "uchar"
                       : s.element == 2 ? "ushort"
                       : s.element == 4 ? "uint"
                                        : "ulong";
    char place[96];
    (void)snprintf(place, sizeof place, "(global %s *)(%s + (n & -2)) + (%u * i + %u)", type,
                   s.action == LOAD_INPUT ? "in" : "out", p->stride / s.element,
                   s.field / s.element);
    p->steps[p->step_count++] = s;
    if (s.element == 8 && s.action == STORE) {
        APPEND(p, "*(%s) = upsample(~sum, sum); sum += 77;\n", place);
    } else if (s.element == 8) {
        APPEND(p, "{ ulong v = *(%s); sum = sum * 5 + (uint)v + 3 * (uint)(v >> 32); }\n", place);
    } else if (s.lanes == 1 && s.action == STORE) {
        APPEND(p, "*(%s) = sum; sum += 77;\n", place);
    } else if (s.lanes == 1) {
        APPEND(p, "sum = sum * 5 + *(%s);\n", place);
    } else {
        APPEND(p, "{ %s%u v;\n", type, s.lanes);
        if (s.action != STORE)
            APPEND(p, "v = vload%u(0, %s);\n", s.lanes, place);
        for (uint32_t k = 0; k < s.lanes; k++) {
            if (s.action == STORE)
                APPEND(p, "v.s%u = sum; sum += 77;\n", k);
            else
                APPEND(p, "sum = sum * 5 + v.s%u;\n", k);
        }
        if (s.action == STORE)
            APPEND(p, "vstore%u(v, 0, %s);\n", s.lanes, place);
        APPEND(p, "}\n");
    }
}

static step random_step(const plan *p, uint64_t *seed, action wanted, uint32_t field) {
    step s = {wanted, field, below(seed, 2) ? 4 : 1u << below(seed, 4), 1};
    while (p->stride % s.element || field % s.element)
        s.element /= 2;
    if (s.element < 8 && below(seed, 4) == 0)
        s.lanes = 2 + below(seed, 3);
    if (field + s.element * s.lanes > p->stride)
        s.lanes = 1;
    return s;
}

static void make_plan(plan *p, uint64_t number) {
    static const uint32_t strides[] = {32, 3,  28, 4,  12, 2,  64,  8,  20,
                                       16, 24, 36, 48, 60, 96, 124, 128};
    uint64_t seed = number * 0x9e3779b97f4a7c15u + 1;
    p->stride = strides[number % (sizeof strides / sizeof *strides)];
    p->skips_items = below(&seed, 4) == 0;
    APPEND(p,
           "kernel void run(global uint *sums, global uint *out, global uint *in, int n) {\n"
           "%s i = get_global_id(0); uint sum = i;\n"
           "if (i < %d%s) {\n",
           below(&seed, 3) ? "int" : "long", ITEMS, p->skips_items ? " && i % 7 != 3" : "");
    bool has_barrier = below(&seed, 4) == 0;
    if (p->stride % 32 == 0) {
        add_step(p, (step){LOAD_OUTPUT, 16, 8, 1});
        add_step(p, (step){STORE, 8, 8, 1});
    }
    for (uint32_t left = 2 + below(&seed, 9); left; left--) {
        uint32_t field = below(&seed, p->stride);
        if (below(&seed, 4))
            field -= field % (p->stride < 8 ? 1 : 4);
        add_step(p, random_step(p, &seed, (action)below(&seed, 3), field));
        if (below(&seed, 12) == 0)
            APPEND(p, "sums[i] = sum;\n");
    }
    if (has_barrier)
        APPEND(p, "}\nbarrier(CLK_GLOBAL_MEM_FENCE);\nif (i < %d%s) {\n", ITEMS,
               p->skips_items ? " && i % 7 != 3" : "");
    /* Half of the kernels end by storing the whole record. */
    for (uint32_t field = below(&seed, 2) * p->stride; field < p->stride;) {
        step s = random_step(p, &seed, STORE, field);
        add_step(p, s);
        field += s.element * s.lanes;
    }
    APPEND(p, "sums[i] = sum;\n}\n}\n");
}

static uint32_t run_item(const plan *p, uint32_t i, uint8_t *out, const uint8_t *in, size_t size,
                         int n) {
    uint32_t sum = i;
    for (const step *s = p->steps; s != p->steps + p->step_count; s++) {
        int64_t at = 4 * (int64_t)n + (int64_t)p->stride * i + s->field;
        bool fits = at >= 0 && (size_t)at + (size_t)s->element * s->lanes <= size;
        for (uint32_t k = 0; k < s->lanes; k++, at += s->element) {
            uint64_t value = 0, stored = (uint64_t)~sum << 32 | sum;
            if (fits && s->action == STORE)
                memcpy(out + at, &stored, s->element);
            else if (fits)
                memcpy(&value, (s->action == LOAD_INPUT ? in : out) + at, s->element);
            sum = s->action == STORE ? sum + 77
                                     : sum * 5 + (uint32_t)value + 3 * (uint32_t)(value >> 32);
        }
    }
    return sum;
}

static void expect_agreement(fixture *t, const plan *p, quoin_kernel *kernel, size_t size, int n) {
    static uint8_t in[BYTES], out[BYTES];
    uint32_t sums[ITEMS] = {0};
    uint64_t seed = 11;
    for (size_t b = 0; b < size; b++) {
        in[b] = (uint8_t)below(&seed, 256);
        out[b] = (uint8_t)below(&seed, 256);
    }
    quoin_buffer *found_sums = given_buffer(t, NULL, sizeof sums);
    quoin_buffer *found = given_buffer(t, out, size);
    quoin_launch(t->stream, kernel,
                 &(quoin_launch_desc){QUOIN_ITEMS((size_t)3 * GROUP), .group_size = {GROUP},
                                      QUOIN_ARGS(found_sums, found, given_buffer(t, in, size), n)});
    for (uint32_t i = 0; i < ITEMS; i++)
        if (!p->skips_items || i % 7 != 3)
            sums[i] = run_item(p, i, out, in, size, n);
    if (memcmp(when_read(t, found, size), out, size) != 0 ||
        memcmp(when_read(t, found_sums, sizeof sums), sums, sizeof sums) != 0) {
        (void)fputs(p->source, stderr);
        fail_msg("a wrong result with buffers of %zu bytes and n = %d", size, n);
    }
}

static bool has_columns(const quoin_program_desc *program) {
    quoin_translation *translation;
    expect_success(quoin_translate(program, &(quoin_translation_desc){.output = QUOIN_OUTPUT_CPU},
                                   &translation));
    bool found = strstr(quoin_translation_text(translation), "VI column") != NULL;
    quoin_translation_release(translation);
    return found;
}

/* Returns whether the kernel has a record. */
static bool check_seed(fixture *t, unsigned long seed) {
    plan *p = given_memory(t, sizeof *p);
    make_plan(p, seed);
    size_t exact = ((size_t)p->stride * ITEMS + 3) / 4 * 4;
    quoin_program_desc program = {
        .source = p->source, .bounds = seed % 3 == 2 ? QUOIN_BOUNDS_OFF : QUOIN_BOUNDS_CONTAIN};
    quoin_kernel *kernel = given_kernel_from(t, &program, "run");
    expect_agreement(t, p, kernel, BYTES, 6);
    expect_agreement(t, p, kernel, exact, 0);
    if (program.bounds == QUOIN_BOUNDS_CONTAIN) {
        expect_agreement(t, p, kernel, (size_t)p->stride * 128 - 4, 0);
        expect_agreement(t, p, kernel, exact, -2);
    }
    return has_columns(&program);
}

static void fields_of_records_keep_their_own_bytes(void **state) {
    const char *seeds = getenv("QUOIN_TEST_SEEDS");
    char *rest;
    unsigned long first = strtoul(seeds ? seeds : "0-2", &rest, 10), with_records = 0;
    unsigned long last = *rest ? strtoul(rest + 1, NULL, 10) : first;
    for (unsigned long seed = first; seed <= last; seed++)
        with_records += check_seed(*state, seed);
    assert_true(2 * with_records > last - first);
}

static void a_field_that_is_out_of_bounds_is_reported(void **state) {
    fixture *t = *state;
    quoin_kernel *kernel =
        given_kernel_from(t,
                          &(quoin_program_desc){.source = "kernel void run(global int *p) {\n"
                                                          "    int i = 3 * get_global_id(0);\n"
                                                          "    p[i] += p[i + 1];\n"
                                                          "    p[i + 2] = 1;\n"
                                                          "}"},
                          "run");
    quoin_buffer *records = given_buffer(t, NULL, 4 * (3 * (size_t)GROUP - 1));
    quoin_launch(t->stream, kernel, &(quoin_launch_desc){QUOIN_ITEMS(GROUP), QUOIN_ARGS(records)});
    const char *message = expect_failure(t, quoin_buffer_wait(records), QUOIN_OUT_OF_BOUNDS);
    assert_contains(message, "work-item 63");
    assert_contains(message, ":4");
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        device_test(fields_of_records_keep_their_own_bytes),
        device_test(a_field_that_is_out_of_bounds_is_reported),
    };
    return RUN_ON_EVERY_DEVICE(argc, argv, tests);
}
