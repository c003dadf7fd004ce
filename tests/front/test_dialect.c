/* Gotos, Clang's extensions and printf, by running them. */
#include "base/text.h"
#include "claims.h"

static void gotos_and_cases_lead_anywhere(void **state) {
    expect_claims(*state, "jumps", 12);
}

static void the_extensions_of_clang_compute_what_they_do_there(void **state) {
    expect_claims(*state, "extensions", 32);
}

static void collect(void *printed, const char *text, size_t size) {
    quoin_text_append(printed, text, size);
}

static void ignore(void *user, quoin_log_level level, const char *message) {
    (void)user;
    (void)level;
    (void)message;
}

/* Runs a kernel of printing.cl on a device of its own, whose output it gives. */
static const char *when_printing(fixture *t, const char *name, size_t items, const char *text,
                                 size_t size) {
    quoin_text printed = {0};
    quoin_device *device;
    quoin_stream *stream;
    expect_success(
        quoin_device_open(&(quoin_device_desc){.name = quoin_device_describe(t->device)->name,
                                               .print = collect,
                                               .log = ignore,
                                               .user = &printed},
                          &device));
    expect_success(quoin_stream_create(device, NULL, &stream));
    quoin_program *program = quoin_program_create(
        device, &(quoin_program_desc){.path = QUOIN_SOURCE_DIR "/tests/front/printing.cl"});
    quoin_kernel *kernel = quoin_kernel_create(program, name);
    quoin_buffer *buffer =
        quoin_buffer_create(stream, &(quoin_buffer_desc){.size = size, .data = text});
    quoin_launch(stream, kernel, &(quoin_launch_desc){QUOIN_ITEMS(items), QUOIN_ARGS(buffer, 1)});
    expect_success(quoin_stream_sync(stream));
    QUOIN_RELEASE(buffer, kernel, program, stream, device);
    char *kept = strcpy(given_memory(t, printed.size + 1), quoin_text_string(&printed));
    quoin_text_release(&printed);
    return kept;
}

static void printf_takes_any_string_and_survives_mistakes(void **state) {
    assert_string_equal(when_printing(*state, "printing", 1, "abc", 3),
                        "first = 1|exactly8 = 2|longer than two words exactly8|abc|100%|"
                        "printing|lo  |7  |0.2|-1|1.5|3|1,1,1|?|0x10|1 %d|%y 100%\n");
}

static void strings_that_do_not_fit_are_dropped_whole(void **state) {
    fixture *t = *state;
    enum { LIMIT = 4096, ITEMS = 1024 };
    char *text = memset(given_memory(t, 2 * LIMIT), 'a', 2 * LIMIT - 1);
    const char *printed = when_printing(t, "flooding", ITEMS, text, 2 * LIMIT);
    size_t lines = 0;
    for (; *printed; printed += LIMIT + 1, lines++)
        assert_true(strspn(printed, "a") == LIMIT && printed[LIMIT] == '\n');
    assert_int_equal(lines, quoin_device_describe(t->device)->max_print_bytes / (LIMIT + 16));
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        device_test(gotos_and_cases_lead_anywhere),
        device_test(the_extensions_of_clang_compute_what_they_do_there),
        device_test(printf_takes_any_string_and_survives_mistakes),
        device_test(strings_that_do_not_fit_are_dropped_whole)};
    fixture_use_one_isa();
    return RUN_ON_EVERY_DEVICE(argc, argv, tests);
}
