/* Opening devices, and what their settings do. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "words.h"

static void expect_no_device(const quoin_device_desc *desc, quoin_code code, const char *text) {
    quoin_device *device;
    quoin_error *error = quoin_device_open(desc, &device);
    assert_null(device);
    assert_int_equal(quoin_error_code(error), code);
    assert_contains(quoin_error_message(error), text);
    quoin_error_release(error);
}

static void every_listed_device_opens_and_every_absent_one_says_why(void **state) {
    (void)state;
    quoin_device_entry entries[32];
    size_t count = quoin_device_list(entries, 32);
    assert_in_range(count, 3, 32);
    assert_int_equal(quoin_device_list(NULL, 0), count);
    for (size_t i = 0; i < count; i++) {
        const quoin_device_desc desc = {.name = entries[i].name};
        assert_int_equal(entries[i].present, !*entries[i].reason);
        if (!entries[i].present) {
            expect_no_device(&desc, QUOIN_NO_DEVICE, entries[i].reason);
            continue;
        }
        quoin_device *device;
        expect_success(quoin_device_open(&desc, &device));
        assert_string_equal(quoin_device_describe(device)->name, entries[i].name);
        quoin_device_release(device);
    }
}

static void expect_query_fails(const char *name, size_t capacity, quoin_code code,
                               const char *part) {
    quoin_device_info info;
    char text[512];
    quoin_error *error = quoin_device_query(name, &info, text, capacity);
    assert_int_equal(quoin_error_code(error), code);
    assert_contains(quoin_error_message(error), part);
    quoin_error_release(error);
}

static void a_query_says_what_the_open_device_does(void **state) {
    (void)state;
    quoin_device_entry entries[32];
    for (size_t i = 0, count = quoin_device_list(entries, 32); i < count; i++) {
        quoin_device_info info;
        char text[512];
        if (!entries[i].present) {
            expect_query_fails(entries[i].name, sizeof text, QUOIN_NO_DEVICE, entries[i].reason);
            continue;
        }
        quoin_device *device;
        expect_success(quoin_device_query(entries[i].name, &info, text, sizeof text));
        expect_success(quoin_device_open(&(quoin_device_desc){.name = info.name}, &device));
        const quoin_device_info *opened = quoin_device_describe(device);
        assert_string_equal(info.name, entries[i].name);
        assert_string_equal(info.backend, opened->backend);
        assert_string_equal(info.description, opened->description);
        assert_string_equal(info.vendor, opened->vendor);
        assert_int_equal(info.features & ~opened->features, 0);
        assert_memory_equal(&info.compute_units, &opened->compute_units,
                            offsetof(quoin_device_info, memory_budget) -
                                offsetof(quoin_device_info, compute_units));
        assert_in_range(info.memory_budget, opened->memory_budget, opened->memory_bytes);
        assert_int_equal(info.cache_bytes, opened->cache_bytes);
        quoin_device_release(device);
    }
    expect_query_fails("cpu:1", 512, QUOIN_NO_DEVICE, "only 1 cpu device");
    expect_query_fails("cpu", 8, QUOIN_INVALID_ARGUMENT, "room for 8");
    expect_query_fails(NULL, 512, QUOIN_INVALID_ARGUMENT, "name is NULL");
}

static void a_bad_descriptor_is_an_error_that_says_why(void **state) {
    (void)state;
    const char *names[] = {"gpu", "cpu:", "cpu:x", "cpu:-1", "cpu:4294967296", "cpus"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        expect_no_device(&(quoin_device_desc){.name = names[i]}, QUOIN_NO_DEVICE,
                         "metal, cuda or cpu");
    expect_no_device(&(quoin_device_desc){.name = "cpu:1"}, QUOIN_NO_DEVICE, "only 1 cpu device");
    expect_no_device(
        &(quoin_device_desc){.name = "cpu", .trace_path = QUOIN_SOURCE_DIR "/absent/trace"},
        QUOIN_IO_FAILED, "absent/trace");
}

static void a_descriptors_field_wins_over_the_environment(void **state) {
    (void)state;
    quoin_device *device;
    setenv("QUOIN_DEVICE", "abacus", 1);
    expect_no_device(NULL, QUOIN_NO_DEVICE, "QUOIN_DEVICE");
    expect_success(quoin_device_open(&(quoin_device_desc){.name = "cpu"}, &device));
    unsetenv("QUOIN_DEVICE");
    quoin_device_release(device);
}

static void a_retained_thread_stream_keeps_its_device_open(void **state) {
    (void)state;
    quoin_device *device;
    expect_success(quoin_device_open(&(quoin_device_desc){.name = "cpu"}, &device));
    quoin_stream *stream = quoin_stream_retain(quoin_device_stream(device));
    quoin_device_release(device);
    quoin_buffer *zeros =
        quoin_buffer_create(stream, &(quoin_buffer_desc){.size = BYTES, .zeroed = true});
    expect_words(stream, zeros, 0);
    QUOIN_RELEASE(stream, zeros);
}

/* ---- The trace ---- */

static const char *json_string(const char *at) {
    if (*at++ != '"')
        return NULL;
    while (*at != '"') {
        if ((unsigned char)*at < ' ' ||
            (*at == '\\' && (at[1] != 'u' || strspn(at + 2, "0123456789abcdef") < 4)))
            return NULL;
        at++;
    }
    return at + 1;
}

/* What follows a value, or NULL. Takes only the part of JSON that a trace needs. */
static const char *json_value(const char *at) {
    at += strspn(at, "\n");
    if (*at != '{' && *at != '[') {
        size_t digits = strspn(at, "0123456789.");
        return digits ? at + digits : json_string(at);
    }
    char close = *at++ == '{' ? '}' : ']';
    for (bool more = *at != close; more; at += more) {
        if (close == '}' && (!(at = json_string(at)) || *at++ != ':'))
            return NULL;
        if (!(at = json_value(at)))
            return NULL;
        at += strspn(at, "\n");
        more = *at == ',';
    }
    return *at == close ? at + 1 : NULL;
}

static void a_trace_is_json_with_every_kind_of_event_and_safe_labels(void **state) {
    fixture *t = *state;
    enum { MOST_BYTES = 1 << 16 };
    char path[] = "trace-XXXXXX", *text = given_memory(t, MOST_BYTES);
    FILE *file = fdopen(mkstemp(path), "r");
    assert_non_null(file);

    quoin_device *device;
    quoin_stream *other;
    setenv("QUOIN_TRACE", path, 1);
    expect_success(
        quoin_device_open(&(quoin_device_desc){.name = "cpu", .cache_dir = ""}, &device));
    unsetenv("QUOIN_TRACE");
    unlink(path);
    expect_success(quoin_stream_create(device, &(quoin_stream_desc){.label = "a\"b\\c\n"}, &other));
    quoin_program *program = quoin_program_create(
        device, &(quoin_program_desc){.path = QUOIN_SOURCE_DIR "/tests/runtime/kernels.cl"});
    kernels k = {.set = quoin_kernel_create(program, "set")};
    quoin_buffer *x =
        quoin_buffer_create(other, &(quoin_buffer_desc){.size = BYTES, .label = "\xe9t\xc3\xa9"});
    quoin_fill(other, x, 0, BYTES, "", 1);
    when_set(other, k, x, 1);
    quoin_fill(quoin_device_stream(device), x, 0, BYTES, "", 1);
    expect_words(other, x, 0);
    QUOIN_RELEASE(x, k.set, program, other, device);

    assert_in_range(fread(text, 1, MOST_BYTES, file), 1, MOST_BYTES - 1);
    fclose(file);
    const char *rest = json_value(text);
    assert_non_null(rest);
    assert_string_equal(rest, "\n");
    const char *parts[] = {"\"cat\":\"launch\",\"name\":\"set\"",
                           "\"cat\":\"copy\",\"name\":\"fill\"",
                           "\"cat\":\"batch\"",
                           "\"cat\":\"compile\"",
                           "\"cat\":\"wait\"",
                           "\"args\":{\"live\":256,",
                           "\"a\\u0022b\\u005cc\\u000a\"",
                           "\"\\u00e9t\xc3\xa9\""};
    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++)
        assert_contains(text, parts[i]);
    assert_null(strstr(text, "the mean of")); /* unlike commands are timed apart */
}

static int without_device(void **state) {
    *state = calloc(1, sizeof(fixture));
    return !*state;
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_listed_device_opens_and_every_absent_one_says_why),
        cmocka_unit_test(a_query_says_what_the_open_device_does),
        cmocka_unit_test(a_bad_descriptor_is_an_error_that_says_why),
        cmocka_unit_test(a_descriptors_field_wins_over_the_environment),
        cmocka_unit_test(a_retained_thread_stream_keeps_its_device_open),
        cmocka_unit_test_setup_teardown(a_trace_is_json_with_every_kind_of_event_and_safe_labels,
                                        without_device, fixture_end),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
