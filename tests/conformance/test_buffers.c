/* Bounds, views, tensors and transfers. */
#include "fixture.h"

enum { N = 100, MARGIN = 16, WHOLE = N + 2 * MARGIN, UNTOUCHED = -7 };

static quoin_kernel *given_checked(fixture *t, const char *name, quoin_bounds bounds) {
    return given_kernel_from(
        t,
        &(quoin_program_desc){.path = QUOIN_SOURCE_DIR "/tests/conformance/bounds.cl",
                              .bounds = bounds},
        name);
}

/* Views of N elements in the middle of two buffers, whose margins reveal out-of-bounds accesses. */
typedef struct copy {
    quoin_buffer *whole, *out, *in;
    int32_t expected[WHOLE];
} copy;

static copy when_shifted_copy_runs(fixture *t, quoin_bounds bounds, int64_t read_shift,
                                   int64_t write_shift) {
    copy c;
    int32_t source[WHOLE];
    for (int i = 0; i < WHOLE; i++) {
        source[i] = 1000 + i;
        c.expected[i] = UNTOUCHED;
    }
    c.whole = given_buffer(t, c.expected, sizeof c.expected);
    c.out = keep_buffer(t, quoin_buffer_view(c.whole, 4 * MARGIN, 4 * N));
    c.in = keep_buffer(
        t, quoin_buffer_view(given_buffer(t, source, sizeof source), 4 * MARGIN, 4 * N));
    quoin_launch(
        t->stream, given_checked(t, "shifted_copy", bounds),
        &(quoin_launch_desc){QUOIN_ITEMS(N), QUOIN_ARGS(c.out, c.in, read_shift, write_shift)});
    for (int64_t i = 0; i < N; i++) {
        int64_t from = i + read_shift, to = i + write_shift;
        if (to >= 0 && to < N)
            c.expected[MARGIN + to] = 1 + (from >= 0 && from < N ? source[MARGIN + from] : 0);
    }
    return c;
}

static void every_bounds_mode_runs_a_correct_kernel(void **state) {
    const quoin_bounds modes[] = {QUOIN_BOUNDS_REPORT, QUOIN_BOUNDS_CONTAIN, QUOIN_BOUNDS_OFF};
    for (int i = 0; i < 3; i++) {
        copy c = when_shifted_copy_runs(*state, modes[i], 0, 0);
        expect_array(*state, c.whole, c.expected);
    }
}

static void an_out_of_bounds_read_is_reported_with_its_line_argument_and_index(void **state) {
    copy c = when_shifted_copy_runs(*state, QUOIN_BOUNDS_REPORT, 1, 0);
    const char *message = expect_failure(*state, quoin_buffer_wait(c.out), QUOIN_OUT_OF_BOUNDS);
    assert_contains(message, "bounds.cl:5");
    assert_contains(message, "'in'");
    assert_contains(message, "100");
    expect_success(quoin_buffer_wait(c.in));
}

static void an_out_of_bounds_write_is_reported_and_dropped(void **state) {
    fixture *t = *state;
    copy c = when_shifted_copy_runs(t, QUOIN_BOUNDS_REPORT, 0, -1);
    const char *message = expect_failure(t, quoin_buffer_wait(c.out), QUOIN_OUT_OF_BOUNDS);
    assert_contains(message, "bounds.cl:6");
    assert_contains(message, "'out'");
    assert_contains(message, "-1");
    expect_elements(t, c.whole, c.expected, MARGIN, sizeof(int32_t));
}

/* The large shifts would land inside the view if an index were cut to 32 bits, or wrapped. */
static void contained_out_of_bounds_accesses_read_zero_and_write_nothing(void **state) {
    const int64_t shifts[] = {
        1, -3, 40, N, INT64_C(1) << 30, INT64_C(1) << 32, -(INT64_C(1) << 40)};
    for (size_t i = 0; i < sizeof shifts / sizeof *shifts; i++) {
        copy c = when_shifted_copy_runs(*state, QUOIN_BOUNDS_CONTAIN, shifts[i], 0);
        expect_array(*state, c.whole, c.expected);
        c = when_shifted_copy_runs(*state, QUOIN_BOUNDS_CONTAIN, 0, shifts[i]);
        expect_array(*state, c.whole, c.expected);
    }
}

/* Its buffers' offsets have 32 bits, but its ids must keep all 64. The first launch shifts its
 * accesses into the buffers, and all those of the second are out of bounds. */
static void an_indirect_launch_checks_ids_beyond_32_bits(void **state) {
    fixture *t = *state;
    const int64_t far = INT64_C(1) << 32;
    const int32_t source[] = {10, 20, 30, 40}, expected[] = {11, 21, 31, 41};
    quoin_kernel *kernel = given_checked(t, "shifted_copy", QUOIN_BOUNDS_CONTAIN);
    quoin_buffer *counts = given_buffer(t, (uint32_t[]){2, 1, 1}, 3 * sizeof(uint32_t));
    quoin_buffer *in = given_buffer(t, source, sizeof source);
    quoin_buffer *out = given_buffer(t, NULL, sizeof expected);
    const int64_t shifts[2][2] = {{-far, -far}, {1, 0}};
    for (int i = 0; i < 2; i++)
        quoin_launch(t->stream, kernel,
                     &(quoin_launch_desc){.indirect = counts,
                                          .group_size = {2},
                                          .origin = {(size_t)far},
                                          QUOIN_ARGS(out, in, shifts[i][0], shifts[i][1])});
    expect_array(t, out, expected);
}

static quoin_buffer *when_arrays_are_indexed(fixture *t, int slot, int32_t index) {
    int32_t indices[24] = {0};
    indices[slot] = index;
    quoin_buffer *out = given_buffer(t, NULL, 8 * sizeof(int32_t));
    quoin_buffer *in = given_buffer(t, indices, sizeof indices);
    quoin_launch(t->stream, given_checked(t, "arrays", QUOIN_BOUNDS_REPORT),
                 &(quoin_launch_desc){QUOIN_ITEMS(8), .group_size = {8}, QUOIN_ARGS(out, in)});
    return out;
}

static void private_arrays_local_arrays_and_assertions_are_checked(void **state) {
    fixture *t = *state;
    const struct {
        int slot, index;
        quoin_code code;
        const char *place;
    } faults[] = {{2, 4, QUOIN_OUT_OF_BOUNDS, "bounds.cl:15"},
                  {13, 8, QUOIN_OUT_OF_BOUNDS, "bounds.cl:16"},
                  {23, 1, QUOIN_ASSERTION_FAILED, "bounds.cl:17"}};
    for (int i = 0; i < 3; i++) {
        quoin_buffer *out = when_arrays_are_indexed(t, faults[i].slot, faults[i].index);
        assert_contains(expect_failure(t, quoin_buffer_wait(out), faults[i].code), faults[i].place);
    }
    const int32_t expected[] = {11, 11, 41, 11, 11, 11, 11, 11};
    expect_array(t, when_arrays_are_indexed(t, 2, 3), expected);
}

/* The arguments are neighbouring views of one buffer, and the last begins at an odd address. */
static void a_pointer_keeps_its_bounds_and_alignment_however_it_is_derived(void **state) {
    enum { FAULTS = -1 };
    fixture *t = *state;
    const struct {
        int form, at, written;
    } cases[] = {{0, 3, 3},      {1, 0, 4},      {0, 4, FAULTS}, {1, -1, FAULTS},
                 {2, 1, FAULTS}, {3, 1, FAULTS}, {4, 3, 9},      {4, 4, FAULTS},
                 {5, 3, 9},      {5, 4, FAULTS}, {6, 3, 9},      {6, 4, FAULTS}};
    quoin_kernel *kernel = given_checked(t, "detours", QUOIN_BOUNDS_REPORT);
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        int32_t expected[64] = {0};
        quoin_buffer *whole = given_buffer(t, NULL, sizeof expected);
        quoin_launch(t->stream, kernel,
                     &(quoin_launch_desc){QUOIN_ITEMS(1), QUOIN_ARGS(quoin_range(whole, 0, 16),
                                                                     quoin_range(whole, 16, 16),
                                                                     quoin_range(whole, 33, 200),
                                                                     cases[i].form, cases[i].at)});
        if (cases[i].written == FAULTS) {
            const char *message = expect_failure(t, quoin_buffer_wait(whole), QUOIN_OUT_OF_BOUNDS);
            if (cases[i].form == 3)
                assert_contains(message, "through a pointer, at byte offset or address 0x");
            continue;
        }
        expected[cases[i].written] = 7;
        expect_array(t, whole, expected);
    }
}

static void accesses_behind_a_guard_stay_in_bounds(void **state) {
    fixture *t = *state;
    int32_t in[N], expected[N];
    for (int i = 0; i < N; i++)
        in[i] = i % 5 - 2;
    for (int i = 0; i < N; i++)
        expected[i] = (i ? in[i - 1] : 0) + (i + 1 < N && in[i + 1] > 0);
    quoin_buffer *out = given_buffer(t, NULL, sizeof in), *input = given_buffer(t, in, sizeof in);

    quoin_launch(t->stream, given_checked(t, "guarded", QUOIN_BOUNDS_REPORT),
                 &(quoin_launch_desc){QUOIN_ITEMS(3 * N), QUOIN_ARGS(out, input, N)});

    expect_array(t, out, expected);
}

static void a_tensor_shows_its_layout_to_kernels_and_packs_for_reads(void **state) {
    fixture *t = *state;
    int32_t in[12], packed[9], expected[9];
    for (int i = 0; i < 12; i++)
        in[i] = i;
    for (int i = 0; i < 9; i++) {
        packed[i] = i / 3 + 4 * (i % 3);
        expected[i] = packed[i] + 2000 + 90000;
    }
    const quoin_layout layout = {.element_size = 4, .rank = 2, .shape = {3, 3}, .strides = {1, 4}};
    quoin_buffer *tensor =
        keep_buffer(t, quoin_buffer_tensor(given_buffer(t, in, sizeof in), &layout));
    quoin_buffer *out = given_buffer(t, NULL, sizeof expected);

    quoin_launch(t->stream, given_checked(t, "gather_tensor", QUOIN_BOUNDS_REPORT),
                 &(quoin_launch_desc){QUOIN_ITEMS(3, 3), QUOIN_ARGS(out, tensor)});

    expect_array(t, out, expected);
    expect_array(t, tensor, packed);
}

static void transfers_are_exact_at_any_offset_and_size(void **state) {
    fixture *t = *state;
    enum { SIZE = 5003 };
    uint8_t *models[2], *noise = given_memory(t, SIZE);
    quoin_buffer *buffers[2];
    uint64_t seed = 3;
    for (int i = 0; i < SIZE; i++)
        noise[i] = (uint8_t)next_random(&seed);
    for (int i = 0; i < 2; i++) {
        models[i] = given_memory(t, SIZE);
        buffers[i] = given_buffer(t, NULL, SIZE);
    }
    for (int step = 0; step < 200; step++) {
        size_t to = next_random(&seed) % 2, size = next_random(&seed) % (step % 3 ? 40 : 3000);
        size_t at = next_random(&seed) % (SIZE - size), from = next_random(&seed) % (SIZE - size);
        size_t period = (size_t)1 << next_random(&seed) % 5;
        quoin_code code;
        switch (next_random(&seed) % 3) {
        case 0:
            code = quoin_write(t->stream, buffers[to], at, noise + from, size);
            memcpy(models[to] + at, noise + from, size);
            break;
        case 1:
            code = quoin_copy(t->stream, buffers[to], at, buffers[!to], from, size);
            memcpy(models[to] + at, models[!to] + from, size);
            break;
        default:
            size -= size % period;
            code = quoin_fill(t->stream, buffers[to], at, size, noise + step, period);
            for (size_t i = 0; i < size; i++)
                models[to][at + i] = noise[(size_t)step + i % period];
        }
        assert_int_equal(code, QUOIN_OK);
        if (step % 20 == 19)
            for (int i = 0; i < 2; i++)
                expect_elements(t, buffers[i], models[i], SIZE, 1);
    }
}

static void a_range_that_does_not_fit_is_refused(void **state) {
    fixture *t = *state;
    uint8_t host[9] = {1};
    quoin_buffer *buffer = given_buffer(t, NULL, 8);
    expect_failure(t, quoin_read(t->stream, buffer, 0, host, 9), QUOIN_INVALID_ARGUMENT);
    expect_failure(t, quoin_read(t->stream, buffer, SIZE_MAX, host, 2), QUOIN_INVALID_ARGUMENT);
    assert_int_equal(host[0], 1);
    expect_failure(t, quoin_buffer_check(keep_buffer(t, quoin_buffer_view(buffer, 4, 5))),
                   QUOIN_INVALID_ARGUMENT);
    expect_success(quoin_read(t->stream, buffer, 8, host, 0));
    assert_int_equal(quoin_write(t->stream, buffer, 1, host, 8), QUOIN_INVALID_ARGUMENT);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        device_test(every_bounds_mode_runs_a_correct_kernel),
        device_test(an_out_of_bounds_read_is_reported_with_its_line_argument_and_index),
        device_test(an_out_of_bounds_write_is_reported_and_dropped),
        device_test(contained_out_of_bounds_accesses_read_zero_and_write_nothing),
        device_test(an_indirect_launch_checks_ids_beyond_32_bits),
        device_test(private_arrays_local_arrays_and_assertions_are_checked),
        device_test(a_pointer_keeps_its_bounds_and_alignment_however_it_is_derived),
        device_test(accesses_behind_a_guard_stay_in_bounds),
        device_test(a_tensor_shows_its_layout_to_kernels_and_packs_for_reads),
        device_test(transfers_are_exact_at_any_offset_and_size),
        device_test(a_range_that_does_not_fit_is_refused),
    };
    return RUN_ON_EVERY_DEVICE(argc, argv, tests);
}
