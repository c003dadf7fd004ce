/* scenarios_of_work.c: streams, buffers, launches and their failures. */
#include <stdio.h>

#include "base/os.h"
#include "scenarios.h"

static void count_call(void *user, const quoin_error *error) {
    (void)error;
    ((tally *)user)->calls++;
}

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
    if (succeeded(counts, quoin_buffer_pin_async(view, &native)))
        quoin_buffer_unpin(view);
    assert_null(quoin_stream_native(stream));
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

static void sample_images(quoin_device *device, tally *counts) {
    static const uint32_t pixels[] = {1, 2, 3, 98, 4, 5, 6}, shifted[] = {2, 3, 3, 5, 6, 6};
    quoin_stream *stream = quoin_device_stream(device);
    quoin_kernel *shift = kernel_from(
        device, (quoin_program_desc){.path = QUOIN_SOURCE_DIR "/tests/runtime/images.cl"}, "shift");
    const quoin_image_layout layout = image_of_words(3, 2, 4);
    quoin_buffer *in = quoin_image_create(stream, &(quoin_image_desc){layout, .data = pixels});
    quoin_buffer *tensor = quoin_tensor_create(
        stream, &(quoin_tensor_desc){QUOIN_TYPE_UINT, QUOIN_SHAPE(2, 4), .zeroed = true});
    quoin_buffer *out = quoin_buffer_image(tensor, &layout);
    succeeded(counts, quoin_buffer_check(out));
    when_shifted(stream, shift, quoin_out(out), in);
    uint32_t got[QUOIN_COUNT(shifted)];
    if (succeeded(counts, quoin_read(stream, out, 0, got, sizeof got)))
        assert_memory_equal(got, shifted, sizeof got);
    QUOIN_RELEASE(shift, in, tensor, out);
}

static void when_refused(quoin_stream *stream, quoin_buffer *out) {
    quoin_stream_fail(stream, &(quoin_failure_desc){.code = QUOIN_IO_FAILED,
                                                    .message = "refused",
                                                    .outputs = &out,
                                                    .output_count = 1});
}

/* The launch would heal the tensor, but turns out to have no groups. */
static void heal_nothing(quoin_device *device, tally *counts) {
    quoin_stream *stream = quoin_device_stream(device);
    quoin_kernel *set = kernel_from(device, usual, "set");
    quoin_buffer *bytes = quoin_buffer_create(stream, &zeros);
    quoin_buffer *groups = quoin_buffer_create(stream, &zeros);
    quoin_buffer *tensor = quoin_buffer_tensor(
        bytes, &(quoin_layout){QUOIN_SHAPE(4), .strides = {2}, .type = QUOIN_TYPE_UINT});
    when_refused(stream, tensor);
    succeeded(&(tally){0}, quoin_stream_sync(stream));
    quoin_launch(stream, set,
                 &(quoin_launch_desc){
                     .indirect = groups, .group_size = {32}, QUOIN_ARGS(quoin_out(tensor), 5)});
    succeeded(counts, quoin_stream_sync_for(stream, UINT64_MAX));
    assert_false(succeeded(&(tally){0}, quoin_buffer_wait_for(tensor, UINT64_MAX)));
    QUOIN_RELEASE(set, bytes, groups, tensor);
}

/* Cancelled work may have finished in time. */
static void slice_and_cancel(quoin_device *device, tally *counts) {
    quoin_stream *stream = quoin_device_stream(device);
    kernels k = {.bump = kernel_from(device, usual, "bump")};
    quoin_buffer *data = quoin_buffer_create(stream, &zeros);
    quoin_buffer *copy = quoin_buffer_create(stream, &zeros);
    quoin_buffer *groups = quoin_buffer_create(
        stream, &(quoin_buffer_desc){.size = 12, .data = (uint32_t[]){WORDS / 4, 1, 1}});
    const quoin_launch_desc launch = {.indirect = groups, .group_size = {4}, QUOIN_ARGS(data, 3)};
    succeeded(counts, quoin_buffer_wait(groups));
    rig_set_schedule(RIG_LAZY);
    for (int all = 0; all < 2; all++) {
        quoin_launch(stream, k.bump, &launch);
        quoin_copy(stream, copy, 0, data, 0, BYTES);
        quoin_stream_flush(stream);
        if (all)
            quoin_device_cancel(device);
        else
            quoin_stream_cancel(stream);
        succeeded(counts,
                  all ? quoin_device_wait(device) : quoin_device_wait_for(device, UINT64_MAX));
        check_words(&(tally){0}, stream, copy, 3);
        quoin_fill(stream, data, 0, BYTES, "", 1);
    }
    quoin_launch(stream, k.bump, &launch);
    quoin_marker *marker = quoin_marker_create(stream, NULL);
    succeeded(&(tally){0}, quoin_marker_wait_for(marker, UINT64_MAX));
    assert_true(quoin_marker_poll(marker));
    check_words(counts, stream, data, 3);
    QUOIN_RELEASE(k.bump, data, copy, groups, marker);
}

static void discard_print(void *user, const char *text, size_t size) {
    (void)user, (void)text, (void)size;
}

static void expect_message(void *user, quoin_error *error) {
    (void)user;
    assert_true(*quoin_error_message(error));
}

const scenario scenarios_of_work[] = {
    {SCENARIO(use_streams), .transfers = true},
    {SCENARIO(share_memory), .transfers = true},
    {SCENARIO(tune)},
    {SCENARIO(launch_indirectly_and_print),
     {.print = discard_print, .trace_path = "/dev/null"},
     .transfers = true},
    {SCENARIO(sample_images)},
    {SCENARIO(heal_nothing), {.failure = expect_message}},
    {SCENARIO(slice_and_cancel), .is_sliced = true, .transfers = true},
    {0},
};
