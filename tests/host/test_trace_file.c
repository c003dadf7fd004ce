/* A trace is whole at every moment, and its file never brings the process a signal. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "guest.h"
#include "runtime/core/trace.h"

static const char opening[] = "{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n";

/* Checks the brackets, and that each line between them is one event, with a comma between any two.
 * An event that fits in a page must lie in one. Returns the number of events. */
static size_t count_events(const char *path) {
    enum { PAGE = QUOIN_TRACE_PAGE_BYTES };
    quoin_text text = {0};
    expect_success(quoin_file_read(path, &text));
    assert_true(text.size > strlen(opening));
    assert_memory_equal(text.data, opening, strlen(opening));
    size_t count = 0, at = strlen(opening);
    while (at += strspn(text.data + at, "\n"), text.data[at] != ']') {
        size_t start = at;
        if (count++) {
            assert_memory_equal(text.data + at, ",\n", 2);
            at += 2;
        }
        assert_memory_equal(text.data + at, "{\"ph\":", 6);
        at += strcspn(text.data + at, "\n");
        at -= text.data[at - 1] == ',';
        assert_int_equal(text.data[at - 1], '}');
        assert_true(at - start > PAGE || start / PAGE == (at - 1) / PAGE);
    }
    assert_string_equal(text.data + at, "]}\n");
    quoin_text_release(&text);
    return count;
}

static void a_trace_holds_every_event_while_the_device_is_open(void **state) {
    enum { EVENTS = 120, LONGEST = 3 * QUOIN_TRACE_PAGE_BYTES };
    char *name = given_memory(*state, LONGEST + 1);
    memset(name, 'x', LONGEST);
    uint64_t seed = 1;
    quoin_device *device = open_cpu((quoin_device_desc){.trace_path = "trace"});
    size_t count = count_events("trace");
    for (size_t i = 0; i < EVENTS; i++) {
        quoin_trace_add_track(device,
                              name + LONGEST - next_random(&seed) % (i % 10 ? 600 : LONGEST));
        assert_int_equal(count_events("trace"), ++count);
    }
    quoin_device_release(device);
    assert_true(count_events("trace") >= count);
}

static void devices_share_a_trace_by_its_file_and_not_by_its_name(void **state) {
    (void)state;
    assert_int_equal(mkdir("below", 0700), 0);
    quoin_device *first = open_cpu((quoin_device_desc){.trace_path = "trace"});
    size_t each = count_events("trace");
    assert_int_equal(chdir("below"), 0);
    quoin_device *apart = open_cpu((quoin_device_desc){.trace_path = "trace"});
    quoin_device *sharing = open_cpu((quoin_device_desc){.trace_path = "../trace"});
    assert_int_equal(count_events("trace"), each);
    assert_int_equal(count_events("../trace"), 2 * each);
    QUOIN_RELEASE(first, apart, sharing);
}

enum { WARNING_BYTES = 256 };

static void keep_warning(void *user, quoin_log_level level, const char *message) {
    if (level == QUOIN_LOG_WARNING)
        snprintf(user, WARNING_BYTES, "%s", message);
}

static void a_trace_that_runs_out_of_room_keeps_its_beginning(void **state) {
    (void)state;
    char warning[WARNING_BYTES] = "";
    quoin_device *device =
        open_cpu((quoin_device_desc){.trace_path = "trace", .log = keep_warning, .user = warning});
    struct rlimit usual;
    getrlimit(RLIMIT_FSIZE, &usual);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){20000, usual.rlim_max});
    for (int i = 0; i < 1000; i++)
        quoin_trace_add_track(device, "track");
    quoin_device_release(device);
    setrlimit(RLIMIT_FSIZE, &usual);
    assert_in_range(count_events("trace"), 50, 999);
    assert_contains(warning, strerror(EFBIG));
}

static void a_pipe_whose_reader_has_left_raises_no_signal(void **state) {
    (void)state;
    signal(SIGPIPE, SIG_DFL);
    assert_int_equal(mkfifo("pipe", 0600), 0);
    int reader = open("pipe", O_RDONLY | O_NONBLOCK);
    char warning[WARNING_BYTES] = "";
    quoin_device *device =
        open_cpu((quoin_device_desc){.trace_path = "pipe", .log = keep_warning, .user = warning});
    char start[sizeof opening] = "";
    assert_int_equal(read(reader, start, strlen(opening)), strlen(opening));
    assert_string_equal(start, opening);
    close(reader);
    quoin_trace_add_track(device, "track");
    quoin_device_release(device);
    assert_contains(warning, strerror(EPIPE));
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        guest_test(a_trace_holds_every_event_while_the_device_is_open),
        guest_test(devices_share_a_trace_by_its_file_and_not_by_its_name),
        guest_test(a_trace_that_runs_out_of_room_keeps_its_beginning),
        guest_test(a_pipe_whose_reader_has_left_raises_no_signal),
    };
    return RUN_ON_THE_CPU(argc, argv, tests);
}
