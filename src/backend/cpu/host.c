/* host.c: what this machine offers: processors, vector instructions and memory. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifdef __APPLE__
#include <sys/sysctl.h>
#endif
#ifdef __x86_64__
#include <cpuid.h>
#endif

#include "backend/cpu/cpu.h"
#include "base/file.h"
#include "base/machine.h"

enum { MAX_THREADS = 1024 };

static const char *const isa_names[] = {
    [QUOIN_ISA_PORTABLE] = "portable", [QUOIN_ISA_AVX2] = "avx2", [QUOIN_ISA_AVX512] = "avx512"};

#ifdef __x86_64__
static bool has_all(unsigned bits, unsigned wanted) {
    return (bits & wanted) == wanted;
}

static quoin_isa best_isa(void) {
    enum { SAVES_AVX = 0x06, SAVES_AVX512 = 0xe6 };
    unsigned a = 0, b = 0, c = 0, d = 0, saved;
    if (!__get_cpuid(1, &a, &b, &c, &d) || !has_all(c, bit_OSXSAVE | bit_AVX | bit_FMA | bit_F16C))
        return QUOIN_ISA_PORTABLE;
    __asm__("xgetbv" : "=a"(saved), "=d"(d) : "c"(0));
    if (!has_all(saved, SAVES_AVX) || !__get_cpuid_count(7, 0, &a, &b, &c, &d) ||
        !has_all(b, bit_AVX2 | bit_BMI | bit_BMI2))
        return QUOIN_ISA_PORTABLE;
    unsigned avx512 = bit_AVX512F | bit_AVX512VL | bit_AVX512DQ | bit_AVX512BW;
    return has_all(saved, SAVES_AVX512) && has_all(b, avx512) ? QUOIN_ISA_AVX512 : QUOIN_ISA_AVX2;
}

static void name_processor(quoin_backend_info *info) {
    unsigned words[13] = {0}, highest;
    __get_cpuid(0, &highest, &words[0], &words[2], &words[1]);
    const char *text = (const char *)words;
    snprintf(info->vendor, sizeof info->vendor, "%.12s",
             !strcmp(text, "GenuineIntel")   ? "Intel"
             : !strcmp(text, "AuthenticAMD") ? "AMD"
                                             : text);
    for (unsigned i = 0; i < 12; i += 4)
        __get_cpuid(0x80000002 + i / 4, &words[i], &words[i + 1], &words[i + 2], &words[i + 3]);
    text += strspn(text, " ");
    int length = (int)strlen(text);
    while (length && text[length - 1] == ' ')
        length--;
    snprintf(info->description, sizeof info->description, "%.*s", length, text);
}
#else
static quoin_isa best_isa(void) {
    return QUOIN_ISA_PORTABLE;
}

static void name_processor(quoin_backend_info *info) {
    snprintf(info->vendor, sizeof info->vendor, "unknown");
    snprintf(info->description, sizeof info->description, "host processor");
#ifdef __APPLE__
    size_t size = sizeof info->description;
    if (!sysctlbyname("machdep.cpu.brand_string", info->description, &size, NULL, 0))
        snprintf(info->vendor, sizeof info->vendor, "Apple");
#endif
}
#endif

#ifdef __APPLE__
/* 0 if the system has no such value. One of 32 bits fills the low half. */
static uint64_t system_number(const char *name) {
    uint64_t value = 0;
    size_t size = sizeof value;
    return sysctlbyname(name, &value, &size, NULL, 0) ? 0 : value;
}

static void measure_processor(quoin_backend_info *info) {
    uint64_t second = system_number("hw.l2cachesize"), third = system_number("hw.l3cachesize");
    info->cache_bytes = QUOIN_MAX(second, third);
    info->cache_line_bytes = (uint32_t)system_number("hw.cachelinesize");
    info->clock_mhz = (uint32_t)(system_number("hw.cpufrequency_max") / 1000000);
}
#else
#define FIRST_PROCESSOR "/sys/devices/system/cpu/cpu0/"

/* The first number after the label, near the start of a file. 0 if there is none. */
static uint64_t system_number(const char *path, const char *label) {
    char text[512] = "";
    int file = quoin_file_open(path, O_RDONLY, 0);
    if (file < 0)
        return 0;
    const char *found = read(file, text, sizeof text - 1) > 0 ? strstr(text, label) : NULL;
    close(file);
    return found ? strtoull(found + strcspn(found, "0123456789"), NULL, 10) : 0;
}

static void measure_processor(quoin_backend_info *info) {
    for (int index = 0;; index++) {
        char path[80];
        snprintf(path, sizeof path, FIRST_PROCESSOR "cache/index%d/size", index);
        uint64_t bytes = system_number(path, "") << 10;
        if (!bytes)
            break;
        info->cache_bytes = QUOIN_MAX(info->cache_bytes, bytes);
    }
    info->cache_line_bytes =
        (uint32_t)system_number(FIRST_PROCESSOR "cache/index0/coherency_line_size", "");
    /* A virtual machine has no frequency scaling, and tells only its present rate. */
    uint64_t khz = system_number(FIRST_PROCESSOR "cpufreq/cpuinfo_max_freq", "");
    info->clock_mhz = (uint32_t)(khz ? khz / 1000 : system_number("/proc/cpuinfo", "cpu MHz"));
}
#endif

static quoin_error *choose_isa(uint32_t *isa) {
    quoin_isa best = best_isa();
    const char *wanted = quoin_getenv("QUOIN_CPU_ISA");
    *isa = best;
    if (!wanted || !*wanted)
        return NULL;
    for (*isa = 0; *isa < QUOIN_COUNT(isa_names); ++*isa) {
        if (strcmp(wanted, isa_names[*isa]) != 0)
            continue;
        if (*isa <= best)
            return NULL;
        return quoin_error_create(QUOIN_UNSUPPORTED,
                                  "QUOIN_CPU_ISA asks for %s, but this processor's best is %s",
                                  wanted, isa_names[best]);
    }
    return quoin_error_create(QUOIN_INVALID_ARGUMENT,
                              "QUOIN_CPU_ISA is '%s'; it takes avx512, avx2 or portable", wanted);
}

static quoin_error *choose_threads(uint32_t *threads) {
    const char *wanted = quoin_getenv("QUOIN_CPU_THREADS");
    if (!wanted || !*wanted) {
        uint32_t count = quoin_machine_processors();
        *threads = QUOIN_MIN(count, MAX_THREADS);
        return NULL;
    }
    char *end;
    long count = strtol(wanted, &end, 10);
    if (*end || count < 1 || count > MAX_THREADS)
        return quoin_error_create(QUOIN_INVALID_ARGUMENT,
                                  "QUOIN_CPU_THREADS is '%s'; it takes a number from 1 to %d",
                                  wanted, MAX_THREADS);
    *threads = (uint32_t)count;
    return NULL;
}

quoin_error *quoin_cpu_describe(quoin_backend_info *info) {
    uint64_t memory = quoin_machine_memory_bytes();
    *info = (quoin_backend_info){
        .target = {.kind = QUOIN_TARGET_KIND_CPU,
                   .features = QUOIN_TARGET_DOUBLE | QUOIN_TARGET_ATOMIC64 |
                               QUOIN_TARGET_SUB_GROUPS | QUOIN_TARGET_TILES |
                               QUOIN_TARGET_DENORMALS,
                   .sub_group_size = 32},
        .portable_binaries = true,
        .loads_files = true,
        .unified_memory = true,
        .watches_records = true,
        .max_group_items = QUOIN_CPU_MAX_GROUP_ITEMS,
        .max_group_size = {1024, 1024, 1024},
        .max_groups = {QUOIN_CPU_MAX_GROUPS, QUOIN_CPU_MAX_GROUPS, QUOIN_CPU_MAX_GROUPS},
        .preferred_group_items = 256,
        .max_bindings = 1024,
        .max_argument_bytes = QUOIN_CPU_MAX_ARGUMENT_BYTES,
        .max_local_bytes = 256 << 10,
        .max_private_bytes = 512 << 10,
        .memory_bytes = memory,
        .recommended_bytes = memory / 4 * 3,
        .max_page_bytes = memory,
        .batch_commands = 128,
        .batch_bytes = 16 << 20,
        .in_flight_commands = 2048,
    };
    name_processor(info);
    measure_processor(info);
    quoin_error *error = choose_isa(&info->target.isa);
#ifdef __aarch64__
    info->target.features |= QUOIN_TARGET_FMA;
#endif
    if (info->target.isa != QUOIN_ISA_PORTABLE)
        info->target.features |= QUOIN_TARGET_FMA;
    return error ? error : choose_threads(&info->compute_units);
}
