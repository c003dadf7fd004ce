/* A value is read when C says, and not when it is used. */
#include "fixture.h"

#define SOURCE "conformance/order.cl"

static void initializers_see_the_elements_before_them(void **state) {
    fixture *t = *state;
    const int32_t expected[] = {7, 4, 11, 9, 4, 13, 13, 13, 40, 121, 12, 202, 0, 3, 2, 4};
    quoin_buffer *out = given_buffer(t, NULL, sizeof expected);

    quoin_launch(t->stream, given_kernel(t, SOURCE, "as_c_does"),
                 &(quoin_launch_desc){QUOIN_ITEMS(1), QUOIN_ARGS(out, 1)});

    expect_array(t, out, expected);
}

static void a_struct_is_read_before_the_operands_after_it(void **state) {
    fixture *t = *state;
    const int32_t expected[] = {413, 104, 2, 2, 12, 13, 7};
    quoin_buffer *out = given_buffer(t, NULL, sizeof expected);

    quoin_launch(
        t->stream, given_kernel(t, SOURCE, "left_to_right"),
        &(quoin_launch_desc){QUOIN_ITEMS(1), QUOIN_ARGS(out, given_buffer(t, NULL, 16), 1)});

    expect_array(t, out, expected);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        device_test(initializers_see_the_elements_before_them),
        device_test(a_struct_is_read_before_the_operands_after_it),
    };
    fixture_use_one_isa();
    return RUN_ON_EVERY_DEVICE(argc, argv, tests);
}
