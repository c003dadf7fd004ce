/* For random kernels and launches, the code that a proof picks does what the checked code does.
 *
 * Both run in an interpreter of the IR, so no vendor's compiler is needed and the code for GPUs is
 * tested too. QUOIN_RANDOM_FIRST and QUOIN_RANDOM_COUNT choose the seeds.
 */
#include <stdlib.h>
#include <string.h>

#include "compiler/proof/proof.h"
#include "conformance/fixture.h"
#include "interpret.h"

enum { DEFAULT_COUNT = 75, LAUNCHES = 16, MAX_VARIANTS = 32, MAX_INPUTS = 64 };

/* Changes a condition, to show that the test would notice. */
typedef void loosener(quoin_proof_condition *condition);

typedef struct trial {
    random_kernel kernel;
    quoin_target_kind target;
    uint32_t flags;
    compiled *variants[MAX_VARIANTS]; /* the first is the checked code */
    size_t variant_count;
} trial;

typedef struct tally {
    size_t clean, proved, faulting, wrong;
    bool is_quiet;
} tally;

static const compiled *variant_for(trial *t, uint32_t proved) {
    for (size_t i = 0; i < t->variant_count; i++)
        if (t->variants[i]->manifest.variant.proved == proved)
            return t->variants[i];
    if (t->variant_count == MAX_VARIANTS)
        compiled_free(t->variants[--t->variant_count]);
    return t->variants[t->variant_count++] =
               compile_kernel(&t->kernel, t->target, t->flags, proved);
}

static void finish(trial *t) {
    while (t->variant_count)
        compiled_free(t->variants[--t->variant_count]);
    quoin_text_release(&t->kernel.source);
}

static uint32_t answer_for(const compiled *checked, const random_launch *launch) {
    const quoin_proof *proof = quoin_proof_of(&checked->manifest);
    if (!proof)
        return 0;
    int64_t inputs[MAX_INPUTS];
    assert_true(proof->input_count <= MAX_INPUTS);
    read_inputs(checked, launch, inputs);
    quoin_ir_interval *slots = calloc(quoin_proof_slot_count(proof) + 1, sizeof *slots);
    uint32_t answer = quoin_proof_evaluate(proof, inputs, slots);
    free(slots);
    return answer | 1U << QUOIN_CLAIM_BRIEF;
}

static const char *difference(const run_result *expected, const run_result *found) {
    if (found->violation || expected->violation)
        return found->violation ? found->violation : expected->violation;
    for (size_t i = 0; i < MAX_ITEMS && !expected->is_too_long && !found->is_too_long; i++) {
        const item_result *a = &expected->items[i], *b = &found->items[i];
        if (a->effects != b->effects)
            return "a work-item writes other bytes";
        if (a->line != b->line || a->index != b->index ||
            (a->line && strcmp(a->array, b->array) != 0))
            return "a work-item has another first fault";
    }
    return NULL;
}

static void compare(trial *t, const random_launch *launch, tally *counts) {
    uint32_t answer = answer_for(t->variants[0], launch);
    run_result expected = interpret(t->variants[0], launch);
    run_result found = interpret(variant_for(t, answer), launch);
    counts->faulting += expected.fault_count != 0;
    counts->clean += !expected.fault_count && !expected.is_too_long;
    counts->proved += !expected.fault_count && !expected.is_too_long && answer == QUOIN_ALL_CLAIMS;
    const char *fault = difference(&expected, &found);
    if (!fault || counts->wrong++ || counts->is_quiet)
        return;
    const int64_t *s = launch->scalars;
    print_error(
        "%s%s: claims %#x, %u x %u items in groups of %u x %u, n %lld m %lld u %lld q %lld\n",
        t->kernel.source.data, fault, answer, launch->items[0], launch->items[1],
        t->kernel.group_size[0], t->kernel.group_size[1], (long long)s[0], (long long)s[1],
        (long long)s[2], (long long)s[3]);
}

static void try_launch(trial *t, uint64_t seed, bool wraps, tally *counts) {
    random_launch launch = generate_launch(&t->kernel, seed, wraps);
    for (size_t axis = 0; axis < 2 && t->flags & QUOIN_VARIANT_INDIRECT; axis++)
        launch.items[axis] = t->kernel.group_size[axis];
    fit_arrays(t->variants[0], &launch);
    compare(t, &launch, counts);
    /* By an element, or by a byte. */
    for (size_t i = 0; i < ARRAYS; i++)
        launch.sizes[i] -= QUOIN_MIN(launch.sizes[i], seed % 3 ? 4U : 1U);
    compare(t, &launch, counts);
}

static void try_kernel(uint64_t seed, loosener *loosen, tally *counts) {
    static const uint32_t flags[] = {0, 0, 0, 0, 0, QUOIN_VARIANT_LARGE, QUOIN_VARIANT_INDIRECT};
    trial t = {.kernel = generate_kernel(seed),
               .target = seed % 3 ? QUOIN_TARGET_KIND_CUDA : QUOIN_TARGET_KIND_CPU,
               .flags = flags[seed % QUOIN_COUNT(flags)]};
    const quoin_proof *proof = quoin_proof_of(&variant_for(&t, 0)->manifest);
    for (uint32_t i = 0; loosen && proof && i < proof->condition_count; i++)
        loosen((quoin_proof_condition *)&quoin_proof_conditions(proof)[i]);
    size_t wrong = counts->wrong;
    for (uint64_t i = 0; i < LAUNCHES; i++)
        try_launch(&t, seed * LAUNCHES + i, i % 2, counts);
    if (counts->wrong > wrong && !counts->is_quiet)
        print_error("seed %llu is wrong\n", (unsigned long long)seed);
    finish(&t);
}

static void proved_code_does_what_checked_code_does(void **state) {
    (void)state;
    uint64_t first = number_from_environment("QUOIN_RANDOM_FIRST", 1);
    uint64_t count = number_from_environment("QUOIN_RANDOM_COUNT", DEFAULT_COUNT);
    tally counts = {0};
    for (uint64_t seed = first; seed < first + count && counts.wrong < 20; seed++)
        try_kernel(seed, NULL, &counts);
    print_message("%zu launches fault, and %zu do not; %zu of those prove every claim\n",
                  counts.faulting, counts.clean, counts.proved);
    assert_int_equal(counts.wrong, 0);
    assert_true(count < DEFAULT_COUNT ||
                (counts.proved > counts.clean / 3 && counts.faulting > counts.clean / 3));
}

static void an_index_that_only_seems_safe_keeps_its_check(void **state) {
    (void)state;
    static const struct {
        const char *body;
        int64_t scalars[SCALARS];
    } cases[] = {
        /* In bounds at both ends of the loop, if arithmetic did not wrap. */
        {"for (int i = 0; i < u; i++) h += a0[(long)(n + i) - m];", {INT32_MAX, INT32_MAX, 4}},
        {"for (int i = 0; i < u; i++) h += a0[(long)(uint)(n + i) + m];", {-2, 2, 4}},
        {"for (int i = 0; i < u; i++) h += a0[q * i];", {0, 0, 5, INT64_C(1) << 62}},
        /* The least of a minimum. */
        {"for (uint i = 0; i < n; i++) h += a0[(int)min(i, u) - 1];", {4, 0, 9}},
        /* A choice of divisors that is not the guard against 0. */
        {"for (int i = 0; i < n; i++) h += a0[(i + 120) / (i ? 1 : 4)];", {2}},
        /* Counts that an inner loop carries on: down, and in its test. */
        {"for (int i = 0, k = u; i < n; i++) for (int j = 0; j < m; j++) h += a0[k--];",
         {3, 4, 10}},
        {"for (int i = 0, k = u; i < n; i++) { h += a0[k]; for (int j = 0; k++, j < m; j++) h *= "
         "3; }",
         {3, 4, 54}},
        /* A helper returns from inside a loop. */
        {"for (int i = 0, k = 0; i < n; i++) { h += a0[k]; leap(&k, m); }", {9, 4}},
        /* No clamp keeps this gather in bounds. */
        {"for (int i = 0; i < u; i++) h += (a0 + n)[data[i & 7]];", {-1, 0, 2}},
        /* The sum of an even number of steps is odd. */
        {"for (int i = 0, k = 0; i < u; k += i++ & 1) if (i == n) h += (uint)*(global const ulong "
         "*)(a0 + k);",
         {2, 0, 4}},
    };
    for (size_t i = 0; i < QUOIN_COUNT(cases); i++) {
        trial t = {.kernel = kernel_with_body(cases[i].body), .target = QUOIN_TARGET_KIND_CUDA};
        random_launch launch = {.items = {1, 1}, .sizes = {256}};
        memcpy(launch.scalars, cases[i].scalars, sizeof launch.scalars);
        tally counts = {0};
        variant_for(&t, 0);
        compare(&t, &launch, &counts);
        finish(&t);
        assert_int_equal(counts.faulting, 1);
        assert_int_equal(counts.wrong, 0);
    }
}

static void admit_a_byte_more(quoin_proof_condition *condition) {
    condition->most += condition->most < 0;
}

static void admit_an_element_before(quoin_proof_condition *condition) {
    condition->least -= condition->most < 0 ? 4 : 0;
}

static void admit_half_the_alignment(quoin_proof_condition *condition) {
    condition->low_zeros -= condition->low_zeros != 0;
}

static void admit_a_sum_past_int_max(quoin_proof_condition *condition) {
    condition->most += condition->most == INT32_MAX;
}

static void a_looser_condition_is_noticed(void **state) {
    (void)state;
    enum { MOST_KERNELS = 3000 };
    /* Few kernels show the last, so its search begins at one that does. */
    static const struct {
        loosener *loosen;
        uint64_t first_seed;
    } looseners[] = {{admit_a_byte_more, 1},
                     {admit_an_element_before, 1},
                     {admit_half_the_alignment, 1},
                     {admit_a_sum_past_int_max, 562}};
    for (size_t i = 0; i < QUOIN_COUNT(looseners); i++) {
        tally counts = {.is_quiet = true};
        for (uint64_t seed = looseners[i].first_seed; seed < MOST_KERNELS && !counts.wrong; seed++)
            try_kernel(seed, looseners[i].loosen, &counts);
        assert_int_not_equal(counts.wrong, 0);
    }
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(proved_code_does_what_checked_code_does),
        cmocka_unit_test(an_index_that_only_seems_safe_keeps_its_check),
        cmocka_unit_test(a_looser_condition_is_noticed)};
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
