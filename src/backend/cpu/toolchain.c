/* toolchain.c: finding the C compiler.
 *
 * Relative names are resolved when the device opens. If that finds no compiler, or the one that it
 * found has gone, each compilation searches again: in PATH as it was then, and as it is now.
 */
#include "backend/cpu/toolchain.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/os.h"

#ifdef __APPLE__
#define SYSTEM "macos"
#elif defined(__GLIBC__)
#define SYSTEM "gnu"
#else
#define SYSTEM "posix"
#endif

#if defined(__x86_64__)
#define ARCHITECTURE "x86_64"
#elif defined(__aarch64__)
#define ARCHITECTURE "arm64"
#else
#define ARCHITECTURE "other"
#endif

#define SYSTEM_PATH "/usr/bin:/bin"

struct quoin_cpu_toolchain {
    quoin_text name;     /* as it was given; empty for the usual ones */
    quoin_text compiler; /* its absolute path; empty if a search found none */
    quoin_text folders;  /* PATH's, absolute, each followed by a colon */
};

static bool is_program(const char *path) {
    struct stat status;
    return !stat(path, &status) && S_ISREG(status.st_mode) && !access(path, X_OK);
}

/* Copies the next folder of a list with colons, or "" if it is too long. False at the end. */
static bool next_folder(const char **list, char folder[PATH_MAX]) {
    if (!**list)
        return false;
    size_t length = strcspn(*list, ":");
    snprintf(folder, PATH_MAX, "%.*s", length < PATH_MAX ? (int)length : 0, *list);
    *list += length + ((*list)[length] == ':');
    return true;
}

static const char *current_path(void) {
    const char *list = quoin_getenv("PATH");
    return list ? list : SYSTEM_PATH;
}

static bool lists(const char *list, const char *folder) {
    size_t length = strlen(folder);
    for (const char *at = list; (at = strstr(at, folder)); at++)
        if ((at == list || at[-1] == ':' || at[-1] == '=') && at[length] == ':')
            return true;
    return false;
}

/* Adds the folders that are new. Relative ones are resolved, or left out. */
static void add_folders(quoin_text *folders, const char *list, bool resolve) {
    char folder[PATH_MAX], absolute[PATH_MAX];
    while (next_folder(&list, folder))
        if ((*folder == '/' || (*folder && resolve)) && !quoin_path_absolute(folder, absolute) &&
            !strchr(absolute, ':') && !lists(quoin_text_string(folders), absolute))
            quoin_text_format(folders, "%s:", absolute);
}

static bool find_in(const char *list, const char *name, char path[PATH_MAX]) {
    char folder[PATH_MAX];
    while (next_folder(&list, folder))
        if (*folder && snprintf(path, PATH_MAX, "%s/%s", folder, name) < PATH_MAX &&
            is_program(path))
            return true;
    return false;
}

static bool search(const char *list, const char *name, char path[PATH_MAX]) {
    if (*name)
        return !strchr(name, '/') && find_in(list, name, path);
    return find_in(list, "cc", path) || find_in(list, "gcc", path) || find_in(list, "clang", path);
}

quoin_error *quoin_cpu_toolchain_create(const char *name, quoin_backend_info *info,
                                        quoin_cpu_toolchain **result) {
    quoin_cpu_toolchain *toolchain = quoin_alloc_zeroed(1, sizeof *toolchain);
    if (!toolchain)
        return quoin_error_no_memory();
    if (!name && !(name = quoin_getenv("QUOIN_CC")))
        name = "";
    quoin_text_add(&toolchain->name, name);
    add_folders(&toolchain->folders, current_path(), true);
    char found[PATH_MAX], path[PATH_MAX];
    const char *chosen = strchr(name, '/')                     ? name
                         : search(current_path(), name, found) ? found
                                                               : NULL;
    if (chosen && !quoin_path_absolute(chosen, path))
        quoin_text_add(&toolchain->compiler, path);
    if (toolchain->name.failed || toolchain->folders.failed || toolchain->compiler.failed) {
        quoin_cpu_toolchain_destroy(toolchain);
        return quoin_error_no_memory();
    }

    /* Asking for a version would cost a process at every start. */
    snprintf(info->toolchain, sizeof info->toolchain, "C for " ARCHITECTURE "-" SYSTEM);
    struct stat status;
    if (toolchain->compiler.size && is_program(path) && !stat(path, &status))
        snprintf(info->compiler, sizeof info->compiler, "%.20s %jd %jd", strrchr(path, '/') + 1,
                 (intmax_t)status.st_size, (intmax_t)status.st_mtime);
    *result = toolchain;
    return NULL;
}

void quoin_cpu_toolchain_destroy(quoin_cpu_toolchain *toolchain) {
    if (!toolchain)
        return;
    quoin_text_release(&toolchain->name);
    quoin_text_release(&toolchain->compiler);
    quoin_text_release(&toolchain->folders);
    quoin_free(toolchain);
}

quoin_error *quoin_cpu_toolchain_find(const quoin_cpu_toolchain *toolchain, quoin_text *compiler,
                                      quoin_text *variable) {
    quoin_text_format(variable, "PATH=%s", quoin_text_string(&toolchain->folders));
    add_folders(variable, current_path(), false);
    if (variable->failed)
        return quoin_error_no_memory();

    const char *name = quoin_text_string(&toolchain->name);
    char path[PATH_MAX];
    if (is_program(quoin_text_string(&toolchain->compiler)))
        quoin_text_add(compiler, toolchain->compiler.data);
    else if (search(variable->data + strlen("PATH="), name, path))
        quoin_text_add(compiler, path);
    else if (*name)
        return quoin_error_create(
            QUOIN_NO_DEVICE,
            "the C compiler '%s' was not found; QUOIN_CC takes one program's name or path", name);
    else
        return quoin_error_create(QUOIN_NO_DEVICE,
                                  "the CPU needs a C compiler, and PATH has no cc, gcc or clang; "
                                  "install one, or name it in QUOIN_CC");
    quoin_text_add(variable, SYSTEM_PATH); /* gcc finds its assembler and linker through PATH */
    return compiler->failed || variable->failed ? quoin_error_no_memory() : NULL;
}
