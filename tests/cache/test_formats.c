/* What a release stored opens in every later one. The files in format-1/ were written by 0.1.0,
 * and those in format-2/ by 0.2.0. They never change: a new format adds a folder, and a way to
 * read the old. */
#include <stdio.h>
#include <sys/stat.h>

#include "base/abi/image.h"
#include "base/file.h"
#include "folder.h"
#include "runtime/open.h"
#include "runtime/program/cache/entry.h"
#include "runtime/program/cache/store.h"

#define KERNEL_ENTRY "7cd27c899bceec05fa3245a391611d79f921ebbbdd0ece22c05572e5588d6807.kernel"
#define TUNING_ENTRY "950741cba887b8588662af6937afe3d3ac5bdf64d366629bf0f1617b9b2d0758.tuning"
#define KERNEL_ENTRY_2 "9ec86e9ab2a2c3c85f85f841413a4c993bfb68e97975f89c97a584719d075923.kernel"
#define MANIFEST_ENTRY_2 "90affce24dc1347fd94a197c282b44190bdb8e3f59a4bb65aee9c4ed78b58257.manifest"
#define MIXED_ENTRY_2 "0a733cdf38d0078be96ba92b1c038d4f09f217e6f6b5213cbbb26403d3d51d46.kernel"

static void given_sample(void **state, int format, const char *name) {
    char from[1024], to[128];
    snprintf(from, sizeof from, "%s/tests/cache/format-%d/%s", QUOIN_SOURCE_DIR, format, name);
    snprintf(to, sizeof to, "cache/%s", name);
    quoin_text bytes = {0};
    expect_success(quoin_file_read(from, &bytes));
    expect_success(quoin_file_create(path_to(*state, to), bytes.data, bytes.size));
    quoin_text_release(&bytes);
}

static int begin(void **state) {
    int status = folder_begin(state);
    assert_int_equal(mkdir(path_to(*state, "cache"), 0700), 0);
    given_sample(state, 1, KERNEL_ENTRY);
    given_sample(state, 1, TUNING_ENTRY);
    given_sample(state, 2, KERNEL_ENTRY_2);
    given_sample(state, 2, MANIFEST_ENTRY_2);
    return status;
}

static void entries_are_counted_and_cleared(void **state) {
    quoin_cache_info info = describe_cache(*state);
    assert_int_equal(info.kernels, 2);
    assert_int_equal(info.tunings, 1);
    expect_success(quoin_cache_clear(info.folder));
    assert_int_equal(describe_cache(*state).bytes, 0);
}

/* The entry is format-1/sample.cl's, for Metal, with groups of 64. */
static void expect_the_samples_manifest(const quoin_manifest *manifest) {
    assert_string_equal(manifest->name, "sample");
    assert_memory_equal(manifest->variant.group_size, ((uint32_t[]){64, 1, 1}), 12);
    assert_memory_equal(manifest->required_group_size, ((uint32_t[]){64, 1, 1}), 12);
    assert_int_equal(manifest->flags & ~(uint32_t)QUOIN_MANIFEST_USES_CONTROL,
                     QUOIN_MANIFEST_WHOLE_GROUPS | QUOIN_MANIFEST_SEES_GROUPS);
    assert_int_equal(manifest->binding_count, 2);
    assert_int_equal(manifest->local_bytes, 1024);

    assert_int_equal(manifest->parameter_count, 3);
    const quoin_abi_parameter *in = &manifest->parameters[1];
    assert_string_equal(in->name, "in");
    assert_string_equal(in->type_name, "float4*");
    assert_true(in->kind == QUOIN_ABI_GLOBAL && in->type == QUOIN_ABI_FLOAT);
    assert_true(in->lanes == 4 && in->size == 16 && in->alignment == 16);
    assert_true(in->qualifiers == QUOIN_ABI_CONST && in->role == QUOIN_ABI_READ);
    assert_true(in->binding == 1 && in->layout_offset > in->offset);
    assert_int_equal(manifest->parameters[2].kind, QUOIN_ABI_VALUE);

    const quoin_abi_site *site = &manifest->sites[0];
    assert_string_equal(site->text, "n < quoin_len(in)");
    assert_true(site->kind == QUOIN_ABI_SITE_ASSERT && site->parameter == -1);

    assert_int_equal(manifest->format_count, 1);
    assert_string_equal(manifest->formats[0].text, "%u\n");
    assert_string_equal(manifest->formats[0].types, "i");
}

/* A kernel's binary must hold the text. The caller releases the manifest's arena. */
static quoin_manifest expect_to_open_whole(void **state, quoin_store_kind kind, const char *name,
                                           uint32_t version, const char *text) {
    quoin_digest key;
    for (size_t i = 0; i < sizeof key.bytes; i++)
        key.bytes[i] = (uint8_t)strtoul((char[]){name[2 * i], name[2 * i + 1], 0}, NULL, 16);
    quoin_store store;
    quoin_text stored = {0}, again = {0};
    expect_success(quoin_store_open(&store, path_to(*state, "cache")));
    quoin_manifest manifest = {0};
    quoin_cache_entry entry = {.manifest = &manifest};
    expect_success(quoin_store_get(&store, kind, &key, &stored, &entry.version));
    assert_int_equal(entry.version, version);
    assert_true(quoin_cache_entry_decode(&entry, &stored));
    if (kind == QUOIN_STORE_KERNEL)
        assert_contains(entry.binary, text);
    else
        assert_int_equal(entry.binary_size, 0);
    quoin_cache_entry_encode(&entry, &again);
    assert_int_equal(again.size, stored.size);
    assert_memory_equal(again.data, stored.data, stored.size);
    quoin_text_release(&stored);
    quoin_text_release(&again);
    return manifest;
}

static void a_kernel_of_format_1_opens_whole(void **state) {
    quoin_manifest manifest =
        expect_to_open_whole(state, QUOIN_STORE_KERNEL, KERNEL_ENTRY, 1, "<metal_stdlib>");
    expect_the_samples_manifest(&manifest);
    assert_string_equal(manifest.sites[0].file, "sample.cl");
    assert_int_equal(manifest.sites[0].line, 4);
    quoin_arena_release(&manifest.arena);
}

static void a_kernel_and_a_manifest_of_format_2_open_whole(void **state) {
    quoin_manifest kernel =
        expect_to_open_whole(state, QUOIN_STORE_KERNEL, KERNEL_ENTRY_2, 2, "<metal_stdlib>");
    quoin_manifest checked =
        expect_to_open_whole(state, QUOIN_STORE_MANIFEST, MANIFEST_ENTRY_2, 2, NULL);
    expect_the_samples_manifest(&kernel);
    expect_the_samples_manifest(&checked);
    assert_true(kernel.variant.proved && !checked.variant.proved && checked.proof_size);
    assert_true(kernel.sites[0].place && kernel.sites[0].place == checked.sites[0].place);
    assert_string_equal(kernel.largest_local.name, "cells");
    quoin_arena_release(&kernel.arena);
    quoin_arena_release(&checked.arena);
}

/* The entry is format-2/mixed.cl's, from the stand-ins for CUDA, for a linear sampler that clamps
 * to the edge of an RGBA image of bytes. */
static void a_kernel_with_a_product_and_an_image_opens_whole(void **state) {
    enum { RGBA = 0x10b5, UNORM_INT8 = 0x10d2, CLAMP_TO_EDGE = 2, LINEAR = 0x20 }; /* OpenCL's */
    given_sample(state, 2, MIXED_ENTRY_2);
    quoin_manifest m = expect_to_open_whole(state, QUOIN_STORE_KERNEL, MIXED_ENTRY_2, 2, "sm_90a");
    assert_true(m.parameters[1].matrices_offset > m.parameters[1].offset);
    assert_true(m.map_count > 0 && m.maps[0].parameter == 1 && m.maps[0].box_rows == 64);
    assert_int_equal(m.parameters[2].image, QUOIN_ABI_IMAGE_2D);
    assert_int_equal(m.variant.formats[0], QUOIN_ABI_IMAGE_FORMAT(RGBA, UNORM_INT8));
    assert_int_equal(m.variant.formats[1], QUOIN_ABI_SAMPLER_FORMAT + CLAMP_TO_EDGE + LINEAR);
    quoin_arena_release(&m.arena);
}

static void an_entry_keeps_the_proof_and_its_claims(void **state) {
    (void)state;
    static const char proof[] = "of odd length";
    quoin_manifest manifest = {.variant.proved = 5, .proof = proof, .proof_size = 13},
                   decoded = {0};
    quoin_text bytes = {0};
    quoin_cache_entry_encode(
        &(quoin_cache_entry){.version = QUOIN_STORE_VERSION, .manifest = &manifest}, &bytes);
    quoin_cache_entry entry = {.version = QUOIN_STORE_VERSION, .manifest = &decoded};
    assert_true(quoin_cache_entry_decode(&entry, &bytes));
    assert_int_equal(decoded.variant.proved, 5);
    assert_int_equal(decoded.proof_size, 13);
    assert_memory_equal(decoded.proof, proof, 13);
    assert_int_equal((uintptr_t)decoded.proof % 8, 0);
    assert_int_equal(entry.binary_size, 0);
    bytes.size--;
    assert_false(quoin_cache_entry_decode(&entry, &bytes));
    quoin_arena_release(&decoded.arena);
    quoin_text_release(&bytes);
}

typedef struct mapped_kernel {
    quoin_manifest manifest;
    quoin_abi_parameter parameters[2];
    quoin_abi_map map;
} mapped_kernel;

static void given_mapped_kernel(mapped_kernel *k) {
    *k = (mapped_kernel){.manifest = {.flags = QUOIN_MANIFEST_PRODUCTS,
                                      .argument_bytes = 384,
                                      .parameter_count = 2,
                                      .parameters = k->parameters,
                                      .map_count = 1,
                                      .maps = &k->map},
                         .parameters = {{.size = 2, .offset = 112, .matrices_offset = 144},
                                        {.kind = QUOIN_ABI_VALUE, .size = 4, .offset = 128}},
                         .map = {.box_rows = 64, .offset = 256}};
}

static void an_entry_keeps_the_maps_and_the_warning(void **state) {
    (void)state;
    for (int warns = 0; warns < 2; warns++) {
        mapped_kernel k;
        given_mapped_kernel(&k);
        k.manifest.warning = warns ? "slow" : NULL;
        quoin_manifest decoded = {0};
        quoin_text bytes = {0};
        quoin_cache_entry_encode(
            &(quoin_cache_entry){.version = QUOIN_STORE_VERSION, .manifest = &k.manifest}, &bytes);
        quoin_cache_entry entry = {.version = QUOIN_STORE_VERSION, .manifest = &decoded};
        assert_true(quoin_cache_entry_decode(&entry, &bytes));
        assert_true(quoin_cache_entry_fits(&decoded, &k.manifest, &k.manifest.variant));
        assert_int_equal(decoded.parameters[0].matrices_offset, 144);
        assert_int_equal(decoded.map_count, 1);
        assert_memory_equal(decoded.maps, &k.map, sizeof k.map);
        assert_string_equal(decoded.warning ? decoded.warning : "none", warns ? "slow" : "none");
        quoin_arena_release(&decoded.arena);
        quoin_text_release(&bytes);
    }
}

static void an_entry_whose_matrices_or_maps_are_out_of_place_does_not_fit(void **state) {
    (void)state;
    mapped_kernel k;
    const struct {
        uint32_t *field, value;
    } flaws[] = {
        {&k.parameters[0].matrices_offset, 0},
        {&k.parameters[0].matrices_offset, 8},
        {&k.parameters[0].matrices_offset, 148},
        {&k.parameters[0].matrices_offset, 328},
        {&k.parameters[1].matrices_offset, 144},
        {&k.parameters[0].size, 0},
        {&k.map.parameter, 1},
        {&k.map.parameter, 2},
        {&k.map.box_rows, 0},
        {&k.map.box_rows, 257},
        {&k.map.offset, 64},
        {&k.map.offset, 240},
        {&k.map.offset, 320},
        {&k.map.offset, UINT32_MAX - 63},
        {&k.manifest.variant.flags, QUOIN_VARIANT_UNMAPPED},
    };
    for (size_t i = 0; i < QUOIN_COUNT(flaws); i++) {
        given_mapped_kernel(&k);
        *flaws[i].field = flaws[i].value;
        if (quoin_cache_entry_fits(&k.manifest, &k.manifest, &k.manifest.variant))
            fail_msg("flaw %zu went unnoticed", i);
    }
}

/* The device that was tuned, whatever the host. Its toolchain has been replaced since. */
static quoin_error *open_sample_cpu(const quoin_backend_desc *desc, void **native,
                                    quoin_backend_info *info) {
    quoin_error *error = quoin_cpu_ops.open(desc, native, info);
    snprintf(info->description, sizeof info->description, "sample processor");
    snprintf(info->toolchain, sizeof info->toolchain, "a later toolchain");
    info->compute_units = 1;
    info->target.features = QUOIN_TARGET_DOUBLE | QUOIN_TARGET_SUB_GROUPS | QUOIN_TARGET_DENORMALS;
    info->target.features |= QUOIN_TARGET_WARP_GROUPS; /* which release 0.1.0 did not look for */
    return error;
}

static void a_tuning_is_found_and_its_winner_runs_without_trials(void **state) {
    setenv("QUOIN_CPU_ISA", "portable", 1);
    quoin_backend_ops ops = quoin_cpu_ops;
    ops.open = open_sample_cpu;
    quoin_device *device;
    expect_success(quoin_device_open_backend(
        &ops, 0, &(quoin_device_desc){.cache_dir = path_to(*state, "cache")}, &device));
    quoin_stream *stream = quoin_device_stream(device);
    quoin_program *program = quoin_program_create(
        device, &(quoin_program_desc){.source = "kernel void churn(global uint *x, uint turns) {"
                                                "    while (turns--) *x = *x * *x + 1;"
                                                "}"});
    quoin_kernel *churn = quoin_kernel_create(program, "churn");
    quoin_buffer *x = quoin_buffer_create(stream, &(quoin_buffer_desc){.size = 4, .zeroed = true});
    const quoin_launch_desc slow = {QUOIN_ITEMS(1), .group_size = {1}, QUOIN_ARGS(x, 1000000)};
    const quoin_launch_desc fast = {QUOIN_ITEMS(1), .group_size = {1}, QUOIN_ARGS(x, 1)};
    const quoin_candidate pair[] = {{.kernel = churn, .launch = &slow},
                                    {.kernel = churn, .launch = &fast}};
    size_t chosen;
    quoin_tune(stream,
               &(quoin_tune_desc){
                   .key = "churn", .candidates = pair, .candidate_count = 2, .chosen = &chosen});
    expect_success(quoin_stream_sync(stream));
    assert_int_equal(chosen, 1);
    assert_int_equal(quoin_device_stats(device).launches, 1);
    QUOIN_RELEASE(x, churn, program, device);
}

#define sample_test(function) cmocka_unit_test_setup_teardown(function, begin, folder_end)

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        sample_test(entries_are_counted_and_cleared),
        sample_test(a_kernel_of_format_1_opens_whole),
        sample_test(a_kernel_and_a_manifest_of_format_2_open_whole),
        sample_test(a_kernel_with_a_product_and_an_image_opens_whole),
        cmocka_unit_test(an_entry_keeps_the_proof_and_its_claims),
        cmocka_unit_test(an_entry_keeps_the_maps_and_the_warning),
        cmocka_unit_test(an_entry_whose_matrices_or_maps_are_out_of_place_does_not_fit),
        sample_test(a_tuning_is_found_and_its_winner_runs_without_trials),
    };
    setenv("QUOIN_DEVICE", "cpu", 1);
    return RUN_ONCE_ON_EVERY_DEVICE(argc, argv, tests);
}
