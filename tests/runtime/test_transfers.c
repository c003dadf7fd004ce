#include <stdlib.h>

#include "runtime/sched/staging.h"
#include "words.h"

static uint8_t *given_noise(fixture *t, size_t size, uint64_t seed) {
    uint8_t *bytes = given_memory(t, size + sizeof seed);
    for (size_t i = 0; i < size; i += sizeof seed)
        memcpy(bytes + i, &(uint64_t){next_random(&seed)}, sizeof seed);
    return bytes;
}

static quoin_buffer *given_tensor(fixture *t, quoin_buffer *buffer, quoin_layout layout) {
    return keep_buffer(t, quoin_buffer_tensor(buffer, &layout));
}

static void expect_bytes(fixture *t, quoin_buffer *buffer, const void *expected, size_t size) {
    if (memcmp(when_read(t, buffer, size), expected, size) != 0)
        expect_elements(t, buffer, expected, size, 1);
}

/* Where a packed byte lies, under strides in bytes. */
static size_t locate(const quoin_layout *layout, const size_t *strides, size_t byte) {
    size_t offset = byte % layout->element_size, element = byte / layout->element_size;
    for (size_t axis = layout->rank; axis-- > 0; element /= layout->shape[axis])
        offset += element % layout->shape[axis] * strides[axis];
    return offset;
}

/* The axes in any order, each padded or not. Gives strides in bytes, and returns the span. */
static size_t pick_strides(const quoin_layout *layout, size_t *strides, uint64_t *seed) {
    size_t span = layout->element_size;
    size_t turn = next_random(seed) % 3 ? 0 : next_random(seed) % QUOIN_MAX_RANK;
    for (size_t i = layout->rank; i-- > 0;) {
        size_t axis = (i + turn) % layout->rank;
        strides[axis] = span + (next_random(seed) % 3 ? 0 : layout->element_size);
        span = strides[axis] * layout->shape[axis];
    }
    return span;
}

static quoin_buffer *lay_out(quoin_buffer *buffer, quoin_layout layout, const size_t *strides) {
    for (size_t axis = 0; axis < layout.rank; axis++)
        layout.strides[axis] = strides[axis] / layout.element_size;
    return quoin_buffer_tensor(buffer, &layout);
}

static void transfers_on_random_tensors_agree_with_plain_loops(void **state) {
    fixture *t = *state;
    enum { SIZE = 16 << 10 };
    uint64_t seed = 11;
    uint8_t *mirror = given_noise(t, SIZE, 1), *noise = given_noise(t, SIZE, 2),
            *got = given_memory(t, SIZE);
    quoin_buffer *target = given_buffer(t, mirror, SIZE), *source = given_buffer(t, noise, SIZE);
    for (int round = 0; round < 300; round++) {
        quoin_layout layout = {.element_size = 1 + next_random(&seed) % 5,
                               .rank = next_random(&seed) % 5};
        size_t strides[QUOIN_MAX_RANK], other[QUOIN_MAX_RANK];
        for (size_t axis = 0; axis < layout.rank; axis++)
            layout.shape[axis] = 1 + next_random(&seed) % 6;
        assert_true(pick_strides(&layout, strides, &seed) <= SIZE &&
                    pick_strides(&layout, other, &seed) <= SIZE);
        quoin_buffer *to = lay_out(target, layout, strides), *from = lay_out(source, layout, other);
        size_t whole = quoin_buffer_size(to), kind = next_random(&seed) % 4,
               period = 1 + next_random(&seed) % 7;
        size_t size = kind == 0 ? whole : next_random(&seed) % (whole + 1);
        size -= kind == 3 ? size % period : 0;
        size_t offset = next_random(&seed) % (whole - size + 1),
               from_offset = next_random(&seed) % (whole - size + 1);

        if (next_random(&seed) % 2) /* busy, so that a write is staged even on unified memory */
            quoin_copy(t->stream, target, SIZE - 1, source, 0, 1), mirror[SIZE - 1] = noise[0];
        quoin_code code = kind == 0   ? quoin_write_strided(t->stream, to, noise, other)
                          : kind == 1 ? quoin_write(t->stream, to, offset, noise, size)
                          : kind == 2 ? quoin_copy(t->stream, to, offset, from, from_offset, size)
                                      : quoin_fill(t->stream, to, offset, size, noise, period);
        assert_int_equal(code, QUOIN_OK);
        for (size_t i = 0; i < size; i++)
            mirror[locate(&layout, strides, offset + i)] =
                noise[kind == 0   ? locate(&layout, other, i)
                      : kind == 1 ? i
                      : kind == 2 ? locate(&layout, other, from_offset + i)
                                  : i % period];

        quoin_marker *marker = quoin_read_async(t->stream, to, from_offset, got, size, NULL);
        expect_success(quoin_marker_wait(marker));
        for (size_t i = 0; i < size; i++)
            assert_int_equal(got[i], mirror[locate(&layout, strides, from_offset + i)]);
        expect_success(quoin_read_strided(t->stream, to, got, other));
        for (size_t i = 0; i < whole; i++)
            assert_int_equal(got[locate(&layout, other, i)], mirror[locate(&layout, strides, i)]);
        expect_success(quoin_read(t->stream, target, 0, got, SIZE));
        assert_memory_equal(got, mirror, SIZE);
        QUOIN_RELEASE(to, from, marker);
    }
}

static void large_transfers_pass_through_bounded_staging(void **state) {
    fixture *t = *state;
    enum { SIZE = (60 << 20) + 5 };
    uint8_t *data = given_noise(t, SIZE, 3);
    quoin_buffer *buffer = given_buffer(t, NULL, SIZE);
    assert_int_equal(quoin_write(t->stream, buffer, 1, data + 1, SIZE - 1), QUOIN_OK);
    data[0] = 0;
    expect_bytes(t, buffer, data, SIZE);
    assert_true(rig_count().peak_host_bytes < 26 * (uint64_t)QUOIN_STAGING_BLOCK_BYTES);
}

static void tensors_larger_than_a_staging_block_are_read_and_written(void **state) {
    fixture *t = *state;
    const quoin_layout layouts[] = {
        {.element_size = 8, .rank = 2, .shape = {700, 500}, .strides = {1, 701}},
        {.element_size = 1000, .rank = 2, .shape = {50, 100}, .strides = {101, 1}},
    };
    enum { SIZE = 5100000 };
    for (size_t i = 0; i < QUOIN_COUNT(layouts); i++) {
        const quoin_layout *layout = &layouts[i];
        size_t element = layout->element_size;
        const size_t strides[QUOIN_MAX_RANK] = {layout->strides[0] * element,
                                                layout->strides[1] * element};
        uint8_t *mirror = given_memory(t, SIZE), *data = given_noise(t, SIZE, 5);
        quoin_buffer *buffer = given_buffer(t, NULL, SIZE),
                     *tensor = given_tensor(t, buffer, *layout);
        size_t size = quoin_buffer_size(tensor);
        assert_int_equal(quoin_write(t->stream, tensor, 0, data, size), QUOIN_OK);
        uint8_t *later = given_memory(t, size);
        quoin_marker_release(quoin_read_async(t->stream, tensor, 0, later, size, NULL));
        expect_success(quoin_stream_sync(t->stream));
        assert_true(memcmp(later, data, size) == 0);
        expect_bytes(t, tensor, data, size);
        for (size_t at = 0; at < size; at += element)
            memcpy(mirror + locate(layout, strides, at), data + at, element);
        expect_bytes(t, buffer, mirror, SIZE);
    }
}

/* Each is far wider than a staging block, and its runs are close enough to go with their gaps. */
static void wide_tensors_pass_through_bounded_staging(void **state) {
    fixture *t = *state;
    enum { SIZE = 12 << 20, ELEMENT = 64 };
    const quoin_layout layouts[] = {
        {.element_size = ELEMENT, .rank = 1, .shape = {SIZE / ELEMENT / 3}, .strides = {3}},
        {.element_size = ELEMENT, .rank = 2, .shape = {150, 400}, .strides = {3, 490}},
        {.element_size = ELEMENT, .rank = 3, .shape = {70, 3, 120}, .strides = {2, 65000, 500}},
    };
    uint8_t *mirror = given_memory(t, SIZE), *data = given_noise(t, SIZE / 2, 7),
            *got = given_memory(t, SIZE);
    quoin_buffer *buffer = given_buffer(t, NULL, SIZE);
    for (size_t i = 0; i < 2 * QUOIN_COUNT(layouts); i++) {
        const quoin_layout *layout = &layouts[i / 2];
        size_t strides[QUOIN_MAX_RANK];
        for (size_t axis = 0; axis < QUOIN_MAX_RANK; axis++)
            strides[axis] = layout->strides[axis] * ELEMENT;
        quoin_buffer *tensor = given_tensor(t, buffer, *layout);
        /* Every second range starts and ends inside an element, and inside each axis. */
        size_t offset = i % 2 * 34567, size = quoin_buffer_size(tensor) - 2 * offset;
        assert_int_equal(quoin_write(t->stream, tensor, offset, data + i, size), QUOIN_OK);
        expect_success(quoin_read(t->stream, tensor, offset, got, size));
        assert_true(memcmp(got, data + i, size) == 0);
        for (size_t at = 0, piece; at < size; at += piece) {
            piece = QUOIN_MIN(size - at, ELEMENT - (offset + at) % ELEMENT);
            memcpy(mirror + locate(layout, strides, offset + at), data + i + at, piece);
        }
    }
    assert_true(rig_count().peak_host_bytes < 4 * (uint64_t)QUOIN_STAGING_BLOCK_BYTES);
    expect_success(quoin_read(t->stream, buffer, 0, got, SIZE));
    assert_true(memcmp(got, mirror, SIZE) == 0);
}

static void long_rows_that_are_broadcast_are_staged_once(void **state) {
    fixture *t = *state;
    enum { ROW = 40 << 10, ROWS = 60, SIZE = ROW * ROWS };
    uint8_t *data = given_noise(t, ROW, 8), *got = given_memory(t, SIZE);
    quoin_buffer *row = given_buffer(t, NULL, ROW);
    quoin_buffer *tensor = given_tensor(
        t, row,
        (quoin_layout){.element_size = 1, .rank = 2, .shape = {ROWS, ROW}, .strides = {0, 1}});
    quoin_write(t->stream, row, 0, data, ROW);
    quoin_marker_release(quoin_read_async(t->stream, tensor, 0, got, SIZE, NULL));
    expect_success(quoin_stream_sync(t->stream));
    for (size_t i = 0; i < ROWS; i++)
        assert_true(memcmp(got + i * ROW, data, ROW) == 0);
    assert_true(rig_count().peak_host_bytes < 3 * (uint64_t)QUOIN_STAGING_BLOCK_BYTES / 2);
}

static void asynchronous_reads_wait_for_staging(void **state) {
    fixture *t = *state;
    enum { SIZE = QUOIN_STAGING_BLOCK_BYTES };
    quoin_buffer *buffer = given_buffer(t, NULL, SIZE);
    uint8_t *got = given_memory(t, SIZE);
    rig_set_schedule(RIG_LAZY);
    for (uint8_t i = 1; i <= (uint8_t)(2 * QUOIN_QUEUE_STAGING_BLOCKS); i++) {
        quoin_fill(t->stream, buffer, 0, 1, &i, 1);
        quoin_marker_release(quoin_read_async(t->stream, buffer, 0, got, SIZE, NULL));
        quoin_stream_flush(t->stream);
    }
    expect_success(quoin_stream_sync(t->stream));
    assert_int_equal(got[0], 2 * QUOIN_QUEUE_STAGING_BLOCKS);
    assert_true(rig_count().peak_host_bytes < (QUOIN_QUEUE_STAGING_BLOCKS + 3) * (uint64_t)SIZE);
}

static void many_streams_with_small_writes_take_little_staging(void **state) {
    fixture *t = *state;
    enum { STREAMS = 24 };
    quoin_buffer *x = given_words(t, "x", 0);
    rig_stall(t->stream);
    quoin_fill(t->stream, x, 0, BYTES, "", 1);
    for (uint32_t i = 0; i < STREAMS; i++)
        quoin_write(given_stream(t, NULL), x, 0, &i, sizeof i);
    assert_true(rig_count().peak_host_bytes < 2 * (uint64_t)QUOIN_STAGING_BLOCK_BYTES);
    rig_resume(NULL);
    assert_int_equal(*(uint32_t *)when_read(t, x, 4), STREAMS - 1);
}

/* The clock is the test's own, and runs ahead of the service thread's. */
static void spare_staging_goes_back_while_some_stays_in_use(void **state) {
    fixture *t = *state;
    enum { BLOCK = QUOIN_STAGING_BLOCK_BYTES, SIZE = 5 * BLOCK };
    quoin_buffer *buffer = given_buffer(t, NULL, SIZE);
    uint8_t *got = given_memory(t, SIZE);
    rig_set_schedule(RIG_LAZY);
    uint64_t now_ns = quoin_now_ns();
    for (int second = 0; second < 4; second++, now_ns += 1100000000) {
        quoin_fill(t->stream, buffer, 0, 1, "", 1);
        quoin_marker_release(
            quoin_read_async(t->stream, buffer, 0, got, second ? BLOCK : SIZE, NULL));
        expect_success(quoin_stream_sync(t->stream));
        quoin_device_lock(t->device);
        quoin_staging_trim_wait(t->device, now_ns);
        quoin_device_unlock(t->device);
    }
    assert_true(rig_count().peak_host_bytes >= SIZE);
    quoin_device_lock(t->device);
    size_t bytes = quoin_staging_bytes(t->device);
    quoin_device_unlock(t->device);
    assert_true(bytes < 2 * (size_t)BLOCK);
}

/* The even words of the buffer, or with `first` 1 the odd ones. */
static quoin_buffer *given_column(fixture *t, quoin_buffer *buffer, size_t first) {
    size_t size = quoin_buffer_size(buffer);
    return given_tensor(
        t, keep_buffer(t, quoin_buffer_view(buffer, 4 * first, size - 4 * first)),
        (quoin_layout){.element_size = 4, .rank = 1, .shape = {size / 8}, .strides = {2}});
}

/* A launch that fails a range of words. Unless the fault is to be known, it stays pending. */
static void given_fault(fixture *t, kernels k, quoin_buffer *buffer, size_t first, size_t count,
                        bool known) {
    quoin_buffer *input = given_buffer(t, NULL, 4 * count);
    quoin_error_release(quoin_stream_sync(t->stream));
    rig_set_schedule(RIG_LAZY);
    when_derived(t->stream, k, keep_buffer(t, quoin_buffer_view(buffer, 4 * first, 4 * count)),
                 input, FAILED_ASSERTION);
    if (known)
        expect_failure(t, quoin_stream_sync(t->stream), QUOIN_ASSERTION_FAILED);
}

static const size_t column_lengths[] = {10, 100, 700};

static void a_read_of_a_tensor_fails_only_for_its_elements(void **state) {
    fixture *t = *state;
    kernels k = given_kernels(t);
    for (size_t i = 0; i < 6 * QUOIN_COUNT(column_lengths); i++) {
        size_t length = column_lengths[i / 6];
        const size_t firsts[] = {5, 6, 0}, counts[] = {1, 1, 2 * length};
        bool in_gap = i % 3 == 0, known = i / 3 % 2;
        quoin_buffer *buffer = given_buffer(t, NULL, 8 * length);
        uint32_t *got = memset(given_memory(t, 4 * length), 1, 4 * length);
        given_fault(t, k, buffer, firsts[i % 3], counts[i % 3], known);
        quoin_marker *read =
            quoin_read_async(t->stream, given_column(t, buffer, 0), 0, got, 4 * length, NULL);
        quoin_error *error = quoin_marker_wait(read);
        assert_int_equal(quoin_error_code(error), in_gap ? QUOIN_OK : QUOIN_ASSERTION_FAILED);
        assert_int_equal(got[0], in_gap ? 0 : 0x01010101);
        QUOIN_RELEASE(read, error);
    }
}

static void overwriting_a_tensor_heals_its_elements_and_no_gap(void **state) {
    fixture *t = *state;
    kernels k = given_kernels(t);
    for (size_t i = 0; i < 6 * QUOIN_COUNT(column_lengths); i++) {
        size_t length = column_lengths[i / 6], size = 4 * length;
        uint8_t *data = memset(given_memory(t, size), 7, size);
        quoin_buffer *buffer = given_buffer(t, NULL, 2 * size),
                     *source = given_buffer(t, data, size);
        quoin_buffer *even = given_column(t, buffer, 0);
        given_fault(t, k, buffer, 0, 2 * length, i / 3 % 2);
        quoin_code code = i % 3 == 0   ? quoin_write(t->stream, even, 0, data, size)
                          : i % 3 == 1 ? quoin_fill(t->stream, even, 0, size, data, 1)
                                       : quoin_copy(t->stream, even, 0, source, 0, size);
        assert_int_equal(code, QUOIN_OK);
        expect_bytes(t, even, data, size);
        expect_read_fails(t, keep_buffer(t, quoin_buffer_view(buffer, size + 4, 4)),
                          QUOIN_ASSERTION_FAILED);
    }
}

static void one_failed_element_fails_a_whole_copy_and_no_gap(void **state) {
    fixture *t = *state;
    kernels k = given_kernels(t);
    for (size_t i = 0; i < 2 * QUOIN_COUNT(column_lengths); i++) {
        size_t size = 4 * column_lengths[i / 2];
        quoin_buffer *to = given_buffer(t, NULL, 2 * size), *from = given_buffer(t, NULL, 2 * size);
        given_fault(t, k, from, 6, 1, i % 2);
        quoin_copy(t->stream, given_column(t, to, 0), 0, given_column(t, from, 0), 0, size);
        expect_read_fails(t, keep_buffer(t, quoin_buffer_view(to, 0, 4)), QUOIN_ASSERTION_FAILED);
        expect_bytes(t, given_column(t, to, 1), given_memory(t, size), size);
    }
}

static void a_large_read_of_failed_bytes_leaves_the_destination_alone(void **state) {
    fixture *t = *state;
    enum { SIZE = 5 << 20 };
    kernels k = given_kernels(t);
    quoin_buffer *buffer = given_buffer(t, NULL, SIZE);
    when_derived(t->stream, k, keep_buffer(t, quoin_buffer_view(buffer, SIZE - 4, 4)),
                 given_words(t, "in", 0), FAILED_ASSERTION);
    expect_read_fails(t, buffer, QUOIN_ASSERTION_FAILED);
}

static void a_layout_is_checked_against_its_buffer(void **state) {
    fixture *t = *state;
    quoin_buffer *x = given_words(t, "x", 0);
    const struct {
        quoin_layout layout;
        const char *text;
    } cases[] = {
        {{.element_size = 4, .rank = 1, .shape = {WORDS + 1}},
         "span 260 bytes; the buffer has 256"},
        {{.element_size = 4, .rank = 2, .shape = {8, 2}, .strides = {9, 1}}, "span 260 bytes"},
        {{.element_size = 4, .rank = 2, .shape = {SIZE_MAX / 2, 4}}, "overflow"},
        {{.element_size = 4, .rank = 2, .shape = {3, 1}, .strides = {SIZE_MAX / 2 + 1, 1}},
         "overflow"},
        {{.element_size = 4, .rank = 9}, "the rank is 9"},
        {{.rank = 1, .shape = {1}}, "element size"},
        {{.element_size = 4, .shape = {8, 2}}, "a shape, but no rank"},
    };
    for (size_t i = 0; i < QUOIN_COUNT(cases); i++)
        assert_contains(expect_failure(t, quoin_buffer_check(given_tensor(t, x, cases[i].layout)),
                                       QUOIN_INVALID_ARGUMENT),
                        cases[i].text);

    quoin_buffer *tensor =
        given_tensor(t, x, (quoin_layout){.element_size = 4, .rank = 3, .shape = {2, 3, 4}});
    assert_int_equal(quoin_buffer_size(tensor), 96);
    assert_int_equal(quoin_buffer_layout(tensor).strides[0], 12);
    expect_failure(t, quoin_read(t->stream, tensor, 0, given_memory(t, 97), 97),
                   QUOIN_INVALID_ARGUMENT);
    expect_words(t->stream, x, 0);
}

static void a_broadcast_tensor_can_be_read_but_not_written(void **state) {
    fixture *t = *state;
    quoin_buffer *tensor = given_tensor(
        t, given_buffer(t, "ab", 2),
        (quoin_layout){.element_size = 1, .rank = 2, .shape = {3, 2}, .strides = {0, 1}});
    expect_bytes(t, tensor, "ababab", 6);
    assert_int_equal(quoin_write(t->stream, tensor, 0, "cdefgh", 6), QUOIN_INVALID_ARGUMENT);
}

static void a_bad_transfer_fails_the_bytes_that_it_was_to_write(void **state) {
    fixture *t = *state;
    quoin_buffer *x[5];
    for (size_t i = 0; i < QUOIN_COUNT(x); i++)
        x[i] = given_words(t, NULL, 1);
    quoin_write(t->stream, x[0], 16, given_memory(t, BYTES), BYTES);
    quoin_write(t->stream, x[1], 16, NULL, 4);
    quoin_fill(t->stream, x[2], 16, 5, "ab", 2);
    quoin_copy(t->stream, x[3], 16, x[3], 12, 8);
    quoin_copy(t->stream, x[4], 16, x[0], SIZE_MAX, 4);
    const char *texts[] = {"do not fit its 256 bytes", "NULL", "whole number of patterns",
                           "overlap", "do not fit"};
    for (size_t i = 0; i < QUOIN_COUNT(x); i++) {
        assert_contains(expect_read_fails(t, x[i], QUOIN_INVALID_ARGUMENT), texts[i]);
        expect_words(t->stream, keep_buffer(t, quoin_buffer_view(x[i], 0, 16)), 1);
    }
}

static void interleaved_tensors_copy_heal_and_fail_apart(void **state) {
    fixture *t = *state;
    enum { PAIRS = 200 };
    const quoin_layout layout = {.element_size = 1, .rank = 1, .shape = {PAIRS}, .strides = {2}};
    uint8_t *data = given_noise(t, PAIRS, 6);
    quoin_buffer *buffer = given_buffer(t, NULL, 2 * PAIRS),
                 *even = given_tensor(t, buffer, layout);
    quoin_buffer *odd =
        given_tensor(t, keep_buffer(t, quoin_buffer_view(buffer, 1, 2 * PAIRS - 1)), layout);
    quoin_write(t->stream, buffer, 0, NULL, 2 * PAIRS);

    assert_int_equal(quoin_write(t->stream, even, 0, data, PAIRS), QUOIN_OK);
    expect_bytes(t, even, data, PAIRS);
    expect_read_fails(t, odd, QUOIN_INVALID_ARGUMENT);
    assert_int_equal(quoin_copy(t->stream, odd, 0, even, 0, PAIRS), QUOIN_OK);
    expect_bytes(t, odd, data, PAIRS);
    expect_success(quoin_buffer_check(buffer));
    assert_int_equal(quoin_copy(t->stream, odd, 0, odd, 1, PAIRS - 1), QUOIN_INVALID_ARGUMENT);
    expect_bytes(t, even, data, PAIRS);
}

/* A command for each row would fill the stalled stream, and a read of the span would wait for it.
 */
static void rows_with_gaps_only_on_the_host_take_one_command(void **state) {
    fixture *t = *state;
    enum { ROWS = 100000, WIDTH = 3, PITCH = 5 };
    const size_t strides[] = {PITCH, 1}, size = (size_t)ROWS * PITCH;
    uint8_t *data = given_noise(t, size, 1), *got = memcpy(given_memory(t, size), data, size);
    quoin_buffer *rows =
        given_tensor(t, given_buffer(t, NULL, (size_t)ROWS * WIDTH),
                     (quoin_layout){.element_size = 1, .rank = 2, .shape = {ROWS, WIDTH}});
    rig_stall(t->stream);
    quoin_fill(t->stream, rows, 0, 1, "", 1);
    assert_int_equal(quoin_write_strided(t->stream, rows, data, strides), QUOIN_OK);
    rig_resume(t->stream);
    for (size_t row = 0; row < ROWS; row++)
        memset(got + row * PITCH, 0, WIDTH);
    expect_success(quoin_read_strided(t->stream, rows, got, strides));
    assert_memory_equal(got, data, size);
}

static void an_asynchronous_pin_waits_for_no_work_and_minds_no_failure(void **state) {
    fixture *t = *state;
    quoin_buffer *x = given_words(t, "x", 1);
    quoin_native_buffer early, late;
    quoin_write(t->stream, x, 0, NULL, BYTES);
    rig_stall(t->stream);
    quoin_fill(t->stream, x, 0, 4, "a", 1);
    expect_success(quoin_buffer_pin_async(x, &early));
    rig_resume(t->stream);
    quoin_fill(t->stream, x, 0, BYTES, "b", 1);
    expect_success(quoin_buffer_pin(x, &late));
    assert_true(early.address == late.address && early.host == late.host && early.size == BYTES);
    quoin_buffer_unpin(x);
    quoin_buffer_unpin(x);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        rig_test(transfers_on_random_tensors_agree_with_plain_loops),
        rig_test(large_transfers_pass_through_bounded_staging),
        rig_test(tensors_larger_than_a_staging_block_are_read_and_written),
        rig_test(wide_tensors_pass_through_bounded_staging),
        rig_test(long_rows_that_are_broadcast_are_staged_once),
        rig_test(asynchronous_reads_wait_for_staging),
        rig_test(many_streams_with_small_writes_take_little_staging),
        rig_test(spare_staging_goes_back_while_some_stays_in_use),
        rig_test(a_read_of_a_tensor_fails_only_for_its_elements),
        rig_test(overwriting_a_tensor_heals_its_elements_and_no_gap),
        rig_test(one_failed_element_fails_a_whole_copy_and_no_gap),
        rig_test(a_large_read_of_failed_bytes_leaves_the_destination_alone),
        rig_test(a_layout_is_checked_against_its_buffer),
        rig_test(a_broadcast_tensor_can_be_read_but_not_written),
        rig_test(a_bad_transfer_fails_the_bytes_that_it_was_to_write),
        rig_test(interleaved_tensors_copy_heal_and_fail_apart),
        rig_test(rows_with_gaps_only_on_the_host_take_one_command),
        rig_test(an_asynchronous_pin_waits_for_no_work_and_minds_no_failure),
    };
    return RUN_ON_EVERY_RIG(argc, argv, tests);
}
