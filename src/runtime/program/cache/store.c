#include "runtime/program/cache/store.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include <quoin/cache.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/modes.h"
#include "base/os.h"

#ifdef __APPLE__
#define HOME_CACHE "Library/Caches"
#define st_mtim st_mtimespec
#else
#define HOME_CACHE ".cache"
#endif

#define DEFAULT_LIMIT_BYTES (UINT64_C(1) << 30)

enum { FORMAT_VERSION = 1, KEY_DIGITS = 64, NAME_BYTES = 128, ABANDONED_SECONDS = 3600 };

static const char *const suffixes[] = {
    [QUOIN_STORE_KERNEL] = ".kernel", [QUOIN_STORE_TUNING] = ".tuning"};
static const char partial_suffix[] = QUOIN_FILE_PARTIAL;

typedef struct header {
    char magic[7];
    uint8_t version;
    quoin_digest key, checksum;
} header;

static header header_for(const quoin_digest *key, const void *payload, size_t size) {
    return (header){{'q', 'u', 'o', 'i', 'n', '\r', '\n'},
                    FORMAT_VERSION,
                    *key,
                    quoin_sha256_of(payload, size)};
}

/* ---- Settings ---- */

static quoin_error *read_limit(uint64_t *bytes) {
    const char *text = quoin_getenv("QUOIN_CACHE_LIMIT");
    *bytes = DEFAULT_LIMIT_BYTES;
    if (!text || !*text)
        return NULL;
    static const char units[] = "KMG";
    char *end;
    uint64_t number = strtoull(text, &end, 10);
    const char *unit = *end ? strchr(units, *end) : NULL;
    unsigned shift = unit ? 10 * (unsigned)(unit - units + 1) : 0;
    if (*text < '0' || *text > '9' || end[unit != NULL] || number > (uint64_t)INT64_MAX >> shift)
        return quoin_error_create(QUOIN_INVALID_ARGUMENT,
                                  "QUOIN_CACHE_LIMIT is '%s'; it takes bytes, or a size like 512M",
                                  text);
    *bytes = number << shift;
    return NULL;
}

quoin_error *quoin_store_open(quoin_store *store, const char *folder) {
    *store = (quoin_store){0};
    if (!folder)
        folder = quoin_getenv("QUOIN_CACHE_DIR");
    const char *shared = quoin_getenv("XDG_CACHE_HOME"), *home = quoin_getenv("HOME");
    char *path = store->folder, absolute[PATH_MAX];
    int length = 0, capacity = (int)sizeof store->folder;
    if (!folder && shared && *shared == '/') {
        length = snprintf(path, capacity, "%s/quoin", shared);
    } else if (!folder && home && *home == '/') {
        length = snprintf(path, capacity, "%s/" HOME_CACHE "/quoin", home);
    } else if (folder && *folder) {
        /* Nothing can be kept below a working folder that has been deleted. */
        int number = quoin_path_absolute(folder, absolute);
        if (number == ENAMETOOLONG)
            length = (int)QUOIN_MAX(strlen(folder), PATH_MAX);
        else if (!number)
            length = snprintf(path, capacity, "%s", absolute);
    }
    if (length >= capacity)
        return quoin_error_create(QUOIN_INVALID_ARGUMENT,
                                  "the cache's folder has a path of %d bytes; the limit is %d",
                                  length, capacity - 1);
    return read_limit(&store->limit_bytes);
}

/* ---- Listing ---- */

typedef struct file {
    char name[NAME_BYTES];
    uint64_t bytes;
    struct timespec used;
} file;

typedef struct listing {
    DIR *folder;
    file *files;
    size_t count, capacity;
    uint64_t bytes;
} listing;

static bool is_kind(const char *name, quoin_store_kind kind) {
    return !strcmp(name + KEY_DIGITS, suffixes[kind]);
}

static bool is_partial(const char *name) {
    return !strncmp(name + KEY_DIGITS, partial_suffix, sizeof partial_suffix - 1);
}

static bool is_ours(const char *name) {
    return strspn(name, "0123456789abcdef") == KEY_DIGITS && strlen(name) < NAME_BYTES &&
           (is_kind(name, QUOIN_STORE_KERNEL) || is_kind(name, QUOIN_STORE_TUNING) ||
            is_partial(name));
}

static void listing_release(listing *list) {
    if (list->folder)
        closedir(list->folder);
    quoin_free(list->files);
}

/* The caller releases the listing, whatever the result. */
static quoin_error *list_files(const quoin_store *store, listing *list) {
    *list = (listing){.folder = opendir(store->folder)};
    if (!list->folder)
        return errno == ENOENT ? NULL : quoin_file_error("list", store->folder, errno);
    for (const struct dirent *entry; (entry = readdir(list->folder));) {
        struct stat status;
        if (!is_ours(entry->d_name) ||
            fstatat(dirfd(list->folder), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) ||
            S_ISDIR(status.st_mode))
            continue;
        if (list->count == list->capacity) {
            list->capacity = 2 * list->capacity + 64;
            file *files = quoin_realloc(list->files, list->capacity * sizeof *files);
            if (!files)
                return quoin_error_no_memory();
            list->files = files;
        }
        file *next = &list->files[list->count++];
        *next = (file){.bytes = (uint64_t)status.st_size, .used = status.st_mtim};
        memcpy(next->name, entry->d_name, strlen(entry->d_name));
        list->bytes += next->bytes;
    }
    return NULL;
}

static int by_last_use(const void *left, const void *right) {
    const struct timespec *a = &((const file *)left)->used, *b = &((const file *)right)->used;
    return a->tv_sec != b->tv_sec ? (a->tv_sec > b->tv_sec) - (a->tv_sec < b->tv_sec)
                                  : (a->tv_nsec > b->tv_nsec) - (a->tv_nsec < b->tv_nsec);
}

/* Leaves a sixteenth of the limit free, and that much may be written before the next call. */
static quoin_error *evict(quoin_store *store) {
    uint64_t credit = store->limit_bytes / 16;
    listing list;
    quoin_error *error = list_files(store, &list);
    if (!error && list.count) {
        qsort(list.files, list.count, sizeof *list.files, by_last_use);
        time_t now = time(NULL);
        for (const file *next = list.files; next < list.files + list.count; next++) {
            bool evicted = is_partial(next->name) ? now - next->used.tv_sec > ABANDONED_SECONDS
                                                  : list.bytes + credit > store->limit_bytes;
            if (evicted && (!unlinkat(dirfd(list.folder), next->name, 0) || errno == ENOENT))
                list.bytes -= next->bytes;
        }
        store->credit_bytes = (int64_t)credit;
    }
    listing_release(&list);
    return error;
}

/* ---- Entries ---- */

typedef struct entry_path {
    char text[sizeof((quoin_store *)0)->folder + NAME_BYTES];
} entry_path;

static entry_path path_of(const quoin_store *store, const quoin_digest *key, const char *suffix) {
    char digits[KEY_DIGITS + 1];
    for (size_t i = 0; i < sizeof key->bytes; i++)
        snprintf(digits + 2 * i, 3, "%02x", key->bytes[i]);
    entry_path path;
    snprintf(path.text, sizeof path.text, "%s/%s%s", store->folder, digits, suffix);
    return path;
}

quoin_error *quoin_store_get(quoin_store *store, quoin_store_kind kind, const quoin_digest *key,
                             quoin_text *payload) {
    QUOIN_DEFER_CANCELLATION;
    entry_path path = path_of(store, key, suffixes[kind]);
    if (!*store->folder || access(path.text, F_OK))
        return NULL;
    quoin_error *error = quoin_file_read_trusted(path.text, payload);
    if (!error && payload->size > sizeof(header)) {
        size_t size = payload->size - sizeof(header);
        header expected = header_for(key, payload->data + sizeof(header), size);
        if (!memcmp(payload->data, &expected, sizeof expected)) {
            memmove(payload->data, payload->data + sizeof(header), size + 1);
            payload->size = size;
            utimensat(AT_FDCWD, path.text, NULL, 0);
            return NULL;
        }
    }
    quoin_text_release(payload);
    *payload = (quoin_text){0};
    return error ? error : quoin_error_create(QUOIN_IO_FAILED, "'%s' is damaged", path.text);
}

quoin_error *quoin_store_put(quoin_store *store, quoin_store_kind kind, const quoin_digest *key,
                             const quoin_text *payload) {
    QUOIN_DEFER_CANCELLATION;
    uint64_t size = sizeof(header) + payload->size;
    if (!*store->folder || size > store->limit_bytes)
        return NULL;
    entry_path path = path_of(store, key, suffixes[kind]);
    header head = header_for(key, payload->data, payload->size);
    quoin_text contents = {0};
    quoin_text_append(&contents, &head, sizeof head);
    quoin_text_append(&contents, payload->data, payload->size);
    quoin_error *error =
        payload->failed || contents.failed
            ? quoin_error_no_memory()
            : quoin_file_publish(path.text, contents.data, contents.size, QUOIN_FILE_PRIVATE);
    quoin_text_release(&contents);
    if (!error && atomic_fetch_sub(&store->credit_bytes, (int64_t)size) < (int64_t)size)
        error = evict(store);
    return error;
}

/* ---- The public calls ---- */

quoin_error *quoin_cache_describe(const char *folder, quoin_cache_info *info) {
    QUOIN_DEFER_CANCELLATION;
    if (!info)
        return quoin_error_create(QUOIN_INVALID_ARGUMENT, "quoin_cache_describe: info is NULL");
    *info = (quoin_cache_info){.format_version = FORMAT_VERSION};
    quoin_store store;
    quoin_error *error = quoin_store_open(&store, folder);
    if (error)
        return error;
    listing list;
    error = list_files(&store, &list);
    memcpy(info->folder, store.folder, sizeof info->folder);
    info->limit_bytes = store.limit_bytes;
    info->bytes = list.bytes;
    for (size_t i = 0; i < list.count; i++) {
        info->kernels += is_kind(list.files[i].name, QUOIN_STORE_KERNEL);
        info->tunings += is_kind(list.files[i].name, QUOIN_STORE_TUNING);
    }
    listing_release(&list);
    return error;
}

quoin_error *quoin_cache_clear(const char *folder) {
    QUOIN_DEFER_CANCELLATION;
    quoin_store store;
    quoin_error *error = quoin_store_open(&store, folder);
    if (error)
        return error;
    listing list;
    error = list_files(&store, &list);
    for (size_t i = 0; i < list.count; i++) {
        const char *name = list.files[i].name;
        if (unlinkat(dirfd(list.folder), name, 0) && errno != ENOENT && !error)
            error = quoin_error_create(QUOIN_IO_FAILED, "cannot remove '%s/%s': %s", store.folder,
                                       name, quoin_errno_text(errno));
    }
    listing_release(&list);
    return error;
}
