/* A launch that runs in slices is still one launch. */
#include <stdio.h>

#include "words.h"

enum { FIELDS = 12, NO_GROUP = INT32_MAX };

static quoin_kernel *given_slices_kernel(fixture *t, const char *name) {
    return given_kernel(t, "runtime/slices.cl", name);
}

static uint64_t batches_of(fixture *t) {
    return quoin_device_stats(t->device).batches;
}

static void expect_described(fixture *t, quoin_kernel *describe, const size_t items[3],
                             const size_t origin[3], bool indirect) {
    static const size_t size[3] = {2, 2, 1};
    size_t count = items[0] * items[1] * items[2];
    uint32_t groups[3], *expected = given_memory(t, count * FIELDS * sizeof *expected);
    for (size_t axis = 0; axis < 3; axis++)
        groups[axis] = (uint32_t)((items[axis] + size[axis] - 1) / size[axis]);
    for (size_t at = 0; at < count; at++) {
        for (size_t axis = 0, rest = at; axis < 3; rest /= items[axis++]) {
            size_t id = rest % items[axis];
            const uint32_t fields[] = {(uint32_t)(origin[axis] + id), (uint32_t)(id / size[axis]),
                                       groups[axis], (uint32_t)items[axis]};
            memcpy(expected + at * FIELDS + 4 * axis, fields, sizeof fields);
        }
    }

    quoin_buffer *out = given_buffer(t, NULL, count * FIELDS * sizeof *expected);
    quoin_launch_desc desc = {QUOIN_ARGS(out, 3u)};
    memcpy(desc.group_size, size, sizeof size);
    memcpy(desc.origin, origin, sizeof desc.origin);
    if (indirect) {
        desc.indirect = given_buffer(t, groups, sizeof groups);
    } else {
        desc.dimensions = 3;
        memcpy(desc.items, items, sizeof desc.items);
    }
    expect_success(quoin_stream_sync(t->stream));
    uint64_t before = batches_of(t);
    assert_int_equal(quoin_launch(t->stream, describe, &desc), QUOIN_OK);
    expect_success(quoin_stream_sync(t->stream));
    assert_true(batches_of(t) - before > 1);
    expect_elements(t, out, expected, count * FIELDS, sizeof *expected);
}

/* The grids are cut within rows, between rows and between planes. */
static void slices_see_the_ids_and_counts_of_the_whole_launch(void **state) {
    fixture *t = *state;
    given_slicing_device(t, NULL);
    quoin_kernel *describe = given_slices_kernel(t, "describe");
    const size_t whole[][3] = {{46, 2, 1}, {2, 22, 1}, {4, 4, 9}, {14, 10, 3}, {10, 6, 5}};
    const size_t ragged[3] = {13, 7, 3}, origins[][3] = {{0, 0, 0}, {100, 7, 3000}};
    for (size_t o = 0; o < 2; o++) {
        for (size_t i = 0; i < sizeof whole / sizeof *whole; i++) {
            expect_described(t, describe, whole[i], origins[o], false);
            expect_described(t, describe, whole[i], origins[o], true);
        }
        expect_described(t, describe, ragged, origins[o], false);
    }
}

static void when_marked(fixture *t, quoin_kernel *mark, quoin_buffer *out, const size_t groups[3],
                        uint32_t bad_group) {
    quoin_launch(t->stream, mark,
                 &(quoin_launch_desc){QUOIN_GROUPS(groups[0], groups[1], groups[2]),
                                      .group_size = {1, 1, 1}, QUOIN_ARGS(out, bad_group)});
}

static void a_grid_may_have_more_than_65535_groups_along_y_and_z(void **state) {
    fixture *t = *state;
    quoin_kernel *mark = given_slices_kernel(t, "mark_groups");
    const size_t grids[][3] = {{1, 100000, 1}, {2, 1, 70000}, {1, 65536, 2}};
    for (size_t i = 0; i < sizeof grids / sizeof *grids; i++) {
        size_t count = grids[i][0] * grids[i][1] * grids[i][2];
        uint32_t *expected = given_memory(t, count * sizeof *expected);
        for (size_t group = 0; group < count; group++)
            expected[group] = (uint32_t)(group + grids[i][1] + grids[i][2]);
        quoin_buffer *out = given_buffer(t, NULL, count * sizeof *expected);
        when_marked(t, mark, out, grids[i], NO_GROUP);
        expect_elements(t, out, expected, count, sizeof *expected);
    }
}

static void a_fault_in_one_slice_fails_the_whole_and_ends_it(void **state) {
    enum { GROUPS = 3000 };
    fixture *t = *state;
    given_slicing_device(t, NULL);
    quoin_kernel *mark = given_slices_kernel(t, "mark_groups");
    quoin_buffer *out = given_buffer(t, NULL, GROUPS * sizeof(uint32_t));
    uint64_t before = batches_of(t);
    when_marked(t, mark, out, (size_t[]){1, GROUPS, 1}, 20);
    quoin_buffer *first = keep_buffer(t, quoin_buffer_view(out, 0, 4));
    assert_contains(expect_read_fails(t, first, QUOIN_ASSERTION_FAILED), "work-item (0, 20, 0)");
    assert_true(batches_of(t) - before < 30);
    expect_failure(t, quoin_stream_sync(t->stream), QUOIN_ASSERTION_FAILED);

    quoin_fill(t->stream, out, 0, GROUPS * sizeof(uint32_t), "", 1);
    expect_success(quoin_stream_sync(t->stream));
    rig_fault_next_batch(t->stream, QUOIN_WATCHDOG);
    when_marked(t, mark, out, (size_t[]){1, GROUPS, 1}, NO_GROUP);
    expect_read_fails(t, first, QUOIN_WATCHDOG);
    expect_failure(t, quoin_stream_sync(t->stream), QUOIN_WATCHDOG);
}

static void indirect_counts_that_are_empty_or_too_large_run_nothing(void **state) {
    fixture *t = *state;
    given_slicing_device(t, NULL);
    quoin_kernel *describe = given_slices_kernel(t, "describe");
    const uint32_t counts[][3] = {{7, 0, 1}, {1, UINT32_MAX, 1}, {INT32_MAX, INT32_MAX, INT32_MAX}};
    for (size_t i = 0; i < 3; i++) {
        quoin_buffer *out = given_words(t, "out", 5);
        quoin_launch(t->stream, describe,
                     &(quoin_launch_desc){.indirect = given_buffer(t, counts[i], sizeof counts[i]),
                                          .group_size = {2, 2, 1},
                                          QUOIN_ARGS(out, 3u)});
        if (i == 0)
            expect_words(t->stream, out, 5);
        else
            expect_read_fails(t, out, QUOIN_RESOURCE_LIMIT);
    }
    expect_failure(t, quoin_stream_sync(t->stream), QUOIN_RESOURCE_LIMIT);
}

static void count_bytes(void *user, const char *text, size_t size) {
    (void)text;
    *(size_t *)user += size;
}

static void slices_print_and_are_profiled_as_one_launch(void **state) {
    fixture *t = *state;
    size_t printed = 0;
    given_slicing_device(t, &(quoin_device_desc){.print = count_bytes, .user = &printed});
    quoin_kernel *announce = given_slices_kernel(t, "announce");
    quoin_timing timing;
    quoin_profile *profile = quoin_profile_begin(t->stream);
    quoin_launch(t->stream, announce,
                 &(quoin_launch_desc){QUOIN_GROUPS(1, 10), .group_size = {1, 1}});
    expect_success(quoin_profile_end(profile, &timing));
    assert_int_equal(timing.launches, 1);
    assert_true(timing.device_ns > 0);
    assert_int_equal(printed, strlen("0,1,2,3,4,5,6,7,8,9,"));
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        rig_test(slices_see_the_ids_and_counts_of_the_whole_launch),
        rig_test(a_grid_may_have_more_than_65535_groups_along_y_and_z),
        rig_test(a_fault_in_one_slice_fails_the_whole_and_ends_it),
        rig_test(indirect_counts_that_are_empty_or_too_large_run_nothing),
        rig_test(slices_print_and_are_profiled_as_one_launch),
    };
    return RUN_ON_EVERY_RIG(argc, argv, tests);
}
