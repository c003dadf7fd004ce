/* A launch that has faulted ends, and its error names the work-item. */
#include <stdio.h>
#include <stdlib.h>

#include "fixture.h"

#define SOURCE QUOIN_SOURCE_DIR "/tests/conformance/endless.cl"

enum { GROUP_ITEMS = 64, ITEMS = 2 * GROUP_ITEMS, HAYSTACK_BYTES = 256 };

static quoin_kernel *given_endless(fixture *t, const char *name, quoin_program_desc desc) {
    desc.path = SOURCE;
    return given_kernel_from(t, &desc, name);
}

static void expect_end(fixture *t, const char *name, quoin_code code) {
    quoin_kernel *kernel = given_endless(t, name, (quoin_program_desc){0});
    quoin_buffer *out = given_buffer(t, NULL, ITEMS * sizeof(int32_t));
    quoin_buffer *haystack = given_buffer(t, NULL, HAYSTACK_BYTES);
    quoin_launch(t->stream, kernel,
                 &(quoin_launch_desc){QUOIN_ITEMS(ITEMS), .group_size = {GROUP_ITEMS},
                                      QUOIN_ARGS(out, haystack)});
    assert_contains(expect_failure(t, when_waited_for(out), code), name);
}

static void a_search_past_the_end_stops(void **state) {
    expect_end(*state, "search", QUOIN_OUT_OF_BOUNDS);
    expect_end(*state, "search_apart", QUOIN_OUT_OF_BOUNDS);
    expect_end(*state, "search_in_rows", QUOIN_OUT_OF_BOUNDS);
}

static void a_loop_with_barriers_stops_when_one_work_item_faults(void **state) {
    expect_end(*state, "search_with_barriers", QUOIN_OUT_OF_BOUNDS);
}

static void a_loop_with_a_vote_stops_when_one_work_item_faults(void **state) {
    given_features(*state, QUOIN_FEATURE_SUB_GROUPS, "sub-groups");
    expect_end(*state, "search_by_sub_group", QUOIN_OUT_OF_BOUNDS);
}

static void a_loop_stops_after_a_fault_that_came_before_it(void **state) {
    expect_end(*state, "count_by_zero", QUOIN_OUT_OF_BOUNDS);
}

static void a_failed_assertion_stops_a_loop(void **state) {
    expect_end(*state, "search_with_assertion", QUOIN_ASSERTION_FAILED);
}

static void waiting_for_a_work_item_that_has_faulted_stops(void **state) {
    expect_end(*state, "wait_for_flag", QUOIN_OUT_OF_BOUNDS);
}

static void a_contained_access_stops_nothing(void **state) {
    enum { FAR = 5000 };
    fixture *t = *state;
    quoin_kernel *kernel =
        given_endless(t, "count_zeros", (quoin_program_desc){.bounds = QUOIN_BOUNDS_CONTAIN});
    quoin_buffer *out = given_buffer(t, NULL, 2 * sizeof(int32_t));
    quoin_buffer *haystack = given_buffer(t, NULL, HAYSTACK_BYTES);
    quoin_launch(t->stream, kernel,
                 &(quoin_launch_desc){QUOIN_ITEMS(2), QUOIN_ARGS(out, haystack, FAR)});
    expect_success(when_waited_for(out));
    expect_array(t, out, ((const int32_t[]){FAR, FAR}));
}

static void expect_culprits_named(fixture *t, const char *options, quoin_launch_desc grid) {
    enum { FORMS = 5 };
    quoin_kernel *kernel = given_endless(t, "culprit", (quoin_program_desc){.options = options});
    uint64_t seed = 1;
    for (int round = 0; round < 4 * FORMS; round++) {
        unsigned long long id[3];
        for (int axis = 0; axis < 3; axis++) {
            size_t items = grid.items[axis];
            id[axis] = grid.origin[axis] + (round < FORMS ? items - 1 : next_random(&seed) % items);
        }
        int form = round % FORMS;
        quoin_buffer *out = given_buffer(t, NULL, 2 * sizeof(int32_t));
        quoin_launch_desc desc = {QUOIN_ARGS(out, id[0], id[1], id[2], form)};
        grid.args = desc.args;
        grid.arg_count = desc.arg_count;
        quoin_launch(t->stream, kernel, &grid);

        char name[96];
        snprintf(name, sizeof name, "work-item (%llu, %llu, %llu) ", id[0], id[1], id[2]);
        quoin_code code = form ? QUOIN_OUT_OF_BOUNDS : QUOIN_ASSERTION_FAILED;
        assert_contains(expect_failure(t, when_waited_for(out), code), name);
    }
}

static void the_error_names_the_work_item_that_faulted(void **state) {
    expect_culprits_named(*state, "",
                          (quoin_launch_desc){QUOIN_ITEMS(70001, 2, 1), .group_size = {64}});
    expect_culprits_named(*state, "",
                          (quoin_launch_desc){QUOIN_ITEMS(100, 7, 5), .group_size = {16, 2, 2},
                                              .origin = {3, (size_t)1 << 33, 1000}});
}

static void the_error_names_the_work_item_in_groups_of_any_shape(void **state) {
    expect_culprits_named(*state, "-DBARRIER",
                          (quoin_launch_desc){QUOIN_ITEMS(120, 6, 4), .group_size = {40, 3, 2}});
    expect_culprits_named(*state, "-DBARRIER",
                          (quoin_launch_desc){QUOIN_ITEMS(9, 10, 14), .group_size = {3, 5, 7},
                                              .origin = {10, 20, 30}});
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        device_test(a_search_past_the_end_stops),
        device_test(a_loop_with_barriers_stops_when_one_work_item_faults),
        device_test(a_loop_with_a_vote_stops_when_one_work_item_faults),
        device_test(a_loop_stops_after_a_fault_that_came_before_it),
        device_test(a_failed_assertion_stops_a_loop),
        device_test(waiting_for_a_work_item_that_has_faulted_stops),
        device_test(a_contained_access_stops_nothing),
        device_test(the_error_names_the_work_item_that_faulted),
        device_test(the_error_names_the_work_item_in_groups_of_any_shape),
    };
    fixture_use_one_isa();
    return RUN_ON_EVERY_DEVICE(argc, argv, tests);
}
