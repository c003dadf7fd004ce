#include "scratch.h"

#include <dirent.h>
#include <unistd.h>

#include "base/file.h"
#include "fuzz.h"

static char folder[512];

static void remove_folder(void) {
    DIR *list = opendir(folder);
    if (!list)
        return;
    for (const struct dirent *entry; (entry = readdir(list));)
        unlinkat(dirfd(list), entry->d_name, 0);
    closedir(list);
    rmdir(folder);
}

scratch_path scratch_file(const char *name) {
    if (!*folder) {
        const char *place = getenv("TMPDIR");
        snprintf(folder, sizeof folder, "%s/quoin-fuzz-XXXXXX", place && *place ? place : "/tmp");
        REQUIRE(mkdtemp(folder) && !atexit(remove_folder));
    }
    scratch_path path;
    snprintf(path.text, sizeof path.text, "%s/%s", folder, name);
    return path;
}

void scratch_write(const char *name, const void *bytes, size_t size) {
    scratch_path path = scratch_file(name);
    unlink(path.text);
    REQUIRE(!quoin_file_create(path.text, bytes, size));
}
