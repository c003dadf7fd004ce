/* fork.h: tells what a process has made from what it has inherited.
 *
 * A child of fork has its parent's memory as it was at some instant, and none of its other threads.
 * So any lock may be held for good, and whatever it guards may be half changed. An object records
 * the depth at which it was made, and is left alone at any other. A module with a process-wide lock
 * starts afresh in the child.
 *
 * Threading: the depth changes only while the process has one thread.
 */
#ifndef QUOIN_BASE_FORK_H
#define QUOIN_BASE_FORK_H

#include <pthread.h>

#include "base/base.h"

/* How many forks lie between this process and the one that loaded Quoin. */
extern __attribute__((visibility("hidden"))) uint32_t quoin_fork_depth;

/* Registers handlers as pthread_atfork does, while Quoin loads. So in a child they run before those
 * of the application, which may call Quoin. Once in a file. */
#define QUOIN_AT_FORK(before, in_parent, in_child)                               \
    __attribute__((constructor(101))) static void register_fork_handlers(void) { \
        pthread_atfork(before, in_parent, in_child);                             \
    }

#endif
