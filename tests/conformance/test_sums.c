/* A sum of 64 bits never wraps at 32, though NVRTC would have it so. */
#include "fixture.h"

static void narrow_products_sum_in_all_their_bits(void **state) {
    fixture *t = *state;
    const int16_t shorts[] = {100, 200, 300, 400};
    const int64_t wide[] = {INT64_C(7) << 56, INT64_C(9) << 48}, u = UINT32_MAX - 3, i = INT32_MAX;
    uint8_t bytes[18];
    memset(bytes, 10, sizeof bytes);
    const int64_t expected[] = {1300 + u, 7000 + i, 66 + u + 1, 400 + u + 2, 400 + u + 3};
    quoin_buffer *out = given_buffer(t, NULL, sizeof expected);

    quoin_launch(
        t->stream, given_kernel(t, "conformance/sums.cl", "sums"),
        &(quoin_launch_desc){QUOIN_ITEMS(1), QUOIN_ARGS(out, given_buffer(t, shorts, sizeof shorts),
                                                        given_buffer(t, bytes, sizeof bytes),
                                                        given_buffer(t, wide, sizeof wide), u, i)});

    expect_array(t, out, expected);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {device_test(narrow_products_sum_in_all_their_bits)};
    fixture_use_one_isa();
    return RUN_ON_EVERY_DEVICE(argc, argv, tests);
}
