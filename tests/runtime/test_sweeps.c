/* Fails each host allocation and each call to the back end in turn, once and from then on. A run
 * must end in right bytes or a clear error, and leak nothing. */
#include <stdio.h>

#include "base/os.h"
#include "counted_alloc.h"
#include "words.h"

typedef struct tally {
    int right, failed;
    int calls_owed;
    atomic_int calls;
} tally;

/* Consumes the error, which must say something. */
static bool succeeded(tally *counts, quoin_error *error) {
    bool clear = *quoin_error_message(error);
    quoin_error_release(error);
    assert_true(!error || clear);
    *(error ? &counts->failed : &counts->right) += 1;
    return !error;
}

static void expect_all(const uint32_t *words, size_t count, uint32_t value) {
    for (size_t i = 0; i < count; i++)
        assert_int_equal(words[i], value);
}

static void count_call(void *user, const quoin_error *error) {
    (void)error;
    ((tally *)user)->calls++;
}

static quoin_kernel *kernel_from(quoin_device *device, quoin_program_desc desc, const char *name) {
    quoin_program *program = quoin_program_create(device, &desc);
    quoin_kernel *kernel = quoin_kernel_create(program, name);
    quoin_program_release(program);
    return kernel;
}

static void check_words(tally *counts, quoin_stream *stream, quoin_buffer *buffer, uint32_t value) {
    uint32_t got[WORDS];
    if (succeeded(counts, quoin_read(stream, buffer, 0, got, BYTES)))
        expect_all(got, WORDS, value);
}

/* ---- Scenarios. As a careless program would, each checks little but its reads. ---- */

static const quoin_program_desc usual = {.path = QUOIN_SOURCE_DIR "/tests/runtime/kernels.cl"};
static const quoin_buffer_desc zeros = {.size = BYTES, .zeroed = true};

static void use_streams(quoin_device *device, tally *counts) {
    quoin_stream *own = quoin_device_stream(device), *other, *third;
    succeeded(counts, quoin_stream_create(device, &(quoin_stream_desc){.timed = true}, &other));
    succeeded(counts, quoin_stream_create(device, NULL, &third));
    quoin_program *program = quoin_program_create(device, &usual);
    kernels k = {.combine = quoin_kernel_create(program, "combine")};
    uint32_t ones[2 * WORDS], got[2 * WORDS], later[WORDS], two = 2;
    for (size_t i = 0; i < 2 * WORDS; i++)
        ones[i] = 1;

    const quoin_buffer_desc desc = {.size = BYTES, .data = ones, .label = "words"};
    quoin_buffer *x = quoin_buffer_create(own, &desc), *y = quoin_buffer_create(own, &desc);
    quoin_buffer *z = quoin_buffer_create(own, &desc);
    quoin_buffer *wide = quoin_buffer_create(
        own, &(quoin_buffer_desc){
                 .size = 4 * BYTES, .zeroed = true, .allocation = QUOIN_ALLOCATION_DEDICATED});
    quoin_buffer *tensor = quoin_buffer_tensor(
        wide, &(quoin_layout){.element_size = 4, .rank = 1, .shape = {2 * WORDS}, .strides = {2}});

    quoin_profile *profile = quoin_profile_begin(other);
    when_derived(other, k, y, x, NO_TROUBLE);
    quoin_marker *read = quoin_read_async(other, y, 0, later, BYTES, NULL);
    when_derived(third, k, z, x, OUT_OF_BOUNDS_WRITE);
    quoin_copy(own, wide, 0, x, 0, BYTES);
    quoin_fill(other, x, 0, BYTES, &two, sizeof two);
    quoin_marker *marker =
        quoin_marker_create(other, &(quoin_marker_desc){.callback = count_call, .user = counts});
    counts->calls_owed += marker != NULL;
    quoin_write(own, tensor, 0, ones, sizeof ones);
    quoin_write(own, z, 8, &two, sizeof two);
    succeeded(counts, quoin_memory_cleanup(device));

    if (succeeded(counts, quoin_marker_wait(read)))
        expect_all(later, WORDS, 5);
    if (succeeded(counts, quoin_read(own, x, 0, got, BYTES)))
        expect_all(got, WORDS, 2);
    if (succeeded(counts, quoin_read(own, tensor, 0, got, sizeof got)))
        expect_all(got, 2 * WORDS, 1);
    if (succeeded(counts, quoin_read(own, z, 8, got, 4)))
        expect_all(got, 1, 2);
    when_derived(own, k, y, z, NO_TROUBLE);
    assert_false(succeeded(&(tally){0}, quoin_read(own, z, 12, got, 4)));
    assert_false(succeeded(&(tally){0}, quoin_read(own, y, 0, got, 4)));
    succeeded(counts, quoin_profile_end(profile, NULL));
    QUOIN_RELEASE(program, other, third, x, wide, y, z, tensor, read, marker, k.combine);
}

static int do_nothing(void *user, void *queue, const quoin_native_buffer *buffers) {
    (void)user, (void)queue, (void)buffers;
    return 0;
}

static void count_release(void *user) {
    count_call(user, NULL);
}

static void share_memory(quoin_device *device, tally *counts) {
    static _Alignas(16384) uint32_t weights[16384]; /* whole pages, which any device can import */
    for (size_t i = 0; i < WORDS; i++)
        weights[i] = 2;
    quoin_stream *stream = quoin_device_stream(device);
    kernels k = {.combine = kernel_from(device, usual, "combine")};
    counts->calls_owed++;
    quoin_buffer *imported =
        quoin_buffer_import(device, &(quoin_import_desc){.memory = weights,
                                                         .size = sizeof weights,
                                                         .read_only = true,
                                                         .label = "weights",
                                                         .release = count_release,
                                                         .user = counts});
    quoin_buffer *view = quoin_buffer_view(imported, 0, BYTES);
    quoin_stream_set_allocation(stream, QUOIN_ALLOCATION_PERSISTENT);
    quoin_buffer *out = quoin_buffer_create(stream, &zeros);
    when_derived(stream, k, out, view, NO_TROUBLE);

    quoin_native_buffer native;
    if (succeeded(counts, quoin_buffer_pin(out, &native))) {
        void *queue;
        if (succeeded(counts, quoin_native_begin(stream, out, QUOIN_ROLE_IN, &queue)))
            succeeded(counts, quoin_native_end(stream, out, QUOIN_ROLE_IN));
        quoin_buffer_unpin(out);
    }
    quoin_native_enqueue(stream,
                         &(quoin_native_desc){do_nothing, NULL, QUOIN_ARGS(quoin_in(view), out)});
    check_words(counts, stream, out, 9);

    quoin_buffer *rows = quoin_buffer_tensor(
        out, &(quoin_layout){.element_size = 4, .rank = 2, .shape = {2, WORDS / 2}});
    uint32_t got[WORDS];
    quoin_write_strided(stream, rows, weights, (size_t[QUOIN_MAX_RANK]){0, 4});
    if (succeeded(counts, quoin_read_strided(stream, rows, got, (size_t[QUOIN_MAX_RANK]){4, 8})))
        expect_all(got, WORDS, 2);
    quoin_buffer_usage largest[2];
    assert_true(quoin_memory_report_largest(device, largest, 2) <= 1);
    succeeded(counts, quoin_buffer_wait(out));
    QUOIN_RELEASE(k.combine, imported, view, out, rows);
}

static void tune(quoin_device *device, tally *counts) {
    quoin_stream *stream = quoin_device_stream(device);
    quoin_kernel *bump = kernel_from(device, usual, "bump");
    quoin_buffer *data = quoin_buffer_create(stream, &zeros);
    const quoin_launch_desc wide = {QUOIN_ITEMS(WORDS), QUOIN_ARGS(data, 3)};
    const quoin_launch_desc narrow = {QUOIN_ITEMS(WORDS), .group_size = {32}, QUOIN_ARGS(data, 3)};
    const quoin_launch_desc unfit = {QUOIN_ITEMS(WORDS), QUOIN_ARGS(data)};
    const quoin_candidate candidates[] = {{.kernel = bump, .launch = &wide},
                                          {.kernel = bump, .launch = &unfit},
                                          {.kernel = bump, .launch = &narrow}};
    char key[32];
    snprintf(key, sizeof key, "%llu", (unsigned long long)quoin_now_ns());
    for (int i = 0; i < 2; i++)
        quoin_tune(stream,
                   &(quoin_tune_desc){.key = key, .candidates = candidates, .candidate_count = 3});
    check_words(counts, stream, data, 6);
    QUOIN_RELEASE(bump, data);
}

static void launch_indirectly_and_print(quoin_device *device, tally *counts) {
    const char *source = "kernel void k(global uint *out, local uint *shared) {"
                         "    size_t i = get_local_id(0);"
                         "    shared[i] = 4;"
                         "    barrier(CLK_LOCAL_MEM_FENCE);"
                         "    out[get_global_id(0)] = shared[31 - i];"
                         "    if (i == 0) printf(\"%d\", 7);"
                         "}";
    quoin_stream *stream = quoin_device_stream(device);
    quoin_kernel *kernel = kernel_from(device, (quoin_program_desc){.source = source}, "k");
    quoin_buffer *out = quoin_buffer_create(stream, &zeros);
    quoin_buffer *groups = quoin_buffer_create(
        stream, &(quoin_buffer_desc){.size = 12, .data = (uint32_t[]){WORDS / 32, 1, 1}});
    quoin_profile *profile = quoin_profile_begin(stream);
    quoin_launch(stream, kernel,
                 &(quoin_launch_desc){
                     .indirect = groups, .group_size = {32}, QUOIN_ARGS(out, quoin_local(128))});
    quoin_profile_abandon(profile);
    succeeded(counts, quoin_stream_sync(stream));
    check_words(counts, stream, out, 4);
    QUOIN_RELEASE(kernel, out, groups);
}

static void compile(quoin_device *device, tally *counts) {
    quoin_stream *stream = quoin_device_stream(device);
    kernels k = {.set = kernel_from(device, usual, "set")};
    quoin_buffer *out = quoin_buffer_create(stream, &zeros);
    when_set(stream, k, out, 5);
    check_words(counts, stream, out, 5);
    QUOIN_RELEASE(k.set, out);
}

static void ask(quoin_device *device, tally *counts) {
    (void)device;
    for (quoin_output output = QUOIN_OUTPUT_NONE; output <= QUOIN_OUTPUT_IR; output++) {
        quoin_translation *translation;
        const quoin_translation_desc desc = {.output = output, .kernel = "combine"};
        if (succeeded(counts, quoin_translate(&usual, &desc, &translation)))
            assert_int_equal(!*quoin_translation_text(translation), output == QUOIN_OUTPUT_NONE);
        quoin_translation_release(translation);
    }
    quoin_cache_info info;
    succeeded(counts, quoin_cache_describe(QUOIN_SOURCE_DIR "/tests/cache/format-1", &info));
    quoin_device_entry entries[8];
    assert_true(quoin_device_list(entries, QUOIN_COUNT(entries)) > 0);
}

/* Only unrolling shows that `in` is not written, so the CPU describes this kernel twice. */
static void describe_twice(quoin_device *device, tally *counts) {
    const char *source = "kernel void k(global uint *out, global uint *in) {"
                         "    _Pragma(\"unroll\") for (uint i = 0; i < 24; i++)"
                         "        (i < 23 || i % 2 ? out : in)[i] = in[i];"
                         "}";
    quoin_kernel *kernel = kernel_from(device, (quoin_program_desc){.source = source}, "k");
    if (succeeded(counts, quoin_kernel_check(kernel)))
        assert_int_equal(quoin_kernel_parameter(kernel, 1)->role, QUOIN_ROLE_IN);
    quoin_kernel_release(kernel);
}

static void link_and_prepare(quoin_device *device, tally *counts) {
    const quoin_program_desc units[] = {
        {.source = "#include <f.h>\nkernel void k(global int *out) { *out = f(); }",
         .headers = &(quoin_header){.name = "f.h", .source = "int f(void);"},
         .header_count = 1},
        {.source = "int f(void) { return 1; }"}};
    quoin_program *program = quoin_program_link(device, units, QUOIN_COUNT(units));
    quoin_kernel *kernel = NULL;
    bool is_ready = succeeded(counts, quoin_program_prepare(program, &kernel));
    assert_int_equal(kernel != NULL, is_ready);
    QUOIN_RELEASE(program, kernel);
}

/* ---- Sweeps ---- */

static void discard_print(void *user, const char *text, size_t size) {
    (void)user, (void)text, (void)size;
}

static const struct scenario {
    void (*run)(quoin_device *device, tally *counts);
    quoin_device_desc desc;
} scenarios[] = {
    {use_streams, {0}},
    {share_memory, {0}},
    {tune, {0}},
    {launch_indirectly_and_print, {.print = discard_print, .trace_path = "/dev/null"}},
    {compile, {.cache_dir = ""}},
    {describe_twice, {.cache_dir = ""}},
    {link_and_prepare, {.cache_dir = ""}},
    {ask, {0}},
};

static bool meets_failure(const struct scenario *scenario) {
    long before = live_blocks;
    tally counts = {0};
    quoin_device *device;
    if (succeeded(&counts, rig_open(&scenario->desc, &device)))
        scenario->run(device, &counts);
    quoin_device_release(device);
    assert_int_equal(counts.calls, counts.calls_owed);
    assert_int_equal(live_blocks, before);
    assert_int_equal(rig_count().host_bytes, 0);
    return counts.failed;
}

static void any_host_allocation_can_fail_once_or_from_then_on(void **state) {
    (void)state;
    given_any_back_end_but("cuda", "NVRTC would compile again for many of the allocations");
    for (size_t i = 0; i < QUOIN_COUNT(scenarios); i++) {
        assert_false(meets_failure(&scenarios[i]));
        long nth = 0, noticed = 0;
        for (refusals = 1; refusals; nth++) {
            refusals = 0;
            for (int later = 0; later < 2; later++) {
                allocations = 0;
                fails_later_ones = later;
                failing_allocation = nth + 1;
                noticed += meets_failure(&scenarios[i]);
                failing_allocation = 0;
            }
        }
        print_message("scenario %zu: %ld allocations\n", i, nth);
        assert_true(noticed > nth);
    }
}

static void any_back_end_call_can_fail_once_or_from_then_on(void **state) {
    (void)state;
    for (size_t i = 0; i < QUOIN_COUNT(scenarios); i++) {
        assert_false(meets_failure(&scenarios[i]));
        uint64_t nth = 0, noticed = 0;
        for (bool fired = true; fired; nth++) {
            for (int later = 0; later < 2; later++) {
                rig_fail_call(nth + 1, later);
                noticed += meets_failure(&scenarios[i]);
            }
            fired = rig_count().failed_calls;
        }
        print_message("scenario %zu: %llu calls\n", i, (unsigned long long)nth);
        assert_true(noticed >= nth - 1);
    }
}

static int stop_failing(void **state) {
    (void)state;
    failing_allocation = 0;
    return 0;
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(any_host_allocation_can_fail_once_or_from_then_on, stop_failing),
        cmocka_unit_test(any_back_end_call_can_fail_once_or_from_then_on),
    };
    return RUN_ON_EVERY_RIG(argc, argv, tests);
}
