/* The output comes through a pipe, since a file would lose the complaint about a full disk. */
#include "base/process.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "base/file.h"
#include "base/os.h"

#ifdef __APPLE__
#define CLOSE_OTHERS_FLAG POSIX_SPAWN_CLOEXEC_DEFAULT
#else
#define CLOSE_OTHERS_FLAG 0
#endif

enum { POLL_MS = 50, FIRST_PAUSE_NS = 50000, LONGEST_PAUSE_NS = POLL_MS * 1000000 };

/* Returns an errno, or 0. The caller closes each end that is not -1. */
static int open_pipe(int ends[2]) {
#ifdef __APPLE__
    if (pipe(ends))
        return errno;
#else
    if (pipe2(ends, O_CLOEXEC))
        return errno;
#endif
    int number = 0;
    for (int i = 0; i < 2; i++)
        if ((ends[i] = quoin_file_adopt(ends[i])) < 0)
            number = errno;
    return number;
}

static int add_descriptors(posix_spawn_file_actions_t *actions, int output) {
    int number = posix_spawn_file_actions_adddup2(actions, output, STDOUT_FILENO);
    if (!number)
        number = posix_spawn_file_actions_adddup2(actions, output, STDERR_FILENO);
#if defined(__GLIBC__) && (__GLIBC__ > 2 || __GLIBC_MINOR__ >= 34)
    if (!number)
        number = posix_spawn_file_actions_addclosefrom_np(actions, STDERR_FILENO + 1);
#endif
    if (!number)
        number = posix_spawn_file_actions_addopen(actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    return number;
}

static int spawn(const char *const *words, const char *const *variables, int output, pid_t *child) {
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    int number = posix_spawn_file_actions_init(&actions);
    if (number)
        return number;
    if (!(number = posix_spawnattr_init(&attributes))) {
        sigset_t none, all;
        sigemptyset(&none);
        sigfillset(&all);
        sigdelset(&all, SIGKILL);
        sigdelset(&all, SIGSTOP);
        posix_spawnattr_setsigmask(&attributes, &none);
        posix_spawnattr_setsigdefault(&attributes, &all);
        posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF |
                                                  POSIX_SPAWN_SETPGROUP | CLOSE_OTHERS_FLAG);
        if (!(number = add_descriptors(&actions, output)))
            number = posix_spawn(child, words[0], &actions, &attributes, (char **)(uintptr_t)words,
                                 (char **)(uintptr_t)variables);
        posix_spawnattr_destroy(&attributes);
    }
    posix_spawn_file_actions_destroy(&actions);
    return number;
}

/* Waits for output, and keeps what fits. False once every writer has closed the pipe. */
static bool collect(int output, int wait_ms, quoin_process_result *result) {
    if (poll(&(struct pollfd){.fd = output, .events = POLLIN}, 1, wait_ms) <= 0)
        return true;
    char block[sizeof result->output];
    ssize_t size = read(output, block, sizeof block);
    if (size <= 0)
        return size < 0 && errno == EINTR;
    size_t used = strlen(result->output);
    memcpy(result->output + used, block, QUOIN_MIN((size_t)size, sizeof block - 1 - used));
    return true;
}

static bool has_ended(pid_t child, quoin_process_result *result) {
    int status;
    pid_t found = waitpid(child, &status, WNOHANG);
    if (found < 0) {
        result->end = QUOIN_PROCESS_REAPED;
    } else if (found && WIFSIGNALED(status)) {
        result->end = QUOIN_PROCESS_SIGNALLED;
        result->number = WTERMSIG(status);
    } else if (found && WIFEXITED(status)) {
        result->end = QUOIN_PROCESS_EXITED;
        result->number = WEXITSTATUS(status);
    } else {
        return false;
    }
    return true;
}

/* The pipe closes just before the program ends, unless it has left a daemon that holds it open. So
 * the pipe is only a hint of when to ask. */
static void await(pid_t child, int output, uint64_t limit_ns, quoin_process_result *result) {
    uint64_t start_ns = quoin_now_ns();
    bool is_open = true;
    for (long pause_ns = FIRST_PAUSE_NS; !has_ended(child, result);) {
        if (quoin_now_ns() - start_ns > limit_ns) {
            kill(-child, SIGKILL);
            /* Even dying may hang, as on a file server that is down. */
            for (int i = 0; i < 1000 && !has_ended(child, result); i++)
                nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
            result->end = QUOIN_PROCESS_TIMED_OUT;
            break;
        }
        if (is_open) {
            is_open = collect(output, POLL_MS, result);
        } else {
            nanosleep(&(struct timespec){.tv_nsec = pause_ns}, NULL);
            pause_ns = QUOIN_MIN(2 * pause_ns, LONGEST_PAUSE_NS);
        }
    }
    if (is_open)
        collect(output, 0, result);
}

void quoin_process_run(const char *const *words, const char *const *variables, uint64_t limit_ns,
                       quoin_process_result *result) {
    int ends[2] = {-1, -1};
    pid_t child = 0;
    *result = (quoin_process_result){.end = QUOIN_PROCESS_NOT_STARTED, .number = open_pipe(ends)};
    if (!result->number)
        result->number = spawn(words, variables, ends[1], &child);
    if (ends[1] >= 0)
        close(ends[1]);
    if (!result->number)
        await(child, ends[0], limit_ns, result);
    if (ends[0] >= 0)
        close(ends[0]);
}
