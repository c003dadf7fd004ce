/* Address spaces, pointers, the layout of data, arguments and atomics. */
#include <stdalign.h>

#include "fixture.h"

#define SOURCE "conformance/memory.cl"

static void structs_constants_and_scalars_have_the_hosts_layout(void **state) {
    fixture *t = *state;
    enum { N = 37 };
    struct {
        int8_t kind;
        alignas(16) float position[4];
        uint16_t history[3];
        int64_t id;
    } before[N], *after;
    memset(before, 0, sizeof before);
    for (int i = 0; i < N; i++) {
        before[i].kind = (int8_t)i;
        for (int k = 0; k < 3; k++) {
            before[i].position[k] = (float)(i + 100 * k);
            before[i].history[k] = (uint16_t)k;
        }
        before[i].id = -i;
    }
    struct {
        uint8_t shift;
        int32_t bias[2];
        float scale;
    } settings = {4, {1000, -2000}, 0.5f};
    const int16_t table[] = {-1, 2, -3, 4};
    const int32_t primes[] = {2, 3, 5, 7, 11}, vector[] = {77, 0, 0, 9};
    const int64_t large = 0x123456789ab;
    quoin_buffer *particles = given_buffer(t, before, sizeof before);
    quoin_buffer *constants = given_buffer(t, table, sizeof table);

    quoin_launch(t->stream, given_kernel(t, SOURCE, "layouts"),
                 &(quoin_launch_desc){
                     QUOIN_ITEMS(N),
                     QUOIN_ARGS(particles, constants, quoin_bytes(&settings, sizeof settings), -50,
                                0xfff0, large, 0.25f, quoin_bytes(vector, sizeof vector))});

    after = when_read(t, particles, sizeof before);
    for (int i = 0; i < N; i++) {
        assert_int_equal(after[i].kind, i - 50);
        assert_float_equal(after[i].position[0], before[i].position[2] / 2 + 0.25f, 0);
        assert_float_equal(after[i].position[1], 77, 0);
        assert_float_equal(after[i].position[2], before[i].position[1] / 2 + 0.25f, 0);
        for (int k = 0; k < 3; k++)
            assert_int_equal(after[i].history[k], k == i % 3 ? 0xfff : k);
        assert_int_equal(after[i].id, large - i + settings.bias[i & 1] +
                                          table[i % 4] * primes[i % 5] + (i & 1 ? 40 : 20) + 9);
    }
}

static void vectors_load_and_store_just_their_elements(void **state) {
    fixture *t = *state;
    enum { N = 45, ROW = 16 * N };
    uint8_t uchars[ROW];
    int16_t shorts[2 * ROW];
    float floats[2 * ROW];
    int64_t longs[ROW];
    for (int i = 0; i < 2 * ROW; i++) {
        uchars[i % ROW] = (uint8_t)(i * 7);
        shorts[i] = (int16_t)(i * 5 - 3000);
        floats[i] = (float)i;
        longs[i % ROW] = (i - 1000) * 0x100000001;
    }
    quoin_buffer *u = given_buffer(t, uchars, sizeof uchars);
    quoin_buffer *s = given_buffer(t, shorts, sizeof shorts);
    quoin_buffer *f = given_buffer(t, floats, sizeof floats);
    quoin_buffer *l = given_buffer(t, longs, sizeof longs);

    quoin_launch(t->stream, given_kernel(t, SOURCE, "widths"),
                 &(quoin_launch_desc){QUOIN_ITEMS(N), QUOIN_ARGS(u, s, f, l)});

#define CHANGE(type, array, width, row)                 \
    for (int i = (row)*ROW; i < ((row) + 1) * ROW; i++) \
        if (i % 16 < (width))                           \
    (array)[i] = (type)((array)[i] * 3 + (array)[i] / 2)
    CHANGE(uint8_t, uchars, 16, 0);
    CHANGE(int16_t, shorts, 3, 0);
    CHANGE(int16_t, shorts, 8, 1);
    CHANGE(float, floats, 3, 0);
    CHANGE(float, floats, 4, 1);
    CHANGE(int64_t, longs, 2, 0);
    expect_array(t, u, uchars);
    expect_array(t, s, shorts);
    expect_array(t, f, floats);
    expect_array(t, l, longs);
}

static void pointers_choose_their_buffer_at_run_time(void **state) {
    fixture *t = *state;
    enum { N = 70 };
    int32_t in[N], even[3 * N] = {0}, odd[3 * N] = {0};
    uint8_t bytes[N];
    for (int i = 0; i < N; i++)
        in[i] = 300 * i + 7;
    quoin_buffer *e = given_buffer(t, NULL, sizeof even), *o = given_buffer(t, NULL, sizeof odd);
    quoin_buffer *input = given_buffer(t, in, sizeof in), *b = given_buffer(t, NULL, N);

    quoin_launch(t->stream, given_kernel(t, SOURCE, "pointers"),
                 &(quoin_launch_desc){QUOIN_ITEMS(N), QUOIN_ARGS(e, o, input, b, quoin_null())});

    for (int i = 0; i < N; i++) {
        (i & 1 ? odd : even)[i] = in[N - 1 - i];
        for (int round = 1; round <= i % 4; round++)
            (round & 1 ? odd : even)[N + i] = round;
        int at = i & 1 ? N - 1 : 0;
        even[2 * N + i] = 1000;
        for (int k = 0; k < i % 5; k++, at += i & 1 ? -1 : 2)
            even[2 * N + i] += in[at];
        odd[2 * N + i] = at + (i % 2 ? 0 : 1000);
        bytes[i] = (uint8_t)(in[i] >> 8 * (i % 2));
    }
    expect_array(t, e, even);
    expect_array(t, o, odd);
    expect_array(t, b, bytes);
}

static void atomics_lose_no_update(void **state) {
    fixture *t = *state;
    enum { GROUP = 48, N = 9 * GROUP, SUM = N * (N - 1) / 2 };
    uint32_t bits[4] = {0, UINT32_MAX, 0, 0};
    int32_t histogram[8] = {0};
    quoin_buffer *totals = given_buffer(t, NULL, 9 * sizeof(int32_t));
    quoin_buffer *b = given_buffer(t, bits, sizeof bits);
    quoin_buffer *tickets = given_buffer(t, NULL, N * sizeof(int32_t));
    quoin_buffer *h = given_buffer(t, NULL, sizeof histogram);

    quoin_launch(t->stream, given_kernel(t, SOURCE, "atomics"),
                 &(quoin_launch_desc){QUOIN_ITEMS(N), .group_size = {GROUP},
                                      QUOIN_ARGS(totals, b, tickets, h)});

    const int32_t *got = when_read(t, totals, 9 * sizeof(int32_t));
    const int32_t expected[] = {SUM, -2 * N, 51 - N, N - 51, -N / 3, 3 * N};
    expect_array(t, totals, expected);
    assert_int_equal(got[6] + got[7], SUM);
    assert_int_equal(got[8], N);

    const int32_t *holders = when_read(t, tickets, N * sizeof(int32_t));
    bool served[N] = {false};
    for (uint32_t i = 0; i < N; i++) {
        assert_in_range(holders[i], 0, N - 1);
        assert_false(served[holders[i]]);
        served[holders[i]] = true;
        uint32_t hash = i * 0x9e3779b9u;
        histogram[i * i % 8]++;
        bits[0] |= 1u << i % 20;
        bits[1] &= ~(1u << i % 20);
        bits[2] ^= hash;
        bits[3] = hash > bits[3] ? hash : bits[3];
    }
    expect_array(t, b, bits);
    expect_array(t, h, histogram);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        device_test(structs_constants_and_scalars_have_the_hosts_layout),
        device_test(vectors_load_and_store_just_their_elements),
        device_test(pointers_choose_their_buffer_at_run_time),
        device_test(atomics_lose_no_update),
    };
    return RUN_ON_EVERY_DEVICE(argc, argv, tests);
}
