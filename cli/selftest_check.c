/* quoin selftest: runs one check, prints its line, and recovers from its failure. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "selftest.h"

/* A long check's attempts take no more than this many times its length. */
enum { LONG_RUNS_PER_CHECK = 10 };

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
    quoin_code got = quoin_error_code(error);
    if (got != code)
        selftest_problem(t, "%s instead of %s\n%s", quoin_code_name(got), quoin_code_name(code),
                         quoin_error_message(error));
    t->device_failed |= got == QUOIN_DEVICE_FAULT || got == QUOIN_WATCHDOG ||
                        got == QUOIN_DEVICE_LOST || got == QUOIN_TIMED_OUT;
    quoin_error_release(error);
    return got == code;
}

/* A device reuses a kernel that is equal to an earlier one, so each check changes a name: that of
 * the kernel, or for MSL that of the file. */
quoin_kernel *selftest_kernel(selftest *t, quoin_program_desc desc, const char *name) {
    char *path = NULL, *own_name = NULL, *options = NULL;
    bool is_msl = desc.language == QUOIN_LANGUAGE_MSL;
    append(&path, "selftest-%zu.%s", t->reached, is_msl ? "metal" : "cl");
    desc.path = path;
    if (!is_msl) {
        append(&own_name, "%s_%zu", name, t->reached);
        append(&options, "-D %s=%s %s", name, own_name, desc.options ? desc.options : "");
        desc.options = options;
    }
    quoin_program *program = quoin_program_create(t->device, &desc);
    quoin_kernel *kernel = quoin_kernel_create(program, is_msl ? name : own_name);
    quoin_program_release(program);
    free(path);
    free(own_name);
    free(options);
    return kernel;
}

quoin_buffer *selftest_buffer(selftest *t, const void *data, size_t size) {
    return quoin_buffer_create(t->stream,
                               &(quoin_buffer_desc){.size = size, .data = data, .zeroed = !data});
}

bool selftest_is_on_metal(const selftest *t) {
    return strcmp(quoin_device_describe(t->device)->backend, "metal") == 0;
}

double selftest_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

/* CUDA and Metal can refuse all further work from a process, so a new process is the first choice.
 * If there is neither a new process nor a new device, the next checks use the old device. */
static void replace_device(selftest *t) {
    selftest_restart(&t->progress);
    quoin_device *fresh;
    quoin_error_release(quoin_device_open(&t->desc, &fresh));
    if (fresh) {
        quoin_device_release(t->device);
        t->device = fresh;
    }
}

static void run(selftest *t, selftest_function *check, const void *context) {
    selftest_sources_drop(t);
    selftest_restart_arm(&t->progress, LONG_RUNS_PER_CHECK * t->long_seconds);
    if (selftest_expect(t, quoin_stream_create(t->device, NULL, &t->stream), QUOIN_OK))
        check(t, context);
    if (t->device_failed)
        quoin_stream_cancel(t->stream);
    quoin_stream_release(t->stream);
    selftest_restart_disarm();
}

static void finish_line(selftest *t, const char *name, bool is_note) {
    if (is_note)
        printf("note: %s\n", t->finding ? t->finding : "not available");
    else if (t->problems)
        puts("FAILED");
    else
        printf("ok%s%s\n", t->finding ? ": " : "", t->finding ? t->finding : "");
    fputs(t->problems ? t->problems : "", stdout);
    if (!is_note)
        ++*(t->problems ? &t->progress.failed : &t->progress.passed);
    if (!is_note && t->problems)
        selftest_sources_save(t, name);
    free(t->problems);
    free(t->finding);
    free(t->printed);
    t->problems = t->finding = t->printed = NULL;
}

static void report_line(selftest *t, const char *name, bool is_note, uint32_t features,
                        selftest_function *check, const void *context) {
    selftest_progress *progress = &t->progress;
    if (++t->reached <= progress->begun) {
        /* An earlier process began this line, and may have ended in it. */
        if (t->reached < progress->begun || !progress->signal)
            return;
        char *cause = selftest_restart_cause(progress);
        selftest_problem(t, "the check %s", cause);
        free(cause);
        progress->signal = 0;
        finish_line(t, name, is_note);
        return;
    }
    progress->begun++;
    printf("  %-58s ", name);
    fflush(stdout);
    if ((quoin_device_describe(t->device)->features & features) != features) {
        printf("%s: the device lacks this\n", is_note ? "note" : "skipped");
        progress->skipped += !is_note;
        return;
    }
    run(t, check, context);
    finish_line(t, name, is_note);
    if (t->device_failed)
        replace_device(t);
    t->device_failed = false;
}

void selftest_check(selftest *t, const char *name, uint32_t features, selftest_function *check,
                    const void *context) {
    report_line(t, name, false, features, check, context);
}

void selftest_note(selftest *t, const char *name, uint32_t features, selftest_function *check,
                   const void *context) {
    report_line(t, name, true, features, check, context);
}
