/* Allocation modes, reports, and pages that go back by themselves. */
#include <stdlib.h>

#include "rig.h"

static quoin_buffer *create(rig *r, size_t size, const char *label, quoin_allocation mode) {
    return quoin_buffer_create(
        r->stream, &(quoin_buffer_desc){.size = size, .label = label, .allocation = mode});
}

static size_t buffers_in(rig *r, quoin_pool pool) {
    return quoin_memory_report_pool(r->device, pool).buffers;
}

static void each_pool_has_its_figures(void **state) {
    rig *r = rig_open(*state, 0);
    quoin_buffer *bias = create(r, 1000, "bias", QUOIN_ALLOCATION_AUTO);
    quoin_buffer *batch = create(r, MIB + 1, "batch", QUOIN_ALLOCATION_AUTO);
    quoin_buffer *weights = create(r, 3 * MIB, "weights", QUOIN_ALLOCATION_PERSISTENT);
    quoin_buffer *frame = create(r, 5000, "frame", QUOIN_ALLOCATION_DEDICATED);

    const size_t live[] = {1000, MIB + 1, 3 * MIB, 5000}, padding[] = {24, 255, 0, 120};
    size_t reserved = 0;
    for (int pool = QUOIN_POOL_SMALL; pool <= QUOIN_POOL_DEDICATED; pool++) {
        quoin_pool_usage usage = quoin_memory_report_pool(r->device, (quoin_pool)pool);
        assert_int_equal(usage.live_bytes, live[pool]);
        assert_int_equal(usage.padding_bytes, padding[pool]);
        assert_int_equal(usage.pages, 1);
        assert_int_equal(usage.peak_reserved_bytes, usage.reserved_bytes);
        reserved += usage.reserved_bytes;
    }
    assert_int_equal(reserved, r->held_bytes);
    assert_int_equal(buffers_in(r, (quoin_pool)4), 0);

    quoin_buffer_usage largest[5];
    assert_int_equal(quoin_memory_report_largest(r->device, largest, 0), 0);
    assert_int_equal(quoin_memory_report_largest(r->device, largest, 5), 4);
    assert_int_equal(quoin_memory_report_largest(r->device, largest, 3), 3);
    assert_string_equal(largest[0].label, "weights");
    assert_int_equal(largest[0].pool, QUOIN_POOL_PERSISTENT);
    assert_int_equal(largest[1].size, MIB + 1);
    assert_string_equal(largest[2].label, "frame");
    QUOIN_RELEASE(bias, batch, weights, frame);
    rig_close(r);
}

static void a_stream_has_a_mode_for_a_stretch_of_code(void **state) {
    rig *r = rig_open(*state, 0);
    quoin_allocation outer = quoin_stream_set_allocation(r->stream, QUOIN_ALLOCATION_PERSISTENT);
    quoin_buffer *kept = create(r, 64, NULL, QUOIN_ALLOCATION_AUTO);
    quoin_buffer *own = create(r, 64, NULL, QUOIN_ALLOCATION_DEDICATED);
    quoin_stream_set_allocation(r->stream, (quoin_allocation)9);
    assert_int_equal(quoin_stream_set_allocation(r->stream, outer), QUOIN_ALLOCATION_PERSISTENT);
    quoin_buffer *after = create(r, 64, NULL, QUOIN_ALLOCATION_AUTO);

    assert_int_equal(buffers_in(r, QUOIN_POOL_PERSISTENT), 1);
    assert_int_equal(buffers_in(r, QUOIN_POOL_DEDICATED), 1);
    assert_int_equal(buffers_in(r, QUOIN_POOL_SMALL), 1);
    QUOIN_RELEASE(kept, own, after);
    rig_close(r);
}

static void idle_pages_go_back_by_themselves(void **state) {
    rig *r = rig_open(*state, 0);
    quoin_buffer *kept = marked_buffer(r->stream, 4 * MIB, 1);
    quoin_buffer *own = create(r, MIB, NULL, QUOIN_ALLOCATION_DEDICATED);
    quoin_fill(r->stream, own, 0, MIB, "x", 1);
    quoin_buffer_release(own);
    expect_to_become(&r->held_bytes, 4 * MIB);

    QUOIN_RELEASE(marked_buffer(r->stream, 3 * MIB, 2), marked_buffer(r->stream, 100, 3));
    expect_to_become(&r->held_bytes, 4 * MIB);
    expect_mark(r->stream, kept, 1);
    quoin_buffer_release(kept);
    rig_close(r);
}

static void memory_is_reused_after_readers_on_many_streams(void **state) {
    enum { READERS = 6, BYTES = 256 << 10 };
    rig *r = rig_open(*state, (READERS + 1) * BYTES);
    quoin_stream *streams[READERS];
    quoin_buffer *copies[READERS];
    for (size_t i = 0; i < READERS; i++) {
        expect_success(quoin_stream_create(r->device, NULL, &streams[i]));
        copies[i] = plain_buffer(r->stream, BYTES);
    }
    for (uint32_t round = 0; round < 4 * READERS; round++) {
        size_t readers = 1 + round % READERS;
        quoin_buffer *source = marked_buffer(r->stream, BYTES, round);
        for (size_t i = 0; i < readers; i++)
            quoin_copy(streams[i], copies[i], 0, source, 0, BYTES);
        quoin_buffer_release(source);
        assert_int_equal(quoin_memory_report(r->device).live_bytes, READERS * BYTES);
        quoin_buffer_release(marked_buffer(r->stream, BYTES, 1000));
        for (size_t i = 0; i < readers; i++)
            expect_mark(r->stream, copies[i], round);
    }
    for (size_t i = 0; i < READERS; i++)
        QUOIN_RELEASE(streams[i], copies[i]);
    rig_close(r);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        device_test(each_pool_has_its_figures),
        device_test(a_stream_has_a_mode_for_a_stretch_of_code),
        device_test(idle_pages_go_back_by_themselves),
        device_test(memory_is_reused_after_readers_on_many_streams),
    };
    return RUN_ONCE_ON_EVERY_DEVICE(argc, argv, tests);
}
