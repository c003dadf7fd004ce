/* /proc/self/cgroup gives the process's group in each hierarchy, and /proc/self/mountinfo says
 * which part of a hierarchy is mounted where. A group is bound by the limits of all its ancestors,
 * so the search goes from the group's folder up to the mount point, and keeps the least. Version 1
 * has a hierarchy for each controller, and version 2 has one for all. A system may use both. */
#include "base/cgroup.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LINE_BYTES = 2048 };

typedef uint64_t limit_reader(const char *folder);

static FILE *open_in(const char *folder, const char *name) {
    char path[PATH_MAX];
    return snprintf(path, sizeof path, "%s/%s", folder, name) < PATH_MAX ? fopen(path, "re") : NULL;
}

/* Without its newline. A line that is too long comes back empty. */
static bool read_line(FILE *file, char line[LINE_BYTES]) {
    bool whole = true;
    while (fgets(line, LINE_BYTES, file)) {
        char *end = strchr(line, '\n');
        if (end) {
            *(whole ? end : line) = '\0';
            return true;
        }
        whole = false;
    }
    return false;
}

/* The number at this position in a file's first line. 0 for "max", for -1 and for no file. */
static uint64_t read_number(const char *folder, const char *name, int position) {
    char line[LINE_BYTES], *next = line;
    FILE *file = open_in(folder, name);
    if (!file)
        return 0;
    long long number = 0;
    if (read_line(file, line))
        for (int i = 0; i <= position; i++)
            number = strtoll(next, &next, 10);
    fclose(file);
    return number > 0 ? (uint64_t)number : 0;
}

static uint64_t memory_limit(const char *folder) {
    uint64_t bytes = read_number(folder, "memory.max", 0);
    if (!bytes)
        bytes = read_number(folder, "memory.limit_in_bytes", 0);
    return bytes ? bytes : UINT64_MAX;
}

static uint64_t processor_limit(const char *folder) {
    uint64_t quota = read_number(folder, "cpu.max", 0), period = 0;
    if (quota)
        period = read_number(folder, "cpu.max", 1);
    else if ((quota = read_number(folder, "cpu.cfs_quota_us", 0)))
        period = read_number(folder, "cpu.cfs_period_us", 0);
    return period ? (quota - 1) / period + 1 : UINT64_MAX;
}

/* Whether a list with commas has the word. An empty list has the empty word. */
static bool has_word(const char *list, const char *word) {
    for (;; list++) {
        size_t length = strcspn(list, ",");
        if (length == strlen(word) && !memcmp(list, word, length))
            return true;
        if (!*(list += length))
            return false;
    }
}

/* A line is "NUMBER:CONTROLLERS:GROUP". Returns the group, within the line, or NULL. */
static const char *find_group(const char *root, const char *controller, char line[LINE_BYTES]) {
    FILE *file = open_in(root, "proc/self/cgroup");
    if (!file)
        return NULL;
    const char *group = NULL;
    while (!group && read_line(file, line)) {
        char *rest = line;
        strsep(&rest, ":");
        const char *controllers = strsep(&rest, ":");
        if (rest && has_word(controllers, controller))
            group = rest;
    }
    fclose(file);
    return group;
}

/* mountinfo writes a space as \040. */
static char *unescape(char *path) {
    char *to = path;
    for (const char *from = path; *from; from++) {
        if (*from == '\\' && strspn(from + 1, "01234567") >= 3) {
            *to++ = (char)((from[1] - '0') * 64 + (from[2] - '0') * 8 + (from[3] - '0'));
            from += 3;
        } else {
            *to++ = *from;
        }
    }
    *to = '\0';
    return path;
}

typedef struct mount {
    const char *top_group, *point;
} mount;

/* A line is "ID PARENT DEVICE TOP POINT ... - TYPE SOURCE OPTIONS". False for another hierarchy. */
static bool parse_mount(char *line, const char *controller, mount *found) {
    char *rest = strstr(line, " - "), *fields[5];
    if (!rest)
        return false;
    *rest = '\0';
    rest += strlen(" - ");
    const char *type = strsep(&rest, " ");
    strsep(&rest, " ");
    for (size_t i = 0; i < QUOIN_COUNT(fields); i++)
        if (!(fields[i] = strsep(&line, " ")))
            return false;
    *found = (mount){unescape(fields[3]), unescape(fields[4])};
    return *controller ? !strcmp(type, "cgroup") && rest && has_word(rest, controller)
                       : !strcmp(type, "cgroup2");
}

static uint64_t least_in_mount(const char *root, mount at, const char *group, limit_reader *read) {
    size_t shared = strcmp(at.top_group, "/") ? strlen(at.top_group) : 0;
    if (strncmp(group, at.top_group, shared) != 0 || (group[shared] && group[shared] != '/'))
        return UINT64_MAX;
    const char *below = strcmp(group + shared, "/") ? group + shared : "";
    char folder[PATH_MAX];
    if (snprintf(folder, sizeof folder, "%s%s%s", root, at.point, below) >= PATH_MAX)
        return UINT64_MAX;
    uint64_t least = read(folder);
    for (char *slash; (slash = strrchr(folder + strlen(root) + strlen(at.point), '/'));) {
        *slash = '\0';
        uint64_t limit = read(folder);
        least = QUOIN_MIN(least, limit);
    }
    return least;
}

/* The controller is "" for version 2. */
static uint64_t least_in_hierarchy(const char *root, const char *controller, limit_reader *read) {
    char group_line[LINE_BYTES], line[LINE_BYTES];
    const char *group = find_group(root, controller, group_line);
    FILE *mounts = group ? open_in(root, "proc/self/mountinfo") : NULL;
    uint64_t least = UINT64_MAX;
    if (!mounts)
        return least;
    while (read_line(mounts, line)) {
        mount found;
        if (parse_mount(line, controller, &found)) {
            uint64_t limit = least_in_mount(root, found, group, read);
            least = QUOIN_MIN(least, limit);
        }
    }
    fclose(mounts);
    return least;
}

static uint64_t least_limit(const char *root, const char *controller, limit_reader *read) {
    uint64_t first = least_in_hierarchy(root, controller, read);
    uint64_t second = least_in_hierarchy(root, "", read);
    return QUOIN_MIN(first, second);
}

uint64_t quoin_cgroup_memory_bytes(const char *root) {
    return least_limit(root, "memory", memory_limit);
}

uint64_t quoin_cgroup_processors(const char *root) {
    return least_limit(root, "cpu", processor_limit);
}
