/* quoin selftest: the report. */
#include "selftest.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>

extern char **environ;

void selftest_problem(selftest *t, const char *format, ...) {
    char text[4096];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    for (const char *line = text; *line; line += *line == '\n') {
        size_t length = strcspn(line, "\n");
        append(&t->problems, "         %.*s\n", (int)length, line);
        line += length;
    }
}

bool selftest_expect(selftest *t, quoin_error *error, quoin_code code) {
    bool expected = quoin_error_code(error) == code;
    if (!expected)
        selftest_problem(t, "%s instead of %s\n%s", quoin_code_name(quoin_error_code(error)),
                         quoin_code_name(code), quoin_error_message(error));
    quoin_error_release(error);
    return expected;
}

void selftest_check(selftest *t, const char *name, uint32_t features,
                    void (*check)(selftest *, const void *), const void *context) {
    /* Print the name first, so that it is the last output if the check crashes. */
    printf("  %-58s ", name);
    fflush(stdout);
    if ((quoin_device_describe(t->device)->features & features) != features) {
        puts("skipped: the device lacks this");
        t->skipped++;
        return;
    }
    if (selftest_expect(t, quoin_stream_create(t->device, NULL, &t->stream), QUOIN_OK))
        check(t, context);
    quoin_stream_release(t->stream);
    printf("%s\n%s", t->problems ? "FAILED" : "ok", t->problems ? t->problems : "");
    ++*(t->problems ? &t->failed : &t->passed);
    free(t->problems);
    t->problems = NULL;
}

static void take_print(void *user, const char *text, size_t size) {
    append(&((selftest *)user)->printed, "%.*s", (int)size, text);
}

static void print_host(void) {
    struct utsname host = {0};
    uname(&host);
    printf("quoin %s, built by compiler %s\n", quoin_version(), __VERSION__);
    printf("host: %s %s on %s\n", host.sysname, host.release, host.machine);
    for (char **variable = environ; *variable; variable++)
        if (strncmp(*variable, "QUOIN_", 6) == 0 || strncmp(*variable, "MTL_", 4) == 0)
            printf("  %s\n", *variable);
    fflush(stdout);
}

static int run_selftest(const call *c) {
    print_host();
    selftest t = {0};
    /* Without the cache, so that the compilers are tested too. */
    const quoin_device_desc desc = {
        .name = c->device, .cache_dir = "", .print = take_print, .user = &t};
    quoin_error *error = quoin_device_open(&desc, &t.device);
    if (error) {
        printf("FAILED: %s\n", quoin_error_message(error));
        quoin_error_release(error);
        return EXIT_FAILED;
    }
    print_device(quoin_device_describe(t.device));
    puts("runtime:");
    selftest_runtime(&t);
    puts("builtins, against the host's arithmetic:");
    selftest_builtins(&t);
    quoin_device_release(t.device);
    free(t.printed);
    printf("%zu passed, %zu failed, %zu skipped\n", t.passed, t.failed, t.skipped);
    return t.failed ? EXIT_FAILED : EXIT_OK;
}

const command selftest_command = {
    .name = "selftest",
    .summary = "check a device, and print a report to paste into a bug",
    .usage = "selftest [--device NAME]",
    .help =
        "Opens a device, exercises the runtime, compiles the builtins and compares their results\n"
        "with the host's arithmetic. Opening a Metal device checks every selector that Quoin\n"
        "sends. The disk cache is neither read nor written.\n\n"
        "  --device NAME      otherwise QUOIN_DEVICE, or the best one\n",
    .options = {OPTION_DEVICE},
    .run = run_selftest,
};
