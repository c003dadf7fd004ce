/* The builtins that work on whole vectors, on memory or across work-items: see families.cl. */
#include "conformance/fixture.h"

enum { WIDTH = 8, HEIGHT = 6, NUMBERS = 256 };

/* A failed assert in the kernel fails the read. */
static void expect_asserts_hold(fixture *t, const char *name, quoin_arg second) {
    quoin_buffer *done = given_buffer(t, NULL, sizeof(int32_t));
    quoin_launch(t->stream, given_kernel(t, "builtins/families.cl", name),
                 &(quoin_launch_desc){QUOIN_GROUPS(1, 1), .group_size = {WIDTH, HEIGHT},
                                      QUOIN_ARGS(done, second)});
    const int32_t all[] = {WIDTH * HEIGHT};
    expect_array(t, done, all);
}

static quoin_arg given_numbers(fixture *t) {
    int32_t numbers[NUMBERS];
    for (int32_t i = 0; i < NUMBERS; i++)
        numbers[i] = i;
    return quoin_arg_buffer(given_buffer(t, numbers, sizeof numbers));
}

static void vector_forms_work_lane_by_lane(void **state) {
    expect_asserts_hold(*state, "vectors", quoin_arg_int(0));
}

static void loads_and_stores_touch_only_their_lanes(void **state) {
    expect_asserts_hold(*state, "loads_and_stores", quoin_arg_int(0));
}

static void group_copies_have_landed_after_the_wait(void **state) {
    expect_asserts_hold(*state, "group_copies", given_numbers(*state));
}

static void atomics_work_under_both_spellings(void **state) {
    expect_asserts_hold(*state, "atomics", given_numbers(*state));
}

static void sub_groups_shuffle_scan_and_vote(void **state) {
    given_features(*state, QUOIN_FEATURE_SUB_GROUPS, "sub-groups");
    expect_asserts_hold(*state, "sub_groups", quoin_arg_int(0));
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        device_test(vector_forms_work_lane_by_lane),
        device_test(loads_and_stores_touch_only_their_lanes),
        device_test(group_copies_have_landed_after_the_wait),
        device_test(atomics_work_under_both_spellings),
        device_test(sub_groups_shuffle_scan_and_vote),
    };
    return RUN_ON_EVERY_DEVICE(argc, argv, tests);
}
