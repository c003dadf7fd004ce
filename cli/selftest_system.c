/* quoin selftest: the head of the report, with all that a bug's reader would ask about. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#ifdef __APPLE__
#include <sys/sysctl.h>
#endif

#include "selftest.h"

extern char **environ;

#ifdef __APPLE__
static void print_system_text(const char *before, const char *name) {
    char text[128] = "";
    size_t size = sizeof text - 1;
    printf("%s%s", before, sysctlbyname(name, text, &size, NULL, 0) == 0 ? text : "unknown");
}

static bool system_flag(const char *name) {
    int flag = 0;
    size_t size = sizeof flag;
    return sysctlbyname(name, &flag, &size, NULL, 0) == 0 && flag;
}

static void print_mac(void) {
    print_system_text("mac: macOS ", "kern.osproductversion");
    print_system_text(", build ", "kern.osversion");
    print_system_text("; ", "hw.model");
    print_system_text("; ", "machdep.cpu.brand_string");
    printf("%s%s\n", system_flag("kern.hv_vmm_present") ? "; a virtual machine" : "",
           system_flag("sysctl.proc_translated") ? "; under Rosetta" : "");
}
#endif

void selftest_print_host(void) {
    struct utsname host = {0};
    uname(&host);
    printf("quoin %s, built by compiler %s\n", quoin_version(), __VERSION__);
    printf("host: %s %s on %s\n", host.sysname, host.release, host.machine);
    const char *const prefixes[] = {"QUOIN_", "MTL_", "METAL_", "AGX_"};
    for (char **variable = environ; *variable; variable++)
        for (size_t i = 0; i < COUNT(prefixes); i++)
            if (strncmp(*variable, prefixes[i], strlen(prefixes[i])) == 0)
                printf("  %s\n", *variable);
#ifdef __APPLE__
    print_mac();
#endif
}

static const char *on_or_off(const char *variable) {
    const char *value = getenv(variable);
    return value && strtol(value, NULL, 10) != 0 ? "on" : "off";
}

void selftest_print_device(const selftest *t) {
    const quoin_device_info *info = quoin_device_describe(t->device);
    print_device(info);
    printf("  kernels    up to %" PRIu32 " buffers, %s of arguments and %s of private arrays\n",
           info->max_buffer_arguments, format_bytes(info->max_argument_bytes).text,
           format_bytes(info->max_private_bytes).text);
    if (selftest_is_on_metal(t))
        printf("  validation API %s; shaders %s\n", on_or_off("MTL_DEBUG_LAYER"),
               on_or_off("MTL_SHADER_VALIDATION"));
    if (strstr(info->description, "(simulated)"))
        puts("  simulated  no result or figure in this report is Metal's");
}
