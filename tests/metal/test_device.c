/* What a program sees, through the public API, when Metal is its device and things go wrong. */
#include <quoin/quoin.h>
#include <stdio.h>
#include <stdlib.h>

#include "metal/rig.h"

enum { ERROR_PAGE_FAULT = 3, COUNT = 64 };

static const char native_source[] = MSL
    "kernel void rotate_by(device int *to [[buffer(0)]], const device int *from [[buffer(1)]],\n"
    "                      constant uint &steps [[buffer(2)]],\n"
    "                      threadgroup int *seen [[threadgroup(0)]],\n"
    "                      uint i [[thread_position_in_grid]]) {\n"
    "    seen[i] = from[i];\n"
    "    threadgroup_barrier(mem_flags::mem_threadgroup);\n"
    "    to[i] = seen[(i + steps) % 64];\n"
    "}\n";

static const char source[] =
    "kernel void next(global int *to, global const int *from) {\n"
    "    to[get_global_id(0)] = from[get_global_id(0)] + 1;\n"
    "}\n"
    "kernel void forever(global volatile int *x) { while (!x[1]) x[0]++; }";

typedef struct setup {
    quoin_device *device;
    quoin_stream *stream, *other;
    quoin_program *program;
    quoin_kernel *kernel;
    quoin_buffer *input, *a, *b;
} setup;

static quoin_error *setup_open(setup *s, quoin_program_desc program, const char *kernel) {
    *s = (setup){0};
    quoin_error *error = quoin_device_open(&(quoin_device_desc){.name = "metal"}, &s->device);
    if (!error)
        error = quoin_stream_create(s->device, NULL, &s->stream);
    if (!error)
        error = quoin_stream_create(s->device, NULL, &s->other);
    if (error)
        return error;
    int numbers[COUNT];
    for (int i = 0; i < COUNT; i++)
        numbers[i] = i;
    quoin_buffer_desc desc = {.size = sizeof numbers, .data = numbers};
    s->input = quoin_buffer_create(s->stream, &desc);
    s->a = quoin_buffer_create(s->stream, &desc);
    s->b = quoin_buffer_create(s->stream, &desc);
    s->program = quoin_program_create(s->device, &program);
    s->kernel = quoin_kernel_create(s->program, kernel);
    return quoin_stream_sync(s->stream);
}

static void setup_close(setup *s) {
    QUOIN_RELEASE(s->input, s->a, s->b, s->kernel, s->program, s->stream, s->other, s->device);
    assert_int_equal(quoin_sim_owned_objects(), 0);
}

static void launch_next(setup *s, quoin_stream *stream, quoin_buffer *to, quoin_buffer *from) {
    quoin_launch(stream, s->kernel,
                 &(quoin_launch_desc){QUOIN_ITEMS(COUNT), QUOIN_ARGS(quoin_out(to), from)});
}

/* A read that succeeds must give this first element. */
static quoin_error *read_first(setup *s, quoin_buffer *buffer, int expected) {
    int first = -1;
    quoin_error *error = quoin_read(s->stream, buffer, 0, &first, sizeof first);
    assert_int_equal(first, error ? -1 : expected);
    return error;
}

static void native_msl_runs_and_a_wrong_launch_of_it_fails_alone(void **state) {
    (void)state;
    setup s;
    quoin_program_desc program = {.source = native_source, .language = QUOIN_LANGUAGE_MSL};
    expect_success(setup_open(&s, program, "rotate_by"));
    quoin_launch(s.stream, s.kernel,
                 &(quoin_launch_desc){
                     QUOIN_GROUPS(1), .group_size = {COUNT},
                     QUOIN_ARGS(quoin_out(s.a), quoin_in(s.input), 5u, quoin_local(4 * COUNT))});
    quoin_code code =
        quoin_launch(s.stream, s.kernel,
                     &(quoin_launch_desc){QUOIN_GROUPS(1), .group_size = {COUNT},
                                          QUOIN_ARGS(s.b, quoin_in(s.input), quoin_local(4))});
    assert_int_equal(code, QUOIN_INVALID_ARGUMENT);
    expect_success(read_first(&s, s.a, 5));
    expect_success(read_first(&s, s.input, 0));
    expect_error(read_first(&s, s.b, 0), QUOIN_INVALID_ARGUMENT, "[[buffer(2)]]");

    code = quoin_launch(s.stream, s.kernel,
                        &(quoin_launch_desc){QUOIN_GROUPS(1), .group_size = {COUNT},
                                             QUOIN_ARGS(s.a, quoin_in(s.input), 5u)});
    assert_int_equal(code, QUOIN_INVALID_ARGUMENT);
    expect_error(read_first(&s, s.a, 0), QUOIN_INVALID_ARGUMENT, "[[threadgroup(0)]]");
    setup_close(&s);
}

/* Runs more faults than one MTLCommandQueue tolerates, so the queue must be replaced. */
static void a_late_gpu_fault_follows_the_data_and_the_stream_goes_on(void **state) {
    (void)state;
    setup s;
    expect_success(setup_open(&s, (quoin_program_desc){.source = source}, "next"));
    for (int round = 0; round < 4; round++) {
        quoin_sim_hold_handlers(true);
        quoin_sim_inject_fault(ERROR_PAGE_FAULT, 0);
        launch_next(&s, s.stream, s.a, s.input);
        launch_next(&s, s.other, s.b, s.a);
        quoin_stream_flush(s.other);
        quoin_sim_hold_handlers(false);
        expect_error(read_first(&s, s.b, 0), QUOIN_DEVICE_FAULT, "Address Fault");
        expect_error(read_first(&s, s.a, 0), QUOIN_DEVICE_FAULT, "Address Fault");
        expect_success(read_first(&s, s.input, 0));

        launch_next(&s, s.stream, s.a, s.input);
        launch_next(&s, s.other, s.b, s.a);
        expect_success(read_first(&s, s.b, 2));
    }
    setup_close(&s);
}

static void the_watchdog_fails_the_endless_kernels_outputs(void **state) {
    (void)state;
    setup s;
    expect_success(setup_open(&s, (quoin_program_desc){.source = source}, "forever"));
    quoin_sim_set_watchdog(20);
    quoin_fill(s.stream, s.a, 0, 8, "\0", 1);
    quoin_launch(s.stream, s.kernel, &(quoin_launch_desc){QUOIN_ITEMS(1), QUOIN_ARGS(s.a)});
    expect_error(read_first(&s, s.a, 0), QUOIN_WATCHDOG, "too long");
    quoin_copy(s.stream, s.a, 0, s.input, 4, 4);
    expect_success(read_first(&s, s.a, 1));
    setup_close(&s);
}

static void a_removed_gpu_fails_everything(void **state) {
    (void)state;
    setup s;
    expect_success(setup_open(&s, (quoin_program_desc){.source = source}, "next"));
    quoin_sim_inject_fault(MTLCommandBufferErrorDeviceRemoved, 0);
    launch_next(&s, s.stream, s.a, s.input);
    expect_error(read_first(&s, s.a, 0), QUOIN_DEVICE_LOST, "removed");
    expect_error(read_first(&s, s.input, 0), QUOIN_DEVICE_LOST, "removed");
    setup_close(&s);
}

static void a_chosen_group_size_shrinks_to_the_pipelines_limit(void **state) {
    (void)state;
    setup s;
    expect_success(setup_open(&s, (quoin_program_desc){.source = source}, "next"));
    quoin_sim_limit_threads(32);
    launch_next(&s, s.stream, s.a, s.input);
    expect_success(read_first(&s, s.a, 1));
    quoin_launch(
        s.stream, s.kernel,
        &(quoin_launch_desc){QUOIN_ITEMS(COUNT), .group_size = {COUNT}, QUOIN_ARGS(s.a, s.input)});
    expect_error(read_first(&s, s.a, 0), QUOIN_RESOURCE_LIMIT, "32");
    setup_close(&s);
}

static const char hoard_source[] = "kernel __attribute__((reqd_work_group_size(1, 1, 1)))\n"
                                   "void hoard(global int *x, local int *given) {\n"
                                   "    local int declared[BYTES / 4];\n"
                                   "    declared[x[1]] = 7;\n"
                                   "    given[x[1]] = declared[x[2] - 1];\n"
                                   "    x[0] = given[x[3] - 2];\n"
                                   "}\n";

static quoin_error *hoard(bool validates, const char *options, size_t given_bytes) {
    setenv("MTL_SHADER_VALIDATION", validates ? "1" : "0", 1);
    quoin_sim_validate_shaders(validates);
    setup s;
    quoin_program_desc program = {.source = hoard_source, .options = options};
    expect_success(setup_open(&s, program, "hoard"));
    unsetenv("MTL_SHADER_VALIDATION");
    assert_int_equal(quoin_device_describe(s.device)->max_local_bytes, 32 << 10);
    quoin_launch(s.stream, s.kernel,
                 &(quoin_launch_desc){QUOIN_GROUPS(1), QUOIN_ARGS(s.a, quoin_local(given_bytes))});
    quoin_error *error = read_first(&s, s.a, 7);
    setup_close(&s);
    return error;
}

static void validation_doubles_declared_local_memory_and_the_error_says_so(void **state) {
    (void)state;
    expect_success(hoard(false, "-D BYTES=16400", 16));
    expect_error(hoard(true, "-D BYTES=16400", 16), QUOIN_RESOURCE_LIMIT, "MTL_SHADER_VALIDATION");
    expect_success(hoard(true, "-D BYTES=4096", 24 << 10));
}

static void whichever_call_gives_nil_a_read_gives_right_bytes_or_an_error(void **state) {
    (void)state;
    unsigned errors = 0, call = 0;
    do {
        quoin_sim_inject_nil(NULL, call++);
        setup s;
        quoin_error *error = setup_open(&s, (quoin_program_desc){.source = source}, "next");
        if (!error) {
            launch_next(&s, s.stream, s.a, s.input);
            launch_next(&s, s.other, s.b, s.a);
            quoin_copy(s.stream, s.a, 0, s.b, 4, 3);
            error = read_first(&s, s.a, 3);
        }
        assert_true(!error || quoin_sim_nil_was_given());
        errors += error != NULL;
        quoin_error_release(error);
        setup_close(&s);
    } while (quoin_sim_nil_was_given());
    assert_in_range(errors, 25, call - 10);
}

/* The simulator cannot show this: an optimizer may move a uint access past a ushort one. */
static void memory_moved_as_integers_of_two_widths_is_volatile(void **state) {
    (void)state;
    const struct {
        const char *type, *statement;
        bool is_volatile;
    } cases[] = {{"short", "((global short2 *)x)[i] = x[j]", true},
                 {"uchar", "((global uchar2 *)x)[i] = ((global uchar4 *)x)[j].xw", true},
                 {"uint", "((global uchar2 *)x)[i] = (uchar2)(x[j])", true},
                 {"ulong", "((global uchar4 *)x)[i] = (uchar4)(x[j])", true},
                 {"uint", "((global ushort *)x)[i] = x[j]", true},
                 {"uint", "((global uchar *)x)[i] = x[j]", false},
                 {"short2", "x[i] = x[j]", false},
                 {"float", "((global float4 *)x)[i] = x[j]", false}};
    for (size_t i = 0; i < QUOIN_COUNT(cases); i++) {
        char text[256];
        snprintf(text, sizeof text, "kernel void k(global %s *x, int i, int j) { %s; }",
                 cases[i].type, cases[i].statement);
        quoin_translation *msl;
        expect_success(quoin_translate(&(quoin_program_desc){.source = text},
                                       &(quoin_translation_desc){.output = QUOIN_OUTPUT_METAL},
                                       &msl));
        if ((strstr(quoin_translation_text(msl), "volatile") != NULL) != cases[i].is_volatile)
            fail_msg("%s\n%s", text, quoin_translation_text(msl));
        quoin_translation_release(msl);
    }
}

static quoin_buffer *import_buffer(setup *s, id buffer, size_t offset, size_t size) {
    return quoin_buffer_import(
        s->device, &(quoin_import_desc){.metal_buffer = buffer, .offset = offset, .size = size});
}

static void expect_import_refused(quoin_buffer *buffer, const char *reason) {
    expect_error(quoin_buffer_check(buffer), QUOIN_INVALID_ARGUMENT, reason);
    quoin_buffer_release(buffer);
}

static void a_kernel_works_in_place_on_part_of_an_imported_mtlbuffer(void **state) {
    (void)state;
    enum { OFFSET = 20, SIZE = COUNT * sizeof(int) };
    const uint64_t storages[] = {MTLResourceStorageModeShared, MTLResourceStorageModePrivate};
    quoin_sim_use_devices(2, true);
    for (size_t i = 0; i < QUOIN_COUNT(storages); i++) {
        setup s;
        expect_success(setup_open(&s, (quoin_program_desc){.source = source}, "next"));
        void *pool = quoin_metal.pool_push();
        id gpus = quoin_metal.all_devices();
        id foreign = SEND_WITH(SEND_WITH(gpus, array_at, 0), new_buffer, SIZE, storages[i]);
        id theirs = SEND_WITH(SEND_WITH(gpus, array_at, 1), new_buffer, OFFSET + SIZE, storages[i]);
        expect_import_refused(import_buffer(&s, foreign, 0, SIZE), "another GPU");
        expect_import_refused(import_buffer(&s, theirs, OFFSET + 1, SIZE), "do not fit");
        quoin_buffer *imported = import_buffer(&s, theirs, OFFSET, SIZE);
        const int *contents = i == 0 ? SEND(theirs, buffer_contents) : NULL;
        SEND(theirs, release);
        SEND(foreign, release);
        SEND(gpus, release);
        quoin_metal.pool_pop(pool);

        launch_next(&s, s.stream, imported, s.input);
        launch_next(&s, s.other, s.a, imported);
        expect_success(read_first(&s, imported, 1));
        expect_success(read_first(&s, s.a, 2));
        assert_true(!contents || contents[OFFSET / sizeof(int) + COUNT - 1] == COUNT);
        quoin_buffer_release(imported);
        setup_close(&s);
    }
}

/* Copies its second buffer to its first. If `user` is set, a fault is found on the way. */
static int blit(void *user, void *queue, const quoin_native_buffer *buffers) {
    if (user) {
        quoin_sim_hold_handlers(false);
        expect_error(quoin_buffer_wait(user), QUOIN_DEVICE_FAULT, "failed a command buffer");
    }
    void *pool = quoin_metal.pool_push();
    id commands = SEND(queue, queue_commands), encoder = SEND(commands, commands_blit);
    SEND_WITH(encoder, blit_copy, buffers[1].metal_buffer, buffers[1].offset,
              buffers[0].metal_buffer, buffers[0].offset, buffers[0].size);
    SEND(encoder, encoder_end);
    SEND(commands, commands_commit);
    quoin_metal.pool_pop(pool);
    return 0;
}

static quoin_code when_blitted(setup *s, void *user) {
    return quoin_native_enqueue(
        s->stream,
        &(quoin_native_desc){blit, user, QUOIN_ARGS(quoin_out(s->b), quoin_in(s->input))});
}

static void external_work_keeps_its_queue_and_fails_with_the_batch_that_orders_it(void **state) {
    (void)state;
    setup s;
    expect_success(setup_open(&s, (quoin_program_desc){.source = source}, "next"));
    quoin_fill(s.stream, s.input, 0, sizeof(int), &(int){7}, sizeof(int));
    expect_success(quoin_stream_sync(s.stream));
    quoin_sim_hold_handlers(true);
    quoin_sim_inject_fault(ERROR_PAGE_FAULT, 0);
    launch_next(&s, s.stream, s.a, s.input);
    quoin_stream_flush(s.stream);
    assert_int_equal(when_blitted(&s, s.a), QUOIN_OK);
    expect_success(read_first(&s, s.b, 7));

    expect_success(quoin_device_wait(s.device));
    quoin_sim_inject_fault(ERROR_PAGE_FAULT, 0);
    when_blitted(&s, NULL);
    expect_error(read_first(&s, s.b, 7), QUOIN_DEVICE_FAULT, "native call");

    expect_success(quoin_device_wait(s.device));
    uint64_t copies = quoin_sim_calls("blitCommandEncoder");
    quoin_sim_inject_nil("commandBuffer", 0);
    assert_int_equal(when_blitted(&s, NULL), QUOIN_DEVICE_FAULT);
    assert_int_equal(quoin_sim_calls("blitCommandEncoder"), copies);
    setup_close(&s);
}

int main(void) {
    rig_select_simulator();
    const struct CMUnitTest tests[] = {
        rig_test(native_msl_runs_and_a_wrong_launch_of_it_fails_alone),
        rig_test(a_late_gpu_fault_follows_the_data_and_the_stream_goes_on),
        rig_test(the_watchdog_fails_the_endless_kernels_outputs),
        rig_test(a_kernel_works_in_place_on_part_of_an_imported_mtlbuffer),
        rig_test(external_work_keeps_its_queue_and_fails_with_the_batch_that_orders_it),
        rig_test(a_removed_gpu_fails_everything),
        rig_test(a_chosen_group_size_shrinks_to_the_pipelines_limit),
        rig_test(validation_doubles_declared_local_memory_and_the_error_says_so),
        rig_test(whichever_call_gives_nil_a_read_gives_right_bytes_or_an_error),
        cmocka_unit_test(memory_moved_as_integers_of_two_widths_is_volatile),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
