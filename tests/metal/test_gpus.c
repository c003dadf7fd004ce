/* What the back end finds out about each kind of GPU. */
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <quoin/quoin.h>

#include "base/file.h"
#include "metal/rig.h"

enum {
    NEITHER = QUOIN_TARGET_FMA,
    SUB_GROUPS = NEITHER | QUOIN_TARGET_SUB_GROUPS,
    BOTH = SUB_GROUPS | QUOIN_TARGET_TILES,
    ERROR_PAGE_FAULT = 3
};

#define MINUTE_NS UINT64_C(60000000000)

/* ---- A virtual GPU ---- */

static rig *given_virtual_gpu(void **state) {
    quoin_sim_use_profile("paravirtual-simd");
    return given_device(state);
}

static uint32_t probe_again(rig *t, uint64_t limit_ns) {
    void *pool = quoin_metal.pool_push();
    uint32_t features = quoin_metal_features(t->device, limit_ns);
    quoin_metal.pool_pop(pool);
    return features;
}

/* Probes with one method replaced. */
static uint32_t probe_with(rig *t, quoin_metal_selector selector, void (*method)(void),
                           uint64_t limit_ns) {
    void (*send)(void) = quoin_metal.calls[selector].send;
    quoin_metal.calls[selector].send = method;
    uint32_t features = probe_again(t, limit_ns);
    quoin_metal.calls[selector].send = send;
    return features;
}

static void a_query_compiles_and_runs_nothing(void **state) {
    (void)state;
    quoin_sim_use_profile("paravirtual-simd");
    quoin_backend_info info;
    assert_null(quoin_metal_ops.query(0, &info));
    assert_contains(info.description, "Paravirtual");
    assert_int_equal(info.target.features, NEITHER);
    assert_int_equal(quoin_sim_calls("newCommandQueueWithMaxCommandBufferCount:"), 0);
    assert_int_equal(quoin_sim_calls("newLibraryWithSource:options:error:"), 0);
    assert_int_equal(quoin_sim_calls("newBufferWithLength:options:"), 0);
    assert_int_equal(quoin_sim_owned_objects(), 0);
}

static void only_a_virtual_gpu_is_probed_and_it_gets_what_works(void **state) {
    rig *t = given_device(state);
    assert_int_equal(quoin_sim_calls("commit"), 0);
    rig_close(t);
    assert_int_equal(given_virtual_gpu(state)->info.target.features, BOTH);
    assert_int_equal(quoin_sim_calls("commit"), 2);
    rig_close(t);
    quoin_sim_use_profile("paravirtual");
    assert_int_equal(given_device(state)->info.target.features, NEITHER);
}

static void a_probe_that_faults_loses_its_feature_and_the_device_works(void **state) {
    for (unsigned skip = 0; skip < 2; skip++) {
        quoin_sim_reset();
        quoin_sim_inject_fault(ERROR_PAGE_FAULT, skip);
        rig *t = given_virtual_gpu(state);
        assert_int_equal(t->info.target.features, skip ? SUB_GROUPS : NEITHER);
        quoin_region x = given_page(t, 256);
        expect_success(when_run(t, fill_command(x, "ab", 2)));
        assert_memory_equal(HOST(char, x), "abab", 4);
        rig_close(t);
    }
}

static void no_nil_gives_a_feature_that_was_not_run(void **state) {
    rig *t = given_virtual_gpu(state);
    unsigned call = 0, losses = 0;
    do {
        quoin_sim_inject_nil(NULL, call++);
        uint64_t before = quoin_sim_calls("commit");
        uint32_t features = probe_again(t, MINUTE_NS);
        uint64_t runs = quoin_sim_calls("commit") - before;
        assert_int_equal(features, runs == 2 ? BOTH : runs == 1 ? SUB_GROUPS : NEITHER);
        losses += features != BOTH;
    } while (quoin_sim_nil_was_given());
    assert_in_range(losses, 16, call - 1);
}

static struct {
    quoin_metal_buffer_contents_method contents;
    quoin_metal_commands_status_method status;
    uint32_t *words;
    unsigned probes, spoiled_probe, spoiled_word;
} tamper;

static void *note_contents(id buffer, SEL selector) {
    tamper.probes++;
    return tamper.words = tamper.contents(buffer, selector);
}

static uint64_t spoil_when_done(id commands, SEL selector) {
    uint64_t status = tamper.status(commands, selector);
    if (status == MTLCommandBufferStatusCompleted && tamper.probes == tamper.spoiled_probe)
        tamper.words[tamper.spoiled_word] = 12345678;
    return status;
}

static void one_wrong_word_loses_the_feature(void **state) {
    rig *t = given_virtual_gpu(state);
    tamper.contents = QUOIN_METAL_METHOD(buffer_contents);
    tamper.status = QUOIN_METAL_METHOD(commands_status);
    quoin_metal.calls[QUOIN_METAL_buffer_contents].send = (void (*)(void))note_contents;
    const unsigned cases[][3] = {
        {1, 0, NEITHER}, {1, 511, NEITHER}, {2, 0, SUB_GROUPS}, {2, 127, SUB_GROUPS}, {0, 0, BOTH}};
    for (size_t i = 0; i < QUOIN_COUNT(cases); i++) {
        tamper.probes = 0;
        tamper.spoiled_probe = cases[i][0];
        tamper.spoiled_word = cases[i][1];
        assert_int_equal(
            probe_with(t, QUOIN_METAL_commands_status, (void (*)(void))spoil_when_done, MINUTE_NS),
            cases[i][2]);
    }
    quoin_metal.calls[QUOIN_METAL_buffer_contents].send = (void (*)(void))tamper.contents;
}

static uint64_t never_ends(id commands, SEL selector) {
    (void)commands, (void)selector;
    return MTLCommandBufferStatusCompleted - 1;
}

static void a_probe_that_never_ends_is_left_behind(void **state) {
    rig *t = given_virtual_gpu(state);
    assert_int_equal(
        probe_with(t, QUOIN_METAL_commands_status, (void (*)(void))never_ends, 1000000), NEITHER);
}

static BOOL only_mac2(id device, SEL selector, int64_t family) {
    (void)device, (void)selector;
    return (BOOL)(family == MTLGPUFamilyMac2);
}

static void a_virtual_gpu_in_no_apple_family_gets_no_tiles(void **state) {
    rig *t = given_virtual_gpu(state);
    assert_int_equal(
        probe_with(t, QUOIN_METAL_device_supports, (void (*)(void))only_mac2, MINUTE_NS),
        SUB_GROUPS);
}

static struct {
    quoin_metal_new_library_method new_library;
    char pattern[PATH_MAX];
    unsigned texts, matches;
} dump;

static id find_in_dump(id device, SEL selector, id source, id options, id *error) {
    const char *text = quoin_metal_text(source);
    glob_t found = {0};
    glob(dump.pattern, 0, NULL, &found);
    dump.texts++;
    for (size_t i = 0; i < found.gl_pathc; i++) {
        quoin_text dumped = {0};
        expect_success(quoin_file_read(found.gl_pathv[i], &dumped));
        if (dumped.size == strlen(text) && !strcmp(dumped.data, text))
            dump.matches += !unlink(found.gl_pathv[i]);
        quoin_text_release(&dumped);
    }
    globfree(&found);
    return dump.new_library(device, selector, source, options, error);
}

static void the_helpers_and_the_probes_are_dumped_before_metal_gets_them(void **state) {
    rig_close(given_virtual_gpu(state));
    char folder[] = "/tmp/quoin-dump-XXXXXX";
    assert_non_null(mkdtemp(folder));
    snprintf(dump.pattern, sizeof dump.pattern, "%s/quoin-metal0-*.metal", folder);
    setenv("QUOIN_DUMP_DIR", folder, 1);
    dump.new_library = QUOIN_METAL_METHOD(new_library);
    quoin_metal.calls[QUOIN_METAL_new_library].send = (void (*)(void))find_in_dump;
    quoin_device *device;
    quoin_error *error = quoin_device_open(&(quoin_device_desc){.name = "metal"}, &device);
    quoin_metal.calls[QUOIN_METAL_new_library].send = (void (*)(void))dump.new_library;
    unsetenv("QUOIN_DUMP_DIR");
    expect_success(error);
    quoin_device_release(device);
    assert_int_equal(dump.texts, 3);
    assert_int_equal(dump.matches, 3);
    assert_int_equal(rmdir(folder), 0);
}

/* ---- Cores and memory ---- */

static void cores_come_from_the_registry_or_else_from_the_tier(void **state) {
    rig *t = given_device(state);
    assert_int_equal(t->info.compute_units, 1);
    assert_false(t->info.guesses_units);
    rig_close(t);

    quoin_sim_use_devices(2, true); /* the second has no entry */
    expect_success(quoin_metal_ops.open(&(quoin_backend_desc){.index = 1}, &t->device, &t->info));
    assert_int_equal(t->info.compute_units, 16);
    assert_true(t->info.guesses_units);
    rig_close(t);

    assert_int_equal(given_virtual_gpu(state)->info.compute_units, 8); /* an entry with no count */
}

#define TUNING "/3c0b0ea6124ea0bcec3b8cc85beec37c267ffc666857717939f14e161eefff77.tuning"

/* Release 0.1.0 wrote the sample, and knew only the tier's cores. */
static void a_released_tuning_is_found_whatever_the_registry_counts(void **state) {
    (void)state;
    char folder[] = "/tmp/quoin-tuning-XXXXXX", path[sizeof folder + sizeof TUNING];
    assert_non_null(mkdtemp(folder));
    snprintf(path, sizeof path, "%s" TUNING, folder);
    quoin_text sample = {0};
    expect_success(quoin_file_read(QUOIN_SOURCE_DIR "/tests/cache/format-1" TUNING, &sample));
    expect_success(quoin_file_create(path, sample.data, sample.size));
    quoin_text_release(&sample);

    quoin_device *device;
    expect_success(
        quoin_device_open(&(quoin_device_desc){.name = "metal", .cache_dir = folder}, &device));
    quoin_stream *stream = quoin_device_stream(device);
    quoin_program *program = quoin_program_create(
        device, &(quoin_program_desc){.source = "kernel void churn(global uint *x, uint turns) {"
                                                "    while (turns--) *x = *x * *x + 1;"
                                                "}"});
    quoin_kernel *churn = quoin_kernel_create(program, "churn");
    quoin_buffer *x = quoin_buffer_create(stream, &(quoin_buffer_desc){.size = 4, .zeroed = true});
    const quoin_launch_desc slow = {QUOIN_ITEMS(1), .group_size = {1}, QUOIN_ARGS(x, 1000000)};
    const quoin_launch_desc fast = {QUOIN_ITEMS(1), QUOIN_ARGS(x, 1)};
    const quoin_candidate pair[] = {{.kernel = churn, .launch = &slow},
                                    {.kernel = churn, .launch = &fast}};
    quoin_tune(stream,
               &(quoin_tune_desc){.key = "churn", .candidates = pair, .candidate_count = 2});
    expect_success(quoin_stream_sync(stream));
    assert_int_equal(quoin_device_stats(device).launches, 1);
    QUOIN_RELEASE(x, churn, program, device);
    expect_success(quoin_cache_clear(folder));
    assert_int_equal(rmdir(folder), 0);
}

static void a_discrete_gpu_keeps_buffers_in_its_own_memory(void **state) {
    (void)state;
    quoin_sim_use_devices(2, true);
    quoin_device *device;
    quoin_stream *stream;
    expect_success(quoin_device_open(&(quoin_device_desc){.name = "metal:1"}, &device));
    expect_success(quoin_stream_create(device, NULL, &stream));
    assert_false(quoin_device_describe(device)->features & QUOIN_FEATURE_UNIFIED_MEMORY);

    /* Each is large enough for a page of its own. */
    enum { SIZE = 256 << 20 };
    quoin_buffer *x = quoin_buffer_create(stream, &(quoin_buffer_desc){.size = SIZE});
    quoin_buffer *y = quoin_buffer_create(stream, &(quoin_buffer_desc){.size = SIZE});
    quoin_write(stream, x, 1, "private", 8);
    quoin_copy(stream, y, SIZE - 8, x, 1, 8);
    char text[8];
    expect_success(quoin_read(stream, y, SIZE - 8, text, 8));
    assert_string_equal(text, "private");

    quoin_native_buffer first, second;
    expect_success(quoin_buffer_pin(x, &first));
    expect_success(quoin_buffer_pin(y, &second));
    assert_true(!first.host && !second.host && first.metal_buffer != second.metal_buffer);
    assert_true(first.address && first.address + SIZE < second.address);
    assert_int_equal(second.address % QUOIN_PAGE_ALIGNMENT, 0);
    quoin_buffer_unpin(x);
    quoin_buffer_unpin(y);
    QUOIN_RELEASE(x, y, stream, device);
}

int main(void) {
    rig_select_simulator();
    const struct CMUnitTest tests[] = {
        rig_test(a_query_compiles_and_runs_nothing),
        rig_test(only_a_virtual_gpu_is_probed_and_it_gets_what_works),
        rig_test(a_probe_that_faults_loses_its_feature_and_the_device_works),
        rig_test(no_nil_gives_a_feature_that_was_not_run),
        rig_test(one_wrong_word_loses_the_feature),
        rig_test(a_probe_that_never_ends_is_left_behind),
        rig_test(a_virtual_gpu_in_no_apple_family_gets_no_tiles),
        rig_test(the_helpers_and_the_probes_are_dumped_before_metal_gets_them),
        rig_test(cores_come_from_the_registry_or_else_from_the_tier),
        rig_test(a_released_tuning_is_found_whatever_the_registry_counts),
        rig_test(a_discrete_gpu_keeps_buffers_in_its_own_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
