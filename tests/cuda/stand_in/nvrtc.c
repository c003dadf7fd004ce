/* nvrtc.c: a stand-in for NVRTC. A copy of it at PATH reads its version, and the compute
 * capabilities that it knows, from PATH.txt. What it compiles to is the list of its options.
 * Its log is that list too, after the text of STAND_IN_LOG if that is set. */
#include "backend/cuda/nvrtc.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define DECLARE(type, name, parameters) __attribute__((visibility("default"))) type name parameters;
QUOIN_NVRTC_FUNCTIONS(DECLARE)

enum { NO_BUILTINS = 7, VERSION_NUMBERS = 2, MAX_NUMBERS = 16 };

struct nvrtc_program {
    char options[8192];
};

static int numbers[MAX_NUMBERS], number_count;

__attribute__((constructor)) static void read_numbers(void) {
    Dl_info where;
    char path[4096], line[256] = "";
    dladdr(numbers, &where);
    snprintf(path, sizeof path, "%s.txt", where.dli_fname);
    FILE *file = fopen(path, "r");
    if (!file || !fgets(line, sizeof line, file))
        abort();
    fclose(file);
    for (char *rest = line; *rest && number_count < MAX_NUMBERS;)
        numbers[number_count++] = (int)strtol(rest, &rest, 10);
}

int nvrtcVersion(int *major, int *minor) {
    *major = numbers[0];
    *minor = numbers[1];
    return 0;
}

int nvrtcGetNumSupportedArchs(int *count) {
    *count = number_count - VERSION_NUMBERS;
    return 0;
}

int nvrtcGetSupportedArchs(int *capabilities) {
    for (int i = VERSION_NUMBERS; i < number_count; i++)
        *capabilities++ = numbers[i];
    return 0;
}

const char *nvrtcGetErrorString(int result) {
    return "STAND_IN_ERROR";
}

int nvrtcCreateProgram(nvrtc_program **program, const char *source, const char *name, int count,
                       const char *const *headers, const char *const *header_names) {
    *program = calloc(1, sizeof **program);
    return !*program;
}

int nvrtcDestroyProgram(nvrtc_program **program) {
    free(*program);
    return 0;
}

/* Like the NVRTC of some wheels, it asks for its builtins by name alone. */
int nvrtcCompileProgram(nvrtc_program *program, int count, const char *const *options) {
    if (!dlopen(BUILTINS_NAME, RTLD_NOW | RTLD_NOLOAD))
        return NO_BUILTINS;
    for (int i = 0; i < count; i++) {
        size_t length = strlen(program->options);
        snprintf(program->options + length, sizeof program->options - length, "%s ", options[i]);
    }
    return 0;
}

static int measure(const nvrtc_program *program, const char *kind, size_t *size) {
    *size = strlen(kind) + strlen(program->options) + 1;
    return 0;
}

static int get(const nvrtc_program *program, const char *kind, char *text) {
    stpcpy(stpcpy(text, kind), program->options);
    return 0;
}

#define OUTPUT(Name, kind)                                           \
    int nvrtcGet##Name##Size(nvrtc_program *program, size_t *size) { \
        return measure(program, kind, size);                         \
    }                                                                \
    int nvrtcGet##Name(nvrtc_program *program, char *text) {         \
        return get(program, kind, text);                             \
    }

static const char *log_start(void) {
    const char *log = getenv("STAND_IN_LOG");
    return log ? log : "log ";
}

OUTPUT(ProgramLog, log_start())
OUTPUT(CUBIN, "cubin ")
OUTPUT(PTX, "ptx ")
