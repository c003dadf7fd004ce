/* Emitted MSL avoids the shapes that Apple's compiler is reported to get wrong or to make slow. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/abi/metal.h"
#include "compiler/compiler.h"
#include "compiler/emit/gpu/gpu.h"
#include "testing.h"

typedef struct request {
    uint32_t version, items, flags;
    bool is_other_gpu; /* than Apple silicon */
    quoin_checks checks;
} request;

static quoin_text text;

/* The kernel's MSL, which lasts until the next call. */
static const char *emit(const char *name, request r) {
    uint32_t features =
        QUOIN_TARGET_FMA | (r.is_other_gpu ? 0 : QUOIN_TARGET_SUB_GROUPS | QUOIN_TARGET_TILES);
    quoin_unit_desc desc = {.path = QUOIN_SOURCE_DIR "/tests/metal/emitted.cl",
                            .checks = r.checks,
                            .target = {.kind = QUOIN_TARGET_KIND_METAL,
                                       .version = r.version ? r.version : 320,
                                       .features = features,
                                       .sub_group_size = 32}};
    quoin_unit *unit;
    quoin_error *error = quoin_unit_create(&desc, &unit);
    if (error)
        fail_msg("%s", quoin_error_message(error));
    size_t kernel = 0;
    while (strcmp(quoin_unit_kernel_name(unit, kernel), name) != 0)
        assert_true(++kernel < quoin_unit_kernel_count(unit));
    quoin_variant variant = {{r.items ? r.items : 32, 1, 1}, .flags = r.flags};
    quoin_manifest manifest;
    quoin_text_release(&text);
    assert_null(quoin_unit_compile(unit, kernel, &variant, &text, &manifest));
    quoin_arena_release(&manifest.arena);
    quoin_unit_destroy(unit);
    return quoin_text_string(&text);
}

#define EMIT(name, ...) emit(name, (request){__VA_ARGS__})

static size_t count(const char *msl, const char *words) {
    size_t found = 0;
    for (; (msl = strstr(msl, words)); msl++)
        found++;
    return found;
}

static const char *entry_of(const char *msl) {
    return strstr(msl, "kernel void");
}

static void the_emitter_adds_no_division(void **state) {
    (void)state;
    const char *const kernels[] = {"steps", "edges", "both_formats", "sum_for_each_row"};
    for (size_t i = 0; i < QUOIN_COUNT(kernels); i++) {
        const char *msl = EMIT(kernels[i], .version = 300);
        assert_int_equal(count(msl, " / ") + count(msl, "%"), 0);
    }
}

static void expect_exact_quotients(quoin_gpu_writer *writer, quoin_ir_type type, uint64_t divisor) {
    __extension__ typedef unsigned __int128 wide;
    const char *call = quoin_gpu_quotient(writer, type, "x", divisor);
    if (!(divisor & (divisor - 1)))
        return;
    uint64_t reciprocal = strtoull(strchr(call, ' '), NULL, 16), most = quoin_ir_type_mask(type);
    unsigned long shift = strtoul(strrchr(call, ' '), NULL, 10);
    uint64_t last_multiple = most / divisor * divisor;
    const uint64_t dividends[] = {0, divisor - 1, divisor, last_multiple - 1, last_multiple, most};
    for (size_t i = 0; i < QUOIN_COUNT(dividends); i++) {
        uint64_t x = dividends[i];
        uint64_t high = (uint64_t)((wide)x * reciprocal >> quoin_ir_type_bits(type));
        if ((((x - high) >> 1) + high) >> shift != x / divisor)
            fail_msg("%s is not %" PRIu64 " / %" PRIu64, call, x, divisor);
    }
}

static void reciprocals_are_exact(void **state) {
    (void)state;
    quoin_context context = {0};
    quoin_gpu_writer writer = {.context = &context};
    for (unsigned bit = 1; bit <= 64; bit++) {
        for (uint64_t near = 0; near < 200; near++) {
            uint64_t divisor = (UINT64_C(2) << (bit - 1)) + near - 100;
            if (divisor)
                expect_exact_quotients(&writer, QUOIN_IR_I64, divisor);
            if ((uint32_t)divisor)
                expect_exact_quotients(&writer, QUOIN_IR_I32, (uint32_t)divisor);
        }
    }
    quoin_arena_release(&context.arena);
}

static void the_reported_accumulations_read_as_volatile(void **state) {
    (void)state;
    const char *const kernels[] = {"sum_in_buffer",    "row_of_sums_in_buffer", "sum_after_store",
                                   "sum_for_each_row", "count_after_store",     "sum_a_trip_late",
                                   "sum_in_array",     "sum_in_local"};
    for (size_t i = 0; i < 2 * QUOIN_COUNT(kernels); i++) {
        const char *msl =
            EMIT(kernels[i / 2], .checks = i % 2 ? QUOIN_CHECKS_OFF : QUOIN_CHECKS_REPORT);
        assert_true(count(msl, "*((volatile const device uint *)") > 0);
        assert_int_equal(count(msl, "*((const device") + count(msl, "*((device"), 0);
    }
    assert_int_equal(count(EMIT("sum_before_store", 0), "volatile"), 0);
    assert_int_equal(count(EMIT("streams", 0), "volatile"), 0);
    assert_int_equal(count(EMIT("reads_ahead", 0), "volatile"), 0);
}

static void a_zeroed_private_array_of_the_reported_sizes_is_filled_as_volatile(void **state) {
    (void)state;
    assert_int_equal(count(EMIT("fill_32", 0), "volatile"), 0);
    assert_int_equal(count(EMIT("fill_33", 0), "(thread uint *)"), 0);
    assert_int_equal(count(EMIT("fill_252", 0), "(thread uint *)"), 0);
    assert_true(count(EMIT("fill_252", 0), "(volatile thread uint *)") > 0);
    assert_int_equal(count(EMIT("fill_253", 0), "volatile"), 0);
}

static void the_limit_on_threads_is_at_least_64(void **state) {
    (void)state;
    assert_non_null(strstr(EMIT("adds", .items = 32), "max_total_threads_per_threadgroup(64)"));
    assert_non_null(strstr(EMIT("adds", .items = 96), "max_total_threads_per_threadgroup(96)"));
}

static void a_byte_pointer_takes_one_addition(void **state) {
    (void)state;
    const char *msl = entry_of(EMIT("edges", 0));
    size_t pointers = 0;
    for (const char *at = msl; (at = strstr(at + 1, " *)(")); pointers++) {
        int additions = 0, depth = 1;
        for (const char *c = at + strlen(" *)("); depth; c++) {
            depth += (*c == '(') - (*c == ')');
            additions += *c == '+' && depth == 1;
        }
        assert_int_equal(additions, 1);
    }
    assert_true(pointers > 10);
    assert_int_equal(count(msl, "threadgroup uchar *r"), 0);
}

static void a_checked_loop_that_cannot_poll_has_a_side_effect(void **state) {
    (void)state;
    const char *name = "may_miss_its_barrier";
    assert_int_equal(count(EMIT(name, .version = 310, .is_other_gpu = true), "volatile bool"), 1);
    assert_int_equal(count(EMIT(name, 0), "volatile bool"), 0);
}

static void only_an_explicit_fma_may_fuse(void **state) {
    (void)state;
    const char *msl = EMIT("arithmetic", 0);
    assert_non_null(strstr(msl, "#pragma METAL fp contract(off)"));
    assert_non_null(strstr(msl, "#pragma STDC FP_CONTRACT OFF"));
    assert_int_equal(count(msl, "= fma("), 1);
}

static void floats_in_a_buffer_are_added_natively_on_apple_silicon(void **state) {
    (void)state;
    const char *msl = entry_of(EMIT("arithmetic", 0));
    assert_int_equal(count(msl, "atomic_fetch_add_explicit((device atomic_float *)"), 1);
    assert_int_equal(count(msl, "q_atomic_add((threadgroup atomic_uint *)"), 1);
    assert_int_equal(count(EMIT("arithmetic", .is_other_gpu = true), "atomic_float *"), 0);
}

static void tiles_have_a_type_for_each_format_and_no_loops(void **state) {
    (void)state;
    for (uint32_t version = 300; version <= 310; version += 10) {
        const char *msl = EMIT("both_formats", .version = version);
        const char *helpers = strstr(msl, "#define Q_INLINE"), *entry = entry_of(msl);
        assert_int_equal(count(helpers, "for ("), count(entry, "for ("));
        assert_int_equal(count(helpers, "static "), 1);
        assert_true(count(entry, "q_tile_half v") > 0);
        assert_int_equal(count(entry, "q_tile_half v"), count(entry, "q_tile_bfloat v"));
        assert_int_equal(count(entry, "threadgroup float q_stage[64];"), version == 300);
    }
}

static void only_large_buffers_have_offsets_compared_in_64_bits(void **state) {
    (void)state;
    const char *const kernels[] = {"edges", "tile_edges"};
    for (size_t i = 0; i < QUOIN_COUNT(kernels); i++) {
        const char *msl = entry_of(EMIT(kernels[i], 0));
        assert_int_equal(count(msl, "q_room((uint)"), count(msl, "bool k"));
        assert_true(count(EMIT(kernels[i], .flags = QUOIN_VARIANT_LARGE), "q_limit(") > 0);
        msl = EMIT(kernels[i], .flags = QUOIN_VARIANT_INDIRECT);
        assert_int_equal(count(msl, "q_limit("), 0);
    }
    assert_int_equal(count(entry_of(EMIT("tile_edges", 0)), "q_is_below"), 1);
}

/* Of adds: a has two reads, b and c one each, and y a read and two writes. */
static void only_the_arguments_that_overlap_are_volatile(void **state) {
    (void)state;
    const uint32_t y = QUOIN_VARIANT_ALIASED | quoin_abi_overlap_flag(0);
    const uint32_t b = quoin_abi_overlap_flag(2), c = quoin_abi_overlap_flag(3);
    assert_int_equal(count(EMIT("adds", 0), "volatile"), 0);
    assert_int_equal(count(EMIT("adds", .flags = QUOIN_VARIANT_ALIASED), "volatile"), 7);
    assert_int_equal(count(EMIT("adds", .flags = y | b), "volatile"), 4);

    const char *msl = EMIT("adds", .flags = y | b | QUOIN_VARIANT_ONE_RANGE);
    assert_int_equal(count(msl, "volatile"), 0);
    assert_int_equal(count(msl, "[[buffer(5)]]"), 0);
    /* One range of ints and shorts moves in two widths. */
    assert_int_equal(count(EMIT("adds", .flags = y | c | QUOIN_VARIANT_ONE_RANGE), "volatile"), 4);
}

static void a_fence_makes_volatile_only_what_needs_it(void **state) {
    (void)state;
    const char *msl = EMIT("local_fence", 0);
    assert_int_equal(count(msl, "volatile"), 0);
    assert_non_null(strstr(msl, "atomic_thread_fence(mem_flags::mem_threadgroup,"));

    msl = EMIT("local_fence", .version = 310);
    assert_int_equal(count(msl, "volatile threadgroup"), 2);
    assert_int_equal(count(msl, "volatile device"), 0);

    msl = EMIT("global_fence", 0);
    assert_int_equal(count(msl, "volatile device"), 1);
    assert_int_equal(count(msl, "volatile"), 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_emitter_adds_no_division),
        cmocka_unit_test(reciprocals_are_exact),
        cmocka_unit_test(the_reported_accumulations_read_as_volatile),
        cmocka_unit_test(a_zeroed_private_array_of_the_reported_sizes_is_filled_as_volatile),
        cmocka_unit_test(the_limit_on_threads_is_at_least_64),
        cmocka_unit_test(a_byte_pointer_takes_one_addition),
        cmocka_unit_test(a_checked_loop_that_cannot_poll_has_a_side_effect),
        cmocka_unit_test(only_an_explicit_fma_may_fuse),
        cmocka_unit_test(floats_in_a_buffer_are_added_natively_on_apple_silicon),
        cmocka_unit_test(tiles_have_a_type_for_each_format_and_no_loops),
        cmocka_unit_test(only_large_buffers_have_offsets_compared_in_64_bits),
        cmocka_unit_test(only_the_arguments_that_overlap_are_volatile),
        cmocka_unit_test(a_fence_makes_volatile_only_what_needs_it),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    quoin_text_release(&text);
    return failures;
}
