/* Edge cases of the GPU emitters and of CUDA's batches. Every device must give the same results. */
#include <stdio.h>

#include "conformance/fixture.h"

#define FILE_NAME "cuda/emitted.cl"

static void no_index_wraps_back_inside(void **state) {
    fixture *t = *state;
    quoin_kernel *kernel = given_kernel(t, FILE_NAME, "far_index");
    const int32_t values[8] = {10, 11, 12, 13, 14, 15, 16, 17};
    const uint32_t indices[] = {
        0, 2, 3, 4, 5, 10, 11, 34, 35, -1, -3, -4, 1U << 30, 1U << 31, (1U << 31) + 2, INT32_MAX};
    quoin_buffer *in = given_buffer(t, values, sizeof values);
    for (int form = 0; form < 5; form++) {
        for (size_t i = 0; i < sizeof indices / sizeof *indices; i++) {
            int64_t at = form == 0 || form == 2 ? (int64_t)indices[i] : (int32_t)indices[i];
            at += form < 2 ? 3 : -3;
            quoin_buffer *out = given_buffer(t, NULL, 4);
            quoin_launch(
                t->stream, kernel,
                &(quoin_launch_desc){QUOIN_ITEMS(1), QUOIN_ARGS(out, in, indices[i], form)});
            if (at < 0 || at >= (form == 4 ? 32 : 8)) {
                expect_failure(t, quoin_buffer_wait(out), QUOIN_OUT_OF_BOUNDS);
                continue;
            }
            int32_t expected = form == 4 ? ((const uint8_t *)values)[at] : values[at];
            expect_elements(t, out, &expected, 1, sizeof expected);
        }
    }
    quoin_error_release(quoin_stream_sync(t->stream));
}

static uint32_t after_trips(int64_t first, int64_t limit, int64_t step) {
    uint32_t count = 1;
    for (int64_t i = first; step > 0 ? i < limit : i > limit; i += step)
        count = count * 3 + (count >> 5 ^ (uint32_t)i);
    return count;
}

static void a_loop_far_from_its_limit_makes_the_right_trips(void **state) {
    fixture *t = *state;
    quoin_kernel *kernel = given_kernel(t, FILE_NAME, "far_limits");
    const int32_t ends[][2] = {
        {2000000000, -2000000000}, {INT32_MAX - 5, INT32_MIN + 100}, {65531, INT32_MIN}, {0, 100}};
    for (size_t c = 0; c < sizeof ends / sizeof *ends; c++) {
        int32_t first = ends[c][0], limit = ends[c][1];
        uint32_t at_least_once = after_trips(first, limit > first ? limit : first + 1, 3);
        uint32_t from_limit = after_trips(limit, first / 2, 1 << 24);
        uint32_t expected[] = {at_least_once,
                               at_least_once,
                               from_limit,
                               from_limit,
                               after_trips(limit, first / 2, 9 << 20),
                               after_trips(first, limit, 1 << 30),
                               after_trips(INT32_MAX, INT32_MAX - 7, -2)};
        quoin_buffer *out = given_buffer(t, NULL, sizeof expected);
        quoin_launch(t->stream, kernel,
                     &(quoin_launch_desc){QUOIN_ITEMS(1), QUOIN_ARGS(out, first, limit, 9,
                                                                     INT32_MAX, INT32_MAX - 5)});
        expect_array(t, out, expected);
    }
}

static void vectors_move_at_every_alignment(void **state) {
    fixture *t = *state;
    quoin_kernel *kernel = given_kernel(t, FILE_NAME, "shifted_vectors");
    uint8_t bytes[160];
    for (size_t i = 0; i < sizeof bytes; i++)
        bytes[i] = (uint8_t)(i + 90);
    quoin_buffer *in = given_buffer(t, bytes, sizeof bytes);
    for (size_t shift = 0; shift < 16; shift++) {
        uint8_t expected[408] = {0};
        memcpy(expected + 15 - shift, bytes + shift, 16);
        memcpy(expected + 2 * (31 - shift), bytes + 2 * shift, 16);
        memcpy(expected + 4 * (47 - shift), bytes + 4 * shift, 12);
        memcpy(expected + 8 * (47 - shift), bytes + 8 * shift, 32);
        quoin_buffer *out = given_buffer(t, NULL, sizeof expected);
        quoin_launch(t->stream, kernel,
                     &(quoin_launch_desc){QUOIN_ITEMS(1), QUOIN_ARGS(out, in, shift)});
        expect_array(t, out, expected);
    }
}

static void model_early_exits(uint32_t *totals, uint32_t first, uint32_t end) {
    bool left[32] = {0};
    for (uint32_t round = 0; round < 6; round++) {
        uint32_t evens = 0, reached = 0;
        for (uint32_t id = first; id < end; id += 2) {
            left[id - first] |= id % 7 == round;
            evens += left[id - first] ? 0 : id;
        }
        for (uint32_t id = first; id < end; id++)
            if (id % 2 == 0 ? !left[id - first] : id % 5 != round)
                totals[id] += (id % 2 == 0 ? evens : 0) + ++reached * (round + 1);
    }
    for (uint32_t id = first; id < end; id++)
        totals[id] += end - 1;
}

static void sub_groups_follow_the_lanes_that_stay(void **state) {
    fixture *t = *state;
    given_features(t, QUOIN_FEATURE_SUB_GROUPS, "sub-groups");
    enum { GROUP = 40, ITEMS = 67 };
    uint32_t expected[ITEMS] = {0};
    model_early_exits(expected, 0, 32);
    model_early_exits(expected, 32, GROUP);
    model_early_exits(expected, GROUP, ITEMS);
    quoin_buffer *out = given_buffer(t, NULL, sizeof expected);
    quoin_launch(t->stream, given_kernel(t, FILE_NAME, "early_exits"),
                 &(quoin_launch_desc){QUOIN_ITEMS(ITEMS), .group_size = {GROUP}, QUOIN_ARGS(out)});
    expect_array(t, out, expected);
}

static void tiles_transpose_at_any_stride(void **state) {
    fixture *t = *state;
    given_features(t, QUOIN_FEATURE_TILES, "tiles");
    quoin_kernel *kernel = given_kernel(t, FILE_NAME, "flipped_tiles");
    for (size_t stride = 17; stride <= 24; stride += 7) {
        float values[2 * 16 * 24], expected[16 * 24];
        uint64_t seed = stride;
        for (size_t i = 0; i < sizeof values / sizeof *values; i++)
            values[i] = (float)(next_random(&seed) >> 20 & 15) + 1;
        memcpy(expected, values, sizeof expected);
        quoin_buffer *c = given_buffer(t, expected, sizeof expected);
        for (size_t row = 0; row < 16; row++)
            for (size_t column = 0; column < 16; column++)
                for (size_t k = 0; k < 16; k++)
                    expected[column * stride + row] +=
                        2 * values[k * stride + row] * values[(16 + column) * stride + k];
        quoin_buffer *in = given_buffer(t, values, sizeof values);
        quoin_buffer *scratch = given_buffer(t, NULL, sizeof values / 2);
        quoin_launch(t->stream, kernel,
                     &(quoin_launch_desc){QUOIN_GROUPS(1), QUOIN_ARGS(c, in, scratch, stride)});
        expect_array(t, c, expected);

        quoin_buffer *cut = keep_buffer(t, quoin_buffer_view(c, 0, (15 * stride + 15) * 4));
        quoin_launch(t->stream, kernel,
                     &(quoin_launch_desc){QUOIN_GROUPS(1), QUOIN_ARGS(cut, in, scratch, stride)});
        expect_failure(t, quoin_stream_sync(t->stream), QUOIN_OUT_OF_BOUNDS);
    }
}

enum { COARSENED_HEIGHT = 3001 }; /* more work-items than any GPU holds at once */

static void expect_each_work_item_once(fixture *t, int height) {
    enum { WIDTH = 165, GROUP = 32, GROUPS = 6 };
    static int32_t values[WIDTH], expected[WIDTH * COARSENED_HEIGHT];
    memset(expected, 0, sizeof expected);
    for (int i = 0; i < WIDTH * height; i++) {
        int x = i % WIDTH, odd = x > 40 ? x / GROUP * 100 + GROUPS : 7;
        values[x] = -x;
        expected[i] = x % 3 == 0 ? 0 : x % 2 == 0 ? -x : odd;
    }
    quoin_kernel *kernel = given_kernel(t, FILE_NAME, "short_branches");
    quoin_buffer *in = given_buffer(t, values, sizeof values);
    quoin_buffer *out = given_buffer(t, NULL, sizeof expected);
    quoin_launch_desc desc = {QUOIN_ITEMS(WIDTH, height), .group_size = {GROUP, 2},
                              QUOIN_ARGS(out, in, 0)};
    quoin_launch(t->stream, kernel, &desc);
    expect_array(t, out, expected);

    const struct {
        int shift;
        const char *index;
    } faults[] = {{-3, "in[-1]"}, {2, "in[166]"}};
    for (size_t i = 0; i < 2; i++) {
        desc.args = (quoin_arg[]){
            QUOIN_ARG_LIST(given_buffer(t, NULL, sizeof expected), in, faults[i].shift)};
        quoin_launch(t->stream, kernel, &desc);
        assert_contains(expect_failure(t, quoin_stream_sync(t->stream), QUOIN_OUT_OF_BOUNDS),
                        faults[i].index);
    }
}

static void a_short_kernel_runs_each_work_item_once(void **state) {
    expect_each_work_item_once(*state, 3);
    expect_each_work_item_once(*state, COARSENED_HEIGHT);
}

static void an_indirect_launch_may_overwrite_its_counts(void **state) {
    fixture *t = *state;
    const uint32_t before[4] = {700, 3, 2, 0}, after[4] = {0, 3, 2, 4200};
    quoin_buffer *counts = given_buffer(t, before, sizeof before);
    quoin_launch(t->stream, given_kernel(t, FILE_NAME, "count_groups"),
                 &(quoin_launch_desc){.indirect = counts, .group_size = {2}, QUOIN_ARGS(counts)});
    expect_array(t, counts, after);
}

/* Each launch reads what other groups of the one before wrote, so a broken order shows. */
static void long_runs_keep_their_order_whether_or_not_they_repeat(void **state) {
    fixture *t = *state;
    enum { N = 1024, STEPS = 9000 };
    quoin_kernel *kernels[2] = {given_kernel(t, FILE_NAME, "step_up"),
                                given_kernel(t, FILE_NAME, "step_down")};
    uint32_t(*host)[N] = given_memory(t, sizeof(uint32_t[2][N]));
    quoin_buffer *buffers[2] = {given_buffer(t, NULL, sizeof *host),
                                given_buffer(t, NULL, sizeof *host)};
    uint64_t seed = 1;
    for (uint32_t step = 0; step < STEPS; step++) {
        uint32_t choice = step < STEPS / 2 ? step % 3 : (uint32_t)(next_random(&seed) >> 20);
        uint32_t items = N - choice / 2 % 3 * 256, to = step % 2;
        for (uint32_t i = 0; i < items; i++) {
            uint32_t x = host[!to][(i + 300) % N];
            host[to][i] = choice % 2 ? x * 5 - step : x * 3 + step;
        }
        quoin_launch(t->stream, kernels[choice % 2],
                     &(quoin_launch_desc){QUOIN_ITEMS(items), .group_size = {64},
                                          QUOIN_ARGS(buffers[to], buffers[!to], step)});
        if (step % 1021 == 0)
            quoin_stream_flush(t->stream);
    }
    expect_array(t, buffers[0], host[0]);
    expect_array(t, buffers[1], host[1]);
}

static void fills_are_exact_for_every_pattern_size(void **state) {
    fixture *t = *state;
    enum { SIZE = 128 * 48 + 32 };
    uint8_t pattern[128], expected[SIZE] = {0};
    quoin_buffer *buffer = given_buffer(t, NULL, SIZE);
    for (size_t size = 1; size <= sizeof pattern; size++) {
        for (size_t offset = 1; offset <= 16; offset *= 4) {
            for (size_t i = 0; i < size; i++)
                pattern[i] = (uint8_t)(size + offset + i);
            for (size_t i = 0; i < size * 48; i++)
                expected[offset + i] = pattern[i % size];
            quoin_fill(t->stream, buffer, offset, size * 48, pattern, size);
            expect_array(t, buffer, expected);
        }
    }
}

static void local_memory_is_usable_to_the_devices_limit(void **state) {
    fixture *t = *state;
    size_t bytes = usable_local_bytes(t);
    size_t words = (bytes < 200 << 10 ? bytes : 200 << 10) / 4 - 256;
    char options[32];
    snprintf(options, sizeof options, "-D WORDS=%zu", words);
    const char *source = "kernel void f(global uint *out, local uint *more) {\n"
                         "    local uint all[WORDS];\n"
                         "    uint id = get_local_id(0);\n"
                         "    more[id] = 7;\n"
                         "    for (uint i = id; i < WORDS; i += 2) all[i] = i;\n"
                         "    barrier(CLK_LOCAL_MEM_FENCE);\n"
                         "    out[id] = all[id ? 0 : WORDS - 1] + more[1 - id];\n"
                         "}";
    const uint32_t expected[2] = {(uint32_t)words + 6, 7};
    quoin_buffer *out = given_buffer(t, NULL, sizeof expected);
    quoin_launch(
        t->stream,
        given_kernel_from(t, &(quoin_program_desc){.source = source, .options = options}, "f"),
        &(quoin_launch_desc){QUOIN_GROUPS(1), .group_size = {2},
                             QUOIN_ARGS(out, quoin_local(1024))});
    expect_array(t, out, expected);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        device_test(no_index_wraps_back_inside),
        device_test(a_loop_far_from_its_limit_makes_the_right_trips),
        device_test(vectors_move_at_every_alignment),
        device_test(sub_groups_follow_the_lanes_that_stay),
        device_test(tiles_transpose_at_any_stride),
        device_test(a_short_kernel_runs_each_work_item_once),
        device_test(an_indirect_launch_may_overwrite_its_counts),
        device_test(long_runs_keep_their_order_whether_or_not_they_repeat),
        device_test(fills_are_exact_for_every_pattern_size),
        device_test(local_memory_is_usable_to_the_devices_limit),
    };
    return RUN_ON_EVERY_DEVICE(argc, argv, tests);
}
