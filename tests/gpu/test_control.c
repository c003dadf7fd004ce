/* A GPU kernel obeys its header and its control block, as base/abi.h describes them. */
#include <stdio.h>

#include "gpu/rig.h"

enum { GROUP = 64, INDIRECT = QUOIN_VARIANT_INDIRECT };

static const quoin_variant plain = {{GROUP, 1, 1}, .flags = 0},
                           indirect = {{GROUP, 1, 1}, .flags = INDIRECT};

#define GROUPS(x) ((const uint32_t[]){x, 1, 1})

static void add_command(quoin_abi_command_set *set, uint32_t number) {
    set->words[number / 32] |= 1U << number % 32;
}

static void expect_site(const rig *t, uint32_t site) {
    if (t->host->fault.site != site)
        fail_msg("'%s' has site %#x, not %#x", t->manifest.name, t->host->fault.site, site);
}

/* `others` are the commands that had faulted before. */
static void expect_alarm(const rig *t, quoin_abi_command_set others) {
    add_command(&others, t->header.number);
    assert_memory_equal(&t->host->control.faulted, &others, sizeof others);
    assert_int_not_equal(t->host->control.alarm, 0);
}

/* ---- Slices ---- */

typedef struct slice {
    uint32_t first[3], groups[3];
} slice;

static void when_slice_runs(rig *t, slice part) {
    memcpy(t->header.first_group, part.first, sizeof part.first);
    memcpy(t->dispatch.groups, part.groups, sizeof part.groups);
    when_run(t);
}

static void slices_give_the_ids_and_counts_of_the_whole_launch(void **state) {
    rig *t = *state;
    enum { WIDTH = 5 * 4, HEIGHT = 4 * 2, DEPTH = 3, ITEMS = WIDTH * HEIGHT * DEPTH };
    const slice parts[] = {{{0, 0, 0}, {2, 1, 1}}, {{2, 0, 0}, {3, 1, 1}}, {{0, 1, 0}, {5, 3, 1}},
                           {{0, 0, 1}, {5, 4, 1}}, {{0, 0, 2}, {5, 3, 1}}, {{0, 3, 2}, {5, 1, 1}}};
    const uint32_t flags[] = {0, QUOIN_VARIANT_ORIGIN, INDIRECT | QUOIN_VARIANT_ORIGIN};
    for (size_t i = 0; i < QUOIN_COUNT(flags); i++) {
        given_kernel(t, "ids", (quoin_variant){{4, 2, 1}, .flags = flags[i]}, QUOIN_CHECKS_REPORT);
        given_launch(t, (const uint32_t[]){5, 4, 3}, ITEMS, 0);
        uint64_t *origin = t->header.origin;
        for (size_t axis = 0; i && axis < 3; axis++)
            origin[axis] = 100 * (axis + 1);
        for (size_t j = 0; j < QUOIN_COUNT(parts); j++)
            when_slice_runs(t, parts[j]);
        expect_site(t, 0);
        for (uint32_t at = 0; at < ITEMS; at++) {
            uint64_t x = origin[0] + at % WIDTH, y = origin[1] + at / WIDTH % HEIGHT;
            uint64_t z = origin[2] + at / (WIDTH * HEIGHT);
            assert_int_equal(t->host->out[at], (uint32_t)(((1021 + z) * 1021 + y) * 1021 + x));
        }
    }
}

/* Each slice has more work-items than a GPU holds at once. Only some of them suit coarsening. */
static void expect_large_slices_exact(rig *t, const char *name) {
    enum { STEP = 8000, ALL = 4 * STEP + 3, ITEMS = ALL * GROUP - 9 };
    given_kernel(t, name, plain, QUOIN_CHECKS_REPORT);
    assert_true(t->manifest.flags & QUOIN_MANIFEST_COARSENED);
    const uint32_t cuts[] = {0, STEP, 2 * STEP + 1, 3 * STEP, ALL};
    for (size_t i = 0; i + 1 < QUOIN_COUNT(cuts); i++) {
        uint32_t culprit = (cuts[i] + 6) * GROUP + 5;
        given_launch(t, GROUPS(ALL), RIG_OUT_WORDS, culprit);
        t->header.items[0] = ITEMS;
        when_slice_runs(t, (slice){{cuts[i]}, {cuts[i + 1] - cuts[i], 1, 1}});
        assert_in_range(t->host->fault.site, 1, t->manifest.site_count);
        assert_int_equal(t->host->fault.item[0], culprit);
        for (uint32_t id = 0; id < RIG_OUT_WORDS; id++) {
            bool runs = id / GROUP >= cuts[i] && id / GROUP < cuts[i + 1] && id < ITEMS;
            assert_int_equal(t->host->out[id], runs && id != culprit ? id + 1 : 0);
        }
    }
}

static void large_slices_run_their_own_groups_and_no_others(void **state) {
    rig *t = *state;
    if (t->ops != &quoin_cuda_ops) {
        print_message("skipped, as only CUDA coarsens\n");
        skip();
    }
    expect_large_slices_exact(t, "light");
    expect_large_slices_exact(t, "light_wide");
}

static void indirect_counts_may_be_tall_or_empty_or_too_large(void **state) {
    rig *t = *state;
    const struct {
        uint32_t counts[3], site;
    } cases[] = {{{2, 70000, 1}, 0},
                 {{1, 1, 70000}, 0},
                 {{3, 0, 5}, QUOIN_ABI_SITE_EMPTY},
                 {{3, 5, 0}, QUOIN_ABI_SITE_EMPTY},
                 {{1, 1U << 31, 1}, QUOIN_ABI_SITE_GRID},
                 {{1 << 22, 1 << 21, 1 << 20}, QUOIN_ABI_SITE_GRID}};
    given_kernel(t, "count_groups", (quoin_variant){{1, 1, 1}, .flags = INDIRECT},
                 QUOIN_CHECKS_REPORT);
    for (size_t i = 0; i < QUOIN_COUNT(cases); i++) {
        const uint32_t *counts = cases[i].counts;
        given_launch(t, GROUPS(1), 1, 0);
        given_indirect_counts(t, counts);
        t->header.number = 77;
        when_run(t);
        expect_site(t, cases[i].site);
        assert_int_equal(t->host->out[0], cases[i].site ? 0 : counts[0] * counts[1] * counts[2]);
        if (cases[i].site == QUOIN_ABI_SITE_GRID)
            expect_alarm(t, (quoin_abi_command_set){0});
        else
            assert_int_equal(t->host->control.alarm, 0);
    }
}

/* ---- Faults and guards ---- */

static void a_fault_names_its_work_item_and_its_command(void **state) {
    rig *t = *state;
    given_kernel(t, "light", (quoin_variant){{GROUP, 1, 1}, .flags = QUOIN_VARIANT_ORIGIN},
                 QUOIN_CHECKS_REPORT);
    const uint16_t numbers[] = {0, 37, QUOIN_ABI_COMMAND_NUMBERS - 1};
    for (size_t i = 0; i < QUOIN_COUNT(numbers); i++) {
        given_launch(t, (const uint32_t[]){4, 2, 3}, 1000, 200);
        t->header.origin[0] = 7;
        t->header.origin[2] = 30;
        t->header.number = numbers[i];
        t->header.epoch = UINT8_MAX;
        when_slice_runs(t, (slice){{1, 1, 2}, {3, 1, 1}});
        assert_in_range(t->host->fault.site, 1, t->manifest.site_count);
        assert_memory_equal(t->host->fault.item, ((const uint64_t[]){200, 1, 32}), 24);
        expect_alarm(t, (quoin_abi_command_set){0});
    }
}

static void the_control_block_leaves_room_for_every_buffer(void **state) {
    rig *t = *state;
    given_kernel(t, "many_buffers", plain, QUOIN_CHECKS_REPORT);
    assert_int_equal(t->manifest.binding_count, 28);
    given_launch(t, GROUPS(1), 1, 0);
    t->host->started = 2;
    when_run(t);
    assert_int_equal(t->host->out[0], 1 + 27 * 2);
    given_launch(t, GROUPS(1), 1, 1);
    when_run(t);
    expect_alarm(t, (quoin_abi_command_set){0});
}

static void expect_guard_obeyed(rig *t) {
    const struct { uint32_t faulted, guarded; } cases[] = {{5, 5}, {5, 6}, {5, 37}, {1023, 1023}};
    for (size_t i = 0; i < QUOIN_COUNT(cases); i++) {
        bool is_skipped = cases[i].faulted == cases[i].guarded;
        given_launch(t, GROUPS(300), 300 * GROUP, 1);
        if (t->manifest.variant.flags & QUOIN_VARIANT_INDIRECT)
            given_indirect_counts(t, GROUPS(300));
        t->header.number = 500;
        t->header.flags = QUOIN_ABI_TEST_GUARD | QUOIN_ABI_TEST_EPOCH;
        add_command(guard_of(t), 300);
        add_command(guard_of(t), cases[i].guarded);
        t->host->control.alarm = 1;
        add_command(&t->host->control.faulted, cases[i].faulted);
        quoin_abi_command_set before = t->host->control.faulted;
        when_run(t);
        expect_site(t, is_skipped ? QUOIN_ABI_SITE_SKIPPED : 0);
        assert_int_equal(t->host->out[0] == 0, is_skipped);
        if (is_skipped)
            expect_alarm(t, before);
    }
}

static void a_kernel_is_skipped_only_if_a_command_in_its_guard_has_faulted(void **state) {
    given_kernel(*state, "walk", plain, QUOIN_CHECKS_REPORT);
    expect_guard_obeyed(*state);
    given_kernel(*state, "ids", plain, QUOIN_CHECKS_OFF);
    expect_guard_obeyed(*state);
    given_kernel(*state, "count_groups", indirect, QUOIN_CHECKS_REPORT);
    expect_guard_obeyed(*state);
}

/* ---- Cancelling ---- */

static void expect_epoch_obeyed(rig *t, const char *name, uint8_t flags) {
    const struct {
        uint32_t queue;
        uint8_t command;
        bool runs;
    } cases[] = {{9, 9, true},   {10, 9, false}, {8, 9, true},   {256, 255, false},
                 {265, 9, true}, {255, 0, true}, {100, 0, false}};
    given_kernel(t, name, plain, QUOIN_CHECKS_REPORT);
    for (size_t i = 0; i < QUOIN_COUNT(cases); i++) {
        given_launch(t, GROUPS(500), 1 + GROUP, 3);
        t->header.flags = QUOIN_ABI_TEST_EPOCH | flags;
        t->header.epoch = cases[i].command;
        t->host->control.epoch = cases[i].queue;
        when_run(t);
        expect_site(t, cases[i].runs ? 0 : QUOIN_ABI_SITE_CANCELLED);
        assert_int_equal(t->host->out[0], cases[i].runs ? 500 : 0);
    }
}

static void no_group_gets_far_if_the_epoch_is_ahead(void **state) {
    expect_epoch_obeyed(*state, "slow_groups", QUOIN_ABI_MANY_GROUPS);
    expect_epoch_obeyed(*state, "brief_groups", QUOIN_ABI_MANY_GROUPS);
    expect_epoch_obeyed(*state, "nested_groups", 0);
}

/* The launch would take about a minute. */
static void a_launch_of_many_groups_stops_between_them(void **state) {
    rig *t = *state;
    bool is_cuda = t->ops == &quoin_cuda_ops;
    const uint32_t groups = is_cuda ? 1 << 22 : 1 << 16, trips = is_cuda ? 1 << 21 : 1 << 14;
    for (int is_indirect = 0; is_indirect < 2; is_indirect++) {
        given_kernel(t, "slow_groups", is_indirect ? indirect : plain, QUOIN_CHECKS_REPORT);
        given_launch(t, GROUPS(groups), 1 + GROUP, trips);
        if (is_indirect)
            given_indirect_counts(t, GROUPS(groups));
        t->header.flags = QUOIN_ABI_TEST_EPOCH | QUOIN_ABI_MANY_GROUPS;
        when_submitted(t);
        when_cancelled(t);
        when_finished(t);
        expect_site(t, QUOIN_ABI_SITE_CANCELLED);
        assert_true(t->host->out[0] < groups / 2);
    }
}

static void expect_cancelled(rig *t, const char *name, quoin_variant variant, quoin_checks checks) {
    enum { COUNT = 3000 };
    given_kernel(t, name, variant, checks);
    given_launch(t, GROUPS(COUNT), 1, 0);
    if (variant.flags & QUOIN_VARIANT_INDIRECT)
        given_indirect_counts(t, GROUPS(COUNT));
    t->header.flags = QUOIN_ABI_TEST_EPOCH;
    t->header.number = 40;
    when_submitted(t);
    when_cancelled(t);
    when_finished(t);
    expect_site(t, QUOIN_ABI_SITE_CANCELLED);
    expect_alarm(t, (quoin_abi_command_set){0});
}

/* Only Apple silicon is known to let a work-item end while others wait at a barrier. */
static bool may_end_alone(const rig *t) {
    return t->ops == &quoin_cuda_ops || t->info.target.features & QUOIN_TARGET_TILES;
}

static void an_endless_loop_stops_and_nothing_after_it_runs(void **state) {
    const char *const names[] = {"idle", "arithmetic", "counted_nest", "calls"};
    for (size_t i = 0; i < QUOIN_COUNT(names); i++)
        expect_cancelled(*state, names[i], plain, QUOIN_CHECKS_OFF);
}

static void a_counted_loop_stops_even_if_it_never_reaches_its_limit(void **state) {
    const char *const names[] = {"counts_far",       "counts_away",        "strides_far",
                                 "stands_still",     "wraps_at_limit",     "wraps_past_limit",
                                 "wraps_below_zero", "wraps_when_widened", "doubles_to_zero"};
    for (size_t i = 0; i < QUOIN_COUNT(names); i++)
        expect_cancelled(*state, names[i], plain, QUOIN_CHECKS_OFF);
}

/* Each launch has work-items on both sides of a strip's length, or of twice that. */
static void a_loop_in_strips_runs_each_trip_once(void **state) {
    rig *t = *state;
    enum { LOOPS = 17 };
    const uint32_t least_trips[] = {0, 101, 1002, 2015};
    given_kernel(t, "trips", plain, QUOIN_CHECKS_REPORT);
    for (size_t i = 0; i < QUOIN_COUNT(least_trips); i++) {
        given_launch(t, GROUPS(1), LOOPS * GROUP, least_trips[i]);
        when_run(t);
        expect_site(t, 0);
        for (uint32_t trips = 0, x = 0; trips < least_trips[i] + GROUP; trips++, x = x * 3 + 1)
            for (uint32_t loop = 0; loop < LOOPS && trips >= least_trips[i]; loop++)
                if (t->host->out[loop * GROUP + trips - least_trips[i]] != x)
                    fail_msg("loop %u does not run %u trips", loop, trips);
    }
}

static void a_group_in_strips_runs_each_trip_once(void **state) {
    rig *t = *state;
    const uint32_t trips[] = {0, 1, 1024, 1025, 2100};
    given_kernel(t, "trips_together", plain, QUOIN_CHECKS_REPORT);
    for (size_t i = 0; i < QUOIN_COUNT(trips); i++) {
        given_launch(t, GROUPS(1), GROUP, trips[i]);
        when_run(t);
        expect_site(t, 0);
        for (uint32_t id = 0; id < GROUP; id++)
            assert_int_equal(t->host->out[id], (id + trips[i]) % GROUP + trips[i]);
    }
}

static void a_group_stops_together(void **state) {
    rig *t = *state;
    expect_cancelled(t, "barriers", plain, QUOIN_CHECKS_OFF);
    expect_cancelled(t, "counted_barriers", plain, QUOIN_CHECKS_OFF);
    expect_cancelled(t, "straggler", plain, QUOIN_CHECKS_REPORT);
    if (!may_end_alone(t))
        return;
    expect_cancelled(t, "straggler", plain, QUOIN_CHECKS_OFF);
    expect_cancelled(t, "straggler", indirect, QUOIN_CHECKS_OFF);
}

static void a_sub_group_stops_together(void **state) {
    rig *t = *state;
    if (!(t->info.target.features & QUOIN_TARGET_SUB_GROUPS)) {
        print_message("skipped, as the device has no sub-groups\n");
        skip();
    }
    expect_cancelled(t, "votes", plain, QUOIN_CHECKS_OFF);
    expect_cancelled(t, "straggling_lane", plain, QUOIN_CHECKS_OFF);
}

static rig the_rig;

static int begin(void **state) {
    *state = &the_rig;
    return 0;
}

int main(int argc, char **argv) {
    quoin_error *absence = rig_open(&the_rig);
    if (absence)
        return status_without_device(absence);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(slices_give_the_ids_and_counts_of_the_whole_launch),
        cmocka_unit_test(large_slices_run_their_own_groups_and_no_others),
        cmocka_unit_test(indirect_counts_may_be_tall_or_empty_or_too_large),
        cmocka_unit_test(a_fault_names_its_work_item_and_its_command),
        cmocka_unit_test(the_control_block_leaves_room_for_every_buffer),
        cmocka_unit_test(a_kernel_is_skipped_only_if_a_command_in_its_guard_has_faulted),
        cmocka_unit_test(no_group_gets_far_if_the_epoch_is_ahead),
        cmocka_unit_test(a_launch_of_many_groups_stops_between_them),
        cmocka_unit_test(an_endless_loop_stops_and_nothing_after_it_runs),
        cmocka_unit_test(a_counted_loop_stops_even_if_it_never_reaches_its_limit),
        cmocka_unit_test(a_loop_in_strips_runs_each_trip_once),
        cmocka_unit_test(a_group_in_strips_runs_each_trip_once),
        cmocka_unit_test(a_group_stops_together),
        cmocka_unit_test(a_sub_group_stops_together),
    };
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    int failures = cmocka_run_group_tests(tests, begin, NULL);
    rig_close(&the_rig);
    return failures;
}
