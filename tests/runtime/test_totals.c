/* QUOIN_PROFILE's table. Each case is this program again, whose standard error is read. */
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "conformance/fixture.h"

#ifdef __APPLE__
extern char **environ;
#endif

enum { WORDS = 1 << 16 };

static const char source[] = "kernel void slow(global uint *x, uint turns) {\n"
                             "    uint i = get_global_id(0), v = x[i];\n"
                             "    while (turns--) v = (v ^ v >> 7) * 2654435761u + 1;\n"
                             "    x[i] = v;\n"
                             "}\n"
                             "kernel void copy(global uint *x) { x[0]++; }\n";

static const char *self;

static int child_main(const char *name, const char *ending) {
    quoin_device *device, *idle;
    quoin_error *error = quoin_device_open(&(quoin_device_desc){.name = name}, &device);
    if (!error)
        error = quoin_device_open(&(quoin_device_desc){.name = "cpu"}, &idle);
    if (error) {
        fputs(quoin_error_message(error), stderr);
        quoin_error_release(error);
        return 0;
    }
    quoin_stream *stream = quoin_device_stream(device);
    quoin_program *program = quoin_program_create(device, &(quoin_program_desc){.source = source});
    quoin_kernel *slow = quoin_kernel_create(program, "slow"),
                 *copy = quoin_kernel_create(program, "copy");
    quoin_buffer *x =
        quoin_buffer_create(stream, &(quoin_buffer_desc){.size = WORDS * sizeof(uint32_t)});
    for (int i = 0; i < 3; i++) {
        quoin_launch(stream, slow, &(quoin_launch_desc){QUOIN_ITEMS(WORDS), QUOIN_ARGS(x, 200)});
        quoin_launch(stream, copy, &(quoin_launch_desc){QUOIN_ITEMS(1), QUOIN_ARGS(x)});
        quoin_launch(stream, copy, &(quoin_launch_desc){QUOIN_ITEMS(1), QUOIN_ARGS(x)});
        quoin_copy(stream, x, 0, x, 4, 4);
    }
    if (strcmp(ending, "close") != 0) {
        if (quoin_stream_sync(stream))
            return 1;
        if (!strcmp(ending, "fork") && fork())
            wait(NULL);
        exit(0);
    }
    QUOIN_RELEASE(x, slow, copy, program, device, idle);
    fputs("closed\n", stderr);
    return 0;
}

static const char *output_of(fixture *t, const char *setting, const char *ending) {
    enum { CAPACITY = 1 << 16 };
    FILE *file = tmpfile();
    assert_non_null(file);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, fileno(file), STDERR_FILENO);
    const char *words[] = {self, quoin_device_describe(t->device)->name, ending, NULL};
    setenv("QUOIN_PROFILE", setting, 1);
    pid_t child;
    int status = posix_spawn(&child, self, &actions, NULL, (char **)words, environ);
    unsetenv("QUOIN_PROFILE");
    posix_spawn_file_actions_destroy(&actions);
    assert_int_equal(status, 0);
    assert_int_equal(waitpid(child, &status, 0), child);

    char *text = given_memory(t, CAPACITY);
    assert_int_equal(fseek(file, 0, SEEK_SET), 0);
    text[fread(text, 1, CAPACITY - 1, file)] = '\0';
    fclose(file);
    if (status)
        fail_msg("status %d:\n%s", status, text);
    return text;
}

/* Returns the row's milliseconds. */
static double expect_row(const char *table, const char *ending, long calls) {
    assert_contains(table, ending);
    const char *line = strstr(table, ending);
    while (line[-1] != '\n')
        line--;
    char *next;
    assert_int_equal(strtol(line, &next, 10), calls);
    return strtod(next, NULL);
}

static void expect_one_table(fixture *t, const char *text) {
    const quoin_device_info *info = quoin_device_describe(t->device);
    assert_contains(text, "quoin: profile of ");
    const char *table = strstr(text, "quoin: profile of ");
    assert_null(strstr(table + 1, "quoin: profile"));
    assert_contains(table, info->name);
    double slow = expect_row(table, "  slow\n", 3), copy = expect_row(table, "  copy\n", 6);
    double transfers = expect_row(table, "  [copy]\n", 3), all = expect_row(table, "  [all]\n", 12);
    assert_float_equal(slow + copy + transfers, all, 0.003);
    assert_true(slow > 0 || strstr(info->description, "Paravirtual"));
}

static void closing_a_device_prints_its_table_with_the_work_that_was_pending(void **state) {
    const char *text = output_of(*state, "1", "close");
    expect_one_table(*state, text);
    assert_contains(text, "[all]\nclosed\n");
}

static void a_device_that_stays_open_is_printed_at_exit(void **state) {
    expect_one_table(*state, output_of(*state, "1", "exit"));
}

static void a_forked_child_does_not_print_its_parents_table(void **state) {
    if (strcmp(quoin_device_describe(((fixture *)*state)->device)->backend, "cpu") != 0) {
        print_message("skipped: a vendor's driver need not survive a child's exit\n");
        skip();
    }
    expect_one_table(*state, output_of(*state, "1", "fork"));
}

static void only_1_asks_for_the_table(void **state) {
    assert_null(strstr(output_of(*state, "0", "close"), "profile"));
    assert_contains(output_of(*state, "yes", "close"), "QUOIN_PROFILE is 'yes'");
}

int main(int argc, char **argv) {
    if (argc == 3)
        return child_main(argv[1], argv[2]);
    self = argv[0];
    const struct CMUnitTest tests[] = {
        device_test(closing_a_device_prints_its_table_with_the_work_that_was_pending),
        device_test(a_device_that_stays_open_is_printed_at_exit),
        device_test(a_forked_child_does_not_print_its_parents_table),
        device_test(only_1_asks_for_the_table),
    };
    fixture_use_one_isa();
    return RUN_ON_EVERY_DEVICE(argc, argv, tests);
}
