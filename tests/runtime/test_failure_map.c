#include "conformance/fixture.h"
#include "counted_alloc.h"
#include "runtime/core/failure_map.h"

enum { MAX_SIZE = 160, FAILURES = 3, MANY = 10000 };

static quoin_failure *failures[FAILURES];
static long blocks_at_start;

static int begin_test(void **state) {
    (void)state;
    blocks_at_start = live_blocks;
    for (size_t i = 0; i < FAILURES; i++)
        failures[i] = quoin_failure_create(quoin_error_create(QUOIN_DEVICE_FAULT, "%zu", i));
    return 0;
}

/* Fails if the test has leaked a node or a reference. */
static int end_test(void **state) {
    (void)state;
    failing_allocation = 0;
    for (size_t i = 0; i < FAILURES; i++)
        quoin_failure_release(failures[i]);
    return live_blocks != blocks_at_start;
}

/* ---- Against an array with a range for each byte ---- */

/* A heal has no failure. Most edits are narrow, so that there come to be many ranges. */
static quoin_failed_range random_edit(uint64_t *seed, size_t size, uint64_t step) {
    size_t begin = next_random(seed) % size, most = size - begin;
    if (next_random(seed) % 8)
        most = QUOIN_MIN(most, 4);
    quoin_failed_range edit = {.begin = begin, .end = begin + next_random(seed) % (most + 1)};
    if (next_random(seed) % 3) {
        edit.sequence = step / 4 + next_random(seed) % 16;
        edit.failure = failures[next_random(seed) % FAILURES];
    }
    return edit;
}

static void when_edited(quoin_failure_map *map, quoin_failed_range *bytes,
                        quoin_failed_range edit) {
    if (edit.failure)
        quoin_failure_map_add(map, edit);
    else
        quoin_failure_map_heal(map, edit.begin, edit.end);
    for (size_t i = edit.begin; i < edit.end; i++)
        if (!edit.failure || bytes[i].sequence <= edit.sequence)
            bytes[i] = edit;
    assert_true(quoin_failure_map_is_valid(map));
}

static void expect_bytes(quoin_failure_map *map, const quoin_failed_range *bytes, size_t begin,
                         size_t end) {
    size_t at = begin;
    for (quoin_failed_range range; quoin_failure_map_next(map, at, end, &range);) {
        assert_true(at <= range.begin && range.begin < range.end && range.end <= end);
        assert_ptr_equal(quoin_failure_map_find(map, at, end), range.failure);
        for (; at < range.begin; at++)
            assert_null(bytes[at].failure);
        for (; at < range.end; at++)
            assert_true(bytes[at].failure == range.failure && bytes[at].sequence == range.sequence);
    }
    assert_null(quoin_failure_map_find(map, at, end));
    for (; at < end; at++)
        assert_null(bytes[at].failure);
}

static void a_map_agrees_with_an_array_of_bytes(void **state) {
    (void)state;
    uint64_t seed = 5;
    for (size_t size = 5; size <= MAX_SIZE; size *= 2) {
        quoin_failure_map map = {0};
        quoin_failed_range bytes[MAX_SIZE] = {{0}};
        for (uint64_t step = 0; step < 5000; step++) {
            when_edited(&map, bytes, random_edit(&seed, size, step));
            expect_bytes(&map, bytes, 0, size);
            quoin_failed_range window = random_edit(&seed, size, step);
            expect_bytes(&map, bytes, window.begin, window.end);
            assert_int_equal(map.count != 0, quoin_failure_map_find(&map, 0, size) != NULL);
        }
        quoin_failure_map_clear(&map);
    }
}

static void without_memory_no_failed_byte_is_lost(void **state) {
    (void)state;
    uint64_t seed = 6;
    long refusals_before = refusals;
    for (size_t size = 5; size <= MAX_SIZE; size *= 2) {
        quoin_failure_map map = {0};
        quoin_failed_range bytes[MAX_SIZE] = {{0}};
        for (uint64_t step = 0; step < 5000; step++) {
            failing_allocation = allocations + 1 + (long)(next_random(&seed) % 6);
            fails_later_ones = next_random(&seed) % 2;
            when_edited(&map, bytes, random_edit(&seed, size, step));
            for (size_t i = 0; i < size; i++)
                assert_true(!bytes[i].failure || quoin_failure_map_find(&map, i, i + 1));
            assert_null(quoin_failure_map_find(&map, size, SIZE_MAX));
        }
        quoin_failure_map_clear(&map);
    }
    assert_true(refusals - refusals_before > 1000);
}

/* ---- Costs ---- */

static void one_range_takes_no_memory(void **state) {
    (void)state;
    quoin_failure_map map = {0};
    long before = allocations, blocks = live_blocks;
    quoin_failure_map_add(&map, (quoin_failed_range){10, 20, 1, failures[0]});
    quoin_failure_map_add(&map, (quoin_failed_range){20, 30, 1, failures[0]});
    quoin_failure_map_add(&map, (quoin_failed_range){0, SIZE_MAX, 3, failures[1]});
    quoin_failure_map_add(&map, (quoin_failed_range){5, 9, 2, failures[2]});
    quoin_failure_map_heal(&map, 0, 4);
    assert_int_equal(allocations, before);

    quoin_failure_map_heal(&map, 8, 12);
    assert_ptr_equal(quoin_failure_map_find(&map, SIZE_MAX - 1, SIZE_MAX), failures[1]);
    quoin_failure_map_heal(&map, 12, SIZE_MAX);
    assert_int_equal(live_blocks, blocks);
    assert_ptr_equal(quoin_failure_map_find(&map, 7, 8), failures[1]);
    quoin_failure_map_heal(&map, 4, 8);
    assert_int_equal(map.count, 0);
}

enum { FORWARD, BACKWARD, EVERY_OTHER, SCATTERED, ORDERS };

static size_t place(int order, size_t i) {
    switch (order) {
    case FORWARD: return i;
    case BACKWARD: return MANY - 1 - i;
    case EVERY_OTHER: return i < MANY / 2 ? 2 * i : 2 * (i - MANY / 2) + 1;
    default: return i * 3571 % MANY;
    }
}

/* A valid map is balanced, which bounds the cost of each edit. */
static void a_map_stays_balanced_in_any_order(void **state) {
    (void)state;
    for (int order = 0; order < ORDERS; order++) {
        quoin_failure_map map = {0};
        for (size_t i = 0; i < MANY; i++) {
            size_t at = place(order, i);
            quoin_failure_map_add(&map, (quoin_failed_range){at, at + 1, i, failures[0]});
        }
        assert_true(map.count >= MANY);
        for (size_t i = 0; i < MANY; i++) {
            size_t at = place(order, i);
            assert_true(i % 1000 || quoin_failure_map_is_valid(&map));
            assert_non_null(quoin_failure_map_find(&map, at, at + 1));
            quoin_failure_map_heal(&map, at, at + 1);
        }
        assert_int_equal(map.count, 0);
    }
}

static void old_wide_ranges_go_under_many_newer_ones_at_no_cost_for_each(void **state) {
    (void)state;
    quoin_failure_map map = {0};
    for (size_t i = 0; i < MANY; i++)
        quoin_failure_map_add(&map, (quoin_failed_range){2 * i, 2 * i + 1, MANY + i, failures[0]});
    long before = allocations;
    for (size_t i = 0; i < MANY; i++)
        quoin_failure_map_add(&map, (quoin_failed_range){0, 2 * MANY, i, failures[1 + i % 2]});
    assert_true(allocations - before <= 2);
    for (size_t i = 0; i < 2 * MANY; i++)
        assert_ptr_equal(quoin_failure_map_find(&map, i, i + 1), failures[i % 2 ? 2 : 0]);

    quoin_failure_map_add(&map, (quoin_failed_range){0, 2 * MANY, 2 * MANY, failures[1]});
    assert_int_equal(map.count, 1);
    quoin_failure_map_clear(&map);
}

#define map_test(function) cmocka_unit_test_setup_teardown(function, begin_test, end_test)

int main(void) {
    const struct CMUnitTest tests[] = {
        map_test(a_map_agrees_with_an_array_of_bytes),
        map_test(without_memory_no_failed_byte_is_lost),
        map_test(one_range_takes_no_memory),
        map_test(a_map_stays_balanced_in_any_order),
        map_test(old_wide_ranges_go_under_many_newer_ones_at_no_cost_for_each),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
