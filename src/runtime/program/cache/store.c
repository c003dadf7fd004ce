#include "runtime/program/cache/store.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include <quoin/cache.h>

#include "base/alloc.h"
#include "base/code_folder.h"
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

enum { KEY_DIGITS = 64, NAME_BYTES = 128, ABANDONED_SECONDS = 3600 };

/* A library is KEY.HASH.so. The loader takes two files with one name for the same, and a key's
 * binary differs from one compiler to the next. So the name has a hash of the binary. */
enum { HASH_DIGITS = 16 };

static const char *const suffixes[] = {[QUOIN_STORE_KERNEL] = ".kernel",
                                       [QUOIN_STORE_MANIFEST] = ".manifest",
                                       [QUOIN_STORE_TUNING] = ".tuning"};
static const char partial_suffix[] = QUOIN_FILE_PARTIAL, library_suffix[] = ".so";
static const char hex_digits[] = "0123456789abcdef";

typedef struct header {
    char magic[7];
    uint8_t version;
    quoin_digest key, checksum;
} header;

static uint8_t newest_version(quoin_store_kind kind) {
    return kind == QUOIN_STORE_TUNING ? 1 : QUOIN_STORE_VERSION;
}

static header header_for(uint8_t version, const quoin_digest *key, const void *payload,
                         size_t size) {
    return (header){
        {'q', 'u', 'o', 'i', 'n', '\r', '\n'}, version, *key, quoin_sha256_of(payload, size)};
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
    bool is_superseded; /* a library whose key has a later one */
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

static bool is_library(const char *name) {
    const char *hash = name + KEY_DIGITS + 1;
    return name[KEY_DIGITS] == '.' && strspn(hash, hex_digits) == HASH_DIGITS &&
           !strcmp(hash + HASH_DIGITS, library_suffix);
}

static bool is_ours(const char *name) {
    return strspn(name, hex_digits) == KEY_DIGITS && strlen(name) < NAME_BYTES &&
           (is_kind(name, QUOIN_STORE_KERNEL) || is_kind(name, QUOIN_STORE_MANIFEST) ||
            is_kind(name, QUOIN_STORE_TUNING) || is_library(name) || is_partial(name));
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

/* ---- Eviction ---- */

static int compare_keys(const file *a, const file *b) {
    return memcmp(a->name, b->name, KEY_DIGITS);
}

static int compare_uses(const file *a, const file *b) {
    const struct timespec *x = &a->used, *y = &b->used;
    return x->tv_sec != y->tv_sec ? (x->tv_sec > y->tv_sec) - (x->tv_sec < y->tv_sec)
                                  : (x->tv_nsec > y->tv_nsec) - (x->tv_nsec < y->tv_nsec);
}

static int by_key_then_latest(const void *left, const void *right) {
    int order = compare_keys(left, right);
    return order ? order : compare_uses(right, left);
}

static int by_last_use_then_key(const void *left, const void *right) {
    int order = compare_uses(left, right);
    return order ? order : compare_keys(left, right);
}

/* Sorts by last use, with each library beside its entry. Using a library leaves its time alone,
 * since macOS checks a file again when that changes. So the two count as used at the later time. */
static void sort_for_eviction(listing *list) {
    qsort(list->files, list->count, sizeof *list->files, by_key_then_latest);
    const file *latest = NULL, *library = NULL;
    for (file *next = list->files; next < list->files + list->count; next++) {
        if (is_partial(next->name))
            continue;
        if (!latest || compare_keys(latest, next))
            latest = next;
        next->used = latest->used;
        if (is_library(next->name)) {
            next->is_superseded = library && !compare_keys(library, next);
            library = next;
        }
    }
    qsort(list->files, list->count, sizeof *list->files, by_last_use_then_key);
}

static void remove_listed(listing *list, const file *listed) {
    if (!unlinkat(dirfd(list->folder), listed->name, 0) || errno == ENOENT)
        list->bytes -= listed->bytes;
}

/* Leaves a sixteenth of the limit free, and that much may be written before the next call. */
static quoin_error *evict(quoin_store *store) {
    uint64_t credit = store->limit_bytes / 16;
    listing list;
    quoin_error *error = list_files(store, &list);
    if (!error && list.count) {
        sort_for_eviction(&list);
        const file *end = list.files + list.count, *evicted = NULL;
        time_t now = time(NULL);
        for (const file *next = list.files; next < end; next++)
            if (next->is_superseded ||
                (is_partial(next->name) && now - next->used.tv_sec > ABANDONED_SECONDS))
                remove_listed(&list, next);
        for (const file *next = list.files; next < end; next++) {
            if (next->is_superseded || is_partial(next->name))
                continue;
            if (list.bytes + credit <= store->limit_bytes &&
                (!evicted || compare_keys(evicted, next)))
                break;
            remove_listed(&list, next);
            evicted = next;
        }
        store->credit_bytes = (int64_t)credit;
    }
    listing_release(&list);
    return error;
}

/* Writes a file of the store's, and makes room if the folder may now be too full. */
static quoin_error *publish(quoin_store *store, const char *path, const void *bytes, size_t size,
                            quoin_file_access access) {
    quoin_error *error = quoin_file_publish(path, bytes, size, access);
    if (!error && atomic_fetch_sub(&store->credit_bytes, (int64_t)size) < (int64_t)size)
        error = evict(store);
    return error;
}

/* ---- Entries ---- */

typedef struct entry_path {
    char text[sizeof((quoin_store *)0)->folder + NAME_BYTES];
} entry_path;

typedef struct digest_text {
    char digits[KEY_DIGITS + 1];
} digest_text;

static digest_text spell(const quoin_digest *digest) {
    digest_text text = {0};
    for (size_t i = 0; i < sizeof digest->bytes; i++) {
        text.digits[2 * i] = hex_digits[digest->bytes[i] >> 4];
        text.digits[2 * i + 1] = hex_digits[digest->bytes[i] & 15];
    }
    return text;
}

static entry_path path_of(const quoin_store *store, const quoin_digest *key, const char *suffix) {
    entry_path path;
    snprintf(path.text, sizeof path.text, "%s/%s%s", store->folder, spell(key).digits, suffix);
    return path;
}

bool quoin_store_has(const quoin_store *store, quoin_store_kind kind, const quoin_digest *key) {
    return *store->folder && !access(path_of(store, key, suffixes[kind]).text, F_OK);
}

quoin_error *quoin_store_get(quoin_store *store, quoin_store_kind kind, const quoin_digest *key,
                             quoin_text *payload, uint32_t *version) {
    QUOIN_DEFER_CANCELLATION;
    if (!quoin_store_has(store, kind, key))
        return NULL;
    entry_path path = path_of(store, key, suffixes[kind]);
    quoin_error *error = quoin_file_read_trusted(path.text, payload);
    if (!error && payload->size > sizeof(header)) {
        size_t size = payload->size - sizeof(header);
        uint8_t found = (uint8_t)payload->data[offsetof(header, version)];
        header expected = header_for(found, key, payload->data + sizeof(header), size);
        if (found && found <= newest_version(kind) &&
            !memcmp(payload->data, &expected, sizeof expected)) {
            if (version)
                *version = found;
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
    header head = header_for(newest_version(kind), key, payload->data, payload->size);
    quoin_text contents = {0};
    quoin_text_append(&contents, &head, sizeof head);
    quoin_text_append(&contents, payload->data, payload->size);
    quoin_error *error =
        payload->failed || contents.failed
            ? quoin_error_no_memory()
            : publish(store, path.text, contents.data, contents.size, QUOIN_FILE_PRIVATE);
    quoin_text_release(&contents);
    return error;
}

/* ---- Libraries ---- */

/* FNV-1a. It only tells the builds of one kernel apart: damage is found by comparing bytes. */
static uint64_t hash_of(const unsigned char *bytes, size_t size) {
    uint64_t hash = UINT64_C(0xcbf29ce484222325);
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ bytes[i]) * UINT64_C(0x100000001b3);
    return hash;
}

static quoin_error *name_library(const quoin_store *store, const quoin_digest *key,
                                 const void *binary, size_t size, char path[PATH_MAX]) {
    if (access(store->folder, F_OK)) {
        entry_path entry = path_of(store, key, "");
        quoin_file_make_folders(entry.text, QUOIN_FILE_PRIVATE);
    }
    quoin_error *error = quoin_code_folder_resolve(store->folder, path);
    if (error)
        return error;
    size_t used = strlen(path);
    if (snprintf(path + used, PATH_MAX - used, "/%s.%0*" PRIx64 "%s", spell(key).digits,
                 HASH_DIGITS, hash_of(binary, size), library_suffix) >= (int)(PATH_MAX - used))
        return quoin_file_error("write in", store->folder, ENAMETOOLONG);
    return NULL;
}

quoin_error *quoin_store_library(quoin_store *store, const quoin_digest *key, const void *binary,
                                 size_t size, char path[PATH_MAX]) {
    QUOIN_DEFER_CANCELLATION;
    *path = '\0';
    /* Making room for a larger library could evict its own entry. */
    if (!*store->folder || size > store->limit_bytes / 4)
        return NULL;
    quoin_error *error = name_library(store, key, binary, size, path);
    /* Read-only, since a write in place would change the code under each process that has it. */
    if (!error && !quoin_file_holds(path, binary, size))
        error = publish(store, path, binary, size, QUOIN_FILE_READ_ONLY);
    if (error)
        *path = '\0';
    return error;
}

/* ---- The public calls ---- */

quoin_error *quoin_cache_describe(const char *folder, quoin_cache_info *info) {
    QUOIN_DEFER_CANCELLATION;
    if (!info)
        return quoin_error_create(QUOIN_INVALID_ARGUMENT, "quoin_cache_describe: info is NULL");
    *info = (quoin_cache_info){.format_version = QUOIN_STORE_VERSION};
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
