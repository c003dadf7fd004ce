/* quoin selftest: the options, and the order of the report. */
#include "selftest.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Metal stops a command buffer after about five seconds. */
static const double metal_long_seconds = 6, other_long_seconds = 0.2;
static const double wait_limit_seconds = 30;

/* The long checks come last, since a system may refuse all work after it has stopped some. */
static const struct {
    const char *name, *heading;
    void (*run)(selftest *);
} sections[] = {
    {"runtime", "runtime", selftest_runtime},
    {"builtins", "builtins, against the host's arithmetic", selftest_builtins},
    {"miscompiles", "code that Apple's compiler is reported to get wrong", selftest_miscompiles},
    {"matrices", "matrices", selftest_matrices},
    {"speed", "speed", selftest_speed},
    {"long", "work that outlasts a watchdog", selftest_long},
};

static int choose_sections(const call *c, bool chosen[COUNT(sections)]) {
    for (size_t i = 0; i < COUNT(sections); i++)
        chosen[i] = sections[i].run == selftest_speed ? c->speed : !c->only;
    for (const char *word = c->only; word;) {
        size_t length = strcspn(word, ","), i = 0;
        while (i < COUNT(sections) &&
               (strncmp(word, sections[i].name, length) != 0 || sections[i].name[length]))
            i++;
        if (i == COUNT(sections))
            return wrong_call("--only takes runtime, builtins, miscompiles, matrices, speed or "
                              "long, with commas between them, not '%s'",
                              c->only);
        chosen[i] = true;
        word = word[length] ? word + length + 1 : NULL;
    }
    return EXIT_OK;
}

static void take_print(void *user, const char *text, size_t size) {
    append(&((selftest *)user)->printed, "%.*s", (int)size, text);
}

static void fail_to_open(selftest *t, const char *subject, const char *cause) {
    printf("FAILED: %s%s\n", subject, cause);
    selftest_sources_save(t, "opening the device");
    t->progress.failed++;
}

static void open_device(selftest *t, const call *c) {
    if (t->progress.signal && !t->progress.begun) {
        char *cause = selftest_restart_cause(&t->progress);
        fail_to_open(t, "opening the device ", cause);
        free(cause);
        return;
    }
    /* Without the cache, so that the compilers are tested too. */
    t->desc =
        (quoin_device_desc){.name = c->device, .cache_dir = "", .print = take_print, .user = t};
    const char *users_limit = getenv("QUOIN_WAIT_LIMIT");
    double longest = c->long_seconds ? c->long_seconds : metal_long_seconds;
    if (!users_limit || !*users_limit)
        t->desc.wait_limit_ns = (uint64_t)(1e9 * (wait_limit_seconds + 5 * longest));
    quoin_error *error = quoin_device_open(&t->desc, &t->device);
    if (error) {
        fail_to_open(t, "", quoin_error_message(error));
        quoin_error_release(error);
        return;
    }
    t->long_seconds = c->long_seconds || selftest_is_on_metal(t) ? longest : other_long_seconds;
}

/* Only the first process survives a crash here: a later one would start itself for ever. */
static void start_report(selftest *t, const call *c) {
    selftest_print_host();
    selftest_sources_open(t);
    fflush(stdout);
    selftest_restart_arm(&t->progress, 0);
    open_device(t, c);
    if (t->device) {
        selftest_print_device(t);
        selftest_print_probes(t);
    }
    selftest_restart_disarm();
}

static int run_selftest(const call *c) {
    selftest t = {.save_folder = c->save_count ? c->saves[c->save_count - 1] : "quoin-selftest"};
    if (!*t.save_folder)
        return wrong_call("--save needs the name of a folder");
    bool chosen[COUNT(sections)];
    int status = choose_sections(c, chosen);
    if (!status)
        status = selftest_restart_open(c, &t.progress);
    if (status)
        return status;

    if (c->resume) {
        selftest_sources_open(&t);
        open_device(&t, c);
    } else {
        start_report(&t, c);
    }
    for (size_t i = 0; t.device && i < COUNT(sections); i++) {
        if (!chosen[i])
            continue;
        if (t.reached >= t.progress.begun)
            printf("%s:\n", sections[i].heading);
        sections[i].run(&t);
    }
    if (t.progress.begun)
        printf("%zu passed, %zu failed, %zu skipped\n", t.progress.passed, t.progress.failed,
               t.progress.skipped);
    fflush(stdout);
    quoin_device_release(t.device);
    selftest_sources_close(&t);
    return t.progress.failed ? EXIT_FAILED : EXIT_OK;
}

const command selftest_command = {
    .name = "selftest",
    .summary = "check a device, and print a report to paste into a bug",
    .usage = "selftest [OPTION]...",
    .help =
        "Opens a device, exercises the runtime and the compilers, and compares their results with\n"
        "the host's arithmetic. It goes on after a failure. Opening a Metal device checks every\n"
        "selector that Quoin sends. The disk cache is neither read nor written.\n\n"
        "  --device NAME      otherwise QUOIN_DEVICE, or the best one\n"
        "  --speed            also measure launches, bandwidth and matrix products\n"
        "  --long SECONDS     how long the long launch and the long wait last; by default 6 on\n"
        "                     Metal, and 0.2 on other devices\n"
        "  --only SECTION,... just these: runtime, builtins, miscompiles, matrices, speed, long\n"
        "  --save FOLDER      for the sources of failed checks; by default quoin-selftest\n",
    .options = {OPTION_DEVICE, OPTION_LONG, OPTION_ONLY, OPTION_RESUME, OPTION_SAVE, OPTION_SPEED},
    .run = run_selftest,
};
