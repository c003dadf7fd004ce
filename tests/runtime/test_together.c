/* Features in the middle of each other. Each test first shows that it is in the state it names. */
#include <sched.h>

#include "base/os.h"
#include "operations.h"
#include "runtime/resource/storage.h"
#include "runtime/verify.h"
#include "stops.h"

enum { GROUPS = WORDS / 2, PAGE_BYTES = 1 << 20 };

#define await(condition)                                                                 \
    for (uint64_t end_ns = quoin_now_ns() + patient_device.wait_limit_ns; !(condition);) \
    assert_true(sched_yield() == 0 && quoin_now_ns() < end_ns)

/* ---- Buffers that a cleanup will move ---- */

/* The next persistent buffers share a page that is mostly free. */
static void given_sparse_page(fixture *t) {
    quoin_stream_set_allocation(t->stream, QUOIN_ALLOCATION_PERSISTENT);
    quoin_buffer_release(quoin_buffer_create(t->stream, &(quoin_buffer_desc){.size = PAGE_BYTES}));
}

static uint64_t address_of(quoin_buffer *buffer) {
    quoin_native_buffer native;
    expect_success(quoin_buffer_pin_async(buffer, &native));
    quoin_buffer_unpin(buffer);
    return native.address;
}

static void *clean_up(void *device) {
    return quoin_memory_cleanup(device);
}

static bool is_held_by_relocation(fixture *t, quoin_buffer *buffer) {
    quoin_device_lock(t->device);
    bool is_held = buffer->storage->tracker.host_lock.writer;
    quoin_device_unlock(t->device);
    return is_held;
}

/* Returns once the relocation holds the buffer. Some stall must keep it from ending. */
static pthread_t when_relocation_begins(fixture *t, quoin_buffer *buffer) {
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, clean_up, t->device), 0);
    await(is_held_by_relocation(t, buffer));
    return thread;
}

static void when_relocation_ends(fixture *t, pthread_t thread) {
    void *error;
    rig_resume(NULL);
    pthread_join(thread, &error);
    expect_success(error);
    assert_null(quoin_device_verify(t->device));
}

/* ---- A sliced, proved, indirect launch ---- */

typedef struct long_launch {
    quoin_kernel *kernel;
    quoin_buffer *out, *in, *counts;
} long_launch;

static long_launch given_long_launch(fixture *t) {
    given_slicing_device(t, &patient_device);
    given_sparse_page(t);
    return (long_launch){given_kernel(t, "runtime/slices.cl", "add_within"),
                         given_words(t, "out", 1), given_words(t, "in", 2),
                         given_buffer(t, (uint32_t[]){GROUPS, 1, 1}, 12)};
}

static void when_launched(quoin_stream *stream, long_launch l) {
    quoin_launch(stream, l.kernel,
                 &(quoin_launch_desc){.indirect = l.counts,
                                      .group_size = {WORDS / GROUPS},
                                      QUOIN_ARGS(l.out, l.in, WORDS)});
}

static bool is_later_slice(const quoin_command *command) {
    return command->kind == QUOIN_COMMAND_DISPATCH &&
           ((const quoin_abi_header *)command->dispatch.arguments)->first_group[0] >= GROUPS / 3;
}

/* Some slices have run, one is stalled, and others are still to be cut. */
static void given_launch_in_its_middle(fixture *t, long_launch l) {
    rig_stall_at(is_later_slice);
    when_launched(t->stream, l);
    await(rig_count().stalls);
    rig_counts counts = rig_count();
    assert_true(counts.dispatches > 2 && counts.proved_dispatches == counts.dispatches);
}

static void cancel_during_relocation(fixture *t, bool whole_device) {
    long_launch l = given_long_launch(t);
    quoin_buffer *derived = given_words(t, "derived", 0);
    quoin_stream *other = given_stream(t, NULL);
    uint64_t out = address_of(l.out), counts = address_of(l.counts);
    given_launch_in_its_middle(t, l);
    quoin_copy(other, derived, 0, l.out, 0, BYTES);
    pthread_t thread = when_relocation_begins(t, l.out);
    uint64_t slices = rig_count().dispatches;
    if (whole_device)
        quoin_device_cancel(t->device);
    else
        quoin_stream_cancel(t->stream);
    when_relocation_ends(t, thread);

    assert_in_range(rig_count().dispatches, slices, slices + 1);
    assert_true(address_of(l.out) != out && address_of(l.counts) != counts);
    expect_read_fails(t, l.out, QUOIN_CANCELLED);
    expect_read_fails(t, derived, QUOIN_CANCELLED);
    expect_failure(t, quoin_stream_sync(t->stream), QUOIN_CANCELLED);
    quoin_copy(t->stream, l.out, 0, l.in, 0, BYTES);
    when_launched(t->stream, l);
    expect_words(t->stream, l.out, 4);
}

static void a_sliced_proved_indirect_launch_is_cancelled_during_a_relocation(void **state) {
    cancel_during_relocation(*state, false);
}

static void its_whole_device_is_cancelled_during_a_relocation(void **state) {
    cancel_during_relocation(*state, true);
}

static void a_relocation_waits_for_the_last_slice(void **state) {
    fixture *t = *state;
    long_launch l = given_long_launch(t);
    uint64_t out = address_of(l.out);
    given_launch_in_its_middle(t, l);
    when_relocation_ends(t, when_relocation_begins(t, l.out));
    assert_true(address_of(l.out) != out);
    expect_words(t->stream, l.out, 3);
}

static bool is_copy(const quoin_command *command) {
    return command->kind == QUOIN_COMMAND_COPY;
}

static void cancelling_the_device_spares_the_copies_of_a_relocation(void **state) {
    fixture *t = *state;
    long_launch l = given_long_launch(t);
    expect_success(quoin_stream_sync(t->stream));
    uint64_t out = address_of(l.out);
    rig_stall_at(is_copy);
    pthread_t thread = when_relocation_begins(t, l.out);
    await(rig_count().stalls);
    quoin_device_cancel(t->device);
    when_relocation_ends(t, thread);
    assert_true(address_of(l.out) != out);
    when_launched(t->stream, l);
    expect_words(t->stream, l.out, 3);
}

/* ---- Images. Each has 3 x 2 pixels, and a gap of two words after its first row. ---- */

static const uint32_t pixels[] = {1, 2, 3, 98, 99, 4, 5, 6}, shifted[] = {2, 3, 3, 5, 6, 6};

static quoin_buffer *given_image(fixture *t, const char *label) {
    const quoin_image_desc desc = {image_of_words(3, 2, 5), .data = pixels, .label = label};
    return keep_buffer(t, quoin_image_create(t->stream, &desc));
}

static void an_image_moves_behind_the_launch_that_samples_it(void **state) {
    fixture *t = *state;
    given_sparse_page(t);
    quoin_kernel *shift = given_kernel(t, "runtime/images.cl", "shift");
    quoin_buffer *in = given_image(t, "in"), *first = given_image(t, NULL);
    quoin_buffer *second = given_image(t, NULL);
    expect_success(quoin_stream_sync(t->stream));
    uint64_t address = address_of(in);
    rig_stall(t->stream);
    when_shifted(t->stream, shift, quoin_out(first), in);
    when_relocation_ends(t, when_relocation_begins(t, in));
    assert_true(address_of(in) != address);
    when_shifted(t->stream, shift, quoin_out(second), in);
    expect_array(t, first, shifted);
    expect_array(t, second, shifted);
}

static void an_images_failure_moves_with_it_and_reaches_what_samples_it(void **state) {
    fixture *t = *state;
    given_sparse_page(t);
    kernels k = given_kernels(t);
    quoin_kernel *shift = given_kernel(t, "runtime/images.cl", "shift");
    quoin_buffer *in = given_image(t, "in"), *early = given_image(t, NULL);
    quoin_buffer *late = given_image(t, NULL), *words = given_words(t, NULL, 0);
    quoin_buffer *pixel = keep_buffer(t, quoin_buffer_view(in, 24, 4));
    uint64_t address = address_of(in);
    rig_stall(t->stream);
    when_derived(t->stream, k, pixel, words, OUT_OF_BOUNDS_WRITE);
    assert_int_equal(when_shifted(given_stream(t, NULL), shift, quoin_out(early), in), QUOIN_OK);
    when_relocation_ends(t, when_relocation_begins(t, in));
    assert_true(address_of(in) != address);

    assert_int_equal(when_shifted(t->stream, shift, quoin_out(late), in), QUOIN_OUT_OF_BOUNDS);
    assert_contains(expect_read_fails(t, early, QUOIN_OUT_OF_BOUNDS), "needs buffer 'in'");
    expect_read_fails(t, late, QUOIN_OUT_OF_BOUNDS);
    quoin_write(t->stream, in, 16, &pixels[6], 4);
    when_shifted(t->stream, shift, quoin_out(late), in);
    expect_array(t, late, shifted);
}

static void an_image_that_got_no_memory_fails_its_launches(void **state) {
    fixture *t = *state;
    given_device(t, &(quoin_device_desc){.memory_budget = PAGE_BYTES});
    quoin_kernel *shift = given_kernel(t, "runtime/images.cl", "shift");
    const quoin_image_desc desc = {image_of_words(1024, 1024, 0), .label = "huge"};
    quoin_buffer *huge = keep_buffer(t, quoin_image_create(t->stream, &desc));
    quoin_buffer *small = given_image(t, NULL);
    assert_int_equal(when_shifted(t->stream, shift, quoin_out(huge), small), QUOIN_OUT_OF_MEMORY);
    expect_success(quoin_buffer_wait(small));
    assert_int_equal(when_shifted(t->stream, shift, quoin_out(small), huge), QUOIN_OUT_OF_MEMORY);
    assert_contains(expect_read_fails(t, small, QUOIN_OUT_OF_MEMORY), "creating buffer 'huge'");
}

/* ---- Tensor maps, on a GPU. tests/cuda/stand_in/test_products.c looks at the maps. ---- */

enum { SIDE = 256, ONE = 0x3c00, TWO = 0x4000 };

static quoin_buffer *given_matrix(fixture *t, quoin_type type, uint16_t bits) {
    quoin_buffer *matrix = keep_buffer(
        t, quoin_tensor_create(t->stream, &(quoin_tensor_desc){type, QUOIN_SHAPE(SIDE, SIDE)}));
    quoin_fill(t->stream, matrix, 0, quoin_buffer_size(matrix), &bits, sizeof bits);
    return matrix;
}

static atomic_bool has_maps;

static bool is_dispatch(const quoin_command *command) {
    if (command->kind != QUOIN_COMMAND_DISPATCH)
        return false;
    has_maps = command->dispatch.pipeline->manifest->map_count != 0;
    return true;
}

static void expect_product(fixture *t, quoin_buffer *c, float value) {
    const float *got = when_read(t, c, quoin_buffer_size(c));
    for (size_t i = 0; i < (size_t)SIDE * SIDE; i++)
        assert_true(got[i] == value);
}

static void a_product_reads_through_the_maps_of_tensors_that_move_or_fail(void **state) {
    fixture *t = *state;
    if (strcmp(quoin_device_describe(t->device)->backend, "cuda") != 0) {
        print_message("skipped, as only CUDA has tensor maps\n");
        skip();
    }
    given_sparse_page(t);
    quoin_ops *ops = quoin_ops_create(t->device, NULL);
    quoin_buffer *a = given_matrix(t, QUOIN_TYPE_HALF, ONE),
                 *b = given_matrix(t, QUOIN_TYPE_HALF, ONE);
    quoin_buffer *c = given_matrix(t, QUOIN_TYPE_FLOAT, 0), *words = given_words(t, NULL, 0);
    uint64_t address = address_of(a);
    rig_stall_at(is_dispatch);
    quoin_ops_matmul(ops, t->stream, c, a, b, NULL);
    when_relocation_ends(t, when_relocation_begins(t, a));
    assert_true(address_of(a) != address);
    expect_product(t, c, SIDE);

    rig_stall(t->stream);
    when_derived(t->stream, given_kernels(t), keep_buffer(t, quoin_buffer_view(b, BYTES, BYTES)),
                 words, OUT_OF_BOUNDS_WRITE);
    assert_int_equal(quoin_ops_matmul(ops, t->stream, c, a, b, NULL), QUOIN_OK);
    rig_resume(NULL);
    expect_read_fails(t, c, QUOIN_OUT_OF_BOUNDS);
    quoin_fill(t->stream, b, 0, quoin_buffer_size(b), &(uint16_t){TWO}, 2);
    quoin_ops_matmul(ops, t->stream, c, a, b, NULL);
    expect_product(t, c, 2 * SIDE);
    quoin_ops_release(ops);
    if (!has_maps) {
        print_message("skipped, as this GPU has no tensor maps\n");
        skip();
    }
}

/* ---- Imports ---- */

static _Alignas(16384) uint32_t lent[4096]; /* whole pages, which any device can import */
static atomic_int returns;

static void take_back(void *user) {
    (void)user;
    memset(lent, 0xff, BYTES);
    returns++;
}

static quoin_buffer *import_words(fixture *t, const uint32_t *words, size_t count) {
    returns = 0;
    memcpy(lent, words, 4 * count);
    quoin_buffer *whole = quoin_buffer_import(
        t->device, &(quoin_import_desc){.memory = lent, .size = sizeof lent, .release = take_back});
    quoin_buffer *tensor =
        quoin_buffer_tensor(whole, &(quoin_layout){QUOIN_SHAPE(count), .type = QUOIN_TYPE_UINT});
    quoin_buffer_release(whole);
    return tensor;
}

/* A marker's callback runs behind any release callback that is due. */
static void note_turn(void *done, const quoin_error *error) {
    (void)error;
    *(atomic_bool *)done = true;
}

static void expect_memory_is_still_lent(fixture *t) {
    atomic_bool done = false;
    quoin_marker_release(quoin_marker_create(
        given_stream(t, NULL), &(quoin_marker_desc){.callback = note_turn, .user = &done}));
    await(atomic_load(&done));
    assert_int_equal(returns, 0);
}

static void an_imported_tensor_outlasts_each_operation_that_it_was_released_under(void **state) {
    fixture *t = *state;
    static const uint32_t in[FEW_WORDS] = {9, 4, 7, 1};
    quoin_ops *ops = quoin_ops_create(t->device, NULL);
    quoin_buffer *out = given_buffer(t, NULL, sizeof in);
    for (const operation *which = operations; which < operations + OPERATIONS; which++) {
        if (which->ignores_input)
            continue;
        quoin_buffer *tensor = import_words(t, in, FEW_WORDS);
        when_operated(which, ops, t->stream, out, tensor); /* loads the kernels */
        quoin_fill(t->stream, out, 0, sizeof in, "", 1);
        expect_success(quoin_stream_sync(t->stream));
        rig_stall(t->stream);
        when_operated(which, ops, t->stream, out, tensor);
        quoin_buffer_release(tensor);
        expect_memory_is_still_lent(t);
        rig_resume(NULL);
        uint32_t expected[FEW_WORDS];
        expect_elements(t, out, expected, answer_of(which, expected, in, FEW_WORDS), 4);
        await(returns == 1);
    }
    quoin_ops_release(ops);
}

static void an_imported_tensor_outlasts_the_slices_of_a_cancelled_launch(void **state) {
    fixture *t = *state;
    long_launch l = given_long_launch(t);
    l.out = import_words(t, (uint32_t[WORDS]){0}, WORDS);
    given_launch_in_its_middle(t, l);
    assert_int_equal(lent[WORDS - 1], 0);
    quoin_buffer_release(l.out);
    quoin_stream_cancel(t->stream);
    expect_memory_is_still_lent(t);
    rig_resume(NULL);
    expect_failure(t, quoin_stream_sync(t->stream), QUOIN_CANCELLED);
    await(returns == 1);
    for (size_t i = 0; i < WORDS; i++)
        assert_int_equal(lent[i], UINT32_MAX);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        rig_test(a_sliced_proved_indirect_launch_is_cancelled_during_a_relocation),
        rig_test(its_whole_device_is_cancelled_during_a_relocation),
        rig_test(a_relocation_waits_for_the_last_slice),
        rig_test(cancelling_the_device_spares_the_copies_of_a_relocation),
        rig_test(an_image_moves_behind_the_launch_that_samples_it),
        rig_test(an_images_failure_moves_with_it_and_reaches_what_samples_it),
        rig_test(an_image_that_got_no_memory_fails_its_launches),
        rig_test(a_product_reads_through_the_maps_of_tensors_that_move_or_fail),
        rig_test(an_imported_tensor_outlasts_each_operation_that_it_was_released_under),
        rig_test(an_imported_tensor_outlasts_the_slices_of_a_cancelled_launch),
    };
    return RUN_ON_EVERY_RIG(argc, argv, tests);
}
