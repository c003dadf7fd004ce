/* Fails each host allocation and each call to the back end in turn, once and from then on. A run
 * must end in right bytes or a clear error, and leak nothing. */
#include "counted_alloc.h"
#include "scenarios.h"

static bool meets_failure(const scenario *which) {
    long before = live_blocks;
    tally counts = {0};
    quoin_device *device;
    if (which->is_sliced)
        rig_slice_next_device();
    if (succeeded(&counts, rig_open(&which->desc, &device)))
        which->run(device, &counts);
    quoin_device_release(device);
    assert_int_equal(counts.calls, counts.calls_owed);
    assert_int_equal(live_blocks, before);
    assert_int_equal(rig_count().host_bytes + rig_count().device_bytes, 0);
    return counts.failed;
}

static void sweep_allocations(const scenario *which) {
    long nth = 0, noticed = 0;
    for (refusals = 1; refusals; nth++) {
        refusals = 0;
        for (int later = 0; later < 2; later++) {
            allocations = 0;
            fails_later_ones = later;
            failing_allocation = nth + 1;
            noticed += meets_failure(which);
            failing_allocation = 0;
        }
    }
    print_message("%s: %ld allocations\n", which->name, nth);
    assert_true(noticed > nth);
}

static void sweep_calls(const scenario *which) {
    uint64_t nth = 0, noticed = 0;
    for (bool fired = true; fired; nth++) {
        for (int later = 0; later < 2; later++) {
            rig_fail_call(nth + 1, later);
            noticed += meets_failure(which);
        }
        fired = rig_count().failed_calls;
    }
    print_message("%s: %llu calls\n", which->name, (unsigned long long)nth);
    assert_true(noticed >= nth - 1);
}

static void sweep_list(const scenario *list, void (*sweep)(const scenario *)) {
    for (; list->name; list++) {
        if (rig_is_staged() && !list->transfers)
            continue;
        assert_false(meets_failure(list));
        sweep(list);
    }
}

static void sweep_all(void (*sweep)(const scenario *)) {
    sweep_list(scenarios_of_work, sweep);
    sweep_list(scenarios_of_programs, sweep);
}

static void any_host_allocation_can_fail_once_or_from_then_on(void **state) {
    (void)state;
    given_any_back_end_but("cuda", "NVRTC would compile again for many of the allocations");
    sweep_all(sweep_allocations);
}

static void any_back_end_call_can_fail_once_or_from_then_on(void **state) {
    (void)state;
    sweep_all(sweep_calls);
}

static int stop_failing(void **state) {
    (void)state;
    failing_allocation = 0;
    return 0;
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(any_host_allocation_can_fail_once_or_from_then_on, stop_failing),
        cmocka_unit_test(any_back_end_call_can_fail_once_or_from_then_on),
    };
    return RUN_ON_EVERY_RIG(argc, argv, tests);
}
