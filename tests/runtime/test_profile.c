#include "base/os.h"
#include "words.h"

static quoin_timing end_of(quoin_profile *profile) {
    quoin_timing timing;
    expect_success(quoin_profile_end(profile, &timing));
    return timing;
}

/* Long enough for the coarsest of the devices' clocks. */
static quoin_buffer *given_many_words(fixture *t) {
    return given_buffer(t, NULL, 1 << 18);
}

static void given_device_times(fixture *t) {
    if (strstr(quoin_device_describe(t->device)->description, "Paravirtual")) {
        print_message("skipped, as a virtual GPU need not give times\n");
        skip();
    }
}

static void an_empty_window_is_zero(void **state) {
    fixture *t = *state;
    when_set(t->stream, given_kernels(t), given_words(t, "x", 0), 1);
    quoin_timing timing = end_of(quoin_profile_begin(t->stream));
    assert_int_equal(timing.device_ns, 0);
    assert_int_equal(timing.launches, 0);
}

static void nested_windows_each_see_their_own_work(void **state) {
    fixture *t = *state;
    given_device_times(t);
    kernels k = given_kernels(t);
    quoin_buffer *x = given_many_words(t);
    when_bumped(t->stream, k, x, 1);
    quoin_profile *outer = quoin_profile_begin(t->stream);
    when_bumped(t->stream, k, x, 1);
    quoin_profile *abandoned = quoin_profile_begin(t->stream),
                  *inner = quoin_profile_begin(t->stream);
    when_bumped(t->stream, k, x, 1);
    quoin_profile_abandon(abandoned);
    when_bumped(t->stream, k, x, 1);
    quoin_timing inside = end_of(inner);
    when_bumped(t->stream, k, x, 1);
    quoin_timing outside = end_of(outer);

    assert_int_equal(inside.launches, 2);
    assert_int_equal(outside.launches, 4);
    assert_in_range(inside.device_ns, 1, outside.device_ns - 1);
}

static void a_window_keeps_the_batches_that_another_stream_submitted(void **state) {
    fixture *t = *state;
    given_device_times(t);
    kernels k = given_kernels(t);
    quoin_stream *other = given_stream(t, NULL);
    quoin_buffer *x = given_many_words(t);
    quoin_profile *profile = quoin_profile_begin(t->stream);
    for (int i = 0; i < 3; i++) {
        when_bumped(t->stream, k, x, 1);
        when_bumped(other, k, x, 1);
    }
    expect_success(quoin_stream_sync(other));
    quoin_timing timing = end_of(profile);
    assert_int_equal(timing.launches, 3);
    assert_true(timing.device_ns > 0);
}

static void a_failure_or_a_skip_fails_the_open_windows_of_its_own_stream(void **state) {
    fixture *t = *state;
    kernels k = given_kernels(t);
    quoin_stream *other = given_stream(t, NULL);
    quoin_buffer *in = given_words(t, "in", 0), *x = given_words(t, "x", 0);
    quoin_profile *failed = quoin_profile_begin(t->stream), *beside = quoin_profile_begin(other);
    rig_stall(t->stream);
    when_derived(t->stream, k, x, in, OUT_OF_BOUNDS_WRITE);
    quoin_profile *later = quoin_profile_begin(t->stream);
    rig_resume(t->stream);

    quoin_timing timing = {.launches = 9};
    expect_failure(t, quoin_profile_end(failed, &timing), QUOIN_OUT_OF_BOUNDS);
    assert_int_equal(timing.launches, 0);
    end_of(later);
    end_of(beside);

    quoin_profile *skipping = quoin_profile_begin(other);
    when_bumped(other, k, x, 1);
    assert_contains(expect_failure(t, quoin_profile_end(skipping, NULL), QUOIN_OUT_OF_BOUNDS),
                    "skipped");
}

static void markers_of_a_timed_stream_have_device_times(void **state) {
    fixture *t = *state;
    given_device_times(t);
    kernels k = given_kernels(t);
    quoin_stream *timed = given_stream(t, &(quoin_stream_desc){.timed = true});
    quoin_buffer *x = given_many_words(t);
    when_bumped(timed, k, x, 1);
    quoin_marker *first = quoin_marker_create(timed, NULL);
    when_bumped(timed, k, x, 1);
    quoin_marker *second = quoin_marker_create(timed, NULL);
    when_bumped(t->stream, k, x, 1);
    quoin_marker *untimed = quoin_marker_create(t->stream, NULL);
    expect_success(quoin_marker_wait(untimed));

    quoin_interval a = quoin_marker_time(first), b = quoin_marker_time(second);
    assert_true(a.start_ns < a.end_ns && a.end_ns <= b.start_ns && b.start_ns < b.end_ns);
    assert_int_equal(quoin_marker_time(untimed).end_ns, 0);
    QUOIN_RELEASE(first, second, untimed);
}

static void device_times_are_put_on_the_hosts_clock(void **state) {
    fixture *t = *state;
    given_device_times(t);
    kernels k = given_kernels(t);
    quoin_stream *timed = given_stream(t, &(quoin_stream_desc){.timed = true});
    quoin_buffer *x = given_many_words(t);
    static const int64_t shifts_s[] = {1000, 1000, 2000, 0};
    for (size_t i = 0; i < sizeof shifts_s / sizeof *shifts_s; i++) {
        rig_shift_clock(shifts_s[i] * 1000000000);
        uint64_t before_ns = quoin_now_ns();
        when_bumped(timed, k, x, 1);
        quoin_marker *marker = quoin_marker_create(timed, NULL);
        expect_success(quoin_marker_wait(marker));
        quoin_interval ran = quoin_marker_time(marker);
        assert_true(before_ns <= ran.start_ns && ran.start_ns < ran.end_ns);
        assert_true(ran.end_ns <= ran.reached_ns && ran.reached_ns <= quoin_now_ns());
        quoin_marker_release(marker);
    }
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        rig_test(an_empty_window_is_zero),
        rig_test(nested_windows_each_see_their_own_work),
        rig_test(a_window_keeps_the_batches_that_another_stream_submitted),
        rig_test(a_failure_or_a_skip_fails_the_open_windows_of_its_own_stream),
        rig_test(markers_of_a_timed_stream_have_device_times),
        rig_test(device_times_are_put_on_the_hosts_clock),
    };
    return RUN_ON_EVERY_RIG(argc, argv, tests);
}
