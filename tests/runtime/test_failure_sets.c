#include "conformance/fixture.h"
#include "runtime/core/failure.h"

enum { SIZE = 48, FAILURES = 3 };

static void a_set_agrees_with_an_array_of_bytes(void **state) {
    (void)state;
    quoin_failure *failures[FAILURES];
    for (size_t i = 0; i < FAILURES; i++)
        failures[i] = quoin_failure_create(quoin_error_create(QUOIN_DEVICE_FAULT, "%zu", i));
    quoin_failures set = {0};
    quoin_failed_range bytes[SIZE] = {{0}};
    uint64_t seed = 5;

    for (uint64_t step = 0; step < 20000; step++) {
        size_t begin = next_random(&seed) % SIZE,
               end = begin + next_random(&seed) % (SIZE - begin + 1);
        quoin_failed_range range = {begin, end, step + next_random(&seed) % 8,
                                    failures[next_random(&seed) % FAILURES]};
        bool heals = next_random(&seed) % 3 == 0;
        if (heals)
            quoin_failures_heal(&set, begin, end);
        else
            quoin_failures_add(&set, range);
        for (size_t i = begin; i < end; i++)
            if (heals || bytes[i].place <= range.place)
                bytes[i] = heals ? (quoin_failed_range){0} : range;

        const quoin_failure *first = NULL;
        for (size_t i = SIZE; i-- > 0;) {
            first = bytes[i].failure ? bytes[i].failure : first;
            assert_ptr_equal(quoin_failures_find(&set, i, i + 1), bytes[i].failure);
            assert_ptr_equal(quoin_failures_find(&set, i, SIZE), first);
        }
        assert_null(quoin_failures_find(&set, begin, begin));
    }
    quoin_failures_clear(&set);
    for (size_t i = 0; i < FAILURES; i++)
        quoin_failure_release(failures[i]);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_set_agrees_with_an_array_of_bytes)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
