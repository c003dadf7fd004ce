/* cgroup.h: the limits that Linux's control groups, of either version, put on this process.
 *
 * The root is put before every path that is read: "" for the system's own files.
 *
 * Threading: any thread. Each call reads the files again.
 */
#ifndef QUOIN_BASE_CGROUP_H
#define QUOIN_BASE_CGROUP_H

#include "base/base.h"

/* Both give UINT64_MAX if there is no limit. A quota of processor time is rounded up. */
uint64_t quoin_cgroup_memory_bytes(const char *root);
uint64_t quoin_cgroup_processors(const char *root);

#endif
