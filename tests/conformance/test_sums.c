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

static void so_do_products_that_only_an_optimiser_finds(void **state) {
    enum { HALF_ONE = 0x3c00 };
    fixture *t = *state;
    const uint32_t words[] = {7 << 16, 9 << 16, 7 << 24, 9 << 24, 1, 1};
    const uint8_t bytes[] = {10, 10, 10, 10, 10, 10};
    const int64_t u = UINT32_MAX - 3;
    const int64_t expected[] = {66 + u,     66 + u + 1,   100 + u + 2,
                                80 + u + 3, 3000 + u - 1, INT64_C(8) * HALF_ONE + u - 2};
    quoin_buffer *out = given_buffer(t, NULL, sizeof expected);

    quoin_launch(t->stream, given_kernel(t, "conformance/sums.cl", "disguised"),
                 &(quoin_launch_desc){QUOIN_ITEMS(1),
                                      QUOIN_ARGS(out, given_buffer(t, words, sizeof words),
                                                 given_buffer(t, bytes, sizeof bytes),
                                                 given_buffer(t, NULL, 2 * sizeof(int32_t)), u)});

    expect_array(t, out, expected);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {device_test(narrow_products_sum_in_all_their_bits),
                                       device_test(so_do_products_that_only_an_optimiser_finds)};
    fixture_use_one_isa();
    return RUN_ON_EVERY_DEVICE(argc, argv, tests);
}
