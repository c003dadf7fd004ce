#include "install.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "testing.h"

static char root[1024];

int install_begin(void **state) {
    (void)state;
    const char *const settings[] = {"CUDA_HOME",    "CUDA_PATH",  "VIRTUAL_ENV",
                                    "CONDA_PREFIX", "PYTHONPATH", "HOME",
                                    "QUOIN_DEVICE", "QUOIN_LOG",  "QUOIN_METAL_LIBRARY"};
    for (size_t i = 0; i < sizeof settings / sizeof *settings; i++)
        unsetenv(settings[i]);
    snprintf(root, sizeof root, "%s/installed-XXXXXX", BUILD_FOLDER);
    return !mkdtemp(root);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place) {
    (void)status, (void)kind, (void)place;
    return remove(path);
}

int install_end(void **state) {
    (void)state;
    return nftw(root, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

const char *given_folder(const char *folder) {
    static char path[2048];
    snprintf(path, sizeof path, "%s/%s/", root, folder);
    for (char *slash = path + strlen(root); (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(path, 0700);
        *slash = slash[1] ? '/' : '\0';
    }
    return path;
}

static FILE *create(const char *folder, const char *name) {
    char path[4096];
    snprintf(path, sizeof path, "%s/%s", given_folder(folder), name);
    FILE *file = fopen(path, "wb");
    assert_non_null(file);
    return file;
}

static void copy(const char *source, const char *folder, const char *name) {
    FILE *from = fopen(source, "rb"), *to = create(folder, name);
    assert_non_null(from);
    for (int byte; (byte = getc(from)) != EOF;)
        putc(byte, to);
    fclose(from);
    assert_int_equal(fclose(to), 0);
}

void given_nvrtc(const char *folder, int major, int minor, const char *capabilities,
                 bool has_builtins) {
    char name[64];
    snprintf(name, sizeof name, "libnvrtc.so.%d", major);
    copy(NVRTC_PATH, folder, name);
    snprintf(name, sizeof name, "libnvrtc.so.%d.txt", major);
    FILE *numbers = create(folder, name);
    fprintf(numbers, "%d %d %s", major, minor, capabilities);
    assert_int_equal(fclose(numbers), 0);
    snprintf(name, sizeof name, "libnvrtc-builtins.so.%d.%d", major, minor);
    if (has_builtins)
        copy(BUILTINS_PATH, folder, name);
}
