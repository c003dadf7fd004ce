/* nvrtc_search.c: chooses among the NVRTCs that are installed.
 *
 * A machine often has several: the toolkit's, and one in each Python environment. Each knows a
 * range of GPUs, and a driver loads cubins from its own major version or an older one. The search
 * tries those that the process has loaded, and then each major version, newest first, in every
 * place. It stops at the first that knows the GPU. Failing that, it takes the first that is older
 * than the GPU and no newer than the driver: that one makes PTX, which the driver compiles. The
 * error lists each NVRTC that was passed over.
 */
#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#ifdef __linux__
#include <sys/auxv.h>
#endif

#include "backend/cuda/driver.h"
#include "backend/cuda/nvrtc.h"
#include "base/library.h"
#include "base/modes.h"
#include "base/os.h"

enum {
    OLDEST_MAJOR = 12,
    NEWER_MAJORS = 2, /* looked for only so that the error can name them */
    MAX_CAPABILITIES = 128,
    PATH_BYTES = QUOIN_NVRTC_PATH_BYTES
};

typedef struct search {
    int driver_version;
    uint32_t capability;
    int major; /* the version being looked for, and its file's name */
    char file[32];

    quoin_nvrtc *best;
    void *best_library;    /* NULL until one is usable */
    quoin_error *shortage; /* kept the search from trying one */
    quoin_text refusals;
} search;

static bool is_over(const search *s) {
    return s->best_library && !s->best->makes_ptx;
}

/* False if the path does not fit. */
QUOIN_PRINTF(2, 3) static bool make_path(char path[PATH_BYTES], const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int size = vsnprintf(path, PATH_BYTES, format, arguments);
    va_end(arguments);
    return size >= 0 && size < PATH_BYTES;
}

/* Removes the last name from a path, and returns the path. */
static char *go_up(char *path) {
    char *slash = strrchr(path, '/');
    *(slash ? slash : path) = '\0';
    return path;
}

/* ---- Judging one library ---- */

/* Records why a library is of no use, once however many links lead to it. Returns false. */
QUOIN_PRINTF(3, 4) static bool refuse(search *s, const char *path, const char *format, ...) {
    char real[PATH_MAX];
    if (path[0] == '/' && realpath(path, real))
        path = real;
    if (strstr(quoin_text_string(&s->refusals), path))
        return false;
    va_list arguments;
    va_start(arguments, format);
    quoin_text_add(&s->refusals, "; ");
    quoin_text_vformat(&s->refusals, format, arguments);
    quoin_text_format(&s->refusals, " (%s)", path);
    va_end(arguments);
    return false;
}

/* Consumes the error. Returns false. */
static bool refuse_for(search *s, const char *path, quoin_error *error) {
    if (quoin_error_code(error) == QUOIN_OUT_OF_MEMORY && !s->shortage)
        s->shortage = quoin_error_retain(error);
    refuse(s, path, "%s", quoin_error_message(error));
    quoin_error_release(error);
    return false;
}

static bool bind_functions(search *s, const char *path, void *library, quoin_nvrtc *nvrtc) {
    const char *missing = NULL;
#define X(type, name, parameters)                       \
    if (!quoin_cuda_find(library, #name, &nvrtc->name)) \
        missing = #name;
    QUOIN_NVRTC_FUNCTIONS(X)
#undef X
    int major, minor;
    if (missing || nvrtc->nvrtcVersion(&major, &minor))
        return refuse(s, path, "an NVRTC lacks %s", missing ? missing : "a version");
    nvrtc->version = major * 1000 + minor * 10;
    snprintf(nvrtc->toolchain, sizeof nvrtc->toolchain, "NVRTC %d.%d", major, minor);
    return true;
}

/* The GPU's own capability if NVRTC knows it. Else the first of the newest generation that it knows
 * and that is no newer than the GPU, or 0. */
static uint32_t nearest_capability(const quoin_nvrtc *nvrtc, uint32_t capability) {
    int count = 0, known[MAX_CAPABILITIES];
    if (nvrtc->nvrtcGetNumSupportedArchs(&count) || count > MAX_CAPABILITIES ||
        nvrtc->nvrtcGetSupportedArchs(known))
        return 0;
    uint32_t nearest = 0;
    for (int i = 0; i < count; i++) {
        uint32_t other = (uint32_t)known[i];
        if (other == capability || (other < capability && other % 10 == 0))
            nearest = QUOIN_MAX(nearest, other);
    }
    return nearest;
}

static bool choose_output(search *s, const char *path, quoin_nvrtc *nvrtc) {
    const char *name = nvrtc->toolchain;
    if (nvrtc->version / 1000 > s->driver_version / 1000)
        return refuse(s, path, "%s needs a newer driver", name);
    nvrtc->capability = nearest_capability(nvrtc, s->capability);
    if (!nvrtc->capability)
        return refuse(s, path, "%s does not compile for so old a GPU", name);
    nvrtc->makes_ptx = nvrtc->capability != s->capability;
    if (nvrtc->makes_ptx && nvrtc->version > s->driver_version)
        return refuse(s, path, "%s does not know this GPU, and its PTX needs a newer driver", name);
    return true;
}

static void find_folders(const char *path, quoin_nvrtc *nvrtc) {
    char folder[PATH_BYTES], real[PATH_MAX];
    if (!make_path(folder, "%s", path) || !realpath(go_up(folder), real) ||
        !make_path(nvrtc->folders[0], "%s", real))
        nvrtc->folders[0][0] = '\0';
    if (!realpath(path, real) || strcmp(go_up(real), nvrtc->folders[0]) == 0 ||
        !make_path(nvrtc->folders[1], "%s", real))
        nvrtc->folders[1][0] = '\0';
}

/* NVRTC loads its builtins by name when it first compiles, and some builds of it do not look in
 * their own folder. The name also matches a library that is loaded already. */
static bool load_builtins(search *s, const char *path, const quoin_nvrtc *nvrtc) {
    char name[48], beside[PATH_BYTES];
    snprintf(name, sizeof name, "libnvrtc-builtins.so.%d.%d", nvrtc->version / 1000,
             nvrtc->version % 1000 / 10);
    for (size_t i = 0; i < QUOIN_COUNT(nvrtc->folders); i++) {
        if (!nvrtc->folders[i][0] || !make_path(beside, "%s/%s", nvrtc->folders[i], name) ||
            access(beside, F_OK) != 0)
            continue;
        void *builtins;
        quoin_error *error = quoin_cuda_open_library(beside, &builtins);
        return !error || refuse_for(s, path, error);
    }
    /* They are elsewhere or nowhere, and only a compilation can tell. */
    quoin_text binary = {0};
    quoin_error *error = quoin_nvrtc_compile(nvrtc, &(quoin_pipeline_desc){0},
                                             "__global__ void nothing() {}", &binary);
    quoin_text_release(&binary);
    if (quoin_error_code(error) != QUOIN_IO_FAILED)
        return !error || refuse_for(s, path, error);
    quoin_error_release(error);
    return refuse(s, path, "%s has no %s beside it", nvrtc->toolchain, name);
}

/* Consumes the handle, and keeps the library if it is the best so far. */
static void consider(search *s, const char *name, void *library) {
    Dl_info where;
    void *symbol = dlsym(library, "nvrtcVersion");
    const char *path = symbol && dladdr(symbol, &where) ? where.dli_fname : name;
    quoin_nvrtc nvrtc = {0};
    find_folders(path, &nvrtc);
    bool is_best = bind_functions(s, path, library, &nvrtc) && choose_output(s, path, &nvrtc) &&
                   !(nvrtc.makes_ptx && s->best_library) && load_builtins(s, path, &nvrtc);
    void *unwanted = is_best ? s->best_library : library;
    if (is_best) {
        *s->best = nvrtc;
        s->best_library = library;
    }
    if (unwanted)
        quoin_library_close(unwanted);
}

/* ---- Places ---- */

static void try_loaded(search *s) {
    void *library = quoin_library_open(s->file, RTLD_NOW | RTLD_LOCAL | RTLD_NOLOAD);
    if (library)
        consider(s, s->file, library);
}

static void try_library_path(search *s) {
    void *library;
    quoin_error *error = quoin_cuda_open_library(s->file, &library);
    if (!error)
        consider(s, s->file, library);
    else if (quoin_error_code(error) == QUOIN_OUT_OF_MEMORY)
        refuse_for(s, s->file, error);
    else
        quoin_error_release(error);
}

static void try_folder(search *s, const char *root, const char *folder) {
    char path[PATH_BYTES];
    if (is_over(s) || !make_path(path, "%s/%s/%s", root, folder, s->file) ||
        access(path, F_OK) != 0)
        return;
    void *library;
    quoin_error *error = quoin_cuda_open_library(path, &library);
    if (error)
        refuse_for(s, path, error);
    else
        consider(s, path, library);
}

/* A folder into which pip installs packages. */
static void try_packages(search *s, const char *packages) {
    char folder[32];
    snprintf(folder, sizeof folder, "nvidia/cu%d/lib", s->major);
    try_folder(s, packages, folder);
    try_folder(s, packages, "nvidia/cuda_nvrtc/lib");
}

static void try_pythons(search *s, const char *prefix, const char *lib) {
    static const char *const kinds[] = {"site-packages", "dist-packages"};
    char folder[PATH_BYTES], packages[PATH_BYTES];
    if (is_over(s) || !make_path(folder, "%s/%s", prefix, lib))
        return;
    DIR *entries = opendir(folder);
    if (!entries) {
        if (quoin_cuda_is_shortage(errno))
            refuse_for(s, folder,
                       quoin_error_create(QUOIN_OUT_OF_MEMORY, "cannot list %s: %s", folder,
                                          quoin_errno_text(errno)));
        return;
    }
    for (const struct dirent *entry; (entry = readdir(entries));)
        for (size_t i = 0; i < QUOIN_COUNT(kinds); i++)
            if (strncmp(entry->d_name, "python3", 7) == 0 &&
                make_path(packages, "%s/%s/%s", folder, entry->d_name, kinds[i]))
                try_packages(s, packages);
    closedir(entries);
}

/* A toolkit, a virtual environment or a conda prefix. A relative path would make the working folder
 * choose the code that runs. */
static void try_prefix(search *s, const char *prefix) {
    static const char *const libs[] = {"lib64", "lib"};
    for (size_t i = 0; i < QUOIN_COUNT(libs) && prefix && prefix[0] == '/'; i++) {
        try_folder(s, prefix, libs[i]);
        try_pythons(s, prefix, libs[i]);
    }
}

static void try_python_path(search *s) {
    char packages[PATH_BYTES];
    for (const char *rest = quoin_getenv("PYTHONPATH"); rest && *rest;) {
        size_t length = strcspn(rest, ":");
        if (*rest == '/' && make_path(packages, "%.*s", (int)QUOIN_MIN(length, PATH_BYTES), rest))
            try_packages(s, packages);
        rest += length + (rest[length] == ':');
    }
}

/* The program may be in the `bin` of an environment that was never activated, and Quoin in its
 * `lib` or among its packages. /proc/self/exe would not do: such a `python` is a link. */
static void try_own_prefixes(search *s) {
    static const char in_quoin = 0;
    char path[PATH_BYTES];
    if (quoin_is_privileged())
        return;
#ifdef __linux__
    const char *program = (const char *)getauxval(AT_EXECFN);
    if (program && make_path(path, "%s", program) && strstr(path, "/bin/"))
        try_prefix(s, go_up(go_up(path)));
#endif
    Dl_info where;
    if (!dladdr(&in_quoin, &where) || !make_path(path, "%s", where.dli_fname) || path[0] != '/')
        return;
    char *packages = strstr(path, "-packages/");
    if (packages) {
        packages[strlen("-packages")] = '\0';
        try_packages(s, path);
    } else if (strstr(path, "/lib/") || strstr(path, "/lib64/")) {
        try_prefix(s, go_up(go_up(path)));
    }
}

static void try_installed(search *s) {
    const char *const settings[] = {quoin_getenv("CUDA_HOME"), quoin_getenv("CUDA_PATH"),
                                    quoin_getenv("VIRTUAL_ENV"), quoin_getenv("CONDA_PREFIX")};
    static const char *const prefixes[] = {"/usr/local/cuda", "/opt/cuda", "/usr/local"};
    try_library_path(s);
    for (size_t i = 0; i < QUOIN_COUNT(settings); i++)
        try_prefix(s, settings[i]);
    try_python_path(s);
    try_own_prefixes(s);
    char user[PATH_BYTES];
    const char *home = quoin_getenv("HOME");
    if (home && make_path(user, "%s/.local", home))
        try_prefix(s, user);
    for (size_t i = 0; i < QUOIN_COUNT(prefixes); i++)
        try_prefix(s, prefixes[i]);
}

/* ---- The search ---- */

static void try_majors(search *s, int newest, int oldest, void (*try_places)(search *)) {
    for (s->major = newest; s->major >= oldest && !is_over(s); s->major--) {
        snprintf(s->file, sizeof s->file, "libnvrtc.so.%d", s->major);
        try_places(s);
    }
}

/* The cure comes first, since a list of devices cuts a long reason short. */
static quoin_error *absence(const search *s) {
    if (s->refusals.failed)
        return quoin_error_no_memory();
    /* NVRTC 13 dropped the GPUs before 7.5. */
    int major = s->capability < 75 ? 12 : s->driver_version / 1000;
    char package[48] = "nvidia-cuda-nvrtc-cu12";
    if (major > 12)
        snprintf(package, sizeof package, "'nvidia-cuda-nvrtc==%d.*'", major);
    return quoin_error_create(
        QUOIN_NO_DEVICE,
        "found no NVRTC for compute capability %u.%u (sm_%u) and a driver for CUDA %d.%d. Run `pip "
        "install %s`, or set CUDA_HOME to a CUDA %d toolkit%s",
        s->capability / 10, s->capability % 10, s->capability, s->driver_version / 1000,
        s->driver_version % 1000 / 10, package, major, quoin_text_string(&s->refusals));
}

quoin_error *quoin_nvrtc_find(int driver_version, uint32_t capability, quoin_nvrtc *nvrtc) {
    search s = {.driver_version = driver_version, .capability = capability, .best = nvrtc};
    int newest = driver_version / 1000;
    try_majors(&s, newest, OLDEST_MAJOR, try_loaded);
    try_majors(&s, newest, OLDEST_MAJOR, try_installed);
    if (!s.best_library)
        try_majors(&s, newest + NEWER_MAJORS, newest + 1, try_installed);

    quoin_error *error = NULL;
    if (!s.best_library) {
        error = s.shortage ? quoin_error_retain(s.shortage) : absence(&s);
    } else if (nvrtc->makes_ptx) {
        size_t length = strlen(nvrtc->toolchain);
        snprintf(nvrtc->toolchain + length, sizeof nvrtc->toolchain - length,
                 " (PTX for compute_%u)", nvrtc->capability);
    }
    quoin_error_release(s.shortage);
    quoin_text_release(&s.refusals);
    return error;
}
