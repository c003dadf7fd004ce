/* The Metal back end keeps the contract of backend.h, on every system and however Metal fails. */
#include <sys/mman.h>
#include <unistd.h>

#include "metal/rig.h"

enum { ERROR_INTERNAL = 1, ERROR_PAGE_FAULT = 3, ERROR_IGNORED = 4 };

static const char kernels[] = MSL
    "kernel void count(device atomic_uint *total [[buffer(0)]]) {\n"
    "    atomic_fetch_add_explicit(total, 1u, memory_order_relaxed);\n"
    "}\n"
    "kernel void scale(device float *x [[buffer(0)]], constant float2 &by [[buffer(1)]],\n"
    "                  uint i [[thread_position_in_grid]]) { x[i] = x[i] * by.x + by.y; }\n"
    "kernel void reverse(device int *x [[buffer(0)]], threadgroup int *seen [[threadgroup(0)]],\n"
    "                    uint i [[thread_position_in_threadgroup]]) {\n"
    "    threadgroup int last[4096];\n"
    "    seen[i] = last[0] = x[i];\n"
    "    threadgroup_barrier(mem_flags::mem_threadgroup);\n"
    "    x[i] = seen[63 - i];\n"
    "}\n"
    "kernel void last_word(constant uint *block [[buffer(0)]], device uint *out [[buffer(3)]],\n"
    "                      const device uint *unused [[buffer(4)]]) { *out = block[block[0]]; }\n"
    "kernel void spin(volatile device int *x [[buffer(0)]]) { while (*x == 0) x[1] = 1; }\n"
    "kernel void out_of_bounds(device int *x [[buffer(0)]]) { x[-1024] = 1; }\n"
    "kernel void slope(device float *x [[buffer(0)]]) { *x = tanh(*x); }\n";

static bool has_completed(rig_queue *queue, uint64_t serial) {
    return quoin_metal_ops.wait(queue->native, serial, 0, false);
}

/* ---- Devices ---- */

static void each_system_gets_its_own_language_features_and_limits(void **state) {
    rig *t = *state;
    const uint32_t apple = QUOIN_TARGET_FMA | QUOIN_TARGET_SUB_GROUPS | QUOIN_TARGET_TILES;
    const struct {
        const char *profile;
        uint32_t language, features, batch_commands;
        bool has_times;
    } systems[] = {{"macos15", 320, apple, 50, true},
                   {"macos14", 310, apple, 40, true},
                   {"macos13", 300, apple, 40, true},
                   {"paravirtual", 310, QUOIN_TARGET_FMA, 40, false}};
    for (size_t i = 0; i < QUOIN_COUNT(systems); i++) {
        quoin_sim_use_profile(systems[i].profile);
        given_device(state);
        assert_int_equal(t->info.target.version, systems[i].language);
        assert_int_equal(t->info.target.features, systems[i].features);
        assert_int_equal(t->info.batch_commands, systems[i].batch_commands);
        assert_int_equal(t->info.max_group_size[2], 1024);
        assert_int_equal(t->info.max_local_bytes, 32768);
        assert_string_equal(t->info.vendor, "Apple");

        /* Metal's default, fast tanh gives NaN here. */
        quoin_region x = given_page(t, 256);
        *HOST(float, x) = 100;
        quoin_command command = native_dispatch(given_native(t, kernels, "slope"), 1, 1, &x, 1);
        quoin_batch batch = {.commands = &command, .command_count = 1, .timed = true};
        when_submitted(&t->queues[0], &batch);
        quoin_outcome outcome = when_collected(&t->queues[0], &batch);
        expect_success(outcome.error);
        assert_true(*HOST(float, x) == 1);
        assert_int_equal(outcome.end_ns > outcome.start_ns, systems[i].has_times);
        assert_int_equal(outcome.start_ns > 0, systems[i].has_times);
        rig_close(t);
    }
}

static void the_default_device_comes_first_and_need_not_exist(void **state) {
    rig *t = *state;
    uint32_t count;
    quoin_sim_use_devices(2, true);
    expect_success(quoin_metal_ops.count(&count));
    assert_int_equal(count, 2);
    assert_contains(given_device(state)->info.description, "M3 Max");
    rig_close(t);
    expect_success(quoin_metal_ops.open(&(quoin_backend_desc){.index = 1}, &t->device, &t->info));
    assert_contains(t->info.description, "second");
    rig_close(t);
    expect_error(quoin_metal_ops.open(&(quoin_backend_desc){.index = 2}, &t->device, &t->info),
                 QUOIN_NO_DEVICE, "this system has 2");

    quoin_sim_use_devices(1, false);
    assert_contains(given_device(state)->info.description, "M3 Max");
    rig_close(t);
    quoin_sim_use_devices(0, false);
    expect_error(quoin_metal_ops.count(&count), QUOIN_NO_DEVICE, "no device");
}

static void opening_names_any_required_selector_that_is_missing(void **state) {
    for (size_t i = 0; i < QUOIN_METAL_SELECTOR_COUNT; i++) {
        const quoin_metal_row *row = &quoin_metal_rows[i];
        const char *selector = row->selector + (row->selector[0] == '+');
        /* Probing itself needs NSObject's selectors, and no encoder may be released without
         * endEncoding. */
        if (strcmp(row->receiver, "NSObject") == 0 || i == QUOIN_METAL_encoder_end ||
            i == QUOIN_METAL_architecture_name)
            continue;
        quoin_sim_hide(selector);
        if (row->since > QUOIN_METAL_OLDEST_MACOS)
            expect_success(rig_open(*state));
        else
            expect_error(rig_open(*state), QUOIN_UNSUPPORTED, selector);
        rig_close(*state);
    }
}

/* Gives the first error. Without one, the results must be right. */
static quoin_error *use_everything(rig *t) {
    static _Alignas(16) uint32_t block[2048] = {2047, [2047] = 7};
    static const quoin_manifest manifest = {0};
    quoin_pipeline *native, *compiled;
    quoin_error *error = rig_open(t);
    for (size_t i = 0, offset; i < 2 && !error; t->page_count += !error, i++)
        error = i ? quoin_metal_ops.page_import(t->device, block, 4, true, &t->pages[i], &offset)
                  : quoin_metal_ops.page_alloc(t->device, QUOIN_PAGE_HOST, 256, &t->pages[i]);
    if (!error)
        error = rig_load(t, kernels, "count", NULL, &native);
    if (!error)
        error = rig_load(t, kernels, "last_word", &manifest, &compiled);
    if (!error)
        error = quoin_metal_ops.queue_reset(t->queues[0].native);
    if (error)
        return error;

    quoin_region words = {&t->pages[0], 0, 16}, bindings[2] = {words};
    quoin_command commands[] = {fill_command(words, "\1", 1),
                                native_dispatch(compiled, 1, 1, bindings, 2),
                                native_dispatch(native, 1, 3, &words, 1),
                                copy_command(part_of(words, 4, 4), part_of(words, 0, 4))};
    commands[1].dispatch.arguments = block;
    commands[1].dispatch.argument_bytes = sizeof block;
    quoin_batch batch = {.commands = commands, .command_count = QUOIN_COUNT(commands)};
    when_submitted(&t->queues[0], &batch);
    error = when_collected(&t->queues[0], &batch).error;
    assert_int_equal(HOST(uint32_t, words)[1], error ? 0 : 10);
    return error;
}

static void every_nil_from_metal_is_an_error_or_harmless(void **state) {
    unsigned errors = 0, call = 0;
    do {
        quoin_sim_inject_nil(NULL, call++);
        quoin_error *error = use_everything(*state);
        assert_true(!error || quoin_sim_nil_was_given());
        errors += error != NULL;
        quoin_error_release(error);
        rig_close(*state);
    } while (quoin_sim_nil_was_given());
    assert_in_range(errors, 25, call - 10);
}

static void labels_reach_metal_unless_they_are_not_text(void **state) {
    rig *t = given_device(state);
    quoin_region x = given_page(t, 256);
    quoin_command command = native_dispatch(given_native(t, kernels, "count"), 1, 1, &x, 1);
    uint64_t before = quoin_sim_calls("setLabel:");
    expect_success(when_run(t, command));
    assert_int_equal(quoin_sim_calls("setLabel:") - before, 2);
    assert_int_equal(quoin_sim_calls("pushDebugGroup:"), 1);

    quoin_metal_ops.queue_destroy(t->queues[0].native);
    t->queues[0].serial = 0;
    expect_success(quoin_metal_ops.queue_create(t->device, "\xff\xfe", &t->queues[0].native));
    expect_success(when_run(t, command));
    assert_int_equal(*HOST(uint32_t, x), 2);
}

/* ---- Memory ---- */

static void copies_are_exact_at_every_offset_and_size(void **state) {
    rig *t = given_device(state);
    enum { SIZE = 8448 };
    quoin_region from = given_page(t, SIZE), to = given_page(t, SIZE);
    for (size_t i = 0; i < SIZE; i++)
        HOST(uint8_t, from)[i] = (uint8_t)(i % 251 + 1);
    const size_t offsets[] = {0, 1, 4, 15, 18}, sizes[] = {1, 3, 4, 16, 17, 47, 4096, 8193};
    for (size_t i = 0; i < 25 * QUOIN_COUNT(sizes); i++) {
        size_t at = offsets[i % 5], source = offsets[i / 5 % 5], size = sizes[i / 25];
        uint8_t expected[SIZE] = {0};
        memcpy(expected + at, HOST(uint8_t, from) + source, size);
        memset(HOST(uint8_t, to), 0, SIZE);
        expect_success(
            when_run(t, copy_command(part_of(to, at, size), part_of(from, source, size))));
        assert_memory_equal(HOST(uint8_t, to), expected, SIZE);
    }
    assert_int_equal(quoin_sim_calls("blitCommandEncoder") - 1, 2 * 2 * 3);
}

static void fills_are_exact_for_every_pattern_size(void **state) {
    rig *t = given_device(state);
    enum { SIZE = 8448 };
    quoin_region to = given_page(t, SIZE);
    for (uint32_t period = 1; period <= QUOIN_MAX_PATTERN_BYTES; period++) {
        uint8_t pattern[QUOIN_MAX_PATTERN_BYTES], expected[SIZE] = {0};
        size_t at = period * 7 % 32, size = period * (1 + period * 13 % 64);
        for (size_t i = 0; i < period; i++)
            pattern[i] = (uint8_t)(period % 12 ? i + 1 : 9);
        for (size_t i = 0; i < size; i++)
            expected[at + i] = pattern[i % period];
        memset(HOST(uint8_t, to), 0, SIZE);
        expect_success(when_run(t, fill_command(part_of(to, at, size), pattern, period)));
        assert_memory_equal(HOST(uint8_t, to), expected, SIZE);
    }
    assert_int_equal(quoin_sim_calls("fillBuffer:range:value:"), 10);
}

/* The commands are checked as they are encoded. A fault keeps them from running, so that their
 * gigabytes need no memory. */
static void fills_and_copies_beyond_4_gib_go_in_pieces(void **state) {
    rig *t = given_device(state);
    const size_t size = ((size_t)4 << 30) + 4096;
    quoin_region regions[2];
    for (size_t i = 0, offset; i < 2; i++) {
        void *memory = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        assert_ptr_not_equal(memory, MAP_FAILED);
        quoin_page *page = &t->pages[t->page_count++];
        expect_success(quoin_metal_ops.page_import(t->device, memory, size, false, page, &offset));
        regions[i] = (quoin_region){page, 4, size - 4};
    }
    quoin_command commands[] = {fill_command(regions[0], "x", 1),
                                copy_command(regions[1], regions[0])};
    quoin_batch batch = {.commands = commands, .command_count = 2};
    quoin_sim_inject_fault(ERROR_INTERNAL, 0);
    when_submitted(&t->queues[0], &batch);
    expect_error(when_collected(&t->queues[0], &batch).error, QUOIN_DEVICE_FAULT, "aborted");
    assert_int_equal(quoin_sim_calls("fillBuffer:range:value:"), 5);
    assert_int_equal(
        quoin_sim_calls("copyFromBuffer:sourceOffset:toBuffer:destinationOffset:size:"), 5);
    for (size_t i = 0; i < 2; i++)
        munmap(regions[i].page->host, size);
}

static void an_import_need_not_be_aligned(void **state) {
    rig *t = given_device(state);
    static char memory[3 * 4096];
    size_t offset;
    quoin_page *page = &t->pages[t->page_count++];
    expect_success(
        quoin_metal_ops.page_import(t->device, memory + 4001, 5001, false, page, &offset));
    assert_ptr_equal(page->host + offset, memory + 4001);
    expect_success(when_run(t, fill_command((quoin_region){page, offset, 5001}, "abc", 3)));
    assert_memory_equal(memory + 4000, "\0abca", 5);
    assert_memory_equal(memory + 8999, "abc\0", 4);

    quoin_page refused;
    expect_error(quoin_metal_ops.page_alloc(t->device, QUOIN_PAGE_DEVICE,
                                            t->info.max_page_bytes + 1, &refused),
                 QUOIN_OUT_OF_MEMORY, "limit");
}

/* ---- Dispatches ---- */

static void arguments_go_inline_up_to_4096_bytes_and_then_in_a_buffer(void **state) {
    rig *t = given_device(state);
    static const quoin_manifest manifest = {0};
    quoin_pipeline *pipeline;
    expect_success(rig_load(t, kernels, "last_word", &manifest, &pipeline));
    quoin_region bindings[2] = {given_page(t, 256)}; /* the second is a null pointer */
    static _Alignas(16) uint32_t block[16384];
    const uint32_t sizes[] = {4096, 4112, sizeof block};
    for (uint32_t i = 0; i < QUOIN_COUNT(sizes); i++) {
        block[0] = sizes[i] / 4 - 1;
        block[block[0]] = sizes[i];
        quoin_command command = native_dispatch(pipeline, 1, 1, bindings, 2);
        command.dispatch.arguments = block;
        command.dispatch.argument_bytes = sizes[i];
        expect_success(when_run(t, command));
        assert_int_equal(*HOST(uint32_t, bindings[0]), sizes[i]);
        assert_int_equal(quoin_sim_calls("newBufferWithBytes:length:options:"), i);
    }
}

static void a_native_kernel_gets_values_and_is_held_to_its_signature(void **state) {
    rig *t = given_device(state);
    quoin_region x = given_page(t, 256);
    HOST(float, x)[3] = 5;
    _Alignas(QUOIN_ABI_BLOCK_ALIGNMENT) const float arguments[] = {0, 0, 2, 1};
    quoin_native_field fields[] = {{0, 8, 0}, {8, 8, -1}};
    quoin_command command = native_dispatch(given_native(t, kernels, "scale"), 2, 2, &x, 1);
    expect_error(when_run(t, command), QUOIN_INVALID_ARGUMENT, "uses [[buffer(1)]]");
    command.dispatch.arguments = arguments;
    command.dispatch.fields = fields;
    command.dispatch.field_count = 2;
    expect_success(when_run(t, command));
    assert_true(HOST(float, x)[3] == 11 && HOST(float, x)[4] == 0);

    fields[1].size = 4;
    expect_error(when_run(t, command), QUOIN_INVALID_ARGUMENT, "takes 8 bytes, but got 4");
    x = part_of(x, 2, x.size - 2);
    expect_error(when_run(t, command), QUOIN_INVALID_ARGUMENT, "aligned to 4");
}

static void bad_native_source_is_refused_with_the_cause(void **state) {
    rig *t = given_device(state);
    quoin_pipeline *pipeline;
    expect_error(rig_load(t, MSL "kernel void f() {\nmissing();\n}", "f", NULL, &pipeline),
                 QUOIN_COMPILE_FAILED, "program_source:4");
    expect_error(rig_load(t, kernels, "absent", NULL, &pipeline), QUOIN_INVALID_ARGUMENT,
                 "no kernel 'absent'");
    expect_error(rig_load(t, "// \xff\n", "f", NULL, &pipeline), QUOIN_COMPILE_FAILED, "UTF-8");
}

static void local_memory_is_checked_before_metal_sees_it(void **state) {
    rig *t = given_device(state);
    quoin_pipeline *pipeline;
    uint64_t libraries = quoin_sim_calls("newLibraryWithSource:options:error:");
    expect_error(rig_load(t, kernels, "count", &(quoin_manifest){.local_bytes = 32769}, &pipeline),
                 QUOIN_RESOURCE_LIMIT, "32769 bytes of local memory");
    assert_int_equal(quoin_sim_calls("newLibraryWithSource:options:error:"), libraries);

    quoin_region x = given_page(t, 256);
    HOST(int, x)[0] = 5;
    quoin_command commands[] = {native_dispatch(given_native(t, kernels, "reverse"), 1, 64, &x, 1),
                                native_dispatch(given_native(t, kernels, "count"), 1, 1, &x, 1)};
    assert_int_equal(commands[0].dispatch.pipeline->local_bytes, 16384);
    commands[0].dispatch.local_bytes = 16385;
    expect_error(when_run(t, commands[0]), QUOIN_RESOURCE_LIMIT, "local memory");

    /* One dispatch's length must not count against the next. */
    quoin_command sequence[] = {commands[1], commands[0]};
    sequence[0].dispatch.local_bytes = 32768;
    sequence[1].dispatch.local_bytes = 257;
    quoin_batch batch = {.commands = sequence, .command_count = 2};
    when_submitted(&t->queues[0], &batch);
    expect_success(when_collected(&t->queues[0], &batch).error);
    assert_int_equal(HOST(int, x)[63], 6);
}

static void a_group_beyond_the_pipelines_own_limit_is_an_error(void **state) {
    rig *t = given_device(state);
    quoin_sim_limit_threads(384);
    quoin_region x = given_page(t, 256);
    quoin_pipeline *pipeline = given_native(t, kernels, "count");
    assert_int_equal(pipeline->max_group_items, 384);
    expect_error(when_run(t, native_dispatch(pipeline, 1, 385, &x, 1)), QUOIN_RESOURCE_LIMIT,
                 "allows this kernel 384");
    expect_success(when_run(t, native_dispatch(pipeline, 1, 384, &x, 1)));
    assert_int_equal(*HOST(uint32_t, x), 384);
}

static void an_axis_of_more_threads_than_32_bits_count_is_an_error(void **state) {
    rig *t = given_device(state);
    quoin_region total = given_page(t, 256), records = given_page(t, 256);
    const quoin_pipeline *count = given_native(t, kernels, "count");
    quoin_command direct = native_dispatch(count, 1 << 24, 256, &total, 1);
    expect_error(when_run(t, direct), QUOIN_RESOURCE_LIMIT, "allows 16777215 groups");
    direct.dispatch.groups[0]--;
    expect_success(quoin_metal_ops.check_native(t->device, &direct.dispatch));

    quoin_command indirect = native_dispatch(count, 0, 1, &total, 1);
    indirect.dispatch.group_size[2] = 8;
    indirect.dispatch.indirect = part_of(records, 0, 12);
    indirect.dispatch.fault = part_of(records, 16, sizeof(quoin_abi_fault));
    memcpy(HOST(char, records), (const uint32_t[]){1 << 30, 1, 1 << 29}, 12);
    expect_success(when_run(t, indirect));
    const quoin_abi_fault *fault = HOST(quoin_abi_fault, indirect.dispatch.fault);
    assert_int_equal(fault->site, QUOIN_ABI_SITE_GRID);
    assert_int_equal(fault->offset, 1 << 29);
    assert_int_equal(*HOST(uint32_t, total), 0);
}

static void indirect_counts_are_checked_on_the_device(void **state) {
    rig *t = given_device(state);
    quoin_region total = given_page(t, 256), records = given_page(t, 256);
    quoin_command command = native_dispatch(given_native(t, kernels, "count"), 0, 2, &total, 1);
    command.dispatch.indirect = part_of(records, 4, 12);
    command.dispatch.fault = part_of(records, 16, sizeof(quoin_abi_fault));
    const struct {
        uint32_t counts[3], threads, site, at_fault;
    } cases[] = {{{3, 2, 5}, 60, 0, 0},
                 {{3, 0, 5}, 0, QUOIN_ABI_SITE_EMPTY, 0},
                 {{1, UINT32_MAX, 1}, 0, QUOIN_ABI_SITE_GRID, UINT32_MAX}};
    for (size_t i = 0; i < QUOIN_COUNT(cases); i++) {
        *HOST(uint32_t, total) = 0;
        *HOST(quoin_abi_fault, command.dispatch.fault) = (quoin_abi_fault){0};
        memcpy(HOST(char, command.dispatch.indirect), cases[i].counts, 12);
        expect_success(when_run(t, command));
        const quoin_abi_fault *fault = HOST(quoin_abi_fault, command.dispatch.fault);
        assert_int_equal(*HOST(uint32_t, total), cases[i].threads);
        assert_int_equal(fault->site, cases[i].site);
        assert_int_equal(fault->offset, cases[i].at_fault);
    }
}

/* ---- Completion ---- */

static void each_gpu_error_has_its_code_and_a_new_queue_recovers(void **state) {
    rig *t = given_device(state);
    const struct {
        int metal;
        quoin_code code;
    } errors[] = {{ERROR_INTERNAL, QUOIN_DEVICE_FAULT},
                  {MTLCommandBufferErrorTimeout, QUOIN_WATCHDOG},
                  {ERROR_PAGE_FAULT, QUOIN_DEVICE_FAULT},
                  {ERROR_IGNORED, QUOIN_DEVICE_FAULT},
                  {MTLCommandBufferErrorOutOfMemory, QUOIN_OUT_OF_MEMORY},
                  {MTLCommandBufferErrorDeviceRemoved, QUOIN_DEVICE_LOST}};
    quoin_command command = fill_command(given_page(t, 256), "x", 1);
    for (size_t i = 0; i < QUOIN_COUNT(errors); i++) {
        quoin_sim_inject_fault(errors[i].metal, 0);
        expect_error(when_run(t, command), errors[i].code, "GPU");
    }
    expect_error(when_run(t, command), QUOIN_DEVICE_FAULT, "Ignored");
    expect_success(quoin_metal_ops.queue_reset(t->queues[0].native));
    expect_success(when_run(t, command));
}

static void an_out_of_bounds_kernel_faults_and_an_endless_one_times_out(void **state) {
    rig *t = given_device(state);
    quoin_region x = given_page(t, 256);
    expect_error(
        when_run(t, native_dispatch(given_native(t, kernels, "out_of_bounds"), 1, 1, &x, 1)),
        QUOIN_DEVICE_FAULT, "Address Fault");
    quoin_sim_set_watchdog(20);
    expect_error(when_run(t, native_dispatch(given_native(t, kernels, "spin"), 1, 1, &x, 1)),
                 QUOIN_WATCHDOG, "too long");
}

static void work_that_holds_up_the_display_is_the_watchdogs_under_any_name(void **state) {
    rig *t = given_device(state);
    static const char *const texts[] = {
        "Impacting Interactivity (0000000e:kIOGPUCommandBufferCallbackErrorImpactingInteractivity)",
        "Internal Error (0000000e:Internal Error)"};
    quoin_command command = fill_command(given_page(t, 256), "x", 1);
    for (size_t i = 0; i < QUOIN_COUNT(texts); i++) {
        quoin_sim_inject_described_fault(ERROR_INTERNAL, texts[i], 0);
        expect_error(when_run(t, command), QUOIN_WATCHDOG, texts[i]);
    }
}

static void work_that_is_ignored_on_a_new_queue_too_loses_the_device(void **state) {
    rig *t = given_device(state);
    rig_queue *queue = &t->queues[0];
    quoin_command command = fill_command(given_page(t, 256), "x", 1);
    quoin_sim_revoke_after(1);
    quoin_sim_inject_fault(ERROR_PAGE_FAULT, 0);
    expect_error(when_run(t, command), QUOIN_DEVICE_FAULT, "Address Fault");
    expect_success(quoin_metal_ops.queue_reset(queue->native));

    /* Both were on the same native queue, so the second proves nothing. */
    quoin_batch first = {0}, second = {0};
    when_submitted(queue, &first);
    when_submitted(queue, &second);
    expect_error(when_collected(queue, &first).error, QUOIN_DEVICE_FAULT, "Ignored");
    expect_success(quoin_metal_ops.queue_reset(queue->native));
    expect_error(when_collected(queue, &second).error, QUOIN_DEVICE_FAULT, "Ignored");
    expect_success(quoin_metal_ops.queue_reset(queue->native));
    expect_error(when_run(t, command), QUOIN_DEVICE_LOST, "restart the process");
}

static void the_watchdog_counts_a_whole_command_buffer_and_its_waits(void **state) {
    rig *t = given_device(state);
    quoin_region gate = given_page(t, 256), total = given_page(t, 256);
    quoin_command spin = native_dispatch(given_native(t, kernels, "spin"), 1, 1, &gate, 1);
    quoin_batch endless = {.commands = &spin, .command_count = 1};
    when_submitted(&t->queues[0], &endless);
    while (!HOST(volatile int, gate)[1])
        usleep(100);

    quoin_sim_set_watchdog(20); /* for what starts from now on */
    quoin_batch waiter = {.waits = &(quoin_batch_wait){t->queues[0].native, 1}, .wait_count = 1};
    when_submitted(&t->queues[1], &waiter);
    while (!quoin_sim_failures())
        usleep(100);
    *HOST(volatile int, gate) = 1;
    expect_success(when_collected(&t->queues[0], &endless).error);
    expect_error(when_collected(&t->queues[1], &waiter).error, QUOIN_WATCHDOG, "too long");

    static quoin_command brief[20000];
    brief[0] = native_dispatch(given_native(t, kernels, "count"), 4, 256, &total, 1);
    expect_success(when_run(t, brief[0]));
    for (size_t i = 1; i < QUOIN_COUNT(brief); i++)
        brief[i] = brief[0];
    quoin_batch many = {.commands = brief, .command_count = QUOIN_COUNT(brief)};
    when_submitted(&t->queues[0], &many);
    expect_error(when_collected(&t->queues[0], &many).error, QUOIN_WATCHDOG, "too long");
}

static void a_queue_signals_only_once_it_has_been_waited_for(void **state) {
    rig *t = given_device(state);
    quoin_command command = fill_command(given_page(t, 256), "x", 1);
    expect_success(when_run(t, command));
    assert_int_equal(quoin_sim_calls("encodeSignalEvent:value:"), 0);
    assert_int_equal(quoin_sim_calls("setSignaledValue:"), 0);

    for (uint64_t round = 0; round < 2; round++) {
        quoin_batch first = {0};
        quoin_sim_hold_handlers(true);
        when_submitted(&t->queues[0], &first);
        quoin_batch waiter = {.waits = &(quoin_batch_wait){t->queues[0].native, first.serial},
                              .wait_count = 1};
        when_submitted(&t->queues[1], &waiter);
        quoin_sim_wait_until_quiet();
        quoin_sim_hold_handlers(false);
        expect_success(when_collected(&t->queues[0], &first).error);
        expect_success(when_collected(&t->queues[1], &waiter).error);
        assert_int_equal(quoin_sim_calls("setSignaledValue:"), 1); /* in the first round */
    }
}

static void a_later_signal_does_not_hide_a_fault_whose_handler_is_late(void **state) {
    rig *t = given_device(state);
    rig_queue *queue = &t->queues[0];
    quoin_batch faulty = {0}, sound = {0};
    quoin_sim_hold_handlers(true);
    quoin_sim_inject_fault(ERROR_PAGE_FAULT, 0);
    when_submitted(queue, &faulty);
    when_submitted(queue, &sound);
    quoin_sim_wait_until_quiet();
    assert_false(has_completed(queue, faulty.serial));
    assert_false(quoin_metal_ops.wait(queue->native, sound.serial, quoin_now_ns() + 1000000, true));
    quoin_sim_hold_handlers(false);
    expect_error(when_collected(queue, &faulty).error, QUOIN_DEVICE_FAULT, "Address Fault");
    expect_success(when_collected(queue, &sound).error);
}

typedef enum failure_kind { GPU_FAULT, FAILED_SUBMIT, FAULT_AND_RESET } failure_kind;

/* The runtime does not repeat a wait that an earlier batch of the queue made. */
static void expect_waits_outlive(rig *t, failure_kind what) {
    rig_queue *producer = &t->queues[0], *consumer = &t->queues[1];
    quoin_region gate = given_page(t, 256), source = given_page(t, 256), copy = given_page(t, 256);
    quoin_command slow[] = {native_dispatch(given_native(t, kernels, "spin"), 1, 1, &gate, 1),
                            fill_command(source, "x", 1)};
    quoin_command late = copy_command(copy, source);
    quoin_batch first = {.commands = slow, .command_count = 2};
    when_submitted(producer, &first);

    quoin_batch failing = {.waits = &(quoin_batch_wait){producer->native, first.serial},
                           .wait_count = 1};
    if (what == FAILED_SUBMIT)
        quoin_sim_inject_nil("commandBuffer", 0);
    else
        quoin_sim_inject_fault(ERROR_INTERNAL, 0);
    when_submitted(consumer, &failing);
    if (what == FAULT_AND_RESET)
        expect_success(quoin_metal_ops.queue_reset(consumer->native));
    quoin_batch last = {.commands = &late, .command_count = 1};
    when_submitted(consumer, &last);

    bool early =
        quoin_metal_ops.wait(consumer->native, failing.serial, quoin_now_ns() + 20000000, 0);
    *HOST(volatile int, gate) = 1;
    assert_false(early);
    expect_error(when_collected(consumer, &failing).error, QUOIN_DEVICE_FAULT, "command buffer");
    expect_success(when_collected(consumer, &last).error);
    expect_success(when_collected(producer, &first).error);
    assert_int_equal(HOST(char, copy)[255], 'x');
}

static void a_failed_batch_still_orders_what_follows_it(void **state) {
    rig *t = given_device(state);
    expect_waits_outlive(t, FAULT_AND_RESET);
    expect_waits_outlive(t, FAILED_SUBMIT);
    expect_waits_outlive(t, GPU_FAULT);
}

static void a_fault_releases_the_queues_that_wait_for_it(void **state) {
    rig *t = given_device(state);
    quoin_batch faulty = {0};
    quoin_sim_hold_handlers(true);
    quoin_sim_inject_fault(ERROR_INTERNAL, 0);
    when_submitted(&t->queues[0], &faulty);
    quoin_batch waiter = {.waits = &(quoin_batch_wait){t->queues[0].native, 1}, .wait_count = 1};
    when_submitted(&t->queues[1], &waiter);
    assert_int_equal(quoin_sim_calls("encodeWaitForEvent:value:"), 1);
    quoin_sim_hold_handlers(false);
    expect_success(when_collected(&t->queues[1], &waiter).error);
    expect_error(when_collected(&t->queues[0], &faulty).error, QUOIN_DEVICE_FAULT, "aborted");
}

static void thousands_of_batches_pass_between_two_queues_in_order(void **state) {
    rig *t = given_device(state);
    enum { COUNT = 3000 };
    static struct {
        quoin_batch batch;
        quoin_batch_wait wait;
        quoin_command command;
    } steps[COUNT];
    quoin_region words = given_page(t, 4 * (COUNT + 1));
    HOST(uint32_t, words)[0] = 42;
    for (size_t i = 0; i < COUNT; i++) {
        rig_queue *other = &t->queues[(i + 1) % 2];
        steps[i].command = copy_command(part_of(words, 4 * i + 4, 4), part_of(words, 4 * i, 4));
        steps[i].wait = (quoin_batch_wait){other->native, other->serial};
        steps[i].batch = (quoin_batch){.commands = &steps[i].command,
                                       .command_count = 1,
                                       .waits = &steps[i].wait,
                                       .wait_count = i > 0};
        when_submitted(&t->queues[i % 2], &steps[i].batch);
    }
    for (size_t i = 0; i < COUNT; i++)
        expect_success(when_collected(&t->queues[i % 2], &steps[i].batch).error);
    assert_int_equal(HOST(uint32_t, words)[COUNT], 42);
}

int main(void) {
    rig_select_simulator();
    const struct CMUnitTest tests[] = {
        rig_test(each_system_gets_its_own_language_features_and_limits),
        rig_test(the_default_device_comes_first_and_need_not_exist),
        rig_test(opening_names_any_required_selector_that_is_missing),
        rig_test(every_nil_from_metal_is_an_error_or_harmless),
        rig_test(labels_reach_metal_unless_they_are_not_text),
        rig_test(copies_are_exact_at_every_offset_and_size),
        rig_test(fills_are_exact_for_every_pattern_size),
        rig_test(fills_and_copies_beyond_4_gib_go_in_pieces),
        rig_test(an_import_need_not_be_aligned),
        rig_test(arguments_go_inline_up_to_4096_bytes_and_then_in_a_buffer),
        rig_test(a_native_kernel_gets_values_and_is_held_to_its_signature),
        rig_test(bad_native_source_is_refused_with_the_cause),
        rig_test(local_memory_is_checked_before_metal_sees_it),
        rig_test(a_group_beyond_the_pipelines_own_limit_is_an_error),
        rig_test(an_axis_of_more_threads_than_32_bits_count_is_an_error),
        rig_test(indirect_counts_are_checked_on_the_device),
        rig_test(each_gpu_error_has_its_code_and_a_new_queue_recovers),
        rig_test(an_out_of_bounds_kernel_faults_and_an_endless_one_times_out),
        rig_test(work_that_holds_up_the_display_is_the_watchdogs_under_any_name),
        rig_test(work_that_is_ignored_on_a_new_queue_too_loses_the_device),
        rig_test(the_watchdog_counts_a_whole_command_buffer_and_its_waits),
        rig_test(a_queue_signals_only_once_it_has_been_waited_for),
        rig_test(a_later_signal_does_not_hide_a_fault_whose_handler_is_late),
        rig_test(a_failed_batch_still_orders_what_follows_it),
        rig_test(a_fault_releases_the_queues_that_wait_for_it),
        rig_test(thousands_of_batches_pass_between_two_queues_in_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
