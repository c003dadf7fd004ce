/* quoin selftest: goes on in a new process after a check has crashed, hung or lost the device.
 *
 * The process executes the program again, with the same options and with --resume, which carries
 * the progress. It keeps its id and its output, so the caller sees one run. A signal handler may
 * not format or allocate, so the whole command is ready before each check starts.
 */
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "selftest.h"

#define RESUME "--resume="

/* The wait limit covers neither a compiler nor a call that hangs in a driver. This does. */
enum { HANG_SECONDS = 300 };

#ifdef __APPLE__
extern char **environ;
#endif

static char resume[160]; /* the option; its first number is the signal, in two digits */
static char **command_line, **first_environment;
static atomic_bool is_armed;

static void prepare(const selftest_progress *p) {
    snprintf(resume, sizeof resume, RESUME "00,%zu,%zu,%zu,%zu,%zu", p->begun, p->passed, p->failed,
             p->skipped, p->scratch);
}

static void execute(void) {
    execve(command_line[0], command_line, first_environment);
}

static void on_signal(int number) {
    alarm(0);
    if (is_armed) {
        resume[sizeof RESUME - 1] = (char)('0' + number / 10);
        resume[sizeof RESUME] = (char)('0' + number % 10);
        execute();
    }
    signal(number, SIG_DFL);
    raise(number);
}

/* A copy of the array with its NULL, after `room` empty places. */
static char **copy_words(char **words, size_t room) {
    size_t count = 1;
    while (words[count - 1])
        count++;
    char **copy = resize(NULL, (room + count) * sizeof *copy);
    memcpy(copy + room, words, count * sizeof *copy);
    return copy;
}

/* Searches PATH as execvp would, since a signal handler may not call that. */
static char *find_program(char *name) {
    for (const char *folder = strchr(name, '/') ? NULL : getenv("PATH"); folder;) {
        int length = (int)strcspn(folder, ":");
        char *path = NULL;
        append(&path, "%.*s%s%s", length, folder, length ? "/" : "", name);
        struct stat status;
        if (stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0)
            return path;
        free(path);
        folder = folder[length] ? folder + length + 1 : NULL;
    }
    return name;
}

int selftest_restart_open(const call *c, selftest_progress *progress) {
    size_t n[6] = {0}, count = COUNT(n);
    char **options = c->arguments + 1;
    if (c->resume && (!parse_sizes(c->resume, n, COUNT(n), &count) || count != COUNT(n) ||
                      strncmp(*options++, RESUME, strlen(RESUME)) != 0))
        return wrong_call("--resume is for the self-test's own use");
    *progress = (selftest_progress){n[0], n[1], n[2], n[3], n[4], n[5]};

    first_environment = copy_words(environ, 0);
    command_line = copy_words(options, 3);
    command_line[0] = find_program(c->program);
    command_line[1] = c->arguments[0];
    command_line[2] = resume;

    /* A new process inherits the signals that its crashed thread had blocked. */
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    const int numbers[] = {SIGABRT, SIGALRM, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGTRAP};
    for (size_t i = 0; i < COUNT(numbers); i++)
        signal(numbers[i], on_signal);
    return EXIT_OK;
}

void selftest_restart_arm(const selftest_progress *progress, double work_seconds) {
    prepare(progress);
    is_armed = true;
    alarm(HANG_SECONDS + (unsigned)work_seconds);
}

void selftest_restart_disarm(void) {
    alarm(0);
    is_armed = false;
}

char *selftest_restart_cause(const selftest_progress *progress) {
    char *cause = NULL;
    if (progress->signal == SIGALRM)
        append(&cause, "hung, and was ended");
    else
        append(&cause, "crashed: %s", strsignal((int)progress->signal));
    return cause;
}

void selftest_restart(const selftest_progress *progress) {
    prepare(progress);
    fflush(stdout);
    execute();
}
