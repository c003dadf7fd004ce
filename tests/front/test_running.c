#include "conformance/fixture.h"

enum { ITEMS = 3, CLAIMS = 16 };

static void the_corners_of_the_language_compute_what_c_says(void **state) {
    fixture *t = *state;
    quoin_kernel *kernel = given_kernel(t, "front/corners.cl", "corners");
    quoin_buffer *reports = given_buffer(t, NULL, ITEMS * sizeof(int32_t));
    quoin_buffer *scratch = given_buffer(t, NULL, ITEMS * 8 * sizeof(int32_t));

    quoin_launch(t->stream, kernel,
                 &(quoin_launch_desc){QUOIN_ITEMS(ITEMS), QUOIN_ARGS(reports, scratch, 1)});

    const int32_t *found = when_read(t, reports, ITEMS * sizeof(int32_t));
    for (int i = 0; i < ITEMS; i++) {
        if (found[i] > 0)
            fail_msg("corners.cl:%d does not hold in work-item %d", found[i], i);
        assert_int_equal(-found[i], CLAIMS);
    }
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        device_test(the_corners_of_the_language_compute_what_c_says)};
    return RUN_ON_EVERY_DEVICE(argc, argv, tests);
}
