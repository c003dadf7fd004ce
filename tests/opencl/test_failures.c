/* How a program learns of a command that fails after its call has returned. */
#include "rig.h"

enum { LONG_TURNS = 1 << 21 };

static void a_blocking_call_fails_with_an_event_of_its_own_queue(void **state) {
    rig *t = *state;
    cl_kernel grind = given_kernel(t, grind_source, "grind");
    cl_mem x = given_buffer(t, 128), y = given_buffer(t, 128);
    cl_event failed;
    cl_uint word;
    when_grinding(t->queue, grind, x, 0, &failed);
    assert_int_equal(clFinish(t->queue), CL_OUT_OF_RESOURCES);
    assert_int_equal(clEnqueueReadBuffer(t->queue, y, CL_TRUE, 0, 4, &word, 1, &failed, NULL),
                     CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
    clReleaseEvent(failed), clReleaseMemObject(x), clReleaseMemObject(y), clReleaseKernel(grind);
}

/* Programs often block only on the last of several reads. */
static void a_deferred_read_without_an_event_fails_the_next_wait(void **state) {
    rig *t = *state;
    cl_kernel grind = given_kernel(t, grind_source, "grind");
    cl_mem x = given_buffer(t, 128), y = given_buffer(t, 128);
    cl_event gate = clCreateUserEvent(t->context, NULL);
    cl_uint lost, word;
    when_grinding(t->queue, grind, x, 0, NULL);
    assert_int_equal(clFinish(t->queue), CL_OUT_OF_RESOURCES);
    expect_ok(clEnqueueReadBuffer(t->queue, x, CL_FALSE, 0, 4, &lost, 1, &gate, NULL));
    expect_ok(clSetUserEventStatus(gate, CL_COMPLETE));
    assert_int_equal(clEnqueueReadBuffer(t->queue, y, CL_TRUE, 0, 4, &word, 0, NULL, NULL),
                     CL_OUT_OF_RESOURCES);
    assert_int_equal(word_at(t->queue, y, 0), 0);
    assert_int_equal(clFinish(t->queue), CL_OUT_OF_RESOURCES);
    clReleaseEvent(gate), clReleaseMemObject(x), clReleaseMemObject(y), clReleaseKernel(grind);
}

static void a_read_that_does_not_block_fails_with_its_bytes(void **state) {
    rig *t = *state;
    cl_kernel grind = given_kernel(t, grind_source, "grind");
    cl_mem x = given_buffer(t, 128);
    cl_event failed, read = NULL;
    cl_uint word = 7;
    when_grinding(t->queue, grind, x, LONG_TURNS, NULL);
    when_grinding(t->queue, grind, x, 0, &failed);
    /* The failure may be known already. */
    cl_int status = clEnqueueReadBuffer(t->queue, x, CL_FALSE, 0, 4, &word, 0, NULL, &read);
    assert_int_equal(clFinish(t->queue), CL_OUT_OF_RESOURCES);
    assert_int_equal(status ? status : status_of(read), CL_OUT_OF_RESOURCES);
    assert_int_equal(status_of(failed), CL_OUT_OF_RESOURCES);
    assert_int_equal(word, 7);
    clReleaseEvent(failed), clReleaseEvent(read), clReleaseMemObject(x), clReleaseKernel(grind);
}

/* Leaves x to fail, usually after the next few calls have returned. */
static void when_failing_late(cl_command_queue queue, cl_kernel grind, cl_mem x) {
    when_grinding(queue, grind, x, LONG_TURNS, NULL);
    when_grinding(queue, grind, x, 0, NULL);
}

static cl_int read_word(cl_command_queue queue, cl_mem buffer, cl_bool blocking, cl_event *event) {
    static cl_uint words[2];
    return clEnqueueReadBuffer(queue, buffer, blocking, 0, 4, &words[blocking], 0, NULL, event);
}

/* What the program does between a read that fails and its next wait. */
typedef enum interlude {
    NOTHING,
    IGNORED_EVENT,
    READ_WITH_IGNORED_EVENT,
    MAP,
    INTERLUDES
} interlude;

static void expect_a_later_wait_to_fail(rig *t, cl_command_queue queue, interlude between) {
    cl_kernel grind = given_kernel(t, grind_source, "grind");
    cl_mem x = given_buffer(t, 128), y = given_buffer(t, 128);
    cl_event ignored = NULL;
    when_failing_late(queue, grind, x);
    cl_int status =
        read_word(queue, x, CL_FALSE, between == READ_WITH_IGNORED_EVENT ? &ignored : NULL);
    if (between == IGNORED_EVENT)
        expect_ok(clEnqueueMarkerWithWaitList(queue, 0, NULL, &ignored));
    if (between == MAP)
        clEnqueueMapBuffer(queue, y, CL_FALSE, CL_MAP_READ, 0, 4, 0, NULL, NULL, NULL);
    clReleaseEvent(ignored);

    cl_int waited = read_word(queue, y, CL_TRUE, NULL);

    assert_int_equal(status ? status : waited, CL_OUT_OF_RESOURCES);
    expect_ok(read_word(queue, y, CL_TRUE, NULL));
    assert_int_equal(clFinish(queue), CL_OUT_OF_RESOURCES);
    clReleaseMemObject(x), clReleaseMemObject(y), clReleaseKernel(grind);
}

static void a_failed_read_fails_later_waits_until_the_program_has_seen_it(void **state) {
    rig *t = *state;
    cl_command_queue profiled = given_queue(t, CL_QUEUE_PROFILING_ENABLE);
    for (interlude between = NOTHING; between < INTERLUDES; between++) {
        expect_a_later_wait_to_fail(t, t->queue, between);
        expect_a_later_wait_to_fail(t, profiled, between);
    }
    clReleaseCommandQueue(profiled);
}

static void a_failed_read_spares_earlier_events_and_is_seen_on_its_own(void **state) {
    rig *t = *state;
    cl_kernel grind = given_kernel(t, grind_source, "grind");
    cl_mem x = given_buffer(t, 128), y = given_buffer(t, 128);
    cl_event before, read = NULL;
    expect_ok(clEnqueueMarkerWithWaitList(t->queue, 0, NULL, &before));
    when_failing_late(t->queue, grind, x);
    if (!read_word(t->queue, x, CL_FALSE, &read))
        assert_int_equal(clWaitForEvents(1, &read), CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
    expect_ok(status_of(before));
    expect_ok(read_word(t->queue, y, CL_TRUE, NULL));
    assert_int_equal(clFinish(t->queue), CL_OUT_OF_RESOURCES);
    clReleaseEvent(before), clReleaseEvent(read), clReleaseKernel(grind);
    clReleaseMemObject(x), clReleaseMemObject(y);
}

static void a_command_that_waits_for_a_failure_fails_what_it_writes(void **state) {
    rig *t = *state;
    cl_kernel grind = given_kernel(t, grind_source, "grind");
    cl_command_queue other = given_queue(t, 0);
    cl_mem x = given_buffer(t, 128), y = given_buffer(t, 128);
    cl_event failed, filled;
    const cl_uint one = 1;
    when_grinding(t->queue, grind, x, 0, &failed);
    assert_int_equal(clFinish(t->queue), CL_OUT_OF_RESOURCES);

    expect_ok(clEnqueueFillBuffer(other, y, &one, 4, 0, 4, 1, &failed, &filled));

    assert_int_equal(read_word(other, y, CL_TRUE, NULL), CL_OUT_OF_RESOURCES);
    assert_int_equal(status_of(filled), CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
    assert_int_not_equal(clFinish(other), CL_SUCCESS);
    clReleaseEvent(failed), clReleaseEvent(filled), clReleaseCommandQueue(other);
    clReleaseMemObject(x), clReleaseMemObject(y), clReleaseKernel(grind);
}

/* The map ends with the status once it has waited for the gate. */
static void when_mapping_fails(rig *t, cl_mem x, cl_map_flags flags, cl_int gate_status) {
    cl_event gate = clCreateUserEvent(t->context, NULL), mapped;
    void *pointer =
        clEnqueueMapBuffer(t->queue, x, CL_FALSE, flags, 0, 128, 1, &gate, &mapped, NULL);
    expect_ok(clSetUserEventStatus(gate, gate_status));
    assert_int_not_equal(clWaitForEvents(1, &mapped), CL_SUCCESS);
    expect_ok(clEnqueueUnmapMemObject(t->queue, x, pointer, 0, NULL, NULL));
    clReleaseEvent(gate), clReleaseEvent(mapped);
}

static void unmapping_what_failed_to_map_leaves_the_buffer_as_it_was(void **state) {
    rig *t = *state;
    cl_kernel grind = given_kernel(t, grind_source, "grind");
    cl_mem x = given_buffer(t, 128);
    when_grinding(t->queue, grind, x, 1, NULL);
    when_mapping_fails(t, x, CL_MAP_READ | CL_MAP_WRITE, -1);
    when_mapping_fails(t, x, CL_MAP_WRITE_INVALIDATE_REGION, -1);
    assert_int_equal(word_at(t->queue, x, 0), 1);

    when_grinding(t->queue, grind, x, 0, NULL);
    when_mapping_fails(t, x, CL_MAP_READ | CL_MAP_WRITE, CL_COMPLETE);
    when_mapping_fails(t, x, CL_MAP_WRITE_INVALIDATE_REGION, -1);
    assert_int_equal(clFinish(t->queue), CL_OUT_OF_RESOURCES);
    assert_int_equal(read_word(t->queue, x, CL_TRUE, NULL), CL_OUT_OF_RESOURCES);
    clReleaseMemObject(x), clReleaseKernel(grind);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_blocking_call_fails_with_an_event_of_its_own_queue),
        cmocka_unit_test(a_deferred_read_without_an_event_fails_the_next_wait),
        cmocka_unit_test(a_read_that_does_not_block_fails_with_its_bytes),
        cmocka_unit_test(a_failed_read_fails_later_waits_until_the_program_has_seen_it),
        cmocka_unit_test(a_failed_read_spares_earlier_events_and_is_seen_on_its_own),
        cmocka_unit_test(a_command_that_waits_for_a_failure_fails_what_it_writes),
        cmocka_unit_test(unmapping_what_failed_to_map_leaves_the_buffer_as_it_was),
    };
    return rig_run(tests, sizeof tests / sizeof *tests);
}
