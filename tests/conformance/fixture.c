#include "fixture.h"

#include <stdio.h>
#include <stdlib.h>

enum { MAX_DEVICES = 32 };

/* Something that a test owns. Fields that do not apply are NULL. */
typedef struct fixture_object {
    struct fixture_object *next;
    quoin_buffer *buffer;
    quoin_kernel *kernel;
    quoin_error *error;
    void *memory;
} fixture_object;

/* cmocka passes nothing to a group's tests. */
static quoin_device *current_device;

static fixture_object *new_object(fixture *t) {
    fixture_object *object = calloc(1, sizeof *object);
    assert_non_null(object);
    object->next = t->objects;
    return t->objects = object;
}

int fixture_begin(void **state) {
    fixture *t = *state = calloc(1, sizeof *t);
    assert_non_null(t);
    t->device = current_device;
    expect_success(quoin_stream_create(t->device, NULL, &t->stream));
    return 0;
}

int fixture_end(void **state) {
    fixture *t = *state;
    /* Work in flight may still use the test's host memory. */
    quoin_error_release(quoin_stream_sync(t->stream));
    for (fixture_object *object = t->objects, *next; object; object = next) {
        next = object->next;
        QUOIN_RELEASE(object->buffer, object->kernel, object->error);
        free(object->memory);
        free(object);
    }
    quoin_stream_release(t->stream);
    free(t);
    return 0;
}

/* The number of failures. */
static int run_on(const char *name, const struct CMUnitTest *tests, size_t count) {
    quoin_error *error = quoin_device_open(&(quoin_device_desc){.name = name}, &current_device);
    if (error) {
        print_error("%s\n", quoin_error_message(error));
        quoin_error_release(error);
        return 1;
    }
    const quoin_device_info *info = quoin_device_describe(current_device);
    const char *isa = strcmp(info->backend, "cpu") == 0 ? getenv("QUOIN_CPU_ISA") : NULL;
    char group[64];
    snprintf(group, sizeof group, "%s%s%s", info->name, isa ? " " : "", isa ? isa : "");
    print_message("On %s (%s)\n", group, info->description);
    int failures = _cmocka_run_group_tests(group, tests, count, NULL, NULL);
    quoin_device_release(current_device);
    return failures != 0;
}

static bool uses_one_isa;

void fixture_use_one_isa(void) {
    uses_one_isa = true;
}

static int run_on_every_isa(const char *name, const struct CMUnitTest *tests, size_t count) {
    const char *chosen = getenv("QUOIN_CPU_ISA");
    if (strncmp(name, "cpu", 3) != 0 || (chosen && *chosen) || uses_one_isa)
        return run_on(name, tests, count);
    const struct {
        const char *name;
        bool present;
    } sets[] = {
#if defined(__x86_64__) && !defined(__APPLE__)
        {"avx512", __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512dq") &&
                       __builtin_cpu_supports("avx512bw")},
        {"avx2", __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")},
#else
        {"", true}, /* whichever Quoin finds */
#endif
#if defined(__x86_64__)
        {"portable", true},
#endif
    };
    int failures = 0;
    for (size_t i = 0; i < sizeof sets / sizeof *sets; i++) {
        if (!sets[i].present) {
            print_message("On %s %s: skipped, as the processor lacks it\n", name, sets[i].name);
            continue;
        }
        if (*sets[i].name)
            setenv("QUOIN_CPU_ISA", sets[i].name, 1);
        failures += run_on(name, tests, count);
        unsetenv("QUOIN_CPU_ISA");
    }
    return failures;
}

int fixture_run(int argc, char **argv, const struct CMUnitTest *tests, size_t count) {
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    const char *chosen = getenv("QUOIN_DEVICE");
    if (chosen && *chosen)
        return run_on_every_isa(chosen, tests, count) != 0;

    quoin_device_entry entries[MAX_DEVICES];
    size_t listed = quoin_device_list(entries, MAX_DEVICES);
    int failures = 0, present = 0;
    for (size_t i = 0; i < listed && i < MAX_DEVICES; i++) {
        present += entries[i].present;
        if (entries[i].present)
            failures += run_on_every_isa(entries[i].name, tests, count);
        else
            print_message("On %s: skipped: %s\n", entries[i].name, entries[i].reason);
    }
    return present ? failures != 0 : EXIT_SKIPPED;
}

void given_features(fixture *t, uint32_t features, const char *description) {
    if ((quoin_device_describe(t->device)->features & features) != features) {
        print_message("skipped, as the device has no %s\n", description);
        skip();
    }
}

size_t usable_local_bytes(fixture *t) {
    const quoin_device_info *info = quoin_device_describe(t->device);
    const char *setting = getenv("MTL_SHADER_VALIDATION");
    bool is_doubled =
        strcmp(info->backend, "metal") == 0 && setting && strtol(setting, NULL, 10) != 0;
    return info->max_local_bytes / (is_doubled ? 2 : 1);
}

quoin_kernel *given_kernel_from(fixture *t, const quoin_program_desc *desc, const char *name) {
    quoin_program *program = quoin_program_create(t->device, desc);
    quoin_kernel *kernel = new_object(t)->kernel = quoin_kernel_create(program, name);
    quoin_program_release(program);
    expect_success(quoin_kernel_check(kernel));
    return kernel;
}

static const char *path_of(fixture *t, const char *file) {
    size_t size = sizeof QUOIN_SOURCE_DIR "/tests/" + strlen(file);
    char *path = given_memory(t, size);
    snprintf(path, size, "%s/tests/%s", QUOIN_SOURCE_DIR, file);
    return path;
}

quoin_kernel *given_kernel(fixture *t, const char *file, const char *name) {
    return given_kernel_from(t, &(quoin_program_desc){.path = path_of(t, file)}, name);
}

quoin_kernel *given_unchecked_kernel(fixture *t, const char *file, const char *name) {
    const quoin_program_desc desc = {.path = path_of(t, file), .bounds = QUOIN_BOUNDS_OFF};
    return given_kernel_from(t, &desc, name);
}

quoin_buffer *keep_buffer(fixture *t, quoin_buffer *buffer) {
    return new_object(t)->buffer = buffer;
}

quoin_buffer *given_buffer(fixture *t, const void *data, size_t size) {
    const quoin_buffer_desc desc = {.size = size, .data = data, .zeroed = !data};
    quoin_buffer *buffer = keep_buffer(t, quoin_buffer_create(t->stream, &desc));
    expect_success(quoin_buffer_check(buffer));
    return buffer;
}

void *given_memory(fixture *t, size_t size) {
    void *memory = new_object(t)->memory = calloc(size ? size : 1, 1);
    assert_non_null(memory);
    return memory;
}

uint64_t next_random(uint64_t *seed) {
    *seed ^= *seed << 13;
    *seed ^= *seed >> 7;
    *seed ^= *seed << 17;
    uint64_t mixed = *seed * 0x9e3779b97f4a7c15;
    return mixed ^ mixed >> 32;
}

void *when_read(fixture *t, quoin_buffer *buffer, size_t size) {
    void *data = given_memory(t, size);
    expect_success(quoin_read(t->stream, buffer, 0, data, size));
    return data;
}

quoin_error *when_waited_for(quoin_buffer *buffer) {
    quoin_error *error = quoin_buffer_wait_for(buffer, UINT64_C(60000000000));
    if (quoin_error_code(error) == QUOIN_TIMED_OUT) {
        print_error("%s\n", quoin_error_message(error));
        fflush(NULL);
        _Exit(EXIT_FAILURE);
    }
    return error;
}

const char *expect_failure(fixture *t, quoin_error *error, quoin_code code) {
    new_object(t)->error = error;
    if (quoin_error_code(error) != code)
        fail_msg("expected %s, got %s: %s", quoin_code_name(code),
                 quoin_code_name(quoin_error_code(error)), quoin_error_message(error));
    return quoin_error_message(error);
}

void expect_elements(fixture *t, quoin_buffer *buffer, const void *expected, size_t count,
                     size_t element_size) {
    const char *got = when_read(t, buffer, count * element_size);
    for (size_t i = 0, at = 0; i < count; i++, at += element_size) {
        if (memcmp(got + at, (const char *)expected + at, element_size) == 0)
            continue;
        unsigned long long is = 0, wanted = 0;
        size_t shown = element_size < sizeof is ? element_size : sizeof is;
        memcpy(&is, got + at, shown);
        memcpy(&wanted, (const char *)expected + at, shown);
        fail_msg("element %zu of %zu is %#llx, not %#llx", i, count, is, wanted);
    }
}
