/* An access is out of bounds however its address was reached. */
#include "fixture.h"

enum { ITEMS = 32, READ_FORMS = 24, WRITE_FORMS = 6, LANE_FORMS = 6 };

static const int64_t far = INT64_C(1) << 62;
static const int32_t zeros[256];

static quoin_kernel *given_checked(fixture *t, const char *name, quoin_bounds bounds) {
    return given_kernel_from(
        t,
        &(quoin_program_desc){.path = QUOIN_SOURCE_DIR "/tests/conformance/offsets.cl",
                              .bounds = bounds},
        name);
}

static quoin_buffer *given_counting(fixture *t, int32_t first) {
    int32_t values[2 * ITEMS];
    for (int32_t i = 0; i < 2 * ITEMS; i++)
        values[i] = first + i;
    return given_buffer(t, values, sizeof values);
}

static const char *expect_out_of_bounds(fixture *t, quoin_buffer *buffer, int form) {
    int32_t value;
    quoin_error *error = quoin_read(t->stream, buffer, 0, &value, sizeof value);
    if (!error)
        fail_msg("form %d was not reported", form);
    return expect_failure(t, error, QUOIN_OUT_OF_BOUNDS);
}

static void an_offset_that_overflows_is_reported_or_contained(void **state) {
    fixture *t = *state;
    for (int reports = 0; reports < 2; reports++) {
        quoin_bounds bounds = reports ? QUOIN_BOUNDS_REPORT : QUOIN_BOUNDS_CONTAIN;
        quoin_kernel *reads = given_checked(t, "reads", bounds);
        quoin_kernel *writes = given_checked(t, "writes", bounds);
        for (int form = 0; form < READ_FORMS + WRITE_FORMS; form++) {
            quoin_buffer *out = given_buffer(t, NULL, ITEMS * sizeof(int32_t));
            if (form < READ_FORMS)
                quoin_launch(
                    t->stream, reads,
                    &(quoin_launch_desc){QUOIN_ITEMS(ITEMS), .group_size = {ITEMS},
                                         QUOIN_ARGS(out, given_counting(t, 1), form, far, 1)});
            else
                quoin_launch(t->stream, writes,
                             &(quoin_launch_desc){QUOIN_ITEMS(ITEMS), .group_size = {ITEMS},
                                                  QUOIN_ARGS(out, form - READ_FORMS, far)});
            if (reports)
                expect_out_of_bounds(t, out, form);
            else
                expect_elements(t, out, zeros, ITEMS, sizeof *zeros);
        }
    }
}

static void the_message_gives_a_long_index_unless_it_overflows(void **state) {
    fixture *t = *state;
    const struct {
        int64_t index;
        const char *words;
    } cases[] = {
        {4, "wrote out[4], out of bounds"},
        {-1, "wrote out[-1], out of bounds"},
        {INT64_C(1) << 40, "wrote out[1099511627776], out of bounds"},
        {far + 1, "wrote out at an index whose byte offset overflows, out of bounds"},
        {-far, "wrote out at an index whose byte offset overflows, out of bounds"},
    };
    quoin_kernel *kernel = given_checked(t, "neighbour", QUOIN_BOUNDS_REPORT);
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        quoin_buffer *out = given_buffer(t, zeros, 4 * sizeof *zeros + 2);

        quoin_launch(t->stream, kernel,
                     &(quoin_launch_desc){QUOIN_ITEMS(1), QUOIN_ARGS(out, cases[i].index - 2)});

        assert_non_null(strstr(expect_out_of_bounds(t, out, (int)i), cases[i].words));
    }
}

static void a_tile_whose_offset_overflows_is_reported(void **state) {
    fixture *t = *state;
    given_features(t, QUOIN_FEATURE_TILES, "tiles");
    quoin_buffer *out = given_buffer(t, zeros, sizeof zeros);

    quoin_launch(
        t->stream, given_checked(t, "tiles", QUOIN_BOUNDS_REPORT),
        &(quoin_launch_desc){QUOIN_ITEMS(ITEMS), .group_size = {ITEMS}, QUOIN_ARGS(out, far)});

    expect_out_of_bounds(t, out, 0);
}

static void a_pointer_may_leave_its_buffer_and_come_back(void **state) {
    fixture *t = *state;
    int32_t expected[ITEMS];
    for (int32_t i = 0; i < ITEMS; i++)
        expected[i] = 8 * i;
    quoin_buffer *out = given_buffer(t, NULL, sizeof expected);

    quoin_launch(t->stream, given_checked(t, "returns", QUOIN_BOUNDS_REPORT),
                 &(quoin_launch_desc){QUOIN_ITEMS(ITEMS), QUOIN_ARGS(out, given_counting(t, 0),
                                                                     INT64_C(1) << 55, 0, 1)});

    expect_array(t, out, expected);
}

static quoin_buffer *when_lane_is_used(fixture *t, quoin_kernel *kernel, int form, int64_t lane) {
    quoin_buffer *out = given_buffer(t, NULL, sizeof(int32_t));
    quoin_launch(
        t->stream, kernel,
        &(quoin_launch_desc){QUOIN_ITEMS(1), QUOIN_ARGS(out, given_counting(t, 1), form, lane)});
    return out;
}

static void an_index_past_a_vectors_lanes_is_out_of_bounds(void **state) {
    fixture *t = *state;
    quoin_kernel *reporting = given_checked(t, "lanes", QUOIN_BOUNDS_REPORT);
    quoin_kernel *containing = given_checked(t, "lanes", QUOIN_BOUNDS_CONTAIN);
    const int32_t with_last_lane[LANE_FORMS] = {4, 3, 4, 1, 5, 5};
    const int64_t outside[] = {4, -1, INT64_C(1) << 32};
    for (int form = 0; form < LANE_FORMS; form++) {
        expect_elements(t, when_lane_is_used(t, reporting, form, 3), &with_last_lane[form], 1, 4);
        for (size_t i = 0; i < sizeof outside / sizeof *outside; i++) {
            expect_out_of_bounds(t, when_lane_is_used(t, reporting, form, outside[i]), form);
            expect_elements(t, when_lane_is_used(t, containing, form, outside[i]), zeros, 1, 4);
        }
    }
    const char *message = expect_out_of_bounds(t, when_lane_is_used(t, reporting, 5, 6), 5);
    assert_non_null(strstr(message, "wrote vector[6], out of bounds: 'vector' has 4 elements"));
}

static void a_pointer_keeps_its_bounds_through_an_integer_or_a_struct(void **state) {
    fixture *t = *state;
    enum { FORMS = 5, FORMS_WITH_BOUNDS = 3 };
    quoin_kernel *kernel = given_checked(t, "neighbours", QUOIN_BOUNDS_REPORT);
    for (int form = 0; form < FORMS; form++) {
        for (int at = 3; at <= (form < FORMS_WITH_BOUNDS ? 4 : 3); at++) {
            quoin_buffer *both = given_buffer(t, NULL, 32);
            quoin_buffer *first = keep_buffer(t, quoin_buffer_view(both, 0, 16));
            quoin_buffer *second = keep_buffer(t, quoin_buffer_view(both, 16, 16));

            quoin_launch(t->stream, kernel,
                         &(quoin_launch_desc){QUOIN_ITEMS(1), QUOIN_ARGS(first, second, form, at)});

            if (at == 4)
                expect_out_of_bounds(t, first, form);
            else
                expect_elements(t, both, (int32_t[8]){[3] = 7}, 8, sizeof(int32_t));
        }
    }
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        device_test(an_offset_that_overflows_is_reported_or_contained),
        device_test(the_message_gives_a_long_index_unless_it_overflows),
        device_test(a_tile_whose_offset_overflows_is_reported),
        device_test(a_pointer_may_leave_its_buffer_and_come_back),
        device_test(an_index_past_a_vectors_lanes_is_out_of_bounds),
        device_test(a_pointer_keeps_its_bounds_through_an_integer_or_a_struct),
    };
    fixture_use_one_isa();
    return RUN_ON_EVERY_DEVICE(argc, argv, tests);
}
