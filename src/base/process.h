/* process.h: runs another program to its end, and collects what it prints.
 *
 * The program gets none of the application's signal settings, and where the C library can close
 * them, none of its descriptors. It has a process group of its own, so a terminal's interrupt does
 * not reach it.
 *
 * Threading: any thread.
 */
#ifndef QUOIN_BASE_PROCESS_H
#define QUOIN_BASE_PROCESS_H

#include "base/base.h"

typedef enum quoin_process_end {
    QUOIN_PROCESS_NOT_STARTED, /* the number is an errno */
    QUOIN_PROCESS_EXITED,      /* the number is its status */
    QUOIN_PROCESS_SIGNALLED,   /* the number is the signal */
    QUOIN_PROCESS_REAPED,      /* the application took its status, or ignores SIGCHLD */
    QUOIN_PROCESS_TIMED_OUT    /* it was killed, with its children */
} quoin_process_end;

typedef struct quoin_process_result {
    quoin_process_end end;
    int number;
    char output[4000]; /* the start of its standard output and error, and a NUL */
} quoin_process_result;

/* Both lists end in NULL. The first word is the program's path. */
void quoin_process_run(const char *const *words, const char *const *variables, uint64_t limit_ns,
                       quoin_process_result *result);

#endif
