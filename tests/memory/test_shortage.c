/* The host runs out of memory at every allocation in turn, once and from then on, while the heap
 * relocates and the cache loads and tunes. Bytes are right or reported wrong, and nothing leaks. */
#include <stdio.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/os.h"
#include "rig.h"

static atomic_long countdown, outstanding;
static atomic_bool lasting, fired;

static bool fails(void) {
    if (countdown > 0 && --countdown == 0) {
        fired = true;
        return true;
    }
    return lasting && fired;
}

static void *counted(void *block) {
    outstanding += block != NULL;
    return block;
}

void *quoin_alloc(size_t size) {
    return fails() ? NULL : counted(malloc(size ? size : 1));
}

void *quoin_alloc_zeroed(size_t count, size_t size) {
    return fails() ? NULL : counted(calloc(count ? count : 1, size ? size : 1));
}

void *quoin_realloc(void *block, size_t size) {
    return !block ? quoin_alloc(size) : fails() ? NULL : realloc(block, size ? size : 1);
}

void quoin_free(void *block) {
    outstanding -= block != NULL;
    free(block);
}

/* A scenario sets up, calls arm, does the work under test, and calls disarm. */
static long nth;

static void arm(void) {
    countdown = nth;
}

static bool disarm(void) {
    countdown = 0;
    return atomic_exchange(&fired, false);
}

static void sweep(fixture *t, bool (*scenario)(fixture *t)) {
    for (int pass = 0; pass < 2; pass++) {
        lasting = pass;
        bool failed = true;
        for (nth = 1; failed; nth++) {
            long before = outstanding;
            failed = scenario(t);
            assert_int_equal(outstanding, before);
        }
        assert_true(nth > 5);
    }
}

static void expect_success_or_shortage(quoin_error *error) {
    if (quoin_error_code(error) == QUOIN_OUT_OF_MEMORY)
        quoin_error_release(error);
    else
        expect_success(error);
}

static bool relocation(fixture *t) {
    enum { COUNT = 8, BYTES = 96 << 10 };
    rig *r = rig_open(t, COUNT * BYTES);
    quoin_buffer_release(plain_buffer(r->stream, COUNT * BYTES));
    quoin_buffer *buffers[COUNT];
    for (uint32_t i = 0; i < COUNT; i++)
        buffers[i] = marked_buffer(r->stream, BYTES, i);
    expect_success(quoin_stream_sync(r->stream));
    for (size_t i = 1; i < COUNT; i += 2)
        quoin_buffer_release(buffers[i]);

    arm();
    quoin_buffer *large = quoin_buffer_create(r->stream, &(quoin_buffer_desc){.size = 3 * BYTES});
    expect_success_or_shortage(quoin_buffer_check(large));
    quoin_buffer_release(buffers[0]);
    expect_success_or_shortage(quoin_memory_cleanup(r->device));
    bool failed = disarm();

    expect_sound_device(r);
    for (uint32_t i = 2; i < COUNT; i += 2) {
        expect_mark(r->stream, buffers[i], i);
        quoin_buffer_release(buffers[i]);
    }
    quoin_buffer_release(large);
    quoin_buffer_release(plain_buffer(r->stream, COUNT * BYTES));
    rig_close(r);
    return failed;
}

static void relocation_survives(void **state) {
    sweep(*state, relocation);
}

static bool tuning(fixture *t) {
    char key[32];
    rig *r = rig_open(t, MIB);
    quoin_kernel *add = rig_kernel(r, "add");
    uint32_t value = 40;
    quoin_buffer *x =
        quoin_buffer_create(r->stream, &(quoin_buffer_desc){.size = 4, .data = &value});
    const quoin_launch_desc launch = {QUOIN_ITEMS(1), QUOIN_ARGS(x, x, 2)};
    const quoin_candidate candidates[] = {{.kernel = add, .launch = &launch},
                                          {.kernel = add, .launch = &launch}};
    snprintf(key, sizeof key, "%ju", (uintmax_t)quoin_now_ns());

    arm();
    quoin_code code = quoin_tune(
        r->stream, &(quoin_tune_desc){.key = key, .candidates = candidates, .candidate_count = 2});
    quoin_error *error = quoin_read(r->stream, x, 0, &value, sizeof value);
    bool failed = disarm();

    assert_true(error || (value == 42 && code == QUOIN_OK));
    expect_success_or_shortage(error);
    error = quoin_buffer_wait(x);
    assert_true(error || code == QUOIN_OK);
    expect_success_or_shortage(error);
    /* A shortage is not remembered as a kernel that cannot be built. */
    quoin_write(r->stream, x, 0, &value, sizeof value);
    assert_int_equal(quoin_launch(r->stream, add, &launch), QUOIN_OK);
    QUOIN_RELEASE(add, x);
    rig_close(r);
    return failed;
}

static void loading_and_tuning_survive(void **state) {
    sweep(*state, tuning);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {device_test(relocation_survives),
                                       device_test(loading_and_tuning_survive)};
    /* The code under test is the same for every back end, and a GPU is slow to open. */
    setenv("QUOIN_DEVICE", "cpu", 1);
    return RUN_ONCE_ON_EVERY_DEVICE(argc, argv, tests);
}
