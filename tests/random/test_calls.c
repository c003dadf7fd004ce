/* Random helpers that stay calls give the same bytes and the same errors as when they are inlined.
 *
 * Many of their accesses are out of bounds. So the bytes are compared with those contained, and the
 * errors one work-item at a time. QUOIN_RANDOM_FIRST and QUOIN_RANDOM_COUNT choose the seeds.
 */
#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "conformance/fixture.h"

enum { HELPERS = 4, GROUP_ITEMS = 40, ITEMS = 2 * GROUP_ITEMS, WORDS_EACH = 8, LONE_RUNS = 12 };

typedef struct writer {
    quoin_text text;
    uint64_t seed;
    uint32_t helper; /* it may call those before it */
    uint32_t calls_left;
} writer;

static uint32_t below(writer *w, uint32_t limit) {
    return (uint32_t)(next_random(&w->seed) >> 20) % limit;
}

static const char *pick(writer *w, const char *const *choices, size_t count) {
    return choices[below(w, (uint32_t)count)];
}

#define PICK(w, ...)                            \
    pick(w, (const char *const[]){__VA_ARGS__}, \
         sizeof((const char *const[]){__VA_ARGS__}) / sizeof(const char *))
#define ADD(w, ...) quoin_text_format(&(w)->text, __VA_ARGS__)

/* x differs between work-items, and n does not. */
static const char *index_text(writer *w) {
    if (!below(w, 25))
        return PICK(w, "x % 19", "n + 6", "(int)(x % 8) - 1", "9");
    return PICK(w, "0", "1", "x % 2", "n % 2", "get_local_id(0) % 2");
}

/* Offsets are even, so that a ulong is aligned. */
static const char *pointer_text(writer *w) {
    if (!below(w, 40))
        return "(x % 5 ? a : 0)";
    return PICK(w, "a", "b", "own", "a + 2", "own + 4", "b + n % 2 * 2", "own + x % 3 * 2",
                "(x & 4 ? a : b)", "(n & 1 ? own : b)");
}

static void write_call(writer *w) {
    ADD(w, "x ^= h%u(%s, ", below(w, w->helper), pointer_text(w));
    ADD(w, "%s, ", pointer_text(w));
    ADD(w, "%s, ", PICK(w, "g", "g", "f", "x & 2 ? f : g"));
    ADD(w, "%s, ", PICK(w, "f", "g"));
    ADD(w, "%s, l, ", PICK(w, "t", "primes", "squares + 1", "x & 1 ? t : primes"));
    ADD(w, "%s, ", PICK(w, "x", "x + 1", "get_global_id(0)"));
    ADD(w, "%s);\n", PICK(w, "n", "n + 1", "3"));
}

static void write_access(writer *w) {
    const char *type = PICK(w, "uint", "uint", "uint", "uint", "uchar", "ushort", "ulong", "uint2",
                            "uchar4", "ushort2");
    bool is_vector = strpbrk(type, "24") != NULL, stores = below(w, 2);
    const char *pointer = pointer_text(w), *index = index_text(w);
    if (stores)
        ADD(w, "((%s *)(%s))[%s] += (%s)(x);\n", type, pointer, index, type);
    else
        ADD(w, "{ %s v = ((%s *)(%s))[%s]; x = x * 31 + %s; }\n", type, type, pointer, index,
            is_vector ? "v.x + 3 * v.y" : "v + ((ulong)v >> 32)");
}

static void write_block(writer *w, int depth) {
    for (uint32_t count = 2 + below(w, 3); count > 0; count--) {
        uint32_t kind = below(w, depth < 2 ? 12 : 9);
        if (kind < 3 && w->helper && w->calls_left) {
            w->calls_left--;
            write_call(w);
        } else if (kind < 7) {
            write_access(w);
        } else if (kind == 7) {
            ADD(w, "x = x * 31 + t[%s];\n", index_text(w));
        } else if (kind == 8) {
            ADD(w, "%s\n",
                PICK(w, "x += g[x % 4]++;", "f[n % 4] ^= x;", "x += l[x % 2]; l[n % 2] = x;",
                     "x += atomic_xor(g, x);", "x += a == b;"));
        } else {
            ADD(w, "%s {\n",
                PICK(w, "if (x & 16)", "if (n & 2)", "for (uint i = x % 3; i; i--)",
                     "for (uint i = 0; i < n % 3; i++)"));
            write_block(w, depth + 1);
            ADD(w, "%s}\n", w->helper < HELPERS && !below(w, 4) ? "return x;" : "");
        }
    }
}

static void write_program(writer *w) {
    ADD(w, "#include \"%s/tests/conformance/calls.cl\"\n", QUOIN_SOURCE_DIR);
    for (; w->helper < HELPERS; w->helper++) {
        ADD(w,
            "uint h%u(uint *a, uint *b, global uint *g, global uint *f, constant uint *t,\n"
            "         local uint *l, uint x, uint n) {\n"
            "LARGE; uint own[%u] __attribute__((aligned(8))) = {x, n};\n",
            w->helper, 8 + 2 * below(w, 3));
        w->calls_left = 2;
        write_block(w, 0);
        ADD(w, "return x + own[1];\n}\n");
    }
    ADD(w,
        "kernel void k(global uint *out, global uint *more, uint n) {\n"
        "local uint shared[%d];\n"
        "uint x = get_global_id(0) * 2654435761u >> 7;\n"
        "uint a[10] __attribute__((aligned(8))) = {x, 1}, b[14] __attribute__((aligned(8))) = "
        "{n};\n"
        "uint own[8] __attribute__((aligned(8))) = {7, x};\n"
        "global uint *g = out + get_global_id(0) * %d, *f = more + get_global_id(0) * %d;\n"
        "local uint *l = shared + get_local_id(0) * 2;\n"
        "constant uint *t = primes + 2;\n"
        "l[0] = l[1] = 0;\n",
        2 * GROUP_ITEMS, WORDS_EACH, WORDS_EACH);
    for (uint32_t i = 0; i < HELPERS; i++)
        ADD(w, "OFTEN(h%u(a, b, g, f, t, l, x, n));\n", i);
    for (int part = 0; part < 2; part++) {
        write_call(w);
        w->calls_left = 1;
        write_block(w, 1);
        ADD(w, "%s", below(w, 3) ? "" : "barrier(CLK_LOCAL_MEM_FENCE);\n");
    }
    ADD(w, "for (int i = 0; i < 8; i++) x = x * 7 + a[i] + 3 * b[i] + 5 * own[i];\n"
           "g[7] = x; f[7] = l[0];\n}\n");
}

static quoin_kernel *given_built(fixture *t, const char *source, quoin_bounds bounds, int inlined) {
    quoin_program_desc desc = {
        .source = source, .bounds = bounds, .options = inlined ? "-DINLINED" : ""};
    return given_kernel_from(t, &desc, "k");
}

/* Gives the error's message, or "". */
static const char *when_run(fixture *t, quoin_kernel *kernel, size_t first, size_t items,
                            uint32_t n, quoin_buffer **out) {
    for (int i = 0; i < 2; i++)
        out[i] = given_buffer(t, NULL, sizeof(uint32_t) * ITEMS * WORDS_EACH);
    quoin_launch(t->stream, kernel,
                 &(quoin_launch_desc){QUOIN_ITEMS(items), .origin = {first},
                                      .group_size = {items > 1 ? GROUP_ITEMS : 1},
                                      QUOIN_ARGS(out[0], out[1], n)});
    quoin_error *error = quoin_buffer_wait(out[0]);
    return error ? expect_failure(t, error, QUOIN_OUT_OF_BOUNDS) : "";
}

static void expect_same_bytes(fixture *t, const char *source) {
    enum { WORDS = ITEMS * WORDS_EACH };
    quoin_kernel *kernels[2];
    for (int i = 0; i < 2; i++)
        kernels[i] = given_built(t, source, QUOIN_BOUNDS_CONTAIN, i);
    for (uint32_t n = 0; n < 6; n++) {
        quoin_buffer *out[2][2];
        for (int i = 0; i < 2; i++)
            assert_string_equal(when_run(t, kernels[i], 0, ITEMS, n, out[i]), "");
        for (int i = 0; i < 2; i++)
            expect_elements(t, out[0][i], when_read(t, out[1][i], WORDS * sizeof(uint32_t)), WORDS,
                            sizeof(uint32_t));
    }
}

static void expect_same_errors(fixture *t, const char *source) {
    quoin_kernel *kernels[2];
    for (int i = 0; i < 2; i++)
        kernels[i] = given_built(t, source, QUOIN_BOUNDS_REPORT, i);
    for (uint32_t run = 1; run <= LONE_RUNS; run++) {
        quoin_buffer *out[2];
        const char *kept = when_run(t, kernels[0], run, 1, run % 6, out);
        assert_string_equal(kept, when_run(t, kernels[1], run, 1, run % 6, out));
    }
}

static void calls_behave_as_if_inlined(void **state) {
    fixture *t = *state;
    given_features(t, QUOIN_FEATURE_SUB_GROUPS, "sub-groups");
    uint64_t first = number_from_environment("QUOIN_RANDOM_FIRST", 1);
    for (uint64_t seed = first; seed < first + number_from_environment("QUOIN_RANDOM_COUNT", 1);
         seed++) {
        print_message("seed %llu\n", (unsigned long long)seed);
        writer w = {.seed = seed * UINT64_C(0x9e3779b97f4a7c15) | 1};
        write_program(&w);
        char *source = memcpy(given_memory(t, w.text.size + 1), w.text.data, w.text.size);
        quoin_text_release(&w.text);
        expect_same_bytes(t, source);
        expect_same_errors(t, source);
    }
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {device_test(calls_behave_as_if_inlined)};
    fixture_use_one_isa();
    return RUN_ON_EVERY_DEVICE(argc, argv, tests);
}
