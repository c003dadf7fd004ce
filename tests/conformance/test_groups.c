/* Grids, local memory, barriers and sub-groups. */
#include "fixture.h"

#define SOURCE "conformance/groups.cl"

enum { ID_WORDS = 14 };

/* The kernel must have run exactly once for each work-item, and for none beyond them. */
static void expect_ids(fixture *t, quoin_launch_desc launch, const size_t items[3]) {
    uint32_t dimensions = launch.indirect ? 3 : launch.dimensions;
    size_t count = items[0] * items[1] * items[2], words = ID_WORDS * (count + 64);
    uint32_t *expected = given_memory(t, words * sizeof *expected), *next = expected;
    for (size_t i = 0; i < count; i++) {
        for (size_t axis = 0, rest = i; axis < 3; rest /= items[axis++]) {
            size_t id = rest % items[axis];
            size_t size = axis < dimensions ? launch.group_size[axis] : 1;
            *next++ = (uint32_t)id;
            *next++ = (uint32_t)(id % size);
            *next++ = (uint32_t)(id / size);
            *next++ = (uint32_t)((items[axis] + size - 1) / size);
        }
        *next++ = dimensions;
        *next++ = 1;
    }
    quoin_buffer *out = given_buffer(t, NULL, words * sizeof *expected);
    const quoin_launch_desc arguments = {QUOIN_ARGS(out)};
    launch.args = arguments.args;
    launch.arg_count = arguments.arg_count;

    quoin_launch(t->stream, given_kernel(t, SOURCE, "ids"), &launch);

    expect_elements(t, out, expected, words, sizeof *expected);
}

static void a_1d_grid_may_end_in_a_partial_group(void **state) {
    for (size_t n = 1; n < 200; n += 49)
        expect_ids(*state, (quoin_launch_desc){QUOIN_ITEMS(n), .group_size = {33}},
                   (size_t[]){n, 1, 1});
}

static void a_2d_grid_may_end_in_partial_groups(void **state) {
    expect_ids(*state, (quoin_launch_desc){QUOIN_ITEMS(37, 9), .group_size = {16, 4}},
               (size_t[]){37, 9, 1});
}

static void a_3d_grid_may_have_odd_groups(void **state) {
    expect_ids(*state, (quoin_launch_desc){QUOIN_ITEMS(11, 7, 8), .group_size = {5, 3, 3}},
               (size_t[]){11, 7, 8});
    expect_ids(*state, (quoin_launch_desc){QUOIN_GROUPS(2, 1, 3), .group_size = {5, 3, 3}},
               (size_t[]){10, 3, 9});
}

static void the_device_finds_an_indirect_grid(void **state) {
    quoin_buffer *counts = given_buffer(*state, (uint32_t[]){3, 2, 2}, 3 * sizeof(uint32_t));
    expect_ids(*state, (quoin_launch_desc){.indirect = counts, .group_size = {4, 2, 1}},
               (size_t[]){12, 4, 2});
}

static void an_empty_grid_does_nothing(void **state) {
    expect_ids(*state, (quoin_launch_desc){QUOIN_ITEMS(0), .group_size = {33}},
               (size_t[]){0, 1, 1});
}

static void expect_barriers_hold(fixture *t, int size) {
    enum { GROUPS = 5, MOST = 256 };
    int32_t in[GROUPS * MOST], expected[GROUPS * MOST] = {0};
    for (int i = 0; i < GROUPS * MOST; i++)
        in[i] = i * 37 % 101 - 50;
    for (int i = 0; i < GROUPS * size; i++) {
        int group = i / size, lane = i % size, source = (lane + group + 1) % size;
        if (group == 3)
            continue;
        for (int k = 0; k <= (group & 1 ? size - 1 - source : source); k++)
            expected[i] += in[group * size + k];
        expected[i] += group + 1 + (lane % 3 == 0 ? in[i] : lane % 3 == 1 ? i : lane);
    }
    quoin_buffer *out = given_buffer(t, NULL, sizeof expected);
    quoin_buffer *input = given_buffer(t, in, sizeof in);
    size_t bytes = (size_t)size * sizeof *in;

    quoin_launch(
        t->stream, given_kernel(t, SOURCE, "barriers"),
        &(quoin_launch_desc){QUOIN_GROUPS(GROUPS), .group_size = {(size_t)size},
                             QUOIN_ARGS(out, input, quoin_local(bytes), quoin_local(bytes))});

    expect_array(t, out, expected);
}

static void barriers_hold_in_loops_conditions_and_helpers(void **state) {
    expect_barriers_hold(*state, 256);
}

static void barriers_hold_in_a_group_of_odd_size(void **state) {
    expect_barriers_hold(*state, 37);
}

static void local_tiles_multiply_matrices(void **state) {
    fixture *t = *state;
    enum { ROWS = 29, COLUMNS = 17, DEPTH = 31 };
    float a[ROWS * DEPTH], b[DEPTH * COLUMNS], c[ROWS * COLUMNS] = {0};
    for (int i = 0; i < ROWS * DEPTH; i++)
        a[i] = (float)(i % 13 - 6);
    for (int i = 0; i < DEPTH * COLUMNS; i++)
        b[i] = (float)(i % 7 + 1);
    for (int i = 0; i < ROWS * COLUMNS; i++)
        for (int k = 0; k < DEPTH; k++)
            c[i] += a[i / COLUMNS * DEPTH + k] * b[k * COLUMNS + i % COLUMNS];
    quoin_buffer *left = given_buffer(t, a, sizeof a), *right = given_buffer(t, b, sizeof b);
    quoin_buffer *out = given_buffer(t, NULL, sizeof c);

    quoin_launch(t->stream, given_kernel(t, SOURCE, "matmul"),
                 &(quoin_launch_desc){QUOIN_GROUPS(2, 3),
                                      QUOIN_ARGS(out, left, right, ROWS, COLUMNS, DEPTH)});

    expect_array(t, out, c);
}

/* The group's last sub-group is a partial one. */
static void sub_groups_reduce_scan_shuffle_and_vote(void **state) {
    fixture *t = *state;
    given_features(t, QUOIN_FEATURE_SUB_GROUPS, "sub-groups");
    enum { WIDTH = 32, GROUP = 72, N = 2 * GROUP };
    int32_t in[N], expected[16 * N], *next = expected;
    for (int i = 0; i < N; i++)
        in[i] = i * 73 % 199 - 99;
    for (int i = 0; i < N; i++) {
        int index = i % GROUP / WIDTH, lane = i % GROUP % WIDTH;
        int size = GROUP - index * WIDTH < WIDTH ? GROUP - index * WIDTH : WIDTH;
        const int32_t *peers = in + i - lane;
        int32_t sum = 0, least = 100, most = -100, running = 0, highest = 0;
        uint32_t votes = 0;
        for (int k = 0; k < size; k++) {
            sum += peers[k];
            least = peers[k] < least ? peers[k] : least;
            most = peers[k] > most ? peers[k] : most;
            votes |= (uint32_t)(k % 3 && peers[k] > 0) << k;
            if (k == lane) {
                running = sum;
                highest = most;
            }
        }
        const int32_t row[16] = {lane,
                                 size,
                                 index,
                                 3,
                                 sum,
                                 least,
                                 most,
                                 sum,
                                 running,
                                 running - in[i],
                                 highest,
                                 peers[3],
                                 peers[(lane * 7 + 1) % size],
                                 peers[lane ^ 5],
                                 (most > 90) + 2 * (least > -90),
                                 lane % 3 ? (int32_t)votes : -1};
        memcpy(next, row, sizeof row);
        next += 16;
    }
    quoin_buffer *out = given_buffer(t, NULL, sizeof expected);
    quoin_buffer *input = given_buffer(t, in, sizeof in);

    quoin_launch(
        t->stream, given_kernel(t, SOURCE, "sub_groups"),
        &(quoin_launch_desc){QUOIN_ITEMS(N), .group_size = {GROUP}, QUOIN_ARGS(out, input)});

    expect_array(t, out, expected);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        device_test(a_1d_grid_may_end_in_a_partial_group),
        device_test(a_2d_grid_may_end_in_partial_groups),
        device_test(a_3d_grid_may_have_odd_groups),
        device_test(the_device_finds_an_indirect_grid),
        device_test(an_empty_grid_does_nothing),
        device_test(barriers_hold_in_loops_conditions_and_helpers),
        device_test(barriers_hold_in_a_group_of_odd_size),
        device_test(local_tiles_multiply_matrices),
        device_test(sub_groups_reduce_scan_shuffle_and_vote),
    };
    return RUN_ON_EVERY_DEVICE(argc, argv, tests);
}
