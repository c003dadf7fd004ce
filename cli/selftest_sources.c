/* quoin selftest: saves the sources that the vendor's compiler got in a check that failed.
 *
 * QUOIN_DUMP_DIR points at a temporary folder, which is emptied between checks. So after a
 * check it holds all that the check compiled, even if the check crashed.
 */
#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "selftest.h"

/* Makes the folder and its parents. A failure shows when a file is written there. */
static void make_folders(char *path) {
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, 0777);
        *slash = '/';
    }
    mkdir(path, 0777);
}

static bool copy_file(const char *from, char *folder, const char *name) {
    FILE *file = fopen(from, "rb");
    if (!file)
        return !fail("cannot read '%s': %s", from, strerror(errno));
    char *text = NULL, *to = NULL;
    size_t size = 0;
    for (size_t capacity = 1 << 16; !feof(file) && !ferror(file); capacity *= 2) {
        text = resize(text, capacity);
        size += fread(text + size, 1, capacity - size, file);
    }
    make_folders(folder);
    append(&to, "%s/%s", folder, name);
    int status = ferror(file) ? fail("cannot read '%s'", from) : save_file(to, "", 0, text, size);
    fclose(file);
    free(text);
    free(to);
    return status == EXIT_OK;
}

static int is_source(const struct dirent *entry) {
    return entry->d_name[0] != '.';
}

/* Empties the temporary folder into `folder`, which may be NULL, and into the user's own. */
static void move_sources(selftest *t, char *folder) {
    struct dirent **entries = NULL;
    int count = t->scratch ? scandir(t->scratch, &entries, is_source, alphasort) : 0;
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        char *path = NULL;
        append(&path, "%s/%s", t->scratch, name);
        if (t->users_dump)
            copy_file(path, t->users_dump, name);
        if (folder && copy_file(path, folder, name))
            printf("         saved %s/%s\n", folder, name);
        unlink(path);
        free(path);
        free(entries[i]);
    }
    free(entries);
}

char *selftest_sources_find(const selftest *t, const char *part) {
    DIR *folder = t->scratch ? opendir(t->scratch) : NULL;
    if (!folder)
        return NULL;
    char *path = NULL;
    for (struct dirent *entry; !path && (entry = readdir(folder));)
        if (is_source(entry) && strstr(entry->d_name, part))
            append(&path, "%s/%s", t->scratch, entry->d_name);
    closedir(folder);
    return path;
}

void selftest_sources_open(selftest *t) {
    bool is_made = t->progress.scratch != 0;
    if (!is_made)
        t->progress.scratch = (size_t)(selftest_seconds() * 1e9);
    const char *parent = getenv("TMPDIR"), *users = getenv("QUOIN_DUMP_DIR");
    append(&t->scratch, "%s/quoin-selftest-%ld-%zu", parent && *parent ? parent : "/tmp",
           (long)getpid(), t->progress.scratch);
    if (!is_made && mkdir(t->scratch, 0700) != 0) {
        printf("no source will be saved: cannot make '%s': %s\n", t->scratch, strerror(errno));
        free(t->scratch);
        t->scratch = NULL;
        t->progress.scratch = 0;
        return;
    }
    if (users && *users)
        append(&t->users_dump, "%s", users);
    setenv("QUOIN_DUMP_DIR", t->scratch, 1);
}

void selftest_sources_close(selftest *t) {
    selftest_sources_drop(t);
    if (t->scratch)
        rmdir(t->scratch);
    free(t->scratch);
    free(t->users_dump);
}

/* The check's folder has the letters and digits of its name, with a dash for each gap. */
void selftest_sources_save(selftest *t, const char *check_name) {
    char *folder = NULL;
    append(&folder, "%s/", t->save_folder);
    for (const char *c = check_name; *c; c++) {
        if (isalnum((unsigned char)*c))
            append(&folder, "%c", tolower((unsigned char)*c));
        else if (isalnum((unsigned char)c[1]))
            append(&folder, "-");
    }
    move_sources(t, folder);
    free(folder);
}

void selftest_sources_drop(selftest *t) {
    move_sources(t, NULL);
}
