/* What blocks and what does not, the order of commands and callbacks, and profiling times. */
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <time.h>

#include "rig.h"

enum { LARGE = 9 << 20, LONG_TURNS = 1 << 21 };

/* ---- Calls that return while a kernel runs ---- */

typedef struct scene {
    rig *rig;
    cl_command_queue queue, other;
    cl_kernel grind;
    cl_mem x, y; /* the slow kernel writes x */
    cl_event slow;
    cl_uint turns, *host;
} scene;

/* Makes some calls, and says whether the slow kernel was still running after them. */
typedef bool attempt(scene *s);

/* Only calls that wait for the kernel fail this, however fast or slow the machine is. */
static void expect_to_outrun(rig *t, cl_command_queue_properties properties, attempt *calls) {
    scene s = {t, given_queue(t, properties), given_queue(t, 0),
               given_kernel(t, grind_source, "grind"), .host = calloc(1, LARGE)};
    bool outran = false;
    for (s.turns = LONG_TURNS; s.turns && !outran; s.turns *= 2) {
        s.x = given_buffer(t, LARGE), s.y = given_buffer(t, 128);
        outran = calls(&s);
        expect_ok(clFinish(s.queue));
        clReleaseEvent(s.slow), clReleaseMemObject(s.x), clReleaseMemObject(s.y);
    }
    assert_true(outran);
    clReleaseKernel(s.grind), clReleaseCommandQueue(s.queue), clReleaseCommandQueue(s.other);
    free(s.host);
}

static void when_slow(scene *s) {
    when_grinding(s->queue, s->grind, s->x, s->turns, &s->slow);
}

static bool is_running(const scene *s) {
    return status_of(s->slow) > CL_COMPLETE;
}

static void expect_complete(cl_event event) {
    expect_ok(clWaitForEvents(1, &event));
    clReleaseEvent(event);
}

static bool transfer_behind_it(scene *s) {
    cl_uint small = 0, rows[2] = {0};
    size_t zero[3] = {0}, region[3] = {4, 2, 1};
    cl_event last;
    when_slow(s);
    expect_ok(clEnqueueReadBuffer(s->queue, s->x, CL_FALSE, 0, 4, &small, 0, NULL, &last));
    clReleaseEvent(last);
    expect_ok(clEnqueueReadBuffer(s->queue, s->x, CL_FALSE, 0, LARGE, s->host, 0, NULL, NULL));
    expect_ok(
        clEnqueueWriteBuffer(s->queue, s->x, CL_FALSE, 16, LARGE - 16, s->host, 0, NULL, NULL));
    expect_ok(clEnqueueReadBufferRect(s->queue, s->x, CL_FALSE, zero, zero, region, 16, 0, 0, 0,
                                      rows, 0, NULL, &last));
    bool outran = is_running(s);
    expect_complete(last);
    assert_true(small == 1 && s->host[0] == 1 && rows[0] == 1 && rows[1] == 1);
    return outran;
}

static bool write_much_behind_it(scene *s) {
    when_slow(s);
    for (int i = 0; i < 40; i++)
        expect_ok(
            clEnqueueWriteBuffer(s->queue, s->x, CL_FALSE, 8, 1 << 20, s->host, 0, NULL, NULL));
    return is_running(s);
}

static bool map_behind_it(scene *s) {
    cl_event mapped;
    when_slow(s);
    cl_uint *word = clEnqueueMapBuffer(s->queue, s->x, CL_FALSE, CL_MAP_READ | CL_MAP_WRITE, 0, 4,
                                       0, NULL, &mapped, NULL);
    bool outran = is_running(s);
    expect_complete(mapped);
    assert_int_equal(*word, 1);
    expect_ok(clEnqueueUnmapMemObject(s->queue, s->x, word, 0, NULL, NULL));
    return outran;
}

static void transfers_and_maps_that_do_not_block_return_at_once(void **state) {
    expect_to_outrun(*state, 0, transfer_behind_it);
    expect_to_outrun(*state, CL_QUEUE_PROFILING_ENABLE, transfer_behind_it);
    expect_to_outrun(*state, 0, write_much_behind_it);
    expect_to_outrun(*state, 0, map_behind_it);
}

/* Each row is a command for the device, so the queue's thread has to submit them. */
static void a_copy_of_very_many_rows_is_not_made_in_the_call(void **state) {
    rig *t = *state;
    enum { ROWS = 5000 };
    const size_t zero[3] = {0}, region[3] = {4, ROWS, 1};
    cl_mem x = given_buffer(t, (size_t)8 * ROWS), y = given_buffer(t, (size_t)4 * ROWS);
    bool was_queued = false;
    for (int tries = 0; tries < 200 && !was_queued; tries++) {
        cl_event copied;
        expect_ok(clEnqueueCopyBufferRect(t->queue, x, y, zero, zero, region, 8, 0, 0, 0, 0, NULL,
                                          &copied));
        was_queued = status_of(copied) == CL_QUEUED;
        expect_complete(copied);
    }
    assert_true(was_queued);
    clReleaseMemObject(x), clReleaseMemObject(y);
}

static bool wait_on_another_queue(scene *s) {
    cl_event barrier;
    when_slow(s);
    expect_ok(clEnqueueBarrierWithWaitList(s->other, 1, &s->slow, &barrier));
    bool outran = is_running(s);
    expect_complete(barrier);
    assert_false(is_running(s));
    return outran;
}

static void another_queues_event_is_not_waited_for_in_the_call(void **state) {
    expect_to_outrun(*state, 0, wait_on_another_queue);
}

static bool wait_for_the_kernel_before(scene *s) {
    cl_event first;
    when_grinding(s->queue, s->grind, s->y, 1, &first);
    when_slow(s);
    expect_complete(first);
    return is_running(s);
}

static void CL_CALLBACK count_call(cl_event event, cl_int status, void *user) {
    (void)event;
    atomic_fetch_add((atomic_int *)user, status == CL_COMPLETE ? 1 : 1000);
}

static void await_count(atomic_int *count, int least) {
    while (*count < least)
        sched_yield();
    assert_int_equal(*count, least);
}

/* The later event gets its callback first. */
static bool be_called_back_before(scene *s) {
    cl_event first;
    atomic_int early = 0, late = 0;
    when_grinding(s->queue, s->grind, s->y, s->turns / 4, &first);
    when_slow(s);
    expect_ok(clSetEventCallback(s->slow, CL_COMPLETE, count_call, &late));
    expect_ok(clSetEventCallback(first, CL_COMPLETE, count_call, &early));
    clReleaseEvent(first);
    await_count(&early, 1);
    bool outran = is_running(s);
    await_count(&late, 1);
    return outran;
}

static void an_event_ends_with_its_own_command(void **state) {
    expect_to_outrun(*state, 0, wait_for_the_kernel_before);
    expect_to_outrun(*state, 0, be_called_back_before);
}

/* ---- Order ---- */

static void commands_on_one_host_array_keep_their_order(void **state) {
    rig *t = *state;
    cl_kernel grind = given_kernel(t, grind_source, "grind");
    cl_mem x = given_buffer(t, 128), y = given_buffer(t, 128), z = given_buffer(t, 128);
    cl_uint words[40] = {0};
    when_grinding(t->queue, grind, x, LONG_TURNS, NULL);
    for (size_t i = 0; i < 40; i++)
        expect_ok(clEnqueueReadBuffer(t->queue, x, CL_FALSE, 0, 4, &words[i], 0, NULL, NULL));
    expect_ok(clEnqueueWriteBuffer(t->queue, y, CL_FALSE, 0, 4, &words[30], 0, NULL, NULL));
    assert_int_equal(word_at(t->queue, y, 0), 1);

    when_grinding(t->queue, grind, x, LONG_TURNS, NULL);
    expect_ok(clEnqueueReadBuffer(t->queue, x, CL_FALSE, 0, 4, words, 0, NULL, NULL));
    expect_ok(clEnqueueReadBuffer(t->queue, z, CL_TRUE, 0, 4, words, 0, NULL, NULL));
    assert_int_equal(words[0], 0);
    clReleaseMemObject(x), clReleaseMemObject(y), clReleaseMemObject(z), clReleaseKernel(grind);
}

static cl_event when_filling(cl_command_queue queue, cl_mem x, size_t index, cl_uint value,
                             cl_event wait) {
    cl_event event;
    expect_ok(clEnqueueFillBuffer(queue, x, &value, 4, index * 4, 4, wait != NULL,
                                  wait ? &wait : NULL, &event));
    return event;
}

static void out_of_order_only_dependents_wait(void **state) {
    rig *t = *state;
    cl_command_queue queue = given_queue(t, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    cl_mem x = given_buffer(t, 128);
    cl_event gate = clCreateUserEvent(t->context, NULL), all, some, barrier;
    cl_event held = when_filling(queue, x, 0, 1, gate),
             chained = when_filling(queue, x, 0, 2, held);
    expect_ok(clEnqueueMarkerWithWaitList(queue, 0, NULL, &all));
    cl_event unrelated = when_filling(queue, x, 1, 3, NULL);
    expect_ok(clEnqueueMarkerWithWaitList(queue, 1, &unrelated, &some));
    expect_complete(some);
    assert_int_equal(word_at(queue, x, 1), 3);

    expect_ok(clEnqueueBarrierWithWaitList(queue, 0, NULL, &barrier));
    cl_event behind = when_filling(queue, x, 0, 4, NULL);
    cl_event waiting[] = {held, chained, all, barrier, behind};
    for (size_t i = 0; i < 5; i++)
        assert_int_equal(status_of(waiting[i]), CL_QUEUED);
    expect_ok(clSetUserEventStatus(gate, CL_COMPLETE));
    expect_ok(clWaitForEvents(1, &all));
    assert_int_equal(status_of(chained), CL_COMPLETE);
    expect_ok(clFinish(queue));
    for (size_t i = 0; i < 5; i++) {
        assert_int_equal(status_of(waiting[i]), CL_COMPLETE);
        clReleaseEvent(waiting[i]);
    }
    assert_int_equal(word_at(queue, x, 0), 4);
    clReleaseEvent(gate), clReleaseEvent(unrelated), clReleaseMemObject(x);
    clReleaseCommandQueue(queue);
}

static void a_barrier_with_a_list_waits_for_that_alone(void **state) {
    rig *t = *state;
    cl_command_queue queue = given_queue(t, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    cl_mem x = given_buffer(t, 128);
    cl_event listed = clCreateUserEvent(t->context, NULL),
             never = clCreateUserEvent(t->context, NULL);
    cl_event before = when_filling(queue, x, 0, 1, never);
    expect_ok(clEnqueueBarrierWithWaitList(queue, 1, &listed, NULL));
    cl_event after = when_filling(queue, x, 0, 2, NULL);
    assert_int_equal(status_of(after), CL_QUEUED);
    expect_ok(clSetUserEventStatus(listed, CL_COMPLETE));
    expect_complete(after);
    expect_ok(clSetUserEventStatus(never, -1));
    expect_ok(clFinish(queue));
    assert_int_equal(status_of(before), CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
    assert_int_equal(word_at(queue, x, 0), 2);
    clReleaseEvent(listed), clReleaseEvent(never), clReleaseEvent(before), clReleaseMemObject(x);
    clReleaseCommandQueue(queue);
}

typedef struct history {
    cl_int statuses[4];
    atomic_int count;
} history;

static void CL_CALLBACK note_status(cl_event event, cl_int status, void *user) {
    (void)event;
    history *seen = user;
    seen->statuses[seen->count] = status;
    seen->count++;
}

static void callbacks_come_once_each_in_order_and_outlive_their_queue(void **state) {
    rig *t = *state;
    for (cl_int outcome = CL_COMPLETE; outcome >= -1; outcome--) {
        cl_command_queue queue = given_queue(t, 0);
        cl_mem x = given_buffer(t, 128);
        cl_event gate = clCreateUserEvent(t->context, NULL);
        cl_event filled = when_filling(queue, x, 0, 1, gate);
        history seen = {0};
        for (cl_int i = 1; i <= 3; i++)
            expect_ok(clSetEventCallback(filled, i % 3, note_status, &seen));
        clReleaseEvent(filled), clReleaseCommandQueue(queue), clReleaseMemObject(x);
        assert_int_equal(seen.count, 0);
        expect_ok(clSetUserEventStatus(gate, outcome));
        await_count(&seen.count, 3);
        for (cl_int i = 0; i < 3; i++)
            assert_int_equal(seen.statuses[i], outcome
                                                   ? CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST
                                                   : CL_SUBMITTED - i);
        clReleaseEvent(gate);
    }
}

typedef struct chain {
    cl_command_queue queue;
    atomic_int calls, nested_calls;
} chain;

/* The marker is reached at once, so the next callback is due when it is set. */
static void CL_CALLBACK extend_chain(cl_event event, cl_int status, void *user) {
    static _Thread_local bool is_inside;
    (void)event, (void)status;
    chain *c = user;
    cl_event next;
    c->nested_calls += is_inside;
    if (++c->calls == 100 || clEnqueueMarkerWithWaitList(c->queue, 0, NULL, &next))
        return;
    is_inside = true;
    clSetEventCallback(next, CL_COMPLETE, extend_chain, c);
    is_inside = false;
    clReleaseEvent(next);
}

static void a_chain_of_callbacks_does_not_grow_the_stack(void **state) {
    rig *t = *state;
    chain c = {.queue = t->queue};
    cl_event first;
    expect_ok(clEnqueueMarkerWithWaitList(t->queue, 0, NULL, &first));
    expect_ok(clSetEventCallback(first, CL_COMPLETE, extend_chain, &c));
    await_count(&c.calls, 100);
    assert_int_equal(c.nested_calls, 0);
    clReleaseEvent(first);
}

/* ---- Threads ---- */

typedef struct relay {
    cl_command_queue queues[2];
    cl_mem x;
    atomic_int calls;
    cl_uint words[100];
} relay;

/* Passes a word back and forth between the host and the device, and between the two queues. */
static void *run_relay(void *argument) {
    relay *r = argument;
    cl_event last = NULL, next;
    r->words[0] = 42;
    for (size_t i = 0; i < 99; i++, last = next) {
        cl_event written;
        clEnqueueWriteBuffer(r->queues[i % 2], r->x, CL_FALSE, 4 * i, 4, &r->words[i], last != NULL,
                             last ? &last : NULL, &written);
        clEnqueueReadBuffer(r->queues[i / 2 % 2], r->x, CL_FALSE, 4 * i, 4, &r->words[i + 1], 1,
                            &written, &next);
        clSetEventCallback(next, CL_COMPLETE, count_call, &r->calls);
        clReleaseEvent(written), clReleaseEvent(last);
    }
    clReleaseEvent(last);
    return NULL;
}

static void threads_share_queues(void **state) {
    rig *t = *state;
    cl_command_queue loose =
        given_queue(t, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE | CL_QUEUE_PROFILING_ENABLE);
    relay relays[3];
    pthread_t threads[3];
    for (size_t i = 0; i < 3; i++) {
        relays[i] = (relay){{t->queue, loose}, .x = given_buffer(t, 400)};
        assert_int_equal(pthread_create(&threads[i], NULL, run_relay, &relays[i]), 0);
    }
    for (size_t i = 0; i < 3; i++) {
        pthread_join(threads[i], NULL);
        await_count(&relays[i].calls, 99);
        assert_int_equal(relays[i].words[99], 42);
        clReleaseMemObject(relays[i].x);
    }
    clReleaseCommandQueue(loose);
}

/* ---- Profiling ---- */

static cl_ulong host_ns(void) {
    struct timespec now;
#ifdef __APPLE__
    clock_gettime(CLOCK_UPTIME_RAW, &now);
#else
    clock_gettime(CLOCK_MONOTONIC, &now);
#endif
    return (cl_ulong)now.tv_sec * 1000000000 + (cl_ulong)now.tv_nsec;
}

typedef struct times {
    cl_ulong queued, submit, start, end;
} times;

static times times_of(cl_event event) {
    cl_ulong at[4];
    for (cl_uint i = 0; i < 4; i++)
        expect_ok(clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_QUEUED + i, sizeof *at,
                                          &at[i], NULL));
    assert_true(at[0] <= at[1] && at[1] <= at[2] && at[2] <= at[3]);
    return (times){at[0], at[1], at[2], at[3]};
}

enum { KINDS = 10 };

/* Each kind of command follows a kernel, which only sometimes has an event. */
static void enqueue_each_kind(cl_command_queue queue, cl_kernel grind, cl_mem x, cl_event *e) {
    static cl_uint word;
    expect_ok(clEnqueueMarkerWithWaitList(queue, 0, NULL, e++));
    when_grinding(queue, grind, x, LONG_TURNS / 8, e++);
    expect_ok(clEnqueueBarrierWithWaitList(queue, 0, NULL, e++));
    when_grinding(queue, grind, x, LONG_TURNS / 8, NULL);
    expect_ok(clEnqueueFillBuffer(queue, x, &word, 4, 8, 4, 0, NULL, e++));
    expect_ok(clEnqueueCopyBuffer(queue, x, x, 8, 16, 4, 0, NULL, e++));
    when_grinding(queue, grind, x, LONG_TURNS / 8, e++);
    expect_ok(clEnqueueReadBuffer(queue, x, CL_TRUE, 0, 4, &word, 0, NULL, e++));
    when_grinding(queue, grind, x, LONG_TURNS / 8, NULL);
    expect_ok(clEnqueueWriteBuffer(queue, x, CL_FALSE, 8, 4, &word, 0, NULL, e++));
    void *mapped = clEnqueueMapBuffer(queue, x, CL_FALSE, CL_MAP_WRITE, 0, 4, 0, NULL, e++, NULL);
    expect_ok(clEnqueueUnmapMemObject(queue, x, mapped, 0, NULL, e));
}

static void times_ascend_in_any_order_of_asking(void **state) {
    rig *t = *state;
    cl_command_queue queue = given_queue(t, CL_QUEUE_PROFILING_ENABLE);
    cl_kernel grind = given_kernel(t, grind_source, "grind");
    cl_mem x = given_buffer(t, 128);
    for (size_t step = 1; step < KINDS; step += step == 3 ? 6 : 2) {
        cl_event events[KINDS];
        times seen[KINDS];
        cl_ulong began_ns = host_ns();
        enqueue_each_kind(queue, grind, x, events);
        expect_ok(clWaitForEvents(1, &events[step * 9 % KINDS]));
        expect_ok(clFinish(queue));
        cl_ulong ended_ns = host_ns();
        for (size_t i = 1; i <= KINDS; i++)
            seen[i * step % KINDS] = times_of(events[i * step % KINDS]);
        assert_true(began_ns <= seen[0].queued && seen[KINDS - 1].end <= ended_ns);
        for (size_t i = 0; i < KINDS; i++) {
            assert_true(!i || seen[i - 1].end <= seen[i].start);
            clReleaseEvent(events[i]);
        }
        assert_true(seen[1].start < seen[1].end && seen[2].start == seen[2].end);
        assert_true(seen[2].end < seen[3].start); /* a kernel ran between them */
    }
    clReleaseMemObject(x), clReleaseKernel(grind), clReleaseCommandQueue(queue);
}

/* A kernel that is seen running ends after that, and so do the marker and the read behind it. */
static bool time_what_follows(scene *s) {
    cl_event marker, read;
    when_slow(s);
    expect_ok(clEnqueueMarkerWithWaitList(s->queue, 0, NULL, &marker));
    expect_ok(clEnqueueReadBuffer(s->queue, s->y, CL_FALSE, 0, 4, s->host, 0, NULL, &read));
    cl_ulong running_ns = host_ns();
    bool outran = is_running(s);
    expect_ok(clFinish(s->queue));
    times after = times_of(read), point = times_of(marker), slow = times_of(s->slow);
    assert_true(slow.end <= point.end && slow.end <= after.start);
    clReleaseEvent(marker), clReleaseEvent(read);
    return outran && running_ns < slow.end;
}

static void a_marker_and_a_read_take_place_after_the_kernel_before(void **state) {
    expect_to_outrun(*state, CL_QUEUE_PROFILING_ENABLE, time_what_follows);
}

static void only_a_complete_command_of_a_profiled_queue_has_times(void **state) {
    rig *t = *state;
    cl_command_queue loose = given_queue(t, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    cl_command_queue profiled = given_queue(t, CL_QUEUE_PROFILING_ENABLE);
    cl_event events[3] = {clCreateUserEvent(t->context, NULL)};
    expect_ok(clEnqueueMarkerWithWaitList(loose, 0, NULL, &events[1]));
    expect_ok(clEnqueueMarkerWithWaitList(profiled, 1, events, &events[2]));
    expect_ok(clFinish(loose));
    for (size_t i = 0; i < 3; i++)
        assert_int_equal(
            clGetEventProfilingInfo(events[i], CL_PROFILING_COMMAND_END, 0, NULL, NULL),
            CL_PROFILING_INFO_NOT_AVAILABLE);
    cl_ulong opened_ns = host_ns();
    expect_ok(clSetUserEventStatus(events[0], CL_COMPLETE));
    expect_ok(clFinish(profiled));
    assert_true(times_of(events[2]).queued <= opened_ns && opened_ns <= times_of(events[2]).submit);
    for (size_t i = 0; i < 3; i++)
        clReleaseEvent(events[i]);
    clReleaseCommandQueue(loose), clReleaseCommandQueue(profiled);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(transfers_and_maps_that_do_not_block_return_at_once),
        cmocka_unit_test(a_copy_of_very_many_rows_is_not_made_in_the_call),
        cmocka_unit_test(another_queues_event_is_not_waited_for_in_the_call),
        cmocka_unit_test(an_event_ends_with_its_own_command),
        cmocka_unit_test(commands_on_one_host_array_keep_their_order),
        cmocka_unit_test(out_of_order_only_dependents_wait),
        cmocka_unit_test(a_barrier_with_a_list_waits_for_that_alone),
        cmocka_unit_test(callbacks_come_once_each_in_order_and_outlive_their_queue),
        cmocka_unit_test(a_chain_of_callbacks_does_not_grow_the_stack),
        cmocka_unit_test(threads_share_queues),
        cmocka_unit_test(times_ascend_in_any_order_of_asking),
        cmocka_unit_test(a_marker_and_a_read_take_place_after_the_kernel_before),
        cmocka_unit_test(only_a_complete_command_of_a_profiled_queue_has_times),
    };
    return rig_run(tests, sizeof tests / sizeof *tests);
}
