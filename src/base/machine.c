#include "base/machine.h"

#include <fcntl.h>
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

/* The first two numbers in a file of the container's control group; 0 for no limit. */
static void read_limit(const char *path, uint64_t numbers[2]) {
    char line[64] = "", *end;
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file >= 0) {
        if (read(file, line, sizeof line - 1) < 0)
            line[0] = '\0';
        close(file);
    }
    numbers[0] = strtoull(line, &end, 10);
    numbers[1] = strtoull(end, NULL, 10);
}

uint32_t quoin_machine_processors(void) {
    long count = sysconf(_SC_NPROCESSORS_ONLN);
#ifdef __linux__
    cpu_set_t allowed;
    if (!sched_getaffinity(0, sizeof allowed, &allowed))
        count = CPU_COUNT(&allowed);
#endif
    uint64_t quota[2];
    read_limit("/sys/fs/cgroup/cpu.max", quota);
    if (quota[0] && quota[1])
        count = QUOIN_MIN(count, (long)((quota[0] - 1) / quota[1] + 1));
    return (uint32_t)QUOIN_MAX(count, 1);
}

uint64_t quoin_machine_memory_bytes(void) {
    uint64_t bytes = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE), limit[2];
    read_limit("/sys/fs/cgroup/memory.max", limit);
    return limit[0] ? QUOIN_MIN(bytes, limit[0]) : bytes;
}
