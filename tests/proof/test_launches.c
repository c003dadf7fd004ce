/* What real launches prove, on every device. */
#include <math.h>
#include <pthread.h>

#include "conformance/fixture.h"
#include "runtime/program/prover.h"

enum { ITEMS = 64, W = 6, H = 4, WORD = sizeof(int32_t) };

static quoin_kernel *given_idiom(fixture *t, const char *name) {
    return given_kernel(t, "proof/idioms.cl", name);
}

/* After one launch. */
static void expect_no_checks(quoin_kernel *kernel) {
    const quoin_prover *prover = kernel->provers;
    const quoin_pipeline *best = prover->best;
    if (!best || !best->manifest->variant.proved || best->manifest->site_count)
        fail_msg("kernel '%s' ran with checks", kernel->name);
}

static quoin_error *run(fixture *t, quoin_kernel *kernel, const quoin_launch_desc *desc) {
    quoin_launch(t->stream, kernel, desc);
    return quoin_stream_sync(t->stream);
}

#define RUN(t, kernel, ...)                                                \
    run(t, kernel,                                                         \
        &(quoin_launch_desc){QUOIN_ITEMS(ITEMS), .group_size = {32, 1, 1}, \
                             QUOIN_ARGS(__VA_ARGS__)})

static quoin_buffer *given_words(fixture *t, size_t count) {
    return given_buffer(t, NULL, count * WORD);
}

static void common_idioms_are_proved_for_a_buffer_that_just_fits(void **state) {
    static const char *const names[] = {
        "guarded",     "neighbours",   "remainder_by_hand", "padded",   "clamped",
        "grid_stride", "tiled",        "walking",           "triangle", "butterfly",
        "wide",        "halving",      "upper_triangle",    "patches",  "periodic",
        "by_size_t",   "running_count"};
    fixture *t = *state;
    for (size_t i = 0; i < QUOIN_COUNT(names); i++) {
        quoin_kernel *kernel = given_idiom(t, names[i]);
        size_t length = i ? W * H : W;
        expect_success(RUN(t, kernel, given_words(t, length), given_words(t, 1), W, H));
        expect_no_checks(kernel);
        quoin_error *error = RUN(t, kernel, given_words(t, length - 1), given_words(t, 1), W, H);
        assert_contains(expect_failure(t, error, QUOIN_OUT_OF_BOUNDS),
                        "out of bounds: argument 'a'");
    }
}

static void a_proof_reads_structs_vectors_and_narrow_scalars(void **state) {
    fixture *t = *state;
    quoin_kernel *kernel = given_idiom(t, "by_struct");
    struct {
        int8_t pad;
        int16_t length;
        _Alignas(8) int32_t at[2];
    } where = {-1, -2, {1000, 500}};
    int64_t more[2] = {1000, 7};
    enum { STEP = 200, LAST = 500 - 2 * STEP + 7 };
#define WITH_LENGTH(length)                                                                      \
    RUN(t, kernel, given_words(t, length), given_words(t, 1), quoin_bytes(&where, sizeof where), \
        STEP, quoin_bytes(more, sizeof more))
    expect_success(WITH_LENGTH(LAST + 1));
    expect_no_checks(kernel);
    assert_contains(expect_failure(t, WITH_LENGTH(LAST), QUOIN_OUT_OF_BOUNDS), "a[107]");
    where.length = -3;
    assert_contains(expect_failure(t, WITH_LENGTH(LAST + 1), QUOIN_OUT_OF_BOUNDS), "a[-93]");
#undef WITH_LENGTH
}

static void a_proof_reads_a_structs_wide_members(void **state) {
    fixture *t = *state;
    quoin_kernel *kernel = given_idiom(t, "by_wide_struct");
    uint64_t pitch[] = {4, 10};
#define WITH_PITCH() \
    RUN(t, kernel, given_words(t, 31), given_words(t, 1), quoin_bytes(pitch, sizeof pitch))
    expect_success(WITH_PITCH());
    expect_no_checks(kernel);
    pitch[1] += UINT64_C(1) << 32;
    expect_failure(t, WITH_PITCH(), QUOIN_OUT_OF_BOUNDS);
#undef WITH_PITCH
}

static void a_proof_reads_a_tensors_layout(void **state) {
    fixture *t = *state;
    quoin_kernel *kernel = given_idiom(t, "by_layout");
    quoin_layout layout = {.element_size = WORD, .rank = 2, .shape = {3, 5}, .strides = {8, 1}};
    quoin_buffer *tensor = keep_buffer(t, quoin_buffer_tensor(given_words(t, 100), &layout));
    expect_success(RUN(t, kernel, tensor, given_words(t, 1), 0));
    expect_no_checks(kernel);
    assert_contains(
        expect_failure(t, RUN(t, kernel, tensor, given_words(t, 1), 1), QUOIN_OUT_OF_BOUNDS),
        "a[21]");
}

static void an_access_that_no_work_item_reaches_needs_no_buffer(void **state) {
    fixture *t = *state;
    quoin_kernel *kernel = given_idiom(t, "optional");
    expect_success(RUN(t, kernel, quoin_null(), given_words(t, ITEMS), 0));
    expect_no_checks(kernel);
    expect_failure(t, RUN(t, kernel, quoin_null(), given_words(t, ITEMS), 1), QUOIN_OUT_OF_BOUNDS);
    expect_failure(t, RUN(t, kernel, given_words(t, 1), given_words(t, ITEMS), 0),
                   QUOIN_OUT_OF_BOUNDS);
}

static void a_misaligned_range_keeps_its_check(void **state) {
    fixture *t = *state;
    quoin_kernel *kernel = given_idiom(t, "wide");
    quoin_buffer *words = given_words(t, 100);
    expect_success(RUN(t, kernel, quoin_range(words, 16, 200), given_words(t, 1), W, 4));
    expect_no_checks(kernel);
    quoin_error *error = RUN(t, kernel, quoin_range(words, 8, 200), given_words(t, 1), W, 4);
    assert_contains(expect_failure(t, error, QUOIN_OUT_OF_BOUNDS), "misaligned");
    error = RUN(t, kernel, words, given_words(t, 1), W, 6);
    assert_contains(expect_failure(t, error, QUOIN_OUT_OF_BOUNDS), "misaligned");
}

static void a_tile_is_proved_to_its_last_row(void **state) {
    enum { STRIDE = 24, LENGTH = 15 * STRIDE + 16 };
    fixture *t = *state;
    given_features(t, QUOIN_FEATURE_TILES, "tiles");
    quoin_kernel *kernel = given_idiom(t, "tile");
    expect_success(RUN(t, kernel, given_words(t, LENGTH), STRIDE));
    expect_no_checks(kernel);
    expect_failure(t, RUN(t, kernel, given_words(t, LENGTH - 1), STRIDE), QUOIN_OUT_OF_BOUNDS);
    expect_failure(t, RUN(t, kernel, given_words(t, LENGTH), UINT32_MAX), QUOIN_OUT_OF_BOUNDS);
}

static void a_comparison_of_longs_may_wrap(void **state) {
    fixture *t = *state;
    quoin_error *error = RUN(t, given_idiom(t, "far_apart"), given_words(t, ITEMS), INT64_MIN + 1);
    expect_failure(t, error, QUOIN_OUT_OF_BOUNDS);
}

/* A GPU may clamp the index of a gather, and the array does not end at a whole vector. */
static void a_wide_gather_out_of_bounds_is_reported(void **state) {
    fixture *t = *state;
    const int32_t index[] = {1, 100, 0};
    quoin_error *error = RUN(t, given_idiom(t, "gather_wide"), given_words(t, 1),
                             given_words(t, 10), given_buffer(t, index, sizeof index), 3);
    assert_contains(expect_failure(t, error, QUOIN_OUT_OF_BOUNDS), "a[400]");
}

static void a_tiles_border_is_copied(void **state) {
    enum { N = ITEMS - 5 };
    fixture *t = *state;
    int32_t a[N], expected[N];
    for (int i = 0; i < N; i++)
        a[i] = i * i;
    for (int i = 0; i < N; i++)
        expected[i] = a[i - (i > 0)] + a[i] + a[i + (i < N - 1)];
    quoin_kernel *kernel = given_idiom(t, "halo");
    quoin_buffer *out = given_words(t, N);
    expect_success(RUN(t, kernel, out, given_buffer(t, a, sizeof a), N));
    expect_no_checks(kernel);
    expect_array(t, out, expected);
}

/* CUDA moves a record's fields together, but only if the launch shows that they are aligned. */
static void records_may_begin_at_any_element(void **state) {
    fixture *t = *state;
    int32_t a[4 * ITEMS + 4], expected[2 * ITEMS];
    for (size_t i = 0; i < QUOIN_COUNT(a); i++)
        a[i] = (int32_t)(i * i);
    quoin_kernel *kernel = given_idiom(t, "records");
    quoin_buffer *in = given_buffer(t, a, sizeof a);
    for (size_t shift = 0; shift <= 4; shift++) {
        for (size_t i = 0; i < ITEMS; i++) {
            const int32_t *v = a + shift + 4 * i;
            expected[2 * i] = v[0] + v[3];
            expected[2 * i + 1] = v[1] - v[2];
        }
        quoin_buffer *out = given_words(t, QUOIN_COUNT(expected));
        expect_success(RUN(t, kernel, out, quoin_range(in, shift * WORD, sizeof a - shift * WORD)));
        expect_array(t, out, expected);
    }
}

typedef struct racer {
    fixture own;
    quoin_kernel *kernel;
    quoin_buffer *input;
    int height, wrong;
} racer;

static void *race(void *argument) {
    enum { ROUNDS = 200 };
    racer *r = argument;
    for (int i = 0; i < ROUNDS; i++) {
        quoin_buffer *out = quoin_buffer_create(r->own.stream, &(quoin_buffer_desc){.size = WORD});
        quoin_error *error = RUN(&r->own, r->kernel, r->input, out, W, r->height);
        r->wrong += quoin_error_code(error) != (r->height > H ? QUOIN_OUT_OF_BOUNDS : QUOIN_OK);
        quoin_error_release(error);
        quoin_buffer_release(out);
    }
    return NULL;
}

static void threads_do_not_take_each_others_answers(void **state) {
    fixture *t = *state;
    quoin_kernel *kernel = given_idiom(t, "padded");
    racer racers[2];
    pthread_t threads[2];
    for (int i = 0; i < 2; i++) {
        racers[i] =
            (racer){.kernel = kernel, .input = given_words(t, (size_t)W * H), .height = H + i};
        expect_success(quoin_stream_create(t->device, NULL, &racers[i].own.stream));
        assert_int_equal(pthread_create(&threads[i], NULL, race, &racers[i]), 0);
    }
    for (int i = 0; i < 2; i++) {
        pthread_join(threads[i], NULL);
        quoin_stream_release(racers[i].own.stream);
    }
    assert_int_equal(racers[0].wrong + racers[1].wrong, 0);
}

static float random_float(uint64_t *seed, bool has_subnormals) {
    static const float edges[] = {0.0F,      -0.0F,          1, 3, INFINITY, -INFINITY, NAN,
                                  0x1p-126F, 0x1.fffffep127F};
    uint64_t random = next_random(seed);
    uint32_t bits = (uint32_t)(random >> 32);
    if (random % 16 == 0 && has_subnormals)
        return edges[bits % QUOIN_COUNT(edges)];
    if (!has_subnormals || random % 4 == 1) /* exponents near 0 */
        bits = (bits & 0x83ffffff) | 0x3c000000;
    if (has_subnormals && random % 8 == 2) /* a subnormal number with few bits, which gives ties */
        bits &= 0x8000003f;
    if (random % 3 == 0)
        bits &= 0xfff0003f;
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* CUDA divides in its own way in such a loop. */
static void a_gathered_division_is_correctly_rounded(void **state) {
    enum { COUNT = 8192, PAIRS = ITEMS * COUNT };
    fixture *t = *state;
    bool has_subnormals = quoin_device_describe(t->device)->features & QUOIN_FEATURE_DENORMALS;
    float(*pairs)[2] = given_memory(t, PAIRS * sizeof *pairs);
    int32_t *order = given_memory(t, PAIRS * sizeof *order);
    uint32_t expected[ITEMS] = {0};
    uint64_t seed = 1;
    for (int32_t i = 0; i < PAIRS; i++) {
        order[i] = i ^ 1;
        float a = pairs[i ^ 1][0] = random_float(&seed, has_subnormals);
        float quotient = a / (pairs[i ^ 1][1] = random_float(&seed, has_subnormals));
        uint32_t bits = 1;
        if (!isnan(quotient))
            memcpy(&bits, &quotient, sizeof bits);
        expected[i / COUNT] = expected[i / COUNT] * 31 + bits;
    }
    quoin_buffer *out = given_words(t, ITEMS);
    expect_success(RUN(t, given_idiom(t, "divide_gathered"), out,
                       given_buffer(t, pairs, PAIRS * sizeof *pairs),
                       given_buffer(t, order, PAIRS * sizeof *order), COUNT));
    expect_array(t, out, expected);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        device_test(common_idioms_are_proved_for_a_buffer_that_just_fits),
        device_test(a_proof_reads_structs_vectors_and_narrow_scalars),
        device_test(a_proof_reads_a_structs_wide_members),
        device_test(a_proof_reads_a_tensors_layout),
        device_test(an_access_that_no_work_item_reaches_needs_no_buffer),
        device_test(a_misaligned_range_keeps_its_check),
        device_test(a_tile_is_proved_to_its_last_row),
        device_test(a_comparison_of_longs_may_wrap),
        device_test(a_wide_gather_out_of_bounds_is_reported),
        device_test(a_tiles_border_is_copied),
        device_test(records_may_begin_at_any_element),
        device_test(threads_do_not_take_each_others_answers),
        device_test(a_gathered_division_is_correctly_rounded),
    };
    fixture_use_one_isa();
    return RUN_ON_EVERY_DEVICE(argc, argv, tests);
}
