/* Helpers that stay calls, against the host's C compiler and against the same kernels inlined.
 * tests/passes/test_procedures.c checks that they do stay calls. */
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#include "fixture.h"

typedef unsigned char uchar;
typedef unsigned short ushort;
typedef unsigned int uint;
typedef unsigned long ulong;

#define global
#define constant const
#include "calls.cl"
#undef global
#undef constant

#define SOURCE QUOIN_SOURCE_DIR "/tests/conformance/calls.cl"

/* The last group is a partial one. */
enum { ITEMS = 150, GROUP_ITEMS = 64, INPUTS = ITEMS + 1 };

static quoin_kernel *given_built(fixture *t, const char *name, const char *options) {
    return given_kernel_from(t, &(quoin_program_desc){.path = SOURCE, .options = options}, name);
}

static quoin_buffer *given_inputs(fixture *t, uint *in) {
    uint64_t seed = 1;
    for (size_t i = 0; i < INPUTS; i++)
        in[i] = i ? (uint)next_random(&seed) : 5;
    return given_buffer(t, in, INPUTS * sizeof *in);
}

static void expect_as_on_the_host(fixture *t, const char *name, uint (*host)(uint, const uint *)) {
    uint in[INPUTS], expected[ITEMS];
    quoin_buffer *inputs = given_inputs(t, in), *out = given_buffer(t, NULL, sizeof expected);
    for (uint id = 0; id < ITEMS; id++)
        expected[id] = host(id, in);
    quoin_launch(t->stream, given_built(t, name, NULL),
                 &(quoin_launch_desc){QUOIN_ITEMS(ITEMS), QUOIN_ARGS(out, inputs)});
    expect_array(t, out, expected);
}

static void private_roots_pass_through_several_levels(void **state) {
    expect_as_on_the_host(*state, "run_hashes", hashes);
}

static void arguments_may_overlap_or_be_null(void **state) {
    expect_as_on_the_host(*state, "run_aliases", aliases);
}

static void structs_pass_by_value_and_widths_mix(void **state) {
    expect_as_on_the_host(*state, "run_widths", widths);
}

static void one_array_holds_elements_of_every_width(void **state) {
    expect_as_on_the_host(*state, "run_parts", parts);
}

static void tables_and_buffers_pass(void **state) {
    expect_as_on_the_host(*state, "run_tables", tables);
}

static void pointers_may_be_stored_and_returned(void **state) {
    expect_as_on_the_host(*state, "run_stored_pointers", stored_pointers);
}

static void members_pass_beside_a_pointer(void **state) {
    expect_as_on_the_host(*state, "run_members", members);
}

static uint vectors(uint id, const uint *in) {
    return 12 + 10 * 4 * id + 100 * 4 + 1000 * (1 + id / 3 + 4 + id / in[0]);
}

static void vectors_pass_and_ids_are_known(void **state) {
    expect_as_on_the_host(*state, "run_vectors", vectors);
}

static void local_memory_passes_between_barriers(void **state) {
    enum { ALL = 2 * GROUP_ITEMS };
    fixture *t = *state;
    uint expected[ALL + 1] = {[ALL] = 2 * ALL};
    for (uint id = 0; id < ALL; id++)
        expected[id] = 7 + id + 2 * (id / GROUP_ITEMS) + 1000 * (id + 1) + 8000000;
    quoin_buffer *out = given_buffer(t, NULL, sizeof expected);
    quoin_launch(t->stream, given_built(t, "run_groups", NULL),
                 &(quoin_launch_desc){QUOIN_ITEMS(ALL), .group_size = {GROUP_ITEMS},
                                      QUOIN_ARGS(out, quoin_local(GROUP_ITEMS * sizeof(uint)))});
    expect_array(t, out, expected);
}

static void one_helper_writes_several_buffers(void **state) {
    fixture *t = *state;
    uint in[INPUTS], expected[3][ITEMS];
    quoin_buffer *inputs = given_inputs(t, in), *out[3];
    for (uint id = 0; id < ITEMS; id++) {
        expected[0][id] = in[0] + 2 * in[1];
        expected[1][id] = id & 1 ? 3 : 2;
        expected[2][id] = id & 1 ? 0 : 3;
    }
    for (int i = 0; i < 3; i++)
        out[i] = given_buffer(t, NULL, sizeof expected[i]);
    quoin_launch(
        t->stream, given_built(t, "run_buffers", NULL),
        &(quoin_launch_desc){QUOIN_ITEMS(ITEMS), QUOIN_ARGS(out[0], out[1], out[2], inputs)});
    for (int i = 0; i < 3; i++)
        expect_array(t, out[i], expected[i]);
}

static void a_write_that_constants_disable_is_no_role(void **state) {
    static const char *const names[] = {"off_by_argument", "off_by_memory", "off_by_result",
                                        "off_by_counter"};
    fixture *t = *state;
    uint in[INPUTS];
    quoin_buffer *inputs = given_inputs(t, in);
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        quoin_kernel *kernel = given_built(t, names[i], NULL);
        quoin_buffer *out = given_buffer(t, NULL, ITEMS * sizeof(uint));
        assert_int_equal(quoin_kernel_parameter(kernel, 1)->role, QUOIN_ROLE_IN);
        quoin_launch(t->stream, kernel,
                     &(quoin_launch_desc){QUOIN_ITEMS(ITEMS), QUOIN_ARGS(out, quoin_in(inputs))});
        expect_elements(t, out, in, ITEMS, sizeof *in);
    }
}

/* ---- Faults ---- */

enum { CULPRIT = 107 };

static const struct {
    int form, last_good, first_bad;
    const char *message;
} strays[] = {
    {0, 2, 3, "read small[3], out of bounds: 'small' has 3 elements"},
    {1, 5, 6, "read large[10], out of bounds: 'large' has 10 elements"},
    {1, -4, -5, "read large[-1], out of bounds: 'large' has 10 elements"},
    {2, 9, 10, "read large[10], out of bounds: 'large' has 10 elements"},
    {3, 0, 2, "read through a pointer, at byte offset or address 0x8"},
    {4, 12, 16, "read bytes[16], out of bounds: 'bytes' has 16 elements"},
    {4, 4, 5, "read bytes[5], misaligned"},
    {5, 8, 9, "wrote large[10], out of bounds: 'large' has 10 elements"},
    {6, 0, 1, "wrote small[3], out of bounds: 'small' has 3 elements"},
    {7, INPUTS - 1, INPUTS, "read in[151], out of bounds: argument 'in'"},
    {8, 4, 5, "read squares[5], out of bounds: 'squares' has 5 elements"},
    {9, 3, 4, "read squares[5], out of bounds: 'squares' has 5 elements"},
    {9, 0, -1, "wrote c["},
};

static quoin_error *when_strayed(fixture *t, quoin_kernel *kernel, int form, int index) {
    uint in[INPUTS];
    quoin_buffer *inputs = given_inputs(t, in), *out = given_buffer(t, NULL, ITEMS * sizeof(uint));
    quoin_launch(
        t->stream, kernel,
        &(quoin_launch_desc){QUOIN_ITEMS(ITEMS), QUOIN_ARGS(out, inputs, CULPRIT, form, index)});
    return when_waited_for(out);
}

static void a_fault_names_the_array_that_was_passed(void **state) {
    fixture *t = *state;
    quoin_kernel *kernel = given_built(t, "stray", NULL);
    for (size_t i = 0; i < sizeof strays / sizeof *strays; i++) {
        expect_success(when_strayed(t, kernel, strays[i].form, strays[i].last_good));
        const char *message = expect_failure(
            t, when_strayed(t, kernel, strays[i].form, strays[i].first_bad), QUOIN_OUT_OF_BOUNDS);
        assert_contains(message, strays[i].message);
        assert_contains(message, "work-item 107 ");
    }
}

static void a_fault_reads_as_if_the_helper_were_inlined(void **state) {
    fixture *t = *state;
    given_features(t, QUOIN_FEATURE_SUB_GROUPS, "sub-groups");
    quoin_kernel *kernels[] = {given_built(t, "stray", NULL), given_built(t, "stray", "-DINLINED")};
    for (size_t i = 0; i < sizeof strays / sizeof *strays; i++) {
        const char *messages[2];
        for (int k = 0; k < 2; k++)
            messages[k] =
                expect_failure(t, when_strayed(t, kernels[k], strays[i].form, strays[i].first_bad),
                               QUOIN_OUT_OF_BOUNDS);
        assert_string_equal(messages[0], messages[1]);
    }
}

static void a_search_past_the_end_stops_in_a_helper(void **state) {
    fixture *t = *state;
    uint in[INPUTS];
    quoin_buffer *inputs = given_inputs(t, in), *out = given_buffer(t, NULL, ITEMS * sizeof(uint));
    quoin_launch(t->stream, given_built(t, "search", NULL),
                 &(quoin_launch_desc){QUOIN_ITEMS(ITEMS), QUOIN_ARGS(out, inputs)});
    assert_contains(expect_failure(t, when_waited_for(out), QUOIN_OUT_OF_BOUNDS), "read in[151]");
}

static quoin_buffer *given_spinning(fixture *t, uint at) {
    uint in[INPUTS];
    quoin_buffer *inputs = given_inputs(t, in), *out = given_buffer(t, NULL, ITEMS * sizeof(uint));
    quoin_launch(t->stream, given_built(t, "spin_until_stopped", NULL),
                 &(quoin_launch_desc){QUOIN_ITEMS(ITEMS), QUOIN_ARGS(out, inputs, at)});
    return out;
}

static void a_helper_stops_after_a_fault_in_its_caller(void **state) {
    quoin_buffer *out = given_spinning(*state, INPUTS);
    assert_contains(expect_failure(*state, when_waited_for(out), QUOIN_OUT_OF_BOUNDS), "in[151]");
}

static void expect_cancellable(fixture *t, quoin_buffer *out) {
    expect_failure(t, quoin_buffer_wait_for(out, 20000000), QUOIN_TIMED_OUT);
    quoin_stream_cancel(t->stream);
    expect_failure(t, when_waited_for(out), QUOIN_CANCELLED);
}

static void a_cancellation_stops_a_loop_in_a_helper(void **state) {
    expect_cancellable(*state, given_spinning(*state, 0));
}

/* ---- A tree of calls ---- */

static void run_tree(uint *p, int depth) {
    if (!depth) {
        *p = *p * 3 + 1;
        return;
    }
    run_tree(p, depth - 1);
    run_tree(p + 1, depth - 1);
}

static quoin_buffer *given_tree(fixture *t, const char *options) {
    quoin_buffer *out = given_buffer(t, NULL, ITEMS * sizeof(uint));
    quoin_launch(t->stream, given_built(t, "run_tree", options),
                 &(quoin_launch_desc){QUOIN_ITEMS(ITEMS), QUOIN_ARGS(out)});
    return out;
}

static void a_tree_of_calls_gives_the_right_answer(void **state) {
    uint expected[ITEMS] = {0};
    for (uint id = 0; id < ITEMS; id++) {
        uint words[41] = {id};
        run_tree(words, 16);
        for (int i = 0; i < 41; i++)
            expected[id] = expected[id] * 5 + words[i];
    }
    expect_array(*state, given_tree(*state, "-DTREE=tree16"), expected);
}

static void a_cancellation_stops_a_tree_of_calls(void **state) {
    expect_cancellable(*state, given_tree(*state, "-DTREE=tree40"));
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        device_test(private_roots_pass_through_several_levels),
        device_test(arguments_may_overlap_or_be_null),
        device_test(structs_pass_by_value_and_widths_mix),
        device_test(one_array_holds_elements_of_every_width),
        device_test(tables_and_buffers_pass),
        device_test(pointers_may_be_stored_and_returned),
        device_test(members_pass_beside_a_pointer),
        device_test(vectors_pass_and_ids_are_known),
        device_test(local_memory_passes_between_barriers),
        device_test(one_helper_writes_several_buffers),
        device_test(a_write_that_constants_disable_is_no_role),
        device_test(a_fault_names_the_array_that_was_passed),
        device_test(a_fault_reads_as_if_the_helper_were_inlined),
        device_test(a_search_past_the_end_stops_in_a_helper),
        device_test(a_helper_stops_after_a_fault_in_its_caller),
        device_test(a_cancellation_stops_a_loop_in_a_helper),
        device_test(a_tree_of_calls_gives_the_right_answer),
        device_test(a_cancellation_stops_a_tree_of_calls),
    };
    fixture_use_one_isa();
    return RUN_ON_EVERY_DEVICE(argc, argv, tests);
}
