#include "folder.h"

#include <ftw.h>
#include <glob.h>
#include <stdio.h>
#include <unistd.h>

enum { PATH_BYTES = 1024 };

static char root[PATH_BYTES / 2];

int folder_begin(void **state) {
    const char *parent = getenv("TMPDIR");
    snprintf(root, sizeof root, "%s/quoin test \xc3\xa9-XXXXXX",
             parent && *parent ? parent : "/tmp");
    assert_non_null(mkdtemp(root));
    return fixture_begin(state);
}

static int remove_one(const char *path, const struct stat *status, int kind, struct FTW *walk) {
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

int folder_end(void **state) {
    return fixture_end(state) | nftw(root, remove_one, 8, FTW_DEPTH | FTW_PHYS);
}

const char *path_to(fixture *t, const char *name) {
    char *path = given_memory(t, PATH_BYTES);
    snprintf(path, PATH_BYTES, "%s/%s", root, name);
    return path;
}

void write_file(const char *path, const char *text) {
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    fputs(text, file);
    assert_int_equal(fclose(file), 0);
}

quoin_device *open_with_cache(fixture *t, const char *folder) {
    quoin_device *device;
    expect_success(
        quoin_device_open(&(quoin_device_desc){.name = quoin_device_describe(t->device)->name,
                                               .cache_dir = *folder ? path_to(t, folder) : ""},
                          &device));
    return device;
}

quoin_cache_info describe_cache(fixture *t) {
    quoin_cache_info info;
    expect_success(quoin_cache_describe(path_to(t, "cache"), &info));
    return info;
}

void for_each_entry(fixture *t, void (*visit)(const char *path)) {
    glob_t found;
    assert_int_equal(glob(path_to(t, "cache/*"), 0, NULL, &found), 0);
    for (size_t i = 0; i < found.gl_pathc; i++)
        visit(found.gl_pathv[i]);
    globfree(&found);
}
