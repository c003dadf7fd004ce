#include "base/machine.h"

#include <sched.h>
#include <unistd.h>

#include "base/cgroup.h"

uint32_t quoin_machine_processors(void) {
    long count = sysconf(_SC_NPROCESSORS_ONLN);
#ifdef __linux__
    cpu_set_t allowed;
    if (!sched_getaffinity(0, sizeof allowed, &allowed))
        count = CPU_COUNT(&allowed);
#endif
    uint64_t present = (uint64_t)QUOIN_MAX(count, 1), quota = quoin_cgroup_processors("");
    return (uint32_t)QUOIN_MIN(present, quota);
}

uint64_t quoin_machine_memory_bytes(void) {
    uint64_t bytes = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
    uint64_t limit = quoin_cgroup_memory_bytes("");
    return QUOIN_MIN(bytes, limit);
}
