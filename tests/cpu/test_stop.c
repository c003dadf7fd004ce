/* A kernel stops once the runtime claims its fault record. */
#include <stdio.h>
#include <stdlib.h>

#include "backend/cpu/cpu.h"
#include "conformance/fixture.h"
#include "runtime/program/pipeline.h"

enum { STARTED, ZERO, COUNT, RESULT, WORD_COUNT };
enum { GROUP_ITEMS = 1024, GROUPS_PER_AXIS = 1 << 20 };

/* A batch of one dispatch, and the memory that it uses. */
typedef struct launch {
    _Alignas(QUOIN_ABI_BLOCK_ALIGNMENT) struct {
        quoin_abi_header header;
        quoin_abi_span words;
    } arguments;
    quoin_command command;
    quoin_batch batch;
    quoin_abi_fault record;
    _Atomic uint32_t words[WORD_COUNT];
} launch;

static launch *given_launch(fixture *t, const char *name) {
    const quoin_program_desc desc = {.path = QUOIN_SOURCE_DIR "/tests/cpu/stop.cl",
                                     .bounds = QUOIN_BOUNDS_OFF};
    const quoin_pipeline *pipeline;
    expect_success(quoin_kernel_pipeline(given_kernel_from(t, &desc, name),
                                         &(quoin_variant){.group_size = {GROUP_ITEMS, 1, 1}}, 0,
                                         &pipeline));
    launch *l = given_memory(t, sizeof *l);
    assert_int_equal(pipeline->manifest->argument_bytes, sizeof l->arguments);
    l->arguments.header = (quoin_abi_header){
        .items = {(uint64_t)GROUPS_PER_AXIS * GROUP_ITEMS, GROUPS_PER_AXIS, 1},
        .groups = {GROUPS_PER_AXIS, GROUPS_PER_AXIS, 1},
        .dimensions = 2,
        .fault = (uintptr_t)&l->record,
    };
    l->arguments.words = (quoin_abi_span){(uintptr_t)l->words, sizeof l->words};
    l->command.kind = QUOIN_COMMAND_DISPATCH;
    l->command.dispatch = (quoin_dispatch){.pipeline = pipeline,
                                           .groups = {GROUPS_PER_AXIS, GROUPS_PER_AXIS, 1},
                                           .group_size = {GROUP_ITEMS, 1, 1},
                                           .argument_bytes = sizeof l->arguments,
                                           .arguments = &l->arguments};
    l->batch.serial = 1;
    l->batch.commands = &l->command;
    l->batch.command_count = 1;
    l->batch.records = &l->record;
    return l;
}

/* Ends the process at the deadline, since nothing else would stop the kernel's threads. */
static void pause_before(uint64_t deadline_ns, const char *name) {
    nanosleep(&(struct timespec){.tv_nsec = 200000}, NULL);
    if (quoin_now_ns() < deadline_ns)
        return;
    print_error("kernel '%s' did not start, or did not stop\n", name);
    fflush(NULL);
    _Exit(EXIT_FAILURE);
}

static void expect_stopped_by_claim(fixture *t, const char *name) {
    launch *l = given_launch(t, name);
    uint64_t deadline_ns = quoin_now_ns() + UINT64_C(60000000000);
    void *queue;
    expect_success(quoin_cpu_ops.queue_create(t->device->native, name, &queue));
    quoin_cpu_ops.submit(queue, &l->batch);
    while (!l->words[STARTED])
        pause_before(deadline_ns, name);
    pause_before(deadline_ns, name);
    bool was_running = !l->batch.finished;
    atomic_store((_Atomic uint32_t *)&l->record.site, QUOIN_ABI_SITE_CANCELLED);
    while (!quoin_cpu_ops.wait(queue, 1, 0, false))
        pause_before(deadline_ns, name);
    expect_success(quoin_cpu_ops.collect(queue, &l->batch).error);
    quoin_cpu_ops.queue_destroy(queue);
    assert_true(was_running);
    assert_int_equal(l->record.site, QUOIN_ABI_SITE_CANCELLED);
    assert_int_equal(l->words[RESULT], 0);
}

static void a_loop_without_accesses_stops_and_nothing_after_it_runs(void **state) {
    expect_stopped_by_claim(*state, "idle");
    expect_stopped_by_claim(*state, "arithmetic");
    expect_stopped_by_claim(*state, "divergent");
}

static void a_counted_loop_stops(void **state) {
    expect_stopped_by_claim(*state, "counted");
    expect_stopped_by_claim(*state, "set_back");
}

static void a_loop_that_runs_in_strips_takes_each_trip_once(void **state) {
    fixture *t = *state;
    quoin_kernel *kernel = given_kernel(t, "cpu/stop.cl", "sum_range");
    const int64_t ranges[][2] = {{0, 0},
                                 {7, 3},
                                 {0, 1024},
                                 {0, 1025},
                                 {5, 5000},
                                 {-3000, -10},
                                 {INT32_MAX - 3000, INT32_MAX}};
    for (size_t r = 0; r < QUOIN_COUNT(ranges); r++) {
        int64_t first = ranges[r][0], end = ranges[r][1], expected[3] = {0};
        for (int64_t i = first; i < end; i++) {
            expected[0] = expected[2] += i;
            expected[1] += (uint32_t)i;
        }
        quoin_buffer *sums = given_buffer(t, NULL, sizeof expected);
        quoin_launch(t->stream, kernel,
                     &(quoin_launch_desc){QUOIN_ITEMS(1), QUOIN_ARGS(sums, first, end)});
        expect_array(t, sums, expected);
    }
}

static void a_nest_of_short_loops_stops(void **state) {
    expect_stopped_by_claim(*state, "short_nest");
}

static void the_result_of_a_stopped_function_is_never_used(void **state) {
    expect_stopped_by_claim(*state, "calls");
}

static void a_loop_of_convergent_operations_stops(void **state) {
    expect_stopped_by_claim(*state, "barriers");
    expect_stopped_by_claim(*state, "divergent_barriers");
    expect_stopped_by_claim(*state, "sub_groups");
    expect_stopped_by_claim(*state, "tiles");
}

/* Calls the entry point itself, since the pool would not start a kernel that is cancelled. */
static uint32_t count_after_claim(fixture *t, const char *name) {
    launch *l = given_launch(t, name);
    const quoin_pipeline *pipeline = l->command.dispatch.pipeline;
    char *memory = given_memory(t, pipeline->manifest->scratch_bytes + QUOIN_ABI_LOCAL_ALIGNMENT);
    void *scratch = memory + -(uintptr_t)memory % QUOIN_ABI_LOCAL_ALIGNMENT;
    l->record.site = QUOIN_ABI_SITE_CANCELLED;
    ((quoin_cpu_pipeline *)pipeline->native)->entry(&l->arguments, 0, 256, scratch);
    return l->words[COUNT];
}

static void little_work_passes_between_two_looks_at_the_record(void **state) {
    assert_in_range(count_after_claim(*state, "count_items"), 0, 64 * GROUP_ITEMS);
    assert_in_range(count_after_claim(*state, "count_in_short_loop"), 0, 64 * GROUP_ITEMS);
    assert_in_range(count_after_claim(*state, "count_between_barriers"), 0, 64 * GROUP_ITEMS);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        device_test(a_loop_without_accesses_stops_and_nothing_after_it_runs),
        device_test(a_counted_loop_stops),
        device_test(a_loop_that_runs_in_strips_takes_each_trip_once),
        device_test(a_nest_of_short_loops_stops),
        device_test(the_result_of_a_stopped_function_is_never_used),
        device_test(a_loop_of_convergent_operations_stops),
        device_test(little_work_passes_between_two_looks_at_the_record),
    };
    setenv("QUOIN_DEVICE", "cpu", 1);
    fixture_use_one_isa();
    return RUN_ON_EVERY_DEVICE(argc, argv, tests);
}
