/* The limits of control groups, from copies of the files that Linux gives. */
#include <stdio.h>
#include <sys/stat.h>

#include "base/cgroup.h"
#include "guest.h"

static void put(const char *path, const char *text) {
    for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
        char folder[256];
        snprintf(folder, sizeof folder, "%.*s", (int)(slash - path), path);
        mkdir(folder, 0700);
    }
    write_file(path, text);
}

static void expect_limits(uint64_t bytes, uint64_t processors) {
    assert_int_equal(quoin_cgroup_memory_bytes("."), bytes);
    assert_int_equal(quoin_cgroup_processors("."), processors);
}

static void version_2_gives_the_least_limit_of_any_ancestor(void **state) {
    (void)state;
    expect_limits(UINT64_MAX, UINT64_MAX);
    put("proc/self/cgroup", "0::/user.slice/job:1/step\n");
    put("proc/self/mountinfo",
        "22 1 8:1 / / rw - ext4 /dev/sda1 rw\n"
        "30 22 0:26 / /sys/my\\040groups rw shared:4 - cgroup2 cgroup2 rw\n");
    put("sys/my groups/user.slice/job:1/step/memory.max", "max\n");
    put("sys/my groups/user.slice/job:1/step/cpu.max", "max 100000\n");
    put("sys/memory.max", "1\n");
    expect_limits(UINT64_MAX, UINT64_MAX);
    put("sys/my groups/user.slice/job:1/memory.max", "3000\n");
    put("sys/my groups/user.slice/memory.max", "2000\n");
    put("sys/my groups/user.slice/job:1/cpu.max", "250000 100000\n");
    expect_limits(2000, 3);
}

static void version_1_has_a_group_for_each_controller(void **state) {
    (void)state;
    put("proc/self/cgroup", "5:cpuset:/other\n4:memory:/slurm/job\n3:cpu,cpuacct:/batch\n0::/\n");
    put("proc/self/mountinfo", "31 30 0:27 / /sys/cpuset rw - cgroup cgroup rw,cpuset\n"
                               "32 30 0:28 / /sys/cpu rw - cgroup cgroup rw,cpu,cpuacct\n"
                               "33 30 0:29 / /sys/memory rw - cgroup cgroup rw,memory\n"
                               "34 30 0:30 / /sys/unified rw - cgroup2 cgroup2 rw\n");
    put("sys/memory/memory.limit_in_bytes", "9223372036854771712\n");
    put("sys/memory/slurm/job/memory.limit_in_bytes", "1073741824\n");
    put("sys/cpu/cpu.cfs_quota_us", "-1\n");
    put("sys/cpu/cpu.cfs_period_us", "100000\n");
    put("sys/cpu/batch/cpu.cfs_quota_us", "50000\n");
    put("sys/cpu/batch/cpu.cfs_period_us", "100000\n");
    expect_limits(1073741824, 1);
}

static void a_container_sees_only_its_own_part_of_the_hierarchy(void **state) {
    (void)state;
    put("proc/self/cgroup", "4:memory:/docker/abc\n");
    put("proc/self/mountinfo", "32 30 0:29 /docker/ab /sys/other ro - cgroup cgroup rw,memory\n"
                               "33 30 0:29 /docker/abc /sys/memory ro - cgroup cgroup rw,memory\n");
    put("sys/other/memory.limit_in_bytes", "1\n");
    put("sys/memory/memory.limit_in_bytes", "4096\n");
    expect_limits(4096, UINT64_MAX);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        guest_test(version_2_gives_the_least_limit_of_any_ancestor),
        guest_test(version_1_has_a_group_for_each_controller),
        guest_test(a_container_sees_only_its_own_part_of_the_hierarchy),
    };
    return RUN_ON_THE_CPU(argc, argv, tests);
}
