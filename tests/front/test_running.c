#include "claims.h"

static void the_corners_of_the_language_compute_what_c_says(void **state) {
    expect_claims(*state, "corners", 16);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        device_test(the_corners_of_the_language_compute_what_c_says)};
    return RUN_ON_EVERY_DEVICE(argc, argv, tests);
}
