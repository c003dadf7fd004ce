#include "conformance/fixture.h"
#include "runtime/core/failure_map.h"

enum { SIZE = 48, FAILURES = 3 };

static void a_map_agrees_with_an_array_of_bytes(void **state) {
    (void)state;
    quoin_failure *failures[FAILURES];
    for (size_t i = 0; i < FAILURES; i++)
        failures[i] = quoin_failure_create(quoin_error_create(QUOIN_DEVICE_FAULT, "%zu", i));
    quoin_failure_map map = {0};
    quoin_failed_range bytes[SIZE] = {{0}};
    uint64_t seed = 5;

    for (uint64_t step = 0; step < 20000; step++) {
        size_t begin = next_random(&seed) % SIZE,
               end = begin + next_random(&seed) % (SIZE - begin + 1);
        quoin_failed_range range = {begin, end, step + next_random(&seed) % 8,
                                    failures[next_random(&seed) % FAILURES]};
        bool heals = next_random(&seed) % 3 == 0;
        if (heals)
            quoin_failure_map_heal(&map, begin, end);
        else
            quoin_failure_map_add(&map, range);
        for (size_t i = begin; i < end; i++)
            if (heals || bytes[i].sequence <= range.sequence)
                bytes[i] = heals ? (quoin_failed_range){0} : range;

        const quoin_failure *first = NULL;
        for (size_t i = SIZE; i-- > 0;) {
            first = bytes[i].failure ? bytes[i].failure : first;
            assert_ptr_equal(quoin_failure_map_find(&map, i, i + 1), bytes[i].failure);
            assert_ptr_equal(quoin_failure_map_find(&map, i, SIZE), first);
        }
        assert_true(quoin_failure_map_is_valid(&map));
        assert_null(quoin_failure_map_find(&map, begin, begin));
    }
    quoin_failure_map_clear(&map);
    for (size_t i = 0; i < FAILURES; i++)
        quoin_failure_release(failures[i]);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_map_agrees_with_an_array_of_bytes)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
